"""Calling conventions: entry, calls and returns.

Private calls pass what misses a register through the context's transfer area, which the receiver
empties at once. Nothing is left on the stack, so a tail call is a jump.
"""

from __future__ import annotations

from cnp.codegen import context
from cnp.codegen.emitter import WIDE_REGISTERS, Emitter
from cnp.codegen.frame import WORD, Frame
from cnp.codegen.linker import NO_LABEL, PROLOGUE, Label
from cnp.codegen.liveness import DEAD, Liveness
from cnp.codegen.registers import Placement, Registers, bank, count, highest
from cnp.codegen.selection import Needs
from cnp.errors import CompileError
from cnp.ir.limits import MAX_FRAME_BYTES
from cnp.ir.nodes import (
    FOREIGN,
    FUNCTION_SYMBOL,
    LINKED,
    NONE,
    PRESERVING,
    Function,
    Inst,
    Symbol,
    Value,
)
from cnp.ir.ops import ENTER, STACK_OVERFLOW, TAILCALL
from cnp.ir.types import F64, I64, I64X4, INTEGER, VECTOR, VECTOR_BYTES, Type, wrap
from cnp.prelude import Final, final, i64, mypyc_attr
from cnp.targets.target import FIRST_FLOAT, INTEGER_REGISTERS, Passing, Target, mask

# Above the frame pointer lie the caller's, and the return address.
_INCOMING: Final = 2 * WORD
_UNCHECKED_FRAME: Final = context.UNCHECKED_STACK // 2 - _INCOMING


def lost_to(callee: Symbol, target: Target) -> i64:
    """The registers whose values a call does not leave as they were."""
    foreign = callee.convention == FOREIGN
    return target.allocatable & (~target.foreign_survivors if foreign else callee.clobbers)


def _size(value: Value) -> i64:
    return value.type.size if value.type.family & VECTOR else WORD


def _has_vector(values: list[Value]) -> bool:
    for value in values:
        if value.type.family & VECTOR:
            return True
    return False


def _distribute(values: list[Value], passing: Passing, placement: Placement) -> list[Value]:
    """Gives the values their registers, and returns those that get none."""
    overflow: list[Value] = []
    integers: i64 = 0
    floats: i64 = 0
    for value in values:
        if value.type.family == INTEGER and integers < len(passing.integers):
            placement.add(passing.integers[integers], value, False)
            integers += 1
        elif value.type.family != INTEGER and floats < len(passing.floats):
            placement.add(passing.floats[floats], value, False)
            floats += 1
        else:
            overflow.append(value)
    return overflow


