"""What is known of integers at a point: their bounds, and how they compare with each other.

Nothing is computed ahead. A question looks back through definitions and facts, for a few steps.
"""

from __future__ import annotations

from cnp.ir import ops
from cnp.ir.nodes import Inst, Value
from cnp.ir.ops import Condition
from cnp.ir.types import I32, I64, INTEGER, Type
from cnp.passes.form import Ssa
from cnp.prelude import Final, final, i64, mypyc_attr

# The ways that a can stand to b, as bits: signed first, then unsigned.
EQUAL: Final = 1
LESS_BELOW: Final = 2
LESS_ABOVE: Final = 4  # only a is negative
GREATER_BELOW: Final = 8  # only b is negative
GREATER_ABOVE: Final = 16
LESS: Final = LESS_BELOW | LESS_ABOVE
GREATER: Final = GREATER_BELOW | GREATER_ABOVE
BELOW: Final = LESS_BELOW | GREATER_BELOW
ABOVE: Final = LESS_ABOVE | GREATER_ABOVE
ANY: Final = EQUAL | LESS | GREATER

_ORDERS_BY_NAME: Final = {
    "eq": EQUAL,
    "ne": LESS | GREATER,
    "lt": LESS,
    "le": LESS | EQUAL,
    "gt": GREATER,
    "ge": GREATER | EQUAL,
    "ltu": BELOW,
    "leu": BELOW | EQUAL,
    "gtu": ABOVE,
    "geu": ABOVE | EQUAL,
}
_ORDERS: Final = [_ORDERS_BY_NAME[name] for name in ops.CONDITIONS]

FAR: Final = 1 << 40
NEWEST_FACTS: Final = 5
LARGEST_TABLE: Final = 1 << 16
TABLE_STEPS: Final = 16
LONGEST_SUM: Final = 8


def orders(condition: Condition) -> i64:
    """The ways that a can stand to b where a condition holds."""
    return _ORDERS[condition.code]


def mirrored(order: i64) -> i64:
    """The ways that b then stands to a."""
    return (
        order & EQUAL
        | (order & LESS_BELOW) << 3
        | (order & GREATER_ABOVE) >> 3
        | (order & LESS_ABOVE) << 1
        | (order & GREATER_BELOW) >> 1
    )


def highest(type_: Type) -> i64:
    # mypyc would box a literal of 63 bits.
    width: i64 = 32 if type_ is I32 else 64
    half: i64 = 1 << (width - 2)
    return half - 1 + half


def sum_fits(low: i64, high: i64, least: i64, most: i64, top: i64) -> bool:
    """Whether adding numbers from two ranges cannot wrap, in a type whose highest is `top`."""
    return (most <= 0 or high <= top - most) and (least >= 0 or low >= -top - 1 - least)


@final
@mypyc_attr(acyclic=True)
class _Fact:
    def __init__(
        self, value: Value, order: i64, other: Value, depth: i64, older: _Fact | None
    ) -> None:
        self.value = value
        self.order = order
        self.other: Final = other
        self.depth = depth
        self.older: Final = older


