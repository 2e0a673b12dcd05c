"""Chooses each instruction's form: immediates, addressing modes and fused comparisons.

A constant that becomes an immediate moves from `b` to `imm`. Calls, moves between variables,
allocas and plain jumps have no form, and are left to lowering.
"""

from __future__ import annotations

from cnp.codegen.forms import IMMEDIATE, Backend, Form, at_lane, by_scale, on_condition, to_type
from cnp.ir import ops
from cnp.ir.division import Divider, can_expand
from cnp.ir.nodes import FOREIGN, NONE, Block, Function, Inst, Value
from cnp.ir.ops import ARITHMETIC, COMMUTATIVE, CONVERSION, PURE, Op
from cnp.ir.types import (
    FLOAT,
    I8,
    I16,
    I32,
    I64,
    INTEGER,
    INTEGER_VECTOR,
    VECTOR,
    Type,
    mask_type,
    wrap,
)
from cnp.prelude import Final, final, i64, mypyc_attr

_STORED_AS: Final = {1: I8, 2: I16, 4: I32, 8: I64}
_LOG2: Final = {1: 0, 2: 1, 4: 2, 8: 3}


@final
@mypyc_attr(acyclic=True)
class Needs:
    """What a function asks of its frame and its prologue."""

    def __init__(self) -> None:
        self.calls = False
        self.vectors: i64 = 0  # the size of the widest
        self.most_foreign_arguments: i64 = 0

    def hold(self, type_: Type) -> None:
        if type_.family & VECTOR:
            self.vectors = max(self.vectors, type_.size)


