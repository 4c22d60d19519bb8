"""A driven vehicle on a floor, in the frame of its body.

Its speed and its turn rate each settle on a goal, which is a sum of terms in the motion and the
actuators. Its side slip, and the rate of each coordinate beyond its pose, are sums of terms in the
motion. In a term's text, w0 is the speed, w1 the turn rate, and u0 an actuator.

On tyres, the second sum is the steering angle instead. The turn rate and the side velocity w2 then
follow from the tyres' forces.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import casadi as ca

from nonholo.components.component import UNBOUNDED, Component, Definition, Names, Part
from nonholo.components.tyres import AXLES, CONSTANTS, SingleTrack
from nonholo.equations.equations import Speeds
from nonholo.equations.expressions import (
    ZERO,
    Expression,
    Key,
    add,
    apply,
    clipped,
    name,
    parameter,
)
from nonholo.equations.parsing import parsed
from nonholo.equations.symbols import column, symbolic, variables
from nonholo.equations.writing import Writer

SPEED, TURN, SIDE = range(3)  # the first sums; those of the other coordinates follow
MOTION = ("speed", "turn", "side")
ROLLING = re.compile(r"w[01](\*(sin|cos)\(.*\))?")  # a term that is linear in the motion
LABELS = {
    "misalignment": ("misalignment, rad",),
    "offset": ("offset ahead", "offset to the left"),
    "restraint": tuple(f"1 / (greatest rate of {x})²" for x in MOTION[:SIDE]),
    "settling": tuple(f"settling time of {x}, s" for x in MOTION[:SIDE]),
    "wheels": ("half the track", "greatest acceleration of a wheel"),
}
QUICKEST, SLOWEST = 1 / 200, 100.0  # settling times, in horizons


@dataclass(frozen=True)
class Vehicle(Component):
    """`pose` has the places of x, y and the heading. With a `mirror` of −1, the heading turns from
    x away from y.

    A term's key is ("vehicle term", sum, text, sign), where a sign of 0 allows either. That of a
    network's unit is ("vehicle unit", sum, number). `usual` are the sizes of the speed, the turn
    rate and the actuators. In those units, the Gaussian units of `width` lie at `centres`. Energy
    and constraint forces are those of a rigid body with this `mass` matrix, or with unit masses.

    It was fitted to forecasts of `horizon` seconds. The constants of `tyres` are ("tyres", name).
    """

    kind: ClassVar[str] = "vehicle"
    pose: tuple[int, int, int]
    mirror: int
    usual: tuple[float, ...]
    centres: tuple[tuple[float, ...], ...] = ()
    width: float = 1.0
    mass: tuple[tuple[float, ...], ...] | None = None
    horizon: float = 2.0
    tyres: bool = False

    def parameter_kinds(self) -> Iterable[str]:
        return *LABELS, "tyres", "vehicle term", "vehicle unit"

    def followers(self, names: Names) -> list[int]:
        """The coordinates beyond the pose, such as a trailer's angle."""
        return [index for index in range(len(names.coordinates)) if index not in self.pose]

    def parts(self, names: Names, keys: Iterable[Key]) -> Iterator[Part]:
        """The ideal vehicle, whose axle and whose followers roll without slip."""
        n, written = len(names.coordinates), _Written(self, names, keys)
        for i in range(n):
            for j in range(n):
                entry = float(i == j) if self.mass is None else self.mass[i][j]
                yield Part("lagrangian", 0, entry / 2 * name(f"v{i}") * name(f"v{j}"))
        for number, constraint in enumerate(written.constraints(ideal=True)):
            yield Part("constraint", number, constraint)

    def speeds(self, names: Names, keys: Iterable[Key]) -> Speeds:
        written = _Written(self, names, keys)
        columns = (written.measured(), written.velocity(), written.rates(), written.constraints())
        symbols = variables("w", len(columns[0]))
        return Speeds(symbols, *(ca.SX(column(map(symbolic, x))) for x in columns))

    def definitions(self, names: Names, keys: Iterable[Key], in_full: bool) -> Iterator[Definition]:
        written = _Written(self, names, keys)
        if in_full:
            rates = [
                *(f"v{i}" for i in range(len(names.coordinates))),
                *(f"w{k}_dot" for k in range(3)),
            ]
            for left, right in zip(rates, written.velocity() + written.rates(), strict=False):
                yield Definition("motion", name(left), right)
            return
        if self.tyres:
            yield from self._of_tyres(written)
        for number, total in enumerate(self._sum_names(names)):
            right = written.sum(number, with_network=False)
            if self.tyres and number == SIDE:
                continue
            if number < SIDE and not self.tyres:
                rate = written.settling(number, name(total))
                yield Definition("motion", name(f"w{number}_dot"), rate)
                if written.has_network:
                    right += apply("network", *written.network_variables)
            yield Definition("motion", name(total), right)

    def _of_tyres(self, written: "_Written") -> Iterator[Definition]:
        drive = written.settling(SPEED, name("speed_goal"))
        track = written.single_track(name("steering_angle"), name("drive"))
        for number, rate in enumerate(track.rates(name("front"), name("rear"))):
            yield Definition("motion", name(f"w{number}_dot"), rate)
        for axle in AXLES:
            yield Definition("motion", name(axle), track.side_force(axle, name(f"{axle}_slip")))
            yield Definition("motion", name(f"{axle}_slip"), track.slip_angle(axle))
        yield Definition("motion", name("drive"), drive)

    def _sum_names(self, names: Names) -> list[str]:
        second = "steering_angle" if self.tyres else "turn_goal"
        return ["speed_goal", second, "slip", *(f"v{i}" for i in self.followers(names))]

    def spellings(self, names: Names) -> dict[str, str]:
        speeds = {f"w{k}": names.apart(word) for k, word in enumerate(MOTION)}
        return speeds | {f"{variable}_dot": f"{word}_dot" for variable, word in speeds.items()}

    def sharp(self, key: Any) -> Key:
        if key[0] != "vehicle term":
            return key
        return *key[:2], re.sub(r"tanh\((w\d)/.*?\)", r"sign(\1)", key[2]), key[3]

    def bounds(self, key: Any) -> tuple[float, float]:
        if key[0] == "vehicle term" and key[3]:
            return (0.0, math.inf) if key[3] > 0 else (-math.inf, 0.0)
        if key[0] == "tyres":
            return CONSTANTS[key[1]].low, CONSTANTS[key[1]].high
        if key[0] == "settling":
            return QUICKEST * self.horizon, SLOWEST * self.horizon
        return (0.0, math.inf) if key[0] in ("restraint", "wheels") else UNBOUNDED

    def usual_change(self, key: Any) -> float | None:
        if key[0] == "tyres":
            side = self.usual[SPEED] * self.usual[TURN]  # an acceleration
            sizes = {"wheelbase": self.usual[SPEED] / self.usual[TURN], "transfer": 1 / side}
            sizes |= {"stiffness": 100 * side, "grip": 5 * side}
            return sizes.get(key[1].split()[-1], 0.5)
        return {"settling": 5 * self.horizon, "misalignment": 1.0}.get(key[0])

    def label(self, key: Any, names: Names, spellings: Mapping[str, str]) -> str | None:
        if key[0] == "vehicle term":
            total = self._sum_names(names)[key[1]]
            return f"{spellings.get(total, total)}: {Writer(spellings)(parsed(key[2]))}"
        if key[0] == "tyres":
            return CONSTANTS[key[1]].label
        return LABELS[key[0]][key[1]] if key[0] in LABELS else None


