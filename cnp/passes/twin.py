"""Makes a cold copy of a loop in SSA form, and joins what the two leave behind."""

from __future__ import annotations

from cnp.ir.flow import dominates
from cnp.ir.nodes import NONE, Block, Inst, Value
from cnp.ir.ops import JMP, PHI, RET, TRAP
from cnp.passes.effects import is_copyable
from cnp.passes.form import MOST_PREDECESSORS, Ssa, duplicate, edge_number, forwarder
from cnp.prelude import Final, final, i64

LONGEST_WAY_OUT: Final = 12


@final
class Twin:
    """`blocks` are the loop's, and those on its ways out until they all meet at `join`."""

    def __init__(self, ssa: Ssa, header: Block) -> None:
        self.ssa: Final = ssa
        self.header: Final = header
        self.blocks = ssa.function.blocks[header.index : header.loop_end + 1]
        self.join: Block | None = None
        # Where the two loops lead, traps apart.
        self.exits: Final[set[Block]] = set()
        self.copies: Final[dict[Block, Block]] = {}
        self.values: Final[dict[Value, Value]] = {}
        self.merged: dict[Value, Inst] = {}

    def find_join(self) -> bool:
        """Tells whether the ways out meet soon enough."""
        targets: list[Block] = []
        for block in self.blocks:
            self._add_targets(block, targets)
        while len(targets) > 1:
            ways = [block for block in targets if self._is_way_out(block)]
            if not ways:
                return False
            targets.remove(ways[0])
            self.blocks.append(ways[0])
            self._add_targets(ways[0], targets)
        self.join = targets[0] if targets else None
        self.exits.update(targets)
        return all(
            block.loop_end < 0 and len(block.predecessors) <= MOST_PREDECESSORS
            for block in self.exits
        )

    def _add_targets(self, block: Block, targets: list[Block]) -> None:
        """Past a block that can be reached without the loop, nothing reads the loop's values."""
        header = self.header
        for target in block.successors:
            if header.index <= target.index <= header.loop_end or target.insts[0].op is TRAP:
                continue
            if not self._follows_only_loop(target):
                self.exits.add(target)
            elif target not in targets:
                targets.append(target)

    def _follows_only_loop(self, target: Block) -> bool:
        """The edges into a block mostly tell, which spares finding the dominators."""
        header, inside = self.header, True
        for block in target.predecessors:
            if block.index < header.index:
                return False
            inside = inside and block.index <= header.loop_end
        if not inside:
            self.ssa.preorder()
        return inside or dominates(header, target)

    def _is_way_out(self, block: Block) -> bool:
        if len(block.predecessors) != 1 or len(block.insts) > LONGEST_WAY_OUT:
            return False
        if len(self.blocks) > self.header.loop_end - self.header.index + LONGEST_WAY_OUT:
            return False
        op = block.insts[-1].op
        if not (op is RET or op is TRAP or (op is JMP and block.successors[0].loop_end < 0)):
            return False
        return all(is_copyable(inst) for inst in block.insts)

    def copy(self) -> Block:
        """Returns the new loop's preheader, which nothing leads to yet."""
        ssa, copies, values = self.ssa, self.copies, self.values
        for block in self.blocks:
            copies[block] = Block()
            for inst in block.insts:
                if inst.dst is not NONE:
                    values[inst.dst] = ssa.variable(inst.dst.type)
        entry = forwarder(self.header)
        entry.successors[0], entry.cold = copies[self.header], True
        for block in self.blocks:
            copy = copies[block]
            copy.cold = True
            copy.insts = [self._inst(inst, copy) for inst in block.insts]
            copy.predecessors = [copies.get(other, entry) for other in block.predecessors]
            copy.successors = [copies.get(other, other) for other in block.successors]
            for successor in block.successors:
                if successor in self.exits:
                    self.add_edge(block, successor)
        ssa.function.blocks += [entry, *copies.values()]
        return entry

    def _inst(self, original: Inst, block: Block) -> Inst:
        inst, values = duplicate(original), self.values
        inst.a, inst.b = values.get(inst.a, inst.a), values.get(inst.b, inst.b)
        if inst.c is not NONE:
            inst.c, inst.d = values.get(inst.c, inst.c), values.get(inst.d, inst.d)
        if inst.args:
            inst.args = [values.get(value, value) for value in inst.args]
        if inst.dst is not NONE:
            inst.dst = values[inst.dst]
            self.ssa.define(inst, block)
        return inst

    def add_edge(self, original: Block, join: Block) -> None:
        """Records that a block's copy leads to an exit too."""
        place = edge_number(original, join)
        join.predecessors.append(self.copies[original])
        for phi in join.insts:
            if phi.op is not PHI:
                break
            phi.args.append(self.values.get(phi.args[place], phi.args[place]))

    def afterwards(self, value: Value) -> Value:
        """What stands for one of the loop's values once the two have met."""
        phi, join = self.merged.get(value), self.join
        if phi is None:
            assert join is not None
            dst, other = self.ssa.variable(value.type), self.values[value]
            args = [value if block in self.copies else other for block in join.predecessors]
            phi = self.merged[value] = self.ssa.phi(join, dst, args, join.insts[0].position)
        return phi.dst


def join_twins(ssa: Ssa, twins: list[Twin]) -> None:
    """Has what follows each pair of loops read from whichever ran, and arranges the blocks."""
    twins = [twin for twin in twins if twin.join is not None and twin.copies]
    if twins:
        _merge_values(ssa, twins)
    ssa.stale = True
    ssa.refresh()


def _merge_values(ssa: Ssa, twins: list[Twin]) -> None:
    """A twin's blocks, and the values that they define, have its number plus `first` as `mark`."""
    for block in ssa.function.blocks:
        block.mark = -1
    marks = [ssa.fresh_mark() for _ in twins]
    first: i64 = marks[0]
    for number, twin in enumerate(twins):
        for block in twin.blocks:
            block.mark = first + number
            for inst in block.insts:
                if inst.dst.id >= 0:
                    inst.dst.mark = block.mark
    for block in ssa.function.blocks:
        for inst in block.insts:
            if inst.a.mark >= first or inst.b.mark >= first:
                inst.a = _seen(twins, first, inst.a, block)
                inst.b = _seen(twins, first, inst.b, block)
            if inst.c.mark >= first or inst.d.mark >= first:
                inst.c = _seen(twins, first, inst.c, block)
                inst.d = _seen(twins, first, inst.d, block)
            for place in range(len(inst.args)):
                if inst.args[place].mark >= first:
                    reader = block.predecessors[place] if inst.op is PHI else block
                    inst.args[place] = _seen(twins, first, inst.args[place], reader)
    for twin in twins:
        if twin.join is not None:
            twin.join.insts[:0] = twin.merged.values()


def _seen(twins: list[Twin], first: i64, value: Value, reader: Block) -> Value:
    if value.mark < first or value.mark == reader.mark:
        return value
    return twins[value.mark - first].afterwards(value)
