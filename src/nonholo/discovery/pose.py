"""Which coordinates are a vehicle's pose, and where its marker sits."""

from collections.abc import Sequence
from itertools import combinations, product

import numpy as np

from nonholo.data.samples import Samples
from nonholo.models.vehicle_equations import Pose, VehicleEquations

MOST_SLIP = 0.35  # of the speed: more is not rolling
KEPT = 0.9


def find_pose(
    samples: Samples, is_angle: Sequence[bool], commands: np.ndarray
) -> VehicleEquations | None:
    """The two lengths and the angle that slip least, still without dynamics. None if all slide."""
    q, qdot = samples.q.numpy().T, samples.qdot.numpy().T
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
    return VehicleEquations(
        len(q),
        pose,
        neutral.tolist(),
        np.maximum(abs(commands - neutral).max(0), 1e-9).tolist(),
        [float(x or 1) for x in (*speeds, *sizes)],
        {("misalignment", 0): misalignment, ("offset", 0): offset},
    )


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
        misalignment -= np.copysign(
            np.pi, misalignment
        )  # a marker far askew cannot say which way is ahead
    offset = float((lever * np.exp(-1j * misalignment)).imag)
    slip = (body * np.exp(-1j * misalignment)).imag - offset * turn
    return (
        slip / (np.linalg.norm(body) + 1e-300),
        float(misalignment),
        offset,
    )
