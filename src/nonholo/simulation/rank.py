"""Where a trajectory meets a velocity at which ∂φ/∂q̇ loses rank, as at the tip of a cone.

Chetaev's rule gives no force there, and an integrator may step across without noticing.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nonholo.arrays import Array, like, namespace, to_numpy
from nonholo.mechanics.dynamics import Dynamics
from nonholo.simulation.stepping import Stepping
from nonholo.simulation.trajectory import Trajectory, outcome

WATCHED_TIMES = 400
BETWEEN = 16  # points on the way from one state to the next
SHORT_STEP = 0.05  # of the usual speed: over a longer one, the velocity need not go straight
FIRST_STEPS, LOOKS = 2000, 5
Follow = Callable[[np.ndarray, Stepping], Trajectory[Array]]


def watching_rank(
    dynamics: Dynamics, follow: Follow, t: np.ndarray, stepping: Stepping, first_qdot: np.ndarray
) -> Trajectory[Array]:
    """The path at the times `t`. A start that could not be projected has `first_qdot`."""
    if stepping.method == "rk4":
        return _watched(dynamics, follow(t, stepping), t, first_qdot)[0]
    times = _divided(t, np.ones(len(t) - 1, bool), -(-WATCHED_TIMES // len(t)))
    # At the tip, steps may shrink without ever failing, and would use up the whole budget.
    brief = replace(stepping, max_steps=min(stepping.max_steps or FIRST_STEPS, FIRST_STEPS))
    for look in range(1, LOOKS + 1):
        brief = stepping if look == LOOKS else brief
        path, unsure = _watched(dynamics, follow(times, brief), t, first_qdot)
        if brief != stepping and np.any(np.asarray(path.status) == "stalled"):
            brief = stepping
        elif not unsure.any():
            break
        times = _divided(times, unsure | np.r_[unsure[1:], False], BETWEEN)
    return path


def _divided(times: np.ndarray, intervals: np.ndarray, parts: int) -> np.ndarray:
    starts, lengths = times[:-1][intervals], np.diff(times)[intervals]
    return np.union1d(times, starts + lengths * np.arange(parts)[:, None] / parts)


def _watched(
    dynamics: Dynamics, path: Trajectory[Array], t: np.ndarray, first_qdot: np.ndarray
) -> tuple[Trajectory[Array], np.ndarray]:
    """Also the intervals of `path.t` that are too long to be sure of the loss in them."""
    watched, (*batch, n), qdot = to_numpy(path.t), path.q.shape[1:], to_numpy(path.qdot).copy()
    qdot[0] = np.where(np.isfinite(qdot[0]), qdot[0], first_qdot)
    with np.errstate(all="ignore"):
        lost, steps = losses_of_rank(
            dynamics, *(x.reshape(len(watched), -1, n) for x in (to_numpy(path.q), qdot))
        )
    singular_at = np.where(lost.any(0), watched[lost.argmax(0)], np.nan).reshape(batch)
    after = like(np.greater.outer(t, singular_at)[..., None], path.q)

    def kept(values: Array) -> Array:
        return namespace(values).where(after, np.nan, values[np.searchsorted(watched, t)])

    status = np.where(np.isnan(singular_at), path.status, "singular")
    left = np.r_[t, np.nan][np.searchsorted(t, np.array(path.left_data_at, float))]
    p = None if path.p is None else kept(path.p)
    ending, sure = outcome(status, left, singular_at), lost[:-1] & (steps <= SHORT_STEP)
    unsure = (lost[:-1] & (sure.cumsum(0) == 0)).any(1)
    return Trajectory(like(t, path.q), kept(path.q), p, kept(path.qdot), *ending), unsure


def clearance(dynamics: Dynamics, q: np.ndarray, qdot: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """Roughly how far q̇ is from such a velocity, in `unit`s: A's least size over its slope."""
    n, nudge = q.shape[-1], 1e-6
    moved = qdot[..., None, :] + nudge * unit * np.eye(n + 1, n)
    A = (
        dynamics.call(dynamics.constraints_at, *np.broadcast_arrays(q[..., None, :], moved))[0]
        * unit
    )
    A = np.nan_to_num(
        A / np.linalg.norm(A[..., -1:, :, :], axis=-1, keepdims=True), posinf=0, neginf=0
    )
    slope = np.sqrt(((A[..., :-1, :, :] - A[..., -1:, :, :]) ** 2).sum((-3, -2, -1))) / nudge
    return np.asarray(np.nan_to_num(np.linalg.svdvals(A[..., -1, :, :])[..., -1] / slope))


def losses_of_rank(
    dynamics: Dynamics, q: np.ndarray, qdot: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For states (time, batch, n): the rows after which it is lost, and the velocity's steps."""
    known = np.isfinite(q + qdot).all(-1)
    q, qdot, scale = np.nan_to_num(q), np.nan_to_num(qdot), dynamics.state_scale()
    unit = (
        np.abs(qdot).max((0, 1)) if scale is None or dynamics.form == "p" else scale[q.shape[-1] :]
    )
    unit = np.where(unit > 0, unit, 1.0)
    room = clearance(dynamics, q, qdot, unit) * known
    steps = np.linalg.norm(np.diff(qdot, axis=0) / unit, axis=-1) * known[1:]
    lost = known & (room == 0)
    # Where the next state is missing, the solver has failed: perhaps for this reason.
    lost[1:-1] |= known[1:-1] & ~known[2:] & (room[1:-1] < 3 * steps[:-1])
    rows, members = (known[1:] & (room[:-1] < 3 * steps)).nonzero()
    if len(rows):
        between = (np.linspace(x[rows, members], x[rows + 1, members], BETWEEN) for x in (q, qdot))
        least = clearance(dynamics, next(between), next(between), unit).min(0)
        lost[rows, members] |= least <= steps[rows, members] / BETWEEN
    steps[1:] = np.where(known[2:], steps[1:], steps[:-1])
    return lost, steps
