"""Polynomial constraint rows from eigenproblems.

From random weights a row takes opposite signs in different regions, and training never heals
the seam. An eigenvector has no seam.
"""

import scipy.linalg
import torch
from torch import Tensor

PLAINNESS = 30.0  # how much more each degree of a monomial costs in the ridge


def polynomial_rows(
    monomials: Tensor, degrees: Tensor, velocity: Tensor, count: int, affine: bool
) -> tuple[Tensor, float]:
    """Coefficients (count, n + 1, k) of rows that annihilate `velocity`, and their RMS misfit.

    `monomials` is (samples, k) and `velocity` (samples, n). Each row is as unlike the earlier
    ones as it can be at every sample: the smallest eigenvectors of one problem are often just
    multiples f(q) of a single row.
    """
    (samples, n), k = velocity.shape, monomials.shape[1]
    extended = torch.cat([velocity, -torch.ones_like(velocity[:, :1])], 1) if affine else velocity
    entries = extended.shape[1]
    misfit = _weighted_gram(monomials, extended[:, :, None] * extended[:, None])
    ridge = torch.diag((PLAINNESS**degrees).repeat(entries))
    unexplored = velocity.new_zeros(samples, entries, entries)
    unexplored[:, range(n), range(n)] = 1
    rows, slips = velocity.new_zeros(count, n + 1, k), []
    for index in range(count):
        novelty = _weighted_gram(monomials, unexplored)
        least_misfit = 1 / _top_eigenpair(novelty, misfit + 1e-11 * ridge)[0]
        # Any multiple f(q) of a row fits as well. The ridge picks the plainest.
        strength = max(3e-2 * min(least_misfit, 1e-3), 1e-11)
        coefficients = _top_eigenpair(novelty, misfit + strength * ridge)[1].view(entries, k)
        values = monomials @ coefficients.T
        new = (unexplored @ values[..., None])[..., 0]
        size = new.norm(dim=1).clamp_min(1e-150)
        direction = new / size[:, None]
        unexplored = unexplored - direction[:, :, None] * direction[:, None]
        typical = size.square().mean().sqrt()
        rows[index, :entries] = coefficients / typical
        slips.append((values * extended).sum(1) / typical)
    return rows, float(torch.stack(slips).square().mean().sqrt())


def _weighted_gram(monomials: Tensor, weights: Tensor) -> Tensor:
    """The mean over the samples of kron(weights, f fᵀ), for symmetric weights (samples, e, e)."""
    (samples, k), entries = monomials.shape, weights.shape[1]
    gram = monomials.new_zeros(entries, k, entries, k)
    for i in range(entries):
        for j in range(i + 1):
            gram[i, :, j] = gram[j, :, i] = (monomials * weights[:, i, j, None]).T @ monomials
    return gram.view(entries * k, entries * k) / samples


def _top_eigenpair(numerator: Tensor, denominator: Tensor) -> tuple[float, Tensor]:
    last = len(numerator) - 1
    values, vectors = scipy.linalg.eigh(
        numerator.numpy(), denominator.numpy(), subset_by_index=[last, last]
    )
    return float(values[0]), torch.from_numpy(vectors[:, 0].copy())
