"""From a checked program to machine code, a stage a line."""

from __future__ import annotations

from cnp.codegen.emitter import Emitter
from cnp.codegen.forms import Backend
from cnp.codegen.linker import HOT, SHARED, Code, Label, Linker
from cnp.codegen.liveness import Liveness
from cnp.codegen.lowering import Lowering
from cnp.codegen.selection import Selector
from cnp.ir.nodes import Functions, Program


def generate(program: Program, functions: Functions, backend: Backend, key: int) -> Code:
    """Uses up the functions' blocks. A trap leaves `key` in the context, to say whose it is."""
    linker = Linker(backend.target)
    emitter = Emitter(backend, linker)
    entries = [Label() for _ in program.functions]
    places = [0] * len(entries)
    for function in functions:
        places[function.symbol.number] = len(linker.code.starts)
        needs = Selector(backend, function).run()
        liveness = Liveness(function)
        Lowering(emitter, function, needs, liveness, entries, not program.runtime).run()
        function.discard_body()
    linker.mark(SHARED)
    linker.switch(HOT)
    emitter.trap_exit(key)
    linker.end_function()
    if len(linker.linked) >= backend.target.branch_reach:
        from cnp.codegen.islands import add_islands

        add_islands(linker, backend)
    return linker.finish(places)
