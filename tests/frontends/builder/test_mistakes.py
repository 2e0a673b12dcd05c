import ctypes
import math
import pickle

import pytest

import cnp
from tests.frontends.building import reported

Point = cnp.Struct("Point", {"x": "f64", "count": "i32", "row": cnp.Array("u8", 2)})
PARAMS = {"n": "i64", "u": "u64", "x": "f64", "p": cnp.Pointer(Point), "xs": "f64[]"}


class Bits(ctypes.Structure):
    _fields_ = [("flag", ctypes.c_int, 1)]


class Swapped(ctypes.BigEndianStructure):
    _fields_ = [("size", ctypes.c_int)]


MISTAKES = {
    "bool(n)": r"write `with b.if_\(x\):`",
    "0 < n < 9": "for a chain",
    "max(n, 1)": "b.max",
    "range(n)": r"b.for_\(n\)",
    "math.sqrt(x)": r"b.sqrt\(x\)",
    "list(p)": "no items",
    "len(xs)": r"b.len\(array\)",
    "n + x": r'add mixes i64 and f64; convert one, as with .to\("f64"\)',
    "round(x)": "b.nearest",
    "n < u": "lt mixes i64 and u64",
    "n + 'x'": 'expected a value or a number, not "x"',
    "n + 1.5": "the float 1.5",
    "n + 2**64": "does not fit",
    "n / 2": "`/` is for floats",
    "x % 2": "for integers, not f64",
    "2 ** n": "positive Python integer",
    "x & 1": "and does not take f64",
    "xs + 1": r"add does not take f64\[\]",
    "abs(u)": "abs is signed",
    "n < 2**63": "out of range for i64",
    "u > -1": "out of range for u64",
    "u // -1": "out of range for u64",
    "b.jlt(n, 2**63, 'out')": "out of range for i64",
    "b.for_(u, -1, -1)": "out of range for u64",
    "b.var('i32').set(n)": r'a variable of i32 cannot take i64; add .to\("i32"\)',
    "p[x]": "indexed by an integer",
    "p + 1.5": "indexed by an integer",
    "p == None": "a null pointer is 0",
    "p[1].set(p)": "a copy of what was read",
    "b.address_of(b.local(Point))": "an address already",
    "b.extern('free', ['ptr'])(xs)": "b.addr gives its address",
    "b.label('a'); b.label('a')": "already placed, at user.py:3",
    "b.switch(n, 3, 'a')": "expected a list",
    "b.function('g', None)": "as a dict",
    "for i in b.for_(n): pass": r"write `with b.for_",
    "b.add(n)": r"write add\(a, b\)",
    "n[0]": "not an array",
    "xs[::2]": "no step",
    "xs[0] = n": "i64 stands where f64 is needed",
    "xs[0].set(1.0)": "a copy of what was read",
    "b.address_of(p.x)": r'b.address_of\(p, "field"\)',
    "p.cuont": 'Point: unknown field "cuont"; did you mean "count"',
    "p.cuont = 1": 'did you mean "count"',
    "p.row = 0": "cannot be assigned whole",
    "p[0] = n": "copied from a pointer",
    "p.set(p.row)": r"Pointer\(u8\) stands where Pointer\(Point\)",
    "b.data('text')[0] = 1": "const pointer",
    "b.load('f64', p, n)": "a Python number",
    "b.var('f46')": 'did you mean "f64"',
    "b.var(float)": "is not a type",
    "b.var('u8')": "a variable cannot be u8",
    "b.var(Point)": "whole Point",
    "cnp.Struct.of(Bits)": "bit-field",
    "cnp.Struct.of(Swapped)": "big-endian",
    "cnp.Struct('S', {'a': 'f64[]'})": r'write Array\("f64", count\)',
    "b.if_(x)": "a condition is an integer",
    "b.if_(n)": "must be closed once",
    "b.end()": "no open block",
    "b.else_()": "straight after",
    "b.while_(n < 3)": r"b.while_\(lambda: i < n\)",
    "b.break_()": "outside a loop",
    "b.for_(x)": "counts in integers",
    "b.for_(0, 9, 0)": "must not be zero",
    "b.jmp('nowhere')": 'unknown label "nowhere"',
    "b.raise_('ValueEror', '')": 'did you mean "ValueError"',
    "b.ret(n)": "has 0 results, not 1",
    "b.call('maim')": 'did you mean "main"',
    "b.call('main', n)": "takes 5 arguments, not 1",
    "b.function('main')": "already declared",
    "b.function('other')": "no finished body",
    "b.extern('no_such_symbol', [])": "no_such_symbol",
    "b.extern('labs', ['i64'])('text')": '"text" stands where i64',
}


