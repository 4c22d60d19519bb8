"""Integration that always ends, with a status for each trajectory."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from numbers import Real
from typing import Literal

import torch
from torch import Tensor
from torchdiffeq import odeint

from nonholo.errors import InputError, offer
from nonholo.mechanics.runge_kutta import DOPRI5, RK4, Field, advance
from nonholo.mechanics.transforms import read, transformed

BatchField = Callable[[Tensor, Tensor, slice], Tensor]  # for the states of those members of a batch
Status = Literal["ok", "inaccurate", "diverged", "stalled", "singular"]

METHODS = ("auto", "dopri5", "rk4")
DIVERGED_BEYOND = 1e8  # times the size of the start, or of the typical state
PROGRESS_WINDOW = 200  # steps between two checks of the progress
HOPELESS = 30  # progress this many times too slow is more than a transient
INACCURATE_BEYOND = 0.05  # the fixed steps' summed error, as a share of an entry's range
STILL_BELOW = 1e-3  # of the widest range: an entry that moves less is judged as if it moved so


@dataclass(frozen=True)
class Solver:
    """`dopri5` adapts its step to `tolerance`; `rk4` takes steps of at most `step`.

    `auto` adapts too: it is DOP853 on compiled equations where it can be, and otherwise `dopri5`.
    """

    method: str = "auto"
    tolerance: float = 1e-9
    step: float | None = None
    max_steps: int | None = 100_000
    stop_at_outputs: bool = False  # where the field has kinks

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"method={self.method!r} is unknown. {offer(self.method, METHODS)}")
        for name in ("tolerance", "step", "max_steps"):
            value = getattr(self, name)
            if value is None and name != "tolerance":
                continue
            number = isinstance(value, Real) or getattr(value, "shape", None) == ()
            if not (number and 0 < value < math.inf):
                raise InputError(f"{name}={value!r} is not valid: expected a positive number.")


class GaveUpError(Exception):
    def __init__(self, status: Status, reached: float) -> None:
        self.status, self.reached = status, reached


class StepBudget:
    """Gives up on steps that are too many or too small. Each of the `stops` may cost two more."""

    def __init__(self, first: float, last: float, max_steps: int | None, stops: int) -> None:
        self.reached = self.window_start = first
        self.steps, self.max_steps = 0, (max_steps or math.inf) + 2 * (stops - 1)
        self.least_advance = (last - first) * PROGRESS_WINDOW / self.max_steps / HOPELESS

    def check(self, time: float, size: float) -> None:
        self.reached = time
        if not time + size > time:  # NaN, or too small to count
            raise GaveUpError("diverged", time)
        self.steps += 1
        if self.steps > self.max_steps:
            raise GaveUpError("stalled", time)
        if self.steps % PROGRESS_WINDOW == 0:
            if time - self.window_start < self.least_advance:
                raise GaveUpError("stalled", time)
            self.window_start = time


class _Watched:
    """The field with torchdiffeq's step callback: its own step limit restarts at each output."""

    def __init__(self, field: Field, bound: Tensor, progress: StepBudget) -> None:
        self.field, self.bound, self.progress = field, bound, progress

    def __call__(self, time: Tensor, state: Tensor) -> Tensor:
        return self.field(time, state)

    def callback_step(self, time: Tensor, state: Tensor, size: Tensor) -> None:
        if read(~(state.abs() <= self.bound)).any():
            raise GaveUpError("diverged", self.progress.reached)
        self.progress.check(float(time.detach()), float(size.detach()))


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
        # Rounding, and the probe for a first step size, can reach beyond the end.
        return field(time.minimum(t[-1]), state, slice(first, first + len(start)))

    scale = start.new_ones(start.shape[-1]) if scale is None else scale
    if len(t) == 1 or len(start) == 0:
        return start.expand(len(t), -1, -1), ["ok"] * len(start)
    if solver.method == "rk4":
        return _fixed_steps(own_field, start, t, solver, scale)
    try:
        return _adaptive(own_field, start, t, solver, scale), ["ok"] * len(start)
    except GaveUpError as failure:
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
    stops = t[1:] if solver.stop_at_outputs or transformed() else t[-1:]
    progress = StepBudget(float(t[0]), float(t[-1]), solver.max_steps, len(stops))
    watched = _Watched(field, _bound(start, scale), progress)
    if transformed():
        return _adaptive_under_transform(watched, start, t, solver.tolerance, scale)
    # The largest error counts, because a mean would hide one trajectory.
    options = {"norm": lambda error: error.detach().abs().max(), "step_t": stops}
    return odeint(
        watched, start, t, rtol=solver.tolerance, atol=solver.tolerance * scale, options=options
    )


def _adaptive_under_transform(
    field: _Watched, state: Tensor, t: Tensor, tolerance: float, scale: Tensor
) -> Tensor:
    """torchdiffeq's method, which itself branches on tensors and writes into them."""
    time, *ends = read(t).tolist()
    states, rate, size = [state], field(t[0], state), ends[0] - time
    for end in ends:
        while time < end:
            field.callback_step(t[0] * 0 + time, state, t[0] * 0 + size)
            step = min(size, end - time)
            moved, next_rate, error = advance(DOPRI5, field, time, step, state, rate)
            excess = read((error / (scale + state.abs())).nan_to_num(math.inf)).max() / tolerance
            if excess <= 1:
                time, state, rate = end if step == end - time else time + step, moved, next_rate
            if excess > 1 or step == size:
                size = step * min(10, max(0.2, 0.9 * max(excess, 1e-9) ** -0.2))
        states.append(state)
    return torch.stack(states)


def _fixed_steps(
    field: Field, start: Tensor, t: Tensor, solver: Solver, scale: Tensor
) -> tuple[Tensor, list[Status]]:
    gaps = list(pairwise(read(t).tolist()))
    longest = float(solver.step or math.inf)
    counts = [max(1, math.ceil((end - begin) / longest - 1e-9)) for begin, end in gaps]
    if sum(counts) > max(solver.max_steps or math.inf, len(gaps)):
        raise InputError(
            f"step={solver.step} needs {sum(counts):.3g} steps, more than "
            f"max_steps={solver.max_steps}. Raise either."
        )
    bound, states, rate = _bound(start, scale), [start], field(t[0], start)
    errors, low, high = torch.zeros_like(scale), start.detach(), start.detach()
    for (begin, end), count in zip(gaps, counts, strict=True):
        state, size = states[-1], (end - begin) / count
        for index in range(count if read(state.isfinite()).any() else 0):
            state, rate, error = advance(RK4, field, begin + index * size, size, state, rate)
            errors = errors + error
            low, high = low.minimum(state.detach()), high.maximum(state.detach())
        states.append(state.where((state.abs() <= bound).all(-1, keepdim=True), math.nan))
    # Against the motion's own extent, so that the verdict does not depend on its size.
    extent = (high - low) / scale
    extent = extent + STILL_BELOW * extent.amax(-1, keepdim=True) + 1e-12
    rough = read((errors / scale > INACCURATE_BEYOND * extent).any(-1))
    failed = read(states[-1].isnan().any(-1))
    return torch.stack(states), [
        "diverged" if lost else "inaccurate" if coarse else "ok"
        for lost, coarse in zip(failed, rough, strict=True)
    ]
