"""Checks the ops that declare a program's symbols."""

from __future__ import annotations

from cnp.errors import CompileError, quote, unknown
from cnp.ir.check.literals import Operation, literal_bits, read_list, read_name, read_type
from cnp.ir.limits import MAX_SIGNATURE_BYTES
from cnp.ir.nodes import (
    DATA_SYMBOL,
    EXTERN_SYMBOL,
    FUNCTION_SYMBOL,
    GLOBAL_SYMBOL,
    LINK_SYMBOL,
    Function,
    Program,
    Signature,
    Symbol,
)
from cnp.ir.ops import DATA, EXTERN, FUNC, LINK, Op
from cnp.ir.types import ARRAY, OBJECT, SCALAR, VECTOR, Type, wrap
from cnp.prelude import i64


def declare(program: Program, kind: Op, op: Operation, position: i64) -> None:
    name = read_name(op[1], "symbol")
    earlier = program.symbols.get(name)
    if earlier is not None:
        raise CompileError(f"{quote(name)} is already declared, by op {earlier.position}")
    if kind is FUNC:
        symbol = _function(name, op, position)
        symbol.number = len(program.functions)
        program.functions.append(Function(symbol))
    elif kind is EXTERN or kind is LINK:
        signature = read_signature(op[2], op[3], kind is EXTERN)
        symbol = Symbol(name, EXTERN_SYMBOL if kind is EXTERN else LINK_SYMBOL, position, signature)
        symbol.target = op[4] if len(op) > 4 else None
        symbol.compiled = hasattr(type(symbol.target), "ops")
    elif kind is DATA:
        symbol = Symbol(name, DATA_SYMBOL, position, Signature([], []))
        symbol.target = _content(op[2])
    else:
        symbol = _global(name, op, position)
    program.symbols[name] = symbol


def _function(name: str, op: Operation, position: i64) -> Symbol:
    names: list[str] = []
    types: list[Type] = []
    for param in read_list(op[2], "(name, type) pairs"):
        pair = read_list(param, "a name and a type")
        if len(pair) != 2:
            raise CompileError(f"a parameter is a (name, type) pair, not {quote(param)}")
        names.append(read_name(pair[0], "parameter"))
        types.append(read_type(pair[1]))
    if len(names) > 1:
        seen: set[str] = set()
        for each in names:
            if each in seen:
                raise CompileError(f"there are two parameters named {quote(each)}")
            seen.add(each)
    symbol = Symbol(name, FUNCTION_SYMBOL, position, _signature(types, op[3]))
    symbol.param_names = names
    return symbol


def read_signature(params: object, result: object, foreign: bool) -> Signature:
    """A signature from a list of type names; only a `foreign` one may end with "..."."""
    names = read_list(params, "types")
    last = names[-1] if names else None
    variadic = foreign and isinstance(last, str) and last == "..."
    signature = _signature(
        [read_type(name) for name in (names[:-1] if variadic else names)], result
    )
    signature.variadic = variadic
    return signature


def _signature(params: list[Type], result: object) -> Signature:
    signature = Signature(params, [])
    if isinstance(result, (tuple, list)):
        signature.results = [read_type(name) for name in result]
        signature.returns_tuple = True
    elif result is not None:
        signature.results = [read_type(result)]
    for type_ in signature.results:
        if type_.family == ARRAY:
            raise CompileError("an array cannot be a result; pass one in and set its elements")
    check_size(params, "parameters")
    check_size(signature.results, "results")
    return signature


def check_size(types: list[Type], what: str) -> None:
    size: i64 = 0
    for type_ in types:
        size += max(type_.size, 8)
    if size > MAX_SIGNATURE_BYTES:
        raise CompileError(f"too many {what}: the limit is {MAX_SIGNATURE_BYTES // 8:,} words")


def check_foreign(signature: Signature) -> None:
    """Refuses a signature that a C function cannot have."""
    if len(signature.results) > 1:
        raise CompileError("a C function has one result at most")
    for type_ in signature.params + signature.results:
        if type_.family & VECTOR:
            raise CompileError("a vector cannot be passed to C, or come from it")


def _content(content: object) -> bytes:
    try:
        if isinstance(content, str):
            return content.encode() + b"\0"
        if isinstance(content, (bytes, list, tuple)):
            return bytes(content)
    except (TypeError, ValueError) as error:
        raise CompileError(f"this content is not bytes: {error}") from None
    raise CompileError(f"data is bytes, text or a list of byte values, not {quote(content)}")


def _global(name: str, op: Operation, position: i64) -> Symbol:
    type_ = read_type(op[2])
    if not type_.family & SCALAR or type_ is OBJECT:
        raise CompileError(f"a global is an integer or a float, not {type_.name}")
    symbol = Symbol(name, GLOBAL_SYMBOL, position, Signature([], [type_]))
    bits = literal_bits(op[3], type_.held) if len(op) > 3 else 0
    symbol.target = wrap(bits, type_) if type_.size < type_.held.size else bits
    return symbol


def find_symbol(program: Program, name: object, what: str, kinds: i64) -> Symbol:
    """The symbol of this name, which must be of one of the `kinds`, a set of bits."""
    symbol = program.symbols.get(name) if isinstance(name, str) else None
    if symbol is None:
        known = [each.name for each in program.symbols.values() if kinds >> each.kind & 1]
        raise CompileError(unknown(what, name, known))
    if not kinds >> symbol.kind & 1:
        raise CompileError(f"{quote(name)}, declared by op {symbol.position}, is not a {what}")
    return symbol


def resolve_link(program: Program, link: Symbol) -> None:
    """Replaces the name of a link's first target with its symbol."""
    if link.target is not None:
        kinds = 1 << FUNCTION_SYMBOL | 1 << EXTERN_SYMBOL
        first = find_symbol(program, link.target, "function or extern", kinds)
        mine, theirs = link.signature, first.signature
        if mine.params != theirs.params or mine.results != theirs.results or theirs.variadic:
            raise CompileError(f"{quote(first.name)} has another signature than this link")
        link.target = first
