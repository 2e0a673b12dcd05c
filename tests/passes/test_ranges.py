"""Guards that can be proved or merged, and division by constants."""

from array import array

import pytest

import cnp
from cnp.ir.meaning import arithmetic
from cnp.ir.ops import OPS
from cnp.ir.types import TYPES, wrap
from tests.passes.inspection import assert_unchanged, counts, loop_counts

ARRAYS = [[array("q", range(1, size + 1))] for size in (0, 1, 2, 3, 9)]


def loop(start, leave, step, body):
    return f"""
    func f(a: i64[]) -> i64
        n = len a
        last = sub n, 1
        s = mov 0
        i = mov {start}
    top:
        {leave}, out
        {body}
        s = add s, v
        i = add i, {step}
        jmp top
    out:
        ret s
    """


@pytest.mark.parametrize(
    "program",
    [
        loop(0, "jge i, n", 1, "v = get a, i"),
        loop(0, "jge i, n", 3, "v = get a, i"),
        loop("last", "jlt i, 0", -1, "v = get a, i"),
        loop(0, "jge i, last", 1, "j = add i, 1\n v = get a, j"),
        loop(1, "jge i, n", 1, "j = sub i, 1\n v = get a, j"),
    ],
)
def test_a_counter_within_the_length_needs_no_bounds_check(program):
    assert "guard" not in counts(program)
    assert_unchanged(program, *ARRAYS)


@pytest.mark.parametrize(
    "program",
    [
        loop(0, "jgt i, n", 1, "v = get a, i"),
        loop(-1, "jge i, n", 1, "v = get a, i"),
        loop("n", "jlt i, 0", -1, "v = get a, i"),
        loop(0, "jge i, n", 1, "j = add i, 1\n v = get a, j"),
        loop(0, "jge i, n", 1, "j = sub i, 1\n v = get a, j"),
        loop(1, "jge i, n", 2**63 - 1, "v = get a, i"),
    ],
)
def test_a_counter_that_strays_still_traps(program):
    with pytest.raises(IndexError):
        cnp.compile(cnp.parse(program))(*ARRAYS[-1])
    assert_unchanged(program, *ARRAYS)


def test_an_index_is_checked_once():
    assert counts("func f(a: i64[], i: i64)\n v = get a, i\n set a, i, 0")["guard"] == 1


def test_a_branch_to_a_raise_is_a_guard_with_the_position_of_the_raise():
    program = 'func f(x: i64) -> i64\n jlt x, 0, bad\n ret x\nbad:\n raise KeyError, "no"'
    assert counts(program) == {"guard": 1, "ret": 1}
    assert_unchanged(program, [1], [-1])


def test_a_sum_that_cannot_overflow_is_not_checked():
    program = """
    func f(x: i64) -> i64
        jge x, {}, out
        x = addo x, 2, out
        x = neg x
    out:
        ret x
    """
    assert "addo" not in counts(program.format(2**63 - 2))
    assert "addo" in counts(program.format(2**63 - 1))


@pytest.mark.parametrize("type_", ["i32", "i64"])
def test_neighbouring_indices_share_one_check_and_trap_where_they_did(type_):
    step = "j = add i, {}\n v = get a, j\n k = and v, 3\n set b, k, v\n"
    program = f"""
    func f(a: i64[], b: i64[], i: {type_}, n: {type_})
    top:
        jge i, n, out
        {"".join(map(step.format, range(3)))}
        i = add i, 1
        jmp top
    out:
    """
    assert "guard" not in loop_counts(program)
    a = array("q", [4, 1, 2, 8, 5, 6, 7, 1])
    calls = [[a, array("q", [0] * size), i, n] for size in (3, 4) for i in (-1, 0) for n in (3, 7)]
    assert_unchanged(program, *calls)


@pytest.mark.parametrize("type_", ["i32", "i64"])
@pytest.mark.parametrize("name", ["div", "rem", "divu", "remu"])
@pytest.mark.parametrize("mask", [-1, 2**31 - 1])
def test_division_by_a_constant_is_exact_and_divides_nothing(name, type_, mask):
    top = 2 ** (8 * TYPES[type_].size - 1)
    divisors = [*range(2, 20), -2, -3, -7, -8, 641, 10**9 + 7, top // 2, top - 1, 1 - top, -top]
    for divisor in divisors:
        program = [("func", "f", [("x", type_)], type_), ("and", "x", "x", mask)]
        program += [(name, "x", "x", divisor), ("ret", "x")]
        assert not counts(program).keys() & {"div", "rem", "divu", "remu"}
        function = cnp.compile(program)
        for multiple in (0, divisor, top // divisor * divisor, 2 * top // divisor * divisor, top):
            for near in (multiple - 1, multiple, multiple + 1, -multiple, 1 - multiple):
                x = wrap(near, TYPES[type_])
                assert function(x) == arithmetic(OPS[name], TYPES[type_], x & mask, divisor, 0)


def test_a_quotient_and_its_remainder_share_the_work():
    program = "func f(x: i64) -> i64\n r = rem x, 10\n q = div x, 10\n r = xor r, q\n ret r"
    assert counts(program)["mulh"] == 1
    assert_unchanged(program, [-12345], [99])


@pytest.mark.parametrize(("divisor", "divides"), [(7, True), (9, False), (17, False)])
def test_a_remainder_of_less_than_twice_the_divisor_is_a_subtraction(divisor, divides):
    program = f"func f(x: i64) -> i64\n x = and x, 15\n x = rem x, {divisor}\n ret x"
    assert ("mulhu" in counts(program)) == divides
    assert_unchanged(program, *[[x] for x in range(17)])


@pytest.mark.parametrize(("low", "selects"), [(2, 0), (5, 0), (6, 1)])
def test_a_clamp_is_a_min_of_a_max_if_its_bounds_are_in_order(low, selects):
    inner = f"func f(x: i64) -> i64\n y = max x, {low}\n"
    program = inner + "c = gt x, 5\n y = select c, 5, y\n ret y"
    assert counts(program)["select"] == selects
    assert_unchanged(program, *[[x] for x in range(9)])


@pytest.mark.parametrize(("ahead", "divides"), [(0, False), (1, False), (2, True), (-1, True)])
def test_an_index_that_wraps_only_at_the_length_needs_no_division(ahead, divides):
    program = loop(0, "jge i, n", 1, f"v = add i, {ahead}\n v = rem v, n")
    assert any(name.startswith("rem") for name in counts(program)) == divides
    assert_unchanged(program, *ARRAYS)
