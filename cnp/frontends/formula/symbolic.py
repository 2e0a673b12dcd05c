"""Reads a SymPy expression into a graph."""

from __future__ import annotations

import math
from typing import Any, Final

import sympy

from cnp.errors import CompileError, quote, unknown
from cnp.frontends.formula.graph import Graph, Operand
from cnp.frontends.formula.vocabulary import FUNCTIONS, apply, boolean

# SymPy's classes, where their names are not ours.
_RENAMED: Final = {
    "Abs": "abs",
    "ceiling": "ceil",
    "Equality": "eq",
    "GreaterThan": "ge",
    "Heaviside": "heaviside",
    "ITE": "where",
    "LessThan": "le",
    "loggamma": "lgamma",
    "Mod": "mod",
    "Not": "not",
    "StrictGreaterThan": "gt",
    "StrictLessThan": "lt",
    "Unequality": "ne",
}
_CHAINS: Final = {"Add": "add", "And": "and", "Max": "max", "Min": "min", "Or": "or", "Xor": "xor"}
_RECIPROCALS: Final = {
    "cot": "tan",
    "sec": "cos",
    "csc": "sin",
    "coth": "tanh",
    "sech": "cosh",
    "csch": "sinh",
}
_UNCHANGED: Final = ("re", "conjugate", "UnevaluatedExpr")
_ITEMS: Final = ("Indexed", "MatrixElement")
_UNEVALUATED: Final = ("Derivative", "Integral", "Limit", "Product", "Subs", "Sum")

# Functions of ours, over SymPy's expressions or more such tuples.
_Term = Any


class Reader:
    """Remembers each subexpression that it has read, since SymPy's trees share them."""

    def __init__(self, graph: Graph, names: dict[object, str]) -> None:
        self.graph = graph
        self.names = names
        self._read: dict[int, tuple[_Term, Operand]] = {}
        # Hashing an expression recurses through it, so only the classes of arguments are looked up.
        self._argument_classes = {type(name) for name in names}

    def read(self, expression: object, title: str = "") -> Operand:
        """A depth-first walk, in which each frame is a term, its plan and its operands so far."""
        path: list[tuple[_Term, tuple[_Term, ...], list[Operand]]] = [(None, ("", expression), [])]
        while True:
            term, plan, operands = path[-1]
            try:
                if len(operands) < len(plan) - 1:
                    term = plan[len(operands) + 1]
                    found = self._leaf(term)
                    if found is None:
                        path.append((term, term if type(term) is tuple else _plan(term), []))
                    else:
                        operands.append(found)
                    continue
                result = apply(self.graph, plan[0], operands) if plan[0] else operands[0]
            except CompileError as error:
                raise CompileError(error.cause, 0, title + _describe(term)) from None
            path.pop()
            if not path:
                return result
            self._read[id(term)] = term, result
            path[-1][2].append(result)

    def _leaf(self, term: _Term) -> Operand | None:
        if id(term) in self._read:
            return self._read[id(term)][1]
        if isinstance(term, float | tuple):
            return term if isinstance(term, float) else None
        if type(term) in self._argument_classes and term in self.names:
            return self.names[term]
        if term.is_Symbol:
            if term.name not in self.names or term.is_Dummy:
                known = [name for name in self.names if isinstance(name, str)]
                raise CompileError(unknown("name", str(term), known))
            return self.names[term.name]
        if term is sympy.true or term is sympy.false:
            return boolean(self.graph, bool(term))
        if term.is_Rational and term.p.bit_length() < 1000:
            return float(term.p / term.q)  # many times quicker than SymPy's own conversion
        if term.is_Number or term.is_NumberSymbol:
            return float(term)
        return None


def _describe(term: _Term) -> str:
    if isinstance(term, tuple) or term.args:
        return f"in {type(term).__name__}(...)"
    return f"at {quote(str(term))}"


def _plan(term: _Term) -> tuple[_Term, ...]:
    """One of our functions and its operands. With "" for a function, the one operand stands."""
    name, args = type(term).__name__, term.args
    if isinstance(term, sympy.core.function.AppliedUndef):
        raise CompileError(f"{quote(name)} is an undefined function, and not among the arguments")
    if name in _CHAINS:
        return "", _chain(_CHAINS[name], args)
    if name == "Mul":
        return _product(args)
    if name == "Pow":
        return _product([term]) if _is_divisor(term) else ("pow", *args)
    if name == "Piecewise":
        return "", _pieces(args)
    if name == "sinc":
        return "where", args[0], ("div", ("sin", *args), *args), 1.0
    if name == "im":
        return "", 0.0
    if name == "arg":
        return "atan2", 0.0, *args
    if name == "Poly":
        return "", term.as_expr()
    if name == "frac":
        return "sub", *args, ("floor", *args)
    if name == "factorial":
        return "gamma", ("add", *args, 1.0)
    if name == "log" and len(args) == 2:
        return "div", ("log", args[0]), ("log", args[1])
    if name in _RECIPROCALS:
        return "div", 1.0, (_RECIPROCALS[name], *args)
    if name.startswith("a") and name[1:] in _RECIPROCALS:
        # Adding 0 makes -0 positive, since acot(0) is pi/2.
        return "a" + _RECIPROCALS[name[1:]], ("div", 1.0, ("add", *args, 0.0))
    if name in _UNCHANGED:
        return "", args[0]
    if name in _ITEMS:
        raise CompileError(f"{quote(str(term))} is not among the arguments; list each item there")
    if name in _UNEVALUATED:
        raise CompileError("this has not been worked out; call .doit() on the expression")
    if term.is_Atom:
        raise CompileError("this is not a real number")
    name = _RENAMED.get(name, name)
    if name not in FUNCTIONS:
        raise CompileError(unknown("function", name, FUNCTIONS))
    return name, *args


def _chain(function: str, terms: Any) -> _Term:
    """Combines terms from the left, so that only one partial result is live at a time."""
    result = terms[0] if terms else 1.0
    for term in terms[1:]:
        result = function, result, term
    return result


def _is_divisor(term: _Term) -> bool:
    return bool(term.is_Pow and term.exp.is_Number and term.exp.is_negative)


def _product(factors: Any) -> tuple[_Term, ...]:
    """SymPy holds x/y as x * y**-1, which would round twice."""
    above: list[_Term] = []
    below: list[_Term] = []
    for factor in factors:
        if _is_divisor(factor):
            below.append(("pow", factor.base, -factor.exp))
        else:
            above.append(factor)
    product = _chain("mul", above)
    return ("div", product, _chain("mul", below)) if below else ("", product)


def _pieces(pieces: Any) -> _Term:
    result: _Term = math.nan
    for value, condition in reversed(pieces):
        result = value if condition is sympy.true else ("where", condition, value, result)
    return result
