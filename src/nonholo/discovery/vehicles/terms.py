"""The terms that a vehicle's equations may have, and those of the textbook's two models."""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from nonholo.components.component import Names, Values
from nonholo.components.recipe import Recipe
from nonholo.components.vehicle import SIDE, SPEED, TURN, Vehicle
from nonholo.equations.expressions import Key

CREEP = 0.05  # of the usual speed: dry friction sets in over this range
MOST_TERMS = 120  # of each sum
# Tyres slip as the side acceleration, which is the speed times the turn rate, so this vanishes at
# a crawl. Each has its degree.
SLIPS = {"w0**2*w1": 2, "w0*w1": 3, "w0*w1*abs(w0)": 3, "w0**2*w1*abs(w0*w1)": 3}
SLIPS |= {"w0**4*w1**3": 4, "w1*abs(w1)": 3, "w0*abs(w0)": 3}


def term(total: int, text: str, sign: int = 0) -> Key:
    return "vehicle term", total, text, sign


class VehicleTerms:
    """The optional parameters, as the solver asks for them.

    Each term in a command has the sign of that command's `effects`, which are the coefficients of
    the textbook's model, and each drag opposes the motion. So beyond the data, more of a command
    never has less effect, and no speed runs away.
    """

    def __init__(self, vehicle: Vehicle, names: Names, effects: Values | None = None) -> None:
        self.effects = effects or {}
        self.vehicle, self.names, self.positions = (
            vehicle,
            names,
            np.zeros((0, len(names.coordinates))),
        )
        self.inputs = [f"u{k}" for k in range(len(names.inputs))]

    def in_use(self, recipe: Recipe) -> list[Key]:
        return [key for key in recipe.values if key in self.degrees]

    def complexities(self, keys: Sequence[Key], recipe: Recipe) -> np.ndarray:
        """A term must remove about 1 % of the forecasts' squared misses for each degree."""
        return np.array([3.0 * (max(self.degrees[key], 1) - 2) for key in keys])

    def assumptions(self, recipe: Recipe) -> float:
        return 13.0 * sum(("limit", k) in recipe.values for k in range(len(self.inputs)))

    def _dry(self, k: int) -> str:
        return f"tanh(w{k}/{CREEP * self.vehicle.usual[k]:.2g})"

    @cached_property
    def rolling(self) -> list[Key]:
        """For trailers and wheels: linear in the speed and the turn rate, so constraints."""
        angles = [
            f"q{index}"
            for index in self.vehicle.followers(self.names)
            if self.names.is_angle[index]
        ]
        bends = [f"{a} - {b}" for a, b in combinations([f"q{self.vehicle.pose[2]}", *angles], 2)]
        functions = ["", *(f"*{f}({x})" for x in bends + angles for f in ("sin", "cos"))][
            : MOST_TERMS // 2
        ]
        sums = range(SIDE + 1, len(self.names.coordinates))
        return [term(k, rate + x) for k in sums for x in functions for rate in ("w0", "w1")]

    def textbooks(self) -> dict[str, list[Key]]:
        """A unicycle's commands set its speed and turn rate. A bicycle has a motor with dry,
        quadratic and cornering drag, and steering with an offset and understeer."""
        models = {"unicycle": [term(k, x) for k in (SPEED, TURN) for x in self.inputs]}
        for steering in self.inputs:
            drags = [self._dry(SPEED), "w0*abs(w0)", f"{steering}**2*w0"]
            models[f"bicycle {steering}"] = [
                *(term(SPEED, x) for x in self.inputs if x != steering),
                *(term(SPEED, x, -1) for x in drags),
                *(term(TURN, f"{steering}*w0"), term(TURN, "w0"), term(TURN, "w0**2*w1", -1)),
            ]
        return models

    def _of_command(self, total: int, number: int, along: str = "") -> dict[Key, int]:
        """Rising functions of a command, times the speed if it acts `along` that."""
        u, usual = self.inputs[number], self.vehicle.usual[SIDE + number]
        if not (sign := int(np.sign(self.effects.get(term(total, u + along), 0)))):
            return {term(total, u): 1}
        shapes = {f"{u}*abs({u})": 2, f"{u}**3": 3, f"tanh({u}/{usual:.2g})": 3, f"max({u}, 0)": 2}
        shapes |= {f"min({u}, 0)": 2, f"{u}/(1 + abs(w0)/{self.vehicle.usual[SPEED]:.2g})": 2}
        others = ["w0", *(x for x in self.inputs if x != u)] if total == TURN else []
        shapes |= {f"{u}*abs({x})": 2 for x in others}
        found = {term(total, x + along, sign): degree for x, degree in shapes.items()}
        if along:  # the wheels may pull the nose round, even at a crawl
            found |= {term(total, f"{u}*abs({x})", sign): 2 for x in others[1:]}
        return found

    def _drags(self, total: int) -> dict[Key, int]:
        rate, other = f"w{total}", f"w{1 - total}"
        drags = {self._dry(total): 2, f"{rate}*abs({rate})": 2, f"{rate}**3": 3}
        for x in (other, *self.inputs):
            drags |= {f"{rate}*abs({x})": 2, f"{x}**2*{rate}": 3}
        drags |= {f"{other}**2*{rate}**3": 4, f"{other}**4*{rate}**3": 4}
        return {term(total, x, -1): degree for x, degree in drags.items()}

    @cached_property
    def degrees(self) -> dict[Any, int]:
        found = {term(SPEED, "1"): 1, term(SPEED, "w1**2"): 2, term(TURN, "1"): 1}
        found |= {term(TURN, "w0"): 1, term(TURN, "w0*abs(w0)"): 2, term(TURN, "w1*abs(w0)"): 2}
        for total in (SPEED, TURN):
            found |= self._drags(total)
            for number in range(len(self.inputs)):
                steers = total == TURN and term(TURN, f"u{number}*w0") in self.effects
                found |= self._of_command(total, number, "*w0" * steers)
        for total in range(SIDE, len(self.names.coordinates)):
            found |= {term(total, x): degree for x, degree in SLIPS.items()}
        others = [("offset", 1), ("restraint", SPEED), ("restraint", TURN)]
        others += [("dead zone", k) for k in range(len(self.inputs))]
        return found | dict.fromkeys(self.rolling, 2) | dict.fromkeys(others, 1)
