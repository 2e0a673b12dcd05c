"""What compiled code knows of NumPy. Its ABI fixes all of this (ndarraytypes.h)."""

from ctypes import POINTER, c_char_p, c_size_t, py_object

from cnp.prelude import Final, cache
from cnp.runtime.foreign import python_api
from cnp.runtime.native.cpython import HEADER

# PyArrayObject, and its flags.
DATA, RANK, SHAPE, STRIDES, DTYPE, FLAGS = (HEADER + n for n in (0, 8, 16, 24, 40, 48))
CONTIGUOUS: Final = 0x1
WRITEABLE: Final = 0x400
# Private to NumPy. Such an array, as from broadcast_arrays, exports a read-only buffer.
WARNS_ON_WRITE: Final = 1 << 31
# PyArray_Descr.
LETTER, BYTE_ORDER, TYPE_NUMBER = (HEADER + n for n in (9, 10, 12))


@cache
def api_function(number: int) -> int:
    """The address of the function at this place in the table of NumPy's C API."""
    import numpy

    table = python_api("PyCapsule_GetPointer", POINTER(c_size_t), py_object, c_char_p)
    capsule = numpy._core.multiarray._ARRAY_API  # type: ignore[attr-defined]
    address: int = table(capsule, None)[number]
    return address
