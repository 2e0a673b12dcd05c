"""Typed values, whose Python operators add ops to their function.

Their own attributes start with an underscore, as a named tuple's do, to leave room for fields.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn, Self, TypeAlias

from cnp.errors import quote
from cnp.frontends.builder.layouts import Pointer, Spec
from cnp.frontends.callers import mistake
from cnp.ir.ops import OPS
from cnp.ir.types import FLOAT, FLOAT_VECTOR, INTEGER, Type

if TYPE_CHECKING:
    from cnp.frontends.builder.body import Body

Operand: TypeAlias = "Value | int | float"
Binary: TypeAlias = Callable[["Value", Operand], "Value"]


def _operator(name: str) -> Binary:
    op = OPS[name]
    return lambda self, other: self._body.compute(op, (self, other))


def _operators(name: str) -> tuple[Binary, Binary, Binary]:
    """The plain, the reflected and the in-place operator for an op."""
    op = OPS[name]
    return (
        _operator(name),
        lambda self, other: self._body.compute(op, (other, self)),
        lambda self, other: self._body.compute(op, (self, other), self),
    )


def _composed(work: Callable[[Body, Operand, Operand], Value]) -> tuple[Binary, Binary, Binary]:
    """Likewise, for an operator that is not one op."""
    return (
        lambda self, other: work(self._body, self, other),
        lambda self, other: work(self._body, other, self),
        lambda self, other: self._assign(work(self._body, self, other)),
    )


def _true_divide(body: Body, a: Operand, b: Operand) -> Value:
    quotient = body.compute(OPS["div"], (a, b))
    if not quotient._type.family & (FLOAT | FLOAT_VECTOR):
        raise mistake(
            '`/` is for floats; write `//` to round down, `div` to truncate, or .to("f64")'
        )
    return quotient


def _floored(modulo: bool, body: Body, a: Operand, b: Operand) -> Value:
    """Python's `//` or `%`, from the ops, which truncate."""
    type_ = body.unify(OPS["div"], (a, b))[0]
    if type_.family != INTEGER:
        raise mistake(f"`//` and `%` are for integers, not {type_}; use `floor`, or C's fmod")
    positive = isinstance(b, int) and 0 < b < 1 << 8 * type_.size - 1
    if positive and isinstance(a, Value) and isinstance(b, int) and b.bit_count() == 1:
        return a & b - 1 if modulo else a >> b.bit_length() - 1
    truncated = body.compute(OPS["rem" if modulo else "div"], (a, b))
    if not type_.signed:
        return truncated
    rest = truncated if modulo else a - truncated * b
    past = rest < 0 if positive else (rest != 0) & (rest ^ b < 0)
    selected: Value = body.apply(
        OPS["select"], (past, truncated + (b if modulo else -1), truncated)
    )
    return selected


def _power(body: Body, base: Operand, exponent: Operand) -> Value:
    if not isinstance(base, Value) or not isinstance(exponent, int) or not 0 < exponent < 1 << 64:
        raise mistake("`**` takes a positive Python integer on its right; for others, call C's pow")
    result = +base
    for bit in f"{exponent:b}"[1:]:
        result = result * result * base if bit == "1" else result * result
    return result


