"""Branches, loops and calls."""

from array import array

import pytest

import cnp
from tests.passes.inspection import assert_unchanged, counts, loop_counts, optimised

FIB = """
func fib(n: i64) -> i64
    jge n, 3, recurse
    ret n
recurse:
    a = sub n, 2
    a = call fib(a)
    b = sub n, 1
    b = call fib(b)
    a = add a, b
    ret a
"""


def loop(body, params="x: i64, y: i64"):
    return f"""
    func f(n: i64, {params}) -> i64
        s = mov 0
        i = mov 0
    top:
        more = lt i, n
        jz more, out
        {body}
        next = add i, 1
        i = mov next
        jmp top
    out:
        ret s
    """


def test_a_naive_loop_ends_with_its_test_and_copies_nothing():
    found = loop_counts(loop("t = xor s, i\n s = mov t"))
    assert found == {"xor": 2, "add": 2, "branch": 2}


def test_what_a_loop_does_not_change_is_computed_before_it():
    assert "mul" not in loop_counts(loop("t = mul x, y\n s = add s, t"))


def test_a_trap_is_not_hoisted_out_of_a_loop_that_never_runs_or_past_a_store():
    program = loop("set a, i, 7\n t = div x, y\n s = add s, t", "a: i64[], x: i64, y: i64")
    assert_unchanged(program, *[[n, array("q", [0, 0]), 6, y] for n in (0, 2, 3) for y in (0, 2)])


def test_a_fixed_load_leaves_a_loop_only_if_nothing_there_stores():
    assert "load" not in loop_counts(loop("t = get a, 1\n s = add s, t", "a: i64[]"))
    writing = loop("t = get a, 1\n s = add s, t\n set a, i, s", "a: i64[]")
    assert_unchanged(writing, [4, array("q", [1, 2, 3, 4])])


@pytest.mark.parametrize(
    "body",
    [
        "t = get a, 0\n t = add t, i\n set a, 0, t",
        "t = get a, i\n t = mul t, 3\n j = add i, 1\n set a, j, t",
    ],
)
def test_what_one_turn_stores_the_next_does_not_load(body):
    program = loop(body, "a: i64[]")
    assert "load" not in loop_counts(program)
    assert_unchanged(
        program, *[[n, array("q", range(1, size))] for n in (0, 4) for size in (1, 5, 9)]
    )


def test_a_short_inner_loop_is_written_out():
    inner = "k = mov 0\ninner:\n jge k, 3, done\n s = mul s, x\n s = add s, k\n k = add k, 1\n"
    program = loop(inner + "jmp inner\ndone:")
    assert sum(block.loop_end >= 0 for block in optimised(program).blocks) == 1
    assert_unchanged(program, [3, 5, 0])


@pytest.mark.parametrize("moves", ["xy yx", "xy ys sx", "sx xy yi", "xy sy yx"])
def test_variables_that_change_places_keep_their_values(moves):
    pairs = moves.split()
    body = "".join(f"old{dst} = mov {source}\n" for dst, source in pairs)
    body += "".join(f"{dst} = mov old{dst}\n" for dst, _ in pairs)
    program = loop(body).replace("ret s", "x = mul x, 100\n s = add s, x\n s = sub s, y\n ret s")
    assert_unchanged(program, *[[n, 3, 17] for n in range(5)])


def test_nested_short_branches_become_choices():
    program = """
    func f(x: i64, low: i64, high: i64) -> i64
        jge x, low, above
        x = mov low
        jmp out
    above:
        jle x, high, out
        x = mov high
    out:
        ret x
    """
    assert counts(program) == {"min": 1, "select": 1, "ret": 1}
    assert_unchanged(program, [0, 1, 3], [2, 1, 3], [4, 1, 3])


def test_a_load_does_not_run_where_its_branch_would_not():
    program = "func f(p: i64) -> i64\n jz p, out\n p = load i64, p\nout:\n ret p"
    assert "branch" in counts(program)
    assert cnp.compile(cnp.parse(program))(0) == 0


