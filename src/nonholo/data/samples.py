"""All that a model gets to see."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, Self, TypeVar

import numpy as np
import torch
from torch import Tensor

from nonholo.errors import InputError

MAX_COORDINATES = 20
Frequency = tuple[int, ...]  # w, of the waves sin w·q and cos w·q


@dataclass(frozen=True)
class Samples:
    """States, their rates and the inputs, each (count, ·) in float64.

    The motion and its rate are p and ṗ for a Hamiltonian model, and q̇ and q̈ for a Lagrangian one.
    """

    q: Tensor
    motion: Tensor
    qdot: Tensor
    motion_rate: Tensor
    u: Tensor

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(torch.cat, zip(*(part.arrays().values() for part in parts), strict=True)))

    def __len__(self) -> int:
        return len(self.q)

    def __getitem__(self, index: slice | Tensor) -> Self:
        return type(self)(**{name: values[index] for name, values in self.arrays().items()})

    def arrays(self) -> dict[str, Tensor]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


Thinnable = TypeVar("Thinnable", Samples, list[Any])
Indexable = TypeVar("Indexable", bound=Any)  # by an array of places


def thinned(items: Thinnable, most: int) -> Thinnable:
    """Evenly spaced, and no more than `most`."""
    return items[:: math.ceil(len(items) / most)]


def evenly(items: Indexable, most: int) -> Indexable:
    """Unlike `thinned`, exactly `most` if there are as many, and with the last among them."""
    return items[np.linspace(0, len(items) - 1, min(most, len(items))).astype(int)]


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
    # A formula model's equations, or the constraints that a network starts from, as plain data.
    equations: dict[str, Any] | None = None
    form: Literal["p", "qdot"] = "qdot"  # of a formula model's data
    regular_mass: bool = True  # whether its M is positive across the constraints too
    nonlinear: bool = False  # whether some constraint is, in the velocities
    vehicle: dict[str, Any] | None = None  # its equations, as plain data
    vehicle_range: list[list[float]] | None = None  # the least and the greatest speed and turn rate

    def __post_init__(self) -> None:
        if len(self.coordinates) > MAX_COORDINATES:
            raise InputError(
                f"The system has {len(self.coordinates)} coordinates: expected at most "
                f"{MAX_COORDINATES}, beyond which time and memory grow too fast. "
                "Describe it with fewer, or learn its parts separately."
            )

    @property
    def is_angle(self) -> list[bool]:
        return [name in self.angles for name in self.coordinates]
