"""Rows in which tracking was lost, but which hold numbers all the same."""

from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.ndimage import maximum_filter1d

from nonholo.reading.columns import Meaning

LEAP = 5.0  # times the longest of the sound steps nearby
NEARBY = 11  # steps
FILLED = "jump to a number such as 0 or −1, as where tracking is lost"


def tracked_rows(meaning: Meaning, rows: np.ndarray, q: np.ndarray, notes: list[str]) -> np.ndarray:
    """Those of `rows`, whose positions are `q`, that remain. Only a leap bears out a doubt."""
    doubts = {FILLED: _fillers(q)}
    for name, doubtful in meaning.doubtful.items():
        doubts[f"leave the path where '{name}' is low"] = doubtful[rows]
    lost = np.zeros(len(rows), bool)
    for reason, doubtful in doubts.items():
        if (own := _leapt_to(meaning, rows, q, doubtful, one_side=reason != FILLED) & ~lost).any():
            notes.append(
                "warning: " * bool(own.mean() > 0.1) + f"dropped {own.sum():,} rows that {reason}"
            )
            lost |= own
    return rows[~lost] if lost.any() else rows


def _fillers(q: np.ndarray) -> np.ndarray:
    """Where two neighbouring columns hold the same whole number."""
    found = np.zeros(len(q), bool)
    for one, other in pairwise(x for x in q.T if len(x) and (x != x[0]).any()):
        same = np.flatnonzero(one == other)
        found[same[one[same] % 1 == 0]] = True
    return found


def _leapt_to(
    meaning: Meaning, rows: np.ndarray, q: np.ndarray, doubtful: np.ndarray, one_side: bool
) -> np.ndarray:
    """The doubtful stretches that the motion neither leads to nor sets out from.

    A tracker that repeats its last value leaps on `one_side` only.
    """
    calm = ~(doubtful[1:] | doubtful[:-1])
    if not doubtful.any() or not calm.any():
        return np.zeros(len(q), bool)
    assert meaning.time is not None
    steps, angular = np.abs(np.diff(q, axis=0)), np.isin(meaning.coordinates, meaning.angles)
    steps[:, angular] = np.abs((steps[:, angular] + np.pi) % (2 * np.pi) - np.pi)
    waits = np.diff(meaning.time[rows])
    if (joined := waits > 0).any():
        steps /= np.maximum(1, waits / np.median(waits[joined]))[:, None]
    if meaning.episode is not None:
        joined &= np.diff(meaning.episode[rows]) == 0
    # A column that rests or counts in whole steps moves by its smallest one.
    usual = maximum_filter1d(steps * calm[:, None], NEARBY, axis=0)
    usual = np.maximum(usual, steps[calm].min(0, where=steps[calm] > 0, initial=np.inf))
    edges = doubtful[1:] != doubtful[:-1]
    stretch = np.cumsum(np.r_[0, edges])
    own = np.where(doubtful[1:], stretch[1:], stretch[:-1])
    # A swift motion that sets out gently from rest may be what the tracker is unsure of.
    within = pd.DataFrame(steps * ~edges[:, None]).groupby(own).transform("mean").to_numpy()
    leaps = (steps > np.maximum(LEAP * usual, within / 2)).any(1)
    leaping, smooth = (np.isin(stretch, own[edges & joined & x]) for x in (leaps, ~leaps))
    return np.asarray(leaping if one_side else leaping & ~smooth)
