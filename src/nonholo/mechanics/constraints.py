"""What the constraints A q̇ = b mean, however they are mixed."""

import numpy as np

from nonholo.arrays import Array, matvec, namespace


def normalised(A: Array, b: Array) -> tuple[Array, Array]:
    """The same constraints with A orthonormal, so that |A q̇ − b| is a distance."""
    xp, done = namespace(A), list[Array]()
    rows = xp.concatenate([A, b[..., None]], axis=-1)
    with np.errstate(all="ignore"):
        for index in range(A.shape[-2]):  # Gram–Schmidt
            row = rows[..., index, :]
            for unit in done:
                row = row - unit * (row * unit)[..., :-1].sum(-1)[..., None]
            done.append(row / (row[..., :-1] ** 2).sum(-1)[..., None] ** 0.5)
    rows = xp.stack(done, -2) if done else rows
    return rows[..., :-1], rows[..., -1]


def violation(A: Array, b: Array, qdot: Array) -> Array:
    """A q̇ − b, shaped (..., m)."""
    return matvec(A, qdot) - b
