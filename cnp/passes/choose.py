"""If-conversion: short paths that part and meet again become one, with SELECTs."""

from __future__ import annotations

from cnp.ir import ops
from cnp.ir.flow import is_innermost
from cnp.ir.nodes import NO_VALUES, NONE, Block, Inst, Value
from cnp.ir.types import INTEGER
from cnp.passes.algebra import recognise_select, take_condition
from cnp.passes.effects import is_speculable
from cnp.passes.form import MOST_PREDECESSORS, Ssa, edge_number, truncate
from cnp.passes.memory import same_place
from cnp.prelude import Final, final, i64, mypyc_attr

# The most instructions to run for nothing, SELECTs included: for one branch, and for each more.
MOST_SPECULATED: Final = 8
MORE_FOR_A_BRANCH: Final = 2
MOST_FOR_A_MATCH: Final = 4
MOST_BLOCKS: Final = 8


def _rank(block: Block, start: Block) -> i64:
    """The order in which paths from `start` reach blocks: those on back edges are last."""
    return block.index if block.index > start.index else block.index + (1 << 40)


def _may_be_arm(block: Block) -> bool:
    """A quick look, which turns most branches down."""
    if len(block.insts) > MOST_SPECULATED or not 0 < len(block.successors) <= 2:
        return False
    if len(block.successors) == 1 and block.successors[0].loop_end >= 0:
        if block.successors[0].index > block.index:
            return False
    for inst in block.insts:
        if not inst.op.traits and (inst.op is ops.LOAD or inst.op is ops.CALL):
            return False
    return True


def is_cheap(inst: Inst) -> bool:
    op = inst.op
    return op is not ops.SQRT and op is not ops.DIV and is_speculable(inst)


