"""First values for stated parameters: least squares on the smoothed rates, from many starts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import scipy  # whose parts are slow to import, and load on first use

from nonholo.components.recipe import Recipe
from nonholo.components.statement import Statement
from nonholo.discovery.balancing import FOUND_SCALE, Balance
from nonholo.equations.expressions import Key
from nonholo.estimation import quantities
from nonholo.estimation.effects import Effects
from nonholo.estimation.gauge import has_positive_mass
from nonholo.estimation.objective import Objective
from nonholo.estimation.quantities import At
from nonholo.estimation.residuals import Defect, Slip, admissible_velocities
from nonholo.estimation.single_states import SingleStates

STATES = 200
FEWEST_STARTS, MOST_STARTS = 6, 60
AGREEING = 3  # starts that reach the best misfit end the search, with twice as many for a shape
OTHER_ROOTS = 16  # tries at other values that give the same equations
SAME = 1e-4  # of the misfit
Misfit = tuple[np.ndarray, Callable[[Sequence[Key]], np.ndarray]]  # residuals, and their Jacobian


def stated_start(fit: Objective, recipe: Recipe) -> Objective:
    """`fit`, with `recipe` and values for its statement. Any found L lacks only its scale.

    It has failed if no start has finite equations and a positive mass.
    """
    problem = _Problem(fit, recipe)
    ends = list[tuple[float, np.ndarray]]()
    best = list[np.ndarray]()
    with np.errstate(all="ignore"):
        for number in range(MOST_STARTS if problem.keys else 1):
            if np.isfinite(problem.cost(start := problem.drawn(number))):
                ends.append(problem.solved(start))
            least = min((cost for cost, _ in ends), default=0.0)
            best = [x for cost, x in ends if cost <= least * (1 + SAME) + 1e-16]
            if len(best) >= AGREEING * (1 + bool(problem.shaping)) and len(ends) >= FEWEST_STARTS:
                break
        if not best:
            return fit.failed("no start")
        best = sorted(
            map(problem.plainest, [*best, *problem.equivalents(best[0])]), key=problem.oddness
        )
    solutions = tuple(dict(zip(problem.keys, x.tolist(), strict=True)) for x in best)
    return fit.moved(replace(problem.recipe_at(best[0]), solutions=solutions))


class _Problem:
    """In a vector x of the values of its `keys`."""

    def __init__(self, fit: Objective, recipe: Recipe) -> None:
        statement = recipe.component(Statement)
        assert statement is not None
        self.fit, self.base, self.dynamics = fit, recipe, statement.dynamics
        self.states, self.random = fit.states.thinned(STATES), np.random.default_rng(0)
        self.found = {x: c for x, c in recipe.terms.items() if x.role != "constraint"}
        self.stated = statement.keys
        self.keys = [*self.stated, FOUND_SCALE] if self.found else self.stated
        bounds = [*map(statement.bounds, self.stated), (0.0, np.inf)][: len(self.keys)]
        self.low, self.high = np.array(bounds).reshape(-1, 2).T
        guesses = {("stated", name): x for name, x in statement.physics.guess.items()}
        self.guess = np.array([guesses.get(key, np.nan) for key in self.keys])  # type: ignore[arg-type]
        reach = (fit.speed / fit.frequency).tolist()
        self.balance = Balance(fit.states, reach, recipe, statement.parts(), self.keys)
        self.shaping = [k for k, key in enumerate(self.keys) if key in statement.shaping]

    def recipe_at(self, x: np.ndarray) -> Recipe:
        scaled = {term: value * x[-1] for term, value in self.found.items()}
        return self.base.with_values(dict(zip(self.stated, x.tolist(), strict=False)) | scaled)

    def drawn(self, number: int) -> np.ndarray:
        known = {}
        if number < MOST_STARTS // 4 or number % 2:  # what the constraints alone have given
            known = {key: self.base.values[key] for key in self.keys if key in self.base.values}
        return self.balance.start(number, self.guess, self.low, self.high, known, self.random)

    def _misfit(self, recipe: Recipe) -> Misfit | None:
        """None where the constraints depend on each other, or the mass is not positive."""
        fit, states = self.fit, self.states
        if not np.isfinite(recipe.theta).all():
            return None
        if not self.dynamics:
            slip = Slip(recipe, states, fit.speed)
            independent = (
                np.median(np.linalg.det(slip.normals * fit.speed**2 @ slip.normals.mT)) > 0.5
            )
            return (slip.values, slip.columns) if independent else None
        if not has_positive_mass(recipe, states, fit.speed):
            return None
        if isinstance(fit, SingleStates) and fit.has_momenta:
            return self._misfit_of_momenta(recipe, fit)
        parts = (defect := Defect(recipe, states, fit.speed, fit.scale)).slip, defect
        values = np.concatenate([x.values for x in parts], 1)
        return values, lambda keys: np.concatenate([x.columns(keys) for x in parts], 1)

    def _misfit_of_momenta(self, recipe: Recipe, fit: SingleStates) -> Misfit:
        slip, at = Slip(recipe, self.states, fit.speed), At(recipe, self.states)
        along = admissible_velocities(recipe, self.states, fit.speed).mT / (fit.scale @ fit.speed)

        def rows(slips: np.ndarray, momenta: np.ndarray, forces: np.ndarray) -> np.ndarray:
            return np.concatenate([slips, momenta / fit.usual_momenta[:, None], along @ forces], 1)

        def columns(keys: Sequence[Key]) -> np.ndarray:
            return rows(
                slip.columns(keys),
                *(at.by_parameters(x, keys) for x in (quantities.momentum, quantities.force)),
            )

        momenta = at.value(quantities.momentum) - fit.thinned_momenta(STATES)
        forces = at.value(quantities.force) - self.states.qddot
        return rows(*(x[..., None] for x in (slip.values, momenta, forces)))[..., 0], columns

    def cost(self, x: np.ndarray) -> float:
        misfit = self._misfit(self.recipe_at(x))
        return (
            np.inf
            if misfit is None
            else float(np.nan_to_num(np.mean(misfit[0] ** 2), nan=np.inf, posinf=np.inf))
        )

    def solved(self, start: np.ndarray) -> tuple[float, np.ndarray]:
        """A slight pull to the start keeps what the data leave open from drifting."""
        last = self._misfit(self.recipe_at(start))
        assert last is not None
        count = last[0].size
        size = np.where(start, np.abs(start), 1.0)
        pull = 1e-5 * np.eye(len(start))

        def residuals(x: np.ndarray) -> np.ndarray:
            nonlocal last
            last = self._misfit(self.recipe_at(x * size))
            return np.r_[
                np.full(count, np.inf) if last is None else last[0].ravel(),
                pull @ (x - start / size),
            ]

        def jacobian(x: np.ndarray) -> np.ndarray:
            assert last is not None
            columns, by_found = np.split(
                last[1]([*self.stated, *self.found]).reshape(count, -1), [len(self.stated)], 1
            )
            columns = np.c_[columns, by_found @ np.array([*self.found.values()])][:, : len(x)]
            return np.r_[np.nan_to_num(columns, posinf=0, neginf=0) * size, pull]

        if len(start):
            bounds = self.low / size, self.high / size
            start = (
                size
                * scipy.optimize.least_squares(
                    residuals, start / size, jacobian, bounds, ftol=1e-6, max_nfev=50
                ).x
            )
        return self.cost(start), start

    def equivalents(self, x: np.ndarray) -> Iterator[np.ndarray]:
        """Other values that give the same equations, up to their scales."""
        free = [k for k in range(len(x)) if k not in self.shaping]
        most = self.cost(x) * (1 + SAME) + 1e-16
        effects = Effects(self.fit, self.recipe_at(x), states=12)

        def at(factors: np.ndarray) -> np.ndarray:
            other = x.copy()
            other[free] *= factors
            return other

        def misses(factors: np.ndarray) -> np.ndarray:
            change = effects.shape_of(self.recipe_at(at(factors))) - effects.values
            return np.r_[np.nan_to_num(change, nan=1e9).clip(-1e9, 1e9), 1e-9 * factors]

        for _ in range(OTHER_ROOTS if free and not effects.is_linear_in(self.stated) else 0):
            start = np.exp(self.random.normal(0, 1, len(free)))
            other = at(
                scipy.optimize.least_squares(misses, start, method="lm", max_nfev=30 * len(start)).x
            )
            if (other == other.clip(self.low, self.high)).all() and self.cost(other) <= most:
                yield other

    def oddness(self, x: np.ndarray) -> tuple[float, int]:
        """How far it is from the guesses, roughly, and how many parameters are negative."""
        apart = np.abs(x - self.guess) / (np.abs(x) + np.abs(self.guess) + 1e-300)
        return round(float(np.nansum(apart)), 2), int((x < 0).sum())

    def plainest(self, x: np.ndarray) -> np.ndarray:
        """Of the values with the same motion: those with usual signs, and phases within a turn."""
        most = self.cost(x) * (1 + 1e-9) + 1e-20
        guess = np.nan_to_num(self.guess)
        usual_signs = np.nan_to_num(self.guess, nan=1.0)

        def if_as_good(places: Sequence[int], values: np.ndarray | float) -> np.ndarray:
            other = x.copy()
            other[[*places]] = values
            inside = (self.low <= other).all() and (other <= self.high).all()
            return other if inside and self.cost(other) <= most else x

        for k in self.shaping:
            x = if_as_good([k], x[k] - 2 * np.pi * np.round((x[k] - guess[k]) / (2 * np.pi)))
        for size in (1, 2, 3):
            for places in combinations(np.flatnonzero(x * usual_signs < 0)[:8], size):
                if ((x * usual_signs)[[*places]] < 0).all():
                    x = if_as_good(places, -x[[*places]])
        return x
