"""The types of variables, memory and signatures, and the bits of their constants."""

from __future__ import annotations

from librt.strings import (
    BytesWriter,
    read_f32_le,
    read_f64_le,
    read_i32_le,
    read_i64_le,
    write_f32_le,
    write_f64_le,
    write_i32_le,
    write_i64_le,
)

from cnp.prelude import Final, final, i64

# Families of types, as bits, so that an op can say which it accepts.
INTEGER: Final = 1
FLOAT: Final = 2
INTEGER_VECTOR: Final = 4
FLOAT_VECTOR: Final = 8
ARRAY: Final = 16
SCALAR: Final = INTEGER | FLOAT
VECTOR: Final = INTEGER_VECTOR | FLOAT_VECTOR

VECTOR_BYTES: Final = 32

TYPES: Final[dict[str, Type]] = {}
_ALL_TYPES: Final[list[Type]] = []


@final
class Type:
    """One type. There is one object for each, so compare with `is`."""

    def __init__(
        self,
        name: str,
        family: i64,
        size: i64,
        signed: bool = True,
        held: Type | None = None,
        element: Type | None = None,
    ) -> None:
        self.name = name
        self.code: i64 = len(_ALL_TYPES)
        self.family = family
        self.size = size
        self.signed = signed
        self._held: Final = held
        self._element: Final = element
        _ALL_TYPES.append(self)
        if size <= VECTOR_BYTES:
            TYPES[name] = self

    @property
    def held(self) -> Type:
        """The type of a variable that holds this one."""
        return self if self._held is None else self._held

    @property
    def element(self) -> Type:
        """An array's or vector's element; a scalar is its own."""
        return self if self._element is None else self._element

    @property
    def lanes(self) -> i64:
        return self.size // self.element.size if self.family & VECTOR else 1

    def __repr__(self) -> str:
        return self.name


I32: Final = Type("i32", INTEGER, 4)
I64: Final = Type("i64", INTEGER, 8)
F32: Final = Type("f32", FLOAT, 4)
F64: Final = Type("f64", FLOAT, 8)
I32X8: Final = Type("i32x8", INTEGER_VECTOR, VECTOR_BYTES, element=I32)
I64X4: Final = Type("i64x4", INTEGER_VECTOR, VECTOR_BYTES, element=I64)
F32X8: Final = Type("f32x8", FLOAT_VECTOR, VECTOR_BYTES, element=F32)
F64X4: Final = Type("f64x4", FLOAT_VECTOR, VECTOR_BYTES, element=F64)
# AVX-512's, for formulas. No program can name them: an op must hold the object itself. Only the
# stencil backend has them, and only for the ops that work lane by lane.
I32X16: Final = Type("i32x16", INTEGER_VECTOR, 2 * VECTOR_BYTES, element=I32)
I64X8: Final = Type("i64x8", INTEGER_VECTOR, 2 * VECTOR_BYTES, element=I64)
F32X16: Final = Type("f32x16", FLOAT_VECTOR, 2 * VECTOR_BYTES, element=F32)
F64X8: Final = Type("f64x8", FLOAT_VECTOR, 2 * VECTOR_BYTES, element=F64)
HELD_TYPES: Final = _ALL_TYPES.copy()

I8: Final = Type("i8", INTEGER, 1, True, I64)
U8: Final = Type("u8", INTEGER, 1, False, I64)
I16: Final = Type("i16", INTEGER, 2, True, I64)
U16: Final = Type("u16", INTEGER, 2, False, I64)
U32: Final = Type("u32", INTEGER, 4, False, I64)
U64: Final = Type("u64", INTEGER, 8, False, I64)
BOOL: Final = Type("bool", INTEGER, 1, False, I64)
PTR: Final = Type("ptr", INTEGER, 8, False, I64)
CONSTPTR: Final = Type("constptr", INTEGER, 8, False, I64)
ARRAY_TYPES: Final = [
    Type(f"{element.name}[]", ARRAY, 16, element=element)
    for element in list(TYPES.values())
    if element.family & SCALAR
]
# A Python object, in signatures only. A variable holds its address.
OBJECT: Final = Type("object", INTEGER, 8, False, I64)


def mask_type(vector: Type) -> Type:
    """What a comparison of two such vectors gives."""
    if vector.size > VECTOR_BYTES:
        return I32X16 if vector.element.size == 4 else I64X8
    return I32X8 if vector.element.size == 4 else I64X4


def wrap(number: int, type_: Type) -> int:
    """`number` wrapped into the range of an integer type."""
    if type_ is BOOL:
        return 1 if number else 0
    if type_.size >= 4 and (-0x8000_0000 if type_.signed else 0) <= number <= 0x7FFF_FFFF:
        return number  # spares most numbers the big-integer arithmetic below
    span: int = 1 << int(8 * type_.size)
    number &= span - 1
    return number - span if type_.signed and number >= span >> 1 else number


def float_bits(number: float, type_: Type) -> int:
    """The bits of `number` rounded to a float type, as a signed integer of its width."""
    writer = BytesWriter()
    if type_.size == 4:
        write_f32_le(writer, number)
        return read_i32_le(writer.getvalue(), 0)
    write_f64_le(writer, number)
    return read_i64_le(writer.getvalue(), 0)


def bits_float(bits: int, type_: Type) -> float:
    """The inverse of `float_bits`."""
    writer = BytesWriter()
    if type_.size == 4:
        write_i32_le(writer, bits)
        return read_f32_le(writer.getvalue(), 0)
    write_i64_le(writer, bits)
    return read_f64_le(writer.getvalue(), 0)


def integer_as_float(number: int, type_: Type) -> float:
    """A double that rounds to the same value of a float type as `number` itself does."""
    excess = abs(number).bit_length() - 53
    if type_.size == 4 and excess > 0:
        # Rounding twice can miss the nearest float, so the first step rounds to odd.
        sticky = 1 if number & ((1 << excess) - 1) else 0
        number = (number >> excess | sticky) << excess
    return float(number)