def test_a_flag_that_is_only_tested_is_never_made():
    program = """
    func f(a: i64[], x: i64, y: i64)
        both = lt x, 0
        jz both, known
        both = lt y, 0
    known:
        jz both, out
        set a, 0, 1
    out:
    """
    assert "compare" not in counts(program)
    assert_unchanged(program, *[[array("q", [0]), x, y] for x in (-1, 1) for y in (-1, 1)])


def test_a_constant_switch_leaves_one_case():
    program = [("func", "f", [], "i64"), ("switch", 1, ["a", "b"], "a"), ("label", "a")]
    program += [("ret", 1), ("label", "b"), ("ret", 2)]
    assert counts(program) == {"ret": 1}
    assert_unchanged(program, [])


@pytest.mark.parametrize("body", ["ret", "jz x, out\n set a, 0, x\nout:", "tailcall h(a, x)"])
def test_a_small_function_is_inlined(body):
    program = loop("call g(a, i)", "a: i64[]")
    program += f"func g(a: i64[], x: i64)\n {body}\nfunc h(a: i64[], x: i64)\n set a, x, x"
    assert counts(program)["call"] == body.startswith("tailcall")
    assert_unchanged(program, [2, array("q", [5, 5])], [3, array("q", [5, 5])])


def test_inlined_results_may_go_to_the_arguments_in_any_order():
    program = [("func", "f", [("x", "i64"), ("y", "i64")], ["i64", "i64"])]
    program += [("call", ["x", "y"], "g", "x", "y"), ("ret", "x", "y")]
    program += [("func", "g", [("p", "i64"), ("q", "i64")], ["i64", "i64"]), ("ret", "q", "p")]
    assert counts(program) == {"ret": 1}
    assert_unchanged(program, [1, 2])


def test_a_callee_with_a_slot_keeps_its_own_frame():
    program = "func f() -> i64\n p = call g()\n ret p\nfunc g() -> i64\n p = alloca 8\n ret p"
    assert counts(program)["call"] == 1


def test_recursion_is_inlined_once_and_its_early_exit_goes_before_each_call():
    assert counts(FIB)["call"] == 4
    assert counts(FIB)["branch"] == 7
    assert_unchanged(FIB, *[[n] for n in range(12)])


def test_an_early_exit_may_jump_to_the_one_return():
    program = """
    func f(n: i64) -> i64
        jge n, 3, deeper
        r = add n, 5
        jmp out
    deeper:
        m = sub n, 2
        r = call f(m)
        m = sub n, 1
        s = call f(m)
        r = xor r, s
    out:
        ret r
    """
    assert (counts(program)["call"], counts(program)["branch"]) == (4, 7)
    assert_unchanged(program, *[[n] for n in range(12)])


def test_runaway_recursion_is_still_an_error():
    program = "func f(n: i64) -> i64\n n = call f(n)\n n = add n, 1\n ret n"
    with pytest.raises(RecursionError):
        cnp.compile(cnp.parse(program))(0)


def test_a_tail_call_of_itself_is_a_loop():
    program = """
    func f(a: i64, b: i64) -> i64
        jz b, out
        r = rem a, b
        tailcall f(b, r)
    out:
        ret a
    """
    assert "tailcall" not in counts(program)
    assert_unchanged(program, [12, 18], [7, 0], [0, 5])


def test_a_nest_of_short_loops_is_written_out_whole():
    inner = "k = mov 0\ninner:\n jge k, 2, done\n s = mul s, x\n s = add s, j\n k = add k, 1\n"
    outer = f"j = mov 3\nouter:\n jle j, 0, past\n {inner} jmp inner\ndone:\n j = sub j, 1\n"
    program = loop(outer + "jmp outer\npast:")
    assert sum(block.loop_end >= 0 for block in optimised(program).blocks) == 1
    assert_unchanged(program, [3, 5, 0])


