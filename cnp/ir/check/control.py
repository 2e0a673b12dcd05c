"""The rules for labels, jumps, calls and returns."""

from __future__ import annotations

import builtins

from cnp.errors import CompileError, quote, unknown
from cnp.ir.check.body import Body
from cnp.ir.check.declarations import check_foreign, check_size, find_symbol, read_signature
from cnp.ir.check.literals import Operation, read_list, read_name, read_number
from cnp.ir.nodes import (
    EXTERN_SYMBOL,
    FOREIGN,
    FUNCTION_SYMBOL,
    LINK_SYMBOL,
    NONE,
    Block,
    Inst,
    Symbol,
    Value,
)
from cnp.ir.ops import (
    BRANCH,
    CALL,
    CONV,
    EQ,
    JMP,
    JNZ,
    RAISED,
    RET,
    SUB,
    SWITCH,
    TRAP,
    UNLISTED_LABEL,
    Op,
)
from cnp.ir.types import ARRAY, BOOL, F32, F64, I64, INTEGER, OBJECT, SCALAR, U8, Type
from cnp.prelude import Final, i64

_CALLABLE: Final = 1 << FUNCTION_SYMBOL | 1 << EXTERN_SYMBOL | 1 << LINK_SYMBOL


def label(body: Body, op: Operation) -> None:
    name = read_name(op[1], "label")
    if len(op) > 2 and (not isinstance(op[2], str) or op[2] != "cold"):
        raise CompileError(unknown("hint", op[2], ["cold"]))
    body.place(name, len(op) > 2)


def jump(body: Body, op: Operation) -> None:
    body.emit(JMP, I64, NONE, NONE, NONE)
    body.leave_for(body.label(op[1]))


def jump_on_zero(body: Body, kind: Op, op: Operation) -> None:
    a = body.integer(op[1], I64)
    test = body.test(BRANCH, a)
    if kind is JNZ:
        body.branch(body.label(op[2]))
    elif test.type.family == INTEGER:
        test.condition = test.condition.negated
        body.branch(body.label(op[2]))
    else:
        following = Block()
        body.leave_for(following)
        body.leave_for(body.label(op[2]))
        body.start(following)


def switch(body: Body, kind: Op, op: Operation) -> None:
    a = body.wrapped(body.integer(op[1], I64), I64)
    cases = [body.label(name) for name in read_list(op[2], "labels")]
    _switch(body, a, cases, body.label(op[3]))


def _switch(body: Body, a: Value, cases: list[Block], default: Block) -> None:
    numbers = {default: 0}
    body.emit(SWITCH, I64, NONE, a, NONE).table = [
        numbers.setdefault(case, len(numbers)) for case in cases
    ]
    for successor in numbers:
        body.leave_for(successor)


def label_address(body: Body, kind: Op, op: Operation) -> None:
    body.copy_loosely(op[1], body.function.constant(I64, body.label_address(op[2])))


def jump_indirect(body: Body, kind: Op, op: Operation) -> None:
    """Label addresses are small numbers, so this is a switch, or tests where that is sparse."""
    a = body.wrapped(body.integer(op[1], I64), I64)
    targets = {body.label_address(name): body.label(name) for name in read_list(op[2], "labels")}
    unlisted = Block()
    if len(targets) > 2 and max(targets) - min(targets) < 8 * len(targets):
        addresses = range(min(targets), max(targets) + 1)
        case = body.compute(SUB, I64, a, body.function.constant(I64, addresses[0]))
        _switch(body, case, [targets.get(address, unlisted) for address in addresses], unlisted)
    else:
        for address, target in targets.items():
            body.emit(BRANCH, I64, NONE, a, body.function.constant(I64, address)).condition = EQ
            body.branch(target)
    body.start(unlisted)
    _trap(body, UNLISTED_LABEL)


def _trap(body: Body, kind: i64) -> None:
    body.emit(TRAP, I64, NONE, NONE, NONE).imm = kind
    body.leave()


def raise_(body: Body, kind: Op, op: Operation) -> None:
    if not _raisable(op[1]):
        if _exception(op[1]) is not None:
            raise CompileError(f"{op[1]} needs more than a message; raise it in a Python callee")
        known = [name for name in vars(builtins) if _raisable(name)]
        raise CompileError(unknown("built-in exception", op[1], known))
    if not isinstance(op[2], str):
        raise CompileError(f"the message is a string, not {quote(op[2])}")
    _trap(body, RAISED)


def _exception(name: object) -> type | None:
    found = vars(builtins).get(name) if isinstance(name, str) else None
    return found if isinstance(found, type) and issubclass(found, BaseException) else None


def _raisable(name: object) -> bool:
    """Whether this names a built-in exception that a message alone can make."""
    found = _exception(name)
    if found is None:
        return False
    try:
        found("")
    except TypeError:
        return False
    return True


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}" + "s" * (number != 1)


def _arguments(body: Body, callee: Symbol, op: Operation, start: i64) -> list[Value]:
    params, given = callee.signature.params, len(op) - start
    if given != len(params) and not (callee.signature.variadic and given > len(params)):
        wanted = _count(len(params), "argument")
        raise CompileError(f"{quote(callee.name)} takes {wanted}, not {given}")
    args: list[Value] = []
    for number in range(len(params)):
        operand, type_ = op[start + number], params[number]
        if type_.family != ARRAY:
            args.append(body.declared(operand, type_))
            continue
        array = body.read_array(operand)
        if array.type is not type_:
            raise CompileError(f"{quote(operand)} is {array.type.name}, not {type_.name}")
        args.append(array.address)
        args.append(array.length)
        body.writes.call(body.program, body.position, array.address.name, callee, number)
    if given > len(params):
        args += [_promoted(body, operand) for operand in op[start + len(params) :]]
        check_size([arg.type for arg in args], "arguments")
    return args


