"""The driver's ops that hand a kernel its elements, a block at a time.

A kernel sees only whole vectors that lie side by side. Scalars, strided arrays and the last few
elements go by way of small buffers.
"""

from __future__ import annotations

from typing import Final

from cnp.frontends.formula.driver import layout as at
from cnp.frontends.formula.driver.runs import try_run
from cnp.frontends.formula.driver.statements import each_slot, function, loads, moves, stores
from cnp.frontends.formula.graph import Step
from cnp.frontends.formula.precision import SINGLE, Precision

_WORTH_ALIGNING: Final = 4096


def block_ops(precision: Precision, hot: bool) -> list[Step]:
    return _advance(precision) + _stage(precision, hot) + _scatter(precision)


def _advance(precision: Precision) -> list[Step]:
    """Puts away the last block's results, and gives the length of the next block, or 0."""
    return [
        function("advance", "state", "i64"),
        *loads("state", done=at.DONE, block=at.BLOCK, results=at.RESULT_SLOTS, end=at.END_OF_SLOTS),
        ("add", "slots", "state", at.SLOTS),
        ("mov", "before", "block"),
        ("jz", "block", "first"),
        *each_slot(
            "put away",
            "results",
            "end",
            *loads("slot", pointer=at.POINTER, buffer=at.BUFFER),
            ("jne", "pointer", "buffer", "put away"),
            *loads("slot", data=at.DATA, stride=at.STRIDE, width=at.WIDTH),
            ("mul", "to", "done", "stride"),
            ("add", "to", "to", "data"),
            ("call", None, "scatter", "to", "stride", "buffer", "block", "width"),
        ),
        ("add", "done", "done", "block"),
        ("jmp", "next"),
        ("label", "first"),
        *loads("state", record=at.RECORD, longest=at.LENGTH),
        *each_slot(
            "survey",
            "slots",
            "end",
            *loads("slot", stride=at.STRIDE, width=at.WIDTH),
            ("jeq", "stride", "width", "survey"),
            *loads("record", longest=at.BUFFER_BYTES),
            ("divu", "longest", "longest", precision.size),
        ),
        *stores("state", {at.LONGEST_BLOCK: "longest"}),
        *loads("state", left=at.LENGTH),
        ("jlt", "left", _WORTH_ALIGNING, "next"),
        # A short first block brings the first result, if that is no truth, to a vector's start.
        *loads("results", width=at.WIDTH),
        ("eq", "truth", "width", 1),
        ("select", "slot", "truth", "slots", "results"),
        *loads("slot", data=at.DATA),
        ("neg", "longest", "data"),
        ("and", "longest", "longest", precision.vector.size - 1),
        ("divu", "longest", "longest", precision.size),
        ("jnz", "longest", "measured"),
        ("label", "next"),
        *loads("state", left=at.LENGTH, longest=at.LONGEST_BLOCK),
        ("label", "measured"),
        ("sub", "left", "left", "done"),
        ("jz", "left", "finished"),
        ("min", "block", "left", "longest"),
        ("and", "whole", "block", -precision.lanes),
        ("select", "block", "whole", "whole", "block"),
        *stores("state", {at.DONE: "done", at.BLOCK: "block"}),
        *each_slot(
            "point",
            "slots",
            "end",
            *loads("slot", data=at.DATA, stride=at.STRIDE, width=at.WIDTH, buffer=at.BUFFER),
            ("mul", "from", "done", "stride"),
            ("add", "from", "from", "data"),
            *stores("slot", {at.POINTER: "from"}),
            ("jz", "whole", "buffered"),
            ("jeq", "stride", "width", "point"),
            ("label", "buffered"),
            *stores("slot", {at.POINTER: "buffer"}),
            ("jge", "slot", "results", "point"),
            *loads("slot", kind=at.KIND),
            ("jz", "kind", "even"),
            ("call", None, "gather", "state", "slot", "done", "block"),
            ("jmp", "point"),
            ("label", "even"),
            # A scalar's buffer is still full from a block that was no shorter.
            ("jlt", "before", "block", "stage"),
            ("jz", "stride", "point"),
            ("label", "stage"),
            ("call", None, "stage", "buffer", "from", "stride", "block"),
        ),
        ("ret", "block"),
        ("label", "finished"),
        *loads("state", unboxed=at.UNBOXED),
        ("jz", "unboxed", "boxed"),
        ("call", None, "make_results", "state"),
        ("label", "boxed"),
        ("ret", 0),
    ]


def _stage(precision: Precision, hot: bool) -> list[Step]:
    """Fills a buffer. Spare lanes repeat the first element, so that they are no slower than it."""
    size = precision.size
    return [
        function("stage", "to from stride count"),
        ("load", "element", precision.scalar, "from"),
        ("splat", "vector", precision.vector, "element"),
        ("mov", "place", 0),
        ("label", "repeat"),
        ("store", "vector", precision.vector, "to", 0, "place", size),
        ("jnz", "stride", "gather"),
        ("add", "place", "place", precision.lanes),
        ("jlt", "place", "count", "repeat"),
        ("label", "full"),
        ("ret",),
        ("label", "gather"),
        *(try_run("stride", "count", 1, "full") if hot else []),
        *([] if precision.is_double else _gather_vectors(SINGLE)),
        *moves("rest", f"u{8 * size}", f"u{8 * size}", "count", "stride", size),
    ]


def _gather_vectors(precision: Precision) -> list[Step]:
    """With eight lanes, this takes two thirds of the time of a store for each element."""
    ops: list[Step] = [
        ("jlt", "count", precision.lanes, "rest"),
        ("shl", "two strides", "stride", 1),
        ("label", "eight"),
    ]
    for lane in range(0, precision.lanes, 2):
        ops += [
            ("load", "element", precision.scalar, "from"),
            ("load", "next", precision.scalar, "from", 0, "stride", 1),
            ("add", "from", "from", "two strides"),
            ("setlane", "gathered", "gathered", lane, "element")
            if lane
            else ("splat", "gathered", precision.vector, "element"),
            ("setlane", "gathered", "gathered", lane + 1, "next"),
        ]
    return [
        *ops,
        ("store", "gathered", precision.vector, "to"),
        ("add", "to", "to", precision.lanes * precision.size),
        ("sub", "count", "count", precision.lanes),
        ("jge", "count", precision.lanes, "eight"),
    ]


def _scatter(precision: Precision) -> list[Step]:
    ops = [function("scatter", "to stride from count width"), ("jeq", "width", 1, "u8")]
    for size in precision.size, 1:
        type_ = f"u{8 * size}"
        ops += [*moves(type_, type_, type_, "count", size, "stride"), ("ret",)]
    return ops
