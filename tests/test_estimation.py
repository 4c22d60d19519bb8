"""The estimator's parts, against SymPy, dense algebra and finite differences."""

import numpy as np
import pytest
import sympy as sp
from scipy.stats import multivariate_normal

from benchmarks.lab_systems import LabSystem
from nonholo.components.component import Names
from nonholo.components.recipe import Recipe
from nonholo.components.terms import Factor, Monomial, Term, constraint_term, lagrangian_term
from nonholo.estimation import quantities
from nonholo.estimation.banded import Group, Solution
from nonholo.estimation.quantities import At, States
from nonholo.estimation.residuals import Defect, Slip
from nonholo.estimation.splines import SplineSpace
from tests.test_export import formula

X, Y = Factor("q", 0), Factor("q", 1)
SIN, COS = Factor("sin", 2), Factor("cos", 2)
AHEAD = Monomial((COS,), (0,)), Monomial((SIN,), (1,))
APART = Monomial((), (0,)), Monomial((), (1,), -1)
# Every role and kind of factor, and each written out again by hand for SymPy.
VALUES = {
    lagrangian_term((), 0, 0): 0.5,
    lagrangian_term((X, X), 1, 1): 0.7,
    lagrangian_term((), 2, 2): 0.9,
    lagrangian_term((Factor("cos", 0, 2, -1),), 0, 2): 0.2,
    lagrangian_term((Y,), 0): 0.3,
    lagrangian_term((Factor("inverse", 0),)): 2.0,
    lagrangian_term((X, Y, Factor("sin", 1, 2, 1))): -1.1,
    constraint_term(0, (), 2): 1.0,
    constraint_term(0, (Y, SIN), 0): -0.6,
    constraint_term(0, (X,)): 0.4,
    Term("input", (Monomial((COS,), (1,)),), 1): 1.5,
    Term("viscous", AHEAD): 0.25,
    Term("quadratic", APART): 0.35,
    Term("dry", (Monomial((), (2,)),), creep=0.5): 0.15,
}
NAMES = Names(("x", "y", "a"), (), ("first", "second"))
RECIPE, COEFFICIENTS = Recipe(NAMES, values=VALUES), np.array([*VALUES.values()])
ROLLING, RUBBING = "0.25*(cos(a)*x_dot + sin(a)*y_dot)", "0.35*(x_dot - y_dot)*abs(x_dot - y_dot)"
TRUTH = LabSystem(
    "x y a",
    "0.5*x_dot**2 + 0.7*x**2*y_dot**2 + 0.9*a_dot**2 + 0.2*cos(x - a)*x_dot*a_dot + 0.3*y*x_dot"
    " + 2/x - 1.1*x*y*sin(y + a)",
    [1] * 6,
    constraints=("a_dot - 0.6*y*sin(a)*x_dot + 0.4*x",),
    forces={
        "x": f"-cos(a)*{ROLLING} - {RUBBING}",
        "y": f"-sin(a)*{ROLLING} + {RUBBING} + 1.5*cos(a)*second",
        "a": "-0.15*tanh(a_dot/0.5)",
    },
    inputs="first second",
)
SCALE = np.array([1.0, 2.0, 0.5])


@pytest.fixture(scope="module")
def states():
    """q, q̇ on the constraint, the true q̈, and u."""
    random = np.random.default_rng(0)
    q, qdot, u = random.uniform(0.5, 2, (20, 3)), *np.split(random.normal(size=(20, 5)), [3], 1)
    qdot[:, 2] = 0.6 * q[:, 1] * np.sin(q[:, 2]) * qdot[:, 0] - 0.4 * q[:, 0]
    return q, qdot, TRUTH._acceleration(q, qdot, u), u


def by_differences(function, x, step=1e-6):
    """(states, rows, entries of x)"""
    steps = step * np.eye(x.shape[-1])
    return np.stack([(function(x + h) - function(x - h)) / (2 * step) for h in steps], -1)


def test_the_columns_add_up_to_sympys_equations_of_motion():
    q, v, a = (sp.Matrix([TRUTH.parse(x + end) for x in TRUTH.names]) for end in ("", "_dot", "2"))
    L, slip = (sp.Matrix([TRUTH.parse(x)]) for x in (TRUTH.lagrangian, *TRUTH.constraints))
    p, applied = L.jacobian(v).T, sp.Matrix([TRUTH.parse(TRUTH.forces[x]) for x in TRUTH.names])
    variables = [*q, *v, *a, *map(TRUTH.parse, TRUTH.inputs.split())]
    values = np.random.default_rng(0).uniform(0.5, 2, (6, 11))
    position, qdot, qddot, u = np.split(values, [3, 6, 9], 1)

    def true(expression):
        return np.array([*map(sp.lambdify([variables], [*expression]), values)], float)

    def rate(expression):
        return expression.jacobian(q) * v + expression.jacobian(v) * a

    at = At(RECIPE, States(position, qdot, qddot, u))
    without_terms = At(RECIPE.constraints_alone(), States(position, qdot, qddot, u))
    for quantity, expression in [
        (quantities.momentum, p),
        (quantities.imbalance, rate(p) - L.jacobian(q).T - applied),
        (quantities.constraints, slip),
        (quantities.mass, p.jacobian(v)),
        (quantities.normals, slip.jacobian(v)),
    ]:
        expected = true(expression)
        np.testing.assert_allclose(at.matrix(quantity).reshape(6, -1), expected, atol=1e-12)
        for each in (at, without_terms):  # where they are a library's, and not yet in use
            columns = each.by_parameters(quantity, [*VALUES])
            np.testing.assert_allclose(columns @ COEFFICIENTS, expected, atol=1e-12)


