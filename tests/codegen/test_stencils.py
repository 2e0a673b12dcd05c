"""Executes every stencil of the host's table, over a spread of registers and immediates."""

import ctypes
import math
import operator
import re
from functools import cache
from random import Random
from types import SimpleNamespace

import pytest

from cnp import targets
from cnp.backends import stencil
from cnp.codegen import context
from cnp.codegen.forms import FRAME_FORMS, fitting
from cnp.codegen.linker import NO_LABEL, Label
from cnp.frontends.formula.precision import has_avx512
from cnp.ir import meaning, ops
from cnp.ir.nodes import NONE, Inst, Value
from cnp.ir.types import (
    F32,
    F64,
    FLOAT,
    HELD_TYPES,
    I64,
    I64X4,
    I64X8,
    INTEGER,
    TYPES,
    VECTOR,
    bits_float,
    float_bits,
    mask_type,
    wrap,
)
from cnp.targets.target import FIRST_FLOAT
from tests.codegen.rig import Rig, allocatable, noise

TARGET = targets.host()
BACKEND = stencil.load(TARGET)
NAMES = sorted({row.split()[0].partition("__")[0] for row in BACKEND.rows()})
WIDE = {type_.name: type_ for type_ in HELD_TYPES if type_.name not in TYPES}
WIDE_NAMES = [name for name in NAMES if WIDE.keys() & name.split("_")]
NAMES = sorted({*NAMES} - {*WIDE_NAMES})
OPS = {op.name: op for op in ops.ALL_OPS}
NAME = re.compile(
    r"(?P<op>[a-z0-9]+)(?P<negated>_not)?(_(?P<condition>[a-z]{2}u?))?_(?P<type>[iuf][0-9x]+)"
    r"(_to_(?P<result>[iuf][0-9x]+))?(_by(?P<scale>\d+))?(_at(?P<lane>\d))?(?P<imm>_imm)?"
)
INTEGERS = [0, 1, -1, 2, 7, 31, 32, 63, 64, -128, 255, 2**31 - 1, -(2**31), 2**63 - 1, -(2**63)]
FLOATS = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 1e-40, 2.0**31, -(2.0**31), 2.0**63, 2.0**64, 1e30]
FLOATS += [math.inf, -math.inf, math.nan]
PACKED = {
    "mulh": lambda x, y: x * y >> 16,
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "min": min,
    "max": max,
}
PACKED |= {"eq": lambda x, y: -(x == y), "gt": lambda x, y: -(x > y)}
ASSIGNMENTS, INPUTS = 5, 4


def ways(name):
    return [way for form in BACKEND.named(name) for way in (form, form.in_place) if way]


@cache
def shape(name):
    """The op of a form, and the type of each register operand."""
    parts = SimpleNamespace(**NAME.fullmatch(name).groupdict())
    op, type_ = OPS[parts.op], (TYPES | WIDE)[parts.type]
    result = (TYPES | WIDE)[parts.result] if parts.result else type_.held
    if op is ops.LOADSEXT:
        op, result = ops.LOAD, I64
    index = {"b": I64} if parts.scale else {}
    pair = {"a": type_} | ({} if parts.imm else {"b": type_})
    if op is ops.LOAD or op is ops.STORE:
        operands = {"a": I64, **index, "dst" if op is ops.LOAD else "c": result}
    elif op is ops.STOREWHERE:
        operands = {"a": I64, "b": mask_type(type_), "c": type_}
    elif op is ops.CONST or op is ops.SPLAT:
        operands = {"dst": type_} | ({"a": type_.element} if op is ops.SPLAT else {})
    elif op is ops.BRANCH:
        operands = pair
    elif op is ops.COMPARE:
        operands = pair | {"dst": mask_type(type_) if type_.family & VECTOR else I64}
    elif op is ops.SELECT:
        operands = pair | {"c": result, "d": result, "dst": result}
    elif op is ops.SETLANE:
        operands = {"a": type_, "b": type_.element, "dst": type_}
    elif op.accepts and not op.accepts & ~VECTOR:
        operands = {"a": type_, "dst": type_.element}
    else:
        operands = {x: type_ for x in "abc" if x in op.operands and (x != "b" or not parts.imm)}
        operands["dst"] = result
    return SimpleNamespace(**vars(parts) | {"op": op, "type": type_, "operands": operands})


