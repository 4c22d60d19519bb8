"""A car on tyres that slip and saturate: the single-track model, with Pacejka's magic formula.

Each axle's side force is divided by the mass that rests on it, so that it is an acceleration.
Motion shows neither the mass nor the moment of inertia, and this form needs neither.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from nonholo.equations.expressions import Expression, apply, name

AXLES = ("front", "rear")


class Constant(NamedTuple):
    """The `usual` value holds until the data ask for another, about a `deviation` from it."""

    label: str
    low: float
    high: float
    usual: float = 0.0
    deviation: float = 0.0


CONSTANTS = {
    "wheelbase": Constant("wheelbase", 0.0, math.inf),
    "balance": Constant("share of the weight on the front axle", 0.2, 0.8, 0.5, 0.04),
    "dynamic index": Constant("dynamic index", 0.4, 2.5, 1.0, 0.12),
    "load transfer": Constant("load transfer for a unit of acceleration", 0.0, math.inf),
}
for _axle in AXLES:
    CONSTANTS |= {
        f"{_axle} stiffness": Constant(f"{_axle} tyres: cornering stiffness", 0.0, math.inf),
        f"{_axle} grip": Constant(f"{_axle} tyres: grip", 0.0, math.inf),
        f"{_axle} shape": Constant(f"{_axle} tyres: shape C", 1.0, 2.0, 1.0, 0.15),
        f"{_axle} curvature": Constant(f"{_axle} tyres: curvature E", -3.0, 1.0, 0.0, 0.3),
        f"{_axle} traction": Constant(f"{_axle} tyres: share of the drive, squared", 0.0, 4.0),
    }


class SingleTrack(NamedTuple):
    """In the speed w0, the turn rate w1, and the side velocity w2 of the rear axle.

    `drive` is the acceleration that the motor, the brakes and the drag give. At a crawl a slip
    angle has no meaning, so there a slip dies away within the `quickest` time.
    """

    constant: Callable[[str], Expression]
    steering: Expression
    drive: Expression
    quickest: float

    def slip_angle(self, axle: str) -> Expression:
        along, across = name("w0"), name("w2")
        if axle == "front":
            cos, sin = apply("cos", self.steering), apply("sin", self.steering)
            across += self.constant("wheelbase") * name("w1")
            along, across = along * cos + across * sin, across * cos - along * sin
        crawl = self.quickest * self.constant(f"{axle} stiffness")
        return -apply("atan", across / apply("sqrt", along**2 + crawl**2))

    def side_force(self, axle: str, slip_angle: Expression) -> Expression:
        stiffness, grip, shape, curvature, traction = (
            self.constant(f"{axle} {x}")
            for x in ("stiffness", "grip", "shape", "curvature", "traction")
        )
        slip = stiffness / (shape * grip) * slip_angle
        bent = slip - curvature * (slip - apply("atan", slip))
        # Driving or braking takes up some of the grip, and moves load between the axles.
        left = apply("exp", -0.5 * traction * (self.drive / grip) ** 2)
        moved = apply("tanh", self.constant("load transfer") * self.drive)
        load = 1 - moved if axle == "front" else 1 + moved
        return load * left * grip * apply("sin", shape * apply("atan", bent))

    def rates(self, front: Expression, rear: Expression) -> list[Expression]:
        """Of the three speeds, under these side forces."""
        speed, turn, side = (name(f"w{k}") for k in range(3))
        wheelbase, balance, index = map(self.constant, ("wheelbase", "balance", "dynamic index"))
        excess = front * apply("cos", self.steering) - rear
        swinging = (side + balance * wheelbase * turn) * turn
        return [
            self.drive + swinging - balance * front * apply("sin", self.steering),
            excess / (index * wheelbase),
            rear + balance * (excess - excess / index) - speed * turn,
        ]
