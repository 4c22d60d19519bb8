"""The formula family on five noisy runs, against truths that SymPy derives."""

import shutil
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
import sympy as sp
import torch

import nonholo
from benchmarks.lab_data import record
from benchmarks.lab_systems import DENTED_PENDULUM, SYSTEMS, LabSystem
from tests.lab import (
    NOISE,
    fit_table,
    lab_model,
    lab_table,
    motion_of,
    printed_system,
    table_of,
)
from tests.support import (
    SMALL,
    board_of,
    evaluate,
    metrics_of,
    samples_of,
    shared_run,
    system_for,
    train,
    without_figures,
)

SLEIGH = SYSTEMS["rubbing_sleigh"]
SPRING = LabSystem("x", "x_dot**2/2 - 4.5*x**2", [1, 2])
# The true values, once the first mass is ½.
COEFFICIENTS = {
    "cart_pole": {
        "L: x_dot^2": 0.5,
        "L: tilt_dot^2": 0.0375 / 1.3,
        "L: cos(tilt) x_dot tilt_dot": 0.15 / 1.3,
        "L: cos(tilt)": 1.4715 / 1.3,
        "volts on x": 3 / 1.3,
        "viscous friction on x": 0.8 / 1.3,
        "viscous friction on tilt": 0.01 / 1.3,
    },
    "rubbing_sleigh": {
        "L: x_dot^2": 0.5,
        "L: y_dot^2": 0.5,
        "L: heading_dot^2": 0.075,
        "L: x": 1.2,
        "constraint 1: heading_dot": 1,
        "constraint 1: sin(heading) x_dot": 4,
        "constraint 1: cos(heading) y_dot": -4,
        "viscous friction on heading": 0.025,
        "viscous friction along cos(heading) x_dot + sin(heading) y_dot": 0.2,
    },
    "double_pendulum": {
        "L: a_dot^2": 0.5,
        "L: b_dot^2": 0.25,
        "L: cos(a − b) a_dot b_dot": 0.5,
        "L: cos(a)": 9.8,
        "L: cos(b)": 4.9,
    },
}


def new_motion(name):
    return motion_of(name, seed=1000, runs=4, seconds=2)


def new_states(name):
    """q, q̇, q̈, and the inputs as a keyword."""
    *arrays, u = (np.concatenate(x) for x in new_motion(name)[1:])
    return *arrays, {"u": u} if u.size else {}


def acceleration_error(model, name):
    q, qdot, qddot, u = new_states(name)
    miss = model.acceleration(q, qdot, **u) - qddot
    sizes = (np.median(np.linalg.norm(x / SYSTEMS[name].units, axis=1)) for x in (miss, qddot))
    return next(sizes) / next(sizes)


def assert_true_coefficients(model, name):
    assert model.coefficients.keys() == COEFFICIENTS[name].keys()
    for key, true in COEFFICIENTS[name].items():
        value, error, determined = model.coefficients[key]
        assert determined and abs(value - true) <= 4 * error + 1e-12 < 0.05 * abs(true), key


@pytest.mark.parametrize("name", [*COEFFICIENTS, "particle", "sleigh_in_mm"])
def test_the_lab_case_gives_the_count_the_motion_the_noise_and_no_false_friction(name):
    model, system = lab_model(name), SYSTEMS[name]
    assert (model.family, model.n_constraints) == ("formula", len(system.constraints))
    assert acceleration_error(model, name) < 1e-3
    np.testing.assert_allclose(model.noise, NOISE * system.units, rtol=0.08)
    findings = " ".join(model.findings)
    assert "The formula won" in findings and "Warning" not in findings
    assert ("Friction was learned" in findings) == bool(system.forces)
    assert any("friction" in key for key in model.coefficients) == bool(system.forces)


@pytest.mark.parametrize("name", COEFFICIENTS)
def test_the_coefficients_are_the_true_ones_within_their_errors(name):
    model = lab_model(name)
    assert_true_coefficients(model, name)
    values, errors, _ = np.array([*model.coefficients.values()]).T
    np.testing.assert_allclose(np.diag(model.covariance), errors**2)
    free, miss = errors > 0, values - [COEFFICIENTS[name][key] for key in model.coefficients]
    chi_square = miss[free] @ np.linalg.solve(model.covariance[free][:, free], miss[free])
    assert 0.3 < chi_square < 30


