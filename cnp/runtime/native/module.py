"""A program whose code runs in this process. It keeps all that the code points at."""

from __future__ import annotations

from cnp.codegen.linker import Code
from cnp.ir.nodes import LINK_SYMBOL, Program, Symbol
from cnp.ir.types import Type
from cnp.prelude import Final, final
from cnp.runtime import values
from cnp.runtime.buffers import cell_of
from cnp.runtime.callees import Callee, Compiled, PythonFunction
from cnp.runtime.function import Function
from cnp.runtime.generated import GeneratedModule
from cnp.runtime.module import Module, Options
from cnp.runtime.native import memory, perf

# Imported by plain Python first, those two would each load a stub library of their own.
# isort: split
from cnp.runtime.native import contexts, python_entry
from cnp.runtime.native.thunks import CACHED_SIGNATURES, Thunks

# Python's entries, by `_entry_key`. A function keeps its own, so this may forget them.
_ENTRIES: Final[dict[str, Thunks]] = {}


@final
class Record:
    """What a LINKED call goes through: the code, and two words for an adapter."""

    adapter: Thunks | None = None

    def __init__(self, callee: Callee, code: int, first: int = 0, second: int = 0) -> None:
        self.callee = callee
        self.cell = cell_of(code, first, second)
        self.address = self.cell.address


@final
class NativeModule(GeneratedModule):
    def __init__(self, program: Program, options: Options) -> None:
        super().__init__(program, options)
        self._block: memory.Block | None = None
        self._kept: list[object] = []
        self._links: dict[str, Record] = {}
        # Earlier targets of links, which a running call may still be in.
        self._retired: list[Record] = []
        # Records of this program's own functions, made before they had an address.
        self._unplaced: list[Record] = []

    def install(self, code: Code) -> None:
        super().install(code)
        block = self._block = memory.install(code.bytes)
        for record in self._unplaced:
            assert isinstance(record.callee, Symbol)
            record.cell.words[0] = self.start(record.callee)
        if perf.is_on():
            perf.describe(block, code, self.program)

    def start(self, symbol: Symbol) -> int:
        if self._block is None or self.code is None:
            return 0
        return self._block.address + self.code.starts[symbol.number]

    def function(self, symbol: Symbol) -> Function:
        key = self._entry_key(symbol)
        entry = _ENTRIES.get(key)
        if entry is None:
            if values.has_vectors(symbol.signature):
                return Function(self, symbol)
            if len(_ENTRIES) >= CACHED_SIGNATURES:
                _ENTRIES.clear()
            entry = python_entry.entry(symbol, self.options.nogil, self.reaches_links)
            _ENTRIES[key] = entry
        return python_entry.NativeFunction(self, symbol, entry, self.start(symbol))

    def _entry_key(self, symbol: Symbol) -> str:
        """All that a function's entry depends on."""
        signature = symbol.signature
        flags = 4 * self.options.nogil + 2 * self.reaches_links + signature.returns_tuple
        parts = [type_.name for type_ in signature.params]
        parts.append(chr(flags))
        for type_ in signature.results:
            parts.append(type_.name)
        for number in symbol.written:
            parts.append(str(number))
        return " ".join(parts)

    def raw_entry(self, instance_size: int) -> int:
        return python_entry.raw_entry(instance_size, self.reaches_links)

    def check_runnable(self) -> None:
        pass

    def can_call(self, other: Module) -> bool:
        return isinstance(other, NativeModule)

    def expose(self, symbol: Symbol) -> int:
        from cnp.runtime.native import c_entry

        record = self._record(symbol, self.callees.get(symbol.name, symbol), [])
        thunks = c_entry.entry(symbol.signature, record.address, self.reaches_links)
        self._kept += [record, thunks]
        return thunks.address

    def release_entry(self) -> int:
        from cnp.runtime.native import adapters

        return adapters.release()

    def make_cell(self, symbol: Symbol, callee: Callee, extra: list[Type]) -> int:
        record = self._record(symbol, callee, extra)
        cell = cell_of(record.address)
        if symbol.kind == LINK_SYMBOL:
            self.cells[symbol.name], self._links[symbol.name] = cell, record
        else:
            self._kept += [cell, record]
        return cell.address

    def _record(self, symbol: Symbol, callee: Callee, extra: list[Type]) -> Record:
        if isinstance(callee, Symbol):
            record = Record(callee, self.start(callee))
            if self._block is None:
                self._unplaced.append(record)
            return record
        if isinstance(callee, Compiled):
            assert isinstance(callee.module, NativeModule)
            return Record(callee, callee.module.start(callee.symbol))
        from cnp.runtime.native import adapters

        if isinstance(callee, PythonFunction):
            adapter = adapters.for_python(symbol.signature)
            record = Record(callee, adapter.address, id(callee.function), id(symbol))
        else:
            adapter = adapters.for_c(symbol.signature, extra)
            record = Record(callee, adapter.address, callee.address)
        record.adapter = adapter
        return record

    def redirect(self, link: Symbol, callee: Callee) -> None:
        with memory.LOCK:
            record = self._record(link, callee, [])
        # Unlocking and locking again makes the record visible before the cell, on any CPU.
        with memory.LOCK:
            self._retired.append(self._links[link.name])
            self.callees[link.name], self._links[link.name] = callee, record
            self.cells[link.name].words[0] = record.address
            if not contexts.links_are_idle():
                return
            unused, self._retired = self._retired, []
        unused.clear()  # outside the lock, because this can run any finaliser
