"""Derivatives of noisy samples, from SciPy's least-squares splines of degree five.

They take uneven steps as they come, and their cost is linear. The smoothing's strength is the
number of samples between two knots.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.interpolate import BSpline, make_lsq_spline

from nonholo.data.samples import thinned

DEGREE = 5
SPACINGS = [3, 4, 6, 8, 11, 16, 23, 32, 45, 64, 90, 128, 181, 256, 362, 512]
TRIAL_PIECES, TRIAL_LENGTH = 24, 3000  # how much of the data chooses the spacing
WINDOW, OVERLAP = 1000, 80  # spans; the effect of a window's end dies out within the overlap
Series = tuple[np.ndarray, np.ndarray]


def spline(t: np.ndarray, values: np.ndarray, spacing: int, degree: int = DEGREE) -> BSpline:
    spans = max(1, min(round(len(t) / spacing), len(t) - degree - 2))
    knots = np.interp(np.linspace(0, len(t) - 1, spans + 1), np.arange(len(t)), t)
    coefficients = np.empty((spans + degree, *values.shape[1:]))
    for first in range(0, spans, WINDOW):  # SciPy's cost grows as the samples times the knots
        low, high = max(0, first - OVERLAP), min(spans, first + WINDOW + OVERLAP)
        rows = slice(np.searchsorted(t, knots[low]), np.searchsorted(t, knots[high], "right"))
        own = _clamped(knots[low : high + 1], degree)
        part = make_lsq_spline(t[rows], values[rows], own, degree, method="norm-eq")
        coefficients[first : high + degree] = part.c[first - low :]
    return BSpline(_clamped(knots, degree), coefficients, degree)


def _clamped(knots: np.ndarray, degree: int) -> np.ndarray:
    return np.pad(knots, degree, "edge")


def choose_spacings(pieces: Sequence[Series], order: int) -> list[int]:
    """For each column, the spacing at which its derivative of this order changes least.

    Finer splines follow the noise, and coarser ones miss the motion. Unlike cross-validation,
    this is not fooled by noise that a tracker has already filtered.
    """
    parts = [
        (t[first : first + TRIAL_LENGTH], values[first : first + TRIAL_LENGTH])
        for t, values in pieces
        for first in range(0, max(1, len(t) - TRIAL_LENGTH // 2), TRIAL_LENGTH)
    ]
    usual = np.quantile([len(t) for t, _ in parts], 0.75, method="lower")
    parts = [part for part in parts if len(part[0]) >= usual / 2]
    parts = thinned(parts, TRIAL_PIECES)
    spacings = [spacing for spacing in SPACINGS if spacing <= max(4, usual / 4)]

    def derivatives(spacing: int) -> np.ndarray:
        inner = ((t, x, t[len(t) // 8 : -len(t) // 8]) for t, x in parts)
        return np.concatenate([spline(t, x, spacing)(at, order) for t, x, at in inner])

    # Relative changes, because two splines that both miss the motion agree on nearly zero.
    changes = [
        np.abs(finer - coarser).mean(0) / (np.abs(coarser).mean(0) + 1e-300)
        for finer, coarser in pairwise(map(derivatives, spacings))
    ]
    return [spacings[index] for index in np.argmin(changes, axis=0)]


def smoothed(
    t: np.ndarray, values: np.ndarray, spacings: Sequence[int], order: int, degree: int = DEGREE
) -> list[np.ndarray]:
    """The values and their derivatives up to `order`."""
    splines = [
        spline(t, column, spacing, degree)
        for column, spacing in zip(values.T, spacings, strict=True)
    ]
    return [np.stack([each(t, nu) for each in splines], 1) for nu in range(order + 1)]
