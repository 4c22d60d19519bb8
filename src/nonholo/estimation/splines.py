"""One spline space for the paths of many episodes.

A path is an array (coefficients, columns), with a column for each coordinate.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse

DEGREE = 7  # collocation then errs by the sixth power of the knot spacing
WIDTH = DEGREE + 1


@dataclass(frozen=True)
class Points:
    """Instants, where the path is a sum of the coefficients `first` to `first` + DEGREE.

    `basis` (order, points, WIDTH) gives its derivatives. `share` is of a knot interval.
    """

    episode: np.ndarray
    t: np.ndarray
    first: np.ndarray
    basis: np.ndarray
    share: np.ndarray
    size: int
    _matrices: dict[int, sparse.csr_array] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.t)

    def matrix(self, order: int) -> sparse.csr_array:
        """From one column's coefficients to this derivative."""
        if order not in self._matrices:
            self._matrices[order] = self.sparse_rows(self.basis[order][:, None], 1)
        return self._matrices[order]

    def derivative(self, path: np.ndarray, order: int) -> np.ndarray:
        return np.asarray(self.matrix(order) @ path)

    def local_rows(self, slopes: np.ndarray) -> np.ndarray:
        """From slopes (points, rows, order, columns) by q, q̇, … to those by nearby coefficients."""
        count, rows, orders, columns = slopes.shape
        local = self.basis[:orders].transpose(1, 2, 0)[:, None] @ slopes
        return np.asarray(local.reshape(count, rows, WIDTH * columns))

    def sparse_rows(self, local: np.ndarray, columns: int, only: int = 0) -> sparse.csr_array:
        """By all the coefficients of a path. `local` covers all its `columns`, or `only` one."""
        count, rows, width = local.shape
        within = np.arange(width) * (columns * WIDTH // width) + only
        places = (columns * self.first[:, None] + within).astype(np.int32).repeat(rows, 0)
        starts = np.arange(count * rows + 1, dtype=np.int32) * width
        shape = count * rows, self.size * columns
        return sparse.csr_array((local.ravel(), places.ravel(), starts), shape)


class SplineSpace:
    """Episode e spans the times `spans[e]`, with even knots at most `spacing` apart."""

    def __init__(self, spans: Sequence[tuple[float, float]], spacing: float) -> None:
        self.begin, self.end = np.array(spans, float).T
        self.spacing = spacing
        self.intervals = np.ceil((self.end - self.begin) / spacing - 1e-6).astype(int).clip(1)
        self.step = (self.end - self.begin) / self.intervals
        sizes = self.intervals + DEGREE
        self.offset, self.size = np.cumsum(sizes) - sizes, int(sizes.sum())

    def at(self, times: Sequence[np.ndarray], orders: int = 3, back: Any = 0.0) -> Points:
        """Sorted `times` for each episode, or instants so many seconds `back` from those.

        Such an instant keeps the coefficients of its time, whose polynomial holds a little further.
        """
        episode = np.repeat(np.arange(len(times)), [len(t) for t in times])
        t, step, intervals = np.concatenate(times), self.step[episode], self.intervals[episode]
        place = ((t - self.begin[episode]) / step).clip(0, intervals - 1e-9)
        interval = place.astype(int)
        # An interval's polynomials depend only on how near it is to each end of its episode.
        kinds = interval.clip(max=DEGREE) * WIDTH + (intervals - 1 - interval).clip(max=DEGREE)
        powers = np.vander(place - interval - back / step, WIDTH, True)
        basis = np.empty((orders, len(t), WIDTH))
        for kind in np.flatnonzero(np.bincount(kinds)).tolist():
            rows = kinds == kind
            basis[:, rows] = powers[rows] @ _polynomials(*divmod(kind, WIDTH))[:orders]
        basis /= step[:, None] ** np.arange(orders)[:, None, None]
        share = np.concatenate([np.gradient(x) if len(x) > 1 else x * 0 for x in times]) / step
        return Points(episode, t, self.offset[episode] + interval, basis, share, self.size)

    def collocation(self, order: int) -> Points:
        """Greville's points, whose values fix the derivative of this order, and nothing more."""
        degree, times = DEGREE - order, []
        for begin, step, count in zip(self.begin, self.step, self.intervals, strict=True):
            knots = np.arange(1 - degree, count + degree).clip(0, count)
            times.append(begin + step * np.convolve(knots, np.ones(degree) / degree, "valid"))
        return self.at(times, max(3, order + 1))


@cache
def _polynomials(before: int, after: int) -> np.ndarray:
    """(derivative, power, spline) of an interval with so many others before and after it.

    It is the recursion of Cox and de Boor, on the coefficients of the polynomials.
    """
    knots, splines = np.arange(-DEGREE, WIDTH + 1.0).clip(-before, after + 1), np.eye(WIDTH, 1)
    for degree in range(1, WIDTH):
        left, right = knots[WIDTH - degree : WIDTH], knots[WIDTH : WIDTH + degree]
        scaled = splines / (right - left)
        times_x = np.roll(scaled, 1, 0)
        rising, falling = times_x - left * scaled, right * scaled - times_x
        splines = np.pad(rising, [(0, 0), (1, 0)]) + np.pad(falling, [(0, 0), (0, 1)])
    derivative = np.diag(np.arange(1.0, WIDTH), 1)
    return np.array([np.linalg.matrix_power(derivative, k) @ splines for k in range(WIDTH)])
