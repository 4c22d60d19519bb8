"""The terms that a formula for H or L may have, and their part in the equations of motion."""

from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np
import torch

from nonholo.discovery.formulas.terms import OF_MOTION, Factor, Product, monomials, slope
from nonholo.mechanics.geometry import normalised
from nonholo.models.families import LearnedModel

MOST_TERMS = 14
MOST_COLUMNS = 700
SEARCH_ROWS = 4000
WORST_ERROR = 0.25


def energy_terms(factors: Sequence[Factor], kind: str, n: int) -> list[Product]:
    """Potential terms, and kinetic ones that are quadratic in the motion."""
    pairs = list(combinations_with_replacement([(kind, index) for index in range(n)], 2))
    degree = next(d for d in (2, 1, 0) if len(monomials(factors, d)) * len(pairs) <= MOST_COLUMNS)
    potential = monomials(factors, 4 if len(factors) <= 4 else 2)[1:]
    return potential + [part + pair for part in monomials(factors, degree) for pair in pairs]


def nested_libraries(library: list[Product], mixed: bool = True) -> list[list[int]]:
    """Ever larger parts of the library. On a narrow range a polynomial can mimic a cosine, so the
    plainest terms get their chance first. Without `mixed`, no two different motions meet."""

    def fits(product: Product, kinetic: int, potential: int) -> bool:
        if product[-1][0] not in OF_MOTION:
            return len(product) <= potential
        return len(product) - 2 <= kinetic and (mixed or product[-1] == product[-2])

    degrees = [(0, 1), (0, 2), (2, 1), (2, 2), (2, 4)]
    subsets = (tuple(k for k, x in enumerate(library) if fits(x, *each)) for each in degrees)
    return [list(subset) for subset in dict.fromkeys(subsets)]


def across_constraints(model: LearnedModel, q: torch.Tensor, unit: torch.Tensor) -> np.ndarray:
    """(samples, n, n): measures a force in `unit`, and removes what a constraint could supply."""
    A, b = model.constraints(q)
    normals, _ = normalised(A / unit, b)
    return ((torch.eye(len(unit)) - normals.mT @ normals) / unit).numpy()


def gradient(
    products: Sequence[Product], q: np.ndarray, x: np.ndarray, of_motion: bool
) -> np.ndarray:
    """(samples, n, products)"""
    steps = [(0, step) if of_motion else (step, 0) for step in np.eye(q.shape[1])]
    return np.stack([slope(products, q, x, *step) for step in steps], 1)
