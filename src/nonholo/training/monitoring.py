"""Callbacks that watch a run: constraint deviations, TensorBoard and the progress bar."""

import math
import sys
import time
from typing import Any

from lightning import Callback, Trainer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn

from nonholo.arrays import root_mean_square
from nonholo.data.samples import Samples, thinned
from nonholo.evaluation.metrics import learned_deviation
from nonholo.mechanics.dynamics import Dynamics
from nonholo.report.tables import duration
from nonholo.training.module import NonholoModule

DEVIATION_SAMPLES = 256


class ConstraintDeviations(Callback):
    """The RMS of A q̇ − b for the model's own q̇ at validation states, by true and learned A, b.

    The true constraints are only logged: nothing in training reads them.
    """

    def __init__(self, validation: Samples, truth: Dynamics | None) -> None:
        self.samples = thinned(validation, DEVIATION_SAMPLES)
        self.truth = truth

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        if trainer.is_global_zero:
            q, motion = self.samples.q.to(module.device), self.samples.motion.to(module.device)
            qdot = module.model.velocity(q, motion).detach()
            learned = learned_deviation(module.model, q, qdot).detach()
            module.record["deviation/learned"] = root_mean_square(learned)
            if self.truth is not None:
                true = self.truth.constraint_residual(self.samples.q, qdot.cpu())
                module.record["deviation/true"] = root_mean_square(true)


class RecordLogging(Callback):
    """Straight to the logger, because `self.log` costs more than a training step."""

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        if trainer.logger is not None:
            scalars = {key: value for key, value in module.record.items() if "/" in key}
            trainer.logger.log_metrics(scalars, module.learner.progress.step)


class ProgressDisplay(Callback):
    """Says early how long the run will take. Then a bar in a terminal, or a line now and then."""

    FIRST_ESTIMATE_SECONDS = 2.0
    WORTH_SAYING_SECONDS = 600.0  # even without a bar
    LINE_SECONDS = 5.0

    def __init__(self, bar: bool) -> None:
        self.bar = bar
        self._live: tuple[Progress, TaskID] | None = None
        self._first: tuple[float, int] | None = None
        self._said_at: float | None = None

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        if trainer.is_global_zero and (trainer.world_size > 1 or module.device.type != "cpu"):
            print(f"Training on {trainer.world_size} x {module.device.type}.", flush=True)

    def on_train_batch_end(self, trainer: Trainer, module: Any, *_: Any) -> None:
        now, progress, settings = time.monotonic(), module.learner.progress, module.start.settings
        if not trainer.is_global_zero or progress.step == module.start.step:
            return
        self._first = self._first or (now, progress.step)  # after the first block, which is slow
        elapsed, steps = now - self._first[0], progress.step - self._first[1]
        if elapsed < self.FIRST_ESTIMATE_SECONDS or steps == 0:
            return
        by_steps = ((settings.step_budget or math.inf) - progress.step) * elapsed / steps
        by_clock = max(0.0, (settings.training_seconds or math.inf) - progress.seconds)
        left, share = min(by_steps, by_clock), module.learner.spent
        if self._said_at is None and (self.bar or left > self.WORTH_SAYING_SECONDS):
            self._said_at = now
            self._announce(module, by_steps, by_clock)
        text = self._status(module, left)
        if self._live is not None:
            self._live[0].update(self._live[1], completed=share, description=text)
        elif self.bar and now - (self._said_at or now) >= max(self.LINE_SECONDS, elapsed / 10):
            self._said_at = now
            print(f"{min(share, 1):4.0%} {text}", flush=True)

    def _announce(self, module: NonholoModule, by_steps: float, by_clock: float) -> None:
        steps = module.start.settings.step_budget
        if steps is not None:
            verb = "will" if by_steps <= by_clock else "would"
            # Trials are quicker than the main stage.
            rough = "about" if module.learner.search.trial is None else "at least"
            print(
                f"At the present speed, {steps:,} steps {verb} take {rough} {duration(by_steps)}."
            )
        if by_clock < by_steps:
            print(f"trainer.max_time ends the training in {duration(by_clock)}.")
        sys.stdout.flush()
        console = Console()
        if self.bar and console.is_terminal:
            columns = BarColumn(bar_width=18), TextColumn("{task.description}")
            bar = Progress(*columns, console=console, transient=True, refresh_per_second=2)
            self._live = bar, bar.add_task("", total=1)
            bar.start()

    def _status(self, module: NonholoModule, left: float) -> str:
        learner = module.learner
        stage = "training" if learner.search.trial is None else "symmetries"
        loss = module.record.get("val/loss", learner.progress.best.loss)
        return f"{stage}, step {learner.progress.step:,}, loss {loss:.1e}, {duration(left)} left"

    def on_train_end(self, *_: Any) -> None:
        if self._live is not None:
            self._live[0].stop()

    def on_exception(self, *_: Any) -> None:
        self.on_train_end()
