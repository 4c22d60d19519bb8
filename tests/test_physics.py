"""Stated physics, against systems whose motion SymPy derives from the true constants."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import sympy
import torch
import yaml

import nonholo
from benchmarks.lab_systems import LabSystem
from benchmarks.stated_systems import PLAIN_PENDULUM, STATED
from tests.lab import fit_table, lab_model, lab_table, printed_system, table_of
from tests.support import assert_refused, command, evaluate, train, train_cli

DENTED, CART_POLE, SLEIGH = (STATED[x] for x in ("dented_pendulum", "cart_pole", "rubbing_sleigh"))
PENDULUM = LabSystem("swing", "0.16*swing_dot**2 + 3.924*cos(swing)", [1.6, 2], "swing")


@cache
def table(name):
    system = PENDULUM if name == "pendulum" else STATED[name].system
    return table_of(system, system.motion(0))


def fit_stated(name, **changes):
    return fit_table(STATED[name].system, table(name), physics=STATED[name].physics(**changes))


def fit_pendulum(lagrangian=PLAIN_PENDULUM, **arguments):
    physics = nonholo.Physics(lagrangian, [], **arguments)
    return fit_table(PENDULUM, table("pendulum"), physics=physics)


def says(model, phrase):
    return any(phrase in line for line in model.findings)


def assert_true_within_errors(model, truth):
    for name in model.coefficients.keys() & truth.keys():
        value, error, determined = model.coefficients[name]
        assert determined and abs(value - truth[name]) < 4 * error < 0.1 * abs(truth[name]), name


@pytest.mark.parametrize("name", ["cart_pole", "rubbing_sleigh", "sleigh_in_mm", "orbit"])
def test_constants_come_in_real_units_without_guesses_and_the_model_is_what_it_prints(name):
    stated, model = STATED[name], fit_stated(name)
    assert model.coefficients.keys() == stated.truth.keys() - {*stated.known.split()}
    assert_true_within_errors(model, stated.truth)
    assert not says(model, "Warning") and stated.system.error(model.acceleration) < 1e-3
    errors = [x.error for x in model.coefficients.values()]
    np.testing.assert_allclose(np.sqrt(np.diag(model.covariance)), errors)
    new = printed_system(model, stated.system).motion(1, runs=2, seconds=0.1)
    inputs = [new.u] * bool(model.inputs)
    np.testing.assert_allclose(
        model.acceleration(new.q, new.qdot, *inputs), new.qddot, rtol=1e-7, atol=1e-8
    )


def test_only_a_product_shows():
    model = fit_pendulum(
        "I/2*swing_dot**2 + m*g*l*cos(swing) + unused", known={"I": 0.32, "g": 9.81}
    )
    assert all(not x.determined and x.error == np.inf for x in model.coefficients.values())
    ((text, value, error),) = model._checkpoint.estimate.parameters.combinations
    assert text == "l*m" and abs(value - 0.4) < 4 * error < 1e-3
    assert says(model, "They do determine l*m = 0.")


def test_without_a_scale_the_lengths_are_determined_and_the_masses_are_not():
    model = fit_stated("cart_pole", known={})
    assert {k for k, x in model.coefficients.items() if x.determined} == {"l", "g"}
    assert_true_within_errors(model, {"l": 0.5, "g": 9.81})
    for text, value, error in (found := model._checkpoint.estimate.parameters.combinations):
        assert abs(value - eval(text, dict(CART_POLE.truth))) < 4 * error
    assert len(found) == 4


def test_a_second_solution_is_told_until_bounds_choose():
    text = "0.16*swing_dot**2 + (4*a - a**2)*cos(swing)"  # at a = 2 ± √0.076
    model = fit_pendulum(text)
    assert not model.coefficients["a"].determined and says(model, "second solution")
    assert_true_within_errors(fit_pendulum(text, bounds={"a": (2, 4)}), {"a": 2 + 0.076**0.5})


def test_a_second_solution_of_another_sign_is_told_too_and_a_refit_does_not_choose():
    model = fit_pendulum("(0.12 + (d - 0.05)**2)*swing_dot**2 + 3.924*cos(swing)")  # 0.25 or −0.15
    assert not model.coefficients["d"].determined and "d" not in model.physics.guess
    assert_true_within_errors(
        fit_pendulum(model.physics.lagrangian, guess={"d": -0.1}), {"d": -0.15}
    )


@pytest.mark.parametrize("force", ["-swing_dot/a", "-a**2*swing_dot"])
def test_a_constant_of_absent_friction_is_undetermined(force):
    model = fit_pendulum(known={"m": 0.5, "g": 9.81}, forces={"swing": force})
    assert not model.coefficients["a"].determined and model.coefficients["l"].determined


def test_physics_that_cannot_describe_the_motion_determines_nothing():
    model = fit_stated("rubbing_sleigh", constraints=[])
    assert not any(x.determined for x in model.coefficients.values())
    assert says(model, "does not describe this motion")
    with pytest.raises(nonholo.InputError, match="follows from the others"):
        fit_stated("rubbing_sleigh", constraints=SLEIGH.constraints * 2)


def test_a_sign_without_effect_is_positive_and_a_negative_constant_is_found():
    model = fit_pendulum(
        "r**2*swing_dot**2 - w*cos(swing) + 5*cos(swing) + 0*r", known={"w": 1.076}
    )
    assert_true_within_errors(model, {"r": 0.4})
    assert says(model, "The sign of r has no effect")
    assert_true_within_errors(fit_pendulum("0.16*swing_dot**2 - w*cos(swing)"), {"w": -3.924})


def test_the_shape_of_an_absent_term_is_undetermined_and_a_zero_is_determined():
    model = fit_pendulum(
        f"{PLAIN_PENDULUM} + w*exp(-swing**2/width)",
        forces={"swing": "-b*swing_dot"},
        known={"m": 0.5, "g": 9.81},
    )
    assert not model.coefficients["width"].determined
    assert abs((b := model.coefficients["b"]).value) < 4 * b.error < 1e-3


def test_a_bound_holds_and_is_told():
    model = fit_pendulum(known={"m": 0.5, "g": 9.81}, bounds={"l": (0.81, None)})
    assert model.coefficients["l"].value == 0.81
    assert says(model, "on a bound of l") and says(model, "incomplete") and says(model, "widened")


@pytest.mark.parametrize(
    ("name", "known"), [("rotary_pendulum", {"k": 0.2}), ("rubbing_sleigh", {})]
)
def test_the_search_names_the_missing_friction_and_nothing_else(name, known):
    stated = STATED[name]
    model = fit_stated(name, forces=stated.drive, known=known, rest="formula")
    assert model.coefficients.keys() - stated.truth.keys() == {*stated.friction}
    assert says(model, f"lacks: {'; '.join(stated.friction)}.")
    assert stated.system.error(model.acceleration) < 1e-3


def test_what_is_left_out_is_found():
    model = fit_stated("rubbing_sleigh", constraints=None)
    assert model.n_constraints == 1
    assert_true_within_errors(model, SLEIGH.truth)
    model = fit_stated("cart_pole", lagrangian=None, known={"k": 3})
    assert_true_within_errors(model, CART_POLE.truth | {"L: x_dot^2": 0.65})


def test_a_wrong_constraint_gets_a_warning():
    physics = SLEIGH.physics(constraints=["x_dot - d*y_dot"])
    model = fit_table(SLEIGH.system, table("rubbing_sleigh").query("t < 2"), physics=physics)
    assert says(model, "the stated constraint 1 does not hold")


@pytest.mark.parametrize("with_momenta", [False, True])
def test_single_states_serve_too(with_momenta):
    _, q, qdot, qddot, _ = (np.concatenate(x) if x.ndim > 1 else x for x in PENDULUM.motion(0))
    arrays = (q, 0.32 * qdot, qdot, 0.32 * qddot) if with_momenta else (q, qdot, qddot)
    physics = nonholo.Physics(PLAIN_PENDULUM, [], known={"g": 9.81})
    model = nonholo.fit(*arrays, coordinates=["swing"], angles=[0], physics=physics, verbose=False)
    assert model.coefficients["l"].value == pytest.approx(0.8, 1e-5)
    assert model.coefficients["m"].determined == with_momenta
    assert not with_momenta or model.coefficients["m"].value == pytest.approx(0.5, 1e-5)


def test_a_found_model_can_be_edited_and_fitted_again():
    found = lab_model("rubbing_sleigh")
    physics = found.physics
    again = fit_table(SLEIGH.system, lab_table("rubbing_sleigh"), physics=physics)
    assert_true_within_errors(again, physics.guess)
    assert len(again.coefficients) == sum(x.error > 0 for x in found.coefficients.values())
    edited = replace(physics, forces={"heading": physics.forces["heading"]})
    assert len(edited.settings().guess) == len(physics.guess) - 1
    assert (
        nonholo.Physics(**yaml.safe_load(yaml.safe_dump(physics.plain()))).settings()
        == physics.settings()
    )


def test_the_network_stays_at_zero_where_nothing_is_missing():
    model = fit_pendulum(known={"m": 0.5, "g": 9.81}, rest="network")
    assert says(model, "stays at zero") and "exp" not in str(model.equations())


@pytest.mark.parametrize(
    ("mass", "force"), [("1", "0.8*(1 - x**2)*x_dot"), ("1 + 0.8*exp(-4*x**2)", "0")]
)
def test_a_network_does_not_cancel_a_known_mass(mass, force):
    system = LabSystem("x", f"({mass})*x_dot**2/2 - 2.5*x**2", [1.5, 2], forces={"x": force})
    physics = nonholo.Physics("m/2*x_dot**2 - k/2*x**2", [], known={"m": 1}, rest="network")
    model = fit_table(system, table_of(system, system.motion(1)), physics=physics)
    value, error, determined = model.coefficients["k"]
    assert abs(value - 5) < 4 * error and (determined or mass != "1")
    assert model.mass_matrix([0.0]).item() > 0.9


def test_a_wrong_known_value_is_not_hidden_by_the_search():
    model = fit_pendulum(known={"m": 0.5, "l": 0.8, "g": 9.0}, rest="formula")
    assert says(model, "has cos(swing) already")


def test_auto_adds_a_network_to_a_formula_that_falls_short():
    model = fit_table(DENTED.system, table("dented_pendulum"))
    assert model.family == "formula" and says(model, "A network adds to the potential, by swing.")
    assert DENTED.system.error(model.acceleration) < 2e-2
    assert model.physics.rest == "network"


def test_the_command_learns_the_dent_draws_it_and_outlives_its_file(tmp_path):
    data, file, folder = (tmp_path / x for x in ("runs.csv", "physics.yaml", "run"))
    table("dented_pendulum").rename(columns={"swing": "<b>swing"}).to_csv(data, index=False)
    physics = DENTED.physics(lagrangian=PLAIN_PENDULUM, rest="network").plain()
    file.write_text(yaml.safe_dump(physics).replace("swing", "b_swing"))
    arguments = "system=recording", f"system.path={data}", "system.angles=['<b>swing']"
    outcome = train(folder, *arguments, f"system.physics={file}")
    assert outcome.status == 0 and "+ network(<b>swing)" in outcome.out, outcome.err
    assert all((folder / "figures" / f"{x}.png").exists() for x in ("network", "bands"))
    assert "<b>swing" not in (folder / "report.html").read_text()
    model, q = nonholo.load(folder), np.linspace(-1, 1.3, 47)[:, None]
    assert DENTED.system.error(model.acceleration) < 1e-2
    dent = (
        model.energy(q, qdot=0 * q)
        + 3.924 * np.cos(q[:, 0])
        + 0.3 * np.exp(-((q[:, 0] - 0.6) ** 2) / 0.08)
    )
    assert np.ptp(dent) < 0.03
    x = torch.tensor([[0.5], [0.7]], dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: model.acceleration(x, x), x)
    assert_refused(
        train(tmp_path / "other", *arguments, f"system.physics={file}", "model=lnn"),
        "cannot use physics",
    )
    file.unlink()
    assert evaluate(f"run={folder}").status == 0
    assert command(train_cli.main, f"resume={folder}").status == 0
    assert nonholo.load(folder).coefficients == model.coefficients
    assert_refused(train(tmp_path / "other", *arguments, f"system.physics={file}"), "Cannot read")


def test_a_high_power_of_a_sum_with_six_unknowns_fits():
    shape = (
        "(1 + a*cos(x) + b*cos(y) + c*sin(x) + d*sin(y) + f*cos(x + y) + g*sin(x - y))**7"
        "*(x_dot**2 + y_dot**2)/2"
    )
    truth = dict(zip("abcdfg", [0.06, -0.05, 0.04, 0.03, -0.03, 0.05], strict=True))
    system = LabSystem("x y", str(sympy.sympify(shape).subs(truth)), [3, 3, 2, 2])
    model = fit_table(system, table_of(system, system.motion(0)), physics=nonholo.Physics(shape))
    assert_true_within_errors(model, truth)
    assert model.coefficients.keys() == truth.keys()


def test_a_stated_constraint_ties_together_the_masses_that_are_found():
    aside = "cos(heading)*y_dot - sin(heading)*x_dot"
    sleigh = replace(SLEIGH.system, forces={})
    physics = nonholo.Physics(constraints=[f"{aside} - offset*heading_dot"])
    model = fit_table(sleigh, table_of(sleigh, sleigh.motion(0)), physics=physics)
    assert_true_within_errors(model, {"offset": 0.25, "L: y_dot^2": 0.5, "L: heading_dot^2": 0.075})
    assert sleigh.error(model.acceleration) < 1e-3


def test_a_part_that_the_statement_does_not_touch_has_a_scale_of_its_own():
    lagrangian = "x_dot**2 + y_dot**2/2 - 4*x**2 - 5.5*y**2"
    system = LabSystem("x y", lagrangian, [1] * 4, inputs="f", forces={"x": "2*f"})
    physics = nonholo.Physics(forces=system.forces, rest="formula")
    model = fit_table(system, table_of(system, system.motion(0)), physics=physics)
    assert_true_within_errors(model, {"L: x_dot^2": 1, "L: x^2": -4, "L: y^2": -5.5})
    assert not model.coefficients["L: y_dot^2"].determined
