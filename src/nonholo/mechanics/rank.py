"""Where a trajectory meets a velocity at which ∂φ/∂q̇ loses rank, as at the tip of a cone.

Chetaev's rule gives no force there, and an integrator may step across without noticing.
"""

import numpy as np
import torch
from torch import Tensor

from nonholo.mechanics.calculus import copies
from nonholo.mechanics.dynamics import Dynamics
from nonholo.mechanics.trajectory import Trajectory, outcome
from nonholo.mechanics.transforms import read

WATCHED_TIMES = 400
BETWEEN = 16  # points on the way from one state to the next
CHUNK = 4096


def watched_times(t: Tensor) -> Tensor:
    """These, and enough between them to see the velocity approach."""
    parts, steps = -(-WATCHED_TIMES // len(t)), np.arange(len(t))
    return t.new_tensor(
        np.unique(np.interp(np.arange(steps[-1] * parts + 1) / parts, steps, read(t)))
    )


def until_rank_is_lost(
    dynamics: Dynamics, path: Trajectory[Tensor], t: Tensor, first_qdot: Tensor
) -> Trajectory[Tensor]:
    """The watched `path` at the times `t`. A start that could not be projected has `first_qdot`."""
    times, watched, (*batch, n) = read(t), read(path.t), path.q.shape[1:]
    qdot = torch.cat([path.qdot[:1].where(path.qdot[:1].isfinite(), first_qdot), path.qdot[1:]])
    states = (x.detach().reshape(len(watched), -1, n) for x in (path.q, qdot))
    last = first_loss_of_rank(dynamics, *states)
    singular_at = np.where(last < 0, np.nan, watched[last]).reshape(batch)
    after = torch.from_numpy(np.greater.outer(times, singular_at)).to(t.device)[..., None]

    def kept(values: Tensor) -> Tensor:
        return values[np.searchsorted(watched, times)].masked_fill(after, torch.nan)

    status = np.where(np.isnan(singular_at), path.status, "singular")
    left = np.r_[times, np.nan][np.searchsorted(times, np.array(path.left_data_at, float))]
    p = None if path.p is None else kept(path.p)
    return Trajectory(
        t.detach(), kept(path.q), p, kept(path.qdot), *outcome(status, left, singular_at)
    )


def clearance(dynamics: Dynamics, q: Tensor, qdot: Tensor, unit: Tensor) -> Tensor:
    """Roughly how far q̇ is from such a velocity, in `unit`s: A's least size over its slope."""
    n, nudge = q.shape[-1], 1e-6
    moved = qdot[..., None, :] + nudge * unit * torch.eye(n + 1, n).to(q)
    A = dynamics.constraints_at(copies(q, n + 1), moved)[0].detach() * unit
    A = (A / A[..., -1:, :, :].norm(dim=-1, keepdim=True)).nan_to_num(0.0, 0.0, 0.0)
    slope = (A[..., :-1, :, :] - A[..., -1:, :, :]).flatten(-3).norm(dim=-1) / nudge
    return (torch.linalg.svdvals(A[..., -1, :, :])[..., -1] / slope).nan_to_num(0.0)


@torch.no_grad()
def first_loss_of_rank(dynamics: Dynamics, q: Tensor, qdot: Tensor) -> np.ndarray:
    """For states (time, batch, n): the last row before the rank is lost, or −1."""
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
    return np.where(lost.any(0).cpu().numpy(), lost.int().argmax(0).cpu().numpy(), -1)
