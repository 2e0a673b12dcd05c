"""The loop vectoriser: what it takes, what it leaves, and that nothing can tell the difference."""

import array
import ctypes
import mmap
import re
from contextlib import suppress
from random import Random

import pytest

import cnp
from cnp.ir.check import check
from cnp.ir.types import VECTOR
from cnp.passes import optimise
from tests.edges import ARRAY_CODES
from tests.passes import loops


def optimised(ops):
    program = check(ops)
    optimise(program, True)
    return [inst for block in program.functions[0].blocks for inst in block.insts]


def is_vectorised(ops):
    return any((inst.dst.type.family | inst.c.type.family) & VECTOR for inst in optimised(ops))


def steps_of_vector_loops(ops):
    """The count of a vector loop's turns is rounded down to a multiple of its lanes."""
    return {-inst.b.bits for inst in optimised(ops) if inst.op.name == "and" and inst.b.constant}


def loop(body, a="f64", b=None, carried="i64"):
    """A loop as a front end writes it, tested at the top, with x = a[i] and a running s."""
    params = [("a", f"{a}[]"), ("b", f"{b or a}[]"), ("n", "i64"), ("s", carried)]
    return [
        *[("func", "f", params, carried), ("mov", "i", 0)],
        *[("label", "test"), ("jge", "i", "n", "done"), ("get", "x", "a", "i"), *body],
        *[("add", "next", "i", 1), ("mov", "i", "next"), ("jmp", "test")],
        *[("label", "done"), ("ret", "s"), ("label", "fail"), ("raise", "ValueError", "no")],
    ]


def in_64_bits(op):
    return [("conv", "w", "i64", "s"), (op, "w", "w", "x"), ("conv", "s", "i32", "w")]


