"""Inputs that arrive after a delay, and that an actuator then follows with a first-order lag."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from nonholo.components.component import Component, Definition, Names, Values
from nonholo.equations.expressions import Key, apply, clipped, name, parameter
from nonholo.equations.inputs import Response

LABELS = {
    "limit": "limit of {}",
    "dead zone": "dead zone of {}",
    "delay": "delay of {}, s",
    "lag": "lag of {}, s",
}


@dataclass(frozen=True)
class Actuators(Component):
    """The equations read the actuators' states in place of the inputs.

    Each input k has the parameters ("delay", k) and ("lag", k), of at most `slowest` seconds.
    It may also have a ("dead zone", k) and a ("limit", k), both measured from its `neutral`.
    Sampled inputs are `held` until the next, or else joined by straight lines.
    """

    kind: ClassVar[str] = "actuators"
    neutral: tuple[float, ...]
    held: bool = False
    slowest: float = 1.0

    def parameter_kinds(self) -> Iterable[str]:
        return LABELS

    @property
    def longest_step(self) -> float:
        """A servo may settle within one sample of a slow log."""
        return self.slowest / 100

    def responses(self, values: Values) -> tuple[Response, ...]:
        return tuple(
            Response(
                values["delay", k],
                values["lag", k],
                neutral,
                values.get(("dead zone", k), 0.0),
                values.get(("limit", k), math.inf),
                self.held,
            )
            for k, neutral in enumerate(self.neutral)
        )

    def definitions(self, names: Names, keys: Iterable[Key], in_full: bool) -> Iterable[Definition]:
        keys = set(keys)
        for k, neutral in enumerate(self.neutral if in_full else ()):
            sent = (
                apply("signal", name(f"command{k}"), name("t") - parameter(("delay", k))) - neutral
            )
            if ("limit", k) in keys:
                sent = clipped(sent, parameter(("limit", k)))
            if ("dead zone", k) in keys:
                sent -= clipped(sent, parameter(("dead zone", k)))
            rate = (sent - name(f"u{k}")) / parameter(("lag", k))
            yield Definition("actuator", name(f"u{k}_dot"), rate)

    def spellings(self, names: Names) -> dict[str, str]:
        spellings: dict[str, str] = {}
        for k, command in enumerate(names.inputs):
            state = names.apart(f"{command}_felt")
            spellings |= {f"command{k}": command, f"u{k}": state, f"u{k}_dot": f"{state}_dot"}
        return spellings

    def bounds(self, key: Any) -> tuple[float, float]:
        if key[0] in ("delay", "lag"):
            return 1e-3 * self.slowest * (key[0] == "lag"), self.slowest
        return 0.0, math.inf

    def usual_change(self, key: Any) -> float | None:
        return self.slowest if key[0] in ("delay", "lag") else None

    def label(self, key: Any, names: Names, spellings: Mapping[str, str]) -> str | None:
        return LABELS[key[0]].format(names.inputs[key[1]])
