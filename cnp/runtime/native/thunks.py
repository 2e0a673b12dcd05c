"""Compiles the runtime's own programs, which are ops like any other and so serve every CPU."""

from __future__ import annotations

from cnp.backends import stencil
from cnp.codegen.generate import generate
from cnp.ir.check import check
from cnp.ir.nodes import FOREIGN, Symbol
from cnp.prelude import Final, Iterable, TypeAlias
from cnp.runtime import foreign
from cnp.runtime.native import cpython, memory, perf, system

Ops: TypeAlias = list[tuple[object, ...]]

# How many signatures keep their thunks while no program uses them.
CACHED_SIGNATURES: Final = 512


class Thunks:
    """A compiled program of the runtime's. `address` is that of its first function.

    It may call the functions of `cpython.FUNCTIONS` and of `libraries` without declaring them.
    All of its functions are C functions, unless `convention` says otherwise for the first.
    """

    def __init__(self, ops: Ops, *libraries: Thunks, convention: int = FOREIGN) -> None:
        externs = _externs(ops, libraries)
        program = check([*ops, *externs], runtime=True)
        for symbol in program.symbols.values():
            symbol.convention = FOREIGN
            symbol.entry = symbol.target if isinstance(symbol.target, int) else 0
        program.functions[0].symbol.convention = convention
        code = generate(program, iter(program.order), stencil.load(system.native_target()), 0)
        self._block = memory.install(code.bytes)
        if perf.is_on():
            perf.describe(self._block, code, program)
        self._symbols: dict[str, Symbol] = {}
        for function in program.functions:
            function.symbol.address = self._block.address + code.starts[function.symbol.number]
            self._symbols[function.symbol.name] = function.symbol
        self.address = program.functions[0].symbol.address

    def lasting(self) -> Thunks:
        """For shared thunks, which a daemon thread may still be in while Python shuts down."""
        cpython.immortal(self)
        return self


def _externs(ops: Ops, libraries: Iterable[Thunks]) -> Ops:
    called = {str(op[2]): None for op in ops if op[0] == "call"}
    externs: Ops = []
    for name in called:
        if name in cpython.FUNCTIONS:
            result, *params = cpython.FUNCTIONS[name].split()
            results = [] if result == "void" else [result]
            externs.append(("extern", name, params, results, foreign.find(name)))
    for library in libraries:
        for name, symbol in library._symbols.items():
            if name in called:
                params = [type_.name for type_ in symbol.signature.params]
                results = [type_.name for type_ in symbol.signature.results]
                externs.append(("extern", name, params, results, symbol.address))
    return externs


def copy(source: object, source_offset: int, base: object, offset: int) -> Ops:
    """Copies one word."""
    return [
        ("load", "copied", "i64", source, source_offset),
        ("store", "copied", "i64", base, offset),
    ]


def call_python(dst: str, function: object, formats: str, *args: object) -> tuple[object, ...]:
    """Calls a function of the runtime's. In `formats`, O is an object and K an integer."""
    address = cpython.immortal(function)
    return ("call", dst, "PyObject_CallFunction", address, cpython.text(f"({formats})"), *args)
