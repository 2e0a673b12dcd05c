"""NumPy's scalars and its functions on single numbers, with NumPy's own types and bits."""

from collections.abc import Sequence
from math import inf
from typing import Any

from cnp.frontends.jit import boxing, complexes, division, floats, integers, memory, ordering
from cnp.frontends.jit.elements import ELEMENTS
from cnp.frontends.jit.emitter import Emitter
from cnp.frontends.jit.errors import Unsupported
from cnp.frontends.jit.floats import as_float
from cnp.frontends.jit.integers import as_int
from cnp.frontends.jit.memory import Address
from cnp.frontends.jit.merging import choose
from cnp.frontends.jit.objects import dtype_of, element_of, numpy
from cnp.frontends.jit.ufuncs import inner_loop, own_name
from cnp.frontends.jit.values import (
    MAX,
    ZERO,
    Bool,
    Complex,
    Float,
    Integer,
    Scalar,
    Value,
    literal,
    plain,
)

FLOAT64 = ("scalar", "f64")

_UFUNCS = {
    "+": "add",
    "-": "subtract",
    "*": "multiply",
    "/": "divide",
    "//": "floor_divide",
    "%": "remainder",
    "**": "power",
    "<<": "left_shift",
    ">>": "right_shift",
    "&": "bitwise_and",
    "|": "bitwise_or",
    "^": "bitwise_xor",
}
_SIGNS = {name: sign for sign, name in _UFUNCS.items()}
_UNARY = {"-": "negative", "+": "positive", "~": "invert", "abs": "absolute"}
_COMPARISONS = {
    "equal": "eq",
    "not_equal": "ne",
    "less": "lt",
    "less_equal": "le",
    "greater": "gt",
    "greater_equal": "ge",
}
# Functions of floats that are one op.
_FLOAT_OPS = {
    **{name: name for name in ("sqrt", "floor", "ceil", "trunc", "copysign")},
    **{"rint": "nearest", "absolute": "abs", "fabs": "abs", "negative": "neg"},
}
# Tests of a float's magnitude, with what it is compared to; None is the magnitude itself.
FLOAT_TESTS = {"isnan": ("ne", None), "isinf": ("eq", inf), "isfinite": ("lt", inf)}


def _dtypes(ufunc: Any, arguments: Sequence[Value]) -> list[Any]:
    """The types of a ufunc's inputs, and then of its output."""
    weak = {"bool": dtype_of("bool"), "int": int, "float": float, "complex": complex}
    for argument in arguments:
        if not isinstance(argument, Scalar) and argument.kind not in weak:
            raise Unsupported(
                f"{ufunc.__name__} needs numbers, not {argument.noun}{argument.advice}"
            )
    if ufunc.nin != len(arguments) or ufunc.nout != 1 or ufunc.signature:
        raise Unsupported(f"{ufunc.__name__} is supported with {ufunc.nin} numbers and one result")
    given = [
        dtype_of(value.element) if isinstance(value, Scalar) else weak[str(value.kind)]
        for value in arguments
    ]
    try:
        return list(ufunc.resolve_dtypes((*given, None)))
    except TypeError as error:
        raise Unsupported(str(error)) from None


def cast(code: Emitter, element: str, value: Value, wrap: bool = False) -> Scalar:
    """A number as a scalar. Unsigned types may wrap; where a signed one would, this raises."""
    kind, size, _, most, _ = ELEMENTS[element]
    number = plain(value)
    if wrap and kind == "u" and isinstance(number, Integer):
        value = integers.arithmetic(code, "&", number, literal(most))
    number = memory.fitted(code, element, value)
    if element == "f32":
        single = code.compute("conv", "f32", as_float(number).word)
        number = Float(code.compute("conv", "f64", single))
    elif element in ("f16", "c64"):
        slot = Address(code.compute("alloca", size))
        memory.store(code, element, slot, number)
        number = memory.load(code, element, slot)
    return Scalar(element, number)


def _operands(code: Emitter, dtypes: Sequence[Any], arguments: Sequence[Value]) -> list[Value]:
    return [
        plain(value if value.kind == ("scalar", element) else cast(code, element, value))
        for element, value in zip(map(element_of, dtypes), arguments, strict=False)
    ]


