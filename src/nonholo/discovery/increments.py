"""Averages of g(q) dq over windows of time.

A q̇ = b is linear in its coefficients, so it holds for these averages too, and they carry far
less noise than any velocity does.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from nonholo.components.terms import Product, constraint_entries, velocity_pairs
from nonholo.estimation.quantities import States, products_at
from nonholo.estimation.smoothing import Smoothed

MOST_WINDOWS = 2000
REACH, POINTS = 2.5, 21  # of a Gaussian window: its deviations to each side, and its instants


@dataclass(frozen=True)
class Increments:
    """`averages` (windows, functions, n + 1) are of each function times each velocity, and one.

    `functions` (windows, ·) are their values in the middle. Windows are in the order of time.
    With `slopes` (windows, entries, n), the entries also have each product of two velocities.
    """

    averages: np.ndarray
    functions: np.ndarray
    episode: np.ndarray
    slopes: np.ndarray | None = None

    @property
    def velocities(self) -> list[tuple[int, ...]]:
        """Those of each entry."""
        n = self.averages.shape[2] - 1 if self.slopes is None else self.slopes.shape[2]
        return constraint_entries(n, self.slopes is not None)

    @classmethod
    def of_paths(cls, smoothed: Smoothed, products: Sequence[Product], width: float) -> Self:
        measured, space, path = smoothed.measured, smoothed.measured.space, smoothed.nearly_raw()
        width = min(width, float(np.median(space.end - space.begin)) / (4 * REACH))
        stride = max(width, (space.end - space.begin).sum() / MOST_WINDOWS)
        middles = [
            np.arange(begin + REACH * width, end - REACH * width, stride)
            for begin, end in zip(space.begin, space.end, strict=True)
        ]
        # Across a gap the path is a guess.
        for index, episode in enumerate(measured.episodes):
            seen = measured.times[index][np.isfinite(episode.q).all(1)]
            ends = (np.searchsorted(seen, middles[index] + x * REACH * width) for x in (1, -1))
            counts = np.subtract(*ends)
            middles[index] = middles[index][counts >= 0.7 * np.median(counts if len(counts) else 0)]
        offsets = np.linspace(-REACH, REACH, POINTS)
        weights = np.exp(-(offsets**2) / 2) - np.exp(-(REACH**2) / 2)
        averages: np.ndarray | float = 0.0
        for offset, weight in zip(offsets, weights / weights.sum(), strict=True):
            at = space.at([x + offset * width for x in middles], 2)
            q, qdot = (at.derivative(path, order) for order in range(2))
            averages = averages + _outer(products_at(products, q) * weight, qdot)
        at = space.at(middles, 1)
        return cls(np.asarray(averages), products_at(products, at.derivative(path, 0)), at.episode)

    @classmethod
    def of_states(cls, states: States, products: Sequence[Product]) -> Self:
        q, qdot, *_ = states.thinned(MOST_WINDOWS)
        values = products_at(products, q)
        return cls(_outer(values, qdot), values, np.arange(len(q)))

    @classmethod
    def quadratic(cls, states: States, episode: np.ndarray, products: Sequence[Product]) -> Self:
        """A product of velocities is no increment, so these are of the smoothed states."""
        (q, qdot, *_), n = states, states.q.shape[1]
        values = products_at(products, q)
        (first, second) = np.transpose(velocity_pairs(n))
        eye = np.tile(np.eye(n), (len(q), 1, 1))
        paired = qdot[:, first, None] * eye[:, second] + qdot[:, second, None] * eye[:, first]
        averages = _outer(values, np.c_[qdot, qdot[:, first] * qdot[:, second]])
        slopes = np.concatenate([eye, paired, 0 * eye[:, :1]], 1)
        return cls(averages, values, episode, slopes)


def _outer(functions: np.ndarray, qdot: np.ndarray) -> np.ndarray:
    return np.asarray(functions[:, :, None] * np.c_[qdot, np.ones(len(qdot))][:, None])
