"""A program with its symbols bound: all that is the same whether it is interpreted or native."""

from __future__ import annotations

from cnp.errors import CompileError, place, quote, unknown
from cnp.ir.check.declarations import check_foreign
from cnp.ir.nodes import (
    DATA_SYMBOL,
    EXTERN_SYMBOL,
    FUNCTION_SYMBOL,
    GLOBAL_SYMBOL,
    LINK_SYMBOL,
    Program,
    Symbol,
)
from cnp.prelude import Callable, Sequence, final, mypyc_attr
from cnp.runtime import callees
from cnp.runtime.buffers import Cell
from cnp.runtime.callees import Callee
from cnp.runtime.foreign import CFunction
from cnp.runtime.function import Function
from cnp.runtime.values import has_vectors


@final
class Options:
    """How a program was compiled, and by what, so that a pickle can do it again."""

    def __init__(
        self,
        compiler: Callable[..., Function],
        backend: str,
        opt: int,
        nogil: bool,
        target: str | None,
    ) -> None:
        self.compiler = compiler
        self.backend = backend
        self.opt = opt
        self.nogil = nogil
        self.target = target


@mypyc_attr(allow_interpreted_subclasses=True)
class Module:
    def __init__(self, program: Program, options: Options) -> None:
        self.program = program
        self.options = options
        self.explain: Callable[[BaseException, int], BaseException] | None = None
        self.cells: dict[str, Cell] = {}
        # Of each extern, and the present one of each link.
        self.callees: dict[str, Callee] = {}

    def bind_symbols(self) -> None:
        if len(self.program.symbols) == len(self.program.functions):
            return
        links: list[Symbol] = []
        for symbol in self.program.symbols.values():
            if symbol.kind == DATA_SYMBOL or symbol.kind == GLOBAL_SYMBOL:
                from cnp.runtime.cells import allocate

                self.cells[symbol.name] = allocate(symbol)
            elif symbol.kind == EXTERN_SYMBOL:
                self._bind_extern(symbol)
            elif symbol.kind == LINK_SYMBOL:
                links.append(symbol)
        for link in links:
            first = link.target
            if isinstance(first, Symbol):
                self.callees[link.name] = self.callees.get(first.name, first)
            else:
                self.callees[link.name] = callees.unlinked(self.program, link.position)

    def _bind_extern(self, symbol: Symbol) -> None:
        try:
            self.callees[symbol.name] = callees.resolve(self, symbol, symbol.target)
        except CompileError as error:
            raise self._mistake(symbol, error.cause) from None
        # The collector does not look into symbols, so a cycle through this one would leak.
        symbol.target = None

    def _mistake(self, symbol: Symbol, cause: str) -> CompileError:
        position = symbol.position
        return CompileError(cause, position, place(position, self.program.ops[position]))

    def find(self, name: str, kind: int, what: str) -> Symbol:
        symbols = self.program.symbols
        symbol = symbols.get(name)
        if symbol is None or symbol.kind != kind:
            raise KeyError(
                unknown(what, name, [s.name for s in symbols.values() if s.kind == kind])
            )
        return symbol

    def link(self, name: str, target: object) -> None:
        link = self.find(name, LINK_SYMBOL, "link")
        try:
            callee = self._link_target(link, target)
        except CompileError as error:
            raise TypeError(f"cannot link {quote(name)}: {error.cause}") from None
        self.redirect(link, callee)

    def _link_target(self, link: Symbol, target: object) -> Callee:
        if target is None:
            return callees.unlinked(self.program, link.position)
        if not isinstance(target, str):
            return callees.resolve(self, link, target)
        symbol = self.program.symbols.get(target)
        if symbol is None or symbol.kind != EXTERN_SYMBOL:
            symbol = self.find(target, FUNCTION_SYMBOL, "function")
        callees.check_match(link.signature, symbol)
        return self.callees.get(target, symbol)

    def label_address(self, symbol: Symbol, label: str) -> int:
        addresses = self.program.functions[symbol.number].label_addresses
        if label not in addresses:
            raise KeyError(unknown('label of a "labeladdr" or "jmpi":', label, addresses))
        return addresses[label]

    def address(self, symbol: Symbol) -> int:
        """The C pointer of a function or an extern."""
        if not symbol.address:
            callee = self.callees.get(symbol.name, symbol)
            if isinstance(callee, CFunction):
                return callee.address
            if isinstance(callee, callees.Compiled):
                return callee.module.address(callee.symbol)
            try:
                check_foreign(symbol.signature)
                callees.check_width(symbol.signature)
            except CompileError as error:
                raise TypeError(f"{symbol.name}() has no C pointer: {error.cause}") from None
            address = self.expose(symbol)
            symbol.address = symbol.address or address  # another thread may have been first
        return symbol.address

    def take_addresses(self) -> None:
        while self.program.addressed:
            symbol = self.program.addressed.pop()
            try:
                symbol.address = self.address(symbol)
            except TypeError as error:
                raise self._mistake(symbol, str(error)) from None

    def check_callable(self, symbol: Symbol) -> None:
        self.check_runnable()
        if has_vectors(symbol.signature):
            raise TypeError(f"{symbol.name}() takes or returns a vector, so Python cannot call it")

    def __reduce__(self) -> tuple[object, ...]:
        from cnp.runtime.pickling import reduce_module

        return reduce_module(self)

    # What each kind of module does in its own way.

    def function(self, symbol: Symbol) -> Function:
        return Function(self, symbol)

    def check_runnable(self) -> None:
        """Raises if the code is for another CPU."""

    def html(self) -> str | None:
        """The listing for a notebook, where there is machine code."""
        return None

    def raw_entry(self, instance_size: int) -> int:
        """See `vectorcall.forward`."""
        return 0

    def redirect(self, link: Symbol, callee: Callee) -> None:
        self.callees[link.name] = callee

    def call(self, symbol: Symbol, args: Sequence[object], keywords: dict[str, object]) -> object:
        raise NotImplementedError

    def can_call(self, other: Module) -> bool:
        """Whether another program's functions can run under this one's entry."""
        raise NotImplementedError

    def expose(self, symbol: Symbol) -> int:
        """Makes a C pointer that lasts as long as this module."""
        raise NotImplementedError

    def machine_code(self) -> bytes:
        raise NotImplementedError

    def listing(self) -> str:
        raise NotImplementedError
