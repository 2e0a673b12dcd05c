"""Leaves fewer blocks: it merges runs of them, range tests, and branches with short arms."""

from __future__ import annotations

from cnp.ir import ops
from cnp.ir.nodes import NO_VALUES, Block, Inst
from cnp.ir.types import wrap
from cnp.passes.choose import Chooser
from cnp.passes.form import MOST_PREDECESSORS, Ssa, edge_number, take_successors
from cnp.passes.prove import order_on_edge
from cnp.passes.ranges import EQUAL, GREATER, LESS
from cnp.prelude import i64


def flatten(ssa: Ssa) -> None:
    if len(ssa.function.blocks) == 1:
        return
    chooser = Chooser(ssa)
    for start in ssa.function.blocks:
        block = start
        while block.insts:
            op = block.insts[-1].op
            if op is ops.BRANCH:
                _skip_empty(block, 0)
                _skip_empty(block, 1)
                merged = _merge_range(ssa, block, 0) or _merge_range(ssa, block, 1)
                if not merged and not chooser.convert(block):
                    break
            elif op is not ops.JMP:
                break
            elif not _absorb(ssa, block):
                # The block may have become the short arm of a branch above it.
                if len(block.predecessors) != 1:
                    break
                block = block.predecessors[0]
                if block.insts[-1].op is not ops.BRANCH:
                    break
    ssa.drop_empty_blocks()


def _has_few_edges_beyond(block: Block) -> bool:
    for successor in block.successors:
        if len(successor.predecessors) > MOST_PREDECESSORS:
            return False
    return True


def _absorb(ssa: Ssa, block: Block) -> bool:
    follower = block.successors[0]
    if len(follower.predecessors) != 1 or follower.cold != block.cold:
        return False
    if not _has_few_edges_beyond(follower):
        return False
    block.insts.pop()
    for inst in follower.insts:
        if inst.a.id < 0 and inst.op is ops.PHI:
            inst.op, inst.a, inst.args = ops.MOV, inst.args[0], NO_VALUES
        ssa.move(inst, block)
    block.insts += follower.insts
    take_successors(block, follower)
    follower.discard()
    return True


def _skip_empty(block: Block, side: i64) -> None:
    empty = block.successors[side]
    if len(empty.insts) == 1 and empty.insts[0].op is ops.JMP and len(empty.predecessors) == 1:
        target = empty.successors[0]
        if target.loop_end < 0 and not empty.cold and target is not block.successors[1 - side]:
            if _has_few_edges_beyond(empty):
                target.predecessors[edge_number(empty, target)] = block
                block.successors[side] = target
                empty.discard()


def _merge_range(ssa: Ssa, block: Block, side: i64) -> bool:
    """`low <= x and x <= high` is one unsigned comparison, which is easier to predict."""
    test = block.successors[side]
    if len(test.insts) != 1 or len(test.predecessors) != 1:
        return False
    first, second, outside = block.insts[-1], test.insts[0], block.successors[1 - side]
    if second.op is not ops.BRANCH or second.a is not first.a:
        return False
    if not first.b.constant or not second.b.constant or not _has_few_edges_beyond(test):
        return False
    inside = test.successors[0 if test.successors[1] is outside else 1]
    if outside not in test.successors or outside.loop_end >= 0 or inside.loop_end >= 0:
        return False
    rising, falling = order_on_edge(block, test), order_on_edge(test, inside)
    low, high = first.b.bits, second.b.bits
    if rising & LESS:
        rising, falling, low, high = falling, rising, high, low
    low, high = low + (0 if rising & EQUAL else 1), high - (0 if falling & EQUAL else 1)
    if rising & ~EQUAL != GREATER or falling & ~EQUAL != LESS or low > high:
        return False
    if not _drop_second_edge(block, test, outside):
        return False
    type_, constant = first.type, ssa.function.constant
    shift = constant(type_, wrap(-low, type_))
    offset = Inst(ops.ADD, type_, first.position, ssa.variable(type_), first.a, shift)
    ssa.define(offset, block)
    first.a, first.b = offset.dst, constant(type_, wrap(high - low, type_))
    first.condition = ops.GTU
    block.insts[-1] = offset
    block.insts.append(first)
    block.successors = [outside, inside]
    inside.predecessors[edge_number(test, inside)] = block
    test.discard()
    return True


def _drop_second_edge(first: Block, second: Block, join: Block) -> bool:
    """Does so only if the join's PHIs take the same from both."""
    kept, dropped = edge_number(first, join), edge_number(second, join)
    phis = [inst for inst in join.insts if inst.op is ops.PHI]
    for phi in phis:
        if phi.args[kept] is not phi.args[dropped]:
            return False
    join.predecessors.pop(dropped)
    for phi in phis:
        phi.args.pop(dropped)
    return True
