"""The callable that `cnp.lambdify` returns.

It starts with a kernel that is quick to compile, and moves to an optimised one when it has done
enough work to pay for that. Both give the same bits.
"""

from __future__ import annotations

import sys
from functools import cache
from importlib import import_module
from itertools import islice
from typing import TYPE_CHECKING, Any, Final

from cnp.errors import unknown
from cnp.frontends.formula.driver import driver_externs
from cnp.frontends.formula.driver import layout as at
from cnp.frontends.formula.elementary import DEFINITIONS
from cnp.frontends.formula.graph import Graph
from cnp.frontends.formula.kernel import Plan, entry_ops, kernel_ops
from cnp.frontends.formula.precision import DOUBLE, SINGLE, Precision, widest
from cnp.frontends.formula.threads import share
from cnp.pipeline import compile
from cnp.runtime import vectorcall
from cnp.runtime.function import Function

if TYPE_CHECKING:
    from inspect import Signature

# Optimising and running both take time in proportion to the formula, so one figure serves all.
_ELEMENTS_BEFORE_OPTIMISING: Final = 1 << 19
_NEVER: Final = 1 << 62
# The stages of a larger formula outgrow the processor's caches of code and branches.
_LARGEST_OPTIMISED: Final = 1500
_BUDGET: Final = at.BUDGET // 8
_NUMBERS: Final = frozenset((float, int, bool))


@cache
def _arrays() -> Any:
    """Imported late, since a formula of scalars needs no NumPy."""
    return import_module("cnp.frontends.formula.arrays")


class Formula:
    """A compiled formula. It is called like a NumPy ufunc."""

    __name__ = "formula"
    names: list[str]

    def __call__(self, /, *args: object, **keywords: object) -> Any:
        raise NotImplementedError

    def disassemble(self) -> str:
        """A listing of the kernel that is now in use."""
        raise NotImplementedError

    @property
    def __signature__(self) -> Signature:
        from inspect import Parameter, Signature
        from keyword import iskeyword

        plain = all(n.isidentifier() and not iskeyword(n) and n != "out" for n in self.names)
        if plain and len(set(self.names)) == len(self.names):
            params = [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in self.names]
        else:
            params = [Parameter(f"_{n}", Parameter.POSITIONAL_ONLY) for n in range(len(self.names))]
        return Signature([*params, Parameter("out", Parameter.KEYWORD_ONLY, default=None)])

    def __repr__(self) -> str:
        return f"<cnp formula of ({', '.join(self.names)})>"

    def _bind(self, args: tuple[object, ...], keywords: dict[str, object]) -> tuple[Any, ...]:
        """The arguments in order."""
        names = self.names
        if not keywords and len(args) == len(names):
            return args
        for name in keywords:
            if name not in names:
                raise TypeError(unknown("argument", name, [*names, "out"]))
            if name not in names[len(args) :]:
                raise TypeError(f"argument {name!r} is given twice")
        given = len(args) + len(keywords)
        if given != len(names):
            wanted = f"{len(names)} argument" + "s" * (len(names) != 1)
            raise TypeError(f"{self!r} takes {wanted}, not {given}")
        return args + tuple([keywords[name] for name in names[len(args) :]])


