"""The constants and functions that a formula may name, and their steps in a graph.

Each function means what NumPy's of that name means.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Final

from cnp.errors import CompileError, quote
from cnp.frontends.formula.graph import NUMBER, TRUTH, Graph, Operand, is_truth

CONSTANTS: Final = {"pi": math.pi, "e": math.e, "tau": math.tau, "inf": math.inf, "nan": math.nan}

# Each multiplication costs up to an ulp, so higher powers go to `pow`.
_HIGHEST_UNROLLED_POWER: Final = 16
_MANY: Final = -1

# Functions that are one op, with their arities.
_OPS: Final = {
    **dict.fromkeys("neg abs sqrt floor ceil trunc nearest".split(), 1),
    **dict.fromkeys("add sub mul div copysign".split(), 2),
    "fma": 3,
}
_COMPARISONS: Final = dict.fromkeys("eq ne lt le gt ge".split(), 2)
_LIBRARY: Final = {
    **dict.fromkeys("exp exp2 expm1 log log2 log10 log1p cbrt erf erfc tgamma lgamma".split(), 1),
    **dict.fromkeys("sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh".split(), 1),
    **dict.fromkeys("atan2 hypot fmod".split(), 2),
}
_ALIASES: Final = {
    **{"arc" + name[1:]: name for name in "asin acos atan atan2 asinh acosh atanh".split()},
    "absolute": "abs",
    "deg2rad": "radians",
    "fabs": "abs",
    "gamma": "tgamma",
    "logical_and": "and",
    "logical_not": "not",
    "logical_or": "or",
    "logical_xor": "xor",
    "maximum": "max",
    "minimum": "min",
    "power": "pow",
    "rad2deg": "degrees",
    "remainder": "mod",
    "rint": "nearest",
    "round": "nearest",
}
# Literals are folded in double precision, as Python does before NumPy sees them.
_FOLDS: Final[dict[str, Callable[..., float]]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "neg": operator.neg,
    "abs": operator.abs,
    "mod": operator.mod,
    "floor_divide": operator.floordiv,
    "pow": math.pow,
    "sqrt": math.sqrt,
    **{name: vars(math)[name] for name in _LIBRARY if not name.endswith("gamma")},
}


def apply(graph: Graph, function: str, operands: list[Operand]) -> Operand:
    """The result of a function. A CompileError from here has no place yet."""
    name = _ALIASES.get(function, function)
    arity = _ARITIES[name]
    if arity != len(operands) and (arity != _MANY or len(operands) < 2):
        wanted = {1: "1 argument", _MANY: "2 or more arguments"}.get(arity, f"{arity} arguments")
        raise CompileError(f"{quote(function)} takes {wanted}, not {len(operands)}")
    if not isinstance(operands[0], str) and not isinstance(operands[-1], str) and name in _FOLDS:
        try:
            return _FOLDS[name](*operands)
        except (ArithmeticError, ValueError):
            pass  # Python raises where the formula gives an infinity or a NaN.
    if name in _OPS:
        return _step(graph, NUMBER, name, operands)
    if name in _COMPARISONS:
        return _step(graph, TRUTH, name, operands)
    if name in _LIBRARY:
        return graph.call(name, *operands)
    return _COMPOUNDS[name][1](graph, name, operands)


def boolean(graph: Graph, value: bool) -> Operand:
    return graph.truth(1.0 if value else 0.0)


def _step(graph: Graph, kind: str, op: str, operands: list[Operand]) -> Operand:
    if len(operands) == 2:
        a, b = graph.number(operands[0]), graph.number(operands[1])
        return graph.add(kind, op, (a if isinstance(b, str) else graph.variable(a), b))
    numbers = [graph.number(operand) for operand in operands]
    if not any(isinstance(number, str) for number in numbers):
        numbers[0] = graph.variable(numbers[0])
    return graph.add(kind, op, tuple(numbers))


def _reduce(graph: Graph, name: str, operands: list[Operand]) -> Operand:
    result = operands[0]
    for operand in operands[1:]:
        result = _step(graph, NUMBER, name, [result, operand])
    return result


def _logic(graph: Graph, name: str, operands: list[Operand]) -> Operand:
    return graph.step(TRUTH, name, *[graph.truth(operand) for operand in operands])


def _where(graph: Graph, name: str, operands: list[Operand]) -> Operand:
    test, yes, no = graph.truth(operands[0]), operands[1], operands[2]
    if is_truth(yes) and is_truth(no):
        return graph.step(TRUTH, "select", test, yes, no)
    yes = graph.number(yes) if isinstance(no, str) else graph.variable(yes)
    return graph.step(NUMBER, "select", test, yes, graph.number(no))


def _power(graph: Graph, name: str, operands: list[Operand]) -> Operand:
    base, exponent = operands
    if exponent == 0.5:
        return apply(graph, "sqrt", [base])
    if isinstance(exponent, str) or not abs(exponent) <= _HIGHEST_UNROLLED_POWER or exponent % 0.5:
        return graph.call("exp2", exponent) if base == 2.0 else graph.call("pow", base, exponent)
    if not exponent:
        return 1.0
    base, whole = graph.variable(base), int(abs(exponent))
    factors: list[Operand] = []
    if exponent % 1:
        # To C's pow, -0 and -inf are as good as their magnitudes, and other negatives give NaN.
        negative = graph.step(TRUTH, "eq", base, -math.inf)
        base = graph.step(
            NUMBER, "select", negative, math.inf, graph.step(NUMBER, "add", base, 0.0)
        )
        factors.append(graph.step(NUMBER, "sqrt", base))
    while whole:
        if whole & 1:
            factors.append(base)
        whole >>= 1
        base = graph.step(NUMBER, "mul", base, base) if whole else base
    result = _reduce(graph, "mul", factors)
    return result if exponent > 0 else graph.step(NUMBER, "div", 1.0, result)


def _divmod(graph: Graph, name: str, operands: list[Operand]) -> Operand:
    """Python's `%` or `//`: C's remainder, moved to the side of the divisor."""

    def do(function: str, *operands: Operand) -> Operand:
        return apply(graph, function, list(operands))

    a, b = operands
    rest = do("fmod", a, b)
    moved = do("and", rest, do("xor", do("lt", b, 0.0), do("lt", rest, 0.0)))
    if name == "mod":
        return do("where", moved, do("add", rest, b), do("copysign", rest, b))
    ratio, quotient = do("div", a, b), do("sub", do("div", do("sub", a, rest), b), moved)
    whole = do("floor", quotient)
    whole = do("add", whole, do("gt", do("sub", quotient, whole), 0.5))
    return do("where", b, do("copysign", whole, ratio), ratio)


def _sign(graph: Graph, name: str, operands: list[Operand]) -> Operand:
    x = graph.variable(operands[0])
    unit = graph.step(NUMBER, "copysign", 1.0, x)
    size = graph.step(NUMBER, "abs", x)
    return graph.step(NUMBER, "select", graph.step(TRUTH, "gt", size, 0.0), unit, size)


def _clip(graph: Graph, name: str, operands: list[Operand]) -> Operand:
    return _reduce(graph, "min", [_reduce(graph, "max", operands[:2]), operands[2]])


def _square(graph: Graph, name: str, operands: list[Operand]) -> Operand:
    return apply(graph, "mul", operands + operands)


def _angle(graph: Graph, name: str, operands: list[Operand]) -> Operand:
    factor = math.pi / 180 if name == "radians" else 180 / math.pi
    return apply(graph, "mul", [operands[0], factor])


def _heaviside(graph: Graph, name: str, operands: list[Operand]) -> Operand:
    step = _reduce(graph, "max", [_sign(graph, name, operands), 0.0])
    return _where(graph, name, [operands[0], step, operands[1]])


def _ignoring_nan(graph: Graph, name: str, operands: list[Operand]) -> Operand:
    a, b = operands
    result = _where(graph, name, [apply(graph, "isnan", [b]), a, _reduce(graph, name[1:], [a, b])])
    return _where(graph, name, [apply(graph, "isnan", [a]), b, result])


def _classify(graph: Graph, name: str, operands: list[Operand]) -> Operand:
    if name == "isnan":
        return _step(graph, TRUTH, "ne", operands + operands)
    size = apply(graph, "abs", operands)
    return _step(graph, TRUTH, "eq" if name == "isinf" else "lt", [size, math.inf])


_COMPOUNDS: Final[dict[str, tuple[int, Callable[[Graph, str, list[Operand]], Operand]]]] = {
    "min": (_MANY, _reduce),
    "max": (_MANY, _reduce),
    "and": (2, _logic),
    "or": (2, _logic),
    "xor": (2, _logic),
    "not": (1, _logic),
    "where": (3, _where),
    "pow": (2, _power),
    "mod": (2, _divmod),
    "floor_divide": (2, _divmod),
    "sign": (1, _sign),
    "clip": (3, _clip),
    "square": (1, _square),
    "radians": (1, _angle),
    "degrees": (1, _angle),
    "heaviside": (2, _heaviside),
    "fmin": (2, _ignoring_nan),
    "fmax": (2, _ignoring_nan),
    "isnan": (1, _classify),
    "isinf": (1, _classify),
    "isfinite": (1, _classify),
}
_ARITIES: Final = {
    **_OPS,
    **_COMPARISONS,
    **_LIBRARY,
    **{name: row[0] for name, row in _COMPOUNDS.items()},
}
FUNCTIONS: Final = frozenset((*_ARITIES, *_ALIASES))
