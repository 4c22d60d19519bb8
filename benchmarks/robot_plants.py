"""Simulated robots: their URDFs, and their true motion by other means than nonholo's."""

from typing import Any

import numpy as np
import pandas as pd
import pinocchio
from scipy.spatial.transform import Rotation

AXLE = '<origin rpy="1.5708 0 0"/>'


def _text(values: Any) -> str:
    return " ".join(repr(float(x)) for x in values)


def link(
    name: str, mass: float, centre: Any, moments: Any, turn: Any = (0, 0, 0), radius: float = 0
) -> str:
    inertia = " ".join(f'i{x}{x}="{y}"' for x, y in zip("xyz", moments, strict=True))
    cylinder = f'<cylinder radius="{radius}" length="0.02"/>'
    wheel = f"<collision>{AXLE}<geometry>{cylinder}</geometry></collision>"
    return (
        f'<link name="{name}"><inertial><origin xyz="{_text(centre)}" rpy="{_text(turn)}"/>'
        f'<mass value="{mass}"/><inertia {inertia} ixy="0" ixz="0" iyz="0"/></inertial>'
        f"{wheel * bool(radius)}</link>\n"
    )


def joint(
    name: str, kind: str, parent: str, child: str, place: Any, axis: Any, turn: Any = (0, 0, 0)
) -> str:
    return (
        f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>'
        f'<origin xyz="{_text(place)}" rpy="{_text(turn)}"/><axis xyz="{_text(axis)}"/>'
        '<limit lower="-9" upper="9" effort="999" velocity="99"/></joint>\n'
    )


def urdf(*parts: str) -> str:
    return f'<robot name="robot">\n{"".join(parts)}</robot>'


def tree(
    seed: int, count: int, chain: bool = True, error: float = 0.0, kinds: Any = ("revolute",)
) -> str:
    """Each link's values are off by about this `error`, as in a file that was never checked."""
    random = np.random.default_rng(seed)
    errors = np.random.default_rng([seed, 1])
    parts = ['<link name="l0"/>']
    for k in range(1, count + 1):
        mass, spreads = random.uniform(1, 4) * 0.85 ** (k % 7), random.uniform(0.03, 0.12, 3) ** 2
        off = np.exp(error * errors.normal(size=4))
        mass = mass * off[0]
        spreads = spreads * off[1:]
        centre = random.normal(0, 0.06, 3) + errors.normal(0, error / 10, 3)
        parts.append(
            link(f"l{k}", mass, centre, mass * (spreads.sum() - spreads), random.uniform(-1, 1, 3))
        )
        parent = k - 1 if chain or random.random() < 0.7 else random.integers(k)
        axis = Rotation.from_quat(random.normal(size=4)).apply([0, 0, 1])
        turn = random.uniform(-3, 3, 3)
        if chain:  # as in an industrial arm
            axis, turn = np.eye(3)[2], np.eye(3)[0] * np.pi / 2 * (-1) ** k * (k > 1)
        parts.append(
            joint(
                f"j{k}",
                random.choice(kinds),
                f"l{parent}",
                f"l{k}",
                random.uniform(-0.2, 0.2, 3),
                axis,
                turn,
            )
        )
    return urdf(*parts)


def rigid_torques(text: str, names: list[str], *states: np.ndarray) -> np.ndarray:
    """By Pinocchio, for q, q̇ and q̈ (samples, n) of the joints with these `names`."""
    model = pinocchio.buildModelFromXML(text)
    data, order = model.createData(), [names.index(x) for x in list(model.names)[1:]]
    rows = zip(*(x[:, order] for x in states), strict=True)
    return np.array([pinocchio.rnea(model, data, *x).copy() for x in rows])[:, np.argsort(order)]


def friction_of(count: int) -> dict[str, np.ndarray]:
    random = np.random.default_rng(count)
    return {
        law: random.uniform(0.5, 1.5, count) * size
        for law, size in (
            ("rotor of", 0.05),
            ("viscous friction on", 0.5),
            ("dry friction on", 0.6),
        )
    }


def excited(text: str, count: int, seed: int, runs: int = 5, noise: float = 1e-4) -> pd.DataFrame:
    """Runs of 6 s at 200 Hz along sums of sines. The torques have noise of 2 %."""
    random, t, tables = np.random.default_rng([seed, 2]), np.arange(1200) / 200, []
    names = [f"j{k}" for k in range(1, count + 1)]
    (rotor, viscous, dry) = friction_of(count).values()
    for run in range(runs):
        rates, phases = random.uniform(0.5, 6, (count, 4)), random.uniform(0, 7, (count, 4))
        waves = np.exp(1j * (t[:, None, None] * rates + phases)) / rates.clip(1.5)
        q, qdot, qddot = ((waves * (1j * rates) ** order).real.sum(2) for order in range(3))
        q += random.uniform(-1, 1, count)
        torques = (
            rigid_torques(text, names, q, qdot, qddot)
            + rotor * qddot
            + viscous * qdot
            + dry * np.sign(qdot)
        )
        measured = np.c_[random.normal(q, noise), random.normal(torques, 0.02 * torques.std(0))]
        tables.append(
            pd.DataFrame(measured, columns=[*names, *(f"tau_{x}" for x in names)]).assign(
                run=run, t=t
            )
        )
    return pd.concat(tables)
