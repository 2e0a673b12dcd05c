"""Flattens a long chain of shifts and exclusive ors, such as the eight steps of a bitwise CRC.

Each value in such a chain is a linear function of the bits of the first. If most of those bits are
only shifted, the terms of the few others can be worked out side by side.

A function is a matrix in one integer. Row n is what bit n of the input flips in the result, and the
last row is the result for an input of 0.
"""

from __future__ import annotations

from cnp.ir import ops
from cnp.ir.flow import innermost_loop
from cnp.ir.nodes import NONE, Block, Inst, Value
from cnp.ir.types import INTEGER, wrap
from cnp.passes.algebra import append_reduced, exact_log2
from cnp.passes.form import Ssa
from cnp.prelude import Final, final, i64

# In instructions that each wait for the one before.
SHORTEST_CHAIN: Final = 16
MOST_TERMS: Final = 10
LONGEST_BLOCK: Final = 400


def flatten_chains(ssa: Ssa) -> bool:
    """Tells whether that left dead code."""
    changed = False
    for block in ssa.function.blocks:
        if SHORTEST_CHAIN < len(block.insts) < LONGEST_BLOCK and innermost_loop(block) is not None:
            if not block.cold and _tests_many_bits(block):
                for chain in _find_chains(block):
                    changed = chain.rewrite(ssa, block) or changed
    return changed


def _tests_many_bits(block: Block) -> bool:
    count: i64 = 0
    for inst in block.insts:
        if inst.op is ops.XOR and inst.b.constant:
            count += 1
        elif inst.op is ops.NEG or (inst.op is ops.AND and inst.b.constant and inst.b.bits == 1):
            count += 1
    return 2 * count >= SHORTEST_CHAIN


def _find_chains(block: Block) -> list[_Chain]:
    chains: dict[Value, _Chain] = {}
    found: list[_Chain] = []
    for inst in block.insts:
        is_integer = inst.type.family == INTEGER and inst.dst.type is inst.type
        if is_integer and inst.op in _LINEAR and not inst.a.constant:
            chain = chains.get(inst.a)
            if chain is None:
                chain = chains[inst.a] = _Chain(inst.a)
                found.append(chain)
            if chain.follow(inst):
                chains[inst.dst] = chain
    return [chain for chain in found if chain.depths[chain.last.dst] >= SHORTEST_CHAIN]


