"""One pass over a function's blocks, which writes its ops for arguments of given shapes.

A loop's head needs the shapes of its variables before the loop is seen, so they are guessed. Where
the end of the loop proves a guess wrong, the better shape goes into `hints` for another pass.
"""

from collections.abc import Callable, Sequence
from functools import partial
from types import FunctionType
from typing import Any, Final, TypeAlias, final

from cnp.frontends.jit import boxing, integers, operators, ordering
from cnp.frontends.jit.bytecode import Block
from cnp.frontends.jit.emitter import Emitter
from cnp.frontends.jit.errors import Unreachable, Unsupported
from cnp.frontends.jit.integers import latest, settled
from cnp.frontends.jit.machine import Machine, storable
from cnp.frontends.jit.merging import Meeting, Test, allocate, leave
from cnp.frontends.jit.ordering import NEGATED
from cnp.frontends.jit.sequences import Items, Iterator
from cnp.frontends.jit.shapes import better_hint, covers, guess
from cnp.frontends.jit.values import UNBOUND, ZERO, Int, Integer, Reference, Value, Word, leaves

# By a loop's head and a local.
Hints: TypeAlias = dict[tuple[int, int], Value]
# Where a branch goes, the test that sends it there if there is one, and what happens on the way.
Side: TypeAlias = tuple[Block, Test | None, Callable[[], object]]

_MOST_CARRIED_CHECKS: Final = 16


