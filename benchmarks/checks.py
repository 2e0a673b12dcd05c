"""What the safety checks cost: python -m benchmarks.checks"""

from functools import partial
from statistics import geometric_mean

import numpy as np

import cnp
from benchmarks.kernels import KERNELS
from benchmarks.run_time import run
from benchmarks.timing import best_times, print_head, print_row, require_equal, timed
from cnp import pipeline
from cnp.ir.check import check
from cnp.passes import optimise
from cnp.runtime.module import Options

ROUNDS = 9


def without_polls(ops):
    """Compiled as the runtime's own thunks are, with no polls and no stack checks."""
    program = check(ops, runtime=True)
    optimise(program, True)
    options = Options(cnp.compile, "stencil", 1, False, None)
    module = pipeline._generate(program, iter(program.order), options)
    return module.function(program.functions[0].symbol)


def ratio(name, checked, unchecked):
    """Each contender returns its seconds and what it produced."""
    require_equal(name, checked()[1], unchecked()[1])
    times = best_times({"with": lambda: checked()[0], "without": lambda: unchecked()[0]}, ROUNDS)
    return times["with"] / times["without"]


def poll_cost(kernel):
    builds = [partial(timed, build(kernel.ops)) for build in (cnp.compile, without_polls)]
    return ratio(kernel.name, *[partial(run, kernel, build) for build in builds])


def array_sum(checked, gathers):
    """Sums a[i], or a[a[i]], whose check no compiler can remove."""
    read = ("get", "x", "a") if checked else ("load", "x", "i64", "base", 0)
    scale = [] if checked else [8]
    return [
        ("func", "total", [("a", "i64[]"), ("repeats", "i64")], "i64"),
        ("var", "sum", "i64"),
        ("addr", "base", "a"),
        ("len", "n", "a"),
        ("label", "again"),
        ("mov", "i", 0),
        ("label", "next"),
        ("jge", "i", "n", "done"),
        (*read, "i", *scale),
        *[(*read, "x", *scale)] * gathers,
        ("add", "sum", "sum", "x"),
        ("add", "i", "i", 1),
        ("jmp", "next"),
        ("label", "done"),
        ("sub", "repeats", "repeats", 1),
        ("jnz", "repeats", "again"),
        ("ret", "sum"),
    ]


def bounds_cost(gathers):
    data = np.random.default_rng(0).permutation(2000)
    builds = [cnp.compile(array_sum(checked, gathers)) for checked in (True, False)]
    return ratio("sum", *[partial(timed, build, data, 10_000) for build in builds])


def main():
    print_head("Run time at opt=1, as a multiple of that without the check:", "Check", "Cost")
    costs = {kernel.name: poll_cost(kernel) for kernel in KERNELS.values()}
    worst = max(costs, key=costs.get)
    polls = "Polls and stack checks"
    print_row(f"{polls}, geometric mean of {len(costs)} kernels", geometric_mean(costs.values()))
    print_row(f"{polls}, worst kernel ({worst})", costs[worst])
    print_row("Bounds checks, summing `a[i]`", bounds_cost(False))
    print_row("Bounds checks, summing `a[a[i]]`", bounds_cost(True))


if __name__ == "__main__":
    main()
