"""A function in SSA form, and what the passes over it share.

A block's PHIs come first, with an argument for each of its `predecessors`. A pass that adds an edge
appends to both. One that removes an edge need only change `successors`, and set `stale`.

What a pass knows of a value stands on the value, since a table by id costs several times more.
`home` is the serial number of the block that defines it, `mark` is scratch, and `replacement` is
the value to read in its place. A pass clears that from any value that stays in the function.
"""

from __future__ import annotations

from cnp.ir.flow import arrange, find_dominators
from cnp.ir.nodes import NONE, Block, Function, Inst, Value
from cnp.ir.ops import JMP, PHI, VAR
from cnp.ir.types import I64, Type
from cnp.prelude import Final, final, i64

# The definition of a parameter or a constant.
GIVEN: Final = Inst(VAR, I64, -1, NONE, NONE, NONE)
# Editing an edge searches its block's predecessors, so passes leave alone a block with more.
MOST_PREDECESSORS: Final = 16


@final
class Ssa:
    """Each variable has one definition, which dominates its uses."""

    def __init__(self, function: Function) -> None:
        self.function: Final = function
        self._definitions = [GIVEN] * (2 * function.value_count)
        self._homes: Final[list[Block]] = []
        self._marks: i64 = len(function.blocks)
        # From `simplify`, so that passes need not look: whether anything might be a GUARD or a
        # division; a LOAD or a STORE; an ADDO, SUBO or MULO; and a STORE over an earlier one.
        self.has_checks = False
        self.has_accesses = False
        self.has_overflows = False
        self.has_overwrites = False
        # Whether the flow has changed since the blocks were arranged.
        self.stale = False
        self.has_loops = self.has_nests = False
        # Whether each loop is entered only at its header. `preorder` finds out.
        self.reducible = True
        # The headers of loops that take only the turns which a faster loop leaves.
        self.leftovers: Final[set[Block]] = set()
        self._preorder: list[Block] | None = None

    def definition(self, value: Value) -> Inst:
        return GIVEN if value.home < 0 else self._definitions[value.id]

    def home(self, value: Value) -> Block:
        return self.function.blocks[0] if value.home < 0 else self._homes[value.home]

    def defined_at(self, value: Value) -> i64:
        """The index of the block that defines a value."""
        return 0 if value.home < 0 else self._homes[value.home].index

    def variable(self, type_: Type) -> Value:
        return self.function.variable(type_)

    def fresh_mark(self) -> i64:
        """A number above every value's `mark`."""
        self._marks += 1
        return self._marks

    def define(self, inst: Inst, block: Block) -> None:
        """Records that a new instruction stands in a block."""
        if block.serial < 0:
            block.serial = len(self._homes)
            self._homes.append(block)
        if len(self._definitions) < self.function.value_count:
            self._definitions += [GIVEN] * self.function.value_count
        if inst.dst.id >= 0:
            self._definitions[inst.dst.id] = inst
            inst.dst.home = block.serial
        else:
            for result in inst.results:
                self._definitions[result.id] = inst
                result.home = block.serial

    def append(self, block: Block, inst: Inst) -> Value:
        """Puts a new instruction at the end of a block, and returns its result."""
        self.define(inst, block)
        block.insts.append(inst)
        return inst.dst

    def phi(self, block: Block, dst: Value, args: list[Value], position: i64) -> Inst:
        """A new PHI, which the caller puts in the block."""
        phi = Inst(PHI, dst.type, position, dst, NONE, NONE)
        phi.args = args
        self.define(phi, block)
        return phi

    def move(self, inst: Inst, block: Block) -> None:
        """Records that an instruction now stands in another block."""
        if inst.dst.id >= 0 and block.serial >= 0:
            inst.dst.home = block.serial
        elif inst.dst.id >= 0 or len(inst.results) > 0:
            self.define(inst, block)

    def jump(self, block: Block, target: Block) -> None:
        """Replaces a block's terminator with a jump."""
        block.insts[-1] = jump(block.insts[-1].position)
        block.successors = [target]
        self.stale = True

    def refresh(self) -> None:
        """Arranges the blocks again if the flow has changed, keeping the PHIs in step."""
        if not self.stale:
            return
        joins: list[Block] = []
        edges: list[list[Block]] = []
        for block in self.function.blocks:
            if block.insts and block.insts[0].op is PHI:
                joins.append(block)
                edges.append(block.predecessors.copy())
        arrange(self.function)
        for place in range(len(joins)):
            if joins[place].index >= 0:
                _reorder_phis(joins[place], edges[place])
        self.stale = False
        self._preorder = None

    def drop_empty_blocks(self) -> None:
        """Numbers the blocks again after some were merged into earlier ones, in the same loop."""
        blocks = self.function.blocks
        count: i64 = 0
        for block in blocks:
            count += 1 if block.insts else 0
            block.index = count - 1
        if count == len(blocks):
            return
        self.function.blocks = [block for block in blocks if block.insts]
        for block in self.function.blocks:
            if block.loop_end >= 0:
                block.loop_end = blocks[block.loop_end].index
        self._preorder = None

    def preorder(self) -> list[Block]:
        """Finds the dominators, and lists the blocks so that each subtree of them is one run.

        A block comes after all its predecessors but those on back edges. The first time, its
        `mark` is the place where its subtree ends.
        """
        order = self._preorder
        if order is None:
            order = self._preorder = self._walk_dominators()
        return order

    def _walk_dominators(self) -> list[Block]:
        blocks = self.function.blocks
        if len(blocks) == 1:
            return blocks
        self.has_loops, self.reducible = False, find_dominators(self.function)
        # `mark` is the size of a block's subtree, and then the next free place in it.
        for block in blocks:
            block.mark = 1
            if block.loop_end >= 0:
                self.has_loops = True
                self.has_nests = self.has_nests or block.loop is not None
        for block in reversed(blocks):
            parent = block.dominator
            if parent is not None:
                parent.mark += block.mark
        order = blocks.copy()
        for block in blocks:
            place: i64 = 0
            parent = block.dominator
            if parent is not None:
                place = parent.mark
                parent.mark += block.mark
            order[place] = block
            block.mark = place + 1
        return order


