"""A system of your own: an upright coin that rolls on a slope, with x pointing downhill.

python train.py --config-dir examples/coin system=coin
"""

import math
from dataclasses import dataclass

from torch import Tensor

from nonholo import System, matrix, vector


@dataclass(kw_only=True)
class Coin(System):
    mass: float
    radius: float
    slope: float  # radians
    gravity: float = 9.81

    coordinates = ("x", "y", "heading", "roll")
    angles = ("heading", "roll")

    def energy(self, q: Tensor, p: Tensor) -> Tensor:
        p_x, p_y, p_heading, p_roll = p.unbind(-1)
        about_axle = self.mass * self.radius**2 / 2
        about_diameter = about_axle / 2
        return (
            (p_x**2 + p_y**2) / (2 * self.mass)
            + p_heading**2 / (2 * about_diameter)
            + p_roll**2 / (2 * about_axle)
            - self.mass * self.gravity * math.sin(self.slope) * q[..., 0]
        )

    def constraints(self, q: Tensor) -> tuple[Tensor, Tensor]:
        heading = q[..., 2]
        A = matrix(
            [
                [1, 0, 0, -self.radius * heading.cos()],
                [0, 1, 0, -self.radius * heading.sin()],
            ],
            q,
        )
        return A, vector([0, 0], q)
