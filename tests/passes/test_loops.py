"""Recursion that becomes a loop, and loops whose indices are checked ahead of them."""

import mmap
from array import array

import pytest

import cnp
from benchmarks import naive
from benchmarks.kernels import PRELUDE
from tests.differential import disagreement, script
from tests.passes import counted
from tests.passes.inspection import assert_unchanged, counts, loop_counts, optimised

NUMBERS = array("q", [5, -3, 9, 2**62, 2**62, 7, -(2**63)])


def recursion(rest, before="v = get a, n"):
    return f"""
    func f(a: i64[], n: i64) -> i64
        jge n, 0, deeper
        ret 6
    deeper:
        {before}
        m = sub n, 1
        r = call f(a, m)
        {rest}
        ret r
    """


COMBINED = [f"r = {op} v, r" for op in "add mul and or xor min max".split()]
COMBINED += ["", "r = sub r, v", "n = mul v, n\n r = add r, n\n jmp on\n on:\n r = add r, 1"]
KEPT = ["r = sub v, r", "r = add r, r", "r = mul r, 3\n r = add r, v", "r = mov v"]
KEPT += ["w = get a, 3\n r = add r, w", "set a, n, 0", "r = div r, v"]
KEPT += ["p = alloca 8\n low = and p, 7\n r = add r, low"]


@pytest.mark.parametrize("rest", COMBINED + KEPT)
def test_a_call_of_itself_is_a_loop_where_the_rest_can_go_in_any_order(rest):
    assert ("call" in counts(recursion(rest))) == (rest in KEPT)
    assert_unchanged(recursion(rest), *[[NUMBERS, n] for n in range(-1, 8)], [NUMBERS[:2], 1])


def test_a_sum_of_floats_keeps_its_order():
    program = recursion("r = add v, r").replace("i64[]", "f64[]").replace("-> i64", "-> f64")
    assert_unchanged(program, [array("d", [1e30, -1e30, 1]), 2])


def test_tails_that_combine_in_different_ways_stay_calls():
    program = recursion("r = add r, 2", "jlt n, 3, low\n m = sub n, 1\n r = call f(a, m)\n"
                        " r = mul r, 3\n ret r\n low:")  # fmt: skip
    assert_unchanged(program, [NUMBERS, 6])


def test_a_sum_reaches_a_return_through_another_function():
    program = recursion("r = add r, v").replace("ret 6", "tailcall g(n)")
    assert_unchanged(program + "func g(n: i64) -> i64\n ret n", [NUMBERS, 2])


@pytest.mark.parametrize("rest", ["", "r = add r, n"])
def test_runaway_recursion_in_a_loop_is_still_an_error(rest):
    function = cnp.compile(cnp.parse(recursion(rest, "")))
    with pytest.raises(RecursionError) as caught:
        function(NUMBERS, 2**60)
    assert caught.value.cnp_index == 0
    assert function(NUMBERS, 500_000) == 6 + bool(rest) * sum(range(500_001))


def rows(body, type_="i64"):
    return f"""
    func f(a: i64[], row: {type_}, n: {type_}) -> i64
        var i, {type_}
        s = mov 0
    top:
        jge i, n, out
        j = add row, i
        {body}
        s = mul s, 3
        s = add s, v
    next:
        i = add i, 1
        jmp top
    out:
        ret s
    """


ENDS = [[NUMBERS, row, n] for row in (-1, 0, 2, 2**31 - 1) for n in (0, 1, 4, 5, 6, 7, 8)]


@pytest.mark.parametrize("type_", ["i32", "i64"])
@pytest.mark.parametrize(
    "body",
    [
        "v = get a, j",
        "j = sub n, j\n v = get a, j",
        "j = add j, j\n v = get a, j\n jlt v, 0, out\n set a, row, v",
        "v = get a, j\n jlt v, 0, next\n k = add j, 1\n v = get a, k",
        "v = get a, j\n jgt v, 0, on\n ret v\n on:",
    ],
)
def test_indices_that_follow_a_counter_are_checked_ahead_of_the_loop(body, type_):
    assert "guard" not in loop_counts(rows(body, type_))
    assert_unchanged(rows(body, type_), *ENDS)


def test_a_narrow_counter_indexes_without_being_extended():
    assert "conv" not in loop_counts(rows("v = get a, j", "i32"))


