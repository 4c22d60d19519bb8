"""Simulated vehicles whose commands arrive late. No code is shared with nonholo."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

RATE, SUBSTEPS, COMMAND_RATE = 100, 2, 20
NOISE = 1e-3  # metres and radians
Rates = Callable[[np.ndarray, np.ndarray], list[np.ndarray]]


@dataclass(frozen=True)
class Plant:
    """`rates` of the state, whose first entries are the `coordinates`, under the delayed commands.

    The marker is at `marker` (ahead, left, askew). `responses` are the total response times.
    """

    coordinates: list[str]
    ranges: dict[str, tuple[float, float]]
    size: int
    rates: Rates
    delays: tuple[float, float]
    responses: tuple[float, float]
    marker: tuple[float, float, float]

    def drives(
        self, seed: int, runs: int, seconds: float, noise: float = NOISE
    ) -> list[pd.DataFrame]:
        """Commands jump or glide to a new value about once a second, and are often zero."""
        random, count = np.random.default_rng(seed), round(seconds * RATE)
        low, high = np.array([*self.ranges.values()]).T
        messages = np.zeros((round(seconds * COMMAND_RATE) + 1, runs, 2))
        goal, glide = np.zeros((runs, 2)), np.ones((runs, 2))
        for row in range(COMMAND_RATE, len(messages)):
            new = random.random((runs, 2)) < 0.8 / COMMAND_RATE
            drawn = random.uniform(low, high, (runs, 2)) * (random.random((runs, 2)) > 0.15)
            goal = np.where(new, drawn, goal)
            glide = np.where(new, random.choice([0.25, 1], (runs, 2)), glide)
            messages[row] = messages[row - 1] + glide * (goal - messages[row - 1])
        state, h, states = np.zeros((self.size, runs)), 1 / RATE / SUBSTEPS, []
        state[2 : len(self.coordinates)] = random.uniform(-np.pi, np.pi, runs)
        for step in range(count * SUBSTEPS):
            states.append(state)
            rows = (((step + 0.5) * h - np.array(self.delays)) * COMMAND_RATE).clip(0).astype(int)
            u = messages[rows, :, [0, 1]]
            state = self._stepped(state, u)
        q = self._tracked(states)
        q = q + random.normal(0, noise, q.shape)
        u = messages[np.arange(count) * COMMAND_RATE // RATE]
        columns = ["t", *self.coordinates, *self.ranges]
        return [
            pd.DataFrame(np.c_[np.arange(count) / RATE, q[..., k], u[:, k]], columns=columns)
            for k in range(runs)
        ]

    def _stepped(self, state: np.ndarray, u: np.ndarray) -> np.ndarray:
        h = 1 / RATE / SUBSTEPS
        middle = state + h / 2 * np.array(self.rates(state, u))
        return np.asarray(state + h * np.array(self.rates(middle, u)))

    def _tracked(self, states: list[np.ndarray]) -> np.ndarray:
        q = np.array(states[::SUBSTEPS])[:, : len(self.coordinates)]
        lever = complex(*self.marker[:2]) * np.exp(1j * q[:, 2])
        q[:, 0] += lever.real
        q[:, 1] += lever.imag
        q[:, 2] -= self.marker[2]
        return q

    def forecast(self, q: np.ndarray, u: np.ndarray) -> np.ndarray:
        """With the true equations and constants, from a start that is fitted to the past `q`.

        Both are (time, windows, ·). No fitted model can be expected to do better.
        """
        lead = int(np.ceil(max(self.delays) * RATE))  # rows whose commands came before the window
        late = [np.roll(u[..., k], round(x * RATE), 0) for k, x in enumerate(self.delays)]
        commands, past = np.stack(late, 1)[lead:, ..., None], q[lead:].swapaxes(1, 2)[..., None]

        def followed(start: np.ndarray, rows: int) -> np.ndarray:
            states = [start]
            for command in commands[: rows - 1].repeat(SUBSTEPS, 0):
                states.append(self._stepped(states[-1], command))
            return self._tracked(states)

        start = np.zeros((self.size, q.shape[1], 1))
        start[: q.shape[2]] = past[0]
        nudges = 1e-6 * np.eye(self.size, self.size + 1, 1)[:, None]
        for rows in np.repeat([5, 10, 30, len(past)], 8):
            paths = followed(start + nudges, rows)
            misses = (paths[..., :1] - past[:rows]).reshape(-1, q.shape[1], 1).swapaxes(0, 1)
            slopes = (paths[..., 1:] - paths[..., :1]).reshape(-1, q.shape[1], self.size) / 1e-6
            normal = (slopes := slopes.swapaxes(0, 1)).mT @ slopes + 1e-4 * np.eye(self.size)
            step = np.linalg.solve(normal, slopes.mT @ misses).swapaxes(0, 1)
            start -= step / np.maximum(1, np.abs(step).max(0) / 0.5)
            if "steering" in self.ranges:  # which shows only while the car moves
                start[-1] = start[-1].clip(-0.4, 0.4)
        return np.asarray(followed(start, len(commands))[..., 0].swapaxes(1, 2))


def _beyond(command: np.ndarray, zone: float) -> np.ndarray:
    return np.asarray(command - command.clip(-zone, zone))


def _differential_drive(state: np.ndarray, u: np.ndarray) -> list[np.ndarray]:
    """Unequal wheels, dead zones, and a limit on the speed."""
    _, _, heading, speed, turn = state
    ahead, about = 0.95 * _beyond(u[0].clip(-0.6, 0.6), 0.03), 0.85 * _beyond(u[1], 0.1)
    goals = ahead, about + 0.06 * ahead
    return [
        speed * np.cos(heading),
        speed * np.sin(heading),
        turn,
        (goals[0] - speed) / 0.15,
        (goals[1] - turn) / 0.1,
    ]


def _limited_wheels(state: np.ndarray, u: np.ndarray) -> list[np.ndarray]:
    """Each wheel's controller limits its acceleration to 1 m/s². They are 0.3 m apart."""
    _, _, heading, speed, turn = state
    left, right = (
        ((u[0] - speed + way * 0.15 * (u[1] - turn)) / 0.1).clip(-1, 1) for way in (-1, 1)
    )
    velocity = [speed * np.cos(heading), speed * np.sin(heading), turn]
    return [*velocity, (left + right) / 2, (right - left) / 0.3]


