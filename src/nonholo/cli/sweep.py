"""A sweep around Hydra's launchers: every job is accounted for, whatever becomes of it."""

import json
import multiprocessing
import signal
import time
import traceback
from pathlib import Path
from types import FrameType
from typing import Any, ClassVar

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.conf import HydraConf
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from nonholo.cli.exits import print_error
from nonholo.cli.job import leads, run_job
from nonholo.errors import InputError, NonholoError, StoppedError
from nonholo.storage.files import write_json
from nonholo.storage.jobs import JobStatus, job_folders
from nonholo.storage.run_folder import RunFolder

PLAN_FILE = "sweep.json"


class SweepExit(SystemExit):
    """Hydra swallows an `Exception` from a job or a callback. This passes through."""


def varied_settings(hydra: HydraConf) -> list[dict[str, str]]:
    """For each job of the sweep, in Hydra's order, its values of the settings that vary."""
    parser = OverridesParser.create(GlobalHydra.instance().config_loader())
    params = [f"{key}={value}" for key, value in (hydra.sweeper.get("params") or {}).items()]
    overrides = parser.parse_overrides([*params, *hydra.overrides.task])
    jobs = [
        {key.lstrip("+"): value for key, _, value in (each.partition("=") for each in job)}
        for job in BasicSweeper.split_arguments(overrides, None)[0]
    ]
    keys = [key for key in jobs[0] if len({job[key] for job in jobs}) > 1]
    return [{key: job[key] for key in keys} for job in jobs]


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
            self.varied = varied_settings(config.hydra)
            write_json(self.folder / PLAN_FILE, {"varied": self.varied})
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

    def summarise(self) -> None:
        """Raises if any job did not finish."""
        if not (self.folder / "multirun.yaml").exists():
            return  # Hydra refused the settings before any job began
        from nonholo.evaluation.sweep import Job
        from nonholo.report.sweep_report import write_summary
        from nonholo.report.terminal import print_table

        folders = job_folders(self.folder)
        jobs = [
            Job(number, folders.get(number, self.folder / str(number)), varied)
            for number, varied in enumerate(self.varied)
        ]
        print_table(write_summary(self.folder, jobs))
        print(f"\nSummary: {self.folder / 'summary.html'} and summary.csv", flush=True)
        if failed := sum(job.status.state != "ok" for job in jobs):
            raise NonholoError(
                f"{failed} of {len(jobs)} jobs did not finish; the summary says why. To carry on, "
                f"repeat the command with resume=auto hydra.sweep.dir={self.folder}"
            )


def run_sweep_job(config: DictConfig, hydra: HydraConf) -> None:
    """Records how the job ended in place of raising, so that the others go on."""
    folder, number = Path(hydra.runtime.output_dir), int(hydra.job.num)

    def record(state: str, message: str = "") -> None:
        if leads():
            JobStatus(number, state, message).write(folder)

    record("unfinished", "Its process was stopped or killed.")
    try:
        run_job(config, hydra, _own_varied_settings(hydra, folder))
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


def _own_varied_settings(hydra: HydraConf, folder: Path) -> dict[str, str]:
    for parent in folder.parents:
        if (parent / PLAN_FILE).exists():
            return json.loads((parent / PLAN_FILE).read_text())["varied"][int(hydra.job.num)]
    return {}
