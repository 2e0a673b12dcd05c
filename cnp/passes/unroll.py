"""Writes out the turns of a short inner loop whose count is a constant. Runs before SSA form."""

from __future__ import annotations

from cnp.ir import ops
from cnp.ir.flow import innermost_loop
from cnp.ir.meaning import holds
from cnp.ir.nodes import NONE, Block, Function, Inst, Value
from cnp.ir.ops import Condition
from cnp.ir.types import INTEGER, wrap
from cnp.passes.effects import is_copyable
from cnp.passes.form import duplicate, jump
from cnp.prelude import Final, i64

UNROLLED_LEVELS: Final = 2
MOST_TURNS: Final = 16
MOST_BLOCKS: Final = 64
# Instructions to add, for one loop and for one function.
MOST_COPIED: Final = 400
MOST_GROWTH: Final = 800
# The loops that take no turn at all if one of their ends has wrapped.
_STRIDES: Final = {ops.LT: 1, ops.LE: 1, ops.GT: -1, ops.GE: -1}


def unroll_short_loops(function: Function) -> bool:
    """Tells whether the flow changed."""
    growth: i64 = 0
    blocks = function.blocks
    for index in range(len(blocks)):
        header = blocks[index]
        if header.loop_end <= header.index or header.loop is None or header.cold:
            continue
        if header.loop_end - header.index > MOST_BLOCKS or growth > MOST_GROWTH:
            continue
        if header.insts[-1].op is not ops.BRANCH:
            continue
        if _is_inside(header.successors[0], header) == _is_inside(header.successors[1], header):
            continue
        turns, may_wrap = _count_turns(blocks, header)
        if turns:
            body = blocks[header.index : header.loop_end + 1]
            size = turns * _size(body)
            if 0 < size <= MOST_COPIED:
                growth += size
                _unroll(function, body, turns, may_wrap)
    return growth > 0


def _is_inside(block: Block, header: Block) -> bool:
    return header.index <= block.index <= header.loop_end


def _size(body: list[Block]) -> i64:
    """The instructions of a loop, or 0 if it should not be copied."""
    size: i64 = 0
    for block in body:
        if len(block.insts) > MOST_COPIED:
            return 0
        if block is not body[0]:
            if block.predecessors[0].index < body[0].index:
                return 0
            latest = block.predecessors[-1].index
            if latest >= block.index and not (block.cold and latest < body[-1].index):
                return 0
        for inst in block.insts:
            if not is_copyable(inst):
                return 0
            if inst.op is not ops.MOV and inst.op is not ops.JMP:
                size += 1
    return size


def _as_sum(insts: list[Inst], end: i64, value: Value) -> tuple[Value, int]:
    """A value after `end` instructions, as an offset from a constant or a variable before them."""
    offset = 0
    while end and not value.constant:
        end -= 1
        inst = insts[end]
        if _assigns(inst, value):
            if (inst.op is ops.ADD or inst.op is ops.SUB) and inst.b.constant:
                offset += inst.b.bits if inst.op is ops.ADD else -inst.b.bits
            elif inst.op is not ops.MOV:
                return NONE, 0
            value = inst.a
    return value, offset


def _assigns(inst: Inst, variable: Value) -> bool:
    return inst.dst is variable or (inst.dst.id < 0 and variable in inst.results)


def _assignments(body: list[Block], variable: Value) -> i64:
    count: i64 = 0
    for block in body:
        for inst in block.insts:
            count += 1 if _assigns(inst, variable) else 0
    return count


def _find_test(header: Block) -> tuple[i64, Condition]:
    """The place of the comparison behind a header's branch, and what holds while the loop stays."""
    insts, stays = header.insts, _is_inside(header.successors[0], header)
    branch, place = insts[-1], len(insts) - 1
    if branch.b.constant and branch.b.bits == 0 and branch.condition in (ops.EQ, ops.NE):
        flag = branch.a
        for inst in reversed(insts):
            if _assigns(inst, flag):
                if inst.op is ops.COMPARE:
                    place, stays = insts.index(inst), stays == (branch.condition is ops.NE)
                if inst.op is not ops.MOV:
                    break
                flag = inst.a
    condition = insts[place].condition
    return place, condition if stays else condition.negated


def _count_turns(blocks: list[Block], header: Block) -> tuple[i64, bool]:
    """For `i = start; while i compares with limit: ...; i += constant`, or else 0.

    With ends such as `k` and `k + 4`, it also tells that there may be none, as the limit can wrap.
    """
    entry, latch = header.predecessors[0], blocks[header.loop_end]
    if len(header.predecessors) != 2 or header.predecessors[1] is not latch:
        return 0, False
    if entry.insts[-1].op is not ops.JMP or innermost_loop(entry) is not header.loop:
        return 0, False
    place, condition = _find_test(header)
    test, type_ = header.insts[place], header.insts[place].type
    counter, ahead = _as_sum(header.insts, place, test.a)
    limit, gap = _as_sum(header.insts, place, test.b)
    if ahead or counter is NONE or limit is NONE or type_.family != INTEGER:
        return 0, False
    start, first = _as_sum(entry.insts, len(entry.insts), counter)
    base, last = _as_sum(entry.insts, len(entry.insts), limit)
    may_wrap = not start.constant or not base.constant
    if may_wrap and (start is not base or start is NONE):
        return 0, False
    stepped, stride = _as_sum(latch.insts, len(latch.insts), counter)
    if stepped is not counter or (may_wrap and stride != _STRIDES.get(condition)):
        return 0, False
    body = blocks[header.index : header.loop_end + 1]
    if _assignments(body, counter) == 1 and not _assignments(body, limit):
        first, last = first + start.bits, wrap(last + gap + base.bits, type_)
        for turn in range(MOST_TURNS + 1):
            if not holds(condition, type_, wrap(first + turn * stride, type_), last):
                return turn, may_wrap
    return 0, False


def _unroll(function: Function, body: list[Block], turns: i64, may_wrap: bool) -> None:
    """The last test only leaves, unless `i <= limit` may hold of every integer.

    For that case, the old loop stays as cold code.
    """
    header, last = body[0], Block()
    side = 0 if _is_inside(header.successors[0], header) else 1
    condition = _find_test(header)[1]
    test, ways = header.insts[-1], header.successors
    header.insts[-1] = jump(test.position)
    header.successors = [ways[side]]
    last.insts, last.successors = [duplicate(inst) for inst in header.insts], [ways[1 - side]]
    function.blocks.append(last)
    following = last
    for _ in range(turns):
        following = copy_turn(function, body, following)[0]
    header.predecessors[0].successors[0] = following
    if may_wrap:
        following.insts[-1] = duplicate(test)
        following.successors.insert(1 - side, ways[1 - side])
        if condition is ops.LE or condition is ops.GE:
            header.insts[-1], header.successors = test, ways
            last.insts[-1], last.successors = duplicate(test), ways.copy()
            for block in body:
                block.cold = True


def copy_turn(function: Function, body: list[Block], following: Block) -> list[Block]:
    """Adds a copy of a loop's blocks whose back edge goes to `following`."""
    header = body[0]
    copies = [Block() for _ in body]
    for block in body:
        copy = copies[block.index - header.index]
        copy.name, copy.cold = block.name, block.cold
        copy.insts = [duplicate(inst) for inst in block.insts]
        for successor in block.successors:
            if successor is header:
                copy.successors.append(following)
            elif _is_inside(successor, header):
                copy.successors.append(copies[successor.index - header.index])
            else:
                copy.successors.append(successor)
    function.blocks.extend(copies)
    return copies
