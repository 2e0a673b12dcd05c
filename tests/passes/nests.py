"""Seeded loop nests and recursions as people write them in C, run at both levels on awkward input.

python -m tests.passes.nests FIRST_SEED COUNT [BACKEND]
"""

import itertools
import random
import re
import sys
from array import array

import cnp
from benchmarks import naive
from benchmarks.kernels import PRELUDE

CODES = {"i64": "q", "i32": "i", "u32": "I", "u8": "B", "i16": "h", "f64": "d"}
RELATIONS = ["<", "<", ">", ">", "<=", ">=", "==", "!="]
MOST_STEPS = 20_000
# In these, @ is a letter that stands for something new each time: see Writer.fill.
INDICES = ["@i"] * 8 + ["@i + 1", "@i - 1", "@i + p", "@i * m + @i", "n - 1 - @i", "2 * @i + 1"]
INDICES += ["@i + @i", "k", "k", "p", "0", "@i & 7", "@i / 2", "(i64)@i + p", "(@i + 1) % m"]
VALUES = ["@e"] * 5 + ["@s", "@s", "@i", "1", "3", "@e * @e", "@v + @v", "@v - @v", "@c ? @v : @v"]
VALUES += ["@c && @c ? @e : 2"]
CONDITIONS = ["@e @r @e", "@e @r @s", "@e @r 4", "@i @r @i", "@s @r @v", "@c && @c", "@c || @c"]
CONDITIONS += ["(@i & 1) == 0", "@e @r @e", "@i @r p"]
STATEMENTS = [
    *["@e = @v;", "@e += @v;", "@s += @v;", "@s = @v;"] * 2,
    *["s = s * 31 + @v + @v;", "h = (h << 5) + h + (@t)(@v);", "h ^= (h >> 3) ^ (@t)(@v);"],
    *["if (@c) @e = @v;", "if (@c) @s = @v;", "if (@c) { @b } else { @b }", "if (@c) { @b }"],
    *["if (@c) { @e = @v; k++; }", "if (@c) k = @i;", "if (@c) s = s / 2; else s = 3 * s + 1;"],
    *["if (@c) @E = @v; else @E = @v;", "if (@v @r @E) @E = @v;", "t = @E; @E = @F; @F = t;"],
    *["if (@E < s) s = @E; else if (@E > t) t = @E;", "if (@E @r @F) s++; else t += @F;"],
    *["if (@E <= @F) { c[k] = @E; p++; } else { c[k] = @F; h++; } k++;", "t = s; s = h; h += t;"],
    *["a[@n + 1] = a[@n] + @v; @e = @v;", "a[@n] = a[@n - 1] + @v;", "@E += @F; @F = @v;"],
    *["h = @E > 5 ? 5 : @E < @k ? @k : @E;", "h = @E <= @k ? @k : @E > 5 ? 5 : @E;"],
    *["s = @E @r 3 ? @E : 3;", "h += (@n + @k) % 7 + ((@t)(@v) & 15) % 9 + @n / 3 % 5;"],
    *["if (@n @r @h) s += a[@n + 1];", "if (@n - 1 @r @l) @e += b[@n - 1];"] * 2,
    *["if (@n + 1 @r p && @n @r m) s += a[@n - p]; else s -= @e;", "@E = @v; h += @E;"],
    *["@E = @v; @s += @e; @E = @v;", "@E = h * 99991; s += @E;", "s += a[(@n + @k) % n];"],
    *["if (@c) @x;", "if (@c) { @b @x; }", "if (@c) h += @v * @v; else h -= @v;"],
]
RISING = ["@n = @l; @n < @h; @n++"] * 6 + ["@n = @l; @n <= @h; @n++", "@n = @l; @n != @h; @n++"]
HEADS = [*RISING, "@n = @l; @n < @h; @n += 2", "@n = @l; @n <= @h; @n += 3", "@n = 0; @n < 3; @n++"]
HEADS += ["@n = @h - 1; @n >= @l; @n--", "@n = @h; @n > @l; @n--", "@n = @h; @n != @l; @n--"]
HEADS += ["@n = @h; @n >= @l; @n -= 2", "@n = @l; @n < @h && @c; @n++", "@n = @l; @n < k; @n++"]
HEADS += ["@n = p; @n < p + 3; @n++", "@n = n + 1; @n > n - 2; @n--", "@n = p; @n <= p + 1; @n++"]
HEADS += ["@n = @l; @n + 1 < @h; @n++", "@n = @l; m + @n <= @h; @n += 2"]
HEADS += ["@n = @j - 1; @n <= @j + 1; @n++", "@n = @j + 1; @n >= @j - 1; @n--"]
CELLS = ["if (@c) @C += @v;", "if (@v < @C) @C = @v; else s += @C;", "if (@c) @x; @C = @C + @v;"]
RETURNS = ["return @f;", "return @f @o (@t)(@v);", "return (@t)(@v) @o @f;", "return @f @o @f;"]
RETURNS += ["h = @v; return h @o @f;"] * 4 + ["h = @f; @b return h;", "p = @f; return p @o n;"]


