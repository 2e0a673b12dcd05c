"""Puts a vector loop ahead of each simple counted loop, to take most of its turns.

The scalar loop stays as it is, and always takes the last turn, and any that could trap. So traps,
the stores before them and the values after the loop are just what they were.
"""

from __future__ import annotations

from cnp.ir import ops
from cnp.ir.nodes import NONE, Block, Value
from cnp.ir.types import I64, VECTOR_BYTES
from cnp.passes.counters import Counters
from cnp.passes.dead import drop_dead_code
from cnp.passes.form import Ssa
from cnp.passes.hoist import preheader
from cnp.passes.ranges import Ranges
from cnp.passes.vectorise.accesses import Accesses
from cnp.passes.vectorise.body import Body
from cnp.passes.vectorise.lanes import Lanes
from cnp.passes.vectorise.packed import Packed
from cnp.passes.vectorise.reductions import Reductions
from cnp.passes.vectorise.setup import MOST_TURNS, Setup
from cnp.passes.vectorise.survey import UNEVEN, Loop
from cnp.passes.vectorise.words import Words
from cnp.passes.vectorise.writer import Unfit, Writer
from cnp.prelude import i64


def vectorise_loops(ssa: Ssa) -> None:
    if not ssa.has_loops:
        return
    added: list[Block] = []
    ranges: Ranges | None = None
    for header in ssa.function.blocks:
        entry = preheader(header) if header.loop_end >= 0 else None
        if entry is None or len(header.predecessors) != 2:
            continue
        loop = Loop(ssa, header, entry)
        if not loop.survey() or _reads_turn_before(loop):
            continue
        if ranges is None:
            ssa.preorder()
            ranges = Ranges(ssa)
        sure, count = False, 0
        for width in _widths(loop) if ssa.reducible else []:
            if sure and width < 4:
                continue
            lanes = _lanes(loop, width, ranges)
            try:
                added += _vectorise(lanes)
            except Unfit:
                continue
            if not _may_often_overlap(loop) and not _may_be_short(header):
                ssa.leftovers.add(header)
            # Wider lanes follow those that may hand over, and take what packed ones leave.
            sure, count = not lanes.guesses, count + 1
            if sure and (width >= 4 or count > 1):
                break
    if added:
        ssa.function.blocks += added
        ssa.stale = True
        ssa.refresh()
        drop_dead_code(ssa)


def _reads_turn_before(loop: Loop) -> bool:
    """As `d[i * n + j] = d[i * n + j - 1]` does. With 32-bit indices, only their sums show it."""
    for store in loop.accesses:
        if store.op is ops.STORE and loop.ssa.definition(store.b).op is ops.CONV:
            counters = Counters(loop.ssa, loop.header)
            for load in loop.accesses:
                if load.op is ops.LOAD and load.a is store.a:
                    steps = counters.distance(load.b, store.b)
                    if steps * store.scale == loop.address_stride(store):
                        return True
    return False


def _may_often_overlap(loop: Loop) -> bool:
    """As `d[i][k]` does with `d[i][j]`. The scalar loop then takes every turn, so must be fast."""
    stored = [each.a for each in loop.accesses if each.op is ops.STORE]
    return any(each.a in stored and not loop.address_stride(each) for each in loop.accesses)


def _may_be_short(header: Block) -> bool:
    """The fourth loop of a nest often takes too few turns for vectors, as in a convolution."""
    outer = header.loop
    return outer is not None and outer.loop is not None and outer.loop.loop is not None


def _widths(loop: Loop) -> list[int]:
    """The lane widths to try, narrowest first."""
    widest = loop.widest()
    return [width for width in (1, 2, 4, 8) if width >= widest]


def _lanes(loop: Loop, width: i64, ranges: Ranges) -> Lanes:
    setup = Setup(loop, VECTOR_BYTES // width)
    return Packed(setup, width, ranges) if width < 4 else Words(setup, width, ranges)


def _vectorise(lanes: Lanes) -> list[Block]:
    """entry -> setup -> before -> body -> after -> join -> header, or setup -> skip -> join."""
    setup, loop, skip, count = lanes.setup, lanes.loop, lanes.setup.skip, lanes.setup.lanes
    test = loop.last_test.insts[-1]
    after, join = Writer(loop.ssa, test.position), Writer(loop.ssa, test.position)
    stays = loop.follows(loop.last_test.successors[0])
    setup.require(test.a, test.condition if stays else test.condition.negated, test.b)
    # A short loop leaves before the dearer checks.
    setup.check_enough_turns()
    setup.limit(setup.code.constant(I64, MOST_TURNS))
    own_turns = setup.turns

    code, before = lanes.code, lanes.before
    turn = code.phi([code.constant(I64, 0)])
    reductions = Reductions(lanes)
    body = Body(lanes, reductions, Accesses(lanes, turn.dst))
    body.write()
    reductions.close()
    carried = [turn] + [reduction.vector_phi for reduction in reductions.all]
    hands_over = lanes.trouble is not NONE
    if hands_over and not loop.ssa.function.may_read_ahead:
        raise Unfit
    first = code.blocks[0]
    if hands_over:
        lanes.leave_on_trouble(after.block)
    body.write_stores()
    if setup.turns is not own_turns:
        setup.check_enough_turns()
    turns = before.by(ops.AND, setup.turns, -count)
    setup.code.jump(before.block)
    before.jump(first)
    lanes.step()
    turn.args.append(code.by(ops.ADD, turn.dst, count))
    code.branch(turn.args[1], ops.LT, turns, first, after.block)

    ends = [after.phi([p.dst, p.args[1]]).dst if hands_over else p.args[1] for p in carried]
    if not hands_over:
        ends[0] = turns
    resumed = _resumed(loop, reductions, after, ends)
    after.jump(join.block)
    skipped = len(skip.block.predecessors) > 0
    if skipped:
        skip.jump(join.block)
    for phi, value in zip(loop.phis, resumed, strict=True):
        phi.args[0] = join.phi([value, phi.args[0]]).dst if skipped else value
    join.jump(loop.header)
    loop.header.predecessors = [join.block, loop.latch]
    loop.entry.successors = [setup.code.blocks[0]]
    setup.code.blocks[0].predecessors.append(loop.entry)
    loop.entry = join.block
    blocks = setup.code.blocks + before.blocks + code.blocks + after.blocks + join.blocks
    return blocks + skip.blocks if skipped else blocks


def _resumed(loop: Loop, reductions: Reductions, code: Writer, ends: list[Value]) -> list[Value]:
    """What each of the loop's PHIs starts from, given the last turn count and partial results."""
    values: list[Value] = []
    place = 0
    for phi in loop.phis:
        stride = loop.stride(phi.dst)
        if stride == UNEVEN:
            values.append(reductions.all[place].total(code, ends[place + 1]))
            place += 1
        else:
            moved = code.convert(ops.CONV, code.by(ops.MUL, ends[0], stride), phi.type)
            values.append(code.compute(ops.ADD, phi.args[0], moved))
    return values
