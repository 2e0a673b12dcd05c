"""Gives a class a vectorcall slot, so that a call goes straight to machine code.

That is thrice as fast as `__call__`, which still serves an instance whose slot is empty.
"""

from __future__ import annotations

from ctypes import c_size_t, cast, py_object

from cnp.prelude import TYPE_CHECKING, Any
from cnp.runtime.buffers import cell_of
from cnp.runtime.foreign import python_api
from cnp.runtime.function import Function

if TYPE_CHECKING:
    from typing import TypeVar

    _Class = TypeVar("_Class", bound=type)

# The words that `extend` adds, as offsets from the end of the instance.
ENTRY, CODE, TABLE = -24, -16, -8

# C strings that a type goes on pointing at.
_names: list[bytes] = []


def _name(text: str) -> int:
    _names.append(text.encode())
    return id(_names[-1]) + bytes.__basicsize__ - 1


def extend(base: _Class) -> _Class:
    """A subclass with integer attributes: the slot `_entry`, and `_code` and `_table` for it.

    Only the C API can make one. Its structures are written here as 64-bit words.
    """
    t_ulonglong, t_pyssizet, readonly, tp_members, have_vectorcall = 18, 19, 1, 72, 1 << 11
    size = base.__basicsize__ - ENTRY
    rows = [_name("__vectorcalloffset__"), t_pyssizet, size + ENTRY, readonly, 0]
    for word, offset in (("_entry", ENTRY), ("_code", CODE), ("_table", TABLE)):
        rows += [_name(word), t_ulonglong, size + offset, 0, 0]
    members = cell_of(*rows, 0, 0, 0, 0, 0)
    slots = cell_of(tp_members, members.address, 0, 0)
    name = _name(f"{base.__module__}.{base.__name__}")
    spec = cell_of(name, size, have_vectorcall, slots.address)
    make = python_api("PyType_FromSpecWithBases", py_object, c_size_t, py_object)
    extended: _Class = make(spec.address, (base,))
    return extended


# A raw function has the parameters of a vectorcall (the address of the arguments, their count, and
# a tuple of keywords or null) and returns an object. It does its own unboxing and dispatch.


def forward(instance: Any, raw: Function) -> None:
    """Sends calls of an extended class's instance to a raw function, if that is native code."""
    entry = raw._module.raw_entry(type(instance).__basicsize__)
    # The entry holds the function while it runs, so this may replace one that is running.
    instance._entry, instance._code, instance._forwarded = entry, id(raw), raw


def arguments(vector: int, count: int, keywords: int) -> tuple[list[object], dict[str, object]]:
    """What was passed to a raw function."""
    names = cast(keywords, py_object).value if keywords else ()
    given: Any = (py_object * (count + len(names))).from_address(vector) if vector else []
    return given[:count], dict(zip(names, given[count:], strict=True))


def call_raw(raw: Function, args: tuple[object, ...], keywords: dict[str, object]) -> Any:
    """What `forward` does, from a `__call__` and on any backend."""
    vector, names = cell_of(*map(id, (*args, *keywords.values()))), tuple(keywords)
    return raw(vector.address, len(args), id(names) if names else 0)
