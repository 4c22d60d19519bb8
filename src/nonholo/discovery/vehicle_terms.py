"""The terms that a vehicle's equations may have, and those of the textbook's two models."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations, combinations_with_replacement

from nonholo.models.vehicle_equations import SIDE, SPEED, TURN, Key, VehicleEquations

CREEP = 0.05  # of the usual speed: dry friction sets in over this range
MOST_TERMS = 120  # of each sum


def _dry(vehicle: VehicleEquations, k: int) -> str:
    return f"tanh(v{k}/{CREEP * vehicle.usual[k]:.2g})"


def rolling_terms(vehicle: VehicleEquations, is_angle: Sequence[bool]) -> list[Key]:
    """For trailers and wheels: linear in the speed and the turn rate, so constraints."""
    angles = [f"q{index}" for index in vehicle.followers if is_angle[index]]
    bends = [f"{a} - {b}" for a, b in combinations([f"q{vehicle.pose.heading}", *angles], 2)]
    functions = ["", *(f"*{f}({x})" for x in bends + angles for f in ("sin", "cos"))]
    sums = range(SIDE + 1, vehicle.n)
    return [
        (k, rate + x) for k in sums for x in functions[: MOST_TERMS // 2] for rate in ("v0", "v1")
    ]


def textbooks(vehicle: VehicleEquations) -> dict[str, list[Key]]:
    """A unicycle's commands set its speed and turn rate. A bicycle has a motor with dry, quadratic
    and cornering drag, and steering with an offset and understeer."""
    inputs = [f"u{k}" for k in range(len(vehicle.neutral))]
    models: dict[str, list[Key]] = {"unicycle": [(k, x) for k in (SPEED, TURN) for x in inputs]}
    for steering in inputs:
        speed = [
            *(x for x in inputs if x != steering),
            _dry(vehicle, 0),
            "v0*abs(v0)",
            f"v0*{steering}**2",
        ]
        turn = [f"v0*{steering}", "v0", "v0**2*v1"]
        models[f"bicycle {steering}"] = [*((SPEED, x) for x in speed), *((TURN, x) for x in turn)]
    return models


def library(vehicle: VehicleEquations, is_angle: Sequence[bool]) -> dict[Key, float]:
    """Each with its degree."""
    inputs = range(len(vehicle.neutral))

    def products(variables: list[str], highest: int) -> dict[str, float]:
        powers = (
            x for k in range(highest + 1) for x in combinations_with_replacement(variables, k)
        )
        own = {
            "*".join(f"{a}**{b}" if b > 1 else a for a, b in Counter(x).items()) or "1": len(x)
            + 0.0
            for x in powers
        }
        own |= {f"{a}*abs({b})": 2.0 for a in variables for b in variables}
        return dict(sorted(own.items(), key=lambda x: x[1])[:MOST_TERMS])

    actuators = [f"u{k}" for k in inputs]
    goals = products(["v0", "v1", *actuators], 3) | {_dry(vehicle, k): 2.0 for k in (SPEED, TURN)}
    goals |= {f"v0*{x}": 3.0 for a in actuators for x in (f"{a}**3", f"{a}*abs({a})", f"v0**2*{a}")}
    goals |= {"v0**2*v1**3": 4.0, "v0*v1**3": 4.0, "v0**3*v1": 4.0}
    # Tyres slip as the side acceleration, v0·v1, so this vanishes at a crawl.
    slips = {"v0**2*v1": 2.0, "v0*v1": 3.0, "v0*abs(v0)*v1": 3.0, "v0**2*v1*abs(v0*v1)": 3.0}
    slips |= {"v0**4*v1**3": 4.0, "v1*abs(v1)": 3.0, "v0*abs(v0)": 3.0}
    found: dict[Key, float] = {
        (k, x): d for k in (SPEED, TURN) for x, d in goals.items() if x != f"v{k}"
    }
    found |= {(k, x): degree for k in range(SIDE, vehicle.n) for x, degree in slips.items()}
    found |= dict.fromkeys(rolling_terms(vehicle, is_angle), 2.0)
    optional: list[Key] = [("offset", 1), *(("dead zone", k) for k in inputs)]
    optional += [(name, k) for name in ("restraint", "adapting") for k in (SPEED, TURN)]
    return found | dict.fromkeys(optional, 1.0)
