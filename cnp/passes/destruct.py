"""Takes a function out of SSA form, with copies on the edges where coalescing leaves any."""

from __future__ import annotations

from cnp.ir.flow import innermost_loop
from cnp.ir.nodes import NONE, Block, Function, Inst, Value
from cnp.ir.ops import BRANCH, JMP, MOV, PHI
from cnp.passes.coalesce import Coalescer
from cnp.passes.form import Ssa, forwarder, rename_sources, renamed
from cnp.prelude import Final, i64

# How many copies may run for nothing on one side of a branch, to save a jump on the other.
WASTED_COPIES: Final = 2
WASTED_COPIES_ON_EXIT: Final = 12


def destruct(ssa: Ssa) -> None:
    """Leaves the blocks to be arranged."""
    function = ssa.function
    joins = [block for block in function.blocks if block.insts[0].op is PHI]
    if not joins:
        return
    for join in joins:
        if join.loop is not None and join.loop_end < 0 and join.insts[1].op is not PHI:
            _set_default_early(ssa, join)
    coalescer = Coalescer(ssa, joins)
    function.params = [renamed(param) for param in function.params]
    for inst in coalescer.mentions:
        rename_sources(inst)
        inst.dst = renamed(inst.dst)
        if inst.results:
            inst.results = [renamed(result) for result in inst.results]
    # `mark` tells whether copies already stand before a block's branch.
    for block in function.blocks:
        block.mark = 0
    splits: dict[Block, dict[Block, Block]] = {}
    for join in joins:
        _replace_phis(function, join, coalescer, splits)
    for block, between in splits.items():
        block.successors = [between.get(successor, successor) for successor in block.successors]
        function.blocks.extend(between.values())


def _set_default_early(ssa: Ssa, join: Block) -> None:
    """In `v if a and b else 0`, the 0 goes ahead of the tests, so that no arm is jumped over."""
    phi = join.insts[0]
    for place, arm in enumerate(join.predecessors):
        tests = arm.predecessors
        if phi.args[place].constant and len(arm.insts) == 1 and _is_chain(tests):
            copy = Inst(MOV, phi.type, phi.position, ssa.variable(phi.type), phi.args[place], NONE)
            tests[0].insts.insert(-1, copy)
            phi.args[place] = copy.dst


def _is_chain(tests: list[Block]) -> bool:
    """Whether there are several, and only each one leads to the next."""
    for place in range(1, len(tests)):
        if tests[place].predecessors != [tests[place - 1]]:
            return False
    return len(tests) > 1


def _replace_phis(
    function: Function, join: Block, coalescer: Coalescer, splits: dict[Block, dict[Block, Block]]
) -> None:
    count: i64 = 0
    while join.insts[count].op is PHI:
        count += 1
    phis = join.insts
    join.insts = phis[count:]
    place: i64 = -1
    copies: list[Inst] = []
    for predecessor in join.predecessors:
        place += 1
        for number in range(count):
            phi = phis[number]
            dst, source = renamed(phi.dst), renamed(phi.args[place])
            if dst is not source:
                copies.append(Inst(MOV, dst.type, phi.position, dst, source, NONE))
        if not copies:
            continue
        if len(copies) > 1 and _overlap(copies):
            copies = in_sequence(function, copies)
        if len(join.predecessors) == 1:
            join.insts = copies + join.insts
            return
        block = predecessor
        if block.insts[-1].op is not JMP and not _may_precede(copies, block, join, coalescer):
            block = splits.setdefault(predecessor, {})[join] = forwarder(join)
            block.cold = join.cold
        block.mark = 1
        copies.append(block.insts.pop())
        block.insts.extend(copies)
        copies = []


def _overlap(copies: list[Inst]) -> bool:
    """Whether one of them might read what another writes."""
    if len(copies) > 8:
        return True
    for copy in copies:
        if not copy.a.constant:
            for other in copies:
                if other.dst is copy.a:
                    return True
    return False


def _may_precede(copies: list[Inst], block: Block, join: Block, coalescer: Coalescer) -> bool:
    """Whether the copies for an edge should stand before its branch, and do no harm there."""
    branch = block.insts[-1]
    if branch.op is not BRANCH or block.mark or join.cold:
        return False
    if join.index <= block.index:
        if len(copies) > WASTED_COPIES_ON_EXIT:
            return False
    else:
        loop = innermost_loop(block)
        if len(copies) > WASTED_COPIES or (loop is not None and join.index > loop.loop_end):
            return False
    other_side: i64 = 1 if block.successors[0] is join else 0
    for copy in copies:
        if copy.dst is branch.a or copy.dst is branch.b:
            return False
        if not coalescer.is_free_on_edge(copy.dst, block, other_side):
            return False
    return True


def in_sequence(function: Function, copies: list[Inst]) -> list[Inst]:
    """Orders MOVs that are meant to happen at once. None may copy a variable to itself."""
    readers: dict[Value, int] = {}
    waiting: dict[Value, Inst] = {}
    for copy in copies:
        readers[copy.a] = readers.get(copy.a, 0) + 1
    ready: list[Inst] = []
    for copy in copies:
        if copy.dst in readers:
            waiting[copy.dst] = copy
        else:
            ready.append(copy)
    place = 0
    while waiting and place < len(ready):
        source = ready[place].a
        place += 1
        readers[source] -= 1
        if not readers[source] and source in waiting:
            ready.append(waiting.pop(source))
    # What still waits is in cycles.
    while waiting:
        first, copy = waiting.popitem()
        saved = function.variable(first.type)
        ready.append(Inst(MOV, first.type, copy.position, saved, first, NONE))
        while copy.a is not first:
            ready.append(copy)
            copy = waiting.pop(copy.a)
        copy.a = saved
        ready.append(copy)
    return ready
