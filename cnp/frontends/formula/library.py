"""The compiled vector functions that all formulas share, each made when it is first named."""

from __future__ import annotations

from functools import cache
from typing import Any

from cnp.frontends.formula.elementary import DEFINITIONS
from cnp.frontends.formula.graph import Graph, Operand, Step, argument
from cnp.frontends.formula.precision import Precision
from cnp.frontends.formula.terms import CHOOSE, Body, Term, expand
from cnp.pipeline import compile


def externs(callees: dict[str, int], precision: Precision, backend: str) -> list[Step]:
    return [_extern(name, arity, precision, backend) for name, arity in callees.items()]


def inline(graph: Graph, body: Body, results: list[Operand]) -> list[Operand]:
    """Copies a graph into `body`, with definitions in place of calls, and gives the new results."""
    names: dict[Operand, Operand] = {}
    for op, result, *given in graph.steps:
        operands: list[Any] = [names.get(operand, operand) for operand in given]
        if op != "call":
            names[result] = body.step(result[0], CHOOSE if op == "select" else op, *operands)
        elif given[0] in DEFINITIONS:
            names[result] = DEFINITIONS[given[0]](*[Term(body, x) for x in operands[1:]]).name
        else:
            names[result] = body.call(*operands)
    return [names.get(result, result) for result in results]


@cache
def _extern(name: str, arity: int, precision: Precision, backend: str) -> Step:
    params = [argument(place) for place in range(arity)]
    typed = [(param, precision.vector) for param in params]
    ops: list[Step] = [("func", f"vector {name}", typed, precision.vector)]
    if name in DEFINITIONS:
        body = Body(precision)
        result = DEFINITIONS[name](*[Term(body, param) for param in params])
        cold: list[Step] = []
        for step in body.steps:
            expand(step, ops, cold, [])
        ops += [("ret", result.name), *cold, *externs(body.callees, precision, backend)]
    else:
        ops += _lane_by_lane(name.removeprefix("libm "), params, precision)
    function = compile(ops, backend=backend)
    return "extern", name, (precision.vector,) * arity, precision.vector, function


def _lane_by_lane(symbol: str, params: list[str], precision: Precision) -> list[Step]:
    """Calls the C library's double-precision function, which also serves single best."""
    ops: list[Step] = [("extern", symbol, ["f64"] * len(params), "f64")]
    wide = [f"wide {param}" for param in params]
    for param in params:
        ops += [("alloca", f"lanes {param}", precision.vector.size)]
        ops += [("store", param, precision.vector, f"lanes {param}")]
    results = f"lanes {params[0]}"
    for offset in range(0, precision.vector.size, precision.size):
        for param, each in zip(params, wide, strict=True):
            ops += [("load", "element", precision.scalar, f"lanes {param}", offset)]
            ops += [("conv", each, "f64", "element")]
        ops += [
            ("call", "result", symbol, *wide),
            ("conv", "element", precision.scalar, "result"),
            ("store", "element", precision.scalar, results, offset),
        ]
    return [*ops, ("load", "vector", precision.vector, results), ("ret", "vector")]
