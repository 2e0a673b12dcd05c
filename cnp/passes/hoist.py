"""Moves what does not change in a loop to before it."""

from __future__ import annotations

from cnp.ir.flow import dominates, innermost_loop
from cnp.ir.nodes import Block, Inst
from cnp.ir.ops import GUARD, JMP, LOAD, PHI
from cnp.passes.effects import is_computation, is_speculable, may_trap
from cnp.passes.form import GIVEN, Ssa, rename_everywhere, rename_sources
from cnp.passes.memory import LoopStores
from cnp.passes.simplify import equivalent
from cnp.prelude import Final, i64

MOST_LEVELS: Final = 8
# A loop with more blocks gives up registers only for what runs on every turn.
SMALL_LOOP: Final = 64
SEARCHED: Final = 12


def hoist(ssa: Ssa) -> None:
    if not ssa.has_loops or not ssa.reducible:
        return
    replaced = False
    for block in ssa.function.blocks:
        loop = innermost_loop(block)
        if loop is None or block.cold:
            continue
        if loop.loop_end - loop.index >= SMALL_LOOP:
            ssa.preorder()
            if not dominates(block, loop.predecessors[-1]):
                continue
        replaced = _hoist_from(ssa, block, loop) or replaced
    if replaced:
        rename_everywhere(ssa.function)


def preheader(header: Block) -> Block | None:
    """The block whose jump is the only way into a loop."""
    entry, other = header.predecessors[0], header.predecessors[1]
    return entry if entry.insts[-1].op is JMP and other.index >= header.index else None


def _hoist_from(ssa: Ssa, block: Block, loop: Block) -> bool:
    moved = replaced = False
    place: i64 = 0
    # Until a header does something that shows, whatever it runs may as well run before the loop.
    certain = block is loop
    stores: LoopStores | None = None
    for inst in block.insts:
        target: Block | None = None
        if is_speculable(inst):
            if ssa.defined_at(inst.a) < loop.index:
                target = _outermost_place(loop, _latest_source(ssa, inst))
        elif certain and inst.op is not PHI:
            movable = inst.op is GUARD or inst.op is LOAD or is_computation(inst)
            if movable and _latest_source(ssa, inst) < loop.index:
                if inst.op is LOAD and stores is None:
                    stores = LoopStores(ssa, loop)
                if inst.op is not LOAD or (stores is not None and stores.spare(inst)):
                    target = preheader(loop)
            if target is None and inst.op is not LOAD:
                certain = is_computation(inst) and not may_trap(inst)
        if target is not None:
            replaced = _move(ssa, inst, target) or replaced
            block.insts[place] = GIVEN  # a gap, closed below
            moved = True
        place += 1
    if moved:
        block.insts = [inst for inst in block.insts if inst is not GIVEN]
    return replaced


def _move(ssa: Ssa, inst: Inst, target: Block) -> bool:
    """Tells whether it is replaced instead: two arms of a branch may both compute the same."""
    insts = target.insts
    rename_sources(inst)
    ssa.move(inst, target)
    if is_computation(inst):
        for place in range(max(len(insts) - SEARCHED, 0), len(insts)):
            if equivalent(insts[place], inst):
                inst.dst.replacement = insts[place].dst
                return True
    insts.append(insts[-1])
    insts[-2] = inst
    return False


def _latest_source(ssa: Ssa, inst: Inst) -> i64:
    first = max(ssa.defined_at(inst.a), ssa.defined_at(inst.b))
    return max(first, max(ssa.defined_at(inst.c), ssa.defined_at(inst.d)))


def _outermost_place(innermost: Block, latest_source: i64) -> Block | None:
    place: Block | None = None
    loop: Block | None = innermost
    for _ in range(MOST_LEVELS):
        if loop is None or loop.index <= latest_source:
            break
        entry = preheader(loop)
        if entry is not None:
            place = entry
        loop = loop.loop
    return place
