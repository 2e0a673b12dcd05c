"""Calling a formula: NumPy's rules, threads, pickles and SciPy."""

import copy
import gc
import inspect
import math
import pickle
import subprocess
import sys
import threading
import time
import tracemalloc
import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes
from scipy import integrate, optimize

import cnp
from cnp.frontends.formula.threads import share

LARGE = 1_200_001


@pytest.fixture(scope="module")
def formula():
    return cnp.lambdify(["x", "y"], "x*y - 2/(y + 1)")


def plainly(x, y):
    return x * y - 2 / (y + 1)


def numbers(*shape, dtype=np.float64):
    return np.random.default_rng(shape).uniform(1, 9, shape).astype(dtype)


def assert_same(got, expected):
    assert type(got) is type(expected)
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    assert np.array_equal(got, expected)


def test_python_numbers_give_a_python_number(formula):
    for x in 3, 3.0, np.float64(3), np.int8(3), np.array(3.0):
        assert repr(formula(x, True)) == "2.0"
    assert formula(1 << 70, 1) == 2.0**70
    assert cnp.lambdify([], "1 + 2")() == 3.0
    assert repr(cnp.lambdify("x", ["x > 1", "x"])(2)) == "(True, 2.0)"


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_every_length_and_stride_gives_numpys_result(formula, dtype):
    x, y = numbers(9000, dtype=dtype), numbers(9001, dtype=dtype)
    for length in *range(20), 231, 232, 233, 465, 945, 2999:
        for a in (
            x[1 : 1 + length],
            x[::3][:length],
            x[::-1][:length],
            np.broadcast_to(x[0], length),
        ):
            assert_same(formula(a, y[:length]), plainly(a, y[:length]))
            assert_same(formula(a, 2.5), plainly(a, 2.5))


def laid_out(array, layout):
    """The same elements, somewhere else in memory."""
    if layout == "spaced":
        return np.repeat(array[..., None], 2, -1)[..., 0]
    return np.flip(np.flip(array).copy()) if layout == "backwards" else array.copy(layout)


@settings(derandomize=True, max_examples=400, deadline=None)
@given(
    mutually_broadcastable_shapes(num_shapes=2, max_dims=5, min_side=0, max_side=11),
    st.lists(st.sampled_from(["C", "C", "F", "spaced", "backwards"]), min_size=2, max_size=2),
    st.sampled_from("dd dd ff ff df ld id hd Bd ?d lf if hf Bf Hd ll".split()),
)
def test_any_shapes_layouts_and_dtypes_broadcast(formula, shapes, layouts, dtypes):
    x, y = (
        laid_out(numbers(*shape, 1, dtype=dtype)[..., 0], layout)
        for shape, layout, dtype in zip(shapes.input_shapes, layouts, dtypes, strict=True)
    )
    working = np.result_type(x, y, 1.0)
    expected = np.asarray(plainly(x.astype(working), y.astype(working)))
    for _ in range(2):
        assert_same(np.asarray(formula(x, y)), expected)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_common_broadcasts_stay_out_of_python(dtype, monkeypatch):
    formula, x = cnp.lambdify("x y", "x*y - 2/(y + 1)"), numbers(7, 30, 19, dtype=dtype)
    formula(x, x)
    monkeypatch.setattr(type(formula), "_evaluate", None)
    pairs = [(x, x[0]), (x[:, :1], x[0, :, 1:2]), (x.T, x.T), (x[..., 1:-1], x[0, 0, 0, ...])]
    for a, b in pairs + [(x.astype(int), x[0])] * (dtype is np.float64):
        got, expected = formula(a, b), plainly(a, b)
        assert_same(got, expected)
        assert got.strides == expected.strides


def test_shapes_that_do_not_broadcast_are_refused(formula):
    for x, y in (numbers(3), numbers(4)), (numbers(2, 3), numbers(3, 2)):
        with pytest.raises(ValueError, match="could not be broadcast"):
            formula(x, y)


def test_a_constant_takes_the_shape_of_the_arguments():
    assert_same(cnp.lambdify("x", "2")(numbers(2, 3)), np.full((2, 3), 2.0))


