"""Short trainings of the network for L, which prepare a choice and are not checkpointed."""

import copy

from nonholo.data.samples import Samples
from nonholo.networks.learning.losses import STANDARD_LOSS
from nonholo.networks.learning.order import BatchOrder
from nonholo.networks.learning.ranks import Ranks
from nonholo.networks.learning.schedules import rate_factor
from nonholo.networks.learning.stepper import Stepper
from nonholo.networks.learning.symmetry_search import TRIAL_SCHEDULE
from nonholo.networks.models.families import LagrangianModel
from nonholo.settings import Settings


def train_briefly(
    model: LagrangianModel, samples: Samples, settings: Settings, steps: int, lr_factor: float = 1.0
) -> None:
    """At `lr_factor` times the usual rate. The constraints stay as they are."""
    working = copy.deepcopy(model).float().requires_grad_()
    table, optimizer = model.scaling.table(samples).float(), settings.optimizer
    stepper = Stepper(working, ["energy"], STANDARD_LOSS, optimizer, table, Ranks())
    order = BatchOrder(len(samples), settings.trainer.batch_size, settings.seed)
    for step in range(steps):
        factor = lr_factor * rate_factor(TRIAL_SCHEDULE, step, 0, step / steps)
        stepper.step(order[step], {"energy": optimizer.lr * factor})
    model.energy_network.load_state_dict(working.energy_network.state_dict())
