"""Constraints that are nonlinear in the velocities, against SymPy's equations and closed forms."""

import runpy
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch

import nonholo
from benchmarks.lab_data import record
from benchmarks.lab_systems import ASIDE, NONLINEAR, PLANAR, SYSTEMS, LabSystem
from nonholo.api.mechanism import Mechanism
from nonholo.discovery.library import Library
from nonholo.estimation.quantities import States
from nonholo.simulation import rank
from tests.lab import fit_table, lab_model, motion_of, table_of
from tests.support import ROOT, SMALL, metrics_of, samples_of, started_model, system_for, train

APPELL, GOVERNED = NONLINEAR["appell"], NONLINEAR["constant_speed"]
CANNOT_TELL = "cannot tell such a constraint from a conserved energy"
STATED = nonholo.Physics(
    lagrangian="m/2*(x_dot**2 + y_dot**2 + z_dot**2) - k/2*(x**2 + 2*y**2) + g*z",
    constraints=["z_dot - a*sqrt(x_dot**2 + y_dot**2)"],
    known={"m": 1},
)


@cache
def unseen(name="appell"):
    return NONLINEAR[name].motion(5, runs=3, seconds=3)


@cache
def stated_model():
    return fit_table(APPELL, table_of(APPELL, APPELL.motion(0, runs=3, seconds=4)), physics=STATED)


def acceleration_error(model, motion):
    miss = model.acceleration(motion.q[:, ::20], motion.qdot[:, ::20]) - motion.qddot[:, ::20]
    return np.linalg.norm(miss) / np.linalg.norm(motion.qddot[:, ::20])


def test_the_built_in_particle_moves_as_sympy_says():
    system, truth = Mechanism(system_for("appell")), unseen()
    assert acceleration_error(system, truth) < 1e-7
    path = system.simulate(truth.t[::30], truth.q[0, 0], p=truth.qdot[0, 0])
    np.testing.assert_allclose(path.q, truth.q[0, ::30], atol=1e-6)
    assert (
        path.status == "ok" and np.abs(system.constraint_residual(path.q, path.qdot)).max() < 1e-8
    )


@dataclass(kw_only=True)
class Governed(nonholo.LagrangianSystem):
    coordinates = ("x", "y")

    def lagrangian(self, q, qdot):
        return qdot.square().sum(-1) / 2 - q[..., 0] ** 2 - 2.5 * q[..., 1] ** 2

    def constraint_residual(self, q, qdot):
        return qdot.square().sum(-1, keepdim=True) - 4


def test_a_users_own_constraint_has_a_force_that_does_work():
    names = ("x", "y", "x_dot", "y_dot")
    own = Governed(box=dict.fromkeys(names, (-1, 1)), start=dict.fromkeys(names, 1.0), horizon=1)
    system, truth = Mechanism(own), unseen("constant_speed")
    assert acceleration_error(system, truth) < 1e-7
    q, qdot = truth.q[0], truth.qdot[0]
    power = (system.constraint_force(q, qdot=qdot) * qdot).sum(1)
    np.testing.assert_allclose(power, (q * qdot) @ [2, 5], atol=1e-6)  # what the springs take


def test_stated_constants_come_back_and_the_linearisation_needs_a_velocity():
    model, truth = stated_model(), unseen()
    for name, value in {"k": 1, "g": 0.3, "a": 0.5}.items():
        assert abs(model.coefficients[name].value - value) < 4 * model.coefficients[name].error
        assert model.coefficients[name].error < 1e-3
    findings = " ".join(model.findings)
    assert "may do work" in findings and "Chetaev's rule fits" in findings
    with pytest.raises(nonholo.InputError, match="qdot="):
        model.constraints(truth.q[0, 0])
    with pytest.raises(nonholo.InputError, match="no linearisation"):
        nonholo.load(ROOT / "tests/stored_runs/v2/nonlinear_formula").linearize(
            [1, 0, 0], [0, 0, 0]
        )
    A, b = model.constraints([0, 0, 0], qdot=[3, 4, 1])
    np.testing.assert_allclose(A, [[-0.3, -0.4, 1]], atol=1e-3)
    np.testing.assert_allclose(A @ [3, 4, 1] - b, model.constraint_residual([0, 0, 0], [3, 4, 1]))