def test_a_mass_that_no_force_probes_is_undetermined():
    coefficients = lab_model("particle").coefficients
    assert [key for key, x in coefficients.items() if not x.determined] == ["L: y_dot^2"]
    assert coefficients["L: y_dot^2"].error == np.inf and "undetermined" in repr(coefficients)
    assert abs(coefficients["L: z"].value + 9.81) < 4 * coefficients["L: z"].error < 0.02


def uneven(table, random):
    """Two frames in five of a camera at 150 Hz."""
    fast = table_of(SLEIGH, motion_of("rubbing_sleigh", rate=150))
    return fast[random.random(len(fast)) < 0.4]


def with_gaps(table, random):
    return table[(table.t - 1.5 - table.run / 2).abs() > 0.25]


def with_missing_cells(table, random):
    table[SLEIGH.names] = table[SLEIGH.names].mask(random.random((len(table), 3)) < 0.1)
    return table


def with_outliers(table, random):
    shape = len(table), 3
    table[SLEIGH.names] += random.normal(0, 0.2, shape) * (random.random(shape) < 0.02)
    return table


@pytest.mark.parametrize("spoil", [uneven, with_gaps, with_missing_cells, with_outliers])
def test_a_flawed_recording_does_as_well(spoil):
    table = spoil(lab_table("rubbing_sleigh"), np.random.default_rng(0))
    model = fit_table(SLEIGH, table, model="formula")
    assert_true_coefficients(model, "rubbing_sleigh")
    assert acceleration_error(model, "rubbing_sleigh") < 1e-3
    np.testing.assert_allclose(model.noise, NOISE, rtol=0.1)


@pytest.mark.parametrize("name", ["cart_pole", "rubbing_sleigh"])
def test_the_model_simulates_exactly_what_it_prints(name):
    model = lab_model(name)
    printed = printed_system(model, SYSTEMS[name]).motion(seed=5, runs=2, seconds=0.5)
    q, qdot, qddot, u = (x.swapaxes(0, 1) for x in printed[1:])
    found = model.acceleration(q, qdot, u if model.inputs else None)
    np.testing.assert_allclose(found, qddot, rtol=1e-7, atol=1e-8)
    if not model.inputs:
        path = model.simulate(printed.t, q[0], qdot=qdot[0], tolerance=1e-10)
        np.testing.assert_allclose(path.q, q, atol=1e-7)


def test_friction_only_takes_energy_out_even_where_the_data_gain_it():
    model, (q, qdot, *_) = lab_model("rubbing_sleigh"), new_states("rubbing_sleigh")
    path = model.simulate(np.linspace(0, 0.3, 10), 3 * q[::50], qdot=-3 * qdot[::50])
    assert (np.diff(model.energy(path.q, qdot=path.qdot), axis=0) < 0).all()
    growing = replace(SPRING, forces={"x": "0.1*x_dot"})
    model = fit_table(growing, table_of(growing, growing.motion(0, 5, 3)), model="formula")
    assert all(x.value > 0 for key, x in model.coefficients.items() if "friction" in key)
    assert "the formula is incomplete" in " ".join(model.findings)


@pytest.mark.parametrize("name", ["cart_pole", "rubbing_sleigh"])
def test_momenta_and_velocities_give_the_same_answers(name):
    model, (q, qdot, _, u) = lab_model(name), new_states(name)
    np.testing.assert_allclose(model.project(q, qdot=qdot), qdot, atol=0.02)
    qdot = model.project(q, qdot=qdot)
    p = np.einsum("sij,sj->si", model.mass_matrix(q), qdot)
    np.testing.assert_allclose(model.energy(q, p=p), model.energy(q, qdot=qdot), atol=1e-10)
    np.testing.assert_allclose(model.project(q, p=p), p, atol=1e-10)
    for method in (model.multipliers, model.constraint_force):
        np.testing.assert_allclose(method(q, p=p, **u), method(q, qdot=qdot, **u), atol=1e-9)
    t, drive = [0, 1e-6, 0.2], {"u": lambda *_: u["u"][0]} if u else {}
    first = model.simulate(t, q[0], p=p[0], **drive)
    np.testing.assert_allclose(first.q, model.simulate(t, q[0], qdot=qdot[0], **drive).q, atol=1e-6)
    rates = np.diff(np.c_[first.q, first.p][:2], axis=0)[0] / t[1]
    np.testing.assert_allclose(np.hstack(model.vector_field(q, p, **u))[0], rates, atol=1e-3)
    with pytest.raises(nonholo.InputError, match="either p= or qdot"):
        model.energy(q, p=p, qdot=qdot)


