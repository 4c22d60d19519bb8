"""Integration through torchdiffeq that always ends, with a status for each trajectory."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torchdiffeq import odeint

from nonholo.errors import InputError, offer

Field = Callable[[Tensor, Tensor], Tensor]
BatchField = Callable[[Tensor, Tensor, slice], Tensor]  # for the states of those members of a batch
Status = Literal["ok", "diverged", "stalled"]

DIVERGED_BEYOND = 1e8  # times the size of the start, or of the typical state
PROGRESS_WINDOW = 200  # steps between two checks of the pace
HOPELESS = 30  # a pace this many times too slow is more than a transient


@dataclass(frozen=True)
class Solver:
    """`dopri5` adapts its step to `tolerance`; `rk4` takes steps of at most `step`."""

    method: str = "dopri5"
    tolerance: float = 1e-9
    step: float | None = None
    max_steps: int = 100_000
    stop_at_outputs: bool = False  # where the field has kinks

    def __post_init__(self) -> None:
        if self.method not in ("dopri5", "rk4"):
            raise InputError(
                f"method={self.method!r} is unknown. {offer(self.method, ['dopri5', 'rk4'])}"
            )
        for name in ("tolerance", "step", "max_steps"):
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"{name}={value!r} is not valid: expected a positive number.")


class _GaveUpError(Exception):
    def __init__(self, status: Status, reached: float) -> None:
        self.status, self.reached = status, reached


class _Watched:
    """The field with torchdiffeq's step callback: its own step limit restarts at each output."""

    def __init__(self, field: Field, t: Tensor, bound: Tensor, max_steps: int) -> None:
        self.field, self.bound = field, bound
        self.reached = self.window_start = float(t[0])
        self.least_advance = float(t[-1] - t[0]) * PROGRESS_WINDOW / max_steps / HOPELESS
        self.steps, self.max_steps = 0, max_steps

    def __call__(self, time: Tensor, state: Tensor) -> Tensor:
        return self.field(time, state)

    def callback_step(self, time: Tensor, state: Tensor, size: Tensor) -> None:
        if not (state.abs() <= self.bound).all():
            raise _GaveUpError("diverged", self.reached)
        self.reached = float(time.detach())
        if not self.reached + float(size.detach()) > self.reached:  # NaN, or too small to count
            raise _GaveUpError("diverged", self.reached)
        self.steps += 1
        if self.steps > self.max_steps:
            raise _GaveUpError("stalled", self.reached)
        if self.steps % PROGRESS_WINDOW == 0:
            if self.reached - self.window_start < self.least_advance:
                raise _GaveUpError("stalled", self.reached)
            self.window_start = self.reached


def rk4_rates(
    field: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]], q: Tensor, motion: Tensor, step: float
) -> tuple[Tensor, Tensor]:
    """The mean rates over one classical RK4 step. Unlike the next state, they survive float32."""
    stages = [field(q, motion)]
    for share in (0.5, 0.5, 1.0):
        qdot, rate = stages[-1]
        stages.append(field(q + share * step * qdot, motion + share * step * rate))
    qdot, rate = ((a + 2 * (b + c) + d) / 6 for a, b, c, d in zip(*stages, strict=True))
    return qdot, rate


def integrate(
    field: BatchField,
    start: Tensor,
    t: Tensor,
    solver: Solver,
    scale: Tensor | None = None,
    first: int = 0,
) -> tuple[Tensor, list[Status]]:
    """States (time, batch, k) from `start` (batch, k), NaN from where a trajectory failed.

    `t` increases. `scale` (k,) is the typical size of each entry, which sets its tolerance.
    `start` is the part of a larger batch that begins at `first`.
    """

    def own_field(time: Tensor, state: Tensor) -> Tensor:
        return field(time, state, slice(first, first + len(start)))

    scale = start.new_ones(start.shape[-1]) if scale is None else scale
    if len(t) == 1 or len(start) == 0:
        return start.expand(len(t), -1, -1), ["ok"] * len(start)
    if solver.method == "rk4":
        return _fixed_steps(own_field, start, t, solver, scale)
    try:
        return _adaptive(own_field, start, t, solver, scale), ["ok"] * len(start)
    except _GaveUpError as failure:
        if half := len(start) // 2:  # one step size serves a batch, so set the culprit apart
            front, front_statuses = integrate(field, start[:half], t, solver, scale, first)
            back, back_statuses = integrate(field, start[half:], t, solver, scale, first + half)
            return torch.cat([front, back], 1), front_statuses + back_statuses
        passed = t[: max(1, int((t < failure.reached).sum()))]
        states, _ = integrate(field, start, passed, solver, scale, first)
        missing = start.new_full((len(t) - len(passed), *start.shape), math.nan)
        return torch.cat([states, missing]), [failure.status]


def _bound(start: Tensor, scale: Tensor) -> Tensor:
    return DIVERGED_BEYOND * (start.detach().abs() + scale)


def _adaptive(field: Field, start: Tensor, t: Tensor, solver: Solver, scale: Tensor) -> Tensor:
    stops = t[1:] if solver.stop_at_outputs else None
    steps = solver.max_steps + (0 if stops is None else 2 * len(stops))
    watched = _Watched(field, t, _bound(start, scale), steps)
    # The largest error counts, because a mean would hide one trajectory.
    options = {"norm": lambda error: error.detach().abs().max(), "step_t": stops}
    return odeint(
        watched, start, t, rtol=solver.tolerance, atol=solver.tolerance * scale, options=options
    )


def _fixed_steps(
    field: Field, start: Tensor, t: Tensor, solver: Solver, scale: Tensor
) -> tuple[Tensor, list[Status]]:
    # Steps land on every output time, because torchdiffeq interpolates only linearly.
    gaps = t.diff()
    counts = torch.ones_like(gaps) if solver.step is None else (gaps / solver.step - 1e-9).ceil()
    if solver.step is not None and counts.sum() > max(solver.max_steps, len(gaps)):
        raise InputError(
            f"step={solver.step} needs {counts.sum():.3g} steps, more than "
            f"max_steps={solver.max_steps}. Raise either."
        )
    bound, states = _bound(start, scale), [start]
    for begin, end, count in zip(t.tolist(), t[1:].tolist(), counts.tolist(), strict=False):
        state = states[-1]
        if not state.isnan().all():
            grid = torch.linspace(begin, end, max(1, int(count)) + 1, dtype=t.dtype).to(t.device)
            state = odeint(field, state, grid, method="rk4")[-1]
        states.append(state.where((state.abs() <= bound).all(-1, keepdim=True), math.nan))
    failed = states[-1].isnan().any(-1).tolist()
    return torch.stack(states), ["diverged" if bad else "ok" for bad in failed]
