"""Paths and coefficients fitted together to raw positions.

A path is a spline. Its residuals are the measurements, each constraint's slip, and the part of
the acceleration that the equations leave unexplained. Each has a noise level, which the evidence
chooses: it is high while the equations are wrong, so chaos does no harm, and falls as they
become right. All matrices in the states are banded, so the time is linear in the samples.
"""

from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from nonholo.estimation.banded import Residuals, Solution
from nonholo.estimation.fit import Fit, Reduced, States
from nonholo.estimation.residuals import Defect, Slip
from nonholo.estimation.smoothing import (
    OUTLYING,
    RESOLUTION,
    Measurements,
    Smoothed,
    outlier_weights,
    sample_step,
)
from nonholo.estimation.splines import WIDTH, Points
from nonholo.models.terms import Equations, Term

# How much tighter than the measurements the equations may be held. At these ratios they bind a
# path over hundreds of knots, and the banded factor still has digits to spare.
TIGHTEST_SLIP, TIGHTEST_DEFECT = 1e-3, 1e-4
SLIGHT = 0.01  # a level this low may come from the estimator itself
SIGNIFICANT = 25.0  # in the deviance
STRETCHES = 10  # of the paths, long enough for their residuals to be independent


def _rms(values: np.ndarray) -> np.ndarray:
    return np.asarray(np.sqrt(np.mean(values**2, 0)))


