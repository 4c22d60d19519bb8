"""What a researcher would state of the lab systems, with the true values of its coefficients."""

from dataclasses import dataclass, field
from typing import Any

import nonholo
from benchmarks.lab_systems import AHEAD, ASIDE, DENTED_PENDULUM, PLANAR, SYSTEMS, LabSystem


@dataclass(frozen=True)
class Stated:
    """The names in `known` fix the scale. `forces` are `drive` and the terms in `friction`."""

    system: LabSystem
    lagrangian: str
    truth: dict[str, float]
    known: str
    constraints: list[str] = field(default_factory=list)
    forces: dict[str, str] = field(default_factory=dict)
    drive: dict[str, str] = field(default_factory=dict)
    friction: tuple[str, ...] = ()

    def physics(self, **changes: Any) -> nonholo.Physics:
        known = {name: self.truth[name] for name in self.known.split()}
        own: dict[str, Any] = {"constraints": self.constraints, "forces": self.forces}
        own |= {"lagrangian": self.lagrangian, "known": known, **changes}
        return nonholo.Physics(**own)


PLAIN_PENDULUM = "m*l**2/2*swing_dot**2 + m*g*l*cos(swing)"
STATED = {
    "cart_pole": Stated(
        SYSTEMS["cart_pole"],
        "(M + m)/2*x_dot**2 + m*l*cos(tilt)*x_dot*tilt_dot + m*l**2/2*tilt_dot**2"
        " + m*g*l*cos(tilt)",
        {"M": 1, "m": 0.3, "l": 0.5, "g": 9.81, "k": 3, "c": 0.8, "b": 0.01},
        "M",
        forces={"x": "k*volts - c*x_dot", "tilt": "-b*tilt_dot"},
        drive={"x": "k*volts"},
        friction=("viscous friction on x", "viscous friction on tilt"),
    ),
    "rubbing_sleigh": Stated(
        SYSTEMS["rubbing_sleigh"],
        f"m/2*{PLANAR} + I/2*heading_dot**2 + m*a*x",
        {"m": 2, "I": 0.3, "a": 1.2, "d": 0.25, "c": 0.4, "b": 0.05},
        "m",
        [f"{ASIDE} - d*heading_dot"],
        {
            "x": f"-c*cos(heading)*{AHEAD}",
            "y": f"-c*sin(heading)*{AHEAD}",
            "heading": "-b*heading_dot",
        },
        friction=(
            "viscous friction on heading",
            "viscous friction along cos(heading) x_dot + sin(heading) y_dot",
        ),
    ),
    "dented_pendulum": Stated(
        DENTED_PENDULUM,
        f"{PLAIN_PENDULUM} + w*exp(-(swing - centre)**2/width)",
        {"m": 0.5, "l": 0.8, "g": 9.81, "w": 0.3, "centre": 0.6, "width": 0.08, "b": 0.01},
        "m g",
        forces={"swing": "-b*swing_dot"},
        friction=("viscous friction on swing",),
    ),
    "double_pendulum": Stated(
        SYSTEMS["double_pendulum"],
        "(m1 + m2)/2*l1**2*a_dot**2 + m2/2*l2**2*b_dot**2 + m2*l1*l2*cos(a - b)*a_dot*b_dot"
        " + g*((m1 + m2)*l1*cos(a) + m2*l2*cos(b))",
        {"m1": 1, "m2": 1, "l1": 1, "l2": 1, "g": 9.8},
        "m1 g",
    ),
    "rotary_pendulum": Stated(
        SYSTEMS["rotary_pendulum"],
        "(J + I*sin(tilt)**2)/2*arm_dot**2 + I/2*tilt_dot**2 + C*cos(tilt)*arm_dot*tilt_dot"
        " + W*cos(tilt)",
        {"J": 0.1, "I": 0.03, "C": 0.025, "W": 0.6, "k": 0.2, "b": 0.02, "c": 0.005},
        "k",
        forces={"arm": "k*volts - b*arm_dot - c*arm_dot*abs(arm_dot)"},
        drive={"arm": "k*volts"},
        friction=("viscous friction on arm", "quadratic drag on arm"),
    ),
    "robot": Stated(
        SYSTEMS["robot"],
        f"m/2*{PLANAR} + m*d*{ASIDE}*heading_dot + (I + m*d**2)/2*heading_dot**2",
        {"m": 5, "d": 0.05, "I": 0.1, "r": 0.25, "w": 0.15},
        "m",
        [ASIDE],
        {
            "x": "(left + right)/r*cos(heading)",
            "y": "(left + right)/r*sin(heading)",
            "heading": "w*(right - left)/r",
        },
    ),
    "disk": Stated(
        SYSTEMS["disk"],
        f"m/2*{PLANAR} + (m*R**2*sin(theta)**2 + J)*theta_dot**2/2 + J*cos(theta)**2*psi_dot**2/2"
        " + I*(phi_dot - sin(theta)*psi_dot)**2/2 - m*g*R*cos(theta)",
        {"m": 1, "R": 1, "J": 0.25, "I": 0.5, "g": 9.81},
        "m",
        [
            "x_dot + R*(cos(psi)*cos(theta)*theta_dot + sin(psi)*(phi_dot - sin(theta)*psi_dot))",
            "y_dot + R*(sin(psi)*cos(theta)*theta_dot - cos(psi)*(phi_dot - sin(theta)*psi_dot))",
        ],
    ),
    "two_wheels": Stated(
        SYSTEMS["two_wheels"],
        f"m/2*{PLANAR} + m*d*{ASIDE}*heading_dot + I/2*heading_dot**2"
        " + J/2*(left_dot**2 + right_dot**2) + m*a*(x + d*cos(heading))",
        {"m": 2, "d": 0.3, "I": 0.48, "J": 0.1, "a": 1, "w": 0.4, "r": 0.3},
        "m J",
        [ASIDE, f"{AHEAD} - w*heading_dot - r*left_dot", f"{AHEAD} + w*heading_dot - r*right_dot"],
    ),
    "sleigh_in_mm": Stated(
        SYSTEMS["sleigh_in_mm"],
        f"m/2*{PLANAR} + m*d*{ASIDE}*heading_dot + (I + m*d**2)/2*heading_dot**2"
        " - m*a*(x + d*cos(heading))",
        {"m": 800, "d": 200, "I": 4e7, "a": 500},
        "m",
        [ASIDE],
    ),
    "spring_pendulum": Stated(
        SYSTEMS["spring_pendulum"],
        "m/2*(r_dot**2 + r**2*swing_dot**2) + m*g*r*cos(swing) - k/2*(r - r0)**2",
        {"m": 1, "g": 9.81, "k": 30, "r0": 1},
        "m",
    ),
    "orbit": Stated(
        SYSTEMS["orbit"], "(r_dot**2 + r**2*bearing_dot**2)/2 + mu/r**n", {"mu": 4, "n": 1}, ""
    ),
}
