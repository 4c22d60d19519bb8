"""Trajectories of any `Dynamics`."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from nonholo.errors import InputError
from nonholo.mechanics.calculus import CHUNK, detached_unless_tracked, tracked
from nonholo.mechanics.dynamics import Dynamics, VectorField
from nonholo.mechanics.fast_path import fast_start
from nonholo.mechanics.hidden_slopes import warn_of_hidden_slopes
from nonholo.mechanics.inputs import Drive, constant
from nonholo.mechanics.integration import Solver, integrate
from nonholo.mechanics.rank import watching_rank
from nonholo.mechanics.replay import Tape
from nonholo.mechanics.trajectory import Trajectory, outcome
from nonholo.mechanics.transforms import read, transformed


class _StateField:
    """The vector field on stacked states (batch, 2n). Its inputs are never taped."""

    def __init__(self, field: VectorField, drive: Drive, start: Tensor, replay: bool) -> None:
        self.field, self.drive, self.start = field, drive, start
        self.replay = replay
        self.tapes: dict[int, tuple[Tensor, Tensor, Tape]] = {}

    def evaluate(self, state: Tensor, u: Tensor) -> Tensor:
        q, motion = state.chunk(2, -1)
        return torch.cat(self.field(q, motion, u), -1)

    def inputs(self, time: Tensor, state: Tensor, members: slice) -> Tensor:
        """A law always sees the whole batch, with the other trajectories at their starts."""
        starts = self.start.reshape(-1, state.shape[-1])
        if len(state) < len(starts):
            state = torch.cat([starts[: members.start], state, starts[members.stop :]])
        q, qdot = state.reshape(self.start.shape).chunk(2, -1)
        u = self.drive.law(time, q, qdot)
        return u.expand(*q.shape[:-1], u.shape[-1]).reshape(len(starts), u.shape[-1])[members]

    def __call__(self, time: Tensor, state: Tensor, members: slice) -> Tensor:
        u = self.inputs(time, state, members)
        if not self.replay:
            return detached_unless_tracked(self.evaluate(state, u), state, u)
        if len(state) not in self.tapes:
            slots = state.clone(), u.clone()
            tape = Tape(lambda: [self.evaluate(*slots)], slots)
            self.tapes[len(state)] = *slots, tape
        state_slot, input_slot, tape = self.tapes[len(state)]
        state_slot.copy_(state)
        input_slot.copy_(u)
        return tape()[0].clone()


def check_times(t: Tensor) -> None:
    times = read(t)
    if times.ndim != 1 or len(times) == 0:
        raise InputError(
            f"t has shape {times.shape}: expected one or more finite, strictly increasing "
            "times, such as np.linspace(0, 10, 501)."
        )
    if not (finite := np.isfinite(times)).all():
        at = finite.argmin()
        raise InputError(
            f"t[{at}] is {times[at]}: expected finite times. Leave out NaN, NaT and inf."
        )
    if not (later := np.diff(times) > 0).all():
        at = later.argmin()
        raise InputError(
            f"t[{at + 1}] = {times[at + 1]} follows t[{at}] = {times[at]}: expected strictly "
            "increasing times. Sort them, and leave out repeats."
        )


def simulate(
    dynamics: Dynamics,
    t: Tensor,
    q: Tensor,
    motion: Tensor,
    solver: Solver | None = None,
    project: bool = True,
    drive: Drive | None = None,
) -> Trajectory[Tensor]:
    """Follow (q, motion), given at t[0], through the times `t`. Without a `drive`, u is zero.

    `project` moves the start onto the constraints, and holds the motion there. Without it, the
    plain `vector_field` is followed, which carries the start's slip along or even adds to it.
    """
    check_times(t)

    def follow(t: Tensor, solver: Solver) -> Trajectory[Tensor]:
        return _followed(dynamics, t, q, motion, solver, project, drive)

    if not dynamics.nonlinear_constraints or transformed() or not q.numel():
        return follow(t, solver or Solver())
    return watching_rank(dynamics, follow, t, solver or Solver(), dynamics.velocity(q, motion))


def _followed(
    dynamics: Dynamics,
    t: Tensor,
    q: Tensor,
    motion: Tensor,
    solver: Solver,
    project: bool,
    drive: Drive | None,
) -> Trajectory[Tensor]:
    if read(~(q.isfinite() & motion.isfinite())).any():
        raise InputError(f"The start holds NaN or inf: expected finite q and {dynamics.form}.")
    t, drive = t.detach(), drive or constant(q.new_zeros(len(dynamics.inputs)))
    if drive.feedback and dynamics.form == "p":
        law = drive.law
        drive = Drive(lambda time, q, p: law(time, q, dynamics.velocity(q, p)), feedback=True)
    differentiable = tracked(q, motion, drive.law(t[0], q, motion))
    solver = replace(solver, stop_at_outputs=drive.kinked)
    held = project or dynamics.keeps_constraints
    with torch.inference_mode(False), torch.set_grad_enabled(differentiable):
        fast = None if differentiable else fast_start(dynamics, q, motion, project, held)
        if fast:
            motion = fast.motion
        elif project:
            motion = dynamics.project(q, motion)
        start = torch.cat([q, motion], -1)
        if fast and solver.method == "auto" and (followed := fast.follow(t, solver, drive)):
            states, statuses = followed
        else:
            field = (
                fast.field
                if fast
                else dynamics.field_near(q, motion)
                if held
                else dynamics.vector_field
            )
            replay = dynamics.replayable and not (differentiable or fast)
            states, statuses = integrate(
                _StateField(field, drive, start, replay),
                start.reshape(-1, start.shape[-1]),
                t,
                solver,
                dynamics.state_scale(),
            )
        q, motion = states.reshape(len(t), *start.shape).chunk(2, -1)
        if differentiable or dynamics.form == "qdot":
            qdot = dynamics.velocity(q, motion)
        else:  # in pieces, to bound the memory of the derivative's graph
            pieces = states.flatten(0, 1).split(CHUNK)
            qdot = torch.cat([dynamics.velocity(*z.chunk(2, -1)).detach() for z in pieces])
        if not (dynamics.replayable or transformed()):
            warn_of_hidden_slopes(dynamics, *states.flatten(0, 1).chunk(2, -1))
    outside = read(dynamics.outside_data(q, motion))
    left = np.where(outside.any(0), read(t)[outside.argmax(0)], math.nan)
    ending = outcome(np.array(statuses).reshape(left.shape), left)
    return Trajectory(
        t, q, motion if dynamics.form == "p" else None, qdot.reshape(q.shape), *ending
    )
