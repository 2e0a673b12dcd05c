"""Thunks that let compiled code call Python, or C that works with Python's objects.

An adapter is called as a link is, and serves every callee of its signature. It finds its callee
in the record: a callable or a C address, and then the symbol that is being called.
"""

from __future__ import annotations

from functools import lru_cache

from cnp.codegen import context
from cnp.ir.nodes import PRIVATE, Signature, Symbol
from cnp.ir.types import OBJECT, Type
from cnp.prelude import Final, cache
from cnp.runtime import foreign, objects, values
from cnp.runtime.buffers import word_bytes
from cnp.runtime.native import boxing, contexts, cpython
from cnp.runtime.native.thunks import CACHED_SIGNATURES, Ops, Thunks, call_python

_CALLEE: Final = 8
_SYMBOL: Final = 16


def for_python(signature: Signature) -> Thunks:
    params = tuple(values.flattened(signature.params))
    return _for_python(params, tuple(signature.results), signature.returns_tuple)


def for_c(signature: Signature, extra: list[Type]) -> Thunks:
    """`extra` has the types of the variadic arguments."""
    params = tuple(values.flattened(signature.params))
    needs_gil = foreign.has_objects(signature)
    more = tuple(extra) if signature.variadic else None
    return _for_c(params, more, tuple(signature.results), needs_gil)


def _start(params: tuple[Type, ...], results: tuple[Type, ...]) -> Ops:
    pairs = [(f"arg{number}", type_.held.name) for number, type_ in enumerate(params)]
    return [
        ("func", "adapter", pairs, [type_.held.name for type_ in results]),
        ("context", "context"),
        ("load", "record", "ptr", "context", context.RECORD),
        ("load", "callee", "ptr", "record", _CALLEE),
    ]


def _finish(results: list[str]) -> Ops:
    """Returns, by way of a poll if an alarm rings: the callee was slow, or a callback failed."""
    return [
        ("label", "finish"),
        ("load", "python_alarm", "ptr", "context", context.PYTHON_ALARM),
        ("load", "cancel_alarm", "ptr", "context", context.CANCEL_ALARM),
        ("load", "python_alarm", "u8", "python_alarm"),
        ("load", "cancel_alarm", "u8", "cancel_alarm"),
        ("or", "rings", "python_alarm", "cancel_alarm"),
        ("jz", "rings", "return"),
        ("label", "poll", "cold"),
        ("call", None, "poll"),
        ("label", "return"),
        ("ret", *results),
    ]


def _build(ops: Ops) -> Thunks:
    return Thunks(ops, contexts.routines(), _routines(), convention=PRIVATE)


@lru_cache(CACHED_SIGNATURES)
def _for_python(params: tuple[Type, ...], results: tuple[Type, ...], as_tuple: bool) -> Thunks:
    ops = _start(params, results) + [
        *contexts.enter_python(),
        # The program has not checked the stack if it came here by a tail call.
        ("alloca", "args", 8 * len(params)),
        ("load", "limit", "ptr", "context", context.STACK_LIMIT),
        ("jltu", "args", "limit", "overflow"),
        ("mov", "object", 1),
    ]
    for number, type_ in enumerate(params):
        ops += boxing.box("item", f"arg{number}", type_)
        ops.append(("store", "item", "ptr", "args", 8 * number))
        ops.append(("select", "object", "item", "object", 0))
    ops.append(("jz", "object", "called"))
    ops.append(("call", "object", "PyObject_Vectorcall", "callee", "args", len(params), 0))
    ops.append(("label", "called"))
    for number in range(len(params)):
        ops += [("load", "item", "ptr", "args", 8 * number), ("call", None, "Py_DecRef", "item")]
    names = [f"result{number}" for number in range(len(results))]
    return _build(
        [
            *ops,
            ("jz", "object", "failed"),
            ("alloca", "words", 8),
            *_unbox_result(results, as_tuple),
            ("mov", "packed", 0),
            ("label", "load"),
            *boxing.load_words(names, list(results)),
            ("call", None, "Py_DecRef", "object"),
            ("jz", "packed", "done"),
            ("call", None, "Py_DecRef", "packed"),
            *contexts.leave_python(),
            *_finish(names),
            ("label", "slow", "cold"),
            ("call", None, "PyErr_Clear"),
            ("load", "symbol", "ptr", "record", _SYMBOL),
            ("call", "owned", "owned_objects", "context"),
            call_python("packed", _pack, "OOO", "symbol", "object", "owned"),
            ("add", "words", "packed", cpython.BYTES_CONTENT),
            ("jnz", "packed", "load"),
            ("label", "refused", "cold"),
            ("call", None, "Py_DecRef", "object"),
            ("jmp", "failed"),
            *contexts.overflow(),
            ("jmp", "failed"),
        ]
    )


def _unbox_result(results: tuple[Type, ...], as_tuple: bool) -> Ops:
    if not results:
        return []
    if as_tuple:
        return [("jmp", "slow")]
    keeping: Ops = [("call", "kept", "keep", "context", "object"), ("jz", "kept", "refused")]
    return keeping * (results[0] is OBJECT) + boxing.unbox(results[0], 0)


