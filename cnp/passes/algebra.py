"""Folds constants and applies identities, one instruction at a time.

A rule either rewrites its instruction in place or returns the value that replaces it; NONE means
that the instruction stays. Constants end on the right.
"""

from __future__ import annotations

from cnp.ir import ops
from cnp.ir.meaning import evaluate, holds
from cnp.ir.nodes import NONE, Block, Inst, Value
from cnp.ir.ops import Op
from cnp.ir.types import FLOAT, I32, I64, INTEGER, SCALAR, float_bits, wrap
from cnp.passes.form import Ssa
from cnp.prelude import Final, i64

_ORDERING: Final = (ops.LT, ops.LE, ops.GT, ops.GE)
_STRICT: Final = {ops.LE: ops.LT, ops.GE: ops.GT}


def append_reduced(ssa: Ssa, block: Block, inst: Inst) -> Value:
    """A new computation's result: a value that exists, or else its own, at the end of a block."""
    value = reduce(ssa, inst)
    return ssa.append(block, inst) if value is NONE else value


def reduce(ssa: Ssa, inst: Inst) -> Value:
    """Simplifies a computation."""
    is_binary = inst.op.rule == ops.ARITHMETIC and inst.b.id >= 0
    if is_binary and inst.type.family == INTEGER and not inst.a.constant:
        return _by_constant(ssa, inst) if inst.b.constant else _of_variables(ssa, inst)
    op = inst.op
    if op is ops.MOV:
        return inst.a
    if not inst.type.family & SCALAR or op is ops.ADDROF:
        if op is ops.SELECT:
            _select_by_lane(ssa, inst)
        return NONE
    if op is ops.SELECT:
        return _select(ssa, inst)
    if inst.a.constant:
        if (inst.b.constant or inst.b is NONE) and (inst.c.constant or inst.c is NONE):
            return _fold(ssa, inst)
        if op.traits & ops.COMMUTATIVE:
            inst.a, inst.b = inst.b, inst.a
    if op is ops.COMPARE:
        outcome = reduce_condition(ssa, inst)
        return NONE if outcome < 0 else ssa.function.constant(inst.dst.type, outcome)
    if inst.b is NONE:
        return _unary(ssa, inst)
    if inst.type.family == FLOAT:
        return _float_by_constant(ssa, inst) if inst.b.constant else NONE
    return _by_constant(ssa, inst) if inst.b.constant else _of_variables(ssa, inst)


def exact_log2(number: int) -> i64:
    """The exponent of a power of two, or else -1."""
    return number.bit_length() - 1 if number > 0 and number & (number - 1) == 0 else -1


def _fold(ssa: Ssa, inst: Inst) -> Value:
    try:
        bits = evaluate(inst, inst.a.bits, inst.b.bits, inst.c.bits)
    except ArithmeticError:
        return NONE
    return ssa.function.constant(inst.dst.type, bits)


def _become(inst: Inst, op: Op, a: Value, b: Value) -> Value:
    inst.op, inst.a, inst.b = op, a, b
    return NONE


def _constant(ssa: Ssa, inst: Inst, number: int) -> Value:
    fits = -(1 << 31) <= number < 1 << 31
    return ssa.function.constant(inst.type, number if fits else wrap(number, inst.type))


def _become_with(ssa: Ssa, inst: Inst, op: Op, a: Value, number: int) -> Value:
    _become(inst, op, a, _constant(ssa, inst, number))
    return _by_constant(ssa, inst)


def _unary(ssa: Ssa, inst: Inst) -> Value:
    op, inner = inst.op, ssa.definition(inst.a)
    if op is ops.NEG or op is ops.NOT:
        return inner.a if inner.op is op else NONE
    if op.rule != ops.CONVERSION:
        return NONE
    if inst.dst.type is inst.type:
        return inst.a
    if op is ops.CONVU and inst.dst.type.family == FLOAT and _is_natural(inner):
        inst.op = ops.CONV  # as in making a random float: one instruction, in place of five
    if inner.type is not inst.dst.type or inner.op.rule != ops.CONVERSION:
        return NONE
    if op is ops.BITCAST:
        return inner.a if inner.op is op else NONE
    return inner.a if inner.type is I32 and inst.type is I64 else NONE


def _is_natural(inst: Inst) -> bool:
    if inst.op is ops.SHRU:
        return inst.b.constant and 0 < inst.b.bits < 8 * inst.type.size
    return (inst.op is ops.AND or inst.op is ops.REMU) and inst.b.constant and inst.b.bits > 0


