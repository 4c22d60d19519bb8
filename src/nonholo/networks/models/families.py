"""The families of networks: these and scaling, put together as `Dynamics` in the user's units."""

from abc import abstractmethod
from collections.abc import Callable
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn

from nonholo.arrays import Array, matvec, to_numpy
from nonholo.equations.field import Field
from nonholo.mechanics.calculus import solve
from nonholo.mechanics.constraints import violation
from nonholo.mechanics.dynamics import VectorField
from nonholo.mechanics.geometry import orthonormalise
from nonholo.mechanics.hamiltonian import HamiltonianDynamics
from nonholo.mechanics.lagrangian import LagrangianDynamics
from nonholo.mechanics.torch_dynamics import TorchDynamics
from nonholo.models.fitted import FittedModel
from nonholo.models.layout import Layout
from nonholo.models.scales import Scales
from nonholo.networks.models.lagrangian_networks import (
    FreeLagrangian,
    LagrangianNetwork,
    StructuredLagrangian,
)
from nonholo.networks.models.layers import zeros
from nonholo.networks.models.networks import (
    ConstraintNetwork,
    FreeEnergy,
    MechanicalEnergy,
    MultiplierNetwork,
    Network,
)
from nonholo.networks.models.scaling import Batch, Scaling
from nonholo.networks.models.symbolic import SymbolicNetworks
from nonholo.networks.models.waves import ChainConstraints, ChainEnergy
from nonholo.settings import ModelSettings

CROSS_MASS = 10.0  # in units in which the diagonal of M is near one
# Beside the models, which therefore still copy and pickle.
_fields: WeakKeyDictionary[nn.Module, tuple[list[bytes], Field]] = WeakKeyDictionary()


class LearnedModel(nn.Module, FittedModel, TorchDynamics):
    """Learned constraints, and a network for H or L."""

    stored = False

    def __init__(self, layout: Layout, settings: ModelSettings, energy: Network) -> None:
        nn.Module.__init__(self)
        FittedModel.__init__(self, layout, settings)
        self.scaling = Scaling(layout.is_angle, len(layout.inputs))
        self.energy_network = energy
        rows = ChainConstraints if layout.chain else ConstraintNetwork
        self.constraint_network = rows(layout, settings) if layout.n_constraints else None
        self.multiplier_network: MultiplierNetwork | None = None

    @property
    def scales(self) -> Scales:
        return Scales(*(to_numpy(getattr(self.scaling, name)) for name in Scales._fields))

    def native(self, values: Array) -> Tensor:
        return super().native(values).to(self.scaling.spread.device)

    def compiled(self) -> Field | None:
        """It is built once for as long as the weights stand. Those of a stored model always do."""
        if self.stored and self in _fields:
            return _fields[self][1]
        weights = [to_numpy(x).tobytes() for x in self.state_dict().values()]
        if self not in _fields or _fields[self][0] != weights:
            _fields[self] = weights, self.symbolic_field()
        return _fields[self][1]

    @abstractmethod
    def symbolic_field(self) -> Field: ...

    def networks(self) -> dict[str, Network]:
        """The networks that this model has, by their keys in the configuration.

        The tuned loss of each depends only on those before it.
        """
        networks = {
            "rows": self.constraint_network,
            "energy": self.energy_network,
            "multipliers": self.multiplier_network,
        }
        return {name: network for name, network in networks.items() if network is not None}

    def constraints(self, q: Tensor) -> tuple[Tensor, Tensor]:
        if self.constraint_network is None or self.nonlinear_constraints:
            return super().constraints(q)
        return self._unscaled(self.constraint_network(self.scaling.state(q)), q)

    def constraints_at(self, q: Tensor, qdot: Tensor, /) -> tuple[Tensor, Tensor]:
        if self.constraint_network is None or not self.nonlinear_constraints:
            return self.constraints(q)
        velocity = (qdot / self.scaling.velocity).reshape(-1, q.shape[-1]).T
        return self._unscaled(self.constraint_network.at(self.scaling.state(q), velocity), q)

    def constraint_residual(self, q: Tensor, qdot: Tensor, /) -> Tensor:
        return violation(*self.constraints_at(q, qdot), qdot)

    def _unscaled(self, rows: Tensor, q: Tensor) -> tuple[Tensor, Tensor]:
        rows = rows.movedim(-1, 0).reshape(*q.shape[:-1], *rows.shape[:2])
        return rows[..., :-1] / self.scaling.velocity, rows[..., -1]

    def inputs_used(self) -> dict[str, np.ndarray]:
        return {key: to_numpy(network.features.used) for key, network in self.networks().items()}

    @property
    def has_friction(self) -> bool | None:
        friction = getattr(self.energy_network, "friction", None)
        return None if friction is None else bool(friction.roots.any())

    def velocity_in(self, batch: Batch) -> Tensor:
        """The scaled velocity at the samples' own instants."""
        return batch.velocity

    def calibrate(self, batch: Batch) -> None:
        """Settle, on validation samples, whatever the loss cannot see."""


