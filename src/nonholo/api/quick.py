"""`acceleration` for plain arrays, in a controller's inner loop."""

import math
from typing import Any

import numpy as np

from nonholo.mechanics.dynamics import Dynamics

PLAIN = frozenset({np.ndarray, list, tuple})
NO_INPUTS = np.zeros(0)


def quick_acceleration(dynamics: Dynamics, q: Any, qdot: Any, u: Any) -> np.ndarray | None:
    """None for whatever needs more care: tensors, labels, bad shapes, a singular mass."""
    n, k = len(dynamics.coordinates), len(dynamics.inputs)
    if (u is None) == bool(k):
        return None
    u = NO_INPUTS if u is None else u
    if not (
        type(q) in PLAIN
        and type(qdot) in PLAIN
        and type(u) in PLAIN
        and (field := dynamics.compiled())
    ):
        return None
    try:
        q, qdot, u = np.asarray(q), np.asarray(qdot), np.asarray(u)
        if q.shape == qdot.shape == (n,) and u.shape == (k,):
            result = field.acceleration(q, qdot, dynamics.settled(u))
            return result if math.isfinite(sum(result.tolist())) else None
        batch = np.broadcast_shapes(q.shape[:-1], qdot.shape[:-1], u.shape[:-1])
        if [x.shape[-1:] for x in (q, qdot, u)] != [(n,), (n,), (k,)] or math.prod(
            batch
        ) > field.most_together:
            return None
        q, qdot, u = (
            np.broadcast_to(x.astype(float, casting="same_kind"), (*batch, x.shape[-1]))
            for x in (q, qdot, u)
        )
        result = field.acceleration(q, qdot, dynamics.settled(u))
        return np.ascontiguousarray(result) if np.isfinite(result).all() else None
    except (TypeError, ValueError, RuntimeError):  # they are no real numbers, or do not fit
        return None
