"""Random counted loops over arrays, most of which can be vectorised, and calls that strain them."""

import array
import random

import cnp
from cnp.ir.types import TYPES
from tests import edges

HELD = {name: TYPES[name].held.name for name in edges.ARRAY_CODES}
FAMILIES = [
    names.split()
    for names in "f64; f32; f32; i64; i32; i32; u8; u8; i8; u16; i16; i16 u16; u8 i8 i16; f32 i32; "
    f"f64 i64; f32 f64; u8 i8 i32 u32; {' '.join(HELD)}".split(";")
]
NARROW_FAMILIES = [["u8"], ["u8"], ["i8"], ["i16"], ["u16"], ["u8", "i16"], ["i32"]]
CONDITIONS = "eq ne lt le gt ge".split()
UNARY = {"f": "neg abs sqrt floor ceil trunc nearest", "i": "neg not abs sext8 sext16 sext32"}
BINARY = {"f": "add sub mul div min max", "i": "add sub mul and or xor min max"}
DIVISIONS = "div rem divu remu mulh mulhu".split()
SHIFTS = "shl shr shru rotl rotr".split()
ARRAYS = "abc"
STRIDES = [[2], [1, 2], [1, 2, 3, 4], [3]]
RANGES = [(-20, 30), (-97, 25), (128, 255), (9, 400), (2**31 - 1, 2**32 - 1), (-300, 9), (5, 2**31)]
WINDOWS = [(0, 255), (-128, 127), (0, 65535), (-32768, 32767), (-(2**31), 2**31 - 1), (84, 99)]


