"""The measurement noise of a recording's positions, without a model of the motion."""

from collections.abc import Sequence

import numpy as np

from nonholo.data.recording import Episode

ORDER = 6  # of the differences; in fourth ones, brisk motion outweighs a good tracker's noise
WINDOWS = 50_000  # enough to settle a median to half a per cent
MEDIAN_SIZE = 0.6745  # of white noise, in deviations


def noise_levels(runs: Sequence[Episode]) -> np.ndarray:
    """The deviation of white noise on each coordinate, or NaN where too little was recorded.

    Noise that a tracker has filtered looks like motion, and is missed.
    """
    stride = 1 + sum(len(run.q) for run in runs) // WINDOWS
    parts = [_sizes(run.t, run.q, stride) for run in runs if run.t is not None]
    sizes = np.concatenate([np.empty((0, runs[0].q.shape[1])), *parts])
    usable = (column[np.isfinite(column)] for column in sizes.T)
    return np.array([np.median(x) / MEDIAN_SIZE if len(x) > ORDER else np.nan for x in usable])


def _sizes(t: np.ndarray, q: np.ndarray, stride: int) -> np.ndarray:
    """Divided differences, scaled so that white noise keeps its deviation whatever the steps."""
    rows = np.arange(0, len(t) - ORDER, stride)[:, None] + np.arange(ORDER + 1)
    times, values = t[rows] - t[rows[:, :1]], q[rows] - q[rows[:, :1]]
    times = times / times[:, -1:]
    weights = 1 / (times[:, :, None] - times[:, None] + np.eye(ORDER + 1)).prod(2)
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    sizes = np.abs(np.einsum("wk,wkc->wc", weights, values))
    return np.where(values.any(1), sizes, np.nan)  # a value that is held measures nothing
