"""A function's body while it is being checked: its operands, as values of the types needed."""

from __future__ import annotations

from cnp.errors import CompileError, quote
from cnp.ir.check.literals import literal_bits, scattered
from cnp.ir.check.variables import Array, Variables
from cnp.ir.check.writes import WriteGraph
from cnp.ir.nodes import NONE, Function, Inst, Program, Value
from cnp.ir.ops import AND, COMPARE, CONV, MOV, SEXT8, SEXT16, Op
from cnp.ir.types import BOOL, I32, I64, INTEGER, Type, wrap
from cnp.prelude import Final, final, i64


@final
class Body(Variables):
    def __init__(
        self,
        program: Program,
        function: Function,
        end: i64,
        writes: WriteGraph,
        inferred: dict[str, Type],
    ) -> None:
        super().__init__(function, end - function.symbol.position, inferred)
        self.program: Final = program
        self.writes: Final = writes
        self.frame_bytes: i64 = 0

    def typed(self, value: Value, operand: object, type_: Type) -> Value:
        """What `read` gave for an operand, as a source of exactly this type."""
        if value.id < 0:
            return self._literal(operand, type_)
        if value.type is not type_:
            raise _mistyped(operand, value.type, type_)
        return value

    def _literal(self, operand: object, type_: Type) -> Value:
        """Constants lie among the recent variables, under the negated address of their literal."""
        address: i64 = id(operand)
        value = self._recent[scattered(address) & self._last_recent]
        if value.name_address != -address or value.type is not type_:
            value = self.function.constant(type_, literal_bits(operand, type_.element))
            value.name_address = -address
            self._recent[scattered(address) & self._last_recent] = value
        return value

    def source(self, operand: object, type_: Type) -> Value:
        return self.typed(self.read(operand), operand, type_)

    def integer(self, operand: object, literal_type: Type) -> Value:
        """A source that may have either integer type."""
        value = self.read(operand)
        if value.id >= 0 and value.type.family == INTEGER:
            return value
        return self.typed(value, operand, literal_type)

    def declared(self, operand: object, type_: Type) -> Value:
        """A source that is passed or returned as a declared type, wrapped to it."""
        if type_.family != INTEGER:
            return self.source(operand, type_)
        return self.wrapped(self.integer(operand, type_.held), type_)

    def wrapped(self, value: Value, type_: Type) -> Value:
        """An integer of either type, in the range of a declared type."""
        if value.type is type_:
            return value
        held = type_.held
        if value.constant:
            return self.function.constant(held, wrap(wrap(value.bits, type_), held))
        if type_ is BOOL:
            return self.compute(COMPARE, I64, value, self.function.constant(value.type, 0))
        if value.type is not held:
            value = self.compute(CONV, held, value, NONE)
        if type_.size == held.size:
            return value
        if type_.signed:
            return self.compute(SEXT8 if type_.size == 1 else SEXT16, I64, value, NONE)
        return self.compute(AND, I64, value, self.function.constant(I64, wrap(-1, type_)))

    def test(self, op: Op, value: Value) -> Inst:
        """Emits an instruction whose condition is that an integer, or a mask, is not zero."""
        compare = self.comparison_in(value)
        if compare is None:
            return self.emit(op, value.type, NONE, value, self.function.constant(value.type, 0))
        if self.definition(value, COMPARE) is not None:
            self.take_in(compare)
        inst = self.emit(op, compare.type, NONE, compare.a, compare.b)
        inst.condition = compare.condition
        return inst

    def comparison_in(self, value: Value) -> Inst | None:
        """The last instruction, if it is a comparison of scalars whose result this alone holds."""
        insts = self._block.insts
        if insts and insts[-1].op is COMPARE and value.type.family == INTEGER:
            last = insts[-1]
            if last.dst is value and last.a is not value and last.b is not value:
                return last
        return None

    def assign_loosely(self, operand: object, type_: Type) -> Value:
        """As `assign`, where either integer type will do. Follow the op with `settle`."""
        value = self.destination(operand, type_)
        if value.type is not type_ and value.type.family == type_.family == INTEGER:
            return self.function.variable(type_)
        self.note_assignment(value, type_)
        return value

    def settle(self, operand: object, value: Value) -> None:
        if value.assigned_in == -1:
            other = I64 if value.type is I32 else I32
            self.emit(CONV, value.type, self.assign(operand, other), value, NONE)

    def copy_loosely(self, operand: object, value: Value) -> None:
        dst = self.assign_loosely(operand, value.type)
        self.emit(MOV, value.type, dst, value, NONE)
        self.settle(operand, dst)

    def alias(self, operand: object, source: Array) -> Array:
        """The array for a dst that is to be another, or a part of it."""
        array = self.assign_array(operand, source.type)
        self.writes.alias(self.position, source.address.name, array.address.name)
        return array


def _mistyped(operand: object, given: Type, needed: Type) -> CompileError:
    return CompileError(
        f'{quote(operand)} is {given.name} where {needed.name} is needed; convert it with "conv"'
    )
