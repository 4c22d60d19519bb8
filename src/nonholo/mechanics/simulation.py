"""Trajectories of any `Dynamics`."""

import math
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from nonholo.errors import InputError
from nonholo.mechanics.dynamics import Dynamics
from nonholo.mechanics.integration import Solver, integrate
from nonholo.replay import Tape

ArrayT = TypeVar("ArrayT")


@dataclass(frozen=True)
class Trajectory(Generic[ArrayT]):
    """States with time as the first axis; NaN from where a trajectory failed.

    `status` is "ok", "diverged" or "stalled". `left_data_at` is the first time in `t` at which
    the state lay outside the training data, or None. For a batch of starts both are NumPy arrays
    of the batch's shape, with NaN for None.
    """

    t: ArrayT
    q: ArrayT
    p: ArrayT
    qdot: ArrayT
    status: Any
    left_data_at: Any


class _StateField:
    """The vector field on stacked states (batch, 2n), replayed unless it must be differentiable."""

    def __init__(self, dynamics: Dynamics, differentiable: bool) -> None:
        self.dynamics, self.differentiable = dynamics, differentiable
        self.tapes: dict[int, tuple[Tensor, Tape]] = {}

    def evaluate(self, state: Tensor) -> Tensor:
        return torch.cat(self.dynamics.vector_field(*state.chunk(2, -1)), -1)

    def __call__(self, time: Tensor, state: Tensor) -> Tensor:
        if self.differentiable:
            return self.evaluate(state)
        if len(state) not in self.tapes:
            slot = state.clone()
            self.tapes[len(state)] = slot, Tape(lambda: [self.evaluate(slot)], [slot], check=True)
        slot, tape = self.tapes[len(state)]
        slot.copy_(state)
        return tape()[0].clone()


def simulate(
    dynamics: Dynamics,
    t: Tensor,
    q: Tensor,
    p: Tensor,
    solver: Solver | None = None,
    project: bool | None = None,
) -> Trajectory[Tensor]:
    """Follow (q, p), given at t[0], through the times `t`.

    `project` first moves p onto the constraints. It is the default for dynamics that keep
    their constraints, which would otherwise carry the start's slip along for ever.
    """
    if t.ndim != 1 or len(t) == 0 or not t.isfinite().all() or (t.diff() <= 0).any():
        raise InputError(
            f"t has shape {tuple(t.shape)}: expected one or more finite, strictly increasing "
            "times, such as np.linspace(0, 10, 501)."
        )
    if not (q.isfinite().all() and p.isfinite().all()):
        raise InputError("The start holds NaN or inf: expected finite q and p.")
    differentiable = torch.is_grad_enabled() and (q.requires_grad or p.requires_grad)
    with torch.inference_mode(False), torch.set_grad_enabled(differentiable):
        if dynamics.keeps_constraints if project is None else project:
            p = dynamics.project(q, p)
        start = torch.cat([q, p], -1)
        states, statuses = integrate(
            _StateField(dynamics, differentiable),
            start.reshape(-1, start.shape[-1]),
            t.detach(),
            solver or Solver(),
            dynamics.state_scale(),
        )
        q, p = states.reshape(len(t), *start.shape).chunk(2, -1)
        if differentiable:
            qdot = dynamics.velocity(q, p)
        else:  # in pieces, to bound the memory of the derivative's graph
            pieces = states.flatten(0, 1).split(4096)
            qdot = torch.cat([dynamics.velocity(*z.chunk(2, -1)).detach() for z in pieces])
    outside = dynamics.outside_data(q, p)
    left = t.detach()[outside.int().argmax(0)].where(outside.any(0), math.nan).cpu().numpy()
    if start.ndim == 1:
        return Trajectory(
            t, q, p, qdot.view_as(q), statuses[0], None if np.isnan(left) else float(left)
        )
    return Trajectory(t, q, p, qdot.view_as(q), np.array(statuses).reshape(left.shape), left)
