"""The object that `cnp.jit` returns."""

from collections.abc import Callable
from functools import partial, update_wrapper
from types import CodeType, FunctionType, MethodType
from typing import Any, Generic, ParamSpec, Self, TypeVar, overload
from weakref import ref

from cnp.frontends.jit import annotations
from cnp.frontends.jit.assumptions import Key
from cnp.frontends.jit.decorated import Decorated
from cnp.frontends.jit.errors import compile_error
from cnp.frontends.jit.specialisation import Specialisation
from cnp.runtime import vectorcall
from cnp.runtime.collector import paused
from cnp.runtime.function import Function

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

# The flags of a code object for *args and **kwargs.
_VARIADIC = 0x04 | 0x08
# Past this, all are dropped and compiled again as needed, so a call never has far to go.
_MOST_SPECIALISATIONS = 256


class JitFunction(Decorated, Generic[Parameters, Result]):
    """A Python function that is compiled for the types of its arguments when it first meets them.

    Calls go straight to the newest specialisation. Each passes a call that it does not fit on to
    the one before it, and the oldest passes it to `_miss`.
    """

    __name__: str
    __qualname__: str

    def __init__(self, function: FunctionType, options: dict[str, Any]) -> None:
        source = function.__code__
        if source.co_flags & _VARIADIC:
            cause = "*args and **kwargs are not supported; name each parameter, or take a tuple"
            raise compile_error(cause, source, source.co_firstlineno)
        super().__init__(_as_written(function))
        update_wrapper(self, function, updated=())
        self._options = options
        self._specialisations: list[Specialisation] = []
        self._changing: set[Key] = set()

    def __call__(self, /, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        known = self._specialisations
        compiled = known[-1].compiled if known else self.specialise(*args, **kwargs)
        result: Result = vectorcall.call_raw(compiled, args, kwargs)
        return result

    def specialise(self, /, *args: object, **kwargs: object) -> Function:
        """Compiles for arguments like these without running, and gives the compiled program."""
        # A fork could leave a lock held. Where threads race, one's work is lost and done again.
        known = self._specialisations
        if len(known) == _MOST_SPECIALISATIONS or any(
            old.assumptions.outdated() for old in reversed(known)
        ):
            known = []
        otherwise = known[-1].compiled if known else partial(_miss, ref(self))
        new: Specialisation = paused(
            Specialisation, self.function, args, kwargs, otherwise, self._changing, self._options
        )
        self._specialisations = [*known, new]
        vectorcall.forward(self, new.compiled)
        return new.compiled

    def _newest(self) -> Function:
        if self._specialisations:
            return self._specialisations[-1].compiled
        given, named = annotations.examples(self.function)
        return self.specialise(*given, **named)

    @property
    def ops(self) -> list[tuple[object, ...]]:
        """The ops of the newest specialisation."""
        return self._newest().ops

    def disassemble(self) -> str:
        """The listing of the newest specialisation."""
        return self._newest().disassemble()

    def __repr__(self) -> str:
        return f"<cnp.jit function {self.__qualname__}>"

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, _: object) -> Self:
        return self

    def __reduce__(self) -> str | tuple[object, ...]:
        from cnp.frontends.jit.pickling import reduce

        return reduce(self)


def _as_written(function: FunctionType) -> FunctionType:
    """Undoes pytest's rewriting of `assert` into code that handles lists and strings."""
    rewritten = function.__code__
    if "@pytest_ar" not in rewritten.co_names:
        return function
    import linecache

    text = "".join(linecache.getlines(rewritten.co_filename, function.__globals__))
    found = [compile(text, rewritten.co_filename, "exec", dont_inherit=True)]
    for code in found:
        if (code.co_name, code.co_firstlineno) == (rewritten.co_name, rewritten.co_firstlineno):
            plain = FunctionType(
                code, function.__globals__, None, function.__defaults__, function.__closure__
            )
            plain.__kwdefaults__, plain.__annotations__ = (
                function.__kwdefaults__,
                function.__annotations__,
            )
            return plain
        found += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return function


def _miss(
    function: "ref[JitFunction[..., Any]]", address: int, count: int, keywords: int
) -> object:
    owner = function()
    if owner is None:
        raise TypeError("these arguments need another specialisation, but the function is gone")
    given, named = vectorcall.arguments(address, count, keywords)
    return owner.specialise(*given, **named)(address, count, keywords)


_Native = vectorcall.extend(JitFunction)


@overload
def jit(function: Callable[Parameters, Result], /) -> JitFunction[Parameters, Result]: ...
@overload
def jit(
    *, backend: str = ..., opt: int = ...
) -> Callable[[Callable[Parameters, Result]], JitFunction[Parameters, Result]]: ...
def jit(function: object = None, /, *, backend: str = "stencil", opt: int = 1) -> object:
    """Compiles a numeric Python function. Its result is Python's own, or else an exception."""
    if function is None:
        return partial(jit, backend=backend, opt=opt)
    if isinstance(function, JitFunction):
        function = function.function
    if not isinstance(function, FunctionType):
        raise TypeError(f"cnp.jit takes a Python function, not {type(function).__name__}")
    return _Native(function, {"backend": backend, "opt": opt})
