"""Opens and closes the context of a call, and has the routines that work on one.

An exception waits in a context as the three words of PyErr_Fetch. A function that C calls back
leaves its own with the thread's innermost context. While Python code runs there is none, because
greenlets move stacks about; the exception then waits in a stand-in until that code returns.
"""

from __future__ import annotations

import ctypes

from cnp.codegen import context
from cnp.ir import ops
from cnp.ir.limits import MAX_FRAME_BYTES, MAX_SIGNATURE_BYTES
from cnp.ir.nodes import PRESERVING
from cnp.prelude import Any, Final, cache
from cnp.runtime import interrupts
from cnp.runtime.module import Module
from cnp.runtime.native import cpython, system
from cnp.runtime.native.thunks import Ops, Thunks, call_python, copy

# The entry's own fields of a context. PENDING is the waiting exception's type.
PENDING_VALUE: Final = context.SIZE
PENDING_TRACEBACK: Final = context.SIZE + 8
EPOCH: Final = context.SIZE + 16  # see cnp.runtime.interrupts
# The objects that callees returned. The recent ones are a stack, which spills into a dict.
EARLIER: Final = context.SIZE + 24  # see cnp.runtime.objects; null until it is needed
RECENT_COUNT: Final = context.SIZE + 32
RECENT: Final = context.SIZE + 40
MOST_RECENT: Final = 32
CONTEXT_BYTES: Final = RECENT + 8 * MOST_RECENT

# A thread's record.
STACK_LIMIT: Final = 0
INNERMOST: Final = 8
COUNTDOWN: Final = 16
NEXT_SIGNAL_CHECK: Final = 24
PYTHON_DEPTH: Final = 32  # how many calls are waiting for Python code
SIGNAL_ALARM: Final = 40  # a PYTHON_ALARM for calls without the GIL: only the main thread's rings
STAND_IN: Final = 48
TRANSFER: Final = STAND_IN + RECENT

FULL_COUNTDOWN: Final = 0xFFFF

# Foreign code and Python, called from the deepest frame, get a quarter of the stack up to this.
_RESERVED_STACK: Final = 256 << 10
_ASSUMED_STACK: Final = 1 << 20
# Taking the GIL can mean a wait of 5 ms, so code that runs without it does so only this often.
_SIGNAL_CHECK_NS: Final = 25_000_000

THREAD_KEY: Final = system.thread_key()
# A call that can reach a link holds this for reading. See `links_are_idle`.
_LINKS_LOCK: Final = cpython.zeroed(system.PTHREAD_OBJECT_BYTES)
cpython.immortal((interrupts.EPOCH, interrupts.ENDED))
_PRESENT_EPOCH: Final = interrupts.EPOCH.address
SILENT_ALARM: Final = cpython.text("")
_RINGING_ALARM: Final = cpython.text("!")


def find_thread() -> Ops:
    """Sets `thread`, or jumps to `no_memory`."""
    return [
        ("call", "thread", "pthread_getspecific", THREAD_KEY),
        ("jnz", "thread", "attached"),
        ("label", "attach", "cold"),
        ("call", "thread", "attach"),
        ("jz", "thread", "no_memory"),
        ("label", "attached"),
    ]


def find_breaker() -> Ops:
    """Sets `alarm`, on a thread that Python knows."""
    if not cpython.BREAKER_IS_PER_THREAD:
        return [("mov", "alarm", cpython.INTERPRETER + cpython.BREAKER)]
    return [
        ("call", "own_state", "PyGILState_GetThisThreadState"),
        ("add", "alarm", "own_state", cpython.BREAKER),
        ("select", "alarm", "own_state", "alarm", SILENT_ALARM),
    ]


def find_signal_alarm() -> Ops:
    """Sets `alarm`, for a call that may not hold the GIL."""
    return [("load", "alarm", "ptr", "thread", SIGNAL_ALARM)]


def _note_epoch() -> Ops:
    return [
        ("load", "epoch", "i64", _PRESENT_EPOCH),
        ("store", "epoch", "i64", "context", EPOCH),
        *_watch_epoch(),
    ]


