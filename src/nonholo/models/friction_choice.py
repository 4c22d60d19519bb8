"""Whether the data show any friction."""

import torch

from nonholo.data.samples import Samples
from nonholo.models.families import LagrangianModel, LearnedModel
from nonholo.models.losses import STANDARD_LOSS, TERMS

LEAST_GAIN = 1.001


def drop_needless_friction(model: LearnedModel, validation: Samples) -> None:
    """Friction that is not there is learned as nearly none. Make that exactly none."""
    if not isinstance(model, LagrangianModel) or model.energy_network.friction is None:
        return
    columns, roots = model.scaling.table(validation).T, model.energy_network.friction.roots

    def loss() -> float:
        return float(STANDARD_LOSS(model, columns)[TERMS.index("acceleration")].detach())

    learned, with_friction = roots.clone(), loss()
    with torch.no_grad():
        roots.zero_()
        if loss() > LEAST_GAIN * with_friction + 1e-10:
            roots.copy_(learned)
