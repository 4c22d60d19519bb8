"""Learning rates, as a factor of the first rate."""

import math
from dataclasses import dataclass

from nonholo.settings import (
    DecaySchedule,
    PlateauSchedule,
    ScheduleSettings,
    Settings,
    StepSchedule,
)


def spent(settings: Settings, step: int, seconds: float) -> float:
    """The share of the budget that is used up.

    Beside a step budget, the clock counts only in its second half. So a time limit that the steps
    fit into changes nothing, and a tighter one still ends with an annealed rate.
    """
    steps, limit = settings.step_budget, settings.training_seconds
    clock = 0.0 if limit is None else seconds / limit
    return clock if steps is None else max(step / steps, 2 * clock - 1)


@dataclass
class Plateau:
    """How long one network's validation loss has stood still."""

    best: float = math.inf
    waited: int = 0
    drops: int = 0

    def observe(self, loss: float, schedule: PlateauSchedule) -> None:
        self.waited = 0 if loss < self.best else self.waited + 1
        self.best = min(self.best, loss)
        if self.waited > schedule.patience:
            self.waited, self.drops = 0, self.drops + 1


def rate_factor(
    schedule: ScheduleSettings, step: int, first_step: int, done: float, drops: int = 0
) -> float:
    """In a stage that began at `first_step`, with a share `done`, after `drops` plateaus."""
    done, factor = min(max(done, 0.0), 1.0), 1.0
    if isinstance(schedule, StepSchedule):
        for milestone, later in zip(schedule.milestones, schedule.factors, strict=True):
            if (done if milestone < 1 else step) >= milestone:
                factor = later
    elif isinstance(schedule, PlateauSchedule):
        factor = max(schedule.factor**drops, schedule.floor)
    elif isinstance(schedule, DecaySchedule) and schedule.name == "cosine":
        factor = schedule.floor + (1 - schedule.floor) * (1 + math.cos(math.pi * done)) / 2
    elif isinstance(schedule, DecaySchedule):
        factor = schedule.floor ** (done**2) * (1 - done**8) ** 3
    return factor * min(1.0, (step - first_step + 1) / max(schedule.warmup, 1))
