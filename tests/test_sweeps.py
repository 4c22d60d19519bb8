import csv
import math
import signal
import subprocess
import sys
from unittest import mock

import pytest
from hydra.core.plugins import Plugins

from nonholo.cli.train import main
from nonholo.storage.files import write_csv
from tests.processes import Command
from tests.support import (
    ROOT,
    SMALL,
    assert_refused,
    command,
    last_checkpoint,
    metrics_of,
    without_figures,
)

NARROW = [f"model.{name}.width=16" for name in ("energy", "rows", "multipliers")]


def sweep(folder, *arguments):
    with without_figures():
        return command(main, "-m", *SMALL, *arguments, f"hydra.sweep.dir={folder}")


def summary(folder):
    with (folder / "summary.csv").open(newline="") as file:
        return sorted(csv.DictReader(file), key=lambda row: int(row["job"]))


def test_a_diverging_job_neither_stops_the_sweep_nor_vanishes(tmp_path):
    arguments = "optimizer.lr=1e30,1e-6,1e-2", "seed=0,1", "trainer.max_steps=50"
    outcome, rows = sweep(tmp_path, *arguments), summary(tmp_path)
    assert outcome.status == 1 and "2 of 6 jobs did not finish" in outcome.err
    assert [row["status"] for row in rows] == ["failed"] * 2 + ["ok"] * 4
    assert [row["rank"] for row in rows] == ["", "", "2", "2", "1", "1"]
    assert "NaN" in rows[0]["message"] and rows[5]["optimizer.lr"] == "0.01"
    errors = [metrics_of(tmp_path / job)["val_error"] for job in "45"]
    assert [float(row["val_error"]) for row in rows[4:]] == errors
    spread = f"± {abs(errors[0] - errors[1]) / 2**0.5:.1e}"
    page = (tmp_path / "summary.html").read_text()
    assert spread in outcome.out and spread in page and "data:image/png" in page

    before = (tmp_path / "multirun.yaml").read_text()
    assert_refused(sweep(tmp_path, "seed=7,8"), "already holds runs", "resume=auto")
    assert (tmp_path / "multirun.yaml").read_text() == before


def test_ranks_are_within_a_data_set_and_do_not_follow_the_scale_of_a_loss(tmp_path):
    arguments = "system=glob([particle,disk])", "loss.force_weight=1e-12,1", "model.shortcuts=false"
    assert sweep(tmp_path, *arguments, "trainer.max_steps=250", *NARROW).status == 0
    rows = summary(tmp_path)
    assert [sorted(row["rank"] for row in pair) for pair in (rows[:2], rows[2:])] == [
        ["1", "2"]
    ] * 2
    assert float(rows[2]["val_loss"]) < float(rows[3]["val_loss"]) and rows[3]["rank"] == "1"


def test_bad_sweeps(tmp_path):
    assert_refused(sweep(tmp_path / "a", "system=disk,dsk"), "Did you mean 'disk'?")
    assert_refused(sweep(tmp_path / "b", "seed=0,1", "resume=somewhere"), "resume=auto")
    assert_refused(sweep(tmp_path / "c", "optimizer.lr=interval(0.1,1)"), "optimising sweeper")


def test_an_optimising_sweeper_gets_an_objective_and_a_summary(tmp_path):
    """Like Optuna's, this sweeper takes an interval and chooses its jobs as it goes."""
    objectives = []

    def optimise(self, arguments):
        fixed = [x for x in arguments if "interval" not in x]
        for number, rate in enumerate(["0.01", "1e30", "1e-06"]):
            (job,) = self.launcher.launch([[*fixed, f"optimizer.lr={rate}"]], number)
            objectives.append(job.return_value)

    (option := tmp_path / "conf" / "hydra" / "sweeper" / "own.yaml").parent.mkdir(parents=True)
    option.write_text("defaults: [basic]")
    folder, search = tmp_path / "sweep", f"hydra.searchpath=[file://{tmp_path / 'conf'}]"
    arguments = "hydra/sweeper=own", "optimizer.lr=interval(0,1)", "trainer.max_steps=20", search
    Plugins.instance()  # its first call loads the sweepers anew, which would undo the patch
    with mock.patch("hydra._internal.core_plugins.basic_sweeper.BasicSweeper.sweep", optimise):
        assert "1 of 3 jobs did not finish" in sweep(folder, *arguments).err
    errors = [metrics_of(folder / job)["val_error"] for job in "02"]
    assert objectives == [errors[0], math.inf, errors[1]]
    ranks = [(row["optimizer.lr"], row["rank"]) for row in summary(folder)]
    assert ranks == [("0.01", "1"), ("1e30", ""), ("1e-06", "2")]


def test_ctrl_c_ends_a_sweep_with_a_summary_and_it_carries_on(tmp_path):
    arguments = "trainer.max_steps=5,400,6", "callbacks.checkpoint_seconds=0.001"
    process = Command("-m", *SMALL, *arguments, f"hydra.sweep.dir={tmp_path}")
    process.wait_for_step(tmp_path / "1", 1)
    process.send(signal.SIGINT)
    process.finish(130)
    assert [row["status"] for row in summary(tmp_path)] == ["ok", "unfinished", "not started"]
    assert sweep(tmp_path, arguments[0], "resume=auto").status == 0
    assert [row["steps"] for row in summary(tmp_path)] == ["5", "400", "6"]


def failing_script(*arguments):
    """A `Command` would not end, because it waits for joblib's idle workers."""
    script = [sys.executable, ROOT / "train.py", *arguments]
    finished = subprocess.run(script, capture_output=True, text=True, timeout=240)
    assert finished.returncode == 1 and "Traceback" not in finished.stderr, finished.stderr


@pytest.mark.parametrize("launcher", ["parallel", "submitit_local"])
def test_launchers_with_a_failing_job_and_a_data_parallel_one(tmp_path, launcher):
    arguments = f"hydra/launcher={launcher}", "trainer.devices=0,2", "trainer.accelerator=cpu"
    arguments += "trainer.max_steps=20", f"hydra.sweep.dir={tmp_path}"
    if launcher == "parallel":
        failing_script("-m", *SMALL, *arguments)
    else:
        Command("-m", *SMALL, *arguments).finish(1)
    assert [row["status"] for row in summary(tmp_path)] == ["failed", "ok"]
    assert last_checkpoint(tmp_path / "1").settings.trainer.devices == 2


def test_text_in_a_csv_is_never_a_formula(tmp_path):
    write_csv(tmp_path / "t.csv", ["=a", "b"], [["@SUM(1)", -1.5], ["-2e-3", "-1+cmd"]])
    assert (tmp_path / "t.csv").read_text().split() == ["'=a,b", "'@SUM(1),-1.5", "-2e-3,'-1+cmd"]
