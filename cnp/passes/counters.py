"""A loop's counters, and the integers that are sums of them and of what the loop leaves alone."""

from __future__ import annotations

from cnp.ir import ops
from cnp.ir.nodes import NONE, Block, Inst, Value
from cnp.ir.types import I32, I64, INTEGER
from cnp.passes.algebra import append_reduced
from cnp.passes.effects import is_copyable
from cnp.passes.form import Ssa
from cnp.passes.hoist import preheader
from cnp.passes.prove import order_on_edge
from cnp.passes.ranges import ANY, BELOW, EQUAL, GREATER, LESS, mirrored
from cnp.prelude import Final, final, i64

# The bound on steps, factors and offsets, which keeps their products far from wrapping.
SMALL: Final = 1 << 16
MOST_TERMS: Final = 4
DEEPEST: Final = 5


@final
class Sum:
    """Values times factors, plus an offset. It wraps as the value that it stands for does."""

    def __init__(self, terms: dict[Value, int], offset: i64) -> None:
        self.terms: Final = terms
        self.offset = offset


def _combined(first: Sum | None, factor: i64, second: Sum | None) -> Sum | None:
    """first + factor * second"""
    if first is None or second is None:
        return None
    terms, offset = first.terms.copy(), first.offset + factor * second.offset
    for value, times in second.terms.items():
        total = terms.pop(value, 0) + factor * times
        if not -SMALL < total < SMALL:
            return None
        if total:
            terms[value] = total
    return Sum(terms, offset) if len(terms) <= MOST_TERMS and -SMALL < offset < SMALL else None


def sole_term(terms: dict[Value, int]) -> Value:
    """The one value that terms amount to, or else NONE."""
    return next(iter(terms)) if list(terms.values()) == [1] else NONE


def is_inner_loop(ssa: Ssa, header: Block, most_blocks: i64, longest: i64) -> bool:
    """Whether a header has one way in and one back, and its loop is small and worth copying."""
    if header.loop_end - header.index >= most_blocks or header.cold or header in ssa.leftovers:
        return False
    if len(header.predecessors) != 2 or preheader(header) is None:
        return False
    for index in range(header.index, header.loop_end + 1):
        block = ssa.function.blocks[index]
        if block.loop_end >= 0 and block is not header:
            return False
        for inst in block.insts:
            longest -= 0 if inst.op is ops.JMP else 1
            if longest < 0 or not is_copyable(inst) or inst.op is ops.SWITCH:
                return False
    return True


def may_leave_early(ssa: Ssa, header: Block) -> bool:
    """Other than by a trap, or from the block that goes back."""
    for block in ssa.function.blocks[header.index : header.loop_end + 1]:
        for successor in [] if block is header.predecessors[1] else block.successors:
            if not header.index < successor.index <= header.loop_end:
                if successor.insts[0].op is not ops.TRAP:
                    return True
    return False


def step_of(ssa: Ssa, phi: Inst) -> i64:
    """The small constant that each turn adds to an integer PHI of a header, or else 0."""
    step = ssa.definition(phi.args[1])
    if step.op is not ops.ADD or step.a is not phi.dst or phi.type.family != INTEGER:
        return 0
    return step.b.bits if step.b.constant and -SMALL < step.b.bits < SMALL else 0


def count_what_is_tested(ssa: Ssa, header: Block) -> None:
    """In a loop that goes on while `i + k < n`, makes that sum a counter of its own."""
    entry, test = header.predecessors[0], header.predecessors[1].insts[-1]
    total = ssa.definition(test.a)
    if test.op is not ops.BRANCH or total.op is not ops.ADD:
        return
    stepped, fixed = total.a, total.b
    if ssa.defined_at(stepped) < header.index:
        stepped, fixed = fixed, stepped
    phi = ssa.definition(ssa.definition(stepped).a)
    if phi.op is not ops.PHI or ssa.home(phi.dst) is not header or phi.args[1] is not stepped:
        return
    is_fixed = max(ssa.defined_at(fixed), ssa.defined_at(test.b)) < header.index
    # A search is seldom long enough to pay for another counter.
    if is_fixed and step_of(ssa, phi) and not may_leave_early(ssa, header):
        leaving = entry.insts.pop()
        start = Inst(ops.ADD, phi.type, test.position, ssa.variable(phi.type), phi.args[0], fixed)
        args = [append_reduced(ssa, entry, start), total.dst]
        entry.insts.append(leaving)
        header.insts.insert(0, ssa.phi(header, ssa.variable(phi.type), args, test.position))
        total.a, total.b = header.insts[0].dst, ssa.definition(stepped).b
        total.dst.carried = True


