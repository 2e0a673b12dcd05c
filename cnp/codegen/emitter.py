"""Writes the small steps that allocation and calls are made of, on given registers."""

from __future__ import annotations

from cnp.codegen import context
from cnp.codegen.forms import IMMEDIATE, Backend, Form, by_scale, fitting, on_condition
from cnp.codegen.linker import NO_LABEL, Label, Linker
from cnp.ir.ops import ADD, BRANCH, CONST, LOAD, MOV, NE, STORE, TRAP_KINDS, Condition
from cnp.ir.types import F64, I64, I64X4, I64X8, INTEGER, U8, VECTOR_BYTES, Type
from cnp.prelude import Final, final, i64, mypyc_attr
from cnp.targets.target import FIRST_FLOAT, NO_REGISTER

WIDE_REGISTERS: Final = 16
_PADDINGS: Final = [f"pad{size}" for size in range(9)]


def carrier(type_: Type) -> Type:
    """The type whose moves, loads and stores serve for all that this one's register holds."""
    if type_.size < VECTOR_BYTES:
        return I64 if type_.family == INTEGER else F64
    return I64X4 if type_.size == VECTOR_BYTES else I64X8


@final
@mypyc_attr(acyclic=True)
class Emitter:
    def __init__(self, backend: Backend, linker: Linker) -> None:
        self.backend: Final = backend
        self.target = backend.target
        self.linker: Final = linker
        # The registers that the function at hand changes.
        self.changed: i64 = 0
        # The poll preserves no wide vector, so one that has them keeps them at this frame offset.
        self.wide_slots: i64 = -1
        self._trap_exit = NO_LABEL
        self._jump: Final = backend.named("jump")[0]

    def form(self, name: str, a: i64 = NO_REGISTER, label: Label = NO_LABEL) -> None:
        """One of the FRAME_FORMS."""
        form = self.backend.named(name)[0]
        self.changed |= form.clobbers | (1 << a if a >= 0 else 0)
        form.emit(self.linker, a, a, 0, 0, 0, 0, label)

    def _emit(self, form: Form, dst: i64, a: i64, b: i64, c: i64, imm: i64) -> None:
        self.changed |= form.clobbers | 1 << dst
        form.emit(self.linker, dst, a, b, c, NO_REGISTER, imm, NO_LABEL)

    def jump(self, label: Label) -> None:
        self._jump.emit(self.linker, 0, 0, 0, 0, 0, 0, label)

    def move(self, dst: i64, source: i64, type_: Type) -> None:
        if dst != source:
            self._emit(self.backend.require(MOV, carrier(type_), 0, 0), dst, source, 0, 0, 0)

    def constant(self, dst: i64, type_: Type, bits: i64) -> None:
        self._emit(self.backend.require(CONST, type_, IMMEDIATE, bits), dst, 0, 0, 0, bits)

    def add(self, dst: i64, a: i64, offset: i64) -> None:
        form = self.backend.find(ADD, I64, IMMEDIATE, offset)
        if form is None:
            self.add(dst, a, 0)
            self.constant(self.target.offset_scratch, I64, offset)
            form = self.backend.require(ADD, I64, 0, 0)
            self._emit(form, dst, dst, self.target.offset_scratch, 0, 0)
        else:
            self._emit(form, dst, a, 0, 0, offset)

    def load(self, dst: i64, type_: Type, base: i64, offset: i64) -> None:
        self._access(True, dst, carrier(type_), base, offset)

    def store(self, source: i64, type_: Type, base: i64, offset: i64) -> None:
        self._access(False, source, carrier(type_), base, offset)

    def _access(self, loads: bool, register: i64, type_: Type, base: i64, offset: i64) -> None:
        op = LOAD if loads else STORE
        form = self.backend.find(op, type_, IMMEDIATE, offset)
        if form is None:
            self.constant(self.target.offset_scratch, I64, offset)
            form, offset = self.backend.require(op, type_, by_scale(0) | IMMEDIATE, 0), 0
        self._emit(form, register, base, self.target.offset_scratch, register, offset)

    def load_context(self, dst: i64, field: i64) -> None:
        self.form("context", dst)
        self.load(dst, I64, dst, field)

    def branch(self, a: i64, condition: Condition, imm: i64, label: Label) -> None:
        details = on_condition(condition)
        form = self.backend.find(BRANCH, I64, details | IMMEDIATE, imm)
        if form is None:
            self.constant(self.target.offset_scratch, I64, imm)
            form = self.backend.require(BRANCH, I64, details, 0)
        form.emit(self.linker, 0, a, self.target.offset_scratch, 0, 0, imm, label)

    def reserve(self, size: i64) -> None:
        form = fitting(self.backend.named("reserve_imm"), -size)
        if form is None:
            self.constant(self.target.scratch, I64, -size)
            self.form("reserve", self.target.scratch)
        elif size:
            self._emit(form, 0, 0, 0, 0, -size)

    def align_loop(self) -> None:
        gap = self.linker.misalignment()
        while gap:
            size = min(gap, 8)
            self.form(_PADDINGS[size])
            gap -= size

    def poll(self, work: i64, held: i64, resume: Label) -> None:
        """Counts work done and goes on at `resume`, by way of the runtime's poll when it is due.

        `held` are the registers that are in use.
        """
        self._count_down("count_down_imm", work, resume)
        self._call_poll(held)

    def poll_in_passing(self, work: i64, held: i64, heeds_alarms: bool = False) -> None:
        """Likewise, in straight-line code: the way that is not due falls through."""
        linker, due, resume = self.linker, Label(), Label()
        self._count_down("count_out_imm", work, due)
        if heeds_alarms:
            self._heed(context.PYTHON_ALARM, due)
            self._heed(context.CANCEL_ALARM, due)
        linker.bind(resume)
        section = linker.start_stub(due)
        self._call_poll(held)
        self.jump(resume)
        linker.resume(section)

    def _heed(self, alarm: i64, label: Label) -> None:
        scratch = self.target.scratch
        self.load_context(scratch, alarm)
        self._access(True, scratch, U8, scratch, 0)
        self.branch(scratch, NE, 0, label)

    def _count_down(self, name: str, work: i64, label: Label) -> None:
        ways = self.backend.named(name)
        amount = max(-work, ways[-1].lowest)
        form = fitting(ways, amount)
        assert form is not None
        form.emit(self.linker, 0, 0, 0, 0, 0, amount, label)

    def _call_poll(self, held: i64) -> None:
        self._access_wide_slots(False, held)
        self.load_context(self.target.scratch, context.POLL)
        self.form("call_register", self.target.scratch)
        self._access_wide_slots(True, held)

    def _access_wide_slots(self, loads: bool, held: i64) -> None:
        for number in range(WIDE_REGISTERS if self.wide_slots >= 0 else 0):
            if held >> FIRST_FLOAT + number & 1:
                offset = self.wide_slots + number * I64X8.size
                self._access(loads, FIRST_FLOAT + number, I64X8, self.target.stack_pointer, offset)

    def trap(self, position: i64, kind: i64) -> None:
        if self._trap_exit is NO_LABEL:
            self._trap_exit = Label()
        self.constant(self.target.scratch, I64, position * TRAP_KINDS + kind)
        self.jump(self._trap_exit)

    def trap_stub(self, position: i64, kind: i64) -> Label:
        """A label that traps, out of the way."""
        label = Label()
        section = self.linker.start_stub(label)
        self.trap(position, kind)
        self.linker.resume(section)
        return label

    def trap_exit(self, key: int) -> None:
        """Where all traps go, with the site in the scratch register."""
        if self._trap_exit is not NO_LABEL:
            scratch, record = self.target.scratch, self.target.call_register
            self.linker.bind(self._trap_exit)
            self.form("context", record)
            self.store(scratch, I64, record, context.TRAP_SITE)
            self.constant(scratch, I64, key)
            self.store(scratch, I64, record, context.TRAP_PROGRAM)
            self.form("unwind")
