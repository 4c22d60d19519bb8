"""Moves that add, drop and swap terms, of a formula or of a vehicle."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from nonholo.components.recipe import Recipe
from nonholo.components.terms import Term
from nonholo.discovery.moves import Move, improved
from nonholo.equations.expressions import Key
from nonholo.estimation.collocation import Collocation
from nonholo.estimation.objective import Objective
from nonholo.estimation.solver import PENALTY, STRONG_DAMPING, WEAK_DAMPING, F, Solver, is_massive
from nonholo.estimation.uncertainty import Uncertainty
from nonholo.watch import has_time

HOPELESS = 0.3  # of the acceleration: with more unexplained, only large gains keep a search going
TERMS_FOR_A_COORDINATE, FOR_MANY_COORDINATES = 10, 6
LEAP = 0.25  # of the looseness, and of the penalties
ROUGH = 0.05  # of a coefficient, as its error
C = TypeVar("C", bound=Collocation)


def most_terms(n: int) -> int:
    return max(Solver.most_terms, FOR_MANY_COORDINATES * n)


def is_overgrown(fit: Objective) -> bool:
    """So many terms that still fall short only memorise the paths."""
    count = sum(not term.origin for term in fit.recipe.terms)
    n = fit.recipe.n
    return fit.unexplained > 0 and count >= min(TERMS_FOR_A_COORDINATE * n, most_terms(n))


def other_terms(
    solver: Solver, offered: Callable[[Recipe], Sequence[Key]], rounds: int = 12, bold: bool = False
) -> Move[F]:
    """Until none of the terms that are `offered` pays its penalty. A `bold` move then leaps."""

    def rivals(fit: F) -> Iterator[F]:
        keys = dict.fromkeys([*solver.terms.in_use(fit.recipe), *offered(fit.recipe)])
        if optional := [x for x in keys if x not in fit.recipe.fixed]:
            proposals = _swaps if fit.nearly_linear else _few_changes
            yield from (solver.converged(x, 5) for x in proposals(fit, optional, solver))
            yield solver.converged(fit)  # it has had only a few steps
            if bold and isinstance(fit, Collocation) and is_noisy(fit):
                yield (landed := _leap(fit, optional, solver))
                if landed.ok and landed.recipe.values.keys() != fit.recipe.values.keys():
                    yield improved(landed, [other_terms(solver, offered, rounds=4)], solver)

    def is_spent(before: F, after: F) -> bool:
        if after.recipe.values.keys() == before.recipe.values.keys():
            return solver.gain(before, after) < PENALTY * after.temper or not after.unexplained
        hopeless = after.unexplained > max(HOPELESS, 0.9 * before.unexplained)
        return (hopeless and after.nearly_linear) or is_overgrown(after)

    return Move(rivals, rounds, is_spent)


def _kind(key: Key) -> Hashable:
    """Terms of a kind can stand in for each other."""
    if isinstance(key, Term):
        return key.role, key.number, key.monomials[0].velocities
    return key[:2]


def _few_changes(fit: F, optional: list[Key], solver: Solver) -> Iterator[F]:
    """Where the quadratic model of χ² holds only nearby, terms join a few at a time."""
    step, penalties = solver.step(fit, optional), solver.penalties(optional, fit)
    selection = step.selection(WEAK_DAMPING, penalties, solver.most_terms)
    count = step.unknowns.kept + len(solver.terms.in_use(fit.recipe))
    for chosen in dict.fromkeys(tuple(selection.grown(count, more)) for more in (4, 1)):
        if len(chosen) > count:
            yield step.taken(chosen, WEAK_DAMPING, 0.0)


def _swaps(fit: F, optional: list[Key], solver: Solver) -> Iterator[F]:
    """A new set of terms needs a few steps before it can be judged, so χ² may rise here."""
    step, penalties = solver.step(fit, optional), solver.penalties(optional, fit)
    kept = step.unknowns.kept
    seen = [set(range(kept + len(solver.terms.in_use(fit.recipe))))]
    kinds = np.array([0] * kept + [hash(_kind(key)) for key in optional])
    for damping in (WEAK_DAMPING, STRONG_DAMPING):
        selection = step.selection(damping, penalties, solver.most_terms)
        starts = [sorted(seen[0]), *([selection.relevant()] if has_time() else [])]
        choices = [selection.swapped(start, kinds) for start in starts]
        choices = [x for x in choices if x.cost < selection.penalties[starts[0]].sum()]
        if all(set(x.chosen) == seen[0] for x in choices):
            return
        for choice in sorted(choices, key=lambda x: x.cost):
            if set(choice.chosen) not in seen:
                seen.append(set(choice.chosen))
                yield step.taken(choice.chosen, damping)
                if not has_time():
                    return


def is_noisy(fit: Collocation) -> bool:
    """Whether the noise nearly hides what is amiss, or leaves a coefficient rough."""
    if fit.unexplained:
        return fit.temper == 1
    return bool(fit.recipe.found and significances(fit, fit.recipe.found).min() < ROUGH**-2)


def _leap(fit: C, optional: list[Key], solver: Solver) -> C:
    """Under much noise, wrong terms make up for each other, and no single change seems to pay.

    So too many are chosen, as if the equations were nearly right. Pruning follows.
    """
    tighter = np.r_[fit.looseness[:-1], LEAP * fit.looseness[-1]]
    step = solver.step(fit.held_to(tighter) if fit.unexplained else fit, optional)
    count = len(solver.terms.in_use(fit.recipe))
    selection = step.selection(WEAK_DAMPING, LEAP * solver.penalties(optional, fit), 2 * count)
    chosen = selection.polished([*range(step.unknowns.kept + count)]).chosen
    return solver.converged(solver.converged(step.taken(chosen, WEAK_DAMPING), 4, pruning=False), 5)


def significances(fit: Objective, terms: Sequence[Key]) -> np.ndarray:
    """The square of each coefficient over its error, which allows for correlated residuals."""
    values = np.array([fit.recipe.values[x] for x in terms])
    return np.asarray((values / Uncertainty(fit, hold_scale=True).errors(terms)) ** 2)


def supported(fit: F, solver: Solver) -> F:
    """Without the terms on which stretches of the data disagree.

    Where the residuals are correlated, χ² overstates what a term gains.
    """
    needed: set[Key] = set()
    while fit.correlated and has_time():
        optional = [*fit.recipe.found, *(fit.recipe.optional if fit.recipe.machine else ())]
        terms = [x for x in optional if x[0] != "constraint" and x not in needed]
        gains = significances(fit, terms)
        gains = gains / (solver.penalties(terms, fit) / fit.temper / PENALTY).clip(max=1)
        if not terms or gains.min() > PENALTY:
            break
        weakest = terms[gains.argmin()]
        shorter = solver.step(fit, [*(x for x in optional if x != weakest), weakest]).without(1)
        if not shorter.ok or weakest in shorter.recipe.values:
            needed.add(weakest)
        else:
            fit = solver.converged(shorter, 2, pruning=False)
    return fit


def with_positive_mass(fit: F, solver: Solver, positions: np.ndarray) -> F:
    """Without as many terms of the mass as make it positive at further `positions` too.

    A formula that is not exact may have terms which only bend its mass to the data.
    """
    while fit.unexplained and not is_massive(fit, positions) and has_time():
        masses = [x for x in fit.recipe.found if x.is_mass and x.factors]
        rivals = [
            solver.step(fit, [*(x for x in fit.recipe.found if x != term), term]).without(1)
            for term in masses
        ]
        if not (
            shorter := [x for x in rivals if x.ok and len(x.recipe.terms) < len(fit.recipe.terms)]
        ):
            break
        fit = solver.converged(max(shorter, key=lambda x: solver.gain(fit, x)), 3, pruning=False)
    return fit
