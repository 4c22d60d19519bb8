"""Runs stored by every format version open whole, and bad files are named as such."""

import json
import os
import shutil

import numpy as np
import pytest
import torch
import yaml

import nonholo
from nonholo.storage import archive
from tests import store_runs
from tests.store_runs import STORED, ending_of, result_of
from tests.support import assert_refused, evaluate, metrics_of, train

RUNS = sorted(path.parent for path in STORED.glob("v*/*/outputs.json"))
FINISHED = [run for run in RUNS if (run / "metrics.json").exists()]
STOPPED = [run for run in RUNS if (run / "unbroken.json").exists()]
DRAWN = {"lnn"}  # the tests of the release draw a Hamiltonian run and a recording


def label(run):
    return f"{run.parent.name}-{run.name}"


def named(name):
    return [run for run in RUNS if run.name == name]


@pytest.fixture
def run(stored, tmp_path, monkeypatch):
    """A copy to work on."""
    copy = shutil.copytree(stored, tmp_path / "run")
    monkeypatch.chdir(copy)  # a recording lies beside its run
    if stored.name not in DRAWN:
        monkeypatch.setattr("nonholo.report.run_report.draw_figures", lambda results: [])
    return copy


def assert_ends_as_the_unbroken_run(stored, run):
    unbroken, resumed = json.loads((run / "unbroken.json").read_text()), ending_of(run)
    assert resumed["symmetries"] == unbroken["symmetries"]
    assert resumed["steps"] == unbroken["steps"]
    if label(stored) == "v1-stopped_recording":  # it holds no samples, so they are smoothed anew
        np.testing.assert_allclose(nonholo.load(run).acceleration([0.3], [0]), [-2.7], rtol=0.05)
        return
    for key in ("search_losses", "val_loss"):
        assert resumed[key] == pytest.approx(unbroken[key], rel=1e-3)


def test_every_format_version_has_a_stored_run():
    versions = {f"v{version}" for version in range(1, archive.FORMAT_VERSION + 1)}
    assert {run.parent.name for run in RUNS} == versions


def test_every_kind_of_run_is_stored_and_again_where_the_format_changed_it():
    present = f"v{archive.FORMAT_VERSION}"
    assert {run.name for run in RUNS} == set(store_runs.MAKERS)
    assert {run.name for run in RUNS if run.parent.name == present} >= store_runs.RENEWED


def test_the_first_runs_hold_the_rare_states_that_they_stand_for():
    def contents(name):
        return torch.load(STORED / "v1" / name / "checkpoints" / "last.ckpt")

    assert contents("recording_with_mass")["settings"]["model"]["family"] == "mechanical"
    assert contents("recording_of_a_rail")["layout"]["row_degree"] in (4, 8)
    many = torch.load(STORED / "v1" / "many_coordinates" / "model.ckpt")
    assert many["layout"]["row_degree"] == 2
    assert many["state_dict"]["row_network.start"].shape[1] == 2 * 12 + 1  # lowered to degree one
    searching = contents("stopped_in_search")["progress"]
    assert searching["search"]["incumbent"] and len(searching["search"]["losses"]) >= 5
    assert searching["step"] > searching["stage_step"]
    assert contents("stopped_recording")["progress"]["guide"]


@pytest.mark.parametrize("stored", RUNS, ids=label)
def test_a_stored_run_gives_its_outputs(stored):
    saved = stored / "model.ckpt"
    model = nonholo.load(saved if saved.exists() else stored)
    for call in json.loads((stored / "outputs.json").read_text()):
        result = result_of(model, call["method"], call["arguments"])
        np.testing.assert_allclose(result, call["result"], rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("stored", FINISHED, ids=label)
def test_a_finished_run_can_be_evaluated_and_resumed(stored, run, tmp_path):
    (run / "metrics.json").unlink()
    assert evaluate(f"run={run}").status == 0
    before = metrics_of(stored)
    if label(stored) == "v2-vehicle":  # its forecasts start from another filter, and go further
        now, then = (x["forecast_error"] / x["baseline_error"] for x in (metrics_of(run), before))
        assert now < then
        before = {key: before[key] for key in ("model", "n_constraints", "val_error")}
    if stored.parent.name == "v2" and before.get("error_beyond_noise"):  # now only what lasts
        then = before.pop("error_beyond_noise")
        assert then / 2 < metrics_of(run)["error_beyond_noise"] <= then
    for key, value in before.items():
        assert metrics_of(run)[key] == (
            pytest.approx(value, 1e-4, 1e-7) if type(value) is float else value
        )
    steps = metrics_of(stored)["steps"] + 10
    outcome = train(tmp_path / "x", f"resume={run}", f"trainer.max_steps={steps}", figures=False)
    assert outcome.status == 0, outcome.err
    searched = metrics_of(stored)["model"] in ("formula", "vehicle")
    assert metrics_of(run)["steps"] == (0 if searched else steps)


@pytest.mark.parametrize("stored", STOPPED, ids=label)
def test_a_stopped_run_can_be_evaluated_and_resumes_to_the_unbroken_run(stored, run, tmp_path):
    assert nonholo.load(run).metrics is None
    assert evaluate(f"run={run}", f"output={tmp_path / 'so_far'}").status == 0
    best = torch.load(run / "checkpoints" / "best.ckpt")
    assert metrics_of(tmp_path / "so_far")["best_step"] == best["step"]
    outcome = train(tmp_path / "x", f"resume={run}", figures=False)
    assert outcome.status == 0, outcome.err
    assert_ends_as_the_unbroken_run(stored, run)


@pytest.mark.parametrize("stored", named("stopped_recording"), ids=label)
def test_a_requeued_job_carries_a_stopped_run_on(stored, run):
    command = yaml.safe_load((run / ".hydra" / "overrides.yaml").read_text())
    step = torch.load(run / "checkpoints" / "last.ckpt")["step"]
    outcome = train(run, *command, "resume=auto", figures=False)
    assert outcome.status == 0, outcome.err
    assert f"{step:,}" in outcome.out  # starting afresh would end the same
    assert_ends_as_the_unbroken_run(stored, run)


class Payload:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def rewrite(path, **changes):
    torch.save(torch.load(path) | changes, path)


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[data.index(torch.load(path)["state_dict"]["scaling.high"].numpy().tobytes())] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "cut off"),
        (lambda path: path.write_bytes(b""), "cut off"),
        (flip_a_byte, "checksum"),
        (lambda path: path.write_text("t,x\n0,1\n"), "not a nonholo checkpoint"),
        (lambda path: torch.save({"state_dict": {}}, path), "another program"),
        (lambda path: np.savez(path.open("wb"), a=[1]), "not a nonholo checkpoint"),
        (lambda path: rewrite(path, step=Payload(path.parent / "ran")), "could run code"),
        (lambda path: rewrite(path, format_version=99), "format version 99"),
        (lambda path: rewrite(path, state_dict={}), "damaged"),
        (lambda path: rewrite(path, settings={}), "damaged"),
    ],
)
def test_a_bad_checkpoint_is_named_with_its_cause(particle_run, tmp_path, spoil, cause):
    run = shutil.copytree(particle_run[0], tmp_path / "run")
    best, last = run / "checkpoints" / "best.ckpt", run / "checkpoints" / "last.ckpt"
    spoil(best)
    spoil(last)
    with pytest.raises(nonholo.CheckpointError, match=cause):
        nonholo.load(run)
    assert_refused(evaluate(f"run={run}"), str(best), cause)
    assert_refused(train(tmp_path / "unused", f"resume={run}"), str(last), cause)
    assert not (best.parent / "ran").exists()
