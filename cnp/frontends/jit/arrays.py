"""Reads, writes and views of arrays, and the making of new ones."""

import operator
from collections.abc import Callable, Sequence
from typing import Final

from cnp.frontends.jit import boxing, memory, ranges
from cnp.frontends.jit.elements import ELEMENTS
from cnp.frontends.jit.emitter import Emitter
from cnp.frontends.jit.errors import Unsupported
from cnp.frontends.jit.integers import require
from cnp.frontends.jit.memory import Address
from cnp.frontends.jit.merging import split
from cnp.frontends.jit.objects import dtype_of, element_of, numpy
from cnp.frontends.jit.values import (
    MAX,
    NONE,
    ZERO,
    Array,
    Bool,
    Constant,
    Float,
    Int,
    Scalar,
    Slice,
    Tuple,
    Union,
    Value,
    Word,
    alternatives_of,
    literal,
)
from cnp.runtime.native.ndarray import api_function

_EVERYTHING: Final = Slice(NONE, NONE, NONE)
# Places in NumPy's table of C functions.
_API: Final = {"PyArray_Zeros": 183, "PyArray_Empty": 184}


def _at(code: Emitter, array: Array, positions: Sequence[Int]) -> Address:
    """The array's data, moved on by each position times its stride."""
    address = Address(array.data.word)
    for at, stride in zip(positions, array.strides):
        if at.constant and stride.constant:
            address.offset += at.least * stride.least
        elif not at.within(0, 0):
            address = Address(address.word(code), 0, at.word, stride.least)
            if not stride.constant:
                address.index, address.scale = code.compute("mul", at.word, stride.word), 1
    return address


def view(
    code: Emitter, array: Array, start: Address, shape: Sequence[Int], strides: Sequence[Int]
) -> Array:
    code.module.has_views = True
    return array.laid_out(Int(start.word(code)), shape, strides)


def read(code: Emitter, array: Array, positions: Sequence[Int]) -> Value:
    """The element at positions that are in range."""
    number = memory.load(code, array.element, _at(code, array, positions))
    if isinstance(number, (Int, Float)):
        code.elements[number.word] = (array, positions)
    return number


def item(code: Emitter, array: Array, at: Int) -> Value:
    """An element or a row, at a position that is in range."""
    if array.ndim == 1:
        return read(code, array, [at])
    _need_numpy(array)
    return view(code, array, _at(code, array, [at]), array.shape[1:], array.strides[1:])


def _need_numpy(array: Array) -> None:
    if not array.is_numpy:
        name = array.container.__name__
        raise Unsupported(f"this needs a NumPy array, not {name}; index each element, in a loop")


def _subscripts(array: Array, index: Value) -> list[Value]:
    """An int or a slice for each axis."""
    given = list(index.parts) if isinstance(index, Tuple) else [index]
    for part in given:
        if isinstance(part, Array) or part is NONE:
            raise Unsupported(f"{part.noun} as an index is not supported; use ints and slices")
        if array.is_numpy and any(isinstance(kind, Bool) for kind in alternatives_of(part)):
            raise Unsupported("NumPy takes a bool index as a mask; use int() of it")
    dots = [n for n, part in enumerate(given) if isinstance(part, Constant) and part.thing is ...]
    missing = array.ndim - len(given) + bool(dots)
    if missing < 0:
        raise Unsupported(f"there are too many indices for an array of {array.ndim} dimensions")
    if dots and not any(isinstance(part, Slice) for part in given) and not missing:
        raise Unsupported("... stands for no axis here; leave it out")
    start = dots[0] if dots else len(given)
    given[start : start + 1] = [_EVERYTHING] * missing
    return given


def _locate(code: Emitter, array: Array, subscripts: Sequence[Value]) -> list[Int] | Array:
    """An element's positions, or a view."""
    positions, shape, strides = [], [], []
    for part, length, stride in zip(subscripts, array.shape, array.strides):
        if isinstance(part, Slice):
            _need_numpy(array)
            at, count, step = ranges.resolve(code, part, length)
            shape.append(count)
            same = step.within(1, 1)
            strides.append(stride if same else Int(code.compute("mul", stride.word, step.word)))
        else:
            at = ranges.position(code, ranges.whole(code, part), length)
        positions.append(at)
    return view(code, array, _at(code, array, positions), shape, strides) if shape else positions


def get_item(code: Emitter, array: Array, index: Value) -> Value:
    if isinstance(index, Slice) and not array.is_numpy and array.ndim:
        # A slice of bytes, a bytearray or an array.array is a copy, so Python makes it.
        if array.container is memoryview:
            array = array.laid_out(array.data, array.shape, [Int("")] * array.ndim)
        return boxing.adopt(code, boxing.call(code, operator.getitem, [array, index]), array)
    found = _locate(code, array, _subscripts(array, index))
    return found if isinstance(found, Array) else read(code, array, found)


def set_item(code: Emitter, array: Array, index: Value, value: Value) -> None:
    if not array.writable:
        code.fail(ValueError if array.is_numpy else TypeError, "the array is read-only")
    found = _locate(code, array, _subscripts(array, index))
    if not isinstance(found, Array):
        memory.store(code, array.element, _at(code, array, found), _fitted(code, array, value))
    elif isinstance(value, Array):
        _assign(code, found, value)
    elif isinstance(value, Tuple) and found.ndim == 1 and len(value.parts) != 1:
        count = len(value.parts)
        code.fail_if("ne", found.shape[0].word, count, ValueError, "the shapes differ")
        for number, part in enumerate([_fitted(code, array, part) for part in value.parts]):
            memory.store(code, array.element, _at(code, found, [literal(number)]), part)
    else:
        fill(code, found, value)