def _watch_epoch() -> Ops:
    return [
        ("and", "ended", "epoch", interrupts.RING - 1),
        ("add", "ended", "ended", interrupts.ENDED.address),
        ("store", "ended", "ptr", "context", context.CANCEL_ALARM),
    ]


def _if_main_thread(label: str) -> Ops:
    """Only the main thread runs signal handlers."""
    return [
        ("call", "id", "PyThread_get_thread_native_id"),
        ("var", "main_id", "i64"),
        ("call", "main_id", "getpid"),
        ("jeq", "id", "main_id", label),
    ]


def open_context(reaches_links: bool) -> Ops:
    """Takes `alarm`, and sets `context` and `outer`."""
    return [
        *[("call", None, "pthread_rwlock_rdlock", _LINKS_LOCK)] * reaches_links,
        ("alloca", "context", CONTEXT_BYTES),
        *copy("thread", STACK_LIMIT, "context", context.STACK_LIMIT),
        *copy("thread", COUNTDOWN, "context", context.COUNTDOWN),
        *_note_epoch(),
        ("store", "alarm", "ptr", "context", context.PYTHON_ALARM),
        ("add", "transfer", "thread", TRANSFER),
        ("store", "transfer", "ptr", "context", context.TRANSFER),
        ("store", routines().address, "ptr", "context", context.POLL),
        ("store", 0, "ptr", "context", context.PENDING),
        ("store", 0, "i64", "context", context.TRAP_SITE),
        ("store", 0, "ptr", "context", EARLIER),
        ("store", 0, "i64", "context", RECENT_COUNT),
        ("load", "outer", "ptr", "thread", INNERMOST),
        ("store", "context", "ptr", "thread", INNERMOST),
    ]


def close_context(reaches_links: bool) -> Ops:
    return [
        ("store", "outer", "ptr", "thread", INNERMOST),
        *copy("context", context.COUNTDOWN, "thread", COUNTDOWN),
        *[("call", None, "pthread_rwlock_unlock", _LINKS_LOCK)] * reaches_links,
    ]


def load_objects() -> Ops:
    """Sets `owns`, which is not zero if `drop_objects` has anything to do."""
    return [
        ("load", "earlier", "ptr", "context", EARLIER),
        ("load", "recent", "i64", "context", RECENT_COUNT),
        ("or", "owns", "earlier", "recent"),
    ]


def drop_objects() -> Ops:
    return [
        ("call", None, "Py_DecRef", "earlier"),
        ("label", "drop"),
        ("jz", "recent", "dropped"),
        ("sub", "recent", "recent", 1),
        ("load", "dropping", "ptr", "context", RECENT, "recent", 8),
        ("call", None, "Py_DecRef", "dropping"),
        ("jmp", "drop"),
        ("label", "dropped"),
    ]


def overflow() -> Ops:
    """The label `overflow`, which sets a RecursionError."""
    from cnp.runtime.traps import STACK_IS_FULL

    message = cpython.text(STACK_IS_FULL)
    return [
        ("label", "overflow", "cold"),
        ("call", None, "PyErr_SetString", id(RecursionError), message),
    ]


def _count_python(step: int) -> Ops:
    return [
        ("load", "depth", "i64", "thread", PYTHON_DEPTH),
        ("add", "depth", "depth", step),
        ("store", "depth", "i64", "thread", PYTHON_DEPTH),
    ]


def take_gil() -> Ops:
    """Sets `gil`. A thread that outlives Python waits here for the process to end."""
    return [
        ("call", "python_runs", "Py_IsInitialized"),
        ("jnz", "python_runs", "take_gil"),
        ("label", "python_ends", "cold"),
        ("call", "own_state", "PyGILState_GetThisThreadState"),
        ("jnz", "own_state", "take_gil"),
        ("call", None, "pause"),
        ("jmp", "python_ends"),
        ("label", "take_gil"),
        ("call", "gil", "PyGILState_Ensure"),
    ]


def enter_python() -> Ops:
    """Lets a routine that compiled code called run Python code, until `leave_python`."""
    return [
        *take_gil(),
        ("load", "thread", "ptr", "context", context.TRANSFER),
        ("sub", "thread", "thread", TRANSFER),
        ("store", 0, "ptr", "thread", INNERMOST),
        *_count_python(1),
    ]