def assign_registers(form, operands, random):
    """Any registers that the form's rules allow, often the same one twice."""
    usable = [n for n in allocatable(TARGET) if not form.clobbers >> n & 1]
    chosen = {}
    for operand, type_ in sorted(operands.items()):
        bank = [n for n in usable if (n < FIRST_FLOAT) == (type_.family == INTEGER)]
        again = [chosen[x] for x in chosen if operands[x] is type_]
        if operand == "dst":
            barred = {chosen[x] for x in chosen if not form.shares >> "abcd".index(x) & 1}
            bank = [n for n in bank if n not in barred]
            again = [n for n in chosen.values() if n in bank]
        elif "load" in form.name or "store" in form.name:
            bank, again = [n for n in bank if n not in chosen.values()], []
        chosen[operand] = random.choice(again if again and random.random() < 0.3 else bank)
    if form.overwrites:
        chosen["dst"] = chosen["abcd"[form.overwrites.bit_length() - 1]]
        for bit, operand in enumerate("abcd"):
            if chosen.get(operand) == chosen["dst"] and not form.shares >> bit & 1:
                return assign_registers(form, operands, random)
    return chosen


def pick_immediate(form, parts, random):
    low, high = form.lowest, form.highest
    if parts.op.name in ("shl", "shr", "shru", "rotr"):
        high = min(high, 8 * parts.type.element.size - 1)
    elif parts.op not in (ops.LOAD, ops.STORE) and parts.type.element.size == 4:
        low, high = max(low, -(2**31)), min(high, 2**31 - 1)
    imm = random.choice([low, high, random.randint(low, high)]) // form.step * form.step
    while fitting([form], imm) is None:  # its encoding may want a run of ones
        imm = wrap(-1 << random.randrange(64) ^ -1 << random.randrange(65), parts.type)
    return imm


def pick_lane(type_, random):
    if type_.family == FLOAT:
        return float_bits(random.choice([*FLOATS, random.uniform(-99, 99)]), type_)
    return wrap(random.choice([*INTEGERS, random.getrandbits(64), random.getrandbits(64)]), type_)


def pack(lanes, type_):
    size = type_.element.size
    return b"".join((lane % (1 << 8 * size)).to_bytes(size, "little") for lane in lanes)


def unpack(content, type_):
    size = type_.element.size
    starts = range(0, type_.size, size)
    return [int.from_bytes(content[at : at + size], "little", signed=True) for at in starts]


def reduced(op, lanes, type_):
    while len(lanes) > 1:
        half = len(lanes) // 2
        lanes = [meaning.arithmetic(op, type_, lanes[n], lanes[half + n], 0) for n in range(half)]
    return lanes


def packed(name, a, b):
    """The lanes that an op on bytes or halfwords gives."""
    stem, bits = re.fullmatch(r"(\D+)(\d+)", name).groups()
    element = TYPES[f"i{bits}"]
    x, y = (
        [wrap(lane >> at, TYPES[f"u{bits}"] if stem[-1] == "u" else element)
         for lane in lanes for at in range(0, 32, int(bits))]
        for lanes in (a, b)
    )  # fmt: skip
    results = map(PACKED[stem.rstrip("su")], x, y)
    if stem.removesuffix("u").endswith("s"):
        low = 0 if stem[-1] == "u" else -1 << int(bits) - 1
        results = [min(max(each, low), low + (1 << int(bits)) - 1) for each in results]
    return unpack(pack(results, element), TYPES["i32x8"])


