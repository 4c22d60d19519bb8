"""Appell's particle, which climbs at a fixed share of its ground speed: ż = a √(ẋ² + ẏ²).

Springs draw it toward the z axis, and a constant force along that axis keeps it from stopping.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from nonholo.settings import NonNegative, Positive
from nonholo.systems.system import System, vector


@dataclass(kw_only=True)
class Appell(System):
    """`box` and `start` give its ground `speed` and its `course` in place of momenta."""

    mass: Positive
    slope: Positive
    stiffness: NonNegative  # along x, and twice that along y
    lift: float

    coordinates = ("x", "y", "z")

    @property
    def variables(self) -> list[str]:
        return ["x", "y", "z", "speed", "course"]

    def state_from(self, values: Tensor) -> tuple[Tensor, Tensor]:
        q, speed, course = values.split([3, 1, 1], -1)
        along = torch.cat([course.cos(), course.sin(), torch.full_like(course, self.slope)], -1)
        return q, self.mass * speed * along

    def energy(self, q: Tensor, p: Tensor) -> Tensor:
        x, y, z = q.unbind(-1)
        springs = self.stiffness * (x**2 + 2 * y**2) / 2
        return p.square().sum(-1) / (2 * self.mass) + springs - self.lift * z

    def constraint_residual(self, q: Tensor, qdot: Tensor, /) -> Tensor:
        return vector([qdot[..., 2] - self.slope * qdot[..., :2].square().sum(-1).sqrt()], q)