def leave_python() -> Ops:
    """From `done`, goes to `finish`. At `failed` an error is set, and the call unwinds."""
    resuming: Ops = [
        *_count_python(-1),
        ("store", "context", "ptr", "thread", INNERMOST),
        ("call", None, "PyGILState_Release", "gil"),
    ]
    return [
        ("label", "done"),
        ("load", "waiting", "ptr", "thread", STAND_IN + context.PENDING),
        ("jnz", "waiting", "failed"),
        *resuming,
        ("jmp", "finish"),
        ("label", "failed", "cold"),
        ("call", None, "catch_all", "context", "thread"),
        *resuming,
        ("label", "unwind", "cold"),
        ("store", ops.PENDING, "i64", "context", context.TRAP_SITE),
        ("unwind",),
    ]


def _poll() -> Ops:
    return [
        ("func", "poll", [], None),
        ("context", "context"),
        ("load", "pending", "ptr", "context", context.PENDING),
        ("jnz", "pending", "unwind"),
        ("call", "holds_gil", "PyGILState_Check"),
        # While Python shuts down, that says yes to any thread, and there is no GIL to be had.
        ("call", "running", "Py_IsInitialized"),
        ("jz", "running", "finish"),
        ("jz", "holds_gil", "quiet"),
        *find_breaker(),
        ("load", "rings", "u8", "alarm"),
        ("jnz", "rings", "python"),
        ("label", "quiet"),
        ("load", "epoch", "i64", _PRESENT_EPOCH),
        ("load", "seen", "i64", "context", EPOCH),
        ("jne", "epoch", "seen", "cancelled"),
        ("alloca", "time", 16),
        ("call", None, "clock_gettime", system.CLOCK_MONOTONIC, "time"),
        ("load", "now", "i64", "time"),
        ("load", "nanoseconds", "i64", "time", 8),
        ("mul", "now", "now", 1_000_000_000),
        ("add", "now", "now", "nanoseconds"),
        ("call", "thread", "pthread_getspecific", THREAD_KEY),
        ("load", "due", "i64", "thread", NEXT_SIGNAL_CHECK),
        ("jlt", "now", "due", "finish"),
        ("add", "due", "now", _SIGNAL_CHECK_NS),
        ("store", "due", "i64", "thread", NEXT_SIGNAL_CHECK),
        # The alarm only hastens this, so nothing hangs if a later CPython keeps it elsewhere.
        ("jnz", "holds_gil", "python"),
        *_if_main_thread("python"),
        ("label", "finish"),
        ("ret",),
        # A thread that C made must not wait for the GIL, whose holder may be waiting for it.
        ("label", "cancelled"),
        *_watch_epoch(),
        ("call", "state", "PyGILState_GetThisThreadState"),
        ("jz", "state", "finish"),
        ("label", "python"),
        *enter_python(),
        ("load", "seen", "i64", "context", EPOCH),
        *_note_epoch(),
        call_python("none", interrupts.poll, "K", "seen"),
        ("jz", "none", "failed"),
        ("call", None, "Py_DecRef", "none"),
        *leave_python(),
    ]


def _attach() -> Ops:
    """Makes this thread's record."""
    return [
        ("func", "attach", [], "ptr"),
        ("call", "thread", "malloc", TRANSFER + MAX_SIGNATURE_BYTES),
        ("jz", "thread", "return"),
        ("call", None, "memset", "thread", 0, TRANSFER),
        ("alloca", "attributes", system.PTHREAD_OBJECT_BYTES),
        ("sub", "limit", "attributes", _ASSUMED_STACK),
        ("call", "self", "pthread_self"),
        ("call", "unknown", "pthread_getattr_np", "self", "attributes"),
        ("jnz", "unknown", "fill"),
        ("alloca", "bottom", 8),
        ("alloca", "size", 8),
        ("call", None, "pthread_attr_getstack", "attributes", "bottom", "size"),
        ("call", None, "pthread_attr_destroy", "attributes"),
        ("load", "bottom", "ptr", "bottom"),
        ("load", "size", "i64", "size"),
        ("shr", "reserved", "size", 2),
        ("min", "reserved", "reserved", _RESERVED_STACK),
        ("add", "limit", "bottom", "reserved"),
        # Without this, runaway recursion under `ulimit -s unlimited` would take all of memory.
        ("sub", "deepest", "attributes", MAX_FRAME_BYTES + _ASSUMED_STACK),
        ("max", "limit", "limit", "deepest"),
        ("label", "fill"),
        ("store", "limit", "ptr", "thread", STACK_LIMIT),
        ("store", FULL_COUNTDOWN, "i64", "thread", COUNTDOWN),
        *find_breaker(),
        *_if_main_thread("listen"),
        ("mov", "alarm", SILENT_ALARM),
        ("label", "listen"),
        ("store", "alarm", "ptr", "thread", SIGNAL_ALARM),
        ("call", None, "pthread_setspecific", THREAD_KEY, "thread"),
        ("label", "return"),
        ("ret", "thread"),
    ]


