"""A thin disk that rolls without slipping: centre (x, y), tilt theta, heading psi, roll phi."""

from dataclasses import dataclass

from torch import Tensor

from nonholo.settings import Positive
from nonholo.systems.system import System, matrix, vector


@dataclass(kw_only=True)
class Disk(System):
    mass: Positive
    radius: Positive
    inertia: Positive  # about the axle; half of it about a diameter
    gravity: float

    coordinates = ("x", "y", "theta", "psi", "phi")
    angles = ("psi", "phi")

    def energy(self, q: Tensor, p: Tensor) -> Tensor:
        p_x, p_y, p_theta, p_psi, p_phi = p.unbind(-1)
        sin, cos = q[..., 2].sin(), q[..., 2].cos()
        return (
            (p_x**2 + p_y**2) / (2 * self.mass)
            + p_phi**2 / (2 * self.inertia)
            + (p_psi + p_phi * sin) ** 2 / (self.inertia * cos**2)
            + p_theta**2 / (2 * self.mass * (self.radius * sin) ** 2 + self.inertia)
            + self.mass * self.gravity * self.radius * cos
        )

    def constraints(self, q: Tensor) -> tuple[Tensor, Tensor]:
        theta, psi = q[..., 2], q[..., 3]
        r_sin, r_cos = self.radius * psi.sin(), self.radius * psi.cos()
        rows: list[list[Tensor | float]] = [
            [1, 0, r_cos * theta.cos(), -r_sin * theta.sin(), r_sin],
            [0, 1, r_sin * theta.cos(), r_cos * theta.sin(), -r_cos],
        ]
        return matrix(rows, q), vector([0, 0], q)
