"""Turns a function's calls of itself into a loop, where little or nothing is left to do after them.

In `return x + f(y)` the additions can go in any order, so an accumulator takes them on the way
down. Such a loop counts its depth, since runaway recursion must still be a RecursionError.
"""

from __future__ import annotations

from cnp.ir import ops
from cnp.ir.nodes import NONE, Block, Function, Inst, Value
from cnp.ir.ops import Op
from cnp.ir.types import I64, INTEGER
from cnp.passes.effects import is_speculable
from cnp.passes.form import duplicate, forwarder, jump
from cnp.passes.ranges import highest
from cnp.prelude import Final, final, i64

# More calls than a stack of 8 MB holds.
DEEPEST: Final = 1_000_000
# How many instructions may lie between a call and its return.
LONGEST_TAIL: Final = 16
_ASSOCIATIVE: Final = (ops.ADD, ops.MUL, ops.AND, ops.OR, ops.XOR, ops.MIN, ops.MAX)


def loop_tail_calls(function: Function) -> bool:
    """Runs before SSA form. Tells whether the flow changed."""
    explicit: list[Block] = []
    tails: list[_Tail] = []
    leaves_by_call = False
    for block in function.blocks:
        place: i64 = 0
        for inst in block.insts:
            if inst.symbol is not function.symbol:
                leaves_by_call = leaves_by_call or inst.op is ops.TAILCALL
            elif inst.op is ops.CALL:
                tails.append(_Tail(block, place))
            elif inst.op is ops.TAILCALL:
                explicit.append(block)
            place += 1
    # A callee may be given a slot's address, and a tree of calls gains more from inlining.
    if function.has_slots or not all(tail.follow() for tail in tails):
        tails = []
    combining = {tail.op for tail in tails} - {ops.MOV}
    if len(combining) > (0 if leaves_by_call else 1):
        tails = []
    if not tails and not explicit:
        return False
    start = function.blocks[0]
    function.blocks.insert(0, forwarder(start))
    for block in explicit:
        call = block.insts.pop()
        _restart(function, block, call, [], start)
    if tails:
        _descend(function, tails, combining.pop() if combining else ops.MOV)
    return True


@final
class _Tail:
    """What follows a call. `op` is all that it does to the result, and MOV if that is nothing."""

    def __init__(self, block: Block, place: i64) -> None:
        self.block = block
        self.place = place
        self.call: Final = block.insts[place]
        self.op = ops.MOV
        self.insts: list[Inst] = []
        self.returned = NONE

    def follow(self) -> bool:
        """Tells whether it only combines the result with other values, and returns it."""
        block, place, results = self.block, self.place, self.call.results
        holders = set(results)
        for _ in range(LONGEST_TAIL):
            place += 1
            inst = block.insts[place]
            if inst.op is ops.JMP:
                block, place = block.successors[0], -1
            elif inst.op is ops.RET:
                if len(inst.args) == 1 and len(results) == 1:
                    self.returned = inst.args[0]
                    return self.returned in holders
                return not self.insts and inst.args == results and len(holders) == len(results)
            elif not self._admit(inst, holders):
                break
        return False

    def _admit(self, inst: Inst, holders: set[Value]) -> bool:
        if not is_speculable(inst) or inst.c in holders or inst.d in holders:
            return False
        self.insts.append(duplicate(inst))
        left, right = inst.a in holders, inst.b in holders
        if not left and not right:
            holders.discard(inst.dst)
            return True
        holders.add(inst.dst)
        if inst.op is ops.MOV:
            return True
        op = ops.ADD if inst.op is ops.SUB and left else inst.op
        if self.op is ops.MOV:
            self.op = op
        exact = op in _ASSOCIATIVE and inst.type.family == INTEGER
        return exact and op is self.op and left != right


def _descend(function: Function, tails: list[_Tail], op: Op) -> None:
    entry, position, constant = function.blocks[0], function.symbol.position, function.constant
    depth, total = function.variable(I64), NONE
    entry.insts.insert(0, _copy(depth, constant(I64, 0), position))
    if op is not ops.MOV:
        type_ = function.symbol.signature.results[0].held
        total, top = function.variable(type_), int(highest(type_))
        neutral = {ops.MUL: 1, ops.AND: -1, ops.MIN: top, ops.MAX: -top - 1}.get(op, 0)
        entry.insts.insert(0, _copy(total, constant(type_, neutral), position))
    latch = forwarder(entry.successors[0])
    guard = Inst(ops.GUARD, I64, position, NONE, depth, constant(I64, DEEPEST))
    guard.condition, guard.imm = ops.GEU, ops.STACK_OVERFLOW
    latch.insts[:0] = [guard, Inst(ops.ADD, I64, position, depth, depth, constant(I64, 1))]
    function.blocks.append(latch)
    for tail in tails:
        call, rest = tail.call, []
        del tail.block.insts[tail.place :]
        if tail.op is not ops.MOV:
            rest = [_copy(call.results[0], total, call.position), *tail.insts]
            rest.append(_copy(total, tail.returned, call.position))
        _restart(function, tail.block, call, rest, latch)
    for block in function.blocks:
        last = block.insts[-1]
        if last.op is ops.RET and total is not NONE:
            block.insts.insert(-1, Inst(op, total.type, last.position, total, total, last.args[0]))
            last.args = [total]


def _copy(dst: Value, source: Value, position: i64) -> Inst:
    return Inst(ops.MOV, dst.type, position, dst, source, NONE)


def _restart(function: Function, block: Block, call: Inst, rest: list[Inst], target: Block) -> None:
    """Ends a block by running `rest`, and giving the parameters a call's arguments."""
    assigned = {inst.dst for inst in rest}
    last: list[Inst] = []
    for param, value in zip(function.params, call.args, strict=True):
        if value is not param or param in assigned:
            saved = function.variable(value.type)
            block.insts.append(_copy(saved, value, call.position))
            last.append(_copy(param, saved, call.position))
    block.insts += [*rest, *last, jump(call.position)]
    block.successors = [target]
