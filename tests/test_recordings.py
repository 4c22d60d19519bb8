"""From a file or arrays to a model, by the command and in Python."""

import csv
import runpy
import signal
import sys
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import sympy as sp

import nonholo
from nonholo.cli.arguments import mended
from tests.support import (
    ROOT,
    assert_refused,
    evaluate,
    final_figures,
    last_checkpoint,
    metrics_of,
    same_weights,
    samples_of,
    shared_run,
    stopping_when,
    system_for,
    train,
    without_figures,
)

ODD_NAMES = ["=cmd()", "<img src=x>$", "heading"]
NARROW = ["model.energy.width=4", "model.rows.width=4", "trainer.batch_size=32"]


def write_drive(file, seed, names=ODD_NAMES):
    """A driven robot whose tracked point is 0.12 m ahead of its axle."""
    t, phases = np.arange(16001) / 1000, np.random.default_rng(seed).uniform(0, 6, 3)
    speed = 0.6 + 0.4 * np.sin(1.3 * t + phases[0])
    heading = 2 * np.sin(0.9 * t + phases[1]) + 1.5 * np.sin(2.17 * t + phases[2])
    x, y = (
        (np.cumsum(v) - v / 2) / 1000 for v in (speed * np.cos(heading), speed * np.sin(heading))
    )
    table = np.c_[t, x + 0.12 * np.cos(heading), y + 0.12 * np.sin(heading), heading][::20]
    pd.DataFrame(table, columns=["t", *names]).to_csv(file, index=False)


def recording_arguments(file, *others):
    return "system=recording", f"system.path={file}", "system.angles=[heading]", *others


@pytest.fixture(scope="module")
def drive_run(tmp_path_factory):
    @final_figures()
    def make(folder):
        write_drive(file := folder.with_suffix(".csv"), seed=0)
        return train(folder, *recording_arguments(file, "trainer.max_steps=300"))

    return shared_run(tmp_path_factory, "drive", make)


def test_a_driven_vehicle_gets_its_constraint_and_is_told_about_its_dynamics(drive_run):
    folder, outcome = drive_run
    model, metrics = nonholo.load(folder), metrics_of(folder)
    A = model.constraints(np.random.default_rng(0).uniform(-2, 2, (50, 3)))[0][:, 0]
    np.testing.assert_allclose(np.abs(A[:, 2]) / np.hypot(*A[:, :2].T), 0.12, atol=0.002)
    assert metrics["dynamics_learned"] is False and metrics["force_error"] is None
    assert [equation.kind for equation in model.equations()] == ["constraint"]
    assert outcome.out.index("801 samples in 1 run") < outcome.out.index("Run folder")
    for text in (outcome.out, (folder / "report.html").read_text()):
        assert "dynamics could not be learned" in text and "nonholonomic" in text
    for name in ("smoothing", "evidence", "residuals", "forecast", "forecast_errors"):
        assert (folder / "figures" / f"{name}.png").exists()


def test_column_names_stay_text(drive_run):
    folder, _ = drive_run
    assert "<img src=x>" not in (folder / "report.html").read_text()
    assert next(csv.reader((folder / "forecast.csv").open()))[4:6] == ["'=cmd()", ODD_NAMES[1]]
    constraint = nonholo.load(folder).equations()[0]
    assert sp.Symbol("=cmd()_dot") in constraint.expression.free_symbols


@without_figures()
def test_a_stored_model_is_scored_on_a_new_recording(drive_run, tmp_path):
    run, new, output = f"run={drive_run[0]}", tmp_path / "new.csv", tmp_path / "out"
    write_drive(new, seed=1)
    assert evaluate(run, f"recording={new}", "horizon=0.4", f"output={output}").status == 0
    assert metrics_of(output)["constraint_residual"] < 0.05
    forecasts, recorded = pd.read_csv(output / "forecast.csv"), pd.read_csv(new)
    assert forecasts.horizon.max() == pytest.approx(0.4)
    expected = np.interp(forecasts.t, recorded.t, recorded.heading)
    np.testing.assert_allclose(forecasts.heading_recorded, expected, atol=1e-4)
    recorded.assign(**{name: 100 * recorded[name] for name in ODD_NAMES[:2]}).to_csv(
        new, index=False
    )
    printed = evaluate(run, f"recording={new}", f"output={output}").out
    assert "breaks the model's constraints" in printed and "could not be learned" in printed
    assert_refused(evaluate(run, "horizon=100"), "longer than any")
    write_drive(new, seed=1, names=["a", "b", "heading"])
    assert_refused(evaluate(run, f"recording={new}"), "has no column")


