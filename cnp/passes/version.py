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
from cnp.passes.counters import SMALL, Counters, Sum, is_inner_loop
from cnp.passes.dead import drop_dead_code
from cnp.passes.flatten import flatten
from cnp.passes.form import Ssa, likeliest_hot
from cnp.passes.memory import SMALL_OFFSET, is_machine_scale
from cnp.passes.ranges import Ranges
from cnp.passes.simplify import simplify
from cnp.passes.twin import Twin, join_twins
from cnp.prelude import Final, final, i64

MOST_LOOPS: Final = 24
MOST_BLOCKS: Final = 24
LONGEST_LOOP: Final = 200
MOST_SPANS: Final = 12
# A copy is worth making if it saves one instruction in this many.
WORTHWHILE: Final = 12
# Turns, 32-bit indices and some limits must be below this, so that nothing wraps.
FAR: Final = (1 << 31) - SMALL


def version_loops(ssa: Ssa) -> bool:
    """Tells whether any loop changed."""
    if not (ssa.has_checks or ssa.has_accesses) or not ssa.has_loops or not ssa.reducible:
        return False
    headers = [block for block in ssa.function.blocks if _is_fit(ssa, block)]
    if not headers:
        return False
    ranges = Ranges(ssa)
    plans = [_Plan(ssa, ranges, header) for header in likeliest_hot(headers, MOST_LOOPS)]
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
            if inst.op is ops.GUARD or (_is_indexed(inst) and ssa.definition(inst.b).a.id >= 0):
                return True
    return False


def _is_indexed(inst: Inst) -> bool:
    return inst.b.id >= 0 and (inst.op is ops.LOAD or inst.op is ops.STORE)


@final
class _Span:
    """Indices that must be below `length`: `terms` plus an offset from `low` to `high`.

    With a length of NONE, they need only fit in 32 bits.
    """

    def __init__(self, index: Sum, length: Value, stride: i64, unit: Value) -> None:
        self.terms: Final = index.terms
        self.unit: Final = unit
        self.low = self.high = index.offset
        self.length: Final = length
        self.stride = stride
        self.narrow = False

    def moves_by_one(self) -> bool:
        return abs(self.stride) == 1 and self.unit is NONE and self.low == self.high


@final
class _Plan:
    def __init__(self, ssa: Ssa, ranges: Ranges, header: Block) -> None:
        self.ssa: Final = ssa
        self.ranges: Final = ranges
        self.header: Final = header
        self.counters = Counters(ssa, header)
        self.twin: Final = Twin(ssa, header)
        self.spans: list[_Span] = []
        self.dropped: Final[set[Inst]] = set()
        self.checked: Final[dict[Value, Sum]] = {}
        # The indices that must be worked out in any case, for a guard that stays.
        self.guarded: Final[set[Value]] = set()
        self.accesses: Final[list[tuple[Inst, Sum]]] = []

    def survey(self) -> bool:
        """An index under a test of the counters, as in `if i > 0: a[i - 1]`, keeps its guard."""
        if self.counters.main is None:
            return False
        size: i64 = 0
        saved: i64 = 0
        # Up to this block's number, the way through the loop depends on such a test.
        fenced: i64 = -1
        for block in self.twin.blocks:
            size += len(block.insts)
            for inst in block.insts:
                if inst.op is ops.GUARD and not block.cold:
                    if block.index >= fenced or self.counters.is_fixed(inst.a):
                        saved += self._drop(inst, inst.condition)
                    if inst not in self.dropped:
                        self.guarded.add(inst.a)
                elif _is_indexed(inst):
                    saved += self._note_access(inst)
            if block.index >= fenced and not block.cold:
                saved += self._drop_branch(block)
            if block is self.twin.blocks[-1]:
                break
            if block.index < fenced or self._tests_counters(block.insts[-1]):
                for successor in block.successors:
                    if not successor.cold:
                        fenced = max(fenced, successor.index)
        return saved * WORTHWHILE >= size and self.twin.find_join()

    def _tests_counters(self, branch: Inst) -> bool:
        if branch.op is not ops.BRANCH:
            return False
        return self._moves_evenly(branch.a) or self._moves_evenly(branch.b)

    def _moves_evenly(self, value: Value) -> bool:
        return not self.counters.is_fixed(value) and self.counters.sum_of(value) is not None

    def _drop_branch(self, block: Block) -> i64:
        """A way to cold code is as good as a guard. Python's negative indices take one."""
        branch, successors = block.insts[-1], block.successors
        if branch.op is not ops.BRANCH or successors[0].cold == successors[1].cold:
            return 0
        if not all(block.index < each.index <= self.header.loop_end for each in successors):
            return 0
        fails = branch.condition.negated if successors[1].cold else branch.condition
        return self._drop(branch, fails)

    def _drop(self, guard: Inst, fails: Condition) -> i64:
        """Returns about how many instructions that saves."""
        counters, value, length = self.counters, guard.a, guard.b
        if fails is ops.LEU:
            value, length = length, value
        elif fails is not ops.GEU:
            return 0
        if guard.type is not I64 or not counters.is_fixed(length):
            return 0
        narrow = counters.narrow_part(value)
        index = counters.index(value if narrow is NONE else narrow)
        if index is not None:
            if not self._cover(index, length, narrow is not NONE):
                return 0
            self.checked[value] = index
            self.dropped.add(guard)
            return (1 if narrow is NONE else 2) + (0 if counters.step(value) else 1)
        most = self.ranges.table_index(value)
        if most < 0 or not self._cover(Sum({}, most), length, False):
            return 0
        self.dropped.add(guard)
        return 1

    def _cover(self, index: Sum, length: Value, narrow: bool) -> bool:
        spans = [each for each in self.spans if each.length is length and each.terms == index.terms]
        if not spans:
            if len(self.spans) == MOST_SPANS:
                return False
            stride, unit = self.counters.stride(index), self.counters.unit(index)
            spans.append(_Span(index, length, stride, unit))
            self.spans += spans
        span = spans[0]
        span.low, span.high = min(span.low, index.offset), max(span.high, index.offset)
        span.narrow = span.narrow or narrow
        return True

    def _note_access(self, access: Inst) -> i64:
        """Returns about how many instructions go, besides those that `_drop` has counted."""
        counters, value = self.counters, access.b
        if not counters.is_fixed(access.a) or not is_machine_scale(access.scale):
            return 0
        if not -SMALL_OFFSET < access.imm < SMALL_OFFSET:
            return 0
        saved: i64 = 0
        index = self.checked.get(value)
        if index is None:
            index, narrow = counters.index(value), counters.narrow_part(value)
            if index is None and narrow is not NONE and value not in self.guarded:
                index = counters.index(narrow)
                signed = self.ssa.definition(value).op is ops.CONV
                length = NONE if signed else self.ssa.function.constant(I64, FAR)
                if index is None or not self._cover(index, length, True):
                    return 0
            if index is None:
                return 0
            if value not in self.guarded and not counters.step(value):
                saved = 1 if narrow is NONE or counters.step(narrow) else 2
            self.checked[value] = index
        self.accesses.append((access, index))
        return saved


