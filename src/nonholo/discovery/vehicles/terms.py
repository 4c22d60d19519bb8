"""The terms that a vehicle's equations may have, and those of the textbook's two models."""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from nonholo.components.component import Names
from nonholo.components.recipe import Recipe
from nonholo.components.tyres import AXLES, CONSTANTS
from nonholo.components.vehicle import SIDE, SPEED, TURN, Vehicle
from nonholo.equations.expressions import Key

CREEP = 0.05  # of the usual speed: dry friction sets in over this range
MOST_TERMS = 120  # of each sum
BENDS = (0.6, 1.2)  # usual commands, at which a command's effect may change its slope
# Tyres slip as the side acceleration, which is the speed times the turn rate, so this vanishes at
# a crawl. Each has its degree.
SLIPS = {"w0**2*w1": 2, "w0*w1": 3, "w0*w1*abs(w0)": 3, "w0**2*w1*abs(w0*w1)": 3}
SLIPS |= {"w0**4*w1**3": 4, "w1*abs(w1)": 3, "w0*abs(w0)": 3}
EXPECTED = 0.2  # the degree of a term that most vehicles have
IMITATION = 30.0  # the complexity of a vehicle without tyres
LIMITS = {"limit": 13.0, "wheels": 5.0}  # the complexity of each parameter of these kinds


def term(total: int, text: str, sign: int = 0) -> Key:
    return "vehicle term", total, text, sign


class Effect(NamedTuple):
    """A command acts most on this `total`, with this `sign`, and times the factor `along`."""

    total: int
    sign: int
    along: str = ""