class Writer:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.pick = self.rng.choice
        self.type = self.pick(["i64", "i64", "i64", "i32", "i32", "u32", "u64"])
        usual = self.pick(["i64", "i32", *CODES])
        self.arrays = {name: self.pick([usual] * 9 + [*CODES]) for name in "abc"}
        self.total = self.pick([usual if usual in naive.RANKS else "i64", "i64"])
        self.operator = self.pick("+++*^|&-")
        self.near_limits = self.rng.random() < 0.3
        self.counters, self.names = [], itertools.count()

    def fill(self, template):
        """@E and @F are each one element throughout a template."""
        first, *rest = template.split("@")
        same = {letter: self.part("e") for letter in "EF" if "@" + letter in template}
        return first + "".join(
            (same.get(each[0]) or self.part(each[0])) + each[1:] for each in rest
        )

    def part(self, letter):
        counters, outer = self.counters or ["n"], self.counters[:-1]
        choices = {
            "b": STATEMENTS[:8] * 4 + STATEMENTS,
            "c": CONDITIONS,
            "e": [f"{name}[{self.pick(INDICES)}]" for name in "aabc"],
            "f": [f"g(a, b, c, {step}, m, low, {p})" for step in ("n - 1", "n - 1", "n / 2")
                  for p in ("p", "p + 1", "n")],
            "h": ["n", "n", "n", "m", "n - 1", *outer],
            "i": counters + counters[-1:] * 2,
            "j": outer[-1:] or ["n"],
            "l": ["0", "0", "1", "low", "low", *[each + " + 1" for each in outer]],
            "k": ["0", "2", "5", "6"],
            "n": counters[-1:],
            "o": [self.operator] * 9 + ["+"],
            "r": RELATIONS,
            "s": "ssth",
            "t": [self.type],
            "v": [f"({each})" for each in VALUES],
            "x": ["return s + @i", "return -1", *["break", "continue"] * bool(self.counters)],
        }  # fmt: skip
        if self.near_limits:
            indices = ["@n + p", "@n + p", "@n + p + 1", "k", "@n & 7", "@n - low"]
            choices["e"] = [f"{name}[{self.pick(indices)}]" for name in "aabc"]
            choices |= {"h": ["n"], "l": ["low"]}
        return self.fill(self.pick(choices[letter]))

    def loop(self, depth):
        self.counters.append(name := f"i{next(self.names)}")
        head = self.fill(self.pick(HEADS))
        body = [self.fill(self.pick(STATEMENTS)) for _ in range(self.pick([1, 1, 1, 2, 3]))]
        before = ""
        if self.rng.random() < 0.15:
            cell = f"{self.pick('abc')}[{self.pick([*self.counters[:-1], 'm'])}]"
            body[0], before = self.fill(self.pick(CELLS).replace("@C", cell)), f"{cell} = s;"
        if depth > 1:
            body = [*body[1:2], self.loop(depth - 1), *body[2:]]
        self.counters.pop()
        after = self.pick(["", "", f"h += {name};"])
        return f"{before} for ({self.type} {head}) {{\n{' '.join(body)}\n}} {after}\n"

    def recursion(self):
        test = self.pick(["n <= 0", "n < low", "n == low", "n < 1 || @c"])
        lines = [f"if ({test}) return {self.pick(['1', 'p', '@v'])};"]
        lines += self.rng.sample(["@b", "@b", f"if (@c) {{ {self.pick(RETURNS)} }}", ""], 2)
        loop = self.loop(1) if self.rng.random() < 0.2 else ""
        return self.fill("\n".join([*lines, loop, self.pick(RETURNS)]))

    def function(self, name, result, body):
        params = [f"{type_} {name}[]" for name, type_ in self.arrays.items()]
        params += [f"{self.type} {name}" for name in ("n", "m", "low", "p")]
        local = f"{self.total} s = 1; {self.total} t = 5; {self.type} h = 2; {self.type} k = 0;"
        return f"{result} {name}({', '.join(params)}) {{\n{local}\n{body}\n}}\n"

    def source(self):
        helper, parts = (
            "",
            [self.loop(self.pick([1, 1, 2, 2, 3])) for _ in range(self.pick([1, 1, 2]))],
        )
        if self.rng.random() < 0.25:
            helper = self.function("g", self.type, self.recursion())
            parts = [self.fill("h = @f;"), *parts[1:]]
        ending = "return s + 3 * t + 5 * h + 7 * k + p;"
        return helper + self.function("f", self.total, "".join(parts) + ending)

    def numbers(self):
        """n, m, low and p. Moving them towards a limit leaves `i + p` as it was."""
        half, number = 2 ** (int(self.type[1:]) - 1), self.rng.randint
        n, m = self.pick([number(0, 3), number(2, 9), number(9, 70)]), number(0, 9)
        shifts = [half - n - number(-1, 3), -half + number(0, 1), -number(1, 9)]
        shift = self.pick([0] * (1 if self.near_limits else 12) + shifts)
        numbers = [n + shift, m, number(0, 2) + shift, number(0, 3) - shift]
        return [(each + half) % (2 * half) - half for each in numbers], n

    def call(self):
        """Each array is a part of its type's buffer, so that some overlap."""
        (numbers, n), number = self.numbers(), self.rng.randint
        rare = self.pick([[], [], [2**31 - 1, 2**62, 2**63 - 1, -(2**63), -1]])
        items = self.rng.choices([*range(9)] * 4 + rare, k=900)
        spacing = self.pick([300, 300, 300, 0, 1, number(2, 9)])
        starts = [spacing * place for place in self.rng.sample(range(3), 3)]
        sizes = [self.pick([300] * 5 + [n, n + 1, number(0, n)]) for _ in starts]
        return items, list(zip(self.arrays.values(), starts, sizes, strict=True)), numbers


