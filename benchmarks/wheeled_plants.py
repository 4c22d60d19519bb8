"""A balancing robot and a tractor with trailers: their URDFs, and equations derived by hand."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.integrate import solve_ivp

from benchmarks.robot_plants import joint, link, urdf

RADIUS, HALF_TRACK, WHEEL_MASS, SPIN, TILT = 0.1, 0.2, 0.5, 2.5e-3, 1.3e-3
# What a pair of wheels adds to the mass ahead, and to the inertia about the vertical.
AHEAD = 2 * (WHEEL_MASS + SPIN / RADIUS**2)
ABOUT = AHEAD * HALF_TRACK**2 + 2 * TILT
RATE, NOISE = 60, 2e-3


def _axle(body: str, off: Callable[[], float]) -> list[str]:
    parts = []
    for side, way in (("left", 1), ("right", -1)):
        name, factor = f"{body}_{side}", off()
        parts.append(
            link(
                f"{name}_wheel",
                WHEEL_MASS * factor,
                [0] * 3,
                factor * np.array([TILT, SPIN, TILT]),
                radius=RADIUS,
            )
        )
        parts.append(
            joint(name, "continuous", body, f"{name}_wheel", [0, way * HALF_TRACK, 0], [0, 1, 0])
        )
    return parts


@dataclass(frozen=True)
class Wheeled:
    """Its state has the measured `coordinates`, and then its speeds. The two inputs are torques."""

    coordinates: list[str]
    description: Callable[[Callable[[], float]], list[str]]
    driven: str
    rates: Callable[[np.ndarray, np.ndarray], np.ndarray]
    start: Callable[[np.random.Generator], np.ndarray]
    feedback: Callable[[np.ndarray], float]

    def physics(self, error: float) -> dict[str, Any]:
        """With masses and inertias that are off by about this share."""
        random = np.random.default_rng(0)
        parts = self.description(lambda: float(np.exp(error * random.normal())))
        return {
            "urdf": urdf(*parts),
            "base": self.coordinates[:3],
            "rolls": [x.split('"')[1] for x in parts if "cylinder" in x],
            "forces": {f"{self.driven}_{side}": side for side in ("left", "right")},
        }

    def runs(self, seed: int, count: int = 5) -> tuple[np.ndarray, np.ndarray]:
        """The states and the inputs (runs, time, ·) of runs of 6 s."""
        random, t, found = np.random.default_rng(seed), np.arange(6 * RATE + 1) / RATE, []
        for _ in range(count):
            waves = random.uniform(0.7, 5, (2, 3)), random.uniform(0, 7, (2, 3))

            def law(time: float, state: np.ndarray, waves: Any = waves) -> np.ndarray:
                ahead, about = np.sin(waves[0] * time + waves[1]).sum(1)
                return np.asarray(
                    self.feedback(state) + 0.3 * ahead + 0.1 * about * np.array([-1, 1])
                )

            states = solve_ivp(
                lambda time, x: self.rates(x, law(time, x)),
                (0, 6),
                self.start(random),
                "DOP853",
                t,
                rtol=1e-10,
                atol=1e-10,
            ).y.T
            found.append((states, np.array([*map(law, t, states)])))
        return np.array([x for x, _ in found]), np.array([u for _, u in found])

    def table(self, seed: int) -> pd.DataFrame:
        (states, u), n = self.runs(seed), len(self.coordinates)
        run, row = np.indices(states.shape[:2])
        q = np.random.default_rng([seed, 1]).normal(states[..., :n], NOISE)
        table = pd.DataFrame(
            np.concatenate(np.concatenate([q, u], 2)), columns=[*self.coordinates, "left", "right"]
        )
        return table.assign(run=run.ravel(), t=row.ravel() / RATE)

    def motion(self, state: np.ndarray, u: np.ndarray) -> np.ndarray:
        """q, q̇ and q̈ of the measured coordinates."""
        rates = self.rates(state, u)
        second = (self.rates(state + 1e-5 * rates, u) - self.rates(state - 1e-5 * rates, u)) / 2e-5
        return np.array([state, rates, second])[:, : len(self.coordinates)]


def balancing_robot() -> Wheeled:
    """Its root is a frame on the axle, without a mass. Its body leans forward by `pitch`."""
    mass, height, (roll, pitch, yaw) = 5.0, 0.3, (0.15, 0.12, 0.06)

    def description(off: Callable[[], float]) -> list[str]:
        body = link(
            "body", mass * off(), [0, 0, height * off()], off() * np.array([roll, pitch, yaw])
        )
        return [
            '<link name="axle"/>',
            body,
            joint("pitch", "continuous", "axle", "body", [0] * 3, [0, 1, 0]),
            *_axle("body", off),
        ]

    def rates(state: np.ndarray, u: np.ndarray) -> np.ndarray:
        _, _, heading, lean, speed, turn, leaning = state
        sin = np.sin(lean)
        cos = np.cos(lean)
        moment = mass * height
        swung = mass * height**2 + roll - yaw
        matrix = [[mass + AHEAD, moment * cos], [moment * cos, pitch + mass * height**2]]
        forces = [
            u.sum() / RADIUS + moment * sin * (leaning**2 + turn**2),
            moment * 9.81 * sin + swung * sin * cos * turn**2 - u.sum(),
        ]
        ahead, forward = np.linalg.solve(matrix, forces)
        torque = (u[1] - u[0]) * HALF_TRACK / RADIUS - (
            moment * speed + 2 * swung * cos * leaning
        ) * sin * turn
        turning = torque / (yaw + ABOUT + swung * sin**2)
        return np.array(
            [
                speed * np.cos(heading),
                speed * np.sin(heading),
                turn,
                leaning,
                ahead,
                turning,
                forward,
            ]
        )

    return Wheeled(
        ["x", "y", "heading", "pitch"],
        description,
        "body",
        rates,
        lambda random: random.uniform(-1, 1, 7) * [1, 1, 3, 0.3, 1, 1, 0.5],
        lambda state: 5 * state[3] + 0.6 * state[6] + 0.4 * state[4],
    )


def tractor(trailers: int) -> Wheeled:
    """Each trailer is hitched at the axle before it. Its coordinate is the bend of that hitch."""
    mass, ahead, inertia, length, count = 2.0, 0.1, 0.05, 0.5, trailers + 1

    def description(off: Callable[[], float]) -> list[str]:
        parts = []
        for k in range(count):
            parts += [
                link(
                    f"car{k}",
                    mass * off(),
                    [ahead * off(), 0, 0],
                    off() * inertia * np.array([0.6, 0.6, 1]),
                ),
                *_axle(f"car{k}", off),
            ]
            if k:
                parts += [
                    f'<link name="bar{k}"/>',
                    joint(f"bend{k}", "continuous", f"car{k - 1}", f"bar{k}", [0] * 3, [0, 0, 1]),
                ]
                parts.append(
                    joint(f"to_axle{k}", "fixed", f"bar{k}", f"car{k}", [-length, 0, 0], [0, 0, 1])
                )
        return parts

    def of_speeds(bends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each car's speed and turn rate, for a unit speed of the tractor."""
        speeds = np.cumprod(np.r_[1, np.cos(bends)])
        return speeds, np.r_[0, -speeds[:-1] * np.sin(bends) / length]

    def rates(state: np.ndarray, u: np.ndarray) -> np.ndarray:
        heading, bends, (speed, turn) = state[2], state[3:-2], state[-2:]
        speeds, turns = of_speeds(bends)
        actual = np.r_[turn, speed * turns[1:]]
        bending = np.diff(actual)
        speeding, turning = (x.imag / 1e-20 for x in of_speeds(bends + 1e-20j * bending))
        along, about, moment = mass + AHEAD, inertia + mass * ahead**2 + ABOUT, mass * ahead
        # Kane's equations: each car's inertial force and torque, along its share of the speed.
        forces = along * speed * speeding - moment * actual**2
        torques = about * speed * turning + moment * speed * speeds * actual
        first = (u.sum() / RADIUS - speeds @ forces - turns @ torques) / (
            along * speeds @ speeds + about * turns @ turns
        )
        second = ((u[1] - u[0]) * HALF_TRACK / RADIUS - torques[0]) / about
        return np.r_[speed * np.cos(heading), speed * np.sin(heading), turn, bending, first, second]

    return Wheeled(
        ["x", "y", "heading", *(f"bend{k}" for k in range(1, count))],
        description,
        "car0",
        rates,
        lambda random: np.r_[random.uniform(-1, 1, 3), random.uniform(-0.5, 0.5, trailers), 1, 0],
        lambda state: 0.5 * (1 - state[-2]),
    )