KEEP = ("set", "b", "i", "y")
ONE_SIDE = [("jlt", "x", 24, "end"), ("set", "b", "i", 0), ("label", "end")]
GATHER = dict.fromkeys((2, 4), (("get", "y", "a", "j"),))
GATHER[3] = ("get", "z", "a", "j"), ("sqrt", "y", "z")
PAIRS = [("mul", "j", "i", 2), ("set", "b", "j", "x"), ("add", "j", "j", 1), ("set", "b", "j", 5)]
SIMPLE = {
    **{type_: loop([("mul", "y", "x", 3), KEEP], type_) for type_ in ARRAY_CODES},
    "widening": loop([("conv", "y", "f64", "x"), KEEP], "u8", "f64"),
    "narrowing": loop([("conv", "y", "f32", "x"), KEEP], "f64", "f32"),
    "rounding an i64": loop([("conv", "y", "f32", "x"), KEEP], "i64", "f32"),
    "truncating": loop([("conv", "y", "i32", "x"), KEEP], "f32", "i32"),
    "f32 arithmetic among f64s": loop(
        [("conv", "z", "f32", "x"), ("div", "z", "z", 3), ("conv", "y", "f64", "z"), KEEP]
    ),
    "comparing": loop([("gt", "y", "x", 5), KEEP], "f64", "u8"),
    "against a parameter": loop([("min", "y", "x", "s"), KEEP], "u8"),
    "the counter": loop([("add", "y", "x", "i"), KEEP], "i64"),
    "a neighbour": loop([("add", "j", "i", 1), ("get", "y", "a", "j"), KEEP]),
    **{
        f"reversing {type_}": loop([("sub", "j", 32, "i"), ("set", "b", "j", "x")], type_)
        for type_ in ("f64", "i32", "i16", "u8")
    },
    "bytes in halfwords": loop([("mul", "z", "x", -77), ("shr", "y", "z", 8), KEEP], "u8", "i8"),
    **{
        f"every {stride} {type_}": loop([("mul", "j", "i", stride), *GATHER[stride], KEEP], type_)
        for stride, type_ in [(2, "f64"), (2, "i32"), (2, "u8"), (4, "f32"), (4, "i16"), (3, "f64")]
    },
    **{f"pairs of {type_}": loop(PAIRS, type_) for type_ in ("f64", "f32", "i16", "u8")},
    "a scattered store": loop([("sqrt", "y", "x"), ("mul", "j", "i", 3), ("set", "b", "j", "y")]),
    "a fixed element": loop([("get", "z", "a", 2), ("add", "y", "x", "z"), KEEP]),
    "overflow": loop([("addo", "y", "x", "s", "fail"), KEEP], "i64"),
    "a check": loop([("jeq", "x", 0, "fail"), ("div", "y", 1, "x"), KEEP]),
    "a store on each side": loop(
        [
            *[("jlt", "x", 4, "else"), ("sqrt", "y", "x"), KEEP, ("jmp", "end")],
            *[("label", "else"), ("set", "b", "i", 0), ("label", "end")],
        ]
    ),
    "a store on one side": loop(ONE_SIDE),
    "a store of an i32 on one side": loop(ONE_SIDE, "i32"),
    "a division by a constant": loop([("rem", "y", "x", 7), KEEP], "i32"),
    "a checked load on one side": loop(
        [("mov", "y", "x"), ("jlt", "x", 9, "end"), ("get", "y", "b", "i"), ("label", "end"), KEEP]
    ),
    "a raw load on one side, between two others": loop(
        [
            *[("addr", "p", "a"), ("add", "j", "i", 2), ("get", "y", "a", "j")],
            *[("jlt", "x", 24, "end"), ("load", "y", "f64", "p", 8, "i", 8), ("label", "end")],
            *[KEEP, ("readahead",)],
        ]
    ),
    "a sum": loop([("add", "s", "s", "x")], "i64"),
    "a sum of no elements": loop([("xor", "y", "i", 5), ("add", "s", "s", "y")]),
    "a sum of bytes": loop([("add", "s", "s", "x")], "u8"),
    "a 32-bit sum made in 64 bits": loop(in_64_bits("add"), "i16", carried="i32"),
    "a count": loop([("jlt", "x", 4, "end"), ("add", "s", "s", 1), ("label", "end")]),
    "a checked sum": loop([("addo", "s", "s", "x", "fail")], "i64"),
    "Python's max": loop([("gt", "c", "x", "s"), ("select", "s", "c", "x", "s")], carried="f64"),
    "a float maximum": loop([("max", "s", "s", "x")], carried="f64"),
}
ORDERED = {
    "a float sum": loop([("add", "s", "s", "x")], carried="f64"),
    "a 32-bit maximum made in 64 bits": loop(in_64_bits("max"), "u32", carried="i32"),
    "a prefix sum": loop([("add", "s", "s", "x"), ("set", "b", "i", "s")], "i64"),
    "a recurrence": loop([("add", "j", "i", 1), ("set", "a", "j", "x")]),
    "a search": loop([("jeq", "x", 7, "done"), ("add", "s", "s", 1)]),
    "a store of a byte on one side": loop(ONE_SIDE, "u8"),
    "a raw load on one side": loop(
        [
            *[("mov", "y", "x"), ("jlt", "x", 99, "end"), ("load", "y", "f64", "s", 0, "i", 8)],
            *[("label", "end"), KEEP],
        ]
    ),
    "a gather": loop([("and", "j", "x", 7), ("get", "y", "a", "j"), KEEP], "i64"),
}


def outcome(function, ops, length, count):
    a, b = (
        array.array(ARRAY_CODES[type_[:-2]], [(7 * n + 1) % 61 for n in range(length)])
        for _, type_ in ops[0][2][:2]
    )
    try:
        return function(a, b, count, 9), a, b
    except (IndexError, ValueError) as error:
        return str(error), a, b