def test_a_known_mass_gives_real_units():
    model = fit_table(SLEIGH, lab_table("rubbing_sleigh"), mass=[2, 2, 0.3])
    q, qdot, qddot, _ = new_states("rubbing_sleigh")
    assert model.family == "formula"
    np.testing.assert_allclose(model.mass_matrix(q[0]), np.diag([2, 2, 0.3]))
    assert model.coefficients["L: x"].value == pytest.approx(2.4, rel=1e-3)
    aside = np.c_[-np.sin(q[:, 2]), np.cos(q[:, 2])]
    true = ((2 * qddot[:, :2] - [2.4, 0]) * aside).sum(1, keepdims=True) * aside
    np.testing.assert_allclose(model.constraint_force(q, qdot=qdot)[:, :2], true, atol=0.02)


def test_a_known_systems_momenta_give_real_units(tmp_path):
    arguments = *SMALL[:-1], "noise=on", "model=formula"
    assert train(tmp_path, *arguments, figures=False).status == 0
    model, particle = nonholo.load(tmp_path), system_for("particle")
    x = samples_of(particle, seed=3)
    true = nonholo.Mechanism(particle).constraint_force(x.q, x.motion)
    assert (model.constraint_force(x.q, x.motion) - true).norm() < 2e-3 * true.norm()
    np.testing.assert_allclose(model.mass_matrix([0, 1, 0]), np.eye(3), atol=2e-3)
    assert all(x.determined for x in model.coefficients.values())
    assert metrics_of(tmp_path)["force_error"] < 2e-3


def measurements(name, past=60):
    """The times, the noisy past, and the truth, with time as the first axis."""
    motion = new_motion(name)
    measured = SYSTEMS[name].measured(motion, NOISE, seed=1)
    return motion.t, measured.swapaxes(0, 1)[:past], *(x.swapaxes(0, 1) for x in motion[1:])


@pytest.mark.parametrize("name", ["cart_pole", "rubbing_sleigh"])
def test_a_forecast_smooths_the_past_and_follows_the_truth(name):
    model, (t, measured, q, qdot, _, u) = lab_model(name), measurements(name)
    path = model.forecast(t, measured, u if model.inputs else None)
    assert path.q.shape == path.qdot.shape == q.shape and path.q.dtype == np.float64
    assert np.sqrt(np.mean((path.q - q)[:60] ** 2)) < NOISE / 3
    np.testing.assert_allclose(path.q, q, atol=0.02)
    np.testing.assert_allclose(path.qdot[:60], qdot[:60], atol=0.02)
    alone = model.forecast(t, torch.tensor(measured[:, 2]), u[:, 2] if model.inputs else None)
    np.testing.assert_allclose(alone.q.numpy(), path.q[:, 2], atol=2e-3)


def test_a_forecast_takes_missing_cells_strays_wrapped_angles_and_any_clock():
    model, (t, measured, q, *_) = lab_model("rubbing_sleigh"), measurements("rubbing_sleigh")
    flawed = measured.reshape(60, 2, 2, 3).copy()
    seam = flawed[30, ..., 2].copy()
    flawed[..., 2] = (flawed[..., 2] - seam) % (2 * np.pi) + seam
    assert np.abs(np.diff(flawed[..., 2], axis=0)).max() > 6
    flawed[10:20, ..., 0], flawed[40, ..., 1] = np.nan, 9
    miss = model.forecast(t + 1e6, flawed).q.reshape(q.shape) - q
    miss[..., 2] = np.sin(miss[..., 2] / 2)
    assert np.abs(miss).max() < 0.02


