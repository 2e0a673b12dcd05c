"""Programs of any size to time compilers on: ordinary code, and shapes that are hard to compile."""

from random import Random

from benchmarks import naive
from benchmarks.kernels import PRELUDE

SMALL = f"""{PRELUDE}
i64 small(i64 n) {{
    i64 sum = 0;
    for (i64 i = 0; i < n; i++) sum = i;
    return sum;
}}
"""
VARIABLES = "abcdefghijkl"


def statement(random):
    """An assignment, a branch or a loop in C, and the number of ops that it makes."""

    def assignment():
        target, x, y, z = random.sample(VARIABLES, 4)
        first, second = random.choice("+-^*"), random.choice("+-^")
        term = random.choice([f"({z} >> {random.randrange(1, 32)})", f"({z} & 255)"])
        return f"{target} = ({x} {first} {y}) {second} {term};"

    x, y = random.sample(VARIABLES, 2)
    branch = f"if ({x} < {y}) {assignment()} else {assignment()}"
    loop = f"for (t = 0; t < n; t++) {{ {assignment()} {x} += t; {assignment()} }}"
    return random.choices([(assignment(), 4), (branch, 12), (loop, 18)], [6, 2, 1])[0]


def ordinary(ops, functions=1):
    """About that many ops of arithmetic, branches and loops, as the naive front end's functions."""
    random, source = Random(ops), [PRELUDE]
    for number in range(functions):
        start = f"part{number - 1}(n)" if number else "n"
        source += [f"i64 part{number}(i64 n) {{ i64 t = {start};"]
        source += [f"i64 {name} = t + {at};" for at, name in enumerate(VARIABLES)]
        remaining = ops // functions - 3 * len(VARIABLES) - 6
        while remaining > 0:
            text, size = statement(random)
            source.append(text)
            remaining -= size
        source += [f"return {' + '.join(VARIABLES)}; }}"]
    return naive.translate("\n".join(source))


def access(random):
    """A statement over arrays of 16 elements, whose indices stay below that."""
    i, j = random.sample("ijkm", 2)
    index = random.choice([i, f"(s + {i}) & 15"])
    return random.choice(
        [
            f"a[{index}] += {random.randrange(9)};",
            f"x = x * b[{index}] + {random.random():.2f};",
            f"b[{index}] -= x / 8;",
            f"{i} = mix({j}, a[{index}]) & 7;",
            f"s += a[{index}] / 3;",
        ]
    )


def with_arrays(statements):
    """Accesses, calls and divisions, which cost more than arithmetic: 7 ops a statement."""
    random, body = Random(statements), []
    for _ in range(statements):
        branch = f"if (a[{random.choice('ijkm')}] < s) {access(random)}"
        loop = f"for (t = 0; t < n; t++) {{ {access(random)} {access(random)} }}"
        body += random.choices([access(random), branch, loop], [6, 2, 1])
    return naive.translate(f"""{PRELUDE}
        static i64 mix(i64 p, i64 q) {{ return p * 31 + q; }}
        i64 arrays(i64 a[], f64 b[], i64 n) {{
            i64 i = 0, j = 1, k = 2, m = 3, s = 0, t = 0;
            f64 x = 1;
            {" ".join(body)}
            return s + (x < 1);
        }}""")


# Each of these gives the ops of a program, and what that returns for an argument of 1.

HEAD = ("func", "main", [("x", "i64")], "i64")


def live_variables(count):
    """All are assigned, then changed in a loop, and then summed."""
    names = [f"v{number}" for number in range(count)]
    ops = [HEAD, *[("add", name, "x", number) for number, name in enumerate(names)]]
    ops += [("label", "again"), *[("add", name, name, "x") for name in names]]
    ops += [("sub", "x", "x", 1), ("jnz", "x", "again")]
    ops += [("add", "x", "x", name) for name in names]
    return [*ops, ("ret", "x")], sum(range(2, count + 2))


def labels(count):
    """Each branches to another, anywhere in the function."""
    random, ops = Random(count), [HEAD]
    for number in range(count):
        target = f"l{random.randrange(count)}"
        ops += [("label", f"l{number}"), ("add", "x", "x", 1), ("jeq", "x", -number, target)]
    return [*ops, ("ret", "x")], count + 1


def nested_loops(count):
    ops = [HEAD, ("mov", "sum", 0)]
    for number in range(count):
        ops += [("mov", f"i{number}", 0), ("label", f"top{number}")]
        ops += [("jge", f"i{number}", "x", f"done{number}"), ("add", "sum", "sum", "x")]
    for number in reversed(range(count)):
        ops += [("add", f"i{number}", f"i{number}", 1), ("jmp", f"top{number}")]
        ops += [("label", f"done{number}")]
    return [*ops, ("ret", "sum")], count


def small_functions(count):
    ops = [HEAD, *[("call", "x", f"f{number}", "x") for number in range(count)], ("ret", "x")]
    for number in range(count):
        ops += [("func", f"f{number}", [("x", "i64")], "i64")]
        ops += [("add", "x", "x", number), ("ret", "x")]
    return ops, 1 + sum(range(count))


HOSTILE = {
    "live variables": (live_variables, 10_000),
    "labels": (labels, 100_000),
    "nested loops": (nested_loops, 10_000),
    "small functions": (small_functions, 100_000),
}
