"""A function's labels and growing blocks, while it is being checked."""

from __future__ import annotations

from cnp.errors import CompileError, quote, unknown
from cnp.ir.check.literals import Operation, read_name
from cnp.ir.nodes import NONE, Block, Function, Inst, Value
from cnp.ir.ops import BRANCH, GEU, GUARD, INDEX_OUT_OF_RANGE, JMP, RET, Condition, Op
from cnp.ir.types import I64, INTEGER, Type
from cnp.prelude import Final, i64

_MOST_IN_BOUNDS: Final = 16


class Blocks:
    """Until `finish`, a block's index counts them in the order of the list."""

    def __init__(self, function: Function) -> None:
        self.function: Final = function
        self.position = function.symbol.position
        self._labels: Final[dict[str, Block]] = {}
        self._labels_ahead: i64 = 0
        # The labels that ops lead to, and where the others are.
        self._goals: Final[set[str]] = set()
        self._passed: Final[dict[str, int]] = {}
        self._block = Block()
        self._block.index = 0
        self._open = True
        # No label has been placed and no `watched` variable assigned after this op.
        self.facts_from: i64 = 0
        # Indices that were checked since then, each followed by its array's length.
        self._in_bounds: Final = [NONE] * _MOST_IN_BOUNDS
        self._bounds_known: i64 = 0
        function.blocks = [self._block]
        function.label_addresses = {}

    def emit(self, op: Op, type_: Type, dst: Value, a: Value, b: Value) -> Inst:
        inst = Inst(op, type_, self.position, dst, a, b)
        self._block.insts.append(inst)
        return inst

    def compute(self, op: Op, type_: Type, a: Value, b: Value) -> Value:
        result = self.function.variable(type_)
        self.emit(op, a.type, result, a, b)
        return result

    def guard(self, condition: Condition, a: Value, b: Value, trap: i64) -> None:
        inst = self.emit(GUARD, a.type, NONE, a, b)
        inst.condition = condition
        inst.imm = trap

    def check_index(self, index: Value, widened: Value, length: Value) -> None:
        """Once is enough for the likes of `a[i] += x`."""
        if index.watched:
            for place in range(0, self._bounds_known, 2):
                if self._in_bounds[place] is index and self._in_bounds[place + 1] is length:
                    return
        place = self._bounds_known & _MOST_IN_BOUNDS - 1
        index.watched = True
        self._in_bounds[place] = index
        self._in_bounds[place + 1] = length
        self._bounds_known = place + 2
        self.guard(GEU, widened, length, INDEX_OUT_OF_RANGE)

    def forget_facts(self) -> None:
        self.facts_from, self._bounds_known = self.position, 0

    def leave(self) -> None:
        """Closes the block, whose last instruction is its terminator."""
        self._open = False

    def leave_for(self, successor: Block) -> None:
        self._block.successors.append(successor)
        self._open = False

    def branch(self, taken: Block) -> None:
        following = Block()
        self.leave_for(taken)
        self.leave_for(following)
        self.start(following)

    def start(self, block: Block) -> None:
        if self._open:
            self.emit(JMP, I64, NONE, NONE, NONE)
            self.leave_for(block)
        block.index = len(self.function.blocks)
        self.function.blocks.append(block)
        self._block = block
        self._open = True

    def reopen(self) -> None:
        """Code after a jump still needs a block, if only to be checked."""
        if not self._open:
            self.start(Block())

    def label(self, operand: object) -> Block:
        name = read_name(operand, "label")
        block = self._labels.get(name)
        if block is None:
            block = self._labels[name] = Block()
            block.name = name
            block.mark = self.position
            self._labels_ahead += 1
        return block

    def foresee_labels(self, op: Operation) -> None:
        """Notes an op's labels ahead of the check. They are its last operand, or a list after a."""
        if isinstance(op[-1], str):
            self._goals.add(op[-1])
        listed = op[2] if len(op) > 2 else None
        if isinstance(listed, (list, tuple)):
            self._goals.update([name for name in listed if isinstance(name, str)])

    def place(self, name: str, cold: bool) -> None:
        """A label that nothing leads to starts no block. Some front ends label every op."""
        if name in self._goals:
            block = self.label(name)
            if block.index >= 0:
                raise _placed_again(name, block.mark)
            block.mark, block.cold = self.position, cold
            self._start_at_label(block)
        elif self._passed.setdefault(name, self.position) != self.position:
            raise _placed_again(name, self._passed[name])
        elif cold:
            self.start(Block())
            self._block.name, self._block.cold = name, True

    def _start_at_label(self, block: Block) -> None:
        self._labels_ahead -= 1
        self.forget_facts()
        if not self._open and self._block.insts[-1].position == self.position - 1:
            self._branch_instead_of_jumping(block)
        self.start(block)

    def _branch_instead_of_jumping(self, following: Block) -> None:
        """Turns a branch over a jump into the opposite branch. A float comparison has none."""
        jump, blocks = self._block, self.function.blocks
        if not jump.index or jump.name or jump.insts[-1].op is not JMP:
            return
        test, ways, goal = blocks[-2].insts[-1], blocks[-2].successors, jump.successors[0]
        adjacent = test.op is BRANCH and test.position == self.position - 2
        if adjacent and test.type.family == INTEGER and ways[0] is following is not goal:
            test.condition, ways[0], ways[1] = test.condition.negated, goal, following
            blocks.pop()

    def label_address(self, operand: object) -> int:
        addresses = self.function.label_addresses
        # Distinct over the program, since each function's run from its own position.
        fresh = self.function.symbol.position + 1 + len(addresses)
        return addresses.setdefault(self.label(operand).name, fresh)

    def finish(self) -> Block | None:
        """Returns the block that runs past the function's end, if there is one."""
        if self._labels_ahead:
            missing = next(block for block in self._labels.values() if block.index < 0)
            placed = [block.name for block in self._labels.values() if block.index >= 0]
            self.position = missing.mark
            raise CompileError(unknown("label", missing.name, [*placed, *self._passed]))
        if not self._open:
            return None
        self.emit(RET, I64, NONE, NONE, NONE)
        return self._block


def _placed_again(name: str, position: int) -> CompileError:
    return CompileError(f"label {quote(name)} is already placed, by op {position}")
