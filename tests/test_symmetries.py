import shutil
import signal
from contextlib import suppress

import pytest
import torch

import nonholo
from nonholo.networks.learning.learner import Learner
from nonholo.networks.learning.symmetry_trials import Searched, search
from tests.store_runs import REPEATABLE, TINY
from tests.support import (
    ROOT,
    last_checkpoint,
    quick_train,
    same_weights,
    samples_of,
    shaken,
    started_model,
    stopping_when,
    system_for,
    train,
)

RIPPLED_DISK = '''
from dataclasses import dataclass
from nonholo.systems.disk import Disk

@dataclass(kw_only=True)
class Rippled(Disk):
    """Its potential varies with y by 1 %, from trough to crest."""

    def energy(self, q, p):
        return super().energy(q, p) + 0.005 * 9.81 * q[..., 2].cos() * q[..., 1].sin()
'''


@pytest.fixture
def no_main_stage(monkeypatch):
    """The search keeps its whole budget, and the run ends with it."""
    spent = Learner.spent.fget
    monkeypatch.setattr(Learner, "spent", property(lambda x: spent(x) if x.search.trial else 1.0))


def test_a_dependence_of_one_percent_stays_and_the_true_symmetries_go(tmp_path, no_main_stage):
    (tmp_path / "rippled.py").write_text(RIPPLED_DISK)
    own = "system._target_=rippled.Rippled", f"+system.file={tmp_path / 'rippled.py'}"
    outcome = quick_train(tmp_path / "run", "system=disk", "model=mechanical", *own)
    found = nonholo.load(tmp_path / "run").symmetries
    assert found == {"energy": ["x", "psi", "phi"], "rows": ["x", "y", "phi"]}
    for text in (outcome.out, (tmp_path / "run" / "report.html").read_text()):
        assert "H does not depend on x, psi, phi." in text and "b is zero." in text


def test_the_table_is_seen_to_turn_and_the_search_can_be_turned_off(tmp_path):
    outcome = quick_train(tmp_path / "on", "system=ball_solid", "model=mechanical")
    assert "b is kept." in outcome.out
    assert nonholo.load(tmp_path / "on").symmetries["rows"] == []
    off = "model.symmetries=false", "trainer.max_steps=20"
    quick_train(tmp_path / "off", "system=ball_solid", "model=mechanical", *off)
    assert nonholo.load(tmp_path / "off").symmetries == {"energy": [], "rows": []}


def change_the_rules(monkeypatch):
    """Longer trials, and the networks in the opposite order."""

    def changed(networks, steps, limit_of):
        return search(dict(reversed(networks.items())), steps + 1, limit_of)

    monkeypatch.setattr("nonholo.networks.learning.symmetry_trials.search", changed)


def test_stored_trials_stand_when_the_rules_change_before_a_resume(
    tmp_path, monkeypatch, no_main_stage
):
    monkeypatch.setattr("nonholo.networks.learning.symmetry_search.TRIAL_STEPS", 10)
    monkeypatch.setattr("nonholo.networks.learning.symmetry_search.LEAST_TRIAL_STEPS", 10)
    monkeypatch.setattr("nonholo.training.data_module.LONGEST_BLOCK", 5)
    run, arguments = tmp_path / "run", (*TINY, *REPEATABLE, "model=mechanical", "noise=on")

    def amid_a_refit_of_the_energy(progress):
        trial = progress.search.trials[-1]
        return progress.search.incumbent and trial.network == "energy" and trial.dropped

    with stopping_when(amid_a_refit_of_the_energy):
        assert train(run, *arguments, figures=False).status == 128 + signal.SIGTERM
    stopped = last_checkpoint(run).progress.search
    same = shutil.copytree(run, tmp_path / "same")
    assert train(tmp_path / "x", f"resume={same}", figures=False).status == 0
    change_the_rules(monkeypatch)
    assert train(tmp_path / "x", f"resume={run}", figures=False).status == 0
    unchanged, changed = (last_checkpoint(x).progress.search for x in (same, run))
    count = len(stopped.trials)
    assert changed.trials[:count] == stopped.trials
    assert changed.losses[:count] == unchanged.losses[:count]
    later = changed.trials[count:]
    assert {trial.network for trial in later} == {"energy"} and changed.outcome == "done"
    assert 11 in {trial.steps for trial in later}
    assert nonholo.load(run).symmetries["rows"] == nonholo.load(same).symmetries["rows"] != []