def _float_by_constant(ssa: Ssa, inst: Inst) -> Value:
    """Only what is exact: doubling is adding, and a power of two has an exact reciprocal."""
    type_, bits = inst.type, inst.b.bits
    if inst.op is not ops.MUL and inst.op is not ops.DIV:
        return NONE
    fraction = (1 << (23 if type_.size == 4 else 52)) - 1
    if bits <= 0 or bits & fraction:
        return NONE
    one = float_bits(1.0, type_)
    if inst.op is ops.MUL:
        return _become(inst, ops.ADD, inst.a, inst.a) if bits == one + fraction + 1 else NONE
    if bits < 2 * one:
        _become(inst, ops.MUL, inst.a, ssa.function.constant(type_, 2 * one - bits))
    return NONE


def _by_constant(ssa: Ssa, inst: Inst) -> Value:
    op, a, number = inst.op, inst.a, inst.b.bits
    if op is ops.SUB:
        return _become_with(ssa, inst, ops.ADD, a, -number)
    inner = ssa.definition(a)
    if op is ops.ADD:
        if inner.op is op and inner.b.constant and number != 0:
            # One step only: a counter's additions stay as they are, in a chain of any length.
            _become(inst, op, inner.a, _constant(ssa, inst, inner.b.bits + number))
        return inst.a if inst.b.bits == 0 else NONE
    if op is ops.MUL:
        return _multiply(ssa, inst, inner)
    if op is ops.AND or op is ops.OR or op is ops.XOR:
        return _bitwise(ssa, inst, inner)
    if op is ops.SHL or op is ops.SHR or op is ops.SHRU or op is ops.ROTL or op is ops.ROTR:
        return _shift(ssa, inst, inner)
    if (op is ops.DIV or op is ops.DIVU) and number == 1:
        return a
    if op is ops.REM and (number == 1 or number == -1):
        return ssa.function.constant(inst.type, 0)
    if op is ops.DIVU and exact_log2(number) >= 0:
        return _become_with(ssa, inst, ops.SHRU, a, exact_log2(number))
    if op is ops.REMU and exact_log2(number) >= 0:
        return _become_with(ssa, inst, ops.AND, a, number - 1)
    return NONE


def _multiply(ssa: Ssa, inst: Inst, inner: Inst) -> Value:
    number = inst.b.bits
    if number == 0:
        return inst.b
    if number == -1:
        return _become(inst, ops.NEG, inst.a, NONE)
    if inner.op is ops.MUL and inner.b.constant:
        return _become_with(ssa, inst, ops.MUL, inner.a, inner.b.bits * number)
    count = exact_log2(number)
    return _become_with(ssa, inst, ops.SHL, inst.a, count) if count >= 0 else NONE


def _bitwise(ssa: Ssa, inst: Inst, inner: Inst) -> Value:
    op, number = inst.op, inst.b.bits
    if number == 0:
        return inst.b if op is ops.AND else inst.a
    if number == -1:
        if op is ops.XOR:
            return _become(inst, ops.NOT, inst.a, NONE)
        return inst.a if op is ops.AND else inst.b
    if inner.op is op and inner.b.constant:
        return _become_with(ssa, inst, op, inner.a, evaluate(inst, inner.b.bits, number, 0))
    if op is ops.XOR and number == 1 and inner.op is ops.COMPARE and inner.type.family == INTEGER:
        inst.type, inst.condition = inner.type, inner.condition.negated
        return _become(inst, ops.COMPARE, inner.a, inner.b)
    return NONE


def _shift(ssa: Ssa, inst: Inst, inner: Inst) -> Value:
    op, count, width = inst.op, inst.b.bits, 8 * int(inst.type.size)
    if not 0 <= count < width:
        return _become_with(ssa, inst, op, inst.a, count & (width - 1))
    if count == 0:
        return inst.a
    if inner.op is op and inner.b.constant and 0 < inner.b.bits < width - count:
        return _become_with(ssa, inst, op, inner.a, inner.b.bits + count)
    return NONE


def _of_variables(ssa: Ssa, inst: Inst) -> Value:
    op, a, b = inst.op, inst.a, inst.b
    if a is b:
        if op is ops.SUB or op is ops.XOR:
            return ssa.function.constant(inst.type, 0)
        if op is ops.AND or op is ops.OR or op is ops.MIN or op is ops.MAX:
            return a
    elif op is ops.SUB:
        if a.constant and a.bits == 0:
            return _become(inst, ops.NEG, b, NONE)
        inner = ssa.definition(a)
        if inner.op is ops.ADD and (inner.a is b or inner.b is b):
            return inner.b if inner.a is b else inner.a
    elif op is ops.OR or op is ops.XOR:
        left = ssa.definition(a)
        if left.b.constant:
            _find_rotation(inst, left, ssa.definition(b))
    elif op is ops.SHL or op is ops.SHR or op is ops.SHRU or op is ops.ROTL or op is ops.ROTR:
        mask = ssa.definition(b)
        if mask.op is ops.AND and mask.b.constant and mask.b.bits == 8 * inst.type.size - 1:
            inst.b = mask.a
    return NONE


