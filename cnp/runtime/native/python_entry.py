"""The thunk that Python calls through the vectorcall slot. There is one for each signature."""

from __future__ import annotations

from cnp.codegen import context
from cnp.ir.nodes import Signature, Symbol
from cnp.ir.types import ARRAY, CONSTPTR, OBJECT, PTR, Type
from cnp.prelude import Final, cache
from cnp.runtime import values, vectorcall
from cnp.runtime.buffers import word_bytes
from cnp.runtime.function import Function
from cnp.runtime.module import Module
from cnp.runtime.native import boxing, contexts, cpython
from cnp.runtime.native.thunks import Ops, Thunks, call_python


@vectorcall.extend
class NativeFunction(Function):
    __slots__ = ("_keywords", "_thunks")

    def __init__(self, module: Module, symbol: Symbol, thunks: Thunks, code: int) -> None:
        self._module, self._symbol, self._thunks = module, symbol, thunks
        self._code, self._entry = code, thunks.address  # type: ignore[misc]


_CODE: Final = NativeFunction.__basicsize__ + vectorcall.CODE
_TABLE: Final = NativeFunction.__basicsize__ + vectorcall.TABLE

# With more parameters than this, unboxing is left to Python, to keep the entry's frame small.
_MOST_UNBOXED: Final = 64

_PARAMS: Final = [(name, "ptr") for name in ("self", "args", "count", "keywords")]
_NO_MEMORY: Final[Ops] = [("label", "no_memory", "cold"), ("call", "result", "PyErr_NoMemory")]


def entry(symbol: Symbol, nogil: bool, reaches_links: bool) -> Thunks:
    signature, libraries = symbol.signature, [contexts.routines()]
    unboxing: Ops = [("var", "words", "ptr"), ("jmp", "slow")]
    releasing: Ops = []
    if len(signature.params) <= _MOST_UNBOXED:
        unboxing, releasing = _unbox_arguments(symbol, libraries)
    ops: Ops = [
        ("func", "entry", _PARAMS, "ptr"),
        *contexts.find_thread(),
        ("mov", "packed", 0),
        *unboxing,
        ("label", "call"),
        *_call(signature, nogil, reaches_links),
        *releasing,
        ("jnz", "packed", "release_packed"),
        ("ret", "result"),
        ("label", "release_packed", "cold"),
        ("call", None, "Py_DecRef", "packed"),
        ("ret", "result"),
        ("label", "slow", "cold"),
        ("call", None, "PyErr_Clear"),
        call_python("packed", _pack, "OKKK", "self", "args", "count", "keywords"),
        ("mov", "result", 0),
        ("jz", "packed", "called"),
        ("load", "words", "ptr", "packed", cpython.TUPLE_ITEMS),
        ("add", "words", "words", cpython.BYTES_CONTENT),
        ("jmp", "call"),
        *_NO_MEMORY,
        ("ret", "result"),
    ]
    return Thunks(_stack_check(signature) + ops, *libraries)


def _stack_check(signature: Signature) -> Ops:
    """A function to go in front of an entry whose frame is too large to take on trust."""
    words = 2 * len(signature.params) + len(signature.results)
    if words <= 2 * _MOST_UNBOXED:
        return []
    return [
        ("func", "stack_check", _PARAMS, "ptr"),
        *contexts.find_thread(),
        ("alloca", "here", 8),
        ("sub", "deepest", "here", 16 * words),
        ("load", "limit", "ptr", "thread", contexts.STACK_LIMIT),
        ("jlt", "deepest", "limit", "overflow"),
        ("call", "result", "entry", *[name for name, _ in _PARAMS]),
        ("ret", "result"),
        *contexts.overflow(),
        ("ret", 0),
        *_NO_MEMORY,
        ("ret", "result"),
    ]


@cache
def raw_entry(instance_size: int, reaches_links: bool) -> int:
    """For `vectorcall.forward`: the instance's code word is the address of a NativeFunction."""
    ops: Ops = [
        ("func", "entry", _PARAMS, "ptr"),
        *contexts.find_thread(),
        ("load", "self", "ptr", "self", instance_size + vectorcall.CODE),
        ("call", "self", "Py_NewRef", "self"),
        ("alloca", "words", 24),
        ("and", "count", "count", cpython.COUNT_MASK),
        ("store", "args", "ptr", "words", 0),
        ("store", "count", "i64", "words", 8),
        ("store", "keywords", "ptr", "words", 16),
        *_call(Signature([PTR, PTR, PTR], [OBJECT]), False, reaches_links),
        ("call", None, "Py_DecRef", "self"),
        ("ret", "result"),
        *_NO_MEMORY,
        ("ret", "result"),
    ]
    return Thunks(ops, contexts.routines()).lasting().address


