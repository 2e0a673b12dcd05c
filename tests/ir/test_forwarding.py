"""The instructions that the checker leaves out, judged by a reading of the ops that shares none."""

import ctypes
import operator
import random

import pytest

import cnp
from cnp.ir.check import check
from cnp.ir.types import I64, wrap
from tests.runtime.programs import run_alone

WORDS = (ctypes.c_int64 * 8)(3, -1, 0, 7, 1, 0, 90, -5)
HEAD = ("func", "f", [("x", "i64"), ("y", "i64"), ("words", "constptr")], "i64")
MEANINGS = {
    **{name: getattr(operator, name) for name in ("add", "mul", "lt", "eq", "ne")},
    "and": operator.and_,
    "shl": operator.lshift,
    "mov": lambda a: a,
    "select": lambda test, a, b: a if test else b,
    "load": lambda _, address: ctypes.c_int64.from_address(address).value,
}
STATEMENTS = ["mov"] * 4 + "add mul lt eq ne select load branch loop".split()
JUMPS = {"jmp": lambda: True, "jz": operator.not_, "jnz": bool, "jlt": operator.lt}


def evaluate(ops, x, y):
    values = {"x": x, "y": y, "words": ctypes.addressof(WORDS)}
    places = {op[1]: place for place, op in enumerate(ops) if op[0] == "label"}
    place = 1
    while ops[place][0] != "ret":
        name, *operands = ops[place]
        sources = [values.get(operand, operand) for operand in operands]
        if name in JUMPS and JUMPS[name](*sources[:-1]):
            place = places[operands[-1]]
        elif name in MEANINGS:
            values[operands[0]] = wrap(int(MEANINGS[name](*sources[1:])), I64)
        place += 1
    return values[ops[place][1]]


class Writer:
    """Favours new variables, and reading the newest."""

    def __init__(self, seed):
        self.chance, self.ops = random.Random(seed), [HEAD]
        self.fresh = self.chance.choice([0.2, 0.7, 0.9])

    def source(self, known):
        return self.chance.choice([*known[-1:] * 2, *known[-4:], self.chance.choice(known), 2, 0])

    def emit(self, known, name, *sources):
        is_new = self.chance.random() < self.fresh
        dst = f"t{len(self.ops)}" if is_new else self.chance.choice(known)
        self.ops.append((name, dst, *sources))
        known.append(dst)
        return dst

    def load(self, known):
        index = self.emit(known, "and", self.source(known), 7)
        scaled = self.emit(known, *self.chance.choice([("mul", index, 8), ("shl", index, 3)]))
        address = self.emit(known, "add", *self.chance.sample(["words", scaled], 2))
        self.emit(known, "load", "i64", address)

    def branch(self, known, depth):
        skip, near = f"skip{len(self.ops)}", f"near{len(self.ops)}"
        name = self.chance.choice(["jz", "jnz", "jlt"])
        test = (name, *[self.source(known) for _ in range(1 + (name == "jlt"))])
        if self.chance.random() < 0.5:
            self.ops.append((*test, skip))
        else:
            self.ops += [(*test, near), ("jmp", skip), ("label", near)]
        self.run(known.copy(), depth + 1)
        self.ops.append(("label", skip))

    def loop(self, known, depth):
        turns, top = f"turns{len(self.ops)}", f"top{len(self.ops)}"
        self.ops += [("mov", turns, 2), ("label", top)]
        self.run(known, depth + 1)
        self.ops += [("add", turns, turns, -1), ("jnz", turns, top)]

    def run(self, known, depth):
        for _ in range(self.chance.randrange(1, 14 >> depth)):
            name = self.chance.choice(STATEMENTS)
            if name == "load":
                self.load(known)
            elif name not in ("branch", "loop"):
                count = {"mov": 1, "select": 3}.get(name, 2)
                self.emit(known, name, *[self.source(known) for _ in range(count)])
            elif depth < 2:
                getattr(self, name)(known, depth)

    def program(self):
        known = ["x", "y"]
        self.run(known, 0)
        self.ops.append(("mov", "sum", 0))
        for name in self.chance.sample(known, min(len(known), 4)):
            self.ops += [("mul", "sum", "sum", 31), ("add", "sum", "sum", name)]
        return [*self.ops, ("ret", "sum")]


@pytest.mark.parametrize("opt", [0, 1])
def test_copies_comparisons_and_addresses_keep_their_values(opt):
    for seed in range(500):
        ops = Writer(seed).program()
        function = cnp.compile(ops, opt=opt)
        for x, y in [(0, 1), (5, -3), (2, 2)]:
            assert function(x, y, WORDS) == evaluate(ops, x, y), (seed, x, y)


