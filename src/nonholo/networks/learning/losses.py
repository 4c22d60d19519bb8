"""A model's loss, as the batch means of its terms."""

from collections.abc import Collection

import torch
from torch import Tensor

from nonholo.networks.learning import hamiltonian_losses, lagrangian_losses
from nonholo.networks.learning.progress import TERMS
from nonholo.networks.models.families import HamiltonianModel, LagrangianModel, LearnedModel
from nonholo.networks.models.scaling import Batch
from nonholo.settings import LossSettings


class Loss:
    def __init__(self, settings: LossSettings) -> None:
        self.settings = settings
        self.weights = dict.fromkeys(TERMS, settings.force_weight)
        self.weights |= {
            "velocity": settings.velocity_weight,
            "constraint": settings.constraint_weight,
        }

    def residuals(self, model: LearnedModel, batch: Batch) -> dict[str, Tensor]:
        tuned = self.settings.name == "tuned"
        if isinstance(model, LagrangianModel):
            if tuned:
                return lagrangian_losses.tuned_residuals(model, batch)
            return lagrangian_losses.state_residuals(model, batch, self.settings.step)
        assert isinstance(model, HamiltonianModel)
        if tuned:
            return hamiltonian_losses.tuned_residuals(model, batch)
        return hamiltonian_losses.published_residuals(model, batch)

    def __call__(
        self, model: LearnedModel, columns: Tensor, only: Collection[str] = TERMS
    ) -> Tensor:
        """The weighted terms, in the order of `TERMS`, for columns of scaled samples."""
        residuals = self.residuals(model, model.scaling.batch(columns))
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
