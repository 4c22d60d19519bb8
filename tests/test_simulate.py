"""What `simulate` accepts, and what it says of its own answer."""

import datetime
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from scipy.interpolate import CubicSpline, interp1d

import nonholo
from nonholo import InputError, Mechanism
from tests.support import ROOT, metrics_of, system_for

STORED = ROOT / "tests" / "stored_runs" / "v1"
T = np.array([0, 0.25, 0.5])


@dataclass(kw_only=True)
class Slider(nonholo.LagrangianSystem):
    """ẍ = push − stiffness · x"""

    stiffness: float = 0.0
    coordinates, inputs, samples_a_box = ("x",), ("push",), False

    def lagrangian(self, q, qdot):
        return (qdot**2 - self.stiffness * q**2).sum(-1) / 2

    def applied_force(self, q, qdot, u):
        return u


def slider(**constants):
    return Mechanism(Slider(start={"x": 0, "x_dot": 0, "push": 0}, horizon=1, **constants))


SLIDER, ROBOT = slider(), Mechanism(system_for("robot"))


# A user's code

TABLE = [-9.0, 1.0, 9.0], [0.0, 0.0, 400.0]  # a bumper's force against x


class Squeeze(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        force = torch.as_tensor(np.interp(x.detach().numpy(), *TABLE))
        ctx.save_for_backward(force)
        return force**2 / 100

    @staticmethod
    def backward(ctx, by):
        return by * ctx.saved_tensors[0]


@dataclass(kw_only=True)
class Bumper(nonholo.System):
    coordinates, samples_a_box = ("x",), False

    def energy(self, q, p):
        return (p**2 / 2 + Squeeze.apply(q)).sum(-1)


def test_a_potential_that_calls_numpy_simulates_rightly(recwarn):
    """It coasts for longer than any spot check would watch, and bounces for half a period."""
    bumper = Mechanism(Bumper(start={"x": 0, "p_x": 0}, horizon=1))
    t, contact = np.linspace(0, 2, 161), np.pi / 50**0.5
    bounce = 1 + np.sin(50**0.5 * (t - 1)) / 50**0.5
    expected = np.select([t < 1, t < 1 + contact], [t, bounce], 2 + contact - t)
    for method in ("dopri5", "rk4"):
        path = bumper.simulate(t, [0], [1], method=method, tolerance=1e-7)
        assert path.status == "ok" and not recwarn
        assert_allclose(path.q[:, 0], expected, atol=2e-4)


def test_a_potential_that_autograd_cannot_see_is_reported():
    class Blind(Bumper):
        def energy(self, q, p):
            return (p**2 / 2 + Squeeze.apply(q.detach())).sum(-1)

    with pytest.warns(RuntimeWarning, match="energy of Blind varies with x"):
        Mechanism(Blind(start={"x": 0, "p_x": 0}, horizon=1)).simulate([0, 2], [0], [1])


# Three networks


def slip(model, path):
    A, b = model.constraints(path.q)
    return np.abs((A[:, 0] * path.qdot).sum(1) - b[:, 0]) / np.linalg.norm(A[:, 0], axis=1)


def test_three_networks_are_held_on_their_constraints_unless_told_otherwise():
    model, ones = nonholo.load(STORED / "three_network"), np.ones(3)
    t = np.linspace(0, 1, 11)
    held, raw = model.simulate(t, ones, ones), model.simulate(t, ones, ones, project=False)
    assert slip(model, held).max() < 1e-7 and slip(model, raw).max() > 1
    assert_allclose(held.q, Mechanism(system_for("particle")).simulate(t, ones, ones).q, atol=0.01)

    def field(_, z):
        return np.concatenate(model.vector_field(z[:3], z[3:]))

    plain = solve_ivp(field, (0, 1), np.ones(6), rtol=1e-8, atol=1e-8)
    assert_allclose(raw.q[-1], plain.y[:3, -1], atol=1e-5)


def test_the_report_shows_the_held_trajectory_beside_the_raw_one(particle_run):
    folder, outcome = particle_run
    metrics, t, ones = metrics_of(folder), np.linspace(0, 1, 401), np.ones(3)
    ours, true = (
        m.simulate(t, ones, ones) for m in (nonholo.load(folder), Mechanism(system_for("particle")))
    )
    distance = np.linalg.norm(np.r_[ours.q[-1] - true.q[-1], ours.p[-1] - true.p[-1]])
    assert metrics["held_rollout_error"] == pytest.approx(distance, rel=1e-4)
    miss = ours.qdot[:, 2] - ours.q[:, 1] * ours.qdot[:, 0]
    assert metrics["held_true_constraint_deviation"] == pytest.approx(np.sqrt(np.mean(miss**2)))
    assert metrics["held_learned_constraint_deviation"] < 1e-7
    assert metrics["learned_constraint_deviation"] > 1e-5
    for text in (outcome.out, (folder / "report.html").read_text()):
        assert "True constraint deviation" in text and "Held: true constraint deviation" in text


# Times

STAMPS = pd.Timestamp("2024-03-31 01:59:59.9", tz="Europe/Berlin") + pd.to_timedelta(T, "s")


@pytest.mark.parametrize(
    "t",
    [
        np.array([0, 250, 500], "timedelta64[ms]"),
        np.array([0, 250, 500], "timedelta64[ms]").astype("timedelta64[ns]"),
        np.datetime64("2024-01-01") + np.array([0, 250, 500], "timedelta64[ms]"),
        pd.Series(pd.to_timedelta(T, "s")),
        [datetime.timedelta(seconds=x) for x in T],
        [np.timedelta64(x, "ms") for x in (0, 250, 500)],
        STAMPS,
        pd.Series(STAMPS),
        STAMPS.tz_convert("UTC").to_pydatetime(),
        pd.Series(T, index=list("abc")),
    ],
)
def test_durations_and_dates_count_in_seconds(t):
    path = SLIDER.simulate(t, [0], qdot=[0], u=2, method="rk4", step=pd.Timedelta(seconds=0.2))
    assert_allclose([path.t, path.q[:, 0]], [T, T**2])


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ({"t": [0, 2, 1]}, r"t\[2\] = 1.0 follows t\[1\] = 2.0.*Sort"),
        ({"t": STAMPS[::-1]}, r"t\[1\] = 0.25 follows"),
        ({"t": [0, np.nan, 1]}, r"t\[1\] is nan"),
        ({"t": np.array([0, "NaT", 2], "timedelta64[s]")}, r"t\[1\] is nan"),
        ({"t": [[0, 1, 2]]}, r"t has shape \(1, 3\)"),
        ({"t": []}, r"t has shape \(0,\)"),
        ({"q": np.array([1], "timedelta64[s]")}, "q is not an array of numbers"),
        ({"u": [1, 2]}, r"u has shape \(2,\): expected \(1,\) or \(3, 1\)"),
        ({"u": lambda t, q: 1}, r"expected u\(t\) or u\(t, q, qdot\)"),
        ({"u": lambda t: [1, 2]}, r"u has shape \(2,\): expected \(1,\)"),
        ({"tolerance": None}, "tolerance=None"),
        ({"max_steps": "many"}, "max_steps='many'"),
    ],
)
def test_bad_input_is_named(arguments, phrase):
    with pytest.raises(InputError, match=phrase):
        SLIDER.simulate(**{"t": T, "q": [0], "qdot": [0], "u": T} | arguments)


