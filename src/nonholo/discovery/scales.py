"""The terms that set the scales which no motion shows."""

import numpy as np

from nonholo.components.recipe import Recipe
from nonholo.components.statement import Statement
from nonholo.discovery.library import Library
from nonholo.estimation import quantities
from nonholo.estimation.gauge import free_parts, has_free_scale, is_stated
from nonholo.estimation.objective import Objective
from nonholo.estimation.quantities import At
from nonholo.estimation.uncertainty import Scale


def scales_of(fit: Objective, library: Library) -> list[Scale]:
    """What a user has stated keeps the user's scale."""
    recipe = fit.recipe
    found = recipe.terms and not is_stated(recipe, constraints=True)
    return (_of_constraints(fit, library) if found else []) + (
        mass_scales(recipe, library) if has_free_scale(fit) else []
    )


def _of_constraints(fit: Objective, library: Library) -> list[Scale]:
    """Each is printed as solved for its unit term, which had best be alone with its velocity."""
    recipe, keys = fit.recipe, [*fit.recipe.terms]
    shares = At(recipe, fit.states.thinned(500)).by_parameters(quantities.constraints, keys)
    sizes = dict(
        zip(keys, np.sqrt(((shares * [*recipe.terms.values()]) ** 2).sum(1).mean(0)), strict=True)
    )
    scales: list[Scale] = []
    for number in range(recipe.m):
        terms = [x for x in recipe.terms if (x.role, x.number) == ("constraint", number)]
        velocities = [x.monomials[0].velocities for x in terms]
        taken = [x.unit.monomials[0].velocities for x in scales]
        least = 0.05 * max(sizes[x] for x in terms)
        ranks = [
            (not v, velocities.count(v) > 1, v in taken, sizes[x] < least, library.complexity(x), v)
            for x, v in zip(terms, velocities, strict=True)
        ]
        scales.append(Scale(terms, terms[ranks.index(min(ranks))], 1.0))
    return scales


def mass_scales(recipe: Recipe, library: Library) -> list[Scale]:
    """Parts that exert no force on each other have a scale each, and its plainest mass is one."""
    values, statement, scales = recipe.terms, recipe.component(Statement), list[Scale]()
    for terms in (part for part in free_parts(recipe) if any(x.is_mass for x in part)):
        unit = min(
            (term for term in terms if term.is_mass),
            key=lambda x: (
                x.origin,
                values[x] < 0,
                library.complexity(x),
                x.monomials[0].velocities,
            ),
        )
        is_first = not (scales or (statement and statement.moved()))
        scales.append(Scale(terms, unit, float(np.copysign(0.5, values[unit])), is_first))
    return scales
