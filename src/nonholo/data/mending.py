"""Stray measurements and missing cells: marked for the estimator, and filled for the rest."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.interpolate import make_interp_spline
from scipy.ndimage import maximum_filter1d, median_filter

from nonholo.data.cutting import GAP
from nonholo.data.recording import Episode

STRAY = 12.0  # times the median distance from the neighbours' cubic, which is eight deviations
NEARBY = 41  # samples, over which fast motion may raise that median
PASSES = 4  # each takes the worst of several strays side by side


def marked(episode: Episode) -> Episode:
    """With the rows that lack some cells, and with NaN for those cells and for strays."""
    if (partial := episode.partial) is not None:
        both: dict[str, Any] = {
            key: np.concatenate([x, partial.arrays()[key]]) for key, x in episode.arrays().items()
        }
        t, order = np.unique(np.r_[episode.t, partial.t], return_index=True)
        episode = Episode(t, **{key: x[order] for key, x in both.items()})
    assert episode.t is not None
    return replace(episode, q=np.stack([_without_strays(episode.t, x) for x in episode.q.T], 1))


def filled(episode: Episode) -> Episode:
    """NaN interpolated, and its rows dropped where that would bridge a gap."""
    assert episode.t is not None
    t, q, keep = episode.t, episode.q.copy(), np.ones(len(episode.q), bool)
    for column in q.T:
        if (seen := np.isfinite(column)).all():
            continue
        if seen.sum() > 3:
            after = np.searchsorted(t[seen], t[~seen])
            widths = np.diff(np.r_[-np.inf, t[seen], np.inf])[after]
            column[~seen] = make_interp_spline(t[seen], column[seen])(t[~seen])
            seen[~seen] = widths < GAP * np.median(np.diff(t[np.isfinite(column) & seen]))
        keep &= seen
    return replace(episode, q=q)[keep]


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
    times, own = (sliding_window_view(x[seen], 5) for x in (t, values))
    times = (times - times[:, :1]) / (times[:, -1:] - times[:, :1])
    weights = 1 / (times[:, :, None] - times[:, None] + np.eye(5)).prod(2)  # a fourth difference
    sizes = np.abs((weights * (own - own[:, 2:3])).sum(1)) / np.linalg.norm(weights, axis=1)
    steps = np.abs(np.diff(values[seen]))
    resolution = steps[steps > 0].min(initial=np.inf)  # one count of an encoder is no stray
    usual = np.maximum(median_filter(sizes, NEARBY, mode="mirror"), np.median(sizes))
    peaks = (sizes > np.maximum(STRAY * usual, 2 * resolution)) & (
        sizes == maximum_filter1d(sizes, 5)
    )
    # A peak in the first or last window may come from any of the samples beyond it.
    return np.asarray(seen[np.pad(peaks, 2, "edge")])
