"""Runs a few forms on the CPU, with every allocatable register set before and read back after."""

import ctypes

from cnp.codegen.emitter import Emitter
from cnp.codegen.linker import Label, Linker
from cnp.ir.types import F64, I64, I64X4, I64X8
from cnp.runtime.native import memory
from cnp.targets.target import FIRST_FLOAT

SLOT = I64X8.size


def allocatable(target):
    return [register for register in range(63) if target.allocatable >> register & 1]


class Rig:
    """`write(emitter, label)` writes the code under test. `jumped` says if it went to the label."""

    def __init__(self, backend, write, vector=I64X4):
        self.vector = vector
        target = self.target = backend.target
        self._file = ctypes.create_string_buffer(65 * SLOT)
        emitter = self._emitter = Emitter(backend, Linker(target))
        saved = [(n, F64 if n >= FIRST_FLOAT else I64) for n in target.foreign_saved]
        emitter.form("open_frame")
        emitter.reserve(16 * len(saved))
        for slot, (register, type_) in enumerate(saved):
            emitter.store(register, type_, target.stack_pointer, 8 * slot)
        self._transfer(emitter.load)
        label = Label()
        write(emitter, label)
        for jumped in (0, 1):
            if jumped:
                emitter.linker.bind(label)
            self._transfer(emitter.store)
            emitter.constant(target.call_register, I64, jumped)
            emitter.store(target.call_register, I64, target.scratch, 64 * SLOT)
            for slot, (register, type_) in enumerate(saved):
                emitter.load(register, type_, target.stack_pointer, 8 * slot)
            for name in ("clear_vectors", "close_frame", "leave"):
                emitter.form(name)
        emitter.linker.end_function()
        self._block = memory.install(emitter.linker.finish([]).bytes)

    def _transfer(self, access):
        self._emitter.constant(self.target.scratch, I64, ctypes.addressof(self._file))
        for register in allocatable(self.target):
            type_ = self.vector if register >= FIRST_FLOAT else I64
            access(register, type_, self.target.scratch, register * SLOT)

    def run(self, registers):
        """Takes and gives each register's bytes."""
        for register, content in registers.items():
            start = register * SLOT
            self._file[start : start + len(content)] = content
        ctypes.CFUNCTYPE(None)(self._block.address)()
        raw = self._file.raw
        self.jumped = bool(raw[64 * SLOT])
        return {n: raw[n * SLOT :][: len(content)] for n, content in registers.items()}


def noise(target, random, vector=I64X4):
    """Random bytes for every register."""
    return {
        n: random.randbytes(vector.size if n >= FIRST_FLOAT else 8) for n in allocatable(target)
    }
