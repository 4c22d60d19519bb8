"""Where each thing is in a run folder."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from nonholo.errors import CheckpointError, InputError
from nonholo.settings import Settings
from nonholo.storage.files import write_atomically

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

    def holds_run(self) -> bool:
        return any(path.exists() for path in (self.settings, self.best, self.last, self.metrics))

    def require_empty(self) -> None:
        if self.holds_run():
            raise InputError(
                f"{self.root} already holds a run. Carry it on with resume={self.root}, "
                "or choose another folder."
            )

    def write_settings(self, settings: Settings) -> None:
        write_atomically(self.settings, settings.as_yaml())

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
        lock = filelock.FileLock(self.root / ".lock", fallback_to_soft=False)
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
            for leftover in self.root.glob("**/.*.partial"):
                leftover.unlink(missing_ok=True)
            yield
        finally:
            lock.release()
