"""Measured positions, and a first path through them that assumes no equations."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse

from nonholo.data.lagging import felt
from nonholo.data.recording import Episode
from nonholo.estimation.banded import Residuals, Solution
from nonholo.estimation.splines import DEGREE, WIDTH, Points, SplineSpace

ROUGHNESS_ORDER = 4
KNOT_SPACING = 1.0  # of the shortest time scale
LIGHTER = 30.0  # on the roughness's level, which about doubles the bandwidth
EXCERPTS = 10
TRIAL_KNOTS = 4000  # which choose the spacing
OUTLYING = 4.0  # deviations, beyond which a measurement counts ever less
RESOLUTION = 1e-6  # of a coordinate's spread: exact data are treated as having this noise


def outlier_weights(deviations: np.ndarray) -> np.ndarray:
    """Factors on the residuals. A gross error ends with no pull at all."""
    return np.asarray(np.nan_to_num(1 / np.maximum(1, np.abs(deviations) / OUTLYING) ** 2))


class Measurements:
    """The episodes' positions, with NaN for a missing cell, on a spline space.

    The first `lead` seconds of each serve only for their inputs, which act later.
    """

    def __init__(self, episodes: Sequence[Episode], spacing: float, lead: float = 0.0) -> None:
        self.given, self.lead = episodes, lead
        episodes = [
            x[min(np.searchsorted(x.t, x.t[0] + lead), len(x.t) // 3) :]
            for x in episodes
            if x.t is not None
        ]
        self.episodes, self.spacing = episodes, spacing
        times = [x.t for x in episodes if x.t is not None]
        self.space = SplineSpace([(t[0], t[-1]) for t in times], spacing)
        self.samples = self.space.at(times)
        self.design = self.samples.matrix(0)
        self.q = np.concatenate([x.q for x in episodes])
        self.n = self.q.shape[1]
        spread = np.nanstd(self.q, 0)
        self.spread = np.where(spread > 0, spread, 1.0)
        self.for_constraints, self.for_dynamics = map(self.space.collocation, (1, 2))

    @cached_property
    def roughness(self) -> sparse.csr_array:
        """Of one coordinate. Too few samples fix no cubic, so a lower derivative is penalised."""
        fewest = min(int(np.isfinite(x.q).sum(0).min()) for x in self.episodes)
        points = self.space.collocation(order := min(ROUGHNESS_ORDER, fewest))
        weights = np.sqrt(points.share) * self.spacing**order
        return sparse.diags_array(weights) @ points.matrix(order)

    def misses(self, path: np.ndarray) -> np.ndarray:
        return np.asarray(self.design @ path - self.q)

    def inputs_at(self, points: Points, responses: Sequence[Sequence[float]] = ()) -> np.ndarray:
        """What the spline can follow of the inputs. Faster changes would alias."""
        if self.episodes[0].u is None:
            return np.zeros((len(points), 0))
        pairs = [
            (x.t, x.u, y)
            for x, y in zip(self.given, self.episodes, strict=True)
            if x.t is not None and x.u is not None
        ]
        u = np.concatenate(
            [
                felt(t, u, t[-len(x.q) :], responses) if responses else u[-len(x.q) :]
                for t, u, x in pairs
            ]
        )
        slopes = self.for_constraints.matrix(1) * self.spacing  # lines across gaps
        groups = [Residuals(np.zeros(x.shape[0]), x, WIDTH) for x in (self.design, slopes)]
        fitted = Solution(groups, np.array([1, 100.0])).solve(self.design.T @ u)
        return points.derivative(fitted, 0)


@dataclass(frozen=True)
class Smoothed:
    """The spline's coefficients (·, n), each coordinate's levels, and the cells' weights."""

    path: np.ndarray
    noise: np.ndarray
    roughness: np.ndarray
    weights: np.ndarray

    def nearly_raw(self, measured: Measurements) -> np.ndarray:
        """A path that bridges gaps and outliers, but follows even a brief, fast motion."""
        columns, penalty = [], _penalty(measured)
        for values, weights, noise, roughness in zip(
            measured.q.T, self.weights.T, self.noise, self.roughness, strict=True
        ):
            misses = _misses(measured, np.nan_to_num(values), weights)
            columns.append(Solution([misses, penalty], np.array([noise, LIGHTER * roughness])).step)
        return np.stack(columns, 1)

    def time_scales(self, measured: Measurements) -> np.ndarray:
        """For each coordinate, 1 / ω of the fastest motion that stands out of the noise."""
        per_knot = np.isfinite(measured.q).sum(0) / measured.space.intervals.sum()
        ratio = self.noise**2 / self.roughness**2 / per_knot
        return np.asarray(measured.spacing * ratio ** (1 / (2 * ROUGHNESS_ORDER)))


