"""Two point masses on rods, with both angles measured from the downward vertical."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.integrate
import torch
from torch import Tensor

from nonholo.settings import Positive
from nonholo.systems.system import LagrangianSystem


@dataclass(kw_only=True)
class DoublePendulum(LagrangianSystem):
    """Its samples are one trajectory from rest at the angles `release`, once a second, as in the
    tutorial of Cranmer et al., *Lagrangian Neural Networks*, arXiv 2003.04630."""

    masses: tuple[Positive, Positive]
    lengths: tuple[Positive, Positive]
    gravity: Positive
    release: tuple[float, float]

    coordinates = ("theta1", "theta2")
    angles = ("theta1", "theta2")
    samples_a_box = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._trajectory = [np.array([*self.release, 0.0, 0.0])]

    def lagrangian(self, q: Tensor, qdot: Tensor) -> Tensor:
        (m1, m2), (l1, l2) = self.masses, self.lengths
        (theta1, theta2), (rate1, rate2) = q.unbind(-1), qdot.unbind(-1)
        return (
            (m1 + m2) * (l1 * rate1) ** 2 / 2
            + m2 * (l2 * rate2) ** 2 / 2
            + m2 * l1 * l2 * rate1 * rate2 * (theta1 - theta2).cos()
            + self.gravity * ((m1 + m2) * l1 * theta1.cos() + m2 * l2 * theta2.cos())
        )

    def energy_scale(self) -> float:
        """The largest potential energy."""
        (m1, m2), (l1, l2) = self.masses, self.lengths
        return self.gravity * ((m1 + m2) * l1 + m2 * l2)

    def drawing(self, q: Tensor) -> Tensor:
        rods = torch.stack([q.sin(), -q.cos()], -1) * q.new_tensor(self.lengths)[:, None]
        return torch.cat([torch.zeros_like(rods[..., :1, :]), rods.cumsum(-2)], -2)

    def sample_variables(self, count: int, random: np.random.Generator, first: int) -> Tensor:
        # Batched tensor code would take minutes over these thousands of chaotic seconds.
        solver = scipy.integrate.ode(self.scalar_field)
        solver.set_integrator("dop853", rtol=1e-10, atol=1e-10, nsteps=100_000)
        while len(self._trajectory) < first + count:
            state = solver.set_initial_value(self._trajectory[-1]).integrate(1.0).copy()
            state[:2] = (state[:2] + math.pi) % math.tau - math.pi
            self._trajectory.append(state)
        return torch.from_numpy(np.array(self._trajectory[first : first + count]))

    def scalar_field(self, time: float, state: Any) -> list[float]:
        """The equations of motion in closed form."""
        (m1, m2), (l1, l2) = self.masses, self.lengths
        theta1, theta2, rate1, rate2 = state.tolist()
        sin, cos, share = math.sin(theta1 - theta2), math.cos(theta1 - theta2), m2 / (m1 + m2)
        first = -share * l2 * rate2 * rate2 * sin - self.gravity * math.sin(theta1)
        second = l1 * rate1 * rate1 * sin - self.gravity * math.sin(theta2)
        determinant = 1 - share * cos * cos
        return [
            rate1,
            rate2,
            (first - share * cos * second) / (l1 * determinant),
            (second - cos * first) / (l2 * determinant),
        ]
