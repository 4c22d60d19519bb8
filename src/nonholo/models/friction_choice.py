"""Whether the data show any friction."""

import torch

from nonholo.data.samples import Samples
from nonholo.mechanics.calculus import matvec
from nonholo.models.families import LagrangianModel, LearnedModel
from nonholo.models.losses import STANDARD_LOSS, TERMS

LEAST_GAIN = 1.001
SURE_GAIN = 2.0
FAINTEST = 1.5e-3  # of the momentum, lost while the velocities change by their spread


def drop_needless_friction(model: LearnedModel, validation: Samples) -> None:
    """Friction that is not there is learned as a trace, which L makes up for. Remove that."""
    if not isinstance(model, LagrangianModel) or model.energy_network.friction is None:
        return
    columns, roots = model.scaling.table(validation).T, model.energy_network.friction.roots

    def loss() -> float:
        return float(STANDARD_LOSS(model, columns)[TERMS.index("acceleration")].detach())

    learned, with_friction = roots.clone(), loss()
    gain = LEAST_GAIN if _damping(model, validation) > FAINTEST else SURE_GAIN
    with torch.no_grad():
        roots.zero_()
        if loss() > gain * with_friction + 1e-10:
            roots.copy_(learned)


@torch.no_grad()
def _damping(model: LagrangianModel, samples: Samples) -> float:
    q, qdot = samples.q, samples.qdot
    power = (model.applied_force(q, qdot, 0 * samples.u) * qdot).sum()
    doubled_energy = (matvec(model.euler_lagrange(q, qdot).mass, qdot) * qdot).sum()
    return float(-power / doubled_energy / model.energy_network.pace)
