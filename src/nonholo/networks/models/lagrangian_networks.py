"""The networks for L, with friction and inputs, for scaled q and q̇ with the batch last."""

from abc import abstractmethod
from itertools import combinations

import torch
from torch import Tensor, nn

from nonholo.models.layout import Layout
from nonholo.networks.models.layers import MLP, zeros
from nonholo.networks.models.networks import LEAST_MASS, Network
from nonholo.settings import ModelSettings

STICTION_SPEED = 0.02  # dry friction turns round smoothly below this share of the typical speed


class Friction(nn.Module):
    """Viscous, quadratic and dry friction on speeds s = D q̇, whose power is never positive.

    D starts as each velocity alone and each difference of two like ones, as a joint has.
    """

    start: Tensor

    def __init__(self, is_angle: list[bool]) -> None:
        super().__init__()
        n = len(is_angle)
        alone = torch.eye(n, dtype=torch.float64)
        pairs = [(i, j) for i, j in combinations(range(n), 2) if is_angle[i] == is_angle[j]]
        self.register_buffer(
            "start", torch.stack([*alone, *(alone[i] - alone[j] for i, j in pairs)])
        )
        self.change = nn.Parameter(torch.zeros_like(self.start))
        self.roots = nn.Parameter(zeros(len(self.start), 3) + 0.3)

    def fit(self, velocity_scale: Tensor) -> None:
        directions = self.start * velocity_scale
        self.start = directions / directions.norm(dim=1, keepdim=True)

    def forward(self, velocity: Tensor) -> Tensor:
        directions = self.start.add(self.change, alpha=0.1)
        speed = directions @ velocity
        viscous, quadratic, dry = (0.2 * self.roots).square().split(1, 1)
        drag = speed * (viscous + quadratic * speed.abs()) + dry * (speed / STICTION_SPEED).tanh()
        return -directions.T @ drag


class LagrangianNetwork(Network):
    """`acceleration_scale` is the typical rate of change of a scaled velocity, and `depth` that
    of the potential which would cause it. `unit` is the energy that L = 1 stands for."""

    acceleration_scale: Tensor
    depth: Tensor
    unit: Tensor
    terms = ("acceleration",)

    def __init__(
        self, layout: Layout, model: ModelSettings, is_angle: list[bool], outputs: int
    ) -> None:
        super().__init__(is_angle, outputs, model.energy, model)
        self.n, self.shortcuts = len(layout.coordinates), model.shortcuts
        self.droppable = self.droppable[: self.n]
        self.features.wrap_from = -torch.pi
        self.friction = Friction(layout.is_angle) if model.friction else None
        self.drive = None
        if layout.inputs:
            self.drive = MLP(self.features.size, self.n * len(layout.inputs), model.energy, True)
        self.register_buffer("acceleration_scale", zeros() + 1)
        self.register_buffer("depth", zeros() + 1)
        self.register_buffer("unit", zeros() + 1)

    @abstractmethod
    def forward(self, q: Tensor, velocity: Tensor) -> tuple[Tensor, Tensor | None]:
        """L, and its mass matrix (n, n, batch) where that comes for free."""

    def applied_force(self, q: Tensor, velocity: Tensor, inputs: Tensor) -> Tensor:
        force = torch.zeros_like(q) if self.friction is None else self.friction(velocity)
        if self.drive is not None:
            at_rest = torch.cat([q, torch.zeros_like(q)])[: len(self.features.used)]
            gains = self.drive(self.features(at_rest)).unflatten(0, (self.n, -1))
            force = force + (gains * inputs).sum(1)
        return self.acceleration_scale * force

    def _forget(self, features: Tensor) -> None:
        super()._forget(features)
        if self.drive is not None:
            self.drive.forget(features)


class StructuredLagrangian(LagrangianNetwork):
    """½ q̇ᵀM(q) q̇ − V(q), with M positive definite."""

    root: Tensor

    def __init__(self, layout: Layout, model: ModelSettings) -> None:
        super().__init__(layout, model, layout.is_angle, len(layout.coordinates) ** 2 + 1)
        self.learns_mass = layout.mass is None
        self.register_buffer("root", torch.eye(self.n, dtype=torch.float64))

    def fix_mass(self, mass: Tensor) -> None:
        """For scaled velocities."""
        self.unit.copy_(mass.diagonal().log().mean().exp())
        self.root.copy_(torch.linalg.cholesky(mass / self.unit).T)

    def forward(self, q: Tensor, velocity: Tensor) -> tuple[Tensor, Tensor]:
        change, potential = self.mlp(self.features(q)).split([self.n**2, 1])
        identity, change = torch.eye(self.n).to(q)[..., None], change.unflatten(0, (self.n, self.n))
        factor = (change if self.learns_mass else 0 * change) + self.root[..., None]
        image = (factor * velocity).sum(1)
        kinetic = 0.5 * (image * image + LEAST_MASS * velocity * velocity).sum(0)
        mass = (factor.unsqueeze(1) * factor.unsqueeze(2)).sum(0) + LEAST_MASS * identity
        return kinetic - self.depth * potential.squeeze(0), mass


class FreeLagrangian(LagrangianNetwork):
    """Any L(q, q̇). With `shortcuts` it starts at ½|q̇|², whose mass matrix is regular."""

    def __init__(self, layout: Layout, model: ModelSettings) -> None:
        super().__init__(layout, model, layout.is_angle + [False] * len(layout.is_angle), 1)

    def forward(self, q: Tensor, velocity: Tensor) -> tuple[Tensor, None]:
        if not self.shortcuts:
            return self.mlp(self.features(torch.cat([q, velocity]))).squeeze(0), None
        # A gentler, larger function of the velocities stays nearer to a quadratic.
        learned = 4 * self.mlp(self.features(torch.cat([q, velocity / 2]))).squeeze(0)
        return learned + 0.5 * (velocity * velocity).sum(0), None
