"""Whether the data show any friction."""

import copy

from nonholo.data.samples import Samples
from nonholo.networks.learning.brief_training import train_briefly
from nonholo.networks.learning.losses import STANDARD_LOSS
from nonholo.networks.learning.progress import TERMS
from nonholo.networks.models.families import LagrangianModel, LearnedModel
from nonholo.settings import Settings

LEAST_GAIN = 1.001
LEAST_GAIN_ON_REFITS = 1.05
REFIT_STEPS = 800
REFIT_LR_FACTOR = 0.3
REFITS_IN_A_RUN = 10  # a shorter run shortens the refits


def without_needless_friction(
    model: LearnedModel, train: Samples, validation: Samples, settings: Settings, steps_taken: int
) -> LearnedModel:
    """Friction that is not there is learned as a trace, which L makes up for. So L is refitted."""
    if not isinstance(model, LagrangianModel) or model.energy_network.friction is None:
        return model
    columns, smooth = model.scaling.table(validation).T, copy.deepcopy(model)

    def loss(each: LagrangianModel) -> float:
        return float(STANDARD_LOSS(each, columns)[TERMS.index("acceleration")].detach())

    assert smooth.energy_network.friction is not None
    smooth.energy_network.friction.roots.detach().zero_()  # where they have no gradient, and stay
    if loss(smooth) <= LEAST_GAIN * loss(model) + 1e-10:
        return smooth
    steps, rival = min(REFIT_STEPS, steps_taken // REFITS_IN_A_RUN), copy.deepcopy(model)
    for each in (smooth, rival):
        train_briefly(each, train, settings, steps, REFIT_LR_FACTOR)
    return smooth if loss(smooth) <= LEAST_GAIN_ON_REFITS * loss(rival) else model
