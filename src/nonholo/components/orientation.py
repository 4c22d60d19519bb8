"""What formulas may use where there is an orientation: vectors in the frame of the body."""

from functools import lru_cache

import casadi as ca
import numpy as np

from nonholo.components.component import Names
from nonholo.equations.expressions import ZERO, Expression, name
from nonholo.equations.symbols import SX, column, symbolic, variables
from nonholo.equations.vectors import (
    Vector,
    cross,
    dot,
    named,
    rotation,
    scaled,
    summed,
    times,
    transposed,
)

# What a force of each kind acts along. A thrust acts at the tracked point.
ALONG = {"torque": "omega", "thrust": "velocity"}


def level_axes(gravity: tuple[float, ...]) -> np.ndarray:
    """East, north and up as rows. Where z is up, those are x, y and z."""
    up = -np.array(gravity) / np.linalg.norm(gravity) if any(gravity) else np.eye(3)[2]
    east = np.eye(3)[(np.abs(up).argmax() + 1) % 3]
    east = (east - (east @ up) * up) / np.sqrt(1 - (east @ up) ** 2)
    return np.array([east, np.cross(up, east), up])


class Frame:
    """`omega` is the angular velocity, and `velocity` that of the tracked point.

    `up` is the vertical, and `east` and `north` are level. `place` is the tracked point's position.
    """

    def __init__(self, names: Names) -> None:
        self.quaternion, rates = ([name(f"{x}{k}") for k in names.quaternion] for x in "qv")
        (*vector, w), (*vector_rate, w_rate) = self.quaternion, rates
        half = summed(scaled(w, vector_rate), scaled(-w_rate, vector), cross(vector_rate, vector))
        square = dot(self.quaternion, self.quaternion)
        self.omega = named("omega", scaled(2 * square**-1, half))
        self.stretching = dot(self.quaternion, rates)  # which is zero at a constant length
        self._inverse = transposed(rotation(self.quaternion))
        self.east, self.north, self.up = (
            named(label, times(self._inverse, axis.tolist()))
            for label, axis in zip(("east", "north", "up"), level_axes(names.gravity), strict=True)
        )
        self.position, speeds = (
            [name(f"{x}{k}") for k in names.position] or [ZERO] * 3 for x in "qv"
        )
        self.place = named("place", self.of_world(self.position))
        self.velocity = named("velocity", self.of_world(speeds))
        vectors = [self.omega, self.up, self.east, self.north]
        vectors += [self.velocity] if names.position else []
        self.shorthands: dict[str, Expression] = {x.shorthand: x for each in vectors for x in each}

    def of_world(self, vector: Vector) -> list[Expression]:
        return times(self._inverse, vector)

    def generalised(self, kind: str, forces: SX, n: int) -> SX:
        """The forces on the n coordinates, of a "torque" or a "thrust" in the body's frame."""
        along = column(map(symbolic, getattr(self, ALONG[kind])))
        return ca.jacobian(along, variables("v", n)).T @ forces


@lru_cache(16)
def frame_of(names: Names) -> Frame:
    return Frame(names)


def shorthands_of(names: Names) -> dict[str, Expression]:
    return frame_of(names).shorthands if names.quaternion else {}
