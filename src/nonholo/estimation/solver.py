"""Gauss–Newton steps on the parameters of any objective, and the score that judges them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np

from nonholo.components.recipe import Recipe
from nonholo.equations.expressions import Key
from nonholo.estimation.gauge import has_positive_mass
from nonholo.estimation.linear_algebra import solved
from nonholo.estimation.objective import Objective
from nonholo.estimation.quantities import States
from nonholo.estimation.selection import Selection
from nonholo.estimation.unknowns import Unknowns
from nonholo.watch import FOR_A_STEP, has_time, so_far

PENALTY = 18.0  # what the plainest term must gain in χ²; chance gains that in 1 of 45,000 tries
PENALTY_OF_COMPLEXITY = 3.0
# What it costs in χ² to change the mass or a constraint by its own size. The data may leave that
# open, and the linearisation would take a vanishing mass for a perfect fit.
STRONG_DAMPING, WEAK_DAMPING = 1000.0, 20.0
SHORTENED = [(0.0, share) for share in (1, 0.5, 0.2, 0.05)]  # Marquardt's factor, and the share
DAMPED = [(marquardt, 1.0) for marquardt in (1e-7, 1e-4, 1e-2, 0.3, 10)]
SETTLING = 0.02  # of χ²: a nearly linear objective may rise by this until its states have settled
F = TypeVar("F", bound=Objective)


class Terms(Protocol):
    """The optional parameters of a model. The mass must be positive at the `positions` too."""

    @property
    def positions(self) -> np.ndarray: ...

    def in_use(self, recipe: Recipe) -> list[Key]: ...

    def complexities(self, keys: Sequence[Key], recipe: Recipe) -> np.ndarray: ...

    def assumptions(self, recipe: Recipe) -> float:
        """The complexity that the recipe has beside that of its terms."""


class OwnTerms:
    """For a model of n coordinates that has no library: only what its components offer may go."""

    def __init__(self, n: int) -> None:
        self.positions = np.zeros((0, n))

    def in_use(self, recipe: Recipe) -> list[Key]:
        return recipe.optional

    def complexities(self, keys: Sequence[Key], recipe: Recipe) -> np.ndarray:
        return np.array([recipe.owner(key).complexity(key) for key in keys], float)

    def assumptions(self, recipe: Recipe) -> float:
        return 0.0


class Step(Generic[F]):
    """The quadratic model of χ² around `fit`, in its parameters and the `optional` ones."""

    def __init__(self, fit: F, optional: Sequence[Key], positions: np.ndarray) -> None:
        self.fit, self.positions, self.unknowns = fit, positions, Unknowns(fit, optional)

    def selection(self, damping: float, penalties: np.ndarray, most: int) -> Selection:
        unknowns, (hessian, gradient) = self.unknowns, self.unknowns.quadratic(damping)
        size = np.sqrt(np.diag(hessian).clip(1e-300))
        hessian = hessian / size / size[:, None]
        np.fill_diagonal(hessian, 1)
        penalties = np.r_[np.zeros(unknowns.kept), penalties]
        if penalties.any() and not self.fit.nearly_linear:
            penalties += (penalties / PENALTY).clip(max=1) * self._optimism(hessian, size)
        signs = unknowns.signs * (np.arange(len(size)) >= unknowns.kept)
        now = unknowns.now * size
        return Selection(hessian, gradient / size, now, penalties, signs, most, unknowns.kept)

    def _optimism(self, hessian: np.ndarray, size: np.ndarray) -> np.ndarray:
        """By how much each key's gain would fall on held-out stretches (Takeuchi's criterion)."""
        scores = self.unknowns.of_data.scores() / size
        scores = scores - scores.mean(0)
        used = np.flatnonzero(
            (np.arange(len(size)) < self.unknowns.kept) | (self.unknowns.now != 0)
        )
        inverse = solved(hessian[np.ix_(used, used)], np.eye(len(used)))
        regression = inverse @ hessian[used]
        curvature = (1 - (hessian[used] * regression).sum(0)).clip(1e-9)
        optimism = ((scores - scores[:, used] @ regression) ** 2).sum(0) / curvature
        optimism[used] = ((scores[:, used] @ inverse) ** 2).sum(0) / np.diag(inverse)
        return np.asarray(2 * optimism)

    def taken(self, chosen: Sequence[int], damping: float, tolerance: float = np.inf) -> F:
        """To the `chosen` keys, as far as the mass stays positive and χ² within `tolerance`."""
        before, unknowns = self.fit.recipe, self.unknowns
        steps, most = dict[float, np.ndarray](), self.fit.chi_square + before.prior_cost + tolerance
        for marquardt, share in SHORTENED if self.fit.nearly_linear else DAMPED:
            if marquardt not in steps:
                steps[marquardt] = unknowns.step(chosen, damping, marquardt)
            if not np.isfinite(change := share * steps[marquardt]).all():
                continue
            recipe = unknowns.after(change)
            if (recipe.has_dynamics, recipe.m) != (before.has_dynamics, before.m):
                continue
            moved = self.fit.moved(recipe, unknowns.of_data.follow(change))
            if (
                moved.ok
                and moved.chi_square + recipe.prior_cost <= most
                and is_massive(moved, self.positions)
            ):
                return moved
        return self.fit.failed("no step")

    def without(self, count: int) -> F:
        """A step in which the last `count` keys go."""
        return self.taken(range(len(self.unknowns.keys) - count), WEAK_DAMPING)


def is_massive(fit: Objective, positions: np.ndarray) -> bool:
    """Whether the mass is positive along the paths, and at the further `positions`."""
    recipe, states = fit.recipe, fit.states
    if recipe.joint_priors and not recipe.found:  # which keep every link's inertia possible
        return True
    if not recipe.has_dynamics or recipe.equations.speeds:
        return True
    if not recipe.equations.nonlinear:  # only then do the constraints need no velocity
        q = np.r_[states.q, positions]
        states = States(q, *(np.zeros(x.shape[1]) for x in states[1:]))
    return has_positive_mass(recipe, states, fit.speed)


@dataclass(frozen=True)
class Solver:
    terms: Terms
    most_terms: int = 50

    def penalties(self, keys: Sequence[Key], fit: Objective) -> np.ndarray:
        complexities = self.terms.complexities(keys, fit.recipe)
        return fit.temper * (PENALTY + PENALTY_OF_COMPLEXITY * complexities)

    def gain(self, before: Objective, after: Objective) -> float:
        """By how much the score falls: the one number that compares two models of the same data.

        The score is the deviance and the priors, plus the penalties at the lower `temper`.
        """
        if not (before.ok and after.ok):
            return np.inf if after.ok else -np.inf
        temper, scores = min(before.temper, after.temper), []
        for fit in (before, after):
            penalty = self.penalties(self.terms.in_use(fit.recipe), fit).sum() / fit.temper
            penalty += PENALTY_OF_COMPLEXITY * self.terms.assumptions(fit.recipe)
            scores.append(fit.deviance + fit.recipe.prior_cost + temper * penalty)
        return float(scores[0] - scores[1])

    def step(self, fit: F, optional: Sequence[Key]) -> Step[F]:
        return Step(fit, optional, self.terms.positions)

    def converged(self, fit: F, steps: int = 12, pruning: bool = True, enough: float = 3.0) -> F:
        """Until a step gains less than `enough`. With `pruning`, terms that do not pay go."""
        steps = steps if has_time(FOR_A_STEP) else 0
        fit = fit.with_likely_noise() if fit.ok and steps else fit
        has_equations = fit.recipe.m or fit.recipe.has_dynamics or fit.recipe.equations.sensed
        for _ in range(steps if fit.ok and has_equations else 0):
            before = fit  # by itself, which frees the large matrices of the fit before
            fit = self._stepped(fit, pruning)
            so_far(fit.summary)
            if not has_time():
                break
            if abs(self.gain(before, fit)) >= enough * fit.temper:
                continue
            # Loose equations give rough coefficients, which in turn seem to need loose equations.
            if (tight := fit.tightened()) is fit or not tight.ok:
                break
            if self.gain(fit, tight := self._stepped(tight, pruning)) <= enough:
                break
            fit = tight
        if fit.ok and not is_massive(fit, self.terms.positions):  # as at states that have moved
            return fit.failed("mass not positive")
        return fit

    def _stepped(self, fit: F, pruning: bool) -> F:
        moved = self._with_other_values(fit, pruning)
        moved = (moved if moved.ok else fit.settled()).with_likely_noise()
        return moved if moved.ok else fit

    def _with_other_values(self, fit: F, pruning: bool) -> F:
        keys = self.terms.in_use(fit.recipe)
        step, moved = self.step(fit, keys), fit.failed("no step")
        if count := len(step.unknowns.keys):
            damping = STRONG_DAMPING if pruning else WEAK_DAMPING
            penalties = self.penalties(keys, fit) if pruning else np.zeros(len(keys))
            selection = step.selection(damping, penalties, self.most_terms)
            chosen = selection.polished(list(range(count)), adding=False).chosen
            saved = selection.penalties.sum() - selection.penalties[chosen].sum()
            settling = SETTLING * fit.chi_square if fit.nearly_linear else 0.0
            moved = step.taken(chosen, damping, saved + settling)
            if not (moved.ok or fit.nearly_linear) and len(chosen) < count:
                moved = step.taken(range(count), damping, 0.0)
        return moved
