"""Vector code written with Python's operators, for the elementary functions."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Final

from cnp.frontends.formula.graph import NUMBER, TRUTH, Graph, Operand, Step, is_truth
from cnp.frontends.formula.precision import Precision
from cnp.ir.types import Type, bits_float, float_bits

# Steps that are no ops: (MEND, result, usual, rare, callee, arguments...), and a select by sign.
MEND: Final = "mend"
CHOOSE: Final = "choose"


class Body(Graph):
    """A graph in one precision."""

    def __init__(self, precision: Precision, tag: str = "") -> None:
        super().__init__(tag)
        self.precision = precision

    def bits(self, number: float) -> int:
        return float_bits(number, self.precision.vector.element)

    def split(self, exact: Sequence[float], count: int, spare_bits: int = 0) -> list[float]:
        """Literals that sum to the sum of `exact`. The first ends in `spare_bits` zeros."""
        parts: list[float] = []
        while len(parts) < count:
            bits = self.bits(math.fsum([*exact, *[-part for part in parts]]))
            spare = 0 if parts else spare_bits
            parts.append(bits_float(bits >> spare << spare, self.precision.vector.element))
        return parts


def _binary(op: str, kind: str = "") -> Callable[[Term, Term | float], Term]:
    return lambda a, b: a.do(op, a, b, kind=kind)


def _reflected(op: str) -> Callable[[Term, float], Term]:
    return lambda a, b: a.do(op, b, a)


class Term:
    """A variable of a body. Integer lanes count as truths."""

    def __init__(self, body: Body, name: str) -> None:
        self.body = body
        self.name = name
        self.precision = body.precision

    def do(self, op: str, *operands: Term | Operand | Type, kind: str = "") -> Term:
        """Any op in this term's body. The result is of this term's kind unless `kind` says."""
        kind = kind or (TRUTH if is_truth(self.name) else NUMBER)
        plain = [each.name if isinstance(each, Term) else each for each in operands]
        return Term(self.body, self.body.add(kind, op, tuple(plain)))

    __add__, __radd__ = _binary("add"), _reflected("add")
    __sub__, __rsub__ = _binary("sub"), _reflected("sub")
    __mul__, __rmul__ = _binary("mul"), _reflected("mul")
    __truediv__, __rtruediv__ = _binary("div"), _reflected("div")
    __and__, __or__, __xor__ = _binary("and"), _binary("or"), _binary("xor")
    __lshift__, __rshift__ = _binary("shl"), _binary("shru")
    __lt__, __gt__ = _binary("lt", TRUTH), _binary("gt", TRUTH)
    equals = _binary("eq", TRUTH)

    def __neg__(self) -> Term:
        return self.do("neg", self)

    def __invert__(self) -> Term:
        return self.do("not", self)

    def __abs__(self) -> Term:
        return self.do("abs", self)

    def signed_as(self, other: Term) -> Term:
        """Copies a sign, to a term that is negative only where the other is."""
        return (self.bits | other.bits & self.body.bits(-0.0)).as_float

    def sqrt(self) -> Term:
        return self.do("sqrt", self)

    def fma(self, factor: Term | float, addend: Term | float) -> Term:
        return self.do("fma", self, factor, addend)

    def choose(self, yes: Term | float, no: Term | float) -> Term:
        """`yes` in the lanes where this has its sign bit, and `no` in the others."""
        if not isinstance(yes, Term) and not isinstance(no, Term):
            yes = self.do("splat", self.precision.vector, yes, kind=NUMBER)
        return self.do(CHOOSE, self, yes, no, kind=NUMBER)

    def at_most(self, limit: float) -> Term:
        """NaNs stay. As a plain select this becomes one instruction on x86-64."""
        return self.do("select", self > limit, limit, self)

    def at_least(self, limit: float) -> Term:
        return self.do("select", self < limit, limit, self)

    def keep(self, number: Term | float) -> Term:
        """A number in the lanes where this holds, and zero in the others."""
        bits = number.bits if isinstance(number, Term) else self.body.bits(number)
        return (self & bits).as_float

    @property
    def bits(self) -> Term:
        return self.do("bitcast", self.precision.integers, self, kind=TRUTH)

    @property
    def as_float(self) -> Term:
        return self.do("bitcast", self.precision.vector, self, kind=NUMBER)

    def polynomial(self, name: str) -> Term:
        *lower, second, first = self.precision.polynomials[name]
        result = self.fma(first, second)
        for coefficient in reversed(lower):
            result = result.fma(self, coefficient)
        return result

    def mended(self, rare: Term, callee: str, *arguments: Term) -> Term:
        """This term, with a library function's result in the `rare` lanes, by a cold call."""
        self.body.callees[callee] = len(arguments)
        return self.do(MEND, self, rare, callee, *arguments)


def expand(step: Step, ops: list[Step], cold: list[Step], loads: list[Step]) -> None:
    """Writes a body's step as ops. A cold call, after `loads`, belongs past the function's end."""
    if step[0] == CHOOSE:
        # One instruction, once the passes have joined the two.
        ops += [("lt", "chosen", step[2], 0), ("select", step[1], "chosen", *step[3:])]
        return
    if step[0] != MEND:
        ops.append(step)
        return
    _, result, usual, rare, *call = step
    away, back = f"mend {result}", f"mended {result}"
    ops += [("mov", result, usual), ("signs", "rare", rare), ("jnz", "rare", away), ("label", back)]
    cold += [("label", away, "cold"), *loads, ("call", "mending", *call)]
    cold += [("select", result, rare, "mending", result), ("jmp", back)]
