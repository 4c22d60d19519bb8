"""Many small matrices at once. A matrix that is singular gives NaN, and raises nothing."""

import numpy as np
from scipy.linalg import lapack

RIDGE = 1e-14  # on a unit diagonal


def matvec(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    return np.asarray((matrix @ vector[..., None])[..., 0])


def column_rms(values: np.ndarray) -> np.ndarray:
    return np.asarray(np.sqrt(np.mean(values**2, 0)))


def inverses(matrices: np.ndarray) -> np.ndarray:
    try:
        return np.linalg.inv(matrices)
    except np.linalg.LinAlgError:
        return np.full(matrices.shape, np.nan)


def inverses_near_identity(matrices: np.ndarray) -> np.ndarray:
    """Those need no pivoting, so Gauss–Jordan can run on all at once, and skip their zeros."""
    entries = matrices.transpose(1, 2, 0).copy()
    for k, row in enumerate(entries):
        column = entries[:, k].copy()
        entries[:, k] = np.eye(len(entries))[:, k, None]
        row /= column[k]
        for other in np.flatnonzero(column.any(1) & (np.arange(len(entries)) != k)):
            entries[other] -= column[other] * row
    return np.ascontiguousarray(entries.transpose(2, 0, 1))


def whitening_of(covariances: np.ndarray) -> np.ndarray:
    """The inverses of their Cholesky factors. All are NaN unless each is positive definite."""
    try:
        roots = np.linalg.cholesky(covariances)
    except np.linalg.LinAlgError:
        return np.full(covariances.shape, np.nan)
    inverse = np.tile(np.eye(roots.shape[1]), (len(roots), 1, 1))
    for row in range(roots.shape[1]):  # far quicker than a general inverse
        inverse[:, row] -= (roots[:, row, None, :row] @ inverse[:, :row])[:, 0]
        inverse[:, row] /= roots[:, row, row, None]
    return inverse


def inverse_root(matrix: np.ndarray) -> np.ndarray:
    """The same for one large matrix with a unit diagonal, with the least ridge that it needs."""
    for ridge in RIDGE * 100.0 ** np.arange(8 if len(matrix) else 0):
        root, failed = lapack.dpotrf(matrix + ridge * np.eye(len(matrix)), lower=True)
        if not failed:
            return np.asarray(lapack.dtrtri(root, lower=True)[0])
    return np.full(matrix.shape, np.nan)


def solved(hessian: np.ndarray, right: np.ndarray) -> np.ndarray:
    """For columns `right`, whatever the units of the unknowns."""
    size = np.sqrt(np.diag(hessian).clip(1e-300))[:, None]
    root = inverse_root(hessian / size / size.T)
    return np.asarray(root.T @ (root @ (right / size)) / size)
