"""The Jacobians of d(state)/dt, where the actuators are states too."""

import numpy as np

from nonholo.arrays import Array, is_tensor, like, namespace, to_numpy
from nonholo.errors import InputError
from nonholo.mechanics.dynamics import Dynamics


def linearised(
    dynamics: Dynamics, q: Array, qdot: Array, u: Array, actuators: Array
) -> tuple[Array, Array]:
    """A and B."""
    dynamics = dynamics.for_linearising()
    motion = dynamics.call(dynamics.motion_of, q, qdot)
    field = None if is_tensor(q) else dynamics.compiled()
    whole = (
        field.jacobians(q, motion, actuators)
        if field and q[..., 0].size <= field.most_together
        else None
    )
    if whole is None or not np.isfinite(whole).all():
        whole = dynamics.call(dynamics.jacobians, q, motion, actuators)
    xp, size = namespace(whole), whole.shape[-2]
    if (
        dynamics.nonlinear_constraints
        and to_numpy(~xp.isfinite(whole).all(-1).all(-1) & xp.isfinite(q + qdot).all(-1)).any()
    ):
        raise InputError(
            "There is no linearisation at this state: the constraints lose their rank there, "
            "as at the tip of a cone. Linearise about a moving state."
        )
    if not (responses := dynamics.responses):
        return whole[..., :size], whole[..., size:]
    neutral, dead_zone, limit, lag = (
        like(np.array([getattr(x, key) for x in responses]), u)
        for key in ("neutral", "dead_zone", "limit", "lag")
    )
    responding = (abs(u - neutral) >= dead_zone) & (abs(u - neutral) <= limit)
    zeros = xp.zeros_like(whole[..., size:])
    settling = xp.diag(1 / lag) + zeros.mT @ zeros
    A = xp.concatenate([whole, xp.concatenate([zeros.mT, -settling], axis=-1)], axis=-2)
    return A, xp.concatenate([zeros, settling * responding[..., None]], axis=-2)