@pytest.mark.parametrize("line", MISTAKES)
def test_a_mistake_is_reported_at_its_line(line):
    b = cnp.Builder()
    with pytest.raises(cnp.CompileError, match=f"^user.py:3: .*{MISTAKES[line]}"):
        with b.function("main", PARAMS) as values:
            names = {"b": b, "math": math, **globals(), **dict(zip(PARAMS, values, strict=True))}
            exec(compile(f"\nn += 1\n{line}\npass", "user.py", "exec"), names)
        b.compile(backend="interp")


def test_a_value_that_a_branch_made_is_refused_after_it():
    b = cnp.Builder()
    with b.function("f", {"n": "i64"}, "i64") as (n,):
        with b.if_(n):
            n = n + 1
        b.ret(n)  # here
    with reported(r"a value from .*test_mistakes.py:\d+, which may not have run"):
        b.compile(backend="interp")
    with reported("which may not have run"):
        cnp.compare(b, 1)


@pytest.mark.parametrize("type_", ["i64", "i32", "f64", "f32x8"])
def test_a_variable_that_a_branch_made_is_refused_after_it(type_):
    b = cnp.Builder()
    with b.function("f", {"n": "i64"}) as (n,):
        with b.if_(n):
            result = b.var(type_, 1)
        with b.else_():
            result = b.var(type_, 2)
        result + 1  # here
    with reported("which may not have run"):
        b.compile(backend="interp")


def test_a_loop_whose_test_cannot_see_an_assignment_is_refused():
    b = cnp.Builder()
    with reported(r"write `n.set"), b.function("f", {"n": "i64"}) as (n,):
        with b.while_(lambda: n > 0):  # here
            n = n - 1


def test_only_the_names_that_a_loop_tests_are_watched():
    script = "x = p.x\nwith b.while_(lambda: p.x < n.to('f64')):\n    x = p.x\n    {}"
    b = cnp.Builder()
    with b.function("f", {"p": cnp.Pointer(Point), "n": "i64"}) as (p, n):
        exec(script.format("p.x = x + 1"), {"b": b, "p": p, "n": n})
    point = (ctypes.c_double * 2)()
    b.compile(backend="interp")(point, 3)
    assert point[0] == 3
    with pytest.raises(cnp.CompileError, match=r"write `p.set"):
        with b.function("g", {"p": cnp.Pointer(Point), "n": "i64"}) as (p, n):
            exec(script.format("p = p + 1"), {"b": b, "p": p, "n": n})


def test_a_tuple_of_one_parameter_is_not_taken_for_its_value():
    b = cnp.Builder()
    with b.function("f", {"n": "i64"}) as n, reported(r"as \(x,\)"):
        b.if_(n == 0)  # here


def test_a_value_stays_in_its_function():
    b = cnp.Builder()
    with b.function("f", {"n": "i64"}) as (n,), b.function("g", {"m": "i64"}) as (m,):
        with reported('belongs to "f"'):
            m + n  # here
        with reported('belongs to "f"'):
            n += 1  # here
    with reported("inside a function"):
        b.var("i64")  # here


def test_a_misspelt_method_gets_the_likely_name():
    with pytest.raises(AttributeError, match='did you mean "while_"'):
        cnp.Builder().whil  # noqa: B018


def test_an_error_pickles_with_its_place():
    with pytest.raises(cnp.CompileError) as caught:
        cnp.Pointer("nothing")
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
