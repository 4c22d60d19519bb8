"""How sure the parameters are, once the scales that no motion shows have been fixed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nonholo.components.terms import Term
from nonholo.equations.expressions import Key
from nonholo.estimation.gauge import has_free_scale, share_of_the_rest
from nonholo.estimation.linear_algebra import solved
from nonholo.estimation.objective import Objective
from nonholo.estimation.unknowns import Unknowns

DISTRUST = 10.0  # the factor on the errors of rivals
LEARNED = 0.5  # of the error that a prior gives: with more, the data have added little
PRIOR_SHARE = 0.05  # of a variance: more than this comes from the prior alone


class Scale(NamedTuple):
    """`terms` may be scaled together, so that `unit` has this `value`.

    A second scale of L is no mere convention: its ratio to the first is not `determined`.
    """

    terms: list[Term]
    unit: Term
    value: float
    determined: bool = True


class Uncertainty:
    """Of quantities that are given by their Jacobian by the unknowns.

    `recipe` is in these scales, and `jacobian(keys)` gives the rows of its parameters. `rivals`
    are absent terms that count as unknown too, each with the precision of its prior.
    """

    def __init__(
        self,
        fit: Objective,
        scales: Sequence[Scale] = (),
        hold_scale: bool = False,
        rivals: Mapping[Term, float] | None = None,
    ) -> None:
        self.rivals = rivals or {}
        self.unknowns = unknowns = Unknowns(fit, [*fit.recipe.found, *self.rivals], hold_scale)
        values, count = dict(fit.recipe.values), len(unknowns.keys)
        rows = dict.fromkeys(values, np.zeros(count))
        rows |= zip(unknowns.keys, np.eye(count), strict=True)
        for terms, unit, value, _ in scales:
            factor, of_unit = value / values[unit], rows[unit] / values[unit]
            rows.update({x: factor * (rows[x] - values[x] * of_unit) for x in terms})
            values.update({x: factor * values[x] for x in terms} | {unit: value})
            rows[unit] = np.zeros(count)
        for rival in self.rivals:  # which is in the scale of the L that it would join
            for terms, unit, value, _ in scales:
                if unit.is_mass and {*rival.velocities, *rival.coordinates} & _moved_by(terms):
                    rows[rival] = value / fit.recipe.values[unit] * rows[rival]
                    break
        fixed = fit.recipe.fixed | {scale.unit for scale in scales}
        self.recipe, self._rows = replace(fit.recipe, values=values, fixed=fixed), rows
        self.correlated = fit.correlated
        self._white = self._root = self._prior = np.zeros((0, 0))
        if count:
            self._solve(unknowns)
        if self.rivals:
            self._widen_along_rivals()
        # Where the rest changes the mass, a known mass sets the scale only roughly.
        self.of_scale = np.zeros(len(unknowns.stated))
        if unknowns.stated and has_free_scale(fit) and (share := share_of_the_rest(fit)):
            change = unknowns.rescaling(with_masses=False)
            self.of_scale += 0 if change is None else 2 * share * change

    def _solve(self, unknowns: Unknowns) -> None:
        prior = unknowns.gauge.changes + unknowns.of_joint_priors()[1]
        hessian = unknowns.of_data.hessian + unknowns.gauge.scales + prior
        hessian += np.diag(unknowns.precisions + [self.rivals.get(x, 0.0) for x in unknowns.keys])
        size = np.sqrt(np.diag(hessian)).clip(1e-150)[:, None]
        curvatures, directions = np.linalg.eigh(hessian / size / size.T)
        self._white = self._root = directions / np.sqrt(curvatures.clip(1e-15)) / size
        self._prior = self._white.T @ (prior + np.diag(unknowns.weak_prior)) @ self._white
        if self.correlated:
            # The sandwich estimate, from how stretches of the data disagree, where it is wider.
            # Few stretches understate that: the factor is the variance of Student's t.
            scores = unknowns.of_data.scores() @ self._white
            spreads, directions = np.linalg.eigh(
                scores.T @ scores * len(scores) / (len(scores) - 3)
            )
            self._root = self._white @ directions * np.sqrt(spreads.clip(1))

    def _widen_along_rivals(self) -> None:
        """Up to their priors. Along so flat a valley, the curvature mostly comes from the noise."""
        priors = np.sqrt([*self.rivals.values()])[:, None]
        _, shares, along = np.linalg.svd(priors * self._root[-len(priors) :], full_matrices=False)
        growth = (1 / shares.clip(1 / DISTRUST, 1) - 1)[:, None]
        self._root = self._root + self._root @ along.T @ (growth * along)

    def jacobian(self, keys: Sequence[Key]) -> np.ndarray:
        return np.array([self._rows[key] for key in keys]).reshape(len(keys), len(self._root))

    def of_derived(self) -> np.ndarray:
        """The Jacobian of the recipe's `derived` coefficients, by central differences."""
        recipe, keys = self.recipe, self.unknowns.keys
        slopes = np.zeros((len(recipe.derived()), len(keys)))
        for place, (key, error) in enumerate(
            zip(keys, np.linalg.norm(self._root, axis=1), strict=True)
        ):
            if recipe.owner(key).is_machine:
                step = max(1e-4 * error, 1e-9 * abs(recipe.values[key]))
                above, below = (
                    recipe.with_values({key: recipe.values[key] + x}).derived()
                    for x in (step, -step)
                )
                slopes[:, place] = [(above[x] - below[x]) / (2 * step) for x in above]
        return slopes

    def root(self, jacobian: np.ndarray) -> np.ndarray:
        """R, where R Rᵀ is the covariance."""
        return np.asarray(jacobian @ self._root)

    def errors(self, keys: Sequence[Key]) -> np.ndarray:
        return np.asarray(np.linalg.norm(self.root(self.jacobian(keys)), axis=1))

    def determined(self, jacobian: np.ndarray) -> np.ndarray:
        white = jacobian @ self._white
        if self.recipe.joint_priors:  # these are real knowledge, on which the data must improve
            prior = self.unknowns.of_joint_priors()[1] + np.diag(self.unknowns.precisions)
            prior += np.diag((np.diag(prior) == 0) * 1e-6 / (self._root**2).sum(1))
            before = (jacobian.T * solved(prior, jacobian.T)).sum(0)
            return np.asarray((self.root(jacobian) ** 2).sum(1) <= LEARNED**2 * before)
        return np.asarray((white @ self._prior * white).sum(1) <= PRIOR_SHARE * (white**2).sum(1))

    def widening(self, jacobian: np.ndarray) -> float:
        """The median factor by which the errors exceed those of white noise."""
        white, widened = (np.linalg.norm(jacobian @ x, axis=1) for x in (self._white, self._root))
        return float(np.median(widened[white > 0] / white[white > 0])) if white.any() else 1.0


def _moved_by(terms: Sequence[Term]) -> set[int]:
    return {index for term in terms for index in term.velocities}
