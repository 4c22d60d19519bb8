"""What sensors read, where the dynamics are not stated. Stated physics has its sensors in it."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, ClassVar, Self

from nonholo.components.component import UNBOUNDED, Component, Definition, Names, Part
from nonholo.components.naming import variables_of
from nonholo.components.statement import parsed_texts, require_suitable, unknown_names
from nonholo.equations.expressions import ZERO, Expression, Key, Operand, apply, name, parameter
from nonholo.equations.parsing import parsed
from nonholo.equations.writing import Writer
from nonholo.settings import PhysicsSettings

OF_VEHICLES = {"speed": "w0", "turn": "w1", "side": "w2"}
MOUNTING = ("sensors ahead", "sensors to the left", "sensors askew, rad")


@dataclass(frozen=True)
class Sensors(Component):
    """`texts` has a formula for each sensor, in numbered variables and in c0, c1, ….

    Those are the `unknowns`, whose keys are ("sensor", name). Each has its `limits`.

    A vehicle's variables are known once its `pose` is: the places of x, y and the heading, and its
    mirror. They are those at the sensors, whose place and direction are ("mounting", 0 to 2).
    """

    kind: ClassVar[str] = "sensors"
    texts: tuple[str, ...]
    unknowns: tuple[str, ...]
    limits: tuple[tuple[float | None, float | None], ...]
    pose: tuple[int, ...] = ()

    @classmethod
    def of(cls, physics: PhysicsSettings, names: Names) -> tuple[Self, dict[Key, float]]:
        """Of a physics that has only sensors. It comes with a first value for each unknown."""
        own, texts = variables_of(names, accelerations=True), parsed_texts(physics)
        numbered = OF_VEHICLES | own
        for *_, text in texts:
            require_suitable("sensor", text, numbered, names)
            for word in text.places.keys() & OF_VEHICLES.keys():
                if own.get(word, "").startswith("u"):
                    problem = f"'{word}' could be the input, or the vehicle's own {word}."
                    text.refuse(text.places[word], f"{problem} Rename that column.")
        unknowns = unknown_names(physics, [text for *_, text in texts], numbered)
        numbered |= {word: f"c{place}" for place, word in enumerate(unknowns)}

        def meaning(word: str) -> Operand:
            return name(numbered[word]) if word in numbered else physics.known[word]

        written = {str(x): text.expression.replaced("name", meaning) for _, x, text in texts}
        biases = {x for each in written.values() for x in each.summands()}
        values = {
            ("sensor", x): physics.guess.get(x, 0.0 if name(numbered[x]) in biases else 1.0)
            for x in unknowns
        }
        limits = tuple(physics.bounds.get(x, (None, None)) for x in unknowns)
        for key, (low, high) in zip(values, limits, strict=True):
            values[key] = max(values[key], -math.inf if low is None else low)
            values[key] = min(values[key], math.inf if high is None else high)
        formulas = tuple(Writer(exact=True)(written[sensor]) for sensor in names.sensors)
        return cls(formulas, tuple(unknowns), limits), values

    @property
    def read_a_vehicle(self) -> bool:
        return any(self._vehicle_variables)

    @property
    def _vehicle_variables(self) -> list[set[str]]:
        return [{*parsed(text).leaves("name")} & {*OF_VEHICLES.values()} for text in self.texts]

    def mounted(
        self, pose: tuple[int, ...], askew: float
    ) -> tuple[Self, dict[Key, float], set[Key]]:
        """On a vehicle, with first values of the mounting, and those of them that are fixed.

        A formula that has the turn rate beside another speed states its own lever.
        """
        used = self._vehicle_variables
        has_levers = any("w1" in x and len(x) > 1 for x in used)
        values: dict[Key, float] = {}
        if any("w2" in x for x in used) and not has_levers:
            values["mounting", 0] = 0.0
        if any("w0" in x for x in used) and not has_levers:
            values["mounting", 1] = 0.0
        if any(x - {"w1"} for x in used):
            values["mounting", 2] = askew
        fixed = set[Key]() if ("mounting", 0) in values else {("mounting", 2)} & values.keys()
        return replace(self, pose=pose), values, fixed

    def _in_the_body(self, keys: Iterable[Key]) -> dict[str, Expression]:
        if not self.pose:
            return {}
        (x, y, heading, mirror), keys = self.pose, set(keys)
        ahead, left, askew = (
            parameter(("mounting", k)) if ("mounting", k) in keys else ZERO for k in range(3)
        )
        cos, sin = (apply(f, name(f"q{heading}") + askew) for f in ("cos", "sin"))
        x_dot, y_dot, turn = name(f"v{x}"), mirror * name(f"v{y}"), name(f"v{heading}")
        speed, side = cos * x_dot + sin * y_dot, cos * y_dot - sin * x_dot
        return {"w0": speed - left * turn, "w1": turn, "w2": side + ahead * turn}

    def _expression(self, text: str) -> Expression:
        constants = {f"c{k}": parameter(("sensor", x)) for k, x in enumerate(self.unknowns)}
        return parsed(text).replaced("name", lambda x: constants.get(x, name(x)))

    def parameter_kinds(self) -> Iterable[str]:
        return "sensor", "mounting"

    def parts(self, names: Names, keys: Iterable[Key]) -> Iterable[Part]:
        in_the_body = self._in_the_body(keys)
        for number, formula in enumerate(map(self._expression, self.texts)):
            in_full = formula.replaced("name", lambda x: in_the_body.get(x, name(x)))
            yield Part("sensor", number, in_full)

    def definitions(self, names: Names, keys: Iterable[Key], in_full: bool) -> Iterable[Definition]:
        formulas = map(self._expression, self.texts)
        if in_full:
            formulas = map(attrgetter("expression"), self.parts(names, keys))
        return [Definition("sensor", name(f"y{k}"), x) for k, x in enumerate(formulas)]

    def bounds(self, key: Any) -> tuple[float, float]:
        if key[0] == "mounting":
            return UNBOUNDED
        low, high = self.limits[self.unknowns.index(key[1])]
        return -float("inf") if low is None else low, float("inf") if high is None else high

    def label(self, key: Any, names: Names, spellings: Mapping[str, str]) -> str | None:
        return MOUNTING[key[1]] if key[0] == "mounting" else str(key[1])
