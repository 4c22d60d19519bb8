"""States with their rates: all that a network gets to see."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self, TypeVar

import numpy as np

from nonholo.arrays import Array, namespace, to_numpy


@dataclass(frozen=True)
class Samples:
    """States, their rates and the inputs, each (count, ·) in float64: all NumPy's, or all tensors.

    The motion and its rate are p and ṗ for a Hamiltonian model, and q̇ and q̈ for a Lagrangian one.
    """

    q: Array
    motion: Array
    qdot: Array
    motion_rate: Array
    u: Array

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        columns = zip(*(part.arrays().values() for part in parts), strict=True)
        return cls(*map(namespace(parts[0].q).concatenate, columns))

    def __len__(self) -> int:
        return len(self.q)

    def __getitem__(self, index: slice | Array) -> Self:
        return type(self)(**{name: values[index] for name, values in self.arrays().items()})

    def arrays(self) -> dict[str, Array]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def in_numpy(self) -> Self:
        return type(self)(*map(to_numpy, self.arrays().values()))

    def in_torch(self) -> Self:
        import torch  # which a formula is spared

        return type(self)(*(torch.tensor(x.copy()) for x in self.in_numpy().arrays().values()))


Thinnable = TypeVar("Thinnable", Samples, list[Any])
Indexable = TypeVar("Indexable", bound=Any)  # by an array of places


def thinned(items: Thinnable, most: int) -> Thinnable:
    """Evenly spaced, and no more than `most`."""
    return items[:: math.ceil(len(items) / most)]


def evenly(items: Indexable, most: int) -> Indexable:
    """Unlike `thinned`, exactly `most` if there are as many, and with the last among them."""
    return items[np.linspace(0, len(items) - 1, min(most, len(items))).astype(int)]
