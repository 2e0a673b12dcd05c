"""Lengths and items of ranges, tuples and arrays, and the iterators over them."""

from collections.abc import Callable, Sequence
from struct import pack
from typing import Final

from cnp.frontends.jit import arrays
from cnp.frontends.jit.emitter import Emitter
from cnp.frontends.jit.errors import Unsupported
from cnp.frontends.jit.integers import arithmetic, as_int, bounded, narrow, settle, settled
from cnp.frontends.jit.merging import Meeting, Test, split
from cnp.frontends.jit.ordering import extreme
from cnp.frontends.jit.ranges import index_of, position, range_length
from cnp.frontends.jit.values import (
    MAX,
    MIN,
    NONE,
    ONE,
    ZERO,
    Array,
    Float,
    Int,
    Range,
    Slice,
    Tuple,
    Union,
    Value,
    literal,
)


class Items(Value):
    """What `enumerate`, `zip` or `reversed` gives: a length, and how to get each item."""

    noun = "an iterator"
    advice = "; use it directly in a for statement"

    def __init__(self, count: Int, item: Callable[[Int], Value], held: Sequence[Value]) -> None:
        self.kind = object()
        self.count = count
        self.item = item
        # The values that the items come from, which must stay alive.
        self.held = held


_NUMBERS: Final = Items(ZERO, lambda number: number, ())


class Iterator(Items):
    """The state of a for statement: a variable that counts through a range."""

    def __init__(self, code: Emitter, value: Value) -> None:
        source = _NUMBERS if isinstance(value, Range) else items(code, value)
        super().__init__(source.count, source.item, source.held)
        span = value if isinstance(value, Range) else Range(ZERO, source.count, ONE)
        self.start, self.stop, self.step = span.parts
        least, most = _span(self.start, self.stop, self.step)
        self.fits = MIN <= least + self.step.least and most + self.step.most <= MAX
        # Going up from zero, a step past the signed range needs only an unsigned test.
        self.unsigned = not self.fits and self.start.least >= 0 and self.step.least > 0
        if self.unsigned:
            self.stop = extreme(code, "max", self.stop, ZERO)
        self.counter = code.compute("mov", self.start.word)

    def ended(self, code: Emitter) -> Test:
        if self.unsigned:
            return "geu", self.counter, self.stop.word
        if self.step.least > 0 or self.step.most < 0:
            return "ge" if self.step.least > 0 else "le", self.counter, self.stop.word
        # Inverting both sides reverses their order.
        down = code.compute("shr", self.step.word, 63)
        return (
            "ge",
            code.compute("xor", self.counter, down),
            code.compute("xor", self.stop.word, down),
        )

    def current(self, code: Emitter) -> Value:
        least, most = _span(self.start, self.stop, self.step)
        if least > most:
            code.unreachable()
        if self.step.least > 0:
            narrow(code, settle(code, self.stop), least + 1, MAX)
        turn = code.compute("mov", self.counter)
        if code.loops and code.loops[-1].counter == self.counter:
            code.loops[-1].turn = turn
        return self.item(bounded(turn, least, most))

    def advance(self, code: Emitter, head: str) -> None:
        if self.fits or self.unsigned:
            code.emit("add", self.counter, self.counter, self.step.word)
        else:
            code.emit("addo", self.counter, self.counter, self.step.word, last := code.name("last"))
            code.emit("jmp", head)
            code.emit("label", last, "cold")
            code.emit("mov", self.counter, self.stop.word)
        code.emit("jmp", head)


def _span(start: Int, stop: Int, step: Int) -> tuple[int, int]:
    """The bounds of a range's items."""
    if step.least > 0:
        return start.least, stop.most - 1
    if step.most < 0:
        return stop.least + 1, start.most
    return min(start.least, stop.least + 1), max(start.most, stop.most - 1)


def length(code: Emitter, value: Value) -> Int:
    if isinstance(value, Union):
        return as_int(split(code, value, lambda kind: length(code, kind)))
    if isinstance(value, Tuple):
        return literal(len(value.parts))
    if isinstance(value, Range):
        return range_length(code, *value.parts)
    if isinstance(value, Array) and value.ndim:
        return value.shape[0]
    raise Unsupported(f"{value.noun} has no length or items here{value.advice}")


def items(code: Emitter, value: Value) -> Items:
    if isinstance(value, Items):
        return value
    value = settled(code, value)
    return Items(length(code, value), lambda index: _item(code, value, index), [value])


