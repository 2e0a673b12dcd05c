"""Chooses one variable for the values that a PHI joins, wherever their lives do not overlap.

A web is the values that PHIs connect. Only those in one web can share a variable, so liveness is
traced for one value at a time, and checked against the definitions in its web alone.
"""

from __future__ import annotations

from cnp.ir.flow import innermost_loop
from cnp.ir.nodes import Block, Inst, Value
from cnp.ir.ops import BRANCH, PHI
from cnp.passes.chains import EMPTY, Chains
from cnp.passes.form import Ssa, renamed
from cnp.prelude import Final, final, i64, mypyc_attr

# Tracing is quadratic where many values live long. Past this work per instruction, copies stay.
EFFORT: Final = 24
LEAST_EFFORT: Final = 50_000
# Places in a block, besides those of its instructions.
START: Final = -1
END: Final = (1 << 30) - 1
LOOP_LEVELS: Final = 6
UNWATCHED: Final = -2


@final
@mypyc_attr(acyclic=True)
class _Member:
    """A value in a web. Members refer to each other by number."""

    home: i64 = 0
    place: i64 = START
    # Pairs of a block's index and a place in it.
    uses: i64 = EMPTY
    next_in_web: i64 = -1
    next_in_block: i64 = -1
    traced: bool = False
    # Whether its web cannot be one variable.
    contested: bool = False
    conflicts: list[_Member] | None = None

    def __init__(self, value: Value, number: i64) -> None:
        self.value = value
        self.number = number
        self.parent = number


