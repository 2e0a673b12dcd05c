"""A function's variables while it is being checked: their names, types, reads and assignments."""

from __future__ import annotations

from cnp.errors import CompileError, quote
from cnp.ir.check.forwarding import Forwarding
from cnp.ir.check.literals import read_name, scattered
from cnp.ir.check.names import Names
from cnp.ir.nodes import NONE, Block, Function, Inst, Value
from cnp.ir.ops import MOV
from cnp.ir.types import ARRAY, I64, Type
from cnp.prelude import Final, final, i64, mypyc_attr

# A Value.assigned_in: on every path to the ops that are still to be checked.
ALWAYS: Final = -2


class UntypedError(Exception):
    """A variable was read above its first assignment."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.name = name


@final
@mypyc_attr(acyclic=True)
class Array:
    """An array variable. Its address stands for it when assignments are tracked."""

    def __init__(self, type_: Type, address: Value, length: Value) -> None:
        self.type: Final = type_
        self.address: Final = address
        self.length: Final = length


@final
@mypyc_attr(acyclic=True)
class Mention:
    """A variable's first read or assignment in a block."""

    def __init__(self, value: Value, block: Block, position: i64) -> None:
        self.value = value
        self.block = block
        self.position = position


class Variables(Forwarding):
    """`inferred` has the types of the variables, where some are read above their assignment."""

    def __init__(self, function: Function, ops: i64, inferred: dict[str, Type]) -> None:
        super().__init__(function)
        # An array is here too, as a value of its own type that no instruction uses.
        self.variables: Final = Names(ops + len(function.symbol.param_names))
        self.may_have_arrays = len(inferred) > 0
        self.reads: Final[list[Mention]] = []
        self.assignments: Final[list[Mention]] = []
        self.zeroing: Final[list[Inst]] = []
        self._inferred: Final = inferred
        self._arrays: Final[dict[str, Array]] = {}
        self._declared_at: Final[dict[int, int]] = {}
        # Variables by the address of their name, which is quicker than its text where it works.
        self._recent: Final = [NONE] * (256 if ops > 64 else 32)
        self._last_recent: i64 = len(self._recent) - 1
        function.params = []
        names, types = function.symbol.param_names, function.symbol.signature.params
        for number in range(len(names)):
            self._declare(names[number], types[number], function.params)

    def _declare(self, name: str, type_: Type, values: list[Value]) -> None:
        """Makes a variable that is assigned on entry, and adds its values to `values`."""
        if self.is_known(name):
            raise CompileError(f'{quote(name)} is already in use; "var" comes before every use')
        if type_.family == ARRAY:
            array = self._new_array(name, type_)
            array.address.assigned_in = ALWAYS
            values.append(array.address)
            values.append(array.length)
        else:
            value = self._enter(name, self.function.variable(type_.held))
            value.assigned_in = ALWAYS
            values.append(value)

    def declare_zeroed(self, name: str, type_: Type) -> None:
        """A scalar gets its zero only if that may be read, which keeps its live range short."""
        values: list[Value] = []
        self._declare(name, type_, values)
        for value in values:
            self._declared_at[value.id] = self.position
            if type_.family == ARRAY:
                self.zero_on_entry(value)
            else:
                value.assigned_in = -1

    def zero_on_entry(self, value: Value) -> bool:
        """Tells whether the variable has a `var` that allows it."""
        position = self._declared_at.get(value.id)
        if position is not None and position >= 0:
            self._declared_at[value.id] = -1
            zero = self.function.constant(value.type, 0)
            self.zeroing.append(Inst(MOV, value.type, position, value, zero, NONE))
        return position is not None

    def _enter(self, name: str, value: Value) -> Value:
        value.name, value.name_address = name, id(name)
        self.variables.add(value)
        return value

    def _new_array(self, name: str, type_: Type) -> Array:
        array = Array(type_, self.function.variable(I64), self.function.variable(I64))
        array.address.name = name
        array.length.name = name + ".len"
        self._enter(name, Value(type_, -1))
        self._arrays[name], self.may_have_arrays = array, True
        return array

    def _find(self, operand: object) -> Value:
        """The variable that a source names, or NONE for a literal."""
        address: i64 = id(operand)
        value = self._recent[scattered(address) & self._last_recent]
        if value.name_address != address:
            if not isinstance(operand, str):
                return NONE
            value = self.variables.get(operand)
            if value is NONE:
                value = self._bring_in(operand)
            self._recent[scattered(address) & self._last_recent] = value
        return value

    def _bring_in(self, name: str) -> Value:
        """Makes the variable of a name that is read and was not assigned above."""
        type_ = self._inferred.get(name)
        if type_ is None:
            raise UntypedError(name)
        if type_.family != ARRAY:
            return self._enter(name, self.function.variable(type_))
        self._new_array(name, type_)
        return self.variables.get(name)

    def is_known(self, name: str) -> bool:
        return self.variables.get(name) is not NONE

    def type_of(self, name: object) -> Type | None:
        """The type that a dst already has, unless that is an array's."""
        value = self.variables.get(name) if isinstance(name, str) else NONE
        return None if value.id < 0 else value.type

    def read(self, operand: object) -> Value:
        """The variable that a source names, or NONE for a literal."""
        value = self._find(operand)
        if value.forwarded:
            source = self.stand_in(value)
            if source is not value:
                return source
        if value.id >= 0:
            self._note_read(value)
        elif value.type.family == ARRAY:
            raise CompileError(f'{quote(operand)} is an array; use "get", "len" or "addr"')
        return value

    def is_array(self, operand: object) -> bool:
        return self._find(operand).type.family == ARRAY

    def read_array(self, operand: object) -> Array:
        value = self._find(operand)
        if value.type.family != ARRAY:
            raise CompileError(f"{quote(operand)} is not an array")
        array = self._arrays[value.name]
        self._note_read(array.address)
        return array

    def destination(self, operand: object, type_: Type) -> Value:
        """The variable that a dst names. If that is new, it gets this type."""
        address: i64 = id(operand)
        value = self._recent[scattered(address) & self._last_recent]
        if value.name_address != address:
            name = read_name(operand, "variable")
            value = self.variables.get(name)
            if value is NONE:
                value = self.function.variable(type_)
                value.name, value.name_address = name, address
                value.assigned_in, value.recorded = self._reach(), False
                value.start = self.position
                self.variables.add(value)
            self._recent[scattered(address) & self._last_recent] = value
        return value

    def assign(self, operand: object, type_: Type) -> Value:
        """The variable for a dst of exactly this type. Read the op's sources first."""
        value = self.destination(operand, type_)
        self.note_assignment(value, type_)
        return value

    def assign_array(self, operand: object, type_: Type) -> Array:
        name = read_name(operand, "variable")
        known = self.variables.get(name)
        if known is NONE:
            self._new_array(name, type_)
        elif known.type is not type_:
            raise _retyped(known, type_)
        self.forget_facts()
        self.note_assignment(self._arrays[name].address, I64)
        return self._arrays[name]

    def move(self, operand: object, source: Value) -> None:
        self.copy(self.assign(operand, source.type), source)

    def _note_read(self, value: Value) -> None:
        if value.assigned_in != ALWAYS and value.assigned_in != self._block.index:
            self._record(self.reads, value)
            # Later reads in this block stand or fall with this one.
            value.assigned_in = self._block.index

    def note_assignment(self, value: Value, type_: Type) -> None:
        if value.type is not type_:
            raise _retyped(value, type_)
        if value.forwarded:
            self.need_again(value)
        if value.watched:
            value.watched = False
            self.forget_facts()
        if value.assigned_in != ALWAYS and value.assigned_in != self._block.index:
            self._record(self.assignments, value)
            value.assigned_in = self._reach()

    def _reach(self) -> i64:
        """With no jump waiting for its label, every way to the ops below comes through here."""
        return self._block.index if self._labels_ahead and self._block.index else ALWAYS

    def _record(self, mentions: list[Mention], value: Value) -> None:
        """Most variables never leave their block, so a first assignment is recorded only now."""
        if not value.recorded:
            value.recorded = True
            self.assignments.append(Mention(value, self.function.blocks[value.assigned_in], -1))
        mentions.append(Mention(value, self._block, self.position))


def _retyped(value: Value, new: Type) -> CompileError:
    return CompileError(
        f"{quote(value.name)} is {value.type.name} and cannot take {new.name}; "
        "a variable has one type"
    )
