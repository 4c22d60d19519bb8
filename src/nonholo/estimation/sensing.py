"""How far a path's readings are from those of the sensors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nonholo.components.recipe import Recipe
from nonholo.equations.expressions import Key
from nonholo.estimation import quantities
from nonholo.estimation.banded import Group
from nonholo.estimation.outliers import outlier_deviance, outlier_weights
from nonholo.estimation.quantities import At, States
from nonholo.estimation.smoothing import RESOLUTION, Smoothed
from nonholo.estimation.splines import Points


@dataclass(frozen=True)
class SensorNoise:
    """As for a position: a sample's standard deviation, its memory, and each bin's weight."""

    deviation: float
    memory: float = 0.0
    weights: np.ndarray | float = 1.0


class SensorMisses:
    """Of the sensor with this `number`, at its own times, and linearised along a path."""

    def __init__(
        self, recipe: Recipe, sensed: Smoothed, number: int, states_at: Callable[[Points], States]
    ) -> None:
        self.sensed, self.number, self._n = sensed, number, recipe.n
        self.readings = readings = sensed.measured.readings[number]
        channel, points = readings.channel, readings.points
        # The mean of a bin differs from the value in its middle, by the signal's curvature.
        curvature = points.derivative(sensed.path[:, number], 2)
        self._at = At(recipe, states_at(points))
        read = self._at.value(quantities.readings)[:, number]
        self.values = read - channel.values + channel.widths / 2 * curvature
        slopes = self._at.by_states(quantities.readings, "qva")[:, number]
        self._slopes = slopes.reshape(len(slopes), 1, 3, recipe.n)
        self._jacobian = points.sparse_rows(points.local_rows(self._slopes), recipe.n)

    def first_noise(self) -> SensorNoise:
        """A sensor that comes into use counts as noisy as it misses."""
        miss = np.sqrt(np.nanmean(self.readings.whitened(self.values, 0.0) ** 2))
        own = self.sensed.noise[self.number]
        return SensorNoise(float(np.fmax(own, miss)), 0.0, self.sensed.weights[self.number])

    def likely_noise(self, noise: SensorNoise, deviation: float, steps: np.ndarray) -> SensorNoise:
        """With this `deviation`, and the memory that the misses after likely `steps` show."""
        least = RESOLUTION * self.sensed.measured.spread[self.number]
        misses = noise.weights * (self.values + (self._jacobian @ steps.T).T)
        memory = self.readings.likely_memory(misses)
        return SensorNoise(float(max(deviation, least)), memory, noise.weights)

    def with_outliers_weighed(self, noise: SensorNoise, step: np.ndarray) -> SensorNoise:
        misses = self.readings.whitened(self.values + self._jacobian @ step, noise.memory)
        return replace(noise, weights=outlier_weights(misses / noise.deviation))

    def deviance(self, noise: SensorNoise) -> float:
        """What its outliers and its memory add to −2 log likelihood."""
        outliers = outlier_deviance(np.asarray(noise.weights), self.sensed.noise[self.number])
        return outliers + self.readings.memory_deviance(noise.memory)

    def group(self, noise: SensorNoise) -> Group:
        readings, weights = self.readings, noise.weights * np.ones(len(self.values))
        slopes = readings.root[:, None, None, None] * self._slopes
        local = readings.points.local_rows(slopes)
        if noise.memory:
            carried = readings.carried(noise.memory)[:, None, None]
            earlier = readings.earlier_points.local_rows(np.roll(slopes, 1, 0))
            local = (local - carried * earlier) / np.sqrt(1 - carried**2)
        values = weights * readings.whitened(self.values, noise.memory)
        return Group(
            readings.points,
            values,
            weights[:, None, None] * local,
            float(weights @ weights),
            self._n,
        )

    def columns(self, keys: Sequence[Key], noise: SensorNoise) -> np.ndarray:
        slopes = self._at.by_parameters(quantities.readings, keys)[:, self.number]
        return np.asarray(noise.weights * self.readings.whitened(slopes.T, noise.memory)).T
