"""A driven vehicle's equations in its body frame, on NumPy's or PyTorch's arrays.

Its speed and its turn rate each settle on a goal, which is a sum of terms in the motion and the
actuators. Its side slip, and the rate of each coordinate beyond its pose, are sums of terms in the
motion. A term is a text of `models.functions`, in which v0 is the speed, v1 the turn rate, and u0
an actuator. Variables have their index first.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from nonholo.models.functions import Indexed, compiled, expression_of

SPEED, TURN, SIDE = range(3)  # the first sums; those of the other coordinates follow
OF_THE_OBSERVER = ("observer", "adapting", "fading")
# A parameter and what it belongs to; or a sum, and a term's text or the number of a network's unit.
Key = tuple[str, int] | tuple[int, str] | tuple[int, int]


class Pose(NamedTuple):
    """The coordinates' places. With a `mirror` of −1, the heading turns from x away from y."""

    x: int
    y: int
    heading: int
    mirror: int


@dataclass(frozen=True)
class VehicleEquations:
    """`values` has the parameters and coefficients; one that is absent is zero.

    A command is at rest at its `neutral`, and was seen to go as far as its `reach` from there.
    `usual` are the sizes of the speed, the turn rate and the actuators. In those units, the
    network's Gaussian units of `width` lie at `centres`.
    """

    n: int
    pose: Pose
    neutral: list[float]
    reach: list[float]
    usual: list[float]
    values: Mapping[Key, Any] = field(default_factory=dict)
    centres: list[list[float]] = field(default_factory=list)
    width: float = 1.0

    def __getitem__(self, key: Key) -> Any:
        return self.values.get(key, 0.0)

    @property
    def followers(self) -> list[int]:
        return [index for index in range(self.n) if index not in self.pose[:3]]

    @property
    def terms(self) -> list[tuple[int, str]]:
        return [(a, b) for a, b in self.values if isinstance(a, int) and isinstance(b, str)]

    @property
    def units(self) -> list[tuple[int, int]]:
        return [(a, b) for a, b in self.values if isinstance(a, int) and isinstance(b, int)]

    @property
    def listed(self) -> list[Key]:
        """Those that describe the vehicle, unlike a network's weights and the observer's gains."""
        named = [x for x in self.values if isinstance(x[0], str) and x[0] not in OF_THE_OBSERVER]
        return [*sorted(named), *sorted(self.terms, key=lambda x: x[0])]

    def with_values(self, values: Mapping[Key, Any]) -> Self:
        return replace(self, values={**self.values, **values})

    def without(self, keys: Sequence[Key]) -> Self:
        return replace(self, values={k: x for k, x in self.values.items() if k not in keys})

    def shaped(self, xp: Any, number: int, command: Any) -> Any:
        """What an actuator settles on: the command beyond its dead zone, up to its limit."""
        own, zone = command - self.neutral[number], self["dead zone", number]
        if cut := self["cut", number]:
            own = xp.clip(own, cut - self.reach[number], self.reach[number] - cut)
        return own - xp.clip(own, -zone, zone) if zone else own

    def features(
        self, xp: Any, texts: Sequence[str], q: Any, motion: Any, actuators: Any
    ) -> list[Any]:
        variables = {"q": Indexed(q), "v": Indexed(motion), "u": Indexed(actuators)}
        return [compiled(expression_of(text))(xp, variables) for text in texts]

    def activations(self, xp: Any, motion: Any, actuators: Any) -> Any:
        """(..., units)"""
        x = xp.stack(
            [a / size for a, size in zip([*motion, *actuators], self.usual, strict=True)], -1
        )
        centres = xp.asarray(self._centres, device=x.device)
        closeness = x @ centres.T - (x**2).sum(-1)[..., None] / 2 - (centres**2).sum(-1) / 2
        return xp.exp(closeness / self.width**2)

    def sums(self, xp: Any, q: Any, motion: Any, actuators: Any | None) -> list[Any]:
        """Without `actuators`, only those of the motion alone are right."""
        totals = [0 * motion[0] for _ in range(self.n)]
        terms = [x for x in self._terms if actuators is not None or x[0] >= SIDE]
        for term, x in zip(
            terms, self.features(xp, [x for _, x in terms], q, motion, actuators), strict=True
        ):
            totals[term[0]] = totals[term[0]] + self.values[term] * x
        if self._weights.any() and actuators is not None:
            own = self.activations(xp, motion, actuators)
            added = own @ xp.asarray(self._weights, device=own.device)
            totals[:SIDE] = [totals[k] + added[..., k] for k in (SPEED, TURN)]
        return totals

    def settling_rates(self, motion: Any, goals: Any) -> list[Any]:
        """In 1/s. Far from its goal, a controller is held to its greatest acceleration."""
        return [
            (self["settling", k] ** 2 + self["restraint", k] * (goals[k] - motion[k]) ** 2) ** -0.5
            for k in (SPEED, TURN)
        ]

    def direction(self, xp: Any, q: Any) -> tuple[Any, Any]:
        angle = q[self.pose.heading] + self["misalignment", 0]
        return xp.cos(angle), xp.sin(angle)

    def velocity(self, xp: Any, q: Any, motion: Any, sums: Sequence[Any]) -> list[Any]:
        (speed, turn), (cos, sin), pose = motion, self.direction(xp, q), self.pose
        ahead, side = speed - self["offset", 1] * turn, self["offset", 0] * turn + sums[SIDE]
        rates = dict(zip(self.followers, sums[SIDE + 1 :], strict=True))
        rates |= {
            pose.x: ahead * cos - side * sin,
            pose.y: pose.mirror * (ahead * sin + side * cos),
        }
        return [rates.get(index, turn) for index in range(self.n)]

    def velocity_of(self, xp: Any, q: Any, motion: Any) -> list[Any]:
        """The inverse of `motion_of`."""
        return self.velocity(xp, q, motion, self.sums(xp, q, motion, None))

    def motion_of(self, xp: Any, q: Any, qdot: Any) -> list[Any]:
        """The speed and the turn rate."""
        (cos, sin), (x, y, heading, mirror) = self.direction(xp, q), self.pose
        ahead = qdot[x] * cos + mirror * qdot[y] * sin
        return [ahead + self["offset", 1] * qdot[heading], qdot[heading]]

    @cached_property
    def _terms(self) -> list[tuple[int, str]]:
        return self.terms

    @cached_property
    def _centres(self) -> np.ndarray:
        return np.array(self.centres)

    @cached_property
    def _weights(self) -> np.ndarray:
        return np.array(
            [[self[k, unit] for k in (SPEED, TURN)] for unit in range(len(self.centres))]
        )

    def plain(self) -> dict[str, Any]:
        own = {
            key: getattr(self, key)
            for key in ("n", "neutral", "reach", "usual", "centres", "width")
        }
        return own | {
            "pose": [*self.pose],
            "values": [[*k, float(x)] for k, x in self.values.items()],
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        values = {(a, b): float(x) for a, b, x in plain["values"]}
        return replace(cls(**plain), pose=Pose(*plain["pose"]), values=values)
