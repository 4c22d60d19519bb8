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
    except (FileNotFoundError, ValueError, TypeError):  # or another program's file of that name
        return JobStatus(-1, "not started")


def job_folders(sweep: Path) -> dict[int, Path]:
    """By job number, whatever hydra.sweep.subdir calls them."""
    numbered = {read_status(file.parent).number: file.parent for file in sweep.rglob(STATUS_FILE)}
    return {number: folder for number, folder in numbered.items() if number >= 0}
