"""One spline space for the paths of many episodes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline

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

    def __len__(self) -> int:
        return len(self.t)

    def derivative(self, coefficients: np.ndarray, order: int) -> np.ndarray:
        local = coefficients[self.first[:, None] + np.arange(WIDTH)]
        return np.asarray((self.basis[order][:, None] @ local)[:, 0])

    def matrix(self, order: int) -> sparse.csr_array:
        """From one coordinate's coefficients to this derivative."""
        return self._rows(self.basis[order][:, None], 1)

    def chain(self, slopes: np.ndarray) -> sparse.csr_array:
        """From slopes (points, rows, order, n) by q, q̇, … to those by all the coefficients."""
        count, rows, orders, n = slopes.shape
        local = self.basis[:orders].transpose(1, 2, 0)[:, None] @ slopes
        return self._rows(local.reshape(count, rows, WIDTH * n), n)

    def _rows(self, local: np.ndarray, n: int) -> sparse.csr_array:
        count, rows, width = local.shape
        columns = (n * self.first[:, None] + np.arange(width)).astype(np.int32).repeat(rows, 0)
        starts = np.arange(count * rows + 1, dtype=np.int32) * width
        shape = count * rows, self.size * n
        return sparse.csr_array((local.ravel(), columns.ravel(), starts), shape)


class SplineSpace:
    """Episode e spans the times `spans[e]`, with even knots at most `spacing` apart."""

    def __init__(self, spans: Sequence[tuple[float, float]], spacing: float) -> None:
        self.begin, self.end = np.array(spans, float).T
        self.intervals = np.ceil((self.end - self.begin) / spacing - 1e-6).astype(int).clip(1)
        self.step = (self.end - self.begin) / self.intervals
        # In units of a knot interval the episodes follow each other, with nothing to join them.
        self.offset = np.cumsum(self.intervals) - self.intervals
        own = zip(self.offset, self.intervals, strict=True)
        inner = [np.r_[[first] * DEGREE, first + np.arange(count)] for first, count in own]
        knots = np.concatenate([*inner, [self.intervals.sum()] * WIDTH]).astype(float)
        self.size = len(knots) - WIDTH
        self._interleaved = BSpline(knots, np.eye(WIDTH)[np.arange(self.size) % WIDTH], DEGREE)

    def at(self, times: Sequence[np.ndarray], orders: int = 3) -> Points:
        """Sorted `times` for each episode."""
        episode = np.repeat(np.arange(len(times)), [len(t) for t in times])
        t, step = np.concatenate(times), self.step[episode]
        place = ((t - self.begin[episode]) / step).clip(0, self.intervals[episode] - 1e-9)
        first = self.offset[episode] + DEGREE * episode + place.astype(int)
        place = self.offset[episode] + place
        columns = (first[:, None] + np.arange(WIDTH)) % WIDTH
        basis = [
            np.take_along_axis(self._interleaved(place, order), columns, 1) / step[:, None] ** order
            for order in range(orders)
        ]
        share = np.concatenate([np.gradient(x) if len(x) > 1 else x * 0 for x in times]) / step
        return Points(episode, t, first, np.array(basis), share, self.size)

    def collocation(self, order: int) -> Points:
        """Greville's points, whose values fix the derivative of this order, and nothing more."""
        degree, times = DEGREE - order, []
        for begin, step, count in zip(self.begin, self.step, self.intervals, strict=True):
            knots = np.pad(np.arange(count + 1.0), degree - 1, "edge")
            times.append(begin + step * np.convolve(knots, np.ones(degree) / degree, "valid"))
        return self.at(times, max(3, order + 1))
