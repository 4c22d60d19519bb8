"""The terms that set the scales which no motion shows."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from nonholo.discovery.library import Library
from nonholo.estimation.columns import Columns
from nonholo.estimation.fit import Fit
from nonholo.estimation.gauge import has_free_scale
from nonholo.estimation.uncertainty import Scale
from nonholo.models.terms import Equations, Term


def scales_of(fit: Fit, library: Library) -> list[Scale]:
    """What a user has stated keeps the user's scale."""
    own = fit.equations
    constraints = [] if own.states("constraint") else _of_constraints(fit, library)
    free = has_free_scale(fit) and not own.states("lagrangian")
    return constraints + (mass_scales(own, library) if free else [])


def _of_constraints(fit: Fit, library: Library) -> list[Scale]:
    """Each is printed as solved for its unit term, which had best be alone with its velocity."""
    equations, (q, qdot, *_) = fit.equations, fit.states.thinned(500)
    shares = Columns(equations.terms, equations.m, q).constraint(qdot) * equations.coefficients
    sizes = dict(zip(equations.terms, np.sqrt((shares**2).sum(1).mean(0)), strict=True))
    scales: list[Scale] = []
    for number in range(equations.m):
        own = [x for x in equations.terms if (x.role, x.number) == ("constraint", number)]
        velocities = [x.monomials[0].velocities for x in own]
        taken = [x.unit.monomials[0].velocities for x in scales]
        least = 0.05 * max(sizes[x] for x in own)
        ranks = [
            (not v, velocities.count(v) > 1, v in taken, sizes[x] < least, library.complexity(x), v)
            for x, v in zip(own, velocities, strict=True)
        ]
        scales.append(Scale(own, own[ranks.index(min(ranks))], 1.0))
    return scales


def mass_scales(equations: Equations, library: Library) -> list[Scale]:
    """Parts that exert no force on each other have a scale each, and its plainest mass is one."""
    links, values = np.zeros((equations.n + equations.m,) * 2), equations.values()
    place: dict[Term, int] = {}
    for term in values:
        own = term.velocities
        if term.role == "constraint":
            links[equations.n + term.number, own] = 1
        else:
            own += [index for x in term.factors for index in x.coordinates]
            links[own[0], own], place[term] = 1, own[0]
    part = connected_components(links, directed=False)[1]
    scales: list[Scale] = []
    for label in sorted({part[place[term]] for term in place if term.is_mass}):
        terms = [term for term in place if part[place[term]] == label]
        unit = min(
            (term for term in terms if term.is_mass),
            key=lambda x: (
                x.origin,
                values[x] < 0,
                library.complexity(x),
                x.monomials[0].velocities,
            ),
        )
        scales.append(Scale(terms, unit, float(np.copysign(0.5, values[unit])), not scales))
    return scales
