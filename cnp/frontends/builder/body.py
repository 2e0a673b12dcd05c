"""One function's ops as they are built, and the rules that give its values their types."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from cnp.errors import CompileError, quote
from cnp.frontends.builder.layouts import Pointer, Spec, Struct, held_layout
from cnp.frontends.builder.pointers import Address, StructAddress
from cnp.frontends.builder.signs import (
    BY_MAGNITUDE,
    SIGNED,
    UNSIGNED_OPS,
    op_for,
    require_in_range,
    variable_type,
)
from cnp.frontends.builder.values import Operand, Truth, Value, describe
from cnp.frontends.callers import Site, caller, mistake
from cnp.frontends.source import Operation
from cnp.ir import ops
from cnp.ir.check.literals import read_number
from cnp.ir.ops import COMPARISON, CONVERSION, LITERAL_ROLES, OPS, Op
from cnp.ir.types import ARRAY, BOOL, F64, FLOAT, I64, INTEGER, U32, VECTOR, Type, mask_type

_BY_LEFT_OPERAND = (ops.SHL, ops.SHR, ops.SHRU, ops.ROTL, ops.ROTR)
_LOGICAL = (ops.AND, ops.OR, ops.XOR, ops.MOV)
_OF_ONE_TYPE = ("a", "b", "c")
# There are no unsigned twins of these, but a comparison that picks the first operand will do.
_EXTREMES = {ops.MIN: OPS["lt"], ops.MAX: OPS["gt"]}


class Body:
    """`sites` has the user's line for each of `ops`. Only the `current` body takes new ones."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.ops: list[Operation] = []
        self.sites: list[Site] = []
        self.current = False
        self._count = 0
        self._readings: set[str] = set()

    def emit(self, op: Operation) -> None:
        if not self.current:
            raise mistake(
                f"this value belongs to {quote(self.name)}, whose `with` block this is not"
            )
        self.ops.append(op)
        self.sites.append(caller())

    def temporary(self, stem: str = "") -> str:
        """A new name, for a variable or a label."""
        self._count += 1
        return f"{stem}%{self._count}"

    # Values from variables.

    def fresh(self, layout: Type | Pointer, name: str = "") -> Value:
        name = name or self.temporary()
        if isinstance(layout, Pointer):
            kind = StructAddress if isinstance(layout.target, Struct) else Address
            return kind(self, name, layout)
        if layout is BOOL:
            return Truth(self, name, I64)
        return Value(self, name, layout if layout in SIGNED else layout.held)

    def variable(self, layout: Type | Pointer, initial: Operand | None, stem: str) -> Value:
        value = self.fresh(layout, self.temporary(stem))
        type_ = variable_type(layout)
        if initial is None:
            self.emit(("var", value._name, type_.name))
            return value
        # With no `var`, the checker refuses a use that this place does not lead to.
        given = variable_type(initial._type) if isinstance(initial, Value) else None
        if given is not type_ and not (type_ is I64 and type(initial) is int):
            self.emit(("splat" if type_.family & VECTOR else "conv", value._name, type_.name, 0))
        return value._assign(initial)

    def arrived(self, name: str, layout: Type | Pointer) -> Value:
        """The value of a parameter, or of what a load or call gave, which for a u32 is an i64."""
        if layout is not U32:
            return self.fresh(layout, name)
        value = self.fresh(U32)
        self.emit(("conv", value._name, "i32", name))
        return value

    def reading(self, value: Value) -> Value:
        """Marks a value as a copy of what is stored elsewhere, which it could be mistaken for."""
        self._readings.add(value._name)
        return value

    def refuse_reading(self, value: Value, instead: str) -> None:
        if value._name in self._readings:
            raise mistake(
                f"this value is a copy of what was read; write {instead} for the place itself, "
                "or b.mov(value) for a variable"
            )

    # Operands from values.

    def literal(self, given: object) -> Any:
        if isinstance(given, Value):
            raise mistake("this operand is a Python number, fixed when the program is built")
        try:
            return read_number(given)
        except CompileError:
            hint = "; a null pointer is 0, and a callee with no result gives None" * (given is None)
            raise mistake(f"expected a value or a number, not {quote(given)}{hint}") from None

    def operand(self, given: object) -> Any:
        if not isinstance(given, Value):
            return self.literal(given)
        if given._body is not self:
            raise mistake(
                f"this value belongs to {quote(given._body.name)}; pass it as an argument"
            )
        return given._name

    def widened(self, given: object) -> Any:
        """An operand for a place that takes either integer type, and would extend an i32's sign."""
        operand = self.operand(given)
        if not isinstance(given, Value) or given._type is not U32:
            return operand
        wide = self.temporary()
        self.emit(("convu", wide, "i64", operand))
        return wide

    def passed(self, given: object, layout: Type | Pointer) -> Any:
        """An operand that is stored, passed or returned as a declared type."""
        if isinstance(given, Address) and isinstance(layout, Pointer):
            fits = given._pointer.target == layout.target and given._pointer.const <= layout.const
        elif isinstance(given, Value):
            wanted = variable_type(layout)
            fits = given._type is wanted or given._type.family == wanted.family == INTEGER
        else:
            fits = True
        if not fits:
            array = isinstance(given, Value) and given._type.family == ARRAY
            advice = "b.addr gives its address" if array else "convert it with .to()"
            raise mistake(f"{describe(given)} stands where {layout} is needed; {advice}")
        return self.widened(given)

    def unify(self, op: Op, sources: Sequence[object]) -> tuple[Type, list[Any]]:
        """The one type of an op's sources, and their operands."""
        type_: Type | None = None
        operands: list[Any] = []
        for source in sources:
            if isinstance(source, Value) and source._body is self:
                if type_ is None:
                    type_ = source._type
                elif source._type is not type_:
                    return self._unify_mixed(op, sources)
                operands.append(source._name)
            else:
                operands.append(source if type(source) is int else self.operand(source))
        if type_ is None:
            floats = float in map(type, operands) or op.accepts & (INTEGER | FLOAT) == FLOAT
            type_ = F64 if floats else I64
            operands = [_float(each) for each in operands] if floats else operands
        return type_, operands

    def _unify_mixed(self, op: Op, sources: Sequence[object]) -> tuple[Type, list[Any]]:
        """The types that may meet in one op, since there is only one thing that they can mean."""
        types = list(dict.fromkeys(each._type for each in sources if isinstance(each, Value)))
        widest = max(types, key=lambda type_: type_.size)
        if widest.family & VECTOR and {*types} == {widest, widest.element}:
            spread = [
                self.apply(ops.SPLAT, (widest, each))
                if isinstance(each, Value) and each._type is not widest
                else each
                for each in sources
            ]
            return self.unify(op, spread)
        if all(type_.family == INTEGER for type_ in types):
            # A comparison's 0 or 1, and a shift's count, take the other operand's type.
            numbers = [each for each in sources if not isinstance(each, Truth)]
            leaders = sources[:1] if op in _BY_LEFT_OPERAND else numbers
            leading = {each._type for each in leaders if isinstance(each, Value)}
            if len(leading) == 1:
                (type_,) = leading
                return self.unify(op, [self._as(type_, each) for each in sources])
            if len({*map(variable_type, types)}) == 1 and op not in BY_MAGNITUDE:
                unsigned = next(type_ for type_ in types if type_ in SIGNED)
                return unsigned, [self.operand(each) for each in sources]
        if op is ops.MOV:
            raise mistake(f'a variable of {types[0]} cannot take {types[1]}; add .to("{types[0]}")')
        mixed = " and ".join(map(str, types))
        common = max(types, key=lambda type_: (type_.family == FLOAT, type_.size)).element
        raise mistake(f'{op.name} mixes {mixed}; convert one, as with .to("{common}")')

    def _as(self, type_: Type, source: object) -> object:
        return (
            self.convert(ops.CONV, type_, source)
            if isinstance(source, Value) and source._type is not type_
            else source
        )

    # Ops on values.

    def compute(self, op: Op, sources: Sequence[object], into: Value | None = None) -> Value:
        """Arithmetic or a comparison, into a new variable or a given one."""
        if into is not None and op is ops.MOV:
            type_, operands = self.unify(op, (into, *sources))
            del operands[0]
        else:
            type_, operands = self.unify(op, sources)
        if op in BY_MAGNITUDE:
            require_in_range(type_, operands)
        if not (type_.signed and op.accepts & type_.family):
            if op in _EXTREMES and not type_.signed:
                picked: Value = self.apply(
                    ops.SELECT, (self.compute(_EXTREMES[op], sources), *sources)
                )
                return picked
            op = op_for(op, type_)
        if into is not None:
            result = into
        elif op.rule == COMPARISON and type_.family & VECTOR:
            result = Value(self, self.temporary(), mask_type(type_))
        elif op.rule == COMPARISON or (op in _LOGICAL and _truths(sources)):
            result = Truth(self, self.temporary(), I64)
        elif op is ops.MOV and isinstance(sources[0], Address):
            result = self.fresh(sources[0]._pointer)
        else:
            result = Value(self, self.temporary(), type_)
        self.emit((op.name, result._name, *operands))
        return result

    def convert(self, op: Op, spec: Spec, source: object) -> Value:
        layout = held_layout(spec)
        type_, operands = self.unify(op, (source,))
        narrow = isinstance(layout, Type) and layout.size < 4
        if layout is BOOL and op is ops.CONV:
            return self.compute(OPS["ne"], (source, 0))
        if narrow and op is ops.CONV and type_.family == FLOAT:
            return self.convert(op, layout, self.convert(op, I64, source))
        if not type_.signed or (type_.family == FLOAT and layout in SIGNED):
            op = UNSIGNED_OPS.get(op, op)
        result = self.fresh(layout)
        self.emit(
            (op.name, result._name, (layout if narrow else variable_type(layout)).name, *operands)
        )
        return result

    def apply(self, op: Op, given: Sequence[Any]) -> Any:
        """Any op of the table that needs no symbol. `given` has its operands after dst."""
        if op.rule == ops.ARITHMETIC or op.rule == COMPARISON:
            return self.compute(op, given)
        if op.rule == CONVERSION:
            return self.convert(op, *given)
        roles = dict(zip([role for role in op.operands if role != "dst"], given, strict=True))
        alike = [role for role in roles if role in _OF_ONE_TYPE and "type" not in roles]
        type_, unified = self.unify(op, [roles[role] for role in alike])
        operands = dict(zip(alike, unified, strict=True))
        if op in BY_MAGNITUDE:
            require_in_range(type_, unified)
        if alike:
            op = op_for(op, type_)
        row = [operands[role] if role in operands else self._by_role(role, roles) for role in roles]
        if "dst" not in op.operands:
            self.emit((op.name, *row))
            return None
        name = self.temporary()
        self.emit((op.name, name, *row))
        layout = _result(op, roles, type_)
        return self.arrived(name, layout) if op is ops.GET else self.fresh(layout, name)

    def _by_role(self, role: str, roles: dict[str, Any]) -> Any:
        given = roles[role]
        if role == "type":
            return held_layout(given).name
        if role == "value":
            return self.passed(given, _array(roles["array"]).element)
        if role == "labels":
            return (
                list(given) if isinstance(given, Iterable) and not isinstance(given, str) else given
            )
        if role == "exception" and isinstance(given, type) and given.__module__ == "builtins":
            return given.__name__
        if role in LITERAL_ROLES or role == "label":
            return self.literal(given) if isinstance(given, Value) else given
        return self.widened(given)

    def element(self, whole: Value, key: Operand | slice | str) -> Value:
        if whole._type.family & VECTOR:
            part: Value = self.apply(ops.LANE, (whole, key))
        elif not isinstance(key, slice):
            part = self.apply(ops.GET, (whole, key))
        elif key.step is None:
            stop = self.apply(ops.LEN, (whole,)) if key.stop is None else key.stop
            part = self.apply(ops.VIEW, (whole, 0 if key.start is None else key.start, stop))
        else:
            raise mistake("a slice of an array has no step")
        return self.reading(part)

    def set_element(self, whole: Value, key: Operand | str, value: Operand) -> None:
        if whole._type.family & VECTOR:
            whole._assign(self.with_lane(whole, key, value))
        else:
            self.apply(ops.SET, (whole, key, value))

    def with_lane(self, vector: Value, lane: object, value: Operand) -> Value:
        result = self.fresh(vector._type)
        operands = self.operand(vector), self.literal(lane), self.operand(value)
        self.emit(("setlane", result._name, *operands))
        return result


def _float(number: int | float) -> int | float:
    """An op with no variable takes its type from its literals. The checker refuses a huge one."""
    return float(number) if abs(number) < 1 << 1023 else number


def _truths(sources: Sequence[object]) -> bool:
    return isinstance(sources[0], Truth | bool) and isinstance(sources[-1], Truth | bool)


def _array(given: object) -> Type:
    if not isinstance(given, Value) or given._type.family != ARRAY:
        raise mistake(f'{describe(given)} is not an array such as "f64[]", nor a typed pointer')
    return given._type


def _result(op: Op, roles: dict[str, Any], sources: Type) -> Type | Pointer:
    """The type of an op's dst."""
    if "type" in roles:
        return held_layout(roles["type"])
    if "array" in roles:
        array = _array(roles["array"])
        results: dict[Op, Type] = {ops.GET: array.element, ops.VIEW: array}
        return Pointer(array.element) if op is ops.ADDR else results.get(op, I64)
    if op is ops.SELECT:
        if _truths((roles["a"], roles["b"])):
            return BOOL
        pointers = [roles[role] for role in "ab" if isinstance(roles[role], Address)]
        return pointers[0]._layout if pointers else sources
    return sources.element
