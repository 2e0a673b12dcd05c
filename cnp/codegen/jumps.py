"""Lowers the edges between blocks: fall-through, branches, switches, and the polls on loops."""

from __future__ import annotations

from cnp.codegen.emitter import Emitter
from cnp.codegen.forms import IMMEDIATE, NEGATED, Form, on_condition
from cnp.codegen.linker import COLD, HOT, Label
from cnp.codegen.liveness import Liveness
from cnp.codegen.loops import LoopPlanner
from cnp.codegen.registers import Placement, Registers
from cnp.ir.flow import innermost_loop, is_innermost
from cnp.ir.nodes import NONE, Block, Function, Inst
from cnp.ir.ops import BRANCH, GEU
from cnp.ir.types import FLOAT
from cnp.prelude import Final, final, i64, mypyc_attr

# The countdown falls by one for this many instructions, so it wraps after about 260,000.
_WORK_PER_COUNT: Final = 4
# A function that calls nothing and is shorter than this leaves the counting to its caller.
_UNCOUNTED_WORK: Final = 64
# A longer way through a function that calls is counted at its end too.
_UNCOUNTED_RETURN: Final = 128
# 1,024 calls of C functions use up the countdown. After a slow one, an alarm brings the poll on.
_FOREIGN_COUNT: Final = 64


@final
@mypyc_attr(acyclic=True)
class Arrival(Label):
    """How a block is entered. `work` is the longest way there from the function's entry."""

    placement: Placement | None = None
    work: i64 = 0


