"""Whether a log counts each joint as the URDF does: in its direction, and from its zero."""

import math
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace
from typing import NamedTuple

from nonholo.components.recipe import Recipe
from nonholo.components.robots.robot import Robot
from nonholo.components.statement import Statement
from nonholo.discovery.term_moves import HOPELESS
from nonholo.errors import InputError
from nonholo.estimation.force_balance import ForceBalance
from nonholo.estimation.solver import PENALTY, OwnTerms, Solver
from nonholo.watch import has_time


class Convention(NamedTuple):
    """What turns a joint's log into the URDF's terms: two signs, and then degrees to add."""

    position: int = 1
    torque: int = 1
    zero: int = 0

    def remedy(self, joint: str) -> str:
        negated = " and ".join(f"the {x}" for x in ("position", "torque") if getattr(self, x) < 0)
        steps = [f"negate {negated} of '{joint}'"] if negated else []
        if self.zero:
            steps.append(f"add {self.zero}° to '{joint}'")
        return ", then ".join(steps)


def require_conventions(
    fit: ForceBalance, first: Recipe, fitted: Callable[[Recipe], ForceBalance]
) -> None:
    """Refuses a log that clearly fits better in other conventions. `fit` is `fitted(first)`."""
    best, conventions = fit, [Convention()] * first.n
    for _ in range(2 * first.n):
        winner, most = None, PENALTY
        for joint, change in _changes(best, conventions):
            if not has_time():  # a fit that is cut short says nothing against the log
                return
            changed = [*conventions[:joint], change, *conventions[joint + 1 :]]
            rival = fitted(_in_conventions(first, changed))
            if (gain := _gain(best, rival)) > most:
                winner, most = (rival, changed), gain
        if winner is None:
            break
        best, conventions = winner
    remedies = [*filter(None, map(Convention.remedy, conventions, first.names.coordinates))]
    if remedies and best.unexplained < HOPELESS:  # or it is only the lesser of two wrong models
        raise InputError(
            "The log does not count its joints as the URDF does: expected each position and "
            "torque along its joint's axis, and from its zero. The fit misses "
            f"{fit.unexplained:.1%} of the torques, and {best.unexplained:.1%} if you "
            f"{'; '.join(remedies)}. Do that, or correct the joint's axis or origin in the URDF. "
            "If both are right, check the order of the columns, their units and any known values."
        )


def _changes(fit: ForceBalance, conventions: list[Convention]) -> Iterator[tuple[int, Convention]]:
    """Each costs a fit. A reversed joint may show anywhere, but the rest show near their joint."""
    robot, worst = fit.recipe.component(Robot), int(fit.deviations.argmax())
    assert robot is not None
    for joint, link in robot.joints.items():
        position, torque, zero = conventions[joint]
        yield joint, Convention(-position, -torque, zero)
        if joint == worst:
            yield joint, Convention(-position, torque, zero)
            yield joint, Convention(position, -torque, zero)
        if link.kind == "revolute" and joint in (worst, robot.mover_of(robot.joints[worst].parent)):
            for other in {-90, 0, 90, 180} - {zero}:
                yield joint, Convention(position, torque, other)


def _gain(fit: ForceBalance, rival: ForceBalance) -> float:
    """Scores compare only where they count the same number of independent misses."""
    rival = copy(rival)
    rival.memories = fit.memories
    return Solver(OwnTerms(fit.recipe.n)).gain(fit, rival)


def _in_conventions(recipe: Recipe, conventions: list[Convention]) -> Recipe:
    robot, statement = recipe.component(Robot), recipe.component(Statement)
    assert robot is not None and statement is not None
    links, parts = [*robot.links], [*statement.written]
    for k, (link, joint) in enumerate(zip(robot.links, robot.places, strict=True)):
        if joint >= 0:
            sign, _, zero = conventions[joint]
            offset = link.offset + link.gain * math.radians(zero)
            links[k] = link._replace(gain=sign * link.gain, offset=offset)
    for k, part in enumerate(statement.written):
        if part.target == "force":  # which acts along the logged position
            sign = conventions[part.number].position * conventions[part.number].torque
            parts[k] = part._replace(expression=sign * part.expression)
    recipe = recipe.with_component(replace(robot, links=tuple(links)))
    return recipe.with_component(replace(statement, written=tuple(parts)))
