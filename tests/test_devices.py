"""Several ranks as real processes, and GPUs where there are any."""

import os
import socket
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
import torch

import nonholo
from nonholo.training import devices
from tests.processes import finish, run, start, wait_for_step
from tests.support import (
    ROOT,
    SMALL,
    assert_refused,
    last_checkpoint,
    metrics_of,
    quick_train,
    same_weights,
    settings_for,
    train,
)

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
TWO_RANKS = "trainer=ddp", "trainer.devices=2", "trainer.accelerator=cpu"


def test_two_ranks_under_adam_match_one_process_on_the_same_batches(tmp_path):
    """An odd batch and an odd validation set, so the ranks' parts differ in size."""
    common = "system=disk", "optimizer=adam", "trainer.max_steps=60", "trainer.precision=64"
    common += "noise=on", "trainer.batch_size=51", "system.samples.validation=301"
    quick_train(tmp_path / "one", *common)
    out, _ = run(tmp_path / "two", *TWO_RANKS, *common)
    one, two = (last_checkpoint(tmp_path / name) for name in ("one", "two"))
    torch.testing.assert_close(one.weights, two.weights, rtol=1e-6, atol=1e-8)
    assert two.progress.best.loss == pytest.approx(one.progress.best.loss, rel=1e-7)
    assert out.count("Report:") == 1


def test_two_nodes_under_soap_see_other_samples_and_keep_one_state(tmp_path):
    common = *SMALL, "system=disk", "model=mechanical", "trainer.max_steps=600"
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    cluster = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "GLOO_SOCKET_IFNAME": "lo"}
    arguments = *common, "trainer=cpu", "trainer.num_nodes=2", f"hydra.run.dir={tmp_path / 'two'}"
    nodes = [
        subprocess.Popen(
            [sys.executable, "-m", "tests.watched_rank", tmp_path / f"{node}.pt", *arguments],
            env=os.environ | cluster | {"NODE_RANK": str(node), "LOCAL_RANK": "0"},
            cwd=ROOT,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        for node in (0, 1)
    ]
    assert ["Report:" in finish(node)[0] for node in nodes] == [True, False]
    first, second = (torch.load(tmp_path / f"{node}.pt") for node in (0, 1))
    assert same_weights(first["state"], second["state"])
    assert len({*first["indices"].tolist(), *second["indices"].tolist()}) == 256
    quick_train(tmp_path / "one", *common)
    one, two = (metrics_of(tmp_path / name)["force_error"] for name in ("one", "two"))
    assert one / 3 < two < 3 * one < 0.1


def test_sigterm_to_the_parent_of_two_ranks_resumes_to_the_unbroken_run(tmp_path):
    """Under Adam, which would keep the shared tensors that spawning hands it."""
    common = *SMALL, *TWO_RANKS, "optimizer=adam", "trainer.max_steps=600"
    common += ("callbacks.checkpoint_seconds=0.001",)
    run(tmp_path / "whole", *common)
    process = start(*common, f"hydra.run.dir={tmp_path / 'broken'}")
    wait_for_step(tmp_path / "broken", 50, process)
    process.terminate()
    assert "Stopped by SIGTERM" in finish(process, 143)[1]
    assert last_checkpoint(tmp_path / "broken").step < 600
    finish(start(f"resume={tmp_path / 'broken'}", cwd=tmp_path))
    assert same_weights(*(last_checkpoint(tmp_path / name).weights for name in ("whole", "broken")))


@pytest.mark.parametrize(
    ("overrides", "gpus", "weights", "expected"),
    [
        ("trainer=default", 1, 2e4, "cpu"),
        ("trainer=default", 1, 1e6, "cuda"),
        ("trainer=default", 0, 1e6, "cpu"),
        ("trainer=gpu", 1, 2e4, "cuda"),
        ("trainer=cpu", 1, 1e6, "cpu"),
        ("trainer=ddp", 2, 2e4, "cuda"),
        ("trainer=ddp", 1, 2e4, "cpu"),
    ],
)
def test_choice_of_device(overrides, gpus, weights, expected):
    with mock.patch("torch.cuda.device_count", return_value=gpus):
        assert devices.choose_accelerator(settings_for(overrides).trainer, weights) == expected


def test_impossible_devices_are_refused(tmp_path):
    assert_refused(train(tmp_path, "trainer=gpu", "trainer.devices=64"), "CUDA")
    assert_refused(train(tmp_path, "trainer.num_nodes=2"), "MASTER_ADDR")
    assert_refused(train(tmp_path, "trainer=ddp", "trainer.batch_size=1"), "cannot share")


@needs_gpu
@pytest.mark.parametrize("family", ["three_network", "mechanical"])
def test_a_gpu_run_learns_and_opens_on_either_device(tmp_path, family):
    quick_train(tmp_path, "trainer=gpu", f"model={family}", "noise=on", "trainer.max_steps=1500")
    assert metrics_of(tmp_path)["force_error"] < 0.03
    ones, t = np.ones(3), [0, 0.5]
    paths = [nonholo.load(tmp_path, device).simulate(t, ones, ones) for device in ("cpu", "cuda")]
    np.testing.assert_allclose(paths[0].q, paths[1].q, atol=1e-7)
