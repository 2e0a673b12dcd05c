"""The tests of a loop's main counter that some of its code lies behind, as in `if i > 0`."""

from __future__ import annotations

from cnp.ir.nodes import Block, Inst, Value
from cnp.ir.ops import BRANCH
from cnp.passes.counters import Counters, sole_term
from cnp.passes.prove import order_on_edge
from cnp.passes.ranges import mirrored
from cnp.prelude import Final

# The counter plus an offset stands in one of some ways to a fixed value, all taken as signed.
Fence = tuple[int, int, Value]
NO_FENCES: Final[list[Fence]] = []


def tests_counters(counters: Counters, branch: Inst) -> bool:
    return branch.op is BRANCH and (_is_even(counters, branch.a) or _is_even(counters, branch.b))


def _is_even(counters: Counters, value: Value) -> bool:
    return not counters.is_fixed(value) and counters.sum_of(value) is not None


def fences_around(counters: Counters, block: Block, unfenced: list[Block]) -> list[Fence]:
    """Those on the one way to a block from an `unfenced` one, if that has no harder test."""
    main = counters.main
    if main is None or block is unfenced[-1] or counters.step(main.dst) != 1:
        return NO_FENCES
    fences: list[Fence] = []
    while block not in unfenced:
        if len(block.predecessors) != 1:
            return NO_FENCES
        above = block.predecessors[0]
        branch, order = above.insts[-1], order_on_edge(above, block)
        if tests_counters(counters, branch):
            value, bound = branch.a, branch.b
            if counters.is_fixed(value):
                value, bound, order = bound, value, mirrored(order)
            total = counters.sum_of(value)
            if total is None or sole_term(total.terms) is not main.dst:
                return NO_FENCES
            if branch.condition.unsigned or not counters.is_fixed(bound):
                return NO_FENCES
            fences.append((total.offset, order, bound))
        block = above
    return fences
