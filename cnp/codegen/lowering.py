"""Walks a function's blocks, gives each instruction its registers, and has its form written."""

from __future__ import annotations

from cnp.codegen.calls import Calls
from cnp.codegen.emitter import Emitter
from cnp.codegen.forms import A, B, C, D, Form
from cnp.codegen.frame import WORD, Frame
from cnp.codegen.jumps import Jumps
from cnp.codegen.linker import NO_LABEL, Label
from cnp.codegen.liveness import Liveness
from cnp.codegen.registers import Registers
from cnp.codegen.selection import Needs
from cnp.ir.nodes import FOREIGN, Block, Function, Inst, Value
from cnp.ir.ops import ALLOCA, COMMUTATIVE, JMP, MOV, PURE, RET, SWITCH, TERMINATOR, TRAP, UNWIND
from cnp.prelude import Final, final, i64, mypyc_attr
from cnp.targets.target import NO_REGISTER


@final
@mypyc_attr(acyclic=True)
class Lowering:
    """A `guarded` function polls, checks its stack, and sees exceptions after foreign calls."""

    def __init__(
        self,
        emitter: Emitter,
        function: Function,
        needs: Needs,
        liveness: Liveness,
        entries: list[Label],
        guarded: bool,
    ) -> None:
        target = emitter.target
        in_registers = min(
            len(target.foreign_arguments.integers), len(target.foreign_arguments.floats)
        )
        frame = Frame(WORD * max(needs.most_foreign_arguments - in_registers, 0))
        registers = Registers(emitter, frame, liveness)
        self._emitter: Final = emitter
        self._linker: Final = emitter.linker
        self._forms: Final = emitter.backend.forms
        self._function: Final = function
        self._needs: Final = needs
        self._liveness: Final = liveness
        self._frame: Final = frame
        self._registers: Final = registers
        self._calls: Final = Calls(
            emitter, function, needs, frame, registers, liveness, entries, guarded
        )
        self._jumps: Final = Jumps(emitter, function, registers, liveness, guarded)

    def run(self) -> None:
        self._jumps.begin_function()
        self._calls.receive_params()
        self._jumps.poll_on_entry(self._needs.calls)
        for block in self._function.blocks:
            self._jumps.begin_block(block)
            self._liveness.enter(block)
            for inst in block.insts:
                if inst.form >= 0:
                    self._lower_form(inst, block)
                elif inst.op is MOV:
                    self._move(inst)
                else:
                    self._lower_other(inst, block)
                self._liveness.now += 1
            block.discard()  # while it is still in the cache
        self._calls.write_prologue()
        self._calls.declare_clobbers()
        self._linker.end_function()

    def _lower_form(self, inst: Inst, block: Block) -> None:
        self._linker.mark(inst.position)
        form = self._forms[inst.form]
        if form.clobbers:
            self._registers.locked = 0
            self._registers.vacate(form.clobbers)
            self._emitter.changed |= form.clobbers
        self._registers.locked = form.clobbers
        a = b = c = d = dst = i64(NO_REGISTER)
        if inst.a.id >= 0:
            a = self._registers.read(inst.a)
            if inst.b.id >= 0:
                b = self._registers.read(inst.b)
            if inst.c.id >= 0:
                c = self._registers.read(inst.c)
                if inst.d.id >= 0:
                    d = self._registers.read(inst.d)
                    self._use_up(inst.d)
                self._use_up(inst.c)
            if b >= 0:
                self._use_up(inst.b)
            self._use_up(inst.a)
        value = inst.dst
        if value.id >= 0:
            self._registers.release(value)
            if inst.op.traits & COMMUTATIVE and b >= 0 and self._prefers(value, b, a):
                a, b = b, a
            shorter = form.in_place
            if shorter is not None:
                dst = a if shorter.overwrites == A else c if shorter.overwrites == C else d
                self._registers.locked = form.clobbers | _unshared(shorter, a, b, c, d)
                if self._registers.is_free(dst) and not self._prefers(value, value.hint, dst):
                    form = shorter
            if form is not shorter:
                self._registers.locked = form.clobbers | _unshared(form, a, b, c, d)
                dst = self._registers.take(value)
            self._emitter.changed |= 1 << dst
            if not self._define(value, dst) and inst.op.traits & PURE:
                return
        if inst.op.traits & TERMINATOR:
            self._jumps.branch(inst, block, form, dst, a, b)
        else:
            label = self._emitter.trap_stub(inst.position, inst.trap) if inst.trap else NO_LABEL
            form.emit(self._linker, dst, a, b, c, d, inst.imm, label)

    def _use_up(self, source: Value) -> None:
        if not self._liveness.advance(source):
            self._registers.release(source)

    def _prefers(self, value: Value, register: i64, other: i64) -> bool:
        """Whether a result is better put in the first register than in the other."""
        registers = self._registers
        if register == other or register < 0 or registers.occupied >> register & 1:
            return False
        at_home = value.crosses_blocks and register == value.hint
        return at_home or bool(registers.occupied >> other & 1)

    def _define(self, value: Value, register: i64) -> bool:
        """Tells whether anything reads it."""
        lives = self._liveness.advance(value)
        if lives:
            self._registers.bind(value, register, True)
        return lives

    def _lower_other(self, inst: Inst, block: Block) -> None:
        self._linker.mark(inst.position)
        self._registers.locked = 0
        op = inst.op
        if op is JMP:
            self._jumps.jump(block.successors[0])
        elif op is RET:
            self._jumps.poll_on_exit(self._needs.calls)
            self._calls.ret(inst)
        elif op is TRAP:
            self._emitter.trap(inst.position, inst.imm)
        elif op is SWITCH:
            index = self._registers.read(inst.a)
            self._use_up(inst.a)
            self._jumps.switch(inst, block, index)
        elif op is ALLOCA:
            self._registers.release(inst.dst)
            dst = self._registers.take(inst.dst)
            offset = self._frame.reserve(max(inst.imm, 1))
            self._emitter.add(dst, self._emitter.target.stack_pointer, offset)
            self._define(inst.dst, dst)
        elif op is UNWIND:
            self._emitter.form("unwind")
        else:
            if op.traits & TERMINATOR:
                self._jumps.poll_on_exit(self._needs.calls)
            self._calls.call(inst)
            if inst.callee.convention == FOREIGN:
                self._jumps.poll_after_foreign()

    def _move(self, inst: Inst) -> None:
        """A variable takes over the register of a source that dies."""
        value, source = inst.dst, inst.a
        register = source.register
        lives = self._liveness.advance(source) and value is not source
        self._registers.release(value)
        if self._liveness.advance(value):
            if lives or register < 0:
                self._linker.mark(inst.position)
                self._registers.locked = 1 << register if register >= 0 else 0
                register = self._registers.take(value)
                self._registers.fetch(register, source)
            else:
                self._registers.release(source)
            self._registers.bind(value, register, True)
        elif not lives:
            self._registers.release(source)


def _unshared(form: Form, a: i64, b: i64, c: i64, d: i64) -> i64:
    """The sources' registers that the result may not take."""
    registers: i64 = 0
    if form.shares != A | B | C | D:
        if a >= 0 and not form.shares & A:
            registers |= 1 << a
        if b >= 0 and not form.shares & B:
            registers |= 1 << b
        if c >= 0 and not form.shares & C:
            registers |= 1 << c
        if d >= 0 and not form.shares & D:
            registers |= 1 << d
    return registers