def expect(parts, imm, a, b, c, d):
    """The result's lanes (None for any), and whether the form jumps."""
    op, type_ = parts.op, parts.type
    condition = ops.CONDITIONS.get(parts.condition, ops.NE)
    if op is ops.CONST or op is ops.SPLAT:
        return [imm if op is ops.CONST else a[0]] * type_.lanes, False
    if op is ops.LANE or op is ops.SETLANE:
        lane = int(parts.lane)
        return ([a[lane]] if op is ops.LANE else [*a[:lane], b[0], *a[lane + 1 :]]), False
    if op is ops.REVERSE:
        return a[::-1], False
    if op is ops.ALTERNATE:
        return a[::2] + b[1::2], False
    if op is ops.ZIPLOW or op is ops.ZIPHIGH:
        zipped = [lane for pair in zip(a, b, strict=True) for lane in pair]
        return (zipped[: len(a)] if op is ops.ZIPLOW else zipped[len(a) :]), False
    if op is ops.SINGLE:
        return [float_bits(bits_float(converted(x, F64, F32), F32), F64) for x in a], False
    if op is ops.WIDEN8:
        return [x & 0xFF | (x & 0xFF00) << 8 for x in a], False
    if op is ops.NARROW8:
        return [x & 0xFF | x >> 8 & 0xFF00 for x in a], False
    if op.name in ops.PACKED:
        return packed(op.name, a, b), False
    if op is ops.SIGNS:
        return [sum((lane < 0) << n for n, lane in enumerate(a))], False
    if op in (ops.HADD, ops.HMIN, ops.HMAX):
        return reduced(OPS[op.name[1:]], a, type_.element), False
    lanes = list(zip(a, b or [imm] * len(a), c or a, d or a, strict=True))
    if op is ops.LESSER or op is ops.GREATER:
        condition = ops.LT if op is ops.LESSER else ops.GT
        return [a if meaning.holds(condition, type_, a, b) else b for a, b, *_ in lanes], False
    if op is ops.BRANCH:
        return None, meaning.holds(condition, type_, *lanes[0][:2]) != bool(parts.negated)
    if op is ops.SELECT:
        return [c if meaning.holds(condition, type_, a, b) else d for a, b, c, d in lanes], False
    inst = Inst(op, type_, 0, Value(parts.operands["dst"], 0), NONE, NONE)
    inst.condition = condition
    overflows = op.traits & ops.TERMINATOR and meaning.overflows(op, type_, *lanes[0][:2])
    try:
        return [meaning.evaluate(inst, *lane[:3]) for lane in lanes], bool(overflows)
    except OverflowError:
        return None, True


def converted(bits, source, result):
    if source.family != FLOAT:
        return wrap(wrap(bits, source), result)
    return bits if source is result else float_bits(bits_float(bits, source), result)


def is_guarded_against(parts, sources):
    if parts.op.name in ("div", "rem", "divu", "remu"):
        return parts.type.family == INTEGER and sources["b"] == [0]
    if parts.op is ops.CONV and parts.type.name == "f32x8":
        return not all(abs(bits_float(x, parts.type.element)) < 2**31 for x in sources["a"])
    converts = parts.op.name in ("conv", "convu") and parts.type.family == FLOAT
    return converts and math.isnan(bits_float(sources["a"][0], parts.type))


def canonical(lanes, type_):
    if type_.element.family != FLOAT:
        return lanes
    return ["nan" if math.isnan(bits_float(x, type_.element)) else x for x in lanes]


