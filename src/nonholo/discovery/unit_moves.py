"""The move that adds a network's units, in groups whose prior the evidence chooses."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nonholo.discovery.moves import Move
from nonholo.equations.expressions import Key
from nonholo.estimation.linear_algebra import solved
from nonholo.estimation.objective import Objective
from nonholo.estimation.solver import PENALTY, WEAK_DAMPING, F, Solver
from nonholo.estimation.unknowns import Unknowns

ROUNDS = 6
MOST_UNITS = 200


class Units(NamedTuple):
    """Each of the `groups` of `keys` must gain the `penalty`.

    The `terms` compete with them, and may do a part of the work more cheaply.
    """

    keys: Sequence[Key]
    groups: list[slice]
    terms: Sequence[Key] = ()
    penalty: float = PENALTY


def other_units(solver: Solver, units: Units) -> Move[F]:
    """Each round chooses the groups afresh, as the equations are held more tightly."""

    def rivals(fit: F) -> Iterator[F]:
        (terms, priors, occam), before = _chosen(fit, units, solver), fit.recipe.priors
        if priors or before:
            leaving = [x for x in before if x not in priors]
            optional = [*solver.terms.in_use(fit.recipe), *terms, *leaving]
            moved = solver.step(fit.with_priors(priors), optional).without(len(leaving))
            staying = {x: before[x] for x in leaving if x in moved.recipe.values}
            yield solver.converged(moved.with_priors(priors | staying, occam), 4)

    return Move(
        rivals, ROUNDS, lambda before, after: solver.gain(before, after) < PENALTY * after.temper
    )


def _chosen(
    fit: Objective, units: Units, solver: Solver
) -> tuple[list[Key], dict[Key, float], float]:
    """The terms that pay, the precision of each unit that does, and the Occam factor of those."""
    offered = [x for x in units.terms if x not in fit.recipe.values]
    unknowns = Unknowns(
        fit.with_priors({}), [*solver.terms.in_use(fit.recipe), *offered, *units.keys]
    )
    hessian, gradient = unknowns.quadratic(WEAK_DAMPING)
    first_unit = len(gradient) - len(units.keys)
    first = first_unit - len(offered)
    # With the weights at zero, and the pull on each in a further column.
    table = np.c_[hessian, gradient - hessian[:, first:] @ unknowns.now[first:]]

    def integrate_out(block: slice, precision: float) -> None:
        rows = table[block].copy()
        table[:] -= rows[:, :-1].T @ solved(rows[:, block] + precision * np.eye(len(rows)), rows)

    integrate_out(slice(first), 0.0)
    places = [slice(k, k + 1) for k in range(first, first_unit)]
    places += [slice(first_unit + x.start, first_unit + x.stop) for x in units.groups]
    terms, priors, occam, gross = list[Key](), dict[Key, float](), 0.0, np.diag(hessian)
    while np.isfinite(table[:, -1]).all():
        allowed = [x for x in places if unknowns.signs[x.start] * table[x.start, -1] <= 0]
        offers = [(*_evidence(table[x, x], table[x, -1], gross[x].max()), x) for x in allowed]
        gain, factor, precision, best = max(
            offers, key=lambda x: x[0], default=(0, 0, 0, slice(0, 0))
        )
        if (
            gain < units.penalty * fit.temper
            or len(priors) + len(keys := unknowns.keys[best]) > MOST_UNITS
        ):
            break
        integrate_out(best, precision)
        places = [x for x in places if x.stop <= best.start or x.start >= best.stop]
        if best.start < first_unit:
            terms += keys
        else:
            priors = priors | dict.fromkeys(keys, precision)
            occam = occam + factor + units.penalty * fit.temper
    return terms, priors, occam


def _evidence(
    hessian: np.ndarray, gradient: np.ndarray, gross: float
) -> tuple[float, float, float]:
    """A group's gain in 2 log evidence, the Occam factor in that, and the best precision."""
    curvatures, directions = np.linalg.eigh(hessian)
    curvatures, pulls = curvatures.clip(0), (gradient @ directions) ** 2
    precisions = max(gross, 1e-100) * np.logspace(-9, 1, 31)[:, None]
    occam = np.log1p(curvatures / precisions).sum(1)
    gains = (pulls / (curvatures + precisions)).sum(1) - occam
    best = gains.argmax()
    return gains[best], occam[best], float(precisions[best, 0])
