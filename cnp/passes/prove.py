"""Uses what branches, guards and loop counters tell of integers.

It drops guards, branches and overflow checks whose outcome is certain, and chooses how to divide.
"""

from __future__ import annotations

from cnp.ir import ops
from cnp.ir.division import Divider, can_expand, is_division
from cnp.ir.nodes import NONE, Block, Inst, Value
from cnp.ir.types import ARRAY, I64, INTEGER
from cnp.passes.algebra import exact_log2
from cnp.passes.form import Ssa
from cnp.passes.ranges import ANY, EQUAL, GREATER, LESS, Ranges, highest, mirrored, orders, sum_fits
from cnp.prelude import Final, i64

# How far a question may look. A guard is far more often provable than a branch.
GUARD_STEPS: Final = 12
DIVIDEND_STEPS: Final = 40
CHECK_STEPS: Final = 6
BRANCH_STEPS: Final = 2
LONGEST_ARRAY: Final = 1 << 61
_UNCHECKED: Final = {ops.ADDO: ops.ADD, ops.SUBO: ops.SUB, ops.MULO: ops.MUL}


def prove(ssa: Ssa) -> None:
    ranges = Ranges(ssa)
    _learn_lengths(ssa, ranges)
    order = ssa.preorder()
    place: i64 = 0
    for block in order:
        place += 1
        if not block.insts:
            continue
        # Most blocks dominate no other, and ask nothing themselves.
        is_leaf = place == len(order) or order[place].dominator_depth <= block.dominator_depth
        rewrites = ssa.has_checks and _has_checks(block)
        if is_leaf and not rewrites and len(block.successors) != 2:
            continue
        if block.index:
            ranges.enter(block.dominator_depth)
            if len(block.predecessors) == 1:
                _learn_edge(ranges, block)
            elif len(block.predecessors) == 2 and ssa.reducible and _asks_of_counter(ssa, block):
                _learn_counter(ssa, ranges, block)
                if ssa.has_checks:
                    _learn_remainders(ssa, ranges, block)
        if rewrites:
            _rewrite(ssa, ranges, block)
        if len(block.successors) == 2:
            _decide(ssa, ranges, block)
    ranges.enter(0)


def _asks_of_counter(ssa: Ssa, header: Block) -> bool:
    return header.loop_end > header.index or (header.loop_end >= 0 and ssa.has_checks)


def _has_checks(block: Block) -> bool:
    for inst in block.insts:
        if not inst.op.traits & ops.PURE and (inst.op is ops.GUARD or is_division(inst)):
            return True
    return False


def _learn_lengths(ssa: Ssa, ranges: Ranges) -> None:
    function = ssa.function
    place, limit = 0, NONE
    for type_ in function.symbol.signature.params:
        if type_.family == ARRAY:
            place += 1
            limit = function.constant(I64, LONGEST_ARRAY) if limit is NONE else limit
            ranges.learn(function.params[place], orders(ops.LTU), limit)
        place += 1


def order_on_edge(block: Block, successor: Block) -> i64:
    """How the integers that a block's branch compares stand to each other on one edge."""
    if len(block.successors) != 2:
        return ANY
    branch = block.insts[-1]
    if branch.op is not ops.BRANCH or branch.type.family != INTEGER:
        return ANY
    order = orders(branch.condition)
    return order if block.successors[0] is successor else ANY ^ order


def _learn_edge(ranges: Ranges, block: Block) -> None:
    predecessor = block.predecessors[0]
    order = order_on_edge(predecessor, block)
    if order != ANY:
        ranges.learn(predecessor.insts[-1].a, order, predecessor.insts[-1].b)


def _learn_counter(ssa: Ssa, ranges: Ranges, header: Block) -> None:
    """A test that holds on entry and on the back edge holds of the PHI."""
    back = 1 if header.predecessors[1].index >= header.index else 0
    latch = header.predecessors[back]
    order = order_on_edge(latch, header)
    if order == ANY or header.predecessors[1 - back].index >= header.index:
        return
    tested, limit = latch.insts[-1].a, latch.insts[-1].b
    if ssa.defined_at(limit) >= header.index:
        tested, limit, order = limit, tested, mirrored(order)
        if ssa.defined_at(limit) >= header.index:
            return
    for phi in header.insts:
        if phi.op is not ops.PHI:
            break
        if phi.args[back] is tested:
            start = phi.args[1 - back]
            if start.constant:
                outcome = ranges.decide(limit, mirrored(order), start, BRANCH_STEPS)
            else:
                outcome = ranges.decide(start, order, limit, BRANCH_STEPS)
            if outcome == 1:
                ranges.learn(phi.dst, order, limit)
                _learn_direction(ranges, phi.dst, start, ssa.definition(tested))


def _learn_remainders(ssa: Ssa, ranges: Ranges, header: Block) -> None:
    """In `x = (a * x + c) % m`, shows by induction that x is never negative."""
    back = 1 if header.predecessors[1].index >= header.index else 0
    for phi in header.insts:
        if phi.op is not ops.PHI:
            break
        last = ssa.definition(phi.args[back])
        if last.op is ops.REM and last.b.constant and last.b.bits > 0:
            low, high = ranges.bounds(phi.args[1 - back], CHECK_STEPS)
            if low >= 0:
                limit = ssa.function.constant(phi.type, max(high, last.b.bits))
                ranges.learn(phi.dst, orders(ops.LEU), limit)
                if ranges.bounds(last.a, GUARD_STEPS)[0] < 0:
                    ranges.retract()


