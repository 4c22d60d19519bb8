"""evaluate.py, and a system of the user's own."""

import shutil

import numpy as np
import pytest
import torch

import nonholo
from nonholo.evaluation.reference import Reference
from tests.support import (
    ROOT,
    SMALL,
    assert_refused,
    evaluate,
    metrics_of,
    quick_train,
    system_for,
    train,
    without_figures,
)


def quick_evaluate(*arguments):
    """Without the figures, where another test draws the same ones."""
    with without_figures():
        return evaluate(*arguments)


def test_a_moved_run_gives_the_same_metrics_again(particle_run, tmp_path):
    folder = shutil.copytree(particle_run[0], tmp_path / "moved")
    (folder / "metrics.json").unlink()
    assert quick_evaluate(f"run={folder}").status == 0
    assert metrics_of(folder) == metrics_of(particle_run[0])


def test_metrics_follow_from_the_public_methods(particle_run):
    folder, _ = particle_run
    metrics, model = metrics_of(folder), nonholo.load(folder)
    test = Reference.read(folder / "reference.pt").test
    miss = (model.constraint_force(test.q, test.motion) - test.force).norm(dim=1).mean()
    assert metrics["force_error"] == pytest.approx(float(miss / test.force.norm(dim=1).mean()))
    t, ones = np.linspace(0, 1, 401), np.ones(3)
    ours, true = (
        m.simulate(t, ones, ones, project=False)
        for m in (model, nonholo.Mechanism(system_for("particle")))
    )
    distance = np.linalg.norm(np.r_[ours.q[-1] - true.q[-1], ours.p[-1] - true.p[-1]])
    assert metrics["rollout_error"] == pytest.approx(distance, rel=1e-4)
    slip = ours.qdot[:, 2] - ours.q[:, 1] * ours.qdot[:, 0]
    assert metrics["true_constraint_deviation"] == pytest.approx(np.sqrt(np.mean(slip**2)))
    A, b = model.constraints(ours.q)
    slip = ((A[:, 0] * ours.qdot).sum(1) - b[:, 0]) / np.linalg.norm(A[:, 0], axis=1)
    assert metrics["learned_constraint_deviation"] == pytest.approx(np.sqrt(np.mean(slip**2)))
    assert metrics["characteristic_time"] == pytest.approx(1 / metrics["lyapunov_exponent"])


def test_another_start_and_horizon_leave_the_runs_own_results(particle_run, tmp_path):
    folder = shutil.copytree(particle_run[0], tmp_path / "run")
    outcome = evaluate(f"run={folder}", "horizon=1.5", "start={y: 2.5, p_y: 1}")
    (other,) = (folder / "evaluations").iterdir()
    assert metrics_of(other)["horizon"] == 1.5
    assert metrics_of(other)["left_data_at"] == pytest.approx(0.55, abs=0.1)
    assert "left the range of the training data" in outcome.out
    assert metrics_of(folder) == metrics_of(particle_run[0])


def test_a_lost_last_checkpoint_does_not_cost_the_stored_results(particle_run, tmp_path):
    folder = shutil.copytree(particle_run[0], tmp_path / "run")
    (folder / "checkpoints" / "last.ckpt").unlink()
    assert "last.ckpt is missing or damaged" in evaluate(f"run={folder}").out
    assert metrics_of(folder) == metrics_of(particle_run[0])


def test_bad_requests(particle_run, tmp_path):
    run = f"run={particle_run[0]}"
    assert_refused(evaluate(), "run=FOLDER")
    assert_refused(evaluate(f"run={tmp_path}/none"), "does not exist")
    assert_refused(evaluate(f"run={tmp_path}"), "holds no run")
    assert_refused(evaluate(f"run={particle_run[0].parent}"), f"such as {particle_run[0]}")
    assert_refused(evaluate(run, "horizon=-1"), "horizon=-1")
    assert_refused(evaluate(run, "start={w: 1}"), "unknown name 'w'")
    assert_refused(evaluate(run, "horizn=1"), "Did you mean 'horizon'?")


@pytest.fixture
def coin(tmp_path):
    return shutil.copytree(ROOT / "examples" / "coin", tmp_path / "mine")


