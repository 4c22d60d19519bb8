"""Which measurements are no measurements of the motion. Nothing else judges that.

A stray stands out from its neighbours, and is dropped before any path is drawn toward it. A milder
outlier shows only against a fitted path, and counts the less the further off it is.
"""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import maximum_filter1d, median_filter

from nonholo.data.channels import times_of
from nonholo.data.cutting import SEVERAL_COUNTS
from nonholo.data.recording import Episode

OUTLYING = 4.0  # standard deviations, beyond which a measurement counts ever less
STRAY = 12.0  # times the median distance from the neighbours' cubic, which is eight deviations
NEARBY = 41  # samples, over which fast motion may raise that median
HELD = 0.1  # the share of the changes that are jumps after a repeat
PASSES = 4  # each takes the worst of several strays side by side


def outlier_weights(deviations: np.ndarray) -> np.ndarray:
    """Factors on the residuals. A gross error ends with no pull at all."""
    return np.asarray(np.nan_to_num(1 / np.maximum(1, np.abs(deviations) / OUTLYING) ** 2))


def outlier_deviance(weights: np.ndarray, noise: float) -> float:
    """What outliers add to −2 log likelihood, so that fits which have other ones compare."""
    return float((2 * OUTLYING**2 * (1 - weights) + 2 * (1 - weights**2) * np.log(noise)).sum())


def jolts(deviations: np.ndarray) -> np.ndarray:
    """The rows at which a smooth path cannot follow, as at a knock: outliers side by side."""
    outlying = (np.abs(deviations) > 2 * OUTLYING).any(1)
    beside = np.r_[outlying[1:], False] | np.r_[False, outlying[:-1]]
    return np.asarray(outlying & beside & (outlying.mean() < 0.1))  # any more are how it moves


def without_repeats(episode: Episode) -> Episode:
    """With NaN where a log only repeats the last value of an instrument that is slower than it."""
    q = episode.q.copy()
    for values in q.T:
        seen = np.flatnonzero(np.isfinite(values))
        changes = np.abs(np.diff(values[seen]))
        # An encoder repeats itself in any slow motion too, but then goes on by a single count.
        jumps = changes[1:] > SEVERAL_COUNTS * changes[changes > 0].min(initial=np.inf)
        if (jumps & (changes[:-1] == 0)).sum() > HELD * max(NEARBY, int((changes > 0).sum())):
            values[seen[1:][changes == 0]] = np.nan
    return replace(episode, q=q)


def without_strays(episode: Episode) -> Episode:
    """With NaN in their place."""
    columns = [_without_strays(times_of(episode), values) for values in episode.q.T]
    return replace(episode, q=np.stack(columns, 1)) if columns else episode


def _without_strays(t: np.ndarray, values: np.ndarray) -> np.ndarray:
    kept = np.isfinite(values)
    for _ in range(PASSES):
        if not len(strays := _worst(t, values, np.flatnonzero(kept))):
            break
        kept[strays] = False
    else:  # what dropping does not mend is a kink or a jump in the motion itself
        unmended = np.zeros(len(t), bool)
        unmended[_worst(t, values, np.flatnonzero(kept))] = True
        kept |= maximum_filter1d(unmended, 4 * PASSES + 1)
    return np.where(kept, values, np.nan)


def _worst(t: np.ndarray, values: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Those of the samples `seen` that stand out, and more than their neighbours do."""
    if len(seen) < NEARBY / 2:
        return seen[:0]
    times, nearby = (sliding_window_view(x[seen], 5) for x in (t, values))
    times = (times - times[:, :1]) / (times[:, -1:] - times[:, :1])
    weights = 1 / (times[:, :, None] - times[:, None] + np.eye(5)).prod(2)  # a fourth difference
    sizes = np.abs((weights * (nearby - nearby[:, 2:3])).sum(1)) / np.linalg.norm(weights, axis=1)
    steps = np.abs(np.diff(values[seen]))
    resolution = steps[steps > 0].min(initial=np.inf)  # one count of an encoder is no stray
    usual = np.maximum(median_filter(sizes, NEARBY, mode="mirror"), np.median(sizes))
    peaks = (sizes > np.maximum(STRAY * usual, 2 * resolution)) & (
        sizes == maximum_filter1d(sizes, 5)
    )
    # A peak in the first or last window may come from any of the samples beyond it.
    return np.asarray(seen[np.pad(peaks, 2, "edge")])
