"""Between values and Python objects, in compiled code.

The offsets are those of CPython's and NumPy's public structures on 64-bit machines.
"""

from collections.abc import Callable, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any, Final

from cnp.frontends.jit import guards, memory
from cnp.frontends.jit.elements import ELEMENTS
from cnp.frontends.jit.emitter import Emitter
from cnp.frontends.jit.errors import Unsupported, located
from cnp.frontends.jit.guards import Row
from cnp.frontends.jit.integers import as_int, overflow_label, settle
from cnp.frontends.jit.memory import Address
from cnp.frontends.jit.merging import Meeting, choose, split
from cnp.frontends.jit.objects import VIEW, dtype_of, numpy, value_of
from cnp.frontends.jit.shapes import array_shape
from cnp.frontends.jit.values import (
    MAX,
    UMAX,
    Array,
    Bool,
    Complex,
    Constant,
    Float,
    Int,
    Integer,
    Range,
    Reference,
    Scalar,
    Slice,
    Text,
    Tuple,
    Union,
    Value,
    Word,
    literal,
)
from cnp.runtime.native import ndarray
from cnp.runtime.native.cpython import HEADER, TUPLE_ITEMS

_ARRAY: Final = SimpleNamespace(
    data=ndarray.DATA, ndim=ndarray.RANK, shape=ndarray.SHAPE, strides=ndarray.STRIDES
)
_BUFFER: Final = SimpleNamespace(
    data=VIEW,
    readonly=VIEW + 32,
    ndim=VIEW + 36,
    format=VIEW + 40,
    shape=VIEW + 48,
    strides=VIEW + 56,
)


def expect(code: Emitter, type_: str, base: Word, offset: int, wanted: int, otherwise: str) -> None:
    """Goes to a label unless a field has a value."""
    code.emit("jne", code.compute("load", type_, base, offset), wanted, otherwise)


def unbox(code: Emitter, thing: Word, example: object, otherwise: str) -> Value:
    """An object's value, if it is of the same kind as an example."""
    slot = code.compute("alloca", 8)
    code.emit("store", thing, "ptr", slot)
    return unbox_each(code, slot, [example], [], otherwise)[0]


def unbox_each(
    code: Emitter, things: Word, examples: Sequence[Any], also: list[Row], otherwise: str
) -> list[Value]:
    """`unbox` of each object in a list at an address. Further rows are checked with theirs."""
    likes = [value_of(example) for example in examples]
    rows = [_row(code, example, like) for example, like in zip(examples, likes)]
    ints = code.compute("alloca", 8 * len(rows)) if any(r[0] == guards.INT for r in rows) else 0
    guards.check(code, rows + also, things, ints, otherwise)
    values: list[Value] = []
    for place, like in enumerate(likes):
        if isinstance(like, Constant):
            values.append(like)
        elif type(like) is Int and like.signed:
            values.append(Int(code.compute("load", "i64", ints, 8 * place)))
        else:
            thing = code.compute("load", "ptr", things, 8 * place)
            values.append(_content(code, thing, examples[place], like, otherwise))
    return values


def _row(code: Emitter, example: Any, like: Value) -> Row:
    if isinstance(like, Constant):
        return guards.SAME, code.module.keep(example), 0, 0
    if type(example) is int:
        return guards.INT, id(int), int(example > MAX), 0
    return guards.TYPE, id(type(example)), 0, 0