@pytest.mark.parametrize(
    "first, second, result",
    [
        ("f4", 2.5, "f4"),
        ("f4", 2, "f4"),
        ("f4", np.float32(2.5), "f4"),
        ("f8", np.float32(3), "f8"),
        ("f4", np.float64(2), "f8"),
        ("f4", np.ones(5), "f8"),
        ("f4", np.int16(2), "f4"),
        ("f2", 2.5, "f2"),
        ("i4", 2, "f8"),
        ("?", 2.5, "f8"),
        (">f8", 2.5, "f8"),
    ],
)
def test_the_precision_follows_numpys_promotion(formula, first, second, result):
    x = numbers(5, dtype=first)
    for _ in range(2):
        got = formula(x, second)
        assert got.dtype == result
        np.testing.assert_allclose(got, plainly(x.astype(float), second), 2 * np.finfo(result).eps)


def test_lists_unaligned_arrays_and_masks(formula):
    assert_same(formula([1, 2], [[1], [3]]), plainly(np.array([1, 2]), np.array([[1], [3]])))
    packed = np.zeros(9, [("flag", "u1"), ("x", "f8")])
    packed["x"] = numbers(9)
    assert_same(formula(packed["x"], 2), plainly(packed["x"], 2))
    masked = formula(np.ma.masked_less([1.0, 5.0], 2), [[1], [1]])
    assert masked.tolist() == [[None, 4.0], [None, 4.0]]


@pytest.mark.parametrize("bad", ["1", None, 1j, np.ones(2, complex), np.ones(2, np.longdouble)])
def test_what_is_not_real_is_refused_by_name(formula, bad):
    with pytest.raises(TypeError, match="argument 'y' must hold real numbers"):
        formula(1.0, bad)


def test_arguments_bind_by_name_too(formula):
    assert formula(y=1, x=3) == formula(3, y=1) == 2.0
    assert str(inspect.signature(formula)) == "(x, y, *, out=None)"
    with pytest.raises(TypeError, match="takes 2 arguments, not 3"):
        formula(1, 2, 3)
    with pytest.raises(TypeError, match='unknown argument "otu"; did you mean "out"'):
        formula(1, 2, otu=3)
    with pytest.raises(TypeError, match="given twice"):
        formula(1, x=2)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_comparison_gives_bools(dtype):
    less = cnp.lambdify("x y", "x < y")
    for length in 0, 3, 8, 21, 1003:
        x, y = numbers(length, dtype=dtype), numbers(length + 1, dtype=dtype)[1:]
        assert_same(less(x, y), x < y)
        room = np.ones(length + 9, bool)
        less(x[::-1], 5, out=room[:length])
        assert np.array_equal(room, [*(x[::-1] < 5), *[True] * 9])


def test_out_is_filled_and_returned(formula):
    x, y = numbers(21), numbers(22)[1:]
    for out in np.empty(21), np.empty(42)[::2], np.empty(21, np.float32), np.empty((2, 21)):
        assert formula(x, y, out=out) is out
        assert np.array_equal(out, np.broadcast_to(plainly(x, y), out.shape).astype(out.dtype))
    assert formula(3, 1, out=np.empty(2)).tolist() == [2.0, 2.0]
    assert cnp.lambdify([], "7")(out=np.empty(2)).tolist() == [7.0, 7.0]


@pytest.mark.parametrize("part", [np.s_[:50], np.s_[1:51], np.s_[5:55], np.s_[::2], np.s_[49::-1]])
def test_out_may_overlap_an_argument(formula, part):
    for source, target in (part, np.s_[:50]), (np.s_[:50], part):
        memory = numbers(100)
        expected = plainly(memory[source], 2.0)
        assert_same(formula(memory[source], 2.0, out=memory[target]), expected)


def test_a_wrong_out_is_refused_and_left_alone(formula):
    frozen = np.zeros(4)
    frozen.flags.writeable = False
    wrong = [(frozen, ValueError), (np.zeros(3), ValueError), (np.zeros(4, int), TypeError)]
    for out, error in *wrong, ([0.0] * 4, TypeError), ((np.zeros(4),) * 2, ValueError):
        with pytest.raises(error):
            formula(numbers(4), 1, out=out)
        assert not np.any(out)


