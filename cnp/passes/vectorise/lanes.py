"""What lanes of every width share: a vector for each of the loop's values, and masks."""

from __future__ import annotations

from cnp.ir import ops
from cnp.ir.nodes import NONE, Block, Inst, Value
from cnp.ir.ops import Condition, Op
from cnp.ir.types import (
    F32X8,
    F64X4,
    FLOAT,
    I32X8,
    I64,
    I64X4,
    INTEGER,
    TYPES,
    Type,
    wrap,
)
from cnp.passes.ranges import Ranges, orders
from cnp.passes.vectorise.arms import Outcome
from cnp.passes.vectorise.quotients import find_quotient
from cnp.passes.vectorise.setup import Setup
from cnp.passes.vectorise.survey import UNEVEN
from cnp.passes.vectorise.writer import Unfit, Writer
from cnp.prelude import Final, final, i64

SIGN_32: Final = 1 << 31
_UNCHANGED_BY_ZERO: Final = [ops.ADD, ops.SUB, ops.OR, ops.XOR]
_RANGE_STEPS: Final = 40


@final
class Limit:
    """In the lanes of a mask (NONE for all), a value must be from low to high."""

    def __init__(self, value: Value, low: int, high: int, mask: Value) -> None:
        self.value = value
        self.low = low
        self.high = high
        self.mask = mask

    def on(self, value: Value, low: int, high: int) -> Limit:
        return Limit(value, low, high, self.mask)

    def is_among(self, others: list[Limit]) -> bool:
        for other in others:
            if other.value is self.value and (other.mask is NONE or other.mask is self.mask):
                if self.low <= other.low and other.high <= self.high:
                    return True
        return False


