"""What drives a simulation: a signal in time, or a feedback law."""

from bisect import bisect_right
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

APART = 1e-9  # seconds: closer knots are one


class Pieces:
    """Inputs in closed form, from each of the `knots` to the next.

    `parts` (knots, 5, k) has each piece's origin in time, level, slope, transient and its decay.
    """

    def __init__(self, knots: np.ndarray, parts: np.ndarray) -> None:
        self.knots, self.parts, self.width = knots.tolist(), parts, parts.shape[-1]

    @staticmethod
    def value(
        xp: Any, time: Any, origin: Any, level: Any, slope: Any, transient: Any, decay: Any
    ) -> Any:
        return level + slope * (time - origin) + transient * xp.exp(decay * (origin - time))

    def stops(self, first: float, last: float) -> list[float]:
        return [*(x for x in self.knots if first + APART < x < last - APART), last]

    def index(self, first: float, last: float) -> int:
        return max(0, bisect_right(self.knots, (first + last) / 2) - 1)

    def within(self, first: float, last: float) -> np.ndarray:
        return np.asarray(self.parts[self.index(first, last)].ravel())

    def at(self, time: float) -> np.ndarray:
        return np.asarray(self.value(np, time, *self.within(time, time).reshape(5, self.width)))


class Drive(NamedTuple):
    """`law(time, q, qdot)` gives u (..., k). With `kinked`, it has kinks at the outputs.

    With `feedback`, it may depend on the state. `table` gives the knots and the parts
    (knots, ..., 5, k) of its `Pieces`, if it has any; `of_arrays` is the law on NumPy's arrays.
    """

    law: Callable[[Tensor, Tensor, Tensor], Tensor]
    kinked: bool = False
    feedback: bool = False
    table: Callable[[], tuple[np.ndarray, np.ndarray]] | None = None
    of_arrays: Callable[[float, np.ndarray, np.ndarray], np.ndarray] | None = None


def stacked_parts(*parts: Any) -> np.ndarray:
    """Those that are left out at the end are zero."""
    return np.stack(np.broadcast_arrays(*parts, *[0.0] * (5 - len(parts))), -2)


def constant(u: Tensor) -> Drive:
    def table() -> tuple[np.ndarray, np.ndarray]:
        return np.zeros(0), stacked_parts(0.0, u.detach().cpu().numpy()[None])

    return Drive(lambda time, q, qdot: u, table=table)


def signal(t: Tensor, values: Tensor) -> Drive:
    """Straight lines between `values`, whose first axis is `t`."""
    if len(t) == 1:
        return constant(values[0])

    def law(time: Tensor, q: Tensor, qdot: Tensor) -> Tensor:
        after = int(torch.searchsorted(t, time.detach()).clamp(1, len(t) - 1))
        share = (time - t[after - 1]) / (t[after] - t[after - 1])
        return torch.lerp(values[after - 1], values[after], share)

    def table() -> tuple[np.ndarray, np.ndarray]:
        times, levels = t.detach().cpu().numpy(), values.detach().cpu().numpy()
        column = times.reshape(-1, *[1] * (levels.ndim - 1))
        slopes = np.diff(levels, axis=0) / np.diff(column, axis=0)
        bends = np.r_[True, (slopes[1:] != slopes[:-1]).any(tuple(range(1, slopes.ndim)))]
        return times[:-1][bends], stacked_parts(column[:-1], levels[:-1], slopes)[bends]

    return Drive(law, kinked=True, table=table)
