"""Powers and norms to twice a float's precision, which shows what libm or CPython would return.

Neither always rounds correctly, so `x**2` is not always `x * x`. But both come very near the true
result before they round. Unless that is as near to a tie, they need not be called.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from cnp.frontends.jit.emitter import Emitter
from cnp.frontends.jit.merging import Meeting
from cnp.frontends.jit.values import Float, Value, Word

# Before it rounds, the pow of glibc and musl errs by 0.011 * 2**-53 of the result in its exp, and
# by 1.5 * 2**-68 of the logarithm, which adds 0.0041 * 2**-53 up to 2**128 and down to 2**-128.
# Past those, the other two terms of the allowed error soon put every result in doubt.
_ERROR = 0.0152 * 2.0**-53
_BEYOND = 0.002 * 2.0**-53 * 2.0**-128


class Pair(NamedTuple):
    """The sum of a float and a far smaller one, if any.

    `tidy` says that it rounds to the first, and `signed` that it may be negative.
    """

    high: Word
    low: Word | None = None
    tidy: bool = True
    signed: bool = True


def _product(code: Emitter, a: Pair, b: Pair) -> Pair:
    high = code.compute("mul", a.high, b.high)
    low = code.compute("fma", a.high, b.high, code.compute("neg", high))
    for small, large in ((a.low, b.high), (b.low, a.high)):
        low = low if small is None else code.compute("fma", small, large, low)
    return Pair(high, low, a.low is None and b.low is None, a is not b)


def _root(code: Emitter, square: Pair) -> Pair:
    op = code.compute
    high = op("sqrt", square.high)
    rest = op("fma", op("neg", high), high, square.high)
    rest = rest if square.low is None else op("add", rest, square.low)
    return Pair(high, op("div", rest, op("add", high, high)), square.low is None, False)


def _reciprocal(code: Emitter, number: Pair) -> Pair:
    op = code.compute
    high = op("div", 1.0, number.high)
    rest = op("fma", op("neg", high), number.high, 1.0)
    rest = rest if number.low is None else op("fma", op("neg", high), number.low, rest)
    return Pair(high, op("mul", rest, high), number.low is None)


def power(code: Emitter, x: Word, halves: int) -> Pair:
    """x ** (halves / 2)."""
    base = result = _root(code, Pair(x)) if halves & 1 else Pair(x)
    for bit in bin(abs(halves if halves & 1 else halves // 2))[3:]:
        result = _product(code, result, result)
        result = _product(code, result, base) if bit == "1" else result
    return _reciprocal(code, result) if halves < 0 else result


def norm(code: Emitter, sides: Sequence[Word]) -> Pair:
    op = code.compute
    total, *squares = [_product(code, Pair(side), Pair(side)) for side in sides]
    for square in squares:
        high = op("add", total.high, square.high)
        part = op("sub", high, total.high)
        lost = op("add", op("sub", total.high, op("sub", high, part)), op("sub", square.high, part))
        total = Pair(high, op("add", lost, op("add", total.low, square.low)))
    return _root(code, total)


def surely(code: Emitter, number: Pair, otherwise: Callable[[], Value], factor: Word = "") -> Float:
    """The nearest float where there can be no doubt of it, and else the real function's result.

    The number is exact if it has a `factor` that is zero.
    """
    op, (high, low, tidy, signed) = code.compute, number
    if not tidy:
        nearest = op("add", high, low)
        high, low = nearest, op("add", op("sub", high, nearest), low)
    meeting, sure = Meeting(code), code.name("sure")
    size = op("abs", high) if signed else high
    error = _BEYOND if low is None else op("add", op("abs", low), _BEYOND)
    error = op("fma", op("fma", size, _BEYOND, _ERROR), size, error)
    # Going down, the next float is never further than going up.
    code.emit("jge", op("sub", size, error), size, sure)
    code.emit("label", code.name("doubtful"), "cold")
    if factor != "":
        code.emit("jeq", factor, 0.0, sure)
    meeting.attempt(otherwise)
    code.emit("label", sure)
    meeting.arrive([Float(high)])
    (result,) = meeting.meet()
    assert isinstance(result, Float)
    if result.word != high:
        code.likely[result.word] = high
    return result
