"""Short windows of a recording, fitted from many random starts at once.

Nothing shows a hidden state directly. But within a short window, the equations leave only the
state at its start open. That has few entries, so random trials and a few Gauss–Newton steps find
it. Many draws of the parameters are fitted side by side, which costs NumPy little more than one.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nonholo.components.recipe import Recipe
from nonholo.estimation.linear_algebra import matvec
from nonholo.estimation.rollout import Rollout
from nonholo.estimation.smoothing import Smoothed
from nonholo.estimation.windows import Windows

TRIALS = 32  # random starts of each window
PRIOR = 1e-5  # the cost of a start that is one spread from its centre, where a full miss costs one
SAME = 0.05  # of the sum of two values
NUDGE = 1e-6
DAMPINGS = np.array([1e-3, 0.1, 10.0, 1e12])  # of the parameters; the last holds them
SHARES = np.array([1.0, 0.3])  # of the starts' step
MOST_COLUMNS = 20_000  # forecasts that are made at once


@dataclass(frozen=True)
class Draws:
    """Each has parameters `theta` of about these `sizes`, and `starts` (draws, windows, 2n).

    The starts' unmeasured entries lie about `spread` (draws, 2n) from their `centre`.
    """

    theta: np.ndarray
    sizes: np.ndarray
    centre: np.ndarray
    spread: np.ndarray
    starts: np.ndarray
    costs: np.ndarray

    @property
    def scores(self) -> np.ndarray:
        """The geometric mean of the costs, which a few lost windows do not spoil."""
        return np.asarray(np.exp(np.log(self.costs + PRIOR).mean(1)))

    def __getitem__(self, which: np.ndarray) -> Self:
        return type(self)(*(x[which] for x in vars(self).values()))

    def best(self, count: int) -> Self:
        """Without those whose parameters are nearly those of a better one, but for signs."""
        ranked = self[self.scores.argsort()]
        sizes = np.abs(ranked.theta)
        near = np.abs(sizes[:, None] - sizes) <= SAME * (
            sizes[:, None] + sizes + 0.01 * ranked.sizes
        )
        return ranked[np.flatnonzero(~np.tril(near.all(2), -1).any(1))[:count]]

    def or_better(self, other: Self, favour: float = 1.0) -> Self:
        """With the better start of the two in each window. Both have the same parameters.

        The `other` wins even if it costs `favour` times as much.
        """
        better = other.costs < favour * self.costs
        starts = np.where(better[..., None], other.starts, self.starts)
        return replace(self, starts=starts, costs=np.where(better, other.costs, self.costs))


class WindowFits:
    """To the positions and the sensors of `smoothed`, in these `windows` of it."""

    def __init__(self, recipe: Recipe, smoothed: Smoothed, windows: Windows) -> None:
        self.recipe, self.windows, self.inputs = recipe, windows, windows.inputs(recipe)
        self.random, n, self.count = np.random.default_rng(0), recipe.n, smoothed.measured.n
        channels, self.sensed = list(smoothed.measured.channels), bool(smoothed.sensed)
        self.recorded = windows.recorded
        if smoothed.sensed:
            used = recipe.equations.sensed
            channels += [smoothed.sensed.measured.channels[k] for k in used]
            self.recorded = np.concatenate([windows.recorded, windows.sensed[..., used]], 2)
        self.horizons = np.arange(1, windows.steps + 1)
        seen = np.stack([self._seen(x.times) for x in channels], 2)
        # A miss counts against how much its channel varies within a window.
        varying = np.sqrt(self.recorded.var(1).mean(0)) + 1e-3 * np.array(
            [x.spread for x in channels]
        )
        self.weights = seen / varying / np.sqrt(seen.sum(1, keepdims=True).clip(1) * len(channels))
        self.is_measured = np.tile(np.arange(n) < self.count, 2)
        self.is_angle = np.r_[recipe.names.is_angle, np.zeros(n, bool)] & ~self.is_measured
        self._own_spread = np.r_[varying, varying / windows.step / windows.steps * 3]
        self._own_spread = self._own_spread.reshape(2, -1)[:, : self.count].ravel()

    def _seen(self, times: list[np.ndarray]) -> np.ndarray:
        """(windows, steps): whether a channel has a sample near the end of each step."""
        windows, rows = self.windows, []
        reach = np.array([[-0.6], [0.6]]) * windows.step
        for episode, began in zip(windows.episode, windows.began, strict=True):
            first, last = np.searchsorted(
                times[episode], began + windows.step * self.horizons + reach
            )
            rows.append(last > first)
        return np.array(rows)

    def started(
        self, theta: np.ndarray, sizes: np.ndarray, centre: np.ndarray, spread: np.ndarray
    ) -> Draws:
        shape = len(theta), len(self.windows)
        draws = Draws(
            theta,
            sizes,
            centre,
            spread,
            np.zeros((*shape, 2 * self.recipe.n)),
            np.full(shape, np.inf),
        )
        return self.redrawn(draws)

    def _priors(self, draws: Draws) -> tuple[np.ndarray, np.ndarray]:
        """The centre (draws, windows, 2n) and the spread (draws, 1, 2n) of all the entries."""
        centre = draws.centre[:, None].repeat(len(self.windows), 1)
        spread = draws.spread[:, None].copy()
        centre[..., self.is_measured], spread[..., self.is_measured] = (
            self.windows.start,
            self._own_spread,
        )
        return centre, spread

    def rollout(self, starts: np.ndarray, theta: np.ndarray, windows: np.ndarray) -> Rollout:
        return Rollout(self.recipe, self.windows, starts, self.inputs[windows], theta)

    def _misses(self, draws: Draws, starts: np.ndarray, theta: np.ndarray) -> np.ndarray:
        """(draws, windows, trials, ·), for such `starts`, and `theta` (draws, trials or 1, p)."""
        shape, (centre, spread) = starts.shape[:-1], self._priors(draws)
        flat = starts.reshape(-1, starts.shape[-1])
        theta = np.broadcast_to(theta[:, None], (*shape, theta.shape[-1])).reshape(len(flat), -1)
        numbers = np.broadcast_to(np.arange(shape[1])[:, None], shape).ravel()
        parts = []
        for rows in np.array_split(np.arange(len(flat)), -(-len(flat) // MOST_COLUMNS)):
            rollout = self.rollout(flat[rows], theta[rows], numbers[rows])
            seen = rollout.paths[:, 1:, : self.count]
            if self.sensed:
                seen = np.concatenate([seen, rollout.readings(self.horizons)], 2)
            with np.errstate(all="ignore"):
                misses = (seen - self.recorded[numbers[rows]]) * self.weights[numbers[rows]]
            parts.append(np.where(np.abs(misses) < 1e6, misses, 1e6).reshape(len(rows), -1))
        away = PRIOR**0.5 * (starts - centre[:, :, None]) / spread[:, :, None] * ~self.is_angle
        return np.concatenate([np.concatenate(parts).reshape(*shape, -1), away], -1)

    def with_best_of(
        self, draws: Draws, starts: np.ndarray, steps: int, favour: float = 1.0
    ) -> Draws:
        """The best of the `starts` (draws, windows, trials, 2n) is refined, and may take over."""
        costs = (self._misses(draws, starts, draws.theta[:, None]) ** 2).sum(-1)
        best = np.take_along_axis(starts, costs.argmin(2)[..., None, None], 2)[:, :, 0]
        rivals = replace(draws, starts=best, costs=costs.min(2))
        return draws.or_better(self.refined(rivals, steps, with_theta=False), favour)

    def redrawn(self, draws: Draws, steps: int = 3) -> Draws:
        centre, spread = (x[:, :, None] for x in self._priors(draws))
        shape = (*centre.shape[:2], TRIALS, centre.shape[-1])
        away = (
            spread
            * self.random.normal(size=shape)
            * self.random.choice([0.3, 1, 1.5], (*shape[:-1], 1))
        )
        anywhere = self.is_angle & (np.arange(TRIALS) % 2 == 1)[:, None]
        away = np.where(anywhere, self.random.uniform(-np.pi, np.pi, shape), away)
        return self.with_best_of(draws, centre + away * ~self.is_measured, steps)

    def refined(self, draws: Draws, steps: int, with_theta: bool = True) -> Draws:
        for _ in range(steps):
            draws = self._stepped(draws, with_theta and draws.theta.size > 0)
        return draws

    def _stepped(self, draws: Draws, with_theta: bool) -> Draws:
        """One step of Levenberg and Marquardt, in which several dampings are tried at once."""
        spread, size = self._priors(draws)[1], draws.starts.shape[-1]
        sizes = np.maximum(np.abs(draws.theta), 0.1 * draws.sizes)[:, None]
        count = size + with_theta * draws.theta.shape[1]
        nudges = NUDGE * np.eye(1 + count, size + draws.theta.shape[1], -1)
        starts = draws.starts[:, :, None] + spread[:, :, None] * nudges[:, :size]
        misses = self._misses(draws, starts, draws.theta[:, None] + sizes * nudges[:, size:])
        slopes = ((misses[:, :, 1:] - misses[:, :, :1]) / NUDGE).clip(-1e6, 1e6)
        costs, misses = (misses[:, :, 0] ** 2).sum(-1), misses[:, :, 0]
        by_start, by_theta = slopes[:, :, :size], slopes[:, :, size:]
        normal = by_start @ by_start.mT
        damping = 0.1 * costs + 1e-12 * np.trace(normal, axis1=2, axis2=3) + PRIOR
        inverse = np.linalg.inv(normal + damping[..., None, None] * np.eye(size))
        own, follow = -matvec(inverse, matvec(by_start, misses)), -inverse @ by_start @ by_theta.mT
        usual = np.median(costs, 1, keepdims=True) + PRIOR
        changes = np.zeros((len(costs), 1, count - size))
        if with_theta:
            weights = 1 / (costs + usual) / costs.shape[1]
            reduced = by_theta + follow.mT @ by_start
            hessian = np.einsum("dw,dwij->dij", weights, reduced @ by_theta.mT)[:, None]
            gradient = np.einsum("dw,dwi->di", weights, matvec(reduced, misses))[:, None]
            damped = hessian + DAMPINGS[:, None, None] * np.eye(count - size)
            changes = -matvec(np.linalg.pinv(damped, hermitian=True), gradient)
        moves = own[:, :, None] + (follow[:, :, None] @ changes[:, None, ..., None])[..., 0]
        moves = (moves[:, :, :, None] * SHARES[:, None]).reshape(*costs.shape, -1, size)
        theta = draws.theta[:, None] + (sizes * changes if with_theta else 0)
        theta = theta.clip(
            *np.array([*map(self.recipe.bounds, self.recipe.equations.keys)]).reshape(-1, 2).T
        )
        starts = draws.starts[:, :, None] + spread[:, :, None] * moves
        tried = (self._misses(draws, starts, theta.repeat(len(SHARES), 1)) ** 2).sum(-1)
        tried = tried.reshape(*costs.shape, -1, len(SHARES))
        chosen = np.log(tried.min(3) + usual[..., None]).sum(1).argmin(1)
        each, windows = np.arange(len(costs)), np.arange(costs.shape[1])
        share = tried[each, :, chosen].argmin(2)
        starts = starts[each[:, None], windows, len(SHARES) * chosen[:, None] + share]
        moved = replace(
            draws, theta=theta[each, chosen], starts=starts, costs=tried[each, :, chosen].min(2)
        )
        # Where the parameters were held, a window whose start got worse keeps the one that it had.
        held = (chosen == changes.shape[1] - 1)[:, None]
        return moved.or_better(replace(draws, costs=np.where(held, costs, np.inf)))
