"""A formula's kernel: one loop over vectors, inside a loop over the driver's blocks."""

from __future__ import annotations

from array import array

from cnp.frontends.formula.driver import layout as at
from cnp.frontends.formula.graph import ONE, Graph, Operand, Series, Step, argument, is_truth
from cnp.frontends.formula.library import externs, inline
from cnp.frontends.formula.precision import Precision
from cnp.frontends.formula.stages import Stages
from cnp.frontends.formula.terms import MEND, Body, expand
from cnp.frontends.formula.threads import least_shared
from cnp.prelude import Final, final, i64

# All the buffers of a call stay in the first-level cache.
_ALL_BUFFERS_BYTES: Final = 24 * 1024
_LARGEST_BUFFER_BYTES: Final = 2048 - 3 * at.CACHE_LINE
# Pointers beyond this many would be spilled, so they are read from their slots instead.
_POINTER_REGISTERS: Final = 8
# A hot kernel's stages take a batch of vectors each, fewer if their buffers would outgrow this.
_LONGEST_BATCH: Final = 24
_ALL_STAGES_BYTES: Final = 16 * 1024
_OPS_IN_A_CALL: Final = 35
# A turn this short waits on memory. With fewer branches, more of its loads are under way at once.
_LONGEST_UNROLLED: Final = 12
_UNROLLED_TURNS: Final = 8
# For each byte, its eight bits as bytes. Looking them up is twice as fast as multiplying.
_BITS_AS_BYTES: Final = array("B", [byte >> bit & 1 for byte in range(256) for bit in range(8)])
_POINTERS: Final = Series("pointer")

_HEAD: Final[Step] = (
    "func",
    "formula",
    (("args", "ptr"), ("count", "i64"), ("keywords", "i64")),
    "object",
)


