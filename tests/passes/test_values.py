"""Folding, value numbering, addresses, known loads and dead code."""

import itertools
import math
from array import array

import pytest

from cnp.ir import ops
from tests.passes.inspection import assert_unchanged, counts, optimised

NUMBERS = [0, 1, -1, 2, 3, 5, -7, 8, 31, 32, 33, 63, 64, 255, 2**31 - 1, -(2**31)]
INTEGER_OPS = "add sub mul and or xor shl shr shru rotl rotr min max div rem divu remu".split()


def function(type_, *body):
    return [("func", "f", [("x", type_), ("y", type_)], type_), *body, ("ret", "r")]


def test_copies_and_constants_vanish():
    program = function("i64", ("mov", "a", 6), ("mul", "b", "a", 7), ("mov", "r", "b"))
    (only,) = optimised(program).blocks[0].insts
    assert only.op is ops.RET and only.args[0].bits == 42


def test_a_repeated_expression_is_computed_once_in_either_order():
    body = ("mul", "a", "x", "y"), ("mul", "b", "y", "x"), ("add", "r", "a", "b")
    assert counts(function("i64", *body))["mul"] == 1


def test_an_expression_in_one_arm_does_not_serve_the_other():
    program = """
    func f(x: i64, y: i64) -> i64
        jlt x, 0, other
        a = mul x, y
        ret a
    other:
        b = mul x, y
        ret b
    """
    assert counts(program)["mul"] == 2


@pytest.mark.parametrize("type_", ["i32", "i64"])
@pytest.mark.parametrize("name", INTEGER_OPS)
def test_two_ops_with_constants_keep_their_result(name, type_):
    pairs = list(itertools.product(NUMBERS, NUMBERS))[INTEGER_OPS.index(name) % 5 :: 5]
    program = [("func", "f", [("x", type_), ("which", "i64")], type_)]
    program.append(("switch", "which", [f"l{n}" for n in range(len(pairs))], "l0"))
    for n, (first, second) in enumerate(pairs):
        program += [("label", f"l{n}"), (name, "a", "x", first), (name, "a", "a", second)]
        program += [(name, "b", first, "x"), ("xor", "a", "a", "b"), ("ret", "a")]
    assert_unchanged(program, *itertools.product([1, -3, 12345, -(2**31)], range(len(pairs))))


@pytest.mark.parametrize("type_", ["f32", "f64"])
@pytest.mark.parametrize("name", ["add", "sub", "mul", "div"])
def test_float_identities_are_exact(name, type_):
    calls = [(x, 0.0) for x in (0.0, -0.0, 1e-45, 5e-324, 3.0, 3e38, math.inf, math.nan)]
    for number in (0.0, -0.0, 1.0, 2.0, 0.25, 3.0, 2.0**127, 2.0**-126, 2.0**1023, math.inf):
        assert_unchanged(function(type_, (name, "r", "x", number)), *calls)


def test_dividing_a_float_by_a_power_of_two_multiplies():
    assert counts(function("f64", ("div", "r", "x", 8.0))) == {"mul": 1, "ret": 1}
    assert counts(function("f64", ("div", "r", "x", 3.0))) == {"div": 1, "ret": 1}


def test_two_shifts_make_a_rotation():
    program = function("i32", ("shl", "a", "x", 5), ("shru", "b", "x", 27), ("or", "r", "b", "a"))
    assert counts(program) == {"rotl": 1, "ret": 1}
    assert_unchanged(program, (-0x12345678, 0))


@pytest.mark.parametrize("jump", ["jz", "jnz"])
@pytest.mark.parametrize("condition", ["lt", "ge", "eq", "ne"])
def test_a_comparison_folds_into_its_branch_even_with_nan(condition, jump):
    program = function(
        "f64", (condition, "c", "x", "y"), ("mov", "r", 1.0), (jump, "c", "out"), ("ret", "x")
    )
    program.insert(-1, ("label", "out"))
    assert "compare" not in counts(program)
    assert_unchanged(program, (2.0, 3.0), (3.0, 3.0), (math.nan, 3.0))


