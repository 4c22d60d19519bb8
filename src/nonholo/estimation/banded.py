"""Linear least squares in a spline's coefficients, with noise levels chosen by their evidence."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import cho_solve_banded, cholesky_banded


class Residuals:
    """`values` + `jacobian` · step, with one noise level. `count` of them are independent."""

    def __init__(
        self, values: np.ndarray, jacobian: sparse.csr_array, width: int, count: float | None = None
    ) -> None:
        self.values, self.jacobian = values, jacobian
        self.count = len(values) if count is None else count
        self.normal = (jacobian.T @ jacobian).tocoo()
        row, column = self.normal.coords
        lower = row >= column
        # Its places in a band matrix of this width, column by column.
        self.width, self.entries = width, self.normal.data[lower]
        self.places = (column * np.intp(width - 1) + row)[lower]
        self.gradient = jacobian.T @ values


class Solution:
    """The step that minimises the groups' squares, each divided by its level."""

    def __init__(self, groups: Sequence[Residuals], levels: np.ndarray) -> None:
        self.groups, self.levels = groups, levels
        pairs = list(zip(groups, levels**-2.0, strict=True))
        width = groups[0].width
        flat = np.zeros(width * groups[0].jacobian.shape[1])
        for group, weight in pairs:
            np.add.at(flat, group.places, group.entries * weight)
        band = flat.reshape(-1, width).T
        self.root = cholesky_banded(band, overwrite_ab=True, lower=True, check_finite=False)
        self.step = -self.solve(np.sum([group.gradient * weight for group, weight in pairs], 0))

    def solve(self, right: np.ndarray) -> np.ndarray:
        return np.asarray(cho_solve_banded((self.root, True), right, check_finite=False))

    @cached_property
    def remaining(self) -> list[np.ndarray]:
        """Each group's residuals after the step, in units of its level."""
        pairs = zip(self.groups, self.levels, strict=True)
        return [(x.values + x.jacobian @ self.step) / level for x, level in pairs]

    @cached_property
    def chi_square(self) -> float:
        return float(sum(x @ x for x in self.remaining))

    @cached_property
    def deviance(self) -> float:
        """−2 log of the evidence: the likelihood of the levels, with the path integrated out."""
        counts = np.array([group.count for group in self.groups])
        return float(
            self.chi_square + 2 * (np.log(self.root[0]).sum() + counts @ np.log(self.levels))
        )

    def noise_of(self, count: int) -> np.ndarray:
        """The levels that the first groups' residuals show, given what the fit absorbs of them."""
        random, own = np.random.default_rng(0), self.groups[:count]
        probes = [random.choice([-1.0, 1.0], (len(x.values), 4)) for x in own]
        pulls = [x.jacobian.T @ z / s for x, z, s in zip(own, probes, self.levels, strict=False)]
        response = self.solve(np.sum(pulls, 0))  # Hutchinson's estimate of each group's leverage
        left = np.array(
            [x.count - (pull * response).sum() / 4 for x, pull in zip(own, pulls, strict=True)]
        )
        squares = np.array([x @ x for x in self.remaining[:count]])
        return np.asarray(self.levels[:count] * np.sqrt((squares + 1) / (left.clip(0) + 1)))

    def with_level(self, index: int, level: float) -> "Solution":
        levels = self.levels.copy()
        levels[index] = level
        return Solution(self.groups, levels)

    def most_likely(self, index: int, lowest: float, highest: float) -> "Solution":
        """With one group's level at its best."""
        tried: dict[float, Solution | None] = {0: self}

        def deviance(doublings: float) -> float:
            if doublings not in tried:
                level = np.clip(self.levels[index] * 2.0**doublings, lowest, highest)
                try:
                    tried[doublings] = self.with_level(index, level)
                except np.linalg.LinAlgError:
                    tried[doublings] = None
            own = tried[doublings]
            # Where the data cannot tell, the lower level is the plainer explanation.
            return np.inf if own is None else own.deviance + 0.3 * np.log(own.levels[index])

        if self.levels[index] < 1.2 * lowest and deviance(1) > deviance(0) - 0.1:
            return self
        middle, way = 0, -1 if deviance(-1) < deviance(0) else 1
        while deviance(middle + way) < deviance(middle):
            middle += way
        below, above = (deviance(middle + x) - deviance(middle) for x in (-1, 1))
        if min(below, above) > 0 and 2 < below + above < np.inf:
            deviance(middle + (below - above) / (below + above) / 2)
        return tried[min(tried, key=deviance)] or self