# Labels


def test_series_and_tables_are_read_by_their_labels():
    row = pd.Series(
        {"heading": np.pi / 2, "y_dot": 1, "y": 5, "x": 3, "x_dot": 0, "heading_dot": 0}
    )
    torques = pd.Series({"torque_right": 0.2, "torque_left": 0.1})
    plain = {"q": [3, 5, np.pi / 2], "qdot": [0, 1, 0], "u": [0.1, 0.2]}
    expected = ROBOT.simulate(T, **plain).q
    for u in (torques, pd.DataFrame([torques] * 3), lambda t: torques):
        assert_allclose(ROBOT.simulate(T, row, qdot=row, u=u).q, expected, atol=1e-8)
    table = pd.DataFrame([row, row])
    assert_allclose(ROBOT.acceleration(table, table, torques), [ROBOT.acceleration(**plain)] * 2)
    momenta = pd.Series({"p_z": 3, "p_x": 1, "p_y": 2})
    assert_allclose(Mechanism(system_for("particle")).vector_field([0] * 3, momenta)[0], [1, 2, 3])


def test_foreign_labels_go_by_position_only_where_none_contradicts_it():
    expected = ROBOT.constraints([3, 5, 1])[0]
    assert_allclose(ROBOT.constraints(pd.Series([3, 5, 1]))[0], expected)
    with pytest.warns(UserWarning, match="taken by position"):
        assert_allclose(ROBOT.constraints(pd.Series({"x": 3, "y": 5, "yaw": 1}))[0], expected)
    with pytest.raises(InputError, match="labelled yaw, x, y: expected x, y, heading"):
        ROBOT.constraints(pd.Series({"yaw": 1, "x": 3, "y": 5}))