@final
@mypyc_attr(acyclic=True)
class Jumps:
    def __init__(
        self,
        emitter: Emitter,
        function: Function,
        registers: Registers,
        liveness: Liveness,
        polls: bool,
    ) -> None:
        self._emitter: Final = emitter
        self._linker: Final = emitter.linker
        self._function: Final = function
        self._registers: Final = registers
        self._liveness: Final = liveness
        self._polls = polls
        self._arrivals: Final = [Arrival() for _ in function.blocks]
        self._block = function.blocks[0]
        self._work: i64 = 0

    def begin_function(self) -> None:
        self._linker.mark(self._function.symbol.position)
        self._linker.switch(HOT)

    def poll_on_entry(self, calls: bool) -> None:
        last = self._function.blocks[-1]
        work = last.mark + len(last.insts)
        if self._polls and (calls or work > _UNCOUNTED_WORK):
            self._emitter.poll_in_passing(work // _WORK_PER_COUNT + 1, self._registers.occupied)

    def poll_on_exit(self, calls: bool) -> None:
        """A deep recursion may do all its work on the way back, where it enters nothing."""
        if self._polls and calls and self._work > _UNCOUNTED_RETURN:
            self._emitter.poll_in_passing(self._work // _WORK_PER_COUNT, self._registers.occupied)

    def poll_after_foreign(self) -> None:
        if self._polls:
            self._emitter.poll_in_passing(_FOREIGN_COUNT, self._registers.occupied, True)

    def begin_block(self, block: Block) -> None:
        linker, registers, arrival = self._linker, self._registers, self._arrivals[block.index]
        self._block = block
        self._work = arrival.work + len(block.insts)
        if linker.section != (COLD if block.cold else HOT):
            linker.switch(COLD if block.cold else HOT)
        if block.loop_end >= 0 and not block.cold and is_innermost(self._function, block):
            self._emitter.align_loop()
        linker.bind(arrival)
        if block.name:
            linker.name_place(block.name)
        if arrival.placement is not None:
            registers.adopt(arrival.placement)
            if block.loop_end < 0:
                arrival.placement = None
        elif block.index:
            registers.forget(registers.occupied & ~registers.live_into(block, registers.occupied))

    def _is_plain(self, target: Block) -> bool:
        """Whether an edge needs no code. The first into a block fixes its placement."""
        registers, arrival = self._registers, self._arrivals[target.index]
        polls = self._polls and target.index <= self._block.index
        if target.index > self._block.index:
            arrival.work = max(arrival.work, self._work)
        placement = arrival.placement
        if placement is None:
            if target.loop_end >= 0:
                end = self._liveness.loop_end(target)
                planner = LoopPlanner(self._emitter.backend, registers, target, end)
                placement = arrival.placement = planner.plan(self._function.blocks)
            else:
                if target.index != self._block.index + 1 or len(target.predecessors) > 1:
                    loop = innermost_loop(target)
                    end = 0 if loop is None else self._liveness.loop_end(loop)
                    arrival.placement = registers.snapshot(target, end)
                return True
        return registers.matches(placement, target) and not polls

    def _cross(self, target: Block, plain: bool, may_fall: bool) -> None:
        """Writes an edge's code, and the jump unless it `may_fall` into its target."""
        arrival = self._arrivals[target.index]
        if not plain:
            placement = arrival.placement
            assert placement is not None
            self._registers.conform(placement, target)
            if self._polls and target.index <= self._block.index:
                work = max(self._work - arrival.work, 0)
                self._emitter.poll(work // _WORK_PER_COUNT + 1, placement.taken, arrival)
        if not (may_fall and self._follows(target)):
            self._emitter.jump(arrival)

    def _follows(self, target: Block) -> bool:
        """Whether a block's code lies next in this section."""
        block, index = self._block, self._block.index + 1
        while index < target.index and self._function.blocks[index].cold != block.cold:
            index += 1
        return index == target.index and target.cold == block.cold

    def _way_to(self, target: Block, plain: bool) -> Label:
        """A label that leads to a block: its own, or a stub's with the edge's code."""
        if plain:
            return self._arrivals[target.index]
        stub = Label()
        section = self._linker.start_stub(stub)
        self._cross(target, False, False)
        self._linker.resume(section)
        return stub

    def jump(self, target: Block) -> None:
        self._cross(target, self._is_plain(target), True)

    def branch(self, inst: Inst, block: Block, form: Form, dst: i64, a: i64, b: i64) -> None:
        taken, other = block.successors[0], block.successors[1]
        taken_plain, other_plain = self._is_plain(taken), self._is_plain(other)
        # The edge that is written in line should be the one back, or else the one that falls.
        if other.index <= block.index:
            if taken.index > block.index and not other_plain and not taken.cold:
                self._close_loop(inst, form, dst, a, b, other, taken, taken_plain)
                return
        elif taken.index <= block.index and not taken_plain and not other.cold:
            opposite = self._opposite(inst)
            if opposite is not None:
                self._close_loop(inst, opposite, dst, a, b, taken, other, other_plain)
                return
        elif self._follows(taken) or (other.cold and not taken.cold):
            opposite = self._opposite(inst)
            if opposite is not None:
                form, taken, other = opposite, other, taken
                taken_plain, other_plain = other_plain, taken_plain
        form.emit(self._linker, dst, a, b, 0, 0, inst.imm, self._way_to(taken, taken_plain))
        self._cross(other, other_plain, True)

    def _close_loop(
        self, inst: Inst, form: Form, dst: i64, a: i64, b: i64, top: Block, out: Block, plain: bool
    ) -> None:
        """The form jumps to `out`, whose edge may be `plain`, or falls into the way back."""
        onward, direct = Label(), plain and not self._follows(out)
        label = self._arrivals[out.index] if direct else onward
        form.emit(self._linker, dst, a, b, 0, 0, inst.imm, label)
        self._cross(top, False, False)
        self._linker.bind(onward)
        if not direct:
            self._cross(out, plain, True)

    def _opposite(self, inst: Inst) -> Form | None:
        if inst.op is not BRANCH:
            return None
        if inst.type.family == FLOAT:
            details = on_condition(inst.condition) | NEGATED
        else:
            details = on_condition(inst.condition.negated) | (IMMEDIATE if inst.b is NONE else 0)
        return self._emitter.backend.find(BRANCH, inst.type, details, inst.imm)

    def switch(self, inst: Inst, block: Block, index: i64) -> None:
        labels = [self._way_to(target, self._is_plain(target)) for target in block.successors]
        cases, table = inst.table or [], Label()
        self._emitter.branch(index, GEU, len(cases), labels[0])
        self._linker.jump_table(table, [labels[number] for number in cases])
        self._emitter.form("jump_table", index, table)
