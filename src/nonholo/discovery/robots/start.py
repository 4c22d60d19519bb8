"""A robot's first fit, from the values in its file."""

from functools import partial

import numpy as np

from nonholo.components.recipe import Recipe
from nonholo.components.robots.assembly import assembled
from nonholo.components.statement import Statement
from nonholo.discovery.known_values import with_first_values, with_known_values
from nonholo.discovery.moves import improved
from nonholo.discovery.robots.conventions import require_conventions
from nonholo.discovery.term_moves import other_terms
from nonholo.errors import InputError
from nonholo.estimation.collocation import Collocation
from nonholo.estimation.force_balance import ForceBalance
from nonholo.estimation.hidden_paths import first_path, needs_first_path
from nonholo.estimation.objective import Objective
from nonholo.estimation.smoothing import Smoothed
from nonholo.estimation.solver import OwnTerms, Solver
from nonholo.watch import has_time

NEARLY_EXACT = 0.02  # of the acceleration. With less unexplained, the positions' noise matters


def first_recipe(statement: Statement) -> Recipe:
    (robot, values, _), names = assembled(statement.physics, statement.names), statement.names
    recipe = with_first_values(Recipe(names, (statement,))).with_component(robot, values)
    keys = [*values, *robot.offered(names, 1)]
    recipe = with_known_values(recipe, {robot.name_of(key, names): key for key in keys})
    for key in (x for x in recipe.fixed if recipe.values[x] < recipe.bounds(x)[0]):
        raise InputError(
            f"known has '{robot.name_of(key, names)}' at {recipe.values[key]:g}: expected zero or "
            "more. Give its size, without a sign."
        )
    for keys in (x.keys for x in recipe.joint_priors if not recipe.fixed.isdisjoint(x.keys)):
        if keys[0] in recipe.fixed:  # a link of another mass keeps its shape
            factor = recipe.values[keys[0]] / values[keys[0]]
            recipe = recipe.with_values(
                {x: factor * values[x] for x in keys if x not in recipe.fixed}
            )
    if not np.isfinite(recipe.prior_cost):
        raise InputError(
            "With the known values, a link's inertia is impossible. Correct them, or put them in "
            "the URDF and leave that link out of fit_links."
        )
    return recipe


def robot_start(smoothed: Smoothed, statement: Statement) -> Objective:
    """Fitted to the torques where every joint has one, and to the path if that is not enough."""
    recipe = first_recipe(statement)
    if needs_first_path(smoothed, recipe):
        spread = np.r_[np.ones(recipe.n), np.full(recipe.n, 0.1 / smoothed.measured.spacing)]
        return Collocation(smoothed, recipe, first_path(smoothed, recipe, 0 * spread, spread))
    driven = {place for _, place in statement.driven()}
    if recipe.m or len(driven) < recipe.n or statement.physics.rest == "network":
        return Collocation(smoothed, recipe)
    fitted = partial(balanced, Collocation(smoothed, Recipe(recipe.names)))
    if not (balance := fitted(recipe)).ok:
        return balance
    path, has_sensors = balance.followed, bool(statement.physics.sensors)
    if has_sensors or path.lasting_error <= 3 * NEARLY_EXACT:
        path = Solver(OwnTerms(recipe.n)).converged(path, 2, pruning=False)
    if path.lasting_error:
        require_conventions(balance, recipe, fitted)
    return path if has_sensors or path.lasting_error < NEARLY_EXACT else balance


def balanced(free: Collocation, recipe: Recipe) -> ForceBalance:
    """The file's values may be far off, so all terms join before any is judged."""
    offered = [key for key in recipe.offered(1) if key not in recipe.fixed]
    solver, fit = Solver(OwnTerms(recipe.n), most_terms=len(offered)), ForceBalance(free, recipe)
    for _ in range(3 if has_time() else 1):
        fit = fit.with_likely_noise().with_likely_memories()
        if (moved := solver.step(fit, offered).without(0)).ok:
            fit = moved
    fit = solver.converged(fit.with_likely_noise().with_likely_memories())
    return improved(fit, [other_terms(solver, lambda _: offered)], solver)