def test_the_model_of_the_same_terms_moves_as_sympy_says(states):
    q, qdot, qddot, u = states
    model = formula(VALUES, NAMES.coordinates, NAMES.inputs)
    np.testing.assert_allclose(model.acceleration(q, qdot, u), qddot, atol=1e-10)


def with_coefficients(coefficients):
    return Recipe(NAMES, values=dict(zip(VALUES, coefficients, strict=True)))


def test_the_defect_vanishes_on_true_motion_and_has_its_slopes(states):
    *motion, u = states

    def values(x, equations=RECIPE):
        return Defect(equations, States(*np.split(x, 3, 1), u), SCALE, SCALE).values

    x, defect = np.concatenate(motion, 1), Defect(RECIPE, States(*motion, u), SCALE, SCALE)
    assert np.abs(defect.values).max() < 1e-10 < 0.1 < np.abs(values(1.1 * x)).max()
    by_states = defect.slopes.reshape(-1, 3, 9)
    np.testing.assert_allclose(by_states, by_differences(values, x), atol=1e-6)
    true = by_differences(lambda c: values(x, with_coefficients(c)), COEFFICIENTS)
    np.testing.assert_allclose(defect.columns([*VALUES]), true, atol=1e-6)


def test_the_slip_is_the_distance_from_the_constraint_and_has_its_slopes(states):
    q, qdot, qddot, u = states

    def values(x, equations=RECIPE):
        return Slip(equations, States(*np.split(x, 2, 1), qddot, u), SCALE).values

    x, slip = np.c_[q, qdot], Slip(RECIPE, States(*states), SCALE)
    normal = SCALE * np.c_[-0.6 * q[:, 1] * np.sin(q[:, 2]), np.zeros(20), np.ones(20)]
    off = qdot + 0.3 * SCALE * normal / np.linalg.norm(normal, axis=1, keepdims=True)
    np.testing.assert_allclose(values(np.c_[q, off]), 0.3)
    by_states = slip.slopes.reshape(-1, 1, 6)
    np.testing.assert_allclose(by_states, by_differences(values, x), atol=1e-7)
    true = by_differences(lambda c: values(x, with_coefficients(c)), COEFFICIENTS)
    np.testing.assert_allclose(slip.columns([*VALUES]), true, atol=1e-7)


def test_no_rescaling_of_the_equations_shrinks_a_residual(states):
    q, qdot, qddot, u = states
    factors = [-7 if term.role == "constraint" else 1e-3 for term in VALUES]
    both = RECIPE, with_coefficients(COEFFICIENTS * factors)
    np.testing.assert_allclose(
        *(Defect(x, States(q, qdot, 2 * qddot, u), SCALE, SCALE).values for x in both)
    )
    np.testing.assert_allclose(
        *(Slip(x, States(q, 2 * qdot, qddot, u), SCALE).values ** 2 for x in both)
    )


def test_one_spline_space_holds_a_polynomial_of_its_own_for_each_episode():
    random, spans = np.random.default_rng(0), [(0, 2), (0.5, 1.7)]
    times = [np.sort(random.uniform(*span, 200)) for span in spans]
    polynomials = [np.polynomial.Polynomial(random.normal(size=8)) for _ in spans]
    points = SplineSpace(spans, 0.3).at(times)

    def true(order):
        return np.concatenate([x.deriv(order)(t) for x, t in zip(polynomials, times, strict=True)])

    path = np.linalg.lstsq(points.matrix(0).toarray(), true(0)[:, None])[0]
    for order in range(3):
        np.testing.assert_allclose(points.derivative(path, order)[:, 0], true(order), atol=1e-7)


def test_the_banded_solution_and_its_evidence_match_a_gaussian_process():
    """A spline whose coefficients have a known prior, seen through noise."""
    random, space = np.random.default_rng(0), SplineSpace([(0, 10)], 0.2)
    samples, knots = space.at([np.sort(random.uniform(0, 10, 400))]), space.collocation(0)
    design, values = (x.matrix(0).toarray() for x in (samples, knots))
    seen = design @ np.linalg.solve(values, random.normal(0, 1, space.size)) + random.normal(
        0, 0.3, 400
    )
    groups = [
        Group(samples, -seen, samples.basis[0][:, None], 400),
        Group(knots, np.zeros(space.size), knots.basis[0][:, None], space.size),
    ]
    solution = Solution(groups, np.array([0.3, 20.0])).most_likely(1, 1e-6, 100)
    assert solution.deviations[1] == pytest.approx(1, rel=0.3)
    assert solution.noise_of(1) == pytest.approx([0.3], rel=0.1)
    prior = solution.deviations[1] ** 2 * np.linalg.inv(values.T @ values)
    covariance = design @ prior @ design.T + 0.3**2 * np.eye(400)
    np.testing.assert_allclose(
        solution.step, prior @ design.T @ np.linalg.solve(covariance, seen), atol=1e-7
    )
    deviance = -2 * multivariate_normal(cov=covariance).logpdf(seen) - 400 * np.log(2 * np.pi)
    assert solution.deviance == pytest.approx(deviance + 2 * np.linalg.slogdet(values)[1])
