"""The Lagrangian and the rolling constraints of a tree of links, in CasADi.

Each link's motion follows from its parent's, in its own frame. So L grows with the number of links.
"""

from collections.abc import Sequence
from typing import NamedTuple

import casadi as ca
import numpy as np

from nonholo.components.component import Names
from nonholo.components.orientation import frame_of, level_axes
from nonholo.components.robots.links import Link
from nonholo.equations.symbols import SX, at_random, column, symbolic, variables

REPEATS = 3e-3  # what is new in a constraint that repeats others: files round π/2 to 1.57


class LinkMotion(NamedTuple):
    """In the link's frame. `height` is that of its origin, whose `velocity` it has too.

    `normal` is the floor's, which for a planar base need not be `up`.
    """

    omega: SX
    velocity: SX
    up: SX
    normal: SX
    height: SX


def root_motion(names: Names, base: Sequence[int]) -> LinkMotion:
    """`base` has the places of a planar pose, of one in space, or of none."""
    q, qdot = (variables(x, len(names.coordinates)) for x in "qv")
    up, zero = ca.SX(ca.DM(level_axes(names.gravity)[2])), ca.SX.zeros(3)
    if not base:
        return LinkMotion(zero, zero, up, up, ca.SX(0))
    if len(base) == 7:
        frame = frame_of(names)
        omega, velocity, vertical = (
            column(map(symbolic, x)) for x in (frame.omega, frame.velocity, frame.up)
        )
        return LinkMotion(omega, velocity, vertical, vertical, ca.dot(up, q[list(base[:3])]))
    x, y, heading = base
    back = _turn((0.0, 0.0, 1.0), q[heading]).T
    velocity, height = ca.vertcat(qdot[x], qdot[y], 0), up[0] * q[x] + up[1] * q[y]
    normal = ca.SX(ca.DM([0, 0, 1]))
    return LinkMotion(normal * qdot[heading], back @ velocity, back @ up, normal, height)


def carried(parent: LinkMotion, link: Link, position: SX, rate: SX) -> LinkMotion:
    """Of a link whose joint has this `position` and `rate`."""
    origin, axis = ca.DM(np.reshape(link.origin, (3, 4))), ca.DM(link.axis)
    turn, shift = origin[:, :3], origin[:, 3]
    if link.kind == "prismatic":
        shift = shift + turn @ axis * position
    moved = parent.velocity + ca.cross(parent.omega, ca.SX(shift))
    vectors = turn.T @ ca.horzcat(parent.omega, moved, parent.up, parent.normal)
    if link.kind == "revolute":
        vectors = _turn(link.axis, position).T @ vectors
    vectors[:, 0 if link.kind == "revolute" else 1] += axis * rate
    omega, velocity, up, normal = ca.horzsplit(vectors)
    return LinkMotion(omega, velocity, up, normal, parent.height + ca.dot(parent.up, ca.SX(shift)))


def _turn(axis: Sequence[float], angle: SX) -> SX:
    along = np.outer(axis, axis)
    return (
        ca.DM(along)
        + ca.cos(angle) * ca.DM(np.eye(3) - along)
        + ca.sin(angle) * ca.skew(ca.DM(axis))
    )


def lagrangian(motion: LinkMotion, inertia: SX, gravity: float) -> SX:
    """Of one link, with these ten parameters."""
    (omega, velocity, up, _, height), mass, first = motion, inertia[0], inertia[1:4]
    tensor = ca.reshape(inertia[[4, 5, 6, 5, 7, 8, 6, 8, 9]], 3, 3)
    kinetic = mass * ca.sumsqr(velocity) / 2 + ca.bilin(tensor, omega, omega) / 2
    kinetic += ca.dot(ca.cross(velocity, omega), first)
    return kinetic - gravity * (mass * height + ca.dot(up, first))


def slips(motion: LinkMotion, link: Link) -> SX:
    """The velocity of its point on the floor. For a cylinder: upward, ahead, and to the side."""
    axle, normal = ca.SX(ca.DM(link.axle)), motion.normal
    if link.shape == "sphere":
        lever = ca.DM(link.centre) - link.radius * normal
        return motion.velocity + ca.cross(motion.omega, lever)
    ahead = ca.cross(axle, normal)
    ahead /= ca.norm_2(ahead)
    down = ca.cross(axle, ahead)
    velocity = motion.velocity + ca.cross(motion.omega, ca.DM(link.centre) + link.radius * down)
    return ca.horzcat(normal, ahead, ca.cross(normal, ahead)).T @ velocity


def independent(constraints: SX, n: int) -> SX:
    """Without those that repeat earlier ones, as on the two wheels of one axle."""
    if not constraints.numel():
        return constraints
    kept, spanned = [], np.zeros((0, n))
    normals = at_random(ca.jacobian(constraints, variables("v", n)))
    normals /= np.linalg.norm(normals, axis=0).clip(0.01 * np.abs(normals).max())
    for number, normal in enumerate(normals):
        if np.linalg.norm(new := normal - spanned.T @ (spanned @ normal)) > REPEATS:
            kept.append(constraints[number])
            spanned = np.r_[spanned, [new / np.linalg.norm(new)]]
    return column(kept)
