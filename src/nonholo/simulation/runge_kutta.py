"""One step of an embedded Runge-Kutta pair.

torchdiffeq's rk4 gives no error estimate, and none of its solvers runs under `torch.func`.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from nonholo.arrays import Array, detached

Rates = Callable[[float, Array], Array]  # of the time and the state


class Tableau(NamedTuple):
    """The last stage is the next state, so its rate also starts the next step."""

    stages: Sequence[Sequence[float]]
    error: Sequence[float]


# Kutta's 3/8 rule, against the third-order formula that its stages contain.
RK4 = Tableau(
    [[1 / 3], [-1 / 3, 1], [1, -1, 1], [1 / 8, 3 / 8, 3 / 8, 1 / 8]],
    [1 / 24, -1 / 8, 1 / 8, 1 / 8, -1 / 6],
)


@cache
def dopri5() -> Tableau:
    from scipy.integrate import RK45  # slow to import

    return Tableau(
        [*(RK45.A[i, :i].tolist() for i in range(1, 6)), RK45.B.tolist()], RK45.E.tolist()
    )


def _combined(weights: Sequence[float], rates: list[Array], size: float) -> Array:
    first, *others = (
        size * weight * rate for weight, rate in zip(weights, rates, strict=True) if weight
    )
    return sum(others, first)


def stages(
    tableau: Tableau, field: Rates, time: float, size: float, state: Array, rate: Array
) -> tuple[Array, list[Array]]:
    """From a state and its rate: the next state, and the rates on the way to it."""
    rates = [rate]
    for weights in tableau.stages[:-1]:
        rates.append(field(time + size * sum(weights), state + _combined(weights, rates, size)))
    return state + _combined(tableau.stages[-1], rates, size), rates


def advance(
    tableau: Tableau, field: Rates, time: float, size: float, state: Array, rate: Array
) -> tuple[Array, Array, Array]:
    """The next state, its rate, and the size of its error."""
    moved, rates = stages(tableau, field, time, size, state, rate)
    rates.append(field(time + size, moved))
    return moved, rates[-1], abs(_combined(tableau.error, [*map(detached, rates)], size))


def rk4_rates(
    field: Callable[[Array, Array], tuple[Array, Array]], q: Array, motion: Array, step: float
) -> tuple[Array, Array]:
    """The mean rates over one classical RK4 step. Unlike the next state, they survive float32."""
    rates = [field(q, motion)]
    for share in (0.5, 0.5, 1.0):
        qdot, rate = rates[-1]
        rates.append(field(q + share * step * qdot, motion + share * step * rate))
    qdot, rate = ((a + 2 * (b + c) + d) / 6 for a, b, c, d in zip(*rates, strict=True))
    return qdot, rate
