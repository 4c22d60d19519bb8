"""A particle under gravity with ż = y ẋ."""

from dataclasses import dataclass

from torch import Tensor

from nonholo.settings import Positive
from nonholo.systems.system import System, matrix, vector


@dataclass(kw_only=True)
class Particle(System):
    mass: Positive
    gravity: float

    coordinates = ("x", "y", "z")

    def energy(self, q: Tensor, p: Tensor) -> Tensor:
        return p.square().sum(-1) / (2 * self.mass) + self.mass * self.gravity * q[..., 2]

    def constraints(self, q: Tensor) -> tuple[Tensor, Tensor]:
        return matrix([[-q[..., 1], 0, 1]], q), vector([0], q)
