"""Sensors, hidden coordinates and first-order states, against simulations that share no code."""

import importlib.util
from functools import cache

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.integrate import solve_ivp
from scipy.signal import lsim

import nonholo
from benchmarks.sensors import CASES
from tests.support import command, evaluate, final_figures, train, train_cli

GYROSCOPE, MOTOR = CASES["gyroscope"], CASES["motor"]


@cache
def fitted(name):
    return CASES[name].fitted(1)


def assert_true(model, truth):
    for name, value in truth.items():
        found = model.coefficients[name]
        assert found.determined and abs(found.value - value) < 4 * found.error < 0.15 * abs(value)


@pytest.mark.parametrize("name", CASES)
def test_each_constant_is_found_without_a_guess(name):
    assert_true(model := fitted(name), CASES[name].truth)
    assert model.metrics["complete"] and not any("Warning" in x for x in model.findings)


def test_the_errors_are_near_the_statistical_limit():
    """Of Cramér and Rao, for the four runs that were fitted, each with a start of its own."""
    motion = GYROSCOPE.system.motion(1, rate=60)

    def reading(length, damping, bias, *start):
        def rates(_, x):
            return [x[1], -9.81 / length * np.sin(x[0]) - damping * x[1]]

        return solve_ivp(rates, (0, 6), start, t_eval=motion.t, rtol=1e-11, atol=1e-11).y[1] + bias

    information = np.zeros((3, 3))
    for run in (0, 1, 2, 4):
        true = np.r_[0.7, 0.15, 0.05, motion.q[run, 0], motion.qdot[run, 0]]
        slopes = (
            np.array([reading(*true + x) - reading(*true - x) for x in 1e-5 * np.eye(5)]) / 2e-5
        )
        information += np.linalg.inv(np.linalg.inv(slopes @ slopes.T / 0.01**2)[:3, :3])
    errors = [fitted("gyroscope").coefficients[x].error for x in ("l", "c", "bias")]
    np.testing.assert_allclose(errors, np.sqrt(np.diag(np.linalg.inv(information))), rtol=0.25)


def test_a_forecast_from_a_gyroscope_finds_the_hidden_angle():
    model, motion = fitted("gyroscope"), GYROSCOPE.system.motion(7, rate=60)
    readings = GYROSCOPE.table(7).gyro.to_numpy().reshape(5, -1, 1).swapaxes(0, 1)
    path = model.forecast(motion.t[:240], sensors=readings[:120])
    true = motion.q.swapaxes(0, 1)[:240]
    assert model.coordinates == ["swing"] and np.isnan(model.noise).all()
    assert np.abs(path.q - true).max() < 0.005
    assert 0.7 < ((path.lower <= true) & (true <= path.upper)).mean() < 1
    assert (path.sensors - readings[:240]).std() == pytest.approx(0.01, rel=0.15)


def test_a_sign_that_no_sensor_shows_is_said_to_be_open():
    assert any("sign of d is a convention" in x for x in fitted("no_heading").findings)
    assert not any("sign of" in x for x in fitted("imu").findings)


def test_a_gain_that_trades_against_a_hidden_length_is_not_determined():
    t, random = np.arange(600) / 50, np.random.default_rng(0)
    wave = np.exp(-0.1 * t) * np.cos(3 * t)
    table = pd.DataFrame({"t": t, "strain": random.normal(2 * wave, 0.01)})
    physics = nonholo.Physics(
        "x_dot**2/2 - k/2*x**2",
        forces={"x": "-c*x_dot"},
        hidden={"x": "length"},
        sensors={"strain": "gain*x"},
    )
    recording = nonholo.read(table, coordinates=[], sensors=["strain"])
    model = nonholo.fit(recording, physics=physics, verbose=False)
    assert_true(model, {"k": 9.01, "c": 0.2})
    assert not model.coefficients["gain"].determined


def test_a_motor_with_a_hidden_current_linearises_simulates_exports_and_is_saved(tmp_path):
    model, motion = fitted("motor"), MOTOR.system.motion(7, rate=60)
    assert model.coordinates == ["arm"] and model.state_names == ["arm", "arm_dot", "current"]
    A, B = model.linearize([0.0], [0.0], [0.0])
    np.testing.assert_allclose(A, [[0, 1, 0], [-12, -0.3, 9], [0, -1.25, -12.5]], atol=0.06)
    np.testing.assert_allclose(B.ravel(), [0, 0, 12.5], atol=0.06)
    settled = model.acceleration([0.0], [1.0], [2.0])
    assert settled == pytest.approx(9 * (2 - 0.1) - 0.3, rel=0.01)
    (arm, _), (rate, current), u = motion.q[0].T, motion.qdot[0].T, motion.u[0]
    path = model.simulate(motion.t[:90], arm[:1], rate[:1], u=u[:90], states=current[:1])
    np.testing.assert_allclose(path.states[:, 0], current[:90], atol=0.01)
    ahead = model.forecast(motion.t[:180], arm[:90, None], u[:180])
    np.testing.assert_allclose(ahead.states[20:, 0], current[20:180], atol=0.01)
    model.export(tmp_path / "motor.py")
    spec = importlib.util.spec_from_file_location("motor", tmp_path / "motor.py")
    spec.loader.exec_module(exported := importlib.util.module_from_spec(spec))
    state = np.array([0.0, 0.2, 0.5])
    np.testing.assert_allclose(exported.rhs(0, state, [1.0]), A @ state + B[:, 0], atol=1e-9)
    np.testing.assert_allclose(model.to_casadi()(state, 1.0).full()[:, 0], A @ state + B[:, 0])
    model.save(tmp_path / "motor.ckpt")
    assert nonholo.load(tmp_path / "motor.ckpt").acceleration([0.0], [1.0], [2.0]) == settled


