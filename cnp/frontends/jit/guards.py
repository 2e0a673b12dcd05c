"""Checks that objects and names are as a program expects, by two routines that all programs share.

Written out in each entry, the checks would be half of a small program's ops.
"""

from array import array
from functools import cache
from typing import Any, Final, TypeAlias

from cnp.frontends.jit.emitter import Emitter
from cnp.frontends.jit.values import Array, Word
from cnp.pipeline import compile as compile_ops
from cnp.runtime.function import Function
from cnp.runtime.native import cpython, ndarray

# A kind, and the three words that it takes.
Row: TypeAlias = tuple[int, int, int, int]

# A namespace, a name, and what it holds or 0.
NAME: Final = 0
# These check the object at a place in a list, and come in its order. The first word is the object.
SAME: Final = 1
# For the rest, it is the object's type.
TYPE: Final = 2
# Then whether the int is above the signed range. If it is not, it is stored at the same place.
INT: Final = 3
_END: Final = 4


def check(code: Emitter, rows: list[Row], objects: Word, ints: Word, otherwise: str) -> None:
    """Goes to a label unless every row holds. `objects` and `ints` are addresses of lists."""
    content = array("Q", [word for row in rows for word in row] + [_END, 0, 0, 0]).tobytes()
    table = code.compute("addrof", code.module.declare(content, "data", "expected", content))
    routine = _routines(code.module.backend)[0]
    fits = code.extern("fits", "i64 i64 i64 i64", table, objects, ints, target=routine)
    code.emit("jz", fits, otherwise)


def check_array(code: Emitter, thing: Word, like: Array, dtype: Any, otherwise: str) -> None:
    """Goes to a label unless a NumPy array is of a kind.

    Its header must be read straight after. Unlike `check` this never polls, so no other thread can
    change the array's dtype or shape in between.
    """
    letters = int.from_bytes((dtype.char + dtype.byteorder).encode(), "little")
    flags = ndarray.WRITEABLE * like.writable | like.has_contiguous_rows
    routine = _routines(code.module.backend)[1]
    found = code.extern("array_kind", "i64 i64 i64", thing, dtype.itemsize, target=routine)
    code.emit("jne", found, like.ndim << 32 | letters << 16 | flags, otherwise)


@cache
def _routines(backend: str) -> tuple[Function, Function]:
    ops = [
        ("func", "fits", [("row", "i64"), ("objects", "i64"), ("ints", "i64")], "i64"),
        ("alloca", "excess", 8),
        ("label", "row"),
        ("load", "kind", "i64", "row"),
        ("load", "first", "i64", "row", 8),
        ("load", "second", "i64", "row", 16),
        ("load", "third", "i64", "row", 24),
        ("add", "row", "row", 32),
        ("jne", "kind", NAME, "not a name"),
        ("call", "found", "PyDict_GetItemWithError", "first", "second"),
        ("jeq", "found", "third", "row"),
        ("label", "unfit"),
        ("ret", 0),
        ("label", "end"),
        ("ret", 1),
        ("label", "not a name"),
        ("jeq", "kind", _END, "end"),
        ("load", "object", "ptr", "objects"),
        ("add", "objects", "objects", 8),
        ("add", "ints", "ints", 8),
        ("load", "type", "ptr", "object", cpython.TYPE),
        ("eq", "itself", "kind", SAME),
        ("select", "found", "itself", "object", "type"),
        ("jne", "found", "first", "unfit"),
        ("jlt", "kind", INT, "row"),
        ("call", "word", "PyLong_AsLongLongAndOverflow", "object", "excess"),
        ("store", "word", "i64", "ints", -8),
        ("load", "above", "i32", "excess"),
        ("conv", "found", "i64", "above"),
        ("jeq", "found", "second", "row"),
        ("jmp", "unfit"),
        ("func", "array_kind", [("object", "i64"), ("size", "i64")], "i64"),
        ("load", "ndim", "u32", "object", ndarray.RANK),
        ("shl", "found", "ndim", 32),
        ("load", "dtype", "ptr", "object", ndarray.DTYPE),
        ("load", "part", "u16", "dtype", ndarray.LETTER),
        ("shl", "part", "part", 16),
        ("or", "found", "found", "part"),
        ("load", "part", "u32", "object", ndarray.FLAGS),
        ("and", "part", "part", ndarray.WRITEABLE),
        ("or", "found", "found", "part"),
        ("jz", "ndim", "done"),
        ("load", "strides", "ptr", "object", ndarray.STRIDES),
        ("load", "part", "i64", "strides", -8, "ndim", 8),
        ("eq", "part", "part", "size"),
        ("or", "found", "found", "part"),
        ("label", "done"),
        ("ret", "found"),
        ("extern", "PyDict_GetItemWithError", ["ptr", "ptr"], "ptr"),
        ("extern", "PyLong_AsLongLongAndOverflow", ["ptr", "ptr"], "i64"),
    ]
    fits = compile_ops(ops, backend=backend, opt=0)
    return fits, fits["array_kind"]
