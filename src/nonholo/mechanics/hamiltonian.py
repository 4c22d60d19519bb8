"""q̇ = ∂H/∂p and ṗ = −∂H/∂q + Aᵀλ, under A(q) q̇ = b(q), for any H and rows.

States are shaped (..., n), A (..., m, n), and b and λ (..., m).
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from nonholo.mechanics.calculus import gradient, independent, matvec, solve
from nonholo.mechanics.geometry import violation

Energy = Callable[[Tensor, Tensor], Tensor]
Rows = Callable[[Tensor], tuple[Tensor, Tensor]]


class Linearisation(NamedTuple):
    """H's gradient, the rows, and φ = A ∂H/∂p − b with its Jacobians."""

    dH_dq: Tensor
    dH_dp: Tensor
    A: Tensor
    phi: Tensor
    dphi_dq: Tensor
    dphi_dp: Tensor

    def multipliers(self) -> Tensor:
        """The λ that holds φ constant."""
        drift = matvec(self.dphi_dp, self.dH_dq) - matvec(self.dphi_dq, self.dH_dp)
        return solve(self.dphi_dp @ self.A.mT, drift)

    def force(self) -> Tensor:
        return matvec(self.A.mT, self.multipliers())


def energy_gradient(energy: Energy, q: Tensor, p: Tensor) -> tuple[Tensor, ...]:
    """(∂H/∂q, ∂H/∂p)."""
    with independent(q, p) as (q, p):
        return gradient(energy(q, p), q, p)


def linearise(energy: Energy, rows: Rows, m: int, q: Tensor, p: Tensor) -> Linearisation:
    if m == 0:
        A, b = rows(q)
        dH_dq, dH_dp = energy_gradient(energy, q, p)
        return Linearisation(dH_dq, dH_dp, A, b, A, A)
    # Copy j of the state answers for row j, so one backward pass gives the whole Jacobians.
    copies = [x.unsqueeze(-2).expand(*x.shape[:-1], m, x.shape[-1]) for x in (q, p)]
    with independent(*copies) as (q, p):
        dH_dq, dH_dp = gradient(energy(q, p), q, p)
        A, b = rows(q)
        own = torch.eye(m, dtype=q.dtype, device=q.device)
        phi = (violation(A, b, dH_dp) * own).sum(-1)
        dphi_dq, dphi_dp = gradient(phi, q, p)
    return Linearisation(dH_dq[..., 0, :], dH_dp[..., 0, :], A[..., 0, :, :], phi, dphi_dq, dphi_dp)


def project(
    energy: Energy, rows: Rows, m: int, q: Tensor, p: Tensor, solve_for: Sequence[int] = ()
) -> Tensor:
    """Momenta near p that satisfy the constraints.

    The change is an impulse along the rows, or falls on the k momenta `solve_for`, which then
    answer for the first k rows.
    """
    if m == 0:
        return p
    for _ in range(20):  # Newton's method; one step is exact where H is quadratic in p
        state = linearise(energy, rows, m, q, p)
        directions = state.A.mT
        if solve_for:
            directions = torch.eye(q.shape[-1]).to(q)[:, list(solve_for)]
        k = directions.shape[-1]
        change = matvec(
            directions, solve(state.dphi_dp[..., :k, :] @ directions, state.phi[..., :k])
        )
        if not (torch.is_grad_enabled() and (q.requires_grad or p.requires_grad)):
            change = change.detach()
        p = p - change
        if not (change.abs() > 1e-12 * p.abs().amax(-1, keepdim=True)).any():
            break
    return p
