"""A two-wheeled robot, driven by the torques on its wheels. (x, y) is the middle of its axle."""

from dataclasses import dataclass

import torch
from torch import Tensor

from nonholo.settings import NonNegative, Positive
from nonholo.systems.system import LagrangianSystem, matrix, vector


@dataclass(kw_only=True)
class Robot(LagrangianSystem):
    mass: Positive
    inertia: Positive  # about the centre of mass
    offset: float  # of the centre of mass, ahead of the axle
    wheel_radius: Positive
    track: Positive  # from wheel to wheel
    drag: NonNegative  # viscous, on each wheel's speed over the ground

    coordinates = ("x", "y", "heading")
    angles = ("heading",)
    inputs = ("torque_left", "torque_right")

    @property
    def variables(self) -> list[str]:
        return [*self.coordinates, "speed", "turn_rate"]

    def state_from(self, values: Tensor) -> tuple[Tensor, Tensor]:
        heading, speed, turn_rate = values[..., 2:].unbind(-1)
        q = values[..., :3]
        return q, vector([speed * heading.cos(), speed * heading.sin(), turn_rate], q)

    def lagrangian(self, q: Tensor, qdot: Tensor) -> Tensor:
        heading, (xdot, ydot, turn) = q[..., 2], qdot.unbind(-1)
        swing = self.offset * turn
        centre = (xdot - swing * heading.sin()) ** 2 + (ydot + swing * heading.cos()) ** 2
        return (self.mass * centre + self.inertia * turn**2) / 2

    def constraints(self, q: Tensor) -> tuple[Tensor, Tensor]:
        return matrix([[-q[..., 2].sin(), q[..., 2].cos(), 0]], q), vector([0], q)

    def applied_force(self, q: Tensor, qdot: Tensor, u: Tensor) -> Tensor:
        cos, sin, half = q[..., 2].cos(), q[..., 2].sin(), self.track / 2
        wheels = matrix([[cos, sin, -half], [cos, sin, half]], q)  # from q̇ to each wheel's speed
        pushes = u / self.wheel_radius - self.drag * (wheels * qdot[..., None, :]).sum(-1)
        return (wheels * pushes[..., None]).sum(-2)

    def drawing(self, q: Tensor) -> Tensor:
        ahead = torch.stack([q[..., 2].cos(), q[..., 2].sin()], -1) * self.track
        left = torch.stack([-ahead[..., 1], ahead[..., 0]], -1) / 2
        return q[..., None, :2] + torch.stack([ahead, left, -left, ahead], -2)
