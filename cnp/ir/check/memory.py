"""The rules for variables, raw memory, arrays and globals."""

from __future__ import annotations

from cnp.errors import CompileError
from cnp.ir.check.body import Body
from cnp.ir.check.declarations import check_foreign, find_symbol
from cnp.ir.check.literals import Operation, read_integer, read_name, read_type
from cnp.ir.limits import MAX_FRAME_BYTES
from cnp.ir.nodes import GLOBAL_SYMBOL, LINK_SYMBOL, NONE, Symbol, Value
from cnp.ir.ops import (
    ADD,
    ADDROF,
    GET,
    GETGLOBAL,
    GTU,
    LEN,
    LOAD,
    MOV,
    MUL,
    SHL,
    STORE,
    SUB,
    VIEW_OUT_OF_RANGE,
    Op,
)
from cnp.ir.types import ARRAY, BOOL, I64, INTEGER, OBJECT, U8, Type, wrap
from cnp.prelude import Final, i64

_ADDRESSABLE: Final = ~(1 << LINK_SYMBOL)


def var(body: Body, kind: Op, op: Operation) -> None:
    body.declare_zeroed(read_name(op[1], "variable"), read_type(op[2]))


def _index(body: Body, operand: object) -> Value:
    return body.wrapped(body.integer(operand, I64), I64)


def _access(
    body: Body,
    kind: Op,
    type_: Type,
    operand: object,
    base: Value,
    index: Value,
    scale: i64,
    offset: i64,
) -> None:
    """Loads into, or stores from, `operand`. A bool is a byte that is 0 or 1 on both sides."""
    memory = U8 if type_ is BOOL else type_
    if kind is LOAD or kind is GETGLOBAL:
        if type_ is BOOL:
            dst = body.function.variable(I64)
        else:
            dst = body.assign_loosely(operand, type_.held)
        inst = body.emit(kind, memory, dst, base, index)
        if type_ is BOOL:
            body.copy_loosely(operand, body.wrapped(dst, BOOL))
        else:
            body.settle(operand, dst)
    else:
        if type_.family == INTEGER and type_.size < 8 and type_ is not BOOL:
            value = body.integer(operand, type_.held)
        else:
            value = body.declared(operand, type_)
        inst = body.emit(kind, memory, NONE, base, index)
        inst.c = value
    inst.scale = scale
    inst.imm = offset


def raw(body: Body, kind: Op, op: Operation) -> None:
    type_ = read_type(op[2])
    if type_.family == ARRAY or type_ is OBJECT:
        raise CompileError(f"memory does not hold {type_.name}")
    if len(op) == 6:
        raise CompileError("an index needs a scale after it")
    base = body.source(op[3], I64)
    offset = read_integer(op[4], "offset") if len(op) > 4 else 0
    if len(op) > 5:
        index, scale = _index(body, op[5]), read_integer(op[6], "scale")
    else:
        base, index, scale = _address_parts(body, base)
    _access(body, kind, type_, op[1], base, index, scale, offset)


def _address_parts(body: Body, address: Value) -> tuple[Value, Value, i64]:
    """The base, index and scale of an address that the last ops worked out."""
    total = body.definition(address, ADD)
    if total is None:
        return address, NONE, 0
    body.take_in(total)
    for base, index in ((total.a, total.b), (total.b, total.a)):
        product = body.definition(index, MUL) or body.definition(index, SHL)
        if product is not None and product.b.constant and base is not index:
            body.take_in(product)
            factor = product.b.bits
            return base, product.a, factor if product.op is MUL else wrap(1 << (factor & 63), I64)
    return total.a, total.b, 1


def readahead(body: Body, kind: Op, op: Operation) -> None:
    """It holds for the whole program, so it was noted when the ops were first read."""


def element(body: Body, kind: Op, op: Operation) -> None:
    reads = kind is GET
    array = body.read_array(op[2] if reads else op[1])
    given = body.integer(op[3] if reads else op[2], I64)
    index = body.wrapped(given, I64)
    body.check_index(given, index, array.length)
    type_ = array.type.element
    if reads:
        _access(body, LOAD, type_, op[1], array.address, index, type_.size, 0)
    else:
        _access(body, STORE, type_, op[3], array.address, index, type_.size, 0)
        body.writes.write(body.position, array.address.name)


def part(body: Body, kind: Op, op: Operation) -> None:
    array = body.read_array(op[2])
    if kind is LEN:
        body.copy_loosely(op[1], array.length)
    else:
        body.emit(MOV, I64, body.assign(op[1], I64), array.address, NONE)


def move_array(body: Body, op: Operation) -> None:
    source = body.read_array(op[2])
    array = body.alias(op[1], source)
    body.emit(MOV, I64, array.address, source.address, NONE)
    body.emit(MOV, I64, array.length, source.length, NONE)


def view(body: Body, kind: Op, op: Operation) -> None:
    source = body.read_array(op[2])
    start, stop = _index(body, op[3]), _index(body, op[4])
    body.guard(GTU, stop, source.length, VIEW_OUT_OF_RANGE)
    body.guard(GTU, start, stop, VIEW_OUT_OF_RANGE)
    size = body.function.constant(I64, source.type.element.size)
    skipped = body.compute(MUL, I64, start, size)
    array = body.alias(op[1], source)
    body.emit(ADD, I64, array.address, source.address, skipped)
    body.emit(SUB, I64, array.length, stop, start)


def alloca(body: Body, kind: Op, op: Operation) -> None:
    size = read_integer(op[2], "number of bytes")
    body.frame_bytes += min(size, MAX_FRAME_BYTES + 1)
    if size < 0 or body.frame_bytes > MAX_FRAME_BYTES:
        raise CompileError(f"a function may have from 0 to {MAX_FRAME_BYTES:,} bytes of alloca")
    body.function.has_slots = True
    body.emit(kind, I64, body.assign(op[1], I64), NONE, NONE).imm = size


def _address(body: Body, symbol: Symbol, dst: Value) -> Value:
    body.program.addressed.append(symbol)
    body.emit(ADDROF, I64, dst, NONE, NONE).symbol = symbol
    return dst


def address_of(body: Body, kind: Op, op: Operation) -> None:
    symbol = find_symbol(body.program, op[2], "function, extern, data or global", _ADDRESSABLE)
    check_foreign(symbol.signature)
    _address(body, symbol, body.assign(op[1], I64))


def global_(body: Body, kind: Op, op: Operation) -> None:
    name, operand = (op[2], op[1]) if kind is GETGLOBAL else (op[1], op[2])
    symbol = find_symbol(body.program, name, "global", 1 << GLOBAL_SYMBOL)
    cell = _address(body, symbol, body.function.variable(I64))
    _access(body, kind, symbol.signature.results[0], operand, cell, NONE, 0, 0)


def context(body: Body, kind: Op, op: Operation) -> None:
    body.emit(kind, I64, body.assign(op[1], I64), NONE, NONE)
