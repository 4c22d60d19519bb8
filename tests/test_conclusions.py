"""Formulas and Lie brackets, for models whose constraints and energy are as good as exact."""

import numpy as np
import pytest
import sympy as sp
import torch

import nonholo
from benchmarks.textbook_systems import SYSTEMS
from nonholo.evaluation.conclusions import Conclusions
from nonholo.mechanics.geometry import root_mean_square
from nonholo.report.formulas import as_sympy
from nonholo.systems import System, matrix, vector
from tests.support import quick_train, samples_of, started_model, system_for


def conclude(system):
    train, test = samples_of(system, 1500), samples_of(system, 300, seed=1)
    model = started_model(system, train, "model=mechanical").requires_grad_(False)
    return model, Conclusions.of(model, train, test[:150], test[150:])


def assert_equal(found, expected):
    difference = sp.expand(found - sp.sympify(expected))
    assert max(map(abs, difference.as_coefficients_dict().values()), default=0) < 1e-3, found


@pytest.mark.parametrize(
    ("name", "expected", "kind"),
    [
        (
            "particle",
            {"z_dot": "y*x_dot", "H": "9.81*z + (p_x**2 + p_y**2 + p_z**2)/2"},
            "nonholonomic",
        ),
        (
            "disk",
            {
                "x_dot": "-sin(psi)*(phi_dot - psi_dot*sin(theta)) - theta_dot*cos(psi)*cos(theta)",
                "y_dot": "cos(psi)*(phi_dot - psi_dot*sin(theta)) - theta_dot*sin(psi)*cos(theta)",
            },
            "nonholonomic",
        ),
        (
            "ball_hollow",
            {
                "x_dot": "-2*y - 2*(e2*e0_dot - e3*e1_dot - e0*e2_dot + e1*e3_dot)",
                "e0_dot": "-(e1*e1_dot + e2*e2_dot + e3*e3_dot)/e0",
            },
            "mixed",
        ),
    ],
)
def test_the_papers_systems_give_back_their_equations(name, expected, kind):
    model, conclusions = conclude(system_for(name))
    found = {str(x.lhs): x for x in (as_sympy(f, model.coordinates) for f in conclusions.formulas)}
    for subject, formula in expected.items():
        assert_equal(found[subject].rhs, formula)
        assert found[subject].error < 1e-6
    assert conclusions.kind(model.n_constraints) == kind
    assert ("not unique" in " ".join(conclusions.sentences(model))) == (kind == "mixed")


@pytest.mark.parametrize(
    ("name", "holonomic", "integrable"), [("bowl", 1, 1), ("cart", 1, 1), ("turntable", 0, 0)]
)
def test_brackets_count_the_integrable_constraints(name, holonomic, integrable):
    _, conclusions = conclude(SYSTEMS[name])
    assert (conclusions.holonomic, conclusions.integrable) == (holonomic, integrable)


def with_constraints(given):
    class Given(System):
        coordinates = ("x", "y")

        def energy(self, q, p):
            return p.square().sum(-1) / 2

        def constraints(self, q):
            return given(q)

    names = ["x", "y", "p_x", "p_y"]
    return Given(box=dict.fromkeys(names, (-2, 2)), start=dict.fromkeys(names, 0), horizon=1)


def test_the_two_tests_differ_for_a_drift():
    """ẋ = y is not holonomic, though its ker A is integrable."""
    _, conclusions = conclude(with_constraints(lambda q: (matrix([[1, 0]], q), q[..., 1:])))
    assert (conclusions.holonomic, conclusions.integrable) == (0, 1)


def test_no_formula_is_claimed_where_none_is_short():
    def given(q):
        return matrix([[1, (3 * q[..., 0] * q[..., 1]).sin() / 100]], q), vector([0], q)

    system = with_constraints(given)
    model, train, test = conclude(system)[0], samples_of(system, 1500), samples_of(system, 300, 1)
    model.slips = lambda q, qdot: 1e-6 * qdot.T  # as after a long training
    conclusions = Conclusions.of(model, train, test[:150], test[150:])
    assert root_mean_square(test.qdot[:, 0]) > 1e-3
    assert "No short formula fits 1 of the 1 constraints." in conclusions.sentences(model)


def test_a_lagrangian_with_angles_is_found_from_accelerations():
    """Among its terms, sin² + cos² can cancel any one of constant mass."""
    x = samples_of(system_for("double_pendulum"), 1500, form="qdot")
    options = {"coordinates": ["a", "b"], "angles": [0, 1], "max_steps": 800, "verbose": False}
    (found,) = nonholo.fit(x.q, x.qdot, x.motion_rate, friction=False, **options).equations()
    coupling = "a_dot*b_dot*(cos(a)*cos(b) + sin(a)*sin(b))"
    assert_equal(2 * found.rhs, f"a_dot**2 + b_dot**2/2 + {coupling} + 9.8*(2*cos(a) + cos(b))")


def test_millimetres_beside_radians_get_their_lagrangian():
    q, qdot = np.random.default_rng(0).uniform(-1, 1, (2, 1000, 2)) * [1000, 3]
    qddot = np.c_[-4 * q[:, 0], -9 * np.sin(q[:, 1])]
    options = {"coordinates": ["x", "a"], "angles": ["a"], "max_steps": 500, "verbose": False}
    (found,) = nonholo.fit(q, qdot, qddot, friction=False, **options).equations()
    assert_equal(found.rhs, "x_dot**2/2 - 2*x**2 + a_dot**2/2 + 9*cos(a)")


@pytest.mark.parametrize("unit", [1, 1000])
def test_a_length_gets_no_sine_in_any_unit(unit):
    x = samples_of(system_for("particle"), 1500)
    random = torch.Generator().manual_seed(0)
    qdot = x.qdot + 0.01 * torch.randn(x.qdot.shape, generator=random)
    arrays = (unit * each / 10 for each in (x.q, x.motion, qdot, x.motion_rate))
    model = nonholo.fit(*arrays, coordinates=["x", "y", "z"], max_steps=1, verbose=False)
    y, x_dot = sp.symbols("y x_dot")
    assert float(model.equations()[0].rhs / (y * x_dot)) == pytest.approx(10 / unit, rel=0.01)


def test_a_run_prints_stores_and_typesets_its_formulas(particle_run, tmp_path):
    folder, outcome = particle_run
    constraint, energy = nonholo.load(folder).equations()
    assert (constraint.kind, energy.kind) == ("constraint", "hamiltonian")
    assert constraint.expression.free_symbols == set(sp.symbols("y x_dot z_dot"))
    assert float(energy.rhs.coeff(sp.Symbol("z"))) == pytest.approx(9.81, rel=1e-3)
    assert "z_dot = " in outcome.out and "<mover" in (folder / "report.html").read_text()
    quick_train(tmp_path, "trainer.max_steps=1")
    with pytest.raises(nonholo.InputError, match="conclusions=false"):
        nonholo.load(tmp_path).equations()
