"""Finds the tests that have passed wherever an instruction's result matters.

Lanes in which they fail may get any result, so `(x - 84) % 26` for a letter x fits a byte.
"""

from __future__ import annotations

from cnp.ir import ops
from cnp.ir.nodes import Block, Inst, Value
from cnp.passes.effects import is_speculable
from cnp.passes.vectorise.survey import Loop

# A BRANCH or a SELECT, and its outcome.
Outcome = tuple[Inst, bool]


def find_outcomes(loop: Loop) -> dict[int, list[Outcome]]:
    """By the id of each result. Going backwards, a value keeps what all of its users share."""
    outcomes: dict[int, list[Outcome]] = {value.id: [] for phi in loop.phis for value in phi.args}
    for block in reversed(loop.blocks):
        passed = _on_the_way(loop, block)
        for inst in reversed(block.insts):
            own = passed
            if inst.op is not ops.PHI and is_speculable(inst):
                own = passed + [x for x in outcomes.get(inst.dst.id, []) if x not in passed]
            outcomes[inst.dst.id] = own
            chooses = inst.op is ops.SELECT
            _share(outcomes, inst.c, [*own, (inst, True)] if chooses else own)
            _share(outcomes, inst.d, [*own, (inst, False)] if chooses else own)
            for value in [inst.a, inst.b, *inst.args]:
                _share(outcomes, value, own)
    return outcomes


def _share(outcomes: dict[int, list[Outcome]], value: Value, others: list[Outcome]) -> None:
    outcomes[value.id] = [each for each in outcomes.get(value.id, others) if each in others]


def _on_the_way(loop: Loop, block: Block) -> list[Outcome]:
    passed: list[Outcome] = []
    while block is not loop.header and len(block.predecessors) == 1:
        before = block.predecessors[0]
        if before.insts[-1].op is ops.BRANCH:
            passed.append((before.insts[-1], before.successors[0] is block))
        block = before
    return passed