def test_several_results_come_as_a_tuple_and_may_swap_in_place():
    swap, x, y = cnp.lambdify("x y", ["y", "x"]), numbers(30), numbers(31)[1:]
    both = np.array([x, y])
    assert np.array_equal(swap(x, y), [y, x]) and isinstance(swap(x, y), tuple)
    swap(*both, out=both)
    assert np.array_equal(both, [y, x])


def test_hundreds_of_arguments_and_results():
    names = [f"x{n}" for n in range(300)]
    differences = cnp.lambdify(
        names, [f"{a} - {b}" for a, b in zip(names[1:], names, strict=False)]
    )
    x = numbers(300, 19)
    for args in x, x.T.copy().T, x[:, 0], x.tolist():
        assert np.array_equal(differences(*args), np.diff(args, axis=0))
    with pytest.raises(ValueError, match="at most 16,384"):
        cnp.lambdify("x", ["x"] * 20_000)


@pytest.mark.parametrize("threads", [1, 3])
def test_large_calls_are_the_same_on_any_number_of_threads(threads, monkeypatch):
    started, start = [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda self: (started.append(1), start(self)))
    formula = cnp.lambdify("x y", ["x*y - 2/(y + 1)", "x > y"], threads=threads)
    x, y = numbers(LARGE), numbers(LARGE, dtype=np.int32)
    single = x.astype(np.float32)
    for a, b in (
        (x, 2.5),
        (x[::-1], y),
        (x[:1200, None], y[:1001]),
        (x[::-1], x),
        (x[:1_200_000].reshape(50, 40, 600).T, y[:50]),
        *[(single, 2)] * 2,
    ):
        value, truth = formula(a, b)
        assert_same(value, plainly(a, b))
        assert_same(truth, a > b)
    expected = plainly(x[:-1], 2.5)
    formula(x[:-1], 2.5, out=(x[1:], None))
    assert_same(x[1:], expected)
    assert bool(started) == (threads > 1)


def test_a_failure_in_one_thread_waits_for_the_others_and_comes_out():
    running, done = threading.Barrier(2), []

    def run(start, stop):
        running.wait(10)
        if threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt
        time.sleep(0.05)
        done.append(start)

    with pytest.raises(KeyboardInterrupt):
        share(lambda: run, 1 << 30, 10, 2)
    assert len(done) == 1


