"""The order of the passes."""

from __future__ import annotations

from cnp.ir.flow import arrange
from cnp.ir.nodes import Function, Functions, Program
from cnp.passes.bounds import merge_bounds_checks
from cnp.passes.carry import carry_values
from cnp.passes.construct import construct
from cnp.passes.dead import drop_dead_code
from cnp.passes.destruct import destruct
from cnp.passes.flatten import flatten
from cnp.passes.form import Ssa
from cnp.passes.hoist import hoist
from cnp.passes.inline import Inliner
from cnp.passes.linear import flatten_chains
from cnp.passes.memory import drop_overwritten_stores
from cnp.passes.promote import promote_slots
from cnp.passes.prove import prove
from cnp.passes.regroup import regroup_sums
from cnp.passes.repeat import double_tiny_loops
from cnp.passes.rotate import rotate_loops
from cnp.passes.shortcut import shortcut
from cnp.passes.simplify import simplify
from cnp.passes.speculate import flatten_checked
from cnp.passes.stride import take_longer_strides
from cnp.passes.tail import loop_tail_calls
from cnp.passes.tidy import tidy
from cnp.passes.unroll import UNROLLED_LEVELS, unroll_short_loops
from cnp.passes.version import version_loops
from cnp.prelude import Final

FEW_BLOCKS: Final = 8
# In instructions, of which a counter and one sum take five.
REAL_WORK: Final = 8


def optimise(program: Program, vectorise: bool) -> None:
    """Rewrites a checked program in place, into a faster one that does the same."""
    list(optimise_lazily(program, iter(program.order), vectorise))


def optimise_lazily(program: Program, functions: Functions, vectorise: bool) -> Functions:
    """Likewise, for each function as it is taken. Callees must come first to be inlined."""
    inliner = Inliner(program)
    for function in functions:
        if function.has_slots:
            promote_slots(function)
        # A recursive function's early exits are easier to find once its jumps are threaded.
        if function.calls and shortcut(function):
            arrange(function)
        if function.calls and loop_tail_calls(function):
            arrange(function)
        if inliner.inline(function):
            arrange(function)
        if function.has_slots and function.calls:
            promote_slots(function)
        _optimise_function(function, vectorise)
        yield function


def _optimise_function(function: Function, vectorise: bool) -> None:
    if shortcut(function):
        arrange(function)
    unrolled = 0
    while unrolled < UNROLLED_LEVELS and unroll_short_loops(function):
        unrolled += 1
        arrange(function)
    if rotate_loops(function):
        arrange(function)
    ssa = construct(function)
    if ssa is None:
        return
    if unrolled:
        # Folding the tests in each turn lets it share values with the turns before.
        simplify(ssa)
        ssa.refresh()
    _optimise_ssa(ssa, vectorise, unrolled > 0)
    destruct(ssa)
    if len(function.blocks) > 1:
        double_tiny_loops(function, ssa.leftovers)
        tidy(function)
        arrange(function)


def _optimise_ssa(ssa: Ssa, vectorise: bool, unrolled: bool) -> None:
    simplify(ssa)
    prove(ssa)
    ssa.refresh()
    drop_dead_code(ssa)
    flatten(ssa)
    if unrolled and flatten_chains(ssa):
        drop_dead_code(ssa)
    hoist(ssa)
    carry_values(ssa)
    if vectorise and _may_gain_from_vectors(ssa):
        from cnp.passes.vectorise import vectorise_loops  # a third of the time to import passes

        vectorise_loops(ssa)
    versioned = version_loops(ssa)
    flatten_checked(ssa)
    regroup_sums(ssa)
    if (take_longer_strides(ssa) or versioned) and ssa.has_nests:
        hoist(ssa)
    merge_bounds_checks(ssa)
    if ssa.has_overwrites:
        drop_overwritten_stores(ssa)


def _may_gain_from_vectors(ssa: Ssa) -> bool:
    """Vectorising a loop costs several times more than compiling it.

    With no memory access, that is for a nest, or for real work that is most of its function.
    """
    blocks = ssa.function.blocks
    if not ssa.has_loops or ssa.has_accesses or ssa.has_nests:
        return ssa.has_loops
    if len(blocks) <= FEW_BLOCKS:
        for block in blocks:
            if block.loop_end >= 0 and len(block.insts) >= REAL_WORK:
                return True
    return False
