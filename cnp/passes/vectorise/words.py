"""Computations in lanes of 32 or 64 bits.

An integer of another width than the lanes is right in the low 32 bits, and a float of another width
is right once it is rounded to f32. That is enough for some ops, and the rest ask for an `exact`
operand. Where the ranges cannot show that a 64-bit integer fits 32-bit lanes, the loop checks it.
"""

from __future__ import annotations

from cnp.ir import ops
from cnp.ir.nodes import NONE, Inst, Value
from cnp.ir.ops import Op
from cnp.ir.types import (
    F32,
    F64,
    FLOAT,
    I32,
    I64,
    Type,
    bits_float,
    float_bits,
    wrap,
)
from cnp.passes.ranges import Ranges
from cnp.passes.vectorise.lanes import SIGN_32, Lanes, Limit
from cnp.passes.vectorise.limits import UNCHECKED, confine
from cnp.passes.vectorise.quotients import Quotient, find_quotient, is_high_half
from cnp.passes.vectorise.setup import Setup
from cnp.passes.vectorise.writer import Unfit
from cnp.prelude import Final, i64

_BY_LOW_BITS: Final = [ops.ADD, ops.SUB, ops.AND, ops.OR, ops.XOR, ops.NEG, ops.NOT]
_SHIFTS: Final = [ops.SHL, ops.SHR, ops.SHRU]
_SINGLE_STEPS: Final = 4
# These give an operand, but for its sign, so it is all one whether that is rounded first.
_CHOICES: Final = [ops.SELECT, ops.PHI, ops.MOV, ops.MIN, ops.MAX, ops.NEG, ops.ABS]
# Adding _SHIFTER leaves a whole double of up to this size in the low bits of the sum.
_EXACT: Final = (1 << 51) - 1
_SHIFTER: Final = float_bits(1.5 * 2.0**52, F64)


