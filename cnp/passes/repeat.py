"""Doubles the body of a tiny loop, so that it jumps back and counts down to a poll half as often.

It runs after SSA form, where the copy needs no PHIs.
"""

from __future__ import annotations

from cnp.ir.nodes import Block, Function, Value
from cnp.ir.ops import JMP, SWITCH
from cnp.passes.effects import is_copyable
from cnp.passes.form import (
    forget_replacements,
    joins_two_arms,
    likeliest_hot,
    rename_sources,
    renamed,
)
from cnp.passes.unroll import copy_turn
from cnp.prelude import Final, i64

TINY_LOOP: Final = 15
MOST_BLOCKS: Final = 5
MOST_LOOPS: Final = 8
_SHARED: Final = -1


def double_tiny_loops(function: Function, leftovers: set[Block]) -> None:
    blocks = function.blocks
    headers = [block for block in blocks if _is_tiny_loop(blocks, block) and block not in leftovers]
    if headers:
        bodies = [blocks[at.index : at.loop_end + 1] for at in likeliest_hot(headers, MOST_LOOPS)]
        _find_temporaries(function, bodies)
        for body in bodies:
            _double(function, body)


def _find_temporaries(function: Function, bodies: list[list[Block]]) -> None:
    """A variable that only one of the loops mentions gets the `mark` of that loop's blocks."""
    for block in function.blocks:
        block.mark = _SHARED
    for body in bodies:
        for block in body:
            block.mark = _SHARED - body[0].index
            for inst in block.insts:
                if inst.dst.id >= 0:
                    inst.dst.mark = block.mark
    for param in function.params:
        param.mark = _SHARED
    for block in function.blocks:
        loop = block.mark
        for inst in block.insts:
            _mention(inst.dst, loop)
            _mention(inst.a, loop)
            _mention(inst.b, loop)
            if inst.c.id >= 0:
                _mention(inst.c, loop)
                _mention(inst.d, loop)
            elif inst.dst.id < 0:
                for value in inst.args:
                    _mention(value, loop)
                for value in inst.results:
                    _mention(value, loop)


def _mention(value: Value, loop: i64) -> None:
    if value.mark < _SHARED and value.mark != loop:
        value.mark = _SHARED


def _is_tiny_loop(blocks: list[Block], header: Block) -> bool:
    if header.loop_end < 0 or header.loop_end - header.index >= MOST_BLOCKS or header.cold:
        return False
    size: i64 = 0
    for index in range(header.index, header.loop_end + 1):
        block = blocks[index]
        if block is not header and (block.loop_end >= 0 or joins_two_arms(block)):
            return False
        for inst in block.insts:
            size += 0 if inst.op is JMP else 1
            if size > TINY_LOOP or inst.op is SWITCH or not is_copyable(inst):
                return False
        for successor in block.successors:
            # A block that splits an edge has no place yet, and would be shared by both copies.
            if successor.index < 0 and successor.successors[0].index <= header.loop_end:
                return False
    return True


def _double(function: Function, body: list[Block]) -> None:
    """The copy gets temporaries of its own, since a variable holds a register to its last use."""
    header = body[0]
    copies = copy_turn(function, body, header)
    for copy in copies:
        for inst in copy.insts:
            rename_sources(inst)
            if inst.dst.mark == header.mark:
                if inst.dst.replacement is None:
                    inst.dst.replacement = function.variable(inst.dst.type)
                inst.dst = renamed(inst.dst)
    for block in body:
        block.successors = [copies[0] if each is header else each for each in block.successors]
        forget_replacements(block.insts)
