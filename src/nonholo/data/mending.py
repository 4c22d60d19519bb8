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
PASSES = 3  # each takes the worst of several strays side by side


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
    values = values.copy()
    for _ in range(PASSES):
        if len(seen := np.flatnonzero(np.isfinite(values))) < NEARBY / 2:
            break
        times, own = (sliding_window_view(x[seen], 5) for x in (t, values))
        apart = (
            times[:, :, None]
            - times[:, None]
            + np.eye(5) * (times[:, -1] - times[:, 0])[:, None, None] / 4
        )
        weights = 1 / apart.prod(2)  # of the fourth divided difference
        sizes = np.abs((weights * (own - own[:, 2:3])).sum(1)) / np.linalg.norm(weights, axis=1)
        steps = np.abs(np.diff(values[seen]))
        resolution = steps[steps > 0].min(initial=np.inf)  # one count of an encoder is no stray
        usual = np.maximum(median_filter(sizes, NEARBY, mode="mirror"), np.median(sizes))
        peaks = (sizes > np.maximum(STRAY * usual, 2 * resolution)) & (
            sizes == maximum_filter1d(sizes, 5)
        )
        if not peaks.any():
            break
        values[seen[2:-2][peaks]] = np.nan
        # A peak in the first or last window may come from any of the samples beyond it.
        values[seen[: 2 * peaks[0]]] = values[seen[len(seen) - 2 * peaks[-1] :]] = np.nan
    return values
