"""The driver's ops that fill in the slots from the objects of a call.

They take Python numbers, and arrays of one shape and dtype that have one dimension or are
contiguous. Other calls are tried as a broadcast. Failing that, NumPy cuts them into such pieces.
"""

from __future__ import annotations

import sys
from typing import Final

from cnp.frontends.formula.driver import layout as at
from cnp.frontends.formula.driver.numpy_symbols import NumPy
from cnp.frontends.formula.driver.statements import (
    each_argument,
    each_slot,
    function,
    loads,
    stores,
)
from cnp.frontends.formula.graph import Step
from cnp.frontends.formula.precision import Precision
from cnp.runtime.native import cpython, ndarray

_OUT: Final = sys.intern("out")
_EVALUATE: Final = sys.intern("_evaluate")
_ZERO_AT_FIRST: Final = (at.RESULT, at.MODEL, at.DONE, at.BLOCK, at.UNBOXED, at.FORTRAN)

_DECLARATIONS: Final[list[Step]] = [
    ("data", "_run_parts", "_run_parts"),
    ("data", "three integers", "LLL"),
    ("extern", "PyObject_CallMethod", ["object", "ptr", "ptr", "..."], "object"),
    ("extern", "PyLong_AsLongLongAndOverflow", ["object", "ptr"], "i64"),
    ("extern", "PyObject_GetAttr", ["object", "object"], "object"),
    ("extern", "PyObject_Vectorcall", ["object", "ptr", "i64", "ptr"], "object"),
]


def operand_ops(precision: Precision, numpy: NumPy) -> list[Step]:
    return [
        *_begin(precision),
        *_take_chunks(),
        *_take_part(),
        *_take_call(precision, numpy),
        *_take_number(precision, numpy),
        *_take_array(precision),
        *_take_out(),
        *_DECLARATIONS,
    ]


def _begin(precision: Precision) -> list[Step]:
    """Fills in the state. Where Python does the work, that ends with a result and no length."""
    return [
        function("begin", "state record args count keywords"),
        *loads("record", arguments=at.ARGUMENTS, operands=at.OPERANDS, bytes=at.BUFFER_BYTES),
        ("add", "slots", "state", at.SLOTS),
        ("mul", "results", "arguments", at.SLOT_BYTES),
        ("add", "results", "results", "slots"),
        ("mul", "end", "operands", at.SLOT_BYTES),
        ("add", "end", "end", "slots"),
        *stores("state", {at.RECORD: "record", at.RESULT_SLOTS: "results", at.END_OF_SLOTS: "end"}),
        *stores("state", dict.fromkeys(_ZERO_AT_FIRST, 0)),
        ("add", "buffer", "end", at.CACHE_LINE - 1),
        ("and", "buffer", "buffer", -at.CACHE_LINE),
        *each_slot(
            "lay out",
            "slots",
            "end",
            ("add", "cell", "slot", at.CELL),
            *stores("slot", {at.DATA: "cell", at.STRIDE: 0, at.BUFFER: "buffer"}),
            *stores("slot", {at.WIDTH: precision.size, at.KIND: 0}),
            ("add", "buffer", "buffer", "bytes"),
            ("sub", "result", "place", "arguments"),
            ("jlt", "result", 0, "lay out"),
            ("load", "truth", "i64", "record", at.TRUTHS, "result", 8),
            ("jz", "truth", "lay out"),
            *stores("slot", {at.WIDTH: 1}),
        ),
        ("jlt", "keywords", 0, "part"),
        ("jne", "keywords", at.CHUNKS, "from Python"),
        ("tailcall", "take_chunks", "state", "args"),
        ("label", "part"),
        ("neg", "stop", "keywords"),
        ("tailcall", "take_part", "state", "args", "count", "stop"),
        ("label", "from Python"),
        ("jne", "count", "arguments", "decline"),
        ("call", "taken", "take_call", "state", "args", "keywords"),
        ("jz", "taken", "decline"),
        *loads("state", length=at.LENGTH),
        *loads("record", large=at.LARGE),
        ("jge", "length", "large", "large"),
        ("ret",),
        ("label", "large", "cold"),
        *loads("record", formula=at.FORMULA),
        ("addrof", "name", "_run_parts"),
        ("addrof", "format", "three integers"),
        ("mov", "size", precision.size),
        (
            "call",
            None,
            "PyObject_CallMethod",
            "formula",
            "name",
            "format",
            "size",
            "state",
            "length",
        ),
        *stores("state", {at.LENGTH: 0}),
        ("ret",),
        ("label", "decline", "cold"),
        *loads("record", formula=at.FORMULA),
        ("call", "method", "PyObject_GetAttr", "formula", id(_EVALUATE)),
        ("call", "object", "PyObject_Vectorcall", "method", "args", "count", "keywords"),
        *stores("state", {at.RESULT: "object", at.LENGTH: 0}),
    ]