def _learn_direction(ranges: Ranges, counter: Value, start: Value, step: Inst) -> None:
    """A counter that cannot wrap stays on one side of where it started."""
    if step.op is not ops.ADD or step.a is not counter or not step.b.constant:
        return
    low, high = ranges.bounds(counter, GUARD_STEPS)
    top, stride = highest(counter.type), step.b.bits
    if stride > 0 and high <= top - stride:
        ranges.learn(counter, GREATER | EQUAL, start)
    elif stride < 0 and low >= -top - 1 - stride:
        ranges.learn(counter, LESS | EQUAL, start)


def _decide(ssa: Ssa, ranges: Ranges, block: Block) -> None:
    last = block.insts[-1]
    if last.op is ops.BRANCH and last.type.family == INTEGER:
        steps = BRANCH_STEPS if last.b.constant else 0
        outcome = ranges.decide(last.a, orders(last.condition), last.b, steps)
        if outcome >= 0:
            ssa.jump(block, block.successors[1 - outcome])
    elif last.dst.id >= 0 and _cannot_overflow(ranges, last):
        last.op = _UNCHECKED[last.op]
        block.insts.append(last)
        ssa.jump(block, block.successors[1])


def _cannot_overflow(ranges: Ranges, inst: Inst) -> bool:
    least, most = ranges.bounds(inst.b, CHECK_STEPS)
    top = highest(inst.type)
    if least == -top - 1:
        return False
    low, high = ranges.bounds(inst.a, CHECK_STEPS)
    if inst.op is ops.MULO:
        return low > -top - 1 and max(high, -low) <= top // max(max(most, -least), 1)
    if inst.op is ops.SUBO:
        least, most = -most, -least
    return sum_fits(low, high, least, most, top)


def _rewrite(ssa: Ssa, ranges: Ranges, block: Block) -> None:
    insts = block.insts
    block.insts = []
    divider: Divider | None = None
    for inst in insts:
        if inst.op is ops.GUARD and inst.type.family == INTEGER:
            order = orders(inst.condition)
            if ranges.decide(inst.a, order, inst.b, GUARD_STEPS) == 0:
                continue
            if order == orders(ops.GEU) and not inst.a.constant:
                ranges.add(inst.a, ANY ^ order, inst.b)  # an index tells little of the length
            else:
                ranges.learn(inst.a, ANY ^ order, inst.b)
        elif is_division(inst):
            if can_expand(inst):
                if divider is None:
                    divider = Divider(ssa.function)
                _divide_by_constant(ssa, ranges, divider, block, inst)
                continue
            _drop_sign(ranges, inst)
            if inst.op is ops.REMU and ranges.is_at_most(inst.a, inst.b, GUARD_STEPS):
                # As in `(i + 1) % n`, where i is below n.
                inst.op, inst.condition = ops.SELECT, ops.EQ
                inst.c, inst.d = ssa.function.constant(inst.type, 0), inst.a
        block.insts.append(inst)


def _drop_sign(ranges: Ranges, inst: Inst) -> None:
    """Unsigned division needs no check for the one quotient that overflows."""
    if inst.op is ops.DIV or inst.op is ops.REM:
        if (
            ranges.bounds(inst.b, GUARD_STEPS)[0] >= 0
            and ranges.bounds(inst.a, GUARD_STEPS)[0] >= 0
        ):
            inst.op = ops.DIVU if inst.op is ops.DIV else ops.REMU


def _divide_by_constant(
    ssa: Ssa, ranges: Ranges, divider: Divider, block: Block, inst: Inst
) -> None:
    low, high = ranges.bounds(inst.a, DIVIDEND_STEPS)
    op, divisor, constant = inst.op, inst.b.bits, ssa.function.constant
    is_remainder = op is ops.REM or op is ops.REMU
    if is_remainder and low >= 0 and high >> 1 < divisor and exact_log2(divisor) < 0:
        # As in `(i + k) % 100`, where both are below 100.
        less = Inst(ops.ADD, inst.type, inst.position, ssa.variable(inst.type), inst.a, NONE)
        less.b = constant(inst.type, -divisor)
        inst.op, inst.condition, inst.c, inst.d = ops.SELECT, ops.LT, inst.a, less.dst
        steps = [less, inst]
    else:
        steps = divider.expand(inst, low >= 0, _is_exact(ssa, block, inst))
    for step in steps:
        ssa.append(block, step)
    if divisor > 0 and is_remainder and (low >= 0 or op is ops.REMU):
        ranges.learn(inst.dst, orders(ops.LTU), inst.b)
    elif divisor > 0 and low >= 0:
        ranges.learn(inst.dst, orders(ops.LEU), constant(inst.type, high // divisor))


def _is_exact(ssa: Ssa, block: Block, division: Inst) -> bool:
    """Whether the branch into a block found the dividend's low bits clear."""
    if len(block.predecessors) != 1 or order_on_edge(block.predecessors[0], block) != EQUAL:
        return False
    branch = block.predecessors[0].insts[-1]
    mask = ssa.definition(branch.a)
    if not branch.b.constant or branch.b.bits != 0 or mask.op is not ops.AND:
        return False
    return mask.a is division.a and mask.b.constant and mask.b.bits == abs(division.b.bits) - 1
