"""What the builder needs to know about an instruction set."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from cnp.codegen.listing import disassembler
from cnp.targets.target import FIRST_FLOAT, Target
from stencilgen.model import Hole


@dataclass(frozen=True)
class Register:
    """A register as an instruction names it: which one, and how much of it."""

    number: int
    view: str


Token = Register | int | str


@dataclass(frozen=True)
class Relocation:
    """The field that a kind of relocation fills, from the relocation's offset."""

    bit: int
    width: int
    shift: int = 0
    relative: bool = True


@dataclass(frozen=True)
class Immediate:
    """What an immediate may be, and where it goes once the target's `encoding` has had it.

    A field is the bit of its instruction where it starts, its width, and the value's bit there.
    """

    values: range
    fields: list[tuple[int, int, int]]
    encoding: str = ""


@dataclass(frozen=True)
class Jump:
    """A direct jump. `condition` is the ISA's own business, and None for always."""

    condition: Any
    distance: int


class Isa(ABC):
    target: Target
    triple: str
    flags: list[str]
    # The register of each operand, by class, and the constant that stands for each immediate.
    integer_placeholders: dict[str, int]
    float_placeholders: dict[str, int]
    immediate_placeholders: dict[str, int]
    relocations: dict[str, Relocation]
    registers: dict[str, Register]
    # Holds what the code generator leaves to the target's own stencils.
    reserved: set[int]
    # How many float registers a vector takes, from one whose number is a multiple of that.
    float_group = 1
    # For what flipping bits cannot find: where a register's field may start in an instruction,
    # and the immediates, by a pattern of stencil names of which the first to match counts.
    register_fields: list[int] = []
    immediate_fields: dict[str, Immediate] = {}

    @abstractmethod
    def defines(self) -> dict[str, str]:
        """The macros that give C the placeholder registers."""

    @abstractmethod
    def read_jump(self, code: bytes) -> Jump | None:
        """The jump that this one instruction is, if it is one."""

    @abstractmethod
    def write_jump(self, condition: Any) -> tuple[bytes, Hole]:
        """A jump of the longest reach, and the target hole that it has."""

    @abstractmethod
    def negate(self, condition: Any) -> Any: ...

    def tidy(self, text: str) -> str:
        """An instruction's text without what varies from one register to the next."""
        return text

    @cached_property
    def capstone(self) -> Any:
        return disassembler(self.target)

    def tokens(self, code: bytes) -> list[Token] | None:
        """The words of exactly one instruction."""
        for _, size, mnemonic, operands in self.capstone.disasm_lite(code, 0, 1):
            if size == len(code):
                words = re.findall(r"-?\w+", self.tidy(f"{mnemonic} {operands}"))
                return [self._token(word) for word in words]
        return None

    def _token(self, word: str) -> Token:
        if re.fullmatch(r"-?(0x[0-9a-f]+|[1-9]\d*|0)", word):
            return int(word, 0)
        return self.registers.get(word, word)

    def leader(self, number: int) -> int:
        """The register that the allocator knows this one by."""
        return number - number % self.float_group if number >= FIRST_FLOAT else number

    def split(self, code: bytes) -> list[slice]:
        """Where each instruction lies."""
        return [slice(at, at + size) for at, size, _, _ in self.capstone.disasm_lite(code, 0)]

    def implicit_writes(self, code: bytes) -> set[int]:
        decoder = disassembler(self.target)
        decoder.detail = True
        names = {
            instruction.reg_name(register)
            for instruction in decoder.disasm(code, 0)
            for register in instruction.regs_write
        }
        return {self.registers[name].number for name in names if name in self.registers}
