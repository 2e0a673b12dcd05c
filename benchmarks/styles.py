"""Run time of the kernels as other front ends would write them: `python -m benchmarks.styles`.

A style rewrites one of the naive front end's functions, op by op, into ops that do the same.
"""

from functools import partial
from statistics import geometric_mean

import cnp
from benchmarks import naive
from benchmarks.kernels import KERNELS
from benchmarks.run_time import run
from benchmarks.timing import best_times, print_head, print_row, require_equal, timed
from cnp.ir.ops import ARITHMETIC, JUMP_IF, OPS

ROUNDS = 5


def plain(function):
    return function.body


def truths(function):
    """Each test is a 0 or 1 in a temporary, and each branch names both of its ways."""
    for number, (name, *operands) in enumerate(function.body):
        if OPS[name].rule == JUMP_IF:
            a, b, label = operands
            yield from [(name[1:], f"truth{number}", a, b), ("jz", f"truth{number}", f"on{number}")]
            yield from [("jmp", label), ("label", f"on{number}")]
        else:
            yield (name, *operands)


def stack_machine(function):
    """Arithmetic works on two variables of each type, and each step has a label."""
    for type_ in ("i32", "i64", "f32", "f64"):
        yield from [("var", f"{type_}_0", type_), ("var", f"{type_}_1", type_)]
    for number, (name, *operands) in enumerate(function.body):
        steps = [(name, *operands)]
        if OPS[name].rule == ARITHMETIC and name != "mov":
            type_ = naive.held(function.types[operands[0]])
            stack = [f"{type_}_{depth}" for depth in range(len(operands) - 1)]
            steps = [("mov", *pair) for pair in zip(stack, operands[1:], strict=True)]
            steps += [(name, stack[0], *stack), ("mov", operands[0], stack[0])]
        for step, op in enumerate(steps):
            yield from [("label", f"at{number}_{step}"), op]


def slots(function):
    """Each named variable lives in an `alloca`, as in code that is written for LLVM."""
    types = {name: naive.held(type_) for name, type_ in function.types.items() if type_[-1] != "]"}
    types = {name: type_ for name, type_ in types.items() if not naive.is_temporary(name)}
    for name, type_ in types.items():
        yield ("alloca", f"&{name}", 8)
        if name in function.params:
            yield ("store", name, type_, f"&{name}")
        else:
            yield ("var", name, type_)
    for number, (name, *operands) in enumerate(function.body):
        if name == "var" and operands[0] in types:
            continue
        roles = OPS[name].operands + ["args"] * len(operands)
        assigns = roles[0].startswith("dst")
        for place, operand in list(enumerate(operands))[assigns:]:
            if roles[place] not in ("name", "label", "labels", "type") and operand in types:
                operands[place] = f"read{number}_{place}"
                yield ("load", operands[place], types[operand], f"&{operand}")
        yield (name, *operands)
        if assigns and operands[0] in types:
            yield ("store", operands[0], types[operands[0]], f"&{operands[0]}")


STYLES = {
    "tests in temporaries, and two-way branches": truths,
    "a stack machine with a label on each step": stack_machine,
    "every local in an `alloca`": slots,
}


def measure(kernel, opt):
    """Each style's time, as a multiple of the plain ops'."""
    builds = {}
    for style in (plain, *STYLES.values()):
        ops = [op for function in kernel.functions for op in (function.header, *style(function))]
        builds[style] = partial(timed, cnp.compile(ops, opt=opt))
    expected = run(kernel, builds[plain])[1]

    def checked(style):
        seconds, produced = run(kernel, builds[style])
        require_equal(f"{kernel.name} in {style.__name__}", produced, expected)
        return seconds

    times = best_times({style: partial(checked, style) for style in builds}, ROUNDS)
    return {style: seconds / times[plain] for style, seconds in times.items()}


def main():
    levels = [[measure(kernel, opt) for kernel in KERNELS.values()] for opt in (0, 1)]
    title = "Run time, as a multiple of the naive front end's at the same level:"
    print_head(title, "Style", "opt=0, mean", "worst", "opt=1, mean", "worst")
    for name, style in STYLES.items():
        columns = [[ratios[style] for ratios in level] for level in levels]
        print_row(name, *[summary(each) for each in columns for summary in (geometric_mean, max)])


if __name__ == "__main__":
    main()
