"""Where a run is broken: at gaps, jumps, rests and jolts."""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter, minimum_filter1d

from nonholo.data.recording import Episode

GAP = 4.5  # usual steps; a few lost frames are bridged
FROZEN = 5  # equal rows in a row: a standstill, or a tracker that repeats its last fix
IDLE, IDLE_BAND = 50, 8.0  # samples that stay within this many deviations of the jitter
GLITCH = 8.0  # times the speed of the steps nearby, and that which most steps keep below
JOLT = 12.0  # times the median distance of the positions from their spline
HARMLESS = 0.02  # a smaller share of the way from one knot to the next is no jolt
Numbered = list[tuple[int, Episode]]  # unbroken stretches, each with the number of its run


def unbroken(run: Episode, to_smooth: bool, gap: float = GAP) -> list[Episode]:
    if run.t is None or len(run.t) < 2:
        return [run]
    steps = np.diff(run.t)
    joined = steps < gap * np.median(steps)
    if to_smooth:
        for speed in np.abs(np.diff(run.q, axis=0)).T / steps:
            if speed.any():
                usual = np.quantile(speed[speed > 0], 0.8)
                joined &= speed <= GLITCH * np.maximum(usual, median_filter(speed, 21))
        for rest in _idle(run.q):
            joined[rest] = False
        for repeats in stretches((np.diff(run.q, axis=0) == 0).all(1)):
            if repeats.stop - repeats.start >= FROZEN:
                joined[repeats.start : repeats.stop + 1] = False  # and the jump that ends it
    return [run[links.start : links.stop + 1] for links in stretches(joined)]


def jitter_of(series: list[np.ndarray]) -> np.ndarray:
    """The deviation of white noise on each column, from fourth differences."""
    differences = np.concatenate([np.diff(values, 4, axis=0) for values in series])
    return np.asarray(np.median(np.abs(differences), 0) / (0.6745 * 70**0.5))


def _idle(q: np.ndarray) -> list[slice]:
    """Long stretches of nothing but jitter, which would otherwise set every later scale."""
    if len(q) < 2 * IDLE:
        return []
    band = IDLE_BAND * jitter_of([q])
    spans = maximum_filter1d(q, IDLE, axis=0) - minimum_filter1d(q, IDLE, axis=0)
    quiet = (rows for rows in stretches((spans <= band).all(1)) if rows.stop - rows.start >= IDLE)
    return [rows for rows in quiet if (np.ptp(q[rows], axis=0) <= 1.5 * band).all()]


def without_jolts(runs: Numbered, smooth: list[Episode], spacings: list[int]) -> Numbered | None:
    """Cut where the spline cannot follow, as at a knock or a stray point. None if there is none."""
    misses = [np.abs(run.q - own.q) for (_, run), own in zip(runs, smooth, strict=True)]
    strides = np.abs(np.concatenate([np.diff(run.q, axis=0) for run in smooth])).mean(0)
    harmless = HARMLESS * strides * spacings[: len(strides)]
    limit = np.maximum(JOLT * np.median(np.concatenate(misses), 0), harmless)
    calm = [(miss <= limit).all(1) for miss in misses]
    if not 0.9 < np.concatenate(calm).mean() < 1:  # any more are how this system moves
        return None
    both = zip(runs, calm, strict=True)
    return [(number, run[rows]) for (number, run), own in both for rows in stretches(own)]


def stretches(keep: np.ndarray) -> Iterator[slice]:
    edges = np.flatnonzero(np.diff(np.r_[False, keep, False]))
    return map(slice, edges[::2], edges[1::2])
