"""Gives loops a preheader, and moves a test at the top of a loop to the bottom."""

from __future__ import annotations

from cnp.ir.nodes import NO_BLOCKS, NO_INSTS, Block, Function
from cnp.ir.ops import ALLOCA, BRANCH, JMP
from cnp.passes.form import copy_successor, forwarder
from cnp.prelude import Final, i64

LONGEST_TEST: Final = 16
MOST_LEVELS: Final = 8


def rotate_loops(function: Function) -> bool:
    """Runs before SSA form, where copying a block is simple. Tells whether the flow changed."""
    headers = _inner_headers(function)
    if not headers:
        return False
    count = len(function.blocks)
    preheaders = _add_preheaders(function, headers)
    for header in headers:
        side = _side_that_stays(header)
        if side >= 0:
            entry = preheaders[header.index]
            copy_successor(entry)
            entry.successors[side] = forwarder(header.successors[side])
            function.blocks.append(entry.successors[side])
            _move_test_down(header)
    return len(function.blocks) > count


def _move_test_down(header: Block) -> None:
    """Where only a jump leads to the old header, or to the step before it, they are one block."""
    if header.predecessors[-2].index < header.index:
        latch = header.predecessors[-1]
        if _absorb(latch, header) and len(latch.predecessors) == 1:
            _absorb(latch.predecessors[0], latch)


def _absorb(block: Block, follower: Block) -> bool:
    if not block.insts or block.insts[-1].op is not JMP or block.cold != follower.cold:
        return False
    block.insts.pop()
    block.insts += follower.insts
    block.successors = follower.successors
    follower.insts, follower.successors = NO_INSTS, NO_BLOCKS
    return True


def _inner_headers(function: Function) -> list[Block]:
    """Far out in a deep nest, a loop's own turns hardly count. `mark` is the levels inside one."""
    headers = [block for block in function.blocks if block.loop_end >= 0]
    for header in headers:
        header.mark = 0
    for header in reversed(headers):
        if header.loop is not None:
            header.loop.mark = max(header.loop.mark, header.mark + 1)
    return [header for header in headers if header.mark < MOST_LEVELS]


def _add_preheaders(function: Function, headers: list[Block]) -> list[Block]:
    """By a header's index, the one block that enters its loop, and does so by a jump."""
    preheaders = function.blocks.copy()
    added: list[Block] = []
    for header in headers:
        entry, other = header.predecessors[0], header.predecessors[1]
        if entry.insts[-1].op is not JMP or other.index < header.index:
            entry = forwarder(header)
            entry.index = header.index
            added.append(entry)
        preheaders[header.index] = entry
    if added:
        for block in function.blocks:
            place: i64 = 0
            for successor in block.successors:
                if successor.loop_end >= 0 and successor.index > block.index:
                    if preheaders[successor.index] is not block:
                        block.successors[place] = preheaders[successor.index]
                place += 1
        function.blocks.extend(added)
    return preheaders


def _side_that_stays(header: Block) -> i64:
    """Which successor goes on with a loop that is worth rotating, or else -1."""
    if header.insts[-1].op is not BRANCH or len(header.insts) > LONGEST_TEST:
        return -1
    latch = header.predecessors[-1]
    if latch is header or (latch.insts[-1].op is BRANCH and _exit_side(header, latch) >= 0):
        return -1
    side = _exit_side(header, header)
    if side < 0 or header.successors[side].cold or header.successors[1 - side] is header:
        return -1
    for inst in header.insts:
        if inst.op is ALLOCA:
            return -1
    return 1 - side


def _exit_side(header: Block, block: Block) -> i64:
    for side in range(2):
        if not header.index <= block.successors[side].index <= header.loop_end:
            return side
    return -1
