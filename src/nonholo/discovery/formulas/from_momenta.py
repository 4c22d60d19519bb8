"""Candidates for H or L from samples with momenta, whose equations are linear in either."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import torch

from nonholo.data.samples import Samples, thinned
from nonholo.discovery.formulas import sparse
from nonholo.discovery.formulas.energy_terms import (
    MOST_TERMS,
    SEARCH_ROWS,
    WORST_ERROR,
    across_constraints,
    energy_terms,
    gradient,
    nested_libraries,
)
from nonholo.discovery.formulas.terms import Factor, Formula, Product
from nonholo.mechanics.geometry import relative_error
from nonholo.models.families import LearnedModel


def candidates(model: LearnedModel, factors: Sequence[Factor], train: Samples) -> Iterator[Formula]:
    """The inverse of a plain mass matrix is seldom plain, so L may be short where H is not."""
    n = len(model.coordinates)
    for subject, kind in (("H", "p"), ("L", "qdot")):
        equations, library = partial(_equations, model, subject), energy_terms(factors, kind, n)
        small = sparse.compress(np.c_[equations(library, thinned(train, SEARCH_ROWS // (2 * n)))])
        for subset in nested_libraries(library):
            chosen, _ = sparse.select(small[:, subset], small[:, -1], MOST_TERMS, WORST_ERROR)
            if 0 < len(chosen) <= MOST_TERMS:
                products = tuple(library[subset[index]] for index in chosen)
                coefficients = tuple(sparse.least_squares(*equations(products, train)).tolist())
                yield Formula(subject, None, (), products, coefficients, np.nan)


def error(model: LearnedModel, formula: Formula | None, samples: Samples) -> float:
    """Of the formula, or else of the model itself."""
    if formula is not None:
        design, target = _equations(model, formula.subject, formula.products, samples)
        return float(
            np.linalg.norm(design @ formula.coefficients - target) / np.linalg.norm(target)
        )
    unit = torch.cat([model.scaling.velocity, model.scaling.force])
    rates = torch.cat(model.vector_field(samples.q, samples.motion), 1).detach()
    return relative_error(rates / unit, torch.cat([samples.qdot, samples.motion_rate], 1) / unit)


def _equations(
    model: LearnedModel, subject: str, products: Sequence[Product], samples: Samples
) -> tuple[np.ndarray, np.ndarray]:
    """q̇ = ∂H/∂p and ṗ = −∂H/∂q, or p = ∂L/∂q̇ and ṗ = ∂L/∂q, across the rows and scaled."""
    scaling, q = model.scaling, samples.q.numpy()
    motion, image, unit, sign = samples.motion, samples.qdot, scaling.velocity, -1
    if subject == "L":
        motion, image, unit, sign = image, motion, scaling.spread[scaling.n :], 1
    across = across_constraints(model, samples.q, scaling.force)
    by_motion, by_q = (gradient(products, q, motion.numpy(), x) for x in (True, False))
    design = np.concatenate([by_motion / unit.numpy()[:, None], sign * across @ by_q], 1)
    forces = (across @ samples.motion_rate.numpy()[..., None])[..., 0]
    return design.reshape(-1, len(products)), np.c_[(image / unit).numpy(), forces].ravel()
