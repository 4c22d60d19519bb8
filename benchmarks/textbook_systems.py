"""Five textbook systems that nonholo does not ship, to be passed in as files."""

import math
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from nonholo import LagrangianSystem, matrix, vector


def planar_body(q: Tensor, qdot: Tensor, mass: float, inertia: float, offset: float) -> Tensor:
    """The kinetic energy of a body whose centre of mass is `offset` ahead of (x, y)."""
    swing = offset * qdot[..., 2]
    xdot, ydot = qdot[..., 0] - swing * q[..., 2].sin(), qdot[..., 1] + swing * q[..., 2].cos()
    return (mass * (xdot**2 + ydot**2) + inertia * qdot[..., 2] ** 2) / 2


def blade(q: Tensor) -> list[Any]:
    return [-q[..., 2].sin(), q[..., 2].cos(), 0]


@dataclass(kw_only=True)
class Sleigh(LagrangianSystem):
    """Chaplygin's sleigh on a slope, in millimetres and grams."""

    coordinates, angles = ("x", "y", "heading"), ("heading",)

    def lagrangian(self, q: Tensor, qdot: Tensor) -> Tensor:
        height = q[..., 0] + 200 * q[..., 2].cos()
        return planar_body(q, qdot, 800, 4e7, 200) - 800 * 500 * height

    def constraints(self, q: Tensor) -> tuple[Tensor, Tensor]:
        return matrix([blade(q)], q), vector([0], q)


@dataclass(kw_only=True)
class Cart(LagrangianSystem):
    """Two wheels on an axle, with their angles: three constraints, one of them holonomic."""

    coordinates, angles = ("x", "y", "heading", "left", "right"), ("heading", "left", "right")

    def lagrangian(self, q: Tensor, qdot: Tensor) -> Tensor:
        return planar_body(q, qdot, 2, 0.3, 0.3) + 0.05 * qdot[..., 3:].square().sum(-1)

    def constraints(self, q: Tensor) -> tuple[Tensor, Tensor]:
        cos, sin = q[..., 2].cos(), q[..., 2].sin()
        A: list[list[Any]] = [
            [*blade(q), 0, 0],
            [cos, sin, -0.4, -0.3, 0],
            [cos, sin, 0.4, 0, -0.3],
        ]
        return matrix(A, q), vector([0, 0, 0], q)

    def undetermined_forces(self, q: Tensor) -> Tensor:
        return matrix([[0, 0, 0.8, 0.3, -0.3]], q)


@dataclass(kw_only=True)
class Turntable(LagrangianSystem):
    """A skate on a turntable, tied to its centre by a spring: an affine constraint."""

    coordinates, angles = ("x", "y", "heading"), ("heading",)

    def lagrangian(self, q: Tensor, qdot: Tensor) -> Tensor:
        return planar_body(q, qdot, 1, 0.3, 0.1) - q[..., :2].square().sum(-1)

    def constraints(self, q: Tensor) -> tuple[Tensor, Tensor]:
        x, y, heading = q.unbind(-1)
        return matrix([blade(q)], q), vector([0.7 * (x * heading.cos() + y * heading.sin())], q)


@dataclass(kw_only=True)
class Bowl(LagrangianSystem):
    """A bead in the bowl z = (x² + y²) / 4: a holonomic constraint."""

    coordinates = ("x", "y", "z")

    def lagrangian(self, q: Tensor, qdot: Tensor) -> Tensor:
        return qdot.square().sum(-1) / 2 - 9.81 * q[..., 2]

    def constraints(self, q: Tensor) -> tuple[Tensor, Tensor]:
        return self.undetermined_forces(q), vector([0], q)

    def undetermined_forces(self, q: Tensor) -> Tensor:
        return matrix([[-q[..., 0] / 2, -q[..., 1] / 2, 1]], q)

    def admissible(self, q: Tensor, qdot: Tensor) -> tuple[Tensor, Tensor]:
        x, y = q[..., 0], q[..., 1]
        return super().admissible(vector([x, y, (x**2 + y**2) / 4], q), qdot)


@dataclass(kw_only=True)
class SpringPendulum(LagrangianSystem):
    """No constraint at all."""

    coordinates, angles = ("length", "swing"), ("swing",)

    def lagrangian(self, q: Tensor, qdot: Tensor) -> Tensor:
        length, swing = q.unbind(-1)
        kinetic = (qdot[..., 0] ** 2 + (length * qdot[..., 1]) ** 2) / 2
        return kinetic + 9.81 * length * swing.cos() - 15 * (length - 1) ** 2


def _sampled(kind: type[LagrangianSystem], *ranges: tuple[float, float]) -> LagrangianSystem:
    names = [*kind.coordinates, *(f"{name}_dot" for name in kind.coordinates)]
    box = dict(zip(names, ranges, strict=True))
    return kind(box=box, start={name: high for name, (_, high) in box.items()}, horizon=2.0)


def _both_ways(*sizes: float) -> list[tuple[float, float]]:
    return [(-size, size) for size in sizes]


SYSTEMS = {
    "sleigh": _sampled(Sleigh, *_both_ways(1500, 1500, math.pi, 1200, 1200, 2)),
    "cart": _sampled(Cart, *_both_ways(2, 2, math.pi, math.pi, math.pi, 1.5, 1.5, 2.5, 4, 4)),
    "turntable": _sampled(Turntable, *_both_ways(1, 1, math.pi, 1.5, 1.5, 2)),
    "bowl": _sampled(Bowl, *_both_ways(1, 1, 0, 1.5, 1.5, 0)),
    "spring_pendulum": _sampled(SpringPendulum, (1.1, 1.5), *_both_ways(0.8, 1, 1)),
}
