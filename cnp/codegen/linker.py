"""Collects the code of functions, lays it out, and patches the references to labels."""

from __future__ import annotations

from librt.strings import BytesWriter, write_i32_le, write_i64_le

from cnp.errors import CompileError
from cnp.prelude import Final, final, i32, i64, mypyc_attr, u8
from cnp.targets.target import Target

# A function's sections, in the order that they are laid out. The prologue is written last, when
# the size of the frame is known.
PROLOGUE: Final = 0
HOT: Final = 1
COLD: Final = 2
STUBS: Final = 3
TABLES: Final = 4
SECTIONS: Final = 5

# In place of an op's position in a mark.
DATA: Final = -1
SHARED: Final = -2
NAMED: Final = -3  # not a change of op, but the place of the next of the names

CODE_ALIGNMENT: Final = 64
_FUNCTION_ALIGNMENT: Final = 16


@mypyc_attr(acyclic=True)
class Label:
    """A place in the code. Pieces number the sections of all functions in turn."""

    def __init__(self) -> None:
        self.piece: i64 = -1
        self.offset: i64 = 0


NO_LABEL: Final = Label()


@final
@mypyc_attr(acyclic=True)
class Field:
    """Where in an instruction a distance goes: `width` bits from `bit`, for its bits from `shift`.

    The distance is from the start of the form, plus `addend`. `span` is the width together with
    that of another field, where the higher bits go.
    """

    def __init__(self, bit: i64, width: i64, shift: i64, addend: i64) -> None:
        self.bit = bit
        self.width = width
        self.span = width
        self.shift = shift
        self.addend = addend


@final
@mypyc_attr(acyclic=True)
class Reference:
    def __init__(self, piece: i64, offset: i64, field: Field, label: Label) -> None:
        self.piece = piece
        self.offset = offset
        self.field = field
        self.label = label


@final
@mypyc_attr(acyclic=True)
class Code:
    """A program's machine code, which runs at any 64-byte boundary.

    `starts` and `ends` are its functions' offsets. For listings, `marks` has three 32-bit words
    (piece, offset, position) wherever another op's code begins, `bases` has each piece's offset,
    and `names` are those of the user's labels.
    """

    def __init__(self, target: Target) -> None:
        self.target = target
        self.bytes = b""
        self.starts: list[int] = []
        self.ends: list[int] = []
        self.marks = b""
        self.bases: list[int] = []
        self.names: Final[list[str]] = []