class Lanes:
    """`before` runs once ahead of the vector loop, whose body is `code`."""

    def __init__(self, setup: Setup, width: i64, ranges: Ranges) -> None:
        self.setup = setup
        self.loop = setup.loop
        self._ranges = ranges
        ranges.enter(1)
        self.width = width
        self.bits = 8 * int(width)
        self.adding = ops.PACKED.get(f"add{self.bits}", ops.ADD)
        self.integers = I64X4 if width == 8 else I32X8
        self.floats = F64X4 if width == 8 else F32X8
        self.before = Writer(self.loop.ssa, setup.code.position)
        self.code = Writer(self.loop.ssa, setup.code.position)
        self.vectors: dict[int, Value] = {}
        # The lanes of the block in hand, or NONE for all of them.
        self.active = NONE
        # Where a lane has it, the next loop must take this vector's turns, and the rest.
        self.trouble = NONE
        # Whether it may hand over turns that wider lanes could take.
        self.guesses = False
        self.limits: list[Limit] = []
        # For each PHI of an `if`, its arguments with their masks.
        self.merges: dict[int, list[tuple[Value, Value]]] = {}
        self._steppers: list[Inst] = []

    def vector_type(self, type_: Type) -> Type:
        return self.floats if type_.family == FLOAT else self.integers

    def of(self, value: Value) -> Value:
        if value is NONE:
            return NONE
        vector = self.vectors.get(value.id)
        if vector is NONE:
            raise Unfit
        if vector is None:
            stride = self.loop.stride(value)
            if stride == UNEVEN:
                raise Unfit
            vector = self.spread(self.before, self.setup.first(value))
            if stride:
                vector = self._counter(vector, stride)
            self.vectors[value.id] = vector
        return vector

    def _counter(self, start: Value, stride: i64) -> Value:
        """A variable whose lanes count up from those of `start`."""
        before, count = self.before, self.setup.lanes
        bits = 0
        for lane in range(count):
            turn = count - 1 - lane if self.loop.falls else lane
            bits |= int(turn * stride) % (1 << self.bits) << self.bits * int(lane)
        offsets = before.constant(I64X4, wrap(bits, I64))
        for word in 1, 2, 3:
            offsets = before.with_lane(
                offsets, word, before.constant(I64, wrap(bits >> 64 * word, I64))
            )
        first = before.compute(self.adding, start, before.convert(ops.BITCAST, offsets, start.type))
        return self.stepping(first, self.each(count * stride).bits)

    def spread(self, code: Writer, scalar: Value) -> Value:
        vector = self.vector_type(scalar.type)
        return code.splat(code.convert(ops.CONV, scalar, vector.element), vector)

    def narrow_type(self, access: Inst) -> Type:
        """The type that names the form of an access to elements narrower than the lanes."""
        stores_integer = access.op is ops.STORE and access.type.family != FLOAT
        return TYPES[f"i{8 * access.type.size}"] if stores_integer else access.type

    def loaded(self, vector: Value, load: Inst) -> Value:
        return self._in_turn_order(vector, load)

    def to_store(self, vector: Value, store: Inst) -> Value:
        return self._in_turn_order(vector, store)

    def _in_turn_order(self, vector: Value, access: Inst) -> Value:
        """An access that goes against the loop's others has its lanes the other way round."""
        against = self.loop.address_stride(access) < 0 and not self.loop.falls
        return self.reversed(vector) if against else vector

    def reversed(self, vector: Value) -> Value:
        return self.code.compute(ops.REVERSE, vector)

    def stepping(self, start: Value, step: int) -> Value:
        """A variable of the vector loop that grows by `step` at the end of each turn."""
        self._steppers.append(self.code.phi([start, self.code.constant(start.type, step)]))
        return self._steppers[-1].dst

    def step(self) -> None:
        for phi in self._steppers:
            op = self.adding if phi.type is self.integers else ops.ADD
            phi.args[1] = self.code.compute(op, phi.dst, phi.args[1])

    def bounds(self, value: Value) -> tuple[int, int]:
        quotient = find_quotient(self.loop.ssa, self.loop.ssa.definition(value))
        if quotient is not None:
            low, high = self._ranges.bounds(quotient.dividend, _RANGE_STEPS)
            if low >= 0 or not quotient.base:
                return quotient.of(low), quotient.of(high)
        low, high = self._ranges.bounds(value, _RANGE_STEPS)
        return low, high

    def within(self, value: Value, least: i64) -> bool:
        low, high = self.bounds(value)
        return least <= low and high < SIGN_32

    def window(self, unsigned: bool) -> tuple[int, int]:
        """The least and the greatest number in a lane. Only packed ones are ever unsigned."""
        half = 1 << self.bits - 1
        return (0, 2 * half - 1) if unsigned and self.width < 4 else (-half, half - 1)

    def require(self, value: Value, low: int, high: int) -> None:
        """Keeps to the turns on which a value with an even stride is from low to high."""
        self.setup.require(value, ops.GE, self.code.constant(value.type, low))
        self.setup.require(value, ops.LE, self.code.constant(value.type, high))

    def outside(self, vector: Value, low: int, high: int) -> Value:
        """The mask of the lanes that are not from low to high, by one signed comparison."""
        least, most = self.window(False)
        if not 0 <= high - low < most - least:
            return self.each(0 if high > low else -1)
        moved = vector if low == least else self.add(vector, self.each(least - low))
        return self.greater(moved, self.each(least - low + high))

    def _tested_range(self, inst: Inst) -> tuple[Value, int, int]:
        """For `x + offset <= limit`, unsigned, or its opposite: x and the range. Or else NONE."""
        total, condition = self.loop.ssa.definition(inst.a), inst.condition
        offset = condition.unsigned and total.op is ops.ADD and total.b.constant
        if offset and inst.b.constant and inst.b.bits > 0:
            low = -total.b.bits
            high = low + inst.b.bits - (condition is ops.LTU or condition is ops.GEU)
            if wrap(high, inst.type) == high and wrap(low, inst.type) == low:
                return total.a, low, high
        return NONE, 0, 0

    def assume(self, outcomes: list[Outcome]) -> None:
        """Lets the bounds go by these outcomes, and by no earlier ones."""
        ranges = self._ranges
        ranges.enter(1)
        for test, holds in outcomes:
            if test.type.family == INTEGER:
                condition = test.condition if holds else test.condition.negated
                ranges.learn(test.a, orders(condition), test.b)
                value, low, high = self._tested_range(test)
                if value is not NONE and "<" in condition.sign:
                    ranges.learn(value, orders(ops.GE), self.code.constant(test.type, low))
                    ranges.learn(value, orders(ops.LE), self.code.constant(test.type, high))

    def test(self, inst: Inst) -> Value:
        """A test of a range asks only that its value fit the lanes, and not the sum."""
        value, low, high = self._tested_range(inst)
        if value is NONE or inst.type.size <= self.width:
            return self.plain_test(inst)
        least, most = self.window_of(value)
        outside = self.outside(self.of(value), max(low, least), min(high, most))
        return self.code.compute(ops.NOT, outside) if "<" in inst.condition.sign else outside

    def greater(self, a: Value, b: Value) -> Value:
        return self.compare(a, ops.GT, b)

    def choices(self, inst: Inst) -> list[tuple[Value, Value]]:
        """What a SELECT or a PHI chooses among, each with its mask."""
        if inst.op is ops.SELECT:
            mask = self.test(inst)
            return [(inst.c, mask), (inst.d, self.code.compute(ops.NOT, mask))]
        if inst.dst.id not in self.merges:
            raise Unfit
        return self.merges[inst.dst.id]

    def compare(self, a: Value, condition: Condition, b: Value) -> Value:
        inst = self.code.make(ops.COMPARE, a, b)
        inst.condition = condition
        return self.code.add(inst, self.integers)

    def blend(self, mask: Value, yes: Value, no: Value) -> Value:
        code, ssa = self.code, self.loop.ssa
        if ssa.definition(mask).op is ops.NOT:
            mask, yes, no = ssa.definition(mask).a, no, yes
        if yes is no:
            return yes
        if yes.type is self.integers:
            # Masking what is added keeps the choice out of a running sum's chain of ops.
            change, undone = ssa.definition(yes), ssa.definition(no)
            if change.op in _UNCHANGED_BY_ZERO and change.a is no:
                return code.compute(change.op, no, code.compute(ops.AND, change.b, mask))
            if undone.op in _UNCHANGED_BY_ZERO and undone.a is yes:
                masked = code.compute(ops.AND, undone.b, code.compute(ops.NOT, mask))
                return code.compute(undone.op, yes, masked)
            if no.constant and no.bits == 0:
                return code.compute(ops.AND, yes, mask)
        return self.choose(mask, yes, no)

    def both(self, mask: Value, other: Value) -> Value:
        if mask is NONE or other is NONE:
            return other if mask is NONE else mask
        return self.code.compute(ops.AND, mask, other)

    def hand_over(self, trouble: Value) -> None:
        self.hand_over_in(self.active, trouble)

    def hand_over_in(self, mask: Value, trouble: Value) -> None:
        if trouble.constant and not trouble.bits:
            return
        earlier, trouble = self.trouble, self.both(mask, trouble)
        self.trouble = trouble if earlier is NONE else self.code.compute(ops.OR, earlier, trouble)

    def leave_on_trouble(self, target: Block) -> None:
        """Packed lanes have trouble in any bit, and the others in the sign."""
        code, packed = self.code, self.width < 4
        mask = self.compare(self.trouble, ops.EQ, self.each(0)) if packed else self.trouble
        signs = code.add(code.make(ops.SIGNS, mask), self.integers.element)
        code.leave_if(signs, ops.NE, code.constant(signs.type, 0xFF if packed else 0), target)

    def each(self, number: int) -> Value:
        """The vector with a number in every lane."""
        bits = number & (1 << self.bits) - 1
        for width in 1, 2:
            if self.width <= width:
                bits |= bits << 8 * width
        return self.code.constant(self.integers, wrap(bits, self.integers.element))

    def add(self, a: Value, b: Value) -> Value:
        return self.code.compute(self.adding, a, b)

    def add_where(self, mask: Value, vector: Value, number: int) -> Value:
        if not number:
            return vector
        return self.add(vector, self.code.compute(ops.AND, mask, self.each(number)))

    def translate(self, inst: Inst) -> Value:
        """The vector of an instruction's result, or NONE for one that only some ops can use."""
        if inst.op is ops.MOV:
            return self.of(inst.a)
        if inst.op is ops.COMPARE:
            return self.code.compute(ops.AND, self.test(inst), self.each(1))
        if inst.op is ops.SELECT:
            return self.blend(self.test(inst), self.of(inst.c), self.of(inst.d))
        return self.compute(inst)

    # Each kind of lanes does these in its own way, or not at all.

    def compute(self, inst: Inst) -> Value:
        raise Unfit

    def checked(self, inst: Inst) -> Value:
        """The wrapped result of addo, subo or mulo. Lanes that may have overflowed hand over."""
        raise Unfit

    def overflows(self, op: Op, a: Value, b: Value, result: Value, unsigned: bool) -> Value:
        """Is trouble in the lanes where a sum, a difference or a product has wrapped."""
        raise Unfit

    def plain_test(self, inst: Inst) -> Value:
        raise Unfit

    def window_of(self, value: Value) -> tuple[int, int]:
        """The window in which the lanes are the whole of a value."""
        raise Unfit

    def choose(self, mask: Value, yes: Value, no: Value) -> Value:
        raise Unfit