@final
@mypyc_attr(acyclic=True)
class Chooser:
    """Works on one region at a time: a block that ends in a branch, and all up to the join.

    The first `size` of `blocks` are the region, in order, and those up to `found` lie ahead of it.
    `chain` is the region's number for all these, and `mark` a block's place in the region.
    """

    def __init__(self, ssa: Ssa) -> None:
        self.ssa: Final = ssa
        self.start = self.join = ssa.function.blocks[0]
        self.number: i64 = 0
        self.blocks = [self.start] * (2 * MOST_BLOCKS + 1)
        self.size: i64 = 0
        self.found: i64 = 0
        self.allowance: i64 = 0
        # Whether only the region leads to the join.
        self.is_whole = False
        # The guards and stores of the arms, which must pair up.
        self.effects: Final[list[Inst]] = []
        self.selects: list[Inst] = []
        # What each of the join's PHIs gets, and what the one in hand gets from each block.
        self.arguments: list[Value] = []
        self.values: Final = [NONE] * MOST_BLOCKS

    def convert(self, start: Block) -> bool:
        """Tells whether the block now ends in a jump."""
        yes, no = start.successors[0], start.successors[1]
        if not _may_be_arm(yes if _rank(yes, start) < _rank(no, start) else no):
            return False
        self.start = start
        self.allowance = MOST_FOR_A_MATCH if self._is_match(start.insts[-1]) else MOST_SPECULATED
        if self.effects:
            self.effects.clear()
        if not self._find_join():
            return False
        self.selects, self.arguments = [], []
        if not self._choose_arguments() or self._is_search():
            return False
        self._flatten()
        return True

    def _is_match(self, branch: Inst) -> bool:
        """As in `if text[i] == "\\n"`, which seldom holds, so is mostly predicted."""
        if not branch.b.constant or branch.b.bits <= 1:
            return False
        is_equality = branch.condition is ops.EQ or branch.condition is ops.NE
        return is_equality and self.ssa.definition(branch.a).op is ops.LOAD

    def _find_join(self) -> bool:
        # No earlier pass leaves a `chain` below -1.
        self.number = -self.ssa.fresh_mark()
        self.start.mark, self.blocks[0] = 0, self.start
        self.size = self.found = 1
        block = self.start
        while True:
            for successor in block.successors:
                if successor.chain != self.number:
                    self._look_ahead(successor)
            block = self.blocks[self.size]
            if self.found == self.size + 1:
                self.join = block
                return len(block.predecessors) <= MOST_PREDECESSORS and self._effects_pair_up()
            if not self._admit(block):
                return False

    def _look_ahead(self, block: Block) -> None:
        block.chain = self.number
        if block is not self.start:
            block.mark = -1
        place = self.found
        self.found += 1
        while _rank(self.blocks[place - 1], self.start) > _rank(block, self.start):
            if place == self.size:
                break
            self.blocks[place] = self.blocks[place - 1]
            place -= 1
        self.blocks[place] = block

    def _is_inside(self, block: Block) -> bool:
        return block is self.start or (block.chain == self.number and block.mark >= 0)

    def _admit(self, block: Block) -> bool:
        if block.cold or block.loop_end >= 0 or self.size == MOST_BLOCKS:
            return False
        for predecessor in block.predecessors:
            if not self._is_inside(predecessor):
                return False
        block.mark = self.size
        self.size += 1
        for inst in block.insts:
            op = inst.op
            if op is ops.BRANCH:
                self.allowance += MORE_FOR_A_BRANCH
            elif (op is ops.GUARD or op is ops.STORE) and len(self.effects) < 4:
                self.effects.append(inst)
            elif op is not ops.JMP:
                self.allowance -= 1
                if self.allowance < 0 or not is_cheap(inst):
                    return False
        return True

    def _effects_pair_up(self) -> bool:
        """Whether there are none, or each of two arms checks the same index and stores there."""
        if not self.effects:
            return True
        effects, half = self.effects, len(self.effects) // 2
        if self.size != 3 or len(effects) % 2:
            return False
        for arm in self.start.successors:
            count: i64 = 0
            for inst in arm.insts:
                count += 1 if inst in effects else 0
            if count != half or len(arm.successors) != 1 or arm.successors[0] is not self.join:
                return False
        one, other = effects[half - 1], effects[-1]
        if one.op is not ops.STORE or other.op is not ops.STORE or one.c.type is not other.c.type:
            return False
        if not same_place(one, other):
            return False
        one, other = effects[0], effects[half]
        return half == 1 or (
            one.op is other.op is ops.GUARD
            and one.condition is other.condition is ops.GEU
            and one.a is other.a
            and one.b is other.b
        )

    def _choose_arguments(self) -> bool:
        """Works out what each of the join's PHIs gets, and tells whether that is cheap enough."""
        is_whole = self.is_whole = self._has_every_edge()
        for phi in self.join.insts:
            if phi.op is not ops.PHI or self.allowance < 0:
                break
            value, place = NONE, self.size
            while place:
                place -= 1
                block = self.blocks[place]
                value = self._along(block, 0, phi)
                if len(block.successors) == 2:
                    result = phi.dst if is_whole and not place else NONE
                    value = self._select(block, value, self._along(block, 1, phi), result)
                self.values[place] = value
            self.arguments.append(value)
        if self.effects and self.allowance >= 0:
            self.allowance += MORE_FOR_A_BRANCH
            store = self.effects[-1]
            stored = self._of_arms(self.effects[len(self.effects) // 2 - 1].c, store.c)
            if self.allowance >= 0:
                store.c = stored
        return self.allowance >= 0

    def _along(self, block: Block, side: i64, phi: Inst) -> Value:
        successor = block.successors[side]
        if successor is self.join:
            return phi.args[edge_number(block, successor)]
        return self.values[successor.mark]

    def _of_arms(self, earlier: Value, later: Value) -> Value:
        if self.start.successors[0] is self.blocks[1]:
            return self._select(self.start, earlier, later)
        return self._select(self.start, later, earlier)

    def _select(self, block: Block, yes: Value, no: Value, dst: Value = NONE) -> Value:
        if yes is no:
            return yes
        branch = block.insts[-1]
        self.allowance -= 1 if len(self.selects) < 2 else 2
        # A choice between floats is cheap only when floats like them decide it.
        if yes.type.family != INTEGER and yes.type is not branch.type:
            self.allowance = -MOST_SPECULATED
        if dst.id < 0:
            dst = self.ssa.variable(yes.type)
        select = Inst(ops.SELECT, branch.type, branch.position, dst, NONE, NONE)
        take_condition(select, branch)
        select.c, select.d = yes, no
        self.selects.append(select)
        return dst

    def _is_search(self) -> bool:
        """As in `if a[i] < a[best]: best = i`, which seldom holds.

        With SELECTs, each turn's load would wait for the comparison of the turn before.
        """
        branch = self.start.insts[-1]
        if not self.selects or self.effects or not self.ssa.has_accesses:
            return False
        if branch.type.family != INTEGER and self._is_slow_record(branch):
            return True
        # A merge or a bisection changes something on each side, and is hard to predict.
        yes, no = [each.c for each in self.selects], [each.d for each in self.selects]
        for side in (yes, no):
            if self._carried_index(branch.a) in side or self._carried_index(branch.b) in side:
                return all(self._is_carried(value) for value in side)
        return False

    def _is_slow_record(self, branch: Inst) -> bool:
        """A new least or greatest is rare too. Of floats, only one strict choice is quick."""
        floats = [each for each in self.selects if each.dst.type.family != INTEGER]
        for record in (branch.a, branch.b):
            if floats and self._is_carried(record):
                if len(floats) > 1:
                    return True
                is_strict = branch.condition is ops.LT or branch.condition is ops.GT
                if not is_strict and (record is floats[0].c or record is floats[0].d):
                    header = self.ssa.home(record)
                    is_small = header.loop_end - header.index <= 2 * MOST_BLOCKS
                    return is_small and is_innermost(self.ssa.function, header)
        return False

    def _is_carried(self, value: Value) -> bool:
        return self.ssa.definition(value).op is ops.PHI and self.ssa.home(value).loop_end >= 0

    def _carried_index(self, loaded: Value) -> Value:
        """The PHI of a header that says where a value is loaded from, or else NONE."""
        ssa = self.ssa
        load = ssa.definition(loaded)
        if load.op is not ops.LOAD:
            return NONE
        index = load.b
        inner = ssa.definition(index)
        if inner.op is ops.CONV:
            index = inner.a
        elif inner.op is ops.ADD:
            index = inner.a if ssa.defined_at(inner.a) > ssa.defined_at(inner.b) else inner.b
        return index if self._is_carried(index) else NONE

    def _flatten(self) -> None:
        start, effects = self.start, self.effects
        if len(effects) == 4:
            # Each trap keeps its position: the first guard now tests 0 >= 1 on the other's path.
            guard, constant = effects[0], self.ssa.function.constant
            guard.a = self._of_arms(guard.a, constant(guard.type, 0))
            guard.b = self._of_arms(guard.b, constant(guard.type, 1))
        self._merge_edges()
        leaving = start.insts.pop()
        for place in range(1, self.size):
            block = self.blocks[place]
            for inst in block.insts:
                if inst.dst.id >= 0:
                    self.ssa.move(inst, start)
                    start.insts.append(inst)
            block.discard()
        for select in self.selects:
            recognise_select(self.ssa, select)
            self.ssa.append(start, select)
        for inst in effects:
            if inst.op is ops.GUARD or inst is effects[-1]:
                start.insts.append(inst)
        leaving.op, leaving.a, leaving.b = ops.JMP, NONE, NONE
        start.insts.append(leaving)
        start.successors = [self.join]

    def _merge_edges(self) -> None:
        """Leaves the join one edge from the region, in the place of its first."""
        join = self.join
        if self.is_whole:
            self._replace_phis()
            return
        kept: i64 = -1
        for place in range(len(join.predecessors) - 1, -1, -1):
            if self._is_inside(join.predecessors[place]):
                if kept >= 0:
                    join.predecessors.pop(kept)
                    for number in range(len(self.arguments)):
                        join.insts[number].args.pop(kept)
                kept = place
        join.predecessors[kept] = self.start
        for number in range(len(self.arguments)):
            join.insts[number].args[kept] = self.arguments[number]

    def _has_every_edge(self) -> bool:
        for block in self.join.predecessors:
            if not self._is_inside(block):
                return False
        return True

    def _replace_phis(self) -> None:
        """A PHI has given its result to a SELECT, or else becomes a copy."""
        join = self.join
        join.predecessors = [self.start]
        kept: i64 = 0
        place: i64 = 0
        for inst in join.insts:
            place += 1
            if place <= len(self.arguments):
                value = self.arguments[place - 1]
                if value is inst.dst:
                    continue
                inst.op, inst.a, inst.args = ops.MOV, value, NO_VALUES
            join.insts[kept] = inst
            kept += 1
        truncate(join.insts, kept)
