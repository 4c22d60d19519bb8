"""Systems for the lab case, with their truth derived by SymPy. No code is shared with nonholo.

The lab case is five runs of six seconds at 60 Hz: positions only, with white noise of 2e-3.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import sympy


class Motion(NamedTuple):
    """`t`, and arrays shaped (run, time, ·)."""

    t: np.ndarray
    q: np.ndarray
    qdot: np.ndarray
    qddot: np.ndarray
    u: np.ndarray


@dataclass(frozen=True)
class LabSystem:
    """Starts are drawn within `reach` of `centre`, in (q, q̇). Each constraint equals zero.

    Lengths are recorded in metres times `unit`.
    """

    coordinates: str
    lagrangian: str
    reach: list[float]
    angles: str = ""
    constraints: tuple[str, ...] = ()
    forces: dict[str, str] = field(default_factory=dict)
    inputs: str = ""
    centre: list[float] | float = 0.0
    unit: float = 1.0
    settle: Callable[[np.ndarray], None] | None = None  # puts starts on a holonomic constraint
    newton_steps: int = 1  # that put starts on the constraints; a nonlinear one needs several

    @property
    def names(self) -> list[str]:
        return self.coordinates.split()

    @property
    def units(self) -> np.ndarray:
        return np.array([1.0 if x in self.angles.split() else self.unit for x in self.names])

    def parse(self, text: str) -> Any:
        words = [*self.names, *(f"{x}_dot" for x in self.names), *self.inputs.split()]
        return sympy.sympify(text, {word: sympy.Symbol(word, real=True) for word in words})

    @cached_property
    def _parts(self) -> Callable[..., list[Any]]:
        """[[M, Aᵀ], [A, 0]], its right side, and the constraints' values."""
        q = sympy.Matrix([self.parse(x) for x in self.names])
        v = sympy.Matrix([self.parse(f"{x}_dot") for x in self.names])
        L, m = sympy.Matrix([self.parse(self.lagrangian)]), len(self.constraints)
        p = L.jacobian(v).T
        applied = sympy.Matrix([self.parse(self.forces.get(x, "0")) for x in self.names])
        matrix, right = p.jacobian(v), L.jacobian(q).T - p.jacobian(q) * v + applied
        slip = sympy.Matrix(m, 1, [self.parse(x) for x in self.constraints])
        if m:
            A = slip.jacobian(v)
            matrix = matrix.row_join(A.T).col_join(A.row_join(sympy.zeros(m)))
            right = right.col_join(-slip.jacobian(q) * v)
        arguments = [*q, *v, *map(self.parse, self.inputs.split())]
        return sympy.lambdify(arguments, [*matrix, *right, *slip], "numpy", cse=True)

    def _evaluate(self, q: np.ndarray, qdot: np.ndarray, u: np.ndarray) -> list[np.ndarray]:
        size = len(self.names) + len(self.constraints)
        values = np.zeros((size * (size + 1) + len(self.constraints), len(q)))
        for row, value in zip(values, self._parts(*q.T, *qdot.T, *u.T), strict=True):
            row[:] = value
        matrix, right, slip = np.split(values.T, [size**2, size * (size + 1)], 1)
        return [matrix.reshape(-1, size, size), right[..., None], slip[..., None]]

    def _acceleration(self, q: np.ndarray, qdot: np.ndarray, u: np.ndarray) -> np.ndarray:
        matrix, right, _ = self._evaluate(q, qdot, u)
        return np.linalg.solve(matrix, right)[:, : q.shape[1], 0]

    def motion(self, seed: int, runs: int = 5, seconds: float = 6, rate: float = 60) -> Motion:
        """Without noise. Each input is a sum of four slow sines."""
        random, n, k = np.random.default_rng(seed), len(self.names), len(self.inputs.split())
        state = self.centre + np.array(self.reach) * random.uniform(-1, 1, (runs, 2 * n))
        if self.settle:
            self.settle(state)
        pitch, phase = random.uniform(0.7, 5, (2, 4, runs, k))

        def drive(t: float) -> np.ndarray:
            return np.asarray(np.sin(pitch * t + 3 * phase).sum(0) / 2)

        def rates(t: float, z: np.ndarray) -> np.ndarray:
            return np.c_[z[:, n:], self._acceleration(z[:, :n], z[:, n:], drive(t))]

        for _ in range(self.newton_steps):
            matrix, _, slip = self._evaluate(state[:, :n], state[:, n:], drive(0))
            state[:, n:] -= (np.linalg.pinv(matrix[:, n:, :n]) @ slip)[..., 0]
        times, rows = np.arange(round(seconds * rate) + 1) / rate, []
        substeps = int(np.ceil(240 / rate))
        h = 1 / rate / substeps
        for now in times:
            rows.append(np.c_[state, rates(now, state)[:, n:], drive(now)])
            for t in now + h * np.arange(substeps):
                a = rates(t, state)
                b = rates(t + h / 2, state + h / 2 * a)
                c = rates(t + h / 2, state + h / 2 * b)
                state = state + h / 6 * (a + 2 * b + 2 * c + rates(t + h, state + h * c))
        *parts, u = np.split(np.stack(rows, 1), [n, 2 * n, 3 * n], 2)
        q, qdot, qddot = (x * self.units for x in parts)
        return Motion(times, q, qdot, qddot, u)

    def measured(self, motion: Motion, noise: float, seed: int) -> np.ndarray:
        jitter = np.random.default_rng([seed, 1]).normal(0, noise, motion.q.shape)
        return np.asarray(motion.q + jitter * self.units)

    def error(self, acceleration: Callable[..., np.ndarray], seed: int = 1000) -> float:
        """The median norm of the error over that of the truth, on the states of new runs."""
        new = self.motion(seed, runs=8, seconds=3)
        q, qdot, qddot, u = (x.reshape(len(x) * len(new.t), -1) for x in new[1:])
        learned = acceleration(q, qdot, u) if self.inputs else acceleration(q, qdot)
        miss, size = (np.linalg.norm(x / self.units, axis=1) for x in (learned - qddot, qddot))
        return float(np.median(miss) / np.median(size))


