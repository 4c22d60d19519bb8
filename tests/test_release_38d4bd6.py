"""What release 38d4bd6 saved and found. `stored_runs/v2` holds its files, which never change."""

import json

import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose

import nonholo
from benchmarks.lab_data import read_runs
from benchmarks.vehicle_plants import PLANTS
from benchmarks.vehicles import score, windows_of
from tests.lab import lab_model
from tests.store_runs import STORED

MODELS = sorted((STORED / "v2" / "models").glob("*.ckpt"))
# The default fit of each lab system, on seed 0: its count, its error, and each coefficient.
LAB_CASE = json.loads((STORED / "v2" / "lab_case.json").read_text("utf-8"))


@pytest.fixture(params=MODELS, ids=lambda file: file.stem)
def saved(request):
    expected = json.loads(request.param.with_suffix(".json").read_text("utf-8"))
    return nonholo.load(request.param), expected


def test_a_saved_model_has_its_motion(saved):
    model, expected = saved
    for call in expected["calls"]:
        result = getattr(model, call["method"])(**call["arguments"])
        assert_allclose(result, call["result"], rtol=1e-9, atol=1e-12)
    path = model.simulate(**expected["simulation"]["arguments"])
    assert_allclose(path.q[-1], expected["simulation"]["end"], atol=1e-6)
    assert model.state_names == expected["state_names"]
    assert model.delays == pytest.approx(expected["delays"])
    assert model.response_times == pytest.approx(expected["response_times"])


def test_a_saved_model_has_its_coefficients_and_equations(saved):
    model, expected = saved
    assert list(model.coefficients) == list(expected["coefficients"])
    for name, (value, error, determined) in expected["coefficients"].items():
        coefficient = model.coefficients[name]
        assert coefficient.value == pytest.approx(value)
        assert coefficient.error == pytest.approx(np.inf if error is None else error)
        assert coefficient.determined == determined
    if expected["equations"] is None:  # a network's would fill pages
        return
    for equation, (kind, lhs, rhs) in zip(
        model.equations(forces=True), expected["equations"], strict=True
    ):
        assert (equation.kind, str(equation.lhs)) == (kind, lhs)
        symbols = {x.name: x for x in equation.rhs.free_symbols}
        point = {symbols[name]: 0.3 + 0.1 * k for k, name in enumerate(sorted(symbols))}
        before = value_at(sympy.sympify(rhs, symbols), point)
        assert value_at(equation.rhs, point) == pytest.approx(before, rel=1e-9)


def value_at(expression, point):
    """With a sine for each input that is a function of time."""
    inputs = expression.atoms(sympy.core.function.AppliedUndef)
    return float(expression.xreplace({x: sympy.sin(*x.args) for x in inputs}).subs(point))


def test_a_saved_model_forecasts_as_it_did(saved):
    model, expected = saved
    t, q, u, end, half_width = expected["forecast"].values()
    path = model.forecast(t, q, u=u)
    if model.family == "vehicle":  # the next test sets its new filter against the truth
        assert (np.abs(path.q[-1] - end) < (path.upper - path.q)[-1]).all()
        return
    assert (np.abs(path.q[-1] - end) < 0.5 * np.array(half_width)).all()
    assert_allclose((path.upper - path.q)[-1], half_width, rtol=0.2)


@pytest.mark.parametrize(
    ("name", "position", "heading"),
    [("slipping_car", 0.0271, 0.842), ("car_with_trailer", 0.0114, 0.492)],
)
def test_a_saved_vehicle_forecasts_a_new_drive_as_well_as_it_did(name, position, heading):
    plant, model = PLANTS[name], nonholo.load(STORED / "v2" / "models" / f"{name}.ckpt")
    drive = read_runs(plant.drives(1000, 1, 40), plant.coordinates[2:], [*plant.ranges])
    *errors, within_band = score(model, windows_of(drive))
    assert (errors < 1.15 * np.array([position, heading])).all() and within_band > 83


@pytest.mark.parametrize("name", ["cart_pole", "rubbing_sleigh", "double_pendulum"])
def test_the_lab_case_gives_the_terms_that_it_gave(name):
    model, before = lab_model(name), LAB_CASE[name]
    assert model.n_constraints == before["count"]
    assert set(model.coefficients) == set(before["coefficients"])
    for term, (value, error) in before["coefficients"].items():
        assert model.coefficients[term].value == pytest.approx(value, abs=error + 1e-7)