def _trap_exception(site: int, module: Module) -> BaseException:
    from cnp.runtime.traps import trap_exception

    return trap_exception(site, module)


def _exceptions() -> Ops:
    return [
        # Moves Python's error into a context. With none, or one that has an error, reports it.
        ("func", "catch", [("context", "ptr")], None),
        ("jz", "context", "unraisable"),
        ("load", "pending", "ptr", "context", context.PENDING),
        ("jnz", "pending", "unraisable"),
        ("add", "type", "context", context.PENDING),
        ("add", "value", "context", PENDING_VALUE),
        ("add", "traceback", "context", PENDING_TRACEBACK),
        ("call", None, "PyErr_Fetch", "type", "value", "traceback"),
        ("store", _RINGING_ALARM, "ptr", "context", context.PYTHON_ALARM),
        ("ret",),
        ("label", "unraisable"),
        ("call", None, "PyErr_WriteUnraisable", 0),
        ("ret",),
        # After Python code: catches its error, and the one that waits in the stand-in.
        ("func", "catch_all", [("context", "ptr"), ("thread", "ptr")], None),
        ("call", "error", "PyErr_Occurred"),
        ("jz", "error", "stand_in"),
        ("call", None, "catch", "context"),
        ("label", "stand_in"),
        ("add", "stand_in", "thread", STAND_IN),
        ("load", "pending", "ptr", "stand_in", context.PENDING),
        ("jz", "pending", "return"),
        ("call", None, "throw", "stand_in"),
        ("store", 0, "ptr", "stand_in", context.PENDING),
        ("call", None, "catch", "context"),
        ("label", "return"),
        # Sets Python's error from a context that trapped.
        ("func", "throw", [("context", "ptr")], None),
        ("load", "type", "ptr", "context", context.PENDING),
        ("jz", "type", "trap"),
        ("load", "value", "ptr", "context", PENDING_VALUE),
        ("load", "traceback", "ptr", "context", PENDING_TRACEBACK),
        ("call", None, "PyErr_Restore", "type", "value", "traceback"),
        ("ret",),
        ("label", "trap"),
        ("load", "site", "i64", "context", context.TRAP_SITE),
        ("load", "module", "ptr", "context", context.TRAP_PROGRAM),
        call_python("value", _trap_exception, "KO", "site", "module"),
        ("jz", "value", "return"),
        ("load", "type", "ptr", "value", cpython.TYPE),
        ("call", None, "PyErr_SetObject", "type", "value"),
        ("call", None, "Py_DecRef", "value"),
        ("label", "return"),
        ("ret",),
    ]


@cache
def routines() -> Thunks:
    return Thunks(_poll() + _attach() + _exceptions(), convention=PRESERVING).lasting()


@cache
def _idle_test() -> Any:
    thunks = Thunks(
        [
            ("func", "idle", [], "bool"),
            ("call", "busy", "pthread_rwlock_trywrlock", _LINKS_LOCK),
            ("jnz", "busy", "busy"),
            ("call", None, "pthread_rwlock_unlock", _LINKS_LOCK),
            ("ret", 1),
            ("label", "busy"),
            ("ret", 0),
        ]
    )
    return ctypes.PYFUNCTYPE(ctypes.c_bool)(thunks.lasting().address)


def links_are_idle() -> bool:
    """Whether every call that could have followed a link's earlier target has ended."""
    return bool(_idle_test()())
