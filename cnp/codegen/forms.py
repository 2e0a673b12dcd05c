"""The seam between lowering and a native backend: named forms that write their own bytes.

A form's operands are those of its instruction (see `Inst`): dst, a, b, c and d are registers.
Its name is built from these parts, in this order:

    add, branch, load, ...   the op; also const (dst = the immediate)
    _not                     a float branch that is taken where the condition fails
    _lt                      the condition, for compare, branch and select
    _i64                     the type of the sources, or of the memory
    _to_f64                  the type of the result, for conversions and select
    _by8                     the scale of an index b
    _at2                     a lane
    _imm                     the immediate stands for b, or is an address's offset

A form that can trap or overflow jumps to its label. FRAME_FORMS are the rest. A backend may lack
a form with an immediate or a scale, and selection then manages without.
"""

from __future__ import annotations

from abc import abstractmethod

from cnp.codegen.linker import Label, Linker
from cnp.ir.ops import CONDITIONS, Condition, Op
from cnp.ir.types import HELD_TYPES, Type
from cnp.prelude import Callable, Final, final, i64
from cnp.targets.target import Target

FRAME_FORMS: Final = {
    "open_frame": "saves the frame pointer and the return address, and starts a frame",
    "reserve_imm": "adds the immediate, which is negative, to the stack pointer",
    "reserve": "adds a to the stack pointer",
    "close_frame": "undoes open_frame and reserve",
    "leave": "returns",
    "jump": "jumps to the label, and keeps the scratch register; its last way goes furthest",
    "jump_register": "jumps to the address a",
    "jump_table": "jumps by entry a of the table at the label",
    "call": "calls the label",
    "call_register": "calls the address a",
    "clear_vectors": "makes the vector registers cheap for foreign code to use",
    "context": "sets dst to the context's address",
    "check_stack": "jumps to the label if the stack pointer is below the context's limit",
    "check_stack_against": "jumps to the label if the stack pointer is below a",
    "count_down_imm": "adds the negative immediate to the countdown, and jumps unless that wraps",
    "count_out_imm": "likewise, but jumps if it does wrap",
    "open_context": "runs under the context a from here on, with traps resuming at the label",
    "close_context": "writes the countdown back to the context",
    "unwind": "resumes where open_context said, on its stack",
    **{f"pad{size}": "does nothing, in that many bytes" for size in range(1, 9)},
}

# The sources, as bits.
A: Final = 1
B: Final = 2
C: Final = 4
D: Final = 8

# The parts of a name after its type, as one small number.
IMMEDIATE: Final = 1
NEGATED: Final = 2
_SCALED: Final = 1 << 2
_AT_LANE: Final = 2 << 2
_TO_TYPE: Final = 3 << 2
_KIND: Final = 3 << 2
_NUMBER_SHIFT: Final = 4
_CONDITION_SHIFT: Final = 8
_CONDITION_NAMES: Final = ["", *CONDITIONS]
_RECENT_FORMS: Final = 1021


def by_scale(log2_scale: i64) -> i64:
    return _SCALED | log2_scale << _NUMBER_SHIFT


def at_lane(lane: i64) -> i64:
    return _AT_LANE | lane << _NUMBER_SHIFT


def to_type(type_: Type) -> i64:
    return _TO_TYPE | type_.code << _NUMBER_SHIFT


def on_condition(condition: Condition) -> i64:
    return (condition.code + 1) << _CONDITION_SHIFT


def form_name(op: Op, type_: Type, details: i64) -> str:
    parts = [op.name, "not" if details & NEGATED else ""]
    parts += [_CONDITION_NAMES[details >> _CONDITION_SHIFT], type_.name]
    number = details >> _NUMBER_SHIFT & 15
    if details & _KIND == _SCALED:
        parts.append(f"by{1 << number}")
    elif details & _KIND == _AT_LANE:
        parts.append(f"at{number}")
    elif details & _KIND == _TO_TYPE:
        parts.append(f"to_{HELD_TYPES[number].name}")
    parts.append("imm" if details & IMMEDIATE else "")
    return "_".join([part for part in parts if part])


class Form:
    """One way to write a form, for the immediates from `lowest` to `highest` by `step`.

    It changes dst, the scratch registers and the `clobbers`, none of which may hold an operand.
    dst may be the register of a source only if that is in `shares`. `in_place` is a shorter way
    for when dst is the register of the source `overwrites`; it has a `shares` of its own.
    `encode`, if there is one, is the target's encoding of the immediate, and may refuse it.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        # The backend's: its place in `forms`, its parts as one number, and its next best way.
        self.number: i64 = -1
        self.key: i64 = -1
        self.next_best: Form | None = None
        self.clobbers: i64 = 0
        self.shares: i64 = A | B | C | D
        self.overwrites: i64 = 0
        self.in_place: Form | None = None
        self.lowest: i64 = 0
        self.highest: i64 = 0
        self.step: i64 = 1
        self.encode: Callable[[int], int] | None = None

    @final
    def fits(self, imm: i64) -> bool:
        if self.lowest <= imm and imm <= self.highest and not imm & (self.step - 1):
            return self.encode is None or self.encode(imm) >= 0
        return False

    @abstractmethod
    def emit(
        self, linker: Linker, dst: i64, a: i64, b: i64, c: i64, d: i64, imm: i64, label: Label
    ) -> None:
        """Appends the form to the linker's section."""


class Backend:
    """A target's forms, loaded as they are asked for. Threads may share one."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.forms: Final[list[Form]] = []
        self._by_name: Final[dict[str, list[Form]]] = {}
        self._by_key: Final[dict[int, list[Form]]] = {}
        # In front of that dict, which is three times slower.
        self._recent: Final[list[Form | None]] = [None] * _RECENT_FORMS

    def load(self, name: str) -> list[Form]:
        """The ways to write a form, best first; none if there is no such form."""
        raise NotImplementedError

    def named(self, name: str) -> list[Form]:
        ways = self._by_name.get(name)
        if ways is None:
            ways = self.load(name)
            for place, form in enumerate(ways, 1):
                form.next_best = ways[place] if place < len(ways) else None
                self.forms.append(form)
                form.number = self.forms.index(form)
            self._by_name[name] = ways
        return ways

    def find(self, op: Op, type_: Type, details: i64, imm: i64) -> Form | None:
        """The best way to write the form of these parts that has room for the immediate."""
        key = details << 16 | op.code << 6 | type_.code
        form = self._recent[key % _RECENT_FORMS]
        if form is None or form.key != key:
            form = self._look_up(op, type_, details, key)
        while form is not None and not form.fits(imm):
            form = form.next_best
        return form

    def _look_up(self, op: Op, type_: Type, details: i64, key: i64) -> Form | None:
        ways = self._by_key.get(key)
        if ways is None:
            ways = self._by_key[key] = self.named(form_name(op, type_, details))
        if not ways:
            return None
        best = self._recent[key % _RECENT_FORMS] = ways[0]
        best.key = key
        return best

    def require(self, op: Op, type_: Type, details: i64, imm: i64) -> Form:
        form = self.find(op, type_, details, imm)
        if form is None:
            raise LookupError(f"{self.target.name} has no form {form_name(op, type_, details)}")
        return form


def fitting(ways: list[Form], imm: i64) -> Form | None:
    for form in ways:
        if form.fits(imm):
            return form
    return None
