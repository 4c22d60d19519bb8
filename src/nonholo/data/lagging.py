"""Smooth inputs as they are felt after a delay and a first-order lag."""

from collections.abc import Sequence

import numpy as np
from scipy.interpolate import CubicSpline

FINER = 4  # than the samples
NUDGE = 1e-5  # seconds


def felt(
    t: np.ndarray, u: np.ndarray, at: np.ndarray, responses: Sequence[Sequence[float]]
) -> np.ndarray:
    """At the times `at`: each input as felt, then its slope by its delay, then that by its lag.

    `u` is (time, ..., k). Before its first time, it has always been as it is then.
    """
    from scipy.signal import lfilter  # which is slow to import

    if len(t) < 2:
        return np.concatenate([u, 0 * u, 0 * u], -1).repeat(len(at), 0)
    fine = np.linspace(t[0], t[-1], FINER * (len(t) - 1) + 1)
    step, changes = fine[1] - fine[0], CubicSpline(t, u - u[0])(fine)

    def one(k: int, delay: float, lag: float) -> np.ndarray:
        keep = np.exp(-step / lag)
        share = lag / step * (1 - keep)  # exact for lines between the samples
        states = lfilter([1 - share, share - keep], [1, -keep], changes[..., k], axis=0)
        return np.asarray(u[0, ..., k] + CubicSpline(fine, states)((at - delay).clip(t[0], t[-1])))

    own, *nudged = (
        np.stack([one(k, delay + a, lag + b) for k, (delay, lag) in enumerate(responses)], -1)
        for a, b in ((0, 0), (NUDGE, 0), (0, NUDGE))
    )
    return np.concatenate([own, *((x - own) / NUDGE for x in nudged)], -1)
