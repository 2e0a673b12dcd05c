"""Control flow: the order of functions and blocks, loops and dominators, in near-linear time."""

from __future__ import annotations

from cnp.ir.nodes import Block, Function, Program
from cnp.ir.ops import TRAP
from cnp.prelude import i64


def callees_first(program: Program) -> list[Function]:
    """The functions, each after those that it calls, recursion aside."""
    order: list[Function] = []
    seen = [False] * len(program.functions)
    for root in program.functions:
        path = [] if seen[root.symbol.number] else [root]
        while path:
            function = path[-1]
            seen[function.symbol.number] = True
            if not function.callees:
                order.append(path.pop())
                continue
            symbol = program.symbols.get(function.callees.pop())
            if symbol is not None and symbol.number >= 0:
                callee = program.functions[symbol.number]
                callee.called = True
                if not seen[symbol.number]:
                    path.append(callee)
    return order


def arrange(function: Function) -> None:
    """Drops unreachable blocks, orders the rest, and sets their predecessors, loops and coldness.

    Each block comes after one of its predecessors, and each loop is one run of blocks. In the
    result a loop is the range that the edges back to a block span, so where flow is irreducible
    its first block need not dominate it.
    """
    for block in function.blocks:
        block.loop_end = block.mark = block.index = -1
        if block.loop is not None:
            block.loop = None
    blocks = function.blocks
    if len(blocks) > 1:
        blocks = _reverse_postorder(blocks[0])
    loops = _link(blocks)
    if len(blocks) < len(function.blocks):
        for block in function.blocks:
            if block.index < 0:
                block.predecessors.clear()
    if loops and _gather_loops(blocks):
        _link(blocks)
    if loops:
        _span_loops(blocks)
    for block in blocks:
        if block.index and not block.cold:
            block.cold = (not block.successors and block.insts[-1].op is TRAP) or _after_cold(block)
    function.blocks = blocks


def _after_cold(block: Block) -> bool:
    for predecessor in block.predecessors:
        if not predecessor.cold and predecessor.index < block.index:
            return False
    return True


def _reverse_postorder(block: Block) -> list[Block]:
    """Leaves in each block's `mark` how many blocks the search found below it.

    Until a block is finished, `mark` counts its successors and `loop` is the way back up.
    """
    finished: list[Block] = []
    block.mark = block.chain = 0
    while True:
        turn, count = block.mark, i64(len(block.successors))
        if turn == count:
            block.mark = len(finished) - block.chain
            finished.append(block)
            parent = block.loop
            if parent is None:
                finished.reverse()
                return finished
            block.loop, block = None, parent
            continue
        block.mark += 1
        # The successor that is searched last comes first, so it is the one that is fallen into.
        if count == 2 and block.successors[1].cold:
            turn = 1 - turn
        successor = block.successors[turn]
        if successor.mark < 0:
            successor.mark, successor.chain, successor.loop = 0, len(finished), block
            block = successor


def _link(blocks: list[Block]) -> bool:
    """Sets each block's index and predecessors, and tells whether any edge goes back.

    Most lists are right already, so they are written over. `chain` counts what each has so far.
    """
    index: i64 = 0
    for block in blocks:
        block.index, block.chain = index, 0
        index += 1
    loops = False
    for block in blocks:
        for successor in block.successors:
            place, predecessors = successor.chain, successor.predecessors
            if place == len(predecessors):
                predecessors.append(block)
            elif predecessors[place] is not block:
                predecessors[place] = block
            successor.chain += 1
            loops = loops or successor.index <= block.index
    for block in blocks:
        while len(block.predecessors) > block.chain:
            block.predecessors.pop()
    return loops


