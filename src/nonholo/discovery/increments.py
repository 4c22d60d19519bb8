"""Averages of g(q) dq over windows of time.

A q̇ = b is linear in its coefficients, so it holds for these averages too, and they carry far
less noise than any velocity does.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from nonholo.estimation.columns import Functions
from nonholo.estimation.fit import States
from nonholo.estimation.smoothing import Measurements, Smoothed
from nonholo.models.terms import Product

MOST_WINDOWS = 2000
REACH, POINTS = 2.5, 21  # of a Gaussian window: its deviations to each side, and its instants


@dataclass(frozen=True)
class Increments:
    """`averages` (windows, functions, n + 1) are of each function times each velocity, and one.

    `functions` (windows, ·) are their values in the middle. Windows are in the order of time.
    """

    averages: np.ndarray
    functions: np.ndarray
    episode: np.ndarray

    @classmethod
    def of_paths(
        cls, measured: Measurements, smoothed: Smoothed, products: Sequence[Product], width: float
    ) -> Self:
        space, path = measured.space, smoothed.nearly_raw(measured)
        width = min(width, float(np.median(space.end - space.begin)) / (4 * REACH))
        stride = max(width, (space.end - space.begin).sum() / MOST_WINDOWS)
        middles = [
            np.arange(begin + REACH * width, end - REACH * width, stride)
            for begin, end in zip(space.begin, space.end, strict=True)
        ]
        # Across a gap the path is a guess.
        for index, episode in enumerate(measured.episodes):
            seen = episode.t[np.isfinite(episode.q).all(1)]  # type: ignore[index]
            ends = (np.searchsorted(seen, middles[index] + x * REACH * width) for x in (1, -1))
            counts = np.subtract(*ends)
            middles[index] = middles[index][counts >= 0.7 * np.median(counts if len(counts) else 0)]
        offsets = np.linspace(-REACH, REACH, POINTS)
        weights = np.exp(-(offsets**2) / 2) - np.exp(-(REACH**2) / 2)
        functions, averages = Functions(products, measured.n), 0.0
        for offset, weight in zip(offsets, weights / weights.sum(), strict=True):
            at = space.at([x + offset * width for x in middles], 2)
            q, qdot = (at.derivative(path, order) for order in range(2))
            averages = averages + _outer(functions.values(q).T * weight, qdot)
        at = space.at(middles, 1)
        return cls(np.asarray(averages), functions.values(at.derivative(path, 0)).T, at.episode)

    @classmethod
    def of_states(cls, states: States, products: Sequence[Product]) -> Self:
        q, qdot, *_ = states.thinned(MOST_WINDOWS)
        values = Functions(products, q.shape[1]).values(q).T
        return cls(_outer(values, qdot), values, np.arange(len(q)))


def _outer(functions: np.ndarray, qdot: np.ndarray) -> np.ndarray:
    return np.asarray(functions[:, :, None] * np.c_[qdot, np.ones(len(qdot))][:, None])
