"""The object that `cnp.compile` returns."""

from __future__ import annotations

from cnp.ir.nodes import FUNCTION_SYMBOL, Symbol
from cnp.prelude import TYPE_CHECKING, Any, Callable

if TYPE_CHECKING:
    from inspect import Signature

    from cnp.runtime.cells import Globals
    from cnp.runtime.module import Module


class Function:
    """One function of a compiled program. It keeps the whole program alive."""

    # Native code extends this layout, so the class must not be built by mypyc.
    __slots__ = ("__weakref__", "_module", "_symbol")
    __iter__ = None

    def __init__(self, module: Module, symbol: Symbol) -> None:
        self._module = module
        self._symbol = symbol

    def __call__(self, /, *args: object, **keywords: object) -> Any:
        return self._module.call(self._symbol, args, keywords)

    def __getitem__(self, name: str) -> Function:
        """Any function of the program."""
        return self._module.function(self._module.find(name, FUNCTION_SYMBOL, "function"))

    def __contains__(self, name: str) -> bool:
        symbol = self._module.program.symbols.get(name)
        return symbol is not None and symbol.kind == FUNCTION_SYMBOL

    @property
    def name(self) -> str:
        return self._symbol.name

    __name__ = name

    @property
    def ops(self) -> list[tuple[object, ...]]:
        """The program, as it was given."""
        return self._module.program.ops

    @property
    def code(self) -> bytes:
        """The program's machine code. The interpreter has none."""
        return self._module.machine_code()

    @property
    def address(self) -> int:
        """A C function pointer, which is good for as long as the program is alive."""
        self._module.check_runnable()
        return self._module.address(self._symbol)

    @property
    def ctypes(self) -> Any:
        """A ctypes function pointer that keeps the program alive."""
        from cnp.runtime.foreign import c_pointer

        return c_pointer(self.address, self._symbol.signature, self._module)

    @property
    def globals(self) -> Globals:
        """The program's globals, to read and set."""
        from cnp.runtime.cells import Globals

        return Globals(self._module)

    def disassemble(self) -> str:
        """A listing of the program: each op beside its instructions."""
        return self._module.listing()

    def _repr_html_(self) -> str | None:
        return self._module.html()

    def link(self, name: str, target: object) -> None:
        """Points a link at any target of an extern, or at the program's callee of that name."""
        self._module.link(name, target)

    def label_address(self, label: str) -> int:
        """What `labeladdr` gives for a label of this function."""
        return self._module.label_address(self._symbol, label)

    def explain_traps(self, explain: Callable[[BaseException, int], BaseException]) -> None:
        """Lets a front end word the program's traps, given the exception and the op's position."""
        self._module.explain = explain

    @property
    def __signature__(self) -> Signature:
        from inspect import Parameter, Signature

        types = self._symbol.signature
        params = [
            Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, annotation=type_)
            for name, type_ in zip(self._symbol.param_names, types.params, strict=True)
        ]
        return Signature(params, return_annotation=self._result())

    def _result(self) -> object:
        types = self._symbol.signature
        return types.results if types.returns_tuple else next(iter(types.results), None)

    def __repr__(self) -> str:
        pairs = zip(self._symbol.param_names, self._symbol.signature.params, strict=True)
        params = ", ".join(f"{name}: {type_}" for name, type_ in pairs)
        return f"<cnp function {self.name}({params}) -> {self._result()}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Function) and other._symbol is self._symbol

    def __hash__(self) -> int:
        return id(self._symbol) >> 4

    def __copy__(self) -> Function:
        return self

    def __deepcopy__(self, memo: object) -> Function:
        return self

    def __reduce__(self) -> tuple[object, ...]:
        from cnp.runtime.pickling import reduce_function

        return reduce_function(self)