def binary(code: Emitter, sign: str, left: Value, right: Value) -> Value:
    ufunc = getattr(numpy(), _UFUNCS[sign])
    dtypes = _dtypes(ufunc, [left, right])
    (a, b), element = _operands(code, dtypes, [left, right]), element_of(dtypes[-1])
    if isinstance(a, Integer) and isinstance(b, Integer):
        return cast(code, element, _on_integers(code, sign, a, b), wrap=True)
    if isinstance(a, Float) and isinstance(b, Float):
        if sign in floats.OPS:
            return cast(code, element, Float(code.compute(floats.OPS[sign], a.word, b.word)))
        if sign == "**" and ("scalar", element) not in (left.kind, right.kind):
            # A scalar leaves a promotion to the ufunc, whose last bit can differ from libm's.
            return inner_loop(code, ufunc, dtypes, [a, b])
        if sign == "**" and element == "f64":
            return Scalar(element, floats.power(code, a, b))
        if sign == "**":
            singles = [code.compute("conv", "f32", side.word) for side in (a, b)]
            result = code.compute("conv", "f64", code.extern("powf", "f32 f32 f32", *singles))
            return cast(code, element, Float(result))
    elif element == "c128" and sign in ("+", "-", "*"):
        sides = [complexes.promoted(code, side) for side in (a, b)]
        return Scalar(element, complexes.plain_arithmetic(code, sign, *sides))
    elif element == "c64" or sign == "**":
        raise Unsupported(f"{sign} is not supported on this NumPy {element}; use complex() of it")
    return inner_loop(code, ufunc, dtypes, [a, b])


def _on_integers(code: Emitter, sign: str, a: Integer, b: Integer) -> Value:
    if sign == "**":
        negative = code.trap(ValueError, "integers to negative integer powers are not allowed")
        exponent = integers.require(code, as_int(b), 0, MAX, negative)
        return division.natural_power(code, a, exponent)
    if sign in ("//", "%"):
        return (division.modulo if sign == "%" else division.floor_divide)(code, a, b)
    return (
        integers.shift_right(code, a, b) if sign == ">>" else integers.arithmetic(code, sign, a, b)
    )


def unary(code: Emitter, sign: str, value: Scalar) -> Value:
    number = plain(value)
    if sign == "abs" and value.element == "c128":
        return Scalar("f64", floats.libm(code, "hypot", *map(as_float, number.parts)))
    if sign == "*" or value.element == "c64":
        raise Unsupported(f"{sign} is not supported on {value.noun}; use complex() of it")
    return apply(code, getattr(numpy(), _UNARY[sign]), [value])


def compare(code: Emitter, condition: str, left: Value, right: Value) -> Value:
    a, b = plain(left), plain(right)
    if isinstance(a, Integer) and isinstance(b, Integer):
        if isinstance(a, Bool) or isinstance(b, Bool):
            a, b = integers.settle(code, a), integers.settle(code, b)
        return Scalar("bool", ordering.compare(code, condition, a, b))
    dtypes = _dtypes(numpy().add, [left, right])
    a, b = _operands(code, dtypes, [left, right])
    if isinstance(a, Complex):
        name = next(name for name, own in _COMPARISONS.items() if own == condition)
        return inner_loop(code, getattr(numpy(), name), [*dtypes[:2], dtype_of("bool")], [a, b])
    return Scalar("bool", floats.compare(code, condition, a, b))


def test(code: Emitter, name: str, number: Float) -> Bool:
    condition, bound = FLOAT_TESTS[name]
    size = code.compute("abs", number.word)
    return Bool(code.compute(condition, size, size if bound is None else bound), 0, 1)


def apply(code: Emitter, ufunc: Any, arguments: Sequence[Value]) -> Value:
    """Calls a ufunc on numbers."""
    arguments = [integers.settled(code, argument) for argument in arguments]
    name = own_name(ufunc)
    if name in _COMPARISONS and len(arguments) == 2:
        _dtypes(numpy().add, arguments)
        return compare(code, _COMPARISONS[name], *arguments)
    dtypes = _dtypes(ufunc, arguments)
    element = element_of(dtypes[-1])
    if name in _SIGNS and ELEMENTS[element].kind in ("biu" if name == "power" else "biuf"):
        return binary(code, _SIGNS[name], *arguments)
    operands = _operands(code, dtypes, arguments)
    first, last = operands[0], operands[-1]
    if isinstance(first, Float) and isinstance(last, Float):
        words = [as_float(operand).word for operand in operands]
        if name in FLOAT_TESTS:
            return Scalar("bool", test(code, name, first))
        if name in _FLOAT_OPS:
            return cast(code, element, Float(code.compute(_FLOAT_OPS[name], *words)))
        if name in ("minimum", "maximum"):
            # Which of two zeros wins depends on the machine.
            return choose(
                code,
                ("ne", code.compute("add", *[code.compute("abs", word) for word in words]), 0.0),
                lambda: Scalar(element, Float(code.compute(name[:3], *words))),
                lambda: inner_loop(code, ufunc, dtypes, operands),
                usually=True,
            )
    elif isinstance(first, Integer) and ELEMENTS[element].kind == "i":
        if name in ("minimum", "maximum"):
            return Scalar(element, ordering.extreme(code, name[:3], as_int(first), as_int(last)))
        if name == "absolute":
            return cast(code, element, integers.absolute(code, first))
        if name == "negative":
            return cast(code, element, integers.arithmetic(code, "-", ZERO, first))
    elif isinstance(first, Complex) and name == "square":
        # Whether its loop fuses the product depends on strides that differ between releases.
        return boxing.delegate(code, ufunc, arguments, dtypes[-1].type(0))
    return inner_loop(code, ufunc, dtypes, operands)
