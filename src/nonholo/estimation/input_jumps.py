"""Where a command jumps, the samples do not say when, and no spline follows the kink it causes."""

from collections.abc import Sequence

import numpy as np

from nonholo.data.channels import times_of
from nonholo.data.recording import Episode
from nonholo.estimation.splines import Points

SUDDEN = 10.0  # times the usual change of slope, which noise and smooth motion do not reach
DOUBT = 3.0  # times the jump. Every jump is mistimed alike, so its error must count for little
RINGING = 1.0  # knots, over which the spline's error falls by a factor of e


def doubt_at_jumps(episodes: Sequence[Episode], points: Points, spacing: float) -> np.ndarray:
    """(points, k): by how much each input may differ there from what the spline has."""
    doubts, edges = [], np.searchsorted(points.episode, range(1, len(episodes)))
    for episode, at in zip(episodes, np.split(points.t, edges), strict=True):
        assert episode.u is not None
        t = times_of(episode)
        bends = np.abs(np.diff(np.pad(episode.u, [(1, 1), (0, 0)], "edge"), 2, 0))
        sizes = np.minimum(bends[:-1], bends[1:])  # a jump bends at both of its ends
        sizes *= sizes > SUDDEN * np.median(bends, 0)
        sizes *= (np.diff(t) / spacing).clip(max=1)[:, None]  # as a mean between two knots
        middles, doubt = (t[:-1] + t[1:]) / 2, np.zeros((len(at), sizes.shape[1]))
        jumps = np.flatnonzero(sizes.any(1))
        near = np.searchsorted(at, middles[jumps])[:, None] + np.arange(-8, 8)
        near = near.clip(0, len(at) - 1)
        fading = np.exp(-np.abs(at[near] - middles[jumps, None]) / (RINGING * spacing))
        np.maximum.at(doubt, near, DOUBT * fading[..., None] * sizes[jumps, None])
        doubts.append(doubt)
    return np.concatenate(doubts)
