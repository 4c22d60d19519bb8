"""The estimator's parts, against SymPy, dense algebra and finite differences."""

import numpy as np
import pytest
import sympy as sp
import torch
from scipy import sparse
from scipy.stats import multivariate_normal

from benchmarks.lab_systems import LabSystem
from nonholo import Mechanism
from nonholo.data.samples import Layout
from nonholo.estimation.banded import Residuals, Solution
from nonholo.estimation.columns import CHUNK, Columns, jacobian
from nonholo.estimation.fit import States
from nonholo.estimation.residuals import Defect, Slip, summed
from nonholo.estimation.splines import SplineSpace
from nonholo.models.formula import FormulaModel
from nonholo.models.terms import (
    Equations,
    Factor,
    Monomial,
    Term,
    constraint_term,
    lagrangian_term,
)
from tests.support import settings_for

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
EQUATIONS = Equations(3, tuple(VALUES), np.array([*VALUES.values()]))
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

    each, total = Columns(EQUATIONS.terms, 1, position), summed(EQUATIONS, position)
    for method, arguments, expression in [
        ("momentum", [qdot], p),
        ("euler_lagrange", [qdot, qddot, u], rate(p) - L.jacobian(q).T - applied),
        ("constraint", [qdot], slip),
        ("constraint_rate", [qdot, qddot], rate(slip)),
        ("reaction", [qdot, u[:, :1]], slip.jacobian(v).T * variables[9]),
    ]:
        columns, expected = getattr(each, method)(*arguments), true(expression)
        np.testing.assert_allclose(columns @ EQUATIONS.coefficients, expected, atol=1e-12)
        np.testing.assert_allclose(getattr(total, method)(*arguments), expected, atol=1e-12)
    np.testing.assert_allclose(total.mass.reshape(6, 9), true(p.jacobian(v)), atol=1e-12)
    np.testing.assert_allclose(total.normals(qdot)[:, 0], true(slip.jacobian(v)), atol=1e-12)
    basis = values[:, :6].reshape(6, 3, 2)
    np.testing.assert_allclose(
        each.mass_on(basis) @ EQUATIONS.coefficients, basis.mT @ total.mass @ basis
    )


def test_the_model_of_the_same_terms_moves_as_sympy_says(states):
    q, qdot, qddot, u = states
    names = tuple(TRUTH.names), (), 1, tuple(TRUTH.inputs.split())
    layout = Layout(*names, form="qdot", equations=EQUATIONS.plain())
    model = FormulaModel(layout, settings_for("model=formula").model).to(torch.float64)
    np.testing.assert_allclose(Mechanism(model).acceleration(q, qdot, u), qddot, atol=1e-10)


def test_the_complex_step_is_exact_across_chunks():
    x, held = np.random.default_rng(0).normal(size=(2, CHUNK + 3, 2))
    found = jacobian(lambda x, c: c[:, :1] * np.sin(x[:, :1]) * x[:, 1:], x, held)
    true = held[:, :1] * np.c_[np.cos(x[:, 0]) * x[:, 1], np.sin(x[:, 0])]
    np.testing.assert_allclose(found[:, 0], true, rtol=1e-13)


def with_coefficients(coefficients):
    return Equations(3, EQUATIONS.terms, coefficients)


def test_the_defect_vanishes_on_true_motion_and_has_its_slopes(states):
    *motion, u = states

    def values(x, equations=EQUATIONS):
        return Defect(equations, States(*np.split(x, 3, 1), u), SCALE, SCALE).values

    x, defect = np.concatenate(motion, 1), Defect(EQUATIONS, States(*motion, u), SCALE, SCALE)
    assert np.abs(defect.values).max() < 1e-10 < 0.1 < np.abs(values(1.1 * x)).max()
    by_states = defect.slopes().reshape(-1, 3, 9)
    np.testing.assert_allclose(by_states, by_differences(values, x), atol=1e-6)
    true = by_differences(lambda c: values(x, with_coefficients(c)), EQUATIONS.coefficients)
    np.testing.assert_allclose(defect.columns(EQUATIONS.terms), true, atol=1e-6)


def test_the_slip_is_the_distance_from_the_constraint_and_has_its_slopes(states):
    q, qdot, *_ = states

    def values(x, equations=EQUATIONS):
        return Slip(equations, *np.split(x, 2, 1), SCALE).values

    x, slip = np.c_[q, qdot], Slip(EQUATIONS, q, qdot, SCALE)
    normal = SCALE * np.c_[-0.6 * q[:, 1] * np.sin(q[:, 2]), np.zeros(20), np.ones(20)]
    off = qdot + 0.3 * SCALE * normal / np.linalg.norm(normal, axis=1, keepdims=True)
    np.testing.assert_allclose(values(np.c_[q, off]), 0.3)
    by_states = slip.slopes().reshape(-1, 1, 6)
    np.testing.assert_allclose(by_states, by_differences(values, x), atol=1e-7)
    true = by_differences(lambda c: values(x, with_coefficients(c)), EQUATIONS.coefficients)
    np.testing.assert_allclose(slip.columns(EQUATIONS.terms), true, atol=1e-7)


def test_no_rescaling_of_the_equations_shrinks_a_residual(states):
    q, qdot, qddot, u = states
    factors = [-7 if term.role == "constraint" else 1e-3 for term in EQUATIONS.terms]
    both = EQUATIONS, with_coefficients(EQUATIONS.coefficients * factors)
    np.testing.assert_allclose(
        *(Defect(x, States(q, qdot, 2 * qddot, u), SCALE, SCALE).values for x in both)
    )
    np.testing.assert_allclose(*(Slip(x, q, 2 * qdot, SCALE).values ** 2 for x in both))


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
    """A random walk, seen through noise."""
    random, size = np.random.default_rng(0), 300
    seen = np.cumsum(random.normal(0, 0.1, size)) + random.normal(0, 0.3, size)
    steps = sparse.csr_array(np.eye(size) - np.eye(size, k=-1))
    groups = [
        Residuals(-seen, sparse.csr_array(np.eye(size)), 2),
        Residuals(np.zeros(size), steps, 2),
    ]
    solution = Solution(groups, np.array([0.3, 5.0])).most_likely(1, 1e-6, 10)
    level, index = solution.levels[1], np.arange(1, size + 1)
    assert level == pytest.approx(0.1, rel=0.3)
    assert solution.noise_of(1) == pytest.approx([0.3], rel=0.1)
    prior = level**2 * np.minimum.outer(index, index)
    covariance = prior + 0.3**2 * np.eye(size)
    np.testing.assert_allclose(solution.step, prior @ np.linalg.solve(covariance, seen), atol=1e-9)
    deviance = -2 * multivariate_normal(cov=covariance).logpdf(seen) - size * np.log(2 * np.pi)
    assert solution.deviance == pytest.approx(deviance)