@final
@mypyc_attr(acyclic=True)
class Coalescer:
    """Sets the `replacement` of each value that needs one. `mentions` are the instructions to edit.

    A member's value has its number, plus `first`, as its `mark`. A block's `serial` is the last
    member of the web in hand that it defines. Where a copy might precede its branch, its `chain`
    has pairs of a member and the successor where that is live.
    """

    def __init__(self, ssa: Ssa, joins: list[Block]) -> None:
        self.blocks = ssa.function.blocks
        self.first: Final = ssa.fresh_mark()
        self.members: Final[list[_Member]] = []
        self.mentions: Final[list[Inst]] = []
        self.effort: i64 = LEAST_EFFORT
        self.uses = Chains()
        self.live_after: Final = Chains()
        self.work = self.blocks.copy()
        self.waiting: i64 = 0
        self.conflicts: i64 = 0
        for block in self.blocks:
            block.mark = block.serial = -1
            block.chain = UNWATCHED
        for join in joins:
            self._join_webs(join)
        for block in self.blocks:
            self._find_mentions(block)
        self.uses.close()
        self._trace_webs()
        self.live_after.close()
        if self.conflicts:
            self._merge_by_weight(joins)
        for member in self.members:
            member.conflicts = None
            if member.parent != member.number:
                member.value.replacement = self._root(member).value

    def is_free_on_edge(self, variable: Value, block: Block, side: i64) -> bool:
        """Whether a variable is known to be dead from a branch to one of its successors."""
        cell, live = block.chain, self.live_after
        while cell >= 0:
            if live.second(cell) == block.successors[side].index:
                if renamed(self.members[live.first(cell)].value) is variable:
                    return False
            cell = live.rest(cell)
        return self.effort > 0

    def _member(self, value: Value) -> _Member:
        return self.members[value.mark - self.first]

    def _enrol(self, value: Value, parent: i64) -> i64:
        """Puts a value into the web of a root, or else a web of its own. Returns the root."""
        if value.mark >= self.first:
            root = self._root(self._member(value))
        else:
            root = _Member(value, len(self.members))
            value.mark = self.first + root.number
            self.members.append(root)
        if parent >= 0:
            root.parent = parent
        return root.parent

    def _root(self, member: _Member) -> _Member:
        while member.parent != member.number:
            member.parent = self.members[member.parent].parent
            member = self.members[member.parent]
        return member

    def _join_webs(self, join: Block) -> None:
        for predecessor in join.predecessors:
            if len(predecessor.successors) == 2 and predecessor.insts[-1].op is BRANCH:
                predecessor.chain = EMPTY
        for phi in join.insts:
            if phi.op is not PHI:
                break
            # The older value is the root, which keeps the paths short.
            root: i64 = -1
            for value in phi.args:
                if not value.constant:
                    root = self._enrol(value, root)
            self._enrol(phi.dst, root)

    def _find_mentions(self, block: Block) -> None:
        self.effort += EFFORT * i64(len(block.insts) + len(block.successors))
        first, index = self.first, block.index
        place: i64 = 0
        for inst in block.insts:
            if inst.a.id < 0 and inst.op is PHI:
                self._note_phi(inst, block)
                continue
            found = False
            if inst.a.mark >= first:
                found = self._use(inst.a, index, place)
            if inst.b.mark >= first:
                found = self._use(inst.b, index, place)
            if inst.c.mark >= first:
                found = self._use(inst.c, index, place)
            if inst.d.mark >= first:
                found = self._use(inst.d, index, place)
            if inst.dst.mark >= first:
                found = self._define(inst.dst, index, place)
            elif inst.dst.id < 0:
                for value in inst.args:
                    found = (value.mark >= first and self._use(value, index, place)) or found
                for value in inst.results:
                    found = (value.mark >= first and self._define(value, index, place)) or found
            if found:
                self.mentions.append(inst)
            place += 1

    def _note_phi(self, phi: Inst, block: Block) -> None:
        self._define(phi.dst, block.index, START)
        place: i64 = 0
        for predecessor in block.predecessors:
            value = phi.args[place]
            place += 1
            if not value.constant:
                self._use(value, predecessor.index, END)
                self._note_live(value.mark - self.first, predecessor, block)

    def _use(self, value: Value, index: i64, place: i64) -> bool:
        member = self._member(value)
        member.uses = self.uses.add(member.uses, index, place)
        return True

    def _define(self, value: Value, index: i64, place: i64) -> bool:
        member = self._member(value)
        member.home, member.place = index, place
        return True

    def _note_live(self, number: i64, block: Block, successor: Block) -> None:
        if block.chain != UNWATCHED:
            block.chain = self.live_after.add(block.chain, number, successor.index)

    def _trace_webs(self) -> None:
        """Finds the conflicts."""
        for member in self.members:
            root = self._root(member)
            if root is not member:
                member.next_in_web, root.next_in_web = root.next_in_web, member.number
        for member in self.members:
            if member.parent == member.number:
                self._trace_web(member.number)

    def _trace_web(self, first: i64) -> None:
        number = first
        while number >= 0:
            member = self.members[number]
            block = self.blocks[member.home]
            member.next_in_block, block.serial = block.serial, number
            number = member.next_in_web
        number, before = first, self.conflicts
        while number >= 0 and self.effort > 0:
            member = self.members[number]
            self._trace(member)
            number = member.next_in_web
        self.conflicts += 1 if self.effort <= 0 else 0
        number = first
        while number >= 0:
            member = self.members[number]
            member.traced, member.contested = self.effort > 0, self.conflicts > before
            self.blocks[member.home].serial = -1
            number = member.next_in_web

    def _trace(self, member: _Member) -> None:
        last: i64 = -1
        cell = member.uses
        while cell >= 0:
            index, place = self.uses.first(cell), self.uses.second(cell)
            # An earlier use in the same block adds nothing.
            if index != last or place == END:
                self._live_until(member, self.blocks[index], place)
            last = index
            cell = self.uses.rest(cell)
        while self.waiting:
            self.waiting -= 1
            block = self.work[self.waiting]
            self.effort -= len(block.predecessors)
            for predecessor in block.predecessors:
                self._note_live(member.number, predecessor, block)
                self._live_until(member, predecessor, END)

    def _live_until(self, member: _Member, block: Block, place: i64) -> None:
        start: i64 = START
        if block.index == member.home:
            start = member.place
        elif block.mark != member.number:
            block.mark = member.number
            self.work[self.waiting] = block
            self.waiting += 1
        number = block.serial
        while number >= 0 and self.effort > 0:
            self.effort -= 1
            other = self.members[number]
            if number != member.number and start <= other.place < place:
                _add_conflict(member, other)
                _add_conflict(other, member)
                self.conflicts += 1
            number = other.next_in_block

    def _merge_by_weight(self, joins: list[Block]) -> None:
        """Merges across the edges that run most often first."""
        for member in self.members:
            if member.contested:
                member.parent = member.number
        levels, pairs = [EMPTY] * (2 * LOOP_LEVELS + 2), Chains()
        for join in joins:
            depth = _loop_depth(join)
            place: i64 = 0
            for predecessor in join.predecessors:
                level = 2 * min(depth, _loop_depth(predecessor)) + 1
                if predecessor.cold or (predecessor.index < join.index and join.loop_end >= 0):
                    level = 0 if predecessor.cold else level - 1
                cell: i64 = levels[level]
                for phi in join.insts:
                    if phi.op is not PHI:
                        break
                    value = phi.args[place]
                    if not value.constant and self._member(value).contested:
                        cell = pairs.add(cell, value.mark - self.first, phi.dst.mark - self.first)
                levels[level] = cell
                place += 1
        pairs.close()
        allowance: i64 = EFFORT * len(self.members) + LEAST_EFFORT
        for head in reversed(levels):
            cell = head
            while cell >= 0 and allowance > 0:
                source, dst = self.members[pairs.first(cell)], self.members[pairs.second(cell)]
                allowance -= self._merge(source, dst)
                cell = pairs.rest(cell)

    def _merge(self, first: _Member, second: _Member) -> i64:
        """Gives two members one variable unless they conflict. Returns the work done."""
        first, second = self._root(first), self._root(second)
        if first is second or not first.traced:
            return 0
        fewer, more = first.conflicts, second.conflicts
        if fewer is not None and (more is None or len(more) < len(fewer)):
            first, second, fewer, more = second, first, more, fewer
        if fewer is None or more is None:
            first.parent = second.number
            return 0
        for other in fewer:
            if self._root(other) is second:
                return len(fewer)
        first.parent = second.number
        more.extend(fewer)
        return len(fewer)


def _add_conflict(member: _Member, other: _Member) -> None:
    conflicts = member.conflicts
    if conflicts is None:
        member.conflicts = [other]
    else:
        conflicts.append(other)


def _loop_depth(block: Block) -> i64:
    depth: i64 = 0
    header = innermost_loop(block)
    while header is not None and depth < LOOP_LEVELS:
        depth += 1
        header = header.loop
    return depth