def test_a_run_on_a_recording_resumes_only_on_the_same_file(tmp_path):
    file = tmp_path / "drive.csv"
    write_drive(file, seed=0)
    common = recording_arguments(file, "scheduler=constant", "conclusions=false", *NARROW)
    for name, steps in (("whole", 40), ("parts", 15)):
        assert (
            train(tmp_path / name, *common, f"trainer.max_steps={steps}", figures=False).status == 0
        )
    resume = f"resume={tmp_path / 'parts'}", "trainer.max_steps=40"
    assert train(tmp_path / "unused", *resume, figures=False).status == 0
    assert same_weights(*(last_checkpoint(tmp_path / name).weights for name in ("whole", "parts")))
    write_drive(file, seed=1)
    assert_refused(train(tmp_path / "unused", *resume), "has changed since")
    assert_refused(train(tmp_path / "unused", "system=recording"), "system.path=FILE")
    assert_refused(
        train(tmp_path / "unused", *recording_arguments("none.csv")), "No recording is at"
    )


def test_a_run_from_python_remembers_how_its_file_was_read(tmp_path):
    write_drive(file := tmp_path / "drive.csv", seed=0, names=["x", "y", "θ"])
    table = pd.read_csv(file)
    table.assign(θ=np.degrees(table["θ"])).to_csv(file, index=False)
    recording, folder = nonholo.read(file, units={"θ": "deg"}), tmp_path / "run"
    with without_figures():
        nonholo.fit(recording, max_steps=5, folder=folder, settings={"conclusions": False})
        moved = file.rename(tmp_path / "données (1).csv")
        assert (
            evaluate(f"run={folder}", f"recording={moved}", f"output={tmp_path / 'out'}").status
            == 0
        )
    assert metrics_of(tmp_path / "out")["constraint_residual"] < 1e-3
    resume = f"resume={folder}", f"system.path={moved}", "trainer.max_steps=8"
    assert train(tmp_path / "unused", *resume, figures=False).status == 0
    assert metrics_of(folder)["steps"] == 8
    assert mended(["system.angles=[θ, x (m)]"]) == ["system.angles=['θ','x (m)']"]


def write_swings(file, length_unit=1.0):
    """A mass on a spring, whose rest length is 1."""
    random, t, runs = np.random.default_rng(0), np.arange(200) / 50, []
    for run, (size, phase) in enumerate(random.uniform([0.2, 0], [0.6, 6], (14, 2))):
        x = 1 + size * np.cos(3 * t + phase) + random.normal(0, 2e-4, 200)
        runs.append(pd.DataFrame({"t": t, "x": x * length_unit, "run": run}))
    pd.concat(runs).to_csv(file, index=False)


def test_a_resmoothed_run_resumes_exactly_and_gives_forces_in_real_units(tmp_path):
    write_swings(file := tmp_path / "swings.csv", length_unit=1000)
    common = ["system=recording", f"system.path={file}", "system.mass=2", "conclusions=false"]
    common += ["trainer.max_steps=300", "model.energy.width=16", "trainer.batch_size=64"]
    with mock.patch("nonholo.networks.resmoothing.LEAST_STEPS", 300):
        assert train(tmp_path / "whole", *common, figures=False).status == 0
        with stopping_when(lambda progress: progress.step >= 150):
            assert train(tmp_path / "parts", *common, figures=False).status == 128 + signal.SIGTERM
    assert last_checkpoint(tmp_path / "parts").step < 300
    # Under today's limit this run would not be smoothed again, so only its stored samples can do.
    assert train(tmp_path / "unused", f"resume={tmp_path / 'parts'}", figures=False).status == 0
    whole, parts = (last_checkpoint(tmp_path / name) for name in ("whole", "parts"))
    assert (tmp_path / "parts" / "samples.pt").exists()
    assert same_weights(whole.weights, parts.weights)
    _, force = nonholo.load(tmp_path / "whole").vector_field([1200], [0])
    assert force == pytest.approx([-2 * 9 * 200], rel=0.01)


