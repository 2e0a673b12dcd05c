"""NumPy's functions run for many turns at once, and give the bits that one at a time would."""

import mmap

import numpy as np
import pytest

from tests.frontends.jit.oracle import agree, define

UNARY = sorted(
    name
    for name, ufunc in vars(np).items()
    if isinstance(ufunc, np.ufunc) and "d->d" in ufunc.types and ufunc.__name__ == name
)
RANDOM = np.random.default_rng(5)


def is_batched(jitted):
    return any(op[0] == "label" and op[1].startswith("refill") for op in jitted.ops)


@pytest.mark.parametrize("name", UNARY)
def test_a_result_does_not_depend_on_its_neighbours(name):
    plain, jitted = define(f"""
    def f(a):
        for i in range(len(a)):
            a[i] = np.{name}(a[i])
    """)
    edges = [0.0, -0.0, 1.0, 5e-324, 709.9, -745.0, 1e300, np.inf, -np.inf, np.nan]
    numbers = [*RANDOM.normal(size=600) * 10.0 ** RANDOM.integers(-3, 4, 600), *edges * 3]
    assert agree(plain, jitted, RANDOM.permutation(numbers))


LOOPS = {
    "items": "for x in a: total += np.exp(-x)",
    "pairs": "for i, (x, y) in enumerate(zip(a, k)): total += np.log(1 + x * x + y) * i",
    "backwards": "for x in reversed(a): total += np.exp(x)",
    "steps": "for i in range(n - 1, -1, -3): total += np.exp(a[i])",
    "counter": "for i in range(n): total += np.exp(-0.01 * i)",
    "squares": "for i in range(n): total += np.exp(-((a[i] - 0.5) ** 2) / 2)",
    "neighbours": "for i in range(n): total += np.exp(a[i] - a[i - 1])",
    "gather": "for i in range(n): total += np.exp(a[k[i]])",
    "recurrence": "for i in range(1, n): a[i] = np.tanh(a[i - 1] + a[i])",
    "nested calls": "for i in range(n): total += np.log1p(np.exp(a[i]))",
    "past the end": "for i in range(n + 5): a[i] = np.exp(a[i])",
    "sometimes": "for x in a: total += np.log(x) if x > 0 else 0",
    "rows": "for i in range(n // 7):\n  for j in range(i): total += np.exp(a[i + j] - a[i])",
}


@pytest.mark.parametrize("loop", LOOPS)
def test_values_and_errors_are_those_of_the_loop_as_written(loop):
    plain, jitted = define(f"def f(a, k, n):\n total = 0.0\n {LOOPS[loop]}\n return total")
    for size in (0, 1, 2, 65, 300):
        a, k = RANDOM.normal(size=2 * size), RANDOM.integers(-size, size + 1, size)
        for array in (a[:size], a[::-2], a.astype("f4"), a.astype(">f8")):
            agree(plain, jitted, array, k, size)
    assert is_batched(jitted)


def test_an_index_that_no_turn_uses_is_not_followed():
    plain, jitted = define("""
    def f(a, k):
        total = 0.0
        for i in range(len(k)):
            if k[i] < len(a):
                total += np.exp(a[k[i]])
        return total
    """)
    k = np.array([*range(100), 2**44] * 3)
    assert agree(plain, jitted, RANDOM.normal(size=100), k) and is_batched(jitted)


def test_an_array_that_has_been_freed_is_not_read():
    plain, jitted = define(f"""
    def f(n):
        a = np.ones({64 * mmap.PAGESIZE})
        for i in range(n):
            x = a[i]
            if i == n - 1:
                del a
                return np.zeros(1)[0] + np.exp(x)
    """)
    assert agree(plain, jitted, 9) and not is_batched(jitted)
