"""All that a step may change, with its priors and bounds."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from nonholo.components.recipe import Recipe
from nonholo.components.statement import Statement
from nonholo.components.terms import Term
from nonholo.equations.expressions import Key
from nonholo.estimation.effects import Effects
from nonholo.estimation.gauge import Gauge, has_free_scale, is_stated
from nonholo.estimation.linear_algebra import solved
from nonholo.estimation.objective import Objective, Reduced

NEWTON_STEPS = 40
ROUNDING = 1e-11  # of the Hessian: a weaker prior would be lost in it


class Unknowns:
    """The `keys` are in this order: the components' parameters, a network's weights, `optional`.

    Only the optional ones may be dropped; the others are `kept`. `now` has their values, except
    that the components' `parameters` count from where they are, or from a belief.
    With `hold_scale`, a scale of L that a statement leaves free stays as it is: else
    a step could drop any term by shrinking all.
    """

    def __init__(self, fit: Objective, optional: Sequence[Key], hold_scale: bool = True) -> None:
        self.fit, self.hold_scale, recipe = fit, hold_scale, fit.recipe
        others = {*optional, *recipe.fixed, *recipe.priors}
        self.parameters = [x for x in recipe.values if x not in others and not isinstance(x, Term)]
        self.keys: list[Key] = [*self.parameters, *recipe.priors, *optional]
        self.kept = len(self.keys) - len(optional)
        self.values = np.array([recipe.values.get(key, 0.0) for key in self.keys])
        self.now = np.where(np.arange(len(self.keys)) < len(self.parameters), 0.0, self.values)
        self._believed = {
            place: recipe.beliefs[key].linearised(recipe.values[key])
            for place, key in enumerate(self.parameters)
            if key in recipe.beliefs
        }
        self.now[[*self._believed]] = [away for away, _ in self._believed.values()]
        self.low, self.high = np.array([*map(recipe.bounds, self.keys)]).reshape(-1, 2).T
        self.signs = 1.0 * (self.low == 0) - (self.high == 0)
        self.stated = [x for x in self.parameters if isinstance(recipe.owner(x), Statement)]

    @cached_property
    def of_data(self) -> Reduced:
        return self.fit.reduced(self.keys)

    @cached_property
    def effects(self) -> Effects:
        return Effects(self.fit)

    @cached_property
    def gauge(self) -> Gauge:
        if self.fit.recipe.joint_priors:  # which hold all that the data leave open
            return Gauge(*np.zeros((2, len(self.keys), len(self.keys))))
        is_open = is_stated(self.fit.recipe, constraints=False) and has_free_scale(self.fit)
        hold_stated = self.hold_scale and is_open and self.rescaling() is not None
        return Gauge.of(self.fit, self.keys, hold_stated)

    def rescaling(self, with_masses: bool = True) -> np.ndarray | None:
        """The change of the stated parameters with which the whole dynamics could double."""
        terms = [x for x in self.fit.recipe.terms if x.role != "constraint"]
        change = self.effects.rescaling([*self.stated, *terms], with_masses)
        return None if change is None else change[: len(self.stated)]

    @cached_property
    def sizes(self) -> np.ndarray:
        """By how much each of the `parameters` may well change."""
        stated = (
            dict(zip(self.stated, self.effects.sizes(self.stated), strict=True))
            if self.stated
            else {}
        )
        owner = self.fit.recipe.owner
        return np.array(
            [stated.get(x) or owner(x).usual_change(x) or np.inf for x in self.parameters]
        )

    @cached_property
    def weak_prior(self) -> np.ndarray:
        """The precision that holds parameters where the data leave them open."""
        count, finite = len(self.parameters), np.nan_to_num(self.sizes, posinf=0.0)
        strongest = (np.diag(self.of_data.hessian)[:count] * finite**2).max(initial=0)
        precisions = max(1, ROUNDING * strongest) / self.sizes**2
        precisions[[*self._believed]] = [deviation**-2 for _, deviation in self._believed.values()]
        return np.r_[precisions, np.zeros(len(self.keys) - count)]

    @cached_property
    def precisions(self) -> np.ndarray:
        """Of all the priors, which are centred where `now` is zero."""
        return self.weak_prior + [self.fit.recipe.priors.get(key, 0.0) for key in self.keys]

    def of_joint_priors(
        self, change: np.ndarray | float = 0.0
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """Their cost, Hessian and gradient after a `change`."""
        recipe, places = self.fit.recipe, {key: place for place, key in enumerate(self.keys)}
        hessian, gradient = np.zeros((len(places),) * 2), np.zeros(len(places))
        if np.any(change):
            recipe = recipe.with_values(dict(zip(self.keys, self.values + change, strict=True)))
        for prior in recipe.joint_priors:
            free = [k for k, key in enumerate(prior.keys) if key in places]
            own = [places[prior.keys[k]] for k in free]
            hessian[np.ix_(own, own)], gradient[own] = (
                prior.hessian[np.ix_(free, free)],
                prior.gradient[free],
            )
        return sum(x.cost for x in recipe.joint_priors), hessian, gradient

    def quadratic(self, damping: float) -> tuple[np.ndarray, np.ndarray]:
        """The Hessian and the gradient. A parameter that presses against its bound is held.

        `damping` is what it costs to change the mass or a constraint by its own size.
        """
        hessian, gradient = self._plain_quadratic(damping)
        _, of_priors, pull = self.of_joint_priors()
        return hessian + of_priors, gradient + pull

    def _plain_quadratic(self, damping: float) -> tuple[np.ndarray, np.ndarray]:
        hessian = self.of_data.hessian + damping * self.gauge.changes + self.gauge.scales
        hessian[np.diag_indices_from(hessian)] += self.precisions
        gradient = self.of_data.gradient + self.precisions * self.now
        pressing = (self.values == self.low) & (gradient > 0)
        pressing |= (self.values == self.high) & (gradient < 0)
        held = np.flatnonzero(pressing[: self.kept])
        hessian[held], hessian[:, held], gradient[held] = 0, 0, 0
        hessian[held, held] = 1
        return hessian, gradient

    def step(self, chosen: Sequence[int], damping: float, marquardt: float = 0.0) -> np.ndarray:
        """To the least χ² with the `chosen` keys alone, and within their bounds.

        Joint priors are far from quadratic, but cheap. So Newton's method follows them to the end.
        """
        hessian, gradient = self._plain_quadratic(damping)
        hessian[np.diag_indices_from(hessian)] *= 1 + marquardt
        if not self.fit.recipe.joint_priors:
            return self._bounded(hessian, gradient, chosen)

        def cost(change: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
            of_priors, curvature, pull = self.of_joint_priors(change)
            return of_priors + change @ (hessian @ change + 2 * gradient), curvature, pull

        change = np.where(np.isin(range(len(self.keys)), chosen), 0.0, -self.now)
        least, curvature, pull = cost(change)
        for _ in range(NEWTON_STEPS):
            goal = self._bounded(hessian + curvature, gradient + pull - curvature @ change, chosen)
            tries = (goal - (1 - share) * (goal - change) for share in 0.5 ** np.arange(30))
            better = next(((x, y) for x in tries if (y := cost(x))[0] < least), None)
            if better is None:
                break
            before, (change, (least, curvature, pull)) = least, better
            if before - least < 0.01:
                break
        return change

    def _bounded(
        self, hessian: np.ndarray, gradient: np.ndarray, chosen: Sequence[int]
    ) -> np.ndarray:
        """A key that would cross its bound is pinned there, and the others adapt."""
        change, free = -self.now, np.array(chosen, int)
        while True:
            change[free] = 0
            slope = gradient[free] + hessian[free] @ change
            change[free] = -solved(hessian[np.ix_(free, free)], slope[:, None])[:, 0]
            inside = change.clip(self.low - self.values, self.high - self.values)
            outside = np.abs(inside[free] - change[free]) > 0
            if not outside.any():
                return np.asarray(change)
            change, free = inside, free[~outside]

    def after(self, change: np.ndarray) -> Recipe:
        """Without the optional keys that end at zero."""
        values = (self.values + change).clip(self.low, self.high)
        for bound in (self.low, self.high):  # so that rounding leaves a pinned one on its bound
            values = np.where(change == bound - self.values, bound, values)
        moved = dict(zip(self.keys, values.tolist(), strict=True))
        gone = [key for key in self.keys[self.kept :] if not moved[key]]
        return self.fit.recipe.with_values(moved).without(gone)
