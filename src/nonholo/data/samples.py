"""All that a model gets to see."""

from dataclasses import dataclass, fields
from typing import Self

from torch import Tensor

from nonholo.errors import InputError

MAX_COORDINATES = 16


@dataclass(frozen=True)
class Samples:
    """States and their rates, each (count, n) in float64."""

    q: Tensor
    p: Tensor
    qdot: Tensor
    pdot: Tensor

    def __len__(self) -> int:
        return len(self.q)

    def __getitem__(self, index: slice | Tensor) -> Self:
        return type(self)(**{name: values[index] for name, values in self.arrays().items()})

    def arrays(self) -> dict[str, Tensor]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


@dataclass(frozen=True)
class Layout:
    coordinates: tuple[str, ...]
    angles: tuple[str, ...]
    n_constraints: int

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
