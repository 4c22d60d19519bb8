"""A smoothed pose as vectors in the frame of the body."""

from functools import lru_cache
from typing import NamedTuple, Self

import casadi as ca
import numpy as np

from nonholo.components.component import Names
from nonholo.components.orientation import frame_of
from nonholo.equations.evaluator import Evaluator
from nonholo.equations.symbols import column, rate_along, symbolic, variables
from nonholo.estimation.quantities import States


class Kinematics(NamedTuple):
    """Arrays (states, 3). The velocity and the acceleration are those of the tracked point."""

    omega: np.ndarray
    omega_rate: np.ndarray
    velocity: np.ndarray
    acceleration: np.ndarray
    east: np.ndarray
    north: np.ndarray
    up: np.ndarray

    @classmethod
    def of(cls, names: Names, states: States) -> Self:
        return cls(*np.split(_evaluator(names)(*states[:3]), len(cls._fields), 1))

    def sweeping(self) -> np.ndarray:
        """(states, 3, 3): from a point of the body to its acceleration less the tracked point's."""
        return np.asarray(skew(self.omega_rate) + skew(self.omega) @ skew(self.omega))


def skew(vectors: np.ndarray) -> np.ndarray:
    """The matrices of the cross product from the left."""
    return np.cross(np.eye(3), vectors[..., None, :])


@lru_cache(4)
def _evaluator(names: Names) -> Evaluator:
    frame, (q, qdot, qddot) = frame_of(names), (variables(x, len(names.coordinates)) for x in "qva")
    vectors = frame.omega, frame.velocity, frame.east + frame.north + frame.up
    omega, velocity, level = (column(map(symbolic, x)) for x in vectors)
    omega_rate, velocity_rate = (
        rate_along(x, ca.vertcat(q, qdot), ca.vertcat(qdot, qddot)) for x in (omega, velocity)
    )
    acceleration = velocity_rate + ca.cross(omega, velocity)
    return Evaluator.of(
        [q, qdot, qddot], ca.vertcat(omega, omega_rate, velocity, acceleration, level)
    )