def sample_step(episodes: Sequence[Episode]) -> float:
    return float(np.median(np.concatenate([np.diff(x.t) for x in episodes if x.t is not None])))


def excerpts(episodes: Sequence[Episode], seconds: float) -> Sequence[Episode]:
    """Stretches from all along the episodes, which together last about this long."""
    times = [x.t for x in episodes if x.t is not None]
    total = sum(t[-1] - t[0] for t in times)
    if total <= seconds:
        return episodes
    parts = []
    for episode, t in zip(episodes, times, strict=True):
        count = int(np.ceil((t[-1] - t[0]) / seconds * EXCERPTS))
        edges = np.r_[np.searchsorted(t, np.linspace(t[0], t[-1], count + 1)[:-1]), len(t)]
        own = (episode[first:last] for first, last in pairwise(edges))
        parts += [x for x in own if np.isfinite(x.q).sum(0).min() > DEGREE]
    count = max(1, round(len(parts) * seconds / total))
    return [parts[int((index + 0.5) * len(parts) / count)] for index in range(count)]


def knot_spacing(episodes: Sequence[Episode]) -> float:
    """As wide as lets a spline follow all that the measurements can show."""
    spacing = step = sample_step(episodes)
    for _ in range(3):  # a fine spline cannot be smoothed without limit
        trial = Measurements(excerpts(episodes, TRIAL_KNOTS * spacing), 1.5 * spacing)
        before, spacing = spacing, KNOT_SPACING * smooth(trial).time_scales(trial).min()
        if spacing < 8 * before:
            break
    return max(spacing, step)


def smooth(measured: Measurements, noise: np.ndarray | None = None) -> Smoothed:
    """Penalised splines. The penalty, and the `noise` unless it is known, follow the evidence."""
    known = [None] * measured.n if noise is None else noise
    parts = [_smooth_coordinate(measured, index, own) for index, own in enumerate(known)]
    return Smoothed(*(np.stack(each, -1) for each in zip(*parts, strict=True)))


def _penalty(measured: Measurements) -> Residuals:
    return Residuals(np.zeros(measured.roughness.shape[0]), measured.roughness, WIDTH)


def _misses(measured: Measurements, values: np.ndarray, weights: np.ndarray) -> Residuals:
    design = sparse.diags_array(weights) @ measured.design
    return Residuals(-weights * values, design, WIDTH, weights @ weights)


def _smooth_coordinate(
    measured: Measurements, index: int, known: float | None
) -> tuple[np.ndarray, float, float, np.ndarray]:
    values, spread = measured.q[:, index], measured.spread[index]
    centre, seen = np.nanmean(values), np.isfinite(values)
    values, weights = np.nan_to_num(values - centre), seen * 1.0
    penalty = _penalty(measured)
    noise = roughness = known or 1e-2 * spread
    for _ in range(6):
        misses = _misses(measured, values, weights)
        limits = 1e-5 * noise, 1e3 * noise
        best = Solution([misses, penalty], np.array([noise, np.clip(roughness, *limits)]))
        best = best.most_likely(1, *limits)
        before, roughness = noise, best.levels[1]
        noise = known or max(best.noise_of(1)[0], RESOLUTION * spread)
        weights = seen * outlier_weights((measured.design @ best.step - values) / noise)
        if abs(noise / before - 1) < 0.02:
            break
    return best.step + centre, noise, roughness, weights
