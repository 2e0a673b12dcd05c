"""Writes a vector loop's body: branches become masks, and all the stores wait until the end."""

from __future__ import annotations

from cnp.ir import ops
from cnp.ir.flow import dominates
from cnp.ir.nodes import NONE, Block, Function, Inst, Value
from cnp.ir.types import ARRAY, F32, I64, INTEGER
from cnp.passes.memory import same_place
from cnp.passes.vectorise.accesses import Accesses
from cnp.passes.vectorise.arms import find_outcomes
from cnp.passes.vectorise.lanes import Lanes, Limit
from cnp.passes.vectorise.limits import confine
from cnp.passes.vectorise.reductions import Reductions
from cnp.passes.vectorise.survey import UNEVEN
from cnp.passes.vectorise.writer import Unfit
from cnp.prelude import Final, final

_NEAR: Final = 1024
_ROUNDING: Final = [ops.CONV, ops.ADD, ops.SUB, ops.MUL, ops.DIV, ops.SQRT]


@final
class _Path:
    """An edge's lanes (NONE for all), and what they have stored, by the place's number.

    Where only some of them have stored to a place, `partly` says which.
    """

    def __init__(self, mask: Value, stored: dict[int, Value], partly: dict[int, Value]) -> None:
        self.mask = mask
        self.stored = stored
        self.partly = partly


