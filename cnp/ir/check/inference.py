"""Finds the types of variables that are read above their first assignment."""

from __future__ import annotations

from heapq import heappop, heappush

from cnp.errors import CompileError, quote, unknown
from cnp.ir.check.body import Body
from cnp.ir.check.literals import Operation
from cnp.ir.check.rules import check_op
from cnp.ir.check.variables import UntypedError
from cnp.ir.ops import VAR, Op
from cnp.ir.types import Type
from cnp.prelude import i64


def _assigned_names(kind: Op, op: Operation) -> list[str]:
    if kind is not VAR and kind.operands[:1] not in (["dst"], ["dsts"]):
        return []
    dst = op[1]
    names = dst if isinstance(dst, (list, tuple)) else [dst]
    return [name for name in names if isinstance(name, str)]


def _first_assignments(body: Body, kinds: list[Op], end: i64) -> dict[str, int]:
    first: dict[str, int] = {}
    for position in range(body.function.symbol.position + 1, end):
        for name in _assigned_names(kinds[position], body.program.ops[position]):
            first.setdefault(name, position)
    return first


def infer_types(body: Body, kinds: list[Op], end: i64) -> dict[str, Type]:
    """Types the variables by checking their assignments in the order that their sources allow.

    The first assignment in the list decides, unless it depends on its own result.
    """
    first = _first_assignments(body, kinds, end)
    waiting: dict[str, list[int]] = {}
    ready: list[tuple[int, int]] = []
    _wake(body, ready, list(range(body.function.symbol.position + 1, end)))
    while ready:
        position = heappop(ready)[1]
        kind, op = kinds[position], body.program.ops[position]
        names = [name for name in _assigned_names(kind, op) if not body.is_known(name)]
        try:
            for name in names:
                if first.get(name, position) != position:
                    raise UntypedError(name)
            if names:
                body.position = position
                check_op(body, kind, op)
        except UntypedError as untyped:
            waiting.setdefault(untyped.name, []).append(position)
        for name in names:
            if body.is_known(name):
                _wake(body, ready, waiting.pop(name, []))
        if not ready and first:
            first = {}
            _wake(body, ready, [each for group in waiting.values() for each in group])
            waiting = {}
    return {value.name: value.type for value in body.variables.values}


def _wake(body: Body, ready: list[tuple[int, int]], positions: list[int]) -> None:
    """Long calls go last, or they would be tried again for each of their arguments."""
    for position in positions:
        heappush(ready, (len(body.program.ops[position]) // 8, position))


def explain_untyped(body: Body, name: str, kinds: list[Op], end: i64) -> CompileError:
    assigned = _first_assignments(body, kinds, end)
    if name in assigned:
        return CompileError(f"variable {quote(name)} is read before it is assigned")
    return CompileError(unknown("variable", name, [*body.function.symbol.param_names, *assigned]))
