"""The driver's ops for arrays that differ in shape or dtype, or do not lie along one stride.

The results are contiguous, and their elements are walked in order. An argument that does not step
evenly along with them is gathered into its buffer, a row at a time.
"""

from __future__ import annotations

from typing import Final

from cnp.frontends.formula.driver import layout as at
from cnp.frontends.formula.driver.numpy_symbols import NumPy
from cnp.frontends.formula.driver.runs import try_run
from cnp.frontends.formula.driver.statements import (
    each_argument,
    each_slot,
    function,
    loads,
    moves,
    stores,
)
from cnp.frontends.formula.graph import Step
from cnp.frontends.formula.precision import Precision
from cnp.runtime.native import ndarray

# What an operand asks of the results' precision, and what two of its strides ask of their order.
_WANTS_DOUBLE: Final = 1
_WANTS_SINGLE: Final = 2
_WANTS_C: Final = 1
_WANTS_FORTRAN: Final = 2

# A dtype's letter and byte order, with its type in memory and its wish.
_DTYPES: Final = [
    (b"d=", "f64", _WANTS_DOUBLE),
    (b"f=", "f32", _WANTS_SINGLE),
    (b"l=", "i64", _WANTS_DOUBLE),
    (b"i=", "i32", _WANTS_DOUBLE),
    (b"h=", "i16", 0),
    (b"B|", "u8", 0),
    (b"?|", "bool", 0),
]
_AXES: Final = range(at.MOST_AXES)


def types_taken(precision: Precision) -> list[str]:
    return [type_ for _, type_, _ in _dtypes(precision)]


def _dtypes(precision: Precision) -> list[tuple[bytes, str, int]]:
    """A slot's KIND counts from 1 in the dtypes that a precision takes, its own first."""
    return _DTYPES if precision.is_double else _DTYPES[1:2]


def broadcast_ops(precision: Precision, numpy: NumPy, hot: bool) -> list[Step]:
    return _take_shapes(precision, numpy) + _take_axes() + _plan_walk() + _gather(precision, hot)


def _take_shapes(precision: Precision, numpy: NumPy) -> list[Step]:
    finding: list[Step] = []
    for kind, (letters, _, wish) in enumerate(_dtypes(precision), 1):
        finding += [("mov", "kind", kind), ("mov", "wish", wish)]
        finding += [("jeq", "letters", int.from_bytes(letters, "little"), "found")]
    return [
        function("take_shapes", "state args", "i64"),
        *stores("state", {at.SHAPE + 8 * axis: 1 for axis in _AXES}),
        *[("mov", name, 0) for name in ("rank", "wishes", "orders")],
        *each_argument(
            numpy,
            [("eq", "wish", "type", numpy.float64), ("or", "wishes", "wishes", "wish")],
            *loads("object", data=ndarray.DATA, dtype=ndarray.DTYPE),
            ("load", "letters", "u16", "dtype", ndarray.LETTER),
            *finding,
            ("ret", 0),
            ("label", "found"),
            *stores("slot", {at.DATA: "data", at.STRIDE: 0, at.KIND: "kind"}),
            ("or", "wishes", "wishes", "wish"),
            ("load", "own_rank", "u32", "object", ndarray.RANK),
            ("jgt", "own_rank", at.MOST_AXES, "decline"),
            ("max", "rank", "rank", "own_rank"),
            ("call", "order", "take_axes", "state", "slot", "object", "own_rank"),
            ("jlt", "order", 0, "decline"),
            ("or", "orders", "orders", "order"),
        ),
        ("jz", "rank", "decline"),
        ("jeq" if precision.is_double else "jne", "wishes", _WANTS_SINGLE, "decline"),
        # Where they disagree about more than two axes, NumPy finds an order that suits them better.
        ("jle", "rank", 2, "ordered"),
        ("jeq", "orders", _WANTS_C | _WANTS_FORTRAN, "decline"),
        ("label", "ordered"),
        ("eq", "fortran", "orders", _WANTS_FORTRAN),
        ("mul", "shape", "rank", -8),
        ("add", "shape", "shape", "state"),
        ("add", "shape", "shape", at.SHAPE + 8 * at.MOST_AXES),
        ("add", "model", "state", at.RANK_AND_SHAPE - ndarray.RANK),
        *stores("model", {ndarray.RANK: "rank", ndarray.SHAPE: "shape"}),
        *stores("state", {at.MODEL: "model", at.FORTRAN: "fortran"}),
        ("call", None, "plan_walk", "state", "fortran"),
        ("ret", 1),
        ("label", "decline"),
        ("ret", 0),
    ]


