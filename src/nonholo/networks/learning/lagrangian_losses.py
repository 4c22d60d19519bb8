"""The residuals of Lagrangian models, which never see a momentum."""

import torch
from torch import Tensor

from nonholo.mechanics.calculus import gradient, independent
from nonholo.mechanics.lagrangian import solve_constrained
from nonholo.networks.models.families import LagrangianModel
from nonholo.networks.models.scaling import Batch
from nonholo.simulation.runge_kutta import rk4_rates

Residuals = dict[str, Tensor]


def tuned_residuals(model: LagrangianModel, batch: Batch) -> Residuals:
    """The scaled error of the acceleration, without the part that a constraint force explains.

    The constraints answer for that part. The forces' error would not do: L → 0 shrinks it.
    """
    network, scaling = model.energy_network, model.scaling
    q, velocity = batch.state[: scaling.n], model.velocity_in(batch)
    frequency = (scaling.velocity / scaling.spread[: scaling.n])[:, None]
    acceleration_scale = (scaling.force / scaling.velocity)[:, None]
    with independent(q, velocity) as (at, moving):
        lagrangian, mass = network(at, moving)
        (dL_dq,) = gradient(lagrangian, at)
        (carried,) = gradient(dL_dq * (frequency * velocity), moving)  # (∂²L/∂q̇∂q) q̇
        if mass is None:
            (momentum,) = gradient(lagrangian, moving)
            mass = torch.stack([gradient(entry, moving)[0] for entry in momentum])
    force = frequency * dL_dq - carried + network.applied_force(q, velocity, batch.inputs)
    unexplained = (mass * (acceleration_scale * batch.force)).sum(1) - force
    A, residuals = q.new_zeros(0, *q.shape), {}
    if model.constraint_network is not None:
        A, _, residuals["constraint"] = model.constraint_network.slip(q, velocity)
    A = A.detach().movedim(-1, 0)
    miss, _ = solve_constrained(mass.movedim(-1, 0), A, unexplained.T, torch.zeros_like(A[..., 0]))
    return residuals | {"acceleration": miss.T / acceleration_scale}


def state_residuals(model: LagrangianModel, batch: Batch, step: float | None) -> Residuals:
    """In the user's units, as means over the 2n entries of the state: the error of its derivative,
    or with a `step`, of the state itself one RK4 step later."""
    scaling = model.scaling
    q, qdot = (batch.state.T * scaling.spread + scaling.centre).chunk(2, -1)
    u = batch.inputs.T * scaling.inputs

    def field(q: Tensor, qdot: Tensor) -> tuple[Tensor, Tensor]:
        return qdot, model.euler_lagrange(q, qdot, u).solve()[0]

    rates = torch.cat(field(q, qdot) if step is None else rk4_rates(field, q, qdot, step), -1)
    observed = torch.cat([batch.velocity.T * scaling.velocity, batch.force.T * scaling.force], -1)
    residuals = {"acceleration": (rates - observed).T * (step or 1.0) / rates.shape[-1] ** 0.5}
    if model.constraint_network is not None:
        scaled = batch.state[: scaling.n], model.velocity_in(batch)
        residuals["constraint"] = model.constraint_network.slip(*scaled)[2]
    return residuals