class VehicleTerms:
    """The optional parameters, as the solver asks for them.

    Each term in a command rises with it and has the sign of its `effects`, which the textbook's
    model shows. Each drag opposes the motion. So even beyond the data, more of a command never has
    less effect, and no speed runs away.
    """

    def __init__(self, vehicle: Vehicle, names: Names, effects: Sequence[Effect] = ()) -> None:
        self.vehicle, self.names, self.effects = vehicle, names, effects
        self.positions = np.zeros((0, len(names.coordinates)))
        self.inputs = [f"u{k}" for k in range(len(names.inputs))]

    def in_use(self, recipe: Recipe) -> list[Key]:
        return [key for key in recipe.values if key in self._degrees]

    def offered(self, recipe: Recipe) -> list[Key]:
        return [*(self._on_tyres if ("tyres", "wheelbase") in recipe.values else self._on_wheels)]

    def complexities(self, keys: Sequence[Key], recipe: Recipe) -> np.ndarray:
        """A term must remove about 1 % of the forecasts' squared misses for each degree.

        The textbook's drags and its understeer are expected, so they need hardly any evidence.
        """
        expected = {key for keys in self.textbooks().values() for key in keys if key[3]}
        expected |= {term(SPEED, f"{u}**2*{self.dry(SPEED)}", -1) for u in self.inputs}
        degrees = (EXPECTED if key in expected else self._degrees[key] for key in keys)
        return 3.0 * (np.fromiter(degrees, float) - 2)

    def assumptions(self, recipe: Recipe) -> float:
        """A car that slips is expected to do so on tyres, which terms can only imitate."""
        unusual = sum(
            key[0] == "tyres" and bool(CONSTANTS[key[1]].deviation) for key in recipe.values
        )
        limits = sum(LIMITS.get(key[0], 0.0) for key in recipe.values)
        return 4.0 * unusual + limits + IMITATION * (("tyres", "wheelbase") not in recipe.values)

    def dry(self, k: int) -> str:
        return f"tanh(w{k}/{CREEP * self.vehicle.usual[k]:.2g})"

    @cached_property
    def rolling(self) -> list[Key]:
        """For trailers and wheels: linear in the speed and the turn rate, so constraints."""
        followers = self.vehicle.followers(self.names)
        angles = [f"q{index}" for index in followers if self.names.is_angle[index]]
        bends = [f"{a} - {b}" for a, b in combinations([f"q{self.vehicle.pose[2]}", *angles], 2)]
        functions = ["", *(f"*{f}({x})" for x in bends + angles for f in ("sin", "cos"))]
        sums, functions = range(SIDE + 1, len(self.names.coordinates)), functions[: MOST_TERMS // 2]
        return [term(k, rate + x) for k in sums for x in functions for rate in ("w0", "w1")]

    def textbooks(self) -> dict[str, list[Key]]:
        """A unicycle's commands set its speed and turn rate. A bicycle has a motor with dry,
        quadratic and cornering drag, and steering with an offset and understeer."""
        models = {"unicycle": [term(k, x) for k in (SPEED, TURN) for x in self.inputs]}
        for steering in self.inputs:
            drags = [self.dry(SPEED), "w0*abs(w0)", f"{steering}**2*w0"]
            models[f"bicycle {steering}"] = [
                *(term(SPEED, x) for x in self.inputs if x != steering),
                *(term(SPEED, x, -1) for x in drags),
                *(term(TURN, f"{steering}*w0"), term(TURN, "w0"), term(TURN, "w0**2*w1", -1)),
            ]
        return models

    def _shapes(self, number: int) -> dict[str, int]:
        """Rising functions of a command, with their degrees."""
        u, usual = self.inputs[number], self.vehicle.usual[SIDE + number]
        shapes = {u: 1, f"{u}*abs({u})": 2, f"{u}**3": 3, f"tanh({u}/{usual:.2g})": 3}
        shapes |= {f"max({u}, 0)": 2, f"min({u}, 0)": 2}
        for bend in (f"{x * usual:.2g}" for x in BENDS):
            shapes |= {f"max({u} - {bend}, 0)": 3, f"min({u} + {bend}, 0)": 3}
        return shapes

    def _of_commands(self, total: int) -> dict[Key, int]:
        found = dict[Key, int]()
        for number, (u, effect) in enumerate(zip(self.inputs, self.effects, strict=False)):
            if effect.total != total:
                found[term(total, u)] = 1
                continue
            # A motor's force falls with the speed, slowly or as its power allows.
            speeds = (x * self.vehicle.usual[SPEED] for x in (1.0, 0.3))
            fading = {f"{u}/(1 + abs(w0)/{x:.2g})": 2 for x in speeds}
            others = [x for x in self.inputs if x != u] if total == TURN else []
            shapes = self._shapes(number) | fading | {f"{u}*abs(w0)": 2}
            shapes |= {f"{u}*abs({x})": 2 for x in others}
            found |= {term(total, x + effect.along, effect.sign): y for x, y in shapes.items()}
            if effect.along:  # the wheels may pull the nose round, even at a crawl
                found |= {term(total, f"{u}*abs({x})", effect.sign): 2 for x in others}
        return found

    def _drags(self, total: int) -> dict[Key, int]:
        """None grows with a command that drives this sum, since it would undo that command."""
        rate, other = f"w{total}", f"w{1 - total}"
        drags = {self.dry(total): 2, f"{rate}*abs({rate})": 2, f"{rate}**3": 3}
        idle = [u for u, x in zip(self.inputs, self.effects, strict=False) if x.total != total]
        idle = idle if total == SPEED else []
        for u in idle:  # wheels that are steered scrub
            drags |= {f"abs({u})*{self.dry(total)}": 2, f"{u}**2*{self.dry(total)}": 2}
        for x in (other, *idle):
            drags |= {f"{rate}*abs({x})": 2, f"{x}**2*{rate}": 3}
        drags |= {f"{other}**2*{rate}**3": 4, f"{other}**4*{rate}**3": 4}
        return {term(total, x, -1): degree for x, degree in drags.items()}

    @cached_property
    def _on_both(self) -> dict[Key, int]:
        found = {term(SPEED, "1"): 1, term(SPEED, "w1**2"): 2, term(TURN, "1"): 1}
        found |= self._drags(SPEED) | self._of_commands(SPEED)
        for total in range(SIDE + 1, len(self.names.coordinates)):
            found |= {term(total, x): degree for x, degree in SLIPS.items()}
        others = [("offset", 1), ("restraint", SPEED)]
        others += [("dead zone", k) for k in range(len(self.inputs))]
        return found | dict.fromkeys(self.rolling, 2) | dict.fromkeys(others, 1)

    @cached_property
    def _on_wheels(self) -> dict[Key, int]:
        found = {term(TURN, "w0"): 1, term(TURN, "w0*abs(w0)"): 2, term(TURN, "w1*abs(w0)"): 2}
        found |= self._drags(TURN) | self._of_commands(TURN) | {("restraint", TURN): 1}
        return self._on_both | found | {term(SIDE, x): degree for x, degree in SLIPS.items()}

    @cached_property
    def _on_tyres(self) -> dict[Key, int]:
        optional = ["load transfer", *(f"{axle} traction" for axle in AXLES)]
        found: dict[Key, int] = {("tyres", x): 2 for x in optional}
        for number, effect in enumerate(self.effects):
            if effect.total == TURN:
                found |= {term(TURN, x, effect.sign): y for x, y in self._shapes(number).items()}
        return self._on_both | found

    @cached_property
    def _degrees(self) -> dict[Any, int]:
        return self._on_wheels | self._on_tyres
