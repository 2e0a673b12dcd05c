"""The rules for arithmetic, comparisons, conversions and vector lanes."""

from __future__ import annotations

from cnp.errors import CompileError, quote
from cnp.ir.check.body import Body
from cnp.ir.check.literals import Operation, read_integer, read_number, read_type
from cnp.ir.nodes import NONE, Value
from cnp.ir.ops import (
    BITCAST,
    BRANCH,
    COMPARE,
    CONV,
    CONVU,
    EQ,
    LANE,
    MOV,
    NAN_TO_INTEGER,
    NE,
    PURE,
    SETLANE,
    SEXT32,
    TERMINATOR,
    ZERO_DIVISION,
    Op,
)
from cnp.ir.types import (
    ARRAY,
    F64,
    FLOAT,
    FLOAT_VECTOR,
    I32,
    I64,
    INTEGER,
    INTEGER_VECTOR,
    VECTOR,
    Type,
    mask_type,
)
from cnp.prelude import i64


def _type_of(
    body: Body, kind: Op, a: Value, b: Value, dst: object, op: Operation, start: i64, stop: i64
) -> Type:
    """An op's type: that of its variables, or of its dst, or of the literals in op[start:stop]."""
    type_ = a.type if a.id >= 0 else b.type if b.id >= 0 else _guess(body, dst, op[start:stop])
    if not type_.family & kind.accepts:
        raise CompileError(f"{quote(kind.name)} does not take {type_.name}")
    return type_


def _guess(body: Body, dst: object, literals: Operation) -> Type:
    known = body.type_of(dst)
    if known is not None:
        return known
    for literal in literals:
        if not isinstance(read_number(literal), int):
            return F64
    return I64


def unary(body: Body, kind: Op, op: Operation) -> None:
    a = body.read(op[2])
    if a.id < 0 or kind is not MOV:
        a = body.typed(a, op[2], _type_of(body, kind, a, a, op[1], op, 2, 3))
    if kind is MOV or (kind is SEXT32 and a.type is I32):
        body.move(op[1], a)
    else:
        body.emit(kind, a.type, body.assign(op[1], a.type), a, NONE)


def binary(body: Body, kind: Op, op: Operation) -> None:
    dst, first, second = op[1], op[2], op[3]
    a, b = body.read(first), body.read(second)
    type_ = _type_of(body, kind, a, b, dst, op, 2, 4)
    if a.id < 0:
        a = body.typed(a, first, type_)
    if b.id < 0 or b.type is not type_:
        b = body.typed(b, second, type_)
    if not kind.traits & (PURE | TERMINATOR) and type_.family == INTEGER:
        if not (b.constant and b.bits):
            body.guard(EQ, b, body.function.constant(type_, 0), ZERO_DIVISION)
    body.emit(kind, type_, body.assign(dst, type_), a, b)


def ternary(body: Body, kind: Op, op: Operation) -> None:
    a, b, c = body.read(op[2]), body.read(op[3]), body.read(op[4])
    type_ = _type_of(body, kind, a, c if b is NONE else b, op[1], op, 2, 5)
    a, b, c = body.typed(a, op[2], type_), body.typed(b, op[3], type_), body.typed(c, op[4], type_)
    body.emit(kind, type_, body.assign(op[1], type_), a, b).c = c


def checked(body: Body, kind: Op, op: Operation) -> None:
    binary(body, kind, op)
    body.branch(body.label(op[4]))


def compare(body: Body, kind: Op, op: Operation) -> None:
    a, b = body.read(op[2]), body.read(op[3])
    type_ = _type_of(body, kind, a, b, None, op, 2, 4)
    a, b = body.typed(a, op[2], type_), body.typed(b, op[3], type_)
    if type_.family & VECTOR:
        result = mask_type(type_)
    else:
        result = I32 if body.type_of(op[1]) is I32 else I64
    if _tests_a_truth(body, kind, a, b):
        inst = body.test(COMPARE, a)
        inst.condition = inst.condition.negated if kind.condition is EQ else inst.condition
        inst.dst = body.assign(op[1], result)
    else:
        body.emit(COMPARE, type_, body.assign(op[1], result), a, b).condition = kind.condition


