"""Short stretches of a recording, along which forecasts are compared with it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from nonholo.components.recipe import Recipe
from nonholo.data.recording import Episode
from nonholo.data.samples import evenly
from nonholo.equations.expressions import Key
from nonholo.estimation.late_inputs import actuator_means, actuator_slopes, input_means
from nonholo.estimation.smoothing import Smoothed


@dataclass(frozen=True)
class Windows:
    """Stretches of `steps` steps, which `began` at a time of an `episode`, in order.

    `start` (windows, 2n) has q and q̇ there, and `recorded` (windows, steps, n) q after each step.
    """

    episodes: Sequence[Episode]
    step: float
    episode: np.ndarray
    began: np.ndarray
    start: np.ndarray
    recorded: np.ndarray

    @classmethod
    def of(cls, smoothed: Smoothed, lead: float, step: float, steps: int, every: float) -> Self:
        """One `every` so many seconds. An episode's first `lead` seconds only fill its delays."""
        episodes, n = smoothed.measured.given, smoothed.measured.n
        grids = [np.arange(t[0] + lead, t[-1], step) for t in smoothed.measured.times]
        stride = max(1, round(every / step))
        firsts = [np.arange(0, len(grid) - steps, stride) for grid in grids]
        episode = np.repeat(np.arange(len(grids)), [len(x) for x in firsts])
        rows = np.concatenate(firsts) + np.cumsum([0, *map(len, grids)])[episode]
        q, qdot = smoothed.derivatives(grids, 2)
        # Smoothing blurs a sudden change, which a model would then imitate with a lag.
        raw = smoothed.measured.space.at(grids, 1).derivative(smoothed.nearly_raw(), 0)
        recorded = raw[rows[:, None] + np.arange(1, steps + 1)].reshape(len(rows), steps, n)
        return cls(
            episodes, step, episode, np.concatenate(grids)[rows], np.c_[q, qdot][rows], recorded
        )

    @property
    def steps(self) -> int:
        return int(self.recorded.shape[1])

    def __len__(self) -> int:
        return len(self.began)

    def __getitem__(self, which: slice | np.ndarray) -> Self:
        arrays = {
            key: getattr(self, key)[which] for key in ("episode", "began", "start", "recorded")
        }
        return replace(self, **arrays)

    def thinned(self, most: int) -> Self:
        return evenly(self, most)

    def shortened(self, steps: int) -> Self:
        return replace(self, recorded=self.recorded[:, :steps])

    @cached_property
    def _cells(self) -> tuple[list[Episode], list[np.ndarray], np.ndarray]:
        """The episodes that have windows, their distinct steps, and where each step is in those."""
        episodes, cells, places, count = [], [], [], 0
        for number in np.unique(self.episode):
            began = self.began[self.episode == number]
            ticks = np.rint((began - began[0]) / self.step).astype(int)[:, None] + np.arange(
                self.steps
            )
            distinct, place = np.unique(ticks, return_inverse=True)
            episodes.append(self.episodes[number])
            cells.append(began[0] + self.step * np.array([distinct, distinct + 1]))
            places.append(count + place.reshape(ticks.shape))
            count += len(distinct)
        return episodes, cells, np.concatenate(places)

    def inputs(self, recipe: Recipe, key: Key | None = None) -> np.ndarray:
        """(windows, steps, k): the means of the inputs or actuators, or their slopes by `key`."""
        episodes, cells, places = self._cells
        if not recipe.responses:
            return np.concatenate([*map(input_means, episodes, cells)])[places]
        if key is None:
            return np.concatenate(actuator_means(recipe, episodes, cells))[places]
        return np.concatenate(actuator_slopes(recipe, key, episodes, cells))[places]
