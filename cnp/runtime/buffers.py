"""Python's buffers as addresses, and the formats that each element type accepts."""

from __future__ import annotations

import ctypes
import struct
import sys

from cnp.ir.types import BOOL, FLOAT, Type
from cnp.prelude import Any, Final, Sequence
from cnp.runtime.foreign import python_api

# Py_buffer: its first word is the address.
VIEW_WORDS: Final = 10
NATIVE_ORDERS: Final = "@=" + ("<" if sys.byteorder == "little" else ">")

_get_buffer = python_api(
    "PyObject_GetBuffer", ctypes.c_int, ctypes.py_object, ctypes.c_void_p, ctypes.c_int
)
_release_buffer = python_api("PyBuffer_Release", None, ctypes.c_void_p)


def formats(element: Type) -> str:
    """The struct codes of an element type's kind. A buffer's item size must match as well."""
    if element is BOOL:
        return "?"
    if element.family == FLOAT:
        return "df"
    return "qihbcln" if element.signed else "QIHBcLNP"


def holds_elements(view: memoryview, element: Type) -> bool:
    code = view.format.lstrip(NATIVE_ORDERS)
    return view.itemsize == element.size and len(code) == 1 and code in formats(element)


def address_of(view: memoryview) -> int:
    """Where a contiguous view starts. It stays there until the view is released."""
    raw = (ctypes.c_void_p * VIEW_WORDS)()
    _get_buffer(view, raw, 0)
    address: int = raw[0] or 0
    _release_buffer(raw)
    return address


def word_bytes(numbers: Sequence[int]) -> bytes:
    return struct.pack(f"{len(numbers)}q", *numbers)


class Cell:
    """Aligned memory that Python and machine code share. A word is never seen half written."""

    __slots__ = ("address", "words")

    def __init__(self, content: bytes) -> None:
        memory = bytearray(content + bytes(-len(content) % 8) or 8)
        self.words = memoryview(memory).cast("q")
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(memory))


def cell_of(*words: int) -> Cell:
    return Cell(word_bytes(words))


def view_at(address: int, length: int, element: Type) -> memoryview:
    """Raw memory as an array."""
    raw = (ctypes.c_char * (length * element.size)).from_address(address or id(None))
    return as_array(raw, element)


def as_array(buffer: Any, element: Type) -> memoryview:
    code: Any = next(code for code in formats(element) if struct.calcsize(code) == element.size)
    view: memoryview = memoryview(buffer).cast("B").cast(code)
    return view
