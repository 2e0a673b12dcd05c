"""Reads `lambdify`'s arguments and expressions, which may come in lists, into a plan."""

from __future__ import annotations

import sys
from importlib import import_module

from cnp.errors import quote
from cnp.frontends.formula.graph import Graph, Operand, argument, is_truth
from cnp.frontends.formula.kernel import Plan
from cnp.frontends.formula.text import read_text
from cnp.prelude import Any, Final, final

# Each has a slot and a buffer on the stack.
MAX_OPERANDS: Final = 1 << 14
_NOT_SEQUENCES: Final = (bytes, set, frozenset, dict)


@final
class Nesting:
    """A thing or a sequence, with the sequences in it spread out. `sizes` are theirs, or None."""

    def __init__(self, thing: object) -> None:
        self.is_sequence = _is_sequence(thing)
        self.outer: list[Any] = _items(thing) if self.is_sequence else [thing]
        self.flat: list[object] = []
        self.sizes: list[int | None] = []
        self.is_deep = False
        for item in self.outer:
            if _is_sequence(item):
                inner = _items(item)
                self.flat += inner
                self.sizes.append(len(inner))
                self.is_deep = True
            else:
                self.flat.append(item)
                self.sizes.append(None)


def read(symbols: Nesting, expressions: Nesting) -> tuple[list[str], Plan]:
    """The names of the arguments, and the plan."""
    if not expressions.flat:
        raise ValueError("there is no expression in the list")
    if len(symbols.flat) + len(expressions.flat) > MAX_OPERANDS:
        raise ValueError(f"a formula has at most {MAX_OPERANDS:,} arguments and results")
    graph, names = Graph(), [str(symbol) for symbol in symbols.flat]
    results = _results(graph, expressions.flat, _variables(symbols.flat, names))
    return names, Plan(graph, len(names), results, expressions.is_sequence)


def _items(sequence: Any) -> list[Any]:
    """A sequence's items, or a matrix's rows if it has several of each."""
    if isinstance(sequence, list):
        return sequence
    is_table = getattr(sequence, "is_Matrix", False) and min(sequence.shape) > 1
    return list(sequence.tolist() if is_table else sequence)


def _is_sympy(thing: object) -> bool:
    return "sympy" in sys.modules and isinstance(thing, sys.modules["sympy"].Basic)


def _is_sequence(thing: object) -> bool:
    """Lists, tuples, and the likes of SymPy's matrices."""
    if isinstance(thing, str):
        return False
    if isinstance(thing, list):
        return True
    return hasattr(thing, "__len__") and not isinstance(thing, _NOT_SEQUENCES)


def _variables(symbols: list[object], names: list[str]) -> dict[object, str]:
    """The variable of each argument, by the argument itself and by its name."""
    variables: dict[object, str] = {}
    for place, symbol in enumerate(symbols):
        if not isinstance(symbol, str) and not _is_sympy(symbol):
            raise TypeError(f"an argument is a name or a SymPy symbol, not {quote(symbol)}")
        if symbol in variables:
            raise ValueError(f"there are two arguments named {quote(names[place])}")
        variables[symbol] = argument(place)
    for place, name in enumerate(names):
        variables.setdefault(name, variables[symbols[place]])
    return variables


def _results(graph: Graph, expressions: list[Any], variables: dict[object, str]) -> list[Operand]:
    results: list[Operand] = []
    reader = None
    for place, expression in enumerate(expressions):
        title = f"expression {place}, " if len(expressions) > 1 else ""
        if isinstance(expression, str):
            result = read_text(graph, expression, variables, title)
        elif _is_sympy(expression):
            if reader is None:
                reader = import_module("cnp.frontends.formula.symbolic").Reader(graph, variables)
            result = reader.read(expression, title)
        elif hasattr(expression, "__index__") or isinstance(expression, float):
            result = float(expression)
        else:
            cause = "an expression is text, a SymPy expression or a number"
            raise TypeError(f"{title}{cause}, not {quote(expression)}")
        results.append(result if is_truth(result) else graph.variable(result))
    return results
