"""Formulas for the constraints, each solved for one velocity."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from nonholo.data.samples import Samples, thinned
from nonholo.discovery.formulas import sparse
from nonholo.discovery.formulas.terms import (
    EXACT,
    Factor,
    Formula,
    Product,
    evaluate,
    monomials,
    with_best_factors,
)
from nonholo.mechanics.geometry import root_mean_square
from nonholo.models.families import LearnedModel

MOST_TERMS = 8
MOST_COLUMNS = 1200
SEARCH_SAMPLES = 2500


def constraint_formulas(
    model: LearnedModel, train: Samples, validation: Samples, test: Samples
) -> list[Formula]:
    """Up to m. None uses a velocity that an earlier one solved for, so they are independent."""
    if model.constraint_network is None:
        return []
    search = partial(_search, model, train, validation)
    used = model.constraint_network.features.used.tolist()
    found = with_best_factors(
        search, model.n_constraints, train.q.numpy(), model.layout.is_angle, used
    )
    return [_refitted(x.solved or 0, x.divisor, x.products, train, test) for x in found]


def _search(
    model: LearnedModel, train: Samples, validation: Samples, factors: list[Factor]
) -> list[Formula]:
    assert model.constraint_network is not None
    n, rows = len(model.coordinates), model.constraint_network
    motions: list[Product] = [(("qdot", index),) for index in range(n)] + [()] * bool(rows.affine)
    degree = 3 if len(factors) <= 3 else 2
    while degree and len(monomials(factors, degree)) * len(motions) > MOST_COLUMNS:
        degree -= 1
    products = [part + motion for part in monomials(factors, degree) for motion in motions]
    few = thinned(train, SEARCH_SAMPLES)
    design = sparse.compress(evaluate(products, few.q.numpy(), few.qdot.numpy()))
    slips = [model.slips(x.q, x.qdot) for x in (few, validation)]
    # The formula may miss by a little more than the networks do, on either set.
    allowed, allowed_held_out = (max(4 * root_mean_square(slip), 3e-4) for slip in slips)
    limit = min(3 * allowed, 0.2)

    def candidates(solved: list[int], divisors: list[Product]) -> Iterator[Formula]:
        for index in sorted(set(range(n)) - set(solved)):
            gone = {("qdot", each) for each in (*solved, index)}
            free = [k for k, product in enumerate(products) if gone.isdisjoint(product)]
            for divisor in divisors:
                target = design[:, products.index((*divisor, ("qdot", index)))]
                chosen, error = sparse.select(design[:, free], target, MOST_TERMS, limit)
                if len(chosen) <= MOST_TERMS and error <= limit:
                    own = tuple(products[free[k]] for k in chosen)
                    yield _refitted(index, divisor, own, train, validation)

    def best(solved: list[int], divisors: list[Product]) -> Formula | None:
        worst = 3 * max(allowed, allowed_held_out)
        found = [x for x in candidates(solved, divisors) if x.error <= worst]
        least = max(min((formula.error for formula in found), default=0.0), EXACT)
        return min(found, key=lambda x: (x.error > 3 * least, len(x.products)), default=None)

    formulas: list[Formula] = []
    one, *divisors = monomials(factors, min(degree, 1))
    while len(formulas) < model.n_constraints:
        solved = [formula.solved for formula in formulas if formula.solved is not None]
        formula = best(solved, [one])
        # A divisor only where 1 will not do, or gives a mere series for the quotient.
        if formula is None or (formula.error > EXACT and _has_powers(formula)):
            quotient = best(solved, divisors)
            if quotient and not (formula and len(formula.products) <= len(quotient.products)):
                formula = quotient
        if formula is None:
            break
        formulas.append(formula)
    return formulas


def _has_powers(formula: Formula) -> bool:
    return any(len(product) > 2 for product in formula.products)


def _refitted(
    index: int, divisor: Product, products: tuple[Product, ...], train: Samples, test: Samples
) -> Formula:
    everything = [*products, (*divisor, ("qdot", index))]
    fitted, held_out = (evaluate(everything, x.q.numpy(), x.qdot.numpy()) for x in (train, test))
    coefficients = sparse.least_squares(fitted[:, :-1], fitted[:, -1])
    miss = np.linalg.norm(held_out[:, :-1] @ coefficients - held_out[:, -1])
    error = float(miss / (np.linalg.norm(held_out[:, -1]) or 1.0))
    return Formula("qdot", index, divisor, products, tuple(coefficients.tolist()), error)