class _Flat(Formula):
    """Calls go straight to the kernel, whose driver sends those that it declines to `_evaluate`."""

    def __init__(self, names: list[str], plan: Plan, threads: int | None, backend: str) -> None:
        self.names = names
        self._plan = plan
        self._threads = threads
        self._backend = backend
        self._hot = False
        worthwhile = plan.size <= _LARGEST_OPTIMISED and backend != "interp"
        self._record = plan.record(self, _ELEMENTS_BEFORE_OPTIMISING if worthwhile else _NEVER)
        self._kernels: dict[tuple[Precision, bool, bool, bool], Function] = {}
        self._use(DOUBLE)

    def __call__(self, /, *args: object, **keywords: object) -> Any:
        return vectorcall.call_raw(self._current, args, keywords)

    def __reduce__(self) -> tuple[object, ...]:
        from cnp.runtime.pickling import FORMAT

        plan = self._plan
        parts = plan.graph.steps, plan.graph.callees, plan.results, plan.gives_tuple
        return load_formula, (FORMAT, self.names, parts, self._threads, self._backend)

    def disassemble(self) -> str:
        return self._current.disassemble()

    def _kernel(self, precision: Precision, nogil: bool) -> Function:
        with_numpy = sys.modules.get("numpy") is not None
        key = precision, self._hot, nogil, with_numpy
        kernel = self._kernels.get(key)
        if kernel is None:
            if nogil:
                ops = entry_ops(self._kernel(precision, False))
                kernel = compile(ops, backend=self._backend, opt=0, nogil=True)
            else:
                record = self._record.buffer_info()[0]
                if with_numpy and self._gains_by_width():
                    precision = widest(precision, self._backend)
                ops = kernel_ops(self._plan, record, precision, self._backend, self._hot)
                ops += driver_externs(precision, self._backend, with_numpy, self._hot)
                kernel = compile(ops, backend=self._backend, opt=int(self._hot))
            self._kernels[key] = kernel
        return kernel

    def _gains_by_width(self) -> bool:
        """A call on scalars would pay for each lane that goes to the C library."""
        plan = self._plan
        if plan.size > _LARGEST_OPTIMISED or plan.waits_on_memory():
            return False
        return self._hot or plan.graph.callees.keys() <= DEFINITIONS.keys()

    def _use(self, precision: Precision) -> Function:
        self._current = kernel = self._kernel(precision, False)
        vectorcall.forward(self, kernel)
        if self._hot:
            self._record[_BUDGET] = _NEVER
        return kernel

    def _evaluate(self, /, *args: Any, out: object = None, **keywords: object) -> object:
        args = self._bind(args, keywords)
        if out is None and _NUMBERS.issuperset(map(type, args)):
            return vectorcall.call_raw(self._prepare(DOUBLE, 0), tuple(map(float, args)), {})
        return _arrays().evaluate(self._plan, self.names, args, out, self._prepare, self._threads)

    def _run_parts(self, size: int, state: int, length: int) -> None:
        """Runs a large call for which the driver has made the state and the results."""
        kernel = self._kernel(DOUBLE if size == DOUBLE.size else SINGLE, True)

        def run(start: int, stop: int) -> None:
            kernel(state, start, -stop)

        share(lambda: run, length, self._plan.size, self._threads)

    def _prepare(self, precision: Precision, length: int) -> Function:
        self._record[_BUDGET] -= length
        self._hot = self._hot or self._record[_BUDGET] < 0
        kernel = self._use(precision)
        return self._kernel(precision, True) if length >= self._plan.large else kernel


_Forwarding: Final = vectorcall.extend(_Flat)


def flat_formula(names: list[str], plan: Plan, threads: int | None, backend: str) -> Formula:
    return _Forwarding(names, plan, threads, backend)


def load_formula(
    version: int, names: list[str], parts: tuple[Any, ...], threads: int | None, backend: str
) -> Formula:
    """A pickle holds plain data, so that it opens whether or not mypyc built the classes."""
    from cnp.runtime.pickling import check_format

    check_format(version)
    graph = Graph()
    graph.steps, graph.callees, results, gives_tuple = parts
    return flat_formula(names, Plan(graph, len(names), results, gives_tuple), threads, backend)


class Nested(Formula):
    """A formula with sequences among its arguments or results, whose lengths are given, or None."""

    def __init__(
        self, names: list[str], sizes: list[int | None], rows: list[int | None], flat: Formula
    ) -> None:
        self.names = names
        self._sizes = sizes
        self._rows = rows
        self._flat = flat

    def __call__(self, /, *args: Any, out: object = None, **keywords: object) -> Any:
        args = self._bind(args, keywords)
        flat: list[object] = []
        for name, size, arg in zip(self.names, self._sizes, args, strict=True):
            if size is None:
                flat.append(arg)
            elif not hasattr(arg, "__len__"):
                raise TypeError(f"argument {name} must be a sequence, not {type(arg).__name__}")
            elif len(arg) != size:
                raise ValueError(f"argument {name} must have {size} items, not {len(arg)}")
            else:
                flat.extend(arg)
        if not self._rows:
            return self._flat(*flat) if out is None else self._flat(*flat, out=out)
        if out is not None:
            raise TypeError("a formula whose results come in rows takes no out")
        results = iter(self._flat(*flat))
        return tuple(
            [next(results) if n is None else tuple(islice(results, n)) for n in self._rows]
        )

    def disassemble(self) -> str:
        return self._flat.disassemble()
