"""Gauss–Newton on the coefficients, with terms added, dropped and swapped on the way."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from nonholo.discovery.library import Library
from nonholo.discovery.selection import Choice, Selection, solved
from nonholo.estimation.fit import Fit
from nonholo.estimation.gauge import require_positive_mass
from nonholo.estimation.uncertainty import Uncertainty
from nonholo.estimation.unknowns import Unknowns
from nonholo.models.terms import Equations, Term

PRICE = 18.0  # what the plainest term must gain in χ²; chance gains that in 1 of 45,000 tries
PRICE_OF_COMPLEXITY = 3.0
# What it costs in χ² to change the mass or a constraint by its own size. The data may leave that
# open, and the linearisation would take a vanishing mass for a perfect fit.
CAUTIOUS, BOLD = 1000.0, 20.0
HOPELESS = 0.3  # of the acceleration: with more unexplained, only large gains keep a search going
TERMS_FOR_A_COORDINATE = 10
F = TypeVar("F", bound=Fit)


Progress = Callable[[Fit], bool]  # is shown each fit, and says whether there is time to search on


def is_overgrown(fit: Fit) -> bool:
    """So many terms that still fall short only memorise the paths."""
    return (
        fit.unexplained > 0
        and len(fit.equations.free) + len(fit.equations.fixed)
        >= TERMS_FOR_A_COORDINATE * fit.equations.n
    )


class Step(Generic[F]):
    """The quadratic model of χ² around `fit`, in its unknowns and the coefficients of `terms`."""

    def __init__(self, fit: F, terms: list[Term], positions: np.ndarray) -> None:
        self.fit, self.terms, self.positions = fit, terms, positions
        self.unknowns = Unknowns(fit, terms)

    def selection(
        self, caution: float, prices: np.ndarray, most: int
    ) -> tuple[Selection, np.ndarray]:
        """With the size that gives each unknown a unit diagonal."""
        (hessian, gradient), kept = self.unknowns.quadratic(caution), self.unknowns.kept
        size = np.sqrt(np.diag(hessian).clip(1e-300))
        hessian = hessian / size / size[:, None]
        np.fill_diagonal(hessian, 1)
        positive = np.array([False] * kept + [term.is_friction for term in self.terms])
        parts = hessian, gradient / size, self.unknowns.now * size, np.r_[np.zeros(kept), prices]
        return Selection(*parts, positive, most, kept), size

    def without(self, count: int) -> F | None:
        """A step in which the last `count` terms go."""
        hessian, gradient = self.unknowns.quadratic(BOLD)
        change, stay = -self.unknowns.now, len(gradient) - count
        slope = gradient[:stay] + hessian[:stay, stay:] @ change[stay:]
        change[:stay] = -solved(hessian[:stay, :stay], slope[:, None])[:, 0]
        return self.taken(self.unknowns.now + change, np.inf)

    def taken(self, target: np.ndarray, tolerance: float) -> F | None:
        """As far toward `target` as leaves the mass positive, and χ² within `tolerance`."""
        before, whole = self.fit.equations, self.unknowns.within_bounds(target - self.unknowns.now)
        for part in (1, 0.5, 0.2, 0.05):
            equations = self.unknowns.after(change := part * whole)
            try:
                if (equations.has_dynamics, equations.m) != (before.has_dynamics, before.m):
                    continue
                moved = self.fit.moved(equations, self.unknowns.of_data.follow(change))
                if equations.has_dynamics:
                    require_positive_mass(
                        equations,
                        np.r_[moved.states.q, self.positions],
                        moved.states.qdot,
                        moved.speed,
                    )
            except np.linalg.LinAlgError:
                continue
            if (
                moved.chi_square + equations.penalty
                <= self.fit.chi_square + before.penalty + tolerance
            ):
                return moved
        return None


@dataclass(frozen=True)
class TermSearch:
    library: Library
    progress: Progress = lambda fit: True
    most_terms: int = 50
    rounds: int = 12

    def prices(self, terms: Sequence[Term], among: Equations) -> np.ndarray:
        complexity = self.library.suited_to(among).complexity
        return PRICE + PRICE_OF_COMPLEXITY * np.array([*map(complexity, terms)])

    def cost(self, fit: Fit) -> float:
        own = fit.equations
        angles = PRICE_OF_COMPLEXITY * len(self.library.suited_to(own).undeclared)
        return fit.deviance + own.penalty + float(self.prices(own.free, own).sum()) + angles

    def converged(self, fit: F, steps: int = 12, pruning: bool = True, enough: float = 3.0) -> F:
        """Without new terms."""
        fit = fit.with_likely_noise()
        for _ in range(steps if fit.equations.terms else 0):
            before, fit = self.cost(fit), self._stepped(fit, pruning)
            self.progress(fit)
            if abs(before - self.cost(fit)) >= enough:
                continue
            # Loose equations give rough coefficients, which in turn seem to need loose equations.
            with suppress(np.linalg.LinAlgError):
                if (tight := fit.tightened()) is not fit:
                    tight = self._stepped(tight, pruning)
                    if self.cost(tight) < self.cost(fit) - enough:
                        fit = tight
                        continue
            break
        return fit

    def _stepped(self, fit: F, pruning: bool) -> F:
        terms = fit.equations.free
        step, prices = Step(fit, terms, self.library.positions), self.prices(terms, fit.equations)
        if not (count := len(step.unknowns.now)):
            return fit.settled().with_likely_noise()
        selection, size = step.selection(
            CAUTIOUS if pruning else BOLD, prices * pruning, self.most_terms
        )
        choice = selection.polished(list(range(count)), adding=False)
        saved = selection.prices.sum() - selection.prices[choice.chosen].sum()
        moved = step.taken(choice.coefficients / size, saved + 0.02 * fit.chi_square)
        with suppress(np.linalg.LinAlgError):
            return (moved or fit.settled()).with_likely_noise()
        return fit

    def searched(self, fit: F, offered: Callable[[Library, Equations], list[Term]]) -> F:
        """Until none of the terms that are `offered` pays."""
        for _ in range(self.rounds):
            own = fit.equations
            new = offered(self.library.suited_to(own), own)
            terms = [x for x in dict.fromkeys(own.free + new) if x not in own.fixed]
            if not terms or not self.progress(fit):
                break
            tried = (self.converged(x, 5) for x in self._proposals(fit, terms))
            better = next((x for x in tried if self.cost(x) < self.cost(fit) - 0.1), None)
            if better is None:
                better = self.converged(fit)  # it has had only a few steps
                if self.cost(better) > self.cost(fit) - PRICE or not better.unexplained:
                    return min(fit, better, key=self.cost)
            before, fit = fit, better
            if fit.unexplained > max(HOPELESS, 0.9 * before.unexplained) or is_overgrown(fit):
                break
        return fit

    def supported(self, fit: F) -> F:
        """Without the terms on which stretches of the data disagree.

        Where the residuals are correlated, χ² overstates what a term gains.
        """
        needed: set[Term] = set()
        while fit.correlated and self.progress(fit):
            own, values = Uncertainty(fit, [], hold_scale=True), fit.equations.values()
            terms = [x for x in fit.equations.free if x.role != "constraint" and x not in needed]
            gains = {x: values[x] ** 2 / (own.root(own.of_terms[x]) ** 2).sum() for x in terms}
            if not gains or gains[weakest := min(gains, key=gains.__getitem__)] > PRICE:
                break
            rest = [x for x in fit.equations.free if x != weakest]
            shorter = Step(fit, [*rest, weakest], self.library.positions).without(1)
            if shorter is None or weakest in shorter.equations.terms:
                needed.add(weakest)
            else:
                fit = self.converged(shorter, 2, pruning=False)
        return fit

    def _proposals(self, fit: F, terms: list[Term]) -> Iterator[F]:
        """A new set of terms needs a few steps before it can be judged, so χ² may rise here."""
        step, prices = Step(fit, terms, self.library.positions), self.prices(terms, fit.equations)
        seen = [set(range(step.unknowns.kept + len(fit.equations.free)))]
        keys = [(x.role, x.number, x.monomials[0].velocities) for x in terms]
        kinds = np.array([0] * step.unknowns.kept + [*map(hash, keys)])
        for caution in (BOLD, CAUTIOUS):
            selection, size = step.selection(caution, prices, self.most_terms)
            starts = [sorted(seen[0]), selection.relevant()]
            choices: list[Choice] = [selection.swapped(start, kinds) for start in starts]
            choices = [x for x in choices if x.cost < selection.prices[starts[0]].sum()]
            if all(set(x.chosen) == seen[0] for x in choices):
                return
            for choice in sorted(choices, key=lambda x: x.cost):
                if set(choice.chosen) in seen:
                    continue
                seen.append(set(choice.chosen))
                if moved := step.taken(choice.coefficients / size, np.inf):
                    yield moved
