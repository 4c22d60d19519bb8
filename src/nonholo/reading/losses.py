"""Rows in which tracking was lost, but which hold numbers all the same."""

from itertools import pairwise

import numpy as np
import pandas as pd

LEAP = 5.0  # times the longest of the sound steps nearby
NEARBY = 11  # steps


def lost_rows(t: np.ndarray, q: np.ndarray, is_angle: np.ndarray, poor: np.ndarray) -> np.ndarray:
    """The stretches of fillers, or of `poor` rows, that the motion leaps to or from.

    Only a suspect cell's own leap counts, so an encoder may rest at zero while others move.
    """
    suspect = _fillers(q)
    suspect[poor] = True
    doubtful = np.asarray(suspect.any(1))
    if doubtful.all() or not doubtful.any():
        return np.zeros(len(t), bool)
    is_edge, is_sound = doubtful[1:] != doubtful[:-1], ~(doubtful[1:] | doubtful[:-1])
    steps, waits = np.abs(np.diff(q, axis=0)), np.diff(t)
    steps[:, is_angle] = np.abs((steps[:, is_angle] + np.pi) % (2 * np.pi) - np.pi)
    steps /= np.maximum(1, waits / np.median(waits))[:, None]
    sound = steps * is_sound[:, None]
    usual = pd.DataFrame(sound).rolling(NEARBY, min_periods=1, center=True).max().to_numpy()
    usual = np.maximum(usual, sound.min(0, where=sound > 0, initial=np.inf))  # at least one count
    stretch_of_row = np.cumsum(np.r_[0, is_edge])
    stretch = np.where(doubtful[1:], stretch_of_row[1:], stretch_of_row[:-1])
    # A swift motion that sets out gently from rest may be what the tracker is unsure of.
    within = pd.DataFrame(steps * ~is_edge[:, None]).groupby(stretch).transform("mean").to_numpy()
    is_long = steps > np.maximum(LEAP * usual, within / 2)
    is_leap = (is_long & (suspect[1:] | suspect[:-1])).any(1)
    leaps, is_smooth = (np.isin(stretch_of_row, stretch[is_edge & x]) for x in (is_leap, ~is_leap))
    # A filler leaps at both ends, but a tracker that repeats its last fix at one end only.
    return np.asarray(leaps & (poor | ~is_smooth))


def _fillers(q: np.ndarray) -> np.ndarray:
    """The cells in which neighbouring columns hold the same whole number, such as 0 or −999."""
    is_filler = np.zeros(q.shape, bool, order="F")
    moving = [place for place, column in enumerate(q.T) if (column != column[0]).any()]
    for one, other in pairwise(moving):
        same = np.flatnonzero(q[:, one] == q[:, other])
        is_filler[np.ix_(same[q[same, one] % 1 == 0], [one, other])] = True
    return is_filler
