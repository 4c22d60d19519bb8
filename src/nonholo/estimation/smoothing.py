"""A first path through the measurements that assumes no equations, and their noise.

Each channel gets a spline with a penalty on its roughness. The evidence chooses both that penalty
and the channel's noise. Every other estimate of the noise starts from this one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from nonholo.data.channels import sample_step
from nonholo.data.recording import Episode
from nonholo.estimation.banded import Solution
from nonholo.estimation.measurements import ROUGHNESS_ORDER, Measurements, excerpts
from nonholo.estimation.outliers import outlier_weights

LIGHTER = 30.0  # times the roughness, which about doubles the bandwidth
TRIAL_KNOTS = 4000  # on which the spacing, the noise and the roughness are chosen
RESOLUTION = 1e-6  # of a coordinate's spread: exact data are treated as having this noise
ROUNDS = 6


@dataclass(frozen=True)
class Smoothed:
    """`noise` and `roughness` are each channel's standard deviations, and `weights` its cells'."""

    measured: Measurements
    path: np.ndarray
    noise: np.ndarray
    roughness: np.ndarray
    weights: list[np.ndarray]

    @classmethod
    def of(cls, measured: Measurements, noise: np.ndarray | None = None) -> Self:
        """With the `noise` given, only the roughness follows the evidence."""
        known: list[tuple[float | None, float | None]] = [(None, None)] * measured.n
        if noise is not None:
            known = [(x, None) for x in noise]
        trial = excerpts(measured.episodes, 2 * TRIAL_KNOTS * measured.spacing)
        if len(trial) and trial is not measured.episodes and measured.space.size > 4 * TRIAL_KNOTS:
            first = cls.of(Measurements(trial, measured.spacing), noise)
            known = [*zip(first.noise, first.roughness, strict=True)]
        parts = [_smoothed_channel(measured, index, *pair) for index, pair in enumerate(known)]
        columns, noises, roughnesses, weights = zip(*parts, strict=True)
        return cls(
            measured, np.stack(columns, 1), np.array(noises), np.array(roughnesses), [*weights]
        )

    def derivatives(self, times: Sequence[np.ndarray], orders: int = 3) -> list[np.ndarray]:
        """q, q̇ and so on, at sorted times of each episode."""
        points = self.measured.space.at(times, orders)
        return [points.derivative(self.path, order) for order in range(orders)]

    def nearly_raw(self) -> np.ndarray:
        """A path that bridges gaps and outliers, but follows even a brief, fast motion."""
        measured, columns = self.measured, []
        for index, misses in enumerate(measured.misses(self.path)):
            column = self.path[:, index]
            groups = measured.group(index, misses, self.weights[index]), measured.roughness(column)
            deviations = np.array([self.noise[index], LIGHTER * self.roughness[index]])
            columns.append(column + Solution(groups, deviations).step)
        return np.stack(columns, 1)

    def time_scales(self) -> np.ndarray:
        """For each channel, 1 / ω of the fastest motion that stands out of the noise."""
        counts = np.array([len(x.values) for x in self.measured.channels])
        ratio = self.noise**2 / self.roughness**2 * self.measured.space.intervals.sum() / counts
        return np.asarray(self.measured.spacing * ratio ** (1 / (2 * ROUGHNESS_ORDER)))


def knot_spacing(episodes: Sequence[Episode]) -> float:
    """As wide as lets a spline follow all that the measurements can show."""
    spacing = step = sample_step(episodes)
    for _ in range(3):  # a fine spline cannot be smoothed without limit
        trial = Measurements(excerpts(episodes, TRIAL_KNOTS * spacing), 1.5 * spacing)
        before, spacing = spacing, float(Smoothed.of(trial).time_scales().min())
        if spacing < 8 * before:
            break
    return max(spacing, step)


def _smoothed_channel(
    measured: Measurements, index: int, known_noise: float | None, known_roughness: float | None
) -> tuple[np.ndarray, float, float, np.ndarray]:
    channel, points = measured.channels[index], measured.points[index]
    centre, weights = channel.values.mean(), np.ones(len(channel.values))
    values, penalty = channel.values - centre, measured.roughness(np.zeros(measured.space.size))
    noise = known_noise or 1e-2 * channel.spread
    roughness = known_roughness or noise
    for _ in range(ROUNDS):
        limits, groups = (
            (1e-5 * noise, 1e3 * noise),
            [measured.group(index, -values, weights), penalty],
        )
        best = Solution(groups, np.array([noise, np.clip(roughness, *limits)]))
        best = best if known_roughness else best.most_likely(1, *limits)
        before, roughness = (noise, weights), best.deviations[1]
        noise = known_noise or max(best.noise_of(1)[0], RESOLUTION * channel.spread)
        weights = outlier_weights((points.derivative(best.step, 0) - values) / noise)
        if abs(noise / before[0] - 1) < 0.02 and np.abs(weights - before[1]).max() < 0.5:
            break
    return best.step + centre, noise, roughness, weights