class _Written:
    """A vehicle's formulas, with the parameters `keys`."""

    def __init__(self, vehicle: Vehicle, names: Names, keys: Iterable[Any]) -> None:
        self.vehicle, self.followers = vehicle, vehicle.followers(names)
        self.keys = dict.fromkeys(key for key in keys if vehicle.owns(key))
        self.has_network = any(key[0] == "vehicle unit" for key in self.keys)
        inputs = (name(f"u{k}") for k in range(len(names.inputs)))
        self.network_variables = [name("w0"), name("w1"), *inputs]
        heading = name(f"q{vehicle.pose[2]}") + self.parameter("misalignment", 0)
        self.cos, self.sin = apply("cos", heading), apply("sin", heading)

    def parameter(self, *key: Any) -> Expression:
        return parameter(key) if key in self.keys else ZERO

    def sum(self, number: int, with_network: bool = True, ideal: bool = False) -> Expression:
        summands = []
        for key in (key for key in self.keys if key[0].startswith("vehicle") and key[1] == number):
            if key[0] == "vehicle unit":
                summands += [parameter(key) * self._unit(key[2])] if with_network else []
            elif not ideal or ROLLING.fullmatch(key[2]):
                summands.append(parameter(key) * parsed(key[2]))
        return add(*summands)

    def _unit(self, number: int) -> Expression:
        vehicle = self.vehicle
        places = zip(self.network_variables, vehicle.usual, vehicle.centres[number], strict=True)
        squares = ((x / size - centre) ** 2 for x, size, centre in places)
        return apply("exp", -0.5 / vehicle.width**2 * add(*squares))

    def settling(self, number: int, goal: Expression) -> Expression:
        """Far from its goal, a controller is held to its greatest acceleration."""
        gap, time = goal - name(f"w{number}"), self.parameter("settling", number)
        if (restraint := self.parameter("restraint", number)) != ZERO:
            time = apply("sqrt", time**2 + restraint * gap**2)
        return gap / time

    def single_track(self, steering: Expression, drive: Expression) -> SingleTrack:
        def constant(word: str) -> Expression:
            is_fitted = ("tyres", word) in self.keys
            return parameter(("tyres", word)) if is_fitted else ZERO + CONSTANTS[word].usual

        return SingleTrack(constant, steering, drive, QUICKEST * self.vehicle.horizon)

    def rates(self) -> list[Expression]:
        drive = self.settling(SPEED, self.sum(SPEED))
        if self.vehicle.tyres:
            track = self.single_track(self.sum(TURN), drive)
            return track.rates(*(track.side_force(x, track.slip_angle(x)) for x in AXLES))
        turning = self.settling(TURN, self.sum(TURN))
        if ("wheels", 1) not in self.keys:
            return [drive, turning]
        half_track, most = self.parameter("wheels", 0), self.parameter("wheels", 1)
        left, right = (clipped(drive + way * half_track * turning, most) for way in (-1, 1))
        return [(left + right) / 2, (right - left) / (2 * half_track)]

    def velocity(self) -> list[Expression]:
        """Of each coordinate, from the speed and the turn rate."""
        (x, y, heading), turn = self.vehicle.pose, name("w1")
        ahead = name("w0") - self.parameter("offset", 1) * turn
        slip = name("w2") if self.vehicle.tyres else self.sum(SIDE)
        aside = self.parameter("offset", 0) * turn + slip
        rates = {index: self.sum(SIDE + 1 + k) for k, index in enumerate(self.followers)}
        rates[x] = ahead * self.cos - aside * self.sin
        rates[y] = self.vehicle.mirror * (ahead * self.sin + aside * self.cos)
        rates[heading] = turn
        return [rates[index] for index in sorted(rates)]

    def measured(self) -> list[Expression]:
        """The speed, the turn rate, and on tyres the side velocity, from the velocity."""
        x_dot, y_dot, turn = (name(f"v{index}") for index in self.vehicle.pose)
        ahead = self.cos * x_dot + self.vehicle.mirror * self.sin * y_dot
        speeds = [ahead + self.parameter("offset", 1) * turn, turn]
        return [*speeds, self._side()] if self.vehicle.tyres else speeds

    def _side(self) -> Expression:
        x_dot, y_dot, turn = (name(f"v{index}") for index in self.vehicle.pose)
        aside = self.vehicle.mirror * self.cos * y_dot - self.sin * x_dot
        return aside - self.parameter("offset", 0) * turn

    def constraints(self, ideal: bool = False) -> list[Expression]:
        """That of the axle, and then one for each follower. Tyres enforce none for the axle."""
        rates = [self._side(), *(name(f"v{index}") for index in self.followers)]
        speeds = dict(zip(("w0", "w1"), self.measured(), strict=False))
        return [
            add(rate, *(-x for x in self.sum(number, ideal=ideal).summands())).replaced(
                "name", lambda x: speeds.get(x, name(x))
            )
            for number, rate in enumerate(rates, SIDE)
            if ideal or number > SIDE or not self.vehicle.tyres
        ]
