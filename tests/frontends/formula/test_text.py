"""Reading formulas from text."""

import math
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cnp


@pytest.mark.parametrize(
    "text",
    """
    x - y - 1; x / y / 3; 2 ** x ** 2; -x ** 2; 2 ** -x * 3; - - x; +x; x - -y; (x + y) * (x - y)
    x % y; -x % y; x // y; -x // y * 2; 1_000.5e-3 + .5 + 5. + 1E+2 + 0x1f + 0b11 + 0o17 + x
    x < y; x < y < 3; 0 < x <= y < 2 != 1; x == y; not x > y; not x; x > 1 and y > 1 or x < 0
    x and y; x or y; 0 or y; (x > 1) & (y > 1) | (x < 0); (x > 1) ^ (y > 1); (x > 1) * 3
    x if x > y else y; 1 if x < 0 else 2 if x < 2 else 3; (x if y else 0) + 1; True + x; False
    min(x, y, 1); max(x, y,); abs(x - y); x  # a comment; math.sqrt(y) * math.pi; 7 // 2; 2 ** 10
    """.replace("\n", ";")
    .replace(";    ;", ";")
    .strip("; ")
    .split(";"),
)
def test_text_means_what_it_means_in_python(text):
    formula = cnp.lambdify(["x", "y"], text)
    for x, y in (1.5, 2.0), (-3.0, 0.25), (0.0, 4.0), (2.0, 2.0):
        expected = eval(text.strip(), {"x": x, "y": y, "math": math})
        assert formula(x, y) == pytest.approx(expected, rel=1e-15)
        assert isinstance(formula(x, y), bool) == isinstance(expected, bool)


def random_text(rng, depth):
    if not depth or rng.random() < 0.1:
        return rng.choice(["x", "y", "x", "y", "0.5", "3.0"])
    a, b, c = (random_text(rng, depth - 1) for _ in range(3))
    sign = rng.choice("+ - * / % //".split())
    shapes = [f"{a} {sign} {b}", f"({a} {sign} {b})", f"-{a}", f"abs({a})", f"({a})**2"]
    return rng.choice([*shapes, *shapes[:2], f"where({a} < {b}, {c}, x)", f"sqrt({a})"])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_arithmetic_has_the_bits_of_numpys(dtype):
    rng = random.Random(1)
    edges = [0.0, -0.0, 1.0, -1.0, 0.5, -7.25, 3.0, 1e30, 1e-40, np.inf, -np.inf, np.nan]
    x, y = (grid.ravel() for grid in np.meshgrid(np.array(edges, dtype), np.array(edges, dtype)))
    # NumPy's functions would make a float64 of a literal, which would then set the precision.
    names = {"x": x, "y": y, "where": lambda *a: np.where(*a).astype(dtype)}
    names["sqrt"] = lambda a: np.sqrt(a) if np.ndim(a) else float(np.sqrt(a))
    for _ in range(60):
        text = f"x*0 + ({random_text(rng, 3)})"
        with np.errstate(all="ignore"):
            try:
                expected = eval(text, names)
            except ZeroDivisionError:
                continue
        assert repr(cnp.lambdify("x y", text)(x, y).tolist()) == repr(expected.tolist()), text


@pytest.mark.parametrize(
    "text, at, cause",
    [
        ("speed + sped", "sped", 'unknown name "sped"; did you mean "speed"?'),
        ("1 + sinn(speed)", "sinn", 'unknown function "sinn"; did you mean "sin"?'),
        ("1 + sin", "sin", "is a function"),
        ("1 + sin(1, 2)", "sin", '"sin" takes 1 argument, not 2'),
        ("1 + max()", "max", "takes 2 or more arguments, not 0"),
        ("speed ^ 2", "^", 'a power is written "**"'),
        ("speed > 1 & speed < 2", "&", "put each comparison in parentheses"),
        ("2 * (speed + 1", "(", "never closed"),
        ("speed + 1)", ")", 'has no "("'),
        ("(1 if speed)", "if", 'has no "else"'),
        ("1 else 2", "else", 'has no "if"'),
        ("1, 2", ",", "pass a list"),
        ("1 speed", "speed", "expected an operator"),
        ("1 + * 2", "*", "expected a value"),
        ("1 + 2speed", "2speed", "not a real number"),
        ("1 + 2j", "2j", "not a real number"),
        ("speed[0]", "[", "expected an operator"),
        ("__import__('os')", "__import__", "unknown function"),
        ("speed.real", "speed.real", "unknown name"),
    ],
)
def test_an_error_points_at_its_cause(text, at, cause):
    with pytest.raises(cnp.CompileError) as caught:
        cnp.lambdify(["speed"], text)
    assert cause in str(caught.value)
    assert caught.value.index == text.index(at)
    assert str(caught.value).endswith(f"\n    {text}\n    {' ' * text.index(at)}^")