class PathFit(Fit):
    def __init__(self, measured: Measurements, start: Smoothed, equations: Equations) -> None:
        self.measured, self.start = measured, start
        self.path, self.noise, self.weights = start.path, start.noise, start.weights
        self.u, self._responses = measured.inputs_at(measured.for_dynamics), equations.responses[:0]
        _, qdot, qddot, _ = self.states
        self.speed = np.maximum(_rms(qdot), RESOLUTION * measured.spread / measured.spacing)
        # A coordinate that coasts still needs a scale for its acceleration.
        self.frequency = max(float(np.median(_rms(qddot) / self.speed)), RESOLUTION)
        self.scale = np.maximum(_rms(qddot), 0.3 * self.frequency * self.speed)
        self.slip_levels, self.defect_level = np.zeros(0), 0.1
        self._linearise(equations)

    @property
    def states(self) -> States:
        return self._states_at(self.measured.for_dynamics, self.u)

    @property
    def episode(self) -> np.ndarray:
        return self.measured.for_dynamics.episode

    def states_at(self, times: Sequence[np.ndarray]) -> States:
        """`times` has a sorted array for each episode."""
        points = self.measured.space.at(times)
        return self._states_at(points, self.measured.inputs_at(points, self._responses))

    def _states_at(self, points: Points, u: np.ndarray) -> States:
        q, qdot, qddot = (points.derivative(self.path, order) for order in range(3))
        return States(q, qdot, qddot, u)

    @property
    def chi_square(self) -> float:
        return self.solution.chi_square

    @property
    def deviance(self) -> float:
        """An outlier keeps its place in the likelihood, so that fits with others compare."""
        weights = np.where(np.isfinite(self.measured.q), self.weights, 1.0)
        outliers = 2 * OUTLYING**2 * (1 - weights) + 2 * (1 - weights**2) * np.log(self.start.noise)
        return self.solution.deviance + float(outliers.sum())

    @property
    def misfit(self) -> float:
        """χ² of the measurements, in the first smoothing's noise, with the equations exact."""
        levels = np.r_[self.solution.levels[: self._first_equation], self._lowest()]
        step = Solution(self.solution.groups, levels).step
        misses = self.measured.misses(self.path + step.reshape(self.path.shape))
        return float(np.nansum(np.minimum((misses / self.start.noise) ** 2, OUTLYING**2)))

    @cached_property
    def slips(self) -> np.ndarray:
        return np.array([self._excess(index) for index in range(self.equations.m)])

    @cached_property
    def unexplained(self) -> float:
        return 0.0 if self.defect is None else self._excess(self.equations.m)

    @property
    def correlated(self) -> bool:
        """Equations that are amiss leave such residuals. Else it is Box and Pierce's test."""
        misses = np.nan_to_num(self.measured.misses(self.path)) * self.weights
        misses = misses / _rms(misses).clip(1e-300)
        lagged = np.array([(misses[lag:] * misses[:-lag]).sum(0) for lag in (1, 2, 3)])
        excess = (lagged.clip(0) ** 2).sum(0).max() / len(misses)
        return bool(self.unexplained or self.slips.any() or excess > SIGNIFICANT)

    def _excess(self, index: int) -> float:
        """A level, or zero if the lowest one would do as well."""
        own = self._first_equation + index
        try:
            exact = self.solution.with_level(own, self._lowest()[index]).deviance
        except np.linalg.LinAlgError:
            exact = np.inf
        return float(self.solution.levels[own]) * (exact > self.solution.deviance + SIGNIFICANT)

    def moved(self, equations: Equations, change: np.ndarray | None = None) -> Self:
        other = self._copy()
        if change is not None:
            other.path = self.path + change.reshape(self.path.shape)
        other._linearise(equations)
        return other

    def settled(self) -> Self:
        return self.moved(self.equations, self.solution.step)

    def tightened(self) -> Self:
        amiss = np.r_[self.slips, self.unexplained]
        if not (slight := (amiss > 0) & (amiss < SLIGHT)).any():
            return self
        other = self._copy()
        levels = np.r_[self.slip_levels, self.defect_level] * np.where(slight, 0.1, 1)
        other.slip_levels, other.defect_level = levels[:-1], levels[-1]
        other._solve()
        return other

    def finer(self) -> Self:
        """With twice the knots, unless they are already denser than the samples."""
        measured = self.measured
        if measured.spacing < sample_step(measured.episodes) * 1.2 / 2:
            return self
        other = self._copy()
        other.measured = finer = Measurements(measured.given, measured.spacing / 2, measured.lead)
        points = finer.space.collocation(0)
        times = np.split(points.t, np.flatnonzero(np.diff(points.episode)) + 1)
        other.path = spsolve(points.matrix(0), measured.space.at(times, 1).derivative(self.path, 0))
        other.path, other.u = (
            other.path.reshape(finer.space.size, -1),
            finer.inputs_at(finer.for_dynamics, self._responses),
        )
        other._linearise(self.equations)
        return other

    def with_likely_noise(self, measurements: bool = True) -> Self:
        other, best, m = self._copy(), self.solution, self.equations.m
        for index, lowest in enumerate(self._lowest()):
            best = best.most_likely(self._first_equation + index, lowest, 10.0)
        levels = best.levels[self._first_equation :]
        other.slip_levels, other.solution = levels[:m], best
        if self.defect is not None:
            other.defect_level = levels[m]
        if not measurements:
            return other
        other.noise = np.maximum(best.noise_of(self.equations.n), RESOLUTION * self.measured.spread)
        return other.with_outliers_weighed()

    def with_outliers_weighed(self) -> Self:
        other = self._copy()
        misses = self.measured.misses(self.path + self.solution.step.reshape(self.path.shape))
        other.weights = outlier_weights(misses / self.noise)
        other._solve()
        return other

    def reduced(self, terms: Sequence[Term]) -> Reduced:
        solution, first = self.solution, self._first_equation
        slips = self.slip.columns(terms) * self._root_share(self.measured.for_constraints)
        parts = [slips[:, index] for index in range(self.equations.m)]
        if self.defect is not None:
            defects = self.defect.columns(terms) * self._root_share(self.measured.for_dynamics)
            parts.append(defects.reshape(-1, len(terms)))
        levels, groups = solution.levels, solution.groups
        columns = np.concatenate([x / s for x, s in zip(parts, levels[first:], strict=True)])
        own = zip(groups[first:], levels[first:], strict=True)
        jacobian = sparse.vstack([x.jacobian / level for x, level in own], "csr")
        rest = list(zip(groups[:first], levels, solution.remaining, strict=False))
        normal = sum(x.normal.tocsr() / level**2 for x, level, _ in rest)
        pull = sum(x.jacobian.T @ left / level for x, level, left in rest)
        follow = np.ascontiguousarray(-solution.solve(jacobian.T @ columns))
        # As sums of squares, in which the rounding of `follow` counts only to second order.
        columns += jacobian @ follow
        hessian = columns.T @ columns + follow.T @ (normal @ follow)
        left = np.concatenate(solution.remaining[first:])

        def scores() -> np.ndarray:
            stretch = np.arange(len(follow)) * STRETCHES // len(follow)
            within = stretch == np.arange(STRETCHES)[:, None]
            middles = jacobian.indices[(jacobian.indptr[:-1] + jacobian.indptr[1:]) // 2]
            return np.asarray(within[:, middles] * left @ columns + within * pull @ follow)

        gradient = columns.T @ left + follow.T @ pull
        return Reduced(hessian, gradient, lambda change: solution.step + follow @ change, scores)

    def _copy(self) -> Self:
        other = copy(self)
        for cached in ("slips", "unexplained"):
            vars(other).pop(cached, None)
        return other

    def _lowest(self) -> list[float]:
        spacing = self.measured.spacing
        slip = TIGHTEST_SLIP * (self.noise / self.speed).max() / spacing
        defect = TIGHTEST_DEFECT * (self.noise / self.scale).max() / spacing**2
        return [slip] * self.equations.m + [defect] * (self.defect is not None)

    @staticmethod
    def _root_share(points: Points) -> np.ndarray:
        return np.sqrt(points.share)[:, None, None]

    def _linearise(self, equations: Equations) -> None:
        self.equations, width = equations, WIDTH * equations.n
        if equations.responses != self._responses:
            self._responses = equations.responses
            self.u = self.measured.inputs_at(self.measured.for_dynamics, equations.responses)
        added = np.full(equations.m, 0.1)
        self.slip_levels = np.r_[self.slip_levels, added][: equations.m]
        points = self.measured.for_constraints
        q, qdot = (points.derivative(self.path, order) for order in range(2))
        self.slip, self.defect = self._residuals(q, qdot)

        def group(at: Points, values: np.ndarray, slopes: np.ndarray, rank: int) -> Residuals:
            root = self._root_share(at)
            jacobian = at.chain(slopes * root[..., None])
            return Residuals((values * root[..., 0]).ravel(), jacobian, width, rank * len(at))

        slopes = self.slip.slopes() if equations.m else np.zeros(0)
        self._of_equations = [
            group(points, self.slip.values[:, [index]], slopes[:, [index]], 1)
            for index in range(equations.m)
        ]
        if (defect := self.defect) is not None:
            at = self.measured.for_dynamics
            self._of_equations.append(group(at, defect.values, defect.slopes(), defect.rank))
        self._solve()

    def _residuals(self, q: np.ndarray, qdot: np.ndarray) -> tuple[Slip, Defect | None]:
        slip = Slip(self.equations, q, qdot, self.speed)
        if not self.equations.has_dynamics:
            return slip, None
        return slip, Defect(self.equations, self.states, self.speed, self.scale)

    def _solve(self) -> None:
        """Without dynamics, the first smoothing's penalty on roughness takes their place."""
        measured, n = self.measured, self.equations.n

        def of_coordinate(
            index: int, values: np.ndarray, matrix: sparse.csr_array, count: float
        ) -> Residuals:
            parts = matrix.data, matrix.indices * n + index, matrix.indptr
            return Residuals(
                values, sparse.csr_array(parts, (len(values), self.path.size)), WIDTH * n, count
            )

        misses = np.nan_to_num(measured.misses(self.path)) * self.weights
        groups = [
            of_coordinate(i, misses[:, i], sparse.diags_array(w) @ measured.design, w @ w)
            for i, w in enumerate(self.weights.T)
        ]
        if self.defect is None:
            rough = measured.roughness @ self.path
            groups += [
                of_coordinate(i, x, measured.roughness, len(x)) for i, x in enumerate(rough.T)
            ]
            levels = np.r_[self.noise, self.start.roughness, self.slip_levels]
        else:
            levels = np.r_[self.noise, self.slip_levels, self.defect_level]
        self._first_equation = len(groups)
        for _ in range(8):  # near a singular mass, the factor bears only looser equations
            with suppress(np.linalg.LinAlgError):
                self.solution = Solution(groups + self._of_equations, levels)
                return
            levels[len(groups) :] *= 4
        raise np.linalg.LinAlgError
