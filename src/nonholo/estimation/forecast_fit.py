"""A vehicle fitted by Levenberg–Marquardt to its own forecasts of many steps."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from nonholo.data.windows import Windows
from nonholo.estimation.rollouts import Rollout
from nonholo.models.vehicle_equations import Key, VehicleEquations

HORIZONS = np.array([0.06, 0.15, 0.3, 0.5, 0.75, 1.0])  # as shares of the longest
FOLDS, BLOCKS = 8, 2  # a fold has blocks of windows from different parts of the recording
FAR = 3.0  # times the usual miss, beyond which a window counts ever less
BOUNDS = {
    "delay": (0, 0.8),
    "lag": (0.002, 1.0),
    "settling": (0.01, 30),
    "observer": (2, 25),
    "adapting": (0, 12),
    "fading": (0, 10),
    "restraint": (0, np.inf),
    "dead zone": (0, np.inf),
    "cut": (0, np.inf),
}
WIDTHS = {
    "delay": 0.3,
    "lag": 0.3,
    "settling": 3.0,
    "observer": 10.0,
    "adapting": 5.0,
    "fading": 3.0,
}


@dataclass(frozen=True)
class Quadratic:
    """For each fold of the windows, a change δ of `keys` adds δᵀ H δ + 2 gᵀ δ to its cost.

    `prior` is the precision of each key about zero, and `damping` that about its present value.
    """

    keys: list[Key]
    now: np.ndarray
    hessians: np.ndarray
    gradients: np.ndarray
    prior: np.ndarray
    damping: np.ndarray
    cost: float

    def step(
        self, chosen: Sequence[int], caution: float = 1e-9, held_out: bool = False
    ) -> np.ndarray:
        """With the others at zero. With `held_out`, one for each fold, from the other folds."""
        hessian, gradient, own = self.hessians.sum(0), self.gradients.sum(0), [*chosen]
        extra = self.prior + self.damping + caution * np.diag(hessian) + 1e-300
        change = -self.now
        change[own] = 0
        used = np.flatnonzero(change).tolist()
        slope = (
            gradient[own] + hessian[np.ix_(own, used)] @ change[used] + (self.prior * self.now)[own]
        )
        matrix = hessian[np.ix_(own, own)] + np.diag(extra[own])
        if held_out:
            rows, change = self.hessians[:, own], np.tile(change, (len(self.hessians), 1))
            matrix, slope = (
                matrix - rows[..., own],
                slope - self.gradients[:, own] - rows @ change[0],
            )
        size = np.sqrt(np.diag(hessian)[own] + extra[own])
        change[..., own] = (
            -np.linalg.solve(matrix / size / size[:, None], (slope / size)[..., None])[..., 0]
            / size
        )
        return change

    def held_out_cost(self, chosen: Sequence[int]) -> float:
        """The sum over the folds, each forecast by a fit to the others."""
        change = self.step(chosen, held_out=True)
        slopes = (self.hessians @ change[..., None])[..., 0] + 2 * self.gradients
        return self.cost + float((slopes * change).sum())


class ForecastFit:
    """Misses count in their usual size at each horizon, which `reweighted` takes anew.

    `ridge` is the precision of a network's weights, in the units of their goal.
    """

    def __init__(
        self,
        vehicle: VehicleEquations,
        windows: Windows,
        sizes: np.ndarray | None = None,
        ridge: float = 0.0,
    ) -> None:
        self.vehicle, self.windows, self.ridge = vehicle, windows, ridge
        self.horizons = np.unique(np.ceil(HORIZONS * windows.ahead).astype(int))
        self.rollout = Rollout(vehicle, windows)
        misses = (self.rollout.forecast - windows.recorded)[:, self.horizons - 1].T
        self.misses = np.nan_to_num(misses, nan=1e30).clip(-1e30, 1e30)
        self._weigh(sizes)

    def _weigh(self, sizes: np.ndarray | None) -> None:
        self.sizes = self._usual_misses() if sizes is None else sizes
        self.squares = ((self.misses / self.sizes) ** 2).mean((1, 2))

    def _usual_misses(self) -> np.ndarray:
        squares, plane = self.misses**2, [*self.vehicle.pose[:2]]
        squares[..., plane] = squares[..., plane].mean(-1, keepdims=True)
        usual = np.minimum(squares, np.quantile(squares, 0.85, axis=0)).mean(0)
        return np.asarray(np.sqrt(usual + 1e-12 * np.var(self.windows.start[1], axis=1) + 1e-300))

    @cached_property
    def cost(self) -> float:
        keys = [*self.vehicle.values]
        penalty = self._prior(keys) @ np.array([self.vehicle[key] for key in keys]) ** 2
        return float((2 * FAR**2 * (np.sqrt(1 + self.squares / FAR**2) - 1)).mean() + penalty)

    def moved(self, vehicle: VehicleEquations) -> Self:
        return type(self)(vehicle, self.windows, self.sizes, self.ridge)

    def reweighted(self, windows: Windows | None = None) -> Self:
        if windows is not None:
            return type(self)(self.vehicle, windows, None, self.ridge)
        other = copy(self)  # its forecasts stand
        vars(other).pop("cost", None)
        other._weigh(None)
        return other

    def _prior(self, keys: Sequence[Key]) -> np.ndarray:
        usual = self.vehicle.usual
        return np.array(
            [
                self.ridge / usual[a] ** 2 if isinstance(a, int) and isinstance(b, int) else 0.0
                for a, b in keys
            ]
        )

    def quadratic(self, keys: Sequence[Key]) -> Quadratic:
        weights = (1 + self.squares / FAR**2) ** -0.25 / np.sqrt(self.misses.size)
        factors = (weights[:, None, None] / self.sizes).reshape(len(weights), -1)
        residuals = factors * self.misses.reshape(factors.shape)
        with np.errstate(all="ignore"):
            columns = self.rollout.jacobian(keys, self.horizons) * factors[..., None]
        columns[~np.isfinite(columns).all((1, 2)) | (self.squares > 1e12)] = 0
        fold = np.arange(len(columns)) * FOLDS * BLOCKS // len(columns) % FOLDS
        folds = [
            (columns[rows].reshape(-1, len(keys)), residuals[rows].ravel())
            for rows in fold == np.arange(FOLDS)[:, None]
        ]
        return Quadratic(
            [*keys],
            np.array([self.vehicle[key] for key in keys], float),
            np.array([x.T @ x for x, _ in folds]),
            np.array([x.T @ r for x, r in folds]),
            self._prior(keys),
            np.array([0.01 / WIDTHS.get(str(key[0]), np.inf) ** 2 for key in keys]),
            self.cost,
        )

    def stepped(self, model: Quadratic, chosen: Sequence[int]) -> Self | None:
        """To the keys `chosen`, within their bounds. None if no step does as well as allowed."""
        low, high = np.array([BOUNDS.get(str(x[0]), (-np.inf, np.inf)) for x in model.keys]).T
        gone = [key for k, key in enumerate(model.keys) if k not in chosen]
        slack = 0.02 * sum(key in self.vehicle.values for key in gone)
        for caution in (1e-7, 1e-4, 1e-2, 0.3, 10):
            own = _within(model, chosen, caution, low, high)
            other = self.moved(
                self.vehicle.without(gone).with_values(
                    {model.keys[k]: float(own[k]) for k in chosen}
                )
            )
            if other.cost < self.cost * (1 + slack):
                return other
        return None

    def converged(self, steps: int, enough: float = 0.01) -> Self:
        fit = self
        for _ in range(steps):
            model = fit.quadratic([*fit.vehicle.values])
            if (better := fit.stepped(model, range(len(model.keys)))) is None:
                break
            gain, fit = 1 - better.cost / fit.cost, better.reweighted()
            if gain < enough:
                break
        return fit


def _within(
    model: Quadratic, chosen: Sequence[int], caution: float, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """The new values. A key that would cross its bound is pinned there, and the others adapt."""
    hessian, pinned = model.hessians.sum(0), np.zeros(len(low), bool)
    target = model.now + model.step(chosen, caution)
    while outside := [k for k in chosen if not low[k] <= target[k] <= high[k]]:
        pinned[outside], before = True, target
        target, free = target.clip(low, high), [k for k in chosen if not pinned[k]]
        target[[k for k in range(len(low)) if k not in chosen]] = 0
        extra = (model.prior + model.damping + caution * np.diag(hessian))[free] + 1e-300
        matrix = hessian[np.ix_(free, free)] + np.diag(extra)
        size = np.sqrt(np.diag(matrix))
        target[free] = (
            before[free]
            - np.linalg.solve(
                matrix / size / size[:, None],
                hessian[np.ix_(free, outside)] @ (target - before)[outside] / size,
            )
            / size
        )
    return np.asarray(target)
