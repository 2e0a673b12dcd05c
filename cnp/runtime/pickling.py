"""Pickles a program as its ops and options. It is compiled again where it is loaded."""

import ctypes
from pickle import PicklingError, UnpicklingError

from cnp.errors import place
from cnp.ir.nodes import EXTERN_SYMBOL
from cnp.prelude import Callable
from cnp.runtime import foreign
from cnp.runtime.function import Function
from cnp.runtime.module import Module

FORMAT = 1


def reduce_function(function: Function) -> tuple[object, ...]:
    # The module is an object of its own, so a pickle of many functions compiles it once.
    return load_function, (function._module, function.name)


def reduce_module(module: Module) -> tuple[object, ...]:
    ops = module.program.ops
    for symbol in module.program.symbols.values():
        op = ops[symbol.position]
        if symbol.kind == EXTERN_SYMBOL and (cause := _obstacle(op[-1])):
            raise PicklingError(f"{place(symbol.position, op)}: {cause}")
    options = module.options
    keywords = {name: getattr(options, name) for name in ("backend", "opt", "nogil", "target")}
    return load_module, (FORMAT, options.compiler, ops, keywords)


def _obstacle(target: object) -> str:
    """Why an extern's target cannot travel, if it cannot."""
    if isinstance(target, foreign.CFunction):
        return "assembled code does not pickle; assemble it in each process"
    if isinstance(target, int | ctypes.c_void_p | foreign.C_FUNCTION):
        return (
            "an address or a ctypes function means nothing in another process; "
            "give the library's name, a compiled function or a Python callable"
        )
    return ""


def load_function(module: Module, name: str) -> Function:
    return module.function(module.program.symbols[name])


def check_format(version: int) -> None:
    if version != FORMAT:
        raise UnpicklingError(f"this pickle has format {version}, and this cnp reads {FORMAT}")


def load_module(
    version: int, compiler: Callable[..., Function], ops: object, options: dict[str, object]
) -> Module:
    check_format(version)
    return compiler(ops, **options)._module