class Value:
    """A variable of the function being built. `+=` and `set` assign it; Python's `=` does not."""

    __slots__ = ("_body", "_name", "_type")
    __array_ufunc__ = None  # A NumPy scalar on the left of an operator then leaves it to us.

    def __init__(self, body: Body, name: str, type_: Type) -> None:
        self._body = body
        self._name = name
        self._type = type_

    @property
    def _layout(self) -> Type | Pointer:
        return self._type

    @property
    def type(self) -> str | Pointer:
        layout = self._layout
        return layout if isinstance(layout, Pointer) else layout.name

    def set(self, value: Operand) -> Self:
        """Assigns this variable."""
        self._body.refuse_reading(self, "p.field = x or p[i] = x")
        return self._assign(value)

    def _assign(self, value: Operand) -> Self:
        self._body.compute(OPS["mov"], (value,), self)
        return self

    def to(self, type: Spec) -> Value:
        """This value converted to a type, or as another kind of pointer."""
        return self._body.convert(OPS["conv"], type, self)

    __add__, __radd__, __iadd__ = _operators("add")
    __sub__, __rsub__, __isub__ = _operators("sub")
    __mul__, __rmul__, __imul__ = _operators("mul")
    __and__, __rand__, __iand__ = _operators("and")
    __or__, __ror__, __ior__ = _operators("or")
    __xor__, __rxor__, __ixor__ = _operators("xor")
    __lshift__, __rlshift__, __ilshift__ = _operators("shl")
    __rshift__, __rrshift__, __irshift__ = _operators("shr")
    __truediv__, __rtruediv__, __itruediv__ = _composed(_true_divide)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _composed(partial(_floored, False))
    __mod__, __rmod__, __imod__ = _composed(partial(_floored, True))
    __pow__, __rpow__, __ipow__ = _composed(_power)
    __lt__, __le__, __gt__, __ge__ = map(_operator, ("lt", "le", "gt", "ge"))
    __hash__ = object.__hash__

    def __eq__(self, other: Operand) -> Value:  # type: ignore[override]
        return self._body.compute(OPS["eq"], (self, other))

    def __ne__(self, other: Operand) -> Value:  # type: ignore[override]
        return self._body.compute(OPS["ne"], (self, other))

    def __divmod__(self, other: Operand) -> tuple[Value, Value]:
        return self // other, self % other

    def __rdivmod__(self, other: Operand) -> tuple[Value, Value]:
        return other // self, other % self

    def __pos__(self) -> Value:
        return self._body.compute(OPS["mov"], (self,))

    def __neg__(self) -> Value:
        return self._body.compute(OPS["neg"], (self,))

    def __invert__(self) -> Value:
        return self._body.compute(OPS["not"], (self,))

    def __abs__(self) -> Value:
        return self._body.compute(OPS["abs"], (self,))

    def __getitem__(self, key: Operand | slice | str) -> Value:
        """An element or a slice of an array, or a lane of a vector."""
        return self._body.element(self, key)

    def __setitem__(self, key: Operand | str, value: Operand) -> None:
        self._body.set_element(self, key, value)

    def __bool__(self) -> NoReturn:
        raise mistake(
            "a value has no truth until the program runs; write `with b.if_(x):` for `if`, "
            "`&`, `|` and `~` on comparisons for `and`, `or` and `not`, "
            "`(a < x) & (x < c)` for a chain, and b.min, b.max or b.select for a choice"
        )

    def __iter__(self) -> NoReturn:
        raise mistake(
            "a value has no items until the program runs; "
            "write `with b.for_(b.len(array)) as i:` for a loop, and b.len(array) for its length"
        )

    def __index__(self) -> NoReturn:
        raise mistake(
            "a value is no Python number; write `with b.for_(n) as i:` for `range`, "
            'x.to("f64") for `float`, and b.sqrt(x) and the like for `math`'
        )

    def __round__(self, digits: object = None) -> NoReturn:
        raise mistake('a value is no Python number; write b.nearest(x), and .to("i64") for an int')

    def __len__(self) -> NoReturn:
        self.__iter__()

    def __repr__(self) -> str:
        return f"<{self._layout} {self._name}>"

    if TYPE_CHECKING:
        # Any value may turn out to be a pointer to a struct.
        def __getattr__(self, field: str) -> Value: ...

        def __setattr__(self, field: str, value: Any) -> None: ...


class Truth(Value):
    """A comparison or a `bool`: an i64 that is 0 or 1, for which `~` means "not"."""

    __slots__ = ()

    def __invert__(self) -> Value:
        return self == 0


def describe(thing: object) -> str:
    return f"a value of {thing._layout}" if isinstance(thing, Value) else quote(thing)
