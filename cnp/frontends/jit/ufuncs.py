"""Calls the C loops of ufuncs, since their last bit can differ from libm's."""

from collections.abc import Sequence
from functools import partial
from struct import pack
from typing import Any

from cnp.frontends.jit import batches, memory
from cnp.frontends.jit.emitter import Emitter
from cnp.frontends.jit.errors import Unsupported
from cnp.frontends.jit.floats import as_float
from cnp.frontends.jit.invariants import hoisted, is_fixed
from cnp.frontends.jit.memory import Address
from cnp.frontends.jit.objects import element_of, numpy, word_at
from cnp.frontends.jit.values import Float, Scalar, Value, Word

# A ufunc's tables of inner loops and of their data.
_LOOPS, _LOOP_DATA = 32, 40


def own_name(ufunc: Any) -> str:
    """The name of one of NumPy's ufuncs, and "" for another library's."""
    name: str = ufunc.__name__
    return name if ufunc is vars(numpy()).get(name) else ""


def inner_loop(
    code: Emitter, ufunc: Any, dtypes: Sequence[Any], operands: Sequence[Value]
) -> Scalar:
    """A ufunc's result for numbers of these types. The last type is the result's."""
    element = element_of(dtypes[-1])
    # Another library's loop may raise, so it stays where it is.
    if not own_name(ufunc) or any(dtype.char not in "fd" for dtype in dtypes):
        return Scalar(element, _on_one(code, ufunc, dtypes, operands))
    words = [as_float(operand).word for operand in operands]
    if _signature(dtypes) == "d->d" and not is_fixed(code, *words):
        if batches.can_foresee(code, words[0]):
            run = partial(_on_many, code, ufunc)
            return Scalar(element, batches.batched(code, words[0], run))

    def write(*words: Word) -> Word:
        return as_float(_on_one(code, ufunc, dtypes, [Float(word) for word in words])).word

    return Scalar(element, Float(hoisted(code, write, *words)))


def _signature(dtypes: Sequence[Any]) -> str:
    return "".join(dtype.char for dtype in dtypes[:-1]) + f"->{dtypes[-1].char}"


def _on_one(code: Emitter, ufunc: Any, dtypes: Sequence[Any], operands: Sequence[Value]) -> Value:
    # Each operand has 64 bytes: loops that see neighbours as overlapping take another path.
    start = code.compute("alloca", 64 * len(dtypes))
    places = [code.compute("add", start, 64 * number) for number in range(len(dtypes))]
    for place, dtype, operand in zip(places, dtypes, operands):
        memory.store(code, element_of(dtype), Address(place), operand)
    # These are the strides that NumPy gives to scalars and to their result.
    _run(code, ufunc, _signature(dtypes), places, 1, [0] * len(operands) + [dtypes[-1].itemsize])
    return memory.load(code, element_of(dtypes[-1]), Address(places[-1]))


def _on_many(code: Emitter, ufunc: Any, arguments: Word, results: Word, count: Word) -> None:
    _run(code, ufunc, "d->d", [arguments, results], count, [8, 8])


def _run(
    code: Emitter,
    ufunc: Any,
    signature: str,
    places: Sequence[Word],
    count: Word,
    strides: Sequence[int],
) -> None:
    loop = data = 0
    if signature in ufunc.types:
        offset = 8 * ufunc.types.index(signature)
        tables = (word_at(id(ufunc) + field) for field in (_LOOPS, _LOOP_DATA))
        loop, data = (table and word_at(table + offset) for table in tables)
    if not loop:
        raise Unsupported(f"{ufunc.__name__} has no loop for these types; convert with float()")
    code.module.keep(ufunc)
    length = code.compute("alloca", 8 + 8 * len(places))
    for number, word in enumerate([count, *places]):
        code.emit("store", word, "i64", length, 8 * number)
    content = pack(f"{len(strides)}q", *strides)
    steps = code.compute("addrof", code.module.declare(content, "data", "strides", content))
    pointers = code.compute("add", length, 8)
    code.emit("calli", None, loop, ["ptr"] * 4, None, pointers, length, steps, data)
