"""Time from a program to something callable: beside the peers, and as programs grow."""

import tracemalloc
from copy import deepcopy
from functools import partial
from statistics import geometric_mean

import numpy as np

import cnp
from benchmarks import naive, shapes
from benchmarks.timing import best_times, mean_time, print_head, print_row, require_equal, timed

# Each level beside the peer that makes the same trade.
RIVALS = {"opt=0": "Winch", "opt=1": "Cranelift"}
# A timing repeats a quick compile for about this long, so that it finds the caches warm.
SECONDS_TIMED = 0.01
# What the table says of a program after its size, its functions, and its arguments.
PROGRAMS = [
    ("", lambda: naive.translate(shapes.SMALL), [3]),
    ("", lambda: shapes.ordinary(1000), [3]),
    (" over arrays", lambda: shapes.with_arrays(140), [np.arange(16), np.zeros(16), 3]),
    (" in 100 functions", lambda: shapes.ordinary(100_000, 100), [3]),
    ("", lambda: shapes.ordinary(100_000), [3]),
]
# LLVM's optimiser needs minutes for the largest programs.
LIMITS = {"llvmlite -O2": 10_000}


def repeats(step, source):
    return int(SECONDS_TIMED / timed(step, source)[0]) + 1


def measure(functions, compilers, rounds, arguments=None):
    """Each compiler's best time. Given arguments, all must return the same for them."""
    size = len(naive.ops_of(functions))
    prepared = {
        name: prepare(functions)
        for name, prepare in compilers.items()
        if size <= LIMITS.get(name, size)
    }
    if arguments is not None:
        results = {
            name: step(source).timed(*deepcopy(arguments))[1]
            for name, (step, source) in prepared.items()
        }
        for name, result in results.items():
            require_equal(f"{size} ops on {name}", result, next(iter(results.values())))
    contenders = {
        name: partial(mean_time, *pair, repeats(*pair)) for name, pair in prepared.items()
    }
    return best_times(contenders, rounds)


def report(compilers, rounds):
    rivals = {ours: peer for ours, peer in RIVALS.items() if peer in compilers}
    ratios = [f"{peer} / {ours}" for ours, peer in rivals.items()]
    print_head("Compile time, in microseconds:", "Ops", *compilers, *ratios)
    for kind, make, arguments in PROGRAMS:
        functions = make()
        size = len(naive.ops_of(functions))
        turns = 3 * rounds if size < 10_000 else rounds // 3 + 1
        times = measure(functions, compilers, turns, arguments)
        print_row(
            f"{size:,}{kind}",
            *[times[name] * 1e6 if name in times else "" for name in compilers],
            *[times[peer] / times[ours] for ours, peer in rivals.items()],
        )


def report_kernels(kernels, compilers, rounds):
    """Prints and returns each compiler's geometric mean, in seconds."""
    times = [measure(kernel.functions, compilers, rounds) for kernel in kernels]
    means = {name: geometric_mean(each[name] for each in times) for name in compilers}
    print_head("Compile time of the kernels, in microseconds:", "", *compilers)
    print_row("geometric mean", *[mean * 1e6 for mean in means.values()])
    return means


def peak_memory(name, ops, opt, expected):
    """The most bytes that compiling has allocated at once. The result is checked here too."""
    tracemalloc.start()
    function = cnp.compile(ops, opt=opt)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    require_equal(f"{name} at opt={opt}", function(1), expected)
    return peak


def report_hostile(rounds):
    columns = ("Shape", "opt", "ms", "ns an op", "MB", "Time, x", "Memory, x")
    print_head("Hostile shapes, and their cost as a multiple of a tenth of the size:", *columns)
    for name, (shape, count) in shapes.HOSTILE.items():
        sizes = [shape(count // 10), shape(count)]
        for opt in (0, 1):
            step = partial(cnp.compile, opt=opt)
            small, large = (peak_memory(name, ops, opt, result) for ops, result in sizes)
            contenders = {at: partial(mean_time, step, ops, 1) for at, (ops, _) in enumerate(sizes)}
            short, long = best_times(contenders, rounds // 4 + 1).values()
            cost = (long * 1e3, long * 1e9 / len(sizes[1][0]), large / 1e6)
            print_row(f"{count:,} {name}", opt, *cost, long / short, large / small)
