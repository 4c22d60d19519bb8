"""Runs that are killed, interrupted or short of disk."""

import contextlib
import errno
import os
import resource
import shutil
import signal
from functools import partial
from unittest import mock

import pytest

from nonholo.storage.checkpoint import Checkpoint
from nonholo.storage.run_folder import RunFolder
from tests.processes import Command
from tests.support import (
    SMALL,
    assert_refused,
    board_of,
    last_checkpoint,
    metrics_of,
    quick_train,
    same_weights,
    train,
)

# Small networks, but long enough for the symmetry search, and with a schedule that has a state.
RUN = (
    "system=particle",
    "model=mechanical",
    "noise=on",
    "model.energy.width=8",
    "model.rows.width=8",
    "scheduler=plateau",
    "trainer.max_steps=5000",
    "trainer.batch_size=32",
    "trainer.validate_every=100",
)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_sigkill_sigterm_and_ctrl_c_all_resume_to_the_unbroken_run(tmp_path):
    whole, broken, moved = tmp_path / "whole", tmp_path / "broken", tmp_path / "moved"
    quick_train(whole, *RUN)
    main_stage = last_checkpoint(whole).progress.stage_step
    assert 600 < main_stage < 3500 and last_checkpoint(whole).progress.plateaus["rows"].drops

    process = Command(*SMALL, *RUN, "callbacks.checkpoint_seconds=0.001", f"hydra.run.dir={broken}")
    process.wait_for_step(broken, 50)
    process.send(signal.SIGKILL)
    process.finish(-signal.SIGKILL)
    assert last_checkpoint(broken).step < main_stage
    for number, step in ((signal.SIGINT, 600), (signal.SIGTERM, main_stage + 700)):
        process = Command(f"resume={broken}", cwd=tmp_path)
        process.wait_for_step(broken, step)
        process.send(number)
        assert f"resume={broken}" in process.finish(128 + number)[1]
    assert not list(tmp_path.glob("outputs/*"))

    broken.rename(moved)
    rest = f"resume={moved}", "callbacks.checkpoint_seconds=10"
    assert train(tmp_path / "unused", *rest, figures=False).status == 0
    for name in ("best.ckpt", "last.ckpt"):
        first, second = (Checkpoint.read(run / "checkpoints" / name) for run in (whole, moved))
        assert first.step == second.step and same_weights(first.weights, second.weights)
    assert metrics_of(whole) | {"train_seconds": 0} == metrics_of(moved) | {"train_seconds": 0}
    curves = [
        [(e.step, e.value) for e in board_of(run).Scalars("val/loss")] for run in (whole, moved)
    ]
    assert curves[0] == curves[1]


def test_a_signal_writes_a_checkpoint_at_once(tmp_path):
    slow = "callbacks.checkpoint_seconds=1000", "trainer.max_steps=1000000"
    process = Command(*SMALL, *slow, f"hydra.run.dir={tmp_path}")
    process.wait_until(lambda: "steps will take" in process.output()[0])
    assert last_checkpoint(tmp_path).step == 0
    assert_refused(train(tmp_path / "unused", f"resume={tmp_path}"), "Another process")
    process.send(signal.SIGTERM)
    process.finish(143)
    assert last_checkpoint(tmp_path).step > 0


@pytest.mark.parametrize("optimizer", ["adam", "soap"])
def test_a_finished_run_goes_on_with_a_larger_budget(tmp_path, optimizer):
    common = f"optimizer={optimizer}", "scheduler=constant"
    quick_train(tmp_path / "whole", *common, "trainer.max_steps=90")
    quick_train(tmp_path / "parts", *common, "trainer.max_steps=33", "resume=auto")
    quick_train(tmp_path / "parts", *common, "trainer.max_steps=60", "resume=auto")
    train(
        tmp_path / "unused", f"resume={tmp_path / 'parts'}", "trainer.max_steps=90", figures=False
    )
    assert same_weights(*(last_checkpoint(tmp_path / name).weights for name in ("whole", "parts")))


def test_resuming_a_finished_run_changes_no_result(particle_run, tmp_path):
    folder = shutil.copytree(particle_run[0], tmp_path / "run")
    assert train(tmp_path / "unused", f"resume={folder}", figures=False).status == 0
    assert metrics_of(folder) == metrics_of(particle_run[0])


def test_nothing_overwrites_a_run(particle_run, tmp_path):
    folder = shutil.copytree(particle_run[0], tmp_path / "run")
    before, unused = contents(folder), tmp_path / "unused"
    assert_refused(train(folder, "system=disk"), "already holds a run", f"resume={folder}")
    assert_refused(train(folder, "resume=auto", "noise=on", "seed=5"), "seed=5 differs from 0")
    assert_refused(train(unused, f"resume={folder}", "optimizer.lr=0.5"), "optimizer.lr=0.5")
    assert_refused(train(unused, f"resume={folder}", "system=disk"), "differs")
    assert_refused(train(unused, f"resume={folder}", "experiment=paper_disk"), "differs")
    assert_refused(train(unused, f"resume={tmp_path / 'none'}"), "does not exist")
    assert contents(folder) == before
    (folder / "checkpoints" / "last.ckpt").unlink()
    assert_refused(train(unused, f"resume={folder}"), "last.ckpt is missing")


def test_a_run_killed_before_its_first_checkpoint_starts_again(tmp_path):
    with mock.patch("nonholo.training.fitting.fit", side_effect=KeyboardInterrupt):
        assert train(tmp_path, *SMALL, "seed=4", "trainer.max_steps=10").status == 130
    assert train(tmp_path / "unused", f"resume={tmp_path}", figures=False).status == 0
    assert (last_checkpoint(tmp_path).settings.seed, metrics_of(tmp_path)["steps"]) == (4, 10)


def test_a_signal_whose_exception_is_swallowed_still_stops_the_run(tmp_path):
    def swallowing(*_):
        with contextlib.suppress(Exception):
            signal.raise_signal(signal.SIGTERM)

    with mock.patch("nonholo.stages.system_task.require_memory", swallowing):
        assert train(tmp_path, *SMALL, "trainer.max_steps=1000").status == 143
    assert last_checkpoint(tmp_path).step < 1000


@pytest.mark.parametrize("answer", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_without_locks_a_job_requeued_on_another_host_gets_its_folder(tmp_path, answer):
    (tmp_path / ".lock").write_text(f"{os.getpid()}\nanother-host\n")  # a soft lock's
    leftover = tmp_path / ".last.ckpt.1.nonholo-partial"
    leftover.touch()
    without_locks = mock.patch("fcntl.flock", side_effect=OSError(answer, os.strerror(answer)))
    with without_locks, RunFolder(tmp_path).locked():
        assert not leftover.exists()


def test_a_write_that_runs_out_of_room_leaves_the_checkpoint_whole(particle_run, tmp_path):
    """A limit on file sizes makes the system refuse a write halfway, as a full disk does."""
    folder = RunFolder(shutil.copytree(particle_run[0], tmp_path / "run"))
    before, room = folder.last.read_bytes(), folder.last.stat().st_size // 2
    process = Command(
        f"resume={folder.root}",
        "trainer.max_steps=1600",
        cwd=tmp_path,
        before=partial(resource.setrlimit, resource.RLIMIT_FSIZE, (room, room)),
    )
    _, err = process.finish(1)
    assert f"Cannot write {folder.last}: {os.strerror(errno.EFBIG)}" in err
    assert folder.last.read_bytes() == before and Checkpoint.read(folder.best).weights
    assert sorted(path.name for path in folder.last.parent.iterdir()) == ["best.ckpt", "last.ckpt"]
