"""Accelerations where the mass matrix is singular on the admissible velocities."""

import warnings

import numpy as np

from nonholo.arrays import Array, detached, like, matvec, namespace, to_numpy
from nonholo.errors import SingularMassWarning
from nonholo.mechanics.constraints import normalised

SINGULAR_BELOW = 1e-13  # of the largest mass


def _onto_admissible(A: Array) -> Array:
    normals, _ = normalised(A, A[..., 0])
    return like(np.eye(A.shape[-1]), A) - normals.mT @ normals


def report_singular(mass: Array, A: Array) -> bool:
    """Whether the mass of any state is singular, with a warning if so."""
    xp, mass, A = namespace(mass), detached(mass), detached(A)
    # With a unit diagonal, so that the verdict does not depend on the coordinates' units.
    size = abs(xp.diagonal(mass, 0, -2, -1)) ** 0.5
    size = xp.where(size > 0, size, 1.0)[..., None, :]
    free = _onto_admissible(A / size)
    reduced = (free @ (mass / size / size.mT) @ free).reshape(-1, *mass.shape[-2:])
    finite = xp.isfinite(reduced).all(-1).all(-1)
    masses = abs(xp.linalg.eigvalsh(xp.where(finite[:, None, None], reduced, 0.0)))
    massless = (masses <= SINGULAR_BELOW * xp.amax(masses, -1)[:, None]).sum(-1)
    if count := int(to_numpy(finite & (massless > A.shape[-2])).sum()):
        warnings.warn(
            f"The mass matrix is singular on the admissible velocities at {count} of "
            f"{len(reduced)} states. Directions without mass are given no acceleration.",
            SingularMassWarning,
            stacklevel=2,
        )
    return count > 0


def least_acceleration(mass: Array, A: Array, force: Array, rhs: Array) -> Array:
    """The least q̈ with M q̈ = force + Aᵀλ and A q̈ = rhs, as far as there is any."""
    xp, (normals, distance) = namespace(mass), normalised(A, rhs)
    forced, free = matvec(normals.mT, distance), _onto_admissible(A)
    reduced = xp.nan_to_num(free @ mass @ free)
    mobility = xp.linalg.pinv(reduced, rtol=SINGULAR_BELOW, hermitian=True)
    return forced + matvec(free @ mobility @ free, force - matvec(mass, forced))
