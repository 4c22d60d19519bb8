"""A ball that rolls on a spinning table: centre (x, y) and orientation quaternion e."""

from dataclasses import dataclass

import torch
from torch import Tensor

from nonholo.settings import Positive
from nonholo.systems.system import System, matrix, vector


@dataclass(kw_only=True)
class Ball(System):
    mass: Positive
    radius: Positive
    inertia: Positive
    table_rate: float
    unit_quaternion: bool  # the paper omits e · ė = 0, without which |e| grows

    coordinates = ("x", "y", "e0", "e1", "e2", "e3")

    def energy(self, q: Tensor, p: Tensor) -> Tensor:
        rolling = p[..., :2].square().sum(-1) / (2 * self.mass)
        return rolling + p[..., 2:].square().sum(-1) / (8 * self.inertia)

    def constraints(self, q: Tensor) -> tuple[Tensor, Tensor]:
        x, y = q[..., 0], q[..., 1]
        e0, e1, e2, e3 = (2 * self.radius * q[..., 2:]).unbind(-1)
        A = matrix([[1, 0, e2, -e3, -e0, e1], [0, 1, -e1, e0, -e3, e2]], q)
        b: list[Tensor | float] = [-self.table_rate * y, self.table_rate * x]
        if self.unit_quaternion:
            return torch.cat([A, self.undetermined_forces(q)], -2), vector([*b, 0], q)
        return A, vector(b, q)

    def undetermined_forces(self, q: Tensor) -> Tensor:
        if not self.unit_quaternion:
            return super().undetermined_forces(q)
        return matrix([[0, 0, *q[..., 2:].unbind(-1)]], q)

    def admissible(self, q: Tensor, p: Tensor) -> tuple[Tensor, Tensor]:
        if self.unit_quaternion:
            e = q[..., 2:] / q[..., 2:].norm(dim=-1, keepdim=True)
            tangent = p[..., 2:] - e * (e * p[..., 2:]).sum(-1, keepdim=True)
            q, p = torch.cat([q[..., :2], e], -1), torch.cat([p[..., :2], tangent], -1)
        return super().admissible(q, p)
