"""Division by a constant, as multiplication and shifts (Granlund and Montgomery, 1994)."""

from __future__ import annotations

from cnp.ir import ops
from cnp.ir.nodes import NONE, Function, Inst, Value
from cnp.ir.types import INTEGER, wrap
from cnp.prelude import Final, final, i64, mypyc_attr


def is_division(inst: Inst) -> bool:
    """Whether it gives the quotient or the remainder of integers."""
    op = inst.op
    if op is ops.DIV:
        return inst.type.family == INTEGER
    return op is ops.REM or op is ops.DIVU or op is ops.REMU


def can_expand(inst: Inst) -> bool:
    return inst.b.constant and is_division(inst) and not -1 <= inst.b.bits <= 1


@final
@mypyc_attr(acyclic=True)
class Divider:
    """Shares a quotient between successive divisions, so outside SSA form it serves only one."""

    def __init__(self, function: Function) -> None:
        self.function: Final = function
        self.insts: list[Inst] = []
        self.position: i64 = 0
        self.dividend = self.quotient = NONE
        self.divisor = 0

    def expand(self, inst: Inst, natural: bool = False, exact: bool = False) -> list[Inst]:
        """What replaces a division. Only the last instruction assigns its `dst`.

        `natural` says that the dividend is not negative, and `exact` that nothing remains.
        """
        op, x, number = inst.op, inst.a, inst.b.bits
        self.insts, self.position = [], inst.position
        signed = op is ops.DIV or op is ops.REM
        divisor = number
        if number < 0:
            divisor = -number if signed else number + (1 << 8 * int(x.type.size))
        shifts, count = divisor & (divisor - 1) == 0, divisor.bit_length() - 1
        if op is ops.REM or op is ops.REMU:
            if shifts and (natural or not signed):
                self._with(ops.AND, x, divisor - 1)
            else:
                quotient = self._quotient(x, divisor, signed, natural)
                if shifts:
                    self._emit(ops.SUB, x, self._with(ops.SHL, quotient, count))
                else:
                    self._emit(ops.SUB, x, self._with(ops.MUL, quotient, divisor))
        else:
            if exact and signed and shifts:
                quotient = self._with(ops.SHR, x, count)
            else:
                quotient = self._quotient(x, divisor, signed, natural)
            if signed and number < 0:
                self._emit(ops.NEG, quotient, NONE)
            elif not self.insts:
                self._emit(ops.MOV, quotient, NONE)
        if self.insts[-1].dst is self.quotient:
            self.quotient = inst.dst
        self.insts[-1].dst = inst.dst
        return self.insts

    def _quotient(self, x: Value, divisor: int, signed: bool, natural: bool) -> Value:
        key = -divisor if signed else divisor
        if x is not self.dividend or key != self.divisor:
            self.dividend, self.divisor = x, key
            if signed and not natural:
                self.quotient = self._signed(x, divisor)
            else:
                self.quotient = self._unsigned(x, divisor, natural)
        return self.quotient

    def _signed(self, x: Value, divisor: int) -> Value:
        width, count = 8 * int(x.type.size), divisor.bit_length() - 1
        if divisor == 1 << count:
            sign = x if count == 1 else self._with(ops.SHR, x, width - 1)
            bias = self._with(ops.SHRU, sign, width - count)
            return self._with(ops.SHR, self._emit(ops.ADD, x, bias), count)
        shift = count - 1
        if _error(divisor, width + shift) <= 2 << shift:
            high = self._with(ops.MULH, x, _reciprocal(divisor, width + shift))
        else:
            shift += 1
            high = self._with(ops.MULH, x, _reciprocal(divisor, width + shift))
            high = self._emit(ops.ADD, high, x)
        if shift:
            high = self._with(ops.SHR, high, shift)
        return self._emit(ops.SUB, high, self._with(ops.SHR, x, width - 1))

    def _unsigned(self, x: Value, divisor: int, natural: bool) -> Value:
        width, shift = 8 * int(x.type.size), divisor.bit_length() - 1
        if divisor == 1 << shift:
            return self._with(ops.SHRU, x, shift)
        if natural or _error(divisor, width + shift) <= 1 << shift:
            high = self._with(ops.MULHU, x, _reciprocal(divisor, width + shift))
        else:
            # The multiplier needs one bit more than the width. That bit is an addition of x.
            high = self._with(ops.MULHU, x, _reciprocal(divisor, width + shift + 1))
            half = self._with(ops.SHRU, self._emit(ops.SUB, x, high), 1)
            high = self._emit(ops.ADD, half, high)
        return self._with(ops.SHRU, high, shift)

    def _emit(self, op: ops.Op, a: Value, b: Value) -> Value:
        dst = self.function.variable(a.type)
        self.insts.append(Inst(op, a.type, self.position, dst, a, b))
        return dst

    def _with(self, op: ops.Op, a: Value, number: int) -> Value:
        bits = number if number < 1 << 31 else wrap(number, a.type)
        return self._emit(op, a, self.function.constant(a.type, bits))


def _reciprocal(divisor: int, precision: int) -> int:
    return (1 << precision) // divisor + 1


def _error(divisor: int, precision: int) -> int:
    return divisor - (1 << precision) % divisor