@pytest.mark.parametrize("type_", ["i64", "i32"])
@pytest.mark.parametrize("test", ["i <", "i + 1 <=", "i - 1 >", "i >=", "i ==", "i + 1 !="])
def test_an_index_under_a_test_of_the_counter_is_checked_for_the_turns_that_pass(test, type_):
    loop = f"for ({type_} i = 0; i < 5; i++) if ({test} k) s = s * 3 + a[i + p];"
    program = in_c(f"i64 f(i64 a[], {type_} k, {type_} p) {{ i64 s = 0; {loop} return s; }}")
    assert "guard" not in loop_counts(program)
    top = 2 ** (int(type_[1:]) - 1)
    bounds, sizes = [-top, *range(6), top - 1], range(1, 6)
    calls = [[NUMBERS[:size], k, p] for size in sizes for k in bounds for p in (-2, -1, 0)]
    assert_unchanged(program, *calls)


def test_a_loop_that_tests_its_counter_plus_a_gap_is_checked_ahead():
    loop = "for (i64 i = 0; i + gap < n; i++) s = s * 3 + a[i] - a[i + gap];"
    program = in_c(f"i64 f(i64 a[], i64 n, i64 gap) {{ i64 s = 0; {loop} return s; }}")
    assert "guard" not in loop_counts(program)
    assert_unchanged(program, *[[NUMBERS, n, gap] for n in range(9) for gap in (-1, 0, 2)])


@pytest.mark.parametrize(("test", "converted"), [("jne x, 10", False), ("jlt x, 10", True)])
def test_a_long_arm_for_one_loaded_value_keeps_its_branch(test, converted):
    arm = "low = mul low, 31\n low = add low, high\n high = xor high, i"
    program = scan(f"x = get a, i\n {test}, next\n {arm}")
    assert ("select" in loop_counts(program)) == converted
    assert_unchanged(program, *SCANS)


def test_a_default_goes_ahead_of_the_tests_that_fall_back_on_it():
    loop = "for (i64 i = 0; i < n; i++) s = s * 3 + (i > low && s < 900 ? a[i] : 1);"
    program = in_c(f"i64 f(i64 a[], i64 n, i64 low) {{ i64 s = 0; {loop} return s; }}")
    assert all(b.insts[-1].op.name != "jmp" or b.insts[0].op.name != "mov" or b.cold or not b.loop
               for b in optimised(program).blocks)  # fmt: skip
    assert_unchanged(program, *[[a, n, 1] for a, _, n in SCANS])


def test_a_fixed_load_behind_a_guard_is_done_once():
    program = rows("v = get a, s\n w = get a, row\n w = get a, w\n v = add v, w")
    assert loop_counts(program)["load"] == loop_counts(program)["mul"]
    assert_unchanged(program, *[[array("q", [1, 0, 0, 9]), row, 3] for row in range(5)])


def test_counted_loops_keep_their_outcomes():
    contenders = [("stencil", 1)]
    for seed in range(60):
        case = counted.generate(seed)
        optimised(case.ops)
        assert disagreement(case, contenders) is None, script(case, contenders)


def scan(body):
    return f"""
    func f(a: i64[], b: i64[], n: i64) -> i64
        i = mov 0
        low = mov 0
        high = mov 1
    top:
        jge i, n, out
        {body}
    next:
        i = add i, 1
        jmp top
    out:
        ret low
    """


SCANS = [[array("q", [k * 7 % 13 for k in range(20)]), array("q", [0] * 11), n] for n in range(23)]


def test_a_search_for_the_least_keeps_its_branch_and_takes_four_turns():
    program = scan("x = get a, i\n y = get a, low\n jge x, y, next\n low = mov i")
    found = loop_counts(program)
    assert (found["select"], found["branch"]) == (0, 4 + 1 + 2)
    assert_unchanged(program, *SCANS)


def test_a_merge_has_no_branch_to_mispredict():
    arms = "set b, i, x\n low = add low, 1\n jmp next\n other:\n set b, i, y\n high = add high, 1"
    program = scan(f"x = get a, low\n y = get a, high\n jgt x, y, other\n {arms}")
    assert loop_counts(program)["select"]
    assert_unchanged(program, *SCANS)


