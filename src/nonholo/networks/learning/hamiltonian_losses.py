"""The residuals of the paper's loss 7, as printed and in its tuned form."""

from torch import Tensor

from nonholo.mechanics.calculus import gradient, independent
from nonholo.mechanics.geometry import orthonormalise, part_along
from nonholo.networks.models.families import HamiltonianModel
from nonholo.networks.models.scaling import Batch

Residuals = dict[str, Tensor]


def _free_residuals(model: HamiltonianModel, batch: Batch) -> tuple[Tensor, Tensor]:
    """q̇ − ∂H/∂p and ṗ + ∂H/∂q, scaled, or their counterparts for L."""
    batch = model.energy_network.own_form(batch)
    with independent(batch.state) as (state,):
        (slope,) = gradient(model.energy_network(state), state)
    dH_dq, dH_dp = (slope * model.scaling.gains()).chunk(2)
    return batch.velocity - dH_dp, batch.force + dH_dq


def _learned_force(model: HamiltonianModel, directions: Tensor, batch: Batch) -> Tensor:
    assert model.multiplier_network is not None
    return (directions * model.multiplier_network(batch.state).unsqueeze(1)).sum(0)


def tuned_residuals(model: HamiltonianModel, batch: Batch) -> Residuals:
    """Scaled residuals, each of which trains one network.

    An orthonormal A makes the constraint term a distance, which A → 0 cannot shrink. The force
    residual is split: λ answers for its part in the row space of A, and H for the rest.
    """
    if model.constraint_network is None:
        return dict(zip(("velocity", "force"), _free_residuals(model, batch), strict=True))
    n = len(batch.velocity)
    A, normals, distance = model.constraint_network.slip(batch.state[:n], batch.velocity)
    if model.multiplier_network is None:
        # Noise across the constraints would teach M to vanish there.
        batch = batch._replace(velocity=batch.velocity - (normals * distance).sum(0).detach())
    velocity, force = _free_residuals(model, batch)
    coupling = model.constraint_network.coupling
    directions = A.detach().lerp(A, coupling) if coupling else A.detach()
    directions = directions * model.scaling.constraint_to_force()
    along = part_along(orthonormalise(directions, n), force)
    residuals = {"velocity": velocity, "force": force - along, "constraint": distance}
    if model.multiplier_network is not None:
        residuals["multiplier"] = along.detach() - _learned_force(model, directions, batch)
    return residuals


def published_residuals(model: HamiltonianModel, batch: Batch) -> Residuals:
    """The three residuals of loss 7, in the user's units."""
    scaling = model.scaling
    velocity, force = _free_residuals(model, batch)
    residuals = {"velocity": velocity * scaling.velocity[:, None]}
    if model.constraint_network is not None:
        A, b = model.constraint_network.at(batch.state[: scaling.n], batch.velocity).split(
            [scaling.n, 1], 1
        )
        force = force - _learned_force(model, A * scaling.constraint_to_force(), batch)
        residuals["constraint"] = (A * batch.velocity).sum(1) - b.squeeze(1)
    return residuals | {"force": force * scaling.force[:, None]}
