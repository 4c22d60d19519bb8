"""How sure the coefficients are, once the scales that no motion shows have been fixed."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nonholo.estimation.fit import Fit
from nonholo.estimation.gauge import has_free_scale, share_of_the_rest
from nonholo.estimation.unknowns import Unknowns
from nonholo.models.terms import Term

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
    """Of quantities that are given by their slopes: rows of derivatives by the unknowns.

    `equations` are in these scales. `of_terms` has the slopes of each term's coefficient, and
    `of_parameters` those of the stated parameters.
    """

    def __init__(self, fit: Fit, scales: list[Scale], hold_scale: bool = False) -> None:
        equations, unknowns = fit.equations, Unknowns(fit, fit.equations.free, hold_scale)
        values, count = equations.values(), len(unknowns.now)
        slopes = dict.fromkeys(values, np.zeros(count))
        slopes |= zip(unknowns.terms, unknowns.jacobian.toarray(), strict=True)
        for terms, unit, value, _ in scales:
            factor, of_unit = value / values[unit], slopes[unit] / values[unit]
            slopes |= {x: factor * (slopes[x] - values[x] * of_unit) for x in terms}
            values |= {x: factor * values[x] for x in terms} | {unit: value}
            slopes[unit] = np.zeros(count)
        fixed = equations.fixed | {scale.unit for scale in scales}
        self.equations = replace(equations, coefficients=np.array([*values.values()]), fixed=fixed)
        self.of_terms, self.of_parameters = slopes, np.eye(unknowns.parameters, count)
        self.of_responses = np.eye(unknowns.changes, count)[unknowns.parameters :]
        self.sizes, self.correlated = unknowns.sizes, fit.correlated
        self._white = self._root = self._prior = np.zeros((0, 0))
        if count:
            self._solve(unknowns)
        # Where the rest changes the mass, a known mass sets the scale only roughly.
        self.of_scale = np.zeros(unknowns.parameters)
        stated = any(x.is_mass for x in unknowns.stated)
        if stated and has_free_scale(fit) and (share := share_of_the_rest(fit)):
            change = unknowns.rescaling(with_masses=False)
            self.of_scale += 0 if change is None else 2 * share * change

    def _solve(self, unknowns: Unknowns) -> None:
        hessian = unknowns.of_data.hessian + unknowns.gauge.scales + unknowns.gauge.changes
        hessian += np.diag(unknowns.precisions)
        size = np.sqrt(np.diag(hessian)).clip(1e-300)[:, None]
        curvatures, directions = np.linalg.eigh(hessian / size / size.T)
        self._white = self._root = directions / np.sqrt(curvatures.clip(1e-15)) / size
        prior = unknowns.gauge.changes + np.diag(unknowns.weak_prior)
        self._prior = self._white.T @ prior @ self._white
        if self.correlated:
            # The sandwich estimate, from how stretches of the data disagree, where it is wider.
            # Few stretches understate that: the factor is the variance of Student's t.
            scores = unknowns.of_data.scores() @ self._white
            spreads, directions = np.linalg.eigh(
                scores.T @ scores * len(scores) / (len(scores) - 3)
            )
            self._root = self._white @ directions * np.sqrt(spreads.clip(1))

    def root(self, slopes: np.ndarray) -> np.ndarray:
        """R, where R Rᵀ is the covariance."""
        return np.asarray(slopes @ self._root)

    def determined(self, slopes: np.ndarray) -> np.ndarray:
        white = slopes @ self._white
        return np.asarray((white @ self._prior * white).sum(1) <= PRIOR_SHARE * (white**2).sum(1))

    def widening(self, slopes: np.ndarray) -> float:
        """The median factor by which the errors exceed those of white noise."""
        white, own = (np.linalg.norm(slopes @ x, axis=1) for x in (self._white, self._root))
        return float(np.median(own[white > 0] / white[white > 0])) if white.any() else 1.0
