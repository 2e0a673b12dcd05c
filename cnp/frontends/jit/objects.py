"""Python objects, seen while compiling, as constant values."""

import ctypes
import sys
from functools import cache
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any, Final

from cnp.frontends.jit.decorated import Decorated
from cnp.frontends.jit.elements import ELEMENTS, FORMAT_KINDS, NAMES, SWAPPED
from cnp.frontends.jit.errors import Unsupported, place
from cnp.frontends.jit.values import (
    BUFFERS,
    FALSE,
    MIN,
    NONE,
    TRUE,
    UMAX,
    Array,
    Complex,
    Constant,
    Float,
    Range,
    Reference,
    Scalar,
    Slice,
    Tuple,
    Unsettled,
    Value,
    literal,
)
from cnp.runtime.buffers import NATIVE_ORDERS
from cnp.runtime.native import ndarray

# Where a memoryview keeps its Py_buffer, whose first word is the address.
VIEW: Final = 56

_ADVICE: Final[dict[type, str]] = {
    list: "use a tuple, a NumPy array or an array.array",
    dict: "use an array that is indexed by the key",
    set: "use an array of flags",
}


def numpy() -> Any:
    """NumPy if the user has imported it. Nothing here imports it."""
    return sys.modules.get("numpy")


def word_at(address: int) -> int:
    return ctypes.c_size_t.from_address(address).value


def value_of(thing: Any, line: int = 0) -> Value:
    kind = type(thing)
    if kind is int:
        return literal(thing) if MIN <= thing <= UMAX else Unsettled("", (), thing, thing, line)
    if kind is float:
        return Float(thing)
    if kind is bool:
        return TRUE if thing else FALSE
    if thing is None:
        return NONE
    if kind in (BuiltinFunctionType, FunctionType, ModuleType, type, str):
        return Constant(thing)
    if kind is complex:
        return Complex(Float(thing.real), Float(thing.imag))
    if kind is tuple:
        return Tuple([value_of(item, line) for item in thing])
    if kind is slice:
        return Slice(*[value_of(part, line) for part in (thing.start, thing.stop, thing.step)])
    if kind is range and MIN <= min(thing.start, thing.stop, thing.step):
        if max(thing.start, thing.stop, thing.step) < -MIN:
            return Range(literal(thing.start), literal(thing.stop), literal(thing.step))
    if kind in BUFFERS:
        return _buffer(thing)
    if np := numpy():
        if kind is np.ndarray or kind is np.memmap:
            view = snapshot(thing)
            data, element = word_at(id(view) + ndarray.DATA), element_of(view.dtype)
            return _array(thing, element, view.flags.writeable, data, view)
        if isinstance(thing, np.generic):
            return Scalar(element_of(thing.dtype), value_of(thing.item()))
        if isinstance(thing, np.ndarray):
            raise Unsupported(f"{kind.__name__} has rules of its own; pass numpy.asarray() of it")
    if kind in _ADVICE:
        raise Unsupported(f"a {kind.__name__} is not supported; {_ADVICE[kind]}")
    return Constant(thing)


def dtype_of(element: str) -> Any:
    return numpy().dtype(ELEMENTS[element].dtype)


@cache
def element_of(dtype: Any) -> str:
    element = NAMES.get((dtype.kind, dtype.itemsize))
    if element is None:
        raise Unsupported(
            f"the dtype {dtype} is not supported; convert it with .astype() to bool, or to an "
            "integer, float or complex type of at most 64 bits a part"
        )
    return element if dtype.isnative else SWAPPED + element


def _buffer(thing: Any) -> Array:
    with memoryview(thing) as view:
        element = NAMES.get(
            (FORMAT_KINDS.get(view.format.lstrip(NATIVE_ORDERS), ""), view.itemsize)
        )
        if element is None or view.suboffsets:
            raise Unsupported(f"the format {view.format!r} is not a number; use memoryview.cast()")
        data = word_at(id(view) + VIEW)
        return _array(thing, element, not view.readonly, data, view)


def _array(owner: object, element: str, writable: bool, data: int, layout: Any) -> Array:
    at = id(owner)
    numbers = [literal(number) for number in [data, *layout.shape, *layout.strides]]
    return Array(type(owner), element, writable, [Reference(at, at, at), *numbers])


def snapshot(thing: Any) -> Any:
    """An object's equal, whose arrays no other thread can reshape while it is compiled for."""
    if type(thing) is tuple:
        return tuple([snapshot(item) for item in thing])
    return thing.view() if numpy() and isinstance(thing, numpy().ndarray) else thing


def argument_value(function: FunctionType, name: str, thing: object) -> Value:
    """The value of an argument from Python, or an error that says what to pass instead."""
    try:
        return _passable(thing, value_of(thing))
    except (Unsupported, OverflowError) as refusal:
        kind = TypeError if isinstance(refusal, Unsupported) else OverflowError
        source = function.__code__
        where = place(source, source.co_firstlineno)
        raise kind(f"{where}: the argument {name}: {refusal}") from None


def _passable(thing: Any, value: Value) -> Value:
    if isinstance(value, Unsettled):
        raise OverflowError("the int does not fit in 64 bits")
    if type(thing) is tuple:
        for pair in zip(thing, value.parts):
            _passable(*pair)
    elif isinstance(value, (Constant, Tuple, Range, Slice)) and thing is not None:
        if not (isinstance(thing, Decorated | type | BuiltinFunctionType) or _is_dtype(thing)):
            advice = "pass numbers, tuples or arrays"
            if isinstance(thing, FunctionType):
                advice = "decorate it with @cnp.jit"
            raise Unsupported(f"the type {type(thing).__name__} is not supported; {advice}")
    return value


def _is_dtype(thing: object) -> bool:
    return bool(numpy()) and isinstance(thing, numpy().dtype)
