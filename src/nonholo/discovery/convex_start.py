"""A first Lagrangian, from smoothed accelerations.

It minimises ½ |Euler–Lagrange residual on admissible velocities|² − Σ log det(mass on them).
That is convex, and the logarithm rules out L = 0 and vanishing masses, which ruin plain sparse
regression. Relevance weights prune the terms.
"""

from collections.abc import Sequence

import numpy as np

from nonholo.components.recipe import Recipe
from nonholo.components.terms import Term, lagrangian_term
from nonholo.estimation import quantities
from nonholo.estimation.gauge import mass_shares
from nonholo.estimation.linear_algebra import column_rms, inverse_root, whitening_of
from nonholo.estimation.quantities import At, States
from nonholo.estimation.residuals import admissible_velocities

SWEEPS = 30
IRRELEVANT = 1e-2  # the share of a coefficient that the data fix, and not its prior


def unit_masses(speed: np.ndarray) -> dict[Term, float]:
    return {lagrangian_term((), i, i): float(x**-2.0) / 2 for i, x in enumerate(speed)}


def convex_start(
    constraints: Recipe, terms: Sequence[Term], states: States, speed: np.ndarray
) -> dict[Term, float]:
    """The values of those `terms` that matter."""
    basis, at = admissible_velocities(constraints, states, speed), At(constraints, states)
    design = (basis.mT @ at.by_parameters(quantities.imbalance, terms)).reshape(-1, len(terms))
    size, unit = column_rms(design), unit_masses(speed)
    weights = np.array([unit.get(term, 0.0) for term in terms])
    gross = np.sqrt(((basis.mT @ (speed**-2.0 * states.qddot)[..., None]) ** 2).mean())
    # A term that no admissible motion feels, such as a total derivative, has a size of rounding.
    forces = At(constraints, states.thinned(20)).by_parameters(quantities.force, terms)
    acts = size > 1e-9 * np.sqrt((forces**2).mean(0).T @ speed**2)
    on = np.flatnonzero(acts | (weights > 0))
    size = np.where(acts, size, gross / np.where(weights > 0, weights, 1))[on]
    design, weights = design[:, on] / size, weights[on] * size / gross
    if not (constraints.m or any(x.is_mass and x.factors for x in terms)):
        at, basis = At(constraints, States(*(x[:1] for x in states))), basis[:1]  # all are alike
    shares, repeats = mass_shares(at, terms, basis)[..., on] / size, len(states.q) / len(basis)
    gram, prior = design.T @ design, np.full(len(on), 1e-2)
    for sweep in range(SWEEPS):
        for _ in range(2 if sweep else 30):
            step, variances, decrement = _newton(gram + np.diag(prior), shares, repeats, weights)
            weights += step
            if not decrement >= 1:
                break
        if not np.isfinite(decrement):
            return unit
        known = 1 - prior * variances
        prior = np.minimum(known.clip(1e-9) / (weights**2 + 1e-300), 1e3 * prior)
        keep = (known > IRRELEVANT) | (sweep < 1)
        if np.linalg.eigvalsh(shares[..., keep] @ weights[keep]).min() > 0:
            on, size, weights, prior = on[keep], size[keep], weights[keep], prior[keep]
            gram, shares = gram[np.ix_(keep, keep)], shares[..., keep]
    found = zip((terms[index] for index in on.tolist()), weights / size, strict=True)
    return {x: float(value) for x, value in found if value > 0 or not x.is_friction}


def _newton(
    gram: np.ndarray, shares: np.ndarray, repeats: float, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """A step, the diagonal of the inverse Hessian, and Newton's decrement.

    Each state of the `shares` stands for so many `repeats`.
    """
    massive = np.flatnonzero(shares.any((0, 1, 2)))
    count, rank, _, _ = (shares := shares[..., massive]).shape
    whitening = whitening_of(shares @ weights[massive])
    relative = whitening[:, None] @ (whitening @ shares.reshape(count, rank, -1)).reshape(
        shares.shape
    )
    rows, columns = np.triu_indices(shares.shape[1])
    flat = (relative[:, rows, columns] * np.sqrt(1.0 + (rows < columns))[:, None]).reshape(
        -1, len(massive)
    )
    gradient, hessian = gram @ weights, gram.copy()
    gradient[massive] -= repeats * np.einsum("saak->k", relative)
    hessian[np.ix_(massive, massive)] += repeats * (flat.T @ flat)
    size = np.sqrt(np.diag(hessian))
    root = inverse_root(hessian / size / size[:, None] + 1e-12 * np.eye(len(size))) / size
    if not np.isfinite(step := -root.T @ (root @ gradient)).all():
        return step, step, np.nan
    # Along the step the objective is known in closed form, so its best length is cheap.
    growth = np.linalg.eigvalsh(relative @ step[massive]).ravel()
    lengths = 2.0 ** np.arange(-12, 6, 0.5)
    lengths = lengths[lengths * growth.min() > -0.9]
    pull, curvature = step @ gram @ weights, step @ gram @ step
    barrier = repeats * np.log1p(np.outer(lengths, growth)).sum(1)
    change = lengths * pull + lengths**2 * curvature / 2 - barrier
    length = lengths[change.argmin()] if len(lengths) else 0.0
    return length * step, (root**2).sum(0), float(-gradient @ step)
