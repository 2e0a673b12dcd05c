"""One walk down the dominator tree: folding, value numbering, known loads and dead branches."""

from __future__ import annotations

from cnp.ir import ops
from cnp.ir.meaning import arithmetic, overflows
from cnp.ir.nodes import NO_INSTS, NONE, Block, Inst, Value
from cnp.ir.types import INTEGER
from cnp.passes import memory
from cnp.passes.algebra import (
    exact_log2,
    reduce,
    reduce_condition,
    take_condition,
    tested_comparison,
)
from cnp.passes.effects import is_computation, may_write
from cnp.passes.form import GIVEN, Ssa, rename_sources
from cnp.passes.ranges import Ranges, orders
from cnp.prelude import Final, final, i64, mypyc_attr

PROBES: Final = 6


def simplify(ssa: Ssa) -> None:
    """Leaves the blocks that it finds unreachable empty."""
    order = ssa.preorder()
    simplifier = _Simplifier(ssa)
    for block in order:
        if block.index and ssa.reducible and not _is_reached(block):
            block.insts.clear()
            block.successors.clear()
        else:
            simplifier.visit(block)
    for block in order:
        if block.loop_end >= 0:
            for phi in block.insts:
                if phi.op is not ops.PHI:
                    break
                rename_sources(phi)


def _leads_to(block: Block, successor: Block) -> bool:
    """Whether an edge is still there. Folding leaves a block one successor at most."""
    count = len(block.successors)
    return count > 1 or (count == 1 and block.successors[0] is successor)


def _is_reached(block: Block) -> bool:
    for predecessor in block.predecessors:
        if predecessor.index < block.index and _leads_to(predecessor, block):
            return True
    return False


def equivalent(first: Inst, second: Inst) -> bool:
    if first.op is not second.op or first.dst.type is not second.dst.type:
        return False
    if first.a is not second.a or first.b is not second.b:
        commutes = first.op.traits & ops.COMMUTATIVE != 0
        return commutes and first.a is second.b and first.b is second.a
    if first.c is not second.c or first.d is not second.d or first.imm != second.imm:
        return False
    return first.condition is second.condition and first.symbol is second.symbol


