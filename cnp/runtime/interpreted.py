"""Joins the interpreter to Python, and through ctypes to C."""

from __future__ import annotations

import ctypes
import math
from _thread import _local
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

from cnp.backends.interp.machine import Machine, Routine, Trap
from cnp.backends.interp.words import Word
from cnp.errors import quote
from cnp.ir.nodes import Inst, Program, Signature, Symbol
from cnp.ir.ops import CALLI
from cnp.ir.types import FLOAT, I64, OBJECT, Type, bits_float, float_bits, wrap
from cnp.runtime import foreign, interrupts, objects, values
from cnp.runtime.callees import Callee, Compiled, PythonFunction
from cnp.runtime.foreign import CFunction
from cnp.runtime.module import Module, Options
from cnp.runtime.traps import trap_exception

_add_reference = foreign.python_api("Py_IncRef", None, ctypes.c_void_p)
_drop_reference = foreign.python_api("Py_DecRef", None, ctypes.c_void_p)


class _Thread(_local):
    def __init__(self) -> None:
        # The innermost comes last. With greenlets they can end in any order.
        self.calls: dict[_Call, None] = {}


_thread = _Thread()


class InterpretedModule(Module):
    def __init__(self, program: Program, options: Options) -> None:
        super().__init__(program, options)
        self._routines: dict[Symbol, Routine] = {}
        self._callbacks: list[object] = []
        self.bind_symbols()
        self.take_addresses()

    def routine(self, symbol: Symbol) -> Routine:
        if symbol not in self._routines:
            self._routines[symbol] = Routine(self.program.functions[symbol.number], self)
        return self._routines[symbol]

    def call(self, symbol: Symbol, args: Sequence[object], keywords: dict[str, object]) -> object:
        self.check_callable(symbol)
        with _Call(self.options.nogil) as call:
            words = values.to_arguments(symbol, args, keywords, call.views)
            return values.from_results(call.run(self, symbol, words), symbol.signature)

    def can_call(self, other: Module) -> bool:
        return isinstance(other, InterpretedModule)

    def expose(self, symbol: Symbol) -> int:
        params = values.flattened(symbol.signature.params)
        prototype = _prototype(False, tuple(params), tuple(symbol.signature.results))
        callback = prototype(partial(self._call_from_c, symbol, params))
        self._callbacks.append(callback)
        return foreign.address_of(callback)

    def _call_from_c(self, symbol: Symbol, params: list[Type], *args: Any) -> object:
        outer, types = next(reversed(_thread.calls), None), symbol.signature.results
        if outer is None or outer.pending is None:
            try:
                with _Call(self.options.nogil) as call:
                    results = call.run(self, symbol, list(map(_from_c, args, params)))
                    if OBJECT in types:
                        _add_reference(results[0])
                    return _to_c(results[0], types[0]) if types else None
            except BaseException as error:
                if outer is None:
                    _write_unraisable(error)
                else:
                    outer.pending = error
        return math.nan if types and types[0].family == FLOAT else 0

    def machine_code(self) -> bytes:
        return b""

    def listing(self) -> str:
        return "\n".join(f"{index:>4}  {quote(op)}" for index, op in enumerate(self.program.ops))


class _Call:
    """One entry to the interpreter: the machine's host."""

    def __init__(self, nogil: bool) -> None:
        self.nogil = nogil
        self.views: list[memoryview] = []
        self.owned: objects.Owned = {}
        self.epoch = interrupts.EPOCH.words[0]
        # From a function that C called back, where it could not be raised.
        self.pending: BaseException | None = None

    def __enter__(self) -> _Call:
        _thread.calls[self] = None
        return self

    def __exit__(self, *exception: object) -> None:
        del _thread.calls[self]
        self.owned.clear()
        self.pending = None
        for view in self.views:
            view.release()

    def run(self, module: InterpretedModule, symbol: Symbol, args: list[Word]) -> list[Word]:
        try:
            outcome = self._call(module, module.callees.get(symbol.name, symbol), symbol, args, [])
            return Machine(self, outcome, args).run() if isinstance(outcome, Routine) else outcome
        except Trap as trap:
            site, owner = trap.site, trap.owner
        raise trap_exception(site, owner)

    def call(self, owner: Any, inst: Inst, address: int, args: list[Word]) -> Routine | list[Word]:
        symbol = inst.callee
        if inst.op is CALLI:
            callee = CFunction(address, None)
        else:
            callee = owner.callees.get(symbol.name, symbol)
        return self._call(owner, callee, symbol, args, [arg.type for arg in inst.args])

    def release(self, address: int) -> None:
        objects.release(self.owned, address)

    def poll(self) -> None:
        if self.epoch != interrupts.EPOCH.words[0]:
            interrupts.poll(self.epoch)

    def _call(
        self, owner: Any, callee: Callee, symbol: Symbol, args: list[Word], types: list[Type]
    ) -> Routine | list[Word]:
        if isinstance(callee, Compiled):
            owner, callee = callee.module, callee.symbol
        if isinstance(callee, Symbol):
            routine: Routine = owner.routine(callee)
            return routine
        if isinstance(callee, PythonFunction):
            results = self._call_python(callee, symbol, args)
        else:
            results = self._call_c(callee.address, symbol.signature, args, types)
        if self.pending is not None:
            raise self.pending
        return results

    def _call_python(self, callee: PythonFunction, symbol: Symbol, args: list[Word]) -> list[Word]:
        signature = symbol.signature
        returned = callee.function(*map(values.from_word, args, values.flattened(signature.params)))
        return values.to_results(returned, signature, symbol.name, self.owned)

    def _call_c(
        self, address: int, signature: Signature, args: list[Word], types: list[Type]
    ) -> list[Word]:
        params = values.flattened(signature.params)
        keeps_gil = not self.nogil or foreign.has_objects(signature)
        function = _prototype(keeps_gil, tuple(params), tuple(signature.results))(address)
        types = params + types[len(params) :]
        result = function(
            *[foreign.c_type(t)(_to_c(a, t)) for a, t in zip(args, types, strict=True)]
        )
        if OBJECT in signature.results and result:
            objects.keep(self.owned, values.from_word(result, OBJECT))
            _drop_reference(result)
        return [_from_c(result, type_) for type_ in signature.results]


@cache
def _prototype(keeps_gil: bool, params: tuple[Type, ...], results: tuple[Type, ...]) -> Any:
    result = foreign.c_type(results[0]) if results else None
    prototype = ctypes.PYFUNCTYPE if keeps_gil else ctypes.CFUNCTYPE
    return prototype(result, *map(foreign.c_type, params))


def _to_c(word: int, type_: Type) -> float:
    return bits_float(word, type_) if type_.family == FLOAT else wrap(word, type_)


def _from_c(value: Any, type_: Type) -> int:
    return float_bits(value, type_) if type_.family == FLOAT else wrap(value or 0, I64)


def _raise(error: BaseException) -> None:
    raise error


# ctypes hands a callback's exception to `sys.unraisablehook`.
_write_unraisable = ctypes.PYFUNCTYPE(None, ctypes.py_object)(_raise)
