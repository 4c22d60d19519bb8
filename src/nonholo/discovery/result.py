"""A finished fit, in the shape in which it is stored: its recipe, and how sure that is."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nonholo.components.component import as_lists
from nonholo.components.recipe import Recipe
from nonholo.components.statement import Statement
from nonholo.components.terms import ORIGINS, ROLES, Term
from nonholo.discovery.identifiability import parameters_of
from nonholo.discovery.library import Library
from nonholo.discovery.scales import scales_of
from nonholo.discovery.term_moves import HOPELESS
from nonholo.equations.expressions import Key
from nonholo.estimation.collocation import Collocation
from nonholo.estimation.estimate import Estimate
from nonholo.estimation.objective import Objective
from nonholo.estimation.uncertainty import Scale, Uncertainty


def formula_estimated(fit: Objective, library: Library) -> tuple[Recipe, Estimate]:
    """With the terms in the order in which they are printed."""
    recipe, statement = fit.recipe, fit.recipe.component(Statement)
    terms = sorted(recipe.terms, key=lambda x: _place(x, library.complexity(x)))
    order = [*(statement.keys if statement else []), *terms, *recipe.values]
    return estimated(fit, [*dict.fromkeys(order)], scales_of(fit, library))


def estimated(
    fit: Objective, order: Sequence[Key], scales: Sequence[Scale] = ()
) -> tuple[Recipe, Estimate]:
    """With the parameters in this `order`, in which any stated ones come first."""
    uncertainty, statement = Uncertainty(fit, scales), fit.recipe.component(Statement)
    recipe = replace(
        uncertainty.recipe, values={key: uncertainty.recipe.values[key] for key in order}
    )
    slopes = uncertainty.jacobian(listed := [key for key in order if recipe.label(key) is not None])
    of_scale = dict(zip(uncertainty.unknowns.stated, uncertainty.of_scale, strict=True))
    root = np.c_[uncertainty.root(slopes), [of_scale.get(key, 0.0) for key in listed]]
    determined, parameters = uncertainty.determined(slopes), None
    for scale in (x for x in scales if not x.determined):
        determined[listed.index(scale.unit)] = False
    if statement is not None:
        parameters, determined[: len(statement.keys)] = parameters_of(fit, uncertainty, statement)
        determined &= fit.unexplained <= HOPELESS
    rows = zip(order, uncertainty.root(uncertainty.jacobian(order)), strict=True)
    return recipe, Estimate(
        fit.noise.tolist(),
        (root @ root.T).tolist(),
        determined.tolist(),
        float(fit.unexplained) if recipe.has_dynamics else None,
        fit.path_noise() if isinstance(fit, Collocation) else None,
        parameters=parameters,
        root=[(as_lists(key), row.tolist()) for key, row in rows if row.any()],
        widening=uncertainty.widening(slopes[determined]) if uncertainty.correlated else None,
    )


def _place(term: Term, complexity: float) -> tuple[object, ...]:
    """L first, and its kinetic energy before the potential."""
    velocities = term.monomials[0].velocities
    kind = ROLES.index(term.role), term.number, ORIGINS.index(term.origin)
    return *kind, -len(velocities), complexity, velocities, term
