"""What a joint has beside its links: friction, a motor's rotor, and an offset of its torque.

A key is ("joint", law, i), or ("joint", law, i, j, sign) for a motor that turns two joints. It
then acts along the speed q̇ᵢ + sign · q̇ⱼ.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from nonholo.components.component import Names, Part
from nonholo.equations.expressions import ONE, Expression, add, apply, name, parameter


class Law(NamedTuple):
    """`resistance` is the force against a speed, for a coefficient of one. A rotor has none."""

    label: str
    complexity: float
    resistance: Callable[[Expression], Expression] | None = None
    is_positive: bool = True


USUAL = -4.5  # the complexity of what nearly every joint has, which therefore needs little evidence
LAWS = {
    "rotor": Law("rotor of", USUAL),
    "viscous": Law("viscous friction on", USUAL, lambda s: s),
    "dry": Law("dry friction on", USUAL, lambda s: apply("dry", s)),
    "offset": Law("offset of", -2.0, lambda s: ONE, is_positive=False),
    # Warm grease thins, so a gearbox's friction often grows more slowly than its speed.
    "root": Law("root friction on", -2.0, lambda s: s * (s**2 + 1e-6) ** -0.25),
    "quadratic": Law("quadratic drag on", 0.0, lambda s: s * apply("abs", s)),
}
OF_A_SHARED_MOTOR = ("rotor", "viscous", "dry")
SHARED = 4.0  # the complexity that a second joint adds


def _along(key: Any) -> dict[int, int]:
    return {key[2]: 1} | ({key[3]: key[4]} if key[3:] else {})


def joint_parts(key: Any) -> Iterator[Part]:
    speed = add(*(sign * name(f"v{index}") for index, sign in _along(key).items()))
    if (resistance := LAWS[key[1]].resistance) is None:
        yield Part("lagrangian", 0, parameter(key) / 2 * speed**2)
        return
    for index, sign in _along(key).items():
        yield Part("force", index, -sign * parameter(key) * resistance(speed))


def joint_label(key: Any, names: Names) -> str:
    second = f" {'+' if key[4] > 0 else '-'} {names.coordinates[key[3]]}" if key[3:] else ""
    return f"{LAWS[key[1]].label} {names.coordinates[key[2]]}{second}"