def _fitted(code: Emitter, array: Array, value: Value) -> Value:
    kind = ELEMENTS[array.element].kind
    if isinstance(value, Union) and not (kind == "f" and value.shadow):
        return split(code, value, lambda each: _fitted(code, array, each))
    if not array.is_numpy and kind in "iu":
        value = ranges.whole(code, value)
    error = ValueError if array.container in (bytearray, memoryview) else OverflowError
    return memory.fitted(code, array.element, value, error)


def store_in_order(code: Emitter, array: Array, values: Sequence[Value]) -> None:
    """Sets every element of a new array."""
    for place, value in enumerate(values):
        address = Address(array.data.word, place * ELEMENTS[array.element].size)
        memory.store(code, array.element, address, _fitted(code, array, value))


def _each_position(code: Emitter, shape: Sequence[Int], body: Callable[[list[Int]], None]) -> None:
    loops = []
    for length in shape:
        counter, head, end = code.compute("mov", 0), code.name("each"), code.name("end")
        code.emit("label", head)
        code.emit("jge", counter, length.word, end)
        loops.append((counter, head, end))
    body([Int(counter, 0, MAX) for counter, _, _ in loops])
    for counter, head, end in reversed(loops):
        code.emit("add", counter, counter, 1)
        code.emit("jmp", head)
        code.emit("label", end)


def fill(code: Emitter, array: Array, value: Value) -> None:
    number = _fitted(code, array, value)
    _each_position(
        code,
        array.shape,
        lambda at: memory.store(code, array.element, _at(code, array, at), number),
    )


def _transfer(code: Emitter, target: Array, source: Array) -> None:
    def move(at: list[Int]) -> None:
        number = memory.load(code, source.element, _at(code, source, at))
        number = memory.fitted(code, target.element, Scalar(source.element, number))
        memory.store(code, target.element, _at(code, target, at), number)

    _each_position(code, target.shape, move)


def _assign(code: Emitter, target: Array, source: Array) -> None:
    """Copies elements. The two may overlap."""
    if not source.is_numpy or source.ndim != target.ndim:
        raise Unsupported("only a NumPy array of the same shape can be assigned; write a loop")
    if not numpy().can_cast(dtype_of(source.element), dtype_of(target.element)):
        raise Unsupported(f"{source.element} cannot be assigned to {target.element}; write a loop")
    for own, other in zip(target.shape, source.shape):
        code.fail_if("ne", own.word, other.word, ValueError, "the shapes differ")
    contiguous = target.ndim == 1 and target.has_contiguous_rows and source.has_contiguous_rows
    if contiguous and target.element == source.element:
        size = code.compute("mul", target.shape[0].word, ELEMENTS[target.element].size)
        code.extern("memmove", "ptr ptr u64 ptr", target.data.word, source.data.word, size)
    else:
        _transfer(code, target, copy(code, source))


def copy(code: Emitter, array: Array) -> Array:
    if array.container is bytearray:
        return boxing.adopt(code, boxing.call(code, bytearray, [array]), array)
    return converted(code, array, array.element)


def converted(code: Emitter, array: Array, element: str) -> Array:
    """A copy with other elements. One that does not fit raises, where NumPy's would wrap."""
    _need_numpy(array)
    result = allocate(code, array.shape, element)
    _transfer(code, result, array)
    return result


def like(element: str, ndim: int) -> Array:
    """The shape of a new NumPy array."""
    strides = [*[Int("")] * ndim, literal(ELEMENTS[element].size)][1:]
    return Array(numpy().ndarray, element, True, [ZERO, ZERO, *[ZERO] * ndim, *strides])


def allocate(code: Emitter, shape: Sequence[Int], element: str, zeroed: bool = False) -> Array:
    negative = code.trap(ValueError, "negative dimensions are not allowed")
    shape = [require(code, length, 0, MAX, negative) for length in shape]
    lengths = code.compute("alloca", 8 * len(shape) + 8)
    for axis, length in enumerate(shape):
        code.emit("store", length.word, "i64", lengths, 8 * axis)
    # NumPy takes over a reference to the dtype.
    dtype: Word = code.module.keep(dtype_of(element))
    code.extern("Py_IncRef", "ptr -", dtype)
    name = "PyArray_Zeros" if zeroed else "PyArray_Empty"
    arguments, target = (len(shape), lengths, dtype, 0), api_function(_API[name])
    thing = code.extern(name, "i32 ptr ptr i32 object", *arguments, target=target)
    array = boxing.adopt(code, thing, like(element, len(shape)))
    # The lengths that were asked for let checks against them be removed.
    most = MAX // ELEMENTS[element].size
    shape = [Int(length.word, min(length.least, most), min(length.most, most)) for length in shape]
    return array.laid_out(array.data, shape, array.strides)


def element_named(dtype: Value, default: str = "f64") -> str:
    """The element type for a `dtype` argument."""
    if dtype is NONE:
        return default
    if not isinstance(dtype, Constant):
        raise Unsupported(f"a dtype must be a constant such as numpy.int64, not {dtype.noun}")
    try:
        return element_of(numpy().dtype(dtype.thing))
    except TypeError as error:
        raise Unsupported(str(error)) from None


def element_for(value: Value) -> str:
    """The element type that NumPy chooses for a number."""
    if isinstance(value, Scalar):
        return value.element
    defaults = {"bool": "bool", "int": "i64", "float": "f64", "complex": "c128"}
    if value.kind not in defaults:
        raise Unsupported(f"a number is needed, not {value.noun}{value.advice}")
    return defaults[str(value.kind)]
