"""The paper's loss 7, as printed and in its tuned form. Each gives its terms as batch means."""

from collections.abc import Callable, Collection

import torch
from torch import Tensor

from nonholo.mechanics.calculus import gradient, independent
from nonholo.mechanics.geometry import orthonormalise, part_along
from nonholo.models.families import LearnedModel
from nonholo.models.scaling import Batch
from nonholo.settings import LossSettings

TERMS = ("velocity", "force", "multiplier", "constraint")
Residuals = dict[str, Tensor]


def _free_residuals(model: LearnedModel, batch: Batch) -> tuple[Tensor, Tensor]:
    """q̇ − ∂H/∂p and ṗ + ∂H/∂q, scaled, or their counterparts for L."""
    batch = model.energy_network.own_form(batch)
    with independent(batch.state) as (state,):
        (slope,) = gradient(model.energy_network(state), state)
    dH_dq, dH_dp = (slope * model.scaling.gains()).chunk(2)
    return batch.velocity - dH_dp, batch.force + dH_dq


def _rows_and_slip(model: LearnedModel, batch: Batch) -> tuple[Tensor, Tensor]:
    """A (m, n, batch) and A q̇ − b (m, 1, batch), scaled."""
    assert model.row_network is not None
    n = len(batch.velocity)
    A, b = model.row_network(batch.state[:n]).split([n, 1], 1)
    return A, (A * batch.velocity).sum(1, keepdim=True) - b


def _learned_force(model: LearnedModel, directions: Tensor, batch: Batch) -> Tensor:
    assert model.multiplier_network is not None
    return (directions * model.multiplier_network(batch.state).unsqueeze(1)).sum(0)


def tuned_residuals(model: LearnedModel, batch: Batch) -> Residuals:
    """Scaled residuals, each of which trains one network.

    Orthonormal rows make the constraint term a distance, which A → 0 cannot shrink. The force
    residual is split: H answers for its part across the rows, and λ for the part along them.
    """
    if model.row_network is None:
        return dict(zip(("velocity", "force"), _free_residuals(model, batch), strict=True))
    n = len(batch.velocity)
    A, slip = _rows_and_slip(model, batch)
    normals, distance = orthonormalise(torch.cat([A, slip], 1), n).split([n, 1], 1)
    if model.multiplier_network is None:
        # Noise across the constraints would teach M to vanish there.
        batch = batch._replace(velocity=batch.velocity - (normals * distance).sum(0).detach())
    velocity, force = _free_residuals(model, batch)
    coupling = model.row_network.coupling
    directions = A.detach().lerp(A, coupling) if coupling else A.detach()
    directions = directions * model.scaling.row_to_force()
    along = part_along(orthonormalise(directions, n), force)
    residuals = {"velocity": velocity, "force": force - along, "constraint": distance}
    if model.multiplier_network is not None:
        residuals["multiplier"] = along.detach() - _learned_force(model, directions, batch)
    return residuals


def published_residuals(model: LearnedModel, batch: Batch) -> Residuals:
    """The three residuals of loss 7, in the user's units."""
    scaling = model.scaling
    velocity, force = _free_residuals(model, batch)
    residuals = {"velocity": velocity * scaling.velocity[:, None]}
    if model.row_network is not None:
        A, slip = _rows_and_slip(model, batch)
        force = force - _learned_force(model, A * scaling.row_to_force(), batch)
        residuals["constraint"] = slip.squeeze(1)
    return residuals | {"force": force * scaling.force[:, None]}


RESIDUALS: dict[str, Callable[[LearnedModel, Batch], Residuals]] = {
    "tuned": tuned_residuals,
    "published": published_residuals,
}


class Loss:
    def __init__(self, settings: LossSettings) -> None:
        self.residuals = RESIDUALS[settings.name]
        self.weights = {
            "velocity": settings.velocity_weight,
            "force": settings.force_weight,
            "multiplier": settings.force_weight,
            "constraint": settings.constraint_weight,
        }

    def __call__(
        self, model: LearnedModel, columns: Tensor, only: Collection[str] = TERMS
    ) -> Tensor:
        """The weighted terms, in the order of `TERMS`, for scaled samples (4n, batch)."""
        residuals = self.residuals(model, Batch.from_columns(columns))
        sums = [
            residuals[name].square().sum()
            if name in residuals and name in only
            else columns.new_zeros(())
            for name in TERMS
        ]
        weights = columns.new_tensor([self.weights[name] / columns.shape[1] for name in TERMS])
        return torch.stack(sums) * weights


STANDARD_LOSS = Loss(
    LossSettings(name="tuned", velocity_weight=1.0, force_weight=1.0, constraint_weight=1.0)
)