def check_once(rig, form, parts, registers, imm, random):
    before, types = noise(TARGET, random, rig.vector), parts.operands
    for operand, type_ in types.items():
        content = pack([pick_lane(type_.element, random) for _ in range(type_.lanes)], type_)
        before[registers[operand]] = content + before[registers[operand]][len(content) :]
    cell = ctypes.create_string_buffer(random.randbytes(128), 128)
    memory = cell.raw
    if parts.op is ops.STOREWHERE:
        mask = [-random.getrandbits(1) for _ in range(parts.type.lanes)]
        before[registers["b"]] = pack(mask, types["b"])
    if parts.op in (ops.LOAD, ops.STORE, ops.STOREWHERE):
        index = unpack(before[registers["b"]], I64)[0] * int(parts.scale) if parts.scale else 0
        before[registers["a"]] = pack([ctypes.addressof(cell) + 33 - imm - index], I64)
    sources = {x: unpack(before[registers[x]], types[x]) if x in types else [] for x in "abcd"}
    if is_guarded_against(parts, sources):
        return
    jumps, lanes = False, None
    if parts.op is ops.LOAD:
        stored, held = parts.type.element, types["dst"]
        starts = range(33, 33 + held.lanes * stored.size, stored.size)
        lanes = [converted(unpack(memory[at:], stored)[0], stored, held.element) for at in starts]
    elif parts.op is ops.STOREWHERE:
        triples = zip(mask, sources["c"], unpack(memory[33:], parts.type), strict=True)
        content = pack([new if holds else old for holds, new, old in triples], parts.type)
        memory = memory[:33] + content + memory[65:]
    elif parts.op is ops.STORE:
        stored, held = parts.type.element, types["c"]
        content = pack([converted(x, held.element, stored) for x in sources["c"]], stored)
        memory = memory[:33] + content + memory[33 + len(content) :]
    else:
        lanes, jumps = expect(parts, imm, *sources.values())

    after = rig.run(before)

    case = f"{form.name} on {registers}, with {sources} and immediate {imm}"
    assert (rig.jumped, cell.raw) == (jumps, memory), case
    if lanes is not None:
        result = unpack(after[registers["dst"]], types["dst"])
        assert canonical(result, types["dst"]) == canonical(lanes, types["dst"]), case
    changed = {n for n in before if before[n] != after[n] and not form.clobbers >> n & 1}
    assert changed <= {registers.get("dst")}, case


def check_form(name, vector):
    parts, random = shape(name), Random(name)
    for form in ways(name) * ASSIGNMENTS:
        registers = assign_registers(form, parts.operands, random)
        imm = pick_immediate(form, parts, random)
        operands = [registers.get(x, -1) for x in ("dst", "a", "b", "c", "d")]

        def write(emitter, label, form=form, operands=operands, imm=imm):
            form.emit(emitter.linker, *operands, imm, label)

        rig = Rig(BACKEND, write, vector)
        for _ in range(INPUTS):
            check_once(rig, form, parts, registers, imm, random)


@pytest.mark.parametrize("op", sorted({n.split("_")[0] for n in NAMES if n not in FRAME_FORMS}))
def test_stencils_give_their_result_and_change_no_other_register(op):
    for name in (n for n in NAMES if n.split("_")[0] == op and n not in FRAME_FORMS):
        check_form(name, I64X4)


@pytest.mark.parametrize("op", sorted({name.split("_")[0] for name in WIDE_NAMES}))
def test_wide_stencils_give_their_result_and_change_no_other_register(op):
    if not has_avx512():
        pytest.skip("the CPU has no AVX-512")
    for name in (n for n in WIDE_NAMES if n.split("_")[0] == op):
        check_form(name, I64X8)


def test_every_stencil_can_be_reached_by_its_form():
    reached = {form.name for name in NAMES + WIDE_NAMES for form in ways(name)}
    assert reached == {row.split()[0] for row in BACKEND.rows()}


