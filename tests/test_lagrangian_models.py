import runpy
from xml.etree import ElementTree

import numpy as np
import pytest
import torch

import nonholo
from nonholo.data.sampling import draw_points, observe, training_sets
from nonholo.data.streams import Stream
from nonholo.networks.learning.losses import STANDARD_LOSS, Loss
from nonholo.networks.learning.progress import TERMS
from tests.support import (
    BRIEF,
    ROOT,
    SMALL,
    command,
    final_figures,
    last_checkpoint,
    metrics_of,
    quick_train,
    same_weights,
    samples_of,
    settings_for,
    shaken,
    shared_run,
    started_model,
    system_for,
    train,
)
from tests.test_sweeps import summary, sweep

PENDULUM = ("system=double_pendulum", "system.samples.train=500", "system.samples.test=100")
PENDULUM += ("system.samples.validation=100", "system.horizon=0.5")
ROBOT = system_for("robot", "system.drag=1")
ACCELERATION = TERMS.index("acceleration")


@pytest.fixture(scope="module")
def robot_run(tmp_path_factory):
    arguments = (
        "system=robot",
        "system.drag=1",
        "model.friction=true",
        "trainer.max_steps=1500",
    )
    return shared_run(tmp_path_factory, "robot", lambda folder: quick_train(folder, *arguments))[0]


@final_figures()
def test_the_pendulum_picks_a_lagrangian_model_learns_and_is_animated(tmp_path):
    outcome = train(tmp_path, *PENDULUM, "trainer.max_steps=2000", "conclusions=false")
    metrics, page = metrics_of(tmp_path), (tmp_path / "report.html").read_text()
    assert metrics["model"] == "lagrangian" and metrics["acceleration_error"] < 0.01
    assert metrics["forecast_error"] < 0.01 and metrics["energy_drift_percent"] < 0.5
    assert metrics["force_error"] is metrics["energy_error_percent"] is None
    assert "one of many Lagrangians" in outcome.out and "one of many Lagrangians" in page
    for name in ("accelerations.pdf", "forecasts.pdf", "energy.pdf"):
        assert (tmp_path / "figures" / name).exists()
    moving = ElementTree.parse(tmp_path / "figures" / "animation.svg").findall(".//{*}animate")
    assert [len(set(each.get("values").split(";"))) > 100 for each in moving] == [True, True]
    mass = nonholo.load(tmp_path).mass_matrix([0.3, -0.7])
    np.testing.assert_allclose(mass / mass[1, 1], [[2, np.cos(1)], [np.cos(1), 1]], atol=0.03)


@pytest.mark.parametrize(
    ("arguments", "bound"),
    [
        ("model=lnn trainer.max_steps=1000", 0.2),
        ("model=lagrangian loss=next_step trainer.max_steps=400", 0.1),
        ("model=mechanical trainer.max_steps=800", 0.05),
    ],
)
def test_other_families_and_losses_learn_the_pendulum(tmp_path, arguments, bound):
    assert train(tmp_path, *PENDULUM, *arguments.split(), *BRIEF, figures=False).status == 0
    assert metrics_of(tmp_path)["acceleration_error"] < bound


def test_a_lagrangian_model_is_given_no_momenta():
    disk = system_for("disk")
    samples, _ = training_sets(disk, settings_for("system=disk", "model=lagrangian", *SMALL))
    assert torch.equal(samples.motion, samples.qdot)
    q, qdot, h = samples.q[:3], samples.qdot[:3], 1e-5
    later = nonholo.Mechanism(disk).simulate([0, h], q, disk.motion_of(q, qdot)).qdot[-1]
    torch.testing.assert_close((later - qdot) / h, samples.motion_rate[:3], rtol=0, atol=1e-3)