def test_an_error_names_the_expression_and_line_and_stays_short():
    with pytest.raises(cnp.CompileError, match="^expression 1, line 2, column 4001: ") as caught:
        cnp.lambdify("x", ["x", "x +\n" + "x + " * 1000 + "y\x1b" + " + x" * 1000])
    assert len(str(caught.value)) < 300 and "\x1b" not in str(caught.value)


@pytest.mark.parametrize("text", ["", "  ", "x +", "sin(", "x if x else"])
def test_an_unfinished_formula_is_refused(text):
    with pytest.raises(cnp.CompileError, match="ends where a value is expected"):
        cnp.lambdify("x", text)


TOKENS = "x 1 2.5 ( ) , + - ** < & ~ not and if else sin max where . e # é ² \n".split(" ")


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.one_of(st.text(max_size=12), st.lists(st.sampled_from(TOKENS), max_size=9).map(" ".join)))
def test_any_text_compiles_or_is_a_compile_error(text):
    try:
        formula = cnp.lambdify("x", text)
    except cnp.CompileError as error:
        assert 0 <= error.index <= len(text)
    else:
        assert isinstance(formula(0.5), float | bool)


def test_arguments_hide_constants_and_may_be_any_identifier():
    assert (
        cnp.lambdify(["e", "θ", "gamma", "out"], "e + θ*gamma + out + pi")(1, 2, 3, 4)
        == 11 + math.pi
    )


def test_depth_and_length_need_no_recursion():
    assert cnp.lambdify("x", "(" * 20_000 + "x" + ")" * 20_000)(3.0) == 3.0
    assert cnp.lambdify("x", "1 + (" * 5_000 + "x" + ")" * 5_000)(3.0) == 5_003.0
    assert cnp.lambdify("x", " + ".join(["x"] * 10_000))(0.5) == 5_000.0


def test_a_shared_subexpression_is_computed_once():
    listing = cnp.lambdify("x y", ["sqrt(x + y) + 1", "2*sqrt(x + y)"]).disassemble()
    assert listing.count('("sqrt"') == 1


def test_the_two_zeros_are_different_literals():
    assert (
        repr(cnp.lambdify("x", ["x*0.0", "x*-0.0", "1/0", "1/-0.0"])(1)) == "(0.0, -0.0, inf, -inf)"
    )


@pytest.mark.parametrize(
    "text", "square(x) deg2rad(x) degrees(x) heaviside(x,y) fmin(x,y) fmax(x,y) fmax(1,2)+x".split()
)
def test_numpys_small_functions_have_its_values(text):
    y = np.array([0.0, -2.5, 3.0, np.inf, -np.inf, np.nan])
    expected = eval(text, vars(np), {"x": y[:, None], "y": y})
    got = cnp.lambdify("x y", text)(y[:, None], y)
    assert np.array_equal(got, np.broadcast_to(expected, got.shape), equal_nan=True)


def test_literals_are_worked_out_in_double_precision_whatever_the_arguments():
    formula = cnp.lambdify("x", "x * (10**15 % 7) * (cosh(100) / sinh(100))")
    assert formula(np.ones(1, np.float32)).tolist() == [10**15 % 7]


def test_a_backslash_joins_lines():
    assert cnp.lambdify("x", "x \\\n + 1")(2) == 3