@pytest.mark.parametrize(
    "body",
    [
        [("lt", "t", "x", "y"), ("select", "sum", "t", "t", 5)],
        [("lt", "t", "y", "x"), ("select", "sum", "t", 5, "t")],
        [("add", "t", "words", 8), ("mov", "k", 1), ("mov", "u", "t"), ("load", "v", "i64", "t"),
         ("add", "sum", "u", "v")],
    ],
)  # fmt: skip
def test_a_variable_that_is_taken_in_can_still_be_read(compiler, body):
    ops = [HEAD, *body, ("ret", "sum")]
    assert compiler(ops)(3, 4, WORDS) == evaluate(ops, 3, 4)


@pytest.mark.parametrize("jump", ["jz", "jnz"])
@pytest.mark.parametrize("over_a_jump", [False, True])
def test_a_nan_fails_a_comparison_that_a_jump_tests(compiler, jump, over_a_jump):
    ops = [("func", "f", [("x", "f64")], "i64"), ("lt", "t", "x", 1.0)]
    if over_a_jump:
        ops += [(jump, "t", "near"), ("jmp", "far"), ("label", "near"), ("ret", 1)]
        ops += [("label", "far"), ("ret", 0)]
    else:
        ops += [(jump, "t", "far"), ("ret", 0), ("label", "far"), ("ret", 1)]
    jumped = [compiler(ops)(x) for x in (0.0, 2.0, float("nan"))]
    assert jumped == ([1, 0, 0] if jump == "jnz" else [0, 1, 1])


def test_a_naive_test_and_load_come_to_one_instruction_each():
    ops = [HEAD, ("mov", "a", "x"), ("mov", "b", 8), ("lt", "c", "a", "b"), ("jnz", "c", "in")]
    ops += [("jmp", "out"), ("label", "in"), ("mov", "i", "x"), ("mul", "bytes", "i", 8)]
    ops += [("add", "p", "words", "bytes"), ("load", "word", "i64", "p"), ("mov", "y", "word")]
    ops += [("label", "out"), ("ret", "y")]
    blocks = check(ops).functions[0].blocks
    names = [[inst.op.name for inst in block.insts] for block in blocks]
    assert names == [["branch"], ["load", "jmp"], ["ret"]]


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ([("ret", "x")], 12),
        ([("add", "x", "x", "t"), ("ret", "x")], 18),
        ([("jz", "n", "out"), ("mov", "t", 1), ("label", "out"), ("ret", "t")], 1),
        ([("jnz", "n", "out"), ("mov", "t", 1), ("label", "out"), ("ret", "t")], 6),
        ([("sub", "y", "u", "t"), ("mov", "z", "y"), ("mul", "x", "y", "z"), ("ret", "x")], 36),
    ],
)
def test_a_temporary_keeps_its_value_after_it_is_moved(compiler, later, expected):
    ops = [("func", "f", [("n", "i64")], "i64"), ("add", "t", "n", 1), ("mov", "x", "t")]
    ops += [("add", "u", "x", "x"), ("mov", "x", "u"), *later]
    assert compiler(ops)(5) == expected


def test_a_label_that_nothing_leads_to_starts_no_block():
    ops = [HEAD, ("label", "a"), ("mov", "t", 2), ("label", "b"), ("add", "x", "x", "t")]
    ops += [("label", "c"), ("jlt", "x", 9, "b"), ("label", "d", "cold"), ("ret", "x")]
    blocks = check(ops).functions[0].blocks
    assert [(block.name, block.cold) for block in blocks if block.name] == [("b", 0), ("d", 1)]
    assert cnp.compile(ops)(0, 0, WORDS) == 10
    for name, position in (("b", 3), ("c", 5)):
        with pytest.raises(cnp.CompileError, match=f"already placed, by op {position}"):
            check([*ops, ("label", name)])


def test_a_mistake_after_a_long_chain_of_copies_is_reported_on_a_small_stack():
    script = """
        import threading

        def compile_chain():
            ops = [("func", "f", [], "i64"), *[("var", f"v{n}", "i64") for n in range(20_001)]]
            try:
                compiler([*ops, *[("mov", f"v{n}", f"v{n + 1}") for n in range(20_000)], ("ret",)])
            except cnp.CompileError as error:
                print(error.index)

        threading.stack_size(128 << 10)
        threading.Thread(target=compile_chain).start()
    """
    assert run_alone(script, opt=0) == "40002\n"
