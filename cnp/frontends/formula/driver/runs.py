"""The driver's ops that fill a buffer from a long run of elements, in loops that vectorise."""

from __future__ import annotations

from typing import Final

from cnp.frontends.formula.driver.statements import function
from cnp.frontends.formula.graph import Step
from cnp.frontends.formula.precision import Precision
from cnp.ir.types import TYPES

_SHORTEST: Final = 32
# In elements: a reversed array, and half of a complex one.
_OWN_STEPS: Final = (-1, 2)


def try_run(stride: str, count: str, kind: int | str, done: str) -> list[Step]:
    """Converts the elements at "from" to "to" and goes to `done`, if it has a loop for them."""
    return [
        ("jlt", count, _SHORTEST, "no run"),
        ("call", "copied", "copy_run", "to", "from", stride, count, kind),
        ("jnz", "copied", done),
        ("label", "no run"),
    ]


def run_ops(precision: Precision, types: list[str]) -> list[Step]:
    """`kind` counts from 1 in the types. The result says whether there is a loop for the stride."""
    ops = [function("copy_run", "to from stride count kind", "i64"), ("readahead",)]
    for kind, type_ in enumerate(types, 1):
        size = TYPES[type_].size
        for step in _OWN_STEPS if kind == 1 else (1,):
            loop = f"{type_} by {step}"
            ops += [
                ("jne", "kind", kind, f"not {loop}"),
                ("jne", "stride", step * size, f"not {loop}"),
                ("mov", "place", 0),
                ("label", loop),
                ("mul", "index", "place", step),
                ("load", type_, type_, "from", 0, "index", size),
                ("conv", "element", precision.scalar, type_),
                ("store", "element", precision.scalar, "to", 0, "place", precision.size),
                ("add", "place", "place", 1),
                ("jlt", "place", "count", loop),
                ("ret", 1),
                ("label", f"not {loop}"),
            ]
    return [*ops, ("ret", 0)]
