"""The coefficients' covariance, once the scales that no motion shows have been fixed."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nonholo.estimation.fit import Fit
from nonholo.estimation.gauge import Gauge
from nonholo.models.terms import Equations, Term

PRIOR_SHARE = 0.05  # of a coefficient's variance: more than this comes from the prior alone


class Scale(NamedTuple):
    """`terms` may be scaled together, so that `unit` has this `value`.

    A second scale of L is no mere convention: its ratio to the first is not `determined`.
    """

    terms: list[Term]
    unit: Term
    value: float
    determined: bool = True


def normalised(fit: Fit, scales: list[Scale]) -> tuple[Equations, np.ndarray, np.ndarray]:
    """The equations in these scales, their covariance, and which coefficients are determined."""
    equations, terms = fit.equations, fit.equations.terms
    coefficients, change = equations.coefficients.copy(), np.eye(len(terms))
    determined = np.ones(len(terms), bool)
    for scale in scales:
        own, place = [*map(terms.index, scale.terms)], terms.index(scale.unit)
        factor = scale.value / coefficients[place]
        change[own, place] -= coefficients[own] / coefficients[place]
        change[own] *= factor
        coefficients[own] *= factor
        coefficients[place], change[place], determined[place] = scale.value, 0, scale.determined
    fixed = equations.fixed | {scale.unit for scale in scales}
    scaled = replace(equations, coefficients=coefficients, fixed=fixed)
    if not (free := equations.free):
        return scaled, 0 * change, determined
    hessian, gauge = fit.reduced(free).hessian, Gauge.of(fit, free)
    hessian = hessian + gauge.scales + gauge.changes  # a weak prior, for what the data leave open
    size = np.sqrt(np.diag(hessian)).clip(1e-300)
    inverse = np.linalg.inv(hessian / size / size[:, None] + 1e-15 * np.eye(len(size)))
    change = change[:, [terms.index(term) for term in free]]
    response = change / size @ inverse / size
    covariance = response @ change.T
    from_prior = ((response @ gauge.changes) * response).sum(1)
    determined &= from_prior <= PRIOR_SHARE * np.diag(covariance)
    return scaled, (covariance + covariance.T) / 2, determined