@pytest.mark.parametrize(("term", "natural"), [("and x, 255", True), ("sub 3, x", False)])
def test_a_running_remainder_needs_no_sign_unless_a_term_may_be_negative(term, natural):
    body = f"x = get a, i\n x = {term}\n low = mul low, 31\n low = add low, x\n low = rem low, 16"
    assert ("sub" not in loop_counts(scan(body))) == natural
    assert_unchanged(scan(body), *SCANS)


def test_a_short_loop_is_unrolled_when_its_counter_is_read_through_copies():
    step = "t = mov k\n t = add t, 1\n k = mov t"
    body = "k = mov 0\n in:\n t = mov k\n jge t, 3, next\n low = mul low, 3\n low = add low, k"
    program = scan(f"{body}\n {step}\n jmp in")
    assert not any(block.loop_end >= 0 and block.loop for block in optimised(program).blocks)
    assert_unchanged(program, *SCANS[:3])


def test_a_search_that_may_find_nothing_is_checked_ahead():
    found = "x = get a, i\n jne x, 5, next\n low = mov i\n jmp past"
    program = scan(found).replace("ret low", "low = mov -1\n past:\n low = mul low, 3\n ret low")
    assert "guard" not in loop_counts(program)
    assert_unchanged(program, *SCANS, *[[NUMBERS[1:], NUMBERS, n] for n in range(9)])


def test_variables_that_trade_places_need_no_copies_in_four_turns():
    program = scan("x = add low, high\n low = mov high\n high = mov x")
    first = next(block for block in optimised(program).blocks if block.loop_end >= 0)
    assert [inst.op.name for inst in first.insts] == ["add"] * 5 + ["branch"]
    assert_unchanged(program, *SCANS)


def test_what_the_next_turn_waits_for_is_added_last():
    program = scan("c = get a, i\n t = shl low, 5\n t = add t, low\n low = add t, c")
    last = [block for block in optimised(program).blocks if block.loop_end >= 0 and not block.cold]
    made_by = {inst.dst: inst.op.name for inst in last[-1].insts}
    total = [inst for inst in last[-1].insts if inst.op.name == "add" and not inst.b.constant][-1]
    assert made_by[total.a] == "shl"
    assert_unchanged(program, *SCANS)


RECORDS = {
    "jge x, low, other\n low = mov x\n jmp next\n other:\n jle x, high, next\n high = mov x": 0,
    "jge x, low, next\n low = mov x": 0,
    "c = lt x, low\n jz c, next\n low = mov x": 1,
}


@pytest.mark.parametrize("arms", RECORDS)
def test_a_record_among_floats_keeps_its_branch_unless_one_instruction_takes_it(arms):
    program = scan(f"k = get a, i\n x = conv f64, k\n {arms}").replace("-> i64", "-> f64")
    program = program.replace("low = mov 0", "low = mov 5.0").replace("mov 1", "mov 6.0")
    program = program.replace("ret low", "low = sub low, high\n ret low")
    found = loop_counts(program)
    assert found["select"] == RECORDS[arms] * found["load"]
    assert_unchanged(program, *SCANS)


def test_the_one_element_that_a_loop_adds_to_is_not_loaded_again():
    body = "x = get a, i\n jlt x, 5, next\n y = get b, 2\n y = add y, x\n set b, 2, y"
    program = scan(body).replace("high = mov 1", "set b, 2, n")
    found = loop_counts(program)
    assert found["load"] == found["store"]
    assert_unchanged(program, *SCANS, *[[a, a, n] for a, _, n in SCANS])


@pytest.mark.parametrize(("test", "step"), [("add x, 3\n jge", 1), ("sub x, 3\n jle", -1)])
def test_a_loop_between_two_offsets_is_unrolled_and_takes_no_turn_if_one_wraps(test, step):
    inner = f"in:\n end = {test} k, end, next\n low = mul low, 3\n low = add low, k"
    inner = f"k = mov x\n {inner}\n k = add k, {step}\n jmp in"
    program = scan(f"x = get a, i\n jeq x, 9, out\n {inner}")
    assert not any(block.loop_end >= 0 and block.loop for block in optimised(program).blocks)
    ends = array("q", [step * (2**63 - gap) for gap in range(1, 6)] + [0, -2])
    assert_unchanged(program, *[[ends, ends, n] for n in range(8)])


def in_c(source):
    return naive.ops_of(naive.translate(PRELUDE + source))


