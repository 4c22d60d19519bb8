"""Runs stored by every format version open whole, and bad files are named as such."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import nonholo
from nonholo.storage import archive
from tests.support import assert_refused, evaluate, metrics_of, train

STORED = Path(__file__).parent / "stored_runs"
RUNS = sorted(path.parent for path in STORED.glob("v*/*/metrics.json"))


def test_every_format_version_has_a_stored_run():
    versions = {f"v{version}" for version in range(1, archive.FORMAT_VERSION + 1)}
    assert {run.parent.name for run in RUNS} == versions


@pytest.mark.parametrize("stored", RUNS, ids=lambda run: f"{run.parent.name}-{run.name}")
def test_a_stored_run_gives_its_outputs_and_can_be_evaluated_and_resumed(
    stored, tmp_path, monkeypatch
):
    run = shutil.copytree(stored, tmp_path / "run")
    monkeypatch.chdir(run)  # a recording lies beside its run
    model = nonholo.load(run)
    for call in json.loads((run / "outputs.json").read_text()):
        result = getattr(model, call["method"])(**call["arguments"])
        np.testing.assert_allclose(result, call["result"], rtol=1e-9, atol=1e-12)
    assert evaluate(f"run={run}").status == 0
    for key, value in metrics_of(stored).items():
        assert metrics_of(run)[key] == (
            pytest.approx(value, 1e-4, 1e-7) if type(value) is float else value
        )
    steps = metrics_of(stored)["steps"] + 10
    assert (
        train(tmp_path / "x", f"resume={run}", f"trainer.max_steps={steps}", figures=False).status
        == 0
    )
    assert metrics_of(run)["steps"] == steps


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