def _pack(symbol: Symbol, returned: object, owned: objects.Owned) -> bytes:
    return word_bytes(values.to_results(returned, symbol.signature, symbol.name, owned))


@lru_cache(CACHED_SIGNATURES)
def _for_c(
    params: tuple[Type, ...],
    extra: tuple[Type, ...] | None,
    results: tuple[Type, ...],
    needs_gil: bool,
) -> Thunks:
    every = params + (extra or ())
    types = [type_.name for type_ in params] + ["..."] * (extra is not None)
    names = ["result"] * len(results)
    args = [f"arg{number}" for number in range(len(every))]
    call = ("calli", names, "callee", types, [type_.name for type_ in results], *args)
    if not needs_gil:
        return _build([*_start(every, results), call, *_finish(names)])
    keeping: Ops = [
        ("jz", "result", "done"),
        ("call", "kept", "keep", "context", "result"),
        ("call", None, "Py_DecRef", "result"),
        ("jz", "kept", "failed"),
    ]
    return _build(
        [
            *_start(every, results),
            *contexts.enter_python(),
            call,
            ("call", "error", "PyErr_Occurred"),
            ("jnz", "error", "failed"),
            *keeping * (OBJECT in results),
            *contexts.leave_python(),
            *_finish(names),
        ]
    )


@cache
def release() -> int:
    """The function that the op `release` becomes."""
    ops: Ops = [
        ("func", "release", [("address", "ptr")], None),
        ("context", "context"),
        *contexts.load_objects(),
        ("select", "owns", "address", "owns", 0),
        ("jnz", "owns", "python"),
        ("ret",),
        ("label", "python"),
        *contexts.enter_python(),
        ("mov", "index", "recent"),
        ("label", "search"),
        ("jz", "index", "earlier"),
        ("sub", "index", "index", 1),
        ("load", "object", "ptr", "context", contexts.RECENT, "index", 8),
        ("jne", "object", "address", "search"),
        ("sub", "recent", "recent", 1),
        ("store", "recent", "i64", "context", contexts.RECENT_COUNT),
        ("load", "last", "ptr", "context", contexts.RECENT, "recent", 8),
        ("store", "last", "ptr", "context", contexts.RECENT, "index", 8),
        ("call", None, "Py_DecRef", "object"),
        ("jmp", "done"),
        ("label", "earlier"),
        ("jz", "earlier", "done"),
        ("call", "key", "PyLong_FromLongLong", "address"),
        ("jz", "key", "failed"),
        ("call", "survived", "apply", cpython.immortal(objects.release), "earlier", "key"),
        ("call", None, "Py_DecRef", "key"),
        ("jz", "survived", "failed"),
        *contexts.leave_python(),
        ("label", "finish"),
        ("ret",),
    ]
    return _build(ops).lasting().address


@cache
def _routines() -> Thunks:
    """Each returns null if it fails."""
    ops: Ops = [
        ("func", "owned_objects", [("context", "ptr")], "ptr"),
        ("load", "owned", "ptr", "context", contexts.EARLIER),
        ("jnz", "owned", "return"),
        ("call", "owned", "PyDict_New"),
        ("store", "owned", "ptr", "context", contexts.EARLIER),
        ("label", "return"),
        ("ret", "owned"),
        ("func", "keep", [("context", "ptr"), ("object", "ptr")], "ptr"),
        ("load", "recent", "i64", "context", contexts.RECENT_COUNT),
        ("jlt", "recent", contexts.MOST_RECENT, "push"),
        ("call", "owned", "owned_objects", "context"),
        ("jz", "owned", "failed"),
        ("label", "spill"),
        ("sub", "recent", "recent", 1),
        ("load", "spilled", "ptr", "context", contexts.RECENT, "recent", 8),
        ("call", "kept", "apply", cpython.immortal(objects.keep), "owned", "spilled"),
        ("jz", "kept", "failed"),
        ("store", "recent", "i64", "context", contexts.RECENT_COUNT),
        ("call", None, "Py_DecRef", "spilled"),
        ("jnz", "recent", "spill"),
        ("label", "push"),
        ("store", "object", "ptr", "context", contexts.RECENT, "recent", 8),
        ("add", "recent", "recent", 1),
        ("store", "recent", "i64", "context", contexts.RECENT_COUNT),
        ("call", "object", "Py_NewRef", "object"),
        ("ret", "object"),
        ("label", "failed"),
        ("ret", 0),
        ("func", "apply", [("function", "ptr"), ("first", "ptr"), ("second", "ptr")], "ptr"),
        ("alloca", "args", 16),
        ("store", "first", "ptr", "args", 0),
        ("store", "second", "ptr", "args", 8),
        ("call", "none", "PyObject_Vectorcall", "function", "args", 2, 0),
        ("call", None, "Py_DecRef", "none"),
        ("ret", "none"),
    ]
    return Thunks(ops).lasting()
