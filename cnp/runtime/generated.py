"""A program as machine code for any CPU. On its own, this module can be listed but not run."""

from __future__ import annotations

from cnp.codegen.linker import Code
from cnp.ir.nodes import (
    EXTERN_SYMBOL,
    FOREIGN,
    LINK_SYMBOL,
    LINKED,
    NONE,
    PRIVATE,
    Function,
    Functions,
    Inst,
    Program,
    Signature,
    Symbol,
)
from cnp.ir.ops import CALL, RELEASE
from cnp.ir.types import I64, Type
from cnp.prelude import Final, Sequence
from cnp.runtime import foreign, values
from cnp.runtime.callees import Callee, Compiled
from cnp.runtime.foreign import CFunction
from cnp.runtime.module import Module, Options

# Stands for the address of code that is not in this process.
_NOWHERE: Final = 0x7F00_0000_0000


class GeneratedModule(Module):
    def __init__(self, program: Program, options: Options) -> None:
        super().__init__(program, options)
        self.code: Code | None = None
        self.reaches_links = False

    def bind(self, functions: Functions) -> Functions:
        """Gives the functions all that code generation needs to know of their symbols."""
        if len(self.program.symbols) > len(self.program.functions):
            self.bind_symbols()
            for name, callee in self.callees.items():
                self._choose_convention(self.program.symbols[name], callee)
        for function in functions:
            self.take_addresses()
            if self.callees or self.program.releases:
                self._route_calls(function)
            yield function

    def _route_calls(self, function: Function) -> None:
        for block in function.blocks:
            for inst in block.insts:
                if inst.op is RELEASE:
                    self._route_release(inst)
                elif inst.op is CALL and inst.callee.signature.variadic:
                    self._route_variadic(inst)

    def install(self, code: Code) -> None:
        self.code = code

    def _choose_convention(self, symbol: Symbol, callee: Callee) -> None:
        is_link = symbol.kind == LINK_SYMBOL
        self.reaches_links = self.reaches_links or is_link
        if isinstance(callee, Compiled) and not is_link:
            module = callee.module
            assert isinstance(module, GeneratedModule)
            symbol.convention, symbol.entry = PRIVATE, module.start(callee.symbol)
            symbol.clobbers = callee.symbol.clobbers
            self.reaches_links = self.reaches_links or module.reaches_links
        elif isinstance(callee, CFunction) and not (
            is_link or foreign.has_objects(symbol.signature)
        ):
            symbol.convention, symbol.entry = FOREIGN, callee.address
        else:
            symbol.convention, symbol.entry = LINKED, self.make_cell(symbol, callee, [])

    def _route_release(self, inst: Inst) -> None:
        symbol = Symbol("release", EXTERN_SYMBOL, inst.position, Signature([I64], []))
        symbol.entry = self.release_entry()
        inst.op, inst.symbol, inst.args, inst.a = CALL, symbol, [inst.a], NONE

    def _route_variadic(self, inst: Inst) -> None:
        """A variadic function that needs an adapter needs one for each call's own types."""
        declared = inst.callee
        if declared.convention == LINKED:
            types = [arg.type for arg in inst.args]
            extra = types[len(values.flattened(declared.signature.params)) :]
            signature = Signature(types, declared.signature.results)
            symbol = inst.symbol = Symbol(declared.name, EXTERN_SYMBOL, inst.position, signature)
            symbol.convention = LINKED
            symbol.entry = self.make_cell(declared, self.callees[declared.name], extra)

    def machine_code(self) -> bytes:
        assert self.code is not None
        return self.code.bytes

    def listing(self) -> str:
        from cnp.codegen.listing import listing

        assert self.code is not None
        return listing(self.code, self.program)

    def html(self) -> str | None:
        from cnp.runtime.notebook import html

        assert self.code is not None
        return html(self.code, self.program, self.options.backend == "stencil")

    # NativeModule overrides the rest.

    def start(self, symbol: Symbol) -> int:
        """The address of a function's code."""
        return _NOWHERE

    def make_cell(self, symbol: Symbol, callee: Callee, extra: list[Type]) -> int:
        """The cell of a LINKED call. `extra` has the types of its variadic arguments."""
        return _NOWHERE

    def release_entry(self) -> int:
        return _NOWHERE

    def expose(self, symbol: Symbol) -> int:
        return _NOWHERE

    def can_call(self, other: Module) -> bool:
        return isinstance(other, GeneratedModule)

    def check_runnable(self) -> None:
        raise RuntimeError(
            f"this code is for {self.options.target}, so it can be listed here but not run; "
            'leave `target` out, or use backend="interp"'
        )

    def call(self, symbol: Symbol, args: Sequence[object], keywords: dict[str, object]) -> object:
        """Only an explicit `__call__` of a function that can run gets past these checks."""
        self.check_callable(symbol)
        return self.function(symbol)(*args, **keywords)
