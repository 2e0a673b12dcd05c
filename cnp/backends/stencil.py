"""The stencil backend: forms are copied from the table that clang built, and patched.

A table has a line for each stencil, in order of name, with these columns:

    name  code  clobbers  shares  lowest:highest:step[:encoding]  hole...

The code and the mask of clobbers are in hexadecimal. A hole (see `stencilgen.model.Hole`)
is kind:bit:width:shift[:addend[:data]]. Holes hold zero, so patching is an exclusive or.
"""

from __future__ import annotations

import os

from librt.strings import write_u64_le

from cnp import targets
from cnp.codegen.forms import Backend, Form
from cnp.codegen.linker import Field, Label, Linker, word_bytes
from cnp.prelude import Final, final, i64, mypyc_attr, u64
from cnp.targets.target import Target

_OPERANDS: Final = {"dst": 0, "a": 1, "b": 2, "c": 3, "d": 4}
_backends: Final[dict[str, Backend]] = {}


def load(target: Target) -> Backend:
    backend = _backends.get(target.name)
    if backend is None:
        backend = _backends[target.name] = StencilTable(target)
    return backend


def table_path(target: str) -> str:
    return os.path.join(targets.__path__[0], f"{target}.stencils")


@final
@mypyc_attr(acyclic=True)
class Hole:
    def __init__(self, column: str) -> None:
        parts = column.split(":")
        self.kind: Final = parts[0]
        self.bit: i64 = int(parts[1])
        self.width: i64 = int(parts[2])
        self.shift: i64 = int(parts[3])
        self.addend: i64 = int(parts[4]) if len(parts) > 4 else 0
        self.data: Final = bytes.fromhex(parts[5]) if len(parts) > 5 else b""


@final
@mypyc_attr(acyclic=True)
class Word:
    """Up to eight bytes of a stencil, which are patched as one integer.

    Multiplying a register's low three bits by its operand's `low`, and the rest by its `high`,
    puts them in all of that operand's holes at once.
    """

    imm_shift: i64 = 0
    imm_mask: i64 = 0
    imm_place: u64 = 0

    def __init__(self, code: bytes, start: i64, holes: list[Hole], following: Word | None) -> None:
        self.following: Final = following
        self.size: i64 = len(code)
        self.bits: u64 = int.from_bytes(code, "little")
        low, high = [0] * len(_OPERANDS), [0] * len(_OPERANDS)
        for hole in holes:
            bit = hole.bit - 8 * start
            first, last = max(bit, 0), min(bit + hole.width, 8 * self.size)
            if first < last and hole.kind == "imm":
                assert not self.imm_mask, "a word has one immediate at most"
                self.imm_shift, self.imm_mask = hole.shift + first - bit, (1 << (last - first)) - 1
                self.imm_place = 1 << int(first)
            elif first < last and hole.kind in _OPERANDS:
                (high if hole.shift else low)[_OPERANDS[hole.kind]] |= 1 << int(bit)
        self.dst_low: u64 = low[0]
        self.a_low: u64 = low[1]
        self.b_low: u64 = low[2]
        self.c_low: u64 = low[3]
        self.d_low: u64 = low[4]
        self.dst_high: u64 = high[0]
        self.a_high: u64 = high[1]
        self.b_high: u64 = high[2]
        self.c_high: u64 = high[3]
        self.d_high: u64 = high[4]
        self.has_c_or_d: Final = self.c_low | self.d_low | self.c_high | self.d_high != 0


@final
@mypyc_attr(acyclic=True)
class Relocation:
    """A hole for the way to the form's label, or to a constant, or to the pooled immediate."""

    def __init__(self, hole: Hole, holes: list[Hole]) -> None:
        self.to_label: Final = hole.kind == "target"
        self.field: Final = Field(hole.bit, hole.width, hole.shift, hole.addend)
        self.data: Final = hole.data
        for other in holes:
            if other.kind == "target" and other.shift == hole.shift + hole.width:
                self.field.span += other.width