@pytest.mark.parametrize("family", ["lagrangian", "lnn"])
def test_every_loss_vanishes_on_the_models_own_motion_and_measures_what_it_says(family):
    samples = samples_of(ROBOT, 200, form="qdot")
    model = shaken(started_model(ROBOT, samples, f"model={family}", "model.friction=true"), 0.02)
    qdot = model.project(samples.q, samples.qdot).detach()
    qddot = model.vector_field(samples.q, qdot, samples.u)[1].detach()

    def value(loss, *rates):
        table = model.scaling.table(type(samples)(samples.q, qdot, *rates, samples.u))
        return loss(model, table.T)[ACCELERATION].item()

    derivative, next_step = (
        Loss(settings_for(f"loss={x}").loss) for x in ("derivative", "next_step")
    )
    assert value(STANDARD_LOSS, qdot, qddot) < 1e-20 < 1e-3 < value(STANDARD_LOSS, qdot, 2 * qddot)
    assert value(derivative, qdot, qddot + 2) == pytest.approx(4 / 2)
    path = nonholo.Mechanism(model).simulate(
        [0, 0.01], samples.q, qdot=qdot, u=lambda *_: samples.u
    )
    rates = (path.q[1] - samples.q) / 0.01, (path.qdot[1] - qdot) / 0.01
    assert value(next_step, rates[0] + 100, rates[1]) == pytest.approx(1 / 2, rel=1e-4)


def test_next_step_samples_lead_to_the_true_next_state():
    points = draw_points(ROBOT, 5, Stream.TEST.generator(0))
    samples = observe(ROBOT, points, "qdot", step=0.01)
    path = nonholo.Mechanism(ROBOT).simulate(
        [0, 0.01], points.q, qdot=points.motion, u=lambda *_: points.u
    )
    torch.testing.assert_close(
        samples.motion + 0.01 * samples.motion_rate, path.qdot[1], rtol=0, atol=1e-6
    )


def test_the_tutorials_recipe(tmp_path):
    short = *PENDULUM[1:4], *BRIEF, "trainer.max_steps=3"
    assert train(tmp_path, "experiment=lnn_tutorial", *short, figures=False).status == 0
    settings = settings_for("experiment=lnn_tutorial")
    network, trainer = settings.model.energy, settings.trainer
    assert (network.width, network.depth, network.activation) == (128, 2, "softplus")
    assert (trainer.max_steps, trainer.batch_size, settings.system.samples.train) == (
        150_000,
        1500,
        1500,
    )
    assert [settings.optimizer.lr * f for f in settings.scheduler.factors] == pytest.approx(
        [3e-4, 1e-4]
    )
    assert (settings.optimizer.name, settings.loss.name) == ("adam", "derivative")


def test_inputs_and_friction_are_learned(robot_run):
    assert metrics_of(robot_run)["acceleration_error"] < 0.01
    model = nonholo.load(robot_run)
    assert model.inputs == ["torque_left", "torque_right"]
    coasting = model.acceleration([0, 0, 0], [1, 0, 0], u=[0, 0])
    np.testing.assert_allclose(coasting, [-2 / 5, 0, 0], atol=0.05)


def test_the_example_steers_the_true_robot_to_its_goal(robot_run):
    script = str(ROOT / "examples" / "steer_robot.py")
    printed = command(
        lambda: runpy.run_path(script, run_name="__main__"), robot_run, "system.drag=1"
    ).out
    assert float(printed.split("misses it by ")[1].split()[0]) < 0.1


def test_a_lagrangian_run_resumes_exactly(tmp_path):
    common = "system=robot", "model.friction=true", "scheduler=constant"
    quick_train(tmp_path / "whole", *common, "trainer.max_steps=50")
    for steps in (23, 50):
        quick_train(tmp_path / "parts", *common, f"trainer.max_steps={steps}", "resume=auto")
    assert same_weights(*(last_checkpoint(tmp_path / name).weights for name in ("whole", "parts")))


def test_a_sweep_over_both_forms_ranks_by_acceleration(tmp_path):
    outcome = sweep(tmp_path, "model=lagrangian,mechanical", "trainer.max_steps=50")
    assert "relative error of the acceleration" in outcome.out
    assert [row["rank"] for row in summary(tmp_path)] == ["2", "1"]