AHEAD = "(cos(heading)*x_dot + sin(heading)*y_dot)"
ASIDE = "(-sin(heading)*x_dot + cos(heading)*y_dot)"
PLANAR = "(x_dot**2 + y_dot**2)"
PI = np.pi


def _into_bowl(state: np.ndarray) -> None:
    state[:, 2] = (state[:, 0] ** 2 + state[:, 1] ** 2) / 4


SYSTEMS = {
    "particle": LabSystem(
        "x y z",
        "(x_dot**2 + y_dot**2 + z_dot**2)/2 - 9.81*z",
        [3] * 6,
        constraints=("z_dot - y*x_dot",),
    ),
    "disk": LabSystem(
        "x y theta psi phi",
        f"{PLANAR}/2 + (sin(theta)**2 + 1/4)*theta_dot**2/2 + cos(theta)**2*psi_dot**2/8"
        " + (phi_dot - sin(theta)*psi_dot)**2/4 - 9.81*cos(theta)",
        [2.5, 2.5, 0.16, PI, PI, 0, 0, 0.8, 0.4, 1.5],
        centre=[0, 0, 0.39, PI, PI, 0, 0, 0, 1.1, 5],
        angles="psi phi",
        constraints=(
            "x_dot + cos(psi)*cos(theta)*theta_dot - sin(psi)*sin(theta)*psi_dot"
            " + sin(psi)*phi_dot",
            "y_dot + sin(psi)*cos(theta)*theta_dot + cos(psi)*sin(theta)*psi_dot"
            " - cos(psi)*phi_dot",
        ),
    ),
    "double_pendulum": LabSystem(
        "a b",
        "a_dot**2 + b_dot**2/2 + cos(a - b)*a_dot*b_dot + 9.8*(2*cos(a) + cos(b))",
        [PI, PI, 4, 4],
        angles="a b",
    ),
    "robot": LabSystem(
        "x y heading",
        f"2.5*{PLANAR} + 0.25*{ASIDE}*heading_dot + 0.05625*heading_dot**2",
        [3, 3, PI, 1.5, 1.5, 3],
        angles="heading",
        constraints=(ASIDE,),
        inputs="left right",
        forces={
            "x": "4*(left + right)*cos(heading)",
            "y": "4*(left + right)*sin(heading)",
            "heading": "0.6*(right - left)",
        },
    ),
    "cart_pole": LabSystem(
        "x tilt",
        "0.65*x_dot**2 + 0.15*cos(tilt)*x_dot*tilt_dot + 0.0375*tilt_dot**2 + 1.4715*cos(tilt)",
        [0.5, 2.5, 0.5, 2],
        angles="tilt",
        inputs="volts",
        forces={"x": "3*volts - 0.8*x_dot", "tilt": "-0.01*tilt_dot"},
    ),
    "rubbing_sleigh": LabSystem(
        "x y heading",
        f"{PLANAR} + 0.15*heading_dot**2 + 2.4*x",
        [2, 2, PI, 1.5, 1.5, 3],
        angles="heading",
        constraints=(f"{ASIDE} - 0.25*heading_dot",),
        forces={
            "x": f"-0.4*cos(heading)*{AHEAD}",
            "y": f"-0.4*sin(heading)*{AHEAD}",
            "heading": "-0.05*heading_dot",
        },
    ),
    "sleigh_in_mm": LabSystem(
        "x y heading",
        f"0.4*{PLANAR} + 0.16*{ASIDE}*heading_dot + 0.036*heading_dot**2"
        " - 0.4*x - 0.08*cos(heading)",
        [1.5, 1.5, PI, 1.2, 1.2, 2],
        angles="heading",
        constraints=(ASIDE,),
        unit=1000,
    ),
    "turntable_skate": LabSystem(
        "x y heading",
        f"{PLANAR}/2 + 0.1*{ASIDE}*heading_dot + 0.155*heading_dot**2 - x**2 - y**2",
        [1, 1, PI, 1.5, 1.5, 2],
        angles="heading",
        constraints=(f"{ASIDE} - 0.7*(x*cos(heading) + y*sin(heading))",),
    ),
    "two_wheels": LabSystem(
        "x y heading left right",
        f"{PLANAR} + 0.6*{ASIDE}*heading_dot + 0.24*heading_dot**2"
        " + 0.05*(left_dot**2 + right_dot**2) + 2*x + 0.6*cos(heading)",
        [2, 2, PI, PI, PI, 1.5, 1.5, 2.5, 4, 4],
        angles="heading left right",
        constraints=(
            ASIDE,
            f"{AHEAD} - 0.4*heading_dot - 0.3*left_dot",
            f"{AHEAD} + 0.4*heading_dot - 0.3*right_dot",
        ),
    ),
    "bead_in_bowl": LabSystem(
        "x y z",
        "(x_dot**2 + y_dot**2 + z_dot**2)/2 - 9.81*z",
        [1, 1, 0, 1.5, 1.5, 0],
        constraints=("z_dot - x*x_dot/2 - y*y_dot/2",),
        settle=_into_bowl,
    ),
    "spring_pendulum": LabSystem(
        "r swing",
        "(r_dot**2 + r**2*swing_dot**2)/2 + 9.81*r*cos(swing) - 15*(r - 1)**2",
        [0.2, 0.8, 1, 1],
        centre=[1.3, 0, 0, 0],
        angles="swing",
    ),
    "rotary_pendulum": LabSystem(
        "arm tilt",
        "(0.05 + 0.015*sin(tilt)**2)*arm_dot**2 + 0.015*tilt_dot**2"
        " + 0.025*cos(tilt)*arm_dot*tilt_dot + 0.6*cos(tilt)",
        [PI, 2, 2, 2],
        angles="arm tilt",
        inputs="volts",
        forces={"arm": "0.2*volts - 0.02*arm_dot - 0.005*arm_dot*abs(arm_dot)"},
    ),
    "orbit": LabSystem(
        "r bearing",
        "(r_dot**2 + r**2*bearing_dot**2)/2 + 4/r",
        [0.2, PI, 0.4, 0.25],
        centre=[1.2, 0, 0, 1.5],
        angles="bearing",
    ),
    "stiff_springs": LabSystem(
        "a b",
        "a_dot**2/2 + b_dot**2 - 2*a**2 - 3*a**4 - 4*(a - b)**2",
        [1, 1, 2, 2],
        forces={"a": "-0.2*(a_dot - b_dot)", "b": "0.2*(a_dot - b_dot)"},
    ),
    "rigid_body": LabSystem(
        "phi theta psi",
        "(phi_dot*sin(theta)*sin(psi) + theta_dot*cos(psi))**2/2"
        " + 0.7*(phi_dot*sin(theta)*cos(psi) - theta_dot*sin(psi))**2"
        " + 1.1*(phi_dot*cos(theta) + psi_dot)**2",
        [PI, 0.15, PI, 0.7, 0.5, 0.4],
        centre=[0, 0.85, 0, 3, 0, -0.9],
        angles="phi theta psi",
    ),
}
NONLINEAR = {
    # It climbs at a fixed share of its ground speed.
    "appell": LabSystem(
        "x y z",
        "(x_dot**2 + y_dot**2 + z_dot**2)/2 - (x**2 + 2*y**2)/2 + 0.3*z",
        [0.3, 0.3, 1, 0.5, 0.5, 0],
        centre=[1.2, 0, 0, 0, 1.6, 1],
        constraints=(f"z_dot - 0.5*sqrt{PLANAR}",),
        newton_steps=8,
    ),
    # A governor holds its speed, in every run, while springs bend its path.
    "constant_speed": LabSystem(
        "x y",
        f"{PLANAR}/2 - x**2 - 2.5*y**2",
        [1, 1, 2, 2],
        constraints=(f"{PLANAR} - 4",),
        newton_steps=30,
    ),
    # A skate on a slope drives a rotor, whose rate grows with the square of the skate's speed.
    "skate_with_rotor": LabSystem(
        "x y heading rotor",
        f"{PLANAR}/2 + 0.1*heading_dot**2 + 0.05*rotor_dot**2 + 0.8*x + 0.3*cos(heading)",
        [1, 1, PI, 1, 1.5, 1.5, 2.5, 0],
        angles="heading",
        constraints=(f"{ASIDE} - 0.2*heading_dot", f"rotor_dot - 0.4*{PLANAR}"),
        newton_steps=30,
    ),
}
# A magnet beside the swing adds a narrow well, which no short formula of sines describes.
DENTED_PENDULUM = LabSystem(
    "swing",
    "0.16*swing_dot**2 + 3.924*cos(swing) + 0.3*exp(-(swing - 0.6)**2/0.08)",
    [1.6, 2],
    angles="swing",
    forces={"swing": "-0.01*swing_dot"},
)
