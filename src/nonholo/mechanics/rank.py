"""Where a trajectory meets a velocity at which ∂φ/∂q̇ loses rank, as at the tip of a cone.

Chetaev's rule gives no force there, and an integrator may step across without noticing.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from nonholo.mechanics.calculus import CHUNK, copies
from nonholo.mechanics.dynamics import Dynamics
from nonholo.mechanics.integration import Solver
from nonholo.mechanics.trajectory import Trajectory, outcome
from nonholo.mechanics.transforms import read

WATCHED_TIMES = 400
BETWEEN = 16  # points on the way from one state to the next
SHORT_STEP = 0.05  # of the usual speed: over a longer one, the velocity need not go straight
FIRST_STEPS, LOOKS = 2000, 5
Follow = Callable[[Tensor, Solver], Trajectory[Tensor]]


def watching_rank(
    dynamics: Dynamics, follow: Follow, t: Tensor, solver: Solver, first_qdot: Tensor
) -> Trajectory[Tensor]:
    """The path at the times `t`. A start that could not be projected has `first_qdot`."""
    if solver.method == "rk4":
        return _watched(dynamics, follow(t, solver), t, first_qdot)[0]
    times = _divided(read(t), np.ones(len(t) - 1, bool), -(-WATCHED_TIMES // len(t)))
    # At the tip, steps may shrink without ever failing, and would use up the whole budget.
    own = replace(solver, max_steps=min(solver.max_steps or FIRST_STEPS, FIRST_STEPS))
    for look in range(1, LOOKS + 1):
        own = solver if look == LOOKS else own
        path, unsure = _watched(dynamics, follow(t.new_tensor(times), own), t, first_qdot)
        if own != solver and np.any(np.asarray(path.status) == "stalled"):
            own = solver
        elif not unsure.any():
            break
        times = _divided(times, unsure | np.r_[unsure[1:], False], BETWEEN)
    return path


def _divided(times: np.ndarray, intervals: np.ndarray, parts: int) -> np.ndarray:
    starts, lengths = times[:-1][intervals], np.diff(times)[intervals]
    return np.union1d(times, starts + lengths * np.arange(parts)[:, None] / parts)


def _watched(
    dynamics: Dynamics, path: Trajectory[Tensor], t: Tensor, first_qdot: Tensor
) -> tuple[Trajectory[Tensor], np.ndarray]:
    """Also the intervals of `path.t` that are too long to be sure of the loss in them."""
    times, watched, (*batch, n) = read(t), read(path.t), path.q.shape[1:]
    qdot = torch.cat([path.qdot[:1].where(path.qdot[:1].isfinite(), first_qdot), path.qdot[1:]])
    states = (x.detach().reshape(len(watched), -1, n) for x in (path.q, qdot))
    lost, steps = losses_of_rank(dynamics, *states)
    singular_at = np.where(lost.any(0), watched[lost.argmax(0)], np.nan).reshape(batch)
    after = torch.from_numpy(np.greater.outer(times, singular_at)).to(t.device)[..., None]

    def kept(values: Tensor) -> Tensor:
        return values[np.searchsorted(watched, times)].masked_fill(after, torch.nan)

    status = np.where(np.isnan(singular_at), path.status, "singular")
    left = np.r_[times, np.nan][np.searchsorted(times, np.array(path.left_data_at, float))]
    p = None if path.p is None else kept(path.p)
    ending, sure = outcome(status, left, singular_at), lost[:-1] & (steps <= SHORT_STEP)
    unsure = (lost[:-1] & (sure.cumsum(0) == 0)).any(1)
    return Trajectory(t.detach(), kept(path.q), p, kept(path.qdot), *ending), unsure


def clearance(dynamics: Dynamics, q: Tensor, qdot: Tensor, unit: Tensor) -> Tensor:
    """Roughly how far q̇ is from such a velocity, in `unit`s: A's least size over its slope."""
    n, nudge = q.shape[-1], 1e-6
    moved = qdot[..., None, :] + nudge * unit * torch.eye(n + 1, n).to(q)
    A = dynamics.constraints_at(copies(q, n + 1), moved)[0].detach() * unit
    A = (A / A[..., -1:, :, :].norm(dim=-1, keepdim=True)).nan_to_num(0.0, 0.0, 0.0)
    slope = (A[..., :-1, :, :] - A[..., -1:, :, :]).flatten(-3).norm(dim=-1) / nudge
    return (torch.linalg.svdvals(A[..., -1, :, :])[..., -1] / slope).nan_to_num(0.0)


@torch.no_grad()
def losses_of_rank(dynamics: Dynamics, q: Tensor, qdot: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """For states (time, batch, n): the rows after which it is lost, and the velocity's steps."""
    known = (q + qdot).isfinite().all(-1)
    q, qdot = q.nan_to_num(), qdot.nan_to_num()
    scale = dynamics.state_scale()
    unit = qdot.abs().amax((0, 1)) if scale is None or dynamics.form == "p" else scale.chunk(2)[1]
    unit = unit.where(unit > 0, 1.0)

    def measured(q: Tensor, qdot: Tensor) -> Tensor:
        pieces = zip(q.flatten(0, -2).split(CHUNK), qdot.flatten(0, -2).split(CHUNK), strict=True)
        return torch.cat([clearance(dynamics, *x, unit) for x in pieces]).view(q.shape[:-1])

    room = measured(q, qdot) * known
    steps = (qdot.diff(dim=0) / unit).norm(dim=-1) * known[1:]
    lost = known & (room == 0)
    # Where the next state is missing, the solver has failed: perhaps for this reason.
    lost[1:-1] |= known[1:-1] & ~known[2:] & (room[1:-1] < 3 * steps[:-1])
    rows, members = (known[1:] & (room[:-1] < 3 * steps)).nonzero().T
    if len(rows):
        shares = torch.linspace(0, 1, BETWEEN).to(q)[:, None, None]
        between = (torch.lerp(x[rows, members], x[rows + 1, members], shares) for x in (q, qdot))
        lost[rows, members] |= measured(*between).amin(0) <= steps[rows, members] / BETWEEN
    steps[1:] = steps[1:].where(known[2:], steps[:-1])
    return read(lost), read(steps)
