"""Puts a function into SSA form (Cytron et al., 1991), and propagates its copies on the way."""

from __future__ import annotations

from cnp.ir.flow import common_dominator
from cnp.ir.nodes import NO_BLOCKS, NO_INSTS, NO_VALUES, NONE, Block, Function, Inst, Value
from cnp.ir.ops import MOV, PHI
from cnp.passes.form import Ssa, rename_sources, truncate
from cnp.prelude import Final, final, i64, mypyc_attr

# SSA form can be quadratic in size. This is the work allowed for each instruction and edge.
EFFORT: Final = 24
LEAST_EFFORT: Final = 20_000


def construct(function: Function) -> Ssa | None:
    """The function's SSA form; or None, with the function unchanged, if that would be too large."""
    ssa = Ssa(function)
    order = ssa.preorder()
    phis = [NO_INSTS] * len(order)
    if len(order) > 1:
        placer = _Placer(function, phis)
        placer.run()
        if placer.effort <= 0:
            return None
    _Renamer(ssa, phis).run(order)
    return ssa


def _note_reads(inst: Inst, index: i64) -> None:
    if inst.a.home != index and inst.a.id >= 0:
        inst.a.mark = index
    if inst.b.home != index and inst.b.id >= 0:
        inst.b.mark = index
    if inst.c.id >= 0:
        if inst.c.home != index:
            inst.c.mark = index
        if inst.d.home != index and inst.d.id >= 0:
            inst.d.mark = index
    if inst.a.id < 0 or inst.dst.id < 0:
        for value in inst.args:
            if value.home != index:
                value.mark = index


@final
@mypyc_attr(acyclic=True)
class _Placer:
    """Chooses the PHIs. Until renaming ends, a PHI's `a` is the variable that it merges.

    A variable's `home` is the last block that assigns it, and `mark` the last to read it first.
    """

    def __init__(self, function: Function, phis: list[list[Inst]]) -> None:
        self.function: Final = function
        self.phis: Final = phis
        self.effort: i64 = LEAST_EFFORT
        # The variables that several blocks assign, and by their `id`, those blocks.
        self.variables: Final[list[Value]] = []
        self.sites: Final = [NO_BLOCKS] * function.value_count
        self.frontiers = NO_FRONTIERS

    def run(self) -> None:
        blocks = self.function.blocks
        for param in self.function.params:
            param.home = 0
        for block in blocks:
            block.chain = -1
            self._survey(block)
        if self.variables:
            self.frontiers = [NO_BLOCKS] * len(blocks)
            for block in blocks:
                if len(block.predecessors) > 1 and self.effort > 0:
                    self._add_to_frontiers(block)
            for variable in self.variables:
                if variable.mark >= 0 and self.effort > 0:
                    variable.merged = True
                    self._place(variable, self.sites[variable.id])

    def _survey(self, block: Block) -> None:
        index = block.index
        self.effort += EFFORT * i64(len(block.insts) + len(block.successors))
        for inst in block.insts:
            _note_reads(inst, index)
            if inst.dst.id < 0:
                for value in inst.results:
                    self._assign(value, block)
            elif inst.dst.home < 0:
                inst.dst.home = index
            else:
                self._assign(inst.dst, block)

    def _assign(self, variable: Value, block: Block) -> None:
        if variable.home >= 0 and variable.home != block.index:
            sites = self.sites[variable.id]
            if sites:
                sites.append(block)
            else:
                self.sites[variable.id] = [self.function.blocks[variable.home], block]
                self.variables.append(variable)
        variable.home = block.index

    def _add_to_frontiers(self, join: Block) -> None:
        """Blocks with only this join in their frontier share one list."""
        alone = [join]
        for block in join.predecessors:
            while block.dominator_depth >= join.dominator_depth:
                frontier = self.frontiers[block.index]
                if not frontier:
                    self.frontiers[block.index] = alone
                elif frontier[-1] is join:
                    break
                elif len(frontier) == 1:
                    self.frontiers[block.index] = [frontier[0], join]
                else:
                    frontier.append(join)
                self.effort -= 1
                above = block.dominator
                assert above is not None
                block = above

    def _place(self, variable: Value, work: list[Block]) -> None:
        """A block's `chain` is the last variable that got a PHI there."""
        # Every path assigns before it reads, so the variable is dead down to the start of `top`.
        top = work[0]
        for block in work:
            if top.index:
                top = common_dominator(top, block)
        # The list grows as the loop goes.
        for block in work:
            for join in self.frontiers[block.index]:
                self.effort -= 1
                if join.chain == variable.id or join.index <= top.index:
                    continue
                if join.index <= variable.mark or join.loop is not None:
                    work.append(join)
                    self._add_phi(join, variable)
            if self.effort <= 0:
                break

    def _add_phi(self, join: Block, variable: Value) -> None:
        count: i64 = len(join.predecessors)
        self.effort -= 4 + count
        phi = Inst(PHI, variable.type, join.insts[0].position, NONE, variable, NONE)
        phi.args = [NONE, NONE] if count == 2 else [NONE] * count
        if join.chain < 0:
            self.phis[join.index] = [phi]
        else:
            self.phis[join.index].append(phi)
        join.chain = variable.id