@pytest.mark.parametrize("head", ["k = i - 1; k <= i + 1; k++", "k = i + 1; k > i - 2; k--"])
def test_a_loop_over_a_counter_s_neighbours_leaves_no_test(head):
    inner = f"for (i64 {head}) s = s * 3 + k;"
    program = in_c(f"i64 f(i64 n) {{ i64 s = 0; for (i64 i = 1; i < n; i++) {inner} return s; }}")
    found = loop_counts(program)
    assert found["mul"] == 3 * found["branch"]
    assert_unchanged(program, [0], [5])


def test_a_loop_up_to_the_highest_integer_goes_on_past_it():
    inner = "for (i32 k = x - 1; k <= x + 1; k++) { s++; if (s > 20) return k; }"
    program = in_c(f"i32 f(i32 x) {{ i32 s = 0; for (i32 i = 0; i < 2; i++) {inner} return s; }}")
    assert_unchanged(program, *[[x] for x in (0, 2**31 - 2, 2**31 - 1, -(2**31))])


def test_raw_pointers_with_narrow_indices_need_no_extension_in_the_loop():
    loop = "for (i32 i = low; i < n; i++) s = s * 3 + a[i + p];"
    program = in_c(f"i64 f(i64 *a, i32 low, i32 n, i32 p) {{ i64 s = 0; {loop} return s; }}")
    assert "conv" not in loop_counts(program)
    numbers, far = array("q", range(20)), 2**31
    function = cnp.compile(program)
    for low, p in [(0, 0), (-5, 5), (-far, -far), (far - 12, 12 - far)]:
        assert function(numbers, low, low + 11, p) == sum(k * 3 ** (10 - k) for k in range(11))


def test_a_loop_may_hand_on_what_the_loop_before_it_left():
    first = "i = 0; while (1) { x = a[i]; i++; if (i >= n) break; }"
    second = "y = 1; i = 0; while (1) { z = y; s += a[i]; y = x; i++; if (i >= n) break; }"
    start = "i64 i = 0; i64 s = 0; i64 x = 0; i64 y = 0; i64 z = 0;"
    program = in_c(f"i64 f(i64 a[], i64 n) {{ {start} {first} {second} return s - z; }}")
    assert_unchanged(program, *[[a, n] for a, _, n in SCANS])


def test_a_doubled_loop_leaves_its_last_values():
    loop = "top:\n x = mul n, 3\n n = shr n, 1\n jnz n, top"
    program = f"func f(n: i64, k: i64) -> i64\n {loop}\n k = sub k, x\n ret k"
    assert loop_counts(program)["mul"] == 2
    assert_unchanged(program, *[[n, 100] for n in range(9)])


def test_a_loop_with_two_long_arms_keeps_one_copy_of_its_branch():
    arm = "y = get {}, i\n y = mul y, x\n low = add low, y\n jmp next\n"
    program = scan(f"x = get a, i\n jgt x, 5, other\n {arm.format('b')} other:\n set b, i, x\n"
                   " low = xor low, x")  # fmt: skip
    assert loop_counts(program)["store"] == 1
    assert_unchanged(program, *SCANS)


def test_a_narrow_counter_wraps_where_its_index_is_checked_against_a_huge_number(tmp_path):
    program = """
    func f(base: ptr, i: i32, n: i32, shift: i64, length: i64) -> i64
        middle = add base, 2147483648
    top:
        wide = conv i64, i
        at = add wide, shift
        jgeu at, length, bad
        v = load u8, middle, 0, wide, 1
        jnz v, out
        i = add i, 1
        jlt i, n, top
    out:
        ret v
    bad:
        raise IndexError, "outside"
    """
    with open(tmp_path / "sparse", "w+b") as file:
        file.truncate(2**32 + 1)
        memory = mmap.mmap(file.fileno(), 0)
    with memory:
        memory[0], memory[2**32] = 1, 2
        assert cnp.compile(cnp.parse(program))(memory, 2**31 - 1, 5, -9, -4) == 1


def test_four_turns_are_not_taken_when_the_nearer_limit_wraps():
    program = rows("v = get a, j").replace("var i, i64", f"i = mov {-(2**63)}")
    assert_unchanged(program, *[[NUMBERS, -(2**63), n - 2**63] for n in range(8)])
