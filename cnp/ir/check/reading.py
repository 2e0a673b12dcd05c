"""The checker's first look at a program: each op's kind, the symbols, and who calls whom."""

from __future__ import annotations

from itertools import islice

from cnp.errors import CompileError, place, quote, unknown
from cnp.ir.check.declarations import declare, resolve_link
from cnp.ir.check.literals import Operation, scattered
from cnp.ir.limits import MAX_OPS
from cnp.ir.nodes import LINK_SYMBOL, Program
from cnp.ir.ops import (
    CALL,
    DECLARATION,
    FUNC,
    LOAD,
    OPS,
    OWN_RULE,
    READAHEAD,
    RUNTIME_ONLY,
    TAILCALL,
    Op,
)
from cnp.prelude import Any, Final, i64

# Ops by the address of their name. Those in a program's source text are the table's own strings.
_RECENT_KINDS: Final = [FUNC] * 1024


def as_list(ops: object) -> list[object]:
    if not isinstance(ops, list):
        if isinstance(ops, (str, bytes)) or not hasattr(ops, "__iter__"):
            raise CompileError(f"a program is an iterable of ops, not {quote(ops)}")
        ops = list(islice(ops, MAX_OPS + 1))
    if len(ops) > MAX_OPS:
        raise CompileError(f"a program may have {MAX_OPS:,} ops at most", MAX_OPS)
    return ops


def read(program: Program, source: object) -> list[Op]:
    """Copies the ops, finds each one's row in the op table, and declares the symbols."""
    ops = as_list(source)
    kinds = [FUNC] * len(ops)
    # Any op that is not yet a tuple is replaced below.
    copies: list[Any] = ops.copy()
    program.ops = copies
    position: i64 = 0
    try:
        for given in copies:
            if isinstance(given, tuple):
                op: Operation = given
            elif isinstance(given, list):
                op = copies[position] = tuple(given)
            else:
                raise CompileError("an op is a tuple or a list that starts with the op's name")
            size: i64 = len(op)
            address: i64 = id(op[0]) if size else 0
            kind = _RECENT_KINDS[scattered(address) & 1023]
            if kind.name_address != address:
                kind = _look_up(op[0] if size else None, program.runtime)
            if size < kind.shortest or size > kind.longest:
                usage = ", ".join([quote(kind.name), *kind.operands])
                raise CompileError(f"wrong number of operands; write ({usage})")
            if kind.rule == OWN_RULE or not program.functions:
                _survey(program, kind, op, position)
            kinds[position] = kind
            position += 1
    except CompileError as error:
        raise located(error, program, position, ops[position]) from None
    if not program.functions:
        raise CompileError('the program has no function; start one with "func"')
    for symbol in program.symbols.values():
        if symbol.kind == LINK_SYMBOL:
            try:
                resolve_link(program, symbol)
            except CompileError as error:
                raise located(error, program, symbol.position, ops[symbol.position]) from None
    return kinds


def _survey(program: Program, kind: Op, op: Operation, position: i64) -> None:
    """Notes what other functions need to know of an op before its own is checked."""
    # Most calls name one result, and so hold no list.
    if kind.has_lists and not (kind is CALL and isinstance(op[1], str)):
        op = program.ops[position] = _frozen(op)
    if kind.traits & DECLARATION:
        declare(program, kind, op, position)
    elif not program.functions:
        raise CompileError('this op is outside a function; start one with "func"')
    elif kind is CALL or kind is TAILCALL:
        name = op[2 if kind is CALL else 1]
        if isinstance(name, str):
            program.functions[-1].callees.append(name)
    elif kind is LOAD:
        program.has_raw_loads = True
    elif kind is READAHEAD:
        program.promises_readahead = True


def _look_up(name: object, runtime: bool) -> Op:
    kind = OPS.get(name) if isinstance(name, str) else None
    if kind is None or (kind.traits & RUNTIME_ONLY and not runtime):
        public = [each.name for each in OPS.values() if not each.traits & RUNTIME_ONLY]
        raise CompileError(unknown("op", name, public))
    if kind.name is name and not kind.traits & RUNTIME_ONLY:
        _RECENT_KINDS[scattered(kind.name_address) & 1023] = kind
    return kind


def _frozen(op: Operation) -> Operation:
    """An op with copies of its lists, which the user may go on to change."""
    return tuple([_copied(operand) for operand in op])


def _copied(operand: object) -> object:
    if isinstance(operand, (list, tuple)):
        # The only list in a valid list is a parameter's name and type.
        items = [x.copy() if isinstance(x, list) and len(x) == 2 else x for x in operand]
        return items if isinstance(operand, list) else tuple(items)
    return bytes(operand) if isinstance(operand, bytearray) else operand


def located(error: CompileError, program: Program, position: int, op: object) -> CompileError:
    name = ""
    for function in program.functions:
        if function.symbol.position < position:
            name = function.symbol.name
    if isinstance(op, (tuple, list)) and len(op) and isinstance(op[0], str):
        kind = OPS.get(op[0])
        if kind is not None and kind.traits & DECLARATION:
            name = ""
    return CompileError(error.cause, position, place(position, op, name))