@pytest.mark.parametrize("name", [*SIMPLE, *ORDERED])
def test_only_loops_whose_order_cannot_show_are_vectorised(compiler, name):
    ops = (SIMPLE | ORDERED)[name]
    assert is_vectorised(ops) == (name in SIMPLE)
    function, plain = compiler(ops), cnp.compile(ops, backend="interp", opt=0)
    for length, count in (40, -1), (40, 3), (40, 9), (40, 25), (33, 32), (21, 40):
        assert outcome(function, ops, length, count) == outcome(plain, ops, length, count)


@pytest.mark.parametrize("type_", ["f64", "i32", "u8"])
def test_overlapping_arrays_behave_as_in_the_scalar_loop(type_):
    ops = loop([("add", "y", "x", 1), KEEP], type_)
    function = cnp.compile(ops)
    for shift in range(-10, 11):
        memory, expected = array.array(ARRAY_CODES[type_], range(80)), list(range(80))
        function(memoryview(memory)[10:], memoryview(memory)[10 + shift :], 60, 0)
        for i in range(10, 70):
            expected[i + shift] = expected[i] + 1
        assert memory.tolist() == expected


@pytest.mark.parametrize("type_", ["f64", "f32"])
@pytest.mark.parametrize("stride", [2, 3, 4])
@pytest.mark.parametrize("reads_again", [False, True])
def test_strided_arrays_may_overlap_or_interleave(type_, stride, reads_again):
    body = [("mul", "j", "i", stride), ("get", "y", "a", "j"), ("sqrt", "y", "y")]
    body += [
        ("set", "b", "j", "y"),
        *[("get", "y", "a", "j"), ("max", "s", "s", "y")] * reads_again,
    ]
    ops = [op for op in loop(body, type_, carried=type_) if op[1] != "x"]
    assert is_vectorised(ops)
    functions = cnp.compile(ops), cnp.compile(ops, opt=0)
    for shift in range(-36, 37):
        outcomes = []
        for function in functions:
            memory = memoryview(array.array(ARRAY_CODES[type_], range(220, 0, -1)))
            outcomes.append((function(memory[40:], memory[40 + shift :], 33, 0), memory))
        assert outcomes[0] == outcomes[1], shift


@pytest.mark.parametrize("type_", ["f64", "i32", "i16", "u8"])
def test_a_reversed_copy_may_overlap_its_source(type_):
    function = cnp.compile(SIMPLE[f"reversing {type_}"])
    for shift in range(-36, 37):
        memory, expected = array.array(ARRAY_CODES[type_], range(120)), list(range(120))
        function(memoryview(memory)[40:], memoryview(memory)[40 + shift :], 33, 0)
        for i in range(33):
            expected[72 + shift - i] = expected[40 + i]
        assert memory.tolist() == expected


@pytest.mark.parametrize("type_", ["i8", "u8", "i16", "u16"])
@pytest.mark.parametrize("op", ["min", "max", "lt", "ge", "leu", "ne"])
def test_narrow_elements_meet_a_parameter_of_any_size(type_, op):
    ops = loop([(op, "y", "x", "s"), KEEP], type_)
    function, plain = cnp.compile(ops), cnp.compile(ops, opt=0)
    source = memoryview(bytes(range(0, 256, 2)) * 2).cast(ARRAY_CODES[type_])
    for s in -32769, -32768, -129, -128, -1, 0, 127, 128, 255, 256, 32767, 32768, 65535, 65536:
        got, expected = (array.array(source.format, source) for _ in range(2))
        function(source, got, len(source), s), plain(source, expected, len(source), s)
        assert got == expected


@pytest.mark.parametrize("type_", ["i8", "u8", "i16", "u16"])
@pytest.mark.parametrize("bias", [0, 1])
def test_a_mean_of_narrow_elements_keeps_its_top_bit(type_, bias):
    total = [("get", "z", "b", "i"), ("add", "z", "x", "z"), ("add", "z", "z", bias)]
    a, b = (array.array(ARRAY_CODES[type_], Random(seed).randbytes(400)) for seed in (0, 1))
    expected = array.array(a.typecode, [x + z + bias >> 1 for x, z in zip(a, b, strict=True)])
    cnp.compile(loop([*total, ("shr", "y", "z", 1), KEEP], type_))(a, b, len(a), 0)
    assert b == expected


