"""A link's ten inertial parameters, in which its equations are linear.

They are its mass, its first moments, and its inertia about its frame's origin. They are physically
possible exactly where the 4 × 4 matrix of its second moments, the pseudo-inertia, is positive.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

ENTRIES = ("mass", "mx", "my", "mz", "xx", "xy", "xz", "yy", "yz", "zz")
OF_A_WHEEL = ("mass", "first moment", "spin inertia", "tilt inertia")
UPPER = np.triu_indices(3)
THINNEST = 0.05  # of a link's size: the least that the prior takes it to extend in any direction
# A prior's χ² is WEIGHT times the square of the relative change, up to about TAIL. Files are often
# far off, so from there on it grows only as a logarithm.
WEIGHT, TAIL = 4.0, 10.0


def parameters(mass: float, centre: np.ndarray, inertia: np.ndarray) -> np.ndarray:
    """From the `inertia` about the `centre` of mass."""
    shifted = inertia + mass * (centre @ centre * np.eye(3) - np.outer(centre, centre))
    return np.r_[mass, mass * centre, shifted[UPPER]]


def about_the_centre(values: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """The inverse of `parameters`."""
    mass, centre = values[0], values[1:4] / (values[0] or 1.0)
    return mass, centre, _tensor(values) - _tensor(parameters(mass, centre, np.zeros((3, 3))))


def _tensor(values: np.ndarray) -> np.ndarray:
    return values[4:][[[0, 1, 2], [1, 3, 4], [2, 4, 5]]]


def pseudo_inertia(values: np.ndarray) -> np.ndarray:
    second = np.trace(_tensor(values)) / 2 * np.eye(3) - _tensor(values)
    return np.block([[second, values[1:4, None]], [values[1:4], values[0]]])


PSEUDO = np.array([*map(pseudo_inertia, np.eye(10))])


def is_possible(values: np.ndarray) -> bool:
    """To within a file's rounding. A point mass is not, since a prior could never widen it."""
    mass, _, inertia = about_the_centre(values)
    low, middle, high = np.linalg.eigvalsh(inertia)
    return bool(mass > 0 and low > 0 and low + middle > 0.999 * high)


def mended(values: np.ndarray, usual_mass: float, size: float) -> np.ndarray:
    """The nearest that has a mass, and some extent in every direction."""
    mass, centre, inertia = about_the_centre(values)
    if not mass > 0:
        return parameters(usual_mass, np.zeros(3), 0.1 * usual_mass * size**2 * np.eye(3))
    spreads, axes = np.linalg.eigh(np.trace(inertia) / 2 * np.eye(3) - inertia)
    least = THINNEST**2 * (
        spreads[-1] if is_possible(values) else max(spreads[-1], 9 * mass * size**2)
    )
    second = axes * spreads.clip(least) @ axes.T
    return parameters(mass, centre, np.trace(second) * np.eye(3) - second)


def wheel_basis(axis: Sequence[float]) -> np.ndarray:
    """(10, 4): the parameters of a body that is the same all around this axis."""
    along, basis = np.outer(axis, axis), np.zeros((10, 4))
    basis[0, 0], basis[1:4, 1], basis[4:, 2], basis[4:, 3] = (
        1,
        axis,
        along[UPPER],
        (np.eye(3) - along)[UPPER],
    )
    return basis


def as_a_wheel(values: np.ndarray, axis: Sequence[float]) -> np.ndarray:
    """The four of `wheel_basis`, as means over a turn."""
    spin = axis @ _tensor(values) @ axis
    return np.array([values[0], values[1:4] @ axis, spin, (np.trace(_tensor(values)) - spin) / 2])


class Divergence(NamedTuple):
    """Its `cost` in χ², and half its Hessian and its gradient."""

    cost: float
    hessian: np.ndarray
    gradient: np.ndarray


def divergence(values: np.ndarray, prior: np.ndarray, basis: np.ndarray) -> Divergence:
    """Of one pseudo-inertia from another, both in this `basis` (10, ·). It is infinite where the
    first is impossible, and does not depend on the frame."""
    units = np.tensordot(basis.T, PSEUDO, 1)
    whitening = np.linalg.inv(np.linalg.cholesky(np.tensordot(prior, units, 1)))
    units = whitening @ units @ whitening.T
    ratios, axes = np.linalg.eigh(np.tensordot(values, units, 1))
    if not ratios[0] > 0:
        return Divergence(np.inf, np.zeros((len(values),) * 2), 0 * values)
    plain = 2 * WEIGHT * float((ratios - 1 - np.log(ratios)).sum())
    weight, units = WEIGHT / (1 + plain / TAIL), axes.T @ units @ axes
    relative = (units / np.sqrt(np.outer(ratios, ratios))).reshape(len(values), -1)
    gradient = np.diagonal(units, 0, 1, 2) @ (1 - 1 / ratios)
    return Divergence(
        TAIL * np.log1p(plain / TAIL), weight * relative @ relative.T, weight * gradient
    )
