"""A finished fit, in the shape in which it is stored: its recipe, and how sure that is."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from nonholo.components.component import as_lists
from nonholo.components.recipe import Recipe
from nonholo.components.statement import Statement
from nonholo.components.terms import ORIGINS, ROLES, Term
from nonholo.discovery.doubts import Doubts
from nonholo.discovery.identifiability import parameters_of
from nonholo.discovery.library import Library
from nonholo.discovery.robots.base_parameters import with_base_parameters
from nonholo.discovery.scales import scales_of
from nonholo.discovery.term_moves import HOPELESS
from nonholo.equations.expressions import Key
from nonholo.estimation.collocation import Collocation
from nonholo.estimation.estimate import Absent, Estimate
from nonholo.estimation.objective import Objective
from nonholo.estimation.predictability import is_predictable
from nonholo.estimation.uncertainty import Scale, Uncertainty
from nonholo.watch import was_cut_short

OPEN = 0.03  # of a coefficient: the error at which its rivals leave it open


def formula_estimated(
    fit: Objective, library: Library, doubts: Doubts | None = None
) -> tuple[Recipe, Estimate]:
    """With the terms in the order in which they are printed."""
    fit = with_base_parameters(fit)
    recipe, statement = fit.recipe, fit.recipe.component(Statement)
    terms = sorted(recipe.terms, key=lambda x: _place(x, library.complexity(x)))
    order = [*(statement.keys if statement else []), *terms, *recipe.values]
    order, scales = [*dict.fromkeys(order)], scales_of(fit, library)
    recipe, estimate = estimated(fit, order, scales)
    if isinstance(fit, Collocation) and estimate.unexplained and not was_cut_short():
        estimate = replace(estimate, predictable=is_predictable(fit))
    if doubts is None:
        return recipe, estimate
    if rivals := {x: prior for x, prior in doubts.rivals.items() if x not in recipe.values}:
        estimate = _widened(recipe, estimate, estimated(fit, order, scales, rivals)[1])
    labels = [x.label(recipe.spellings) for x in rivals]
    inputs = [doubts.bounds.get(number) for number in range(len(recipe.names.inputs))]
    absent = Absent(labels, doubts.of_inputs, doubts.bounds.get("friction"), inputs)
    return recipe, replace(estimate, absent=absent)


def _widened(recipe: Recipe, alone: Estimate, with_rivals: Estimate) -> Estimate:
    """A coefficient is not determined where its rivals could take over much of its work."""
    values = np.array([x for key, x in recipe.values.items() if recipe.label(key) is not None])
    before, after = (np.sqrt(np.diag(x.covariance)) for x in (alone, with_rivals))
    concerned = (after > 3 * before) & (after > OPEN * np.abs(values))
    return replace(with_rivals, determined=(alone.determined & ~concerned).tolist())


def estimated(
    fit: Objective,
    order: Sequence[Key],
    scales: Sequence[Scale] = (),
    rivals: Mapping[Term, float] | None = None,
) -> tuple[Recipe, Estimate]:
    """With the parameters in this `order`, in which any stated ones come first."""
    uncertainty = Uncertainty(fit, scales, rivals=rivals)
    statement = fit.recipe.component(Statement)
    recipe = replace(
        uncertainty.recipe, values={key: uncertainty.recipe.values[key] for key in order}
    )
    slopes = uncertainty.jacobian(listed := [key for key in order if recipe.label(key) is not None])
    if derived := recipe.derived():
        slopes, listed = np.r_[slopes, uncertainty.of_derived()], [*listed, *derived]
    of_scale = dict(zip(uncertainty.unknowns.stated, uncertainty.of_scale, strict=True))
    root = np.c_[uncertainty.root(slopes), [of_scale.get(key, 0.0) for key in listed]]
    determined, parameters = uncertainty.determined(slopes), None
    for scale in (x for x in scales if not x.determined):
        determined[listed.index(scale.unit)] = False
    if statement is not None:
        parameters, determined[: len(statement.keys)] = parameters_of(fit, uncertainty, statement)
    if fit.lasting_error > HOPELESS and not recipe.equations.speeds:
        # The constraints are found without the dynamics.
        determined &= [isinstance(x, Term) and x.role == "constraint" for x in listed]
    uncertain = [*order, *uncertainty.rivals]
    rows = zip(uncertain, uncertainty.root(uncertainty.jacobian(uncertain)), strict=True)
    return recipe, Estimate(
        fit.sample_noise.tolist(),
        (root @ root.T).tolist(),
        determined.tolist(),
        float(fit.lasting_error) if recipe.has_dynamics else None,
        fit.path_noise(),
        parameters=parameters,
        derived=derived,
        root=[(as_lists(key), row.tolist()) for key, row in rows if row.any()],
        widening=uncertainty.widening(slopes[determined]) if uncertainty.correlated else None,
    )


def _place(term: Term, complexity: float) -> tuple[object, ...]:
    """L first, and its kinetic energy before the potential."""
    velocities = term.monomials[0].velocities
    kind = ROLES.index(term.role), term.number, ORIGINS.index(term.origin)
    return *kind, -len(velocities), complexity, velocities, term
