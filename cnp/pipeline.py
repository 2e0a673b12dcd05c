"""`cnp.compile`: the way from a list of ops to a callable, a stage a line.

A stage that some programs never need is imported on first use, to keep a process's start short.
"""

from __future__ import annotations

from importlib import import_module

from cnp import targets
from cnp.backends import stencil
from cnp.codegen.forms import Backend
from cnp.codegen.generate import generate
from cnp.errors import quote, unknown
from cnp.ir.check import check_lazily
from cnp.ir.check.reading import as_list
from cnp.ir.nodes import Functions, Program
from cnp.prelude import Callable, Final, Iterable, SupportsIndex, cache
from cnp.runtime.function import Function
from cnp.runtime.generated import GeneratedModule
from cnp.runtime.module import Module, Options
from cnp.runtime.native.system import native_target

BACKENDS: Final = ("stencil", "encoder", "interp")
_LEVELS: Final[list[object]] = [0, 1]
_LARGE: Final = 500


def compile(
    ops: Iterable[object],
    *,
    backend: str = "stencil",
    opt: SupportsIndex = 1,
    nogil: object = False,
    target: str | None = None,
) -> Function:
    """Compiles a program and returns its first function.

    `opt=0` compiles fastest and `opt=1` runs fastest. With `nogil`, calls release the GIL.
    `target` names a CPU; code for another than this one can be listed but not run.
    """
    if backend not in BACKENDS:
        raise ValueError(unknown("backend", backend, BACKENDS))
    if opt not in _LEVELS:
        raise ValueError(f"opt is 0 or 1, not {quote(opt)}")
    options = Options(compile, backend, 1 if opt else 0, bool(nogil), target)
    ops = as_list(ops)
    if len(ops) <= _LARGE:
        return _compile(ops, options)
    # The collector would walk the growing IR again and again: a quarter of a large compile.
    from cnp.runtime.collector import paused

    function: Function = paused(_compile, ops, options)
    return function


def _compile(ops: Iterable[object], options: Options) -> Function:
    """Each stage draws the functions from the one before, one at a time."""
    native = options.backend != "interp"
    program, functions = check_lazily(ops, False)
    if options.opt:
        functions = _optimiser()(program, functions, native)
    if native:
        module = _generate(program, functions, options)
    else:
        module = _interpret(program, functions, options)
    return module.function(program.functions[0].symbol)


def _generate(program: Program, functions: Functions, options: Options) -> Module:
    backend, module_type = _code_generator(options.backend, options.target)
    module = module_type(program, options)
    functions = module.bind(functions)
    code = generate(program, functions, backend, id(module))
    module.install(code)
    return module


def _interpret(program: Program, functions: Functions, options: Options) -> Module:
    from cnp.runtime.interpreted import InterpretedModule

    if options.target is not None:
        raise ValueError("the interpreter has no target")
    list(functions)
    return InterpretedModule(program, options)


@cache
def _optimiser() -> Callable[[Program, Functions, bool], Functions]:
    from cnp.passes import optimise_lazily

    return optimise_lazily


@cache
def _code_generator(backend: str, target: str | None) -> tuple[Backend, type[GeneratedModule]]:
    load = stencil.load if backend == "stencil" else import_module(f"cnp.backends.{backend}").load
    if target is not None and targets.named(target) is not targets.host():
        return load(targets.named(target)), GeneratedModule
    loaded = load(native_target())
    from cnp.runtime.native.module import NativeModule

    return loaded, NativeModule
