"""train.py from its arguments to its run folder."""

import html
import re

import pytest

from nonholo.networks.learning.learner import Learner
from nonholo.storage.checkpoint import Checkpoint
from nonholo.training.data_module import LONGEST_BLOCK
from tests.support import (
    SMALL,
    assert_refused,
    board_of,
    last_checkpoint,
    metrics_of,
    quick_train,
    same_weights,
    settings_for,
    train,
)

FIGURES = ["path", "coordinates", "forces", "deviations", "energy", "error_growth", "losses"]


def test_a_short_run_really_learns(particle_run):
    folder, outcome = particle_run
    metrics, history = metrics_of(folder), last_checkpoint(folder).progress.history
    assert metrics["force_error"] < 0.0125 and metrics["energy_error_percent"] < 0.303
    assert metrics["rollout_error"] < 0.1
    assert metrics["val_loss"] < 1e-3 * history[0]["val/loss"]
    assert metrics["steps"] == 1500
    assert "Force error" in outcome.out and "0.0125" in outcome.out
    assert str(folder / "report.html") in outcome.out


def test_networks_learn_what_no_polynomial_start_gives(disk_run):
    history = last_checkpoint(disk_run).progress.history
    assert history[0]["val/loss"] > 0.1 and metrics_of(disk_run)["force_error"] < 0.02


def test_the_run_folder_is_whole(particle_run):
    folder, _ = particle_run
    for name in ("config", "hydra", "overrides"):
        assert (folder / ".hydra" / f"{name}.yaml").stat().st_size
    for name in FIGURES:
        assert (folder / "figures" / f"{name}.pdf").read_bytes().startswith(b"%PDF")
    page = (folder / "report.html").read_text()
    assert [source[:22] for source in re.findall(r'(?:src|href)="([^"]*)', page)] == [
        "data:image/png;base64,"
    ] * len(FIGURES)
    assert "scores on its validation set" in html.unescape(page)


def test_tensorboard_has_terms_rates_deviations_results_and_figures(particle_run):
    board = board_of(particle_run[0])
    scalars = set(board.Tags()["scalars"])
    for term in ("loss", "velocity", "force", "multiplier", "constraint"):
        assert {f"train/{term}", f"val/{term}"} <= scalars
    assert {
        "lr/energy",
        "lr/rows",
        "lr/multipliers",
        "deviation/true",
        "deviation/learned",
    } <= scalars
    final = board.Scalars("final/force_error")[0].value
    assert final == pytest.approx(metrics_of(particle_run[0])["force_error"])
    assert sorted(board.Tags()["images"]) == sorted(f"figures/{name}" for name in FIGURES)
    assert "_hparams_/session_start_info" in board.PluginTagToContent("hparams")


def test_best_checkpoint_has_the_lowest_validation_loss_and_last_has_the_end(tmp_path):
    unsteady = "scheduler=constant", "optimizer.lr=0.2", "trainer.validate_every=10"
    quick_train(tmp_path, "noise=on", "trainer.max_steps=205", *unsteady)
    best, last = Checkpoint.read(tmp_path / "checkpoints/best.ckpt"), last_checkpoint(tmp_path)
    lowest = min(last.progress.history, key=lambda entry: entry["val/loss"])
    assert (best.step, best.val_loss) == (lowest["step"], lowest["val/loss"])
    assert best.step < last.step == 205


def test_a_seed_gives_the_same_model_however_often_it_is_validated(tmp_path):
    runs = {"a": (0, 500), "b": (0, 7), "c": (1, 500)}
    for name, (seed, every) in runs.items():
        arguments = f"seed={seed}", f"trainer.validate_every={every}", "trainer.max_steps=60"
        quick_train(tmp_path / name, *arguments)
    a, b, c = (last_checkpoint(tmp_path / name).weights for name in runs)
    assert same_weights(a, b) and not same_weights(a, c)


def test_each_network_has_its_own_shape_rate_and_schedule(tmp_path):
    quick_train(
        tmp_path,
        "trainer.max_steps=40",
        "trainer.precision=64",
        "scheduler=constant",
        "optimizer.lr=1e-3",
        "model.energy.lr=2e-3",
        "model.rows.width=5",
        "model.rows.depth=1",
        "model.rows.activation=tanh",
        "scheduler@model.multipliers.scheduler=step",
        "model.multipliers.scheduler.warmup=0",
    )
    last = last_checkpoint(tmp_path)
    rates = [last.progress.history[-1][f"lr/{name}"] for name in ("energy", "rows", "multipliers")]
    assert rates == pytest.approx([2e-3, 1e-3, 1e-6])
    assert [tuple(w.shape) for w in last.model().constraint_network.mlp.hidden] == [(5, 4)]


@pytest.fixture
def hundred_steps_a_second(monkeypatch):
    """A clock that only training steps move."""
    steps, take_steps = [], Learner.train

    def counted(learner, batches):
        take_steps(learner, batches)
        steps.append(len(batches))

    monkeypatch.setattr(Learner, "train", counted)
    monkeypatch.setattr("time.monotonic", lambda: sum(steps) / 100)


def test_a_time_limit_ends_a_run_with_its_results(tmp_path, hundred_steps_a_second):
    narrow = (f"model.{name}.width=4" for name in ("energy", "rows", "multipliers"))
    outcome = quick_train(tmp_path, "experiment=paper_disk", "trainer.max_time=3", *narrow)
    assert "24,000,000 steps would take about 66.7 h" in outcome.out
    assert 300 <= metrics_of(tmp_path)["steps"] < 300 + LONGEST_BLOCK


