"""Which coordinates are a vehicle's pose, where its marker sits, and how it slips."""

from itertools import combinations, product
from typing import NamedTuple

import casadi as ca
import numpy as np

from nonholo.components.actuators import Actuators
from nonholo.components.component import Names
from nonholo.components.recipe import Recipe
from nonholo.components.vehicle import SIDE, Vehicle
from nonholo.equations.equations import Equations
from nonholo.equations.symbols import SX
from nonholo.estimation.quantities import At, States

MOST_SLIP = 0.35  # of the speed: more is not rolling
SLIP_ANGLE = 0.02  # radians: within this, the no-slip constraint holds
KEPT = 0.9


class Pose(NamedTuple):
    x: int
    y: int
    heading: int
    mirror: int


def rolling_vehicle(
    names: Names, q: np.ndarray, qdot: np.ndarray, commands: np.ndarray, horizon: float
) -> Recipe | None:
    """On the two lengths and the angle that slip least, still without terms. None if all slide."""
    q, qdot, is_angle = q.T, qdot.T, names.is_angle
    lengths, angles = (np.flatnonzero(np.array(is_angle) == x).tolist() for x in (False, True))
    poses = [
        Pose(x, y, *rest) for x, y in combinations(lengths, 2) for rest in product(angles, (1, -1))
    ]
    fits = [(*_trimmed(pose, q, qdot), pose) for pose in poses]
    if not fits or (best := min(fits))[0] > MOST_SLIP:
        return None
    _, misalignment, offset, pose = best
    low, high = commands.min(0), commands.max(0)
    # A command far from zero, such as a servo's pulse width, rests in the middle of its range.
    neutral = np.where(
        np.minimum(abs(low), abs(high)) * np.sign(low * high) > (high - low) / 2,
        (low + high) / 2,
        0,
    )
    sizes = np.sqrt(((commands - neutral) ** 2).mean(0))
    speeds = np.sqrt(
        [np.mean(qdot[pose.x] ** 2 + qdot[pose.y] ** 2), np.mean(qdot[pose.heading] ** 2)]
    )
    usual = tuple(float(x or 1) for x in (*speeds, *sizes))
    vehicle = Vehicle(pose[:3], pose.mirror, usual, horizon=horizon)
    values = {(kind, k): horizon / 40 for kind in ("delay", "lag") for k in range(len(neutral))}
    values |= {
        ("misalignment", 0): misalignment,
        ("offset", 0): offset,
        ("settling", 0): horizon / 4,
        ("settling", 1): horizon / 20,
    }
    actuators = Actuators(tuple(neutral.tolist()), held=True, slowest=horizon / 2)
    return Recipe(names, (actuators, vehicle)).with_values(values)


def _trimmed(pose: Pose, q: np.ndarray, qdot: np.ndarray) -> tuple[float, float, float]:
    """Without the motion that slips most, in which the vehicle may have been carried."""
    slips = np.abs(_rolling(pose, q, qdot)[0])
    keep = slips <= np.quantile(slips, KEPT)
    slips, misalignment, offset = _rolling(pose, q[:, keep], qdot[:, keep])
    return float(np.linalg.norm(slips)), misalignment, offset


def _rolling(pose: Pose, q: np.ndarray, qdot: np.ndarray) -> tuple[np.ndarray, float, float]:
    """The slips, the misalignment, and how far the tracked point is ahead of the axle."""
    turn = qdot[pose.heading]
    body = (qdot[pose.x] + 1j * pose.mirror * qdot[pose.y]) * np.exp(-1j * q[pose.heading])
    lever = turn @ body / (turn @ turn + 1e-300)
    misalignment = float(np.angle(((body - lever * turn) ** 2).sum()) / 2)
    if abs(misalignment) > np.pi / 4 and (body * np.exp(-1j * misalignment)).real.mean() < 0:
        # A marker that is far askew cannot say which way is ahead.
        misalignment -= np.copysign(np.pi, misalignment)
    offset = float((lever * np.exp(-1j * misalignment)).imag)
    slip = (body * np.exp(-1j * misalignment)).imag - offset * turn
    return (
        slip / (np.linalg.norm(body) + 1e-300),
        float(misalignment),
        offset,
    )


def _sideways(equations: Equations) -> SX:
    assert equations.speeds is not None
    ideal, speeds = equations.constraints[0], equations.speeds.of_velocity
    modelled = speeds[SIDE] if speeds.numel() > SIDE else ideal - equations.enforced[0]
    return ca.vertcat(speeds[:SIDE], ideal, modelled)


def side_velocities(recipe: Recipe, q: np.ndarray, qdot: np.ndarray) -> np.ndarray:
    """(4, states): the speed, the turn rate, and the side slip as given and as modelled."""
    states = States(q, qdot, 0 * q, np.zeros(len(recipe.names.inputs)))
    return At(recipe, states).value(_sideways).T