@final
class Ranges:
    """The facts that hold in one block, during a walk down the dominator tree."""

    def __init__(self, ssa: Ssa) -> None:
        self.ssa: Final = ssa
        self.facts: Final[list[_Fact]] = []
        # Only what `learn` is told of needs a place here.
        self.newest: list[_Fact | None] = []
        self.depth: i64 = 0
        # How many more steps the question in hand may take.
        self.steps: i64 = 0

    def enter(self, depth: i64) -> None:
        """Forgets what was learnt at this depth of the tree or below."""
        self.depth = depth
        while self.facts and self.facts[-1].depth >= depth:
            self.retract()

    def retract(self) -> None:
        """Forgets the newest fact. Comparing with a constant makes only one."""
        fact = self.facts.pop()
        self.newest[fact.value.id] = fact.older

    def learn(self, a: Value, order: i64, b: Value) -> None:
        self.add(a, order, b)
        self.add(b, mirrored(order), a)

    def add(self, value: Value, order: i64, other: Value) -> None:
        """Learns of only one of the two."""
        if not value.constant:
            if value.id >= len(self.newest):
                self.newest += [None] * self.ssa.function.value_count
            fact = _Fact(value, order, other, self.depth, self.newest[value.id])
            self.newest[value.id] = fact
            self.facts.append(fact)

    def _facts_of(self, value: Value) -> _Fact | None:
        return None if value.constant or value.id >= len(self.newest) else self.newest[value.id]

    def decide(self, a: Value, order: i64, b: Value, steps: i64) -> i64:
        """1 if a stands to b in one of these ways for certain, 0 if in none of them, else -1."""
        possible: i64 = ANY
        fact = self._facts_of(a)
        for _ in range(NEWEST_FACTS):
            if fact is None:
                break
            if fact.other is b:
                possible &= fact.order
            elif fact.order == ABOVE and fact.other.constant and b.constant:
                # An array that has an element 3 has an element 2.
                possible &= ABOVE if 0 <= b.bits < fact.other.bits else ANY
            fact = fact.older
        if steps and possible & order and possible & ~order:
            possible &= self._by_bounds(a, b, steps)
            # An index that is not negative needs only to be shown less than the length.
            if order == ABOVE | EQUAL and possible & order and not possible & LESS_ABOVE:
                self.steps = steps
                if self._excess(a, b) < 0:
                    possible &= LESS
        if not possible & order:
            return 0
        return -1 if possible & ~order else 1

    def decide_offsets(self, a: Value, order: i64, b: Value) -> i64:
        """As `decide`, for the likes of `y - 1 <= y + 1`."""
        base, left = self._as_offset(a)
        other, right = self._as_offset(b)
        if base is not other:
            return -1
        low, high = self.bounds(base, TABLE_STEPS)
        if not sum_fits(low, high, min(left, right), max(left, right), highest(a.type)):
            return -1
        possible = LESS if left < right else GREATER if left > right else EQUAL
        return 0 if not possible & order else -1 if possible & ~order else 1

    def is_at_most(self, a: Value, b: Value, steps: i64) -> bool:
        """Whether 0 <= a <= b for certain."""
        self.steps = steps
        return self._excess(a, b) <= 0 and self.bounds(a, steps)[0] >= 0

    def _as_offset(self, value: Value) -> tuple[Value, i64]:
        offset: i64 = 0
        for _ in range(i64(LONGEST_SUM)):
            inst = self.ssa.definition(value)
            if inst.op is not ops.ADD or not inst.b.constant or abs(inst.b.bits) > LARGEST_TABLE:
                break
            value, offset = inst.a, offset + inst.b.bits
        return value, offset

    def _by_bounds(self, a: Value, b: Value, steps: i64) -> i64:
        low, high = self.bounds(a, steps)
        other_low, other_high = self.bounds(b, steps // 4)
        possible: i64 = ANY
        if high <= other_low:
            possible &= LESS if high < other_low else LESS | EQUAL
        if low >= other_high:
            possible &= GREATER if low > other_high else GREATER | EQUAL
        if low >= 0 or other_high < 0:
            possible &= ~LESS_ABOVE
        if other_low >= 0 or high < 0:
            possible &= ~GREATER_BELOW
        return possible

    def bounds(self, value: Value, steps: i64) -> tuple[i64, i64]:
        """The least and the greatest that a value can be, signed."""
        self.steps = steps
        return self._bounds(value)

    def table_index(self, index: Value) -> i64:
        """The most that an index can be, if its arithmetic keeps it small, or else -1.

        A loaded byte does not count: it may well go into a table of fewer than 256.
        """
        op = self.ssa.definition(index).op
        if index.constant or op is ops.AND or op is ops.SHR or op is ops.SHRU or op is ops.CONVU:
            low, high = self.bounds(index, TABLE_STEPS)
            if low >= 0 and high < LARGEST_TABLE:
                return high
        return -1

    def _bounds(self, value: Value) -> tuple[i64, i64]:
        if value.constant:
            bits: i64 = value.bits
            return bits, bits
        top = highest(value.type)
        if self.steps <= 0:
            return -top - 1, top
        self.steps -= 1
        low, high = self._of_definition(self.ssa.definition(value), top)
        fact = self._facts_of(value)
        for _ in range(NEWEST_FACTS):
            if fact is None:
                break
            order = fact.order
            if not (order & LESS and order & GREATER and order & ABOVE):
                # Facts come in mirrored pairs, so each may spend only part of what is left.
                spare = self.steps
                self.steps = spare // 3
                other_low, other_high = self._bounds(fact.other)
                self.steps += spare - spare // 3
                strict: i64 = 0 if order & EQUAL else 1
                if not order & ABOVE and other_low >= 0:
                    low, order = max(low, 0), order & ~GREATER_BELOW
                if not order & GREATER and other_high > -top - 1:
                    high = min(high, other_high - strict)
                if not order & LESS and other_low < top:
                    low = max(low, other_low + strict)
            fact = fact.older
        # Facts contradict each other only in code that never runs.
        return (low, high) if low <= high else (-top - 1, top)

    def _of_definition(self, inst: Inst, top: i64) -> tuple[i64, i64]:
        op, type_ = inst.op, inst.type
        if op is ops.COMPARE:
            return 0, 1
        if op is ops.SELECT:
            low, high = self._bounds(inst.c)
            least, most = self._bounds(inst.d)
            return min(low, least), max(high, most)
        if type_.family != INTEGER:
            return -top - 1, top
        if op is ops.PHI:
            return self._of_counter(inst) if type_ is I64 else (-top - 1, top)
        if op is ops.NEG or op is ops.ABS:
            low, high = self._bounds(inst.a)
            if low >= -top:
                return (-high, -low) if op is ops.NEG else (0, max(high, -low))
        if op is ops.LOAD and type_.size < inst.dst.type.size:
            span: i64 = 1 << (8 * type_.size)
            return (-(span >> 1), (span >> 1) - 1) if type_.signed else (0, span - 1)
        if op is ops.POPCNT or op is ops.CLZ or op is ops.CTZ:
            return 0, 8 * type_.size
        if (op is ops.CONV or op is ops.CONVU) and type_ is I32 and inst.dst.type is I64:
            low, high = self._bounds(inst.a)
            return (low, high) if low >= 0 or op is ops.CONV else (0, 0xFFFF_FFFF)
        if op is ops.CONV and type_ is I64 and inst.dst.type is I32:
            low, high = self._bounds(inst.a)
            if -top - 1 <= low and high <= top:
                return low, high
        if op.rule == ops.ARITHMETIC and _IS_FOLLOWED[op.code]:
            return self._of_arithmetic(inst, top)
        return -top - 1, top

    def _of_counter(self, phi: Inst) -> tuple[i64, i64]:
        """One that moves by one gets less than 2**61 from its start: that would take years."""
        top, step = highest(I64), self.ssa.definition(phi.args[-1])
        if step.a is phi.dst and step.op is ops.ADD and step.b.constant and len(phi.args) == 2:
            low, high = self._bounds(phi.args[0])
            reach = (top >> 2) + 1
            if step.b.bits == 1 and high < top - reach:
                return low, high + reach
            if step.b.bits == -1 and low > reach - top:
                return low - reach, high
        return -top - 1, top

    def _of_arithmetic(self, inst: Inst, top: i64) -> tuple[i64, i64]:
        op, bottom = inst.op, -top - 1
        if op is ops.XOR and (self._is_sign_of(inst.a, inst.b) or self._is_sign_of(inst.b, inst.a)):
            low, high = self._bounds(inst.b if self._is_sign_of(inst.a, inst.b) else inst.a)
            return 0, max(high, ~low)
        least, most = self._bounds(inst.b)
        if op is ops.AND and least >= 0:
            return 0, most
        if op is ops.REMU and least >= 0:
            return 0, max(most - 1, 0)
        low, high = self._bounds(inst.a)
        if op is ops.SUB and least > bottom:
            op, least, most = ops.ADD, -most, -least
        if op is ops.ADD:
            if sum_fits(low, high, least, most, top):
                return low + least, high + most
        elif op is ops.MIN:
            return min(low, least), min(high, most)
        elif op is ops.MAX:
            return max(low, least), max(high, most)
        elif op is ops.REM and least >= 0 and most > 0:
            return 0 if low >= 0 else 1 - most, most - 1
        elif op is ops.SHR or op is ops.SHRU or op is ops.SHL:
            if least == most and 0 < least < 8 * inst.type.size:
                return _shifted(op, low, high, least, top)
        elif op is ops.MUL and min(low, least) < 0:
            if min(low, least) >= -top and max(high, -low) <= top // max(max(most, -least), 1):
                lowest = min(min(low * least, low * most), min(high * least, high * most))
                return lowest, max(max(low * least, low * most), max(high * least, high * most))
        elif low >= 0 and op is ops.AND:
            return 0, high
        elif low >= 0 and least >= 0:
            if op is ops.DIV or op is ops.DIVU:
                return 0, high // max(least, 1)
            if op is ops.MUL and high <= top // max(most, 1):
                return low * least, high * most
            if op is ops.OR or op is ops.XOR:
                return 0, (1 << int(high | most).bit_length()) - 1
        return bottom, top

    def _is_sign_of(self, sign: Value, value: Value) -> bool:
        shift = self.ssa.definition(sign)
        if shift.op is not ops.SHR or shift.a is not value:
            return False
        return shift.b.constant and shift.b.bits == 8 * value.type.size - 1

    def _excess(self, a: Value, b: Value) -> i64:
        """The most that a - b can be, without wrapping; FAR if there is no telling."""
        if a is b:
            return 0
        if self.steps <= 0 or a.constant:
            return FAR
        self.steps -= 1
        best = self._excess_of_definition(self.ssa.definition(a), b)
        fact = self._facts_of(a)
        for _ in range(NEWEST_FACTS):
            if fact is None or best < 0:
                break
            if not fact.order & GREATER:
                excess = self._excess(fact.other, b)
                if excess < FAR:
                    best = min(best, excess - (0 if fact.order & EQUAL else 1))
            fact = fact.older
        return best

    def _excess_of_definition(self, inst: Inst, b: Value) -> i64:
        op = inst.op
        if op is ops.REM or op is ops.REMU:
            return -1 if inst.b is b and self._aside(b)[0] >= 0 else FAR
        if op is not ops.ADD and op is not ops.SUB:
            return FAR
        least, most = self._aside(inst.b)
        if op is ops.SUB:
            if least < 0:
                return FAR
            least, most = -most, -least
        # Wrapping past the top only makes a sum less.
        if not -(1 << 20) < most < 1 << 20:
            return FAR
        if least < 0 and self._aside(inst.a)[0] < -highest(inst.type) - 1 - least:
            return FAR
        excess = self._excess(inst.a, b)
        return FAR if excess == FAR else excess + most

    def _aside(self, value: Value) -> tuple[i64, i64]:
        steps = self.steps
        bounds = self._bounds(value)
        self.steps = steps - 1
        return bounds


def _shifted(op: ops.Op, low: i64, high: i64, count: i64, top: i64) -> tuple[i64, i64]:
    if op is ops.SHL:
        return (
            (low << count, high << count) if low >= 0 and high <= top >> count else (-top - 1, top)
        )
    if op is ops.SHRU and low < 0:
        return 0, top >> (count - 1)
    return low >> count, high >> count


_FOLLOWED: Final = "add sub mul div divu rem remu and or xor shl shr shru min max".split()
_IS_FOLLOWED: Final = [op.name in _FOLLOWED for op in ops.ALL_OPS]
