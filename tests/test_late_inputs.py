"""Inputs with a delay and a lag: in the formula family, and in files."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import solve_ivp
from scipy.signal import lsim

import nonholo
from nonholo.equations.inputs import Response

DELAY, LAG, T = 0.06, 0.11, np.arange(361) / 60


def swing(seed):
    """A pendulum on a motor: (q, q̇, the motor's state, the command), each by time."""
    random = np.random.default_rng(seed)
    pitch, phase = random.uniform(1, 9, (2, 4))

    def command(t):
        return np.sin(np.multiply.outer(np.maximum(t, 0), pitch) + 3 * phase).sum(-1) / 2

    def rates(t, z):
        return z[1], -12 * np.sin(z[0]) - 0.3 * z[1] + 5 * z[2], (command(t - DELAY) - z[2]) / LAG

    start = [*random.uniform(-1, 1, 2), command(0)]
    return *solve_ivp(rates, T[[0, -1]], start, t_eval=T, rtol=1e-10, atol=1e-10).y, command(T)


@cache
def motor(stated):
    q, _, _, u = np.swapaxes([swing(seed) for seed in range(5)], 0, 1)[..., None]
    q = q + np.random.default_rng(9).normal(0, 2e-3, q.shape)
    forces = {"x": "k*volts - b*x_dot"}
    physics = nonholo.Physics("x_dot**2/2 + w*cos(x)", [], forces) if stated else None
    names = {"coordinates": ["x"], "angles": ["x"], "inputs": ["volts"]}
    return nonholo.fit(T, q, u=u, physics=physics, verbose=False, **names)


@pytest.mark.parametrize("stated", [False, True])
def test_a_formula_finds_the_delay_and_the_lag_of_a_motor(stated):
    model = motor(stated)
    truth = {"delay of volts, s": DELAY, "lag of volts, s": LAG, "k" if stated else "volts on x": 5}
    for name, value in truth.items():
        assert (
            abs(model.coefficients[name].value - value)
            < 4 * model.coefficients[name].error
            < 0.1 * value
        )
    assert model.family == "formula" and model.metrics["unexplained"] == 0
    *_, force, actuator = model.equations(forces=True)
    assert "volts_felt" in str(force.rhs) and str(actuator.lhs) == "volts_felt_dot"
    assert model.response_times["volts"] == pytest.approx(DELAY + LAG, abs=2e-3)


def test_simulations_and_forecasts_follow_the_late_motor():
    model, (q, qdot, state, u) = motor(True), (x[:121, None] for x in swing(20))
    path = model.simulate(T[:121], q[0], qdot=qdot[0], u=u)
    np.testing.assert_allclose(path.q, q, atol=5e-3)
    truth = -12 * np.sin(q) - 0.3 * qdot + 5 * state
    np.testing.assert_allclose(model.acceleration(q, qdot, actuators=state), truth, atol=0.05)
    np.testing.assert_allclose(model.acceleration(q, qdot, state), truth, atol=0.05)
    measured = q + np.random.default_rng(0).normal(0, 2e-3, q.shape)
    path = model.forecast(T[:121], measured[:60], u)
    assert np.abs(path.q - q).max() < 5e-3 and (path.upper - path.lower).max() < 0.02
    assert ((path.lower < measured) & (measured < path.upper)).mean() > 0.75


def test_a_lagged_sine_has_the_gain_and_the_phase_of_a_delayed_first_order_filter():
    state = Response(DELAY, LAG).followed(T, np.sin(5 * T)[:, None], 0.0).at(T[120:])
    wave = np.exp(5j * (T[120:] - DELAY)) / (1 + 5j * LAG)
    np.testing.assert_allclose(state[:, 0], wave.imag, atol=1e-3)


POSE = pd.DataFrame({"t": np.arange(300) / 100, "x": np.arange(300) ** 2 / 1e4})
SENT = pd.DataFrame({"t": [-0.5, 0.504, 1.0, 2.25], "push": [1.0, 2, 3, 4]})
HELD = np.select([POSE.t >= 2.25, POSE.t >= 1, POSE.t > 0.504], [4, 3, 2], 1)[:, None]
CLOCKS = {
    "seconds": lambda t: t + 12,
    "nanoseconds": lambda t: (t * 1000).round().astype("int64") * 10**6 + 1_700_000_000 * 10**9,
    "dates": lambda t: (
        pd.Timestamp("2026-01-31 09:15:00.25") + pd.to_timedelta(t.round(3), "s")
    ).dt.round("ms"),
}


@pytest.mark.parametrize("clock", CLOCKS.values(), ids=CLOCKS)
def test_commands_of_another_file_are_held(tmp_path, clock):
    for name, table in (("pose", POSE), ("sent", SENT)):
        table.assign(t=clock(table.t)).to_csv(tmp_path / f"{name}.csv", index=False)
    recording = nonholo.read(
        tmp_path / "pose.csv", inputs=["push"], input_path=tmp_path / "sent.csv"
    )
    assert recording.coordinates == ["x"]
    assert (recording.runs[0].u != HELD).sum() <= 2 * (
        clock is not CLOCKS["seconds"]
    )  # ties in a float


def test_commands_on_other_rows_are_held(tmp_path):
    pd.concat([SENT, POSE]).sort_values("t", kind="stable").to_csv(
        file := tmp_path / "log.csv", index=False
    )
    np.testing.assert_array_equal(nonholo.read(file, inputs=["push"]).runs[0].u, HELD)


def test_a_hold_follows_the_time_and_ends_with_its_run_and_its_log(tmp_path):
    def read(table):
        table.to_csv(file := tmp_path / "log.csv", index=False)
        return [x.u[:, 0] for x in nonholo.read(file, inputs=["push"]).runs]

    rows = np.arange(300)
    sparse = POSE.assign(push=np.where(rows % 10 == 3, rows, np.nan))
    truth = (rows[3:] - 3) // 10 * 10 + 3
    for table, runs in ((sparse, 1), (sparse[::-1], 1), (pd.concat([sparse, sparse]), 2)):
        np.testing.assert_array_equal(read(table), [truth] * runs)
    assert len(read(POSE.assign(push=np.where(rows < 100, rows, np.nan)))[0]) <= 105


def test_files_on_different_clocks_are_refused(tmp_path):
    POSE.to_csv(pose := tmp_path / "pose.csv", index=False)
    SENT.assign(t=SENT.t + 1000.5).to_csv(sent := tmp_path / "sent.csv", index=False)
    with pytest.raises(nonholo.InputError, match="expected one clock"):
        nonholo.read(pose, inputs=["push"], input_path=sent)
    with pytest.raises(nonholo.InputError, match="one for each"):
        nonholo.read(pose, inputs=["push"], input_path=[sent, pose])


def test_a_command_that_is_held_until_the_next_sample_biases_no_constant():
    random, step = np.random.default_rng(0), 0.02
    forces = random.uniform(-3, 3, 2000)
    t = step * np.arange(len(forces))
    _, x, _ = lsim(([1], [0.5, 1.5, 20]), forces, t, interp=False)
    physics = nonholo.Physics("m/2*x_dot**2 - k/2*x**2", [], {"x": "F - b*x_dot"})
    x = x + random.normal(0, 1e-4, len(t))
    model = nonholo.fit(
        t, x, u=forces, coordinates=["x"], inputs=["F"], physics=physics, verbose=False
    )
    found = [model.coefficients[name].value for name in "mbk"]
    np.testing.assert_allclose(found, [0.5, 1.5, 20], rtol=2e-3)
