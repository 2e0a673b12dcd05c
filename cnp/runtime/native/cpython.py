"""What thunks know of CPython and the C library: their functions, and their objects' layout."""

import ctypes
import sys

from cnp.prelude import Final, cache
from cnp.runtime.buffers import Cell
from cnp.runtime.foreign import python_api

# Each function's result, then its parameters.
FUNCTIONS: Final = {
    "Py_DecRef": "void ptr",
    "Py_IsInitialized": "i32",
    "Py_NewRef": "ptr ptr",
    "PyBool_FromLong": "ptr i64",
    "PyBuffer_Release": "void ptr",
    "PyDict_New": "ptr",
    "PyErr_Clear": "void",
    "PyErr_Fetch": "void ptr ptr ptr",
    "PyErr_NoMemory": "ptr",
    "PyErr_Occurred": "ptr",
    "PyErr_Restore": "void ptr ptr ptr",
    "PyErr_SetObject": "void ptr ptr",
    "PyErr_SetString": "void ptr ptr",
    "PyErr_WriteUnraisable": "void ptr",
    "PyEval_RestoreThread": "void ptr",
    "PyEval_SaveThread": "ptr",
    "PyFloat_AsDouble": "f64 ptr",
    "PyFloat_FromDouble": "ptr f64",
    "PyGILState_Check": "i32",
    "PyGILState_Ensure": "i32",
    "PyGILState_GetThisThreadState": "ptr",
    "PyGILState_Release": "void i32",
    "PyLong_AsLongLong": "i64 ptr",
    "PyLong_AsUnsignedLongLong": "i64 ptr",
    "PyLong_FromLongLong": "ptr i64",
    "PyLong_FromUnsignedLongLong": "ptr i64",
    "PyObject_CallFunction": "ptr ptr ptr ...",
    "PyObject_GetBuffer": "i32 ptr ptr i32",
    "PyObject_Vectorcall": "ptr ptr ptr i64 ptr",
    "PyThread_get_thread_native_id": "i64",
    "PyTuple_New": "ptr i64",
    "clock_gettime": "i32 i32 ptr",
    "getpid": "i32",
    "malloc": "ptr i64",
    "memset": "ptr ptr i32 i64",
    "pause": "i32",
    "pthread_attr_destroy": "i32 ptr",
    "pthread_attr_getstack": "i32 ptr ptr ptr",
    "pthread_getattr_np": "i32 ptr ptr",
    "pthread_getspecific": "ptr i32",
    "pthread_rwlock_rdlock": "i32 ptr",
    "pthread_rwlock_trywrlock": "i32 ptr",
    "pthread_rwlock_unlock": "i32 ptr",
    "pthread_self": "ptr",
    "pthread_setspecific": "i32 i32 ptr",
    "strcmp": "i32 ptr ptr",
}

# Offsets in objects.
HEADER: Final = object.__basicsize__
TYPE: Final = HEADER - 8
SIZE: Final = HEADER  # of an int or a tuple
FLOAT_VALUE: Final = HEADER
CELL_CONTENT: Final = HEADER
INT_DIGITS: Final = HEADER + 8
TYPE_NAME: Final = HEADER + 8
TUPLE_ITEMS: Final = tuple.__basicsize__
BYTES_CONTENT: Final = bytes.__basicsize__ - 1

# From 3.12, an int's size is digits * 8 + (0 if positive, 1 if zero, 2 if negative).
INT_SIZE_IS_TAGGED: Final = sys.version_info >= (3, 12)
# The low byte of `eval_breaker`, which tells bytecode to handle signals or to give up the GIL. From
# 3.13 each thread state has one, and before that the interpreter (internal/pycore_interp.h).
BREAKER_IS_PER_THREAD: Final = sys.version_info >= (3, 13)
BREAKER: Final = 24 if BREAKER_IS_PER_THREAD else 368 if sys.version_info >= (3, 12) else 100
# A vectorcall's count has a flag in its top bit.
COUNT_MASK: Final = (1 << 63) - 1

_add_reference = python_api("Py_IncRef", None, ctypes.py_object)
INTERPRETER: Final[int] = python_api("PyInterpreterState_Get", ctypes.c_size_t)()


def immortal(thing: object) -> int:
    """The address of an object, which now outlives even the interpreter's shutdown."""
    _add_reference(thing)
    return id(thing)


@cache
def text(string: str) -> int:
    """The address of a lasting C string."""
    return immortal(string.encode()) + BYTES_CONTENT


def zeroed(size: int) -> int:
    """The address of lasting memory."""
    cell = Cell(bytes(size))
    immortal(cell)
    return cell.address
