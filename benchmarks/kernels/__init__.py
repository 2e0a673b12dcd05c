"""The kernels and their inputs. A new one is NAME.c, ending with a function NAME, and a row."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from benchmarks import naive

PRELUDE = Path(__file__).with_name("prelude.h").read_text()


def integers(count, high, dtype=np.int64, low=0):
    return np.random.default_rng([count, high]).integers(low, high, count, dtype)


def floats(count, dtype=np.float64):
    return np.random.default_rng(count).random(count, dtype)


def zeros(count, dtype=np.int64):
    return np.zeros(count, dtype)


def text(length):
    vocabulary = np.array([b"the ", b"stencil ", b"of ", b"1984 ", b"patched,\n", b"7 ", b"holes "])
    return np.frombuffer(b"".join(vocabulary[integers(length // 2, 7)])[:length], np.uint8)


def walls(width):
    inner = integers((width - 2) ** 2, 5).reshape(width - 2, -1) == 0
    return np.pad(inner, 1, constant_values=True).astype(np.uint8).ravel()


def countdown_code():
    """Bytecode for `do { sum = (sum * 31 + n ^ 85) & 0xffff } while (--n); return sum`."""
    push, load, store, add, sub, mul, and_, xor, jump_if, halt = range(10)
    code = [load, 1, push, 31, mul, 0, load, 0, add, 0, push, 85, xor, 0, push, 0xFFFF, and_, 0]
    code += [store, 1, load, 0, push, 1, sub, 0, store, 0, load, 0, jump_if, 0, load, 1, halt, 0]
    return np.array(code, np.int32)


u8, u32, u64, i32, f32 = np.uint8, np.uint32, np.uint64, np.int32, np.float32
# Each is sized to take clang -O2 about 10 ms.
INPUTS = {
    "fib": lambda: [35],
    "sieve": lambda: [zeros(5_000_000, u8), 5_000_000],
    "matmul": lambda: [floats(90_000), floats(90_001), floats(90_002), 300],
    "mandelbrot": lambda: [300, 200],
    "collatz": lambda: [100_000],
    "nbody": lambda: [floats(35), 5, 200_000, 0.001],
    "quicksort": lambda: [integers(150_000, 10**9), 0, 149_999],
    "heapsort": lambda: [floats(150_000), 150_000],
    "hashtable": lambda: [zeros(2**15, u64), zeros(2**15, u32), 2**15 - 1, 1_000_000],
    "crc32": lambda: [text(5_000_000), zeros(256, u32), 5_000_000],
    "sha256": lambda: [*(integers(n, 2**32, u32) for n in (960_000, 64, 64, 8)), 60_000],
    "levenshtein": lambda: [integers(2500, 4, u8), integers(2501, 4, u8), zeros(2501), 2500],
    "knapsack": lambda: [
        integers(1000, 300, i32, low=1),
        integers(1000, 900, i32),
        zeros(20_001, i32),
        1000,
        20_000,
    ],
    "chase": lambda: [zeros(16_000), floats(8000).argsort(), 8000, 3_000_000],
    "tree": lambda: [integers(30_000, 10**9), zeros(60_000, i32), 30_000, 40],
    "words": lambda: [text(4_000_000), 4_000_000],
    "base64": lambda: [integers(18_000_000, 256, u8), text(64), zeros(24_000_000, u8), 18_000_000],
    "bytecode": lambda: [countdown_code(), np.array([500_000, 0, 0, 0, 0, 0]), 1],
    "queens": lambda: [2**12 - 1, 0, 0, 0],
    "fannkuch": lambda: [zeros(9), zeros(9), zeros(9), 9],
    "bisect": lambda: [np.sort(integers(10_000, 10**6)), 10_000, integers(300_000, 10**6), 300_000],
    "maze": lambda: [walls(1000), zeros(10**6, i32), zeros(10**6, i32), 1000],
    "digits": lambda: [400_000],
    "heat": lambda: [floats(14_400), floats(14_401), 120, 1000],
    "saxpy": lambda: [floats(3000, f32), floats(3001, f32), 0.5, 3000, 30_000],
    "spectral": lambda: [floats(500), floats(500), 500, 20],
    "lorenz": lambda: [10.0, 28.0, 8 / 3, 0.1, 0.001, 400_000],
    "descent": lambda: [integers(2000, 100), 2000, 40_000],
    "sparse": lambda: [
        integers(2001, 7, low=1).cumsum(dtype=i32),
        integers(14_000, 2000, i32),
        *(floats(n) for n in (14_000, 2000, 2000)),
        2000,
        4000,
    ],
    "insertion": lambda: [integers(12_000, 10**9, i32), 12_000],
    "mergesort": lambda: [integers(250_000, 10**9), zeros(250_000), 0, 250_000],
    "floyd": lambda: [integers(78_400, 1000, i32), 280],
    "life": lambda: [integers(10_000, 2, u8), zeros(10_000, u8), 100, 400],
    "bitwise": lambda: [text(5_000_000), 5_000_000],
    "subsequence": lambda: [
        integers(2000, 4, u8),
        integers(2001, 4, u8),
        zeros(2001**2, i32),
        2000,
    ],
    "chacha": lambda: [integers(16, 2**32, u32), 3_000_000],
}


@dataclass
class Kernel:
    """One program, in C and as ops."""

    name: str

    @cached_property
    def source(self):
        return PRELUDE + Path(__file__).with_name(f"{self.name}.c").read_text()

    @cached_property
    def functions(self):
        return naive.translate(self.source)

    @cached_property
    def ops(self):
        return naive.ops_of(self.functions)

    @cached_property
    def _inputs(self):
        return INPUTS[self.name]()

    def arguments(self):
        """Fresh ones each time, since a kernel may write its arrays."""
        return [each.copy() if isinstance(each, np.ndarray) else each for each in self._inputs]


KERNELS = {name: Kernel(name) for name in INPUTS}
