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
        block.loop_end = block.mark = -1
        block.loop = None
    blocks = function.blocks
    if len(blocks) > 1:
        blocks = _reverse_postorder(blocks[0])
    loops = _link(blocks, function.blocks)
    if loops and _gather_loops(blocks):
        _link(blocks, blocks)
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


def _reverse_postorder(entry: Block) -> list[Block]:
    """Leaves in each block's `loop_end` how many blocks the search found below it."""
    finished: list[Block] = []
    path = [entry]
    entry.mark = entry.loop_end = 0
    while path:
        block = path[-1]
        if block.mark == len(block.successors):
            block.loop_end = len(finished) - block.loop_end
            finished.append(path.pop())
            continue
        # The successor that is searched last comes first, so it is the one that is fallen into.
        turn = block.mark
        if len(block.successors) == 2 and block.successors[1].cold:
            turn = 1 - turn
        successor = block.successors[turn]
        block.mark += 1
        if successor.mark < 0:
            successor.mark = 0
            successor.loop_end = len(finished)
            path.append(successor)
    finished.reverse()
    for block in finished:
        block.mark, block.loop_end = block.loop_end, -1
    return finished


def _link(blocks: list[Block], former: list[Block]) -> bool:
    """Sets each block's index and predecessors, and tells whether any edge goes back."""
    for block in former:
        block.index = -1
        if block.predecessors:
            block.predecessors.clear()
    index: i64 = 0
    loops = False
    for block in blocks:
        block.index = index
        index += 1
        for successor in block.successors:
            successor.predecessors.append(block)
            loops = loops or successor.index >= 0
    return loops


def _gather_loops(blocks: list[Block]) -> bool:
    """Moves the blocks of each loop up behind its header, and tells whether any had to move.

    This is Tarjan's loop nesting, by union-find.
    """
    outermost = blocks.copy()
    work: list[Block] = []
    for header in reversed(blocks):
        for block in header.predecessors:
            if block.index > header.index:
                work.append(block)
        while work:
            block = _find(outermost, work.pop())
            if header.index < block.index <= header.index + header.mark:
                block.loop = outermost[block.index] = header
                work.extend(block.predecessors)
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
    for block in blocks:
        for successor in block.successors:
            if successor.index <= block.index:
                successor.loop_end = block.index
    open_loops: list[Block] = []
    for block in blocks:
        block.loop = open_loops[-1] if open_loops else None
        if block.loop_end >= 0:
            open_loops.append(block)
        while open_loops and open_loops[-1].loop_end <= block.index:
            open_loops.pop().loop_end = block.index


def innermost_loop(block: Block) -> Block | None:
    return block if block.loop_end >= 0 else block.loop


def find_dominators(function: Function) -> None:
    """Sets each block's immediate dominator, after `arrange`."""
    for block in function.blocks:
        block.dominator = block.far_dominator = None
        block.dominator_depth = 0
    entry = function.blocks[0]
    changed = True
    while changed:
        changed = False
        for block in function.blocks:
            parent: Block | None = None
            for other in block.predecessors:
                if other is entry or other.dominator is not None:
                    parent = other if parent is None else common_dominator(parent, other)
            if parent is not None:
                changed = changed or parent is not block.dominator
                _attach(block, parent)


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
