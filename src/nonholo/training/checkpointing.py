"""The callback that keeps best.ckpt and last.ckpt, and turns a signal into a clean stop."""

import signal
from typing import Any

from lightning import Callback, Trainer

from nonholo.errors import StoppedError
from nonholo.networks.learning.progress import Best
from nonholo.storage.run_folder import RunFolder
from nonholo.training import signals
from nonholo.training.module import NonholoModule


def stopped(number: int, folder: RunFolder) -> StoppedError:
    name = signal.Signals(number).name
    return StoppedError(f"Stopped by {name}. Carry on with resume={folder.root}", number)


class Checkpoints(Callback):
    """last.ckpt holds the best weights too, so a kill between the two writes loses nothing."""

    def __init__(self, folder: RunFolder, every_seconds: float) -> None:
        self.folder, self.every_seconds = folder, every_seconds
        self._saved_at = -every_seconds
        self._saved_best: Best | None = None

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        signals.listen()  # in place of the handler that Lightning has just installed

    def on_train_batch_end(self, trainer: Trainer, module: Any, *_: Any) -> None:
        self._save(module, now=bool(module.stop_signal))
        if module.stop_signal:
            trainer.strategy.barrier()  # no rank may leave before the file is written
            raise stopped(module.stop_signal, self.folder)

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        self._save(module, now=module.learner.finished)

    def _save(self, module: NonholoModule, now: bool) -> None:
        progress = module.learner.progress
        if module.global_rank != 0:
            return
        if progress.best.weights and progress.best is not self._saved_best:
            module.last_checkpoint().best().write(self.folder.best)
            self._saved_best = progress.best
        if now or progress.seconds - self._saved_at >= self.every_seconds:
            module.last_checkpoint().write(self.folder.last)
            self._saved_at = progress.seconds