@final
@mypyc_attr(acyclic=True)
class Calls:
    """`entries` are the labels of the program's functions."""

    def __init__(
        self,
        emitter: Emitter,
        function: Function,
        needs: Needs,
        frame: Frame,
        registers: Registers,
        liveness: Liveness,
        entries: list[Label],
        guarded: bool,
    ) -> None:
        self._emitter: Final = emitter
        self._target: Final = emitter.target
        self._function: Final = function
        self._convention: Final = function.symbol.convention
        self._needs: Final = needs
        self._frame: Final = frame
        self._registers: Final = registers
        self._liveness: Final = liveness
        self._entries: Final = entries
        self._guarded = guarded
        # What this function must leave as it found it: register, type, slot.
        self._saved: Final[list[tuple[int, Type, int]]] = []

    # Entry and exit.

    def receive_params(self) -> None:
        target, params = self._target, self._function.params
        self._emitter.changed = 0
        self._emitter.wide_slots = -1
        if self._needs.vectors > VECTOR_BYTES:
            self._emitter.wide_slots = self._frame.reserve(WIDE_REGISTERS * self._needs.vectors)
        if self._convention == FOREIGN:
            self._save(target.foreign_saved, F64)
        elif self._convention == PRESERVING:
            self._save([each for each in range(63) if target.allocatable >> each & 1], I64X4)
            self._emitter.form("clear_vectors")
        for param in params:
            if param.next_use < 0 and not param.crosses_blocks:
                param.next_use = DEAD
        if self._convention == FOREIGN:
            self._receive(params, target.foreign_arguments, True)
        else:
            self._receive(params, target.private, False)

    def _save(self, registers: list[int], float_type: Type) -> None:
        for register in registers:
            type_ = float_type if register >= FIRST_FLOAT else I64
            slot = self._frame.reserve(type_.size, WORD)
            self._emitter.store(register, type_, self._target.stack_pointer, slot)
            self._saved.append((register, type_, slot))

    def write_prologue(self) -> None:
        emitter, symbol, size = self._emitter, self._function.symbol, self._frame.size
        if size > MAX_FRAME_BYTES * 3 // 2:
            cause = f"the frame of {symbol.name} would take {size:,} bytes, which is past the limit"
            raise CompileError(cause, symbol.position)
        emitter.linker.mark(symbol.position)
        emitter.linker.switch(PROLOGUE)
        emitter.linker.bind(self._entries[symbol.number])
        emitter.form("open_frame")
        if self._guarded and (self._needs.calls or size > _UNCHECKED_FRAME):
            overflow = emitter.trap_stub(symbol.position, STACK_OVERFLOW)
            if size > _UNCHECKED_FRAME:
                limit = self._target.call_register
                emitter.load_context(limit, context.STACK_LIMIT)
                emitter.add(limit, limit, size)
                emitter.form("check_stack_against", limit, overflow)
            else:
                emitter.form("check_stack", label=overflow)
        emitter.reserve(size)

    def declare_clobbers(self) -> None:
        """A caller also loses the registers of the arguments and results, used here or not."""
        symbol, passing = self._function.symbol, self._target.private
        integers = floats = i64(0)
        for type_ in symbol.signature.results:
            if type_.family == INTEGER:
                integers += 1
            else:
                floats += 1
        placement = self._registers.placement_for_passing()
        _distribute(self._function.params, passing, placement)
        symbol.clobbers = self._emitter.changed | placement.taken | 1 << self._target.call_register
        symbol.clobbers |= mask(passing.integers[:integers]) | mask(passing.floats[:floats])

    def ret(self, inst: Inst) -> None:
        foreign = self._convention == FOREIGN
        self._advance_over(inst)
        passing = self._target.foreign_results if foreign else self._target.private
        self._registers.shuffle(self._send(inst.args, passing, False))
        self._clear_vectors(inst.args)
        self._close_frame()
        self._emitter.form("leave")

    def _close_frame(self) -> None:
        for register, type_, slot in self._saved:
            self._emitter.load(register, type_, self._target.stack_pointer, slot)
        self._emitter.form("close_frame")

    def _clear_vectors(self, passed: list[Value]) -> None:
        if self._needs.vectors and not _has_vector(passed):
            self._emitter.form("clear_vectors")

    # Passing values.

    def _send(self, values: list[Value], passing: Passing, on_stack: bool) -> Placement:
        """Stores the values that miss a register, and says where the others are to go."""
        placement = self._registers.placement_for_passing()
        overflow = _distribute(values, passing, placement)
        if overflow:
            base = self._target.stack_pointer
            if not on_stack:
                base = self._target.call_register
                self._registers.vacate(1 << base)
                self._emitter.load_context(base, context.TRANSFER)
            offset: i64 = 0
            for value in overflow:
                self._store(value, base, offset)
                offset += _size(value)
        return placement

    def _store(self, value: Value, base: i64, offset: i64) -> None:
        emitter, scratch = self._emitter, self._target.scratch
        if value.register >= 0:
            emitter.store(value.register, value.type, base, offset)
        elif value.constant:
            bits = value.bits
            if value.type.family & VECTOR and value.type.element.size == 4:
                bits = wrap(bits << 32 | bits & 0xFFFF_FFFF, I64)
            emitter.constant(scratch, I64, bits)
            for word in range(0, _size(value), WORD):
                emitter.store(scratch, I64, base, offset + word)
        else:
            self._copy(
                self._target.stack_pointer, self._registers.slot(value), base, offset, _size(value)
            )

    def _copy(self, source: i64, start: i64, base: i64, offset: i64, size: i64) -> None:
        for word in range(0, size, WORD):
            self._emitter.load(self._target.scratch, I64, source, start + word)
            self._emitter.store(self._target.scratch, I64, base, offset + word)

    def _receive(self, values: list[Value], passing: Passing, on_stack: bool) -> None:
        """Binds the values that arrive in registers, and copies the others to their slots."""
        registers, target = self._registers, self._target
        placement = self._registers.placement_for_passing()
        overflow = _distribute(values, passing, placement)
        arriving = placement.taken
        while arriving:
            register = highest(arriving)
            arriving ^= 1 << register
            value = placement.values[register]
            registers.release(value)
            if value.next_use == DEAD:
                continue
            if not registers.allocatable >> register & 1:
                registers.locked = placement.taken
                arrived, register = register, registers.take(value)
                self._emitter.move(register, arrived, value.type)
            registers.bind(value, register, True)
        if overflow:
            base, offset = target.frame_pointer, i64(_INCOMING)
            if not on_stack:
                base, offset = target.call_register, 0
                self._emitter.load_context(base, context.TRANSFER)
            for value in overflow:
                registers.release(value)
                if value.next_use != DEAD:
                    self._copy(
                        base, offset, target.stack_pointer, registers.slot(value), _size(value)
                    )
                offset += _size(value)

    def _advance_over(self, inst: Inst) -> None:
        if inst.b is not NONE:
            self._liveness.advance(inst.b)
        if inst.a is not NONE:
            self._liveness.advance(inst.a)
        for value in reversed(inst.args):
            if not value.constant:
                self._liveness.advance(value)

    # Calls.

    def call(self, inst: Inst) -> None:
        emitter, registers, target = self._emitter, self._registers, self._target
        callee = inst.callee
        foreign = callee.convention == FOREIGN
        resume = Label() if inst.op is ENTER else NO_LABEL
        self._advance_over(inst)
        if inst.op is ENTER:
            emitter.form("open_context", registers.read(inst.b), resume)
        passing = target.foreign_arguments if foreign else target.private
        placement = self._send(inst.args, passing, foreign)
        if inst.a is not NONE:
            placement.add(target.call_register, inst.a, False)
        lost = lost_to(callee, target)
        if self._needs.vectors:
            lost |= target.allocatable & ~INTEGER_REGISTERS
        emitter.changed |= lost
        if inst.op is not TAILCALL:
            self._keep_across(lost, inst.results)
        registers.shuffle(placement)
        self._clear_vectors(inst.args)
        if callee.signature.variadic and target.float_count >= 0:
            emitter.constant(target.float_count, I64, count(placement.taken & ~INTEGER_REGISTERS))
        self._go(inst)
        if inst.op is TAILCALL:
            return
        self._forget_lost(lost, inst)
        if inst.op is ENTER:
            emitter.linker.bind(resume)
        for value in inst.results:
            self._liveness.advance(value)
        self._receive(inst.results, target.foreign_results if foreign else target.private, False)
        if inst.op is ENTER:
            emitter.form("close_context")
            # A trap may have left in the middle of vector code.
            emitter.form("clear_vectors")

    def _keep_across(self, lost: i64, results: list[Value]) -> None:
        """Moves or saves the values that are needed after a call, out of the registers it takes."""
        registers = self._registers
        held = registers.occupied & lost
        while held:
            register = highest(held)
            held ^= 1 << register
            value = registers.holders[register]
            if value.next_use == DEAD or value.constant or (results and value is results[0]):
                continue
            safe = registers.allocatable & bank(value) & ~(lost | registers.occupied)
            if safe:
                registers.relocate(value, highest(safe))
            else:
                registers.save(registers.dirty & 1 << register)

    def _forget_lost(self, lost: i64, inst: Inst) -> None:
        registers = self._registers
        registers.forget(lost)
        registers.locked = 0
        if registers.occupied:
            for value in inst.args:
                if value.next_use == DEAD and not value.constant:
                    registers.release(value)
            if inst.a is not NONE and inst.a.next_use == DEAD:
                registers.release(inst.a)
            if inst.b is not NONE and inst.b.next_use == DEAD:
                registers.release(inst.b)

    def _go(self, inst: Inst) -> None:
        emitter, callee, address = self._emitter, inst.callee, self._target.call_register
        tail = inst.op is TAILCALL
        if inst.a is NONE and callee.kind != FUNCTION_SYMBOL:
            emitter.constant(address, I64, wrap(callee.entry, I64))
            if callee.convention == LINKED:
                emitter.load(address, I64, address, 0)
                emitter.form("context", self._target.scratch)
                emitter.store(address, I64, self._target.scratch, context.RECORD)
                emitter.load(address, I64, address, 0)
        if tail:
            self._close_frame()
        if inst.a is NONE and callee.kind == FUNCTION_SYMBOL:
            emitter.form("jump" if tail else "call", label=self._entries[callee.number])
        else:
            emitter.form("jump_register" if tail else "call_register", address)
