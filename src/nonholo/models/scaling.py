"""Units in which the training data have a spread near one."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from nonholo.data.samples import Samples

FLOOR = 0.05


class Batch(NamedTuple):
    """Scaled samples, batch last. The state is (q, motion), and `force` the motion's rate."""

    state: Tensor
    velocity: Tensor
    force: Tensor
    inputs: Tensor


def _spread(values: Tensor) -> Tensor:
    """The standard deviation; for a constant column its size, or else one."""
    spread, size = values.std(0), values.abs().amax(0)
    return spread.where(spread > 1e-12 * size, size.where(size > 0, 1.0))


def _rate_spread(rates: Tensor, base: Tensor, floor: float) -> Tensor:
    """Some rates are exactly zero. Their floor is a frequency times `base`, so it has no unit."""
    spread = rates.std(0).maximum(FLOOR * rates.square().mean(0).sqrt())
    frequency = (spread / base).max()
    if frequency == 0:
        return base
    return spread.where(spread > 1e-9 * frequency * base, FLOOR * frequency * base).maximum(
        floor * frequency * base
    )


class Scaling(nn.Module):
    """The identity until it is fitted. Angles are centred, but stay in radians."""

    centre: Tensor
    spread: Tensor
    velocity: Tensor
    force: Tensor
    inputs: Tensor
    low: Tensor
    high: Tensor

    def __init__(self, is_angle: list[bool], n_inputs: int) -> None:
        super().__init__()
        self.n, self.is_angle = len(is_angle), is_angle
        for name, size, value in (
            ("centre", 2 * self.n, 0.0),
            ("spread", 2 * self.n, 1.0),
            ("velocity", self.n, 1.0),
            ("force", self.n, 1.0),
            ("inputs", n_inputs, 1.0),
            ("low", 2 * self.n, 0.0),
            ("high", 2 * self.n, 0.0),
        ):
            self.register_buffer(name, torch.full((size,), value, dtype=torch.float64))

    def fit(self, samples: Samples, scaled: bool) -> None:
        state = torch.cat([samples.q, samples.motion], 1)
        if scaled:
            direction = torch.atan2(state.sin().mean(0), state.cos().mean(0))
            self.centre = direction.where(self._angular(), state.mean(0))
            self.spread = _spread(state).masked_fill(self._angular(), 1.0)
            self.velocity = _rate_spread(samples.qdot, self.spread[: self.n], floor=0.0)
            self.force = _rate_spread(samples.motion_rate, self.spread[self.n :], floor=FLOOR)
            size = samples.u.square().mean(0).sqrt()
            self.inputs = size.where(size > 0, 1.0)
        self.low, self.high = self._wrapped(state).aminmax(dim=0)

    @property
    def energy(self) -> Tensor:
        return (self.spread[self.n :] * self.velocity).mean()

    @property
    def power(self) -> Tensor:
        return (self.force * self.velocity).mean()

    def gains(self) -> Tensor:
        """(2n, 1) factors that turn the scaled H's gradient into a scaled force and velocity."""
        return (self.energy / self.spread / torch.cat([self.force, self.velocity]))[:, None]

    def constraint_to_force(self) -> Tensor:
        """(n, 1) factors that turn a row of A, for scaled velocities, into a scaled force."""
        return (self.power / self.velocity / self.force)[:, None]

    def state(self, values: Tensor) -> Tensor:
        """q or (q, p), shaped (..., k) in the user's units, as scaled columns (k, batch)."""
        k = values.shape[-1]
        return ((values - self.centre[:k]) / self.spread[:k]).reshape(-1, k).T

    def table(self, samples: Samples) -> Tensor:
        """Scaled samples, one a row."""
        state = self.state(torch.cat([samples.q, samples.motion], 1)).T
        rates = samples.qdot / self.velocity, samples.motion_rate / self.force
        return torch.cat([state, *rates, samples.u / self.inputs], 1)

    def batch(self, columns: Tensor) -> Batch:
        """From the transposed rows of a `table`."""
        return Batch(*columns.split([2 * self.n, self.n, self.n, len(self.inputs)]))

    def outside(self, state: Tensor) -> Tensor:
        """Which entries of `state` (..., 2n) lie over 1 % of its range beyond the training data."""
        margin = 0.01 * (self.high - self.low) + 1e-6 * self.spread
        away = state.detach() - (self.centre + (self.high + self.low).nan_to_num() / 2)
        if any(self.is_angle):
            away -= (away / math.tau).round_().mul_(math.tau * self._angular().to(away))
        return away.abs_() > (self.high - self.low) / 2 + margin

    def _angular(self) -> Tensor:
        return torch.tensor(self.is_angle + [False] * self.n, device=self.centre.device)

    def _wrapped(self, state: Tensor) -> Tensor:
        offset = state - self.centre
        return torch.atan2(offset.sin(), offset.cos()).where(self._angular(), offset)