def _on_rubber(front: np.ndarray, rear: np.ndarray, steering: np.ndarray) -> list[np.ndarray]:
    """From each axle's velocity in the body, as a complex number."""
    floor = np.hypot(rear.real, 0.4)
    slips = (front.real * np.tan(steering) - front.imag) / floor, -rear.imag / floor
    return [4.2 * np.tanh(7 * slips[0]), 5.5 * np.tanh(8 * slips[1])]


def _on_plastic(front: np.ndarray, rear: np.ndarray, steering: np.ndarray) -> list[np.ndarray]:
    """By Pacejka's formula. The rear has little more grip than it needs, so the car drifts."""
    wheels = front * np.exp(-1j * steering), rear
    angles = [-np.arctan2(x.imag, np.hypot(x.real, 0.1)) for x in wheels]
    return [
        d * np.sin(1.2 * np.arctan(b * x))
        for b, d, x in zip((5, 3), (1.6, 1.84), angles, strict=True)
    ]


def _car_on_tyres(
    tyres: Callable[..., list[np.ndarray]], state: np.ndarray, u: np.ndarray
) -> list[np.ndarray]:
    """A 1:10 car under a speed controller. Its `tyres` give the forces for a unit mass."""
    _, _, heading, speed, side, turn, steering = state
    front, rear, gyration = 0.15, 0.13, 0.13
    forces = tyres(*(speed + 1j * (side + x * turn) for x in (front, -rear)), steering)
    return [
        speed * np.cos(heading) - side * np.sin(heading),
        speed * np.sin(heading) + side * np.cos(heading),
        turn,
        (3 * _beyond(u[0], 0.08) - speed) / 0.4 - forces[0] * np.sin(steering) + side * turn,
        forces[0] * np.cos(steering) + forces[1] - speed * turn,
        (front * forces[0] * np.cos(steering) - rear * forces[1]) / gyration**2,
        (0.35 * u[1].clip(-0.85, 0.85) + 0.01 - steering) / 0.08,
    ]


def _car_with_trailer(state: np.ndarray, u: np.ndarray) -> list[np.ndarray]:
    """It rolls without slip. The hitch is behind the rear axle."""
    _, _, heading, trailer, speed, steering = state
    turn, bend = speed * np.tan(steering) / 0.3, heading - trailer
    return [
        speed * np.cos(heading),
        speed * np.sin(heading),
        turn,
        (speed * np.sin(bend) - 0.08 * turn * np.cos(bend)) / 0.4,
        (1.2 * _beyond(u[0], 0.08) - speed) / 0.3,
        (0.45 * u[1].clip(-0.85, 0.85) + 0.01 - steering) / 0.1,
    ]


POSE, CAR = ["x", "y", "heading"], {"throttle": (0.0, 1.0), "steering": (-1.0, 1.0)}
PLANTS = {
    "differential_drive": Plant(
        POSE,
        {"ahead": (-0.5, 0.8), "about": (-2, 2)},
        5,
        _differential_drive,
        (0.12, 0.08),
        (0.27, 0.18),
        (0.05, 0.02, 0.04),
    ),
    "slipping_car": Plant(
        POSE,
        CAR,
        7,
        partial(_car_on_tyres, _on_rubber),
        (0.06, 0.1),
        (0.46, np.nan),
        (0.03, 0, -0.02),
    ),
    "car_with_trailer": Plant(
        [*POSE, "trailer"], CAR, 6, _car_with_trailer, (0.1, 0.06), (0.4, 0.16), (0.1, 0, 0.02)
    ),
}
PLANTS["drifting_car"] = Plant(
    POSE, CAR, 7, partial(_car_on_tyres, _on_plastic), (0.06, 0.1), (0.46, np.nan), (0.03, 0, -0.02)
)
PLANTS["limited_wheels"] = Plant(
    POSE, PLANTS["differential_drive"].ranges, 5, _limited_wheels, (0.1, 0.1), (0.2, 0.2), (0, 0, 0)
)
