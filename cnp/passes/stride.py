"""Puts a loop that takes four turns at a time ahead of each tiny counted loop.

The four need one test of the counter, and their bounds checks merge. The old loop takes any
turns that are left.
"""

from __future__ import annotations

from cnp.ir import ops
from cnp.ir.nodes import NONE, Block, Inst, Value
from cnp.ir.types import VECTOR
from cnp.passes.algebra import append_reduced, reduce_condition
from cnp.passes.counters import SMALL, Counters, is_inner_loop, may_leave_early
from cnp.passes.dead import drop_dead_code
from cnp.passes.form import (
    Ssa,
    duplicate,
    forget_replacements,
    forwarder,
    joins_two_arms,
    jump,
    likeliest_hot,
    rename_sources,
    renamed,
)
from cnp.passes.memory import fold_address
from cnp.passes.twin import Twin, join_twins
from cnp.prelude import Final, final, i64

TURNS: Final = 4
MOST_LOOPS: Final = 6
MOST_BLOCKS: Final = 5
LONGEST_LOOP: Final = 15


def take_longer_strides(ssa: Ssa) -> bool:
    """Tells whether any loop changed."""
    if not ssa.has_loops or not ssa.reducible:
        return False
    headers = [block for block in ssa.function.blocks if _is_fit(ssa, block)]
    twins = [Twin(ssa, header) for header in likeliest_hot(headers, MOST_LOOPS)]
    twins = [twin for twin in twins if twin.find_join()]
    if twins:
        for twin in twins:
            _Strider(ssa, twin).write()
        join_twins(ssa, twins)
        drop_dead_code(ssa)
    return len(twins) > 0


def _is_fit(ssa: Ssa, header: Block) -> bool:
    if header.loop_end < 0 or not is_inner_loop(ssa, header, MOST_BLOCKS, LONGEST_LOOP):
        return False
    # A loop gains most where offsets take the place of additions, or names that of copies.
    gains = False
    for index in range(header.index, header.loop_end + 1):
        block = ssa.function.blocks[index]
        if block is not header and (joins_two_arms(block) or _swaps(block, header)):
            return False
        for inst in block.insts:
            if (inst.dst.type.family | inst.c.type.family) & VECTOR:
                return False
            if inst.op is ops.LOAD or inst.op is ops.STORE:
                gains = True
            elif inst.op is ops.PHI and block is header and ssa.home(inst.args[1]) is header:
                gains = gains or ssa.definition(inst.args[1]).op is ops.PHI
    if not gains or may_leave_early(ssa, header):
        return False
    counters = Counters(ssa, header)
    if counters.main is None or counters.unsigned:
        return False
    # A limit that an outer loop keeps loading is the end of one row or list, which is seldom long.
    limit, outer = counters.limit, header.loop
    if ssa.definition(limit).op is ops.CONV:
        limit = ssa.definition(limit).a
    loaded = ssa.definition(limit).op is ops.LOAD
    return not loaded or outer is None or ssa.defined_at(limit) < outer.index


def _swaps(block: Block, header: Block) -> bool:
    """A sort's exchange is hard to predict, and harder with four copies of its branch."""
    stores: i64 = 0
    for inst in block.insts:
        stores += 1 if inst.op is ops.STORE else 0
    return stores > 1 and block is not header.predecessors[1]