@pytest.mark.parametrize("type_", ["u8", "i8", "u16", "i16"])
@pytest.mark.parametrize("held", ["i32", "i64"])
@pytest.mark.parametrize("op", ["div", "rem", "divu", "remu"])
def test_every_narrow_element_divides_as_in_the_scalar_loop(type_, held, op):
    source = memoryview(array.array("H", range(1 << 16))).cast("B").cast(ARRAY_CODES[type_])
    for shift, divisor in (0, 3), (0, 7), (0, 255), (-84, 26), (-5, 7), (0, -10), (-9, 1000):
        body = [("conv", "w", held, "x"), ("add", "w", "w", shift), (op, "z", "w", divisor)]
        ops = loop([*body, ("conv", "y", "i32", "z"), KEEP], type_, type_[0] + "16")
        got, expected = (array.array(ARRAY_CODES[type_[0] + "16"], source) for _ in range(2))
        cnp.compile(ops)(source, got, len(source), 0)
        cnp.compile(ops, opt=0)(source, expected, len(source), 0)
        assert got == expected, (shift, divisor)
        # Some unsigned divisors need a multiplier of 65 bits.
        assert is_vectorised(ops) or (held == "i64" and op.endswith("u") and divisor != 3)


@pytest.mark.parametrize(
    "step",
    [("add", "w"), ("sub", -7), ("mul", "w"), ("mul", -3), ("shl", 4), ("divu", 3), ("divu", 255)],
)
def test_a_64_bit_value_may_outgrow_32_bit_lanes_on_any_turn(step):
    body = [("conv", "w", "i64", "x"), (step[0], "z", "w", step[1]), ("shr", "y", "z", 2), KEEP]
    ops = loop(body, "i32")
    function, plain = cnp.compile(ops), cnp.compile(ops, opt=0)
    assert is_vectorised(ops)
    for odd in -1, 46340, 46341, 2**27, 2**31 // 3 + 1, 2**30, 2**31 - 7, 2**31 - 1, -(2**31):
        source = array.array("i", [*range(20), odd, *range(40)])
        got, expected = source[:], source[:]
        function(source, got, len(source), 0), plain(source, expected, len(source), 0)
        assert got == expected


def checked(low, high):
    return [("sub", "moved", "y", low), ("jgtu", "moved", high - low, "fail"), KEEP]


def clamped(low, high):
    return [("max", "y", "y", low), ("min", "y", "y", high), KEEP]


LETTER = [("sub", "t", "x", 97), ("leu", "letter", "t", 25)]
NARROW = {
    "a checked sum": lambda *limits: [("add", "y", "x", "z"), *checked(*limits)],
    "a checked line": lambda *limits: [
        ("mul", "y", "x", -3),
        ("add", "y", "y", 99),
        *checked(*limits),
    ],
    "a checked choice": lambda *limits: [
        *[*LETTER, ("sub", "y", "x", 32), ("select", "y", "letter", "y", "x"), *checked(*limits)]
    ],
    "a clamped sum": lambda *limits: [("add", "y", "x", "z"), *clamped(*limits)],
    "a clamped difference": lambda *limits: [("sub", "y", "x", "z"), *clamped(*limits)],
    "a distance": lambda *_: [("sub", "y", "x", "z"), ("abs", "y", "y"), KEEP],
    "a product": lambda *_: [("mul", "y", "x", "z"), KEEP],
    "the counter": lambda *_: [("mul", "y", "i", -7), ("xor", "y", "y", "x"), KEEP],
    "a shift by a parameter": lambda *_: [("shr", "y", "x", "s"), ("shl", "y", "y", "s"), KEEP],
    "ROT13": lambda *_: [
        *[*LETTER, ("sub", "y", "x", 84), ("rem", "y", "y", 26), ("add", "y", "y", 97)],
        *[("select", "y", "letter", "y", "x"), KEEP],
    ],
}


