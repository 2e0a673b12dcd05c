"""Chains of shifts and exclusive ors."""

import random
import zlib

import pytest

import cnp
from benchmarks import naive
from benchmarks.kernels import PRELUDE
from tests.passes.inspection import assert_unchanged, optimised

# K is a random constant, B one bit, and T the type.
STEPS = [
    "if (c & 1) c = c >> 1 ^ K; else c >>= 1;",
    "c = c >> 1 ^ K & -(c & 1);",
    "c = c >> 1 ^ (c & 1) * K;",
    "c = (c & 1) == 1 ? c >> 1 : c >> 1 ^ K;",
    "c = (c & B) != B ? c << 1 ^ K : c << 1;",
    "if (c & B) c = (c << 1 ^ K) & K; else c = c << 1 & K;",
    "c = c < 0 ? c << 1 ^ K : c << 1;",
    "c = c >= 0 ? c << 1 ^ K : c << 1 ^ 6;",
    "c = c >> 1 ^ K & -(c & 3);",
    "c = c >> 1 ^ (c & 3) * K;",
    "c = c & 3 ? c >> 1 ^ K : c >> 1;",
    "c = c & 1 ? c >> 1 ^ K : c >> 2;",
    "c = c > 0 ? c << 1 ^ K : c << 1;",
]


def checksum(type_, step):
    step = f"for (i64 k = 0; k < 8; k++) {{ {step} }}"
    loop = f"for (i64 i = 0; i < n; i++) {{ c ^= ({type_})s[i]; {step} }}"
    source = f"{type_} f(u8 s[], i64 n, {type_} c) {{ {loop} return c; }}"
    return naive.ops_of(naive.translate(PRELUDE + source))


def longest_wait(function):
    depths = {}
    for inst in max((block.insts for block in function.blocks), key=len):
        depths[inst.dst] = 1 + max(depths.get(each, 0) for each in (inst.a, inst.b, inst.c, inst.d))
        depths.pop(inst.dst if inst.dst.id < 0 else None, None)
    return max(depths.values())


@pytest.mark.parametrize("step", STEPS[:3])
def test_the_steps_of_a_crc_run_side_by_side(step):
    ops = checksum("u32", step.replace("K", "0xedb88320U"))
    assert longest_wait(optimised(ops)) < 12
    assert ~cnp.compile(ops)(b"copy and patch", 14, -1) % 2**32 == zlib.crc32(b"copy and patch")


@pytest.mark.parametrize("type_", ["i32", "u32", "i64", "u64"])
def test_chains_that_are_linear_or_nearly_so_keep_their_results(type_):
    rng, width = random.Random(type_), int(type_[1:])
    for step in STEPS:
        step = step.replace("K", f"({type_}){rng.getrandbits(width - 1)}L")
        step = step.replace("B", f"({type_}){1 << rng.randrange(7, width - 1)}L")
        starts = [rng.getrandbits(width) - 2 ** (width - 1) for _ in range(3)]
        assert_unchanged(checksum(type_, step), *[[rng.randbytes(6), 6, c] for c in starts])
