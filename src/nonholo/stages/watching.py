"""A search's progress on the screen, and its time limit."""

import math
import time
from collections.abc import Callable
from typing import Self

from nonholo.estimation.objective import Objective
from nonholo.settings import Settings

Say = Callable[[str], None]
LINE_SECONDS = 2.0
SHARE_OF_TIME = 1 / 3  # of trainer.max_time, where networks may follow


class Watch:
    """Is shown each fit, and says whether there is time to search on."""

    def __init__(self, say: Say = lambda text: None, limit: float | None = None) -> None:
        self.say, self.limit = say, limit or math.inf
        self.began = self.said = time.monotonic()
        self.expired = False  # whether the search was told to stop

    @classmethod
    def of(cls, settings: Settings, say: Say) -> Self:
        """Ranks must find the same, so no clock may stop them."""
        trainer, share = settings.trainer, SHARE_OF_TIME if settings.model.has_networks else 1
        limit = share * trainer.max_time if trainer.max_time and trainer.world_size == 1 else None
        return cls(say, limit) if settings.callbacks.progress_bar else cls(limit=limit)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.began

    def __call__(self, fit: Objective) -> bool:
        if fit.ok and time.monotonic() - self.said >= LINE_SECONDS:
            recipe, self.said = fit.recipe, time.monotonic()
            state = (
                f"{min(fit.unexplained, 1):.2%} unexplained"
                if recipe.has_dynamics
                else f"constraint {recipe.m}"
            )
            self.say(f"{self.seconds:4.0f} s  {len(recipe.values)} terms, {state}")
        self.expired = self.seconds >= self.limit
        return not self.expired
