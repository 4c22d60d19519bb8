"""M q̈ = ∂L/∂q − (∂²L/∂q̇∂q) q̇ + Aᵀλ + applied forces, under φ(q, q̇) = 0, with A = ∂φ/∂q̇."""

from abc import abstractmethod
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
from nonholo.mechanics.dynamics import Form, VectorField
from nonholo.mechanics.singular import least_acceleration, report_singular
from nonholo.mechanics.torch_dynamics import TorchDynamics


def solve_constrained(mass: Tensor, A: Tensor, force: Tensor, rhs: Tensor) -> tuple[Tensor, Tensor]:
    """x and λ with M x = force + Aᵀλ and A x = rhs. M need be regular only where A x = 0."""
    m, n = A.shape[-2:]
    if m == 0:
        return solve(mass, force), rhs
    corner = A.new_zeros(*A.shape[:-1], m)
    system = torch.cat([torch.cat([mass, -A.mT], -1), torch.cat([A, corner], -1)], -2)
    x, multipliers = solve(system, torch.cat([force, rhs], -1)).split([n, m], -1)
    return x, multipliers


class EulerLagrange(NamedTuple):
    """M q̈ = force + Aᵀλ, and A q̈ = rhs."""

    mass: Tensor
    A: Tensor
    force: Tensor
    rhs: Tensor

    def solve(self, singular: bool = False) -> tuple[Tensor, Tensor]:
        """q̈ and λ. With `singular`, directions that have no mass get no acceleration."""
        if not singular:
            return solve_constrained(*self)
        qddot = least_acceleration(*self)
        reaction = matvec(self.mass, qddot) - self.force
        return qddot, solve(self.A @ self.A.mT, matvec(self.A, reaction))

    def report_singular(self) -> bool:
        return report_singular(self.mass, self.A)


class LagrangianDynamics(TorchDynamics):
    """Given by `lagrangian`, and optionally `constraints` and `applied_force`."""

    form: Form = "qdot"

    @abstractmethod
    def lagrangian(self, q: Tensor, qdot: Tensor, /) -> Tensor:
        """L, shaped (...)."""

    def applied_force(self, q: Tensor, qdot: Tensor, u: Tensor, /) -> Tensor:
        """Friction and B(q) u, shaped (..., n)."""
        return torch.zeros_like(q)

    def euler_lagrange(self, q: Tensor, qdot: Tensor, u: Tensor | None = None) -> EulerLagrange:
        def momenta(q: Tensor, qdot: Tensor) -> tuple[Tensor, Tensor]:
            dL_dq, p = partials(self.lagrangian, q, qdot)
            return diagonal(p), dL_dq

        def slips(q: Tensor) -> tuple[Tensor, Tensor]:
            A, b = self.constraints_at(q, moving := copies(qdot.clone(), m))
            return diagonal(violation(A, b, moving)), A

        # Copy j of the state answers for entry j, so one backward pass gives a whole Jacobian.
        n, m = q.shape[-1], self.n_constraints
        dp_dq, mass, dL_dq = partials(momenta, copies(q, n), copies(qdot, n))
        u = q.new_zeros(*q.shape[:-1], len(self.inputs)) if u is None else u
        force = dL_dq[..., 0, :] - matvec(dp_dq, qdot) + self.applied_force(q, qdot, u)
        if m == 0:
            A, b = self.constraints(q)
            return EulerLagrange(mass, A, force, b)
        dslip_dq, A = partials(slips, copies(q, m))
        return EulerLagrange(mass, A[..., 0, :, :], force, -matvec(dslip_dq, qdot))

    def energy(self, q: Tensor, qdot: Tensor, /) -> Tensor:
        return (self.momentum(q, qdot) * qdot).sum(-1) - self.lagrangian(q, qdot)

    def velocity(self, q: Tensor, qdot: Tensor, /) -> Tensor:
        return qdot

    def motion_of(self, q: Tensor, qdot: Tensor, /) -> Tensor:
        return qdot

    def momentum(self, q: Tensor, qdot: Tensor, /) -> Tensor:
        return partials(lambda qdot: self.lagrangian(q.clone(), qdot), qdot)[0]

    def multipliers(self, q: Tensor, qdot: Tensor, /, u: Tensor | None = None) -> Tensor:
        equations = self.euler_lagrange(q, qdot, u)
        return equations.solve(equations.report_singular())[1]

    def constraint_force(self, q: Tensor, qdot: Tensor, /, u: Tensor | None = None) -> Tensor:
        return matvec(self.constraints_at(q, qdot)[0].mT, self.multipliers(q, qdot, u))

    def vector_field(
        self, q: Tensor, qdot: Tensor, /, u: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        equations = self.euler_lagrange(q, qdot, u)
        return qdot, equations.solve(equations.report_singular())[0]

    def field_near(self, q: Tensor, motion: Tensor) -> VectorField:
        singular = self.euler_lagrange(q, motion).report_singular()
        return lambda q, qdot, u: (qdot, self.euler_lagrange(q, qdot, u).solve(singular)[0])

    def rate_of_other_form(
        self, q: Tensor, motion: Tensor, qdot: Tensor, rate: Tensor, /
    ) -> Tensor:
        return rate_of_gradient(self.lagrangian, q, motion, qdot, rate)

    def project(self, q: Tensor, qdot: Tensor, /, solve_for: Sequence[int] = ()) -> Tensor:
        if self.n_constraints == 0:
            return qdot

        def change(qdot: Tensor) -> Tensor:
            A, b = self.constraints_at(q, qdot)
            slip = violation(A, b, qdot)
            if solve_for:
                directions, k = torch.eye(q.shape[-1]).to(q)[:, list(solve_for)], len(solve_for)
                return matvec(directions, solve(A[..., :k, :] @ directions, slip[..., :k]))
            impulse = self.euler_lagrange(q, qdot)._replace(force=torch.zeros_like(q), rhs=slip)
            return detached_unless_tracked(impulse.solve(impulse.report_singular())[0], q, qdot)

        return newton(change, qdot) if self.nonlinear_constraints else qdot - change(qdot)