class HamiltonianModel(LearnedModel, HamiltonianDynamics):
    energy_network: FreeEnergy | MechanicalEnergy

    def symbolic_field(self) -> Field:
        return SymbolicNetworks(self).hamiltonian_field()


class ThreeNetworkModel(HamiltonianModel):
    """The paper's model: independent networks for H, [A, b] and λ."""

    keeps_constraints = False

    def __init__(self, layout: Layout, settings: ModelSettings) -> None:
        super().__init__(layout, settings, FreeEnergy(layout, settings))
        if layout.n_constraints and settings.multipliers is not None:
            self.multiplier_network = MultiplierNetwork(layout, settings.multipliers, settings)

    def energy(self, q: Tensor, p: Tensor) -> Tensor:
        scaled = self.energy_network(self.scaling.state(torch.cat([q, p], -1)))
        return self.scaling.energy * scaled.reshape(q.shape[:-1])

    def multipliers(self, q: Tensor, p: Tensor, /, u: Tensor | None = None) -> Tensor:
        if self.multiplier_network is None:
            return q[..., :0]
        scaled = self.multiplier_network(self.scaling.state(torch.cat([q, p], -1)))
        return self.scaling.power * scaled.T.reshape(*q.shape[:-1], self.n_constraints)

    def constraint_force(self, q: Tensor, p: Tensor, /, u: Tensor | None = None) -> Tensor:
        qdot = self.velocity(q, p) if self.nonlinear_constraints else p  # or it is not read
        return matvec(self.constraints_at(q, qdot)[0].mT, self.multipliers(q, p))

    def vector_field(
        self, q: Tensor, p: Tensor, /, u: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        dH_dq, dH_dp = self.energy_gradient(q, p)
        return dH_dp, self.constraint_force(q, p) - dH_dq

    def field_near(self, q: Tensor, motion: Tensor) -> VectorField:
        """With λ in closed form: the network's errors would add up to a drift off the data."""
        return super().vector_field


class MechanicalModel(HamiltonianModel):
    """H = ½ pᵀM(q)⁻¹p + V(q), learned rows, and λ in closed form.

    Where b is zero, data say nothing of the mass across the constraints, unless a symmetry pins
    it. Left to drift near zero it makes the multipliers wild, so `cross_mass` can add to it.
    """

    energy_network: MechanicalEnergy
    cross_mass: Tensor

    def __init__(self, layout: Layout, settings: ModelSettings) -> None:
        network = ChainEnergy if layout.chain else MechanicalEnergy
        super().__init__(layout, settings, network(layout, settings))
        self.register_buffer("cross_mass", zeros())

    def energy(self, q: Tensor, p: Tensor) -> Tensor:
        x, y = self.scaling.state(torch.cat([q, p], -1)).chunk(2)
        mass, potential = self._mass_and_potential(x)
        momentum = (self.energy_network.weight * (y + self.energy_network.momentum_centre)).T
        scaled = 0.5 * (momentum * solve(mass, momentum)).sum(1) + potential
        return self.scaling.energy * scaled.reshape(q.shape[:-1])

    def mass_matrix(self, q: Tensor) -> Tensor:
        n = len(self.coordinates)
        mass, _ = self._mass_and_potential(self.scaling.state(q))
        unit = (self.scaling.spread[n:] / self.scaling.velocity).sqrt()
        return (mass * unit * unit[:, None]).reshape(*q.shape, n)

    @torch.no_grad()
    def calibrate(self, batch: Batch) -> None:
        """Add the mass only where it makes the velocities far better: it may be the true one."""
        if self.nonlinear_constraints:  # their velocities span every direction
            return
        network, misses = self.energy_network, []
        state, momentum, *_ = network.own_form(batch)
        q, velocity = state.chunk(2)
        for added in (0.0, CROSS_MASS):
            self.cross_mass.fill_(added)
            predicted = solve(self._mass_and_potential(q)[0], (network.weight * momentum).T)
            misses.append((predicted - (network.weight * velocity).T).norm())
        self.cross_mass.fill_(CROSS_MASS if 4 * misses[1] < misses[0] else 0.0)

    def _mass_and_potential(self, q: Tensor) -> tuple[Tensor, Tensor]:
        mass, potential = self.energy_network.mass_and_potential(q)
        if self.constraint_network is not None and self.cross_mass:
            rows = self.constraint_network(q)[:, :-1] / self.energy_network.weight
            normals = orthonormalise(rows, len(q)).movedim(-1, 0)
            mass = mass + self.cross_mass * normals.mT @ normals
        return mass, potential


class LagrangianModel(LearnedModel, LagrangianDynamics):
    """A learned L, structured or free-form, with learned rows, friction and B(q).

    Unless its mass is given, it is one of many with the same motion, and has no physical unit.
    """

    energy_network: LagrangianNetwork

    def __init__(self, layout: Layout, settings: ModelSettings) -> None:
        network = FreeLagrangian if settings.family == "lnn" else StructuredLagrangian
        super().__init__(layout, settings, network(layout, settings))

    def symbolic_field(self) -> Field:
        return SymbolicNetworks(self).lagrangian_field()

    def lagrangian(self, q: Tensor, qdot: Tensor, /) -> Tensor:
        scaled = self.energy_network(*self._scaled(q, qdot))[0]
        return self.energy_network.unit * scaled.reshape(q.shape[:-1])

    def applied_force(self, q: Tensor, qdot: Tensor, u: Tensor, /) -> Tensor:
        at, velocity = self._scaled(q, qdot)
        inputs = (u / self.scaling.inputs).reshape(at.shape[1], len(self.inputs)).T
        force = self.energy_network.applied_force(at, velocity, inputs)
        return self.energy_network.unit * force.T.reshape(q.shape) / self.scaling.velocity

    def mass_matrix(self, q: Tensor) -> Tensor:
        return self.euler_lagrange(q, torch.zeros_like(q)).mass

    def velocity_in(self, batch: Batch) -> Tensor:
        scaling, n = self.scaling, self.scaling.n
        velocity = batch.state[n:] * scaling.spread[n:, None] + scaling.centre[n:, None]
        return velocity / scaling.velocity[:, None]

    def _scaled(self, q: Tensor, qdot: Tensor) -> tuple[Tensor, Tensor]:
        return self.scaling.state(q), (qdot / self.scaling.velocity).reshape(-1, q.shape[-1]).T


FAMILIES: dict[str, Callable[[Layout, ModelSettings], LearnedModel]] = {
    "three_network": ThreeNetworkModel,
    "mechanical": MechanicalModel,
    "lagrangian": LagrangianModel,
    "lnn": LagrangianModel,
}


def build_model(layout: Layout, settings: ModelSettings) -> LearnedModel:
    """A float64 model whose weights are still to be started or loaded."""
    return FAMILIES[settings.family](layout, settings)