def test_a_search_of_format_1_opens_whole_and_goes_on_when_the_rules_have_changed(
    tmp_path, monkeypatch
):
    run = shutil.copytree(ROOT / "tests/stored_runs/v1/stopped_in_search", tmp_path / "run")
    before = last_checkpoint(run)
    assert len(before.progress.search.trials) == len(before.progress.search.losses) + 1
    change_the_rules(monkeypatch)
    after = last_checkpoint(run)
    assert same_weights(after.weights, before.weights)
    assert after.progress.search.trials == before.progress.search.trials
    budget = f"trainer.max_steps={2 * after.step}"
    outcome = train(tmp_path / "x", f"resume={run}", budget, figures=False)
    assert outcome.status == 0, outcome.err
    progress = last_checkpoint(run).progress
    assert progress.search.first == len(before.progress.search.trials)
    assert progress.best.loss < before.progress.best.loss


def test_a_dropped_input_has_no_effect_and_comes_back_without_a_jump():
    disk = system_for("disk")
    samples = samples_of(disk, 500)
    model = shaken(started_model(disk, samples))
    for network in model.networks().values():
        network.mask({0, 4, 5} if network is model.constraint_network else {0, 4})
    field = model.vector_field(samples.q, samples.motion)
    moved = samples.q + torch.tensor([1.0, 0, 0, 0, 2]).double()
    torch.testing.assert_close(model.vector_field(moved, samples.motion), field)
    assert not model.constraints(samples.q)[1].any()
    for network in model.networks().values():
        network.mask(())
    torch.testing.assert_close(model.vector_field(moved, samples.motion), field)
    assert not model.constraints(samples.q)[1].any()


def outcome_of_search(loss_of):
    """The inputs left out, where a trial's loss is `loss_of(dropped, steps trained so far)`."""
    trials, dropped, trained, loss = (
        search({"energy": Searched(frozenset(range(4)))}, 100),
        frozenset(),
        0,
        None,
    )
    try:
        while True:
            trial = trials.send(loss)
            loss = loss_of(trial.dropped, trained + trial.steps)
            if loss <= trial.at_most:
                dropped, trained = trial.dropped, trained + trial.steps
    except StopIteration:
        return set(dropped)


@pytest.mark.parametrize(
    ("loss_of", "expected"),
    [
        (lambda dropped, steps: 1e-5 + (3 in dropped), {0, 1, 2}),
        # Input 2 is too weak to be seen beside the first fit's error.
        (lambda dropped, steps: (1e-4 if steps < 500 else 1e-8) + 1e-6 * (2 in dropped), {0, 1, 3}),
        # Under a high floor of noise, a rise of a fifth is real.
        (lambda dropped, steps: 0.1 + 0.02 * (0 in dropped), {1, 2, 3}),
        # Inputs 0, 1 and 2 can only go together.
        (
            lambda dropped, steps: 1e-5 + 0.1 * (len(dropped & {0, 1, 2}) % 3) + (3 in dropped),
            {0, 1, 2},
        ),
        (lambda dropped, steps: float("nan") if dropped else 1e-5, set()),
    ],
)
def test_decisions(loss_of, expected):
    assert outcome_of_search(loss_of) == expected


@pytest.mark.parametrize(("trained", "rests"), [(0.9, True), (0.1, False)])
def test_constraints_rest_if_training_hardly_improves_on_their_start(trained, rests):
    trials = search({"rows": Searched(frozenset(range(3)), frozenset([0]), may_rest=True)}, 100)
    seen = [next(trials)]
    with suppress(StopIteration):
        while True:
            dropped, steps = seen[-1].dropped, seen[-1].steps
            seen.append(trials.send(9.0 if dropped - {0} else trained if steps else 1.0))
    assert seen[0].dropped == {0} and any(trial.last_chance for trial in seen) == rests
    assert ([trial.dropped for trial in seen if trial.steps] == [{0}, set()]) == rests


@pytest.mark.parametrize(("without", "expected"), [(0.5, {0, 1}), (2.0, set())])
def test_inputs_likely_unused_go_only_if_a_long_refit_bears_it_out(without, expected):
    trials = search({"energy": Searched(frozenset(range(3)), likely_unused=frozenset([0, 1]))}, 100)
    trial, dropped = next(trials), frozenset()
    with suppress(StopIteration):
        while True:
            refitted = trial.dropped == {0, 1} and (dropped or trial.steps >= 400)
            loss = without if refitted else 9.0 if trial.dropped else 1.0
            dropped = trial.dropped if loss <= trial.at_most else dropped
            trial = trials.send(loss)
    assert dropped == expected