@final
class _Chain:
    """The values that are functions of `root` alone. `last` gives the one that waits longest."""

    def __init__(self, root: Value) -> None:
        self.root: Final = root
        self.width: Final = 8 * int(root.type.size)
        self.row: Final = (1 << self.width) - 1
        self.last_row: Final = self.width * self.width
        # The lowest bit of each row. Times a row's worth of bits, it has those in every row.
        self.lowest: Final = ((1 << self.width * (self.width + 1)) - 1) // self.row
        self.identity: Final = ((1 << (self.width + 1) * self.width) - 1) // (2 * self.row + 1)
        self.matrices: Final = {root: self.identity}
        self.depths: Final = {root: 0, NONE: 0}
        self.last = Inst(ops.MOV, root.type, -1, root, root, NONE)

    def follow(self, inst: Inst) -> bool:
        """Tells whether an instruction's result is a linear function too."""
        depth = 0
        for value in [inst.a, inst.b, inst.c, inst.d]:
            if not value.constant:
                if value not in self.depths:
                    return False
                depth = max(depth, self.depths[value] + 1)
        matrix = self._result(inst, self._matrix(inst.a))
        if matrix is None:
            return False
        self.matrices[inst.dst], self.depths[inst.dst] = matrix, depth
        if depth > self.depths[self.last.dst]:
            self.last = inst
        return True

    def _matrix(self, value: Value) -> int:
        matrix = self.matrices.get(value)
        return (value.bits & self.row) << self.last_row if matrix is None else matrix

    def _result(self, inst: Inst, a: int) -> int | None:
        op, number, top = inst.op, inst.b.bits & self.row, self.width - 1
        if op is ops.XOR:
            return a ^ self._matrix(inst.b)
        if op is ops.MOV:
            return a
        if op is ops.NEG:
            return a * self.row if a & self.lowest == a else None
        if not inst.b.constant:
            return None
        if op is ops.AND:
            return a & self.lowest * number
        if op is ops.MUL:
            return a * number if a & self.lowest == a else None
        if op is ops.SELECT:
            return self._choice(inst, a)
        if op is ops.SHL:
            return self._shifted(a, number & top)
        fill = self.row ^ self.row >> (number & top) if op is ops.SHR else 0
        return self._shifted(a, -(number & top)) | self._column(a, top) * fill

    def _column(self, matrix: int, bit: int) -> int:
        return matrix >> bit & self.lowest

    def _shifted(self, matrix: int, left: int) -> int:
        if left < 0:
            return matrix >> -left & self.lowest * (self.row >> -left)
        return (matrix & self.lowest * (self.row >> left)) << left

    def _choice(self, select: Inst, tested: int) -> int | None:
        """Of two values that differ by a constant, on one bit."""
        condition, bit = select.condition, self.width - 1
        clear, flips = self._matrix(select.c), self._matrix(select.c) ^ self._matrix(select.d)
        if condition is ops.EQ or condition is ops.NE:
            bit = max(tested.bit_length() - 1, 0) % self.width
            if self._column(tested, bit) << bit != tested:
                return None
        elif condition is not ops.LT and condition is not ops.GE:
            return None
        if select.b.bits not in (0, 1 << bit) or flips & ((1 << self.last_row) - 1):
            return None
        if (condition is ops.NE or condition is ops.LT) == (select.b.bits == 0):
            clear ^= flips
        return clear ^ self._column(tested, bit) * (flips >> self.last_row)

    def rewrite(self, ssa: Ssa, block: Block) -> bool:
        """Gives the last value as the root, shifted and masked, and a term for each other bit."""
        matrix, width, last = self.matrices[self.last.dst], self.width, self.last
        rows = [matrix >> width * bit & self.row for bit in range(width + 1)]
        moves = {at: exact_log2(rows[at]) - at for at in range(width) if rows[at].bit_count() == 1}
        shifts = list(moves.values())
        left = max(shifts, key=shifts.count) if shifts else 0
        bits = [at for at in range(width) if rows[at] and moves.get(at) != left]
        if not 0 < len(bits) <= MOST_TERMS:
            return False
        place = block.insts.index(last)
        later, block.insts = block.insts[place:], block.insts[:place]
        moved = self._emit(ssa, block, ops.SHL if left > 0 else ops.SHRU, self.root, abs(left))
        if shifts.count(left) < width - abs(left):
            mask = sum(rows[at] for at in moves if moves[at] == left)
            moved = self._emit(ssa, block, ops.AND, moved, mask)
        terms = [self._emit(ssa, block, ops.XOR, moved, rows[width])]
        zero = ssa.function.constant(last.type, 0)
        for count, bit in enumerate(bits, 2):
            tested = self._emit(ssa, block, ops.AND, self.root, 1 << bit)
            term = Inst(ops.SELECT, last.type, last.position, ssa.variable(last.type), tested, zero)
            term.c, term.d = ssa.function.constant(last.type, wrap(rows[bit], last.type)), zero
            terms.append(ssa.append(block, term))
            # As a binary counter carries, which keeps the tree shallow and few terms waiting.
            while len(terms) > (1 if bit == bits[-1] else count.bit_count()):
                terms.append(self._compute(ssa, block, ops.XOR, terms.pop(), terms.pop()))
        last.op, last.a, last.b, last.c, last.d = ops.MOV, terms[0], NONE, NONE, NONE
        block.insts += later
        return True

    def _emit(self, ssa: Ssa, block: Block, op: ops.Op, a: Value, number: int) -> Value:
        return self._compute(ssa, block, op, a, ssa.function.constant(a.type, wrap(number, a.type)))

    def _compute(self, ssa: Ssa, block: Block, op: ops.Op, a: Value, b: Value) -> Value:
        inst = Inst(op, a.type, self.last.position, ssa.variable(a.type), a, b)
        return append_reduced(ssa, block, inst)


_LINEAR: Final = frozenset(
    (ops.MOV, ops.XOR, ops.AND, ops.NEG, ops.MUL, ops.SELECT, ops.SHL, ops.SHR, ops.SHRU)
)
