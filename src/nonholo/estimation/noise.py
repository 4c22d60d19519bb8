"""The noise of one channel. It may have a memory, as after a filter or in a slow drift.

The samples are averaged in bins that are short beside the motion. That alone removes what a filter
does to the noise. Of each bin's noise, the share exp(−Δt / memory) carries over to the next.
Subtracting that leaves independent residuals, which still depend on nearby coefficients alone.
"""

from functools import cached_property

import numpy as np

from nonholo.data.channels import Channel
from nonholo.estimation.banded import Group
from nonholo.estimation.splines import Points, SplineSpace

MEMORY_PENALTY = 20.0  # in the deviance
REACH = 2.5  # usual steps, beyond which a gap makes the noise start anew
LONGEST_MEMORY = 100.0  # steps


class Readings:
    """A channel's bins on a spline space."""

    def __init__(self, channel: Channel, space: SplineSpace) -> None:
        self.channel, self.space, self.points = channel, space, space.at(channel.times)
        self.values, self.root = channel.values, np.sqrt(channel.counts + 0 * channel.values)
        self._since = np.concatenate([np.diff(t, prepend=-np.inf) for t in channel.times])
        self._since[self._since > REACH * channel.step] = np.inf
        if channel.step > REACH * space.spacing:  # no bin shares its coefficients with the last
            self._since[:] = np.inf
        self._group: tuple[tuple[int, float], np.ndarray, Group] | None = None

    def __len__(self) -> int:
        return len(self.values)

    def misses(self, column: np.ndarray) -> np.ndarray:
        """Of a path's column. A bin's mean follows from the value and the curvature there."""
        means = self.points.derivative(column, 0)
        if np.any(self.channel.widths):
            means = means + self.channel.widths / 2 * self.points.derivative(column, 2)
        return np.asarray(means - self.values)

    def carried(self, memory: float) -> np.ndarray:
        return np.exp(-self._since / memory) if memory else np.zeros(len(self))

    def whitened(self, misses: np.ndarray, memory: float) -> np.ndarray:
        """Independent residuals, as large as one sample's noise. Any further axis comes first."""
        carried, misses = self.carried(memory), misses * self.root
        return np.asarray((misses - carried * np.roll(misses, 1, -1)) / np.sqrt(1 - carried**2))

    def memory_deviance(self, memory: float) -> float:
        """What a memory adds to −2 log likelihood, beside the squares."""
        return float(np.log1p(-(self.carried(memory) ** 2)).sum() + MEMORY_PENALTY * bool(memory))

    def likely_memory(self, misses: np.ndarray) -> float:
        """From the misses (draws, bins) of likely paths. It is zero unless it pays its penalty."""
        misses, near = misses * self.root, np.isfinite(self._since)
        now, before = misses[:, near], np.roll(misses, 1, 1)[:, near]
        carried = (now * before).sum() / ((before**2).sum() + 1e-300)
        carried = min(carried, np.exp(-1 / LONGEST_MEMORY))
        pays = carried > 0 and -near.sum() * np.log1p(-(carried**2)) > MEMORY_PENALTY
        return float(-self.channel.step / np.log(carried)) if pays else 0.0

    def group(
        self, residuals: np.ndarray, weights: np.ndarray, memory: float, columns: int, only: int
    ) -> Group:
        """Of `whitened` residuals, for one of a path's `columns`."""
        known = self._group  # its Jacobian seldom changes
        if not (known and known[0] == (columns, memory) and np.array_equal(known[1], weights)):
            carried, rows = self.carried(memory)[:, None], self._rows
            if memory:
                rows = (rows - carried * self._earlier_rows) / np.sqrt(1 - carried**2)
            local = (weights[:, None] * rows)[:, None]
            group = Group(self.points, residuals, local, weights @ weights, columns, only)
            self._group = known = (columns, memory), weights, group
        return known[2].with_values(weights * residuals)

    @cached_property
    def _rows(self) -> np.ndarray:
        basis, widths = self.points.basis, np.reshape(self.channel.widths, (-1, 1))
        return np.asarray(self.root[:, None] * (basis[0] + widths / 2 * basis[2]))

    @cached_property
    def earlier_points(self) -> Points:
        """The time of the bin before each, in the coefficients of that one."""
        return self.space.at(self.channel.times, 3, np.nan_to_num(self._since, posinf=0))

    @cached_property
    def _earlier_rows(self) -> np.ndarray:
        """Those of the bin before, in the coefficients of this one."""
        basis = self.earlier_points.basis
        widths = np.roll(np.reshape(self.channel.widths, (-1, 1)), 1)
        return np.asarray(np.roll(self.root, 1)[:, None] * (basis[0] + widths / 2 * basis[2]))
