"""Formulas and Lie brackets, for models whose constraints and energy are as good as exact."""

from types import SimpleNamespace

import numpy as np
import pytest
import sympy as sp
import torch
from scipy.linalg import subspace_angles

import nonholo
from benchmarks.textbook_systems import SYSTEMS
from nonholo.arrays import root_mean_square
from nonholo.evaluation.conclusions import Conclusions
from nonholo.evaluation.stored_run import results_of
from nonholo.report.formulas import as_equation
from nonholo.stages.concluding import with_conclusions
from nonholo.stages.plan import Plan, Training
from nonholo.stages.system_task import layout_of
from nonholo.systems import System, matrix, vector
from nonholo.training.fitting import first_checkpoint
from tests.support import quick_train, samples_of, settings_for, system_for


def conclude(system, describe=True):
    """A model that has only been started, and what is concluded from it and its samples."""
    train, test = samples_of(system, 1500), samples_of(system, 300, seed=1)
    settings, layout = settings_for("model=mechanical"), layout_of(system)
    started = first_checkpoint(settings, layout, train)
    model = started.model()
    if not describe:
        return model, Conclusions.of(
            model, None, None, test[:150].in_numpy(), test[150:].in_numpy()
        )
    plan = Plan(
        settings, layout, SimpleNamespace(test=test[150:]), None, Training(train, test[:150])
    )
    results = results_of(started, None, plan.reference, None)
    return model, Conclusions.from_plain(with_conclusions(started, plan, results).conclusions)


def assert_equal(found, expected):
    difference = sp.expand(found - sp.sympify(expected))
    assert max(map(abs, difference.as_coefficients_dict().values()), default=0) < 1e-3, found


@pytest.mark.parametrize(
    ("name", "energy", "kind"),
    [
        ("particle", "9.81*z + (p_x**2 + p_y**2 + p_z**2)/2", "nonholonomic"),
        ("disk", None, "nonholonomic"),
        ("ball_hollow", None, "mixed"),
    ],
    ids=["particle", "disk", "ball_hollow"],
)
def test_the_papers_systems_give_back_their_equations(name, energy, kind):
    system = system_for(name)
    model, conclusions = conclude(system)
    found = [as_equation(formula, model.spellings) for formula in conclusions.formulas]
    constraints = [x for x in found if x.kind == "constraint"]
    assert len(constraints) == system.n_constraints and max(x.error for x in constraints) < 1e-6
    # Any mixing of the rows is as good as another.
    names = sp.symbols(system.coordinates), sp.symbols([f"{x}_dot" for x in system.coordinates])
    A, b = sp.linear_eq_to_matrix([x.expression for x in constraints], names[1])
    printed = sp.lambdify(names[0], A.row_join(b))
    for q in samples_of(system, 5, seed=2).q.numpy():
        true = np.c_[nonholo.Mechanism(system).constraints(q)]
        assert subspace_angles(printed(*q).T, true.T).max() < 1e-5
        assert np.linalg.matrix_rank(printed(*q), 1e-6) == len(true)
    if energy:
        assert_equal(found[-1].rhs, energy)
        assert found[-1].error < 1e-6
    assert conclusions.kind(model) == kind
    assert ("not unique" in " ".join(conclusions.sentences(model))) == (kind == "mixed")


@pytest.mark.parametrize(
    ("name", "holonomic", "integrable"), [("bowl", 1, 1), ("cart", 1, 1), ("turntable", 0, 0)]
)
def test_brackets_count_the_integrable_constraints(name, holonomic, integrable):
    _, conclusions = conclude(SYSTEMS[name], describe=False)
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
    drift = with_constraints(lambda q: (matrix([[1, 0]], q), q[..., 1:]))
    _, conclusions = conclude(drift, describe=False)
    assert (conclusions.holonomic, conclusions.integrable) == (0, 1)


def test_no_formula_is_claimed_where_none_is_short():
    def given(q):
        return matrix([[1, (3 * q[..., 0] * q[..., 1]).sin() / 100]], q), vector([0], q)

    system = with_constraints(given)
    model, conclusions = conclude(system)
    assert root_mean_square(samples_of(system).qdot[:, 0]) > 1e-3
    assert "No short formula fits 1 of the 1 constraints." in conclusions.sentences(model)


def test_a_lagrangian_with_angles_is_found_from_accelerations():
    """Among its terms, sin² + cos² can cancel any one of constant mass."""
    x = samples_of(system_for("double_pendulum"), 1500, form="qdot")
    options = {"coordinates": ["a", "b"], "angles": [0, 1], "verbose": False}
    (found,) = nonholo.fit(x.q, x.qdot, x.motion_rate, friction=False, **options).equations()
    coupling = "a_dot*b_dot*(cos(a)*cos(b) + sin(a)*sin(b))"
    assert_equal(
        sp.expand_trig(2 * found.rhs),
        f"a_dot**2 + b_dot**2/2 + {coupling} + 9.8*(2*cos(a) + cos(b))",
    )


def test_millimetres_beside_radians_get_their_lagrangian():
    q, qdot = np.random.default_rng(0).uniform(-1, 1, (2, 1000, 2)) * [1000, 3]
    qddot = np.c_[-4 * q[:, 0], -9 * np.sin(q[:, 1])]
    options = {"coordinates": ["x", "a"], "angles": ["a"], "verbose": False}
    (found,) = nonholo.fit(q, qdot, qddot, friction=False, **options).equations()
    inertia = 2 * found.rhs.coeff(sp.Symbol("a_dot"), 2)  # nothing ties it to the mass
    free, turning = found.rhs.as_independent(*sp.symbols("a a_dot"), as_Add=True)
    assert_equal(free + turning / inertia, "x_dot**2/2 - 2*x**2 + a_dot**2/2 + 9*cos(a)")


@pytest.mark.parametrize("unit", [1, 1000])
def test_a_length_gets_no_sine_in_any_unit(unit):
    x = samples_of(system_for("particle"), 1500)
    random = torch.Generator().manual_seed(0)
    qdot = x.qdot + 0.01 * torch.randn(x.qdot.shape, generator=random)
    arrays = (unit * each / 10 for each in (x.q, x.motion, qdot, x.motion_rate))
    model = nonholo.fit(*arrays, coordinates=["x", "y", "z"], max_steps=1, verbose=False)
    y, x_dot = sp.symbols("y x_dot")
    (z_dot,) = sp.solve(model.equations()[0].expression, "z_dot")
    assert float(z_dot / (y * x_dot)) == pytest.approx(10 / unit, rel=0.01)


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


def test_nothing_is_concluded_from_a_model_that_has_not_learned(tmp_path):
    untrained = "system=disk", "model=published", "trainer.max_steps=1"
    outcome = quick_train(tmp_path, *untrained, "conclusions=true")
    assert "has not learned this system" in outcome.out and "holonomic" not in outcome.out