@final
class Counters:
    """Of a loop with one way in and one way back.

    If `main` is not None, the loop goes on only while that PHI's next value is short of `limit`,
    or with `inclusive`, not past it.
    """

    def __init__(self, ssa: Ssa, header: Block) -> None:
        self.ssa: Final = ssa
        self.header: Final = header
        self.main: Inst | None = None
        self.limit = NONE
        self.inclusive = self.unsigned = False
        # The terms that are a sum which moves by one, times a fixed value: those two.
        self.products: Final[dict[Value, tuple[Sum, Value]]] = {}
        latch = header.predecessors[1]
        test, order = latch.insts[-1], order_on_edge(latch, header)
        if order != ANY and not self._take(test.a, order, test.b):
            self._take(test.b, mirrored(order), test.a)

    def _take(self, tested: Value, order: i64, limit: Value) -> bool:
        phi = self.ssa.definition(self.ssa.definition(tested).a)
        if not self.is_fixed(limit) or not self.step(phi.dst) or phi.args[1] is not tested:
            return False
        step = self.step(phi.dst)
        exact = order == LESS | GREATER and (step == 1 or step == -1)
        exact = exact or (order == BELOW and step == 1 and phi.type is I64)
        if exact or order & ~EQUAL == (LESS if step > 0 else GREATER):
            self.main, self.limit, self.inclusive = phi, limit, order & EQUAL != 0
            self.unsigned = order == BELOW
        return self.main is not None

    def is_fixed(self, value: Value) -> bool:
        return self.ssa.defined_at(value) < self.header.index

    def step(self, value: Value) -> i64:
        """What each turn adds to a counter, and 0 for any other value."""
        phi = self.ssa.definition(value)
        if phi.op is not ops.PHI or self.ssa.defined_at(value) != self.header.index:
            return 0
        return step_of(self.ssa, phi)

    def stride(self, total: Sum) -> i64:
        """What each turn adds to a sum. With a product in it, this is a number of its `unit`."""
        stride: i64 = 0
        for value, factor in total.terms.items():
            product = self.products.get(value)
            stride += factor * (self.step(value) if product is None else self.stride(product[0]))
        return stride

    def unit(self, total: Sum) -> Value:
        for value in total.terms:
            if value in self.products:
                return self.products[value][1]
        return NONE

    def moving_part(self, total: Sum) -> Sum:
        return Sum({key: total.terms[key] for key in total.terms if not self.is_fixed(key)}, 0)

    def index(self, value: Value) -> Sum | None:
        """A value as a sum, if its stride is small, or one product is all of it that moves."""
        total = self.sum_of(value)
        if total is None or not -SMALL < self.stride(total) < SMALL:
            return None
        if self.unit(total) is NONE:
            return total
        return total if len(self.moving_part(total).terms) == abs(self.stride(total)) == 1 else None

    def narrow_part(self, value: Value) -> Value:
        """The 32-bit value that the loop extends to make this one, or else NONE."""
        inst = self.ssa.definition(value)
        extends = (inst.op is ops.CONV or inst.op is ops.CONVU) and inst.type is I32
        return inst.a if extends and value.type is I64 and not self.is_fixed(value) else NONE

    def distance(self, index: Value, other: Value) -> i64:
        """How far beyond one extended 32-bit index another is, if that is fixed, or else 0."""
        first, second = self.narrow_part(index), self.narrow_part(other)
        if first is NONE or second is NONE:
            return 0
        gap = _combined(self.sum_of(second), -1, self.sum_of(first))
        return 0 if gap is None or gap.terms else gap.offset

    def sum_of(self, value: Value, depth: i64 = DEEPEST) -> Sum | None:
        """A 64-bit sum has no 32-bit term but the main counter, which it takes not to wrap."""
        if value.constant:
            return Sum({}, value.bits) if -SMALL < value.bits < SMALL else None
        if self.is_fixed(value) or self.step(value):
            return Sum({value: 1}, 0)
        inst = self.ssa.definition(value)
        op = inst.op
        if not depth or inst.type.family != INTEGER:
            return None
        adds = op is ops.ADD or op is ops.ADDO
        if adds or op is ops.SUB or op is ops.SUBO:
            first = self.sum_of(inst.a, depth - 1)
            second = None if first is None else self.sum_of(inst.b, depth - 1)
            return _combined(first, 1 if adds else -1, second)
        if op is ops.CONV and self.main is not None and inst.a is self.main.dst:
            return Sum({inst.a: 1}, 0) if inst.type is I32 and value.type is I64 else None
        if op is ops.MUL and not inst.b.constant:
            return self._product(inst, depth)
        factor: i64 = -1 if op is ops.NEG else 0
        if op is ops.MUL and inst.b.constant and -SMALL < inst.b.bits < SMALL:
            factor = inst.b.bits
        elif op is ops.SHL and inst.b.constant and 0 < inst.b.bits < 16:
            factor = 1 << inst.b.bits
        return _combined(Sum({}, 0), factor, self.sum_of(inst.a, depth - 1)) if factor else None

    def _product(self, inst: Inst, depth: i64) -> Sum | None:
        moving, fixed = (inst.a, inst.b) if self.is_fixed(inst.b) else (inst.b, inst.a)
        total = self.sum_of(moving, depth - 1) if self.is_fixed(fixed) else None
        if total is None or abs(self.stride(total)) != 1 or self.unit(total) is not NONE:
            return None
        self.products[inst.dst] = total, fixed
        return Sum({inst.dst: 1}, 0)
