import copy
import itertools
import pickle
import random
from fractions import Fraction

import numpy as np
import pytest

import cnp
from cnp import CompileError
from cnp.ir.check import check, check_lazily
from cnp.ir.limits import MAX_FRAME_BYTES, MAX_OPS, MAX_SIGNATURE_BYTES
from cnp.ir.ops import OPS
from cnp.ir.types import TYPES
from tests.ir.graphs import random_graph, reached
from tests.programs import FEATURES, generate

PRELUDE = [
    ("extern", "sin", ["f64"], "f64"),
    ("global", "total", "i64"),
    ("func", "f", [("count", "i64"), ("small", "i32"), ("x", "f64"), ("a", "f64[]")], "i64"),
    ("label", "start"),
]

MISTAKES = [
    ("add", "tuple or a list"),
    ((), "unknown op"),
    (("mull", "y", 1, 2), 'unknown op "mull"; did you mean "mul"?'),
    (("unwind",), 'unknown op "unwind"'),
    (("add", "y", 1), 'write ("add", dst, a, b)'),
    (("add", "y", "cuont", 1), 'unknown variable "cuont"; did you mean "count"?'),
    (("add", "y", "y", 1), '"y" is read before it is assigned'),
    (("add", 5, 1, 2), "the name of a variable is a string"),
    (("add", "y", None, 2), "expected a variable or a number"),
    (("add", "y", "count", "small"), '"small" is i32 where i64 is needed'),
    (("add", "y", "count", 1.0), "the float 1.0"),
    (("add", "y", "small", 2**32), "does not fit in i32"),
    (("add", "y", "count", -(2**63) - 1), "does not fit in i64"),
    (("add", "y", "a", 1), '"a" is an array'),
    (("mov", "count", "x"), "a variable has one type"),
    (("mov", "x", "a"), "a variable has one type"),
    (("rem", "y", "x", "x"), '"rem" does not take f64'),
    (("sqrt", "y", "count"), '"sqrt" does not take i64'),
    (("ltu", "y", "x", 1), '"ltu" does not take f64'),
    (("select", "y", "x", 1, 2), '"x" is f64 where i64 is needed'),
    (("bitcast", "y", "f32", "count"), "cannot turn i64 into f32"),
    (("convsat", "y", "i64", "count"), "cannot turn i64 into i64"),
    (("conv", "y", "f46", "count"), 'unknown type "f46"; did you mean'),
    (("var", "count", "i64"), '"count" is already in use'),
    (("jmp", "strat"), 'unknown label "strat"; did you mean "start"?'),
    (("label", "start"), "already placed, by op 3"),
    (("label", "new", "cool"), "unknown hint"),
    (("jz", "x", "start"), '"x" is f64'),
    (("switch", "count", "start", "start"), "expected a list of labels"),
    (("load", "y", "i64", "count", "count"), "the offset is an integer literal"),
    (("load", "y", "i64", "count", 0, "count"), "an index needs a scale"),
    (("load", "y", "i64", "small"), '"small" is i32 where i64 is needed'),
    (("store", "x", "i64", "count"), '"x" is f64'),
    (("get", "y", "count", 0), '"count" is not an array'),
    (("get", "y", "a", "x"), '"x" is f64'),
    (("alloca", "y", -1), "bytes of alloca"),
    (("alloca", "y", MAX_FRAME_BYTES + 1), "bytes of alloca"),
    (("call", "y", "sine", "x"), 'unknown function "sine"; did you mean "sin"?'),
    (("call", "y", "total"), "is not a function"),
    (("call", "y", "sin"), '"sin" takes 1 argument, not 0'),
    (("call", ["y", "z"], "sin", "x"), '"sin" has 1 result, not 2'),
    (("tailcall", "sin", "x"), '"sin" returns [f64], and this function [i64]'),
    (("ret",), "this function has 1 result, not 0"),
    (("raise", "ValueErorr", ""), 'did you mean "ValueError"?'),
    (("raise", "print", ""), "unknown built-in exception"),
    (("raise", "UnicodeDecodeError", ""), "UnicodeDecodeError needs more than a message"),
    (("getglobal", "y", "totl"), 'did you mean "total"?'),
    (("global", "f", "i64"), '"f" is already declared, by op 2'),
    (("data", "d", [256]), "not bytes"),
    (("link", "l", [], None, "sin"), "another signature"),
    (("func", "g", [("p", "i64"), ("p", "i64")], None), 'two parameters named "p"'),
    (("func", "g", [], "f64[]"), "an array cannot be a result"),
    (("extern", "wide", ["i64"] * (MAX_SIGNATURE_BYTES // 8 + 1), None), "too many parameters"),
]


@pytest.mark.parametrize(("op", "cause"), MISTAKES, ids=[cause for _, cause in MISTAKES])
def test_a_mistake_is_reported_at_its_op(op, cause):
    with pytest.raises(CompileError) as caught:
        check([*PRELUDE, op, ("ret", 0)])
    assert cause in caught.value.cause
    assert caught.value.index == len(PRELUDE)
    assert str(caught.value).startswith(f"op {len(PRELUDE)} ")


def test_an_error_reads_as_place_then_cause_and_pickles():
    with pytest.raises(CompileError) as caught:
        check([*PRELUDE, ["add", "y", "x", "cuont"], ("ret", 0)])
    expected = (
        'op 4 ("add", "y", "x", "cuont") in f: unknown variable "cuont"; did you mean "count"?'
    )
    copied = pickle.loads(pickle.dumps(caught.value))
    assert (str(copied), copied.index) == (expected, 4)


@pytest.mark.parametrize(
    ("ops", "index", "cause"),
    [
        (None, 0, "iterable of ops"),
        ("ret", 0, "iterable of ops"),
        ([], 0, "no function"),
        ([("ret",)], 0, "outside a function"),
        ([*PRELUDE, ("mov", "y", 1)], 4, "past its end"),
        ([*PRELUDE, ("mov", "y", 1), ("var", "y", "i64")], 5, '"var" comes before every use'),
        ([*PRELUDE, ("ret", 0), ("func", "g", [], None), ("jmp", "start")], 6, "unknown label"),
        ([*PRELUDE, ("ret", 0), ("func", "g", [], "i64"), ("ret", "count")], 6, "unknown variable"),
        ([*PRELUDE, ("jnz", 0, "use"), ("mov", "y", 1), ("label", "use"), ("ret", "y")], 7, "path"),
    ],
)
def test_a_mistake_in_a_programs_shape_is_reported(ops, index, cause):
    with pytest.raises(CompileError, match=cause) as caught:
        check(ops)
    assert caught.value.index == index


def test_the_first_mistake_is_reported_though_callees_are_checked_first():
    ops = [("func", "f", [], "i64"), ("call", "x", "g"), ("ret", "y")]
    ops += [("func", "g", [], "i64"), ("ret", "z")]
    with pytest.raises(CompileError, match='unknown variable "y"') as caught:
        check(ops)
    assert caught.value.index == 2


def test_functions_get_their_bodies_one_at_a_time_and_callees_first():
    ops = [("func", "f", [], None), ("call", None, "h"), ("func", "g", [], None), ("call", [], "f")]
    ops += [("func", "h", [], None), ("call", None, "h"), ("tailcall", "i")]
    ops += [("func", "i", [], None)]
    program, functions = check_lazily(ops, False)
    taken = []
    for function in functions:
        taken.append(function.symbol.name)
        assert {each.symbol.name for each in program.functions if each.blocks} == set(taken)
    assert taken == ["i", "h", "f", "g"]


def test_names_that_are_alike_or_outnumber_the_ops_keep_their_own_values():
    names = ["", "\0", "é", "e\u0301", "\ud800", "a" * 5000, "a" * 5001, *map(str, range(3000))]
    ops = [("func", "f", [], ["i64"] * len(names)), ("call", names, "g")]
    ops += [("ret", *[(name + " ")[:-1] for name in reversed(names)])]
    ops += [("func", "g", [], ["i64"] * len(names)), ("ret", *range(len(names)))]
    assert cnp.compile(ops, backend="interp", opt=0)() == tuple(reversed(range(len(names))))


def test_endless_ops_are_refused():
    with pytest.raises(CompileError, match=f"{MAX_OPS:,} ops at most"):
        check(itertools.repeat(("ret",)))


def test_a_message_is_one_short_line_whatever_the_op_holds():
    cycle = []
    cycle += [cycle] * 100
    for operand in ("x\n" * 10_000, 10**10_000, cycle, b"\n" * 10_000, np.zeros((2, 1))):
        with pytest.raises(CompileError) as caught:
            check([*PRELUDE, ("add", "y", operand, 1)])
        assert len(str(caught.value)) < 1000 and "\n" not in str(caught.value)


def test_a_read_is_refused_exactly_if_some_path_skips_its_assignments():
    chance, refusals = random.Random(1), 0
    for _ in range(1500):
        graph = random_graph(chance)
        assigning = {block for block in range(len(graph)) if chance.random() < 0.35}
        assigning.add(chance.randrange(len(graph)))
        reading = set(chance.sample(range(len(graph)), 2))
        ops, reads = [("func", "f", [("n", "i64")], None)], {}
        for block in [0, *chance.sample(range(1, len(graph)), len(graph) - 1)]:
            ops.append(("label", str(block)))
            if block in reading:
                reads[block] = len(ops)
                ops.append(("add", "n", "n", "x"))
            ops += [("mov", "x", "n")] * (block in assigning)
            labels = [str(successor) for successor in graph[block]]
            ops.append(("switch", "n", labels[1:], labels[0]) if labels else ("ret",))
        wrong = [reads[block] for block in reading & reached(graph, [0], assigning)]
        try:
            check(ops)
        except CompileError as error:
            assert error.index in wrong, ops
            refusals += 1
        else:
            assert not wrong, ops
    assert 300 < refusals < 1200


ODDITIES = [
    *(None, True, "", "...", "cold", "\ud800", "a\0b", b"bytes", bytearray(2), 1j, Fraction(1, 3)),
    *(0, -1, 2**31, 2**63, 2**64, -(2**63) - 1, 10**400, 0.5, float("nan"), float("inf")),
    *([], (), [[]], [None], ["i64"], [("a",)], [("a", "b", "c")], [[[], []]], {}, {1}, range(3)),
    *(np.int8(3), np.float32(2), np.True_, np.str_("sum"), np.zeros(2), np.array(1), object, abs),
    *TYPES,
    *OPS,
]


@pytest.mark.parametrize(
    "between",
    [
        [("add", "i", "i", 2)],
        [("add", "t", "i", 2), ("mov", "i", "t")],
        [("get", "i", "a", "i")],
        [("view", "a", "a", 0, 1)],
        [("mov", "a", "short")],
        [("label", "again"), ("get", "x", "a", "i"), ("add", "i", "i", 1), ("jmp", "again")],
        [("get", "x", "short", "i")],
    ],
)
@pytest.mark.parametrize("type_", ["i32", "i64"])
def test_an_index_is_checked_again_when_it_or_its_array_may_differ(compiler, between, type_):
    ops = [("func", "f", [("a", "i64[]"), ("short", "i64[]"), ("i", type_)], "i64")]
    ops += [("get", "x", "a", "i"), *between, ("get", "x", "a", "i"), ("ret", "x")]
    with pytest.raises(IndexError):
        compiler(ops)(np.array([3, 3, 3]), np.array([3]), 1)


def mutated(chance, ops):
    ops = [list(copy.deepcopy(op)) for op in ops]
    for _ in range(chance.choice((1, 1, 2, 4))):
        op, other = chance.choice(ops), chance.choice(ops)
        part = chance.choice([op, op, *[each for each in op if type(each) is list and each]])
        place = chance.randrange(len(part) + 1)
        new = chance.choice(ODDITIES if chance.random() < 0.5 else other or [None])
        way = chance.randrange(10)
        if way < 7:
            part[place : place + 1] = [copy.deepcopy(new)]
        elif way == 7:
            del part[place:]
        elif way == 8:
            op[:] = other
        else:
            op[:1] = [chance.choice(list(OPS))]
    return ops


def compiles_or_is_refused(seed, rounds):
    """How many of a program's mutants compile. Any exception but CompileError comes out."""
    chance, accepted = random.Random(seed), 0
    features = {feature for feature in sorted(FEATURES) if chance.random() < 0.3}
    ops = generate(seed, 3, features).ops
    ops = [(*op, print) if op[0] == "extern" else op for op in ops]
    for _ in range(rounds if len(ops) < 150 else 0):
        mutant = mutated(chance, ops)
        try:
            cnp.compile(mutant, opt=chance.randrange(2))
            accepted += 1
        except CompileError as error:
            assert 0 <= error.index < len(mutant) and str(error)
    return accepted


def test_no_list_of_ops_gives_any_other_exception():
    assert sum(compiles_or_is_refused(seed, 25) for seed in range(60)) > 10
