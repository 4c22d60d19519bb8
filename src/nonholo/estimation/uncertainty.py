"""The coefficients' covariance, once the scales that no motion shows have been fixed."""

from dataclasses import replace

import numpy as np

from nonholo.estimation.fit import Fit
from nonholo.estimation.gauge import Gauge
from nonholo.models.terms import Equations, Term

PRIOR_SHARE = 0.05  # of a coefficient's variance: more than this comes from the prior alone


def normalised(fit: Fit, units: dict[Term, float]) -> tuple[Equations, np.ndarray, np.ndarray]:
    """The equations with each of `units` fixed at its value, by scaling its constraint or L.

    Also the covariance of all the coefficients, and which of them the data determine.
    """
    equations, terms = fit.equations, fit.equations.terms
    coefficients, change = equations.coefficients.copy(), np.eye(len(terms))
    owner = np.array([term.number if term.role == "constraint" else -1 for term in terms])
    for term, value in units.items():
        own, unit = owner == owner[place := terms.index(term)], equations.coefficients[place]
        change[own, place] -= coefficients[own] / unit
        change[own] *= value / unit
        coefficients[own] *= value / unit
        coefficients[place], change[place] = value, 0
    scaled = replace(equations, coefficients=coefficients, fixed=equations.fixed | {*units})
    if not (free := equations.free):
        return scaled, 0 * change, np.ones(len(terms), bool)
    hessian, gauge = fit.reduced(free).hessian, Gauge.of(fit, free)
    hessian = hessian + gauge.scales + gauge.changes  # a weak prior, for what the data leave open
    size = np.sqrt(np.diag(hessian)).clip(1e-300)
    inverse = np.linalg.inv(hessian / size / size[:, None] + 1e-15 * np.eye(len(size)))
    change = change[:, [terms.index(term) for term in free]]
    response = change / size @ inverse / size
    covariance = response @ change.T
    from_prior = ((response @ gauge.changes) * response).sum(1)
    return scaled, (covariance + covariance.T) / 2, from_prior <= PRIOR_SHARE * np.diag(covariance)
