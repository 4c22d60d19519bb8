"""Inputs that arrive after a delay, and are then followed with a first-order lag."""

from bisect import bisect_right
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from nonholo.mechanics.dynamics import Dynamics
from nonholo.mechanics.inputs import Drive, stacked_parts
from nonholo.mechanics.integration import Solver
from nonholo.mechanics.simulation import simulate
from nonholo.mechanics.trajectory import Trajectory, outcome
from nonholo.mechanics.transforms import read

SAMPLING = 0.005  # seconds, for a function of time
LONGEST_STEP = 0.01  # seconds, of rk4 by default: a servo settles within a sample of a slow log
FEWEST_STEPS = 200  # that an interval between two commands is allowed
APART = 1e-6  # seconds: closer stops are one


class Actuators:
    """Their exact states, for the commands so far. Before the first, that one has always held.

    `start` are the states at the first time, if they have not settled by then.
    """

    def __init__(
        self, dynamics: Dynamics, time: float, u: Tensor, start: Tensor | None = None
    ) -> None:
        self.dynamics, own = dynamics, dynamics.settled(u)
        self.delays, lags = zip(*dynamics.responses, strict=True)
        self.lags, self.unsettled = u.new_tensor(lags), 0 * own if start is None else start - own
        self.times, self.goals, self.states, self.slopes = [time], [own], [own], [0 * own]

    def command(self, time: float, u: Tensor, held: bool) -> None:
        goal, step = self.dynamics.settled(u), time - self.times[-1]
        if not held:
            self.slopes[-1] = (goal - self.goals[-1]) / step
        self.states.append(self._after(len(self.times) - 1, step))
        self.times.append(time)
        self.goals.append(goal)
        self.slopes.append(0 * goal)

    def _after(self, index: int, since: float) -> Tensor:
        trailing = self.goals[index] - self.lags * self.slopes[index]
        fading = (self.states[index] - trailing) * torch.exp(-since / self.lags)
        return trailing + since * self.slopes[index] + fading

    def law(self, time: Tensor, q: Tensor, qdot: Tensor) -> Tensor:
        now, parts = float(time.detach()), []
        for number, delay in enumerate(self.delays):
            sent = max(now - delay, self.times[0])
            index = bisect_right(self.times, sent) - 1
            parts.append(self._after(index, sent - self.times[index])[..., number])
        fading = self.unsettled * torch.exp((self.times[0] - now) / self.lags)
        return torch.stack(torch.broadcast_tensors(*parts), -1) + fading

    def drive(self, kinked: bool, since: float) -> Drive:
        return Drive(self.law, kinked, table=lambda: self._table(since))

    def _table(self, since: float) -> tuple[np.ndarray, np.ndarray]:
        """The law from `since` on, with a knot wherever a new command arrives."""
        first = max(0, bisect_right(self.times, since - max(self.delays)) - 1)
        sent, lags, delays = np.array(self.times[first:]), read(self.lags), np.array(self.delays)
        every = torch.broadcast_tensors(
            *self.goals[first:], *self.states[first:], *self.slopes[first:], self.unsettled
        )
        goals, states, slopes = np.split(read(torch.stack(every[:-1])), 3)
        new = (np.diff(goals, axis=0, prepend=goals[:1]) != 0) | (
            np.diff(slopes, axis=0, prepend=0) != 0
        )
        arrivals = (sent[:, None] + delays)[new.any(tuple(range(1, new.ndim - 1)))]
        knots = np.unique(np.r_[since, arrivals[arrivals > since]])
        knots = knots[np.r_[True, np.diff(knots) > APART / 1e3]]
        now = knots.reshape(-1, *[1] * (goals.ndim - 1))
        rows = np.searchsorted(sent, now - delays + APART / 1e3, "right") - 1
        begun = rows >= 0  # until then, the first command has always held
        rows = np.broadcast_to(rows.clip(0), (len(knots), *goals.shape[1:]))
        goal, state, slope = (np.take_along_axis(x, rows, 0) for x in (goals, states, slopes))
        elapsed, slope = (now - delays - sent[rows]) * begun, slope * begun
        trailing = goal - lags * slope
        unsettled = read(self.unsettled) * np.exp((self.times[0] - now) / lags)
        transient = (state - trailing) * np.exp(-elapsed / lags) + unsettled
        return knots, stacked_parts(now, trailing + elapsed * slope, slope, transient, 1 / lags)

    def stops(self, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`t` with the times at which a command's jump arrives, and the places of `t` in that."""
        first = max(1, bisect_right(self.times, t[0] - max(self.delays)))
        arrivals = [
            self.times[k] + delay
            for k in range(first, len(self.times))
            for number, delay in enumerate(self.delays)
            if self.dynamics.holds_inputs
            and read(self.goals[k] != self.goals[k - 1])[..., number].any()
        ]
        own = np.unique(np.round(np.array(arrivals) / APART)) * APART
        own = own[(own > t[0]) & (own < t[-1])]
        after = np.searchsorted(t, own)
        every = np.union1d(t, own[np.minimum(t[after] - own, own - t[after - 1]) > APART])
        return every, np.searchsorted(every, t)


def of_signal(
    dynamics: Dynamics, t: np.ndarray, u: Tensor, held: bool, start: Tensor | None = None
) -> Actuators:
    own = Actuators(dynamics, float(t[0]), u[0], start)
    for time, value in zip(t[1:].tolist(), u[1:], strict=True):
        own.command(time, value, held)
    return own


def simulate_with_actuators(
    dynamics: Dynamics,
    t: Tensor,
    q: Tensor,
    motion: Tensor,
    solver: Solver,
    project: bool,
    drive: Drive,
    start: Tensor | None,
) -> Trajectory[Tensor]:
    """A feedback law is asked at each of the times `t`, and held, as by a digital controller."""
    times = read(t)
    if solver.method == "rk4" and solver.step is None:
        solver = replace(solver, step=LONGEST_STEP)

    def followed(
        actuators: Actuators, span: np.ndarray, q: Tensor, motion: Tensor
    ) -> Trajectory[Tensor]:
        every, asked = actuators.stops(span)
        own = actuators.drive(drive.kinked or drive.feedback, span[0])
        path = simulate(dynamics, t.new_tensor(every), q, motion, solver, project, own)
        arrays = {
            key: x[asked]
            for key in ("t", "q", "p", "qdot")
            if (x := getattr(path, key)) is not None
        }
        return replace(path, **arrays)

    if not drive.feedback:
        count = int(np.ceil(np.ptp(times) / SAMPLING)) + 1
        sent = times if drive.kinked else np.linspace(times[0], times[-1], count)
        u = torch.stack([drive.law(time, q, motion) for time in t.new_tensor(sent)])
        return followed(
            of_signal(dynamics, sent, u, drive.kinked and dynamics.holds_inputs, start),
            times,
            q,
            motion,
        )
    motion = dynamics.project(q, motion) if project else motion
    actuators = Actuators(
        dynamics, times[0], drive.law(t[0], q, dynamics.velocity(q, motion)), start
    )
    parts = [followed(actuators, times[:1], q, motion)]
    if solver.max_steps and solver.method != "rk4":  # the intervals share one budget
        solver = replace(solver, max_steps=max(FEWEST_STEPS, solver.max_steps // len(t)))
    for index in range(1, len(t)):
        last = followed(actuators, times[index - 1 : index + 1], q, motion)
        parts.append(last)
        if last.q[-1].isnan().any(-1).all():
            parts += [last] * (len(t) - len(parts))
            break
        q, motion = last.q[-1].nan_to_num(), last.motion[-1].nan_to_num()
        actuators.command(
            times[index], drive.law(t[index], q, last.qdot[-1].nan_to_num()), held=True
        )
    return _joined(parts, t)


def _joined(parts: list[Trajectory[Tensor]], t: Tensor) -> Trajectory[Tensor]:
    """The last state of each. A trajectory ends with its first failure."""
    q, qdot, motion = (
        torch.stack([getattr(x, key)[-1] for x in parts]) for key in ("q", "qdot", "motion")
    )
    lost = q.isnan().any(-1, keepdim=True).cumsum(0) > 0
    q, qdot, motion = (x.masked_fill(lost, torch.nan) for x in (q, qdot, motion))
    statuses = np.array([x.status for x in parts])
    status = np.take_along_axis(statuses, (statuses != "ok").argmax(0)[None], 0)[0]
    times = [
        np.fmin.reduce(np.array([getattr(x, key) for x in parts], float))
        for key in ("left_data_at", "singular_at")
    ]
    return Trajectory(t, q, None if parts[0].p is None else motion, qdot, *outcome(status, *times))
