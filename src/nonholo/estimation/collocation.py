"""Paths and parameters fitted together to raw measurements.

A path is a spline. Its residuals are the measurements' misses, each constraint's slip, and the
defect: the part of the acceleration that the equations leave unexplained. Each has a standard
deviation, which the evidence chooses. That of the defect is high while the equations are wrong, so
chaos does no harm, and it falls as they become right. All matrices in the states are banded, so
the time is linear in the samples.
"""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from nonholo.components.recipe import Recipe
from nonholo.data.channels import sample_step
from nonholo.equations.expressions import Key
from nonholo.estimation.banded import Group, Solution
from nonholo.estimation.estimate import PathNoise
from nonholo.estimation.linear_algebra import column_rms
from nonholo.estimation.measurements import Measurements
from nonholo.estimation.objective import Objective, Reduced
from nonholo.estimation.outliers import outlier_deviance, outlier_weights
from nonholo.estimation.quantities import States
from nonholo.estimation.residuals import Defect, Slip
from nonholo.estimation.smoothing import RESOLUTION, Smoothed
from nonholo.estimation.splines import Points

# How much tighter than the measurements the equations may be held. At these ratios they bind a
# path over hundreds of knots, and the banded factor still has digits to spare.
TIGHTEST_SLIP, TIGHTEST_DEFECT = 1e-3, 1e-4
LOOSE, SLIGHT = 0.1, 0.01  # a first standard deviation; and one that the estimator itself may cause
SIGNIFICANT = 25.0  # in the deviance
START_PENALTY = 6.0  # in the deviance, for each free number in an episode's start
STRETCHES = 10  # of the paths, long enough for their residuals to be independent