@final
@mypyc_attr(acyclic=True)
class Selector:
    def __init__(self, backend: Backend, function: Function) -> None:
        self._backend: Final = backend
        self.function: Final = function
        self.needs: Final = Needs()
        self._before: Final[list[Inst]] = []

    def run(self) -> Needs:
        for param in self.function.params:
            self.needs.hold(param.type)
        for block in self.function.blocks:
            self._select_block(block)
        return self.needs

    def _select_block(self, block: Block) -> None:
        """Most blocks gain no instruction, and keep their list."""
        given = block.insts
        copied = place = i64(0)
        for inst in given:
            if inst.op.rule == CONVERSION and place:
                self._extend_in_load(given[place - 1], inst)
            self._select(inst)
            if self._before:
                if block.insts is given:
                    block.insts = []
                block.insts.extend(given[copied:place])
                block.insts.extend(self._before)
                self._before.clear()
                copied = place
            place += 1
        if block.insts is not given:
            block.insts.extend(given[copied:])

    def _extend_in_load(self, load: Inst, conversion: Inst) -> None:
        """The upper half of an i32's register may hold anything, so it may as well be the sign."""
        if load.op is ops.LOAD and load.type is I32 and load.dst is conversion.a:
            if conversion.op is ops.CONV and conversion.dst.type is I64:
                form = self._addressing(load, ops.LOADSEXT, I32, load.imm)
                if form is not None:
                    load.form, conversion.op = form.number, ops.MOV

    def _insert(self, inst: Inst) -> None:
        """Puts an instruction ahead of the one that is being selected."""
        self._select(inst)
        self._before.append(inst)

    def _select(self, inst: Inst) -> None:
        op = inst.op
        if (inst.type.family | inst.dst.type.family) & VECTOR:
            self.needs.hold(inst.type)
            self.needs.hold(inst.dst.type)
        if op is ops.MOV:
            self._move(inst)
        elif op.rule == ARITHMETIC or op is ops.ADDO or op is ops.SUBO or op is ops.MULO:
            if not op.traits & PURE and can_expand(inst):
                self._divide(inst)
            else:
                self._arithmetic(inst)
        elif op is ops.JMP:
            pass
        elif op is ops.LOAD or op is ops.GETGLOBAL:
            self._access(inst, ops.LOAD, I64 if inst.type.size == 8 else inst.type)
        elif op is ops.STORE or op is ops.SETGLOBAL:
            self._access(inst, ops.STORE, _STORED_AS.get(inst.type.size, I64))
        elif op is ops.BRANCH or op is ops.COMPARE:
            self._comparison(inst, op, 0)
        elif op is ops.GUARD:
            inst.trap = inst.imm
            self._comparison(inst, ops.BRANCH, 0)
        elif op is ops.SELECT:
            self._choice(inst)
        elif op.rule == CONVERSION:
            self._conversion(inst)
        elif op is ops.LANE or op is ops.SETLANE:
            self._choose(inst, op, at_lane(inst.imm))
        elif op.accepts & VECTOR:
            self._choose(inst, op, 0)
        elif op is ops.ADDROF:
            inst.a = self.function.constant(I64, wrap(inst.callee.address, I64))
            self._move(inst)
        elif op is ops.CONTEXT:
            inst.form = self._backend.named("context")[0].number
        elif inst.symbol is not None:
            self._call(inst)

    def _choose(self, inst: Inst, op: Op, details: i64) -> None:
        inst.form = self._backend.require(op, inst.type, details, 0).number

    def _try_immediate(self, inst: Inst, op: Op, details: i64, imm: i64) -> bool:
        form = self._backend.find(op, inst.type, details | IMMEDIATE, imm)
        if form is None:
            return False
        inst.op = op if inst.op is not ops.GUARD else inst.op
        inst.form, inst.imm, inst.b = form.number, imm, NONE
        return True

    def _prepend(self, op: Op, type_: Type, a: Value, b: Value, user: Inst) -> Value:
        result = self.function.variable(type_)
        self._insert(Inst(op, type_ if op is ops.SPLAT else a.type, user.position, result, a, b))
        return result

    def _divide(self, inst: Inst) -> None:
        steps = Divider(self.function).expand(inst)
        last = steps.pop()
        for step in steps:
            self._insert(step)
        inst.op, inst.a, inst.b = last.op, last.a, last.b
        self._select(inst)

    def _move(self, inst: Inst) -> None:
        inst.op = ops.MOV
        source = inst.a
        if source.constant:
            inst.form = self._backend.require(ops.CONST, source.type, IMMEDIATE, source.bits).number
            inst.imm, inst.a = source.bits, NONE

    def _arithmetic(self, inst: Inst) -> None:
        if inst.a.constant and inst.op.traits & COMMUTATIVE:
            inst.a, inst.b = inst.b, inst.a
        if not (inst.b.constant and self._with_constant(inst)):
            if inst.type.family == INTEGER:
                inst.trap = inst.op.trap
            self._choose(inst, inst.op, 0)

    def _with_constant(self, inst: Inst) -> bool:
        op, type_ = inst.op, inst.type
        if not type_.family & (INTEGER | INTEGER_VECTOR):
            return False
        imm, width = inst.b.bits, 8 * type_.element.size
        if op is ops.SUB:
            op, imm = ops.ADD, wrap(-imm, type_.element)
        elif op is ops.SUBO and wrap(-imm, type_) == -imm:
            op, imm = ops.ADDO, -imm
        elif op is ops.MUL and imm > 0 and not imm & (imm - 1):
            op, imm = ops.SHL, imm.bit_length() - 1
        elif op is ops.ROTL:
            op, imm = ops.ROTR, -(imm & 63) & (width - 1)
        elif op is ops.SHL or op is ops.SHR or op is ops.SHRU or op is ops.ROTR:
            imm &= width - 1
        return self._try_immediate(inst, op, 0, imm)

    def _comparison(self, inst: Inst, op: Op, details: i64) -> None:
        if inst.a.constant:
            inst.a, inst.b, inst.condition = inst.b, inst.a, inst.condition.swapped
        details |= on_condition(inst.condition)
        takes_immediate = inst.b.constant and inst.type.family & (INTEGER | INTEGER_VECTOR) != 0
        if not (takes_immediate and self._try_immediate(inst, op, details, inst.b.bits)):
            self._choose(inst, op, details)

    def _choice(self, inst: Inst) -> None:
        result = inst.dst.type
        if result.family & VECTOR and not inst.type.family & VECTOR:
            mask = mask_type(result)
            holds = Inst(ops.COMPARE, inst.type, inst.position, NONE, inst.a, inst.b)
            holds.dst, holds.condition = self.function.variable(mask.element), inst.condition
            self._insert(holds)
            inst.a = self._prepend(ops.SPLAT, mask, holds.dst, NONE, inst)
            inst.b, inst.type, inst.condition = self.function.constant(mask, 0), mask, ops.NE
        elif result is inst.type and result.element.family == FLOAT and self._take_extreme(inst):
            return
        elif inst.c is inst.dst and inst.type.family == INTEGER:
            # The form that works in place keeps d.
            inst.c, inst.d, inst.condition = inst.d, inst.c, inst.condition.negated
        self._comparison(inst, ops.SELECT, to_type(I64 if result is I32 else result))

    def _take_extreme(self, inst: Inst) -> bool:
        """Finds `a if a < b else b` and its like, which some CPUs do in one instruction."""
        in_order = inst.c is inst.a and inst.d is inst.b
        if not (in_order or (inst.c is inst.b and inst.d is inst.a)):
            return False
        if inst.condition is not ops.LT and inst.condition is not ops.GT:
            return False
        inst.op = ops.LESSER if in_order == (inst.condition is ops.LT) else ops.GREATER
        inst.a, inst.b, inst.c, inst.d = inst.c, inst.d, NONE, NONE
        self._choose(inst, inst.op, 0)
        return True

    def _conversion(self, inst: Inst) -> None:
        source, result = inst.type, inst.dst.type
        if (source is I64 and result is I32) or (inst.op is ops.BITCAST and source.family & VECTOR):
            self._move(inst)
            return
        if source.family == FLOAT and result.family == INTEGER:
            inst.trap = inst.op.trap
        self._choose(inst, inst.op, to_type(result))

    def _access(self, inst: Inst, op: Op, integer: Type) -> None:
        type_ = integer if inst.type.family == INTEGER else inst.type
        if inst.b.constant or not inst.scale:
            if inst.b.constant:
                inst.imm = wrap(int(inst.imm) + inst.b.bits * int(inst.scale), I64)
            inst.b = NONE
        form = self._addressing(inst, op, type_, inst.imm)
        while form is None:
            self._simplify_address(inst, self._addressing(inst, op, type_, 0) is not None)
            form = self._addressing(inst, op, type_, inst.imm)
        inst.form = form.number

    def _addressing(self, inst: Inst, op: Op, type_: Type, offset: i64) -> Form | None:
        if inst.b is NONE:
            held = inst.c.type if op is ops.STORE else inst.dst.type
            converts = held.family & VECTOR != 0 and not type_.family & VECTOR
            return self._backend.find(
                op, type_, to_type(held) | IMMEDIATE if converts else IMMEDIATE, offset
            )
        log2 = _LOG2.get(inst.scale)
        if log2 is None:
            return None
        return self._backend.find(op, type_, by_scale(log2) | IMMEDIATE, offset)

    def _simplify_address(self, inst: Inst, offset_is_at_fault: bool) -> None:
        constant = self.function.constant
        if offset_is_at_fault:
            inst.a = self._prepend(ops.ADD, I64, inst.a, constant(I64, inst.imm), inst)
            inst.imm = 0
        elif inst.scale == 1:
            inst.a, inst.b = self._prepend(ops.ADD, I64, inst.a, inst.b, inst), NONE
        else:
            inst.b = self._prepend(ops.MUL, I64, inst.b, constant(I64, inst.scale), inst)
            inst.scale = 1

    def _call(self, inst: Inst) -> None:
        needs = self.needs
        needs.calls = True
        if inst.callee.convention == FOREIGN:
            needs.most_foreign_arguments = max(needs.most_foreign_arguments, len(inst.args))
        for value in inst.results:
            needs.hold(value.type)