@final
class Body:
    def __init__(self, lanes: Lanes, reductions: Reductions, accesses: Accesses) -> None:
        self.lanes = lanes
        self.reductions = reductions
        self.accesses = accesses
        self.loop = lanes.loop
        self.setup = lanes.setup
        self.code = lanes.code
        self.stores: list[Inst] = []
        self.stored: dict[int, Value] = {}
        self.partly: dict[int, Value] = {}
        self._early_loads: list[list[Inst]] = []
        self._loads: list[Inst] = []
        # Those that the block in hand has compared with a length.
        self._checked_indices: list[Value] = []
        self._paths: dict[str, _Path] = {}
        # Wider lanes remember their checks, which must then hold in all of them.
        self._outcomes = find_outcomes(self.loop) if lanes.width < 4 else {}

    def write(self) -> None:
        """All but the stores."""
        for block in self.loop.blocks:
            if block is not self.loop.header:
                self._enter(block)
            self._checked_indices = []
            for place, inst in enumerate(block.insts):
                self.code.position = inst.position
                if inst.op.traits & ops.TERMINATOR:
                    self._leave(inst, block)
                elif inst.op is not ops.PHI and not _precedes_range_check(inst, block, place):
                    self._translate(inst)
        for number, store in enumerate(self.stores):
            for load in self._loads:
                self.setup.keep_apart(store, load, load in self._early_loads[number])
            for other in self.stores[:number]:
                self.setup.keep_apart(store, other, False)

    def write_stores(self) -> None:
        """They are known to be apart, so their order does not matter."""
        whole: dict[Inst, Value] = {}
        for number, store in enumerate(self.stores):
            if number in self.partly:
                self.accesses.store(store, self.stored[number], self.partly[number])
            else:
                whole[store] = self.stored[number]
        while whole:
            store = next(iter(whole))
            vector, partner = whole.pop(store), self.loop.partner(store, list(whole))
            if partner is None:
                self.accesses.store(store, vector, NONE)
            elif self.loop.distance(store, partner) > 0:
                self.accesses.store_pairs(store, vector, whole.pop(partner))
            else:
                self.accesses.store_pairs(partner, whole.pop(partner), vector)

    def _enter(self, block: Block) -> None:
        lanes = self.lanes
        places: list[int] = []
        paths: list[_Path] = []
        for place, predecessor in enumerate(block.predecessors):
            path = self._paths.get(_edge(predecessor, block))
            if path is not None:
                places.append(place)
                paths.append(path)
        if not paths:
            raise Unfit
        lanes.active = NONE
        if len(paths) == 1 or not dominates(block, self.loop.latch):
            lanes.active = paths[0].mask
            for path in paths[1:]:
                lanes.active = self.code.compute(ops.OR, lanes.active, path.mask)
        self._merge_stores(paths)
        masks = [path.mask for path in paths]
        for phi in block.insts:
            if phi.op is ops.PHI and self.loop.stride(phi.dst) == UNEVEN:
                values = [phi.args[place] for place in places]
                self.reductions.follow_choice(phi.dst, values)
                lanes.merges[phi.dst.id] = list(zip(values, masks, strict=True))
                lanes.vectors[phi.dst.id] = self._merge(paths, [lanes.of(each) for each in values])

    def _merge_stores(self, paths: list[_Path]) -> None:
        self.stored, self.partly = {}, {}
        for number in range(len(self.stores)):
            storing = [path for path in paths if number in path.stored]
            if not storing:
                continue
            self.stored[number] = self._merge(storing, [path.stored[number] for path in storing])
            if len(storing) < len(paths) or any(number in path.partly for path in paths):
                mask = storing[0].partly.get(number, storing[0].mask)
                for path in storing[1:]:
                    mask = self.code.compute(ops.OR, mask, path.partly.get(number, path.mask))
                self.partly[number] = mask

    def _merge(self, paths: list[_Path], vectors: list[Value]) -> Value:
        merged = vectors[0]
        for place in range(1, len(paths)):
            merged = self.lanes.blend(paths[place].mask, vectors[place], merged)
        return merged

    def _translate(self, inst: Inst) -> None:
        self.reductions.follow(inst)
        if inst.op is ops.GUARD:
            self._avoid(inst, True)
            bounds = inst.condition is ops.GEU and self.loop.is_even(inst)
            if bounds and self.loop.ssa.function.may_read_ahead:
                self._checked_indices.append(inst.a)
        elif inst.op is ops.LOAD:
            self.lanes.vectors[inst.dst.id] = self._load(inst)
        elif inst.op is ops.STORE:
            self._store(inst)
        elif self.loop.stride(inst.dst) == UNEVEN:
            self.lanes.assume(self._outcomes.get(inst.dst.id, []))
            self.lanes.vectors[inst.dst.id] = self.lanes.translate(inst)
            self.lanes.assume([])

    def _leave(self, inst: Inst, block: Block) -> None:
        lanes, loop = self.lanes, self.loop
        self.reductions.follow(inst)
        yes, no = block.successors[0], block.successors[-1]
        if inst.op is ops.BRANCH and loop.follows(yes) and loop.follows(no):
            mask = lanes.test(inst)
            self._go(block, yes, lanes.both(lanes.active, mask))
            self._go(block, no, lanes.both(lanes.active, self.code.compute(ops.NOT, mask)))
            return
        onward, away = (no, yes) if loop.follows(no) else (yes, no)
        if not loop.follows(onward):
            raise Unfit
        self._go(block, onward, lanes.active)
        if inst.op is ops.JMP or block is loop.last_test:
            return
        # Reading ahead is safe only in a loop that does not look at its data to see where it ends.
        if not (inst.op is ops.BRANCH and loop.is_even(inst)) and loop.may_end_at(away):
            raise Unfit
        if inst.op is ops.BRANCH:
            self._avoid(inst, away is yes)
        elif away is yes:
            summed = self.reductions.checked_sum(inst)
            lanes.vectors[inst.dst.id] = lanes.checked(inst) if summed is NONE else summed
        else:
            raise Unfit

    def _go(self, block: Block, successor: Block, mask: Value) -> None:
        self._paths[_edge(block, successor)] = _Path(mask, self.stored.copy(), self.partly.copy())

    def _avoid(self, test: Inst, outcome: bool) -> None:
        """Leaves to the scalar loop any turn on which a test has this outcome."""
        needed = test.condition.negated if outcome else test.condition
        limited = test.type.family == INTEGER and test.b.constant and test.b.bits > 0
        if self.loop.is_even(test):
            self.setup.require(test.a, needed, test.b)
        elif limited and needed in (ops.LTU, ops.LEU) and test.type.size > self.lanes.width:
            high = test.b.bits - (needed is ops.LTU)
            confine(self.lanes, Limit(test.a, 0, high, self.lanes.active))
        else:
            mask = self.lanes.test(test)
            self.lanes.hand_over(mask if outcome else self.code.compute(ops.NOT, mask))

    def _load(self, load: Inst) -> Value:
        if self.lanes.active is not NONE and not self._is_safe(load):
            raise Unfit
        self._loads.append(load)
        return self.accesses.load(load)

    def _is_safe(self, load: Inst) -> bool:
        """Whether memory that only some lanes read is there for all, given the setup's checks."""
        # Between two places that are read, and so near, there can be no unmapped page.
        below = above = False
        for other in self._loads:
            if other.a is load.a and other.b is load.b and other.scale == load.scale:
                below = below or load.imm - _NEAR < other.imm <= load.imm
                end, other_end = load.imm + load.type.size, other.imm + other.type.size
                above = above or end <= other_end < end + _NEAR
        if below and above:
            return True
        if load.imm or load.scale != load.type.size or self.loop.stride(load.a):
            return False
        length = _length_of(self.loop.ssa.function, load)
        if length is not NONE:
            self.setup.require(load.b, ops.LTU, length)
        elif load.b in self._checked_indices:
            self.setup.require(load.a, ops.NE, self.code.constant(I64, 0))
        return length is not NONE or load.b in self._checked_indices

    def _store(self, store: Inst) -> None:
        value = store.c
        if value.type is F32 and self.lanes.width == 8:
            # Anything but a result that is rounded could be a NaN whose bits must be kept.
            if self.loop.ssa.definition(value).op not in _ROUNDING:
                raise Unfit
        number = 0
        while number < len(self.stores) and not same_place(self.stores[number], store):
            number += 1
        if number == len(self.stores):
            self.stores.append(store)
            self._early_loads.append(self._loads.copy())
        self.stored[number] = self.lanes.of(value)
        self.partly.pop(number, NONE)


def _precedes_range_check(guard: Inst, block: Block, place: int) -> bool:
    """Whether it looks for a NaN, which the conversion to an integer that follows would find."""
    if guard.op is not ops.GUARD or guard.condition is not ops.NE or guard.a is not guard.b:
        return False
    after = block.insts[place + 1]
    return after.op is ops.CONV and after.a is guard.a and after.dst.type.family == INTEGER


def _length_of(function: Function, load: Inst) -> Value:
    """The length of the array parameter whose elements a load reads, if it does."""
    place = 0
    for type_ in function.symbol.signature.params:
        if type_.family == ARRAY:
            if function.params[place] is load.a and type_.element.size == load.type.size:
                return function.params[place + 1]
            place += 1
        place += 1
    return NONE


def _edge(block: Block, successor: Block) -> str:
    return f"{block.index} {successor.index}"