def test_a_counter_that_the_body_changes_is_not_taken_for_a_constant_count():
    inner = "k = mov 0\ninner:\n jge k, 3, done\n k = add k, x\n jlt s, 0, done\n s = add s, 1\n"
    assert_unchanged(loop(inner + "k = add k, 1\n jmp inner\ndone:"), [2, 0, 0], [2, 1, 0])


def test_a_tiny_loop_over_memory_takes_four_turns_for_no_product_and_one_test():
    program = loop("j = mul i, x\n t = get a, j\n s = xor s, t", "a: i64[], x: i64")
    found = loop_counts(program)
    assert (found["load"], found["mul"], found["branch"]) == (2 * 4 + 1, 0, 2 + 1)
    numbers = array("q", [3**n for n in range(20)])
    assert_unchanged(program, *[[n, numbers, x] for n in (-(2**63), *range(12)) for x in (1, 3)])


def test_a_load_from_before_a_loop_that_stores_nothing_serves_within_it():
    program = "func f(a: i64[]) -> i64\n i = mov 0\ntop:\n n = get a, 0\n jge i, n, out\n"
    assert "load" not in loop_counts(program + "i = add i, 3\n jmp top\nout:\n ret i")


def test_either_of_two_tests_is_a_choice():
    program = "func f(x: i64, y: i64) -> i64\n jz x, count\n jlt y, 5, out\ncount:\n y = add y, 1\n"
    program += "out:\n ret y"
    assert "branch" not in counts(program)
    assert_unchanged(program, *[[x, y] for x in (0, 1) for y in (4, 5)])


def test_two_bounds_on_one_value_are_one_test():
    program = "func f(a: i64[], x: i64)\n jlt x, -3, out\n jge x, 9, out\n set a, 0, x\nout:"
    assert counts(program)["branch"] == 1
    assert_unchanged(program, *[[array("q", [77]), x] for x in (-(2**63), -4, -3, 8, 9, 2**63 - 1)])


def test_arms_that_store_to_one_place_merge_and_each_keeps_its_trap():
    program = """
    func f(a: i64[], i: i64, x: i64)
        jlt x, 0, other
        set a, i, x
        jmp out
    other:
        set a, i, 7
    out:
        x = get a, 0
    """
    assert "branch" not in counts(program)
    assert_unchanged(program, *[[array("q", [0]), i, x] for i in (-1, 0, 1) for x in (-1, 1)])


def test_nested_conditions_as_values_leave_only_their_branches():
    program = """
    func f(a: i64[], x: i64) -> i64
        outer = gt x, 0
        jz outer, both
        v = get a, 0
        inner = lt v, x
        jnz inner, either
        v = get a, 1
        inner = eq v, x
    either:
        outer = mov inner
    both:
        jz outer, out
        set a, 2, x
    out:
        ret x
    """
    assert (counts(program)["compare"], counts(program)["branch"]) == (0, 3)
    assert_unchanged(program, *[[array("q", [2, 1, 0]), x] for x in range(4)])


@pytest.mark.parametrize("cases", ["one", "one, other, one", "other, two", "one, two, one, two"])
def test_a_switch_of_a_few_cases_is_branches(cases):
    ends = "one:\n ret 5\n two:\n x = div 9, x\n ret x\n other:\n ret -1"
    program = f"func f(x: i64) -> i64\n switch x, [{cases}], other\n {ends}"
    assert counts(program)["switch"] == (cases.count(",") > 2)
    assert_unchanged(program, *[[x] for x in range(-1, 6)])


@pytest.mark.parametrize("between", ["", "x = add x, 1", "flag = mov 0", "flag = mov y"])
def test_a_branch_decides_a_flag_only_if_both_compare_the_same(between):
    program = f"""
    func f(x: i64, y: i64) -> i64
        flag = lt x, y
        {between}
        jge x, y, join
        flag = rem y, 2
    join:
        jz flag, out
        x = div 100, y
    out:
        ret x
    """
    assert_unchanged(program, *[[x, y] for x in range(4) for y in range(4)])
