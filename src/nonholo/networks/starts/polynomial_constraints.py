"""Polynomial constraints from eigenproblems.

From random weights a constraint takes opposite signs in different regions, and training never
heals the seam. An eigenvector has no seam.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np
import torch
from scipy.sparse.linalg import LinearOperator, eigsh
from torch import Tensor

from nonholo.arrays import matvec
from nonholo.components.recipe import Recipe
from nonholo.components.terms import Factor
from nonholo.models.layout import Layout
from nonholo.networks.models import layers

PLAINNESS = 30.0  # how much more a monomial costs in the ridge, for each of its first two degrees
MAX_UNKNOWNS = 3500  # of the eigenproblem, whose cost grows as their cube


def term_count(features: int, degree: int) -> int:
    return math.comb(features + degree - 1, degree)


def affordable(features: int, degree: int, n: int) -> bool:
    return term_count(features, degree) * (n + 1) <= MAX_UNKNOWNS


def with_affordable_degree(layout: Layout) -> Layout:
    n, degree = len(layout.coordinates), layout.constraint_degree
    features = layers.Features(layout.is_angle, circular=True)
    size = len(features.made_from(layout.constraint_inputs or range(n)))
    entries = n + layout.nonlinear * n * (n + 1) // 2
    return layout if affordable(size, degree, entries) else replace(layout, constraint_degree=1)


def successive_constraints(
    features: Tensor, degree: int, velocity: Tensor, affine: bool, pairs: Tensor
) -> Iterator[tuple[Tensor, Tensor]]:
    """Successive constraints on `velocity`: the coefficients (entries, k), and each slip.

    `features` is (·, samples) and `velocity` (samples, n). The entries are the velocities, the
    products of those that `pairs` (2, ·, n) select, and b. Each constraint is as unlike the
    earlier ones as it can be at every sample: the smallest eigenvectors of one problem are often
    just multiples f(q) of a single constraint.
    """
    monomials = layers.monomials(features, degree).T
    twos = torch.cat([torch.full_like(features[:-1, :1], 2.0), features[-1:, :1]])
    degrees = layers.monomials(twos, degree)[:, 0].log2()
    (samples, n), k = velocity.shape, monomials.shape[1]
    first, second = velocity @ pairs.mT
    extended = torch.cat(
        [velocity, first * second, *[-torch.ones_like(velocity[:, :1])] * affine], 1
    )
    entries, products = extended.shape[1], slice(n, n + pairs.shape[1])
    misfit = velocity.new_zeros(entries * k, entries * k)
    for parts in zip(extended.split(1000), monomials.split(1000), strict=True):
        design = (parts[0][:, :, None] * parts[1][:, None]).flatten(1)
        misfit.addmm_(design.T, design, alpha=1 / samples)
    ridge = (PLAINNESS ** degrees.clamp(max=2)).repeat(entries)
    ridge.view(entries, k)[products] *= PLAINNESS
    least_ridge = max(1e-11, 1e-15 * float(misfit.trace()))

    @lru_cache(maxsize=2)
    def root(strength: float) -> Tensor:
        return torch.linalg.cholesky(misfit + torch.diag(max(strength, least_ridge) * ridge))

    slopes = velocity.new_zeros(samples, entries, n)
    slopes[:, range(n), range(n)] = 1
    slopes[:, products] = first[..., None] * pairs[1] + second[..., None] * pairs[0]
    unexplored = slopes @ slopes.mT  # gives the squared size of a constraint's normal
    for _ in range(n):
        least_misfit = 1 / _most_novel(monomials, unexplored, root(0.0))[0]
        # Any multiple f(q) of a constraint fits as well. The ridge picks the plainest.
        strength = 3e-2 * min(least_misfit, 1e-3)
        coefficients = _most_novel(
            monomials, unexplored, root(strength * (strength > least_ridge))
        )[1]
        values = monomials @ coefficients.T
        new = (unexplored @ values[..., None])[..., 0]
        size = (
            (new * values).sum(1).clamp_min(1e-300).sqrt()
            if pairs.numel()
            else new.norm(dim=1).clamp_min(1e-150)
        )
        direction = new / size[:, None]
        unexplored = unexplored - direction[:, :, None] * direction[:, None]
        typical = size.square().mean().sqrt()
        padded = velocity.new_zeros(products.stop + 1, k)
        padded[:entries] = coefficients / typical
        yield padded, (values * extended).sum(1) / typical


def _most_novel(monomials: Tensor, unexplored: Tensor, root: Tensor) -> tuple[float, Tensor]:
    """The largest ratio of size in the `unexplored` directions to misfit, and its constraint.

    The misfit's matrix is root rootᵀ. The other is never formed, which keeps large n affordable.
    """

    def coefficients(whitened: np.ndarray) -> Tensor:
        column = torch.from_numpy(whitened).reshape(-1, 1)
        return torch.linalg.solve_triangular(root.T, column, upper=True).view(
            -1, monomials.shape[1]
        )

    def product(whitened: np.ndarray) -> np.ndarray:
        new = matvec(unexplored, monomials @ coefficients(whitened).T)
        column = (new.T @ monomials).reshape(-1, 1) / len(monomials)
        return torch.linalg.solve_triangular(root, column, upper=False).numpy()

    first = np.random.default_rng(0).normal(size=len(root))
    operator = LinearOperator(root.shape, product, dtype=np.float64)
    values, vectors = eigsh(operator, 1, v0=first, tol=1e-4, ncv=min(12, len(root)))
    # One more step purifies an exact constraint.
    return float(values[0]), coefficients(product(vectors[:, 0]))


def starting_from(layout: Layout, constraints: Recipe) -> Layout:
    """The networks' constraints start as these, in as few coordinates and as low a degree."""

    def degree(factor: Factor) -> int:
        plain = (factor.kind in ("sin", "cos")) == layout.is_angle[
            factor.index
        ] and factor.kind != "inverse"
        return len(factor.coordinates) if plain else 3

    terms = constraints.terms
    used = {index for term in terms for x in term.factors for index in x.coordinates}
    highest = max(1, *(sum(map(degree, term.factors)) for term in terms))
    return replace(
        layout,
        constraint_degree=min(highest, 8 if len(used) == 1 else 4),
        constraint_inputs=tuple(sorted(used)),
        constraint_affine=any(not term.monomials[0].velocities for term in terms),
        recipe=constraints.plain(),
        nonlinear=constraints.equations.nonlinear,
    )
