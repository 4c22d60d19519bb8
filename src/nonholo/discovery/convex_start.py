"""A first Lagrangian, from smoothed accelerations.

It minimises ½ |Euler–Lagrange residual on admissible velocities|² − Σ log det(mass on them).
That is convex, and the logarithm rules out L = 0 and vanishing masses, which ruin plain sparse
regression. Relevance weights prune the terms.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from nonholo.estimation.columns import Columns
from nonholo.estimation.fit import States
from nonholo.estimation.gauge import relative_masses
from nonholo.estimation.residuals import admissible_velocities
from nonholo.models.terms import Equations, Term, lagrangian_term

SWEEPS = 30
IRRELEVANT = 1e-2  # the share of a coefficient that the data fix, and not its prior


def unit_masses(constraints: Equations, speed: np.ndarray) -> Equations:
    masses = {lagrangian_term((), i, i): float(x**-2.0) / 2 for i, x in enumerate(speed)}
    return constraints.with_values(masses)


def convex_start(
    constraints: Equations, terms: Sequence[Term], states: States, speed: np.ndarray
) -> Equations:
    q, qdot, qddot, u = states
    basis, at = admissible_velocities(constraints, q, qdot, speed), Columns(terms, 0, q)
    design = (basis.mT @ at.euler_lagrange(qdot, qddot, u)).reshape(-1, len(terms))
    size = np.sqrt((design**2).mean(0))
    unit = unit_masses(constraints, speed).values()
    weights = np.array([unit.get(term, 0.0) for term in terms])
    gross = np.sqrt(((basis.mT @ (speed**-2.0 * qddot)[..., None]) ** 2).mean())
    # A term that no admissible motion feels, such as a total derivative, has a size of rounding.
    felt = size > 1e-9 * np.sqrt((at.momentum_rate(qdot, qddot) ** 2).mean(0).T @ speed**2)
    on = np.flatnonzero(felt | (weights > 0))
    size = np.where(felt, size, gross / np.where(weights > 0, weights, 1))[on]
    design, shares, weights = (
        design[:, on] / size,
        at.mass_on(basis)[..., on] / size,
        weights[on] * size / gross,
    )
    gram, prior = design.T @ design, np.full(len(on), 1e-2)
    for sweep in range(SWEEPS):
        for _ in range(2 if sweep else 30):
            step, factor, decrement = _newton(gram + np.diag(prior), shares, weights)
            weights += step
            if decrement < 1:
                break
        known = 1 - prior * np.diag(cho_solve(factor, np.eye(len(on))))
        prior = np.minimum(known.clip(1e-9) / (weights**2 + 1e-300), 1e3 * prior)
        keep = (known > IRRELEVANT) | (sweep < 1)
        if np.linalg.eigvalsh(shares[..., keep] @ weights[keep]).min() > 0:
            on, size, weights, prior = on[keep], size[keep], weights[keep], prior[keep]
            gram, shares = gram[np.ix_(keep, keep)], shares[..., keep]
    found = zip((terms[index] for index in on.tolist()), weights / size, strict=True)
    return constraints.with_values(
        {x: value for x, value in found if value > 0 or not x.is_friction}
    )


def _newton(
    gram: np.ndarray, shares: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, tuple[np.ndarray, bool], float]:
    massive = np.flatnonzero(shares.any((0, 1, 2)))
    relative = relative_masses(shares[..., massive], weights[massive])
    rows, columns = np.triu_indices(shares.shape[1])
    flat = (relative[:, rows, columns] * np.sqrt(1.0 + (rows < columns))[:, None]).reshape(
        -1, len(massive)
    )
    gradient, hessian = gram @ weights, gram.copy()
    gradient[massive] -= np.einsum("saak->k", relative)
    hessian[np.ix_(massive, massive)] += flat.T @ flat
    hessian[np.diag_indices_from(hessian)] *= 1 + 1e-12
    factor = cho_factor(hessian, check_finite=False)
    step = -cho_solve(factor, gradient)
    # Along the step the objective is known in closed form, so its best length is cheap.
    growth = np.linalg.eigvalsh(relative @ step[massive]).ravel()
    lengths = 2.0 ** np.arange(-12, 6, 0.5)
    lengths = lengths[lengths * growth.min() > -0.9]
    pull, curvature = step @ gram @ weights, step @ gram @ step
    change = (
        lengths * pull + lengths**2 * curvature / 2 - np.log1p(np.outer(lengths, growth)).sum(1)
    )
    length = lengths[change.argmin()] if len(lengths) else 0.0
    return length * step, factor, float(-gradient @ step)
