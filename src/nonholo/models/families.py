"""The model families: networks and scaling, put together as `Dynamics` in the user's units."""

import torch
from torch import Tensor, nn

from nonholo.data.samples import Layout
from nonholo.mechanics.calculus import matvec
from nonholo.mechanics.dynamics import Dynamics
from nonholo.mechanics.hamiltonian import energy_gradient
from nonholo.models.networks import (
    FreeEnergy,
    MechanicalEnergy,
    MultiplierNetwork,
    Network,
    RowNetwork,
)
from nonholo.models.scaling import Scaling
from nonholo.settings import ModelSettings


class LearnedModel(nn.Module, Dynamics):
    """Learned H and rows. λ follows in closed form, unless there is a network for it."""

    def __init__(
        self, layout: Layout, settings: ModelSettings, energy: FreeEnergy | MechanicalEnergy
    ) -> None:
        super().__init__()
        self.layout, self.settings = layout, settings
        self.coordinates, self.angles = layout.coordinates, layout.angles
        self.n_constraints = layout.n_constraints
        self.scaling = Scaling(layout.is_angle)
        self.energy_network = energy
        self.row_network = RowNetwork(layout, settings) if layout.n_constraints else None
        self.multiplier_network: MultiplierNetwork | None = None

    def networks(self) -> dict[str, Network]:
        """The networks that this model has, by their keys in the configuration.

        The tuned loss of each depends only on those before it.
        """
        networks = {
            "rows": self.row_network,
            "energy": self.energy_network,
            "multipliers": self.multiplier_network,
        }
        return {name: network for name, network in networks.items() if network is not None}

    def energy(self, q: Tensor, p: Tensor) -> Tensor:
        scaled = self.energy_network(self.scaling.state(torch.cat([q, p], -1)))
        return self.scaling.energy * scaled.reshape(q.shape[:-1])

    def constraints(self, q: Tensor) -> tuple[Tensor, Tensor]:
        if self.row_network is None:
            return super().constraints(q)
        rows = self.row_network(self.scaling.state(q)).movedim(-1, 0)
        rows = rows.reshape(*q.shape[:-1], *self.row_network.shape)
        return rows[..., :-1] / self.scaling.velocity, rows[..., -1]

    def state_scale(self) -> Tensor:
        return self.scaling.spread

    def outside_data(self, q: Tensor, p: Tensor) -> Tensor:
        """A coordinate that no network uses may go anywhere."""
        n = len(self.coordinates)
        used = [network.features.used[:n] for network in self.networks().values()]
        matters = torch.cat([torch.stack(used).any(0), torch.ones_like(used[0])])
        return (self.scaling.outside(torch.cat([q, p], -1)) & matters).any(-1)


class ThreeNetworkModel(LearnedModel):
    """The paper's model: independent networks for H, [A, b] and λ."""

    keeps_constraints = False

    def __init__(self, layout: Layout, settings: ModelSettings) -> None:
        super().__init__(layout, settings, FreeEnergy(layout, settings))
        if layout.n_constraints and settings.multipliers is not None:
            self.multiplier_network = MultiplierNetwork(layout, settings.multipliers, settings)

    def multipliers(self, q: Tensor, p: Tensor) -> Tensor:
        if self.multiplier_network is None:
            return q[..., :0]
        scaled = self.multiplier_network(self.scaling.state(torch.cat([q, p], -1)))
        return self.scaling.power * scaled.T.reshape(*q.shape[:-1], self.n_constraints)

    def constraint_force(self, q: Tensor, p: Tensor) -> Tensor:
        return matvec(self.constraints(q)[0].mT, self.multipliers(q, p))

    def vector_field(self, q: Tensor, p: Tensor) -> tuple[Tensor, Tensor]:
        dH_dq, dH_dp = energy_gradient(self.energy, q, p)
        return dH_dp, self.constraint_force(q, p) - dH_dq


class MechanicalModel(LearnedModel):
    """H = ½ pᵀW(q) p + V(q), learned rows, and λ in closed form."""

    energy_network: MechanicalEnergy

    def __init__(self, layout: Layout, settings: ModelSettings) -> None:
        super().__init__(layout, settings, MechanicalEnergy(layout, settings))

    def mass_matrix(self, q: Tensor) -> Tensor:
        n = len(self.coordinates)
        momentum = self.scaling.spread[n:]
        mass = torch.linalg.inv(self.energy_network.mobility(self.scaling.state(q)))
        return (mass * momentum * momentum[:, None] / self.scaling.energy).reshape(*q.shape, n)


FAMILIES = {"three_network": ThreeNetworkModel, "mechanical": MechanicalModel}


def build_model(layout: Layout, settings: ModelSettings) -> LearnedModel:
    """A float64 model whose weights are still to be started or loaded."""
    return FAMILIES[settings.family](layout, settings)
