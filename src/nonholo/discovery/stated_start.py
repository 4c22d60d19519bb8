"""First values for stated parameters, which need no guesses and no particular units.

A start balances the terms, so that each is about as large as the others. From there, least squares
fits the smoothed rates. Starts differ in their sizes, signs, and the parameters within functions.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
from scipy.optimize import least_squares

from nonholo.estimation.columns import Columns
from nonholo.estimation.fit import Fit
from nonholo.estimation.gauge import require_positive_mass
from nonholo.estimation.residuals import Defect, Slip, admissible_velocities, summed
from nonholo.estimation.state_fit import StateFit
from nonholo.estimation.unknowns import gross_sizes, owners
from nonholo.models.terms import Equations, Stated, Term

if TYPE_CHECKING:
    from nonholo.models.statement import Statement

STATES = 200
FEWEST_STARTS, MOST_STARTS = 6, 60
AGREEING = 3  # starts that reach the best misfit end the search, with twice as many for a shape
OTHER_ROOTS = 16  # tries at other values that give the same coefficients
SAME = 1e-4  # of the misfit
Columned = tuple[np.ndarray, Callable[[Sequence[Term]], np.ndarray]]


def stated_start(fit: Fit, equations: Equations, dynamics: bool) -> Equations:
    """With `dynamics`, the constraints have their values, and a found L lacks only its scale.

    Raises LinAlgError if no start has a positive mass.
    """
    assert equations.stated is not None
    problem = _Problem(fit, equations, equations.stated, dynamics)
    ends: list[tuple[float, np.ndarray]] = []
    with np.errstate(all="ignore"):
        for number in range(MOST_STARTS):
            with suppress(np.linalg.LinAlgError):
                ends.append(problem.solved(problem.drawn(number)))
            least = min((cost for cost, _ in ends), default=0.0)
            best = [x for cost, x in ends if cost <= least * (1 + SAME) + 1e-16]
            enough = AGREEING * (1 + bool(problem.inner))
            if best and (not problem.used or (len(best) >= enough and len(ends) >= FEWEST_STARTS)):
                break
        if not best:
            raise np.linalg.LinAlgError
        best = [*map(problem.plainest, [*best, *problem.equivalents(best[0])])]
    best.sort(key=problem.oddness)
    found = problem.equations(best[0])
    assert found.stated is not None
    return replace(found, stated=replace(found.stated, solutions=tuple(x[:-1] for x in best)))


class _Problem:
    """In a vector x of the unknown parameters, and then the logarithm of a found L's scale."""

    def __init__(self, fit: Fit, equations: Equations, stated: Stated, dynamics: bool) -> None:
        self.fit, self.base, self.dynamics = fit, equations, dynamics
        self.statement: Statement = stated.statement
        self.states, self.random = fit.states.thinned(STATES), np.random.default_rng(0)
        self.parts, self.count = self.statement.acting(dynamics), len(stated.values)
        self.used, earlier = (self._read_by(own) for own in (dynamics, False))
        self.inner = sorted({k for x in self.parts for k in x.inner if k < self.count})
        guess = self.statement.physics.guess
        self.guess = np.array([guess.get(name, np.nan) for name in self.statement.names])
        self.settled = {k: stated.values[k] for k in earlier if dynamics}
        self.found = {
            x: c for x, c in equations.values().items() if not x.origin and x.role != "constraint"
        }
        self.low, self.high = np.c_[self.statement.bounds, [-np.inf, np.inf]]

    def _read_by(self, dynamics: bool) -> set[int]:
        parts = self.statement.acting(dynamics)
        outer = {int(s.name[1:]) for x in parts for s in x.coefficient.free_symbols}
        return {k for k in outer.union(*(x.inner for x in parts)) if k < self.count}

    def equations(self, x: np.ndarray) -> Equations:
        scaled = self.base.with_values({k: c * np.exp(x[-1]) for k, c in self.found.items()})
        return self.statement.within(scaled, x[:-1], self.dynamics)

    def drawn(self, number: int) -> np.ndarray:
        """The first start has the guesses and positive values. Later ones are ever more random."""
        random, (low, high) = self.random, self.statement.bounds
        values = np.exp(random.normal(0, 0.3, self.count))
        values *= np.where((high <= 0) | (random.random(self.count) < 0.2 * (number > 2)), -1, 1)
        values = np.where(low >= 0, np.abs(values), values)
        held = {k: self._inner_value(k) for k in self.inner}
        held |= {
            k: random.uniform(low[k], high[k])
            for k in np.flatnonzero(np.isfinite(high - low)).tolist()
        }
        if not number % 2:
            held |= {k: self.guess[k] for k in np.flatnonzero(np.isfinite(self.guess)).tolist()}
        if number < MOST_STARTS // 4 or number % 2:
            held |= self.settled
        values[[*held]] = [*held.values()]
        free = sorted(self.used - held.keys())
        return np.asarray(
            self._balanced(values, free, 0.8 * (number > 0)).clip(self.low, self.high)
        )

    def _inner_value(self, k: int) -> float:
        """A place among the values of a variable beside it, or a width or a rate to suit them."""
        own = self.statement.with_known(np.ones(self.count))
        terms = [x.bound(own) for x in self.parts if k in x.inner]
        variables = sorted({v for term in terms for x in term.factors for v in x.variables})
        kind, index = variables[self.random.integers(len(variables))]
        values = {"q": self.states.q, "v": self.states.qdot, "u": self.states.u}[kind][:, index]
        width = (values.std() or 1.0) * 10 ** self.random.uniform(-1.2, 0.4)
        choices = [
            *self.random.choice(values, 2),
            width,
            width,
            width**2,
            1 / width,
            width**-2,
            1.5,
        ]
        return float(self.random.choice(choices))

    def _balanced(self, values: np.ndarray, free: list[int], scatter: float) -> np.ndarray:
        terms = [x.bound(self.statement.with_known(values)) for x in self.parts]
        gross = gross_sizes(
            self.fit, [*terms, *self.found], len(self.statement.physics.constraints or [])
        )
        coupling = [x.is_mass and len({*x.monomials[0].velocities}) > 1 for x in terms]
        aims = np.log(gross[: len(terms)] + 1e-300) + np.array(coupling)
        aims += self.random.normal(0, scatter, len(terms))
        scales, coefficients = (
            np.eye(self.base.n)[owners(terms)],
            [x.coefficient for x in self.parts],
        )
        felt = gross[: len(terms)] > 0

        def at(logs: np.ndarray) -> np.ndarray:
            own = values.copy()
            own[free] = np.sign(values[free]) * np.exp(logs[: len(free)])
            return own

        def imbalance(logs: np.ndarray) -> np.ndarray:
            own = np.abs(self.statement.with_slopes(coefficients, at(logs))[0])
            misses = np.log(own + 1e-300) + aims - scales @ logs[len(free) :]
            return np.r_[misses * felt * (own != 0), 1e-3 * logs]

        start = np.r_[np.log(np.abs(values[free])), np.zeros(self.base.n)]
        if not np.isfinite(imbalance(start)).all():
            raise np.linalg.LinAlgError
        logs = least_squares(imbalance, start, method="lm", ftol=1e-2, max_nfev=20 * len(start)).x
        largest = (gross[len(terms) :] * np.abs([*self.found.values()])).max(initial=0)
        return np.r_[at(logs), logs[len(free)] - np.log(largest) if self.found else 0.0]

    def _misfit(self, equations: Equations) -> Columned:
        """Residuals (states, rows), and each term's share in them. Raises LinAlgError."""
        fit, (q, qdot, rates, u) = self.fit, self.states
        if not np.isfinite(equations.coefficients).all():
            raise np.linalg.LinAlgError
        if not self.dynamics:
            slip = Slip(equations, q, qdot, fit.speed)
            if np.median(np.linalg.det(slip.normals * fit.speed**2 @ slip.normals.mT)) < 0.5:
                raise np.linalg.LinAlgError  # one constraint follows from the others
            return slip.values, slip.columns
        require_positive_mass(equations, q, qdot, fit.speed)
        if not (isinstance(fit, StateFit) and fit.has_momenta):
            defect = Defect(equations, self.states, fit.speed, fit.scale)
            own = defect.slip, defect
            values = np.concatenate([x.values for x in own], 1)
            return values, lambda terms: np.concatenate([x.columns(terms) for x in own], 1)
        slip, basis = (
            Slip(equations, q, qdot, fit.speed),
            admissible_velocities(equations, q, qdot, fit.speed),
        )
        p, along = fit.thinned_momenta(STATES), basis.mT / (fit.scale @ fit.speed)

        def rows(slips: np.ndarray, momenta: np.ndarray, forces: np.ndarray) -> np.ndarray:
            return np.concatenate([slips, momenta / fit.usual_momenta[:, None], along @ forces], 1)

        def columns(terms: Sequence[Term]) -> np.ndarray:
            at = Columns(terms, equations.m, q)
            return rows(slip.columns(terms), at.momentum(qdot), at.force(qdot, u))

        at = summed(equations, q)
        misses = slip.values, at.momentum(qdot) - p, at.force(qdot, u) - rates
        return rows(*(x[..., None] for x in misses))[..., 0], columns

    def cost(self, x: np.ndarray) -> float:
        with suppress(np.linalg.LinAlgError):
            return float(
                np.nan_to_num(np.mean(self._misfit(self.equations(x))[0] ** 2), nan=np.inf)
            )
        return np.inf

    def solved(self, start: np.ndarray) -> tuple[float, np.ndarray]:
        """A slight pull to the start keeps what the data leave open from drifting."""
        values = self._misfit(self.equations(start))[0]
        if not np.isfinite(values).all():
            raise np.linalg.LinAlgError
        size = np.r_[np.where(start[:-1], np.abs(start[:-1]), 1.0), 1.0]
        pull, last = 1e-5 * np.eye(len(start)), dict[str, Callable[[Sequence[Term]], np.ndarray]]()

        def residuals(x: np.ndarray) -> np.ndarray:
            with suppress(np.linalg.LinAlgError):
                own, last["columns"] = self._misfit(self.equations(x * size))
                return np.r_[own.ravel(), pull @ (x - start / size)]
            return np.full(values.size + len(x), np.inf)

        def jacobian(x: np.ndarray) -> np.ndarray:
            terms, slopes = self.statement.tangent((x * size)[:-1], self.dynamics)
            columns = last["columns"]([*terms, *self.found]).reshape(values.size, -1)
            by_scale = columns[:, len(terms) :] @ (np.exp(x[-1]) * np.array([*self.found.values()]))
            return np.r_[
                np.nan_to_num(
                    np.c_[columns[:, : len(terms)] @ slopes, by_scale], posinf=0, neginf=0
                )
                * size,
                pull,
            ]

        bounds = self.low / size, self.high / size
        x = (
            least_squares(residuals, start / size, jacobian, bounds, ftol=1e-6, max_nfev=50).x
            * size
        )
        return self.cost(x), x

    def equivalents(self, x: np.ndarray) -> Iterator[np.ndarray]:
        """Other roots of the equations that the terms' coefficients set for the parameters."""
        free, most = sorted(self.used - {*self.inner}), self.cost(x) * (1 + SAME) + 1e-16
        expressions = [part.coefficient for part in self.parts]
        aims = self.statement.with_slopes(expressions, x[:-1])[0]
        scales = np.eye(self.base.n)[owners([part.term for part in self.parts])]

        def at(factors: np.ndarray) -> np.ndarray:
            other = x.copy()
            other[free] *= factors[: len(free)]
            return other

        def misses(factors: np.ndarray) -> np.ndarray:
            own = self.statement.with_slopes(expressions, at(factors)[:-1])[0]
            shares = own / np.where(aims, aims, 1) * (scales @ factors[len(free) :]) - (aims != 0)
            return np.r_[np.nan_to_num(shares, nan=1e9).clip(-1e9, 1e9), 1e-9 * factors]

        for _ in range(OTHER_ROOTS if free else 0):
            start = np.r_[np.exp(self.random.normal(0, 1, len(free))), np.ones(self.base.n)]
            other = at(least_squares(misses, start, method="lm", max_nfev=30 * len(start)).x)
            if (other == other.clip(self.low, self.high)).all() and self.cost(other) <= most:
                yield other

    def oddness(self, x: np.ndarray) -> tuple[float, int]:
        """How far it is from the guesses, roughly, and how many parameters are negative."""
        apart = np.abs(x[:-1] - self.guess) / (np.abs(x[:-1]) + np.abs(self.guess) + 1e-300)
        return round(float(np.nansum(apart)), 2), int((x[:-1] < 0).sum())

    def plainest(self, x: np.ndarray) -> np.ndarray:
        """Of the values with the same motion: those with usual signs, and phases within a turn."""
        most, guess = self.cost(x) * (1 + 1e-9) + 1e-20, np.nan_to_num(self.guess)

        def if_as_good(places: Sequence[int], values: np.ndarray | float) -> np.ndarray:
            other = x.copy()
            other[[*places]] = values
            inside = (self.low <= other).all() and (other <= self.high).all()
            return other if inside and self.cost(other) <= most else x

        for k in self.inner:
            x = if_as_good([k], x[k] - 2 * np.pi * np.round((x[k] - guess[k]) / (2 * np.pi)))
        for size in (1, 2, 3):
            odd = np.flatnonzero(x[:-1] * np.nan_to_num(self.guess, nan=1.0) < 0)[:8]
            for places in combinations(odd, size):
                if {*places} <= {*np.flatnonzero(x[:-1] * np.nan_to_num(self.guess, nan=1.0) < 0)}:
                    x = if_as_good(places, -x[[*places]])
        return x
