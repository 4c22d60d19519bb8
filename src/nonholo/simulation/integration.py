"""Integration of a batch with shared steps, in NumPy or in torch. It always ends, with a status."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from nonholo.arrays import Array, detached, is_tensor, like, namespace, to_numpy, under_transform
from nonholo.errors import InputError
from nonholo.simulation.runge_kutta import RK4, Rates, advance, dopri5
from nonholo.simulation.stepping import DIVERGED_BEYOND, GaveUpError, Status, StepBudget, Stepping

BatchRates = Callable[[float, Array, slice], Array]  # for the states of those members of a batch
NO_KINKS = np.zeros(0)
INACCURATE_BEYOND = 0.05  # the fixed steps' summed error, as a share of an entry's range
STILL_BELOW = 1e-3  # of the widest range: an entry that moves less is judged as if it moved so


def integrate(
    field: BatchRates,
    start: Array,
    t: np.ndarray,
    stepping: Stepping,
    scale: np.ndarray | None = None,
    kinks: np.ndarray = NO_KINKS,
    first: int = 0,
) -> tuple[Array, list[Status]]:
    """States (time, batch, k) from `start` (batch, k), NaN from where a trajectory failed.

    `scale` (k,) is the typical size of each entry, which sets its tolerance. No step crosses one
    of the `kinks`. `start` is the part of a larger batch that begins at `first`.
    """

    def rates(time: float, state: Array) -> Array:
        # Rounding, and the probe for a first step size, can reach beyond the end.
        return field(min(time, t[-1]), state, slice(first, first + len(start)))

    xp, scale = namespace(start), np.ones(start.shape[1]) if scale is None else scale
    if len(t) == 1 or len(start) == 0:
        return xp.broadcast_to(start, (len(t), *start.shape)), ["ok"] * len(start)
    problem = _Problem(rates, start, t, stepping, like(scale, start), kinks[kinks < t[-1]])
    if stepping.method == "rk4":
        return problem.in_fixed_steps()
    try:
        plain_tensors = is_tensor(start) and not under_transform()
        return problem.by_torchdiffeq() if plain_tensors else problem.adaptively(), ["ok"] * len(
            start
        )
    except GaveUpError as failure:
        if half := len(start) // 2:  # one step size serves a batch, so set the culprit apart
            front, statuses = integrate(field, start[:half], t, stepping, scale, kinks, first)
            back, further = integrate(field, start[half:], t, stepping, scale, kinks, first + half)
            return xp.concatenate([front, back], axis=1), statuses + further
        passed = t[: max(1, int((t < failure.reached).sum()))]
        states, _ = integrate(field, start, passed, stepping, scale, kinks, first)
        missing = np.full((len(t) - len(passed), *start.shape), np.nan)
        return xp.concatenate([states, like(missing, start)]), [failure.status]


@dataclass(eq=False)
class _Problem:
    rates: Rates
    start: Array
    t: np.ndarray
    stepping: Stepping
    scale: Array
    kinks: np.ndarray

    def __post_init__(self) -> None:
        self.bound = DIVERGED_BEYOND * (abs(detached(self.start)) + self.scale)
        apart = np.abs(self.t[np.searchsorted(self.t, self.kinks - 1e-9)] - self.kinks) > 1e-9
        self.grid = np.union1d(self.t, self.kinks[apart])
        self.asked = np.isin(self.grid, self.t)
        self.budget = StepBudget(self.t[0], self.t[-1], self.stepping.max_steps, len(self.grid))

    def __call__(self, time: Array, state: Array) -> Array:
        return self.rates(float(detached(time)), state)

    def callback_step(self, time: Array, state: Array, size: Array) -> None:
        """torchdiffeq calls this too. Its own step limit restarts at each output."""
        if to_numpy(~(abs(state) <= self.bound)).any():
            raise GaveUpError("diverged", self.budget.reached)
        self.budget.check(float(detached(time)), float(detached(size)))

    def by_torchdiffeq(self) -> Array:
        from torchdiffeq import odeint

        start, tolerance, stops = self.start, self.stepping.tolerance, np.r_[self.kinks, self.t[-1]]
        self.budget = StepBudget(self.t[0], self.t[-1], self.stepping.max_steps, len(stops))
        # The largest error counts, because a mean would hide one trajectory.
        options = {"norm": lambda error: error.detach().abs().max(), "step_t": like(stops, start)}
        return odeint(
            self,
            start,
            like(self.t, start),
            rtol=tolerance,
            atol=tolerance * self.scale,
            options=options,
        )

    def adaptively(self) -> Array:
        """torchdiffeq's method, where that cannot run: in NumPy, and under torch's transforms."""
        (time, *ends), state = self.grid.tolist(), self.start
        xp, states, rate, size = namespace(state), [state], self.rates(time, state), ends[0] - time
        for end in ends:
            while time < end:
                self.callback_step(time, state, size)
                step = min(size, end - time)
                moved, next_rate, error = advance(dopri5(), self.rates, time, step, state, rate)
                error = xp.nan_to_num(error / (self.scale + abs(state - self.start)), nan=math.inf)
                excess = to_numpy(error).max() / self.stepping.tolerance
                if excess <= 1:
                    time, state, rate = end if step == end - time else time + step, moved, next_rate
                if excess > 1 or step == size:
                    size = step * min(10, max(0.2, 0.9 * max(excess, 1e-9) ** -0.2))
            states.append(state)
        return xp.stack([x for x, asked in zip(states, self.asked, strict=True) if asked])

    def in_fixed_steps(self) -> tuple[Array, list[Status]]:
        gaps, stepping, xp = [*pairwise(self.grid.tolist())], self.stepping, namespace(self.start)
        longest = float(stepping.step or math.inf)
        counts = [max(1, math.ceil((end - begin) / longest - 1e-9)) for begin, end in gaps]
        if sum(counts) > max(stepping.max_steps or math.inf, len(gaps)):
            raise InputError(
                f"step={stepping.step} needs {sum(counts):.3g} steps, more than "
                f"max_steps={stepping.max_steps}. Raise either."
            )
        states, rate = [self.start], self.rates(self.t[0], self.start)
        errors, low, high = 0 * self.scale, detached(self.start), detached(self.start)
        for (begin, end), count in zip(gaps, counts, strict=True):
            state, size = states[-1], (end - begin) / count
            for index in range(count if to_numpy(xp.isfinite(state)).any() else 0):
                state, rate, error = advance(
                    RK4, self.rates, begin + index * size, size, state, rate
                )
                errors = errors + error
                low, high = xp.minimum(low, detached(state)), xp.maximum(high, detached(state))
            states.append(xp.where((abs(state) <= self.bound).all(-1)[..., None], state, math.nan))
        # Against the motion's own extent, so that the verdict does not depend on its size.
        extent = (high - low) / self.scale
        extent = extent + STILL_BELOW * xp.amax(extent, -1)[..., None] + 1e-12
        rough = to_numpy((errors / self.scale > INACCURATE_BEYOND * extent).any(-1))
        failed = to_numpy(xp.isnan(states[-1]).any(-1))
        statuses = np.select([failed, rough], ["diverged", "inaccurate"], "ok").tolist()
        return xp.stack([x for x, asked in zip(states, self.asked, strict=True) if asked]), statuses
