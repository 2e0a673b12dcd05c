"""Values that a loop carries from turn to turn by one op, in an order that cannot show.

Each lane keeps a partial result. Float sums and products depend on their order, so they stay out.
"""

from __future__ import annotations

from cnp.ir import ops
from cnp.ir.nodes import NONE, Inst, Value
from cnp.ir.ops import Op
from cnp.ir.types import I32, I64, INTEGER, float_bits
from cnp.passes.vectorise.lanes import SIGN_32, Lanes
from cnp.passes.vectorise.survey import UNEVEN
from cnp.passes.vectorise.writer import Unfit, Writer
from cnp.prelude import Final, final

_OF_INTEGERS: Final = [ops.ADD, ops.MUL, ops.AND, ops.OR, ops.XOR]
_ACROSS: Final = {ops.ADD: ops.HADD, ops.MIN: ops.HMIN, ops.MAX: ops.HMAX}
# The other ops may meet the starting value in every lane.
_IDENTITIES: Final = {ops.ADD: 0, ops.XOR: 0, ops.MUL: 1}
# A checked sum cannot overflow, in any order, with its terms, turns and start this small.
_TERM_BITS: Final = 32
_MOST_CHECKED_TERMS: Final = 1 << 29
_LARGEST_START: Final = 1 << 61
_LARGEST_NARROW_TERM: Final = 1 << 8


@final
class Reduction:
    def __init__(self, phi: Inst, vector_phi: Inst) -> None:
        self.phi = phi
        self.vector_phi = vector_phi
        self.op: Op = ops.PHI  # until its first use
        # The op that the program wrote, which must be the same throughout.
        self.written: Op = ops.PHI
        self.checked_terms = 0
        # For a 64-bit sum in 32-bit lanes, the most that a turn adds or takes away.
        self.reach = 0

    def total(self, code: Writer, vector: Value) -> Value:
        element = vector.type.element
        total = self.phi.args[0]
        if self.op in _ACROSS:
            across = code.add(code.make(_ACROSS[self.op], vector), element)
            if self.written is ops.SELECT:
                beats = ops.GT if self.op is ops.MAX else ops.LT
                return code.select(across, beats, total, across, total)
            return code.compute(self.op, total, code.convert(ops.CONV, across, total.type))
        for lane in range(vector.type.lanes):
            total = code.compute(self.op, total, code.lane(vector, lane))
        return total


