"""The Builder: a program's declarations, its memory and its calls."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from cnp.errors import CompileError, quote, unknown
from cnp.frontends.builder.blocks import Blocks
from cnp.frontends.builder.layouts import Array, Named, Pointer, Spec, held_layout, stored_layout
from cnp.frontends.builder.pointers import Address, Place
from cnp.frontends.builder.signs import variable_type
from cnp.frontends.builder.spilling import Slot
from cnp.frontends.builder.symbols import Argument, Callee, Definition, Global, Signature
from cnp.frontends.builder.values import Operand, Value, describe
from cnp.frontends.callers import Site, mistake
from cnp.frontends.recorder import Recorder
from cnp.frontends.source import Operation, Source
from cnp.ir.types import ARRAY, I64, Type


class _Built(Source):
    def located(self, error: CompileError) -> CompileError:
        """The checker names a variable that the user never saw, so this says where it was made."""
        name, unassigned, _ = error.cause.removeprefix("variable ").partition(" is read here on")
        if unassigned and self.position(error.index):
            start = max(index for index in range(error.index) if self[index][0] == "func")
            mentions = (at for at in range(start, error.index) if name in quote(self[at][1:2]))
            cause = (
                f"this uses a value from {self.position(next(mentions, error.index))}, which may "
                "not have run; Python's `=` assigns nothing, so make x = b.var(type) before the "
                "block, and write x.set(...) in it"
            )
            error = CompileError(cause, error.index)
        return super().located(error)


class Builder(Recorder, Blocks):
    """Builds a program. Every op is a method, and the first function declared is the entry."""

    _source_type = _Built

    def __init__(self) -> None:
        super().__init__()
        self._symbols: dict[str, Callee | Global] = {}
        self._data: dict[str | bytes, str] = {}

    def _functions(self) -> tuple[list[Operation], list[Site]]:
        ops: list[Operation] = []
        sites: list[Site] = []
        for symbol in self._symbols.values():
            if isinstance(symbol, Definition):
                if not symbol.finished:
                    cause = f"{quote(symbol.name)} has no finished body, which is its `with` block"
                    raise mistake(cause, symbol.site)
                ops += symbol.body.ops
                sites += symbol.body.sites
        return ops, sites

    # Declarations.

    def function(self, name: str, params: Named = (), result: Spec = None) -> Definition:
        """Declares a function. Call it from anywhere, and give it its body in a `with` block."""
        definition = self._symbols[name] = Definition(self, self._unused(name), params, result)
        return definition

    def extern(
        self, name: str, types: Iterable[Spec], result: Spec = None, target: object = None
    ) -> Callee:
        """Declares a C function, or any other target of the `extern` op, such as a callable."""
        return self._callee("extern", name, Signature(types, result), target)

    def link(
        self, name: str, types: Iterable[Spec], result: Spec = None, initial: Callee | None = None
    ) -> Callee:
        """Declares a callee that `fn.link(name, target)` sets after compiling."""
        first = None if initial is None else self._find(initial).name
        return self._callee("link", name, Signature(types, result), first)

    def global_(self, name: str, type: Spec, initial: int | float = 0) -> Global:
        cell = self._symbols[name] = Global(self, self._unused(name), type)
        self._declare("global", name, cell.layout.name, initial)
        return cell

    def data(self, content: str | bytes) -> Value:
        """A pointer to constant bytes, or to UTF-8 text with a zero byte after it."""
        if not isinstance(content, str | bytes):
            raise mistake(f"data is text or bytes, not {describe(content)}")
        if content not in self._data:
            self._data[content] = f"data%{len(self._data)}"
            self._declare("data", self._data[content], content)
        return self._address(self._data[content], Pointer("u8", const=True))

    def _callee(self, op: str, name: str, signature: Signature, target: object) -> Callee:
        callee = self._symbols[name] = Callee(self, self._unused(name), signature)
        optional = () if target is None else (target,)
        self._declare(op, name, signature.types, signature.result, *optional)
        return callee

    def _unused(self, name: str) -> str:
        if not isinstance(name, str):
            raise mistake(f"a name is a string, not {quote(name)}")
        if name in self._symbols:
            raise mistake(f"{quote(name)} is already declared")
        return name

    # Variables and memory.

    def var(self, type: Spec, initial: Operand | None = 0, name: str = "") -> Value:
        """A new variable, set to `initial` here. With None, it is only zero on entry."""
        layout = held_layout(type)
        if isinstance(layout, Type) and layout.size < 4:
            raise mistake(f'a variable cannot be {layout}; use "i64", and .to("{layout}") to wrap')
        if variable_type(layout).family == ARRAY and not isinstance(initial, Value):
            initial = None
        return self.body.variable(layout, initial, name)

    def local(self, type: Spec) -> Value:
        """A pointer to uninitialised memory in the frame; for an Array, to its first element."""
        layout = stored_layout(type)
        address = self.body.fresh(Pointer(layout.element if isinstance(layout, Array) else layout))
        self.body.emit(("alloca", address._name, layout.size))
        self.definition.locals.add(address._name)
        return address

    def address_of(self, thing: Value | Callee | Global, key: Operand | str | None = None) -> Value:
        """The address of a variable, a callee or a global; with a key, of `pointer[key]`."""
        if key is not None:
            if not isinstance(thing, Address):
                raise mistake(f"{describe(thing)} is not a typed pointer")
            place = thing._place(key)
            return place.address(place.layout)
        if isinstance(thing, Global):
            return self._address(thing.name, Pointer(thing.layout))
        if not isinstance(thing, Value):
            return self._address(self._find(thing).name, I64)
        body, slots = self.body, self.definition.slots
        address, name = body.fresh(Pointer(thing._layout)), body.operand(thing)
        body.refuse_reading(thing, 'b.address_of(p, "field") or p + i')
        if name in self.definition.locals:
            raise mistake("what b.local gives is an address already; use it as it is")
        if name not in slots:
            slots[name] = Slot(body.temporary("slot"), variable_type(thing._layout))
        body.emit(("mov", address._name, slots[name].address))
        return address

    def _address(self, symbol: str, layout: Type | Pointer) -> Value:
        address = self.body.fresh(layout)
        self.body.emit(("addrof", address._name, symbol))
        return address

    def load(
        self,
        type: Spec,
        base: Operand,
        offset: int = 0,
        index: Operand | None = None,
        scale: int | None = None,
    ) -> Value:
        """Reads at base + offset + index * scale, in bytes. By default, scale is the size."""
        return Place(self.body, stored_layout(type), base, offset, index, scale).read()

    def store(
        self,
        value: Operand,
        type: Spec,
        base: Operand,
        offset: int = 0,
        index: Operand | None = None,
        scale: int | None = None,
    ) -> None:
        """Writes where `load` would read."""
        Place(self.body, stored_layout(type), base, offset, index, scale).write(value)

    def setlane(self, a: Value, lane: int, b: Operand) -> Value:
        """The vector a with b in one lane."""
        return self.body.with_lane(a, lane, b)

    # Labels and calls.

    def new_label(self, stem: str = "label") -> str:
        """A name that no other label has. Any string of your own is a label too."""
        return self.body.temporary(stem)

    def label(self, name: str | None = None, cold: bool = False) -> str:
        """Places a label here, by default a new one, and returns it."""
        name = self.new_label() if name is None else name
        self._place(name, cold)
        return name

    def call(self, callee: Callee | str, *args: Argument) -> Any:
        """The same as `callee(*args)`, for a callee or its name."""
        return self._find(callee)(*args)

    def calli(self, address: Operand, types: Iterable[Spec], result: Spec, *args: Argument) -> Any:
        """Calls a C function pointer."""
        signature = Signature(types, result)
        operands = [self.body.operand(address), signature.types, signature.result]
        operands += signature.arguments(self, "the callee", args)
        return signature.call(self.body, "calli", operands)

    def tailcall(self, callee: Callee | str, *args: Argument) -> None:
        """Calls and returns, in constant stack."""
        found = self._find(callee)
        operands = found.signature.arguments(self, quote(found.name), args)
        self.body.emit(("tailcall", found.name, *operands))

    def ret(self, *results: Operand) -> None:
        layouts = self.definition.signature.results
        if len(results) != len(layouts):
            wanted = f"{len(layouts)} result{'s' * (len(layouts) != 1)}"
            raise mistake(f"{quote(self.definition.name)} has {wanted}, not {len(results)}")
        self.body.emit(("ret", *map(self.body.passed, results, layouts)))

    def _find(self, callee: Callee | str) -> Callee:
        found = self._symbols.get(callee) if isinstance(callee, str) else callee
        if not isinstance(found, Callee) or found.builder is not self:
            raise mistake(unknown("function", callee, self._symbols))
        return found
