"""Where each thing is in a run folder."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock
import yaml

from nonholo.errors import CheckpointError, InputError
from nonholo.settings import Settings
from nonholo.storage.files import UNFINISHED, require_writable, write_atomically

NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)  # as some cluster file systems answer


class RunFolder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.hydra = root / ".hydra"
        self.settings = self.hydra / "config.yaml"
        self.best = root / "checkpoints" / "best.ckpt"
        self.last = root / "checkpoints" / "last.ckpt"
        self.formula = root / "checkpoints" / "formula.ckpt"
        self.samples = root / "samples.pt"
        self.reference = root / "reference.pt"
        self.tensorboard = root / "tensorboard"
        self.metrics = root / "metrics.json"
        self.report = root / "report.html"
        self.forecast = root / "forecast.csv"
        self.figures = root / "figures"
        self.lock = root / ".lock"

    def holds_run(self) -> bool:
        stored = (self.settings, self.best, self.last)
        return any(map(os.path.exists, stored)) or self._holds_our_results()

    def _holds_our_results(self) -> bool:
        """metrics.json is written first, so it vouches for the other results."""
        try:
            return b'"constraint_residual":' in self.metrics.read_bytes()
        except OSError:
            return False

    def require_empty(self) -> None:
        """Of all that a run writes. Other files, such as the recording, may lie in the folder."""
        if self.holds_run():
            raise InputError(
                f"{self.root} already holds a run. Carry it on with resume={self.root}, "
                "or choose another folder."
            )
        self._require_free(self.samples, self.reference, self.hydra, self.formula, self.lock)
        self.require_room_for_results()

    def require_room_for_results(self) -> None:
        """Earlier results may be replaced, but no file that nonholo did not write."""
        for folder in (self.root, self.best.parent, self.figures, self.tensorboard):
            require_writable(folder)
        if not self.holds_run():
            self._require_free(self.metrics, self.report, self.forecast, self.figures)

    def _require_free(self, *paths: Path) -> None:
        for path in paths:
            if any(path.iterdir()) if path.is_dir() else path.exists() and path.stat().st_size:
                raise InputError(
                    f"{path} exists, and nonholo would write its own there. "
                    "Choose another folder, or move it away."
                )

    def write_settings(self, settings: Settings) -> None:
        write_atomically(self.settings, settings.as_yaml())

    def system_file(self) -> str | None:
        """Where a user's system lay. Only the settings have that path, and no model."""
        try:
            return yaml.safe_load(self.settings.read_bytes())["system"].get("file")
        except (OSError, yaml.YAMLError, KeyError, TypeError):
            return None

    def require_run(self) -> None:
        if self.holds_run():
            return
        inside = sorted(path.parents[1] for path in self.root.glob("*/checkpoints/best.ckpt"))
        state = "holds no run" if self.root.exists() else "does not exist"
        remedy = f"such as {inside[-1]}" if inside else "whose path train.py prints"
        raise CheckpointError(f"{self.root} {state}: expected a run folder, {remedy}.")

    def require_best(self) -> Path:
        self.require_run()
        if not self.best.exists():
            raise CheckpointError(
                f"{self.best} is missing: the run has stored no model. "
                f"Carry it on with resume={self.root}."
            )
        return self.best

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep a second process out. The system lifts the lock when its holder dies."""
        self.root.mkdir(parents=True, exist_ok=True)
        # A soft lock outlives its holder, and would shut out a job requeued on another host.
        lock = filelock.FileLock(self.lock, fallback_to_soft=False)
        try:
            lock.acquire(timeout=3)
        except filelock.Timeout:
            raise InputError(
                f"Another process is training in {self.root}. Stop it, or choose another folder."
            ) from None
        except OSError as error:
            if error.errno not in NO_LOCKS:
                raise
        try:
            for folder in (self.root, self.hydra, self.best.parent, self.figures):
                for leftover in folder.glob(f".*{UNFINISHED}"):  # of a process that was killed
                    leftover.unlink(missing_ok=True)
            yield
        finally:
            lock.release()
