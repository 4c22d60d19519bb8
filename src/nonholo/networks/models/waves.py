"""Starts for chained systems: sines and cosines of integer combinations of the coordinates."""

import math
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from nonholo.mechanics.geometry import orthonormalise, part_along
from nonholo.models.layout import Frequency, Layout, joints_of
from nonholo.networks.models.layers import zeros
from nonholo.networks.models.networks import ConstraintNetwork, MechanicalEnergy
from nonholo.settings import ModelSettings

ROUNDING = 1e-9  # hundreds of waves nearly cancel in each sum


def distinct(frequencies: Iterable[Frequency]) -> list[Frequency]:
    """In order, without zero, and with one of w and −w, which give the same waves."""
    signed = (max(w, tuple(-x for x in w)) for w in frequencies if any(w))
    return list(dict.fromkeys(signed))


def phases_of(frequencies: Sequence[Frequency], spread: Tensor) -> Tensor:
    """The matrix on (scaled q, 1) whose sines are each sine, each cosine, and a final 1."""
    rates = spread.new_tensor(frequencies).view(-1, len(spread)) * spread
    phases = nn.functional.pad(torch.cat([rates, rates]), (0, 1, 0, 1))
    phases[len(rates) :, -1] = math.pi / 2
    return phases


def waves_at(phases: Tensor, q: Tensor) -> Tensor:
    return (phases[:, :-1] @ q + phases[:, -1:]).sin()


class Waves(nn.Module):
    """Sums of a chain's waves, which training leaves as they are."""

    phases: Tensor
    weights: Tensor

    def __init__(self, layout: Layout, outputs: int) -> None:
        super().__init__()
        self.frequencies = distinct(w for row in layout.chain for w in row)
        size = 2 * len(self.frequencies) + 1
        self.register_buffer("phases", zeros(size, len(layout.coordinates) + 1))
        self.register_buffer("weights", zeros(outputs, size))

    def reads(self, index: int) -> bool:
        return index in joints_of(self.frequencies)

    def forward(self, q: Tensor) -> Tensor:
        return self.weights @ waves_at(self.phases, q)


class ChainConstraints(ConstraintNetwork):
    """The chain's rows, to which the polynomial and the network are corrections."""

    rounding = ROUNDING

    def __init__(self, layout: Layout, model: ModelSettings) -> None:
        super().__init__(layout, model)
        self.waves = Waves(layout, math.prod(self.shape))
        self.droppable = [x for x in self.droppable if not self.waves.reads(x)]

    def forward(self, q: Tensor) -> Tensor:
        return super().forward(q) + self.waves(q).view(*self.shape, q.shape[1])


class ChainEnergy(MechanicalEnergy):
    """M = Fᵀ M₀ F, where the network's F starts as the identity.

    The waves give the chain's rows, a B with p = B q̇ wherever they allow q̇, and a part of −V.
    With t the allowed part of a velocity and r the rest, M₀ is the form tᵀBt + 2 rᵀBt + c rᵀr.
    That is symmetric, has the same momenta as B, and is positive for a large c, which is `across`.
    """

    across: Tensor
    rounding = ROUNDING

    def __init__(self, layout: Layout, model: ModelSettings) -> None:
        super().__init__(layout, model)
        self.sizes = [layout.n_constraints * self.n, self.n**2, 1]
        self.waves = Waves(layout, sum(self.sizes))
        self.register_buffer("across", zeros() + 1)
        self.droppable = [x for x in self.droppable if not self.waves.reads(x)]

    def parts(self, q: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The orthonormal rows and B, both for weighted velocities, and the part of −V."""
        n, count = q.shape
        rows, response, lowered = self.waves(q).split(self.sizes)
        normals = orthonormalise(rows.view(self.sizes[0] // n, n, count), n)
        return normals, response.view(n, n, count), lowered.squeeze(0)

    def forward(self, state: Tensor) -> Tensor:
        q, velocity = state.chunk(2)
        factor, lowered = self._factor_and_lowering(q)
        normals, response, more = self.parts(q)
        image = (factor * (self.weight * velocity)).sum(1)
        rest = part_along(normals, image)
        momentum = (response * (image - rest)).sum(1)
        return 0.5 * ((image + rest) * momentum + self.across * rest * rest).sum(0) + lowered + more

    def mass_and_potential(self, q: Tensor) -> tuple[Tensor, Tensor]:
        factor, lowered = self._factor_and_lowering(q)
        normals, response, more = self.parts(q)
        factor, normals, response = (
            x.movedim(-1, 0).contiguous() for x in (factor, normals, response)
        )
        rest = normals.mT @ (normals @ factor)
        mass = (factor + rest).mT @ (response @ (factor - rest)) + self.across * rest.mT @ rest
        return (mass + mass.mT) / 2, -lowered - more
