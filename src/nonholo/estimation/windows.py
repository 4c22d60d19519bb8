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
    `sensed` has the same of the sensors.
    """

    episodes: Sequence[Episode]
    step: float
    episode: np.ndarray
    began: np.ndarray
    start: np.ndarray
    recorded: np.ndarray
    sensed: np.ndarray

    @classmethod
    def of(cls, smoothed: Smoothed, lead: float, step: float, steps: int, every: float) -> Self:
        """At least one `every` so many seconds, up to the end of each episode.

        Its first `lead` seconds only fill its delays.
        """
        grids = [np.arange(t[0] + lead, t[-1], step) for t in smoothed.measured.times]
        stride = max(1, round(every / step))
        lasts = [len(grid) - steps - 1 for grid in grids]
        firsts = [
            np.unique(np.arange(0, x + stride, stride).clip(max=x))[: (x >= 0) * (x + 1)]
            for x in lasts
        ]
        episode = np.repeat(np.arange(len(grids)), [len(x) for x in firsts])
        began = np.concatenate([grid[first] for grid, first in zip(grids, firsts, strict=True)])
        return cls.at(smoothed, episode, began, step, steps)

    @classmethod
    def at(
        cls, smoothed: Smoothed, episode: np.ndarray, began: np.ndarray, step: float, steps: int
    ) -> Self:
        """Within an episode, they must begin whole steps apart."""
        episodes, grids, rows, count = smoothed.measured.given, [], [], 0
        for number in range(len(episodes)):
            times = began[episode == number]
            ticks = np.rint((times - times[:1]) / step).astype(int)
            grids.append(times[:1].repeat(len(ticks) and ticks[-1] + steps + 1))
            grids[-1] += step * np.arange(len(grids[-1]))
            rows.append(count + ticks)
            count += len(grids[-1])
        first = np.concatenate(rows)
        q, qdot = smoothed.derivatives(grids, 2)
        # Smoothing blurs a sudden change, which a model would then imitate with a lag.
        points = smoothed.measured.space.at(grids, 1)
        after = first[:, None] + np.arange(1, steps + 1)
        recorded = points.derivative(smoothed.nearly_raw(), 0)[after]
        sensed = (
            points.derivative(smoothed.sensed.path, 0)[after]
            if smoothed.sensed
            else recorded[..., :0]
        )
        return cls(episodes, step, episode, began, np.c_[q, qdot][first], recorded, sensed)

    @property
    def steps(self) -> int:
        return int(self.recorded.shape[1])

    def __len__(self) -> int:
        return len(self.began)

    def __getitem__(self, which: slice | np.ndarray) -> Self:
        arrays = {
            key: getattr(self, key)[which]
            for key in ("episode", "began", "start", "recorded", "sensed")
        }
        return replace(self, **arrays)

    def thinned(self, most: int) -> Self:
        return evenly(self, most)

    def shortened(self, steps: int) -> Self:
        return replace(self, recorded=self.recorded[:, :steps], sensed=self.sensed[:, :steps])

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
