"""Which array parameters must be writable."""

import random
from array import array

import pytest

import cnp
from cnp.ir.check import check

NAMES = ["a", "b", "c", "d"]
HEAD = ("func", "f", [(name, "u8[]") for name in NAMES] + [("n", "i64")], None)
CALLEES = [
    ("func", "reads", [("x", "u8[]")], None),
    ("get", "element", "x", 0),
    ("func", "sets", [("x", "u8[]")], None),
    ("set", "x", 0, 1),
]


def written(ops):
    return [NAMES[number] for number in check([HEAD, *ops, *CALLEES]).symbols["f"].written]


def set_on_some_path(ops):
    """Follows every path, with the parameter that each variable holds."""
    found, seen, work = set(), set(), [(0, tuple(NAMES))]
    while work:
        position, held = state = work.pop()
        if state in seen or position == len(ops):
            continue
        seen.add(state)
        holds, op = dict(zip(NAMES, held, strict=True)), ops[position]
        if op[0] in ("mov", "view"):
            holds[op[1]] = holds[op[2]]
        elif op[0] == "set" or "sets" in op:
            found.add(holds[op[1] if op[0] == "set" else op[3]])
        elif op[0] in ("jz", "jmp"):
            work.append((ops.index(("label", op[-1])), held))
        if op[0] != "jmp":
            work.append((position + 1, tuple(holds.values())))
    return sorted(found)


def test_a_parameter_is_written_if_some_path_brings_it_to_a_set():
    pick = random.Random(1)
    for _ in range(400):
        ops = [("label", label) for label in "xyz"] + [("mov", "a", "a")]
        for _ in range(8):
            one, other, label = pick.choice(NAMES), pick.choice(NAMES), pick.choice("xyz")
            moves = [("mov", one, other), ("view", one, other, 0, "n")]
            uses = [("set", one, 0, 1), ("call", None, pick.choice(["reads", "sets"]), one)]
            ops.append(pick.choice([*moves * 2, *uses, ("jz", "n", label), ("jmp", label)]))
        pick.shuffle(ops)
        assert written(ops) == set_on_some_path(ops), ops


def test_many_variables_over_many_blocks_still_find_what_is_set():
    names = [f"t{number}" for number in range(100)]
    ops = [("mov", name, "a") for name in names] + [("mov", names[0], "b")]
    for name in names:
        ops += [("jz", "n", name), ("label", name)]
    assert written(ops + [("set", name, 0, 1) for name in names]) == ["a", "b"]


def test_one_variable_may_hold_a_read_only_array_and_then_one_that_is_set(compiler):
    copy = compiler([
        ("func", "copy", [("source", "u8[]"), ("out", "u8[]")], None),
        ("view", "t", "source", 1, 2),
        ("get", "x", "t", 0),
        ("mov", "t", "out"),
        ("set", "t", 0, "x"),
    ])  # fmt: skip
    copy(b"ab", out := array("B", [0]))
    assert out.tobytes() == b"b"
    with pytest.raises(TypeError, match='"out" must be writable'):
        copy(b"ab", b"c")


def test_another_programs_function_needs_a_writable_array_only_if_it_sets_it():
    other = cnp.compile(CALLEES)
    declarations = [
        ("extern", "reader", ["u8[]"], None, other["reads"]),
        ("extern", "setter", ["u8[]"], None, other["sets"]),
        ("extern", "c", ["u8[]"], None, 4096),
        ("link", "link", ["u8[]"], None, "reader"),
    ]
    calls = [("call", None, op[1], name) for op, name in zip(declarations, NAMES, strict=True)]
    assert written(declarations + calls) == ["b", "c", "d"]


def test_a_read_above_its_assignment_does_not_change_what_is_set():
    ops = [("mov", "c", "a"), ("mov", "a", "b"), ("jmp", "start"), ("label", "store")]
    ops += [("set", "c", 0, "late"), ("ret",), ("label", "start"), ("mov", "late", 1)]
    assert written([*ops, ("jmp", "store")]) == ["a"]
