"""The first fit of a body whose mechanics the user states."""

from dataclasses import replace

import numpy as np

from nonholo.components.body import Body
from nonholo.components.recipe import Recipe
from nonholo.components.statement import Statement
from nonholo.discovery.bodies.kinematics import Kinematics
from nonholo.discovery.hidden_start import hidden_start
from nonholo.discovery.stated_start import stated_start
from nonholo.estimation.collocation import Collocation
from nonholo.estimation.objective import Objective
from nonholo.estimation.smoothing import Smoothed


def stated_body(smoothed: Smoothed, statement: Statement) -> Objective:
    """With a rest to search, a `Body` without mechanics offers the terms."""
    names = statement.names
    recipe = Recipe(names, (statement,))
    if names.n_measured < recipe.n:
        fit: Objective = hidden_start(smoothed, recipe)
    else:
        fit = Collocation(smoothed, Recipe(names))
        if statement.physics.constraints:
            constraints = Recipe(names, (replace(statement, dynamics=False),))
            recipe = recipe.with_values(stated_start(fit, constraints).recipe.values)
        fit = stated_start(fit, recipe)
    if not (fit.ok and statement.physics.rest == "formula"):
        return fit
    rate = np.sqrt(np.mean(Kinematics.of(names, fit.states).omega ** 2))
    return fit.moved(fit.recipe.with_component(Body("", rate=float(f"{rate:.2g}"), rest=True)))
