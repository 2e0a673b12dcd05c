"""Writes the ops of one function, and remembers the line that each came from."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from types import CellType, CodeType
from typing import Any, NoReturn, Protocol, TypeAlias, final

from cnp.frontends.jit.errors import Unreachable
from cnp.frontends.jit.values import Array, Int, Value, Word

Op: TypeAlias = tuple[object, ...]
# Ops, among which a number starts a new line of source.
Chunk: TypeAlias = list[Op | int]
Holder: TypeAlias = dict[str, Any] | CellType
# Compiles a call, given the emitter and then the arguments.
Rule: TypeAlias = Callable[..., Value]


class Module(Protocol):
    """What a function's code needs from the program around it."""

    backend: str
    # Whether any function so far takes a part of an array.
    has_views: bool

    def declare(self, key: Hashable, op: str, name: str, *operands: object) -> str:
        """The name of a declaration, which is made once for each key."""

    def keep(self, thing: object) -> int:
        """An object's address, which stays valid for as long as the program."""

    def call(
        self, code: Emitter, function: Callable[..., object], arguments: Sequence[Value]
    ) -> Value:
        """Calls a Python function, which is compiled into the program."""

    def constant(self, thing: object) -> Value:
        """An object's value, with a guard on each array in it."""

    def read(self, code: Emitter, holder: Holder, name: str) -> Value | None:
        """What a namespace or closure cell holds, with a guard against its changing."""


@final
class Loop:
    """A loop that is being written. `entry` is the only way in, and ends with the jump to it."""

    def __init__(self, entry: Chunk, start: int, last_block: int) -> None:
        self.entry = entry
        # Variables up to this number were made before the loop.
        self.start = start
        self.last_block = last_block
        self.copies: dict[str, str] = {}
        # Of a for statement: its counter, the body's copy of that, and what each turn adds.
        self.counter = self.turn = ""
        self.step: Word = 0


@final
class Emitter:
    def __init__(self, module: Module, source: CodeType) -> None:
        self.module = module
        self.source = source
        self.line = source.co_firstlineno
        self.head: Chunk = [self.line]
        self.chunk: Chunk = []
        self.chunks = [self.head, self.chunk]
        # Where an int that leaves 64 bits goes, if not to an OverflowError.
        self.overflow = ""
        # What is known on this path: an int's settled value, or one with tighter bounds; and,
        # by the words of an index and a length, the checked position.
        self.known: dict[Value | tuple[Word, Word], Int] = {}
        self.has_only_whole_arrays = False
        # The new objects that nothing holds yet but the running call, by a variable for each.
        self.loose: dict[str, Word] = {}
        # The loops around this place, outermost first, and what `invariants` needs to leave them.
        self.loops: list[Loop] = []
        self.definitions: dict[str, Op] = {}
        self.ages: dict[str, tuple[int, int]] = {}
        # For `batches`: where each element was read, and what a variable nearly always equals.
        self.elements: dict[Word, tuple[Array, Sequence[Int]]] = {}
        self.likely: dict[Word, Word] = {}
        self._count = 0
        self._traps: dict[tuple[int, str, str], str] = {}

    def at_line(self, line: int) -> None:
        self.line = line
        self.chunk.append(line)

    def name(self, stem: str = "t") -> str:
        self._count += 1
        return f"{stem}.{self._count}"

    def emit(self, *op: object) -> None:
        self.chunk.append(op)

    def compute(self, op: str, *operands: object) -> str:
        """Emits an op into a new variable."""
        self._count += 1
        result = f"t.{self._count}"
        definition = (op, result) + operands
        self.definitions[result] = definition
        self.chunk.append(definition)
        return result

    def open_loop(self, entry: Chunk, last_block: int) -> None:
        self.loops.append(Loop(entry, self._count, last_block))

    def hole(self) -> Chunk:
        """Leaves room for ops that are not known yet."""
        hole: Chunk = []
        self.chunk = []
        self.chunks += (hole, self.chunk)
        return hole

    def resume(self, chunk: Chunk) -> Chunk:
        """Writes at the end of a hole from now on, and gives the place to come back to."""
        current, self.chunk = self.chunk, chunk
        return current

    def trap(self, exception: type[Exception], message: str, line: int = 0) -> str:
        """The label of code that raises an exception."""
        key = (line or self.line, exception.__name__, message)
        if key not in self._traps:
            self._traps[key] = self.name("error")
        return self._traps[key]

    def fail_if(
        self, condition: str, a: Word, b: Word, exception: type[Exception], message: str
    ) -> None:
        self.emit("j" + condition, a, b, self.trap(exception, message))

    def fail(self, exception: type[Exception], message: str) -> NoReturn:
        self.emit("jmp", self.trap(exception, message))
        raise Unreachable

    def unreachable(self) -> NoReturn:
        self.fail(SystemError, "this code cannot be reached")

    def extern(
        self, name: str, signature: str, *arguments: Word, target: object | None = None
    ) -> str:
        """Calls C or Python. A signature is the parameters' types, then the result's or "-"."""
        types = signature.split()
        result = types.pop()
        declaration = [types, None if result == "-" else result] + [target] * (target is not None)
        name = self.module.declare((name, signature, target), "extern", name, *declaration)
        variable = self.name()
        self.chunk.append(("call", None if result == "-" else variable, name) + arguments)
        return variable

    def own(self, thing: Word) -> None:
        """Notes a new object, which lives until no value refers to it."""
        slot = self.zeroed()
        self.loose[slot] = thing
        self.emit("mov", slot, thing)
        self.elements.clear()  # this is when other arrays are freed

    def zeroed(self) -> str:
        """A variable that is 0 on entry."""
        self.head.append(("var", variable := self.name("held"), "i64"))
        return variable

    def finish(self) -> tuple[list[Op], list[int]]:
        """The ops, and the line of each."""
        for (line, exception, message), label in self._traps.items():
            self.chunk += (line, ("label", label, "cold"), ("raise", exception, message))
        ops: list[Op] = []
        lines: list[int] = []
        line = 0
        for chunk in self.chunks:
            for op in chunk:
                if isinstance(op, int):
                    line = op
                elif op[0] == "label" and ops[-1] == ("jmp", op[1]):
                    ops[-1] = op
                else:
                    ops.append(op)
                    lines.append(line)
        return ops, lines