def test_own_system_trains_and_its_run_outlives_its_file(coin, tmp_path):
    run = tmp_path / "run"
    quick_train(run, "system=coin", "model=mechanical", "system.horizon=4", f"--config-dir={coin}")
    assert metrics_of(run)["force_error"] < 1e-5

    # The heading turns evenly, and gravity drives two thirds of its share along it.
    t = np.linspace(0, 3, 7)
    path = nonholo.load(run).simulate(t, q=[0, 0, 0, 0], p=[0, 0, 0.0625, 0])
    pull = 2 / 3 * 9.81 * np.sin(0.1)
    np.testing.assert_allclose(path.q[:, 0], pull / 2 * np.sin(t) ** 2, atol=1e-5)

    source = (coin / "coin.py").read_text()
    (coin / "coin.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\n{source}")
    outcome = evaluate(f"run={run}", f"output={tmp_path / 'again'}")
    assert outcome.status == 0 and "missing or changed" in outcome.out
    assert not (tmp_path / "ran").exists()
    again = metrics_of(tmp_path / "again")
    assert again["force_error"] == metrics_of(run)["force_error"]
    assert again["true_constraint_deviation"] is None
    assert_refused(evaluate(f"run={run}", "horizon=1"), "system_file=PATH")
    changed = *SMALL, "system=coin", "model=mechanical", "system.horizon=4", f"--config-dir={coin}"
    assert_refused(train(run, *changed, "resume=auto"), "has changed since")
    assert quick_evaluate(f"run={run}", "horizon=1", f"system_file={coin / 'coin.py'}").status == 0


@pytest.mark.parametrize(
    ("old", "new", "phrases"),
    [
        ("heading.cos()", "heading.cosine()", ["coin.py, line", "AttributeError"]),
        ("vector([0, 0], q)", "vector([0], q)", ["gives b the shape (2, 1, 1)"]),
        ("class Coin(System):", "class Coin(System)", ["SyntaxError"]),
        ('angles = ("heading", "roll")', 'angles = ("headin",)', ["Did you mean 'heading'?"]),
    ],
)
def test_mistakes_in_a_system_file_are_explained(coin, tmp_path, old, new, phrases):
    file = coin / "coin.py"
    file.write_text(file.read_text().replace(old, new))
    assert_refused(train(tmp_path / "run", f"--config-dir={coin}", "system=coin"), *phrases)


def test_a_file_inside_a_run_is_not_executed_unasked(coin):
    quick_train(
        coin, "system=coin", "model=mechanical", "trainer.max_steps=2", f"--config-dir={coin}"
    )
    assert_refused(evaluate(f"run={coin}", "horizon=1"), "came with the run")
    assert_refused(train(coin / "unused", f"resume={coin}"), "came with the run")


def test_a_users_names_stay_text(coin, tmp_path):
    name = r"<script>$\\x$[/b]"
    for file in (coin / "coin.py", coin / "system" / "coin.yaml"):
        text = file.read_text().replace('"roll"', f'"{name}"').replace("name: coin", "name: <b>")
        file.write_text(text.replace(" roll:", f' "{name}":').replace(" p_roll:", f' "p_{name}":'))
    arguments = "system=coin", "model=mechanical", *SMALL
    outcome = train(tmp_path / "run", f"--config-dir={coin}", *arguments)
    page = (tmp_path / "run" / "report.html").read_text()
    assert outcome.status == 0 and "[/b]" in outcome.out
    assert "<script>" not in page and "&lt;script&gt;" in page and "<h1>&lt;b&gt;" in page


def test_a_system_without_constraints_trains(coin, tmp_path):
    file, config = coin / "coin.py", coin / "system" / "coin.yaml"
    file.write_text(file.read_text().partition("    def constraints")[0])
    free = config.read_text().replace("solve_for: [p_x, p_y]", "  p_x: [-1, 1]\n  p_y: [-1, 1]")
    config.write_text(free.replace("start: {", "start: {p_x: 0, p_y: 1, "))
    outcome = train(
        tmp_path / "run", f"--config-dir={coin}", "system=coin", *SMALL, "system.horizon=0.5"
    )
    metrics, model = metrics_of(tmp_path / "run"), nonholo.load(tmp_path / "run")
    assert (
        outcome.status == 0 and metrics["force_error"] is None and metrics["rollout_error"] < 1e-6
    )
    assert model.constraints(torch.zeros(7, 4))[0].shape == (7, 0, 4)