def test_bad_forecasts_are_explained():
    model, (t, q, *_, u) = lab_model("cart_pole"), measurements("cart_pole")
    for arguments, phrase in [
        ((t, q), "expected u="),
        ((t, q, u[:60]), "a row for every time"),
        ((t, q, u[:, :3]), "a row for every time"),
        ((t, q, u * np.nan), "finite"),
        ((t, q[..., :1], u), r"expected \(time, ..., 2\)"),
        ((t, q[:1], u), "use simulate"),
        ((t[:30], q, u[:30]), "q has 60 rows and t has 30"),
        ((t, q * [1, np.nan], u), "0 finite values of tilt"),
        ((t[::-1], q, u), "increas"),
    ]:
        with pytest.raises(nonholo.InputError, match=phrase):
            model.forecast(*arguments)


def test_an_argument_of_networks_chooses_them_and_they_forecast_too():
    table, new = table_of(SPRING, SPRING.motion(0, 8, 3)), SPRING.motion(1, 1, 2)
    model = fit_table(SPRING, table, max_steps=400, friction=False, settings={"conclusions": False})
    assert model.family == "lagrangian" and not model.coefficients
    assert model.covariance.shape == (0, 0) and model.noise == pytest.approx([NOISE], rel=0.1)
    path = model.forecast(new.t, SPRING.measured(new, NOISE, 1)[0, :60, 0])
    np.testing.assert_allclose(path.q, new.q[0], atol=0.02)


def test_a_system_outside_the_library_is_said_to_be():
    table = table_of(DENTED_PENDULUM, DENTED_PENDULUM.motion(0))
    model = fit_table(DENTED_PENDULUM, table, model="formula")
    assert "the formula is incomplete" in " ".join(model.findings)
    assert model.metrics["unexplained"] > 1e-3


ODD = {"x": "=cmd()", "tilt": "[/b]<img src=x>$", "volts": "<script>"}


@pytest.fixture(scope="module")
def formula_run(tmp_path_factory):
    def make(folder):
        file = folder.with_suffix(".csv")
        lab_table("cart_pole").rename(columns=ODD).to_csv(file, index=False)
        roles = f"system.angles=['{ODD['tilt']}']", f"system.inputs=['{ODD['volts']}']"
        return train(folder, "system=recording", f"system.path={file}", *roles)

    return shared_run(tmp_path_factory, "formula", make)


def test_a_formula_run_has_a_whole_folder_where_names_stay_text(formula_run):
    folder, outcome = formula_run
    metrics, page = metrics_of(folder), (folder / "report.html").read_text()
    assert (metrics["model"], metrics["unexplained"]) == ("formula", 0)
    assert board_of(folder).Tags()["scalars"] and (folder / "figures" / "forecast.png").exists()
    for text in (outcome.out, page):
        assert "The formula won" in text and "viscous friction on =cmd()" in text
    assert "[/b]" in outcome.out and "&lt;script&gt;" in page
    assert "<img src=x>" not in page and "<script>" not in page
    push = nonholo.load(folder).equations(forces=True)[1]
    assert push.rhs.free_symbols == {sp.Symbol("<script>"), sp.Symbol("=cmd()_dot")}


def test_the_command_and_fit_agree_and_a_saved_formula_is_the_same(formula_run, tmp_path):
    model, (t, q, _, qdot, _, u) = lab_model("cart_pole"), measurements("cart_pole")
    ours = nonholo.load(formula_run[0]).acceleration(q, qdot[:60], u[:60])
    np.testing.assert_allclose(ours, model.acceleration(q, qdot[:60], u[:60]), atol=1e-4)
    model.save(tmp_path / "model.ckpt")
    loaded = nonholo.load(tmp_path / "model.ckpt")
    assert (loaded.coefficients, loaded.findings) == (model.coefficients, model.findings)
    assert loaded.equations(forces=True) == model.equations(forces=True)
    np.testing.assert_array_equal(*(x.forecast(t[:65], q, u[:65]).q for x in (loaded, model)))


@without_figures()
def test_a_formula_run_is_evaluated_and_resumed_without_a_new_search(formula_run, tmp_path):
    folder = shutil.copytree(formula_run[0], tmp_path / "run")
    with mock.patch("nonholo.stages.discovering.planned", side_effect=AssertionError):
        (folder / "metrics.json").unlink()
        assert evaluate(f"run={folder}").status == 0
        assert metrics_of(folder) == metrics_of(formula_run[0])
        for later in ("metrics.json", "checkpoints/best.ckpt"):  # as if stopped after the search
            (folder / later).unlink()
        outcome = train(tmp_path / "unused", f"resume={folder}")
    assert outcome.status == 0, outcome.err
    assert metrics_of(folder) == metrics_of(formula_run[0])
    assert nonholo.load(folder).coefficients == nonholo.load(formula_run[0]).coefficients


