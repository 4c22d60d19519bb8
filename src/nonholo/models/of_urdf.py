"""A robot's dynamics from its file alone, without any data."""

from dataclasses import replace

import numpy as np

from nonholo.components.component import Names
from nonholo.components.naming import variables_of
from nonholo.components.recipe import Recipe
from nonholo.components.robots.assembly import assembled, free_joints
from nonholo.components.statement import Statement, parsed_texts
from nonholo.equations.symbols import at_random
from nonholo.errors import InputError
from nonholo.models.formula import FormulaModel
from nonholo.models.layout import Layout
from nonholo.models.scales import Scales
from nonholo.settings import ModelSettings, PhysicsSettings


def robot_of(physics: PhysicsSettings) -> FormulaModel:
    """Each name in the forces that is neither a variable nor `known` is an input."""
    if not physics.urdf or physics.states or physics.sensors:
        raise InputError(
            "Mechanism takes the Physics of a urdf, without states and sensors. For any other, "
            "give it to fit with a recording."
        )
    joints, base = free_joints(physics), tuple(physics.base)
    words = [word for *_, text in parsed_texts(physics) for word in text.places]
    for word in sorted(({*physics.known} - {*words}) | ({*physics.hidden} - {*joints, *base})):
        raise InputError(
            f"Mechanism cannot use '{word}': expected known values of names in the formulas, and "
            "no coordinates but the joints. Put a link's or a joint's value into the URDF."
        )
    coordinates = (*base, *joints)
    angles = (*base[2:] * (len(base) == 3), *(x for x in joints if joints[x].kind == "revolute"))
    pose = [(0, 1, 2), (3, 4, 5, 6)] if len(base) == 7 else [(), ()]
    gravity = physics.gravity or Names.gravity
    taken = {
        *variables_of(Names(coordinates, position=pose[0], quaternion=pose[1])),
        *physics.known,
    }
    inputs = tuple(dict.fromkeys(word for word in words if word not in taken))
    layout = Layout(
        coordinates,
        angles,
        0,
        inputs,
        position=pose[0],
        quaternion=pose[1],
        gravity=gravity,
        is_stated=True,
    )
    robot, values, _ = assembled(physics, layout.names, fitted=False)
    recipe = Recipe(layout.names, (Statement.of(physics, layout.names), robot), values)
    is_regular = np.linalg.matrix_rank(at_random(recipe.equations.mass)) == recipe.n
    layout = replace(
        layout, n_constraints=recipe.m, recipe=recipe.plain(), regular_mass=bool(is_regular)
    )
    ones, rates, widest = np.ones(2 * recipe.n), np.ones(recipe.n), np.full(2 * recipe.n, np.inf)
    scales = Scales(0 * ones, ones, rates, rates, np.ones(len(inputs)), -widest, widest)
    return FormulaModel(
        layout, ModelSettings.model_construct(family="formula", friction=True), scales
    )
