"""A sweep around Hydra's launchers: every job is accounted for, whatever becomes of it."""

import itertools
import math
import multiprocessing
import signal
import time
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import FrameType
from typing import Any, ClassVar

from hydra.conf import HydraConf
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from nonholo.cli.exits import print_error
from nonholo.cli.job import run_job
from nonholo.errors import InputError, NonholoError, StoppedError
from nonholo.storage.files import require_replaceable, require_writable
from nonholo.storage.jobs import JobStatus, job_folders, read_status
from nonholo.storage.run_folder import RunFolder
from nonholo.training.launch import leads


class SweepExit(SystemExit):
    """Hydra swallows an `Exception` from a job or a callback. This passes through."""


def _by_key(overrides: Iterable[str]) -> dict[str, str]:
    return {key.lstrip("+"): value for key, _, value in (x.partition("=") for x in overrides)}


def _grid(hydra: HydraConf) -> list[dict[str, str]]:
    """Each job's overrides, in Hydra's order. Other sweepers choose theirs as they go."""
    if hydra.runtime.choices["hydra/sweeper"] != "basic":
        return []
    parser = OverridesParser.create(GlobalHydra.instance().config_loader())
    params = [f"{key}={value}" for key, value in (hydra.sweeper.get("params") or {}).items()]
    axes = {}
    for override in parser.parse_overrides([*params, *hydra.overrides.task]):
        key = override.get_key_element()
        if override.is_interval_sweep():
            raise InputError(
                f"{override.input_line} is an interval, and a grid needs a list of values. "
                "List them, or choose an optimising sweeper such as hydra/sweeper=optuna."
            )
        if override.is_sweep_override():
            values = list(override.sweep_string_iterator())
        else:
            values = [override.get_value_element_as_str()]
        axes[key] = [f"{key}={value}" for value in values]
    return [_by_key(job) for job in itertools.product(*axes.values())]


def _stop_workers(number: int, frame: FrameType | None) -> None:
    """Jobs in joblib's workers get a moment to save. A job in this process has its own handler."""
    workers = multiprocessing.active_children()
    for worker in workers:
        worker.terminate()
    time.sleep(3 if workers else 0)
    raise SweepExit(128 + number)


class Sweep(Callback):
    """Hydra's callback at the start of a sweep. `started` lets the command sum it up at the end."""

    started: ClassVar[list["Sweep"]] = []

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        self.folder = Path(config.hydra.sweep.dir).resolve()
        try:
            self._check(config)
            self.grid = _grid(config.hydra)
        except Exception as error:
            print_error(error)
            raise SweepExit(InputError.exit_status) from None
        Sweep.started.append(self)
        signal.signal(signal.SIGTERM, _stop_workers)

    def _check(self, config: DictConfig) -> None:
        """Before Hydra overwrites multirun.yaml."""
        if config.resume not in (None, "auto"):
            raise InputError(
                f"resume={config.resume} names one run, but this is a sweep. To carry a sweep on, "
                "repeat its command with resume=auto hydra.sweep.dir=FOLDER."
            )
        jobs = [RunFolder(path) for path in (self.folder, *self.folder.glob("*"))]
        if config.resume is None and any(job.holds_run() for job in jobs):
            raise InputError(
                f"{self.folder} already holds runs. Add resume=auto to carry them on, "
                "or choose another hydra.sweep.dir."
            )
        require_writable(self.folder)
        for name in ("multirun.yaml", "summary.csv", "summary.html"):
            require_replaceable(
                self.folder / name, lambda _: bool(job_folders(self.folder)), "a sweep's file"
            )

    def summarise(self) -> None:
        """Raises if any job did not finish."""
        folders = job_folders(self.folder)
        overrides = dict(enumerate(self.grid)) or {
            number: read_status(folders[number]).overrides or {} for number in sorted(folders)
        }
        if not overrides or not (folders or (self.folder / "multirun.yaml").exists()):
            return  # Hydra refused the settings before any job began
        from nonholo.evaluation.sweep import Job, varying
        from nonholo.report.sweep_report import write_summary
        from nonholo.report.terminal import print_table

        jobs = [
            Job(number, folders.get(number, self.folder / str(number)), varied)
            for number, varied in varying(overrides).items()
        ]
        print_table(write_summary(self.folder, jobs))
        print(f"\nSummary: {self.folder / 'summary.html'} and summary.csv", flush=True)
        if failed := sum(job.status.state != "ok" for job in jobs):
            raise NonholoError(
                f"{failed} of {len(jobs)} jobs did not finish; the summary says why. To carry on, "
                f"repeat the command with resume=auto hydra.sweep.dir={self.folder}"
            )


def run_sweep_job(config: DictConfig, hydra: HydraConf) -> float:
    """Records how the job ended in place of raising, so that the others go on.

    The objective of a job that fails is infinite.
    """
    folder, number = Path(hydra.runtime.output_dir), int(hydra.job.num)
    overrides = _by_key(hydra.overrides.task)

    def record(state: str, message: str = "") -> None:
        if leads():
            JobStatus(number, state, message, overrides).write(folder)

    record("unfinished", "Its process was stopped or killed.")
    try:
        objective = run_job(config, hydra, overrides)
    except StoppedError as stop:
        print_error(stop)
        if stop.signal_number not in (signal.SIGTERM, signal.SIGINT):
            signal.raise_signal(stop.signal_number)  # now for submitit, which requeues the job
        raise SweepExit(stop.exit_status) from None
    except NonholoError as error:
        print_error(error)
        record("failed", str(error))
    except Exception as error:
        traceback.print_exc()
        record("failed", f"{type(error).__name__}: {error}")
    else:
        record("ok")
        return objective
    return math.inf