@final
class Reductions:
    """Follows each partial result through the body, in which nothing else may look at it."""

    def __init__(self, lanes: Lanes) -> None:
        self.lanes = lanes
        self.all: list[Reduction] = []
        self._partial: dict[int, Reduction] = {}
        for phi in lanes.loop.phis:
            if lanes.loop.stride(phi.dst) == UNEVEN:
                if phi.type.size != lanes.width and not (phi.type is I64 and lanes.width == 4):
                    raise Unfit
                vector_phi = lanes.code.phi([lanes.spread(lanes.before, phi.args[0])])
                lanes.vectors[phi.dst.id] = vector_phi.dst
                self.all.append(Reduction(phi, vector_phi))
                self._partial[phi.dst.id] = self.all[-1]

    def follow(self, inst: Inst) -> None:
        partial, op = self._partial, inst.op
        first, second = partial.get(inst.a.id), partial.get(inst.b.id)
        if op is ops.SELECT and first is None and second is None:
            self.follow_choice(inst.dst, [inst.c, inst.d])
            return
        if inst.c.id in partial or (first is not None and second is not None):
            raise Unfit
        reduction = second if first is None else first
        if reduction is None:
            return
        if op is ops.CONV and reduction.phi.type is I32 and inst.dst.type.family == INTEGER:
            op = ops.MOV  # C may add to an int in 64 bits, of which only the low half counts
        elif inst.type is not reduction.phi.type and op not in _OF_INTEGERS and op is not ops.SUB:
            raise Unfit
        if op is ops.SELECT:
            self._settle(reduction, self._keeps_extreme(inst, second is None), op)
        elif op is ops.ADDO or (op is ops.SUBO and second is None):
            self._settle(reduction, ops.ADD, ops.ADDO)
        elif op is not ops.MOV:
            op = ops.ADD if op is ops.SUB and second is None else op
            ordered = op is ops.MIN or op is ops.MAX
            if not ordered and not (inst.type.family == INTEGER and op in _OF_INTEGERS):
                raise Unfit
            self._settle(reduction, op, op)
        if reduction.phi.type.size > self.lanes.width and op is not ops.MOV:
            self._bound(reduction, inst.b if second is None else inst.a)
        partial[inst.dst.id] = reduction

    def _bound(self, reduction: Reduction, term: Value) -> None:
        """Keeps to the turns whose sum fits 32 bits. Wider lanes take the rest."""
        lanes = self.lanes
        if reduction.op is not ops.ADD or not lanes.within(term, -_LARGEST_NARROW_TERM):
            raise Unfit
        low, high = lanes.bounds(term)
        reduction.reach += max(-low, high, 1)
        if reduction.reach > _LARGEST_NARROW_TERM:
            raise Unfit
        lanes.setup.limit(lanes.code.constant(I64, (SIGN_32 - 1) // reduction.reach))
        lanes.guesses = True

    def _settle(self, reduction: Reduction, op: Op, written: Op) -> None:
        if reduction.op is not ops.PHI and (reduction.op, reduction.written) != (op, written):
            raise Unfit
        reduction.op, reduction.written = op, written

    def _keeps_extreme(self, select: Inst, partial_first: bool) -> Op:
        """`x if x > best else best` skips NaNs, and its order shows only between the two zeros."""
        new, best = (select.b, select.a) if partial_first else (select.a, select.b)
        condition = select.condition.swapped if partial_first else select.condition
        if select.c is not new or select.d is not best or select.type.family == INTEGER:
            raise Unfit
        if condition is not ops.GT and condition is not ops.LT:
            raise Unfit
        lanes = self.lanes
        bits = lanes.code.convert(ops.BITCAST, lanes.of(new), lanes.integers)
        negative_zero = lanes.code.constant(lanes.integers, float_bits(-0.0, select.type))
        lanes.hand_over(lanes.compare(bits, ops.EQ, negative_zero))
        return ops.MAX if condition is ops.GT else ops.MIN

    def checked_sum(self, inst: Inst) -> Value:
        """The vector for an addo or subo of a partial sum, or else NONE."""
        reduction = self._partial.get(inst.dst.id)
        if reduction is None:
            return NONE
        if inst.type is not I64:
            raise Unfit
        lanes, setup, code = self.lanes, self.lanes.setup, self.lanes.code
        term = inst.b if inst.a.id in self._partial else inst.a
        if not lanes.within(term, -(1 << _TERM_BITS)):
            moved = code.by(ops.ADD, lanes.of(term), 1 << _TERM_BITS)
            lanes.hand_over(code.compute(ops.NEG, code.by(ops.SHRU, moved, _TERM_BITS + 1)))
        reduction.checked_terms += 1
        setup.limit(code.constant(I64, _MOST_CHECKED_TERMS // reduction.checked_terms))
        start = setup.code.by(ops.ADD, reduction.phi.args[0], _LARGEST_START)
        setup.check(start, ops.LTU, code.constant(I64, 2 * _LARGEST_START))
        op = ops.ADD if inst.op is ops.ADDO else ops.SUB
        return code.compute(op, lanes.of(inst.a), lanes.of(inst.b))

    def follow_choice(self, result: Value, choices: list[Value]) -> None:
        reduction = self._partial.get(choices[0].id)
        for choice in choices:
            if self._partial.get(choice.id) is not reduction:
                raise Unfit
        if reduction is not None:
            self._partial[result.id] = reduction

    def close(self) -> None:
        """Gives each vector PHI its two arguments."""
        for reduction in self.all:
            carried, args = reduction.phi.args[1], reduction.vector_phi.args
            if self._partial.get(carried.id) is not reduction or reduction.op is ops.PHI:
                raise Unfit
            if reduction.op in _IDENTITIES:
                args[0] = self.lanes.code.constant(args[0].type, _IDENTITIES[reduction.op])
            args.append(self.lanes.of(carried))
