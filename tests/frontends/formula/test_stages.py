"""An optimised kernel, which works in stages, gives the bits of the first."""

import random
from contextlib import suppress

import numpy as np
import pytest

import cnp
from cnp.frontends.formula import formula as formulas
from cnp.frontends.formula import precision
from cnp.frontends.formula.stages import Stages
from cnp.frontends.formula.vocabulary import FUNCTIONS
from tests.frontends.formula.test_elementary import samples, specials

SHAPES = [
    *["({} + {})", "({} * {})", "({} / {})", "({} ** {})", "({} % {})", "({} < {})"],
    *["where({} > 1, {}, {})", "atan2({}, {})", "max({}, {})"],
    *[f"{name}({{}})" for name in "exp log sin tan tanh cbrt log1p asin erf lgamma".split()],
]


@pytest.fixture(autouse=True, params=["ymm", "zmm"])
def registers(request, monkeypatch):
    """Kernels take vectors of 32 bytes, and then those of 64."""
    if request.param == "ymm":
        monkeypatch.setattr(precision, "has_avx512", lambda: False)
    elif not precision.has_avx512():
        pytest.skip("the CPU has no AVX-512")
    return request.param


def random_texts(rng, names, count):
    texts = [*names, "2.5"]
    for _ in range(count):
        shape = rng.choice(SHAPES)
        short = [text for text in texts if len(text) < 200]
        texts.append(shape.format(*rng.choices(short, k=3)))
    return texts


def optimised(monkeypatch, names, texts):
    with monkeypatch.context() as patch:
        patch.setattr(formulas, "_ELEMENTS_BEFORE_OPTIMISING", 0)
        patch.setattr(formulas, "_LARGEST_OPTIMISED", 1 << 30)
        return cnp.lambdify(names, texts)


@pytest.mark.parametrize("seed", range(24))
def test_random_formulas_give_the_same_bits_once_optimised(seed, monkeypatch):
    rng, dtype = random.Random(seed), "df"[seed % 2]
    names = [f"x{n}" for n in range(rng.choice([1, 2, 3, 14]))]
    texts = random_texts(rng, names, rng.choice([1, 4, 30]))[-rng.choice([1, 2, 40]) :]
    plain, hot = cnp.lambdify(names, texts), optimised(monkeypatch, names, texts)
    numbers = np.random.default_rng(seed).normal(0, 3, (len(names), 1400)).astype(dtype)
    numbers[:, ::37] *= 1e30
    for part in np.s_[:], np.s_[:3], np.s_[::2], np.s_[:257]:
        assert np.array_equal(hot(*numbers[:, part]), plain(*numbers[:, part]), equal_nan=True)
    assert "stage 0" in hot.disassemble() and "stage 0" not in plain.disassemble()


@pytest.mark.parametrize("dtype", "df")
def test_every_function_gives_the_same_bits_once_optimised(dtype, monkeypatch):
    texts = []
    for name in sorted(FUNCTIONS - {"and", "or", "not"}):
        for operands in "x", "x, y", "x, y, -x":
            with suppress(cnp.CompileError):
                cnp.lambdify("x y", f"{name}({operands})")
                texts.append(f"{name}({operands})")
    x, y = (np.concatenate([samples(dtype, seed, 20), specials(dtype)]) for seed in (0, 1))
    assert len(texts) > 70
    hot = optimised(monkeypatch, "x y", texts)(x, y)
    first = [cnp.lambdify("x y", text)(x, y) for text in texts]
    monkeypatch.setattr(precision, "has_avx512", lambda: False)
    for text, *results in zip(texts, hot, first, cnp.lambdify("x y", texts)(x, y), strict=True):
        assert len({repr(result.tolist()) for result in results}) == 1, text


@pytest.mark.parametrize("dtype", "df")
def test_an_optimised_kernel_takes_any_length_and_shape(dtype, monkeypatch):
    formula = optimised(monkeypatch, "x y", ["x / y", "x < y"])
    x, y = np.random.default_rng(0).uniform(0, 3, (2, 15_000)).astype(dtype)
    for length in 5000, 500, *range(40):
        others = [(9 * x[:length]).astype(letter) for letter in "fli?hB"]
        for a in *[x[::step][:length] for step in (1, -1, 2, -3)], x[:3, None], x[0], *others:
            b = y[:length]
            assert all(map(np.array_equal, formula(a, b), (a / b, a < b)))


@pytest.mark.parametrize("dtype", "df")
def test_a_long_result_may_start_anywhere(dtype, monkeypatch):
    formula = optimised(monkeypatch, "x k", "x / k")
    x = np.arange(5000, dtype=dtype)
    for start in range(17):
        out = np.zeros(5020, dtype)
        formula(x, 3, out=out[start:][:5000])
        assert np.array_equal(out, np.pad(x / 3, (start, 20 - start)))


def test_constants_keep_every_lane_across_polls(registers, monkeypatch):
    formula = optimised(monkeypatch, "x", "(3*x + 7) / 2")
    assert np.all(formula(np.ones(4_000_000)) == 5)
    assert ("zmm" in formula.disassemble()) == (registers == "zmm")


def test_results_may_take_the_place_of_arguments_that_a_late_stage_reads(monkeypatch):
    texts = ["y", "x**y * sin(x) + y"]
    both = np.random.default_rng(0).normal(0, 3, (2, 999)).round()
    expected = cnp.lambdify("x y", texts)(*both)
    optimised(monkeypatch, "x y", texts)(*both, out=both)
    assert np.array_equal(both, expected, equal_nan=True)


def test_neither_short_calls_nor_a_large_formula_are_optimised(monkeypatch):
    short = optimised(monkeypatch, "x", "sin(x)")
    short(1.0), short(np.ones(9))
    monkeypatch.setattr(formulas, "_ELEMENTS_BEFORE_OPTIMISING", 0)
    large = cnp.lambdify("x", "+".join(f"sin(x + {n})" for n in range(100)))
    large(np.ones(999))
    assert "stage 0" not in short.disassemble() + large.disassemble()


def test_a_chain_of_any_length_needs_two_buffers():
    steps = [("sqrt", f"n{place + 1}", f"n{place}") for place in range(1000)]
    stages = Stages(steps, {"n0"}, ["n1000"], 32)
    assert len(stages.parts) > 50 and stages.buffer_count == 2
    assert [step for part in stages.parts for step in part] == steps
