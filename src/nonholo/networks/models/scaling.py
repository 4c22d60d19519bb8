"""Units in which the training data have a spread near one."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from nonholo.data.samples import Samples
from nonholo.models.scales import Scales


class Batch(NamedTuple):
    """Scaled samples, batch last. The state is (q, motion), and `force` the motion's rate."""

    state: Tensor
    velocity: Tensor
    force: Tensor
    inputs: Tensor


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
        for name, values in Scales.of(samples, self.is_angle, scaled)._asdict().items():
            getattr(self, name).copy_(torch.from_numpy(values))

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