class Stage:
    """Runs frame forms under a context, with `register` as their operand."""

    def __init__(self, register):
        self.register = register
        self.context = (ctypes.c_uint64 * (context.SIZE // 8))()

    def __getitem__(self, field):
        return self.context[field // 8]

    def __setitem__(self, field, value):
        self.context[field // 8] = value

    def run(self, write, value=0):
        """Gives the register's value after, and whether the code jumped."""

        def staged(emitter, label):
            emitter.constant(self.register, I64, ctypes.addressof(self.context))
            emitter.form("open_context", self.register, label)
            emitter.constant(self.register, I64, value)
            write(emitter, label)
            emitter.form("close_context")

        rig, before = Rig(BACKEND, staged), noise(TARGET, Random(0))
        after = rig.run(before)
        result = unpack(after.pop(self.register), I64)[0]
        assert after.items() <= before.items()
        return result, rig.jumped


@pytest.fixture(params=[n for n in allocatable(TARGET) if n < FIRST_FLOAT][::3])
def stage(request):
    return Stage(request.param)


def test_context_gives_the_address_that_was_opened(stage):
    result = stage.run(lambda emitter, _: emitter.form("context", stage.register))
    assert result == (ctypes.addressof(stage.context), False)


def test_unwind_resumes_on_the_entrys_stack(stage):
    def write(emitter, _):
        emitter.form("open_frame")
        emitter.reserve(4096)
        emitter.form("unwind")

    assert stage.run(write, 7) == (7, True)


@pytest.mark.parametrize("name", ["count_down_imm", "count_out_imm"])
def test_the_countdown_tells_when_it_wraps(stage, name):
    for form in ways(name):
        for left in (-form.lowest, -form.lowest - 1):
            stage[context.COUNTDOWN] = left

            def write(emitter, label, form=form):
                form.emit(emitter.linker, 0, 0, 0, 0, 0, form.lowest, label)

            _, jumped = stage.run(write)
            assert jumped == ((left + form.lowest < 0) == (name == "count_out_imm"))
            assert jumped or stage[context.COUNTDOWN] == (left + form.lowest) % 65536


@pytest.mark.parametrize(("limit", "below"), [(0, False), (1 << 62, True)])
def test_stack_checks_jump_below_the_limit(stage, limit, below):
    stage[context.STACK_LIMIT] = limit
    for name in ("check_stack", "check_stack_against"):
        result = stage.run(lambda e, label, n=name: e.form(n, stage.register, label), limit)
        assert result == (limit, below)


@pytest.mark.parametrize("size", [16, 128, 4096, 1 << 24, None])
def test_reserve_moves_the_stack_pointer_and_close_frame_restores_it(stage, size):
    def write(emitter, _):
        emitter.form("open_frame")
        emitter.add(TARGET.call_register, TARGET.stack_pointer, 0)
        if size:
            emitter.reserve(size)
        else:
            emitter.form("reserve", stage.register)
        emitter.add(stage.register, TARGET.stack_pointer, 0)
        emitter.form("close_frame")
        subtract = BACKEND.named("sub_i64")[0]
        operands = (TARGET.scratch, TARGET.call_register, stage.register, -1, -1)
        subtract.emit(emitter.linker, *operands, 0, NO_LABEL)
        emitter.move(stage.register, TARGET.scratch, I64)
        emitter.load(TARGET.call_register, I64, TARGET.stack_pointer, spare)

    def around(emitter, label):
        emitter.store(TARGET.call_register, I64, TARGET.stack_pointer, spare)
        write(emitter, label)

    spare = 16 * len(TARGET.foreign_saved) - 8
    if stage.register == TARGET.call_register:
        stage.register = allocatable(TARGET)[0]
    assert stage.run(around, -48) == (size or 48, False)


@pytest.mark.parametrize("case", [0, 1])
def test_jump_table_goes_by_its_entry(stage, case):
    def write(emitter, label):
        table, onward = Label(), Label()
        emitter.linker.jump_table(table, [onward, label])
        emitter.form("jump_table", stage.register, table)
        emitter.linker.bind(onward)

    assert stage.run(write, case) == (case, bool(case))


@pytest.mark.parametrize("name", [n for n in NAMES if n.startswith("pad")])
def test_padding_has_its_size_and_does_nothing(name):
    assert len(BACKEND.named(name)[0].code) == int(name[3:])
    assert Stage(TARGET.call_register).run(lambda emitter, _: emitter.form(name), 5) == (5, False)


def test_calls_and_jumps_reach_their_label_or_register(stage):
    def write(emitter, label):
        routine, onward, direct = Label(), Label(), Label()
        emitter.jump(onward)
        emitter.linker.bind(routine)
        emitter.form("leave")
        emitter.linker.bind(direct)
        emitter.form("jump_register", stage.register)
        emitter.linker.bind(onward)
        emitter.constant(stage.register, I64, ctypes.addressof(stage.context))
        emitter.form("open_context", stage.register, routine)
        emitter.load_context(stage.register, context.ENTRY_RESUME)
        emitter.form("call_register", stage.register)
        emitter.form("call", label=direct)
        emitter.constant(stage.register, I64, 9)
        emitter.jump(label)

    assert stage.run(write) == (9, True)
