"""A mass matrix that the user knows, and the momenta that it gives."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nonholo.data.samples import Samples
from nonholo.errors import InputError
from nonholo.mechanics.calculus import matvec, rate_of_gradient

MassMatrix = Callable[[Tensor], Tensor]


def constant_mass(values: Any, n: int) -> MassMatrix | None:
    """From one mass, a diagonal, or a whole matrix."""
    if values is None:
        return None
    try:
        given = np.array(values, float)
        matrix = torch.from_numpy(given if given.ndim == 2 else np.diag(np.broadcast_to(given, n)))
    except ValueError:
        matrix = torch.empty(0, 0)
    if (
        matrix.shape != (n, n)
        or not torch.allclose(matrix, matrix.T, atol=0)
        or torch.linalg.cholesky_ex(matrix).info
    ):
        raise InputError(
            f"mass={values} is not valid: expected {n} positive masses, or a symmetric, positive "
            f"definite {n} × {n} matrix."
        )

    def mass(q: Tensor) -> Tensor:
        return matrix.expand(*q.shape, n)

    return mass


def with_momenta(samples: Samples, mass: MassMatrix) -> Samples:
    def kinetic(q: Tensor, qdot: Tensor) -> Tensor:
        return (qdot * matvec(mass(q), qdot)).sum(-1) / 2

    q, qdot = samples.q, samples.qdot
    matrix = mass(q[:2])
    if not isinstance(matrix, Tensor) or matrix.shape[-2:] != (q.shape[1],) * 2:
        raise InputError(
            f"mass gave a {type(matrix).__name__} of shape {np.shape(matrix)}: expected a torch "
            f"tensor (..., {q.shape[1]}, {q.shape[1]}). Build it from q with torch's functions."
        )
    pdot = rate_of_gradient(kinetic, q, qdot, qdot, samples.motion_rate).detach()
    return replace(samples, motion=matvec(mass(q), qdot), motion_rate=pdot)
