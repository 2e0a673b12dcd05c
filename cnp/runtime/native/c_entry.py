"""The thunk that C calls. There is one for each function whose C pointer is asked for.

A trap cannot unwind through the C frames above it. The thunk returns NaN or zero, and leaves the
exception with the enclosing call, which raises it when C returns.
"""

import math

from cnp.codegen import context
from cnp.ir.nodes import Signature
from cnp.ir.types import BOOL, FLOAT, INTEGER, OBJECT
from cnp.prelude import cache
from cnp.runtime.native import contexts
from cnp.runtime.native.thunks import Ops, Thunks
from cnp.runtime.values import flattened


def entry(signature: Signature, record: int, reaches_links: bool) -> Thunks:
    """`record` is the address of the callee's record, as for a LINKED call."""
    types = flattened(signature.params)
    args = [f"arg{number}" for number in range(len(types))]
    # C leaves the upper bits of a narrow argument undefined; `enter` wraps it to its type.
    whole = ["i64" if type_.family == INTEGER else type_.name for type_ in types]
    declared = [type_.name for type_ in types]
    result_types = [type_.held.name for type_ in signature.results]
    results = ["result"] * len(result_types)
    nothing = [math.nan if type_.family == FLOAT else 0 for type_ in signature.results]
    returns_object = OBJECT in signature.results
    ops: Ops = [
        ("func", "entry", list(zip(args, whole, strict=True)), result_types),
        *[("and", arg, arg, 0xFF) for arg, type_ in zip(args, types, strict=True) if type_ is BOOL],
        *contexts.find_thread(),
        *contexts.find_signal_alarm(),
        ("load", "enclosing", "ptr", "thread", contexts.INNERMOST),
        ("jnz", "enclosing", "enclosed"),
        ("load", "depth", "i64", "thread", contexts.PYTHON_DEPTH),
        ("jz", "depth", "outermost"),
        ("add", "enclosing", "thread", contexts.STAND_IN),
        # After one trap, the rest of a sort or an integration is over quickly.
        ("label", "enclosed"),
        ("load", "pending", "ptr", "enclosing", context.PENDING),
        ("jz", "pending", "call"),
        ("jmp", "failed"),
        # Here Ctrl-C could only be reported, so a short call leaves it for Python to raise later.
        ("label", "outermost"),
        ("store", contexts.FULL_COUNTDOWN, "i64", "thread", contexts.COUNTDOWN),
        ("mov", "alarm", contexts.SILENT_ALARM),
        ("label", "call"),
        *contexts.open_context(reaches_links),
        ("store", record, "ptr", "context", context.RECORD),
        ("load", "code", "ptr", record),
        ("enter", results, "context", "code", declared, result_types, *args),
        *contexts.close_context(reaches_links),
        ("load", "site", "i64", "context", context.TRAP_SITE),
        *contexts.load_objects(),
        ("or", "unfinished", "site", "owns"),
        ("jmp", "finish") if returns_object else ("jnz", "unfinished", "finish"),
        ("label", "return"),
        ("ret", *results),
        ("label", "finish", "cold"),
        ("call", None, "finish", "context", "enclosing", "result" if returns_object else 0),
        ("jz", "site", "return"),
        ("label", "failed", "cold"),
        ("ret", *nothing),
        ("label", "no_memory", "cold"),
        ("call", None, "report_no_memory"),
        ("jmp", "failed"),
    ]
    return Thunks(ops, contexts.routines(), _routines())


@cache
def _routines() -> Thunks:
    ops: Ops = [
        ("func", "finish", [("context", "ptr"), ("enclosing", "ptr"), ("object", "ptr")], None),
        *contexts.take_gil(),
        ("load", "site", "i64", "context", context.TRAP_SITE),
        ("jz", "site", "returned"),
        ("call", None, "throw", "context"),
        ("call", None, "catch", "enclosing"),
        ("jmp", "release"),
        ("label", "returned"),
        ("jz", "object", "release"),
        ("call", None, "Py_NewRef", "object"),
        ("label", "release"),
        *contexts.load_objects(),
        *contexts.drop_objects(),
        ("call", None, "PyGILState_Release", "gil"),
        ("func", "report_no_memory", [], None),
        *contexts.take_gil(),
        ("call", None, "PyErr_NoMemory"),
        ("call", None, "catch", 0),
        ("call", None, "PyGILState_Release", "gil"),
    ]
    return Thunks(ops, contexts.routines()).lasting()
