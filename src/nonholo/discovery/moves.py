"""The one loop that changes a model: a move proposes rivals, and the score judges them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic

from nonholo.estimation.solver import F, Solver
from nonholo.watch import has_time

TIE = 0.1  # in the score


@dataclass(frozen=True)
class Move(Generic[F]):
    """`rivals` gives fitted alternatives to a fit, the most promising first.

    The first that scores better takes the fit's place. The move is then made again, for up to so
    many `rounds`, unless what it gained from one fit to the next shows that it `is_spent`.
    """

    rivals: Callable[[F], Iterable[F]]
    rounds: int = 1
    is_spent: Callable[[F, F], bool] = lambda before, after: False


def improved(fit: F, moves: Iterable[Move[F]], solver: Solver) -> F:
    """A rival that has failed simply loses."""
    for move in moves:
        for _ in range(move.rounds):
            if not has_time():
                return fit
            before = fit
            fit = next((x for x in move.rivals(fit) if solver.gain(before, x) > TIE), fit)
            if fit is before or move.is_spent(before, fit):
                break
    return fit