def _tests_a_truth(body: Body, kind: Op, a: Value, b: Value) -> bool:
    """Whether it asks if a comparison held, or if one that has an opposite failed."""
    first = body.comparison_in(a) if b.constant and not b.bits else None
    if first is None:
        return False
    return kind.condition is NE or (kind.condition is EQ and first.type.family == INTEGER)


def jump_if(body: Body, kind: Op, op: Operation) -> None:
    a, b = body.read(op[1]), body.read(op[2])
    type_ = _type_of(body, kind, a, b, None, op, 1, 3)
    a, b = body.typed(a, op[1], type_), body.typed(b, op[2], type_)
    body.emit(BRANCH, type_, NONE, a, b).condition = kind.condition
    body.branch(body.label(op[3]))


def select(body: Body, kind: Op, op: Operation) -> None:
    test, a, b = body.read(op[2]), body.read(op[3]), body.read(op[4])
    type_ = _type_of(body, kind, a, b, op[1], op, 3, 5)
    a, b = body.typed(a, op[3], type_), body.typed(b, op[4], type_)
    if test.type.family & VECTOR and type_.family & VECTOR:
        test = body.typed(test, op[2], mask_type(type_))
    else:
        test = body.integer(op[2], I64)
    inst = body.test(kind, test)
    body.need_again(a)
    body.need_again(b)
    inst.dst, inst.c, inst.d = body.assign(op[1], type_), a, b


def convert(body: Body, kind: Op, op: Operation) -> None:
    named = read_type(op[2])
    a = body.read(op[3])
    source = _type_of(body, kind, a, NONE, None, op, 3, 4)
    a, result = body.typed(a, op[3], source), named.held
    if not _converts(kind, source, named):
        raise CompileError(f"{quote(kind.name)} cannot turn {source.name} into {named.name}")
    if named.size < result.size:
        body.emit(MOV, result, body.assign(op[1], result), body.wrapped(a, named), NONE)
        return
    if source is result:
        kind = MOV
    elif kind is CONVU and source.family == result.family and source is not I32:
        kind = CONV
    elif kind.trap and source.family == FLOAT and result.family == INTEGER:
        body.guard(NE, a, a, NAN_TO_INTEGER)
    body.emit(kind, source, body.assign(op[1], result), a, NONE)


def _converts(kind: Op, source: Type, named: Type) -> bool:
    if named.family == ARRAY or bool(source.family & VECTOR) != bool(named.family & VECTOR):
        return False
    if named is not named.held:
        return kind.trap != 0 and source.family == INTEGER
    if kind is BITCAST:
        return source.size == named.size
    if source.family & VECTOR:
        wanted = (INTEGER_VECTOR, FLOAT_VECTOR) if kind.trap else (FLOAT_VECTOR, INTEGER_VECTOR)
        signed = not kind.name.endswith("u")
        return signed and source.lanes == named.lanes and (source.family, named.family) == wanted
    return kind.trap != 0 or (source.family == FLOAT and named.family == INTEGER)


def splat(body: Body, kind: Op, op: Operation) -> None:
    type_ = read_type(op[2])
    if not type_.family & VECTOR:
        raise CompileError(f"{type_.name} is not a vector type")
    a = body.source(op[3], type_.element)
    if a.constant:
        kind, a = MOV, body.function.constant(type_, a.bits)
    body.emit(kind, type_, body.assign(op[1], type_), a, NONE)


def lanes(body: Body, kind: Op, op: Operation) -> None:
    a = body.read(op[2])
    type_ = a.type
    if not type_.family & kind.accepts:
        raise CompileError(f"{quote(kind.name)} takes a vector variable, not {type_.name}")
    lane = read_integer(op[3], "lane") if kind is LANE or kind is SETLANE else 0
    if not 0 <= lane < type_.lanes:
        raise CompileError(f"{type_.name} has lanes 0 to {type_.lanes - 1}, not {lane}")
    b = body.source(op[4], type_.element) if kind is SETLANE else NONE
    dst = body.assign(op[1], type_ if kind is SETLANE else type_.element)
    body.emit(kind, type_, dst, a, b).imm = lane
