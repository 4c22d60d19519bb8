"""A fitted robot, as users get it and as the findings describe it."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from nonholo.components.recipe import Recipe
from nonholo.components.robots.assembly import assembled
from nonholo.components.robots.inertia import about_the_centre
from nonholo.components.robots.robot import Robot
from nonholo.components.statement import Statement
from nonholo.estimation.estimate import Estimate
from nonholo.models.formula import FormulaModel


class LinkInertia(NamedTuple):
    """In the link's frame. The `inertia` is about the centre of mass."""

    mass: float
    centre_of_mass: np.ndarray
    inertia: np.ndarray


@dataclass(frozen=True)
class FittedRobot:
    """Motion shows only the `base_parameters`: each is a sum of named parameters with factors.

    The `links` have these values, and are otherwise as near to the file as they can be.
    """

    links: dict[str, LinkInertia]
    base_parameters: dict[str, dict[str, float]]

    @classmethod
    def of(cls, recipe: Recipe | None) -> Self | None:
        if not (recipe and (robot := recipe.component(Robot))):
            return None
        links = {
            x.name: LinkInertia(*about_the_centre(robot.inertia_of(x, recipe.values)))
            for x in robot.links
        }
        sums = {
            label: {robot.name_of(key, recipe.names): factor for key, factor in combination}
            for label, combination in robot.base_parameters
        }
        return cls(links, sums)


def before_the_fit(model: FormulaModel) -> FormulaModel | None:
    """The same robot with the inertias and the friction of its file."""
    recipe, statement = model.recipe, model.recipe.component(Statement)
    if not (statement and (robot := recipe.component(Robot))):
        return None
    values = {key: recipe.values[key] for key in statement.keys} | assembled(
        statement.physics, recipe.names
    ).values
    first = Recipe(recipe.names, (statement, replace(robot, base_parameters=())), values)
    return FormulaModel(replace(model.layout, recipe=first.plain()), model.settings, model.scales)


def robot_findings(recipe: Recipe | None, estimate: Estimate) -> list[str]:
    robot, statement = (recipe and recipe.component(x) for x in (Robot, Statement))
    if not (recipe and isinstance(robot, Robot) and isinstance(statement, Statement)):
        return []
    names, lines = recipe.names, []
    if mended := assembled(statement.physics, names).mended:
        lines.append(
            f"The URDF gives {', '.join(mended)} no inertia, or an impossible one. The fit starts "
            "from a possible one instead."
        )
    shared = dict.fromkeys(key[2:4] for key in recipe.values if key[0] == "joint" and key[3:])
    lines += [
        f"One motor turns {' and '.join(names.coordinates[k] for k in x)} together." for x in shared
    ]
    determined = estimate.determined[len(estimate.determined) - len(robot.base_parameters) :]
    lines.append(
        f"The data determine {sum(determined)} of the {len(determined)} base parameters. What they "
        "leave open stays near the URDF's values."
    )
    places, of_joints = {x.name: k for k, x in enumerate(robot.links)}, dict[int, list[bool]]()
    for (_, ((key, _), *_)), known in zip(robot.base_parameters, determined, strict=True):
        if key[0] == "link" and (place := robot.mover_of(places[key[1]])) >= 0:
            of_joints.setdefault(place, []).append(known)
    if weak := [names.coordinates[k] for k, each in of_joints.items() if np.mean(each) < 0.5]:
        lines.append(
            f"Warning: the motion excites {', '.join(weak)} too little to show most of the inertia "
            "that they carry. Move them faster, more widely, and out of step with the others."
        )
    return lines