def test_a_call_allocates_only_its_result(formula):
    x, y = numbers(LARGE), numbers(LARGE, dtype=np.int32)
    formula(x, y)
    tracemalloc.start()
    formula(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert x.nbytes <= peak < 1.2 * x.nbytes


def test_calls_leak_no_references(formula):
    x, pair = numbers(5), cnp.lambdify("x", ["x", "x > 1"])
    watched = x, x.dtype, np.dtype(bool), formula, pair

    def call():
        return formula(x, 1), formula(x, x, out=x.copy()), formula(x, [1]), pair(x), pair(2.0)

    call()
    before = list(map(sys.getrefcount, watched))
    for _ in range(50):
        results = call()
    made = [weakref.ref(each) for each in (*results[:3], *results[3])]
    del results
    assert list(map(sys.getrefcount, watched)) == before
    assert [each() for each in made] == [None] * 5


def test_a_formula_is_freed_without_the_collector():
    gc.disable()
    try:
        formula = cnp.lambdify("x", "sin(x)")
        formula([1.0])
        alive = weakref.ref(formula)
        del formula
        assert alive() is None
    finally:
        gc.enable()


def test_a_formula_pickles_and_copies(formula):
    model = cnp.lambdify(["t", ["x", "v"]], ["v", "-sin(x)"])
    for again in pickle.loads(pickle.dumps((formula, model))), copy.deepcopy((formula, model)):
        assert again[0](3, 1) == 2.0 and again[1](0, [0, 2]) == (2.0, -0.0)


def test_scalars_need_no_numpy_which_may_come_later():
    script = """if True:
        import sys, cnp
        f = cnp.lambdify("x", "exp(x) + x")
        assert f(0) == 1
        assert "numpy" not in sys.modules and "sympy" not in sys.modules
        assert f([0, 0]).tolist() == f(sys.modules["numpy"].zeros(2)).tolist() == [1, 1]
    """
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("backend", ["interp", "encoder"])
def test_the_other_backends_give_the_same_bits(backend):
    if backend == "encoder" and cnp.targets.host().name != "x86_64":
        pytest.skip("the encoder is for x86-64")
    texts, x = ["exp(x) / log(x)", "sin(x*1e20) < tanh(x)"], numbers(12)[::2]
    assert np.array_equal(cnp.lambdify("x", texts, backend=backend)(x), cnp.lambdify("x", texts)(x))


def test_scipy_takes_a_formula_directly():
    area, _ = integrate.quad(cnp.lambdify("x a", "exp(-a*x**2)"), -np.inf, np.inf, args=(1,))
    assert area == pytest.approx(math.sqrt(math.pi))
    spring = cnp.lambdify(["t", ["x", "v"], "k"], ["v", "-k*x"])
    for vectorized in False, True:
        path = integrate.solve_ivp(
            spring, (0, 1), [1, 0], args=(4,), vectorized=vectorized, rtol=1e-9
        )
        assert path.y[0, -1] == pytest.approx(math.cos(2), 1e-4)
    decay = integrate.solve_ivp(cnp.lambdify("t y", "-y"), (0, 1), [1, 2], rtol=1e-9)
    assert decay.y[:, -1] == pytest.approx([1 / math.e, 2 / math.e], 1e-4)
    model, x = cnp.lambdify("x a b", "a*exp(-b*x)"), np.linspace(0, 2, 20)
    assert optimize.curve_fit(model, x, model(x, 3, 0.5))[0] == pytest.approx([3, 0.5])


def test_a_sequence_of_the_wrong_length_is_refused():
    spring = cnp.lambdify(["t", ["x", "v"]], ["v", "-x"])
    with pytest.raises(ValueError, match=r"\(x, v\) must have 2 items, not 3"):
        spring(0, [1, 2, 3])
    with pytest.raises(TypeError, match="must be a sequence"):
        spring(0, 1.0)


@pytest.mark.parametrize(
    "args, keywords, error, cause",
    [
        (("x x", "x"), {}, ValueError, 'two arguments named "x"'),
        (([1], "1"), {}, TypeError, "a name or a SymPy symbol"),
        (({"x", "y"}, "x - y"), {}, TypeError, "a name or a SymPy symbol"),
        (("x", []), {}, ValueError, "no expression"),
        (("x", None), {}, TypeError, "an expression is text"),
        (("x", "x"), {"threads": 0}, ValueError, "positive integer"),
        (("x", "x"), {"backend": "stensil"}, ValueError, 'did you mean "stencil"'),
    ],
)
def test_wrong_arguments_to_lambdify(args, keywords, error, cause):
    with pytest.raises(error, match=cause):
        cnp.lambdify(*args, **keywords)


def test_an_unfit_out_is_named():
    formula = cnp.lambdify("x", "x / 2")
    with pytest.raises(TypeError, match="out must hold floats, not int64"):
        formula(np.ones(3), out=np.zeros(3, np.int64))
    with pytest.raises(ValueError, match="out is read-only"):
        formula(np.ones(3), out=np.broadcast_to(0.0, 3))


@pytest.mark.parametrize("rows", [3, 3000])
def test_fortran_order_is_kept(rows):
    x = np.arange(rows * 4.0).reshape(4, rows).T
    result = cnp.lambdify("x", "x + 1")(x)
    assert result.flags.f_contiguous and np.array_equal(result, x + 1)


def test_a_masked_out_takes_the_masks_of_the_arguments(formula):
    x, out = np.ma.array([1.0, 2, 3], mask=[0, 1, 0]), np.ma.array(np.zeros(3), mask=[1, 0, 0])
    assert formula(x, 1, out=out) is out and out.tolist() == [0, None, 2]
    assert formula(x.data, 1, out=out).tolist() == [0, 1, 2]
