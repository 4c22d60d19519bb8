"""A mass matrix that the user knows, and the momenta that it gives."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from nonholo.arrays import is_tensor, matvec, to_numpy
from nonholo.data.samples import Samples
from nonholo.errors import InputError

Mass = np.ndarray | Callable[[Any], Any]  # a constant matrix, or a function of q in torch


def constant_mass(values: Any, n: int) -> np.ndarray | None:
    """From one mass, a diagonal, or a whole matrix."""
    if values is None:
        return None
    try:
        given = np.array(values, float)
        matrix = given if given.ndim == 2 else np.diag(np.broadcast_to(given, n))
    except ValueError:
        matrix = np.empty((0, 0))
    if (
        matrix.shape != (n, n)
        or not np.allclose(matrix, matrix.T, atol=0)
        or np.linalg.eigvalsh(matrix)[0] <= 0
    ):
        raise InputError(
            f"mass={values} is not valid: expected {n} positive masses, or a symmetric, positive "
            f"definite {n} × {n} matrix."
        )
    return matrix


def with_momenta(samples: Samples, mass: Mass) -> Samples:
    """From samples in velocities, in NumPy."""
    if not callable(mass):
        return replace(samples, motion=samples.qdot @ mass, motion_rate=samples.motion_rate @ mass)
    from nonholo.mechanics.calculus import rate_of_gradient  # which imports torch

    q, _, qdot, qddot, _ = samples.in_torch().arrays().values()
    if not is_tensor(matrix := mass(q[:2])) or matrix.shape[-2:] != (q.shape[1],) * 2:
        raise InputError(
            f"mass gave a {type(matrix).__name__} of shape {np.shape(matrix)}: expected a torch "
            f"tensor (..., {q.shape[1]}, {q.shape[1]}). Build it from q with torch's functions."
        )
    pdot = rate_of_gradient(lambda q, v: (v * matvec(mass(q), v)).sum(-1) / 2, q, qdot, qdot, qddot)
    return replace(samples, motion=to_numpy(matvec(mass(q), qdot)), motion_rate=to_numpy(pdot))