class Collocation(Objective):
    """`looseness` has the standard deviation of each slip, and then that of the defect."""

    def __init__(self, start: Smoothed, recipe: Recipe) -> None:
        self.start, self.measured = start, start.measured
        self.path, self.noise, self.weights = start.path, start.noise, start.weights
        self._responses, self._inputs = recipe.responses, self.measured.inputs(recipe)
        _, qdot, qddot, _ = self.states
        least = RESOLUTION * self.measured.spread / self.measured.spacing
        self.speed = np.maximum(column_rms(qdot), least)
        # A coordinate that coasts still needs a scale for its acceleration.
        self.frequency = max(float(np.median(column_rms(qddot) / self.speed)), RESOLUTION)
        self.scale = np.maximum(column_rms(qddot), 0.3 * self.frequency * self.speed)
        self.looseness = np.array([LOOSE])
        self._linearise(recipe)

    @property
    def states(self) -> States:
        return self._states_at(self.measured.for_dynamics)

    @property
    def episode(self) -> np.ndarray:
        return self.measured.for_dynamics.episode

    def states_at(self, times: Sequence[np.ndarray]) -> States:
        """`times` has a sorted array for each episode."""
        return self._states_at(self.measured.space.at(times))

    def path_noise(self) -> PathNoise:
        """The noise model, beside that of the measurements."""
        return PathNoise(
            float(self.measured.spacing),
            self.speed.tolist(),
            self.scale.tolist(),
            self.looseness.tolist(),
        )

    def _states_at(self, points: Points) -> States:
        q, qdot, qddot = (points.derivative(self.path, order) for order in range(3))
        return States(q, qdot, qddot, points.derivative(self._inputs, 0))

    @property
    def chi_square(self) -> float:
        return self.solution.chi_square

    @cached_property
    def deviance(self) -> float:
        """Of the measurements, with the slips and the defect integrated out.

        That integral is taken relative to exact equations. So the deviance compares fits with
        other constraints and other knots too, and for exact equations it is that of plain χ².
        """
        exact = self._solution_with(self._tightest())
        channels = zip(self.solution.groups, self.noise, strict=False)
        of_noise = sum(2 * group.count * np.log(noise) for group, noise in channels)
        outliers = sum(map(outlier_deviance, self.weights, self.start.noise))
        spared = START_PENALTY * self.recipe.m * len(self.measured.episodes)
        return float(self.solution.deviance - exact.log_volume + of_noise + outliers - spared)

    @cached_property
    def slips(self) -> np.ndarray:
        return np.array([self._beyond_noise(index) for index in range(self.recipe.m)])

    @cached_property
    def unexplained(self) -> float:
        return 0.0 if self.defect is None else self._beyond_noise(self.recipe.m)

    def _beyond_noise(self, index: int) -> float:
        """A standard deviation, or zero if the lowest one would do as well."""
        place = self._first_equation + index
        exact = self.solution.with_deviation(place, self._tightest()[index])
        needed = exact.deviance > self.solution.deviance + SIGNIFICANT
        return float(self.solution.deviations[place]) if needed else 0.0

    @property
    def correlated(self) -> bool:
        """Equations that are amiss leave such residuals. Else it is Box and Pierce's test."""
        if self.unexplained or self.slips.any():
            return True
        for misses, weights in zip(self.measured.misses(self.path), self.weights, strict=True):
            misses = misses * weights
            lagged = np.array([misses[lag:] @ misses[:-lag] for lag in (1, 2, 3)]).clip(0)
            if len(misses) * lagged @ lagged > SIGNIFICANT * (misses @ misses) ** 2:
                return True
        return False

    def moved(self, recipe: Recipe, change: np.ndarray | None = None) -> Self:
        other = self._copy()
        if change is not None:
            other.path = self.path + change.reshape(self.path.shape)
        other._linearise(recipe)
        return other

    def settled(self) -> Self:
        return self.moved(self.recipe, self.solution.step) if self.ok else self

    def held_to(self, looseness: np.ndarray) -> Self:
        other = self._copy()
        other.looseness = looseness
        other._solve()
        return other

    def tightened(self) -> Self:
        amiss = np.r_[self.slips, self.unexplained]
        slight = (amiss > 0) & (amiss < SLIGHT)
        return self.held_to(self.looseness * np.where(slight, 0.1, 1)) if slight.any() else self

    def finer(self) -> Self:
        """With twice the knots, unless they are already denser than the samples."""
        measured = self.measured
        if measured.spacing < 0.6 * sample_step(measured.episodes):
            return self
        other = self._copy()
        other.measured = finer = Measurements(measured.given, measured.spacing / 2, measured.lead)
        points = finer.space.collocation(0)
        times = np.split(points.t, np.flatnonzero(np.diff(points.episode)) + 1)
        values = measured.space.at(times, 1).derivative(self.path, 0)
        through = Group(points, np.zeros(len(points)), points.basis[0][:, None], len(points))
        centre = values.mean(0)
        other.path = centre + Solution([through], np.ones(1)).solve(
            through.jacobian.T @ (values - centre)
        )
        other._inputs = finer.inputs(self.recipe)
        other._linearise(self.recipe)
        return other

    def with_likely_looseness(self) -> Self:
        if not self.ok:
            return self
        other, best = self._copy(), self.solution
        for index, lowest in enumerate(self._tightest()):
            best = best.most_likely(self._first_equation + index, lowest, 10.0)
        likely = best.deviations[self._first_equation :]
        other.solution, other.looseness = best, np.r_[likely, self.looseness[len(likely) :]]
        return other

    def with_likely_noise(self) -> Self:
        if not (other := self.with_likely_looseness()).ok:
            return other
        least = RESOLUTION * self.measured.spread
        other.noise = np.maximum(other.solution.noise_of(self.measured.n), least)
        return other.with_outliers_weighed()

    def with_outliers_weighed(self) -> Self:
        if not self.ok:
            return self
        other = self._copy()
        misses = self.measured.misses(self.path + self.solution.step.reshape(self.path.shape))
        other.weights = [outlier_weights(x / s) for x, s in zip(misses, self.noise, strict=True)]
        if not all(map(np.array_equal, other.weights, self.weights)):
            other._of_channels = other._channel_groups()
        other._solve()
        return other

    def reduced(self, keys: Sequence[Key]) -> Reduced:
        solution, first, measured = self.solution, self._first_equation, self.measured
        slips = self.slip.columns(keys) * _root_share(measured.for_constraints)
        parts = [slips[:, index] for index in range(self.recipe.m)]
        if self.defect is not None:
            defects = self.defect.columns(keys)
            defects *= _root_share(measured.for_dynamics)
            parts.append(defects.reshape(-1, len(keys)))
        deviations = solution.deviations
        columns = np.concatenate([x / s for x, s in zip(parts, deviations[first:], strict=True)])
        scaled = [x.jacobian / s for x, s in zip(solution.groups, deviations, strict=True)]
        of_path, of_equations = (sparse.vstack(x, "csr") for x in (scaled[:first], scaled[first:]))
        pull = of_path.T @ np.concatenate(solution.remaining[:first])
        follow = np.ascontiguousarray(-solution.solve(of_equations.T @ columns))
        # As sums of squares, in which the rounding of `follow` counts only to second order.
        columns += of_equations @ follow
        hessian = columns.T @ columns + follow.T @ ((of_path.T @ of_path) @ follow)
        remaining = np.concatenate(solution.remaining[first:])

        def scores() -> np.ndarray:
            stretch = np.arange(len(follow)) * STRETCHES // len(follow)
            within, starts = stretch == np.arange(STRETCHES)[:, None], of_equations.indptr
            middles = of_equations.indices[(starts[:-1] + starts[1:]) // 2]
            return np.asarray(within[:, middles] * remaining @ columns + within * pull @ follow)

        gradient = columns.T @ remaining + follow.T @ pull
        return Reduced(hessian, gradient, lambda change: solution.step + follow @ change, scores)

    def _copy(self) -> Self:
        other = copy(self)
        for cached in ("slips", "unexplained", "deviance"):
            vars(other).pop(cached, None)
        return other

    def _tightest(self) -> np.ndarray:
        """The lowest standard deviation of each slip, and of the defect if there is one."""
        spacing = self.measured.spacing
        slip = TIGHTEST_SLIP * (self.noise / self.speed).max() / spacing
        defect = TIGHTEST_DEFECT * (self.noise / self.scale).max() / spacing**2
        return np.array([*[slip] * self.recipe.m, defect][: len(self._of_equations)])

    def _defect(self) -> Defect | None:
        recipe, measured = self.recipe, self.measured

        def input_slopes(key: Key) -> np.ndarray:
            return measured.for_dynamics.derivative(measured.input_slopes(recipe, key), 0)

        if not recipe.has_dynamics:
            return None
        return Defect(recipe, self.states, self.speed, self.scale, input_slopes)

    def _linearise(self, recipe: Recipe) -> None:
        self.recipe, measured, m = recipe, self.measured, recipe.m
        if recipe.responses != self._responses:
            self._responses, self._inputs = recipe.responses, measured.inputs(recipe)
        *of_slips, of_defect = self.looseness
        self.looseness = np.r_[[*of_slips, *[LOOSE] * m][:m], of_defect]

        def group(points: Points, values: np.ndarray, slopes: np.ndarray, rank: int) -> Group:
            root = _root_share(points)
            local = points.local_rows(slopes * root[..., None])
            return Group(points, values * root[..., 0], local, rank * len(points), recipe.n)

        with np.errstate(all="ignore"):
            slip = self.slip = Slip(recipe, self._states_at(measured.for_constraints), self.speed)
            self._of_equations = [
                group(measured.for_constraints, slip.values[:, [k]], slip.slopes[:, [k]], 1)
                for k in range(m)
            ]
            self.defect = defect = self._defect()
            if defect is not None:
                points = measured.for_dynamics
                self._of_equations.append(group(points, defect.values, defect.slopes, defect.rank))
        self._of_channels = self._channel_groups()
        self._solve()

    def _channel_groups(self) -> list[Group]:
        """Without dynamics, the first smoothing's penalty on roughness takes their place."""
        measured, n = self.measured, self.recipe.n
        each = enumerate(zip(measured.misses(self.path), self.weights, strict=True))
        groups = [measured.group(index, misses, weights, n) for index, (misses, weights) in each]
        if self.defect is None:
            groups += [measured.roughness(x, n, index) for index, x in enumerate(self.path.T)]
        return groups

    @property
    def _first_equation(self) -> int:
        return len(self._of_channels)

    def _solve(self) -> None:
        self.solution = self._solution_with(self.looseness[: len(self._of_equations)])
        self.status = "ok" if np.isfinite(self.solution.deviance) else "singular"

    def _solution_with(self, looseness: np.ndarray) -> Solution:
        """Near a singular mass, the factor bears only looser equations than were asked for."""
        groups = self._of_channels + self._of_equations
        of_path = np.r_[self.noise, self.start.roughness][: self._first_equation]
        for factor in 4.0 ** np.arange(8):
            if (solution := Solution(groups, np.r_[of_path, factor * looseness])).ok:
                break
        return solution


def _root_share(points: Points) -> np.ndarray:
    return np.sqrt(points.share)[:, None, None]
