import ctypes
import itertools
import operator

import numpy
import pytest

import cnp
from cnp.frontends.builder.methods import method_name
from cnp.ir import ops
from cnp.ir.types import TYPES, wrap
from tests.frontends.building import built

INTEGER_TYPES = ["i32", "i64", "u32", "u64"]
ARITHMETIC = [getattr(operator, name) for name in "add sub mul floordiv mod and_ or_ xor".split()]
COMPARISONS = [getattr(operator, name) for name in "eq ne lt le gt ge".split()]


def edges(type_):
    top = 1 << 8 * TYPES[type_].size - 1
    return [wrap(n, TYPES[type_]) for n in (1, 2, 7, 8, -2, -7, top, top - 1, top + 3)]


def expected(a, c, type_):
    return [wrap(int(work(a, c)), TYPES[type_]) for work in ARITHMETIC + COMPARISONS]


@pytest.mark.parametrize("type_", INTEGER_TYPES)
def test_integer_operators_give_what_python_gives_wrapped(compiler, type_):
    works = ARITHMETIC + COMPARISONS
    f = built(compiler, [type_] * 2, [type_] * len(works), lambda b, x, y: [w(x, y) for w in works])
    for a, c in itertools.product([0, *edges(type_)], edges(type_)):
        assert list(f(a, c)) == expected(a, c, type_), (a, c)


@pytest.mark.parametrize("type_", INTEGER_TYPES)
def test_a_literal_may_stand_on_either_side(compiler, type_):
    pairs = list(itertools.product(edges(type_), ARITHMETIC + COMPARISONS))

    def body(b, x):
        return [work(x, n) for n, work in pairs] + [work(n, x) for n, work in pairs]

    f = built(compiler, [type_], [type_] * 2 * len(pairs), body)
    for a in edges(type_):
        wanted = [work(a, n) for n, work in pairs] + [work(n, a) for n, work in pairs]
        assert list(f(a)) == [wrap(int(n), TYPES[type_]) for n in wanted]


@pytest.mark.parametrize("type_", INTEGER_TYPES)
def test_shifts_and_conversions_follow_the_sign_of_the_type(compiler, type_):
    def body(b, x):
        return x >> 3, x << 3, x, x.to("i64"), x.to("f64"), x.to("u8"), x.to("bool"), ~x, -x

    results = [type_, type_, "i64", "i64", "f64", "i64", "i64", type_, type_]
    f = built(compiler, [type_], results, body)
    own, i64 = TYPES[type_], TYPES["i64"]
    for a in edges(type_):
        shifts, wide = (a >> 3, wrap(a << 3, own)), wrap(a, i64)
        assert f(a) == (*shifts, wide, wide, float(a), a & 255, 1, wrap(~a, own), wrap(-a, own))


def test_a_float_converts_to_the_top_half_of_an_unsigned_type(compiler):
    f = built(compiler, ["f64"], ["u32", "u64"], lambda b, x: (x.to("u32"), (x * 4e9).to("u64")))
    assert f(4e9) == (4_000_000_000, 16 * 10**18)


def test_float_operators(compiler):
    def body(b, x, y):
        return x / y, 1 / y, abs(-x), x**5, numpy.float64(2) * x, b.sqrt(y)

    assert built(compiler, ["f64"] * 2, ["f64"] * 6, body)(3, 4) == (0.75, 0.25, 3, 243, 6, 2)


def test_in_place_operators_assign_the_variable_itself(compiler):
    def body(b, x):
        alias, copy = x, b.mov(x)
        x += 10
        x //= 3
        x **= 2
        return alias, copy

    assert built(compiler, ["i64"], ["i64"] * 2, body)(5) == (25, 5)


def test_tilde_on_comparisons_is_logical_not(compiler):
    f = built(compiler, ["i64"], "i64", lambda b, x: ~((x < 0) | (x > 9)))
    assert [f(-1), f(0), f(9), f(10)] == [0, 1, 1, 0]


def test_tilde_on_a_bool_from_anywhere_is_logical_not(compiler):
    def body(b, flag, flags, p):
        cell, echo = b.global_("cell", "bool"), b.extern("echo", ["bool"], "bool", bool)
        cell.set(flag)
        copies = b.mov(flag > 0), b.select(flag, flags[0], False)
        return [~each for each in (flag, flags[0], p[0], cell.get(), echo(flag), *copies)]

    f = built(compiler, ["bool", "bool[]", cnp.Pointer("bool")], ["i64"] * 7, body)
    for flag in (False, True):
        assert f(flag, numpy.array([flag]), numpy.array([flag])) == (not flag,) * 7


