"""The base parameters: the fewest combinations of a robot's parameters that give its motion."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from nonholo.components.recipe import Recipe
from nonholo.components.robots.joint_terms import LAWS
from nonholo.components.robots.robot import Combination, Robot
from nonholo.estimation.quantities import At, States, imbalance
from nonholo.estimation.residuals import Slip, admissible_velocities
from nonholo.estimation.solver import F

NEGLIGIBLE = 2e-3  # of a column: files round π/2, which must not make a parameter of its own


def with_base_parameters(fit: F) -> F:
    if (robot := fit.recipe.component(Robot)) is None:
        return fit
    other = copy(fit)
    other.recipe = fit.recipe.with_component(
        replace(robot, base_parameters=base_parameters(fit.recipe, robot))
    )
    return other


def base_parameters(recipe: Recipe, robot: Robot) -> tuple[tuple[str, Combination], ...]:
    """Each is named after its first parameter, from the root outward. Later ones group with it."""
    keys: list[Any] = [x for link, _ in robot.priors for x in reversed(robot.keys_of(link))]
    keys += sorted(
        (x for x in recipe.values if x[0] == "joint"), key=lambda x: (x[2:], [*LAWS].index(x[1]))
    )
    if not (keys := [key for key in keys if key not in recipe.fixed]):
        return ()
    # A rotor near the root acts just as some inertia of its link does, which then includes it.
    keys += [x for k in robot.joints if (x := ("joint", "rotor", k)) not in recipe.values]
    columns = _regressor(recipe, keys)
    sizes = np.linalg.norm(columns, axis=0)
    sizes[sizes < NEGLIGIBLE**2 * sizes.max()] = np.inf
    leading, spanned = [], np.zeros((0, len(columns)))
    for place, unit in enumerate((columns / sizes).T):
        if (size := np.linalg.norm(new := unit - spanned.T @ (spanned @ unit))) > NEGLIGIBLE:
            leading.append(place)
            spanned = np.r_[spanned, [new / size]]
    shares = np.linalg.lstsq((columns / sizes)[:, leading], columns / sizes)[0]
    found = []
    for first, row in zip(leading, shares, strict=True):
        if keys[first] not in recipe.values:
            continue
        members = [first, *(k for k in np.flatnonzero(np.abs(row) > 1e-7).tolist() if k != first)]
        combination = tuple(
            (keys[k], float(f"{row[k] * sizes[k] / sizes[first]:.9g}")) for k in members
        )
        found.append(
            (
                robot.name_of(keys[first], recipe.names) + ", grouped" * (len(members) > 1),
                combination,
            )
        )
    return tuple(found)


def _regressor(recipe: Recipe, keys: list[Any]) -> np.ndarray:
    """(·, keys): the forces along admissible velocities, in any motion at all."""
    random = np.random.default_rng(0)
    n = recipe.n
    count = 20 + 3 * len(keys) // (recipe.n - recipe.m)
    q, qdot, qddot = random.normal(0, [[[1.0]], [[3.0]], [[10.0]]], (3, count, n))
    states, unit = States(q, qdot, qddot, np.zeros((count, len(recipe.names.inputs)))), np.ones(n)
    states = Slip(recipe, states, unit).nearest
    if recipe.m:
        slip = Slip(recipe, states, unit)
        rate = np.einsum("smon,osn->sm", slip.slopes, np.array([states.qdot, qddot]))
        states = states._replace(qddot=qddot - np.einsum("smn,sm->sn", slip.normals, rate))
    columns = admissible_velocities(recipe, states, unit).mT @ At(recipe, states).by_parameters(
        imbalance, keys
    )
    return np.asarray(columns.reshape(-1, len(keys)))
