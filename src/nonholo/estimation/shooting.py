"""Parameters fitted to the model's own forecasts of many steps.

Each window is integrated under the recorded inputs, from a start that is fitted too. Its misses
count in their usual size at each horizon. Unlike collocation, this follows commands that jump, and
it favours the model that forecasts best where none is exact.
"""

from collections.abc import Sequence
from copy import copy
from typing import Self

import numpy as np

from nonholo.components.recipe import Recipe
from nonholo.equations.expressions import Key
from nonholo.estimation.linear_algebra import column_rms, inverses, matvec
from nonholo.estimation.objective import Objective, Reduced
from nonholo.estimation.quantities import States
from nonholo.estimation.rollout import Rollout
from nonholo.estimation.windows import Windows

HORIZONS = np.array([0.06, 0.15, 0.3, 0.5, 0.75, 1.0])  # as shares of the longest
# Of the longest horizon's miss. A far smaller one tells more of a window's start than of the model.
LEAST_SHARE = 0.1
STRETCHES = 12  # of the windows, long enough for their misses to be independent
FAR = 3.0  # times the usual miss, beyond which a window counts ever less
# A model that is not exact misses in the same ways again and again. So its forecasts count as at
# most this many independent misses, and a term must remove some 2 % of their squares.
MOST_EVIDENCE = 1000.0


class Shooting(Objective):
    """`usual_misses` (horizons, n) are its noise model. Coordinates that are `alike` share them.

    Each start may have a `shift` from the window's own, of about what the `noise` leaves open.
    """

    nearly_linear = False

    def __init__(
        self, windows: Windows, recipe: Recipe, noise: np.ndarray, alike: Sequence[int] = ()
    ) -> None:
        self.windows, self.noise, self.alike = windows, noise, list(alike)
        self.horizons = np.unique(np.ceil(HORIZONS * windows.steps).astype(int))
        self.speed = column_rms(windows.start[:, recipe.n :]).clip(1e-150)
        self.frequency = 1 / (windows.step * windows.steps)
        self.scale = self.frequency * self.speed
        self.shift, self._usual_shift = 0 * windows.start, np.r_[noise, noise / windows.step] / 2
        self._responses, self._inputs = recipe.responses, windows.inputs(recipe)
        self._follow(recipe)
        self.usual_misses = self._likely_misses()

    def on(self, windows: Windows) -> Self:
        return type(self)(windows, self.recipe, self.noise, self.alike)

    @property
    def states(self) -> States:
        return self.rollout.first

    @property
    def _squares(self) -> np.ndarray:
        """Each window's, over the number of its misses."""
        of_misses = ((self.misses / self.usual_misses) ** 2).sum((1, 2))
        of_shift = ((self.shift / self._usual_shift) ** 2).sum(1)
        return np.asarray((of_misses + of_shift) / self.usual_misses.size)

    @property
    def chi_square(self) -> float:
        robust = 2 * FAR**2 * (np.sqrt(1 + self._squares / FAR**2) - 1)
        return MOST_EVIDENCE * float(robust.mean())

    @property
    def deviance(self) -> float:
        return self.chi_square + 2 * MOST_EVIDENCE * float(np.log(self.usual_misses).mean())

    @property
    def unexplained(self) -> float:
        """The RMS miss at the horizon, over that of a constant velocity."""
        windows, n = self.windows, self.recipe.n
        steady = windows.start[:, :n] + windows.step * windows.steps * windows.start[:, n:]
        misses = (x / self.speed for x in (self.misses[:, -1], steady - windows.recorded[:, -1]))
        ours, plain = (float(np.sqrt(np.mean(x**2))) for x in misses)
        return ours / (plain or 1.0)

    @property
    def correlated(self) -> bool:
        return True

    def moved(self, recipe: Recipe, change: np.ndarray | None = None) -> Self:
        other = copy(self)
        other.shift = self.shift if change is None else self.shift + change
        other._follow(recipe)
        return other

    def with_likely_noise(self) -> Self:
        other = copy(self)
        other.usual_misses = self._likely_misses()
        return other

    def _follow(self, recipe: Recipe) -> None:
        self.recipe, windows = recipe, self.windows
        if recipe.responses != self._responses:
            self._responses, self._inputs = recipe.responses, windows.inputs(recipe)
        self.rollout = Rollout(recipe, windows, windows.start + self.shift, self._inputs)
        reached = self.rollout.paths[:, self.horizons, : recipe.n]
        misses = reached - windows.recorded[:, self.horizons - 1]
        self.misses = np.nan_to_num(misses, nan=1e30).clip(-1e30, 1e30)

    def _likely_misses(self) -> np.ndarray:
        """The fixed point of the likelihood, in which windows that miss grossly count for less."""
        squares = self.misses**2
        if self.alike:
            squares[..., self.alike] = squares[..., self.alike].mean(-1, keepdims=True)
        least = self._usual_shift[: self.recipe.n] ** 2 / 4  # or a start would absorb a horizon
        usual = np.median(squares, 0) + least
        for _ in range(5):
            weights = (1 + (squares / usual).mean((1, 2)) / FAR**2) ** -0.5
            usual = (weights[:, None, None] * squares).mean(0) + least
            usual += LEAST_SHARE**2 * usual[-1]
        return np.asarray(np.sqrt(usual))

    def reduced(self, keys: Sequence[Key]) -> Reduced:
        count, usual = len(self.windows), self.usual_misses.reshape(-1, 1)
        with np.errstate(all="ignore"):
            by_keys, by_start = (x / usual for x in self.rollout.jacobians(keys, self.horizons))
            by_start *= self._usual_shift
            lost = ~(np.abs(by_start).max((1, 2)) < 1e7) | ~np.isfinite(by_keys).all((1, 2))
        lost |= self._squares > 1e12
        by_keys[lost], by_start[lost] = 0, 0
        # Each window's start follows the parameters, by a small least-squares problem of its own.
        misses, shift = self.misses.reshape(count, -1) / usual.T, self.shift / self._usual_shift
        inverse = inverses(by_start.mT @ by_start + np.eye(shift.shape[1]))
        step = -matvec(inverse, matvec(by_start.mT, misses) + shift)
        follow = -inverse @ (by_start.mT @ by_keys)
        weights = (1 + self._squares / FAR**2) ** -0.25 * np.sqrt(MOST_EVIDENCE / self.misses.size)
        columns = np.concatenate([by_keys + by_start @ follow, follow], 1) * weights[:, None, None]
        residuals = np.c_[misses + matvec(by_start, step), shift + step] * weights[:, None]
        flat, of_windows = columns.reshape(-1, len(keys)), matvec(columns.mT, residuals)
        scores = np.add.reduceat(of_windows, np.arange(STRETCHES) * count // STRETCHES)

        def shifted(change: np.ndarray) -> np.ndarray:
            return np.asarray((step + follow @ change) * self._usual_shift)

        return Reduced(flat.T @ flat, scores.sum(0), shifted, lambda: scores)
