"""The jobs of a sweep, grouped over their seeds and ranked on validation data."""

import json
import math
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from nonholo.errors import CheckpointError
from nonholo.networks.learning.progress import Record
from nonholo.settings import LAGRANGIAN_FAMILIES
from nonholo.storage.checkpoint import Checkpoint
from nonholo.storage.jobs import JobStatus, read_status
from nonholo.storage.run_folder import RunFolder

DATA_GROUPS = ("system", "noise", "experiment")


@dataclass(frozen=True)
class Job:
    """`varied` holds its values of the settings that the sweep varies."""

    number: int
    folder: Path
    varied: dict[str, str]

    @cached_property
    def status(self) -> JobStatus:
        return read_status(self.folder)

    @cached_property
    def metrics(self) -> dict[str, Any]:
        if self.status.state != "ok":
            return {}
        return json.loads(RunFolder(self.folder).metrics.read_text(encoding="utf-8"))

    def history(self) -> list[Record]:
        try:
            progress = Checkpoint.read(RunFolder(self.folder).last).progress
        except CheckpointError:
            return []
        return progress.history if progress else []


@dataclass(frozen=True)
class Group:
    """Jobs that differ in their seed alone."""

    choices: dict[str, str]
    jobs: list[Job]

    @property
    def finished(self) -> list[Job]:
        return [job for job in self.jobs if job.status.state == "ok"]

    def mean_and_spread(self, key: str) -> tuple[float | None, float | None]:
        values = [job.metrics[key] for job in self.finished if job.metrics.get(key) is not None]
        mean = float(np.mean(values)) if values else None
        return mean, float(np.std(values, ddof=1)) if len(values) > 1 else None

    def standing(self, key: str) -> tuple[bool, float]:
        """Settings that failed for any seed rank behind those that never did."""
        mean, _ = self.mean_and_spread(key)
        return len(self.finished) < len(self.jobs), math.inf if mean is None else mean


def varying(overrides: dict[int, dict[str, str]]) -> dict[int, dict[str, str]]:
    """Of each job's overrides, those that are not the same for all jobs."""
    jobs = overrides.values()
    every = dict.fromkeys(key for job in jobs for key in job)
    keys = [key for key in every if len({job.get(key) for job in jobs}) > 1]
    return {number: {key: job.get(key, "") for key in keys} for number, job in overrides.items()}


def label(settings: dict[str, str]) -> str:
    return " ".join(f"{key}={value}" for key, value in settings.items())


def _defines_data(key: str) -> bool:
    return key.split(".")[0] in DATA_GROUPS and not key.startswith(
        ("system.samples", "system.constraints")
    )


def measure(jobs: list[Job]) -> str:
    """Lagrangian models have no ṗ, but every model has an acceleration."""
    scored = [job.metrics for job in jobs if job.metrics]
    lagrangian = any(metrics["model"] in LAGRANGIAN_FAMILIES for metrics in scored)
    lagrangian &= all(metrics["val_acceleration_error"] is not None for metrics in scored)
    return "val_acceleration_error" if lagrangian else "val_error"


def rank(jobs: list[Job]) -> dict[str, list[Group]]:
    """The groups, best first, for each data set: errors on different data do not compare."""
    problems: dict[str, dict[str, Group]] = {}
    for job in jobs:
        data = {key: value for key, value in job.varied.items() if _defines_data(key)}
        choices = {key: value for key, value in job.varied.items() if key not in (*data, "seed")}
        groups = problems.setdefault(label(data), {})
        groups.setdefault(label(choices), Group(choices, [])).jobs.append(job)
    standing = partial(Group.standing, key=measure(jobs))
    return {name: sorted(groups.values(), key=standing) for name, groups in problems.items()}
