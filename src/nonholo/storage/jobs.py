"""How each job of a sweep stands, in a file that outlives the job's process."""

import json
from pathlib import Path
from typing import NamedTuple

from nonholo.storage.files import write_json

STATUS_FILE = "job.json"


class JobStatus(NamedTuple):
    number: int
    state: str  # "ok", "failed", "unfinished" or "not started"
    message: str = ""
    overrides: dict[str, str] | None = None

    def write(self, folder: Path) -> None:
        write_json(folder / STATUS_FILE, self._asdict())


def read_status(folder: Path) -> JobStatus:
    try:
        return JobStatus(**json.loads((folder / STATUS_FILE).read_text(encoding="utf-8")))
    except FileNotFoundError:
        return JobStatus(-1, "not started")


def job_folders(sweep: Path) -> dict[int, Path]:
    """By job number, whatever hydra.sweep.subdir calls them."""
    return {read_status(file.parent).number: file.parent for file in sweep.rglob(STATUS_FILE)}
