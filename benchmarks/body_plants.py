"""Rigid bodies in space, by the equations of Newton and Euler. They share no code with nonholo.

Each has a unit mass, and is written about its centre of mass. The tracker sees a point beside
that, in axes of its own.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation

POSE = ["x", "y", "z", "qx", "qy", "qz", "qw"]
GRAVITY = np.array([0, 0, -9.81])
MARKER, MOUNT = np.array([0.01, -0.02, 0.015]), Rotation.from_rotvec([0.2, -0.1, 0.3])
RATE, NOISE = 120, 2e-3  # in radians, and a tenth of it in metres
Start = Callable[[np.random.Generator, int], tuple[Rotation, np.ndarray]]


@dataclass(frozen=True)
class Plant:
    """Its shape is an ellipsoid with `semi_axes` about `centre`, wrapped in a `layer`.

    A pivoted body hangs at `centre`. The floor rises along x by `slope`, and turns about zero.
    """

    kind: str
    shape: str | None
    inertia: np.ndarray
    start: Start
    semi_axes: np.ndarray = field(default_factory=lambda: np.zeros(3))
    layer: float = 0.0
    centre: np.ndarray = field(default_factory=lambda: np.zeros(3))
    drag: float = 0.0
    rolling_friction: float = 0.0
    slope: float = 0.0
    table_rate: float = 0.0
    seconds: float = 6.0

    @property
    def normal(self) -> np.ndarray:
        return np.asarray(np.array([-self.slope, 0, 1]) / np.hypot(1, self.slope))

    def touching(self, normal: np.ndarray) -> np.ndarray:
        height = np.linalg.norm(self.semi_axes * normal, axis=-1, keepdims=True).clip(1e-30)
        return np.asarray(self.centre - self.semi_axes**2 * normal / height - self.layer * normal)

    def velocity(self, state: np.ndarray) -> np.ndarray:
        """Of the centre of mass. A state has its position, a quaternion, ω and its velocity."""
        if self.kind == "free":
            return state[:, 10:]
        turn = Rotation.from_quat(state[:, 3:7])
        lever = turn.apply(self.touching(turn.apply(self.normal, inverse=True)))
        floor = self.table_rate * np.cross(self.normal, state[:, :3] + lever)
        return np.asarray(floor + np.cross(lever, turn.apply(state[:, 7:10])))

    def rates(self, state: np.ndarray) -> np.ndarray:
        turn, omega = Rotation.from_quat(state[:, 3:7]), state[:, 7:10]
        vector, scalar, normal = state[:, 3:6], state[:, 6:7], turn.apply(self.normal, inverse=True)
        turning = np.c_[scalar * omega + np.cross(vector, omega), -(vector * omega).sum(1)] / 2
        rolling = omega - normal * (normal * omega).sum(1, keepdims=True)
        torque = np.cross(omega @ self.inertia, omega) - self.drag * omega
        torque -= (
            self.rolling_friction
            * rolling
            / np.linalg.norm(rolling, axis=1, keepdims=True).clip(1e-3)
        )
        rates = np.c_[self.velocity(state), turning, 0 * omega, 0 * omega + GRAVITY]
        inertia = self.inertia
        if self.kind != "free":  # the floor's force is whatever the centre's acceleration needs
            coasting = (
                self.velocity(state + 1e-5 * rates) - self.velocity(state - 1e-5 * rates)
            ) / 2e-5
            lever = self.touching(normal)
            torque += np.cross(lever, turn.apply(coasting - GRAVITY, inverse=True))
            inertia = (
                inertia
                + (lever**2).sum(1)[:, None, None] * np.eye(3)
                - lever[..., None] * lever[:, None]
            )
        rates[:, 7:10] = np.linalg.solve(inertia, torque[..., None])[..., 0]
        return np.asarray(rates)

    def first_states(self, seed: int, count: int) -> np.ndarray:
        turn, omega = self.start(random := np.random.default_rng(seed), count)
        place = -turn.apply(self.touching(turn.apply(self.normal, inverse=True)))
        if self.kind == "rolling":
            place += np.cross(self.normal, random.uniform(-0.5, 0.5, (count, 3)))
        return np.c_[
            place, turn.as_quat(), omega, random.uniform((-1, -1, 3), (1, 1, 5), (count, 3))
        ]

    def followed(self, first: np.ndarray, t: np.ndarray) -> np.ndarray:
        """(time, run, ·)"""

        def flat(_: float, state: np.ndarray) -> np.ndarray:
            return self.rates(state.reshape(first.shape)).ravel()

        solution = solve_ivp(flat, t[[0, -1]], first.ravel(), "DOP853", t, rtol=1e-8, atol=1e-9)
        return np.asarray(solution.y.T.reshape(len(t), *first.shape))

    def poses(self, seed: int, count: int = 5, seconds: float | None = None) -> np.ndarray:
        t = np.arange(round((seconds or self.seconds) * RATE) + 1) / RATE
        return tracked(self.followed(self.first_states(seed, count), t))


def tracked(states: np.ndarray) -> np.ndarray:
    turn = Rotation.from_quat(states[..., 3:7].reshape(-1, 4))
    place = states[..., :3].reshape(-1, 3) + turn.apply(MARKER)
    return np.asarray(np.c_[place, (turn * MOUNT).as_quat()].reshape(*states.shape[:-1], 7))


def spun(plant: Plant, spin: float, t: np.ndarray) -> np.ndarray:
    """The poses after a start with this spin, and a slight tilt."""
    tilt = Rotation.from_rotvec([0.05, 0.05, 0])
    place = -tilt.apply(plant.touching(tilt.apply(plant.normal, inverse=True)))
    first = np.array([[*place, *tilt.as_quat(), 0, 0, spin, 0, 0, 0]])
    return tracked(plant.followed(first, t))[:, 0]


def noisy(poses: np.ndarray, seed: int, noise: float = NOISE) -> np.ndarray:
    """With the signs that a tracker gives, whose w is never negative."""
    flat = poses.reshape(-1, 7)
    errors = np.random.default_rng([seed, 1]).normal(0, noise, (2, len(flat), 3))
    turn = Rotation.from_quat(flat[:, 3:]) * Rotation.from_rotvec(errors[0])
    return np.asarray(
        np.c_[flat[:, :3] + errors[1] / 10, turn.as_quat(canonical=True)].reshape(poses.shape)
    )


def table_of(poses: np.ndarray) -> pd.DataFrame:
    row, run = (x.T.ravel() for x in np.indices(poses.shape[:2]))
    return pd.DataFrame(poses[row, run], columns=POSE).assign(run=run, t=row / RATE)


def misses(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distances and the angles between poses (·, 7)."""
    between = Rotation.from_quat(first[:, 3:]).inv() * Rotation.from_quat(second[:, 3:])
    return np.linalg.norm(first[:, :3] - second[:, :3], axis=1), between.magnitude()