def _gather_loops(blocks: list[Block]) -> bool:
    """Moves the blocks of each loop up behind its header, and tells whether any had to move.

    This is Tarjan's loop nesting, by union-find. `chain` links the blocks that wait their turn.
    """
    outermost = blocks.copy()
    for header in reversed(blocks):
        if len(header.predecessors) < 2:
            continue
        member, waiting = header, i64(-1)
        while True:
            for block in member.predecessors:
                if block.index > header.index:
                    root = block if block.loop is None else _find(outermost, block)
                    if header.index < root.index <= header.index + header.mark:
                        root.loop = outermost[root.index] = header
                        root.chain, waiting = waiting, root.index
            if waiting < 0:
                break
            member = blocks[waiting]
            waiting = member.chain
    # `mark` becomes the size of a block's loop, and then the next free place in it.
    for block in blocks:
        block.mark = 1
    for block in reversed(blocks):
        if block.loop is not None:
            block.loop.mark += block.mark
    free: i64 = 0
    moved = False
    for block in blocks.copy():
        if block.loop is None:
            place = free
            free += block.mark
        else:
            place = block.loop.mark
            block.loop.mark += block.mark
        if place != block.index:
            blocks[place] = block
            moved = True
        block.mark = place + 1
    return moved


def _find(outermost: list[Block], block: Block) -> Block:
    while outermost[block.index] is not block:
        parent = outermost[outermost[block.index].index]
        outermost[block.index] = parent
        block = parent
    return block


def _span_loops(blocks: list[Block]) -> None:
    loop: Block | None = None
    for block in blocks:
        block.loop = loop
        if len(block.predecessors) > 1 and block.predecessors[-1].index >= block.index:
            block.loop_end, loop = block.predecessors[-1].index, block
        while loop is not None and loop.loop_end <= block.index:
            loop.loop_end, loop = block.index, loop.loop


def innermost_loop(block: Block) -> Block | None:
    return block if block.loop_end >= 0 else block.loop


def is_innermost(function: Function, header: Block) -> bool:
    for index in range(header.index + 1, header.loop_end + 1):
        if function.blocks[index].loop_end >= 0:
            return False
    return True


def find_dominators(function: Function) -> bool:
    """Sets each block's immediate dominator, after `arrange`. Tells whether the flow is reducible.

    If it is, the edges that go forward decide, and one sweep is enough.
    """
    blocks = function.blocks
    _sweep_dominators(blocks, False)
    for block in blocks:
        if block.loop_end >= 0:
            for other in block.predecessors:
                if other.index > block.index and not dominates(block, other):
                    while _sweep_dominators(blocks, True):
                        pass
                    return False
    return True


def _sweep_dominators(blocks: list[Block], every_edge: bool) -> bool:
    """Tells whether any changed."""
    changed = False
    for block in blocks:
        parent: Block | None = None
        for other in block.predecessors:
            if every_edge or other.index < block.index:
                parent = other if parent is None else common_dominator(parent, other)
        if parent is not None:
            changed = changed or parent is not block.dominator
            _attach(block, parent)
    return changed


def _attach(block: Block, parent: Block) -> None:
    """Skew-binary jump pointers make any climb of the tree logarithmic."""
    block.dominator = block.far_dominator = parent
    block.dominator_depth = parent.dominator_depth + 1
    far = parent.far_dominator
    if far is not None and far.far_dominator is not None:
        step = parent.dominator_depth - far.dominator_depth
        if step == far.dominator_depth - far.far_dominator.dominator_depth:
            block.far_dominator = far.far_dominator


def highest_dominator_after(block: Block, index: i64) -> Block:
    """The first of a block's dominators, itself included, that comes after block number `index`."""
    while True:
        far, near = block.far_dominator, block.dominator
        if far is not None and far.index > index:
            block = far
        elif near is not None and near.index > index:
            block = near
        else:
            return block


def common_dominator(first: Block, second: Block) -> Block:
    while first is not second:
        if first.index < second.index:
            first, second = second, first
        above = highest_dominator_after(first, second.index).dominator
        assert above is not None
        first = above
    return first


def dominates(upper: Block, lower: Block) -> bool:
    return lower.index >= upper.index and highest_dominator_after(lower, upper.index - 1) is upper
