"""What drives a simulation: a signal in time, or a feedback law."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor


class Drive(NamedTuple):
    """`law(time, q, qdot)` gives u (..., k). With `kinked`, it has kinks at the outputs.

    With `feedback`, it may depend on the state.
    """

    law: Callable[[Tensor, Tensor, Tensor], Tensor]
    kinked: bool = False
    feedback: bool = False


def constant(u: Tensor) -> Drive:
    return Drive(lambda time, q, qdot: u)


def signal(t: Tensor, values: Tensor) -> Drive:
    """Straight lines between `values`, whose first axis is `t`."""
    if len(t) == 1:
        return constant(values[0])

    def law(time: Tensor, q: Tensor, qdot: Tensor) -> Tensor:
        after = int(torch.searchsorted(t, time.detach()).clamp(1, len(t) - 1))
        share = (time - t[after - 1]) / (t[after] - t[after - 1])
        return torch.lerp(values[after - 1], values[after], share)

    return Drive(law, kinked=True)
