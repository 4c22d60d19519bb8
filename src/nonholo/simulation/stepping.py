"""How an integrator steps, and when it gives up."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Literal

from nonholo.errors import InputError, offer

Status = Literal["ok", "inaccurate", "diverged", "stalled", "singular"]

METHODS = ("auto", "dopri5", "rk4")
DIVERGED_BEYOND = 1e8  # times the size of the start, or of the typical state
PROGRESS_WINDOW = 200  # steps between two checks of the progress
HOPELESS = 30  # progress this many times too slow is more than a transient


@dataclass(frozen=True)
class Stepping:
    """`dopri5` adapts its step to `tolerance`; `rk4` takes steps of at most `step`.

    `auto` adapts too: it is DOP853 on compiled equations where it can be, and otherwise `dopri5`.
    """

    method: str = "auto"
    tolerance: float = 1e-9
    step: float | None = None
    max_steps: int | None = 100_000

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