def test_fit_on_states_leaves_nothing_behind_and_saves(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    particle = system_for("particle")
    x = samples_of(particle, 2000)
    model = nonholo.fit(
        x.q, x.motion, x.qdot, x.motion_rate, coordinates=["x", "y", "z"], verbose=False
    )
    assert not list(tmp_path.iterdir()) and capsys.readouterr() == ("", "")
    assert (model.family, model.n_constraints, model.metrics["dynamics_learned"]) == (
        "formula",
        1,
        True,
    )
    model.save("model.ckpt")
    loaded = nonholo.load("model.ckpt")
    true = nonholo.Mechanism(particle).constraint_force([1, 1, 1], [1, 1, 1])
    np.testing.assert_allclose(loaded.constraint_force([1, 1, 1], [1, 1, 1]), true, atol=1e-6)
    assert (loaded.metrics, loaded.findings) == (model.metrics, model.findings)
    assert repr(loaded.equations()) == repr(model.equations())


@pytest.mark.parametrize(("drag", "finding"), [(0, "no friction"), (1, "Friction was learned")])
def test_fit_with_inputs_decides_on_friction(drag, finding):
    x = samples_of(system_for("robot", f"system.drag={drag}"), 1500, form="qdot")
    options = {"angles": [2], "inputs": ["left", "right"], "max_steps": 1200, "verbose": False}
    model = nonholo.fit(
        (x.q, x.qdot, x.motion_rate), u=x.u, settings={"conclusions": False}, **options
    )
    assert model.inputs == ["left", "right"] and model.metrics["acceleration_error"] < 0.02
    assert finding in " ".join(model.findings)


def test_a_given_mass_puts_friction_and_inputs_in_real_units():
    """A blade on a slope, with a drag on its turning and a motor on its heading."""
    random, mass = np.random.default_rng(0), np.array([2.0, 2.0, 0.1])
    q, (speed, turn, u) = random.uniform(-3, 3, (2000, 3)), random.uniform(-2, 2, (3, 2000, 1))
    along = np.c_[np.cos(q[:, 2]), np.sin(q[:, 2]), 0 * turn]
    across, about = along[:, [1, 0, 2]] * [-1, 1, 0], np.array([0, 0, 1])
    qddot = 1.5 * along[:, :1] * along + speed * turn * across + (3 * u - 0.5 * turn) * about
    options = {"coordinates": ["x", "y", "a"], "angles": ["a"], "max_steps": 1200, "verbose": False}
    qdot = speed * along + turn * about
    model = nonholo.fit(q, qdot, qddot, u=u, mass=mass, **options)
    sideways = (2 * speed * turn - 3 * across[:, :1]) * across
    miss = model.constraint_force(q, qdot=qdot, u=u) - sideways
    assert np.abs(miss).mean() < 0.02 * np.abs(sideways).mean()
    np.testing.assert_allclose(model.mass_matrix(q[0]), np.diag(mass), atol=1e-4)
    assert float(model.equations()[-1].rhs.coeff(sp.Symbol("x"))) == pytest.approx(3, rel=1e-2)


def test_fit_explains_what_it_takes():
    for data, phrase in [
        (("file.csv",), "a recording from read"),
        ((np.arange(5.0), np.ones((4, 2))), "all of one length"),
    ]:
        with pytest.raises(nonholo.InputError, match=phrase):
            nonholo.fit(*data)
    with pytest.raises(nonholo.InputError, match="Did you mean 'max_steps'"):
        nonholo.fit(np.arange(5.0), np.ones(5), max_step=3)


def run_example(name, *arguments):
    with mock.patch.object(sys, "argv", [name, *map(str, arguments)]):
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")


def test_the_cart_example_finds_the_markers_offset(tmp_path, capsys):
    run_example("tracked_cart.py", "--file", tmp_path / "cart.csv")
    printed = capsys.readouterr().out
    assert float(printed.split("The marker is ")[1].split()[0]) == pytest.approx(0.12, abs=0.002)
    assert (
        "heading_dot = " in printed and "L = " in printed and "could not be learned" not in printed
    )


def test_the_pendulum_example_beats_constant_velocity(tmp_path, capsys):
    pendulum, files = system_for("double_pendulum"), []
    starts = np.random.default_rng(0).uniform(-2, 2, (6, 2))
    q = (
        nonholo.Mechanism(pendulum)
        .simulate(np.arange(700) / 120, starts, qdot=0 * starts, method="rk4")
        .q
    )
    for index, run in enumerate(q.swapaxes(0, 1)):
        rods = 400 * np.stack([np.cos(run), np.sin(run)], -1)
        markers = 1200 + np.concatenate([0 * rods[:, :1], rods.cumsum(1)], 1)
        files.append(tmp_path / f"{index}.csv")
        np.savetxt(files[-1], markers.reshape(-1, 6).round(1), delimiter=",")
    run_example("filmed_pendulum.py", *files, "--rate", 120, "--steps", 1000)
    printed = capsys.readouterr().out
    ours, baseline = (float(part.split()[0]) for part in printed.split("misses by ")[1:])
    assert "Constraints: 0" in printed and ours < baseline / 5
