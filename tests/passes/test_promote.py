"""Slots that become variables, and those that must stay in memory."""

import random

import pytest

from cnp.ir.types import TYPES
from tests.passes.inspection import assert_unchanged, counts, optimised

HEAD = ("func", "f", [("x", "i64")], "i64")
BUMP = [("func", "bump", [("p", "ptr")], None), ("load", "v", "i64", "p")]
BUMP += [("add", "v", "v", 1), ("store", "v", "i64", "p")]
FIELDS = "i8 u8 i16 u16 i32 u32 i64 u64 bool f32 f64".split()


def statement(chance, layout, number):
    offset = chance.choice(list(layout))
    type_ = layout[offset]
    if chance.random() < 0.2:
        type_ = chance.choice([each for each in FIELDS if TYPES[each].size == TYPES[type_].size])
    elif chance.random() < 0.05:
        type_, offset = chance.choice(FIELDS), chance.randrange(25)
    address = chance.choice([("slot", offset), ("middle", offset - 16), ("slot", 0, offset, 1)])
    value, held = f"v{number}", TYPES[type_].held.name
    if chance.random() < 0.5:
        source = chance.choice(["i32", "i64"]) if held[0] == "i" else held
        return [("conv", value, source, "x"), ("store", value, type_, *address)]
    return [
        ("load", value, type_, *address),
        ("conv" if held[0] == "i" else "convsat", f"w{number}", "i64", value),
        ("mul", "x", "x", -1_000_003),
        ("add", "x", "x", f"w{number}"),
    ]


def program(seed):
    chance = random.Random(seed)
    layout = {offset: chance.choice(FIELDS) for offset in range(0, 32, 8)}
    ops = [HEAD, ("alloca", "slot", 32), ("add", "middle", "slot", 16), ("mov", "turns", 3)]
    for offset, type_ in layout.items():
        ops.append(("store", 0, type_, "slot", offset))
        gap = range(offset + TYPES[type_].size, offset + 8)
        ops += [("store", 1, "u8", "slot", at) for at in gap]
    ops.append(("label", "top"))
    for number in range(12):
        ops += statement(chance, layout, number)
    return [*ops, ("sub", "turns", "turns", 1), ("jnz", "turns", "top"), ("ret", "x")]


def test_fields_of_every_type_keep_their_values():
    promoted = 0
    for seed in range(150):
        promoted += not counts(program(seed))["alloca"]
        assert_unchanged(program(seed), [0x1234_5678_9ABC_DEF1], [-129])
    assert 30 < promoted < 140


def counter(*body):
    ops = [HEAD, ("alloca", "slot", 16), *[("store", 0, "i64", "slot", at) for at in (0, 8)]]
    ops += [("label", "top"), *body, ("sub", "x", "x", 1), ("jnz", "x", "top")]
    return [*ops, ("load", "x", "i64", "slot"), ("ret", "x"), *BUMP]


def test_a_slot_that_only_an_inlined_callee_sees_becomes_a_variable():
    ops = counter(("call", None, "bump", "slot"))
    assert not {"alloca", "load", "store"} & set(counts(ops))
    assert_unchanged(ops, [7])


@pytest.mark.parametrize(
    "body",
    [
        [("and", "i", "x", 1), ("store", "x", "i64", "slot", 0, "i", 8)],
        [("and", "i", "x", 8), ("store", "x", "i64", "i", 0, "slot", 1)],
        [("store", "slot", "ptr", "slot", 8), ("load", "p", "ptr", "slot", 8),
         ("store", 5, "i64", "p")],
        [("mov", "p", "slot"), ("jz", "x", "on"), ("add", "p", "p", 0), ("label", "on"),
         ("store", 5, "i64", "p")],
        [("add", "q", "slot", 8), ("select", "p", "x", "slot", "q"), ("store", 5, "i64", "p")],
        [("extern", "memset", ["ptr", "i32", "u64"], "ptr"),
         ("call", None, "memset", "slot", 1, 8)],
        [("alloca", "slot", 16), ("store", "x", "i64", "slot")],
    ],
)  # fmt: skip
def test_a_slot_whose_address_travels_keeps_what_is_stored_through_it(body):
    optimised(counter(*body))
    assert_unchanged(counter(*body), [7], [2])