def _take_chunks() -> list[Step]:
    return [
        function("take_chunks", "state args"),
        ("add", "slots", "state", at.SLOTS),
        *loads("state", end=at.END_OF_SLOTS),
        *each_slot(
            "chunk",
            "slots",
            "end",
            ("load", "array", "ptr", "args", 0, "place", 8),
            *loads("array", data=ndarray.DATA, shape=ndarray.SHAPE, strides=ndarray.STRIDES),
            *loads("shape", length=0),
            *loads("strides", stride=0),
            *stores("slot", {at.DATA: "data", at.STRIDE: "stride"}),
            *stores("state", {at.LENGTH: "length"}),
        ),
    ]


def _take_part() -> list[Step]:
    return [
        function("take_part", "state whole start stop"),
        *stores("state", {at.DONE: "start", at.LENGTH: "stop"}),
        *_copied("state", "whole", *range(at.AXES, at.SLOTS, 8)),
        ("add", "slots", "state", at.SLOTS),
        *loads("state", end=at.END_OF_SLOTS),
        ("sub", "distance", "whole", "state"),
        *each_slot(
            "operand",
            "slots",
            "end",
            ("add", "original", "slot", "distance"),
            *_copied("slot", "original", at.DATA, at.STRIDE, *range(at.KIND, at.SLOT_BYTES, 8)),
        ),
    ]


def _copied(to: str, source: str, *fields: int) -> list[Step]:
    return [op for each in fields for op in loads(source, word=each) + stores(to, {each: "word"})]


def _take_call(precision: Precision, numpy: NumPy) -> list[Step]:
    return [
        function("take_call", "state args keywords", "i64"),
        *loads("state", record=at.RECORD),
        *stores("state", {at.LENGTH: 1}),
        *each_argument(
            numpy,
            [],
            ("call", "taken", "take_array", "state", "slot", "object"),
            ("jz", "taken", "broadcast"),
        ),
        ("jmp", "taken"),
        ("label", "broadcast"),
        ("jnz", "keywords", "decline"),
        ("call", "taken", "take_shapes", "state", "args"),
        ("jz", "taken", "decline"),
        ("label", "taken"),
        *loads("state", model=at.MODEL, length=at.LENGTH),
        # A short call would gain nothing from optimising, so it does not count.
        *loads("record", budget=at.BUDGET),
        ("and", "counted", "length", -16),
        ("sub", "budget", "budget", "counted"),
        *stores("record", {at.BUDGET: "budget"}),
        ("jlt", "budget", 0, "decline"),
        ("jz", "model", "numbers"),
        ("jnz", "keywords", "keywords"),
        ("call", None, "make_results", "state"),
        ("ret", 1),
        ("label", "keywords"),
        *loads("keywords", count=cpython.SIZE, name=cpython.TUPLE_ITEMS),
        *loads("record", gives_tuple=at.GIVES_TUPLE),
        ("jne", "count", 1, "decline"),
        ("jne", "name", id(_OUT), "decline"),
        ("jnz", "gives_tuple", "decline"),
        ("load", "object", "ptr", "args", 0, "place", 8),
        *loads("object", type=cpython.TYPE),
        ("jne", "type", numpy.ndarray, "decline"),
        ("tailcall", "take_out", "state", "results", "object"),
        ("label", "numbers"),
        ("jnz", "keywords", "decline"),
        *stores("state", {at.UNBOXED: int(precision.is_double)}),
        ("ret", int(precision.is_double)),
        ("label", "decline"),
        ("ret", 0),
    ]