class Words(Lanes):
    def __init__(self, setup: Setup, width: i64, ranges: Ranges) -> None:
        super().__init__(setup, width, ranges)
        self._exact: dict[int, Value] = {}

    def exact(self, value: Value) -> Value:
        """Lanes that hold the whole of a value, with its sign."""
        vector, type_ = self.of(value), value.type
        if type_.size == self.width or value is NONE:
            return vector
        if type_ is F64:
            if not self._is_single(value, _SINGLE_STEPS):
                raise Unfit
            return vector
        if type_ is I64:
            # A value may be used on any side of a branch, so this heeds none.
            confine(self, Limit(value, -SIGN_32, SIGN_32 - 1, NONE))
        inst = self.loop.ssa.definition(value)
        truncated = type_ is I32 and inst.op is ops.CONV and inst.type.family == FLOAT
        if type_ is I64 or not self.loop.stride(value) or inst.op is ops.LOAD or truncated:
            return vector
        if value.id not in self._exact:
            self._exact[value.id] = (
                self.code.compute(ops.SINGLE, vector)
                if type_ is F32
                else self._extended(vector, 32)
            )
        return self._exact[value.id]

    def _is_single(self, value: Value, steps: i64) -> bool:
        """Whether an f32 holds this f64."""
        if value.constant:
            number = bits_float(value.bits, F64)
            return bits_float(float_bits(number, F32), F32) == number
        inst = self.loop.ssa.definition(value)
        if not steps or inst.op not in _CHOICES:
            return inst.op is ops.CONV and inst.type is F32
        choices = [inst.c, inst.d] if inst.op is ops.SELECT else inst.args or [inst.a, inst.b]
        for choice in choices:
            if choice is not NONE and not self._is_single(choice, steps - 1):
                return False
        return True

    def _extended(self, vector: Value, bits: int) -> Value:
        code, sign = self.code, 1 << bits - 1
        return code.by(
            ops.SUB, code.by(ops.XOR, code.by(ops.AND, vector, 2 * sign - 1), sign), sign
        )

    def plain_test(self, inst: Inst) -> Value:
        return self.compare(self.exact(inst.a), inst.condition, self.exact(inst.b))

    def window_of(self, value: Value) -> tuple[int, int]:
        self.exact(value)
        return self.window(False)

    def choose(self, mask: Value, yes: Value, no: Value) -> Value:
        test = self.loop.ssa.definition(mask)
        if test.op is ops.COMPARE:
            return self.code.select(test.a, test.condition, test.b, yes, no)
        return self.code.select(mask, ops.NE, self.code.constant(mask.type, 0), yes, no)

    def compute(self, inst: Inst) -> Value:
        op, code = inst.op, self.code
        if op.rule == ops.CONVERSION:
            return self._convert(inst)
        if inst.type.family == FLOAT:
            return self._float(inst)
        if inst.type is I64 and self.width == 4:
            quotient = find_quotient(self.loop.ssa, inst)
            if quotient is not None:
                return self._divide(quotient)
            if is_high_half(self.loop.ssa, inst):
                return NONE  # it is of use only to the shift that makes a quotient of it
        if op is ops.MUL:
            return self._product(self.of(inst.a), self.of(inst.b))
        if op in _BY_LOW_BITS:
            return code.compute(op, self.of(inst.a), self.of(inst.b))
        if (op is ops.MULH or op is ops.MULHU) and inst.type is I32 and self.width == 4:
            return code.compute(op, self.of(inst.a), self.of(inst.b))
        if op in _SHIFTS:
            return self._shift(inst)
        if op is ops.MIN or op is ops.MAX or op is ops.ABS:
            return code.compute(op, self.exact(inst.a), self.exact(inst.b))
        if (op is ops.ROTL or op is ops.ROTR) and inst.type.size == self.width:
            a, count = self.of(inst.a), self.of(inst.b)
            back = code.compute(ops.NEG, count)
            left, right = (count, back) if op is ops.ROTL else (back, count)
            return code.compute(
                ops.OR, code.compute(ops.SHL, a, left), code.compute(ops.SHRU, a, right)
            )
        if op is ops.SEXT32 and self.width == 4:
            return self.of(inst.a)
        if op is ops.SEXT8 or op is ops.SEXT16 or op is ops.SEXT32:
            return self._extended(self.of(inst.a), int(op.name.removeprefix("sext")))
        raise Unfit

    def _divide(self, quotient: Quotient) -> Value:
        code, (low, high) = self.code, self.bounds(quotient.dividend)
        least = 0 if quotient.base and low <= -SIGN_32 else -SIGN_32
        confine(self, Limit(quotient.dividend, least, SIGN_32 - 1, NONE))
        division = quotient.redone(max(low, least), min(high, SIGN_32 - 1), 32)
        negative = code.by(ops.SHR, self.of(quotient.dividend), 31)
        x = self.add_where(negative, self.of(quotient.dividend), division.lift)
        x = code.compute(ops.MULHU, x, self.each(division.multiplier))
        return self.add_where(negative, code.by(ops.SHRU, x, division.shift), division.offset)

    def _product(self, a: Value, b: Value) -> Value:
        """Neither target multiplies 64-bit lanes in one instruction, so two shifts are quicker."""
        code = self.code
        if self.width == 8 and b.constant and b.bits > 0 and int(b.bits).bit_count() == 2:
            low = (b.bits & -b.bits).bit_length() - 1
            high = code.by(ops.SHL, a, int(b.bits).bit_length() - 1)
            return code.compute(ops.ADD, high, code.by(ops.SHL, a, low))
        return code.compute(ops.MUL, a, b)

    def _float(self, inst: Inst) -> Value:
        """On f32 operands, rounding first to f64 changes no result but that of an fma."""
        op, code = inst.op, self.code
        if op is ops.FMA and inst.type.size != self.width:
            raise Unfit
        if op in _CHOICES:
            return code.compute(op, self.of(inst.a), self.of(inst.b))
        copy = code.make(op, self.exact(inst.a), self.exact(inst.b))
        copy.c = self.of(inst.c)
        return code.add(copy, self.floats)

    def _shift(self, inst: Inst) -> Value:
        op, count = inst.op, inst.b
        if inst.type.size == self.width:
            return self.code.compute(op, self.of(inst.a), self.of(count))
        if op is ops.SHR and count.constant and count.bits == 63 and inst.type is I64:
            return self.code.by(op, self.exact(inst.a), 31)
        if not count.constant or not 0 <= count.bits < 32:
            raise Unfit
        if op is ops.SHRU and not self.within(inst.a, 0):
            raise Unfit
        a = self.of(inst.a) if op is ops.SHL else self.exact(inst.a)
        return self.code.by(op, a, count.bits)

    def _convert(self, inst: Inst) -> Value:
        op, code, source, result = inst.op, self.code, inst.type, inst.dst.type
        vector = self.vector_type(result)
        if source.family == result.family and result.size < source.size:
            return self.of(inst.a)
        if op is ops.BITCAST and source.size == self.width:
            return code.convert(op, self.of(inst.a), vector)
        if op is ops.CONVU and source is I32 and result is I64:
            return code.by(ops.AND, self.of(inst.a), wrap(2 * SIGN_32 - 1, vector.element))
        if op is ops.CONVSAT and source is F32 and result is I32 and self.width == 4:
            return code.convert(op, self.of(inst.a), vector)
        if op is ops.CONV and source.family == result.family:
            return self.exact(inst.a)
        if op is ops.CONV and result.family == FLOAT:
            small = source is I32 or self.within(inst.a, -SIGN_32)
            if self.width == 8 and (small or result is F32):
                if not small:
                    self.hand_over(self.outside(self.of(inst.a), -_EXACT, _EXACT))
                # AVX2 takes five instructions to convert any 64-bit lanes, and these take two.
                shifted = code.by(ops.ADD, self.exact(inst.a), _SHIFTER)
                return code.by(ops.SUB, code.convert(ops.BITCAST, shifted, vector), _SHIFTER)
            if result.size == self.width:
                return code.convert(op, self.exact(inst.a), vector)
            raise Unfit
        if (op is ops.CONV or op is ops.CONVSAT) and source.family == FLOAT:
            return self._truncate(self.exact(inst.a), result)
        raise Unfit

    def _truncate(self, a: Value, result: Type) -> Value:
        code = self.code
        bound = 2.0**31 if result is I32 or self.width == 4 else float(_EXACT + 1)
        # As integers, magnitudes keep their order, and NaNs are above them all.
        size = code.convert(ops.BITCAST, code.compute(ops.ABS, a), self.integers)
        most = code.constant(self.integers, float_bits(bound, a.type.element) - 1)
        self.hand_over(self.compare(size, ops.GT, most))
        if self.width == 4:
            return code.convert(ops.CONV, a, self.integers)
        shifted = code.by(ops.ADD, code.compute(ops.TRUNC, a), _SHIFTER)
        return code.by(ops.SUB, code.convert(ops.BITCAST, shifted, self.integers), _SHIFTER)

    def checked(self, inst: Inst) -> Value:
        code, op = self.code, UNCHECKED[inst.op]
        a, b = self.of(inst.a), self.of(inst.b)
        if inst.type.size < self.width:
            raise Unfit
        result = self._product(a, b) if op is ops.MUL else code.compute(op, a, b)
        if inst.type.size > self.width:
            self.vectors[inst.dst.id] = result
            self.exact(inst.dst)
        elif op is ops.MUL and self.width == 8:
            moved = code.by(ops.ADD, a, SIGN_32)
            if not self.within(inst.b, -SIGN_32):
                moved = code.compute(ops.OR, moved, code.by(ops.ADD, b, SIGN_32))
            self.hand_over(code.compute(ops.NEG, code.by(ops.SHRU, moved, 32)))
        else:
            self.hand_over(self.overflows(op, a, b, result, False))
        return result

    def overflows(self, op: Op, a: Value, b: Value, result: Value, unsigned: bool) -> Value:
        code = self.code
        if op is ops.MUL:
            return self.compare(code.compute(ops.MULH, a, b), ops.NE, code.by(ops.SHR, result, 31))
        if b.constant and b.bits:
            grows = (b.bits > 0) == (op is ops.ADD)
            return self.compare(result, ops.LT if grows else ops.GT, a)
        other = code.compute(ops.XOR, b, result if op is ops.ADD else a)
        return code.compute(ops.AND, code.compute(ops.XOR, a, result), other)
