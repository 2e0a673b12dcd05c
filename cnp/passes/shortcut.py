"""Shortens paths before SSA form: those to a trap, to a jump, or to a test that is decided."""

from __future__ import annotations

from cnp.ir import ops
from cnp.ir.meaning import holds
from cnp.ir.nodes import NONE, Block, Function, Inst, Value
from cnp.ir.types import INTEGER
from cnp.passes.form import copy_successor, duplicate, forwarder, jump
from cnp.prelude import Final, i64

LONGEST_TEST: Final = 4
LONGEST_TABLE: Final = 3


def shortcut(function: Function) -> bool:
    """Tells whether the flow changed. Until it is arranged, predecessors are only a count."""
    changed = False
    for block in function.blocks:
        if len(block.successors) > 1 and block.insts[-1].op is ops.SWITCH:
            changed = _test_each_case(function, block) or changed
        while len(block.successors) == 2 and _make_guard(block):
            changed = True
            follower = block.successors[0]
            if len(follower.predecessors) != 1 or follower.cold:
                break
            block.insts.pop()
            block.insts.extend(follower.insts)
            block.successors, follower.insts, follower.successors = follower.successors, [], []
    # Backwards, so that `a and (b or c)` as a value finds its outer test already brought in.
    for block in reversed(function.blocks):
        count: i64 = len(block.successors)
        if count == 1 and _decides(block, block.successors[0]):
            copy_successor(block)
            count, changed = 2, True
        if count == 2 and block.insts[-1].op is ops.BRANCH:
            for side in range(count):
                if len(block.successors[side].insts) <= LONGEST_TEST:
                    changed = _skip_jump(block, side) or changed
                    changed = _skip_same_test(function, block, side) or changed
    return changed


def _test_each_case(function: Function, block: Block) -> bool:
    """A few branches are predicted sooner than a jump through a table."""
    switch, targets = block.insts[-1], block.successors
    table = switch.table or []
    cases = [(case, targets[number]) for case, number in enumerate(table[:LONGEST_TABLE]) if number]
    if len(table) > LONGEST_TABLE or not cases:
        return False
    block.insts.pop()
    for case, target in cases:
        constant, rest = function.constant(switch.a.type, case), Block()
        test = Inst(ops.BRANCH, constant.type, switch.position, NONE, switch.a, constant)
        test.condition = ops.EQ
        block.insts.append(test)
        block.successors = [target, rest]
        function.blocks.append(rest)
        block = rest
    block.insts, block.successors = [jump(switch.position)], [targets[0]]
    return True


def _make_guard(block: Block) -> bool:
    # Whatever starts with a TRAP is cold, and most blocks need not be read.
    if not block.successors[0].cold and not block.successors[1].cold:
        return False
    side: i64 = 0 if block.successors[0].insts[0].op is ops.TRAP else 1
    branch, trap = block.insts[-1], block.successors[side].insts[0]
    if branch.op is not ops.BRANCH or trap.op is not ops.TRAP:
        return False
    if side:
        if not is_negatable(branch):
            return False
        branch.condition = branch.condition.negated
    block.insts.append(jump(branch.position))
    block.successors.pop(side)
    branch.op, branch.imm, branch.position = ops.GUARD, trap.imm, trap.position
    return True


def is_negatable(test: Inst) -> bool:
    return test.type.family == INTEGER or test.condition is ops.EQ or test.condition is ops.NE


def _decides(block: Block, test: Block) -> bool:
    """Whether a block ends by giving a constant or a comparison to the flag that `test` tests.

    So does one that only passes on such a flag from the blocks before it.
    """
    if test.loop_end >= 0 or len(test.insts) > LONGEST_TEST or len(test.predecessors) < 2:
        return False
    branch = test.insts[-1]
    if branch.op is not ops.BRANCH or not branch.b.constant or block.insts[-1].op is not ops.JMP:
        return False
    if not _only_sets_flags(test):
        return False
    flag = tested = branch.a
    for inst in reversed(test.insts):
        if inst.dst is flag:
            flag = tested = inst.a
    for inst in reversed(block.insts):
        if inst.dst is flag:
            if inst.op is not ops.MOV:
                return inst.op is ops.COMPARE
            flag = inst.a
            if flag.constant:
                return True
    return flag is not tested and len(block.insts) == 2 and len(block.predecessors) > 1


def _only_sets_flags(test: Block) -> bool:
    for inst in test.insts:
        if inst.op is not ops.MOV and inst.op is not ops.COMPARE and inst.op is not ops.BRANCH:
            return False
    return True


def _redirect(block: Block, side: i64, target: Block) -> bool:
    if target is block.successors[1 - side]:
        return False
    block.successors[side] = target
    return True


def _skip_jump(block: Block, side: i64) -> bool:
    empty = block.successors[side]
    if empty.insts[0].op is not ops.JMP or empty.cold or empty.successors[0].loop_end >= 0:
        return False
    return _redirect(block, side, empty.successors[0])


def _skip_same_test(function: Function, block: Block, side: i64) -> bool:
    """In `a and b and c` as a value, each failed test leads to a test of a flag that it decides."""
    test = block.successors[side]
    again = test.insts[-1]
    if again.op is not ops.BRANCH or test.loop_end >= 0:
        return False
    flag = again.a
    for inst in reversed(test.insts):
        if inst is not again and (inst.op is not ops.MOV or inst.dst is again.b):
            return False
        if inst.dst is flag:
            flag = inst.a
    outcome = _outcome_on_edge(block, side, flag, again)
    if outcome < 0:
        return False
    target = test.successors[1 - outcome]
    if len(test.insts) > 1:
        target = forwarder(target)
        target.insts[:0] = [duplicate(inst) for inst in test.insts[:-1]]
        function.blocks.append(target)
    return _redirect(block, side, target)


def _implied(branch: Inst, side: i64, a: Value, test: Inst) -> i64:
    """Whether a test, made of `a`, holds on one side of a branch: 1, 0, or -1 for no telling."""
    if a is not branch.a or test.b is not branch.b:
        return -1
    if test.condition is branch.condition:
        return 1 - side
    return side if test.condition is branch.condition.negated and is_negatable(branch) else -1


def _outcome_on_edge(block: Block, side: i64, flag: Value, test: Inst) -> i64:
    """Likewise, looking back a few instructions for what the flag is a copy or a comparison of."""
    insts, branch = block.insts, block.insts[-1]
    outcome = _implied(branch, side, flag, test)
    # Whether the branch compares what its operands held at this point.
    unchanged = True
    place = len(insts) - 1
    while outcome < 0 and test.b.constant and place > max(len(insts) - 1 - LONGEST_TEST, 0):
        place -= 1
        inst = insts[place]
        unchanged = unchanged and inst.dst is not branch.a and inst.dst is not branch.b
        if inst.dst is flag and inst.op is ops.MOV:
            flag = inst.a
            if flag.constant:
                return _holds_of(flag.bits, test)
            outcome = _implied(branch, side, flag, test) if unchanged else -1
        elif inst.dst is flag or inst.dst.id < 0:
            known = unchanged and inst.op is ops.COMPARE
            truth = _implied(branch, side, inst.a, inst) if known else -1
            return -1 if truth < 0 else _holds_of(truth, test)
    return outcome


def _holds_of(bits: int, test: Inst) -> i64:
    return 1 if holds(test.condition, test.type, bits, test.b.bits) else 0
