"""A quaternion and its negative are one orientation. Trackers switch between them freely."""

import numpy as np


def steady_signs(quaternions: np.ndarray) -> np.ndarray:
    """(rows, 1): the signs with which they (rows, 4) never leap. The last one keeps its own."""
    seen, signs = np.isfinite(quaternions).all(1), np.ones(len(quaternions))
    leaps = (quaternions[seen][1:] * quaternions[seen][:-1]).sum(1) < 0
    signs[np.flatnonzero(seen)[:-1]] = np.cumprod(1 - 2 * leaps[::-1])[::-1]
    return signs[:, None]


def with_steady_sign(quaternions: np.ndarray) -> np.ndarray:
    """And with unit length."""
    lengths = np.linalg.norm(quaternions, axis=1, keepdims=True)
    units = quaternions / np.where(lengths > 0, lengths, np.nan)
    return np.asarray(steady_signs(units) * units)