def test_signed_and_unsigned_mix_where_the_result_is_the_same(compiler):
    f = built(compiler, ["u64", "i64"], "u64", lambda b, x, y: (y ^ x) >> y)
    assert f(1 << 63, 1) == 1 << 62


def test_arrays_are_indexed_sliced_and_checked(compiler):
    def body(b, xs, i):
        xs[i] += 1
        tail = b.var("u32[]", xs[1:])
        return tail[0] > 5, b.len(tail), b.len(xs[:1]), b.addr(tail)[1]

    f = built(compiler, ["u32[]", "i64"], ["i64"] * 4, body)
    assert f((ctypes.c_uint32 * 3)(1, 2**32 - 2, 2**31), 1) == (1, 2, 1, 2**31)
    with pytest.raises(IndexError, match=rf"test_values.py:{body.__code__.co_firstlineno + 1}: "):
        f((ctypes.c_uint32 * 3)(), 3)


def test_vectors_take_operators_scalars_and_lane_indexes(compiler):
    def body(b, p, k):
        v = p[0] * k + 1
        v[3] = k
        p[1] = b.select(v > 4, v, 0)
        return b.hadd(v), v[1], b.hadd(b.convsat("i64x4", b.splat("f64x4", k)) << 1)

    f = built(compiler, [cnp.Pointer("f64x4"), "f64"], ["f64", "f64", "i64"], body)
    memory = numpy.arange(8.0)
    assert f(memory, 2) == (11, 3, 16)
    assert memory[4:].tolist() == [0, 0, 5, 0]


def test_every_public_op_can_be_written():
    by_other_names = {"func", "addrof", "getglobal", "setglobal"}
    public = [op for op in ops.OPS.values() if not op.traits & ops.RUNTIME_ONLY]
    assert {op.name for op in public if not hasattr(cnp.Builder, method_name(op))} == by_other_names


@pytest.mark.parametrize("type_", ["i32", "f64", "i64x4", "f32x8"])
def test_each_method_gives_the_type_that_the_checker_gives(type_):
    b = cnp.Builder()
    with b.function("f", {"x": type_}) as (x,):
        for op in ops.OPS.values():
            if op.operands[:2] == ["dst", "a"] and op.accepts & TYPES[type_].family:
                given = {"lane": 1, "label": "end"} | ({"b": 1} if op is ops.SETLANE else {})
                value = getattr(b, method_name(op))(*[given.get(r, x) for r in op.operands[1:]])
                b.var(value.type, value)
        b.label("end")
    assert len(b.compile(backend="interp").ops) > 40


@pytest.mark.parametrize(
    "params, result, body, args, expected",
    [
        (["u64", "u64"], "u64", lambda b, x, y: b.min(x, y), (2**63, 5), 5),
        (["u32"], "u32", lambda b, x: b.max(x, 7), (2**31,), 2**31),
        (["u32", "i64"], "u32", lambda b, x, n: x >> n, (2**31, 30), 2),
        (["i64", "u32"], "i64", lambda b, x, n: x >> n, (-8, 2), -2),
        (["i32"], "i32", lambda b, x: x + (x > 0), (4,), 5),
        (["bool", "i32"], "i64", lambda b, x, n: (x << n) + (x + n).to("i64"), (1, 40), 2**40 + 41),
        (["u64"], "i64", lambda b, x: x > (x == 0), (2**63,), 1),
        (["f64"], "i64", lambda b, x: x.to("u8"), (300.9,), 44),
        (["f32"], "i64", lambda b, x: x.to("bool"), (0.5,), 1),
        (["i64"], ["i64", "i64"], lambda b, x: divmod(x, 3), (-7,), (-3, 2)),
        (["i64"], ["i64", "i64"], lambda b, x: divmod(7, x), (-3,), (-3, -2)),
        ([], "f64", lambda b: b.sqrt(4), (), 2.0),
    ],
)
def test_types_meet_where_one_thing_is_meant(compiler, params, result, body, args, expected):
    assert built(compiler, params, result, body)(*args) == expected
