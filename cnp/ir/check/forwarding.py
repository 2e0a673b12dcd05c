"""Leaves out the instructions that naive front ends spend on a new variable t.

    t = a + b; x = t         the result goes straight to x
    t = x; y = t + 1         t is read as x, or as a literal, while that holds
    t = a < b; jz t          the next op takes the instruction in, as does an address

The variable is then `forwarded`, and its instruction is put back should it be needed after all.
A copy to an old variable, such as a stack machine's, is read through too, but its move stays.
"""

from __future__ import annotations

from cnp.ir.check.blocks import Blocks
from cnp.ir.nodes import NONE, Block, Function, Inst, Value
from cnp.ir.ops import MOV, Op
from cnp.prelude import Final


class Forwarding(Blocks):
    """A variable's `start` is the position of the op that made it.

    A forwarded one's `replacement` is what it is a copy of, and its `mark` the index of the block
    that lacks its instruction. Where the copy is not to be read in its place, `start` is the
    complement of the move's position.
    """

    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self._taken_in: Final[dict[int, Inst]] = {}
        self._copies: Final[list[Value]] = []
        self._needed_again: Final[list[tuple[int, int, Inst]]] = []

    def copy(self, dst: Value, source: Value) -> None:
        if source.start == self.position - 1 and dst is not source and self._just_made(source):
            self._block.insts[-1].dst = dst
            self._leave_out(source)
            source.replacement, source.start = dst, ~self.position
        elif dst.start == self.position:
            self._leave_out(dst)
            dst.replacement, source.watched = source, True
        else:
            insts = self._block.insts
            computed = len(insts) > 0 and insts[-1].dst is source
            self.emit(MOV, source.type, dst, source, NONE)
            if dst is not source and not computed:
                self._copies.append(dst)
                dst.forwarded, dst.replacement, source.watched = True, source, True
                dst.start = self.position

    def definition(self, value: Value, op: Op) -> Inst | None:
        """The last instruction, if it has this op and made this variable."""
        if self._just_made(value) and self._block.insts[-1].op is op:
            return self._block.insts[-1]
        return None

    def _just_made(self, value: Value) -> bool:
        insts = self._block.insts
        return len(insts) > 0 and insts[-1].dst is value and insts[-1].position == value.start

    def take_in(self, definition: Inst) -> None:
        """Any other operand that the op has read might be this variable, and so `need_again`."""
        self._taken_in[definition.position] = self._block.insts.pop()
        self._leave_out(definition.dst)

    def _leave_out(self, value: Value) -> None:
        value.forwarded, value.mark = True, self._block.index

    def stand_in(self, value: Value) -> Value:
        """What to read for a forwarded variable."""
        source = value.replacement
        if source is not None and value.start >= self.facts_from:
            value = source
        self.need_again(value)
        return value

    def need_again(self, value: Value) -> None:
        if value.forwarded and value.mark < 0:
            value.forwarded, value.replacement = False, None
        elif value.forwarded:
            source, position = value.replacement, max(value.start, ~value.start)
            if source is None:
                inst = self._taken_in.pop(position)
            else:
                inst = Inst(MOV, value.type, position, value, source, NONE)
            self._needed_again.append((position, value.mark, inst))
            value.forwarded, value.replacement, value.mark = False, None, -1
            self.need_again(inst.a)
            self.need_again(inst.b)

    def forget_facts(self) -> None:
        """A long chain of stale copies would be freed by recursion, and overflow the C stack."""
        super().forget_facts()
        while self._copies:
            self.need_again(self._copies.pop())

    def put_back(self) -> None:
        self.forget_facts()
        needed = self._needed_again
        needed.sort(reverse=True)
        while needed:
            index = needed[-1][1]
            block: Block = self.function.blocks[index]
            insts: list[Inst] = []
            for inst in block.insts:
                while needed and needed[-1][0] < inst.position and needed[-1][1] == index:
                    insts.append(needed.pop()[2])
                insts.append(inst)
            block.insts = insts
