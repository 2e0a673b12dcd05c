"""Keeps integers that are wider than the lanes within limits, by checks that hand over.

A limit moves back through arithmetic with constants, so `3 * x + 1` takes one test, of x.
"""

from __future__ import annotations

from cnp.ir import ops
from cnp.ir.nodes import NONE, Inst, Value
from cnp.ir.types import FLOAT, INTEGER
from cnp.passes.vectorise.lanes import Lanes, Limit
from cnp.passes.vectorise.quotients import find_quotient
from cnp.passes.vectorise.survey import UNEVEN
from cnp.passes.vectorise.writer import Unfit
from cnp.prelude import Final

# These fit the lanes where their operands do.
_KEEPING: Final = [ops.AND, ops.OR, ops.XOR, ops.MIN, ops.MAX]
UNCHECKED: Final = {ops.ADDO: ops.ADD, ops.SUBO: ops.SUB, ops.MULO: ops.MUL}
_MOST_LIMITS: Final = 400


def confine(lanes: Lanes, first: Limit) -> None:
    """Hands over any turn that breaks a limit, and perhaps some that do not."""
    pending = [first]
    while pending:
        limit = pending.pop()
        value = limit.value
        least, most = lanes.bounds(value)
        limit.low, limit.high = max(limit.low, least), min(limit.high, most)
        if (limit.low, limit.high) == (least, most) or limit.is_among(lanes.limits):
            continue
        if limit.low > limit.high or len(lanes.limits) > _MOST_LIMITS:
            raise Unfit
        if lanes.loop.stride(value) != UNEVEN:
            lanes.require(value, limit.low, limit.high)
        elif _is_whole(lanes, value, least, most):
            _test(lanes, limit)
        else:
            lanes.guesses = True
            pending += _passed_back(lanes, limit) or _checked_here(lanes, limit, least, most)
        lanes.limits.append(limit)


def _is_whole(lanes: Lanes, value: Value, least: int, most: int) -> bool:
    """Whether the lanes hold all of a value. A conversion from a float has seen to that."""
    inst, (low, high) = lanes.loop.ssa.definition(value), lanes.window(least >= 0)
    return (low <= least and most <= high) or (inst.op is ops.CONV and inst.type.family == FLOAT)


def _test(lanes: Lanes, limit: Limit) -> None:
    low, high = lanes.window(limit.low >= 0)
    outside = lanes.outside(lanes.of(limit.value), max(limit.low, low), min(limit.high, high))
    lanes.hand_over_in(limit.mask, outside)


def _passed_back(lanes: Lanes, limit: Limit) -> list[Limit]:
    """Limits on an op's operands that keep the one on its result, if there are such."""
    inst, low, high = lanes.loop.ssa.definition(limit.value), limit.low, limit.high
    op = UNCHECKED.get(inst.op, inst.op)
    if op is ops.SELECT or op is ops.PHI:
        choices = lanes.choices(inst)
        return [Limit(each, low, high, lanes.both(limit.mask, mask)) for each, mask in choices]
    if op is ops.MOV or ((op is ops.CONV or op is ops.CONVU) and inst.type.family == INTEGER):
        return [limit.on(inst.a, low, high)]
    if op is ops.ABS and low <= 0:
        return [limit.on(inst.a, -high, high)]
    operand, factor, term = _as_line(op, inst)
    if not factor:
        return []
    low, high = (low - term, high - term) if factor > 0 else (term - high, term - low)
    return [limit.on(operand, -(-low // abs(factor)), high // abs(factor))]


def _as_line(op: ops.Op, inst: Inst) -> tuple[Value, int, int]:
    """An operand, a factor and a term that make the op's result. The factor is 0 if none do."""
    if op is ops.NEG or op is ops.NOT:
        return inst.a, -1, 0 if op is ops.NEG else -1
    if op is ops.SUB and inst.a.constant:
        return inst.b, -1, inst.a.bits
    if inst.b.constant:
        number = int(inst.b.bits)
        if op is ops.ADD or op is ops.SUB:
            return inst.a, 1, number if op is ops.ADD else -number
        if op is ops.MUL or op is ops.SHL:
            return inst.a, number if op is ops.MUL else 1 << number % (8 * int(inst.type.size)), 0
    return NONE, 0, 0


def _checked_here(lanes: Lanes, limit: Limit, least: int, most: int) -> list[Limit]:
    """Checks that an op's result fits the lanes, provided that the limits which it gives hold."""
    inst, unsigned = lanes.loop.ssa.definition(limit.value), limit.low >= 0
    op, (low, high) = UNCHECKED.get(inst.op, inst.op), lanes.window(unsigned)
    fitting = limit.on(limit.value, max(low, least), min(high, most))
    if limit.low > fitting.low or limit.high < fitting.high:
        _test(lanes, limit)
    if fitting.is_among(lanes.limits):
        return []
    quotient = find_quotient(lanes.loop.ssa, inst)
    if quotient is not None:
        return [limit.on(quotient.dividend, 0 if quotient.base else low, high)]
    if op is ops.SHR:
        return [limit.on(inst.a, low, high)]
    if op is ops.ADD or op is ops.SUB or op is ops.MUL:
        a, b, result = lanes.of(inst.a), lanes.of(inst.b), lanes.of(inst.dst)
        lanes.hand_over_in(limit.mask, lanes.overflows(op, a, b, result, unsigned))
    elif op not in _KEEPING:
        raise Unfit
    return [limit.on(inst.a, low, high), limit.on(inst.b, low, high)]