def _reorder_phis(block: Block, before: list[Block]) -> None:
    place: i64 = 0
    same = len(before) == len(block.predecessors)
    for other in before:
        other.mark = place
        same = same and other is block.predecessors[place]
        place += 1
    if same:
        return
    for phi in block.insts:
        if phi.op is not PHI:
            break
        phi.args = [phi.args[other.mark] for other in block.predecessors]


def likeliest_hot(blocks: list[Block], count: int) -> list[Block]:
    """A few of some blocks, those of inner loops first. It bounds what copying code may cost."""
    if len(blocks) <= count:
        return blocks
    inner = [block for block in blocks if block.loop is not None]
    return (inner + [block for block in blocks if block.loop is None])[:count]


def joins_two_arms(block: Block) -> bool:
    """Whether an `if` and its `else` meet here. Copies of such a branch are predicted worse."""
    arms: i64 = 0
    for other in block.predecessors:
        if other.index < block.index and len(other.successors) == 1 and not other.cold:
            arms += 1 if len(other.insts) > 2 else 0
    return arms > 1


def edge_number(block: Block, successor: Block) -> i64:
    """A block's place among a successor's predecessors, and so in its PHIs."""
    place: i64 = 0
    while successor.predecessors[place] is not block:
        place += 1
    return place


def take_successors(block: Block, former: Block) -> None:
    """Gives a block the edges that left another, each in its old place in the PHIs."""
    block.successors = former.successors
    for successor in block.successors:
        successor.predecessors[edge_number(former, successor)] = block


def truncate(insts: list[Inst], count: i64) -> None:
    """Faster under mypyc than deleting a slice."""
    while len(insts) > count:
        insts.pop()


def jump(position: i64) -> Inst:
    return Inst(JMP, I64, position, NONE, NONE, NONE)


def forwarder(target: Block) -> Block:
    """A new block that only jumps to another."""
    block = Block()
    block.insts.append(jump(target.insts[-1].position))
    block.successors.append(target)
    return block


def duplicate(inst: Inst) -> Inst:
    """A copy of an instruction, over the same values."""
    copy = Inst(inst.op, inst.type, inst.position, inst.dst, inst.a, inst.b)
    copy.c, copy.d, copy.condition = inst.c, inst.d, inst.condition
    copy.imm, copy.scale, copy.symbol, copy.table = inst.imm, inst.scale, inst.symbol, inst.table
    if inst.args:
        copy.args = inst.args.copy()
    if inst.results:
        copy.results = inst.results.copy()
    return copy


def copy_successor(block: Block) -> None:
    """Replaces a block's jump with a copy of the block that it goes to. Not for SSA form."""
    successor = block.successors[0]
    block.insts.pop()
    for inst in successor.insts:
        block.insts.append(duplicate(inst))
    block.successors = successor.successors.copy()


def renamed(value: Value) -> Value:
    name = value.replacement
    return value if name is None else name


def rename_everywhere(function: Function) -> None:
    for block in function.blocks:
        for inst in block.insts:
            rename_sources(inst)


def rename_sources(inst: Inst) -> None:
    if inst.a.replacement is not None:
        inst.a = inst.a.replacement
    if inst.b.replacement is not None:
        inst.b = inst.b.replacement
    if inst.c.id >= 0:
        inst.c, inst.d = renamed(inst.c), renamed(inst.d)
    if len(inst.args) > 0:
        _rename_all(inst.args)


def _rename_all(values: list[Value]) -> None:
    place: i64 = 0
    for value in values:
        if value.replacement is not None:
            values[place] = value.replacement
        place += 1


def forget_replacements(insts: list[Inst]) -> None:
    for inst in insts:
        if inst.dst.id >= 0:
            inst.dst.replacement = None