def _item(code: Emitter, value: Value, index: Int) -> Value:
    """An item whose position is known to be in range."""
    if isinstance(value, Union):
        return split(code, value, lambda kind: _item(code, kind, index))
    if isinstance(value, Array):
        return arrays.item(code, value, index)
    if isinstance(value, Range):
        start, _, step = value.parts
        word = code.compute("add", start.word, code.compute("mul", index.word, step.word))
        least, most = _span(*value.parts)
        return bounded(word, least, max(least, most))
    if not isinstance(value, Tuple) or index.least >= len(value.parts):
        code.unreachable()
    if index.constant:
        return value.parts[index.least]
    if (table := _from_table(code, value.parts, index)) is not None:
        return table
    meeting, labels = Meeting(code), [code.name("item") for _ in value.parts]
    code.emit("switch", index.word, labels[:-1], labels[-1])
    for label, part in zip(labels, value.parts, strict=True):
        code.emit("label", label)
        meeting.arrive([part])
    return meeting.meet()[0]


def _from_table(code: Emitter, parts: Sequence[Value], index: Int) -> Value | None:
    """An item of a tuple of constants of one kind, which become an array."""
    ints = [part.least for part in parts if type(part) is Int and part.constant]
    reals = [part.word for part in parts if isinstance(part, Float) and type(part.word) is float]
    if len(reals) == len(parts):
        type_, content = "f64", pack(f"{len(reals)}d", *reals)
    elif len(ints) == len(parts) and (min(ints) >= 0 or max(ints) <= MAX):
        type_, content = "i64", pack(f"{len(ints)}{'Q' if min(ints) >= 0 else 'q'}", *ints)
    else:
        return None
    table = code.compute("addrof", code.module.declare(content, "data", "table", content))
    word = code.compute("load", type_, table, 0, index.word, 8)
    return Float(word) if reals else bounded(word, min(ints), max(ints))


def get_item(code: Emitter, value: Value, index: Value) -> Value:
    if isinstance(value, Union):
        return split(code, value, lambda kind: settled(code, get_item(code, kind, index)))
    if isinstance(value, Array):
        return arrays.get_item(code, value, index)
    if isinstance(value, Tuple) and isinstance(index, Slice):
        bounds = [None if part is NONE else index_of(code, part) for part in index.parts]
        if all(bound is None or bound.constant for bound in bounds):
            start, stop, step = [bound.least if bound else None for bound in bounds]
            if step != 0:
                return Tuple(value.parts[start:stop:step])
        raise Unsupported("a slice of a tuple needs constant bounds; use an array")
    if not isinstance(value, (Tuple, Range)):
        raise Unsupported(f"{value.noun} cannot be indexed{value.advice}")
    at = position(code, index_of(code, index), length(code, value))
    return _item(code, value if at.constant else settled(code, value), at)


def set_item(code: Emitter, array: Value, index: Value, value: Value) -> Value:
    if isinstance(array, Union):
        return split(code, array, lambda kind: set_item(code, kind, index, value))
    if not isinstance(array, Array):
        raise Unsupported(f"an item of {array.noun} cannot be assigned; use an array")
    arrays.set_item(code, array, index, value)
    return NONE


def unpack(code: Emitter, value: Value, count: int) -> Tuple:
    if isinstance(value, Tuple):
        if len(value.parts) != count:
            raise Unsupported(
                f"a tuple of {len(value.parts)} cannot be unpacked into {count} names"
            )
        return value
    source = items(code, value)
    code.fail_if("ne", source.count.word, count, ValueError, f"expected {count} values to unpack")
    return Tuple([source.item(literal(number)) for number in range(count)])


def enumerated(code: Emitter, iterable: Value, start: Value = ZERO) -> Value:
    source, first = items(code, iterable), index_of(code, start)

    def item(index: Int) -> Value:
        return Tuple(
            [
                arithmetic(code, "+", index, first) if first is not ZERO else index,
                source.item(index),
            ]
        )

    return Items(source.count, item, source.held)


def zipped(code: Emitter, *iterables: Value, strict: Value = ZERO) -> Value:
    sources = [items(code, iterable) for iterable in iterables]
    count = sources[0].count if sources else ZERO
    if not (isinstance(strict, Int) and strict.constant):
        raise Unsupported("strict must be True or False")
    for source in sources[1:]:
        if strict.least:
            code.fail_if("ne", source.count.word, count.word, ValueError, "the lengths differ")
        count = extreme(code, "min", count, source.count)
    held = [value for source in sources for value in source.held]
    return Items(count, lambda index: Tuple([source.item(index) for source in sources]), held)


def backwards(code: Emitter, sequence: Value, /) -> Value:
    if isinstance(sequence, Items):
        raise Unsupported("an iterator cannot be reversed; reverse what goes into it")
    source = items(code, sequence)
    last = as_int(arithmetic(code, "-", source.count, ONE))

    def item(index: Int) -> Value:
        return source.item(
            bounded(code.compute("sub", last.word, index.word), 0, max(last.most, 0))
        )

    return Items(source.count, item, source.held)
