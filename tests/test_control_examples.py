"""The examples that close a loop around a learned model."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import nonholo

ROOT = Path(__file__).parents[1]


def example(name):
    return SimpleNamespace(**runpy.run_path(str(ROOT / "examples" / f"{name}.py")))


def test_a_learned_model_balances_the_pole_as_well_as_the_true_one(tmp_path):
    pole = example("balance_cart_pole")
    model = nonholo.fit(pole.record(0, seconds=3), angles=["tilt"], inputs=["volts"], verbose=False)
    learned = pole.balance(*model.linearize(pole.TOP[:2], pole.TOP[2:], [0.0]), seed=0, seconds=6)
    true = pole.balance(*pole.true_slopes(), seed=0, seconds=6)
    assert learned.lean.abs().max() < 0.25 and learned.lean[learned.t > 3].abs().max() < 0.03
    assert pole.tracking_error(learned) < 1.5 * pole.tracking_error(true) < 0.05
    assert (learned.x - true.x).abs().max() < 0.002
    pole.draw({"learned": learned, "true": true}, tmp_path / "pole.png")


def test_predictive_control_needs_the_delays(tmp_path):
    eight = example("figure_of_eight")
    car = eight.true_car()
    models = {"true": car, "prompt": car._replace(delays=[0.0, 0.0])}
    logs = {name: eight.drive(model, car, seed=0, seconds=5) for name, model in models.items()}
    assert eight.tracking_error(logs["true"]) < min(0.003, eight.tracking_error(logs["prompt"]) / 2)
    eight.draw(logs, tmp_path / "eight.png")


def test_predictive_control_drives_a_stored_vehicle():
    eight, model = example("figure_of_eight"), nonholo.load(ROOT / "tests/stored_runs/v2/vehicle")
    robot = eight.Car(model.to_casadi(), [*model.delays.values()])

    def slowly(t):  # the robot is slower than the example's car
        return eight.eight(t) / 5

    log = eight.drive(robot, robot, seed=0, seconds=3, path=slowly)
    assert np.isfinite(log.miss).all() and eight.tracking_error(log) < 0.005