@final
class _Strider:
    """entry -> wary -> before -> four turns -> after -> join -> loop.

    Entry or wary may go straight to the join, and `after` to where the loop ends.
    """

    def __init__(self, ssa: Ssa, twin: Twin) -> None:
        header = twin.header
        self.twin: Final = twin
        self.ssa: Final = ssa
        self.header: Final = header
        self.counters: Final = Counters(ssa, header)
        self.originals: Final = ssa.function.blocks[header.index : header.loop_end + 1]
        self.phis: Final = [inst for inst in header.insts if inst.op is ops.PHI]
        self.position: Final = header.predecessors[1].insts[-1].position
        # What each turn adds to a value, for those where that is fixed.
        self.strides: Final[dict[Value, Value]] = {}
        self.block = Block()

    def write(self) -> None:
        ssa, header, first, counter = self.ssa, self.header, self.block, self.counters.main
        assert counter is not None
        entry, wary, before, join = header.predecessors[0], Block(), forwarder(header), Block()
        before.successors[0] = first
        leaving, after = entry.insts.pop(), Block()
        end, reach = self.counters.limit, (TURNS - 1) * self.counters.step(counter.dst)
        if self.counters.inclusive:
            reach -= 1 if reach > 0 else -1
        limit = self._compute(entry, ops.ADD, end, ssa.function.constant(end.type, -reach))
        start = counter.args[0]
        for phi in self.phis:
            # A constant would be copied afresh on each of three edges.
            if phi.args[0].constant:
                type_ = phi.args[0].type
                copy = Inst(ops.MOV, type_, self.position, ssa.variable(type_), phi.args[0], NONE)
                phi.args[0] = ssa.append(entry, copy)
        if start.constant and abs(start.bits) < SMALL:
            least = ssa.function.constant(end.type, start.bits + reach)
            self._test(entry, end, -reach, least, wary, join)
            wary.insts, wary.successors = [jump(self.position)], [before]
        else:
            self._test(entry, start, reach, limit, wary, join)
            # Only a loop that seems long pays for finding that its nearer limit has wrapped.
            self._test(wary, limit, reach, end, before, join)
        heads = [self._phi(first, [phi.args[0], NONE]) for phi in self.phis]
        values = [head.dst for head in heads]
        for phi in self.phis:
            if self.counters.step(phi.dst):
                self.strides[phi.dst] = ssa.definition(phi.args[1]).b
        for turn in range(TURNS):
            values = self._write_turn(values, turn)
        self._test(self.block, values[self.phis.index(counter)], reach, limit, first, after)
        self._finish(after, join)
        first.predecessors, join.predecessors = [before, self.block], [entry, wary, after]
        for phi, head, value in zip(self.phis, heads, values, strict=True):
            head.args[1] = value
            phi.args[0] = self._phi(join, [phi.args[0], phi.args[0], value]).dst
        join.insts.append(leaving)
        join.successors.append(header)
        header.predecessors[0] = join
        for block in self.originals:
            forget_replacements(block.insts)
        ssa.function.blocks += [wary, before, first, after, join]
        ssa.leftovers.add(header)

    def _finish(self, after: Block, join: Block) -> None:
        """Gives a block the loop's own test, on the values of the fourth turn."""
        twin, latch = self.twin, self.header.predecessors[1]
        twin.copies[latch] = after
        for block in self.originals:
            for inst in block.insts:
                if inst.dst.id >= 0:
                    twin.values[inst.dst] = self._own(renamed(inst.dst), after)
        after.insts.append(duplicate(latch.insts[-1]))
        rename_sources(after.insts[-1])
        for successor in latch.successors:
            after.successors.append(join if successor is self.header else successor)
            if successor in twin.exits:
                twin.add_edge(latch, successor)

    def _own(self, value: Value, block: Block) -> Value:
        """A PHI may have a value from before the loop, which another pair may have to merge."""
        if value.constant or self.ssa.home(value).index < 0:
            return value
        copy = Inst(ops.MOV, value.type, self.position, self.ssa.variable(value.type), value, NONE)
        return self.ssa.append(block, copy)

    def _compute(self, block: Block, op: ops.Op, a: Value, b: Value) -> Value:
        inst = Inst(op, a.type, self.position, self.ssa.variable(a.type), a, b)
        return append_reduced(self.ssa, block, inst)

    def _phi(self, block: Block, args: list[Value]) -> Inst:
        phi = self.ssa.phi(block, self.ssa.variable(args[0].type), args, self.position)
        block.insts.append(phi)
        return phi

    def _test(
        self, block: Block, value: Value, way: i64, end: Value, yes: Block, no: Block
    ) -> None:
        """Whether a value that goes up or down is short of an end."""
        branch = Inst(ops.BRANCH, value.type, self.position, NONE, value, end)
        branch.condition = ops.GE if way > 0 else ops.LE
        block.insts.append(branch)
        block.successors = [no, yes]
        if value.constant and reduce_condition(self.ssa, branch) == 0:
            self.ssa.jump(block, yes)

    def _write_turn(self, values: list[Value], turn: i64) -> list[Value]:
        """Given the PHIs' values on this turn, returns those on the next."""
        header, latch = self.header, self.header.predecessors[1]
        for phi, value in zip(self.phis, values, strict=True):
            phi.dst.replacement = value
        copies = {block: self.block if block is header else Block() for block in self.originals}
        for block, copy in copies.items():
            self.block, start = copy, len(self.phis) if block is header else 0
            for inst in block.insts[start : -1 if block is latch else len(block.insts)]:
                self._copy(inst, turn, block is header or block is latch)
            if block is not header:
                copy.predecessors = [copies[each] for each in block.predecessors]
                copy.cold = block.cold
                self.ssa.function.blocks.append(copy)
            if block is not latch:
                copy.successors = [copies.get(each, each) for each in block.successors]
        self.block = copies[latch]
        return [renamed(phi.args[1]) for phi in self.phis]

    def _copy(self, original: Inst, turn: i64, always_runs: bool) -> None:
        if turn == 0 and always_runs:
            self._note_stride(original)
        elif original.dst in self.strides:
            before, stride = renamed(original.dst), self.strides[original.dst]
            original.dst.replacement = self._compute(self.block, ops.ADD, before, stride)
            return
        inst = duplicate(original)
        rename_sources(inst)
        if inst.op is ops.LOAD or inst.op is ops.STORE:
            fold_address(self.ssa, inst)
        if inst.dst.id >= 0:
            inst.dst = original.dst.replacement = self.ssa.variable(inst.dst.type)
        self.ssa.append(self.block, inst)

    def _note_stride(self, inst: Inst) -> None:
        """A value with a stride is one addition from the turn before, even if it is a product."""
        for varying, fixed in ((inst.a, inst.b), (inst.b, inst.a)):
            stride = self.strides.get(varying)
            if stride is None or not self.counters.is_fixed(fixed):
                continue
            if inst.op is ops.ADD:
                self.strides[inst.dst] = stride
            elif inst.op is ops.MUL and stride.constant and stride.bits == 1:
                self.strides[inst.dst] = fixed