def _take_axes() -> list[Step]:
    """Joins an array's shape to the results'. Gives the orders that it wants, or -1 for a clash."""
    return [
        function("take_axes", "state slot array rank", "i64"),
        *loads("array", shape=ndarray.SHAPE, strides=ndarray.STRIDES),
        *stores("slot", {at.STRIDES + 8 * axis: 0 for axis in _AXES}),
        *[("mov", "orders", 0), ("mov", "inner", 0), ("mov", "axis", at.MOST_AXES)],
        ("label", "next"),
        ("jz", "rank", "done"),
        ("sub", "rank", "rank", 1),
        ("sub", "axis", "axis", 1),
        ("load", "extent", "i64", "shape", 0, "rank", 8),
        ("jeq", "extent", 1, "next"),
        ("load", "so_far", "i64", "state", at.SHAPE, "axis", 8),
        ("jeq", "so_far", 1, "fits"),
        ("jeq", "so_far", "extent", "fits"),
        ("ret", -1),
        ("label", "fits"),
        ("store", "extent", "i64", "state", at.SHAPE, "axis", 8),
        ("load", "stride", "i64", "strides", 0, "rank", 8),
        ("store", "stride", "i64", "slot", at.STRIDES, "axis", 8),
        ("jz", "stride", "next"),
        ("abs", "stride", "stride"),
        ("jz", "inner", "innermost"),
        ("lt", "shorter", "stride", "inner"),
        ("select", "order", "shorter", _WANTS_FORTRAN, _WANTS_C),
        ("or", "orders", "orders", "order"),
        ("label", "innermost"),
        ("mov", "inner", "stride"),
        ("jmp", "next"),
        ("label", "done"),
        ("ret", "orders"),
    ]


def _plan_walk() -> list[Step]:
    """Lists the axes that are longer than 1, and finds the slots that need no gathering."""
    return [
        function("plan_walk", "state fortran"),
        *stores("state", {at.EXTENTS + 8 * level: 1 for level in _AXES}),
        *stores("state", {at.AXES + 8 * level: 0 for level in _AXES}),
        *[("mov", "levels", 0), ("mov", "length", 1), ("mov", "number", 0)],
        ("label", "axis"),
        ("sub", "backwards", at.MOST_AXES - 1, "number"),
        ("select", "axis", "fortran", "number", "backwards"),
        ("load", "extent", "i64", "state", at.SHAPE, "axis", 8),
        ("jeq", "extent", 1, "listed"),
        ("store", "extent", "i64", "state", at.EXTENTS, "levels", 8),
        ("store", "axis", "i64", "state", at.AXES, "levels", 8),
        ("mul", "length", "length", "extent"),
        ("add", "levels", "levels", 1),
        ("label", "listed"),
        ("add", "number", "number", 1),
        ("jlt", "number", at.MOST_AXES, "axis"),
        *stores("state", {at.LENGTH: "length"}),
        ("add", "slots", "state", at.SLOTS),
        *loads("state", results=at.RESULT_SLOTS),
        *each_slot(
            "even",
            "slots",
            "results",
            *loads("slot", kind=at.KIND),
            ("jne", "kind", 1, "even"),
            *_stride("step", 0),
            *[("mov", "expected", "step"), ("mov", "level", 0)],
            ("label", "level"),
            *_stride("stride", "level"),
            ("jne", "stride", "expected", "even"),
            ("load", "extent", "i64", "state", at.EXTENTS, "level", 8),
            ("mul", "expected", "expected", "extent"),
            ("add", "level", "level", 1),
            ("jlt", "level", "levels", "level"),
            *stores("slot", {at.STRIDE: "step", at.KIND: 0}),
        ),
    ]


