"""Linear least squares in a path's coefficients, with noise chosen by its evidence."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import blas, lapack

from nonholo.estimation.band_matrices import BlockFactor, normal_band
from nonholo.estimation.splines import WIDTH, Points

FEW_COLUMNS = 40
PROBES = 4  # random vectors, from which a trace is estimated


class Group:
    """Residuals that share one standard deviation: `values` (points, rows) + Jacobian · step.

    `local` (points, rows, ·) is that Jacobian by the coefficients near each of the `points`, in all
    the path's `columns` or in `only` one. `count` of the residuals are independent. If they
    were whitened, `log_scale` is the log determinant of the covariance that this took out.
    """

    log_scale = 0.0

    def __init__(
        self,
        points: Points,
        values: np.ndarray,
        local: np.ndarray,
        count: float,
        columns: int = 1,
        only: int = 0,
    ) -> None:
        self.values, self.count = values.ravel(), count
        self.columns, self.only = columns, only
        self.jacobian = points.sparse_rows(local, columns, only)
        self.gradient = self.jacobian.T @ self.values
        self.band = normal_band(points, local)

    def with_values(self, values: np.ndarray) -> Self:
        other = copy(self)
        other.values, other.gradient = values.ravel(), self.jacobian.T @ values.ravel()
        return other


def _normal_matrix(groups: Sequence[Group], weights: np.ndarray) -> np.ndarray:
    """As a band. Groups that have only one column are summed apart, which spares the memory."""
    size, columns = groups[0].jacobian.shape[1], groups[0].columns
    band, of_single = np.zeros((size, WIDTH * columns)), np.zeros((size, WIDTH))
    for group, weight in zip(groups, weights, strict=True):
        if group.band.shape == band.shape:
            blas.daxpy(group.band.ravel(), band.ravel(), a=weight)  # adds in place
        else:
            of_single[group.only :: columns] += weight * group.band
    band[:, ::columns] += of_single
    return band


class Solution:
    """The step that minimises the groups' squares, each divided by its standard deviation.

    It is not `ok` where rounding leaves the normal matrix without a Cholesky factor.
    """

    def __init__(self, groups: Sequence[Group], deviations: np.ndarray) -> None:
        self.groups, self.deviations = groups, deviations
        band = _normal_matrix(groups, deviations**-2.0)
        self.root, failed = lapack.dpbtrf(band.T, lower=True, overwrite_ab=True)
        self.ok = not failed and bool(np.isfinite(self.root[0]).all())

    def solve(self, right: np.ndarray) -> np.ndarray:
        return np.asarray(lapack.dpbtrs(self.root, right, lower=True)[0])

    def solver_for(self, count: int) -> Callable[[np.ndarray], np.ndarray]:
        """The quicker `solve` for so many columns."""
        return BlockFactor(self.root.T).solve if count > FEW_COLUMNS else self.solve

    @cached_property
    def step(self) -> np.ndarray:
        pairs = zip(self.groups, self.deviations, strict=True)
        return -self.solve(np.sum([x.gradient / deviation**2 for x, deviation in pairs], 0))

    @cached_property
    def remaining(self) -> list[np.ndarray]:
        """Each group's residuals after the step, in its standard deviations."""
        pairs = zip(self.groups, self.deviations, strict=True)
        return [(x.values + x.jacobian @ self.step) / deviation for x, deviation in pairs]

    @cached_property
    def chi_square(self) -> float:
        return float(sum(x @ x for x in self.remaining))

    @property
    def log_volume(self) -> float:
        """The part of `deviance` that the residuals do not enter."""
        if not self.ok:
            return np.nan
        counts = np.array([group.count for group in self.groups])
        return 2 * float(np.log(self.root[0]).sum() + counts @ np.log(self.deviations)) + sum(
            x.log_scale for x in self.groups
        )

    @cached_property
    def deviance(self) -> float:
        """−2 log of the evidence: the likelihood of the noise, with the path integrated out."""
        return self.chi_square + self.log_volume if self.ok else np.inf

    def noise_of(self, count: int) -> np.ndarray:
        """The deviations that the first groups' residuals show, given what the path absorbs."""
        random, groups = np.random.default_rng(0), self.groups[:count]
        pulls = [
            x.jacobian.T @ random.choice([-1.0, 1.0], (len(x.values), PROBES)) / deviation
            for x, deviation in zip(groups, self.deviations, strict=False)
        ]
        response = self.solve(np.sum(pulls, 0))  # Hutchinson's estimate of each group's leverage
        absorbed = np.array([(pull * response).sum() / PROBES for pull in pulls])
        free = (np.array([x.count for x in groups]) - absorbed).clip(0)
        squares = np.array([x @ x for x in self.remaining[:count]])
        return np.asarray(self.deviations[:count] * np.sqrt((squares + 1) / (free + 1)))

    def draws(self, count: int) -> np.ndarray:
        """(count, coefficients): steps that are as likely as the noise allows."""
        white = np.random.default_rng(0).normal(size=(len(self.step), count))
        return np.asarray(self.step + lapack.dtbtrs(self.root, white, "L", "T")[0].T)

    def with_deviation(self, index: int | slice, deviation: float | np.ndarray) -> "Solution":
        deviations = self.deviations.copy()
        deviations[index] = deviation
        return self if (deviations == self.deviations).all() else Solution(self.groups, deviations)

    def most_likely(self, index: int, lowest: float, highest: float) -> "Solution":
        """With one group's standard deviation at its best."""
        first = self.deviations[index]
        return most_likely(lambda x: self.with_deviation(index, x), first, lowest, highest)[1]


def most_likely(
    solution_at: Callable[[float], Solution], first: float, lowest: float, highest: float
) -> tuple[float, Solution]:
    """The standard deviation with the best evidence, sought by doubling or halving the `first`."""
    values, best = dict[float, float](), dict[float, Solution]()  # the others' factors are large

    def deviance(doublings: float) -> float:
        value = float(np.clip(first * 2.0**doublings, lowest, highest)) if doublings else first
        if value not in values:
            best[value] = solution_at(value)
            # Where the data cannot tell, less noise is the plainer explanation.
            values[value] = best[value].deviance + 0.3 * np.log(value)
            if len(best) > 1:
                del best[max(reversed(best), key=values.__getitem__)]
        return values[value]

    if first < 1.2 * lowest and deviance(0) - 0.1 < deviance(1):
        return first, best.get(first) or solution_at(first)
    middle, way = 0, -1 if deviance(-1) < deviance(0) else 1
    while deviance(middle + way) < deviance(middle):
        middle += way
    below, above = (deviance(middle + x) - deviance(middle) for x in (-1, 1))
    if min(below, above) > 0 and 2 < below + above < np.inf:
        deviance(middle + (below - above) / (below + above) / 2)  # the parabola's lowest point
    return best.popitem()
