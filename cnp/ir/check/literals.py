"""Reads the operands that are plain data: names, types, lists and numbers."""

from __future__ import annotations

from cnp.errors import CompileError, quote, unknown
from cnp.ir.types import INTEGER, TYPES, Type, float_bits, integer_as_float, wrap
from cnp.prelude import i64, index

Operation = tuple[object, ...]


def scattered(address: i64) -> i64:
    """A hash that tells most strings apart by where they lie, far faster than a dict can."""
    return address >> 4 ^ address >> 10


def read_name(operand: object, what: str) -> str:
    if not isinstance(operand, str):
        raise CompileError(f"the name of a {what} is a string, not {quote(operand)}")
    return operand


def read_type(operand: object) -> Type:
    type_ = TYPES.get(operand) if isinstance(operand, str) else operand
    if not isinstance(type_, Type):
        raise CompileError(unknown("type", operand, TYPES))
    return type_


def read_list(operand: object, what: str) -> list[object]:
    if isinstance(operand, list):
        return operand
    if isinstance(operand, tuple):
        return list(operand)
    raise CompileError(f"expected a list of {what}, not {quote(operand)}")


def read_number(operand: object) -> object:
    """An exact int or float, from those or from the likes of NumPy's scalars."""
    if type(operand) is int or type(operand) is float:
        return operand
    import numbers

    if isinstance(operand, numbers.Integral):
        return index(operand)
    if isinstance(operand, numbers.Real) and not isinstance(operand, numbers.Rational):
        return float(operand)
    raise CompileError(f"expected a variable or a number, not {quote(operand)}")


def read_integer(operand: object, what: str) -> i64:
    """A 64-bit literal, signed or unsigned."""
    number = None if isinstance(operand, str) or operand is None else read_number(operand)
    if not isinstance(number, int):
        raise CompileError(f"the {what} is an integer literal, not {quote(operand)}")
    return literal_bits(number, TYPES["i64"])


def literal_bits(operand: object, type_: Type) -> int:
    """The bits of a literal that takes a scalar variable's type."""
    number = read_number(operand)
    if not isinstance(number, int):
        assert isinstance(number, float)
        if type_.family == INTEGER:
            raise CompileError(f"the float {quote(number)} stands where an {type_.name} is needed")
        return float_bits(number, type_)
    if type_.family == INTEGER:
        if -0x8000_0000 <= number <= 0x7FFF_FFFF:
            return number
        width = int(8 * type_.size)
        if -(1 << (width - 1)) <= number < 1 << width:
            return wrap(number, type_)
    elif number.bit_length() < 1024:
        return float_bits(integer_as_float(number, type_), type_)
    raise CompileError(f"{quote(number)} does not fit in {type_.name}")
