"""One step of an embedded Runge-Kutta pair.

torchdiffeq's rk4 gives no error estimate, and none of its solvers runs under `torch.func`.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from scipy.integrate import RK45
from torch import Tensor

Field = Callable[[Tensor, Tensor], Tensor]


class Tableau(NamedTuple):
    """The last stage is the next state, so its rate also starts the next step."""

    stages: Sequence[Sequence[float]]
    error: Sequence[float]


# Kutta's 3/8 rule, against the third-order formula that its stages contain.
RK4 = Tableau(
    [[1 / 3], [-1 / 3, 1], [1, -1, 1], [1 / 8, 3 / 8, 3 / 8, 1 / 8]],
    [1 / 24, -1 / 8, 1 / 8, 1 / 8, -1 / 6],
)
DOPRI5 = Tableau([*(RK45.A[i, :i].tolist() for i in range(1, 6)), RK45.B.tolist()], RK45.E.tolist())


def advance(
    tableau: Tableau, field: Field, time: float, size: float, state: Tensor, rate: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """From a state and its rate: the next state, its rate, and the size of its error."""
    rates = [rate]

    def change(weights: Sequence[float]) -> Tensor:
        return torch.stack(rates, -1) @ torch.tensor(
            [size * w for w in weights], dtype=state.dtype, device=state.device
        )

    for weights in tableau.stages:
        moved = state + change(weights)
        at = torch.tensor(time + size * sum(weights), dtype=state.dtype, device=state.device)
        rates.append(field(at, moved))
    return moved, rates[-1], change(tableau.error).detach().abs()
