from contextlib import suppress

import pytest
import torch

import nonholo
from nonholo.discovery.symmetry_trials import Searched, search
from tests.support import SMALL, quick_train, samples_of, shaken, started_model, system_for, train

RIPPLED_DISK = '''
from dataclasses import dataclass
from nonholo.systems.disk import Disk

@dataclass(kw_only=True)
class Rippled(Disk):
    """Its potential varies with y by 1 %, from trough to crest."""

    def energy(self, q, p):
        return super().energy(q, p) + 0.005 * 9.81 * q[..., 2].cos() * q[..., 1].sin()
'''


def test_a_dependence_of_one_percent_stays_and_the_true_symmetries_go(tmp_path):
    (tmp_path / "rippled.py").write_text(RIPPLED_DISK)
    own = "system._target_=rippled.Rippled", f"+system.file={tmp_path / 'rippled.py'}"
    outcome = train(tmp_path / "run", *SMALL, "system=disk", "model=mechanical", *own)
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


def test_a_switch_that_is_off_has_no_effect_and_goes_back_on_without_a_jump():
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
    """The switches left off, where a trial's loss is `loss_of(off, steps trained so far)`."""
    trials, off, trained, loss = search({"energy": Searched(range(4))}, 100), frozenset(), 0, None
    try:
        while True:
            trial = trials.send(loss)
            loss = loss_of(trial.off, trained + trial.steps)
            if loss <= trial.at_most:
                off, trained = trial.off, trained + trial.steps
    except StopIteration:
        return set(off)


@pytest.mark.parametrize(
    ("loss_of", "expected"),
    [
        (lambda off, steps: 1e-5 + (3 in off), {0, 1, 2}),
        # Switch 2 is too weak to be seen beside the first fit's error.
        (lambda off, steps: (1e-4 if steps < 500 else 1e-8) + 1e-6 * (2 in off), {0, 1, 3}),
        # Under a high floor of noise, a rise of a fifth is real.
        (lambda off, steps: 0.1 + 0.02 * (0 in off), {1, 2, 3}),
        # Switches 0, 1 and 2 can only go together.
        (lambda off, steps: 1e-5 + 0.1 * (len(off & {0, 1, 2}) % 3) + (3 in off), {0, 1, 2}),
        (lambda off, steps: float("nan") if off else 1e-5, set()),
    ],
)
def test_decisions(loss_of, expected):
    assert outcome_of_search(loss_of) == expected


@pytest.mark.parametrize(("trained", "rests"), [(0.9, True), (0.1, False)])
def test_rows_rest_if_training_hardly_improves_on_their_start(trained, rests):
    trials = search({"rows": Searched(range(3), frozenset([0]), may_rest=True)}, 100)
    seen = [next(trials)]
    with suppress(StopIteration):
        while True:
            off, steps = seen[-1].off, seen[-1].steps
            seen.append(trials.send(9.0 if off - {0} else trained if steps else 1.0))
    assert seen[0].off == {0} and any(trial.last_chance for trial in seen) == rests
    assert ([trial.off for trial in seen if trial.steps] == [{0}, set()]) == rests


@pytest.mark.parametrize(("without", "dropped"), [(0.5, {0, 1}), (2.0, set())])
def test_a_hunch_is_followed_only_if_a_long_refit_bears_it_out(without, dropped):
    trials = search({"energy": Searched(range(3), hunch=frozenset([0, 1]))}, 100)
    trial, off = next(trials), frozenset()
    with suppress(StopIteration):
        while True:
            refitted = trial.off == {0, 1} and (off or trial.steps >= 400)
            loss = without if refitted else 9.0 if trial.off else 1.0
            off = trial.off if loss <= trial.at_most else off
            trial = trials.send(loss)
    assert off == dropped
