"""Cuts a long formula into stages, each of which an optimised kernel runs as a loop of its own.

A processor overlaps only as many turns of a loop as its queues hold, so in a long turn it waits on
one chain of ops. A short loop also keeps its constants in registers. That is worth a factor of 1.3.
"""

from __future__ import annotations

import math

from cnp.frontends.formula.graph import Operand, Step
from cnp.prelude import Final, final, i64

_MULTIPLIER: Final = 0
_ADDER: Final = 1
_DIVIDER: Final = 2
_ANY_UNIT: Final = 3
# A rough model of a Zen 5: an op's latency, its unit, and the half cycles for which it holds that.
_COSTS: Final = {
    "bitcast": (0, _ANY_UNIT, 0),
    "fma": (4, _MULTIPLIER, 1),
    "mul": (3, _MULTIPLIER, 1),
    "choose": (2, _MULTIPLIER, 1),
    "div": (12, _DIVIDER, 8),
    "sqrt": (16, _DIVIDER, 16),
    **dict.fromkeys("add sub lt gt shl shru select".split(), (2, _ADDER, 1)),
}
_OTHER_COSTS: Final = 2, _ANY_UNIT, 0
_OPS_PER_CYCLE: Final = 5.0
# By the size of a vector. Wide ones cost more to hand on, so they do better in longer stages.
_QUEUE_LENGTHS: Final = {32: 35.0, 64: 65.0}
_LOOP_CYCLES: Final = 0.8
_LONGEST: Final = 20


@final
class Stages:
    """`fixed` are the steps that depend on no argument, and `parts` the others, stage by stage.

    `buffers` numbers the buffer of each value that a later stage reads. The last reads the results.
    """

    def __init__(
        self, steps: list[Step], arguments: set[Operand], results: list[Operand], width: int
    ) -> None:
        self.fixed: list[Step] = []
        moving: list[Step] = []
        varying = arguments.copy()
        for step in steps:
            if varying.isdisjoint(step[2:]):
                self.fixed.append(step)
            else:
                moving.append(step)
                varying.add(step[1])
        last_uses = {operand: place for place, step in enumerate(moving) for operand in step[2:]}
        for result in results:
            last_uses[result] = len(moving) - 1
        ends = [max(last_uses.get(step[1], place), place) for place, step in enumerate(moving)]
        self.parts: list[list[Step]] = []
        self.buffers: dict[Operand, int] = {}
        self.buffer_count = 0
        self._assign(moving, ends, _cuts(moving, ends, arguments, _QUEUE_LENGTHS[width]))

    def _assign(self, steps: list[Step], ends: list[int], stops: list[int]) -> None:
        free: list[int] = []
        freed_at: dict[int, list[int]] = {}
        start = 0
        for stop in stops:
            self.parts.append(steps[start:stop])
            for place in range(start, stop):
                if ends[place] >= stop:
                    if not free:
                        free.append(self.buffer_count)
                        self.buffer_count += 1
                    buffer = self.buffers[steps[place][1]] = free.pop()
                    freed_at.setdefault(ends[place], []).append(buffer)
            for place in range(start, stop):
                free += freed_at.pop(place, [])
            start = stop


@final
class _Node:
    """A step or an argument. `ready` is when its value is there, in the stage from `seen_from`."""

    def __init__(self, place: i64, end: i64, op: str, sources: list[_Node]) -> None:
        latency, unit, busy = _COSTS.get(op, _OTHER_COSTS)
        self.place: Final = place
        self.end: Final = end
        self.latency: Final[i64] = latency
        self.unit: Final[i64] = unit
        self.busy: Final[i64] = busy
        self.sources: Final = sources
        self.ready: i64 = 0
        self.seen_from: i64 = -1
        # The best way found so far to end a stage with this step.
        self.cycles = math.inf
        self.start: i64 = 0


def _cuts(steps: list[Step], ends: list[int], arguments: set[Operand], queue: float) -> list[int]:
    """Where each stage stops, for the least time in all. `ends` has each step's last use."""
    named = {argument: _Node(-1, -1, "", []) for argument in arguments}
    nodes: list[_Node] = []
    for place, step in enumerate(steps):
        sources = [named[operand] for operand in dict.fromkeys(step[2:]) if operand in named]
        nodes.append(_Node(place, ends[place], step[0], sources))
        named[step[1]] = nodes[-1]
    for start in range(len(nodes)):
        if not start or steps[start][0] != "bitcast":
            before = nodes[start - 1].cycles if start else 0.0
            _try_stages(nodes[start : start + _LONGEST], before, queue)
    stops = [len(nodes)]
    while nodes and nodes[stops[-1] - 1].start:
        stops.append(nodes[stops[-1] - 1].start)
    return stops[::-1]


def _try_stages(nodes: list[_Node], cycles_before: float, queue_length: float) -> None:
    """Times a stage from the first of these nodes to each of them.

    It takes as long as its busiest unit, or as its ops spend in the queue, waiting for operands.
    """
    start, loads = nodes[0].place, [0, 0, 0, 0]
    busiest: i64 = 0
    issued: i64 = 0
    waits: i64 = 0
    for node in nodes:
        ready: i64 = 0
        for source in node.sources:
            if source.seen_from != start:
                source.seen_from, source.ready = start, 0
                issued += 1  # its load
            elif source.place >= start and source.end == node.place:
                issued -= 1  # the store that it no longer needs
            ready = max(ready, source.ready)
        node.seen_from, node.ready = start, ready + node.latency
        if node.end > node.place:
            issued += 1
        if node.latency:
            issued, waits = issued + 1, waits + ready
        loads[node.unit] += node.busy
        busiest = max(busiest, loads[node.unit])
        # Limits that are nearly equal slow each other.
        units, issue = float(busiest) / 2, float(issued) / _OPS_PER_CYCLE
        queue = float(waits) / queue_length
        cycles = math.sqrt(units * units + issue * issue + queue * queue) + _LOOP_CYCLES
        if cycles_before + cycles < node.cycles:
            node.cycles, node.start = cycles_before + cycles, start