@final
class Translator(Machine):
    def __init__(
        self, code: Emitter, function: FunctionType, blocks: list[Block], hints: Hints
    ) -> None:
        super().__init__(code, function)
        self.blocks = blocks
        self.hints = hints
        self.guessed_well = True
        # The first thing that could not be compiled, which a better guess may yet put right.
        self.refusal: tuple[str, int] | None = None
        self.returns = Meeting(code)
        # The variable for the array in use or a tuple of them, once the function makes any.
        self.keeper = ""
        self._locals = function.__code__.co_nlocals
        self._meetings: dict[int, Meeting] = {}
        self._checks: dict[int, dict[Value | tuple[Word, Word], Int]] = {}
        # For each loop that is open: where its end jumps to, and its head's values.
        self._loops: dict[int, tuple[str, list[Value]]] = {}
        self._block = blocks[0]
        # The words of the parameters. The caller keeps their arrays alive.
        self._given: set[Word] = set()

    def run(self, parameters: Sequence[Value]) -> None:
        self._given = {leaf.word for parameter in parameters for leaf in leaves(parameter)}
        self.slots = [*parameters, *[UNBOUND] * (self._locals - len(parameters))]
        for block in self.blocks:
            if block.index and block.index not in self._meetings:
                continue
            try:
                self._translate(block)
            except Unreachable:
                pass
            except Unsupported as refusal:
                self.refusal = self.refusal or (str(refusal), self.code.line)

    def _translate(self, block: Block) -> None:
        code, self._block = self.code, block
        while code.loops and code.loops[-1].last_block < block.index:
            code.loops.pop()
        if block.index:
            meeting = self._meetings[block.index]
            if len(meeting.arrivals) > 1:
                self._settle_differences(meeting)
            code.known = self._checks.pop(block.index, {})
            self.slots = self._open_loop(block, meeting) if block.loop_end else meeting.meet()
        code.at_line(code.line)
        for step in block.steps:
            if step.line != code.line:
                code.at_line(step.line)
            _STEPS[step.name](self, step.argument)
            if code.loose:
                self._retain(self.slots)

    def _open_loop(self, head: Block, meeting: Meeting) -> list[Value]:
        code, names = self.code, self.function.__code__.co_varnames
        values, first = meeting.shapes(), meeting.arrivals[0][1]
        if len(meeting.arrivals) == 1:
            code.open_loop(meeting.arrivals[0][0], head.loop_end)
        for slot, value in enumerate(values):
            if (head.varying & head.live) >> slot & 1:
                counts = bool(head.counters >> slot & 1)
                value = guess(value, self.hints.get((head.index, slot)), counts)
            if value is not first[slot]:
                values[slot] = allocate(code, value, names[slot] if slot < self._locals else "t")
        meeting.enter(values)
        again = meeting.label
        if head.steps[0].name == "next" and isinstance(iterator := values[-1], Iterator):
            code.emit("label", again := code.name("next"))
            iterator.advance(code, meeting.label)
            if len(meeting.arrivals) == 1:
                code.loops[-1].counter, code.loops[-1].step = iterator.counter, iterator.step.word
        code.emit("label", meeting.label)
        self._loops[head.index] = (again, values.copy())
        return values

    def _close_loop(self, head: Block, values: list[Value]) -> None:
        again, shapes = self._loops[head.index]
        slots = [slot for slot in range(self._locals) if (head.varying & head.live) >> slot & 1]
        for slot in slots:
            if not covers(shapes[slot], values[slot]):
                hint = self.hints.get((head.index, slot))
                self.hints[head.index, slot] = better_hint(hint, shapes[slot], values[slot])
                self.guessed_well = False
        if self.guessed_well:
            leave(self.code, ("jmp", again), [shapes[n] for n in slots], [values[n] for n in slots])

    def _live(self, live: int) -> list[Value]:
        """The slots without the locals that will not be read.

        An int on the stack stays unsettled, for the mask in `(h * k + (a if b else c)) & mask`.
        """
        code, values = self.code, self.slots.copy()
        for slot, value in enumerate(values):
            if slot < self._locals and not live >> slot & 1:
                values[slot] = UNBOUND
            elif value.pending or value in code.known:
                if slot >= self._locals and isinstance(value, Integer):
                    values[slot] = latest(code, value)
                else:
                    values[slot] = settled(code, value)
        return values

    def _settle_differences(self, meeting: Meeting) -> None:
        """Settles, on each path, the ints on the stack that the paths do not share."""
        code, first = self.code, meeting.arrivals[0][1]
        slots = [
            slot
            for slot in range(self._locals, len(first))
            if any(values[slot] is not first[slot] for _, values in meeting.arrivals)
        ]
        for place, (hole, values) in reversed(list(enumerate(meeting.arrivals))):
            code.known, current = {}, code.resume(hole)
            try:
                for slot in slots:
                    values[slot] = settled(code, values[slot])
            except Unreachable:
                del meeting.arrivals[place]
            code.resume(current)

    def _meeting(self, target: Block) -> Meeting:
        if target.index not in self._meetings:
            self._meetings[target.index] = Meeting(self.code, f"line{target.steps[0].line}")
        return self._meetings[target.index]

    def do_jump(self, target: Block, direct: bool = False) -> None:
        """`direct` says that a branch has gone there already, with nothing to move."""
        values = self._live(target.live)
        if target.index <= self._block.index:
            self._close_loop(target, values)
            return
        if target.entries == 1:
            checks = [item for item in self.code.known.items() if isinstance(item[0], tuple)]
            self._checks[target.index] = dict(checks[-_MOST_CARRIED_CHECKS:])
        if direct:
            self._meeting(target).arrivals.append(([], values))
        else:
            self._meeting(target).arrive(values)

    def _branch(self, taken: Side, other: Side) -> None:
        code, (target, test, _) = self.code, taken
        assert test is not None
        # A direct branch leaves no place to settle ints on the way.
        self.slots = self._live(target.live | other[0].live)
        direct = target.entries == 1 and target.index > self._block.index
        label = self._meeting(target).label if direct else code.name("edge")
        code.emit("j" + test[0], test[1], test[2], label)
        known, slots = code.known, self.slots
        for side, is_taken in ((other, False), (taken, True)):
            if is_taken and not direct:
                code.emit("label", label)
            code.known, self.slots = known.copy(), slots.copy()
            try:
                side[2]()
                self.do_jump(side[0], direct and is_taken)
            except Unreachable:
                pass

    def do_jump_if(self, target: Block) -> None:
        self._decide(target, self._block.successors[-1])

    def do_jump_unless(self, target: Block) -> None:
        self._decide(self._block.successors[-1], target)

    def _decide(self, true: Block, false: Block) -> None:
        code = self.code
        truth = operators.truth(code, self.slots.pop())
        if self._block.ends_with_comparison and code.chunk and truth.test:
            last = code.chunk[-1]
            if isinstance(last, tuple) and last[1] == truth.word:
                code.chunk.pop()
        condition, a, b = truth.test or ("ne", truth, ZERO)
        if truth.test and truth.negated:
            true, false = false, true
        if isinstance(a, Int) and isinstance(b, Int):
            a, b = integers.settle(code, a), integers.settle(code, b)
            if (known := ordering.decided(condition, a, b)) is not None:
                self.do_jump(true if known else false)
                return
        if not (isinstance(a, Int) and isinstance(b, Int)):
            self._branch((true, (condition, a.word, b.word), tuple), (false, None, tuple))
            return
        sides: list[Side] = [
            (
                block,
                (ordering.word_condition(test, a, b), a.word, b.word),
                partial(ordering.learn, code, test, a, b),
            )
            for block, test in ((true, condition), (false, NEGATED[condition]))
        ]
        flipped = (false.entries > 1, -false.index) < (true.entries > 1, -true.index)
        self._branch(sides[flipped], sides[not flipped])

    def do_next(self, end: Block) -> None:
        iterator = self.slots[-1]
        assert isinstance(iterator, Iterator)
        self._branch(
            (end, iterator.ended(self.code), lambda: self.slots.pop()),
            (
                self._block.successors[-1],
                None,
                lambda: self.slots.append(iterator.current(self.code)),
            ),
        )

    def do_return(self, _: object) -> None:
        self.returns.arrive([settled(self.code, storable(self.slots.pop()))])

    def _retain(self, values: Sequence[Value]) -> None:
        """Frees every array that the function made and that none of the values refers to."""
        code = self.code
        held = [
            each
            for value in values
            for each in (value.held if isinstance(value, Items) else [value])
        ]
        owners = {
            leaf.word: 0
            for value in held
            for leaf in leaves(value)
            if isinstance(leaf, Reference) and leaf.word not in self._given
        }
        self.keeper = self.keeper or code.zeroed()
        # An array that is alone, and was just made here, keeps itself.
        alone = len(owners) == 1 and list(owners) == list(code.loose.values())
        keeper = next(iter(owners)) if alone else boxing.pack(code, list(owners))
        code.emit("release", self.keeper)
        code.emit("mov", self.keeper, keeper)
        for variable in code.loose:
            if not alone:
                code.emit("release", variable)
            code.emit("mov", variable, 0)
        code.loose.clear()


_STEPS: Final[dict[str, Callable[[Translator, Any], None]]] = {
    name.removeprefix("do_"): getattr(Translator, name)
    for name in dir(Translator)
    if name.startswith("do_")
}