def test_the_exports_and_the_forecast_follow_the_constraint(tmp_path):
    model, truth = stated_model(), unseen()
    model.export(tmp_path / "appell.py")
    state, rate = np.r_[truth.q[0, 9], truth.qdot[0, 9]], np.r_[truth.qdot[0, 9], truth.qddot[0, 9]]
    exported = runpy.run_path(str(tmp_path / "appell.py"))["rhs"](0, state)
    np.testing.assert_allclose(exported, rate, atol=2e-3)
    np.testing.assert_allclose(model.to_casadi()(state, []).full()[:, 0], exported, atol=1e-12)
    np.testing.assert_allclose(model.forecast(truth.t, truth.q[0, :60]).q, truth.q[0], atol=5e-3)


@pytest.mark.parametrize("learned", [False, True])
def test_a_simulation_ends_where_the_particle_stops(learned):
    model = stated_model() if learned else Mechanism(system_for("appell"))
    # Along x alone, 1.25 ẍ = 0.15 − x until the speed is zero, at the tip of the cone.
    pitch, t = 0.8**0.5, np.linspace(0, 2, 5)
    stop = np.arctan(1 / (0.85 * pitch)) / pitch
    path = model.simulate(t, [[1, 0, 0]] * 3, p=[[1, 0, 0.5], [0, 1.6, 0.8], [0, 0, 0]])
    assert [*path.status] == ["singular", "ok", "singular"]
    assert stop - 0.05 < path.singular_at[0] <= stop and path.singular_at[2] == 0
    assert np.isnan(path.q[t > stop, 0]).all() and np.isfinite(path.q[:2, 0]).all()
    assert np.isfinite(path.q[:, 1]).all() and np.isnan(path.singular_at[1])


def test_the_residual_of_a_linear_model_is_its_rows_own():
    model, motion = lab_model("rubbing_sleigh"), motion_of("rubbing_sleigh")
    q, qdot = motion.q[0, :5], motion.qdot[0, :5] + 0.1
    A, b = model.constraints(q)
    residual = model.constraint_residual(q, qdot)
    np.testing.assert_allclose(residual, (A @ qdot[..., None])[..., 0] - b, atol=1e-12)
    np.testing.assert_allclose(model.constraints(q, qdot=qdot)[0], A)
    assert model.n_constraints == 1 and CANNOT_TELL not in " ".join(model.findings)


def test_a_quadratic_constraint_is_found_in_a_recording():
    model = fit_table(GOVERNED, table_of(GOVERNED, GOVERNED.motion(0)))
    assert model.n_constraints == 1 and acceleration_error(model, unseen("constant_speed")) < 5e-3
    assert model.metrics["constraint_kind"] == "nonlinear"


def test_straight_runs_do_not_pass_for_linear_constraints():
    """Under gravity alone, a few terms would fit each run's own direction."""
    falling = replace(
        APPELL, lagrangian=f"({PLANAR} + z_dot**2)/2 + 9.81*z", reach=[1, 1, 1, 2, 2, 0]
    )
    model = fit_table(falling, table_of(falling, falling.motion(0)))
    assert model.n_constraints == 1 and acceleration_error(model, falling.motion(9, 3, 3)) < 5e-3