@final
@mypyc_attr(acyclic=True)
class _Simplifier:
    def __init__(self, ssa: Ssa) -> None:
        self.ssa: Final = ssa
        self.ranges: Final = Ranges(ssa)
        blocks = ssa.function.blocks
        size: i64 = 0
        for block in blocks:
            size += len(block.insts)
        slots: i64 = 16
        while slots < size:
            slots *= 2
        # An open hash table. A dict would need a key to be made for each instruction.
        self.computed: Final = [GIVEN] * slots
        self.block = blocks[0]
        # The dominators of the block in hand, by depth.
        self.path: Final = blocks.copy()
        # What must go ahead of the instruction in hand.
        self.added: Final[list[Inst]] = []
        # Blocks share a list of known accesses until one of them adds to it.
        self.known = self.shared = NO_INSTS
        self.known_after: Final = [NO_INSTS] * len(blocks)

    def visit(self, block: Block) -> None:
        """Most blocks lose and gain nothing, and keep their list."""
        self.block = self.path[block.dominator_depth] = block
        if self.ssa.has_accesses:
            self.known = self.shared = self._known_before(block)
        insts = block.insts
        place: i64 = 0
        taken: i64 = -1
        changed = False
        for inst in insts:
            rename_sources(inst)
            stays = True
            if inst.op.traits & ops.TERMINATOR:
                taken = self._decide(inst) if inst.a.id >= 0 else -1
            else:
                stays = self._stays(inst)
            if changed or not stays or len(self.added) > 0:
                if not changed:
                    block.insts, changed = insts[:place], True
                if self.added:
                    block.insts += self.added
                    self.added.clear()
                if stays:
                    block.insts.append(inst)
            place += 1
        if taken >= 0:
            self.ssa.jump(block, block.successors[taken])
        if self.known:
            self.known_after[block.index] = self.known

    def _stays(self, inst: Inst) -> bool:
        op = inst.op
        if is_computation(inst):
            if not op.traits & ops.PURE:
                self.ssa.has_checks = True
            value = self._compute(inst)
        elif op is ops.PHI:
            value = self._sole_argument(inst)
        elif op is ops.LOAD:
            value = self._load(inst)
        elif op is ops.GUARD:
            self.ssa.has_checks = True
            return reduce_condition(self.ssa, inst) != 0
        else:
            if op is ops.STORE:
                self._fold_address(inst)
                self.known = memory.after_store(self.ssa, self.known, inst)
            elif self.known and may_write(inst):
                self.known = self.shared = NO_INSTS
            return True
        if value.id >= 0:
            inst.dst.replacement = value
        return value.id < 0

    def _known_before(self, block: Block) -> list[Inst]:
        known: list[Inst] | None = None
        for predecessor in block.predecessors:
            if predecessor.index < block.index:
                after = self.known_after[predecessor.index]
                known = after if known is None else memory.known_in_both(known, after)
                if not known:
                    break
        if not known:
            return NO_INSTS
        if block.loop_end >= 0:
            writes = memory.LoopStores(self.ssa, block)
            if writes.stores or not writes.complete or not self.ssa.reducible:
                return NO_INSTS
        return known

    def _load(self, load: Inst) -> Value:
        self._fold_address(load)
        value = memory.recall(self.known, load)
        if value is NONE:
            if memory.extend_stored(self.ssa, self.known, load):
                return self._compute(load)
            if self.known is self.shared:
                self.known = self.known.copy()
            memory.remember(self.known, load)
        return value

    def _compute(self, inst: Inst) -> Value:
        if not (inst.a.carried and self._follows_step(inst)):
            replacement = reduce(self.ssa, inst)
            if replacement.id >= 0:
                return replacement
        if inst.b.constant and (inst.op is ops.COMPARE or inst.op is ops.SELECT):
            self._test_low_bits(inst)
        slot: i64 = 5 * (inst.a.id + inst.b.id) + 11 * inst.op.code + 3 * inst.c.id + inst.imm
        slot += (inst.a.id ^ inst.b.id) * 17
        if inst.a.id < 0:
            slot += inst.callee.position
        mask: i64 = len(self.computed) - 1
        for probe in range(i64(PROBES)):
            slot = (slot + probe) & mask
            earlier = self.computed[slot]
            if earlier.dst.id < 0:
                break
            if earlier.op.code == inst.op.code and equivalent(earlier, inst):
                if self._in_scope(earlier.dst) and not self._is_step(inst):
                    return earlier.dst
                break
        self.computed[slot] = inst
        return NONE

    def _in_scope(self, value: Value) -> bool:
        home = self.ssa.home(value)
        depth = home.dominator_depth
        return depth <= self.block.dominator_depth and self.path[depth] is home

    def _is_step(self, inst: Inst) -> bool:
        """Stepping a counter again costs no more than the copy would, and frees a register."""
        return inst.op is ops.ADD and inst.b.constant and inst.dst.carried

    def _follows_step(self, inst: Inst) -> bool:
        """Adding to a counter's new value must not become adding to its old one."""
        if not inst.b.constant or inst.a.constant:
            return False
        if inst.op is ops.SUB and inst.type.family == INTEGER and abs(inst.b.bits) < 1 << 30:
            inst.op, inst.b = ops.ADD, self.ssa.function.constant(inst.type, -inst.b.bits)
        return inst.op is ops.ADD and inst.b.bits != 0

    def _emit(self, op: ops.Op, position: i64, a: Value, number: int) -> Value:
        ssa = self.ssa
        inst = Inst(op, a.type, position, ssa.variable(a.type), a, NONE)
        inst.b = ssa.function.constant(a.type, number)
        ssa.define(inst, self.block)
        value = self._compute(inst)
        if value.id >= 0:
            return value
        self.added.append(inst)
        return inst.dst

    def _fold_address(self, access: Inst) -> None:
        self.ssa.has_accesses = True
        if access.b is not NONE and not memory.is_machine_scale(access.scale):
            access.b = self._emit(ops.MUL, access.position, access.b, access.scale)
            access.scale = 1
        memory.fold_address(self.ssa, access)

    def _test_low_bits(self, inst: Inst) -> None:
        """Whether a remainder by a power of two is zero does not depend on the sign."""
        if not inst.b.constant or inst.b.bits != 0 or inst.type.family != INTEGER:
            return
        inner = self.ssa.definition(inst.a)
        if inner.op is ops.REM and inner.b.constant and exact_log2(inner.b.bits) > 0:
            if inst.condition is ops.EQ or inst.condition is ops.NE:
                inst.a = self._emit(ops.AND, inner.position, inner.a, inner.b.bits - 1)

    def _sole_argument(self, phi: Inst) -> Value:
        block, sole, entered = self.block, NONE, False
        place: i64 = 0
        for predecessor in block.predecessors:
            value = phi.args[place]
            place += 1
            if value is not phi.dst and _leads_to(predecessor, block):
                if sole is not NONE and value is not sole:
                    return NONE
                sole = value
                entered = entered or predecessor.index < block.index
        return sole if entered else NONE

    def _decide(self, inst: Inst) -> i64:
        """The number of the successor that a terminator always goes to, or else -1."""
        ssa, op = self.ssa, inst.op
        taken: i64 = -1
        if op is ops.BRANCH:
            outcome = reduce_condition(ssa, inst)
            if outcome < 0 and inst.type.family == INTEGER and ssa.definition(inst.b).b.constant:
                outcome = self.ranges.decide_offsets(inst.a, orders(inst.condition), inst.b)
            if outcome >= 0:
                taken = 1 - outcome
            else:
                self._reduce_branch(inst)
        elif op is ops.SWITCH:
            table = inst.table
            if inst.a.constant and table is not None:
                taken = table[inst.a.bits] if 0 <= inst.a.bits < len(table) else 0
        elif inst.dst.id >= 0:
            ssa.has_overflows = True
            if inst.a.constant and inst.b.constant:
                bits = arithmetic(op, inst.type, inst.a.bits, inst.b.bits, 0)
                inst.dst.replacement = ssa.function.constant(inst.type, bits)
                taken = 0 if overflows(op, inst.type, inst.a.bits, inst.b.bits) else 1
            elif inst.a.constant and op.traits & ops.COMMUTATIVE:
                inst.a, inst.b = inst.b, inst.a
        return taken

    def _reduce_branch(self, inst: Inst) -> None:
        comparison = tested_comparison(self.ssa, inst)
        if comparison is not None:
            # One of floats, which cannot be negated, so the successors change places.
            if (inst.condition is ops.NE) != (inst.b.bits == 0):
                self.block.successors.reverse()
                self.ssa.stale = True
            take_condition(inst, comparison)
        self._test_low_bits(inst)
