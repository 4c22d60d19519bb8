"""Several ranks as real processes, and GPUs where there are any."""

import os
import signal
import socket
from functools import partial
from unittest import mock

import numpy as np
import pytest
import torch

import nonholo
from nonholo.training import devices, launch
from tests.processes import Command
from tests.support import (
    SMALL,
    assert_refused,
    last_checkpoint,
    metrics_of,
    quick_train,
    same_weights,
    settings_for,
    stopping_when,
    train,
)
from tests.watched_rank import watch

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
TWO_RANKS = "trainer=ddp", "trainer.devices=2", "trainer.accelerator=cpu"
TWO_NODES = "trainer=cpu", "trainer.num_nodes=2"


@pytest.fixture
def cluster():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    return {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "GLOO_SOCKET_IFNAME": "lo"}


def srun(tasks, task=0, nodes=1, **more):
    values = {"STEP_ID": 0, "NTASKS": tasks, "STEP_NUM_TASKS": tasks, "PROCID": task}
    values |= {"NNODES": nodes, "NTASKS_PER_NODE": tasks // nodes, "LOCALID": 0} | more
    return {f"SLURM_{key}": str(value) for key, value in values.items() if value is not None}


def torchrun(rank):
    values = {"RANK": rank, "GROUP_RANK": rank, "LOCAL_RANK": 0, "TORCHELASTIC_RUN_ID": "job"}
    return {key: str(x) for key, x in (values | {"WORLD_SIZE": 2, "LOCAL_WORLD_SIZE": 1}).items()}


def on_two_nodes(folder, cluster, *arguments, before=(None, None)):
    """Far quicker than two spawned ranks, each of which imports torch and Lightning anew."""
    arguments = *SMALL, *arguments, *TWO_NODES, f"hydra.run.dir={folder}"
    nodes = [
        Command(*arguments, env=cluster | {"NODE_RANK": str(node), "LOCAL_RANK": "0"}, before=own)
        for node, own in enumerate(before)
    ]
    assert [node.finish()[0].count("Report:") for node in nodes] == [1, 0]


def test_two_ranks_under_adam_match_one_process_on_the_same_batches(tmp_path, cluster):
    """An odd batch and an odd validation set, so the ranks' parts differ in size."""
    common = "system=disk", "optimizer=adam", "trainer.max_steps=60", "trainer.precision=64"
    common += "noise=on", "trainer.batch_size=51", "system.samples.validation=301"
    quick_train(tmp_path / "one", *common)
    on_two_nodes(tmp_path / "two", cluster, *common)
    one, two = (last_checkpoint(tmp_path / name) for name in ("one", "two"))
    torch.testing.assert_close(one.weights, two.weights, rtol=1e-6, atol=1e-8)
    assert two.progress.best.loss == pytest.approx(one.progress.best.loss, rel=1e-7)


def test_two_nodes_under_soap_see_other_samples_and_keep_one_state(tmp_path, cluster, disk_run):
    common = "system=disk", "model=mechanical", "trainer.max_steps=600"  # as in `disk_run`
    spies = [partial(watch, tmp_path / f"{node}.pt") for node in (0, 1)]
    on_two_nodes(tmp_path / "two", cluster, *common, before=spies)
    first, second = (torch.load(tmp_path / f"{node}.pt") for node in (0, 1))
    assert same_weights(first["state"], second["state"])
    assert len({*first["indices"].tolist(), *second["indices"].tolist()}) == 256
    one, two = (metrics_of(folder)["force_error"] for folder in (disk_run, tmp_path / "two"))
    assert one / 3 < two < 3 * one < 0.1


def test_srun_torchrun_gives_results_when_the_two_number_the_nodes_apart(tmp_path, cluster):
    arguments = *SMALL, *TWO_NODES, "trainer.max_steps=5", f"hydra.run.dir={tmp_path}"
    nodes = [
        Command(*arguments, env=cluster | srun(2, task, nodes=2) | torchrun(rank=1 - task))
        for task in (0, 1)
    ]
    assert ["Report:" in node.finish()[0] for node in nodes] == [False, True]
    assert metrics_of(tmp_path)["steps"] == 5


SHELLS = {
    "srun --pty bash": srun(4, NTASKS_PER_NODE=None, PTY_PORT=4000, TASK_PID=0),
    "salloc": srun(4, NTASKS_PER_NODE=None, STEP_ID=2**32 - 6, STEP_NUM_TASKS=1),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_a_command_in_an_interactive_slurm_shell_runs_by_itself(tmp_path, shell):
    with mock.patch.dict(os.environ, SHELLS[shell]):
        quick_train(tmp_path, "trainer.max_steps=3")
        environment = devices.cluster_environment(settings_for(*TWO_RANKS).trainer)
        assert not environment.creates_processes_externally
    assert metrics_of(tmp_path)["steps"] == 3


@pytest.mark.parametrize(
    ("variables", "launcher", "leads"),
    [
        (srun(2), "srun", True),
        (srun(2, task=1), "srun", False),
        (srun(2, task=1, PTY_PORT=4000, TASK_PID="own"), "srun", False),  # from within a shell
        (srun(2) | {"NODE_RANK": "1"}, "srun", True),
        ({"RANK": "1"}, None, True),
        ({"NODE_RANK": "0", "LOCAL_RANK": "1"}, None, False),
    ],
)
def test_only_the_launchers_own_count_says_who_is_first(variables, launcher, leads):
    own = {key: value.replace("own", str(os.getpid())) for key, value in variables.items()}
    with mock.patch.dict(os.environ, own):
        assert (launch.launcher(), launch.leads()) == (launcher, leads)


@pytest.mark.parametrize(
    ("variables", "phrase"),
    [
        (srun(4), "4 processes were started"),
        (srun(2, NTASKS_PER_NODE=None), "--ntasks-per-node=2"),
        (srun(2, nodes=2), "devices=1"),
    ],
)
def test_tasks_that_do_not_fit_the_trainer_are_refused(tmp_path, variables, phrase):
    with mock.patch.dict(os.environ, variables):
        assert_refused(train(tmp_path, *TWO_RANKS), phrase)


def test_sigterm_to_the_parent_of_two_ranks_resumes_to_the_unbroken_run(tmp_path, cluster):
    """Under Adam, which would keep the shared tensors that spawning hands it.

    The unbroken run is on two nodes, so spawned ranks must also do just what those do.
    """
    common = "optimizer=adam", "trainer.max_steps=200"
    on_two_nodes(tmp_path / "whole", cluster, *common)
    watched = "callbacks.checkpoint_seconds=0.001", f"hydra.run.dir={tmp_path / 'broken'}"
    process = Command(*SMALL, *common, *TWO_RANKS, *watched)
    process.wait_for_step(tmp_path / "broken", 10)
    process.send(signal.SIGTERM)
    assert "Stopped by SIGTERM" in process.finish(143)[1]
    assert last_checkpoint(tmp_path / "broken").step < 200
    rest = f"resume={tmp_path / 'broken'}", "callbacks.checkpoint_seconds=10"
    assert Command(*rest, cwd=tmp_path).finish()[0].count("Report:") == 1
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


@needs_gpu
@pytest.mark.parametrize("optimizer", ["soap", "adam"])
@pytest.mark.parametrize(("first", "then"), [("cpu", "gpu"), ("gpu", "cpu")])
def test_a_run_resumed_on_the_other_device_ends_as_well(tmp_path, optimizer, first, then):
    common = "system=disk", "model=mechanical", f"optimizer={optimizer}", "trainer.max_steps=600"
    quick_train(tmp_path / "whole", *common, f"trainer={first}")
    with stopping_when(lambda progress: progress.step >= 300):
        stopped = train(tmp_path / "moved", *SMALL, *common, f"trainer={first}", figures=False)
    assert stopped.status == 143 and last_checkpoint(tmp_path / "moved").step < 600
    resumed = train(
        tmp_path / "x", f"resume={tmp_path / 'moved'}", f"trainer={then}", figures=False
    )
    assert resumed.status == 0, resumed.err
    whole, moved = (metrics_of(tmp_path / name) for name in ("whole", "moved"))
    assert moved["steps"] == 600 and moved["force_error"] < 2 * whole["force_error"]
