"""The vehicle family, against simulated plants that share no code with it."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import sympy as sp
import torch

import nonholo
from benchmarks.lab_data import read_runs
from benchmarks.vehicle_plants import PLANTS
from benchmarks.vehicles import score, textbook_of, windows_of
from nonholo.equations.inputs import Response, actuator_signal
from nonholo.estimation.measurements import Measurements
from nonholo.estimation.shooting import Shooting
from nonholo.estimation.smoothing import Smoothed
from nonholo.estimation.windows import Windows
from tests.support import (
    assert_refused,
    command,
    evaluate,
    final_figures,
    metrics_of,
    shared_run,
    train,
    train_cli,
)

pytestmark = pytest.mark.usefixtures("few_windows")
ROBOT, TRAILER = PLANTS["differential_drive"], PLANTS["car_with_trailer"]
READING = (
    "system=recording",
    "system.angles=[heading]",
    "system.inputs=[ahead,about]",
    "+system.units.heading=rad",
)


def recording_of(plant, tables):
    return read_runs(tables, plant.coordinates[2:], [*plant.ranges])


@cache
def new_drive(name):
    return PLANTS[name].drives(50, 1, 20)[0]


@pytest.fixture(scope="module")
def robot_run(tmp_path_factory):
    @final_figures()
    def make(folder):
        tables = ROBOT.drives(0, 5, 20)
        pd.concat([x.assign(run=k) for k, x in enumerate(tables)]).to_csv(
            file := folder.with_suffix(".csv"), index=False
        )
        return train(folder, *READING, f"system.path={file}")

    return shared_run(tmp_path_factory, "vehicle", make)


@pytest.fixture(scope="module")
def robot(robot_run):
    return nonholo.load(robot_run[0])


def test_auto_finds_the_robot_its_marker_its_dead_zones_and_its_response_times(robot):
    assert (robot.family, robot.n_constraints) == ("vehicle", 1)
    truth = {
        "misalignment, rad": 0.04,
        "offset ahead": 0.05,
        "dead zone of ahead": 0.03,
        "dead zone of about": 0.1,
    }
    for name, value in truth.items():
        assert robot.coefficients[name].value == pytest.approx(value, abs=3e-3)
    np.testing.assert_allclose([*robot.response_times.values()], ROBOT.responses, atol=0.005)
    assert any("holds in all of the recorded motion" in line for line in robot.findings)
    assert not any("Left out" in line or "Warning" in line for line in robot.findings)


def test_its_forecasts_beat_the_textbook_and_its_bands_hold(robot):
    test = windows_of(recording_of(ROBOT, ROBOT.drives(50, 2, 20)))
    ours, textbook = score(robot, test), score(textbook_of(robot), test)
    assert ours[0] < min(5e-3, textbook[0] / 2) and ours[1] < textbook[1] / 2
    assert 80 < ours[2] < 98


def test_the_run_has_a_report_and_can_be_evaluated_and_resumed(robot_run):
    folder, outcome = robot_run
    assert (
        "The vehicle model won" in outcome.out
        and "ahead_felt" in (folder / "report.html").read_text()
    )
    assert all((folder / "figures" / f"{x}.png").exists() for x in ("paths", "bands", "side_slip"))
    metrics, file = metrics_of(folder), folder.with_suffix(".csv")
    assert metrics["position_error"] < metrics["textbook_position_error"] / 2
    assert evaluate(f"run={folder}", f"recording={file}", "horizon=1").status == 0
    assert command(train_cli.main, f"resume={folder}").status == 0
    assert metrics_of(folder) == metrics


def test_simulate_follows_the_plant_under_a_signal_and_under_feedback(robot):
    table = ROBOT.drives(4, 1, 4, noise=0)[0][80:]
    t, q, u = (
        table.t.to_numpy(),
        table[ROBOT.coordinates].to_numpy(),
        table[[*ROBOT.ranges]].to_numpy(),
    )
    path = robot.simulate(t, q[0], qdot=np.zeros(3), u=u, tolerance=1e-6)
    assert path.status == "ok" and np.abs(path.q - q).max() < 0.01 < np.ptp(q, axis=0).max() / 10
    looped = robot.simulate(
        t[::5],
        q[0],
        qdot=np.zeros(3),
        u=lambda now, *_: u[round((now - t[0]) * 100)],
        tolerance=1e-6,
    )
    np.testing.assert_allclose(looped.q, path.q[::5], atol=1e-4)
    A, b = robot.constraints(path.q)
    np.testing.assert_allclose(np.einsum("tmn,tn->tm", A, path.qdot), b, atol=1e-9)


def test_it_is_the_same_everywhere_and_at_every_heading(robot):
    table = new_drive("differential_drive")[300:600]
    t, q, u = (
        table.t.to_numpy(),
        table[ROBOT.coordinates].to_numpy(),
        table[[*ROBOT.ranges]].to_numpy(),
    )

    def moved(q):
        place = (q[:, 0] + 1j * q[:, 1]) * np.exp(2j) + 40 - 7j
        return np.c_[place.real, place.imag, q[:, 2] + 2]

    own, other = (robot.forecast(t, x[:100], u) for x in (q, moved(q)))
    np.testing.assert_allclose(other.q, moved(own.q), atol=1e-4)
    assert other.status == "ok" and robot.forecast(t, q[:2], u).upper[-1, 0] > own.upper[-1, 0]


def test_lost_measurements_at_the_end_are_no_standstill(robot):
    table = new_drive("differential_drive")[300:600]
    t, q, u = (table[x].to_numpy() for x in ("t", ROBOT.coordinates, [*ROBOT.ranges]))
    lossy = np.where(t[:100, None] > t[59], np.nan, q[:100])
    np.testing.assert_allclose(
        robot.forecast(t, lossy, u).q[100:], robot.forecast(t, q[:60], u).q[100:], atol=2e-3
    )
    assert robot.equations()[0].error < 0.1
    plans = robot.forecast(t, np.r_[q[:99], [q[99] + [1, 0, 3]]], np.stack([u, 0 * u], 1))
    np.testing.assert_allclose(plans.q[:, 0], robot.forecast(t, q[:100], u).q, atol=2e-3)


def test_a_sideways_drive_and_an_idle_input_are_told():
    (table,) = ROBOT.drives(0, 1, 40)
    drift = (0.06j * np.sin(table.t) * np.exp(1j * table.heading)).cumsum().to_numpy() / 100
    table = table.assign(x=table.x + drift.real, y=table.y + drift.imag, light=table.t // 1.3 % 2)
    recording = read_runs([table[::4]], ["heading"], [*ROBOT.ranges, "light"])
    model = nonholo.fit(recording, model="vehicle", verbose=False)
    assert any("moves sideways" in line for line in model.findings)
    assert np.isnan(model.response_times["light"])
    with pytest.raises(nonholo.InputError, match="has 1 constraints"):
        nonholo.fit(recording, model="vehicle", constraints=0, verbose=False)


def test_the_printed_equations_are_the_model_and_tensors_are_differentiable(robot):
    rates = {str(x.lhs)[:-4]: x.rhs for x in robot.equations() if x.kind == "motion"}
    at = {
        "x": 0,
        "y": 0,
        "heading": 0.7,
        "speed": 0.3,
        "turn": -0.8,
        "ahead_felt": 0.2,
        "about_felt": 0.5,
    }
    velocity = sp.Matrix([rates[x] for x in robot.coordinates])
    acceleration = velocity.jacobian([*map(sp.Symbol, rates)]) * sp.Matrix([*rates.values()])
    qdot, qddot = (np.array(x.subs(at), float).ravel() for x in (velocity, acceleration))
    np.testing.assert_allclose(robot.acceleration([0, 0, 0.7], qdot, actuators=[0.2, 0.5]), qddot)
    assert robot.energy([0, 0, 0.7], qdot=qdot) == pytest.approx(qdot @ qdot / 2)
    assert robot.constraint_force([0, 0, 0.7], qdot=qdot, u=[0.2, 0.5]).shape == (3,)
    u = torch.tensor([0.3, 0.5], dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(
        lambda u: robot.simulate([0, 0.1], [0, 0, 0.7], qdot=qdot, u=u, method="rk4").q, u
    )


def test_the_adjoint_gives_the_slopes_of_a_forecast(robot):
    recipe, runs = (
        robot._dynamics.recipe,
        recording_of(ROBOT, [new_drive("differential_drive")]).runs,
    )
    smoothed = Smoothed.of(Measurements(runs, 0.1))
    fit = Shooting(Windows.of(smoothed, 0.3, 1 / 60, 18, 2.0), recipe, smoothed.noise)
    by_keys, by_start = fit.rollout.jacobians([*recipe.values], fit.horizons)
    nudged = [fit.moved(recipe.with_values({k: x + 1e-6})) for k, x in recipe.values.items()]
    nudged += [fit.moved(recipe, 1e-6 * x) for x in np.eye(6)]
    for ahead, column in zip(nudged, np.moveaxis(np.c_[by_keys, by_start], 2, 0), strict=True):
        slope = ((ahead.misses - fit.misses) / 1e-6).reshape(column.shape)
        np.testing.assert_allclose(column, slope, atol=0.03 * np.abs(slope).max() + 1e-7)


def test_a_forecast_remembers_the_commands_of_its_past():
    t = np.arange(160) / 100
    drive = actuator_signal([Response(0.0, 0.5, held=True)], t, 1.0 * (t > t[49])[:, None], t[100])
    assert drive.at(t[[100]]).item() == pytest.approx(1 - np.exp(-1))


def test_a_forecast_is_a_simulation_and_can_be_differentiated(robot):
    table = new_drive("differential_drive")[300:460]
    t, q, u = (table[x].to_numpy() for x in ("t", ROBOT.coordinates, [*ROBOT.ranges]))
    u = np.where(t[:, None] < t[110], u[0], u)  # so that the actuators have settled at the start
    path = robot.forecast(t, q[:100], u)
    followed = robot.simulate(t[99:], path.q[99], qdot=path.qdot[99], u=u[99:])
    np.testing.assert_allclose(path.q[99:], followed.q, atol=1e-7)
    plan = torch.tensor(u, requires_grad=True)
    (slope,) = torch.autograd.grad(robot.forecast(t, q[:100], plan).q[-1, 2], plan)
    nudge = 1e-4 * (np.arange(len(t)) == 120)[:, None] * [0, 1]
    true = (robot.forecast(t, q[:100], u + nudge).q - path.q)[-1, 2] / 1e-4
    assert slope[120, 1].item() == pytest.approx(true, rel=0.01) and true != 0


def test_a_trailer_in_other_units_and_axes_with_a_disturbance():
    def exported(table):
        own = table.assign(
            x=1000 * table.x, y=-1000 * table.y, steering=1500 + 500 * table.steering
        )
        return own[["t", "trailer", "x", "heading", "y", "throttle", "steering"]]

    tables = TRAILER.drives(0, 4, 25)
    lifted = ((tables[0].t - 10) / 1.5).clip(0, 1)
    tables[0][["x", "y"]] += np.outer(lifted, [1.5, 1])
    model = nonholo.fit(
        recording_of(TRAILER, [*map(exported, tables)]), model="vehicle", verbose=False
    )
    assert model.n_constraints == 2
    np.testing.assert_allclose([*model.response_times.values()], TRAILER.responses, atol=0.02)
    (left_out,) = (x for x in model.findings if x.startswith("Left out"))
    assert "run 0, 9." in left_out and ";" not in left_out
    table = exported(new_drive("car_with_trailer")[500:800])
    q = table[model.coordinates].to_numpy()
    path = model.forecast(table.t, q[:100], table[model.inputs].to_numpy())
    assert (np.abs(path.q - q)[-1] < [0.02, 20, 0.02, 20]).all()


def test_without_commands_it_gives_the_constraint_and_what_is_no_vehicle_is_refused(tmp_path):
    tables = [x.drop(columns=[*ROBOT.ranges]) for x in ROBOT.drives(0, 2, 12)]
    model = nonholo.fit(
        read_runs(tables, ["heading"], []), model="vehicle", max_time=5, verbose=False
    )
    assert model.n_constraints == 1
    with pytest.raises(nonholo.InputError, match="roll like a vehicle"):
        nonholo.fit(read_runs(ROBOT.drives(0, 1, 20), [], [*ROBOT.ranges]), model="vehicle")
    assert_refused(train(tmp_path / "run", "system=disk", "model=vehicle"), "is for recordings")
