"""The shape of a model: all that is needed to build it, beside its settings and its weights."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from nonholo.components.component import Names
from nonholo.components.recipe import Recipe
from nonholo.errors import InputError

MAX_COORDINATES, MAX_STATED = 20, 50
Frequency = tuple[int, ...]  # w, of the waves sin w·q and cos w·q


@dataclass(frozen=True)
class Layout:
    coordinates: tuple[str, ...]
    angles: tuple[str, ...]
    n_constraints: int
    inputs: tuple[str, ...] = ()
    # The rows start as polynomials of this degree, in these coordinates or else in all, and with b.
    constraint_degree: int = 2
    constraint_inputs: tuple[int, ...] = ()
    constraint_affine: bool = True
    chain: tuple[tuple[Frequency, ...], ...] = ()  # or else as sums of waves: each row's own
    mass: list[list[float]] | None = None  # where the user knows it, for a Lagrangian model
    # A formula's equations, or the constraints that a network starts from, as plain data.
    recipe: dict[str, Any] | None = None
    form: Literal["p", "qdot"] = "qdot"  # of a formula model's data
    regular_mass: bool = True  # whether its M is positive across the constraints too
    nonlinear: bool = False  # whether some constraint is, in the velocities
    speed_range: list[list[float]] | None = None  # the least and greatest generalised speeds
    input_range: list[list[float]] | None = None  # and the same of the actuators
    # The last coordinates may be hidden, or stand for first-order states, as `Names` explains.
    n_hidden: int = 0
    n_states: int = 0
    sensors: tuple[str, ...] = ()
    position: tuple[int, ...] = ()
    quaternion: tuple[int, ...] = ()
    gravity: tuple[float, ...] = Names.gravity
    is_stated: bool = False  # whether its dynamics were, so that nothing large is searched

    def __post_init__(self) -> None:
        if len(self.coordinates) > (MAX_STATED if self.is_stated else MAX_COORDINATES):
            raise InputError(
                f"The system has {len(self.coordinates)} coordinates: expected at most "
                f"{MAX_COORDINATES}, or {MAX_STATED} if its physics is stated. Beyond that, time "
                "and memory grow too fast. "
                "Describe it with fewer, or learn its parts separately."
            )

    @property
    def is_angle(self) -> list[bool]:
        return [name in self.angles for name in self.coordinates]

    @property
    def names(self) -> Names:
        return Names(
            tuple(self.coordinates),
            tuple(self.angles),
            tuple(self.inputs),
            self.n_hidden,
            self.n_states,
            tuple(self.sensors),
            tuple(self.position),
            tuple(self.quaternion),
            tuple(self.gravity),
        )

    def built_recipe(self) -> Recipe:
        assert self.recipe is not None
        return Recipe.from_plain(self.names, self.recipe)


def joints_of(frequencies: Iterable[Frequency]) -> set[int]:
    return {index for w in frequencies for index, multiple in enumerate(w) if multiple}
