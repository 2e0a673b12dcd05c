"""Finds out, quickly and without writing code, whether a loop is counted and steps evenly."""

from __future__ import annotations

from cnp.ir import ops
from cnp.ir.nodes import NONE, Block, Inst, Value
from cnp.ir.types import INTEGER, SCALAR
from cnp.passes.effects import is_computation, is_speculable
from cnp.passes.form import Ssa
from cnp.passes.memory import SMALL_OFFSET
from cnp.prelude import Final, final, i64

MOST_BLOCKS: Final = 32
MOST_INSTRUCTIONS: Final = 200
LONGEST_STRIDE: Final = 1 << 16
# The stride of a value that does not change by the same amount on every turn.
UNEVEN: Final = 1 << 40
# In ops for each element. An integer costs one more, to pass between the two kinds of register.
_COST_OF_SCATTERING: Final = 3
_COST_OF_DIVIDING: Final = 12


@final
class Loop:
    """An innermost loop. `blocks` are those of its usual paths, from the header to the latch."""

    def __init__(self, ssa: Ssa, header: Block, entry: Block) -> None:
        self.ssa = ssa
        self.header = header
        self.entry = entry
        self.latch = header.predecessors[1]
        # The block whose branch ends the loop, by a counter.
        self.last_test = header
        self.blocks: list[Block] = []
        self.phis: list[Inst] = []
        self.accesses: list[Inst] = []
        # Whether some accesses go up through memory, and whether some go down.
        self.ups = False
        self.downs = False
        self._strides: dict[int, int] = {}
        # About how many ops vectors would save on each turn.
        self._gain: i64 = 0

    @property
    def falls(self) -> bool:
        """Whether the turns go down through each vector's lanes."""
        return self.downs and not self.ups

    def stride(self, value: Value) -> i64:
        """What each turn adds to a value."""
        if self.ssa.defined_at(value) < self.header.index:
            return 0
        return self._strides.get(value.id, UNEVEN)

    def widest(self) -> i64:
        """The size of the largest element that it steps over; with none, of a value it carries."""
        sizes = [each.type.size for each in self.accesses if self.address_stride(each)]
        carried = [phi.type.size for phi in self.phis if self.stride(phi.dst) == UNEVEN]
        return max(sizes or carried or [0])

    def address_stride(self, access: Inst) -> i64:
        base, index = self.stride(access.a), self.stride(access.b)
        if base == UNEVEN or index == UNEVEN or not 0 <= access.scale <= LONGEST_STRIDE:
            return UNEVEN
        return base + index * access.scale

    def is_scattered(self, access: Inst) -> bool:
        """Whether it goes a lane at a time, unless it has a partner."""
        stride, size = self.address_stride(access), access.type.size
        shuffled = stride == 2 * size or (stride == 4 * size and size < 8)
        return stride > size and not (shuffled and access.op is ops.LOAD)

    def partner(self, store: Inst, others: list[Inst]) -> Inst | None:
        """For a store to every other element, one that fills the gaps."""
        size = store.type.size
        if store.op is ops.STORE and self.address_stride(store) == 2 * size:
            for other in others:
                alike = other.op is ops.STORE and other.type is store.type
                if alike and abs(self.distance(store, other)) == size:
                    return other
        return None

    def distance(self, access: Inst, other: Inst) -> i64:
        """How many bytes further on the other's address is, or UNEVEN if that is not plain."""
        index, offset = self._split(access.b)
        other_index, other_offset = self._split(other.b)
        if access.a is not other.a or index is not other_index or access.scale != other.scale:
            return UNEVEN
        return other.imm - access.imm + (other_offset - offset) * access.scale

    def _split(self, index: Value) -> tuple[Value, i64]:
        total = self.ssa.definition(index)
        if total.op is ops.ADD and total.b.constant and abs(total.b.bits) <= LONGEST_STRIDE:
            return total.a, total.b.bits
        return index, 0

    def follows(self, block: Block) -> bool:
        """Whether vector code goes on to a block. For any other, it hands over to the loop."""
        if block.cold or not self.header.index <= block.index <= self.latch.index:
            return False
        return len(block.successors) != 1 or not block.successors[0].cold

    def may_end_at(self, start: Block) -> bool:
        """Whether a way that is not followed can leave the loop, other than by a trap."""
        seen = [start]
        for block in seen:
            if block.insts[-1].op is ops.TRAP or self.follows(block):
                continue
            if not self.header.index <= block.index <= self.latch.index:
                return True
            seen += [successor for successor in block.successors if successor not in seen]
        return False

    def usual_argument(self, phi: Inst) -> Value:
        """What a PHI amounts to if only one of its edges is followed, or else NONE."""
        block, usual = self.ssa.home(phi.dst), NONE
        for predecessor, value in zip(block.predecessors, phi.args, strict=True):
            if self.follows(predecessor):
                if usual is not NONE:
                    return NONE
                usual = value
        return usual

    def survey(self) -> bool:
        header, latch = self.header, self.latch
        if latch.index != header.loop_end or latch.index - header.index >= MOST_BLOCKS:
            return False
        if not self.follows(header) or not self.follows(latch):
            return False
        size: i64 = 0
        counted = False
        for index in range(header.index, latch.index + 1):
            block = self.ssa.function.blocks[index]
            size += len(block.insts)
            if size > MOST_INSTRUCTIONS or (block is not header and block.loop_end >= 0):
                return False
            if self.follows(block):
                self.blocks.append(block)
                for inst in block.insts:
                    if not self._admit(inst, block):
                        return False
                if self._ends_by_count(block):
                    self.last_test, counted = block, True
        if not counted or not self.widest():
            return False
        for access in self.accesses:
            if self.is_scattered(access) and self.partner(access, self.accesses) is None:
                self._gain -= _COST_OF_SCATTERING + int(access.type.family == INTEGER)
        return self._gain >= 0

    def is_even(self, test: Inst) -> bool:
        """Whether it compares a fixed integer with another, or with a counter."""
        a, b = self.stride(test.a), self.stride(test.b)
        one_counter = (a == 0 or b == 0) and abs(a + b) <= LONGEST_STRIDE
        return one_counter and test.type.family == INTEGER

    def _ends_by_count(self, block: Block) -> bool:
        test = block.insts[-1]
        if test.op is not ops.BRANCH or not self.is_even(test):
            return False
        leaves = self.follows(block.successors[0]) != self.follows(block.successors[1])
        return leaves and self.stride(test.a) != self.stride(test.b)

    def _admit(self, inst: Inst, block: Block) -> bool:
        op = inst.op
        if not inst.type.family & SCALAR or not inst.dst.type.family & SCALAR:
            return False
        if op is ops.PHI and block is self.header:
            self.phis.append(inst)
            return self._admit_carried(inst)
        if op is ops.LOAD or op is ops.STORE:
            self.accesses.append(inst)
            stride = self.address_stride(inst)
            self.ups, self.downs = self.ups or stride > 0, self.downs or stride < 0
            if not -SMALL_OFFSET < inst.imm < SMALL_OFFSET:
                return False
            if stride == 0:
                return op is ops.LOAD
            return stride == -inst.type.size or inst.type.size <= stride <= LONGEST_STRIDE
        if op is ops.PHI or is_computation(inst):
            stride = self._stride_of(inst)
            if abs(stride) <= LONGEST_STRIDE:
                self._strides[inst.dst.id] = stride
            else:
                self._gain += _COST_OF_DIVIDING if op is ops.DIV or op is ops.SQRT else 1
            return True
        return op in _CONTROL

    def _admit_carried(self, phi: Inst) -> bool:
        step = self.ssa.definition(phi.args[1])
        if step.op is not ops.ADD:
            return True
        if phi.type.family != INTEGER:
            return False
        if step.a is phi.dst and step.b.constant and abs(step.b.bits) <= LONGEST_STRIDE:
            self._strides[phi.dst.id] = step.b.bits
        return True

    def _stride_of(self, inst: Inst) -> i64:
        op, a, b = inst.op, self.stride(inst.a), self.stride(inst.b)
        if op is ops.PHI:
            usual = self.usual_argument(inst)
            return UNEVEN if usual is NONE else self.stride(usual)
        if a == UNEVEN or b == UNEVEN:
            return UNEVEN
        if a == 0 and b == 0 and self.stride(inst.c) == 0 and self.stride(inst.d) == 0:
            return 0 if is_speculable(inst) else UNEVEN
        if op is ops.ADD:
            return a + b
        if op is ops.SUB or op is ops.NEG:
            return a - b if op is ops.SUB else -a
        if op is ops.MOV or op is ops.CONV or op is ops.CONVU:
            return a if inst.dst.type.family == INTEGER else UNEVEN
        if inst.b.constant and 0 <= inst.b.bits <= LONGEST_STRIDE:
            number: i64 = inst.b.bits
            if op is ops.MUL:
                return a * number
            if op is ops.SHL and number < 16:
                return a << number
        return UNEVEN


_CONTROL: Final = [ops.GUARD, ops.JMP, ops.BRANCH, ops.ADDO, ops.SUBO, ops.MULO]
