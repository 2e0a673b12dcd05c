"""Loops over bytes and halfwords alone, in lanes of one or two bytes that an i32x8 holds."""

from __future__ import annotations

from cnp.ir import ops
from cnp.ir.nodes import NONE, Inst, Value
from cnp.ir.ops import Op
from cnp.ir.types import I16, I32, I32X8, INTEGER, U16, Type, wrap
from cnp.passes.ranges import Ranges
from cnp.passes.vectorise.lanes import SIGN_32, Lanes
from cnp.passes.vectorise.quotients import Division, Quotient, find_quotient, is_high_half
from cnp.passes.vectorise.setup import Setup
from cnp.passes.vectorise.writer import Unfit, Writer
from cnp.prelude import Final, final, i64

_BITWISE: Final = [ops.AND, ops.OR, ops.XOR, ops.NOT]
_SHIFTS: Final = [ops.SHL, ops.SHR, ops.SHRU]
_LOW_BYTES: Final = 0x00FF_00FF


@final
class Packed(Lanes):
    """An integer is right in its low `width` bytes. An op that needs more asks for its range."""

    def __init__(self, setup: Setup, width: i64, ranges: Ranges) -> None:
        super().__init__(setup, width, ranges)
        self.highest = (1 << self.bits) - 1

    def _do(self, name: str, a: Value, b: Value) -> Value:
        op = ops.PACKED.get(f"{name}{self.bits}")
        if op is None:
            raise Unfit
        return self.code.compute(op, a, b)

    def vector_type(self, type_: Type) -> Type:
        if type_.family != INTEGER:
            raise Unfit
        return I32X8

    def spread(self, code: Writer, scalar: Value) -> Value:
        vector = self.vector_type(scalar.type)
        low = code.by(ops.AND, code.convert(ops.CONV, scalar, I32), self.highest)
        return code.splat(code.by(ops.MUL, low, self.each(1).bits), vector)

    def narrow_type(self, access: Inst) -> Type:
        """Bytes travel two to a 32-bit lane."""
        return U16 if access.op is ops.LOAD else I16

    def loaded(self, vector: Value, load: Inst) -> Value:
        if load.type.size < self.width:
            vector = self.code.compute(ops.WIDEN8, vector)
            vector = self._signed(vector, self.each(0x80)) if load.type.signed else vector
        return super().loaded(vector, load)

    def to_store(self, vector: Value, store: Inst) -> Value:
        vector = super().to_store(vector, store)
        return vector if store.type.size == self.width else self.code.compute(ops.NARROW8, vector)

    def reversed(self, vector: Value) -> Value:
        code, vector = self.code, super().reversed(vector)
        vector = code.compute(ops.OR, code.by(ops.SHL, vector, 16), code.by(ops.SHRU, vector, 16))
        if self.width == 2:
            return vector
        raised = code.by(ops.SHL, code.by(ops.AND, vector, _LOW_BYTES), 8)
        lowered = code.by(ops.AND, code.by(ops.SHRU, vector, 8), _LOW_BYTES)
        return code.compute(ops.OR, raised, lowered)

    def _suffix(self, a: Value, b: Value = NONE) -> str:
        """That of the ops to which the lanes are the whole of these values: "" or "u"."""
        for suffix in "", "u":
            if self._fits(a, suffix) if b is NONE else self._both_fit(a, b, suffix):
                return suffix
        raise Unfit

    def _fits(self, value: Value, suffix: str) -> bool:
        if value.type.family != INTEGER:
            return False
        (low, high), (least, most) = self.bounds(value), self.window(suffix == "u")
        return least <= low and high <= most

    def _both_fit(self, a: Value, b: Value, suffix: str) -> bool:
        """One may be a parameter. Where its check fails, a loop with wider lanes takes over."""
        fitting, other = (a, b) if self._fits(a, suffix) else (b, a)
        if not self._fits(fitting, suffix) or other.type.family != INTEGER:
            return False
        if not self._fits(other, suffix):
            if other.constant or self.loop.stride(other):
                return False
            low, high = self.window(suffix == "u")
            self.require(other, low, high)
            self.guesses = True
        return True

    def window_of(self, value: Value) -> tuple[int, int]:
        return self.window(self._suffix(value) == "u")

    def greater(self, a: Value, b: Value) -> Value:
        return self._do("gt", a, b)

    def overflows(self, op: Op, a: Value, b: Value, result: Value, unsigned: bool) -> Value:
        saturated = self._do(op.name + ("su" if unsigned else "s"), a, b)
        return self.code.compute(ops.XOR, saturated, result)

    def plain_test(self, inst: Inst) -> Value:
        a, b, sign = self.of(inst.a), self.of(inst.b), inst.condition.sign
        if sign in ("<", ">="):
            a, b = b, a
        unsigned = self._suffix(inst.a, inst.b) == "u" or inst.condition.unsigned
        holds = sign in ("==", "<=", ">=")
        if sign in ("==", "!="):
            mask = self._do("eq", a, b)
        elif unsigned:
            mask = self._do("eq", self._do("minu", a, b), a)
        else:
            mask, holds = self._do("gt", a, b), not holds
        return mask if holds else self.code.compute(ops.NOT, mask)

    def choose(self, mask: Value, yes: Value, no: Value) -> Value:
        code = self.code
        changes = code.compute(ops.AND, mask, code.compute(ops.XOR, yes, no))
        return code.compute(ops.XOR, no, changes)

    def compute(self, inst: Inst) -> Value:
        op, code = inst.op, self.code
        if inst.type.family != INTEGER or inst.dst.type.family != INTEGER:
            raise Unfit
        quotient = find_quotient(self.loop.ssa, inst)
        if quotient is not None:
            return self._divide(quotient)
        if is_high_half(self.loop.ssa, inst):
            return NONE
        if op is ops.MIN or op is ops.MAX:
            return self._extreme(inst)
        a, b = self.of(inst.a), self.of(inst.b)
        if op.rule == ops.CONVERSION or op is ops.SEXT16 or op is ops.SEXT32:
            return a
        if op is ops.SEXT8:
            return self._signed(code.compute(ops.AND, a, self.each(0xFF)), self.each(0x80))
        if op in _BITWISE:
            return code.compute(op, a, b)
        if op is ops.MUL and self.width == 1:
            return self._product_of_bytes(a, b)
        if op is ops.ADD or op is ops.SUB or op is ops.MUL:
            return self._do(op.name, a, b)
        if op is ops.NEG:
            return self._do("sub", self.each(0), a)
        if op is ops.ABS:
            return self._magnitude(inst.a)
        if op is ops.SHR and inst.b.constant and inst.b.bits == 8 * inst.type.size - 1:
            return self._negative(inst.a)
        if op in _SHIFTS and not self.loop.stride(inst.b):
            return self._shift(inst)
        raise Unfit

    def _product_of_bytes(self, a: Value, b: Value) -> Value:
        code, times = self.code, ops.PACKED["mul16"]
        evens = code.by(ops.AND, code.compute(times, a, b), _LOW_BYTES)
        raised = b if b.constant else code.by(ops.SHRU, b, 8)
        return code.compute(
            ops.OR, evens, code.compute(times, code.by(ops.AND, a, ~_LOW_BYTES), raised)
        )

    def _source(self, value: Value) -> Inst:
        """A value's definition, or that of the integer which it is converted from unchanged."""
        inst = self.loop.ssa.definition(value)
        converts = inst.op is ops.CONV and inst.type.family == INTEGER
        if converts and self.within(inst.a, -SIGN_32):
            return self.loop.ssa.definition(inst.a)
        return inst

    def _extreme(self, inst: Inst) -> Value:
        """NONE for the inner half of a clamp, whose outer half looks through it."""
        for suffix in "", "u":
            if self._both_fit(inst.a, inst.b, suffix):
                return self._do(inst.op.name + suffix, self.of(inst.a), self.of(inst.b))
        if self._fits(inst.dst, "") or self._fits(inst.dst, "u"):
            suffix = "u" if self._fits(inst.dst, "u") else ""
            return self._do(
                inst.op.name + suffix,
                self._saturated(inst.a, suffix, 2),
                self._saturated(inst.b, suffix, 2),
            )
        return NONE

    def _saturated(self, value: Value, suffix: str, steps: i64) -> Value:
        """The nearest to a value that the lanes can hold."""
        if self._fits(value, suffix):
            return self.of(value)
        inst = self._source(value)
        op, a, b = inst.op, inst.a, inst.b
        if steps and (op is ops.MIN or op is ops.MAX):
            a, b = self._saturated(a, suffix, steps - 1), self._saturated(b, suffix, steps - 1)
            return self._do(op.name + suffix, a, b)
        if op is ops.ADD and b.constant and -self.highest <= b.bits < 0 and suffix:
            op, b = ops.SUB, self.code.constant(b.type, -b.bits)
        if not (op is ops.ADD or op is ops.SUB) or not self._both_fit(a, b, suffix):
            raise Unfit
        return self._do(f"{op.name}s{suffix}", self.of(a), self.of(b))

    def _magnitude(self, value: Value) -> Value:
        inst, vector = self._source(value), self.of(value)
        if self._fits(value, ""):
            return self._do("max", vector, self._do("sub", self.each(0), vector))
        if self._fits(value, "u"):
            return vector
        if inst.op is not ops.SUB:
            raise Unfit
        suffix, a, b = self._suffix(inst.a, inst.b), self.of(inst.a), self.of(inst.b)
        return self._do("sub", self._do("max" + suffix, a, b), self._do("min" + suffix, a, b))

    def _negative(self, value: Value) -> Value:
        unsigned = self.bounds(value)[0] >= 0 or self._suffix(value)
        return self.each(0) if unsigned else self._do("gt", self.each(0), self.of(value))

    def _divide(self, quotient: Quotient) -> Value:
        low, high = self.bounds(quotient.dividend)
        division = quotient.redone(low, high, 16)
        if self.width == 1:
            return self._divide_bytes(quotient.dividend, division)
        negative = self._negative(quotient.dividend)
        x = self.add_where(negative, self.of(quotient.dividend), division.lift)
        x = self._do("mulhu", x, self.each(division.multiplier))
        x = self._shift_right(x, self.code.constant(I32, division.shift), False)
        return self.add_where(negative, x, division.offset)

    def _divide_bytes(self, dividend: Value, division: Division) -> Value:
        """The even ones and the odd ones take their turns as halfwords."""
        if not self._fits(dividend, "u") or division.shift:
            raise Unfit
        code, x = self.code, self.of(dividend)
        times, factor = (
            ops.PACKED["mulhu16"],
            code.constant(I32X8, wrap(division.multiplier * 0x10001, I32)),
        )
        evens = code.compute(times, code.by(ops.AND, x, _LOW_BYTES), factor)
        odds = code.compute(times, code.by(ops.AND, x, ~_LOW_BYTES), factor)
        return code.compute(ops.OR, evens, code.by(ops.AND, odds, ~_LOW_BYTES))

    def _shift(self, inst: Inst) -> Value:
        code, before, total = self.code, self.before, self.loop.ssa.definition(inst.a)
        self.setup.require(inst.b, ops.LTU, code.constant(inst.b.type, self.bits))
        self.guesses = self.guesses or not inst.b.constant
        a, count = self.of(inst.a), before.convert(ops.CONV, self.setup.first(inst.b), I32)
        if inst.op is ops.SHL:
            kept = code.compute(ops.AND, a, self._lowered(self.highest, count))
            return code.compute(ops.SHL, kept, before.splat(count, I32X8))
        signed = self.bounds(inst.a)[0] < 0
        if signed and inst.op is ops.SHRU:
            raise Unfit
        if self._fits(inst.a, "" if signed else "u"):
            return self._shift_right(a, count, signed)
        if not count.constant or count.bits != 1 or total.op is not ops.ADD:
            raise Unfit
        return self._mean(total)

    def _lowered(self, number: int, count: Value) -> Value:
        before = self.before
        return self.spread(before, before.compute(ops.SHRU, before.constant(I32, number), count))

    def _shift_right(self, vector: Value, count: Value, signed: bool) -> Value:
        """`count` is an i32 that is known ahead of the loop."""
        if count.constant and not count.bits:
            return vector
        if count.constant and self.width == 2:
            shifted = self._do("mulhu", vector, self.each(1 << 16 - count.bits))
        else:
            shifted = self.code.compute(ops.SHRU, vector, self.before.splat(count, I32X8))
            shifted = self.code.compute(ops.AND, shifted, self._lowered(self.highest, count))
        sign = 1 << self.bits - 1
        return self._signed(shifted, self._lowered(sign, count)) if signed else shifted

    def _mean(self, total: Inst) -> Value:
        """Half of a + b or a + b + 1, which need a bit more than a lane (Hacker's Delight, 2-5)."""
        code, inner = self.code, self.loop.ssa.definition(total.a)
        rounds_up = inner.op is ops.ADD and total.b.constant and total.b.bits == 1
        terms = inner if rounds_up else total
        signed, a, b = not self._suffix(terms.a, terms.b), self.of(terms.a), self.of(terms.b)
        half = self._shift_right(code.compute(ops.XOR, a, b), code.constant(I32, 1), signed)
        if rounds_up:
            return self._do("sub", code.compute(ops.OR, a, b), half)
        return self._do("add", code.compute(ops.AND, a, b), half)

    def _signed(self, vector: Value, sign: Value) -> Value:
        """Extends the sign of lanes that have no bit above the one in `sign`."""
        return self._do("sub", self.code.compute(ops.XOR, vector, sign), sign)