def _stride(name: str, level: int | str) -> list[Step]:
    return [
        ("load", "axis", "i64", "state", at.AXES, level, 8),
        ("load", name, "i64", "slot", at.STRIDES, "axis", 8),
    ]


def _gather(precision: Precision, hot: bool) -> list[Step]:
    """Fills a buffer with `count` elements from number `done`. Only a new plane divides."""
    types = types_taken(precision)
    ops: list[Step] = [
        function("gather", "state slot done count"),
        *loads("slot", to=at.BUFFER),
        ("mov", "last", "count"),
        ("label", "plane"),
        *loads("slot", row=at.DATA),
        ("mov", "outer", "done"),
    ]
    for level in _AXES:
        ops += [
            *loads("state", **{f"extent{level}": at.EXTENTS + 8 * level}),
            ("divu", "quotient", "outer", f"extent{level}"),
            ("mul", f"index{level}", "quotient", f"extent{level}"),
            ("sub", f"index{level}", "outer", f"index{level}"),
            ("mov", "outer", "quotient"),
            *_stride(f"stride{level}", level),
            ("mul", "offset", f"index{level}", f"stride{level}"),
            ("add", "row", "row", "offset") if level else ("mov", "skipped", "offset"),
        ]
    ops += [
        ("add", "from", "row", "skipped"),
        ("sub", "rows", "extent1", "index1"),
        ("sub", "run", "extent0", "index0"),
        ("label", "row"),
        ("min", "run", "run", "count"),
        ("sub", "count", "count", "run"),
        ("add", "done", "done", "run"),
        *loads("slot", kind=at.KIND),
        ("jeq", "kind", 1, "own"),
        *(try_run("stride0", "run", "kind", "copied") if hot else []),
        ("switch", "kind", ["own", *types], "own"),
        ("label", "own"),
        *_whole_vectors(precision, types[0]),
    ]
    for type_ in types:
        ops += [*moves(type_, type_, precision.scalar, "run", "stride0", precision.size)]
        ops += [("jmp", "moved")]
    return [
        *ops,
        ("label", "copied"),
        ("mul", "run", "run", precision.size),
        ("add", "to", "to", "run"),
        ("label", "moved"),
        ("jz", "count", "done"),
        ("sub", "rows", "rows", 1),
        ("jz", "rows", "plane"),
        ("add", "row", "row", "stride1"),
        *[("mov", "from", "row"), ("mov", "run", "extent0")],
        ("jmp", "row"),
        # Spare lanes repeat the first element, so that they are no slower than it.
        ("label", "done"),
        *loads("slot", to=at.BUFFER),
        ("label", "spare"),
        ("jge", "last", precision.lanes, "full"),
        ("load", "first", precision.scalar, "to"),
        ("store", "first", precision.scalar, "to", 0, "last", precision.size),
        ("add", "last", "last", 1),
        ("jmp", "spare"),
        ("label", "full"),
    ]


def _whole_vectors(precision: Precision, rest: str) -> list[Step]:
    """Takes what it can of a row that is contiguous, or that repeats one element."""
    lanes, vector = precision.lanes, precision.vector
    put: list[Step] = [
        ("store", "vector", vector, "to"),
        ("add", "to", "to", lanes * precision.size),
        ("sub", "run", "run", lanes),
    ]
    return [
        ("jlt", "run", lanes, rest),
        ("jeq", "stride0", precision.size, "contiguous"),
        ("jnz", "stride0", rest),
        ("load", "repeated", precision.scalar, "from"),
        ("splat", "vector", vector, "repeated"),
        ("label", "repeat"),
        *put,
        ("jge", "run", lanes, "repeat"),
        ("jmp", rest),
        ("label", "contiguous"),
        ("load", "vector", vector, "from"),
        ("add", "from", "from", lanes * precision.size),
        *put,
        ("jge", "run", lanes, "contiguous"),
    ]