# Inputs


@pytest.mark.parametrize(
    "u",
    [
        T,
        T[:, None],
        pd.Series(T),
        lambda t: t,
        lambda t: [t],
        lambda t, gain=1, offset=0: gain * t + offset,
        lambda t, q, qdot: t,
        lambda t, x=None, v=None: t + 0 * x,
        lambda *given: given[0] + 0 * given[2],
        np.abs,
        CubicSpline(T, T),
        interp1d(T, T),  # which refuses any time beyond the last
    ],
)
def test_a_ramp_in_every_form(u):
    assert_allclose(SLIDER.simulate(T, [0], qdot=[0], u=u).q[:, 0], T**3 / 6, atol=1e-9)


@pytest.mark.parametrize("options", [{}, {"method": "rk4", "step": 0.07}])
@pytest.mark.parametrize("t", [[0.1, 0.4, 0.7], [0, 1e-7]])
def test_a_law_is_asked_only_within_the_times(t, options):
    asked = []
    SLIDER.simulate(t, [1], qdot=[1], u=lambda t, q, qdot: asked.append(t) or -q, **options)
    assert min(asked) == t[0] and t[-1] - 1e-12 < max(asked) <= t[-1]


# The solver


@pytest.mark.parametrize("size", [1e-4, 1e3])
@pytest.mark.parametrize(
    ("step", "status"), [(0.02, "ok"), (0.12, "inaccurate"), (0.3, "inaccurate")]
)
def test_rk4_says_when_its_step_is_too_long(step, status, size):
    t = np.linspace(0, 2.4, 7)
    path = slider(stiffness=100).simulate(t, [[size], [0]], qdot=[0], u=0, method="rk4", step=step)
    assert list(path.status) == [status, "ok"]
    assert (np.abs(path.q[:, 0, 0] / size - np.cos(10 * t)).max() < 0.05) == (status == "ok")


@pytest.mark.parametrize("options", [{}, {"method": "rk4", "step": 0.1}])
def test_steps_without_a_limit(options):
    assert_allclose(SLIDER.simulate(T, [0], qdot=[0], u=2, max_steps=None, **options).q[:, 0], T**2)


@pytest.mark.parametrize("family", ["three_network", "mechanical", "lagrangian", "lnn"])
def test_a_model_loads_and_runs_in_inference_mode(family):
    def results(array):
        model = nonholo.load(STORED / family)
        q, k = array([0.4] * len(model.coordinates)), len(model.inputs)
        state = {"q": q, "qdot" if family in ("lagrangian", "lnn") else "p": q}
        u = {"u": array([0.1] * k)} if k else {}
        path = model.simulate(array([0, 0.01]), **state, **u)
        forces = model.constraint_force(**state, **u)
        return path.q[-1], model.acceleration(q, q, **u), forces, model.project(**state)

    expected = results(np.array)
    with torch.inference_mode():
        for array in (np.array, lambda x: torch.tensor(x, dtype=torch.float64)):
            assert_allclose(np.stack(results(array)), expected, atol=1e-12)