@pytest.mark.parametrize("type_", ["u8", "i8", "u16", "i16"])
@pytest.mark.parametrize("name", NARROW)
def test_narrow_elements_stay_in_narrow_lanes_up_to_the_ends_of_their_range(name, type_):
    code, bits = ARRAY_CODES[type_], int(type_[1:])
    low = 0 if type_[0] == "u" else -1 << bits - 1
    high = low + (1 << bits) - 1
    ops = loop([("get", "z", "b", "i"), *NARROW[name](low, high)], type_)
    assert 256 // bits in steps_of_vector_loops(ops)
    functions, rng = (cnp.compile(ops), cnp.compile(ops, opt=0)), Random(0)
    for turn in range(150):
        pair = [[rng.randrange(30) for _ in range(70)] for _ in range(2)]
        for each in pair:
            each[turn % 70] = rng.choice([low, low + 1, high, 0, 33, 34, 96, 97, 110, 122, 123])
        outcomes = []
        for function in functions:
            a, b = (array.array(code, each) for each in pair)
            with suppress(ValueError):
                function(a, b, 70, turn % 18)
            outcomes.append(b)
        assert outcomes[0] == outcomes[1], pair


@pytest.mark.parametrize("name", [n for n in SIMPLE if re.match("u8|f64|wid|a nei|ov|eve|pai", n)])
def test_nothing_is_touched_past_the_end_of_an_array(name):
    ops, views = SIMPLE[name], []
    for _, type_ in ops[0][2][:2]:
        pages = mmap.mmap(-1, 2 * mmap.PAGESIZE)
        second = ctypes.addressof(ctypes.c_char.from_buffer(pages)) + mmap.PAGESIZE
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(second), mmap.PAGESIZE, 0) == 0
        views.append(memoryview(pages)[: mmap.PAGESIZE].cast(ARRAY_CODES[type_[:-2]]))
    function = cnp.compile(ops)
    for length in range(1, 99):
        with pytest.raises(IndexError):
            function(views[0][-length:], views[1][-length:], 1 << 62, 0)


def test_a_store_on_one_side_writes_nothing_on_the_other():
    pages = mmap.mmap(-1, mmap.PAGESIZE)
    start = ctypes.addressof(ctypes.c_char.from_buffer(pages))
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(start), mmap.PAGESIZE, mmap.PROT_READ) == 0
    zeros = memoryview(pages).cast("d")
    assert cnp.compile(SIMPLE["a store on one side"])(zeros, zeros, len(zeros), 7) == 7


def test_a_large_integer_rounds_to_f32_only_once():
    numbers = array.array("q", [*range(20), 2**60 + 2**36 + 1, *range(20)])
    rounded = array.array("f", numbers)
    cnp.compile(SIMPLE["rounding an i64"])(numbers, rounded, len(numbers), 0)
    assert rounded[19:22].tolist() == [19, 2**60 + 2**37, 0]


def test_a_sum_of_bytes_may_outgrow_32_bits():
    count = 20_000_000
    assert cnp.compile(SIMPLE["a sum of bytes"])(b"\xff" * count, b"", count, 1) == 255 * count + 1


RAW_SCAN = [
    *[("func", "f", [("p", "ptr"), ("n", "i64")], "i64"), ("mov", "s", 0), ("mov", "i", 0)],
    *[("label", "test"), ("jge", "i", "n", "done"), ("load", "x", "i64", "p", 0, "i", 8)],
    *[("jeq", "x", 0, "fail"), ("add", "s", "s", "x"), ("add", "i", "i", 1), ("jmp", "test")],
    *[("label", "done"), ("ret", "s"), ("label", "fail"), ("raise", "ValueError", "the end")],
]