@final
class Stencil(Form):
    """Its holes are read when it is first used: a process's first compile uses one in three."""

    _first_word: Word | None = None
    _is_read = False

    def __init__(self, row: str, target: Target) -> None:
        name, code, clobbers, shares, immediates, *holes = row.split()
        super().__init__(name)
        self.clobbers = int(clobbers, 16)
        self.shares = _sources(shares)
        self.overwrites = _sources(name.partition("_over_")[2])
        lowest, highest, step, *encoding = immediates.split(":")
        self.encode = target.encodings[encoding[0]] if encoding else None
        self.lowest, self.highest, self.step = int(lowest), int(highest), int(step)
        self.code: Final = bytes.fromhex(code.strip("-"))
        self.is_pooled: Final = " literal:" in row
        self._columns: Final = holes
        # Instructions of a fixed size have fields that cross bytes, so a word is one instruction.
        self._word_size: Final = 8 if len(target.filler) == 1 else len(target.filler)
        self._relocations: list[Relocation] = []

    @property
    def holes(self) -> list[Hole]:
        return [Hole(column) for column in self._columns]

    def _read_holes(self) -> None:
        holes, size, word = self.holes, self._word_size, None
        for start in reversed(range(0, len(self.code), size)):
            word = Word(self.code[start : start + size], start, holes, word)
        self._first_word = word
        self._relocations = [
            Relocation(hole, holes)
            for hole in holes
            if hole.kind != "imm" and hole.kind not in _OPERANDS
        ]
        self._is_read = True

    def emit(
        self, linker: Linker, dst: i64, a: i64, b: i64, c: i64, d: i64, imm: i64, label: Label
    ) -> None:
        if not self._is_read:
            self._read_holes()
        if self._relocations:
            self._refer(linker, imm, label)
        if self.encode is not None:
            imm = self.encode(imm)
        out, word = linker.out, self._first_word
        while word is not None:
            bits = word.bits ^ u64(imm >> word.imm_shift & word.imm_mask) * word.imm_place
            bits ^= u64(dst & 7) * word.dst_low ^ u64(dst >> 3 & 3) * word.dst_high
            bits ^= u64(a & 7) * word.a_low ^ u64(a >> 3 & 3) * word.a_high
            bits ^= u64(b & 7) * word.b_low ^ u64(b >> 3 & 3) * word.b_high
            if word.has_c_or_d:
                bits ^= u64(c & 7) * word.c_low ^ u64(c >> 3 & 3) * word.c_high
                bits ^= u64(d & 7) * word.d_low ^ u64(d >> 3 & 3) * word.d_high
            write_u64_le(out, bits)
            if word.size < 8:
                out.truncate(len(out) + word.size - 8)
            word = word.following

    def _refer(self, linker: Linker, imm: i64, label: Label) -> None:
        for hole in self._relocations:
            goal = label
            if not hole.to_label:
                goal = linker.pooled(hole.data if len(hole.data) else word_bytes(imm))
            linker.refer(len(linker.out), hole.field, goal)


def _sources(letters: str) -> i64:
    return sum([1 << _OPERANDS[letter] - 1 for letter in letters.strip("-")])


@final
class StencilTable(Backend):
    def __init__(self, target: Target) -> None:
        super().__init__(target)
        with open(table_path(target.name), "rb") as table:
            self._text: Final = table.read()

    def rows(self, first: str = "", last: str = "~") -> list[str]:
        """The rows between these. Splitting the whole table would slow a process's start."""
        text, lowest, highest = self._text, first.encode(), last.encode()
        low, high = 0, len(text)
        while low < high:
            start = text.rfind(b"\n", 0, (low + high) // 2) + 1
            if text[start : start + len(lowest)] < lowest:
                low = text.index(b"\n", start) + 1
            else:
                high = start
        while high < len(text) and text[high : high + len(highest)] <= highest:
            high = text.index(b"\n", high) + 1
        return text[low:high].decode().splitlines()

    def load(self, name: str) -> list[Form]:
        stencils = {
            row.partition(" ")[0]: Stencil(row, self.target)
            for row in self.rows(name + " ", name + "__")
            if row.startswith((name + " ", name + "__"))
        }
        for each, stencil in stencils.items():
            if stencil.overwrites:
                general = stencils[each.partition("_over_")[0].rstrip("_")]
                general.in_place = stencil
                general.clobbers |= stencil.clobbers
        ways = [stencil for stencil in stencils.values() if not stencil.overwrites]
        return [*sorted(ways, key=_cost)]


def _cost(stencil: Stencil) -> tuple[bool, int]:
    """One that is made for its immediate is best. A load from the pool counts as 8 more bytes."""
    return stencil.lowest != stencil.highest, len(stencil.code) + 8 * stencil.is_pooled