NO_FRONTIERS: Final[list[list[Block]]] = []


@final
@mypyc_attr(acyclic=True)
class _Renamer:
    """A variable's `replacement` is its name at this point of the walk."""

    def __init__(self, ssa: Ssa, phis: list[list[Inst]]) -> None:
        self.ssa: Final = ssa
        self.phis: Final = phis
        self.replaced: Final[list[Value]] = []
        # Pairs of a merged variable and its former name, to restore on leaving a subtree.
        self.undo: list[Value] = []
        self.undo_size: i64 = 0
        self.will_return = False

    def run(self, order: list[Block]) -> None:
        """Lists a join's predecessors in the order of the walk, which `chain` counts.

        Once a block is renamed, its `mark` is the size of `undo`.
        """
        for param in self.ssa.function.params:
            param.home = -1
            self._version(param)
        for block in order:
            block.chain = 0
        for block in order:
            parent = block.dominator
            if parent is not None:
                self._restore(parent.mark)
                self.will_return = block.mark < len(order)
            self._rename(block)
            block.mark = self.undo_size
            for successor in block.successors:
                if len(successor.predecessors) > 1:
                    self._pass_arguments(block, successor)
        for phis in self.phis:
            for phi in phis:
                phi.a = NONE
        for variable in self.replaced:
            variable.replacement = None

    def _restore(self, size: i64) -> None:
        while self.undo_size > size:
            self.undo_size -= 2
            self.undo[self.undo_size].replacement = self.undo[self.undo_size + 1]

    def _rename(self, block: Block) -> None:
        ssa, insts = self.ssa, block.insts
        phis = self.phis[block.index] if len(block.predecessors) > 1 else NO_INSTS
        for phi in phis:
            phi.dst = self._version(phi.a)
            ssa.define(phi, block)
        kept: i64 = 0
        moves = False
        for inst in insts:
            rename_sources(inst)
            if inst.dst.id < 0:
                if inst.results is not NO_VALUES:
                    inst.results = [self._version(result) for result in inst.results]
                    ssa.define(inst, block)
            elif inst.op is MOV:
                self._bind(inst.dst, inst.a)
                moves = True
                continue
            else:
                if inst.dst.named or inst.dst.merged or inst.dst.replacement is not None:
                    inst.dst = self._version(inst.dst)
                inst.dst.named = True
                ssa.define(inst, block)
            if moves:
                insts[kept] = inst
            kept += 1
        if moves:
            truncate(insts, kept)
        if phis:
            block.insts = phis + insts

    def _version(self, variable: Value) -> Value:
        """A variable is itself the name of its first definition."""
        name = variable
        if variable.named:
            name = self.ssa.function.variable(variable.type)
            name.name = variable.name
        variable.named = True
        self._bind(variable, name)
        return name

    def _bind(self, variable: Value, name: Value) -> None:
        former = variable.replacement
        if former is None:
            self.replaced.append(variable)
            former = NONE
        if variable.merged and self.will_return:
            if self.undo_size == len(self.undo):
                self.undo += [NONE] * (self.undo_size + 8)
            self.undo[self.undo_size] = variable
            self.undo[self.undo_size + 1] = former
            self.undo_size += 2
        variable.replacement = name

    def _pass_arguments(self, block: Block, join: Block) -> None:
        join.predecessors[join.chain] = block
        for phi in self.phis[join.index]:
            name = phi.a.replacement
            if name is None or name.id < 0:
                # A variable with no name here is dead, and so is its PHI.
                name = self.ssa.function.constant(phi.type, 0)
            phi.args[join.chain] = name
            name.carried = True
        join.chain += 1