def test_states_alone_are_a_grey_box_model():
    """Two tanks in a row, of which only the lower one has a gauge."""
    t, random = np.arange(1500) * 2.0, np.random.default_rng(0)

    def pump(t):
        return 1 + 0.5 * np.sin(t / 31) + 0.3 * np.sin(t / 13 + 1)

    def rates(t, x):
        return [0.03 * pump(t) - 0.04 * x[0] ** 0.5, 0.04 * x[0] ** 0.5 - 0.025 * x[1] ** 0.5]

    level = solve_ivp(rates, (0, t[-1]), [0.3, 0.8], t_eval=t, rtol=1e-9, atol=1e-9).y[1]
    table = pd.DataFrame({"t": t, "pump": pump(t), "gauge": random.normal(level, 0.003)})
    physics = nonholo.Physics(
        states={"upper": "k*pump - a*sqrt(upper)", "lower": "a*sqrt(upper) - b*sqrt(lower)"},
        sensors={"gauge": "lower"},
    )
    recording = nonholo.read(
        table, coordinates=[], inputs=["pump"], sensors=["gauge"], units={"t": "s"}
    )
    model = nonholo.fit(recording, physics=physics, verbose=False)
    assert_true(model, {"k": 0.03, "a": 0.04, "b": 0.025})
    assert model.coordinates == [] and model.state_names == ["upper", "lower"]
    path = model.forecast(t[:300], u=pump(t[:300]), sensors=table.gauge[:150])
    np.testing.assert_allclose(path.sensors[:, 0], level[:300], atol=0.01)


def test_a_logged_velocity_helps_only_if_it_was_measured():
    motion, random = GYROSCOPE.system.motion(2, rate=60), np.random.default_rng(0)
    run, row = np.indices(motion.q.shape[:2])
    swing = random.normal(motion.q[..., 0], 0.02)
    table = pd.DataFrame({"run": run.ravel(), "t": motion.t[row].ravel(), "swing": swing.ravel()})
    physics = {x: GYROSCOPE.physics[x] for x in ("lagrangian", "forces", "known")}

    def error(**columns):
        recording = nonholo.read(table.assign(**columns), angles=["swing"])
        assert_true(model := nonholo.fit(recording, physics=physics, verbose=False), {"l": 0.7})
        return model.coefficients["l"].error

    alone = error()
    assert error(swing_dot=random.normal(motion.qdot[..., 0], 0.005).ravel()) < alone / 5
    computed = np.gradient(swing, motion.t, axis=1).ravel()
    assert error(swing_dot=computed) == pytest.approx(alone, rel=0.1)


def test_the_command_reports_hidden_states_and_sensors(tmp_path):
    GYROSCOPE.table(0).to_csv(file := tmp_path / "swing.csv", index=False)
    (stated := tmp_path / "swing.yaml").write_text(yaml.safe_dump(GYROSCOPE.physics))
    reading = [f"system.path={file}", "system.coordinates=[]", "system.sensors=[gyro]"]
    with final_figures():
        outcome = train(
            run := tmp_path / "run", "system=recording", *reading, f"system.physics={stated}"
        )
    assert outcome.status == 0, outcome.err
    assert {"hidden_states.png", "sensors.png"} <= {x.name for x in (run / "figures").iterdir()}
    assert command(train_cli.main, f"resume={run}").status == 0
    GYROSCOPE.table(5).to_csv(file, index=False)
    assert evaluate(f"run={run}", f"recording={file}").status == 0


@pytest.mark.parametrize(
    ("reading", "changes", "message"),
    [
        ({}, {"sensors": {}}, "Nothing says what the sensor 'gyro' reads"),
        ({}, {"sensors": {"giro": "swing_dot"}}, "has the sensor 'giro'"),
        ({}, {"lagrangian": None, "known": {}}, "cannot be found"),
        ({}, {"forces": {"swing": "-c*swing_ddot"}}, "only a sensor may read"),
        ({"sensors": ["compass"]}, {}, "compass"),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_its_cause(reading, changes, message):
    with pytest.raises(nonholo.InputError, match=message):
        recording = nonholo.read(GYROSCOPE.table(0), **GYROSCOPE.reading | reading)
        nonholo.fit(recording, physics=GYROSCOPE.physics | changes, verbose=False)


@pytest.mark.parametrize("held", [True, False])
def test_steps_of_a_command_do_not_bias_a_fast_state(held):
    random, t = np.random.default_rng(0), np.arange(800) / 100
    volts, true = np.repeat(random.uniform(-6, 6, 40), 20), {"lag": 0.03, "gain": 2.0}
    plant = [true["gain"]], [true["lag"], 1]
    amps = lsim(plant, volts, t, interp=not held)[1] + random.normal(0, 0.05, len(t))
    table = pd.DataFrame({"t": t, "volts": volts, "amps": amps})
    model = nonholo.fit(
        nonholo.read(table, coordinates=[], inputs=["volts"], sensors=["amps"]),
        physics={"states": {"i": "(gain*volts - i)/lag"}, "sensors": {"amps": "i"}},
        verbose=False,
    )
    for name, value in true.items():
        found = model.coefficients[name]
        assert abs(found.value - value) < 3 * found.error < 0.1 * value