def test_index_arithmetic_folds_into_the_access():
    program = """
    func f(p: ptr, i: i64) -> i64
        j = add i, 3
        offset = mul j, 8
        address = add offset, p
        r = load i64, address, 16
        ret r
    """
    load, _ = optimised(program).blocks[0].insts
    assert (load.a.name, load.b.name, load.scale, load.imm) == ("p", "i", 8, 40)


@pytest.mark.parametrize(("offset", "loads"), [(8, 1), (-8, 1), (7, 2), (-7, 2)])
def test_a_load_survives_only_a_store_that_cannot_touch_it(offset, loads):
    program = f"""
    func f(p: ptr) -> i64
        a = load i64, p, 8
        store 5, i64, p, {8 + offset}
        b = load i64, p, 8
        r = sub a, b
        r = add r, a
        ret r
    """
    assert counts(program)["load"] == loads
    assert_unchanged(program, [bytearray(range(32))])


def test_a_stored_value_is_not_loaded_again_unless_the_store_cut_it():
    program = "func f(a: {}[], x: i64) -> i64\n set a, 0, x\n r = get a, 0\n ret r"
    assert "load" not in counts(program.format("i64"))
    assert_unchanged(program.format("u8"), [array("B", [0]), 300])


def test_a_call_or_a_global_makes_memory_unknown():
    program = """
    global g, i64
    func f(p: ptr) -> i64
        a = load i64, p
        x = getglobal g
        x = getglobal g
        b = load i64, p
        r = add a, b
        ret r
    """
    assert counts(program)["load"] == counts(program)["getglobal"] == 2


def test_unused_results_go_but_their_traps_stay():
    body = ("mul", "a", "x", "y"), ("div", "b", "x", "y"), ("mov", "r", 0)
    assert counts(function("i64", *body)) == {"guard": 1, "div": 1, "ret": 1}
    assert_unchanged(function("i64", *body), (1, 0), (-(2**63), -1), (4, 2))


def test_a_variable_that_only_feeds_itself_goes():
    program = """
    func f(n: i64) -> i64
        unused = mov 1
    top:
        unused = mul unused, 3
        n = sub n, 1
        jgt n, 0, top
        ret n
    """
    assert "mul" not in counts(program)


@pytest.mark.parametrize("memory", ["i8", "u8", "i16", "u16", "i32", "u32"])
@pytest.mark.parametrize("type_", ["i64", "i32"])
def test_a_narrow_store_is_read_back_without_a_load(memory, type_):
    program = f"func f(a: {memory}[], x: {type_}) -> i64\n set a, 0, x\n y = get a, 0\n ret y"
    if type_ == "i64" or memory.endswith("32"):
        assert "load" not in counts(program)
    cell = array(
        {"i8": "b", "u8": "B", "i16": "h", "u16": "H", "i32": "i", "u32": "I"}[memory], [0]
    )
    assert_unchanged(program, *[[cell, x] for x in (5, -5, 0x7F80_8080, -(2**31))])


@pytest.mark.parametrize(
    ("between", "stores"),
    [("x = mul x, 3", 1), ("x = get a, 0", 1), ("x = get b, 0", 2), ("x = div 7, x", 2)],
)
def test_a_store_goes_if_nothing_can_see_it_before_the_next(between, stores):
    start = "func f(a: i64[], b: i64[], x: i64) -> i64\n y = get b, 0\n"
    program = f"{start} set a, 1, x\n {between}\n y = add y, x\n set a, 1, y\n ret y"
    assert counts(program)["store"] == stores
    assert_unchanged(program, *[[array("q", [3, 4]), array("q", [5]), x] for x in (0, 2)])


@pytest.mark.parametrize(("bits", "signed"), [("shru x, 11", 1), ("and x, 9", 1), ("and x, -2", 0)])
def test_an_unsigned_number_without_its_top_bit_converts_as_a_signed_one(bits, signed):
    program = f"func f(x: i64) -> f64\n x = {bits}\n y = convu f64, x\n ret y"
    assert counts(program)["conv"] == signed
    assert_unchanged(program, [-1], [2**63 - 1])
