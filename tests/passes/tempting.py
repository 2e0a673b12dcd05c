"""Seeded programs that tempt the passes: few variables, near indices, counters and edge values.

python -m tests.passes.tempting FIRST_SEED COUNT [BACKEND]
"""

import random
import sys
from array import array

from tests.differential import disagreement, script
from tests.programs import Case

CONDITIONS = "eq ne lt le gt ge lt ge ltu leu gtu geu".split()
BINARY = "add add sub sub mul and or xor shl shr shru min max div rem divu remu".split()
FUEL = 150


class Writer:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.type = self.rng.choice(["i64", "i64", "i32"])
        top = 2 ** (int(self.type[1:]) - 1)
        self.edges = [top - 1, top - 2, -top, 1 - top, top // 2, 255, -8]
        self.variables = ["x", "y", "z", "w"]
        self.counters, self.exits, self.callees = [], [], []
        self.count = 0
        self.pick = self.rng.choice

    def fresh(self, stem):
        self.count += 1
        return f"{stem}{self.count}"

    def number(self):
        return self.pick(self.edges) if self.rng.random() < 0.1 else self.rng.randint(-1, 7)

    def variable(self):
        return self.pick(self.variables + self.counters * 2 + ["n"])

    def operand(self):
        return self.variable() if self.rng.random() < 0.6 else self.number()

    def block(self, depth, most=4):
        simple = [self.arithmetic] * 3 + [self.move, self.swap, self.get, self.set, self.stencil]
        simple += [self.sweep, self.sweep, self.chase]
        simple += [self.leave, self.call, self.checked, self.check, self.either, self.both_store]
        nested = [self.choice, self.choice, self.loop, self.loop, self.flag, self.logic] * (
            depth > 0
        )
        makers = [self.pick(simple + nested * 2) for _ in range(self.rng.randint(1, most))]
        return [make(depth - 1) if make in nested else make() for make in makers]

    def arithmetic(self):
        name, t = self.pick(BINARY), self.fresh("t")
        b = (
            self.pick([2, 3, 4, 7, self.operand()])
            if name[:3] in ("div", "rem")
            else self.operand()
        )
        return [(name, t, self.variable(), b), ("mov", self.pick(self.variables), t)]

    def move(self):
        return [("mov", self.pick(self.variables), self.operand())]

    def swap(self):
        first, second, third = self.rng.sample(self.variables, 3)
        t = self.fresh("t")
        return [("mov", t, first), ("mov", first, second), ("mov", second, self.pick([t, third]))]

    def index(self, base=None):
        t = self.fresh("t")
        base = base or self.pick(self.counters[-1:] * 6 + [self.variable()])
        near = [("add", t, base, self.pick([0, 0, 1, 2])), ("sub", t, base, 1)]
        others = [("and", t, self.variable(), self.pick([3, 7, 15])), ("mov", t, self.pick([0, 9]))]
        others += [("rem", t, base, self.pick([5, "n"])), ("sub", t, "n", base)]
        return t, self.pick(near * 4 + others)

    def get(self, base=None):
        (index, op), t, sum_ = self.index(base), self.fresh("t"), self.pick(self.variables)
        return [op, ("get", t, self.pick("aab"), index), ("add", sum_, sum_, t)]

    def set(self, base=None):
        index, op = self.index(base)
        return [op, ("set", self.pick("aab"), index, self.variable())]

    def stencil(self):
        base = self.pick(self.counters[-1:] or ["n"])
        return [self.pick([self.get, self.get, self.set])(base) for _ in range(self.pick([2, 6]))]

    def test(self, label):
        name, t = self.pick(CONDITIONS), self.fresh("t")
        if self.rng.random() < 0.5:
            return [("j" + name, self.variable(), self.operand(), label)]
        return [(name, t, self.variable(), self.operand()), (self.pick(["jz", "jnz"]), t, label)]

    def leave(self):
        return self.test(self.pick(self.exits))

    def check(self):
        return self.test("fail") if self.rng.random() < 0.2 else []

    def checked(self):
        name, past = self.pick(["addo", "subo", "mulo"]), self.fresh("past")
        op = (name, self.pick(self.variables), self.variable(), self.operand(), past)
        return [op, self.move(), ("label", past)]

    def call(self):
        if not self.callees:
            return []
        arguments = [self.operand() for _ in self.variables]
        return [("call", self.rng.sample(self.variables, 2), self.pick(self.callees), *arguments)]

    def either(self):
        x, (then, end) = self.variable(), map(self.fresh, ("then", "end"))
        ops = []
        for _ in range(self.pick([2, 2, 3])):
            bound = [("j" + self.pick(CONDITIONS), x, self.number(), self.pick([then, end, end]))]
            ops += self.pick([bound, bound, self.test(self.pick([then, end]))])
        body = self.pick([self.move, self.arithmetic, self.set])()
        return [*ops, ("label", then), body, ("label", end)]

    def both_store(self):
        other, end, index = self.fresh("else"), self.fresh("end"), self.variable()
        indices = index, self.pick([index, index, index, "n"])
        arms = [[("set", "a", each, self.variable()), self.move()] for each in indices]
        return [*self.test(other), arms[0], ("jmp", end), ("label", other), arms[1], ("label", end)]

    def sweep(self):
        """A tiny loop that needs no fuel, since it leaves an array soon enough."""
        i, top, end = map(self.fresh, ("i", "top", "end"))
        start, limit = self.pick([0, 1, self.operand()]), self.pick(["n", 17, self.number()])
        stride, leaves = self.pick([1, 1, 2]), self.pick(["ge", "ge", "gt", "eq"])
        if self.rng.random() < 0.3:
            start, limit, stride, leaves = self.pick([9, 15]), start, -1, self.pick(["lt", "le"])
        self.counters.append(i)
        t, sum_ = self.fresh("t"), self.pick(self.variables)
        body = [("mul", t, i, self.pick([1, 1, 2, "stride"])), ("get", t, self.pick("ab"), t)]
        body += [("add", sum_, sum_, t), self.pick([self.get, self.set, self.swap, list])()]
        self.counters.pop()
        ops = [("var", i, self.type), ("mov", i, start), ("and", "stride", "x", 1)]
        ops += [("add", "stride", "stride", 1), ("label", top)]
        ops += [("j" + leaves, i, limit, end), *body, ("add", i, i, stride), ("jmp", top)]
        return [*ops, ("label", end)]

    def chase(self):
        """A loop whose body reads again what its test has read."""
        top, end, t, u = map(self.fresh, ("top", "end", "t", "u"))
        x, y = self.rng.sample(self.variables, 2)
        read = [("add", t, x, self.pick([0, 0, 1])), ("get", u, self.pick("ab"), t)]
        body = [self.pick([self.set, self.get, self.swap, self.both_store, list])() for _ in "12"]
        ops = [("label", top), read, ("j" + self.pick(CONDITIONS), u, self.pick([x, y, 3]), end)]
        ops += [body[0], read, ("mov", self.pick([x, x, y]), u), body[1]]
        ops += [("sub", "fuel", "fuel", 1), ("jlt", "fuel", 0, "fail")]
        return [*ops, ("jmp", top), ("label", end)]

    def choice(self, depth):
        other, end = self.fresh("else"), self.fresh("end")
        arms = [self.block(depth, 2), self.pick([[], self.block(depth, 2)])]
        return [*self.test(other), arms[0], ("jmp", end), ("label", other), arms[1], ("label", end)]

    def flag(self, depth):
        flag, set_, end = self.pick(self.variables), self.fresh("set"), self.fresh("end")
        ops = [("mov", flag, self.pick([0, 1])), *self.test(set_), ("mov", flag, self.operand())]
        ops += [("jz", flag, set_), self.arithmetic(), ("label", set_), ("jz", flag, end)]
        return [*ops, self.block(depth), ("label", end)]

    def truth(self, depth):
        """`a and b` or `a or b` as a value, which stays in a variable."""
        t, end = self.fresh("t"), self.fresh("end")
        flag = self.pick([t, t, self.pick(self.variables)])
        declared = [("var", t, self.type)] * (self.type == "i32")
        if not depth:
            return t, [declared, (self.pick(CONDITIONS), t, self.variable(), self.operand())]
        (left, first), (right, second) = [self.truth(self.rng.randrange(depth)) for _ in "12"]
        ops = [declared, first, ("mov", flag, left), self.pick([list] * 4 + [self.move])()]
        ops.append((self.pick(["jz", "jnz"]), self.pick([flag, flag, left]), end))
        return flag, [*ops, second, ("mov", flag, right), ("label", end)]

    def logic(self, depth):
        (flag, ops), end = self.truth(3), self.fresh("end")
        return [ops, (self.pick(["jz", "jnz"]), flag, end), self.block(depth, 2), ("label", end)]

    def loop(self, depth):
        i, top, step, end = map(self.fresh, ("i", "top", "step", "end"))
        start, limit = (
            self.pick([0, 0, 1, self.operand()]),
            self.pick(["n", "n", 3, self.operand()]),
        )
        stride, leaves = self.pick([1, 1, 1, 2]), self.pick(["ge", "ge", "ge", "gt", "eq", "geu"])
        if self.rng.random() < 0.25:
            start, limit, stride, leaves = limit, start, -stride, self.pick(["lt", "le"])
        self.counters.append(i)
        self.exits += [step, end]
        body = self.block(depth)
        self.counters.pop()
        del self.exits[-2:]
        ops = [("var", i, self.type), ("mov", i, start), ("label", top)]
        ops += [
            ("j" + leaves, i, limit, end),
            ("sub", "fuel", "fuel", 1),
            ("jlt", "fuel", 0, "fail"),
        ]
        return [*ops, body, ("label", step), ("add", i, i, stride), ("jmp", top), ("label", end)]

    def function(self, name, params, start, depth, results):
        self.exits = ["out"]
        head = [("func", name, params, [self.type] * len(results)), ("var", "fuel", "i64")]
        head += [("mov", "fuel", FUEL), ("var", "n", self.type), *start]
        tail = [("label", "out"), ("ret", *results), ("label", "fail"), ("raise", "KeyError", name)]
        return [*head, *self.block(depth, 5), *tail]


def generate(seed):
    writer = Writer(seed)
    type_, rng = writer.type, writer.rng
    params = [(name, type_) for name in writer.variables]
    helpers = []
    if rng.random() < 0.4:
        test = ("j" + writer.pick(CONDITIONS), "x", writer.operand() if seed % 2 else 3, "go")
        early = ("ret", writer.pick("xyz"), writer.pick("xyz"))
        helpers = [("func", "g", params, [type_] * 2), ("var", "n", type_), test, early]
        helpers += [("label", "go"), *[writer.arithmetic() for _ in range(rng.choice([1, 30, 90]))]]
        helpers.append(("ret", "y", "x"))
        writer.callees = ["g"]
    arrays = [("a", type_ + "[]"), ("b", type_ + "[]")]
    main = writer.function("f", arrays + params, [("len", "n", "a")], 3, writer.variables)
    calls = []
    for _ in range(4):
        sizes = rng.choice([0, 1, 4, 10, 18, 18]), rng.choice([3, 16, 24, 24])
        code = "q" if type_ == "i64" else "i"
        buffers = [array(code, [writer.number() for _ in range(size)]) for size in sizes]
        calls.append([*buffers, *[writer.number() for _ in writer.variables]])
    return Case(main + helpers, calls)


def main(generate, first, count, backend="interp"):
    contenders = [(backend, 1)]
    for seed in range(int(first), int(first) + int(count)):
        case = generate(seed)
        if problem := disagreement(case, contenders):
            sys.exit(f"{script(case, contenders)}\nSeed {seed}: {problem}")


if __name__ == "__main__":
    main(generate, *sys.argv[1:])
