"""Finds the indices of a counted loop that its first turn and its last can vouch for."""

from __future__ import annotations

from cnp.ir import ops
from cnp.ir.nodes import NONE, Block, Inst, Value
from cnp.ir.ops import Condition
from cnp.ir.types import I64
from cnp.passes.counters import SMALL, Counters, Sum
from cnp.passes.fences import NO_FENCES, Fence, fences_around, tests_counters
from cnp.passes.form import Ssa
from cnp.passes.memory import SMALL_OFFSET, is_machine_scale
from cnp.passes.ranges import Ranges
from cnp.passes.twin import Twin
from cnp.prelude import Final, final, i64

MOST_SPANS: Final = 12
# A copy is worth making if it saves one instruction in this many.
WORTHWHILE: Final = 12
# Turns, 32-bit indices and some limits must be below this, so that nothing wraps.
FAR: Final = (1 << 31) - SMALL


def is_indexed(inst: Inst) -> bool:
    return inst.b.id >= 0 and (inst.op is ops.LOAD or inst.op is ops.STORE)


@final
class Span:
    """Indices that must be below `length`: `terms` plus an offset from `low` to `high`.

    With a length of NONE, they need only fit in 32 bits. Turns outside the `fences` do not count.
    """

    def __init__(self, counters: Counters, index: Sum, length: Value, fences: list[Fence]) -> None:
        self.terms: Final = index.terms
        self.unit: Final = counters.unit(index)
        self.low = self.high = index.offset
        self.length: Final = length
        self.stride = counters.stride(index)
        self.narrow = False
        self.fences: Final = fences

    def moves_by_one(self) -> bool:
        is_plain = self.unit is NONE and self.low == self.high and not self.fences
        return is_plain and abs(self.stride) == 1


@final
class Plan:
    def __init__(self, ssa: Ssa, ranges: Ranges, header: Block) -> None:
        self.ssa: Final = ssa
        self.ranges: Final = ranges
        self.header: Final = header
        self.counters = Counters(ssa, header)
        self.twin: Final = Twin(ssa, header)
        self.spans: list[Span] = []
        # Those around the block in hand, and the indices that are known to fit only there.
        self.fences = NO_FENCES
        self.checked_here: Final[dict[Value, Sum]] = {}
        self.dropped: Final[set[Inst]] = set()
        self.checked: Final[dict[Value, Sum]] = {}
        # The indices that must be worked out in any case, for a guard that stays.
        self.guarded: Final[set[Value]] = set()
        self.accesses: Final[list[tuple[Inst, Sum]]] = []

    def survey(self) -> bool:
        """An index under a test of the counters, as in `if i > 0: a[i - 1]`, needs that test."""
        if self.counters.main is None:
            return False
        size: i64 = 0
        saved: i64 = 0
        # Up to this block's number, the way through the loop depends on such a test.
        fenced: i64 = -1
        unfenced: list[Block] = []
        for block in self.twin.blocks:
            size += len(block.insts)
            self.checked_here.clear()
            if block.index >= fenced:
                unfenced.append(block)
            self.fences = fences_around(self.counters, block, unfenced)
            for inst in block.insts:
                if inst.op is ops.GUARD and not block.cold:
                    if block.index >= fenced or self.fences or self.counters.is_fixed(inst.a):
                        saved += self._drop(inst, inst.condition)
                    if inst not in self.dropped:
                        self.guarded.add(inst.a)
                elif is_indexed(inst):
                    saved += self._note_access(inst)
            if block.index >= fenced and not block.cold:
                saved += self._drop_branch(block)
            if block is self.twin.blocks[-1]:
                break
            if block.index < fenced or tests_counters(self.counters, block.insts[-1]):
                for successor in block.successors:
                    if not successor.cold:
                        fenced = max(fenced, successor.index)
        return saved * WORTHWHILE >= size and self.twin.find_join()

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
            if not self._cover(index, length, narrow is not NONE, self.fences):
                return 0
            (self.checked_here if self.fences else self.checked)[value] = index
            self.dropped.add(guard)
            return (1 if narrow is NONE else 2) + (0 if counters.step(value) else 1)
        most = self.ranges.table_index(value)
        if most < 0 or not self._cover(Sum({}, most), length, False, NO_FENCES):
            return 0
        self.dropped.add(guard)
        return 1

    def _cover(self, index: Sum, length: Value, narrow: bool, fences: list[Fence]) -> bool:
        spans = [each for each in self.spans if each.length is length and each.terms == index.terms]
        fences = fences if self.counters.stride(index) else NO_FENCES
        spans = [each for each in spans if each.fences == fences]
        if not spans:
            if len(self.spans) == MOST_SPANS:
                return False
            spans.append(Span(self.counters, index, length, fences))
            self.spans += spans
        span = spans[0]
        span.low, span.high = min(span.low, index.offset), max(span.high, index.offset)
        span.narrow = span.narrow or narrow
        return True

    def _note_access(self, access: Inst) -> i64:
        """Returns about how many instructions go, besides those that `_drop` has counted."""
        counters, value = self.counters, access.b
        if counters.is_fixed(value) or not counters.is_fixed(access.a):
            return 0
        if not is_machine_scale(access.scale) or not -SMALL_OFFSET < access.imm < SMALL_OFFSET:
            return 0
        saved: i64 = 0
        index = self.checked.get(value) or self.checked_here.get(value)
        if index is None:
            index, narrow = counters.index(value), counters.narrow_part(value)
            if index is None and narrow is not NONE and value not in self.guarded:
                index = counters.index(narrow)
                signed = self.ssa.definition(value).op is ops.CONV
                length = NONE if signed else self.ssa.function.constant(I64, FAR)
                if index is None or not self._cover(index, length, True, NO_FENCES):
                    return 0
            if index is None:
                return 0
            if value not in self.guarded and not counters.step(value):
                saved = 1 if narrow is NONE or counters.step(narrow) else 2
            self.checked[value] = index
        self.accesses.append((access, index))
        return saved