def test_a_known_mass_finds_a_spring_far_from_zero_and_other_units_get_a_warning(capfd):
    """Neither x nor x² helps without the other."""
    t, random = np.arange(300) / 50, np.random.default_rng(0)
    sizes, phases = random.uniform([20, 0], [60, 6], (5, 2)).T[..., None]
    x = 250 + sizes * np.cos(6 * t + phases) + random.normal(0, 0.3, (5, 300))
    model = nonholo.fit(t, x[..., None], coordinates=["x"], mass=[0.5], verbose=False)
    assert model.coefficients["L: x^2"].value == pytest.approx(-0.5 * 36 / 2, rel=1e-3)
    assert model.coefficients["L: x"].value == pytest.approx(0.5 * 36 * 250, rel=1e-3)
    assert capfd.readouterr() == ("", "")
    with pytest.warns(UserWarning, match="misses the measurements of x"):
        model.forecast(t, 25.4 * x[0, :100])


def test_a_stated_constraint_that_single_states_break_gets_a_warning():
    q, qdot = np.random.default_rng(0).normal(size=(2, 600, 2))
    qdot[:, 1] = qdot[:, 0] * np.tanh(3 * q[:, 0]) + 0.3 * qdot[:, 1]
    options = {"constraints": 1, "max_steps": 1, "settings": {"conclusions": False}}
    model = nonholo.fit(q, qdot, -q, verbose=False, **options)
    assert model.n_constraints == 1 and "no short formula holds" in " ".join(model.findings)


def test_a_nearly_singular_mass_wins_no_score():
    """At this noise, the first start has one."""
    system = SYSTEMS["two_wheels"]
    model = nonholo.fit(record(system, 2, 2e-2), constraints=3, verbose=False)
    assert system.error(model.acceleration) < 5e-3


def test_terms_that_the_noise_hides_one_by_one_are_found_together():
    system = SYSTEMS["rigid_body"]
    model = nonholo.fit(record(system, 1, 2e-2), verbose=False)
    assert system.error(model.acceleration) < 1e-2


def test_parts_that_do_not_touch_keep_their_springs_where_a_force_is_missing():
    system = LabSystem(
        "x y",
        "x_dot**2/2 + y_dot**2/2 - 50*x**2 - 80*y**2",
        [1, 1, 5, 5],
        inputs="f g",
        forces={"x": "3*f", "y": "3*g"},
    )
    table = table_of(system, system.motion(0))
    model = fit_table(replace(system, inputs=""), table)
    assert model.family == "formula"
    np.testing.assert_allclose(model.acceleration([0.5, 0.5], [0, 0]), [-50, -80], rtol=0.02)


def test_masses_that_a_gear_makes_alike_do_not_turn_its_slip_into_a_force():
    gear = LabSystem(
        "motor arm",
        "0.1*motor_dot**2 + 0.3*arm_dot**2 + 2*cos(arm)",
        [0, 0, 3, 1],
        angles="motor arm",
        constraints=("motor_dot - 3*arm_dot",),
        inputs="volts",
        forces={"motor": "0.5*volts - 0.03*motor_dot"},
    )
    model = nonholo.fit(record(gear, 2, NOISE), verbose=False)
    assert model.n_constraints == 1 and gear.error(model.acceleration) < 1e-3
    assert sum(x.startswith("L") for x in model.coefficients) == 2


def test_pulses_whose_neutral_value_is_not_zero_drive_a_robot_like_any_input():
    robot, table = SYSTEMS["robot"], lab_table("robot")
    table[["left", "right"]] = 1500 + 500 * table[["left", "right"]]
    model = fit_table(robot, table)
    assert robot.error(lambda q, qdot, u: model.acceleration(q, qdot, 1500 + 500 * u)) < 1e-3
    assert "steady force along cos(heading) x_dot + sin(heading) y_dot" in model.coefficients