class Loop:
    def __init__(self, seed, narrow=False):
        self.rng = rng = random.Random(seed)
        family = rng.choice(NARROW_FAMILIES if narrow else FAMILIES)
        self.types = {name: rng.choice(family) for name in ARRAYS}
        self.held = sorted({HELD[type_] for type_ in self.types.values()})
        self.held += [rng.choice(["i64", "f64", "i32"])] * (rng.random() < 0.2 and not narrow)
        self.counter = rng.choice(["i64", "i64", "i32"])
        self.checked = rng.random() < 0.6
        self.pool = {type_: [f"k{type_}"] for type_ in self.held}
        self.sum_type = rng.choice(self.held)
        self.falling = rng.choice([0, 0, 0, 0, 0, 0.5, 1])
        self.strides = rng.choice([[1]] * (24 if narrow else 8) + STRIDES)
        self.wraps = rng.random() < 0.15
        self.widens = family == ["f32"] and rng.random() < 0.5
        if self.widens:
            self.held, self.pool["f64"] = ["f64"], ["kf64"]
            self.sum_type = "f64"
        # As Python does, compute on narrow integers in 64 bits.
        self.extends = family == ["i32"] and rng.random() < 0.6
        if self.extends:
            self.held, self.pool["i64"], self.sum_type = ["i64"], ["ki64"], "i64"
        self.narrows = 0.95 if narrow else 0
        self.ops, self.cold, self.names = [], [], 0
        self._function()

    def name(self):
        self.names += 1
        return f"v{self.names}"

    def emit(self, type_, op, *operands):
        self.ops.append((op, name := self.name(), *operands))
        self.pool.setdefault(type_, []).append(name)
        return name

    def pick(self, type_):
        return self.rng.choice(self.pool[type_][-3:] + self.pool[type_][:1] * (not self.narrows))

    def operand(self, type_):
        rng = self.rng
        literal = rng.choice([edges.value(rng, type_), rng.randrange(256), rng.randrange(-9, 9)])
        return literal if rng.random() < 0.25 else self.pick(type_)

    def index(self):
        shift = self.rng.choice([0, 0, 0, 0, 0, 1, -1, 2, 9])
        index, falls = self.name(), self.rng.random() < self.falling
        self.ops.append(("mul", index, "i", 1 if falls else self.rng.choice(self.strides)))
        self.ops.append(("sub", index, 80 + shift, "i") if falls else ("add", index, index, shift))
        if self.wraps:
            negative, inside = self.name(), self.name()
            self.ops += [("jlt", index, 0, negative), ("label", inside)]
            self.cold += [("label", negative, "cold"), ("add", index, index, 20), ("jmp", inside)]
        return index

    def load(self, name):
        type_, index = self.types[name], self.index() if self.rng.random() < 0.9 else 3
        raw = "load", type_, f"p{name}", 16, index, TYPES[type_].size
        element = self.emit(HELD[type_], *(("get", name, index) if self.checked else raw))
        if self.widens:
            self.emit("f64", "conv", "f64", element)
        if self.extends:
            self.emit("i64", "conv", "i64", element)

    def store(self, name, index):
        type_ = self.types[name]
        if self.widens:
            value = self.emit("f32", "conv", "f32", self.pick("f64"))
        else:
            value = self.pick("i64" if self.extends else HELD[type_])
        if self.checked:
            self.ops.append(("set", name, index, value))
        else:
            self.ops.append(("store", value, type_, f"p{name}", 16, index, TYPES[type_].size))

    def test(self, prefix=""):
        type_ = self.rng.choice(self.held)
        unsigned = ["ltu", "geu"] if type_[0] == "i" else []
        if unsigned and self.rng.random() < 0.2:
            offset, limit = self.rng.choice(RANGES)
            self.ops.append(("add", moved := self.name(), self.pick(type_), offset))
            return prefix + self.rng.choice([*unsigned, "leu", "gtu"]), moved, limit
        return (
            prefix + self.rng.choice(CONDITIONS + unsigned),
            self.pick(type_),
            self.operand(type_),
        )

    def compute(self):
        rng, type_ = self.rng, self.rng.choice(self.held)
        kind, a = rng.random(), self.pick(type_)
        if type_[0] == "i" and rng.random() < self.narrows:
            self.narrow(type_, a)
        elif kind < 0.05 and type_[0] == "i":
            self.emit(type_, rng.choice(DIVISIONS), a, rng.choice([3, 7, 8, -10, 1000]))
        elif kind < 0.4:
            self.emit(type_, rng.choice(BINARY[type_[0]].split()), a, self.operand(type_))
        elif kind < 0.55:
            self.emit(type_, rng.choice(UNARY[type_[0]].split()), a)
        elif kind < 0.65 and type_[0] == "i":
            self.emit(type_, rng.choice(SHIFTS), a, rng.choice([1, 3, 31, 33, self.pick(type_)]))
        elif kind < 0.65:
            self.emit(type_, "fma", a, self.pick(type_), self.operand(type_))
        elif kind < 0.75:
            condition, left, right = self.test()
            self.ops.append((condition, holds := self.name(), left, right))
            self.emit(
                type_,
                *rng.choice([("select", holds, a, self.operand(type_)), ("conv", type_, holds)]),
            )
        elif kind < 0.8:
            self.emit(type_, "conv", type_, "i")
        elif kind < 0.94:
            source = rng.choice(self.held)
            saturating = ["convsat"] if source[0] + type_[0] == "fi" else []
            self.emit(
                type_, rng.choice(["conv", "conv", "convu", *saturating]), type_, self.pick(source)
            )
        elif kind < 0.97 and type_[0] == "i":
            self.emit(type_, rng.choice(["addo", "subo", "mulo"]), a, self.operand(type_), "fail")
        else:
            self.ops.append((*self.test("j"), rng.choice(["fail", "fail", "done"])))

    def narrow(self, type_, a):
        """Arithmetic in small ranges, with the checks, clamps and choices that go with it."""
        rng, kind = self.rng, self.rng.random()
        low, high = rng.choice(WINDOWS)
        b = rng.choice([self.pick(type_), rng.choice([1, 3, 26, 100, -1, -32, -84])])
        if kind < 0.1:
            self.emit(type_, rng.choice(["neg", "abs", "not"]), a)
        elif kind < 0.2:
            self.emit(type_, rng.choice(SHIFTS[:3]), a, rng.choice([1, 2, 9, f"k{type_}"]))
        elif kind < 0.4:
            self.ops.append(("sub", moved := self.name(), a, low))
            self.ops.append(("leu", holds := self.name(), moved, high - low))
            self.ops.append(("add", shifted := self.name(), a, b))
            self.ops.append((rng.choice(DIVISIONS[:4]), arm := self.name(), shifted, 26))
            self.emit(type_, "select", holds, *rng.sample([arm, a], 2))
            self.pool[type_] += [arm] * (rng.random() < 0.2)
        else:
            a = self.emit(type_, rng.choice("add add sub sub mul xor".split()), a, b)
        if rng.random() < 0.3:
            self.emit(type_, "min", self.emit(type_, "max", a, low), high)
            del self.pool[type_][-2]
        elif rng.random() < 0.4:
            self.ops.append(("sub", moved := self.name(), self.pool[type_][-1], low))
            self.ops.append(("jgtu", moved, high - low, "fail"))

    def accumulate(self, op):
        term = self.pick(self.sum_type)
        if op in CONDITIONS:
            self.ops += [(op, "beats", term, "sum"), ("select", "sum", "beats", term, "sum")]
        else:
            self.ops.append((op, "sum", "sum", term, *["fail"] * op.endswith("o")))

    def choice(self, op, index=None):
        rng, type_ = self.rng, self.rng.choice(self.held)
        other, end, result, index = self.name(), self.name(), self.name(), index or self.index()
        stores = rng.random() < 0.5
        self.ops.append((*self.test("j"), other))
        for last in [("jmp", end), ("label", other)], [("label", end)]:
            before = {key: names.copy() for key, names in self.pool.items()}
            if rng.random() < 0.2:
                self.load(rng.choice(ARRAYS))
            for _ in range(rng.randrange(3)):
                self.compute()
            if stores and rng.random() < 0.7:
                self.store("c", index)
            if rng.random() < 0.15:
                self.choice(op, index)
            if op and rng.random() < 0.5:
                self.accumulate(op)
            self.ops += [("mov", result, self.pick(type_)), *last]
            self.pool = before
        self.pool[type_].append(result)

    def _function(self):
        rng = self.rng
        params = [(name, f"{type_}[]") for name, type_ in self.types.items()]
        params += [("i", self.counter), ("n", self.counter)]
        self.scalars = sorted(set(self.held))
        params += [(f"k{type_}", type_) for type_ in self.scalars]
        self.ops += [("func", "f", params, [self.counter, self.sum_type])]
        self.ops += [("addr", f"p{name}", name) for name in ARRAYS]
        self.ops += [("mov", "sum", f"k{self.sum_type}"), ("sub", "left", "n", "i")]
        self.ops += [("jge", "i", "n", "done"), ("label", "loop")]
        for name in rng.sample(ARRAYS, rng.randint(1, 3)):
            self.load(name)
        carrying = BINARY[self.sum_type[0]] + " lt gt ge" + " addo subo" * (self.sum_type[0] == "i")
        op = rng.choice(carrying.split()) if rng.random() < 0.3 - self.narrows / 4 else None
        for _ in range(rng.randrange(6)):
            step = rng.random()
            if step < 0.7:
                self.compute()
            elif step < 0.85:
                self.choice(op)
            elif step < 0.93:
                self.store(rng.choice(ARRAYS), self.index())
            else:
                self.load(rng.choice(ARRAYS))
        if op:
            self.accumulate(op)
        if not op or rng.random() < 0.3:
            self.store("c", index := self.index())
            if 2 in self.strides and rng.random() < 0.6:
                self.compute()
                self.ops.append(("add", beside := self.name(), index, rng.choice([1, 1, -1, 2])))
                self.store("c", beside)
        self.ops += [("add", "i", "i", 1), ("sub", "left", "left", 1)]
        ends = [("jlt", "i", "n"), ("jne", "i", "n"), ("jgt", "n", "i"), ("jgt", "left", 0)]
        self.ops += [(*rng.choice([*ends, ("jnz", "left"), ("jltu", "i", "n")]), "loop")]
        self.ops += [("label", "done"), ("ret", "i", "sum")]
        self.ops += [("label", "fail"), ("raise", "ValueError", "failed"), *self.cold]

    def call(self, function, number):
        """All that shows of a call. Arrays of one type share memory, and often overlap."""
        rng = random.Random(number)
        tame, top = rng.random() < 0.5, rng.choice([4, 12, 100, 128])

        def value(type_):
            return rng.randrange(top) if tame and rng.random() < 0.99 else edges.value(rng, type_)

        memory = {
            type_: array.array(edges.ARRAY_CODES[type_], [value(type_) for _ in range(330)])
            for type_ in sorted(set(self.types.values()))
        }
        apart = rng.random() < 0.5
        views = []
        for place, type_ in enumerate(self.types.values()):
            start = 110 * place if apart else rng.choice([0, 0, 1, 2, 3, 4, 7, 8, 9, 30])
            views.append(memoryview(memory[type_])[start : start + rng.choice([99, 99, 99, 37])])
        start = rng.choice([0, 1, 1, 1, 5, -1 if self.checked else 2])
        stop = rng.choice([0, 4, 9, 17, 33, 40, 64, 65, 70, 80])
        if not self.checked:
            stop //= max(self.strides)
        try:
            result = function(*views, start, stop, *map(value, self.scalars))
        except (ArithmeticError, IndexError, ValueError) as error:
            result = error, error.cnp_index
        return repr((result, memory))


def check(seed, backend="stencil", reference="interp", calls=4, narrow=False):
    """Asserts that a loop does the same with and without the passes, and gives it compiled."""
    loop = Loop(seed, narrow)
    plain = cnp.compile(loop.ops, backend=reference, opt=0)
    fast = cnp.compile(loop.ops, backend=backend, opt=1)
    for number in range(seed * calls, (seed + 1) * calls):
        assert loop.call(fast, number) == loop.call(plain, number), (seed, number, loop.ops)
    return fast
