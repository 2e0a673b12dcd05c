"""Calls that need NumPy to convert, broadcast and cut up their operands."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Final, SupportsFloat

import numpy as np

from cnp.frontends.formula.driver import layout as at
from cnp.frontends.formula.graph import is_truth
from cnp.frontends.formula.kernel import Plan
from cnp.frontends.formula.precision import DOUBLE, SINGLE, Precision
from cnp.frontends.formula.threads import Worker, share
from cnp.runtime.function import Function
from cnp.runtime.native.cpython import TUPLE_ITEMS
from cnp.runtime.vectorcall import call_raw

_WALK: Any = [
    *("external_loop", "buffered", "grow_inner", "ranged", "delay_bufalloc"),
    *("zerosize_ok", "copy_if_overlap"),
]
_READ: Any = ["readonly", "overlap_assume_elementwise"]
_WRITE: Any = ["writeonly", "overlap_assume_elementwise", "allocate", "no_broadcast", "no_subtype"]
_SMALL: Final = 1 << 12


def evaluate(
    plan: Plan,
    names: list[str],
    args: tuple[Any, ...],
    out: Any,
    kernel_for: Callable[[Precision, int], Function],
    threads: int | None,
) -> object:
    """`kernel_for` gives the kernel for a precision and a number of elements."""
    arrays = list(map(_converted, names, args))
    dtype = np.result_type(*arrays, 1.0)
    precision = DOUBLE if dtype.itemsize == 8 else SINGLE
    masked = list(filter(_is_masked, args))
    if out is None and not masked and dtype.char == precision.letter and _are_alike(arrays):
        plain = [np.ascontiguousarray(x, dtype) if _shape(x) else float(x) for x in arrays]
        return call_raw(kernel_for(precision, 0), tuple(plain), {})
    outs = _outs(plan, out)
    with _walk(plan, arrays, outs, np.dtype(precision.letter)) as walk:
        made = walk.operands[len(arrays) :]
        kernel = kernel_for(precision, walk.itersize)
        if walk.itersize >= plan.large:
            with ExitStack() as closing:
                share(lambda: _worker(walk, kernel, closing), walk.itersize, plan.size, threads)
        elif walk.itersize:
            walk.reset()
            _run(walk, kernel)
    results = [
        _finished(new, dtype, masked) if given is None else _with_mask(given, masked)
        for new, given in zip(made, outs, strict=True)
    ]
    return tuple(results) if plan.gives_tuple else results[0]


def _shape(operand: Any) -> tuple[int, ...]:
    return () if type(operand) is float else operand.shape


def _are_alike(arrays: list[Any]) -> bool:
    """Whether copies would suit the driver, and be quicker to make than an iterator."""
    shapes = set(map(_shape, arrays)) - {()}
    # The iterator gives a result in Fortran order where NumPy would.
    in_c_order = not any(each.flags.fnc for each in arrays if _shape(each))
    return len(shapes) == 1 and math.prod(*shapes) <= _SMALL and in_c_order


def _walk(plan: Plan, arrays: list[Any], outs: list[Any], working: Any) -> Any:
    """An iterator over one-dimensional pieces of all the operands, in the kernel's types."""
    return np.nditer(
        [np.array(each, working) if type(each) is float else each for each in arrays] + outs,
        _WALK,
        [_READ] * len(arrays) + [_WRITE] * len(outs),
        [working] * len(arrays) + [bool if is_truth(each) else working for each in plan.results],
        casting="same_kind",
    )


def _converted(name: str, arg: object) -> Any:
    """An array, or a Python number, which has no say in the precision."""
    if type(arg) in (float, int, bool):
        return float(arg)  # type: ignore[arg-type]
    array = np.asarray(arg)
    if array.dtype.kind == "O" and not array.ndim and isinstance(arg, SupportsFloat):
        return float(arg)
    if array.dtype.kind not in "biuf" or array.dtype.itemsize > 8:
        found = array.dtype if array.ndim or array.dtype.kind == "f" else type(arg).__name__
        raise TypeError(f"argument {name!r} must hold real numbers of up to 64 bits, not {found}")
    return array


def _outs(plan: Plan, out: Any) -> list[Any]:
    count = len(plan.results)
    if out is None:
        return [None] * count
    rows = plan.gives_tuple and isinstance(out, np.ndarray) and out.ndim
    outs = [out[row, ...] for row in range(len(out))] if rows else out
    outs = list(outs) if isinstance(outs, tuple | list) else [outs]
    if not all(each is None or isinstance(each, np.ndarray) for each in outs):
        raise TypeError("out must be an array, or a tuple of them")
    if len(outs) != count:
        raise ValueError(f"out must have {count} arrays, one for each result, not {len(outs)}")
    for each, result in zip(outs, plan.results, strict=True):
        if each is not None and not each.flags.writeable:
            raise ValueError("out is read-only")
        if each is not None and each.dtype.kind in "biu" and not is_truth(result):
            raise TypeError(f"out must hold floats, not {each.dtype}")
    return outs


def _is_masked(arg: object) -> bool:
    # Asking about a plain array would import numpy.ma.
    return isinstance(arg, np.ndarray) and type(arg) is not np.ndarray and np.ma.isMaskedArray(arg)


def _with_mask(array: Any, masked: list[Any]) -> object:
    """A masked array becomes masked just where any of the others is."""
    if _is_masked(array):
        masks = [np.broadcast_to(np.ma.getmaskarray(each), array.shape) for each in masked]
        array.mask = np.any(masks, axis=0)
    return array


def _finished(array: Any, dtype: Any, masked: list[Any]) -> object:
    if array.dtype.kind == "f":
        array = array.astype(dtype, copy=False)
    if masked:
        return _with_mask(np.ma.masked_array(array), masked)
    if array.ndim:
        return array
    return array.item() if array.dtype.char in "d?" else array[()]


def _run(walk: Any, kernel: Function) -> None:
    for chunks in walk:
        operands = chunks if type(chunks) is tuple else (chunks,)
        kernel(id(operands) + TUPLE_ITEMS, 0, at.CHUNKS)


def _worker(walk: Any, kernel: Function, closing: ExitStack) -> Worker:
    """Closing any copy writes back an `out` that overlaps an argument, so all close at the end."""
    own = closing.enter_context(walk.copy())

    def run(start: int, stop: int) -> None:
        own.iterrange = start, stop
        _run(own, kernel)

    return run
