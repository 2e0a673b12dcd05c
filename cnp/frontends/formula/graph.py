"""A formula as straight-line vector ops, in which equal subexpressions are one variable."""

from __future__ import annotations

from typing import Any, Final

from cnp.prelude import final, i64, mypyc_attr

# A variable or a literal. A variable's first letter says what its lanes hold.
Operand = str | float | int
Step = tuple[Any, ...]

NUMBER: Final = "n"
TRUTH: Final = "t"

# Whatever runs a graph sets this to 1.0. It gives a literal a type without naming the precision.
ONE: Final = "n_one"


@final
class Series:
    """Numbered names. The first few are made once, which spares them being hashed again."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._first = [f"{prefix}{number}" for number in range(48)]

    def name(self, number: i64) -> str:
        return self._first[number] if number < len(self._first) else f"{self._prefix}{number}"


_ARGUMENTS: Final = Series("n_argument")
_NUMBERS: Final = Series(NUMBER)


def argument(place: int) -> str:
    return _ARGUMENTS.name(place)


def is_truth(operand: Operand) -> bool:
    return isinstance(operand, str) and operand.startswith(TRUTH)


@mypyc_attr(allow_interpreted_subclasses=True)
class Graph:
    """`steps` are the ops in order, and `callees` the library functions in them, with arities.

    Graphs with different tags have no variable in common.
    """

    def __init__(self, tag: str = "") -> None:
        self.tag = tag
        self.steps: list[Step] = []
        self.callees: dict[str, int] = {}
        self._known: dict[Step, str] = {}

    def step(self, kind: str, op: str, *operands: Operand) -> str:
        """The variable that holds an op's result."""
        return self.add(kind, op, operands)

    def add(self, kind: str, op: str, operands: Step) -> str:
        key = op, operands
        for operand in operands:
            if isinstance(operand, float) and operand == 0:
                key = op, (repr(operands),)  # tells -0.0 from 0.0
        place, plain = len(self.steps), kind == NUMBER and not self.tag
        fresh = _NUMBERS.name(place) if plain else f"{kind}{self.tag}{place}"
        name = self._known.setdefault(key, fresh)
        if name is fresh:
            start: Step = (op, name)
            self.steps.append(start + operands)
        return name

    def call(self, function: str, *operands: Operand) -> str:
        self.callees[function] = len(operands)
        given: list[Operand] = [function]
        for each in operands:
            given.append(self.variable(each))
        return self.add(NUMBER, "call", tuple(given))

    def number(self, operand: Operand) -> Operand:
        """A truth counts as 1 or 0."""
        return self.step(NUMBER, "select", operand, ONE, 0.0) if is_truth(operand) else operand

    def variable(self, operand: Operand) -> Operand:
        """As `number`, but never a literal."""
        if isinstance(operand, str):
            return self.number(operand)
        return self.step(NUMBER, "mul", ONE, operand)

    def truth(self, operand: Operand) -> Operand:
        """A number is true unless it is zero."""
        return operand if is_truth(operand) else self.step(TRUTH, "ne", self.variable(operand), 0.0)