@final
class _Writer:
    """entry -> a block for each check -> loop, or any check -> the cold copy."""

    def __init__(self, plan: _Plan) -> None:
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
            self._check(span)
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

    def _at(self, terms: dict[Value, int], offset: i64, last: bool) -> Value:
        """A sum on the first turn or the last."""
        total, main = self.zero, self.counters.main
        for value, factor in terms.items():
            step = self.counters.step(value)
            if value in self.counters.products:
                inner, unit = self.counters.products[value]
                value = self._at(inner.terms, inner.offset, last)
                value = self._compute(ops.MUL, value, self._extended(unit))
            elif step and not last:
                value = self._start(value)
            elif step and self.bound is not NONE and main is not None and value is main.dst:
                value = self.bound
            elif step:
                value = self._plus(self._start(value), step, self.turns)
            total = self._plus(total, factor, value)
        return self._compute(ops.ADD, total, self._constant(offset)) if offset else total

    def _check(self, span: _Span) -> None:
        lowest = self._at(span.terms, span.low, span.stride < 0)
        highest = self._at(span.terms, span.high, span.stride > 0)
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
        access.a = self._plus(access.a, access.scale, self._at(fixed, 0, False))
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
        plain = _plain(total.terms)
        if plain.type is I64 and self.counters.step(plain):
            return plain
        for terms, phi, _ in self.added:
            if terms == total.terms:
                return phi.dst
        phi = Inst(ops.PHI, I64, self.position, self.ssa.variable(I64), NONE, NONE)
        phi.args = [self._at(total.terms, 0, False), self.ssa.variable(I64)]
        step, unit = self._constant(self.counters.stride(total)), self.counters.unit(total)
        if unit is not NONE:
            step = self._compute(ops.MUL, self._extended(unit), step)
        self.added.append((total.terms, phi, step))
        return phi.dst

    def _install(self, terms: dict[Value, int], phi: Inst, step: Value) -> None:
        """A 32-bit counter becomes the low half of the new one that stands for it."""
        ssa, header = self.ssa, self.plan.header
        latch, old = header.predecessors[1], ssa.definition(_plain(terms))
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


def _plain(terms: dict[Value, int]) -> Value:
    """The one value that terms amount to, or else NONE."""
    return next(iter(terms)) if list(terms.values()) == [1] else NONE
