"""Rows in which tracking was lost, but which hold numbers all the same."""

from itertools import pairwise

import numpy as np

from nonholo.reading.columns import Meaning

LEAP = 5.0  # times the step that nine in ten stay below


def tracked_rows(meaning: Meaning, rows: np.ndarray, q: np.ndarray, notes: list[str]) -> np.ndarray:
    """Those of `rows`, whose positions are `q`, that remain. Only a leap bears out a doubt."""
    doubts = {"jump to a number such as 0 or −1, as where tracking is lost": _fillers(q)}
    for name, doubtful in meaning.doubtful.items():
        doubts[f"leave the path where '{name}' is low"] = doubtful[rows]
    lost = np.zeros(len(rows), bool)
    for flagged, (reason, doubtful) in enumerate(doubts.items()):
        if (own := _leapt_to(meaning, rows, q, doubtful, bool(flagged)) & ~lost).any():
            notes.append(f"dropped {own.sum():,} rows that {reason}")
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
    usual = np.quantile(steps[calm], 0.9, axis=0)
    usual = np.maximum(usual, steps[calm].min(0, where=steps[calm] > 0, initial=np.inf))
    leaps, edges = (steps > LEAP * usual).any(1), doubtful[1:] != doubtful[:-1]
    stretch = np.cumsum(np.r_[0, edges])
    own = np.where(doubtful[1:], stretch[1:], stretch[:-1])
    leaping, smooth = (np.isin(stretch, own[edges & joined & x]) for x in (leaps, ~leaps))
    return np.asarray(leaping if one_side else leaping & ~smooth)
