"""What a simulation gives."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

ArrayT = TypeVar("ArrayT")


@dataclass(frozen=True)
class Trajectory(Generic[ArrayT]):
    """States with time as the first axis; NaN from where a trajectory failed.

    `p` is None for Lagrangian dynamics. `status` is "ok", "diverged", "stalled", "inaccurate" where
    fixed steps were too long, or "singular" where a nonlinear constraint's ∂φ/∂q̇ lost its rank, at
    the time `singular_at`. `left_data_at` is the first time in `t` at which the state lay outside
    the training data, or None. For a batch of starts these three are NumPy arrays of the batch's
    shape, with NaN for None.
    """

    t: ArrayT
    q: ArrayT
    p: ArrayT | None
    qdot: ArrayT
    status: Any
    left_data_at: Any
    singular_at: Any = None
    states: ArrayT | None = None  # the first-order ones, where the model has any

    @property
    def motion(self) -> ArrayT:
        return self.qdot if self.p is None else self.p


def outcome(status: np.ndarray, *times: np.ndarray) -> tuple[Any, ...]:
    """The last fields of a `Trajectory`: arrays for a batch, and plain values for one start."""
    if status.ndim:
        return status, *times
    return str(status), *(None if np.isnan(time) else float(time) for time in times)
