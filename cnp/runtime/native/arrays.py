"""The entry's fast way from a buffer to its address and length.

NumPy takes longer to export a buffer than all the rest of a call, so a plain ndarray's fields are
read in place. They are the same in every NumPy since 1.7, whose C macros read them too.
"""

from struct import calcsize

from cnp.ir.types import ARRAY, PTR, Type
from cnp.prelude import Final, cache
from cnp.runtime import buffers
from cnp.runtime.native import boxing, cpython, ndarray
from cnp.runtime.native.thunks import Ops, Thunks, copy

# Py_buffer, and the flags that ask for one.
_VIEW_BYTES: Final = 8 * buffers.VIEW_WORDS
_VIEW_OWNER: Final = 8
_VIEW_LENGTH, _VIEW_ITEM_SIZE, _VIEW_DIMENSIONS, _VIEW_FORMAT = 16, 24, 36, 40
_FORMAT_AND_C_CONTIGUOUS: Final = 0x3C  # and 1 asks for a writable one

# The struct code of each of NumPy's type numbers.
_NUMPY_CODES: Final = "?bBhHiIlLqQfd"

# Sets of struct codes are words of bits, counted from this one.
_FIRST_CODE: Final = ord("?")


def clear(count: int) -> Ops:
    """Sets `views` to room for this many buffers, with none in use."""
    owners = range(_VIEW_OWNER, count * _VIEW_BYTES, _VIEW_BYTES)
    clearing: Ops = [("store", 0, "ptr", "views", owner) for owner in owners]
    return [("alloca", "views", count * _VIEW_BYTES), *clearing]


def release(count: int) -> Ops:
    ops: Ops = []
    for start in range(0, count * _VIEW_BYTES, _VIEW_BYTES):
        ops += [
            ("load", "owner", "ptr", "views", start + _VIEW_OWNER),
            ("jz", "owner", f"released{start}"),
            ("add", "view", "views", start),
            ("call", None, "PyBuffer_Release", "view"),
            ("label", f"released{start}"),
        ]
    return ops


def unbox(type_: Type, writable: bool, view: int, offset: int) -> Ops:
    """Stores the address and length of `object` at `words` + offset, or jumps to `slow`."""
    if type_.family == ARRAY:
        size, formats = type_.element.size, buffers.formats(type_.element)
        numbers = [code in formats and calcsize(code) == size for code in _NUMPY_CODES]
    else:
        size, formats, numbers, writable = 0, "", [True] * len(_NUMPY_CODES), type_ is PTR
    wanted = (
        sum(accepted << number for number, accepted in enumerate(numbers)),
        sum(1 << ord(code) - _FIRST_CODE for code in formats),
        size,
        int(writable),
    )
    taking: Ops = [
        ("add", "view", "views", view * _VIEW_BYTES),
        ("add", "place", "words", offset),
        ("call", "taken", "take_array", "object", "view", "place", *wanted),
        ("jz", "taken", "slow"),
    ]
    if type_.family == ARRAY:
        return taking
    return [
        ("load", "type", "ptr", "object", cpython.TYPE),
        ("jeq", "type", id(int), f"address{offset}"),
        *taking,
        ("jmp", f"taken{offset}"),
        ("label", f"address{offset}"),
        *boxing.unbox(type_, offset),
        ("label", f"taken{offset}"),
    ]


def _from_ndarray() -> Ops:
    known_type = cpython.zeroed(8)
    for_writing = ndarray.CONTIGUOUS | ndarray.WRITEABLE | ndarray.WARNS_ON_WRITE
    return [
        ("load", "type", "ptr", "object", cpython.TYPE),
        ("load", "ndarray", "ptr", known_type),
        ("jeq", "type", "ndarray", "ndarray"),
        ("jnz", "ndarray", "buffer"),
        ("load", "name", "ptr", "type", cpython.TYPE_NAME),
        ("call", "differs", "strcmp", "name", cpython.text("numpy.ndarray")),
        ("jnz", "differs", "buffer"),
        ("store", "type", "ptr", known_type),
        ("label", "ndarray"),
        ("load", "flags", "u32", "object", ndarray.FLAGS),
        ("xor", "flags", "flags", ndarray.WARNS_ON_WRITE),
        ("select", "needed", "writable", for_writing, ndarray.CONTIGUOUS),
        ("and", "flags", "flags", "needed"),
        ("jne", "flags", "needed", "refuse"),
        ("load", "dtype", "ptr", "object", ndarray.DTYPE),
        ("load", "order", "u8", "dtype", ndarray.BYTE_ORDER),
        ("jeq", "order", ord(">"), "buffer"),
        ("load", "number", "u32", "dtype", ndarray.TYPE_NUMBER),
        ("jgeu", "number", len(_NUMPY_CODES), "buffer"),
        ("shru", "accepted", "numbers", "number"),
        ("and", "accepted", "accepted", 1),
        ("jz", "accepted", "refuse"),
        *copy("object", ndarray.DATA, "place", 0),
        ("load", "axis", "u32", "object", ndarray.RANK),
        ("load", "shape", "ptr", "object", ndarray.SHAPE),
        ("mov", "length", 1),
        ("jz", "axis", "take"),
        ("label", "next_axis"),
        ("load", "extent", "i64", "shape", -8, "axis", 8),
        ("mul", "length", "length", "extent"),
        ("sub", "axis", "axis", 1),
        ("jnz", "axis", "next_axis"),
        ("jmp", "take"),
    ]


def _from_buffer() -> Ops:
    return [
        ("label", "buffer"),
        ("or", "request", "writable", _FORMAT_AND_C_CONTIGUOUS),
        ("call", "failed", "PyObject_GetBuffer", "object", "view", "request"),
        ("jnz", "failed", "refuse"),
        # A scalar may be an address in itself.
        ("load", "axis", "u32", "view", _VIEW_DIMENSIONS),
        ("jz", "axis", "refuse"),
        *copy("view", 0, "place", 0),
        ("load", "length", "i64", "view", _VIEW_LENGTH),
        ("jz", "size", "take"),
        ("load", "item_size", "i64", "view", _VIEW_ITEM_SIZE),
        ("jne", "item_size", "size", "refuse"),
        ("ctz", "shift", "size"),
        ("shru", "length", "length", "shift"),
        ("load", "format", "ptr", "view", _VIEW_FORMAT),
        ("jz", "format", "refuse"),
        ("load", "code", "u8", "format"),
        ("eq", "has_order", "code", ord("<")),
        ("add", "format", "format", "has_order"),
        ("load", "code", "u8", "format"),
        ("sub", "code", "code", _FIRST_CODE),
        ("jgeu", "code", 64, "refuse"),
        ("shru", "accepted", "formats", "code"),
        ("and", "accepted", "accepted", 1),
        ("jz", "accepted", "refuse"),
        ("load", "more", "u8", "format", 1),
        ("jnz", "more", "refuse"),
    ]


@cache
def routines() -> Thunks:
    names = ("object", "view", "place", "numbers", "formats", "size", "writable")
    return Thunks(
        [
            ("func", "take_array", [(name, "i64") for name in names], "i64"),
            *_from_ndarray(),
            *_from_buffer(),
            ("label", "take"),
            ("store", "length", "i64", "place", 8),
            ("ret", 1),
            ("label", "refuse", "cold"),
            ("ret", 0),
        ]
    ).lasting()