@final
class Plan:
    """What a formula computes. `results` are variables of the graph."""

    def __init__(self, graph: Graph, arguments: int, results: list[Operand], tuple_: bool) -> None:
        self.graph = graph
        self.arguments = arguments
        self.results = results
        self.gives_tuple = tuple_
        self.operands = arguments + len(results)
        calls: i64 = 0
        self.uses_one = False
        for step in graph.steps:
            op: str = step[0]
            if op == "call":
                calls += 1
            elif op == "mul" or op == "select":  # the only ops that a graph gives it to
                self.uses_one = self.uses_one or ONE in step
        # About how many ops run for each vector.
        self.size = 2 * self.operands + len(graph.steps) + calls * _OPS_IN_A_CALL
        self.large = least_shared(self.size)
        share = min(_ALL_BUFFERS_BYTES // self.operands, _LARGEST_BUFFER_BYTES)
        self.buffer_bytes = max(share & -at.CACHE_LINE, at.CACHE_LINE)

    def waits_on_memory(self) -> bool:
        """Then wide vectors are slower, since each one of an unaligned array takes two lines."""
        steps = self.graph.steps
        return len(steps) <= 2 and not any(step[0] in ("call", "div", "sqrt") for step in steps)

    def record(self, formula: object, budget: int) -> array[int]:
        head = [id(formula), budget, self.arguments, self.operands, self.gives_tuple]
        return array("q", [*head, self.buffer_bytes, self.large, *map(is_truth, self.results)])


def kernel_ops(
    plan: Plan, record: int, precision: Precision, backend: str, hot: bool
) -> list[Step]:
    """A `hot` kernel has the library's functions inline, and works in stages."""
    frame = at.SLOTS + plan.operands * (at.SLOT_BYTES + plan.buffer_bytes) + at.CACHE_LINE
    ops: list[Step] = [
        _HEAD,
        ("alloca", "state", frame),
        ("call", None, "begin", "state", record, "args", "count", "keywords"),
        ("label", "block"),
        ("call", "length", "advance", "state"),
        ("jz", "length", "finished"),
    ]
    cold: list[Step] = []
    callees = _staged(ops, cold, plan, precision) if hot else _plain(ops, plan, precision)
    ops += [
        ("jmp", "block"),
        ("label", "finished"),
        ("load", "result", "ptr", "state", at.RESULT),
        ("ret", "result"),
    ]
    return ops + cold + externs(callees, precision, backend)


def entry_ops(kernel: object) -> list[Step]:
    """A second way into a compiled kernel, which can have other options."""
    return [
        _HEAD,
        ("extern", "kernel", ("ptr", "i64", "i64"), "object", kernel),
        ("tailcall", "kernel", "args", "count", "keywords"),
    ]


def _plain(ops: list[Step], plan: Plan, precision: Precision) -> dict[str, int]:
    """Writes one loop over a block, and gives its callees."""
    graph = plan.graph
    hoists = plan.operands <= _POINTER_REGISTERS and not graph.callees
    if hoists:
        for place in range(plan.operands):
            _point(ops, place)
    ops += [("mov", "at", 0), ("label", "vector")]
    if plan.uses_one:
        ops.append(("splat", ONE, precision.vector, 1.0))
    for place in range(plan.arguments):
        ops.append(_load(argument(place), _pointer(ops, place, hoists), 0, precision))
    ops += graph.steps
    _store_results(ops, plan, plan.results, hoists, precision)
    ops += [("add", "at", "at", precision.lanes), ("jlt", "at", "length", "vector")]
    return graph.callees


def _staged(ops: list[Step], cold: list[Step], plan: Plan, precision: Precision) -> dict[str, int]:
    """Writes a loop over a block's batches, with a loop for each stage, and gives its callees."""
    body, width = Body(precision, "hot"), precision.vector.size
    results = inline(plan.graph, body, plan.results)
    places: dict[Operand, int] = {argument(place): place for place in range(plan.arguments)}
    # An argument's bits are loaded from where it is, which saves handing them on.
    for step in body.steps:
        if step[0] == "bitcast" and step[3] in places:
            places[step[1]] = places[step[3]]
    steps = [step for step in body.steps if step[1] not in places]
    stages = Stages(steps, set(places), results, width)
    vectors = _ALL_STAGES_BYTES // width // max(stages.buffer_count, 1)
    vectors = max(min(vectors, _LONGEST_BATCH), 1)
    ops += [("splat", ONE, precision.vector, 1.0), ("mov", "start", 0)]
    for step in stages.fixed:
        expand(step, ops, cold, [])
    if stages.buffer_count:
        ops += [
            ("alloca", "buffers", (stages.buffer_count * vectors + 1) * width),
            ("add", "buffers", "buffers", width - 1),
            ("and", "buffers", "buffers", -width),
            ("label", "batch"),
            ("add", "stop", "start", vectors * precision.lanes),
            ("min", "stop", "stop", "length"),
        ]
    else:
        ops.append(("mov", "stop", "length"))
    for number, part in enumerate(stages.parts):
        is_last = number == len(stages.parts) - 1
        stage = _Stage(places, stages.buffers, vectors * width, precision)
        for step in part:
            stage.write(step, cold)
        if is_last:
            stage.finish(plan, results)
        stage.close(ops, f"stage {number}")
    if stages.buffer_count:
        ops += [
            # So that a batch's first element is at the start of its buffer.
            ("sub", "buffers", "buffers", vectors * width),
            ("mov", "start", "stop"),
            ("jlt", "start", "length", "batch"),
        ]
    return body.callees


@final
class _Stage:
    """The ops of one stage's loop, which loads each value where it first needs it."""

    def __init__(
        self,
        places: dict[Operand, int],
        buffers: dict[Operand, int],
        size: int,
        precision: Precision,
    ) -> None:
        self.places = places
        self.buffers = buffers
        self.buffer_bytes = size
        self.precision = precision
        self.ahead: list[Step] = []
        self.ops: list[Step] = []
        self.held: set[Operand] = set()

    def write(self, step: Step, cold: list[Step]) -> None:
        self._fetch(step[2:4] if step[0] == MEND else step[2:], self.ops, self.held)
        rarely: list[Step] = []
        self._fetch(step[4:] if step[0] == MEND else (), rarely, self.held.copy())
        expand(step, self.ops, cold, rarely)
        name = step[1]
        self.held.add(name)
        if name in self.buffers:
            offset = self.buffers[name] * self.buffer_bytes
            self.ops.append(("store", *_load(name, "buffers", offset, self.precision)[1:]))

    def finish(self, plan: Plan, results: list[Operand]) -> None:
        """A result may take an argument's place, so all the loads come first."""
        self._fetch(tuple(results), self.ops, self.held)
        hoists = len(self.ahead) + len(results) <= _POINTER_REGISTERS
        if hoists:
            for place in range(plan.arguments, plan.operands):
                _point(self.ahead, place)
        _store_results(self.ops, plan, results, hoists, self.precision)

    def close(self, ops: list[Step], label: str) -> None:
        ops += self.ahead
        lanes = self.precision.lanes
        turn: list[Step] = [*self.ops, ("add", "at", "at", lanes)]
        ops.append(("mov", "at", "start"))
        if len(turn) <= _LONGEST_UNROLLED and all(op[0] != "label" for op in turn):
            ops += [
                ("sub", "last", "stop", _UNROLLED_TURNS * lanes),
                ("jge", "at", "last", label),
                ("label", f"{label} unrolled"),
            ]
            ops += turn * _UNROLLED_TURNS
            ops.append(("jlt", "at", "last", f"{label} unrolled"))
        ops += [("label", label), *turn, ("jlt", "at", "stop", label)]

    def _fetch(self, names: Step, ops: list[Step], held: set[Operand]) -> None:
        for name in names:
            if name in held:
                continue
            held.add(name)
            if name in self.places:
                hoists = ops is self.ops and len(self.ahead) < _POINTER_REGISTERS
                pointer = _pointer(self.ahead if hoists else ops, self.places[name], False)
                ops.append(_load(name, pointer, 0, self.precision))
            elif name in self.buffers:
                offset = self.buffers[name] * self.buffer_bytes
                ops.append(_load(name, "buffers", offset, self.precision))


def _point(ops: list[Step], place: int) -> None:
    slot = at.SLOTS + place * at.SLOT_BYTES
    ops.append(("load", _POINTERS.name(place), "ptr", "state", slot + at.POINTER))


def _pointer(ops: list[Step], place: int, hoisted: bool) -> str:
    if not hoisted:
        _point(ops, place)
    return _POINTERS.name(place)


def _load(name: str, pointer: str, offset: int, precision: Precision) -> Step:
    type_ = precision.integers if is_truth(name) else precision.vector
    return "load", name, type_, pointer, offset, "at", precision.size


def _store_results(
    ops: list[Step], plan: Plan, results: list[Operand], hoisted: bool, precision: Precision
) -> None:
    for place, result in enumerate(results):
        pointer = _pointer(ops, plan.arguments + place, hoisted)
        if is_truth(result):
            _store_truths(ops, result, pointer, precision.lanes)
        else:
            ops.append(("store", result, precision.vector, pointer, 0, "at", precision.size))


def _store_truths(ops: list[Step], mask: Operand, pointer: str, lanes: int) -> None:
    ops += [("signs", "signs", mask), ("convu", "bits", "i64", "signs")]
    type_, table = "u32" if lanes == 4 else "u64", _BITS_AS_BYTES.buffer_info()[0]
    for first in range(0, lanes, 8):
        if lanes > 8:
            ops.append(("shru", "byte", "bits", 8) if first else ("and", "byte", "bits", 0xFF))
        ops.append(("load", "bytes", type_, table, 0, "byte" if lanes > 8 else "bits", 8))
        ops.append(("store", "bytes", type_, pointer, first, "at", 1))
