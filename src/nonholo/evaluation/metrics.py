"""The measures of a model, in float64. docs/evaluation.md defines each."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nonholo.evaluation.states import States
from nonholo.mechanics.constraints import normalised, violation
from nonholo.mechanics.dynamics import Dynamics
from nonholo.mechanics.geometry import orthonormalise, part_along
from nonholo.simulation.trajectory import Trajectory

GROWTH_FIT_FROM = 0.3  # of the horizon


def determined_part(force: Tensor, undetermined: Tensor) -> Tensor:
    """`force` (samples, n) without its part along `undetermined` (samples, k, n)."""
    basis = orthonormalise(undetermined.movedim(0, -1), force.shape[-1])
    return force - part_along(basis, force.T).T


def force_error(learned: Tensor, true: Tensor, undetermined: Tensor) -> float:
    miss, size = (
        determined_part(f, undetermined).norm(dim=-1).mean() for f in (learned - true, true)
    )
    # Where every force is undetermined, both are rounding error.
    return float(miss / size) if size > 1e-9 * true.norm(dim=-1).mean() else math.nan


def energy_error_percent(learned: Tensor, true: Tensor) -> float:
    difference = learned - true
    return float(100 * (difference - difference.mean()).abs().mean() / true.abs().mean())


def true_deviation(system: Dynamics, q: Tensor, qdot: Tensor) -> Tensor:
    return system.constraint_residual(q, qdot)


def learned_deviation(model: Dynamics, q: Tensor, qdot: Tensor) -> Tensor:
    return violation(*normalised(*model.constraints_at(q, qdot)), qdot)


def phase_distance(first: States | Trajectory[Tensor], second: States) -> Tensor:
    return torch.cat([first.q - second.q, first.motion - second.motion], -1).norm(dim=-1)


class Growth(NamedTuple):
    """distance ≈ exp(intercept + exponent · t)"""

    exponent: float
    intercept: float


def fit_growth(t: Tensor, distance: Tensor) -> Growth:
    late = t >= t[0] + GROWTH_FIT_FROM * (t[-1] - t[0])
    usable = late & distance.isfinite() & (distance > 0)
    if usable.sum() < 2:
        return Growth(math.nan, math.nan)
    return Growth(*np.polyfit(t[usable].numpy(), distance[usable].log().numpy(), 1).tolist())


def derivative_loss(learned: Tensor, true: Tensor) -> float:
    """From accelerations: the mean squared error of (q̇, q̈), whose first half is exact."""
    return float((learned - true).square().mean() / 2)
