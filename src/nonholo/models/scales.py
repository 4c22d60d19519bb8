"""The sizes and the range of the data that a model was fitted to."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from nonholo.components.component import Names
from nonholo.data.samples import Samples

FLOOR = 0.05


class Scales(NamedTuple):
    """`centre` and `spread` are of the state (q, motion), where angles stay in radians.

    `low` and `high` are its range about that centre. `force` is the size of the motion's rate.
    """

    centre: np.ndarray
    spread: np.ndarray
    velocity: np.ndarray
    force: np.ndarray
    inputs: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, samples: Samples, is_angle: Sequence[bool], scaled: bool = True) -> Self:
        """Unless `scaled`, all sizes are one."""
        samples, n = samples.in_numpy(), len(is_angle)
        state, angular = np.c_[samples.q, samples.motion], np.array([*is_angle, *[False] * n])
        centre, spread, velocity, force = np.zeros(2 * n), np.ones(2 * n), np.ones(n), np.ones(n)
        inputs = np.ones(samples.u.shape[1])
        if scaled:
            centre = np.where(angular, np.angle(np.exp(1j * state).mean(0)), state.mean(0))
            spread = np.where(angular, 1.0, _spread(state))
            velocity = _rate_spread(samples.qdot, spread[:n], floor=0.0)
            force = _rate_spread(samples.motion_rate, spread[n:], floor=FLOOR)
            inputs = np.sqrt((samples.u**2).mean(0)) + ~samples.u.any(0)
        offsets = np.where(angular, np.angle(np.exp(1j * (state - centre))), state - centre)
        return cls(centre, spread, velocity, force, inputs, offsets.min(0), offsets.max(0))

    def for_any_heading(self, names: Names) -> Self:
        """A pose in space may be anywhere, and its rates may point in any direction."""
        n, centre, low, high = (
            len(names.coordinates),
            *map(np.copy, (self.centre, self.low, self.high)),
        )
        for places in (np.array(x) for x in (names.position, names.quaternion) if x):
            low[places], high[places] = -np.inf, np.inf
            fastest = np.linalg.norm(np.maximum(-low - centre, high + centre)[n + places])
            centre[n + places], low[n + places], high[n + places] = 0, -fastest, fastest
        spread = np.r_[names.pooled(self.spread[:n]), names.pooled(self.spread[n:])]
        velocity, force = map(names.pooled, (self.velocity, self.force))
        return type(self)(centre, spread, velocity, force, self.inputs, low, high)

    @property
    def frequency(self) -> float:
        """Of the motion, in rad/s."""
        return float(np.median(self.force / self.spread[len(self.force) :]))

    def outside(self, state: np.ndarray, is_angle: Sequence[bool]) -> np.ndarray:
        """Which entries of `state` (..., 2n) lie over 1 % of its range beyond the data."""
        margin = 0.01 * (self.high - self.low) + 1e-6 * self.spread
        away = state - (self.centre + (np.nan_to_num(self.high) + np.nan_to_num(self.low)) / 2)
        angles = np.flatnonzero(is_angle)
        away[..., angles] -= math.tau * np.rint(away[..., angles] / math.tau)
        return np.asarray(np.abs(away) > (self.high - self.low) / 2 + margin)


def _spread(values: np.ndarray) -> np.ndarray:
    """The standard deviation; for a constant column its size, or else one."""
    spread, size = values.std(0, ddof=1), np.abs(values).max(0)
    return np.where(spread > 1e-12 * size, spread, np.where(size > 0, size, 1.0))


def _rate_spread(rates: np.ndarray, base: np.ndarray, floor: float) -> np.ndarray:
    """Some rates are exactly zero. Their floor is a frequency times `base`, so it has no unit."""
    spread = np.maximum(rates.std(0, ddof=1), FLOOR * np.sqrt((rates**2).mean(0)))
    if not (frequency := (spread / base).max()):
        return base
    spread = np.where(spread > 1e-9 * frequency * base, spread, FLOOR * frequency * base)
    return np.asarray(np.maximum(spread, floor * frequency * base))
