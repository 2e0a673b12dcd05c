"""The passes together, on generated programs and on awkward shapes."""

import random

import pytest

from cnp.ir.check import check
from cnp.ir.printer import format_program
from cnp.passes import coalesce, construct
from tests import programs
from tests.differential import bind, disagreement, script
from tests.passes import nests, tempting
from tests.passes.inspection import assert_unchanged, optimised

CONTENDERS = [("interp", 1), ("stencil", 1)]
HEAD = ("func", "f", [("x", "i64")], "i64")


@pytest.mark.parametrize("first", range(0, 100, 50))
def test_tempting_programs_keep_their_outcomes(first):
    for seed in range(first, first + 50):
        case = tempting.generate(seed)
        optimised(case.ops)
        assert disagreement(case, CONTENDERS) is None, script(case, CONTENDERS)


@pytest.mark.parametrize("first", range(0, 120, 60))
def test_loop_nests_and_recursions_keep_their_outcomes(first):
    for seed in range(first, first + 60):
        assert nests.disagreement(seed) is None


def test_the_result_is_well_formed_for_any_op():
    for seed in range(20):
        ops = programs.generate(seed, 30, set(programs.STATEMENTS)).ops
        assert optimised([bind(op, []) for op in ops]).blocks


@pytest.mark.parametrize("module", [construct, coalesce])
def test_a_pass_that_runs_out_of_effort_leaves_a_right_program(module, monkeypatch):
    monkeypatch.setattr(module, "EFFORT", 0)
    monkeypatch.setattr(module, "LEAST_EFFORT", 25)
    for seed in range(15):
        case = tempting.generate(seed)
        optimised(case.ops)
        assert disagreement(case, CONTENDERS) is None


def deep_loops(size):
    ops = [HEAD]
    for n in range(size):
        ops += [("mov", f"i{n}", 0), ("label", f"top{n}"), ("jge", f"i{n}", 1, f"end{n}")]
    for n in reversed(range(size)):
        ops += [("add", f"i{n}", f"i{n}", 1), ("add", "x", "x", n), ("jmp", f"top{n}")]
        ops.append(("label", f"end{n}"))
    return [*ops, ("ret", "x")]


def many_variables(size):
    ops = [HEAD, *[("add", f"v{n}", "x", n) for n in range(size)], ("label", "top")]
    ops += [("mov", f"v{n}", f"v{(n + 1) % size}") for n in range(size)]
    ops += [("sub", "x", "x", 1), ("jgt", "x", 0, "top")]
    for n in range(size):
        ops += [("mul", "x", "x", 3), ("add", "x", "x", f"v{n}")]
    return [*ops, ("ret", "x")]


def irreducible(size):
    rng, ops = random.Random(size), [HEAD, ("mov", "fuel", 3 * size)]
    for n in range(size):
        ops += [("label", f"l{n}"), ("sub", "fuel", "fuel", 1), ("jlt", "fuel", 0, "out")]
        ops += [("mul", "x", "x", 2 * n + 3), ("jlt", "x", 0, f"l{rng.randrange(size)}")]
    return [*ops, ("label", "out"), ("ret", "x")]


def many_exits(size):
    ops = [HEAD]
    for n in range(size):
        ops += [("add", "x", "x", 1), ("jeq", "x", -n, "out")]
    return [*ops, ("add", "x", "x", 2), ("add", "x", "x", 3), ("label", "out"), ("ret", "x")]


def chain_of_calls(size):
    ops = []
    for n in range(size):
        ops += [("func", f"f{n}", [("x", "i64")], "i64"), ("mul", "x", "x", 3)]
        ops += [("call", "x", f"f{n + 1}", "x")] * (n + 1 < size) + [("ret", "x")]
    return ops


@pytest.mark.parametrize(
    "shape", [deep_loops, many_variables, irreducible, many_exits, chain_of_calls]
)
@pytest.mark.parametrize("size", [20, 1100])
def test_awkward_shapes_keep_their_results(shape, size):
    assert_unchanged(shape(size), [3])


def test_the_dump_shows_blocks_operands_and_traps():
    ops = [("func", "f", [("a", "f64[]"), ("i", "i64")], "f64"), ("jlt", "i", 0, "no way")]
    ops += [("get", "v", "a", "i"), ("ret", "v"), ("label", "no way", "cold"), ("ret", 0.5)]
    assert format_program(check(ops)).splitlines() == [
        "func f(a%0: i64, a.len%1: i64, i%2: i64)",
        "b0:",
        "    branch.i64 i%2 lt 0 -> b2, b1",
        "b1:",
        "    guard.i64 i%2 geu a.len%1, trap 5 of op 2",
        "    v%4 = load.f64 [a%0 + i%2 * 8]",
        "    ret v%4",
        "b2:  ; 'no way', cold",
        "    ret 0.5",
    ]


def test_a_callee_that_reads_above_an_assignment_leaves_its_callers_variables_alone(compiler):
    ops = [("func", "f", [("x", "i64")], "i64"), ("call", "r", "g", "x"), ("add", "r", "r", "x")]
    ops += [("ret", "r"), ("func", "g", [("n", "i64")], "i64"), ("jmp", "start")]
    ops += [("label", "end"), ("add", "n", "n", "late"), ("ret", "n"), ("label", "start")]
    assert compiler([*ops, ("mov", "late", 100), ("jmp", "end")])(1) == 102
