"""A first path through the measurements that assumes no equations, and their noise.

Each channel gets a spline with a penalty on its roughness. The evidence chooses both that penalty
and the channel's noise. Every other estimate of the noise starts from this one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np

from nonholo.data.channels import (
    Channel,
    duration,
    position_channels,
    sample_step,
    sensors_as_positions,
)
from nonholo.data.recording import Episode
from nonholo.data.spectrum import bandwidth
from nonholo.estimation.banded import Solution
from nonholo.estimation.measurements import ROUGHNESS_ORDER, Measurements, excerpts
from nonholo.estimation.outliers import outlier_weights

LIGHTER = 30.0  # times the roughness, which about doubles the bandwidth
TRIAL_KNOTS = 4000  # on which the noise and the roughness are chosen
RESOLUTION = 1e-6  # of a coordinate's spread: exact data are treated as having this noise
ROUNDS = 6
# The knots in a second, over the frequencies of a channel's `Bandwidth`.
BEYOND_CONTENT, BEYOND_VALLEY = 4.0, 1.2
MOST_TURN, RATE_STEPS = 1.0, 8  # radians between knots, and samples over which a rate is taken
ENOUGH_BINS = 500  # which give the noise to 3 %
BEYOND_CUTOFF = 2.0  # the length of a bin, in half periods of the noise's cutoff


@dataclass(frozen=True)
class Smoothed:
    """`noise` and `roughness` are each channel's standard deviations, and `weights` its cells'."""

    measured: Measurements
    path: np.ndarray
    noise: np.ndarray
    roughness: np.ndarray
    weights: list[np.ndarray]
    sensed: "Smoothed | None" = None  # the same for the sensors' readings
    is_fused: bool = False  # whether the path follows those too

    @classmethod
    def of(cls, measured: Measurements, noise: np.ndarray | None = None) -> Self:
        """With the `noise` given, only the roughness follows the evidence."""
        sensed = cls.of(measured.sensed) if measured.sensed else None
        if not measured.n:
            return cls(
                measured, np.zeros((measured.space.size, 0)), np.zeros(0), np.zeros(0), [], sensed
            )
        known: list[tuple[float | None, float | None]] = [(None, None)] * measured.n
        if noise is not None:
            known = [(x, None) for x in noise]
        trial = excerpts(measured.episodes, 2 * TRIAL_KNOTS * measured.spacing)
        if len(trial) and trial is not measured.episodes and measured.space.size > 4 * TRIAL_KNOTS:
            first = cls.of(Measurements(trial, measured.spacing, bins=measured.bins), noise)
            known = [*zip(first.noise, first.roughness, strict=True)]
        parts = [_smoothed_channel(measured, index, *pair) for index, pair in enumerate(known)]
        columns, noises, roughnesses, weights = zip(*parts, strict=True)
        return cls(
            measured,
            np.stack(columns, 1),
            np.array(noises),
            np.array(roughnesses),
            [*weights],
            sensed,
        )

    def derivatives(self, times: Sequence[np.ndarray], orders: int = 3) -> list[np.ndarray]:
        """q, q̇ and so on, at sorted times of each episode."""
        points = self.measured.space.at(times, orders)
        return [points.derivative(self.path, order) for order in range(orders)]

    def nearly_raw(self) -> np.ndarray:
        """A path that bridges gaps and outliers, but follows even a brief, fast motion."""
        if self.is_fused:
            return self.path
        measured, columns = self.measured, []
        for index, (readings, column) in enumerate(
            zip(measured.readings, self.path.T, strict=True)
        ):
            residuals = readings.whitened(readings.misses(column), 0.0)
            group = readings.group(residuals, self.weights[index], 0.0, 1, 0)
            deviations = np.array([self.noise[index], LIGHTER * self.roughness[index]])
            columns.append(column + Solution([group, measured.roughness(column)], deviations).step)
        return np.stack(columns, 1) if columns else self.path

    def time_scales(self) -> np.ndarray:
        """For each channel, 1 / ω of the fastest motion that stands out of the noise."""
        counts = np.array([len(x.values) for x in self.measured.channels])
        ratio = self.noise**2 / self.roughness**2 * self.measured.space.intervals.sum() / counts
        return np.asarray(self.measured.spacing * ratio ** (1 / (2 * ROUGHNESS_ORDER)))


def spacing_and_bins(
    episodes: Sequence[Episode], is_angle: Sequence[bool] = ()
) -> tuple[float, float]:
    """The seconds between knots, and those over which the samples are averaged.

    The knots are as wide apart as lets a spline follow the motion: closer ones would follow noise
    and vibration. The bins are so long that filtered noise is nearly independent between them.
    """
    sensed = sensors_as_positions(episodes)
    channels = position_channels(episodes) + (position_channels(sensed) if sensed else [])
    bands = [*map(bandwidth, channels)]
    fastest = max(min(BEYOND_CONTENT * x.content, BEYOND_VALLEY * x.valley) for x in bands)
    # A steady spin has no spectrum, but the equations may have its sine, which must not alias.
    fastest = max([fastest, *(_usual_rate(x) / MOST_TURN for x in compress(channels, is_angle))])
    spacing = max(1 / fastest, sample_step(episodes))
    independent = np.pi / min(x.cutoff for x in bands)
    shortest = min(spacing / 2, duration(episodes) / ENOUGH_BINS)
    return spacing, float(np.clip(BEYOND_CUTOFF * independent, shortest, 2 * spacing))


def _usual_rate(channel: Channel) -> float:
    """The RMS speed, over steps that are long enough for the noise not to count."""
    bins = channel.binned(RATE_STEPS * channel.step)
    pairs = zip(bins.by_episode(), bins.times, strict=True)
    rates = np.concatenate([np.diff(values) / np.diff(t) for values, t in pairs])
    return float(np.sqrt(np.mean(rates**2))) if len(rates) else 0.0


def _smoothed_channel(
    measured: Measurements, index: int, known_noise: float | None, known_roughness: float | None
) -> tuple[np.ndarray, float, float, np.ndarray]:
    readings, spread = measured.readings[index], measured.spread[index]
    column, weights = np.full(measured.space.size, readings.values.mean()), np.ones(len(readings))
    first, penalty = readings.whitened(readings.misses(column), 0.0), measured.roughness(0 * column)
    noise = known_noise or 1e-2 * spread
    roughness = known_roughness or noise
    for _ in range(ROUNDS):
        limits, group = (1e-5 * noise, 1e3 * noise), readings.group(first, weights, 0.0, 1, 0)
        best = Solution([group, penalty], np.array([noise, np.clip(roughness, *limits)]))
        best = best if known_roughness else best.most_likely(1, *limits)
        before, roughness = (noise, weights), best.deviations[1]
        noise = known_noise or max(best.noise_of(1)[0], RESOLUTION * spread)
        residuals = readings.whitened(readings.misses(column + best.step), 0.0)
        weights = outlier_weights(residuals / noise)
        if abs(noise / before[0] - 1) < 0.02 and np.abs(weights - before[1]).max() < 0.5:
            break
    return column + best.step, noise, roughness, weights
