"""Reading formulas from SymPy."""

import math
import pickle

import numpy as np
import pytest
import sympy as sp
from scipy.integrate import solve_ivp

import cnp

x, y = sp.symbols("x y", real=True)


@pytest.mark.parametrize(
    "expression",
    [
        x / y - 3 * x / 7 + sp.Rational(1, 3) + sp.pi * sp.E,
        1 / sp.sqrt(x**2 + y**2) + y ** sp.Rational(3, 2) + y**x + 2**x + y**-3,
        sp.exp(-x) * sp.log(y) + sp.log(y, 3, evaluate=False) + sp.sin(x) * sp.cos(y) / sp.tan(y),
        sp.cot(y) + sp.sec(x) + sp.coth(y) + sp.sech(x) + sp.atan2(x, y) + sp.asinh(x),
        sp.Abs(x) + sp.sign(x) + sp.floor(x) + sp.ceiling(x) + sp.Mod(x, y),
        sp.Max(x, y, 1) - sp.Min(x, y) + sp.Heaviside(x) + sp.erf(x) + sp.gamma(y) + sp.loggamma(y),
        sp.Piecewise(
            (0, x < -1), (x**2, (x < 1) & (y >= 1)), (y, sp.Eq(x, 2) | (y < 1)), (1, True)
        ),
        sp.Integer(4),
        sp.sinc(x) + sp.frac(x) + sp.factorial(y) + sp.acot(-x) + sp.asec(y + 1) + sp.acsc(y + 1),
        sp.acoth(y + 1) + sp.asech(y / 4) + sp.acsch(y),
    ],
    ids=range(10),
)
def test_an_expression_has_sympys_value(expression):
    formula = cnp.lambdify([x, y], expression)
    for a, b in (-1.5, 0.7), (0, 2), (0.25, 1.5), (2, 3):
        assert formula(a, b) == pytest.approx(float(expression.subs({x: a, y: b})), rel=1e-14)


def test_a_quotient_is_rounded_once():
    a, b = np.random.default_rng(0).uniform(1, 9, (2, 100))
    assert np.array_equal(cnp.lambdify([x, y], x / y)(a, b), a / b)


def test_a_piecewise_is_nan_where_no_piece_applies_and_hides_other_pieces():
    formula = cnp.lambdify(x, sp.Piecewise((sp.sqrt(x), x > 0), (1, x < -1)))
    assert repr(formula([4, -2, -0.5]).tolist()) == "[2.0, 1.0, nan]"


def test_relations_give_bools():
    assert cnp.lambdify([x, y], [x < y, sp.Not((x > 0) & (y > 0)), sp.true])(1, 2) == (
        True,
        False,
        True,
    )


def test_symbols_match_by_name_and_dummies_by_identity():
    assert cnp.lambdify(["y", "x"], [x - y, "x + y"])(1, 3) == (2, 4)
    first, second = sp.Dummy("d"), sp.Dummy("d")
    assert cnp.lambdify([first, second], first - second)(3, 1) == 2


def test_an_argument_may_be_any_expression():
    t = sp.Symbol("t")
    angle, item = sp.Function("angle")(t), sp.IndexedBase("a")[0]
    state = sp.Matrix([angle, angle.diff(t)])
    formula = cnp.lambdify([t, state, item], sp.Matrix([state[1], -item * sp.sin(angle) + t]))
    assert pickle.loads(pickle.dumps(formula))(1, [math.pi / 2, 5], 3) == (5, -2)


def test_a_matrix_gives_rows_that_serve_as_a_jacobian():
    t, rates = sp.Symbol("t"), sp.Matrix([y, 50 * (1 - x**2) * y - x])
    model, jacobian = (cnp.lambdify([t, [x, y]], each) for each in (rates, rates.jacobian([x, y])))
    assert jacobian(0, [2, 1]) == ((0, 1), (-201, -150))
    assert solve_ivp(model, (0, 1), [2, 0], "Radau", jac=jacobian).success
    assert cnp.lambdify("x", ["x", ["1", "-x"]])(3) == (3, (1, -3))


def test_a_deep_or_much_shared_expression_is_read_once_without_recursion():
    expression = x
    for _ in range(1500):
        expression = sp.Add(expression, expression, evaluate=False)
        expression = sp.Mul(expression, sp.S.Half, evaluate=False)
    assert cnp.lambdify(x, expression)(3) == 3


@pytest.mark.parametrize(
    "expression, cause",
    [
        (x + sp.Symbol("xx"), 'unknown name "xx"; did you mean "x"'),
        (sp.besselj(1, x), 'unknown function "besselj"'),
        (sp.Function("sin")(x), "undefined function"),
        (sp.I * x, 'at "I": this is not a real number'),
        (sp.Integral(x, x), "in Integral.*call .doit"),
    ],
)
def test_what_cannot_be_compiled_is_named(expression, cause):
    with pytest.raises(cnp.CompileError, match=cause):
        cnp.lambdify(x, expression)


def test_sympys_numbers_are_arguments_too():
    assert cnp.lambdify([x, y], x * y)(sp.pi, sp.Rational(1, 2)) == math.pi / 2
    assert cnp.lambdify([x, y], x * y)([2, 4], sp.Rational(1, 2)).tolist() == [1, 2]


def test_indexed_items_are_listed_as_arguments():
    a = sp.IndexedBase("a")
    with pytest.raises(cnp.CompileError, match="list each item"):
        cnp.lambdify([a], a[0] - a[1])
    assert cnp.lambdify([[a[0], a[1]]], a[0] - a[1])([3, 1]) == 2


def test_a_symbol_is_real_whatever_sympy_assumes():
    w = sp.Symbol("w")
    parts = cnp.lambdify([w], [sp.real_root(w, 3), sp.arg(w), sp.Poly(w**2 + 1, w)])
    assert parts(-8) == pytest.approx((-2, np.pi, 65))