def test_a_term_that_one_run_alone_shows_is_kept():
    sleigh = replace(
        SYSTEMS["rubbing_sleigh"], forces={}, lagrangian=f"{PLANAR}/2 + heading_dot**2/20"
    )
    straight = replace(sleigh, reach=[1, 1, 3, 1.5, 1.5, 0], constraints=(ASIDE,))
    turning = table_of(sleigh, sleigh.motion(1, 1)).assign(run=9)  # by over half a turn
    table = pd.concat([table_of(straight, straight.motion(1, 2, 4)), turning])
    assert fit_table(sleigh, table, model="formula").n_constraints == 1


def test_what_is_conserved_along_a_constraint_is_not_a_second_one():
    parallel = LabSystem(
        "x y a b",
        f"{PLANAR}/2 + a_dot**2 + b_dot**2 - 1.5*x**2 - 2*y**2 - 2*a**2 - 3*b**2",
        [0.3, 0.3, 0.3, 0.3, 0.5, 0.5, 0.4, 0.4],
        centre=[1.2, 0, 0.8, 0, 0, 2, 0, 1.3],
        constraints=("x_dot*b_dot - y_dot*a_dot",),
        newton_steps=30,
    )
    model = fit_table(parallel, table_of(parallel, parallel.motion(2, 4)), model="formula")
    assert model.n_constraints == 1 and "explain the motion without it" in " ".join(model.findings)


@pytest.mark.parametrize(("lift", "offered"), [(0, True), (0.8, True), (1, False), (2, False)])
def test_dry_friction_is_sought_only_where_it_differs_from_a_weight(lift, offered):
    t = np.linspace(0, 20, 500)[:, None]
    states = States(lift * t - np.cos(t), lift + np.sin(t), np.cos(t), t[:, :0])
    for is_angle in (False, True):
        terms = Library([is_angle], states, states.q).terms(0)
        assert any(x.role == "dry" for x in terms) == (offered or is_angle)


def test_runs_of_one_energy_cannot_tell():
    springs = LabSystem("x y", f"{PLANAR}/2 - x**2 - 2.5*y**2", [0.7, 0.5, 2, 2])
    level = replace(springs, constraints=(f"{PLANAR}/2 + x**2 + 2.5*y**2 - 3",), newton_steps=30)
    pendulum = SYSTEMS["double_pendulum"]
    for system, runs, doubt in (springs, 5, False), (level, 5, True), (pendulum, 1, True):
        model = fit_table(system, table_of(system, system.motion(0, runs)), model="formula")
        assert model.n_constraints == 0 and (CANNOT_TELL in " ".join(model.findings)) == doubt


def test_a_constraint_held_along_other_directions_does_not_pass_for_chetaevs():
    """A servo on z alone keeps the climb, and leaves x and y to swing freely."""
    t, tables = np.arange(0, 5, 1 / 60), []
    for x, y, phase in np.random.default_rng(0).uniform([1, 0.8, 1], [1.5, 1.2, 2], (4, 3)):
        fine = np.linspace(0, t[-1], 20 * (len(t) - 1) + 1)
        q = np.array([x * np.cos(fine), y * np.cos(1.1 * fine + phase)])
        z = 0.5 * np.r_[0, np.linalg.norm(np.diff(q), axis=0).cumsum()]
        tables.append(np.c_[q.T, z][::20] + np.random.default_rng(1).normal(0, 1e-3, (len(t), 3)))
    physics = nonholo.Physics(
        lagrangian="(x_dot**2 + y_dot**2 + z_dot**2)/2 - k/2*x**2 - c/2*y**2",
        constraints=STATED.constraints,
    )
    options = {"run": np.repeat(range(4), len(t)), "coordinates": [*"xyz"], "verbose": False}
    model = nonholo.fit(np.tile(t, 4), np.concatenate(tables), physics=physics, **options)
    assert "Warning: with Chetaev's rule" in " ".join(model.findings)