def _content(code: Emitter, thing: Word, example: Any, like: Value, otherwise: str) -> Value:
    """The value of an object whose row holds."""
    if isinstance(like, Array):
        if like.is_numpy:
            guards.check_array(code, thing, like, example.dtype, otherwise)
            return _read_header(code, thing, thing, array_shape(like), "")
        return _unbox_buffer(code, thing, example, array_shape(like), otherwise)
    if isinstance(like, Tuple):
        expect(code, "i64", thing, HEADER, len(example), otherwise)
        return Tuple(
            unbox_each(code, code.compute("add", thing, TUPLE_ITEMS), example, [], otherwise)
        )
    if isinstance(like, Bool):
        return Bool(code.compute("eq", thing, id(True)), 0, 1)
    if isinstance(like, Integer):
        code.emit("jne", code.extern("_PyLong_NumBits", "ptr i64", thing), 64, otherwise)
        return Int(code.extern("PyLong_AsUnsignedLongLongMask", "ptr i64", thing), 0, UMAX)
    if isinstance(like, Scalar):
        return Scalar(like.element, memory.load(code, like.element, Address(thing, HEADER)))
    return memory.load(code, "f64" if isinstance(like, Float) else "c128", Address(thing, HEADER))


def _header(code: Emitter, thing: Word, like: Array) -> Word:
    """What describes an array. A memoryview also keeps a buffer from being resized."""
    if like.is_numpy:
        return thing
    return code.extern("PyMemoryView_FromObject", "ptr object", thing)


def _unbox_buffer(code: Emitter, thing: Word, example: Any, like: Array, otherwise: str) -> Array:
    header = _header(code, thing, like)
    letters = int.from_bytes(memoryview(example).format.encode(), "little")
    expect(code, "i32", header, _BUFFER.ndim, like.ndim, otherwise)
    expect(code, "u16", code.compute("load", "ptr", header, _BUFFER.format), 0, letters, otherwise)
    expect(code, "i32", header, _BUFFER.readonly, int(not like.writable), otherwise)
    return _read_header(code, thing, header, like, otherwise)


def _read_header(code: Emitter, thing: Word, header: Word, like: Array, otherwise: str) -> Array:
    fields, size = _ARRAY if like.is_numpy else _BUFFER, ELEMENTS[like.element].size
    parts: list[Int] = [Reference(thing), Int(code.compute("load", "ptr", header, fields.data))]
    for offset, wanted in ((fields.shape, like.shape), (fields.strides, like.strides)):
        table = code.compute("load", "ptr", header, offset)
        for axis, part in enumerate(wanted):
            parts.append(Int(code.compute("load", "i64", table, 8 * axis), part.least, part.most))
    if like.ndim:
        contiguous = like.strides[-1].constant
        if otherwise:
            code.emit("jne" if contiguous else "jeq", parts[-1].word, size, otherwise)
        parts[-1] = literal(size) if contiguous else parts[-1]
    return like.rebuilt(parts)


def adopt(code: Emitter, thing: Word, like: Array) -> Array:
    """A new array, of a kind that is known."""
    code.own(thing)
    header = _header(code, thing, like)
    array = _read_header(code, thing, header, array_shape(like), "")
    if header != thing:
        code.emit("release", header)
    return array


def box(code: Emitter, value: Value) -> Word:
    """A new reference to a value's object."""
    if isinstance(value, Union):
        return as_int(split(code, value, lambda each: Int(box(code, each)))).word
    if isinstance(value, Bool):
        return code.extern("PyBool_FromLong", "i64 object", value.word)
    if isinstance(value, Integer):
        return _box_int(code, value)
    if isinstance(value, Float):
        return code.extern("PyFloat_FromDouble", "f64 object", value.word)
    if isinstance(value, Complex):
        parts = [part.word for part in value.parts]
        return code.extern("PyComplex_FromDoubles", "f64 f64 object", *parts)
    if isinstance(value, Tuple):
        items = [box(code, item) for item in value.parts]
        return _consuming(code, pack(code, items), items)
    if isinstance(value, Constant):
        return new_reference(code, code.module.keep(value.thing))
    if isinstance(value, Array):
        return _box_array(code, value)
    if isinstance(value, Scalar):
        return _box_scalar(code, value)
    if isinstance(value, Text):
        return call(code, value.function, value.parts)
    if isinstance(value, (Range, Slice)):
        return call(code, range if isinstance(value, Range) else slice, value.parts)
    raise Unsupported(f"{value.noun} cannot leave the function; return numbers, tuples or arrays")


