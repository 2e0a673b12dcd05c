"""C functions and C signatures, as ctypes knows them."""

from __future__ import annotations

import ctypes
import sys

from cnp.errors import CompileError, quote
from cnp.ir.nodes import Signature
from cnp.ir.types import ARRAY, OBJECT, Type
from cnp.prelude import Any, Final, cache

C_FUNCTION: Final[Any] = ctypes._CFuncPtr  # type: ignore[attr-defined]
_C_REFERENCE: Final[Any] = type(ctypes.byref(ctypes.c_int()))
C_POINTERS: Final = (ctypes.c_void_p, ctypes.c_char_p, ctypes._Pointer, C_FUNCTION, _C_REFERENCE)

_C_TYPES: Final[dict[str, Any]] = {
    "i8": ctypes.c_int8,
    "u8": ctypes.c_uint8,
    "i16": ctypes.c_int16,
    "u16": ctypes.c_uint16,
    "i32": ctypes.c_int32,
    "u32": ctypes.c_uint32,
    "i64": ctypes.c_int64,
    "u64": ctypes.c_uint64,
    "f32": ctypes.c_float,
    "f64": ctypes.c_double,
    "bool": ctypes.c_bool,
    "ptr": ctypes.c_void_p,
    "constptr": ctypes.c_void_p,
    "object": ctypes.c_void_p,
}

# Where a symbol is looked for by default. On Linux and macOS, Python has libm loaded.
_PROCESS: Final = ("ucrtbase", sys.executable) if sys.platform == "win32" else (None,)


class CFunction:
    """Code of the C convention. `owner` is whatever keeps it in memory."""

    def __init__(self, address: int, owner: object = None) -> None:
        self.address = address
        self.owner = owner


def c_type(type_: Type) -> Any:
    return _C_TYPES[type_.name]


def c_pointer(address: int, signature: Signature, owner: object) -> Any:
    """A ctypes function that keeps `owner` alive."""
    params: list[Any] = []
    for type_ in signature.params:
        if type_.family == ARRAY:
            params += [ctypes.POINTER(c_type(type_.element)), ctypes.c_ssize_t]
        else:
            params.append(ctypes.py_object if type_ is OBJECT else c_type(type_))
    prototype = ctypes.PYFUNCTYPE if has_objects(signature) else ctypes.CFUNCTYPE
    result = None
    for type_ in signature.results:
        result = ctypes.py_object if type_ is OBJECT else c_type(type_)
    pointer: Any = prototype(result, *params)(address)
    pointer.owner = owner
    return pointer


def has_objects(signature: Signature) -> bool:
    return OBJECT in signature.params or OBJECT in signature.results


def address_of(pointer: Any) -> int:
    """Where a ctypes pointer points. `ctypes.cast` would tie it into a reference cycle."""
    if isinstance(pointer, _C_REFERENCE):
        pointer = ctypes.cast(pointer, ctypes.c_void_p)
    return ctypes.c_size_t.from_buffer_copy(pointer).value


def python_api(name: str, result: Any, *params: Any) -> Any:
    """A function of CPython's. Its types are its own, unlike those of `pythonapi`'s attributes."""
    function = ctypes.pythonapi[name]
    function.restype, function.argtypes = result, params
    return function


@cache
def find(name: str, library: str | None = None) -> int:
    """The address of a symbol in a shared library, or in the process."""
    for path in _PROCESS if library is None else (library,):
        try:
            return address_of(_library(path)[name])
        except (AttributeError, ValueError):
            continue
    where = "the process" if library is None else quote(library)
    raise CompileError(
        f"there is no symbol {quote(name)} in {where}; "
        "give a library's name, an address or a callable as the extern's target"
    )


@cache
def _library(path: str | None) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(path)
    except (OSError, ValueError) as error:
        raise CompileError(f"cannot load the library {quote(path)}: {error}") from None