def _take_number(precision: Precision, numpy: NumPy) -> list[Step]:
    """As in NumPy, Python's numbers take the arrays' precision, and NumPy's do not."""
    return [
        function("take_number", "slot object type", "i64"),
        ("jeq", "type", id(float), "float"),
        ("jeq", "type", id(int), "int"),
        ("jne", "type", numpy.float64 if precision.is_double else numpy.float32, "decline"),
        ("load", "number", precision.scalar, "object", cpython.FLOAT_VALUE),
        ("jmp", "store"),
        ("label", "int"),
        ("add", "cell", "slot", at.CELL),
        ("call", "whole", "PyLong_AsLongLongAndOverflow", "object", "cell"),
        ("load", "overflow", "i32", "cell"),
        ("jnz", "overflow", "decline"),
        ("conv", "wide", "f64", "whole"),
        ("jmp", "round"),
        ("label", "float"),
        ("load", "wide", "f64", "object", cpython.FLOAT_VALUE),
        ("label", "round"),
        ("conv", "number", precision.scalar, "wide"),
        ("label", "store"),
        ("store", "number", precision.scalar, "slot", at.CELL),
        ("ret", 1),
        ("label", "decline"),
        ("ret", 0),
    ]


def _take_array(precision: Precision) -> list[Step]:
    return [
        function("take_array", "state slot array", "i64"),
        *loads(
            "array",
            data=ndarray.DATA,
            shape=ndarray.SHAPE,
            strides=ndarray.STRIDES,
            dtype=ndarray.DTYPE,
        ),
        *loads("slot", stride=at.WIDTH),
        ("eq", "truth", "stride", 1),
        (
            "select",
            "wanted",
            "truth",
            int.from_bytes(b"?|", "little"),
            ord(precision.letter) | ord("=") << 8,
        ),
        ("load", "letters", "u16", "dtype", ndarray.LETTER),
        ("jne", "letters", "wanted", "decline"),
        ("load", "rank", "u32", "array", ndarray.RANK),
        ("jz", "rank", "decline"),
        ("load", "flags", "u32", "array", ndarray.FLAGS),
        ("and", "flags", "flags", ndarray.CONTIGUOUS),
        ("jnz", "flags", "strided"),
        ("jne", "rank", 1, "decline"),
        *loads("strides", stride=0),
        ("label", "strided"),
        *stores("slot", {at.DATA: "data", at.STRIDE: "stride"}),
        *loads("state", model=at.MODEL),
        ("select", "model", "model", "model", "array"),
        ("load", "model_rank", "u32", "model", ndarray.RANK),
        ("jne", "rank", "model_rank", "decline"),
        *loads("model", model_shape=ndarray.SHAPE),
        ("mov", "length", 1),
        ("label", "dimension"),
        ("sub", "rank", "rank", 1),
        ("load", "extent", "i64", "shape", 0, "rank", 8),
        ("load", "model_extent", "i64", "model_shape", 0, "rank", 8),
        ("jne", "extent", "model_extent", "decline"),
        ("mul", "length", "length", "extent"),
        ("jnz", "rank", "dimension"),
        *stores("state", {at.MODEL: "model", at.LENGTH: "length"}),
        ("ret", 1),
        ("label", "decline"),
        ("ret", 0),
    ]


def _take_out() -> list[Step]:
    """The array must be contiguous, and each argument must be the same memory or none of it."""
    return [
        function("take_out", "state result array", "i64"),
        ("load", "flags", "u32", "array", ndarray.FLAGS),
        ("and", "flags", "flags", ndarray.CONTIGUOUS | ndarray.WRITEABLE),
        ("jne", "flags", ndarray.CONTIGUOUS | ndarray.WRITEABLE, "decline"),
        ("call", "taken", "take_array", "state", "result", "array"),
        ("jz", "taken", "decline"),
        *loads("result", start=at.DATA, step=at.STRIDE),
        *loads("state", length=at.LENGTH),
        ("mul", "stop", "length", "step"),
        ("add", "stop", "stop", "start"),
        ("sub", "steps", "length", 1),
        ("add", "slots", "state", at.SLOTS),
        *each_slot(
            "apart",
            "slots",
            "result",
            *loads("slot", first=at.DATA, stride=at.STRIDE, width=at.WIDTH),
            ("mul", "last", "steps", "stride"),
            ("add", "last", "last", "first"),
            ("min", "low", "first", "last"),
            ("max", "high", "first", "last"),
            ("add", "high", "high", "width"),
            ("jge", "low", "stop", "apart"),
            ("jle", "high", "start", "apart"),
            ("jne", "first", "start", "decline"),
            ("jne", "stride", "step", "decline"),
            ("jne", "width", "step", "decline"),
        ),
        *stores("state", {at.RESULT: "array"}),
        ("ret", 1),
        ("label", "decline"),
        ("ret", 0),
    ]