def _takes_buffer(type_: Type) -> bool:
    return type_.family == ARRAY or type_ is PTR or type_ is CONSTPTR


def _unbox_arguments(symbol: Symbol, libraries: list[Thunks]) -> tuple[Ops, Ops]:
    """The ops that fill `words` or jump to `slow`, and the ops that release their buffers."""
    params = symbol.signature.params
    views = sum(map(_takes_buffer, params))
    clearing: Ops = []
    releasing: Ops = []
    if views:
        from cnp.runtime.native import arrays

        libraries.append(arrays.routines())
        clearing, releasing = arrays.clear(views), arrays.release(views)
    ops: Ops = [
        *clearing,
        # One spare word, for the length of a buffer that is passed as a pointer.
        ("alloca", "words", 8 * len(values.flattened(params)) + 8),
        ("jnz", "keywords", "slow"),
        ("shl", "twice", "count", 1),  # drops the flag
        ("jne", "twice", 2 * len(params), "slow"),
    ]
    offset = view = 0
    for number, type_ in enumerate(params):
        ops.append(("load", "object", "ptr", "args", 8 * number))
        if _takes_buffer(type_):
            ops += arrays.unbox(type_, number in symbol.written, view, offset)
            view += 1
        else:
            ops += boxing.unbox(type_, offset)
        offset += 16 if type_.family == ARRAY else 8
    return ops, releasing


def _call(signature: Signature, nogil: bool, reaches_links: bool) -> Ops:
    """Calls the code of `self` with `words`. Ends at `called`, with a `result` that may be null."""
    params = [type_.held for type_ in values.flattened(signature.params)]
    args = [f"arg{number}" for number in range(len(params))]
    results = [f"result{number}" for number in range(len(signature.results))]
    types = [type_.name for type_ in params], [type_.held.name for type_ in signature.results]
    return [
        *(contexts.find_signal_alarm() if nogil else contexts.find_breaker()),
        *contexts.open_context(reaches_links),
        *[("call", "state", "PyEval_SaveThread")] * nogil,
        ("load", "code", "ptr", "self", _CODE),
        *boxing.load_words(args, params),
        ("enter", results, "context", "code", *types, *args),
        *[("call", None, "PyEval_RestoreThread", "state")] * nogil,
        *contexts.close_context(reaches_links),
        ("load", "site", "i64", "context", context.TRAP_SITE),
        ("jnz", "site", "trapped"),
        *_box_results(results, signature),
        ("label", "trapped", "cold"),
        ("call", None, "throw", "context"),
        ("mov", "result", 0),
        ("label", "boxed"),
        *contexts.load_objects(),
        ("jz", "owns", "called"),
        ("label", "release_owned", "cold"),
        *contexts.drop_objects(),
        ("label", "called"),
    ]


def _box_results(results: list[str], signature: Signature) -> Ops:
    if not signature.returns_tuple:
        if not results:
            return [("call", "result", "Py_NewRef", id(None)), ("jmp", "boxed")]
        return [*boxing.box("result", results[0], signature.results[0]), ("jmp", "boxed")]
    ops: Ops = [("call", "result", "PyTuple_New", len(results)), ("jz", "result", "boxed")]
    ops.append(("mov", "whole", "result"))
    for number, type_ in enumerate(signature.results):
        ops += boxing.box("item", results[number], type_)
        ops.append(("store", "item", "ptr", "result", cpython.TUPLE_ITEMS + 8 * number))
        ops.append(("select", "whole", "item", "whole", 0))
    return [
        *ops,
        ("jnz", "whole", "boxed"),
        ("label", "incomplete", "cold"),
        ("call", None, "Py_DecRef", "result"),
        ("mov", "result", 0),
        ("jmp", "boxed"),
    ]


def _pack(function: Function, vector: int, count: int, keywords: int) -> tuple[bytes, object]:
    """The entry's slow path: the words of a vectorcall's arguments, and what they point into."""
    given, named = vectorcall.arguments(vector, count & cpython.COUNT_MASK, keywords)
    if named and len(function._symbol.param_names) <= _MOST_UNBOXED:
        from cnp.runtime.native.keywords import accept

        accept(function, _TABLE, _MOST_UNBOXED)
    views: list[memoryview] = []
    try:
        words = values.to_arguments(function._symbol, given, named, views)
    except BaseException:
        for view in views:
            view.release()
        raise
    return word_bytes(words), views
