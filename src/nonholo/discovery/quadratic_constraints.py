"""Constraints that are quadratic in the velocities, and how they differ from an energy.

They are sought only in the velocities that the linear ones allow, where a square or a multiple of
one of those has no size. And they count only if they hold to within the noise in every run.
"""

import numpy as np

from nonholo.components.recipe import Recipe
from nonholo.components.statement import Statement
from nonholo.components.terms import constraint_entries
from nonholo.data.samples import evenly
from nonholo.discovery.constraint_search import ConstraintSearch
from nonholo.discovery.constraints import (
    MOST_SLIP,
    Constraints,
    Evidence,
    exact_count,
    memorises,
    with_constraint,
)
from nonholo.discovery.increments import Increments
from nonholo.discovery.library import MOST_TERMS, Library
from nonholo.discovery.scales import mass_scales
from nonholo.equations import outputs
from nonholo.equations.equations import Equations
from nonholo.equations.symbols import SX
from nonholo.estimation import quantities
from nonholo.estimation.objective import Objective
from nonholo.estimation.quantities import At
from nonholo.estimation.residuals import Slip
from nonholo.estimation.solver import Solver

STATES = 600
SAME_ENERGY = 2e-3  # as a slip: what the estimates of equal energies may differ by


def with_quadratic(
    linear: Constraints, library: Library, solver: Solver, most: int
) -> Constraints | None:
    """After the linear ones that are exact, since one that slips may only stand in for these."""
    for count in dict.fromkeys([exact_count(linear.evidence), linear.count]):
        found = Constraints(linear.evidence[:count], linear.fits[: count + 1])
        while len(found.evidence) < most and _extended(found, library, solver):
            pass
        if len(found.evidence) > count:
            return found
    return None


def _extended(found: Constraints, library: Library, solver: Solver) -> bool:
    fit = found.fits[-1]
    states, n = fit.states.thinned(STATES), fit.recipe.n
    most = MOST_TERMS // 2 // len(constraint_entries(n, nonlinear=True))
    products = library.constraint_functions()[:most] or [()]
    increments = Increments.quadratic(states, evenly(fit.episode, STATES), products)
    candidates = ConstraintSearch(increments, products, library)
    speed = candidates.speed[:n]
    for normal in Slip(fit.recipe, states, speed).normals.swapaxes(0, 1):
        candidates.accept(normal * speed)
    best = candidates.candidate(library.affine)
    plausible = best.score < 0 and best.held_out <= MOST_SLIP and not memorises(best)
    if not (plausible and any(x.is_nonlinear for x in best.values)):
        return False
    longer = with_constraint(fit, best, library, solver, loose=False)
    if not longer.ok or longer.slips[-1] or not longer.recipe.equations.nonlinear:
        return False
    found.evidence.append(Evidence(best.slip, best.held_out, "holds"))
    found.fits.append(longer)
    return True


def may_be_an_energy(recipe: Recipe, number: int) -> bool:
    """Whether a constraint is quadratic, and has a level: a term without velocities."""
    terms = [x for x in recipe.terms if (x.role, x.number) == ("constraint", number)]
    return any(x.is_nonlinear for x in terms) and not all(x.velocities for x in terms)


def _energy(equations: Equations) -> SX:
    return outputs.energy(equations, None)


def shared_energy(fit: Objective, library: Library) -> Evidence | None:
    """Where all the motion has one energy, a constraint that only held it there would not show.

    Parts that exert no force on each other have a scale each, so any positive sum may be it.
    """
    recipe, at = fit.recipe, At(fit.recipe, fit.states.thinned(STATES))
    if (
        recipe.m > recipe.n - 2
        or not recipe.equations.forces.is_zero()
        or recipe.component(Statement)
    ):
        return None
    scaled = []
    for part in mass_scales(recipe, library):
        weights = np.array([recipe.values[x] for x in part.terms])
        energy, momentum = (
            at.by_parameters(x, part.terms) @ weights for x in (_energy, quantities.momentum)
        )
        scaled.append(energy[:, 0] / np.sqrt(((momentum * fit.speed) ** 2).sum(1).mean()))
    variances, sums = np.linalg.eigh(np.atleast_2d(np.cov(scaled)))
    slip, positive = float(np.sqrt(abs(variances[0]))), abs(np.sign(sums[:, 0]).sum()) == len(sums)
    return Evidence(slip, slip, "energy") if positive and slip < SAME_ENERGY else None
