"""A coasting cart that tows a chain of trailers, with a spring in each hitch.

(x, y) is the middle of the cart's axle. Each trailer is hitched to the middle of the axle before
it, and bend1, bend2, … are the angles at the hitches. No axle slips sideways.
"""

from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from nonholo.arrays import matvec
from nonholo.mechanics.calculus import solve
from nonholo.settings import NonNegative, Positive
from nonholo.systems.system import System


@dataclass(kw_only=True)
class Trailers(System):
    """`box` and `start` give `bend` once for all hitches, and the cart's `speed` and `turn_rate`
    in place of momenta: those two fix every other velocity."""

    trailers: Annotated[int, Field(ge=1, le=100)]
    mass: Positive  # of each body, centred on its axle
    inertia: Positive
    length: Positive  # from hitch to axle
    stiffness: NonNegative

    angles = ("heading",)

    def __post_init__(self) -> None:
        bends = [f"bend{number}" for number in range(1, self.trailers + 1)]
        self.coordinates = ("x", "y", "heading", *bends)
        super().__post_init__()

    @property
    def variables(self) -> list[str]:
        return ["x", "y", "heading", *["bend"] * self.trailers, "speed", "turn_rate"]

    def state_from(self, values: Tensor) -> tuple[Tensor, Tensor]:
        q, speed, turn_rate = values.split([len(self.coordinates), 1, 1], -1)
        heading = q[..., 2:3]
        cart = torch.cat([speed * heading.cos(), speed * heading.sin(), turn_rate], -1)
        A = self.constraints(q)[0][..., 1:, :]
        qdot = torch.cat([cart, solve(A[..., 3:], -matvec(A[..., :3], cart))], -1)
        return q, matvec(self.mass_matrix(q), qdot)

    def admissible(self, q: Tensor, p: Tensor) -> tuple[Tensor, Tensor]:
        return q, p  # as `state_from` makes them

    def mass_matrix(self, q: Tensor) -> Tensor:
        _, along_x, along_y, turning = self._bodies(q)
        moving = along_x.mT @ along_x + along_y.mT @ along_y
        return self.mass * moving + self.inertia * turning.T @ turning

    def energy(self, q: Tensor, p: Tensor) -> Tensor:
        kinetic = (p * solve(self.mass_matrix(q), p)).sum(-1) / 2
        return kinetic + self.stiffness * q[..., 3:].square().sum(-1) / 2

    def constraints(self, q: Tensor) -> tuple[Tensor, Tensor]:
        headings, along_x, along_y, _ = self._bodies(q)
        return headings.cos() * along_y - headings.sin() * along_x, torch.zeros_like(q[..., 2:])

    def _bodies(self, q: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Each body's heading, and the maps from q̇ to its axle's ẋ and ẏ and to its turn rate."""
        select = torch.eye(q.shape[-1]).to(q)
        turning = select[2:].cumsum(0)
        headings = (q @ turning.T)[..., None]
        drawbars = self.length * turning * (1 - select[2:, 2:3])  # the cart has none
        along_x = select[0] + (headings.sin() * drawbars).cumsum(-2)
        along_y = select[1] - (headings.cos() * drawbars).cumsum(-2)
        return headings, along_x, along_y, turning