def _find_rotation(inst: Inst, left: Inst, right: Inst) -> None:
    if left.op is ops.SHRU:
        left, right = right, left
    if left.op is not ops.SHL or right.op is not ops.SHRU or left.a is not right.a:
        return
    if left.b.constant and right.b.constant and left.b.bits + right.b.bits == 8 * inst.type.size:
        _become(inst, ops.ROTL, left.a, left.b)


def _select(ssa: Ssa, inst: Inst) -> Value:
    outcome = reduce_condition(ssa, inst)
    if outcome >= 0 or inst.c is inst.d:
        return inst.c if outcome else inst.d
    recognise_select(ssa, inst)
    return NONE


def _select_by_lane(ssa: Ssa, inst: Inst) -> None:
    mask = ssa.definition(inst.a)
    if mask.op is ops.COMPARE and inst.condition is ops.NE and inst.b.constant and not inst.b.bits:
        take_condition(inst, mask)


def recognise_select(ssa: Ssa, inst: Inst) -> None:
    """Turns a SELECT into the COMPARE, MIN or MAX that it amounts to, if any."""
    a, b, c, d, condition = inst.a, inst.b, inst.c, inst.d, inst.condition
    if c.type.family != INTEGER:
        # Only zeros can be equal and differ, so with any other bound the test may be strict.
        if b.constant and b.bits << 1 & (1 << 8 * int(b.type.size)) - 1 and {c, d} == {a, b}:
            inst.condition = _STRICT.get(condition, condition)
        return
    if c.constant and d.constant and c.bits == 1 and d.bits == 0:
        inst.op = ops.COMPARE
    elif inst.type.family != INTEGER:
        return
    elif c.constant and d.constant and c.bits == 0 and d.bits == 1:
        inst.op, inst.condition = ops.COMPARE, condition.negated
    elif (c is b or d is b) and condition in _ORDERING:
        other = d if c is b else c
        op = ops.MIN if (condition is ops.LT or condition is ops.LE) == (d is b) else ops.MAX
        if other is not a and not _bounds_other_side(ssa.definition(other), op, a, b):
            return
        inst.op, inst.a, inst.condition = op, other, ops.NE
    else:
        return
    inst.c = inst.d = NONE


def _bounds_other_side(inner: Inst, op: Op, a: Value, bound: Value) -> bool:
    """As the `max` does in `9 if a > 9 else max(a, 0)`."""
    if inner.a is not a or not inner.b.constant or not bound.constant:
        return False
    if op is ops.MIN:
        return inner.op is ops.MAX and inner.b.bits <= bound.bits
    return inner.op is ops.MIN and inner.b.bits >= bound.bits


def reduce_condition(ssa: Ssa, inst: Inst) -> i64:
    """Simplifies a scalar `a condition b`. Returns 1 if it always holds, 0 if never, else -1."""
    if inst.a.constant:
        if inst.b.constant:
            return 1 if holds(inst.condition, inst.type, inst.a.bits, inst.b.bits) else 0
        inst.a, inst.b, inst.condition = inst.b, inst.a, inst.condition.swapped
    if inst.type.family != INTEGER:
        return -1
    if inst.a is inst.b:
        return 1 if holds(inst.condition, inst.type, 0, 0) else 0
    if inst.b.constant and (inst.condition is ops.NE or inst.condition is ops.EQ):
        _look_through(ssa, inst)
    return -1


def tested_comparison(ssa: Ssa, inst: Inst) -> Inst | None:
    """The COMPARE whose result an instruction compares for equality with 0 or 1."""
    if not inst.b.constant or not (inst.b.bits == 0 or inst.b.bits == 1):
        return None
    if inst.condition is not ops.NE and inst.condition is not ops.EQ:
        return None
    inner = ssa.definition(inst.a)
    if (inner.op is ops.CONV or inner.op is ops.CONVU) and inst.type.family == INTEGER:
        inner = ssa.definition(inner.a)
    return inner if inner.op is ops.COMPARE else None


def take_condition(inst: Inst, comparison: Inst) -> None:
    inst.type, inst.condition = comparison.type, comparison.condition
    inst.a, inst.b = comparison.a, comparison.b


def _look_through(ssa: Ssa, inst: Inst) -> None:
    comparison = tested_comparison(ssa, inst)
    if comparison is None:
        return
    if (inst.condition is ops.NE) == (inst.b.bits == 0):
        take_condition(inst, comparison)
    elif comparison.type.family == INTEGER:
        take_condition(inst, comparison)
        inst.condition = inst.condition.negated
    elif inst.op is ops.SELECT:
        take_condition(inst, comparison)
        inst.c, inst.d = inst.d, inst.c
