"""Which terms are worth their penalty, where χ² is a quadratic in their coefficients."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nonholo.estimation.linear_algebra import RIDGE, inverse_root
from nonholo.watch import has_time

DEPENDENT = 1e-12  # of a term's square: what the chosen ones leave of it is rounding


@dataclass(frozen=True)
class Choice:
    cost: float
    chosen: list[int]


@dataclass(frozen=True)
class Selection:
    """Coefficients `now` + δ cost δᵀ H δ + 2 gᵀ δ, and each term in use costs its penalty.

    H has a unit diagonal. A coefficient may not have the opposite of its entry in `signs`, and
    a search keeps at most `most` terms. The first `kept` unknowns are no terms: they always stay.
    """

    hessian: np.ndarray
    gradient: np.ndarray
    now: np.ndarray
    penalties: np.ndarray
    signs: np.ndarray
    most: int
    kept: int = 0

    @cached_property
    def _used(self) -> np.ndarray:
        return np.flatnonzero(self.now)

    @cached_property
    def _used_rows(self) -> np.ndarray:
        return np.asarray(self.hessian[self._used])

    def polished(self, chosen: list[int], banned: int | None = None, adding: bool = True) -> Choice:
        """Drop and add one term at a time, while that pays."""
        refused = [] if banned is None else [banned]
        while True:
            root = inverse_root(self.hessian[np.ix_(chosen, chosen)])
            # From the change alone, so that a large χ² of all the terms cannot drown a small gain.
            change = -self.now
            change[chosen] = 0
            slope = self.gradient + change[self._used] @ self._used_rows
            whitened = root @ slope[chosen]
            cost = (
                change @ (slope + self.gradient)
                - whitened @ whitened
                + self.penalties[chosen].sum()
            )
            values = self.now[chosen] - root.T @ whitened
            worth = values**2 / (root**2).sum(0) - self.penalties[chosen]
            worth[self.signs[chosen] * values < 0] = -np.inf
            worth[np.array(chosen, int) < self.kept] = np.inf
            count = len(chosen) - self.kept
            if len(chosen) > 1 and (worth.min() < 0 or (adding and count > self.most)):
                refused.append(chosen[worth.argmin()])
                chosen = [index for index in chosen if index != refused[-1]]
                continue
            reach = root @ self.hessian[chosen]
            slope, independent = slope - whitened @ reach, 1 - (reach**2).sum(0)
            gain = (
                slope**2 / independent.clip(DEPENDENT) * (independent > DEPENDENT) - self.penalties
            )
            gain[[*chosen, *refused]] = gain[self.signs * slope > 0] = 0
            if not (adding and gain.max() > 0) or count >= self.most:
                return Choice(float(cost), chosen)
            chosen = [*chosen, int(gain.argmax())]

    def grown(self, count: int, more: int) -> list[int]:
        """The first `count` unknowns, and at most so many `more`."""
        return replace(self, kept=count, most=more).polished([*range(count)]).chosen

    def swapped(self, chosen: list[int], kinds: np.ndarray) -> Choice:
        """Also tries to do without each term, and to choose all those of one kind afresh."""
        best, tried = self.polished(chosen), set[tuple[int, ...]]()
        while len(tried) < 3 * self.most and has_time():
            terms = [x for x in best.chosen if x >= self.kept]
            alike = [tuple(sorted(x for x in terms if kinds[x] == kinds[k])) for k in terms]
            moves = sorted(
                {*alike, *((x,) for x in terms)} - tried,
                key=lambda x: -self.penalties[[*x]].sum(),
            )
            if not moves:
                break
            tried.add(move := moves[0])
            if rest := [x for x in best.chosen if x not in move]:
                other = self.polished(rest, move[0] if len(move) == 1 else None)
                best = other if other.cost < best.cost - 0.01 else best
        return best

    def relevant(self) -> list[int]:
        """Sparse Bayesian learning, which finds terms that help only together."""
        right = self.now[self._used] @ self._used_rows - self.gradient
        on = np.arange(len(right))
        # At first a plain term may be as large as those in use, and others less so.
        usual = np.mean(self.now[self._used] ** 2) if len(self._used) else np.max(right**2)
        prior = np.exp(self.penalties / self.penalties[self.kept :].min() * 10 - 10) / usual
        for _ in range(25):
            prior = (prior * (on >= self.kept)).clip(1e3 * RIDGE)
            root = inverse_root(self.hessian[np.ix_(on, on)] + np.diag(prior))
            values, known = root @ right[on] @ root, 1 - prior * (root**2).sum(0)
            least = np.quantile(known, 0.3) if len(on) > 3 * self.most else 1e-2
            keep = (known > least) & (self.signs[on] * values >= 0) | (on < self.kept)
            on, prior = on[keep], (known / (values**2 + 1e-300))[keep]
            if not len(on):
                return self._used.tolist()
        return on.tolist()
