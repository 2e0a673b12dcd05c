"""The arithmetic of indices, ranges and slices."""

from typing import Final

from cnp.frontends.jit.division import floor_divide
from cnp.frontends.jit.emitter import Emitter
from cnp.frontends.jit.errors import Unsupported
from cnp.frontends.jit.integers import (
    arithmetic,
    as_int,
    bounded,
    latest,
    low_word,
    narrow,
    settle,
    signed,
)
from cnp.frontends.jit.invariants import is_fixed
from cnp.frontends.jit.merging import choose, split
from cnp.frontends.jit.ordering import extreme
from cnp.frontends.jit.values import (
    MIN,
    NONE,
    ONE,
    UMAX,
    ZERO,
    Int,
    Integer,
    Range,
    Slice,
    Union,
    Value,
    Word,
    literal,
    plain,
)

_OUTSIDE: Final = "index out of range"


def whole(code: Emitter, value: Value) -> Integer:
    """A value that must be an int, as an index or a size must."""
    if isinstance(value, Union):
        return as_int(split(code, value, lambda kind: settle(code, whole(code, kind))))
    number = plain(value)
    if not isinstance(number, Integer) or value.kind == ("scalar", "bool"):
        advice = value.advice or "; use int() or //"
        raise Unsupported(f"an int is needed here, not {value.noun}{advice}")
    if isinstance(number, Int) and number.kind != "int":
        return Int(number.word, number.least, number.most)
    return number


def index_of(code: Emitter, value: Value) -> Int:
    return signed(code, whole(code, value))


def _from_start(code: Emitter, index: Word, length: Int) -> Word:
    behind = code.compute("and", code.compute("shr", index, 63), length.word)
    return code.compute("add", index, behind)


def position(code: Emitter, index: Integer, length: Int) -> Int:
    """Where an index points, with an IndexError if that is outside."""
    index = latest(code, index)
    if index.least >= 0:
        return _position(code, settle(code, index, roomy=True), length)
    if isinstance(index, Int) or not index.within(length.most - UMAX, UMAX - length.most):
        return _position(code, signed(code, index), length)
    # It cannot wrap round as far as a valid index, so one check does for overflow too.
    number = Int(low_word(code, index))
    at = _position(code, number, length)
    code.known[index] = number
    return at


def _position(code: Emitter, number: Int, length: Int) -> Int:
    if number.within(0, length.least - 1):
        return number
    if number.least >= length.most or number.most < -length.most or not length.most:
        code.fail(IndexError, _OUTSIDE)
    if number.constant and length.constant:
        return literal(number.least % length.least)
    key = (number.word, length.word)
    if key in code.known:
        return code.known[key]
    word, inside = number.word, ""
    if number.most < 0:
        word = code.compute("add", word, length.word)
    elif number.least < 0 and is_fixed(code, word, length.word):
        word = _from_start(code, word, length)  # with no branch, the optimiser can hoist it
    elif number.least < 0:
        word, inside = code.compute("mov", word), code.name("inside")
        code.likely[word] = number.word
        code.emit("jltu", word, length.word, inside)
        code.emit("label", code.name("negative"), "cold")
        code.emit("add", word, word, length.word)
    code.fail_if("geu", word, length.word, IndexError, _OUTSIDE)
    if inside:
        code.emit("label", inside)
    narrower = narrow(code, number, -length.most, length.most - 1)
    code.known[key] = narrower if number.least >= 0 else bounded(word, 0, length.most - 1)
    return code.known[key]


def _step(code: Emitter, value: Value, what: str) -> Int:
    step, message = index_of(code, value), f"the step of a {what} cannot be zero"
    if step.within(0, 0):
        code.fail(ValueError, message)
    if step.least <= 0 <= step.most:
        code.fail_if("eq", step.word, 0, ValueError, message)
    return narrow(code, step, step.least + (step.least == 0), step.most - (step.most == 0))


def make_range(
    code: Emitter, first: Value, stop: Value | None = None, step: Value = ONE, /
) -> Value:
    bounds = (ZERO, first) if stop is None else (first, stop)
    return Range(index_of(code, bounds[0]), index_of(code, bounds[1]), _step(code, step, "range"))


def range_length(code: Emitter, start: Int, stop: Int, step: Int) -> Int:
    def count(low: Int, high: Int, stride: Integer) -> Int:
        span = extreme(code, "max", signed(code, arithmetic(code, "-", high, low)), ZERO)
        if stride.within(1, 1):
            return span
        rest = floor_divide(code, arithmetic(code, "-", span, ONE), stride)
        return bounded(settle(code, arithmetic(code, "+", rest, ONE)).word, 0, span.most)

    def up() -> Int:
        return count(start, stop, narrow(code, step, 1, UMAX))

    def down() -> Int:
        return count(stop, start, arithmetic(code, "-", ZERO, narrow(code, step, MIN, -1)))

    if step.least > 0 or step.most < 0:
        return up() if step.least > 0 else down()
    return as_int(choose(code, ("gt", step.word, 0), up, down))


def resolve(code: Emitter, part: Slice, length: Int) -> tuple[Int, Int, Int]:
    """The first position, the length and the step of a slice."""
    start, stop, stride = part.parts
    step = ONE if stride is NONE else _step(code, stride, "slice")
    if start is NONE and stop is NONE and step.within(1, 1):
        return ZERO, length, step
    # Going down, positions run from length - 1 to -1.
    low = ZERO if step.least > 0 else Int(code.compute("shr", step.word, 63), -1, 0)
    high = length if low is ZERO else as_int(arithmetic(code, "+", length, low))

    def clamped(bound: Value, going_up: Int, going_down: Int) -> Int:
        if bound is NONE:
            if low is ZERO:
                return going_up
            return Int(
                code.compute("select", low.word, going_down.word, going_up.word), -1, high.most
            )
        number = index_of(code, bound)
        if number.least < 0:
            number = Int(_from_start(code, number.word, length))
        return extreme(code, "min", extreme(code, "max", number, low), high)

    first = clamped(start, low, high)
    count = range_length(code, first, clamped(stop, high, low), step)
    return (
        first,
        bounded(count.word, min(count.least, length.most), min(count.most, length.most)),
        step,
    )
