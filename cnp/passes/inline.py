"""Replaces calls with the callee's body, or with only its early exits. Runs before SSA form."""

from __future__ import annotations

from cnp.ir import ops
from cnp.ir.nodes import FUNCTION_SYMBOL, NO_BLOCKS, NONE, Block, Function, Inst, Program, Value
from cnp.passes.effects import may_write
from cnp.passes.form import duplicate, jump
from cnp.prelude import Final, final, i64, mypyc_attr

# Sizes count the instructions other than copies, jumps, and comparisons that a branch tests.
TINY: Final = 10
SMALL: Final = 80  # for a call that is in a loop, or in a function that calls itself
SMALL_RECURSIVE: Final = 16
EARLY_EXITS: Final = 10
NEVER: Final = 1 << 40
DEEPEST: Final = 4
# A program may grow by half its size, and this much.
LEAST_GROWTH: Final = 600


def _is_direct_call(inst: Inst) -> bool:
    return (inst.op is ops.CALL or inst.op is ops.TAILCALL) and inst.callee.kind == FUNCTION_SYMBOL


def _has_call(block: Block) -> bool:
    for inst in block.insts:
        if _is_direct_call(inst):
            return True
    return False


def _size(block: Block) -> i64:
    size: i64 = 0
    for inst in block.insts:
        if inst.op is ops.ALLOCA:
            return NEVER
        tested = inst.op is ops.COMPARE and inst.dst is block.insts[-1].a
        if inst.op is not ops.MOV and inst.op is not ops.JMP and not tested:
            size += 1
    return size + len(block.successors) // 4


def _only_reads(block: Block) -> bool:
    for inst in block.insts:
        if may_write(inst):
            return False
    return True


def _way_out(block: Block) -> list[Block]:
    """The block and any that it jumps to, if they soon return and store nothing; or else none."""
    way = [block, block.successors[0]] if block.insts[-1].op is ops.JMP else [block]
    for each in way:
        if len(each.insts) > EARLY_EXITS or not _only_reads(each):
            return NO_BLOCKS
    return way if way[-1].insts[-1].op is ops.RET else NO_BLOCKS


def _in_loop(block: Block) -> bool:
    return block.loop is not None or block.loop_end >= 0


def _early_exits(test: Block) -> list[_Part]:
    """The first tests, which may safely run twice, and the returns that they lead to.

    An empty part stands for the rest of the function.
    """
    exits: list[Block] = []
    size: i64 = 0
    while test.insts[-1].op is ops.BRANCH and len(test.predecessors) < 2:
        side = 0 if _way_out(test.successors[0]) else 1
        leaving = _way_out(test.successors[side])
        if len(test.insts) > 3 * EARLY_EXITS or not leaving:
            break
        for block in [test, *leaving]:
            size += _size(block)
        if size > EARLY_EXITS or not _only_reads(test):
            break
        exits += [block for block in [test, *leaving] if block not in exits]
        test = test.successors[1 - side]
    parts = [_Part(block, block.insts) for block in exits]
    if exits and test not in exits:
        parts.append(_Part(test, []))
    return parts


def _calls_itself(function: Function) -> bool:
    for block in function.blocks:
        for inst in block.insts:
            if inst.symbol is function.symbol and _is_direct_call(inst):
                return True
    return False


@final
@mypyc_attr(acyclic=True)
class _Part:
    """A copy of a block, which outlasts the passes. Successors go by their index."""

    def __init__(self, block: Block, insts: list[Inst]) -> None:
        self.index = block.index
        self.name: Final = block.name
        self.cold: Final = block.cold
        self.in_loop: Final = _in_loop(block)
        self.insts: Final = [duplicate(inst) for inst in insts]
        self.successors: Final[list[int]] = [successor.index for successor in block.successors]


@final
@mypyc_attr(acyclic=True)
class _Callee:
    """What calls may take of a function, as it was before any inlining: `whole`, if it is small."""

    def __init__(self, function: Function) -> None:
        self.params: Final = function.params.copy()
        self.recursive: Final = function.calls and _calls_itself(function)
        self.size: i64 = 0
        self.length: i64 = 0
        self.has_loops = False
        for block in function.blocks:
            if self.size <= SMALL:
                self.size += _size(block)
                self.length += len(block.insts)
                self.has_loops = self.has_loops or block.loop_end >= 0
        small = self.size <= (SMALL_RECURSIVE if self.recursive else SMALL)
        blocks = function.blocks if small else NO_BLOCKS
        self.whole: Final = [_Part(block, block.insts) for block in blocks]
        self.exits: Final = _early_exits(function.blocks[0])
        # Whether those assign each parameter.
        self.assigned: Final = [False] * len(self.params)
        for part in self.whole or self.exits:
            for inst in part.insts:
                self._note_assignment(inst.dst)
                for result in inst.results:
                    self._note_assignment(result)

    def _note_assignment(self, value: Value) -> None:
        if 0 <= value.id < len(self.params):
            self.assigned[value.id] = True


