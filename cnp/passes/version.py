"""Checks a counted loop's indices once, ahead of it, from its first turn and its last.

Where they all fit, the loop runs without those guards, on 64-bit counters, and with the fixed part
of each address worked out before. Otherwise a cold copy runs as written, and traps in its place.
"""

from __future__ import annotations

from cnp.ir import ops
from cnp.ir.division import Divider
from cnp.ir.nodes import NO_VALUES, NONE, Block, Inst, Value
from cnp.ir.ops import Condition, Op
from cnp.ir.types import I64
from cnp.passes.algebra import append_reduced, reduce_condition
from cnp.passes.counters import Sum, count_what_is_tested, is_inner_loop, sole_term
from cnp.passes.dead import drop_dead_code
from cnp.passes.fences import Fence
from cnp.passes.flatten import flatten
from cnp.passes.form import Ssa, likeliest_hot
from cnp.passes.memory import is_machine_scale
from cnp.passes.ranges import EQUAL, GREATER, LESS, Ranges
from cnp.passes.simplify import simplify
from cnp.passes.spans import FAR, Plan, Span, is_indexed
from cnp.passes.twin import join_twins
from cnp.prelude import Final, final, i64

MOST_LOOPS: Final = 24
MOST_BLOCKS: Final = 64
LONGEST_LOOP: Final = 200


def version_loops(ssa: Ssa) -> bool:
    """Tells whether any loop changed."""
    if not (ssa.has_checks or ssa.has_accesses) or not ssa.has_loops or not ssa.reducible:
        return False
    headers = [block for block in ssa.function.blocks if _is_fit(ssa, block)]
    if not headers:
        return False
    ranges = Ranges(ssa)
    headers = likeliest_hot(headers, MOST_LOOPS)
    for header in headers:
        count_what_is_tested(ssa, header)
    plans = [Plan(ssa, ranges, header) for header in headers]
    plans = [plan for plan in plans if plan.survey()]
    if plans:
        for plan in plans:
            _Writer(plan).write()
        join_twins(ssa, [plan.twin for plan in plans])
        if any(inst.op is ops.BRANCH for plan in plans for inst in plan.dropped):
            simplify(ssa)
            ssa.refresh()
            flatten(ssa)
        drop_dead_code(ssa)
    return len(plans) > 0


def _is_fit(ssa: Ssa, header: Block) -> bool:
    if header.loop_end < 0 or not is_inner_loop(ssa, header, MOST_BLOCKS, LONGEST_LOOP):
        return False
    for index in range(header.index, header.loop_end + 1):
        for inst in ssa.function.blocks[index].insts:
            if inst.op is ops.GUARD or (is_indexed(inst) and ssa.definition(inst.b).a.id >= 0):
                return True
    return False