def _promoted(body: Body, operand: object) -> Value:
    """A variadic argument, as a 64-bit integer or a double."""
    value = body.read(operand)
    if value is NONE:
        return body.typed(NONE, operand, F64 if isinstance(read_number(operand), float) else I64)
    if not value.type.family & SCALAR:
        raise CompileError(f"{quote(operand)} is a vector, which cannot be passed to C")
    if value.type.size == 8:
        return value
    return body.compute(CONV, F64 if value.type is F32 else I64, value, NONE)


def _normalised(body: Body, value: Value, type_: Type) -> Value:
    """A C function leaves the bits above a narrow result undefined."""
    if type_.size == type_.held.size:
        return value
    return body.wrapped(body.wrapped(value, U8) if type_ is BOOL else value, type_)


def _receive(body: Body, inst: Inst, dsts: object) -> None:
    callee = inst.callee
    types = callee.signature.results
    if dsts is None:
        inst.results = [body.function.variable(type_.held) for type_ in types]
        return
    names = [dsts] if isinstance(dsts, str) else read_list(dsts, "variables, one, or None")
    if len(names) != len(types):
        results = _count(len(types), "result")
        raise CompileError(f"{quote(callee.name)} has {results}, not {len(names)}")
    if len(types) == 1 and types[0].size == types[0].held.size:
        inst.results = [body.assign_loosely(names[0], types[0].held)]
        body.settle(names[0], inst.results[0])
        return
    inst.results = [body.function.variable(type_.held) for type_ in types]
    for number in range(len(types)):
        value = inst.results[number]
        if callee.kind != FUNCTION_SYMBOL:
            value = _normalised(body, value, types[number])
        body.copy_loosely(names[number], value)


def _emit_call(
    body: Body, kind: Op, callee: Symbol, args: list[Value], a: Value = NONE, b: Value = NONE
) -> Inst:
    inst = body.emit(kind, I64, NONE, a, b)
    inst.symbol = callee
    inst.args = args
    body.function.calls = body.function.calls or callee.kind == FUNCTION_SYMBOL
    return inst


def call(body: Body, kind: Op, op: Operation) -> None:
    callee = find_symbol(body.program, op[2], "function", _CALLABLE)
    _receive(body, _emit_call(body, kind, callee, _arguments(body, callee, op, 3)), op[1])


def call_indirect(body: Body, kind: Op, op: Operation) -> None:
    address = body.source(op[2], I64)
    callee = Symbol("the callee", EXTERN_SYMBOL, body.position, read_signature(op[3], op[4], True))
    callee.convention = FOREIGN
    check_foreign(callee.signature)
    if OBJECT in callee.signature.results and not body.program.runtime:
        raise CompileError('only an extern can return an object; use "ptr"')
    _receive(body, _emit_call(body, kind, callee, _arguments(body, callee, op, 5), address), op[1])


def enter(body: Body, kind: Op, op: Operation) -> None:
    context, address = body.source(op[2], I64), body.source(op[3], I64)
    signature = read_signature(op[4], op[5], False)
    words: list[Type] = []
    for type_ in signature.params:
        words += [I64, I64] if type_.family == ARRAY else [type_]
    signature.params = words
    callee = Symbol("the callee", FUNCTION_SYMBOL, body.position, signature)
    args = _arguments(body, callee, op, 6)
    _receive(body, _emit_call(body, kind, callee, args, address, context), op[1])


def tail_call(body: Body, kind: Op, op: Operation) -> None:
    callee = find_symbol(body.program, op[1], "function", _CALLABLE)
    types, own = callee.signature.results, body.function.symbol.signature.results
    if types != own:
        raise CompileError(f"{quote(callee.name)} returns {types}, and this function {own}")
    args = _arguments(body, callee, op, 2)
    if callee.kind == EXTERN_SYMBOL and not callee.compiled:
        # C and Python cannot call back without a frame of their own, so one more does no harm.
        inst = _emit_call(body, CALL, callee, args)
        inst.results = [body.function.variable(type_.held) for type_ in types]
        results = [_normalised(body, inst.results[n], types[n]) for n in range(len(types))]
        body.emit(RET, I64, NONE, NONE, NONE).args = results
    else:
        _emit_call(body, kind, callee, args)
    body.leave()


def ret(body: Body, kind: Op, op: Operation) -> None:
    types = body.function.symbol.signature.results
    if len(op) - 1 != len(types):
        raise CompileError(f"this function has {_count(len(types), 'result')}, not {len(op) - 1}")
    results = [body.declared(op[number + 1], types[number]) for number in range(len(types))]
    body.emit(kind, I64, NONE, NONE, NONE).args = results
    body.leave()


def release(body: Body, kind: Op, op: Operation) -> None:
    body.program.releases = True
    body.emit(kind, I64, NONE, body.source(op[1], I64), NONE)


def unwind(body: Body, kind: Op, op: Operation) -> None:
    body.emit(kind, I64, NONE, NONE, NONE)
    body.leave()
