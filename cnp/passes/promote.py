"""Turns the fields of an `alloca` into variables, where its address goes nowhere else.

Many front ends keep every local in a slot. Runs before SSA form.
"""

from __future__ import annotations

from cnp.ir import ops
from cnp.ir.nodes import NONE, Function, Inst, Value
from cnp.ir.types import I64, INTEGER, Type
from cnp.passes.memory import extend
from cnp.prelude import final


@final
class _Field:
    """What is loaded and stored at one offset. It is `whole` if no access takes a part of it."""

    def __init__(self, type_: Type) -> None:
        self.type = type_
        self.whole = True
        self.accesses: list[Inst] = []


@final
class _Slot:
    """`addresses` are the ALLOCA and the instructions that add constants to it."""

    def __init__(self, alloca: Inst) -> None:
        self.addresses = [alloca]
        self.fields: dict[int, _Field] = {}
        self.escapes = False

    def note(self, access: Inst, offset: int) -> None:
        type_ = access.type
        field = self.fields.get(offset)
        if field is None:
            field = self.fields[offset] = _Field(type_)
        field.accesses.append(access)
        integers = type_.family == INTEGER and field.type.family == INTEGER
        if not (type_ is field.type or (integers and type_.size == field.type.size)):
            field.whole = False
            field.type = type_ if type_.size > field.type.size else field.type
        self.escapes = self.escapes or not 0 <= offset <= self.addresses[0].imm - type_.size

    def whole_fields(self) -> list[_Field]:
        end, furthest = 0, _Field(I64)
        for offset in sorted(self.fields):
            field = self.fields[offset]
            if offset < end:
                field.whole = furthest.whole = False
            if offset + field.type.size > end:
                end, furthest = offset + field.type.size, field
        return [field for field in self.fields.values() if field.whole]


def promote_slots(function: Function) -> None:
    """Needs arranged blocks, so that a variable's only assignment comes before its reads."""
    first: list[Inst] = []
    function.has_slots = False
    for slot in _survey(function):
        fields = [] if slot.escapes else slot.whole_fields()
        for field in fields:
            variable = function.variable(field.type.held)
            zero = function.constant(variable.type, 0)
            first.append(Inst(ops.MOV, zero.type, function.symbol.position, variable, zero, NONE))
            for access in field.accesses:
                _use_variable(function, access, variable)
        if slot.escapes or len(fields) < len(slot.fields):
            function.has_slots = True
        else:
            for inst in slot.addresses:
                _become(inst, ops.MOV, function.constant(I64, 0))
    function.blocks[0].insts = first + function.blocks[0].insts


def _count_assignments(function: Function) -> list[int]:
    counts = [0] * (function.value_count + 1)  # the last is NONE's
    for param in function.params:
        counts[param.id] = 1
    for block in function.blocks:
        for inst in block.insts:
            counts[inst.dst.id] += 1
            for result in inst.results:
                counts[result.id] += 1
    return counts


def _survey(function: Function) -> list[_Slot]:
    assignments = _count_assignments(function)
    slots: list[_Slot] = []
    # Of the variables that always point at one place in a slot.
    homes: list[_Slot | None] = [None] * len(assignments)
    offsets = [0] * len(assignments)
    for block in function.blocks:
        for inst in block.insts:
            op, slot, once = inst.op, homes[inst.a.id], assignments[inst.dst.id] == 1
            fixed = inst.b.id < 0 or inst.b.constant
            if op is ops.ALLOCA:
                slots.append(_Slot(inst))
                homes[inst.dst.id] = slots[-1] if once else None
                slots[-1].escapes = not once
            elif slot is not None and fixed and once and (op is ops.MOV or op is ops.ADD):
                slot.addresses.append(inst)
                homes[inst.dst.id], offsets[inst.dst.id] = slot, offsets[inst.a.id] + inst.b.bits
            elif slot is not None and fixed and (op is ops.LOAD or op is ops.STORE):
                slot.note(inst, offsets[inst.a.id] + int(inst.imm) + inst.b.bits * int(inst.scale))
                _escape(homes[inst.c.id])
            else:
                for value in (inst.a, inst.b, inst.c, inst.d):
                    _escape(homes[value.id])
                for value in inst.args:
                    _escape(homes[value.id])
    return slots


def _escape(slot: _Slot | None) -> None:
    if slot is not None:
        slot.escapes = True


def _use_variable(function: Function, access: Inst, variable: Value) -> None:
    """The bits above a narrow field's may be anything, so each load extends it."""
    source = variable
    if access.op is ops.STORE:
        source, access.dst, access.c = access.c, variable, NONE
    if access.dst is variable or access.type.size == access.dst.type.size:
        _become(access, ops.MOV if source.type is access.dst.type else ops.CONV, source)
    else:
        extend(function, access, source)


def _become(inst: Inst, op: ops.Op, a: Value) -> None:
    inst.op, inst.type, inst.a, inst.b, inst.imm, inst.scale = op, a.type, a, NONE, 0, 0