@final
class _Writer:
    """entry -> a block for each check -> loop, or any check -> the cold copy."""

    def __init__(self, plan: Plan) -> None:
        self.plan: Final = plan
        self.ssa: Final = plan.ssa
        self.counters = plan.counters
        self.block = plan.header.predecessors[0]
        self.position = self.block.insts[-1].position
        self.slow: Block | None = None
        self.computed: Final[dict[tuple[object, Value, Value], Value]] = {}
        # New 64-bit counters: the terms that each stands for, its PHI, and its step.
        self.added: Final[list[tuple[dict[Value, int], Inst, Value]]] = []
        # How many turns follow the first, and the furthest that the main counter may go.
        self.turns = self.bound = NONE
        self.zero: Final = self._constant(0)

    def write(self) -> None:
        plan, header = self.plan, self.plan.header
        leaving = self.block.insts.pop()
        main = self.counters.main
        assert main is not None
        if plan.spans or main.type is not I64:
            self._check_turns(main)
        for span in plan.spans:
            self._check(span, main)
        for access, index in plan.accesses:
            self._rebase(access, index)
        for block in plan.twin.blocks:
            if block.insts[-1] in plan.dropped:
                self.ssa.jump(block, block.successors[1 if block.successors[0].cold else 0])
            block.insts = [inst for inst in block.insts if inst not in plan.dropped]
        for terms, phi, step in self.added:
            self._install(terms, phi, step)
        self.block.insts.append(leaving)
        self.block.successors = [header]
        header.predecessors[0] = self.block

    def _constant(self, number: int) -> Value:
        return self.ssa.function.constant(I64, number)

    def _compute(self, op: Op, a: Value, b: Value) -> Value:
        value = self.computed.get((op, a, b))
        if value is None:
            inst = Inst(op, a.type, self.position, self.ssa.variable(I64), a, b)
            value = self.computed[op, a, b] = append_reduced(self.ssa, self.block, inst)
        return value

    def _plus(self, total: Value, factor: int, value: Value) -> Value:
        if value is self.zero:
            return total
        value = self._extended(value)
        if abs(factor) != 1:
            value = self._compute(ops.MUL, value, self._constant(abs(factor)))
        if total is self.zero and factor > 0:
            return value
        return self._compute(ops.ADD if factor > 0 else ops.SUB, total, value)

    def _extended(self, value: Value) -> Value:
        return value if value.type is I64 else self._compute(ops.CONV, value, NONE)

    def _refuse(self, a: Value, condition: Condition, b: Value) -> None:
        """Goes to the cold copy where a comparison holds."""
        branch = Inst(ops.BRANCH, I64, self.position, NONE, a, b)
        branch.condition = condition
        if (condition, a, b) not in self.computed and reduce_condition(self.ssa, branch) != 0:
            self.computed[condition, a, b] = NONE
            onward = Block()
            self.slow = self.slow or self.plan.twin.copy()
            self.block.insts.append(branch)
            self.block.successors = [self.slow, onward]
            self.ssa.function.blocks.append(onward)
            self.block = onward

    def _start(self, counter: Value) -> Value:
        return self._extended(self.ssa.definition(counter).args[0])

    def _check_turns(self, main: Inst) -> None:
        """Where an index moves by one, checking its ends shows too that the turns are few."""
        counters = self.counters
        step, limit = counters.step(main.dst), self._extended(counters.limit)
        sign: i64 = 1 if step > 0 else -1
        if counters.inclusive or step != sign:
            self._refuse(limit, ops.GT if step > 0 else ops.LT, self._constant(sign * FAR))
        self.bound = limit if counters.inclusive else self._plus(limit, -sign, self._constant(1))
        start = self._start(main.dst)
        far, near = (self.bound, start) if step > 0 else (start, self.bound)
        self.turns = self._plus(far, -1, near)
        moving = [span for span in self.plan.spans if span.stride]
        # A wide index may be checked against a number past 2**63, which a 32-bit counter outruns.
        shown = any(s.length is not NONE and (s.narrow or main.type is I64) for s in moving)
        if step != sign or not shown or not all(span.moves_by_one() for span in moving):
            self._refuse(self.turns, ops.GTU, self._constant(FAR))
        if step != sign:
            dst, divisor = self.ssa.variable(I64), self._constant(step * sign)
            division = Inst(ops.DIVU, I64, self.position, dst, self.turns, divisor)
            for inst in Divider(self.ssa.function).expand(division, True):
                self.ssa.append(self.block, inst)
            self.turns, self.bound = dst, NONE

    def _at(self, terms: dict[Value, int], offset: i64, turn: Value) -> Value:
        """A sum after some number of turns."""
        total, main = self.zero, self.counters.main
        at_bound = turn is self.turns and self.bound is not NONE
        for value, factor in terms.items():
            step = self.counters.step(value)
            if value in self.counters.products:
                inner, unit = self.counters.products[value]
                value = self._at(inner.terms, inner.offset, turn)
                value = self._compute(ops.MUL, value, self._extended(unit))
            elif at_bound and main is not None and value is main.dst:
                value = self.bound
            elif step:
                value = self._plus(self._start(value), step, turn)
            total = self._plus(total, factor, value)
        return self._offset(total, offset)

    def _offset(self, value: Value, offset: i64) -> Value:
        return self._compute(ops.ADD, value, self._constant(offset)) if offset else value

    def _turns_within(self, fences: list[Fence], main: Inst) -> tuple[Value, Value]:
        """The first turn and the last that pass some tests. If none does, they may be anything."""
        start = first = self._start(main.dst)
        last = self.bound
        self._refuse(first, ops.LT, self._constant(-FAR))
        self._refuse(first, ops.GT, self._constant(FAR))
        self._refuse(last, ops.GT, self._constant(FAR))
        for offset, order, bound in fences:
            bound, strict = self._extended(bound), 0 if order & EQUAL else 1
            if order == LESS | GREATER:
                # A COMPARE's condition is NE unless it is set.
                stays = self._compute(ops.COMPARE, self._offset(first, offset), bound)
                first = self._plus(self._offset(first, 1), -1, stays)
                stays = self._compute(ops.COMPARE, self._offset(last, offset), bound)
                last = self._plus(self._offset(last, -1), 1, stays)
            if not order & LESS:
                first = self._compute(ops.MAX, self._offset(first, offset - strict), bound)
                first = self._offset(first, strict - offset)
            if not order & GREATER:
                last = self._compute(ops.MIN, self._offset(last, offset + strict), bound)
                last = self._offset(last, -strict - offset)
        return self._plus(first, -1, start), self._plus(last, -1, start)

    def _check(self, span: Span, main: Inst) -> None:
        first, last = self.zero, self.turns
        if span.fences:
            first, last = self._turns_within(span.fences, main)
        lowest = self._at(span.terms, span.low, last if span.stride < 0 else first)
        highest = self._at(span.terms, span.high, last if span.stride > 0 else first)
        if span.unit is not NONE:
            self._refuse(self._extended(span.unit), ops.GTU, self._constant(FAR))
        if span.length is NONE:
            self._refuse(lowest, ops.LT, self._constant(-FAR))
            self._refuse(highest, ops.GT, self._constant(FAR))
            return
        if not lowest.constant or lowest.bits:
            self._refuse(lowest, ops.GTU, highest)
        self._refuse(highest, ops.GEU, span.length)
        if span.narrow:
            self._refuse(highest, ops.GTU, self._constant(FAR))

    def _rebase(self, access: Inst, index: Sum) -> None:
        """Leaves an access one counter for its index, if any."""
        moving = self.counters.moving_part(index)
        fixed = {key: index.terms[key] for key in index.terms if key not in moving.terms}
        access.a = self._plus(access.a, access.scale, self._at(fixed, 0, self.zero))
        access.imm += access.scale * index.offset
        if len(moving.terms) == 1 and self.counters.unit(moving) is NONE:
            [(counter, factor)] = moving.terms.items()
            if is_machine_scale(access.scale * factor):
                moving, access.scale = Sum({counter: 1}, 0), access.scale * factor
        if moving.terms:
            access.b = self._counter(moving)
        else:
            access.b, access.scale = NONE, 0

    def _counter(self, total: Sum) -> Value:
        """A PHI of 64 bits that has a sum's value on each turn."""
        plain = sole_term(total.terms)
        if plain.type is I64 and self.counters.step(plain):
            return plain
        for terms, phi, _ in self.added:
            if terms == total.terms:
                return phi.dst
        phi = Inst(ops.PHI, I64, self.position, self.ssa.variable(I64), NONE, NONE)
        phi.args = [self._at(total.terms, 0, self.zero), self.ssa.variable(I64)]
        step, unit = self._constant(self.counters.stride(total)), self.counters.unit(total)
        if unit is not NONE:
            step = self._compute(ops.MUL, self._extended(unit), step)
        self.added.append((total.terms, phi, step))
        return phi.dst

    def _install(self, terms: dict[Value, int], phi: Inst, step: Value) -> None:
        """A 32-bit counter becomes the low half of the new one that stands for it."""
        ssa, header = self.ssa, self.plan.header
        latch, old = header.predecessors[1], ssa.definition(sole_term(terms))
        test = latch.insts[-1]
        latch.insts.insert(-1, Inst(ops.ADD, I64, test.position, phi.args[1], phi.dst, step))
        ssa.define(latch.insts[-2], latch)
        header.insts.insert(0, phi)
        ssa.define(phi, header)
        if old is self.counters.main:
            limit, tested = self._extended(self.counters.limit), phi.args[1]
            test.a, test.b = (tested, limit) if test.a is old.args[1] else (limit, tested)
            test.type = I64
        if old.op is ops.PHI:
            header.insts.remove(old)
            old.op, old.type, old.a, old.args = ops.CONV, I64, phi.dst, NO_VALUES
            header.insts.insert(sum(inst.op is ops.PHI for inst in header.insts), old)