@pytest.mark.parametrize("family", ["mechanical", "three_network"])
def test_the_networks_start_on_the_cone(family):
    system = system_for("appell")
    model, test = started_model(system, samples_of(system, 1000), f"model={family}"), unseen()
    q, qdot = torch.tensor(test.q[0]), torch.tensor(test.qdot[0])
    assert model.constraint_residual(q, qdot).abs().max() < 1e-6
    assert model.constraint_residual(q, qdot + torch.tensor([0, 0, 0.1])).abs().min() > 0.01
    if family == "mechanical":
        assert acceleration_error(Mechanism(model), test) < 1e-6


@pytest.mark.parametrize("family", ["formula", "lagrangian"])
def test_the_command_learns_the_noisy_particle(tmp_path, family):
    budget = ["trainer.max_steps=1500"] * (family != "formula")
    arguments = "system=appell", "noise=on", f"model={family}", *SMALL, *budget
    assert (outcome := train(tmp_path, *arguments)).status == 0, outcome.err
    assert metrics_of(tmp_path)["val_error"] < 0.02
    assert acceleration_error(nonholo.load(tmp_path), unseen()) < 0.02


def system_with(residual):
    class Own(Governed):
        def constraint_residual(self, q, qdot):
            return residual(*q.unbind(-1), *qdot.unbind(-1))[..., None]

    names = ("x", "y", "x_dot", "y_dot")
    box, start = dict.fromkeys(names, (-1, 1)), dict.fromkeys(names, 0.5)
    return Mechanism(Own(box=box, start=start, horizon=1))


def test_a_constraint_of_full_rank_is_never_singular():
    system = system_with(lambda x, y, x_dot, y_dot: y_dot - 0.3 * x * x_dot**2)
    path = system.simulate([0, 2], [[0, 0], [0.5, 0]], qdot=[[1, 0], [0, 0]], tolerance=1e-6)
    assert [*path.status] == ["ok", "ok"]
    assert stated_model().simulate([0, 1], [2, 0, 0], qdot=[-0.01, 0, 0.005]).status == "ok"
    assert stated_model().simulate([0, 1], np.zeros((0, 3)), qdot=np.zeros((0, 3))).q.size == 0


def test_a_velocity_that_turns_round_between_two_looks_has_lost_no_rank(monkeypatch):
    monkeypatch.setattr(rank, "WATCHED_TIMES", 2)
    system = system_with(lambda x, y, x_dot, y_dot: x_dot**2 + y_dot**2 - 4)
    t = np.arange(0, 8, 0.5)
    qdot = system.simulate(t, [1, 0], qdot=[0, 2], tolerance=1e-4).qdot
    assert system.simulate([0, t[qdot[:, 1].argmin()]], [1, 0], qdot=[0, 2]).status == "ok"


def test_a_short_first_budget_does_not_end_a_sound_trajectory(monkeypatch):
    t, start = np.linspace(0, 20, 5), {"q": unseen().q[0, 0], "qdot": unseen().qdot[0, 0]}
    whole = stated_model().simulate(t, **start)
    monkeypatch.setattr(rank, "FIRST_STEPS", 10)
    assert whole.status == "ok"
    np.testing.assert_allclose(stated_model().simulate(t, **start).q, whole.q, atol=1e-9)
    assert stated_model().simulate(t, **start, max_steps=20).status == "stalled"


def test_a_start_that_no_velocity_suits_fails():
    system = system_with(lambda x, y, x_dot, y_dot: x_dot**2 + y_dot**2 + x**2 - 1)
    moved = system.project([[0.6, 0], [2, 0]], qdot=[[0.7, 0], [0.7, 0]])
    np.testing.assert_allclose(moved, [[0.8, 0], [np.nan, np.nan]])
    assert system.simulate([0, 1], [2, 0], qdot=[0.7, 0]).status == "diverged"


def test_dynamics_that_start_far_off_do_not_cost_a_constraint_its_terms():
    system = NONLINEAR["skate_with_rotor"]
    model = nonholo.fit(record(system, 2, 2e-2), verbose=False)
    assert model.n_constraints == 2 and system.error(model.acceleration) < 1e-2