def _upright(tilt: float, spins: tuple[float, float], wobble: float) -> Start:
    def start(random: np.random.Generator, count: int) -> tuple[Rotation, np.ndarray]:
        turn = Rotation.from_euler("ZXY", random.uniform(-1, 1, (count, 3)) * [np.pi, tilt, tilt])
        spin = random.uniform(*spins, count) * random.choice([-1, 1], count)
        return turn, np.c_[random.uniform(-wobble, wobble, (count, 2)), spin]

    return start


def _tumbling(rate: float) -> Start:
    return lambda random, count: (
        Rotation.from_quat(random.normal(size=(count, 4))),
        random.normal(0, rate, (count, 3)),
    )


def _on_edge(random: np.random.Generator, count: int) -> tuple[Rotation, np.ndarray]:
    angles = np.c_[random.uniform(-3, 3, count), np.pi / 2 + random.uniform(-0.3, 0.3, count)]
    omega = np.c_[random.uniform(-1, 1, (count, 2)), random.uniform(9, 14, count)]
    return Rotation.from_euler("ZX", angles), omega


_SKEW = Rotation.from_euler("z", 0.12).as_matrix()
PLANTS = {
    "coin": Plant(
        "rolling", "disk", np.diag([2.5e-3, 2.5e-3, 5e-3]), _on_edge, np.array([0.1, 0.1, 0])
    ),
    "chaplygin_ball": Plant(
        "rolling", "ball", np.diag([2.5e-3, 4e-3, 5.5e-3]), _tumbling(3), layer=0.1, drag=1e-4
    ),
    "rattleback": Plant(
        "rolling",
        "ellipsoid",
        _SKEW @ np.diag([4e-4, 2.2e-3, 2.4e-3]) @ _SKEW.T,
        _upright(0.15, (1.5, 4), 0.3),
        np.array([0.12, 0.04, 0.025]),
        centre=np.array([0, 0, 0.004]),
    ),
    "heavy_top": Plant(
        "pivoted",
        None,
        np.diag([2e-3, 2.4e-3, 4e-3]),
        _upright(0.5, (15, 25), 1),
        centre=np.array([-0.003, 0, -0.03]),
    ),
    "thrown": Plant("free", None, np.diag([0.3, 0.8, 1.0]), _tumbling(4)),
    "ball_on_a_table": Plant(
        "rolling", "ball", 2 / 3 * 0.05**2 * np.eye(3), _tumbling(4), layer=0.05, table_rate=3.0
    ),
    "tyre_on_a_slope": Plant(
        "rolling",
        "torus",
        np.diag([5.3e-3, 5.3e-3, 0.0104]),
        _on_edge,
        np.array([0.1, 0.1, 0]),
        0.02,
        rolling_friction=2e-3,
        slope=0.02,
    ),
}
