"""Addresses, and the loads and stores whose values are still known."""

from __future__ import annotations

from cnp.ir.nodes import NONE, Block, Function, Inst, Value
from cnp.ir.ops import ADD, ALLOCA, AND, CONV, CONVU, LOAD, SEXT8, SEXT16, SEXT32, SHL, STORE
from cnp.ir.types import INTEGER
from cnp.passes.effects import is_speculable, may_write
from cnp.passes.form import GIVEN, Ssa
from cnp.prelude import Final, final, i64

# Offsets below this cannot add up to more than a displacement holds.
SMALL_OFFSET: Final = 1 << 26
REMEMBERED_ACCESSES: Final = 16
# How many instructions of a loop are searched for its stores.
SEARCHED: Final = 200


def is_machine_scale(scale: i64) -> bool:
    return scale == 1 or scale == 2 or scale == 4 or scale == 8


def fold_address(ssa: Ssa, access: Inst) -> None:
    """Moves the additions and shifts behind an address into the access.

    A value that is carried into a PHI stays: reading the one before it would keep both alive.
    """
    _fold_base_offset(ssa, access)
    if access.b is NONE:
        inner = ssa.definition(access.a)
        if inner.op is not ADD or inner.b.constant or access.a.carried:
            return
        access.a, access.b, access.scale = inner.a, inner.b, 1
        if ssa.definition(inner.a).op is SHL:
            access.a, access.b = inner.b, inner.a
        _fold_base_offset(ssa, access)
    while is_machine_scale(access.scale) and _is_small(access.imm):
        index = access.b
        if index.constant:
            if -SMALL_OFFSET < index.bits < SMALL_OFFSET:
                access.imm += access.scale * index.bits
                access.b, access.scale = NONE, 0
            return
        inner = ssa.definition(index)
        if not _has_small_constant(inner) or index.carried:
            return
        number: i64 = inner.b.bits
        if inner.op is ADD:
            access.imm += number * access.scale
        elif inner.op is SHL and 0 < number < 4 and access.scale << number <= 8:
            access.scale <<= number
        else:
            return
        access.b = inner.a


def _fold_base_offset(ssa: Ssa, access: Inst) -> None:
    inner = ssa.definition(access.a)
    if inner.op is ADD and _has_small_constant(inner) and _is_small(access.imm):
        if not access.a.carried:
            access.a = inner.a
            access.imm += inner.b.bits


def _is_small(offset: i64) -> bool:
    return -SMALL_OFFSET < offset < SMALL_OFFSET


def _has_small_constant(inst: Inst) -> bool:
    return inst.b.constant and -SMALL_OFFSET < inst.b.bits < SMALL_OFFSET


def _same_base(first: Inst, second: Inst) -> bool:
    if first.a is not second.a or first.b is not second.b:
        return False
    return first.b is NONE or first.scale == second.scale


def same_place(first: Inst, second: Inst) -> bool:
    return first.imm == second.imm and first.type is second.type and _same_base(first, second)


def may_overlap(ssa: Ssa, first: Inst, second: Inst) -> bool:
    if _same_base(first, second) and _is_small(first.imm) and _is_small(second.imm):
        return -second.type.size < second.imm - first.imm < first.type.size
    if first.a is second.a:
        return True
    return ssa.definition(first.a).op is not ALLOCA or ssa.definition(second.a).op is not ALLOCA


def gives_back(access: Inst, load: Inst) -> Value:
    """What a load gives straight after another access, if that decides it, or else NONE."""
    if access.imm != load.imm or access.type.size != load.type.size or not _same_base(access, load):
        return NONE
    value = access.dst if access.op is LOAD else access.c
    # Where nothing is extended, it makes no difference whether the memory's type has a sign.
    whole = value.type.size == load.type.size or (access.op is LOAD and access.type is load.type)
    return value if whole and value.type is load.dst.type else NONE


def recall(known: list[Inst], load: Inst) -> Value:
    for access in known:
        if access.imm == load.imm:
            value = gives_back(access, load)
            if value is not NONE:
                return value
    return NONE


def extend_stored(ssa: Ssa, known: list[Inst], load: Inst) -> bool:
    """Turns a load of a narrow integer into arithmetic on the wider value that was stored there."""
    size, result = load.type.size, load.dst.type
    if size == 8 or result.family != INTEGER:
        return False
    for store in known:
        if store.op is STORE and store.imm == load.imm and store.type.size == size:
            if store.type.family == INTEGER and store.c.type.family == INTEGER:
                if _same_base(store, load) and (store.c.type is result or size == 4):
                    extend(ssa.function, load, store.c)
                    return True
    return False


def extend(function: Function, load: Inst, value: Value) -> None:
    """Makes a narrow load give the low bits of a value, extended as they would be from memory."""
    size, signed = load.type.size, load.type.signed
    load.type, load.a, load.b, load.imm, load.scale = value.type, value, NONE, 0, 0
    if value.type is not load.dst.type:
        load.op = CONV if signed or size < value.type.size else CONVU
    elif signed:
        load.op = SEXT8 if size == 1 else SEXT16 if size == 2 else SEXT32
    else:
        load.op, load.b = AND, function.constant(value.type, (1 << 8 * int(size)) - 1)


def after_store(ssa: Ssa, known: list[Inst], store: Inst) -> list[Inst]:
    kept: list[Inst] = []
    for access in known:
        if not may_overlap(ssa, access, store):
            kept.append(access)
        elif access.op is STORE and same_place(access, store):
            ssa.has_overwrites = True
    remember(kept, store)
    return kept


def remember(known: list[Inst], access: Inst) -> None:
    if len(known) == REMEMBERED_ACCESSES:
        known.pop(0)
    known.append(access)


def known_in_both(first: list[Inst], second: list[Inst]) -> list[Inst]:
    both: list[Inst] = []
    for access in first:
        for other in second:
            if other is access:
                both.append(access)
    return both


def drop_overwritten_stores(ssa: Ssa) -> None:
    """Within a block, where nothing between the two can read the first, or trap."""
    for block in ssa.function.blocks:
        later: list[Inst] = []
        kept: list[Inst] = []
        for inst in reversed(block.insts):
            if inst.op is STORE:
                if any(same_place(inst, store) for store in later):
                    continue
                remember(later, inst)
            elif inst.op is LOAD:
                later = [store for store in later if not may_overlap(ssa, inst, store)]
            elif not is_speculable(inst):
                later.clear()
            kept.append(inst)
        kept.reverse()
        block.insts = kept


@final
class LoopStores:
    """A loop's stores. They are `complete` if it is small, and changes memory in no other way."""

    def __init__(self, ssa: Ssa, loop: Block) -> None:
        self.ssa: Final = ssa
        self.stores: Final[list[Inst]] = []
        self.complete = False
        size: i64 = 0
        for index in range(loop.index, loop.loop_end + 1):
            insts = ssa.function.blocks[index].insts
            size += len(insts) + 1
            if size > SEARCHED:
                return
            for inst in insts:
                if inst.op is STORE:
                    self.stores.append(inst)
                elif inst is not GIVEN and may_write(inst):
                    return
        self.complete = True

    def spare(self, load: Inst) -> bool:
        for store in self.stores:
            if may_overlap(self.ssa, load, store):
                return False
        return self.complete