@final
class Inliner:
    """Writes each caller's blocks afresh. `block` is the one being written."""

    def __init__(self, program: Program) -> None:
        self.callees: list[_Callee | None] = [None] * len(program.functions)
        self.growth: i64 = LEAST_GROWTH + len(program.ops) // 2
        self.function = program.functions[0]
        self.block = Block()

    def inline(self, function: Function) -> bool:
        """Tells whether the flow changed."""
        before = self.growth
        own = _Callee(function) if function.called and before > 0 else None
        self.callees[function.symbol.number] = own
        if not function.calls or before <= 0:
            return False
        self.function = function
        blocks = function.blocks.copy()
        for block in blocks:
            if not block.cold and _has_call(block):
                self.block, insts, successors = block, block.insts, block.successors
                block.insts, block.successors = [], []
                for inst in insts:
                    self._write(inst, 0, (own is not None and own.recursive) or _in_loop(block))
                self.block.successors.extend(successors)
        return len(function.blocks) > len(blocks)

    def _write(self, inst: Inst, depth: i64, hot: bool) -> None:
        """`depth` counts the inlined calls that an instruction lies within."""
        callee = self.callees[inst.callee.number] if _is_direct_call(inst) else None
        if callee is not None and self.growth > 0 and not self.block.cold:
            if inst.symbol is self.function.symbol:
                whole = depth == 0 and callee.size <= SMALL_RECURSIVE and not callee.has_loops
            else:
                whole = callee.size <= (SMALL if hot else TINY) and not callee.recursive
            if whole and depth < DEEPEST and callee.length <= self.growth:
                self._expand(inst, callee, callee.whole, depth + 1, hot)
                return
            if hot and callee.exits:
                self._expand(inst, callee, callee.exits, depth + 1, hot)
                return
        self.block.insts.append(inst)

    def _expand(
        self, call: Inst, callee: _Callee, parts: list[_Part], depth: i64, hot: bool
    ) -> None:
        """Copies some of a callee's blocks. An empty part makes the call after all."""
        copy = _Copy(self.function, callee, call, self.block)
        ends: list[Block] = []
        for part in parts:
            self.block = copy.block(part.index)
            if part.index:
                self.block.name, self.block.cold = part.name, part.cold
            if not part.insts:
                self.block.insts.append(duplicate(call))
                ends.append(self.block)
                continue
            self.growth -= len(part.insts)
            for inst in part.insts:
                if call.op is ops.TAILCALL or not (inst.op is ops.RET or inst.op is ops.TAILCALL):
                    self._write(copy.inst(inst), depth, hot or part.in_loop)
                else:
                    copy.give_results(inst, self.block)
                    ends.append(self.block)
            for successor in part.successors:
                self.block.successors.append(copy.block(successor))
        if call.op is ops.CALL:
            self._rejoin(ends, call.position)

    def _rejoin(self, ends: list[Block], position: i64) -> None:
        if len(ends) == 1 and not ends[0].cold:
            self.block = ends[0]
            return
        self.block = Block()
        self.function.blocks.append(self.block)
        for end in ends:
            end.insts.append(jump(position))
            end.successors.append(self.block)


@final
class _Copy:
    """The caller's values and blocks that stand for a callee's, at one call."""

    def __init__(self, function: Function, callee: _Callee, call: Inst, entry: Block) -> None:
        self.function: Final = function
        self.call: Final = call
        self.values: Final[dict[Value, Value]] = {}
        self.blocks: Final = {0: entry}
        place: i64 = 0
        for param in callee.params:
            if callee.assigned[place] or len(call.results) > 1:
                self._assign(entry, self._value(param), call.args[place])
            else:
                self.values[param] = call.args[place]
            place += 1

    def _value(self, original: Value) -> Value:
        if original.id < 0:
            return original
        if original.constant:
            return self.function.constant(original.type, original.bits)
        value = self.values.get(original)
        if value is None:
            value = self.values[original] = self.function.variable(original.type)
            value.name = original.name
        return value

    def block(self, index: int) -> Block:
        block = self.blocks.get(index)
        if block is None:
            block = self.blocks[index] = Block()
            self.function.blocks.append(block)
        return block

    def inst(self, original: Inst) -> Inst:
        inst = duplicate(original)
        inst.dst, inst.a, inst.b = self._value(inst.dst), self._value(inst.a), self._value(inst.b)
        if inst.c.id >= 0:
            inst.c, inst.d = self._value(inst.c), self._value(inst.d)
        self._replace_all(inst.args)
        self._replace_all(inst.results)
        return inst

    def _replace_all(self, values: list[Value]) -> None:
        for place in range(len(values)):
            values[place] = self._value(values[place])

    def give_results(self, leaving: Inst, block: Block) -> None:
        """Writes what a RET or a TAILCALL comes to, when the caller has more to do."""
        if leaving.op is ops.TAILCALL:
            call = self.inst(leaving)
            call.op, call.results = ops.CALL, self.call.results.copy()
            block.insts.append(call)
            return
        for place in range(len(leaving.args)):
            self._assign(block, self.call.results[place], self._value(leaving.args[place]))

    def _assign(self, block: Block, dst: Value, source: Value) -> None:
        block.insts.append(Inst(ops.MOV, dst.type, self.call.position, dst, source, NONE))