def test_a_tight_time_limit_leaves_the_main_stage_its_share(tmp_path, hundred_steps_a_second):
    quick_train(tmp_path, "system=disk", "noise=on", "trainer.max_time=3")
    progress = last_checkpoint(tmp_path).progress
    assert progress.search.outcome == "cut short" and progress.step > progress.stage_step
    assert progress.history[-1]["lr/multipliers"] == 0 < progress.best.step - progress.stage_step


def test_nan_stops_the_run_and_keeps_the_best_checkpoint(tmp_path):
    outcome = train(tmp_path, *SMALL, "optimizer.lr=1e30", "trainer.max_steps=200")
    assert_refused(outcome, "NaN", "best.ckpt holds step 0", "optimizer.lr")
    for name in ("best", "last"):
        weights = Checkpoint.read(tmp_path / "checkpoints" / f"{name}.ckpt").weights
        assert all(weight.isfinite().all() for weight in weights.values())


@pytest.mark.parametrize(
    ("name", "noise", "widths", "rates", "epochs", "counts", "batches"),
    [
        ("disk", "off", [200, 300, 400], [5e-5] * 3, 500_000, (48_000, 3000), 48),
        ("disk", "on", [200, 300, 400], [5e-5] * 3, 50_000, (48_000, 3000), 48),
        ("ball_solid", "on", [200, 200, 50], [5e-5] * 3, 300_000, (12_000, 3000), 12),
        ("ball_hollow", "off", [200, 200, 50], [5e-5] * 3, 300_000, (12_000, 3000), 12),
        ("particle", "off", [270, 270, 50], [5e-5, 5e-5, 3e-6], 300_000, (5000, 2000), 1),
    ],
)
def test_published_recipes(name, noise, widths, rates, epochs, counts, batches):
    settings = settings_for(f"experiment=paper_{name}", f"noise={noise}")
    model, trainer, samples = settings.model, settings.trainer, settings.system.samples
    networks = [model.energy, model.multipliers, model.rows]
    assert [(n.width, n.depth, n.activation) for n in networks] == [(w, 2, "tanh") for w in widths]
    assert [n.lr or settings.optimizer.lr for n in networks] == rates
    assert (samples.train, samples.validation) == counts
    assert samples.train / trainer.batch_size == trainer.validate_every == batches
    assert trainer.max_steps == epochs * batches
    assert (settings.optimizer.name, settings.loss.name) == ("adam", "published")
    assert not (model.scaled or model.shortcuts or model.symmetries)
    assert model.affine == name.startswith("ball")
    assert not settings.system.model_extra.get("unit_quaternion")
    if name == "disk":
        assert (
            model.energy.scheduler is None and model.rows.scheduler == model.multipliers.scheduler
        )
        assert model.rows.scheduler.milestones == [150_000 * 48, 300_000 * 48]
        assert [5e-5 * f for f in model.rows.scheduler.factors] == pytest.approx([2e-5, 1e-5])


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ("system=dsk", "Did you mean 'disk'?"),
        ("noise=true", "Choose from: off, on"),
        ("sytem=disk", "Did you mean 'system'?"),
        ("trainer.max_step=5", "Did you mean 'max_steps'?"),
        ("system=disk system.radus=2", "Did you mean 'radius'?"),
        ("+trainer.colour=red", "trainer.colour is not a setting"),
        ("+system.colour=red", "system.colour is not a setting"),
        ("optimizer.lr=-1", "optimizer.lr=-1 is not valid: expected greater than 0"),
        ("optimizer.lr=fast", "optimizer.lr='fast'"),
        ("optimizer.lr=nan", "finite"),
        ("trainer.max_steps=0", "positive integer"),
        ("trainer.max_steps=null", "max_steps, max_time or both"),
        ("trainer.max_time=soon", "HH:MM:SS"),
        ("trainer.max_time={minutes:a}", "a number for each unit"),
        ("system.samples.train=100000000000", "GB of memory"),
        ("system.path=cart.csv", "Write: system=recording system.path="),
        ("seed=-1", "seed=-1"),
        ("scheduler=step scheduler.factors=[1]", "one factor for each milestone"),
        ("scheduler.floor=2", "scheduler.floor=2"),
        ("model.rows.activation=relu", "'silu'"),
        ("model=mechanical loss=published", "loss=tuned"),
        ("system=trailers system.trailers=40", "43 coordinates: expected at most 20"),
        ("system=robot model=mechanical", "has friction or inputs"),
        ("model=mechanical model.friction=true", "cannot learn friction"),
        ("model=three_network loss=next_step", "model=lagrangian or lnn"),
        ("system=double_pendulum loss=published", "does not fit model=lagrangian"),
        ("system.mass=0", "system.mass=0"),
        ("system.box.x=[1,-1]", "expected [low, high]"),
        ("+system.start.w=1", "unknown name 'w'"),
        ("system.solve_for=[p_y] +system.box.p_z=[0,1] +system.start.p_z=1", "NaN or inf"),
        ("system._target_=nonholo.systems.loading.Path", "not a system"),
        ("system._target_=nowhere.Thing", "Cannot find nowhere.py"),
        ("seed=${missing}", "missing"),
        ("system=disk,particle", "Add -m"),
        ("disk", "expected key=value"),
        ("--config-dir=/nowhere", "/nowhere"),
    ],
)
def test_bad_settings_get_one_message_and_leave_no_run(tmp_path, arguments, phrase):
    assert_refused(train(tmp_path / "run", *arguments.split()), phrase)
    assert not (tmp_path / "run").exists()