def test_a_raw_loop_that_raises_at_a_sentinel_reads_nothing_after_it():
    pages = mmap.mmap(-1, 2 * mmap.PAGESIZE)
    pages[: mmap.PAGESIZE - 8] = b"\1" * (mmap.PAGESIZE - 8)
    end = ctypes.addressof(ctypes.c_char.from_buffer(pages)) + mmap.PAGESIZE
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(end), mmap.PAGESIZE, 0) == 0
    scan = cnp.compile(RAW_SCAN)
    for length in range(1, 40):
        with pytest.raises(ValueError, match="the end"):
            scan(end - 8 * length, 1000)


def test_readahead_lets_such_a_loop_be_vectorised():
    assert not is_vectorised(RAW_SCAN)
    assert is_vectorised([*RAW_SCAN, ("readahead",)])


def test_a_checked_sum_overflows_where_the_scalar_one_does():
    total, top = cnp.compile(SIMPLE["a checked sum"]), (1 << 63) - 1
    for terms, start in ([1, -1] * 20, top), ([0] * 8 + [top, 1, -5] + [0] * 20, 0):
        with pytest.raises(ValueError):
            total(array.array("q", terms), array.array("q"), len(terms), start)
    assert total(array.array("q", [top, -top] * 20), array.array("q"), 40, 0) == 0


def test_pythons_max_keeps_the_first_zero_and_skips_nans():
    greatest = cnp.compile(SIMPLE["Python's max"])
    for first, second in (0.0, -0.0), (-0.0, 0.0):
        terms = array.array("d", [-3, -2, first, float("nan"), second, *[-1] * 20])
        assert repr(greatest(terms, terms, len(terms), -9)) == repr(first)


def test_a_loop_may_run_downwards():
    ops = [
        ("func", "f", [("a", "i64[]"), ("i", "i64")], None),
        *[("label", "loop"), ("sub", "j", "i", 1), ("get", "x", "a", "j"), ("add", "x", "x", "i")],
        *[("set", "a", "i", "x"), ("mov", "i", "j"), ("jgt", "i", 0, "loop")],
    ]
    numbers = array.array("q", range(30))
    cnp.compile(ops)(numbers, 29)
    assert is_vectorised(ops)
    assert numbers.tolist() == [0, *range(1, 59, 2)]


def test_a_32_bit_counter_may_wrap_on_the_way():
    ops = [
        ("func", "f", [("out", "i64[]"), ("k", "i32")], None),
        *[("len", "n", "out"), ("mov", "i", 0), ("label", "loop"), ("conv", "y", "i64", "k")],
        *[("set", "out", "i", "y"), ("add", "k", "k", 1), ("add", "i", "i", 1)],
        ("jlt", "i", "n", "loop"),
    ]
    out = array.array("q", [0] * 40)
    cnp.compile(ops)(out, 2**31 - 20)
    assert is_vectorised(ops)
    assert out.tolist() == [*range(2**31 - 20, 2**31), *range(-(2**31), 20 - 2**31)]


@pytest.mark.parametrize("narrow", [False, True])
def test_generated_loops_agree_with_the_interpreter(narrow):
    taken = 0
    for seed in range(120):
        loops.check(seed, narrow=narrow)
        taken += is_vectorised(loops.Loop(seed, narrow).ops)
    assert taken > 60


@pytest.mark.parametrize(("back", "taken"), [(1, False), (0, True), (-1, True)])
def test_a_narrow_index_that_reads_the_turn_before_gets_no_vector_loop(back, taken):
    program = f"""
    func f(d: i32[], row: i32, n: i32)
        var i, i32
    top:
        jge i, n, out
        at = add row, i
        before = sub at, {back}
        x = get d, at
        jlt x, 3, small
        x = get d, before
    small:
        x = add x, 1
        set d, at, x
        i = add i, 1
        jmp top
    out:
    """
    assert is_vectorised(cnp.parse(program)) == taken