def like_python(functions):
    """With 64-bit arithmetic checked, and negative indices counting from the end."""
    ops = []
    for function in functions:
        ops.append(function.header)
        for name, *operands in function.body:
            label = f"python{len(ops)}"
            if name in ("add", "sub", "mul") and function.types[operands[0]] == "i64":
                ops += [(name + "o", *operands, label), ("jmp", label + "on")]
                ops += [("label", label, "cold"), ("raise", "OverflowError", "")]
                ops.append(("label", label + "on"))
                continue
            at = {"get": 2, "set": 1}.get(name)
            if at and function.types.get(operands[at]) == "i64":
                ops += [("mov", label, operands[at]), ("len", "length", operands[at - 1])]
                ops += [("jltu", label, "length", label), ("label", label + "wrap", "cold")]
                ops += [("add", label, label, "length"), ("label", label)]
                operands[at] = label
            ops.append((name, *operands))
    return ops


def outcome(function, items, parts, numbers):
    buffers = {}
    for type_, _, _ in parts:
        code, size = CODES[type_], array(CODES[type_]).itemsize
        raw = b"".join(item.to_bytes(8, "little", signed=True)[:size] for item in items)
        buffers[type_] = array(code, items if type_ == "f64" else raw)
    views = [memoryview(buffers[type_])[start : start + size] for type_, start, size in parts]
    try:
        result = function(*views, *numbers)
    except (ArithmeticError, IndexError, ValueError) as error:
        result = error, getattr(error, "cnp_index", None)
    return repr((result, buffers))


def finishing(ops, calls):
    """The calls that end soon. A limit in the program itself would change its loops."""
    steps = []
    counted = [("extern", "step", [], None, steps.pop)]
    for op in ops:
        counted += [op, ("call", None, "step")] if op[0] in ("func", "label") else [op]
    function = cnp.compile(counted, opt=0)
    for call in calls:
        steps[:] = [None] * MOST_STEPS
        outcome(function, *call)
        if steps:
            yield call


def disagreement(seed, backend="stencil"):
    """A program and a call on which opt=1 differs from opt=0, or None."""
    writer = Writer(seed)
    source = writer.source()
    functions = naive.translate(PRELUDE + source)
    ops = like_python(functions) if seed % 3 == 0 else naive.ops_of(functions)
    plain, optimised = cnp.compile(ops, opt=0), cnp.compile(ops, backend=backend, opt=1)
    pointers = naive.ops_of(naive.translate(PRELUDE + re.sub(r"(\w)\[]", r"*\1", source)))
    raw = cnp.compile(pointers, backend=backend, opt=1) if seed % 3 == 1 else None
    for call in finishing(ops, [writer.call() for _ in range(10)]):
        expected = outcome(plain, *call)
        # With raw pointers, only a call that stays within its arrays means anything.
        functions = [optimised, raw] if raw and "Error" not in expected else [optimised]
        if any(outcome(function, *call) != expected for function in functions):
            return f"Seed {seed}, with {call[1:]}:\n{source}"
    return None


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:3])
    for seed in range(first, first + count):
        if problem := disagreement(seed, *sys.argv[3:]):
            sys.exit(problem)