def pack(code: Emitter, things: Sequence[Word]) -> Word:
    return code.extern("PyTuple_Pack", "i64 ... object", len(things), *things)


def new_reference(code: Emitter, thing: Word) -> Word:
    return code.extern("Py_NewRef", "ptr object", thing)


def _consuming(code: Emitter, result: Word, things: Sequence[Word]) -> Word:
    for thing in reversed(things):
        code.emit("release", thing)
    return result


def _box_int(code: Emitter, value: Integer) -> Word:
    if value.constant:
        return new_reference(code, code.module.keep(value.least))
    number = settle(code, value)

    def made(name: str) -> Value:
        return Int(code.extern(name, "i64 object", number.word))

    signed, unsigned = [partial(made, f"PyLong_From{u}LongLong") for u in ("", "Unsigned")]
    if number.wide:
        return as_int(choose(code, ("ne", number.sign, 0), signed, unsigned)).word
    return as_int(signed() if number.signed else unsigned()).word


def _box_scalar(code: Emitter, value: Scalar) -> Word:
    dtype = dtype_of(value.element)
    if value.element == "bool":
        choices = [code.module.keep(dtype.type(truth)) for truth in (True, False)]
        return new_reference(code, code.compute("select", as_int(value.parts[0]).word, *choices))
    thing = code.extern("PyType_GenericAlloc", "ptr i64 object", id(dtype.type), 0)
    memory.store(code, value.element, Address(thing, HEADER), value.parts[0])
    return thing


def _box_array(code: Emitter, array: Array) -> Word:
    """The array's owner, or else a view of it. Only NumPy's arrays have views here."""
    owner = array.owner.word
    if not array.is_numpy or code.has_only_whole_arrays:
        return new_reference(code, owner)
    meeting, partial_view = Meeting(code), code.name("view")
    expect(code, "i32", owner, _ARRAY.ndim, array.ndim, partial_view)
    whole = _read_header(code, owner, owner, array.rebuilt([Int("")] * len(array.parts)), "")
    for own, owners in zip(array.parts[1:], whole.parts[1:]):
        code.emit("jne", own.word, owners.word, partial_view)
    meeting.arrive([Int(new_reference(code, owner))])
    code.emit("label", partial_view)
    layout = [part.word for part in array.parts[1:]]
    # Another thread may have changed the owner's own dtype.
    dtype = code.module.keep(dtype_of(array.element).str)
    signature = f"object object ptr {'i64 ' * 2 * array.ndim}object"
    meeting.arrive([Int(code.extern("view", signature, owner, dtype, *layout, target=_view))])
    return as_int(meeting.meet()[0]).word


def _view(owner: Any, dtype: str, data: int, *numbers: int) -> object:
    shape, strides = numbers[: len(numbers) // 2], numbers[len(numbers) // 2 :]
    layout = {"data": (data, not owner.flags.writeable), "shape": shape, "strides": strides}
    interface = {"version": 3, "typestr": dtype, **layout}
    return numpy().asarray(SimpleNamespace(__array_interface__=interface, base=owner))


def with_keywords(function: Callable[..., object], names: Sequence[str]) -> Callable[..., object]:
    """A function that passes its last arguments on under these names."""

    def named(*arguments: object) -> object:
        count = len(arguments) - len(names)
        return function(*arguments[:count], **dict(zip(names, arguments[count:])))

    return named if names else function


def call(
    code: Emitter, function: Callable[..., object], arguments: Sequence[Value], reword: bool = True
) -> Word:
    """Has Python call a function, and gives a new reference to the result."""
    things = [box(code, argument) for argument in arguments]
    target = located(function, code.source, code.line, reword)
    result = code.extern("python", "object " * (len(things) + 1), *things, target=target)
    return _consuming(code, result, things)


def delegate(
    code: Emitter, function: Callable[..., object], arguments: Sequence[Value], example: object
) -> Value:
    """The result of a function that only Python can work out to the last bit."""
    result = call(code, function, arguments)
    value = unbox(code, result, example, overflow_label(code))
    code.emit("release", result)
    return value
