"""q̇ = ∂H/∂p and ṗ = −∂H/∂q + Aᵀλ, under φ(q, q̇) = 0 with A = ∂φ/∂q̇, for any H and φ.

Usually φ is A(q) q̇ − b(q). States are shaped (..., n), A (..., m, n), and b and λ (..., m).
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from nonholo.arrays import matvec, newton
from nonholo.mechanics.calculus import (
    copies,
    detached_unless_tracked,
    diagonal,
    partials,
    rate_of_gradient,
    solve,
)
from nonholo.mechanics.constraints import violation
from nonholo.mechanics.dynamics import Form
from nonholo.mechanics.torch_dynamics import TorchDynamics


class Linearisation(NamedTuple):
    """H's gradient, A, and φ = A ∂H/∂p − b with its Jacobians."""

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


class HamiltonianDynamics(TorchDynamics):
    """Given by `energy`, and optionally `constraints`. It has no inputs."""

    form: Form = "p"

    def energy_gradient(self, q: Tensor, p: Tensor) -> tuple[Tensor, ...]:
        """(∂H/∂q, ∂H/∂p)."""
        return partials(self.energy, q, p)

    def linearise(self, q: Tensor, p: Tensor) -> Linearisation:
        m = self.n_constraints
        if m == 0:
            A, b = self.constraints(q)
            dH_dq, dH_dp = self.energy_gradient(q, p)
            return Linearisation(dH_dq, dH_dp, A, b, A, A)

        def slips(q: Tensor, p: Tensor) -> tuple[Tensor, ...]:
            dH_dq, dH_dp = self.energy_gradient(q, p)
            A, b = self.constraints_at(q, dH_dp)
            phi = diagonal(violation(A, b, dH_dp))
            return phi, dH_dq, dH_dp, A, phi

        # Copy j of the state answers for constraint j, so one backward pass gives both Jacobians.
        dphi_dq, dphi_dp, dH_dq, dH_dp, A, phi = partials(slips, copies(q, m), copies(p, m))
        return Linearisation(
            dH_dq[..., 0, :], dH_dp[..., 0, :], A[..., 0, :, :], phi, dphi_dq, dphi_dp
        )

    def velocity(self, q: Tensor, p: Tensor, /) -> Tensor:
        return self.energy_gradient(q, p)[1]

    def momentum(self, q: Tensor, p: Tensor, /) -> Tensor:
        return p

    def motion_of(self, q: Tensor, qdot: Tensor, /) -> Tensor:
        n = q.shape[-1]

        def velocities(each_p: Tensor) -> tuple[Tensor, Tensor]:
            (velocity,) = partials(lambda p: self.energy(copies(q.clone(), n), p), each_p)
            return diagonal(velocity), velocity

        def change(p: Tensor) -> Tensor:
            mobility, velocity = partials(velocities, copies(p, n))
            return detached_unless_tracked(solve(mobility, velocity[..., 0, :] - qdot), q, qdot)

        return newton(change, torch.zeros_like(qdot))

    def multipliers(self, q: Tensor, p: Tensor, /, u: Tensor | None = None) -> Tensor:
        return self.linearise(q, p).multipliers()

    def constraint_force(self, q: Tensor, p: Tensor, /, u: Tensor | None = None) -> Tensor:
        return self.linearise(q, p).force()

    def vector_field(
        self, q: Tensor, p: Tensor, /, u: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        state = self.linearise(q, p)
        return state.dH_dp, state.force() - state.dH_dq

    def rate_of_other_form(self, q: Tensor, p: Tensor, qdot: Tensor, rate: Tensor, /) -> Tensor:
        return rate_of_gradient(self.energy, q, p, qdot, rate)

    def project(self, q: Tensor, p: Tensor, /, solve_for: Sequence[int] = ()) -> Tensor:
        def change(p: Tensor) -> Tensor:
            state = self.linearise(q, p)
            directions = state.A.mT
            if solve_for:
                directions = torch.eye(q.shape[-1]).to(q)[:, list(solve_for)]
            k = directions.shape[-1]
            amounts = solve(state.dphi_dp[..., :k, :] @ directions, state.phi[..., :k])
            return detached_unless_tracked(matvec(directions, amounts), q, p)

        return newton(change, p) if self.n_constraints else p