@final
@mypyc_attr(acyclic=True)
class Linker:
    """Forms append their bytes to `out`, which is the current section."""

    def __init__(self, target: Target) -> None:
        self.code = Code(target)
        self._sections: Final = [BytesWriter() for _ in range(SECTIONS)]
        self.section: i64 = HOT
        self.out = self._sections[HOT]
        self._first_piece: i64 = 0
        self._aligned = False
        self.linked: Final = BytesWriter()
        self.marks = BytesWriter()
        self._position: i64 = SHARED
        self.references: list[Reference] = []
        self._pool: Final[dict[bytes, Label]] = {}

    def switch(self, section: i64) -> None:
        self.resume(section)
        self._write_mark(DATA if section == TABLES else self._position)

    def start_stub(self, label: Label) -> i64:
        """Writes out of the way from here, and gives the section to `resume` after that."""
        section = self.section
        self.switch(STUBS)
        self.bind(label)
        return section

    def resume(self, section: i64) -> None:
        """Goes back to a section, within the same op."""
        self.section = section
        self.out = self._sections[section]

    def mark(self, position: i64) -> None:
        """What follows is the code of the op at this position."""
        if position != self._position:
            self._position = position
            self._write_mark(position)

    def name_place(self, name: str) -> None:
        self.code.names.append(name)
        self._write_mark(NAMED)

    def _write_mark(self, position: i64) -> None:
        offset: i64 = len(self.out)
        write_i64_le(self.marks, self._first_piece + self.section | offset << 32)
        write_i32_le(self.marks, i32(position))

    def bind(self, label: Label) -> None:
        label.piece = self._first_piece + self.section
        label.offset = len(self.out)

    def refer(self, start: i64, field: Field, label: Label) -> None:
        """Notes that the form at `start` in this section has a field for the way to a label."""
        self.references.append(Reference(self._first_piece + self.section, start, field, label))

    def pooled(self, data: bytes) -> Label:
        """The label of a constant, whose size is a power of two."""
        label = self._pool.get(data)
        if label is None:
            label = self._pool[data] = Label()
        return label

    def jump_table(self, table: Label, labels: list[Label]) -> None:
        """Writes each label's distance from the table, as a 64-bit word."""
        section = self.section
        self.switch(TABLES)
        self.bind(table)
        for label in labels:
            self.refer(table.offset, Field(8 * (len(self.out) - table.offset), 64, 0, 0), label)
            write_i64_le(self.out, 0)
        self.resume(section)

    def misalignment(self) -> i64:
        """How many bytes more would bring hot code to where a loop should start."""
        self._aligned = True
        return -len(self.out) & (self.code.target.loop_alignment - 1)

    def end_function(self) -> None:
        code, linked = self.code, self.linked
        if self._aligned:
            self._align(code.target.loop_alignment, len(self._sections[PROLOGUE]))
        else:
            self._align(_FUNCTION_ALIGNMENT, 0)
        code.starts.append(len(linked))
        for number in range(SECTIONS):
            section = self._sections[number]
            if number == TABLES:
                code.ends.append(len(linked))
                self._align(8 if len(section) else 1, 0)
            code.bases.append(len(linked))
            if len(section):
                linked.write(section.getvalue())
                section.truncate(0)
        self._first_piece += SECTIONS
        self._aligned = False

    def _align(self, alignment: i64, ahead: i64) -> None:
        filler = self.code.target.filler
        gap = -(len(self.linked) + ahead) & (alignment - 1)
        if gap:
            self.linked.write(filler * (gap // len(filler)))

    def finish(self, places: list[int]) -> Code:
        """`places` says, for each of the program's functions, how many ended before it."""
        code, linked = self.code, self.linked
        code.starts = [code.starts[place] for place in places]
        code.ends = [code.ends[place] for place in places]
        if self._pool:
            self._lay_out_pool()
        for reference in self.references:
            self._patch(reference)
        code.bytes = linked.getvalue()
        code.marks = self.marks.getvalue()
        return code

    def _lay_out_pool(self) -> None:
        constants = sorted(self._pool, key=len, reverse=True)
        self.switch(PROLOGUE)
        self.mark(DATA)
        self._align(len(constants[0]), 0)
        self.code.bases.append(len(self.linked))
        for data in constants:
            self.bind(self._pool[data])
            self.out.write(data)
        self.linked.write(self.out.getvalue())

    def _patch(self, reference: Reference) -> None:
        field, label = reference.field, reference.label
        base: i64 = self.code.bases[reference.piece]
        start = base + reference.offset
        if label.piece != reference.piece:
            base = self.code.bases[label.piece]
        distance = (base + label.offset - start + field.addend) >> field.shift
        if field.width < 64:
            reach = 1 << (field.span - 1)
            if not -reach <= distance < reach:
                raise CompileError(f"the program's code is too large for {self.code.target.name}")
            distance &= (1 << field.width) - 1
        distance <<= field.bit & 7
        at, end = start + (field.bit >> 3), start + ((field.bit + field.width + 7) >> 3)
        while distance and at < end:
            self.linked[at] = self.linked[at] | u8(distance & 0xFF)
            distance >>= 8
            at += 1


def word_bytes(word: i64) -> bytes:
    """An immediate, as a constant for the pool."""
    writer = BytesWriter()
    write_i64_le(writer, word)
    return writer.getvalue()
