"""Dormand and Prince's pair of order eight, on a compiled field. Each start has its own steps.

SciPy's DOP853 supplies the coefficients. It calls Python twelve times a step; here a whole step is
one call into CasADi, unless the input is itself a function in Python.
"""

import math
from bisect import bisect_right
from collections.abc import Callable
from typing import Any

import casadi as ca
import numpy as np
from scipy.integrate import DOP853

from nonholo.mechanics.compiled import Batched, Call, Compiled
from nonholo.mechanics.inputs import Pieces
from nonholo.mechanics.integration import DIVERGED_BEYOND, GaveUpError, Solver, Status, StepBudget
from nonholo.mechanics.vectorised import Vectorised

STAGES = 12
WEIGHTS = np.zeros((16, 16))  # the stages, the next state, and three more for the interpolant
WEIGHTS[:STAGES, :STAGES], WEIGHTS[STAGES, :STAGES], WEIGHTS[13:] = (
    DOP853.A,
    DOP853.B,
    DOP853.A_EXTRA,
)
NODES = np.r_[DOP853.C, 1, DOP853.C_EXTRA]
WIDEST_GAP, FEWEST_STEPS = float(np.diff(np.sort(DOP853.C)).max()), 50
_x = np.polynomial.Polynomial([0, 1])
_both = _x * (1 - _x)
_HERMITE = [_x**0, _both * (1 - _x), _x + _both * (2 * _x - 1), -_both * _x]
# By powers of a step's elapsed share: the weights of its start, rate, change, last rate and rest.
SHAPES = np.array(
    [
        np.pad(x.coef, (0, 8 - len(x)))
        for x in (*_HERMITE, *(_both**2 * y for y in (1, _x, _both, _both * _x)))
    ]
).T
Law = Callable[[float, np.ndarray], np.ndarray]  # u, of the time and the state


def _attempt(
    xp: Any,
    rates_at: Callable[[float, Any], Any],
    h: Any,
    y: Any,
    rate: Any,
    scale: Any,
    dense: bool,
) -> list[Any]:
    """The squared error over `scale`, the next state and its rate, and the interpolant's rest."""
    join = (lambda x: ca.horzcat(*x)) if xp is ca else (lambda x: np.array(x).T)
    rates, states = [rate], [y]
    for stage in range(1, 16 if dense else STAGES + 1):
        (used,) = WEIGHTS[stage].nonzero()
        states.append(y + h * (join([rates[k] for k in used]) @ WEIGHTS[stage, used]))
        rates.append(rates_at(NODES[stage], states[-1]))
    size = scale + xp.fmax(xp.fabs(y), xp.fabs(states[STAGES]))
    fifth, third = (h * (join(rates[:13]) @ x) / size for x in (DOP853.E5, DOP853.E3))
    fifth, third = xp.dot(fifth, fifth), xp.dot(third, third)
    error = fifth**2 / (fifth + 0.01 * third + 1e-300)
    rest = [h * (join(rates) @ DOP853.D.T)] if dense else []
    return [error, states[STAGES], rates[STAGES], *rest]


def _compiled_step(compiled: Compiled, held: bool, dense: bool) -> ca.Function:
    """Of the time, the step, the state, its rate, its scale, and the input's piece."""
    if (held, dense) not in compiled.steps:
        field, size = (compiled.held if held else compiled.plain).function, 2 * compiled.n
        k = compiled.symbolic.u.numel()
        kind = ca.SX if field.is_a("SXFunction") and field.n_instructions() < 2000 else ca.MX
        argument = kind.sym("z", 2 + 3 * size + 5 * k)
        edges = np.cumsum([0, 1, 1, size, size, size, k, k, k, k, k]).tolist()
        time, h, y, rate, scale, *piece = ca.vertsplit(argument, edges)

        def rates_at(node: float, state: Any) -> Any:
            return field(
                ca.vertcat(state, Pieces.value(ca, time + node * h, *piece)) if k else state
            )

        results = _attempt(ca, rates_at, h, y, rate, scale, dense)
        compiled.steps[held, dense] = ca.Function("step", [argument], [ca.veccat(*results)])
    return compiled.steps[held, dense]


def first_step(start: np.ndarray, rate: np.ndarray, scale: np.ndarray, tolerance: float) -> Any:
    return 0.2 * tolerance**0.125 / np.abs(rate / (scale + np.abs(start))).max(-1)


def step_factor(excess: Any, smaller: Any = min, larger: Any = max) -> Any:
    """Of the next step to the last, whose squared error was `excess` times what is allowed."""
    return smaller(10.0, larger(0.2, 0.9 * (excess + 1e-300) ** -0.0625))


def divergence_bound(start: np.ndarray, scale: np.ndarray) -> Any:
    return DIVERGED_BEYOND * (np.abs(start / scale).max(-1) + 1)


class Integrator:
    """For the times `t`. An input that is a `Law` is joined to the field in Python."""

    def __init__(
        self, compiled: Compiled, held: bool, t: np.ndarray, solver: Solver, scale: np.ndarray
    ) -> None:
        self.compiled, self.held, self.t, self.solver, self.scale = compiled, held, t, solver, scale
        self.field: Batched = compiled.held if held else compiled.plain
        self.times, self._calls = t.tolist(), dict[bool, Call]()

    def vectorised_step(self) -> Vectorised | None:
        """None for a field that is too long to be spelled out at each stage."""
        step, kept = _compiled_step(self.compiled, self.held, True), self.compiled.vectorised_steps
        if self.held not in kept and step.is_a("SXFunction"):
            kept[self.held] = Vectorised(step)
        return kept.get(self.held)

    def follow(self, start: np.ndarray, drive: Pieces | Law, states: np.ndarray) -> Status:
        """Fills in the `states` (time, ·), with NaN from where it failed."""
        steps: list[tuple[float, float, np.ndarray, np.ndarray]] = []
        status: Status = "ok"
        try:
            with np.errstate(all="ignore"):
                self._advance(start, drive, steps)
        except GaveUpError as failure:
            status = failure.status
        states[0] = start
        if steps:
            self._interpolate(steps, states)
        else:
            states[1:] = np.nan
        return status

    def _advance(self, start: np.ndarray, drive: Pieces | Law, steps: list[Any]) -> None:
        """Keeps the `steps` that reach a time of `t`: their start, size, argument and result."""
        times, size, tolerance = self.times, len(start), float(self.solver.tolerance)
        pieces = drive if isinstance(drive, Pieces) else None
        stops = pieces.stops(times[0], times[-1]) if pieces else [times[-1]]
        longest = math.inf
        if pieces is None and len(times) > 1:  # a function shows a pulse only where it is asked
            gap = float(np.median(np.diff(self.t)))
            longest = min(gap / WIDEST_GAP, (times[-1] - times[0]) / FEWEST_STEPS)
        forced = len(stops) + int((times[-1] - times[0]) / longest)
        progress = StepBudget(times[0], times[-1], self.solver.max_steps, forced)
        bound = float(divergence_bound(start, self.scale))
        z = np.zeros(2 + 3 * size + (5 * pieces.width if pieces else 0))
        time, known, h, asked, ends = (
            times[0],
            slice(2, 2 + 2 * size),
            0.0,
            1,
            slice(1, 1 + 2 * size),
        )
        z[2 : 2 + size], z[2 + 2 * size : 2 + 3 * size] = start, self.scale
        for stop in stops:
            if pieces and pieces.width:
                z[2 + 3 * size :] = pieces.within(time, stop)
            if not h:
                u = pieces.at(time) if pieces else drive(time, start)  # type: ignore[operator]
                z[2 + size : 2 + 2 * size] = rate = self.field(start, u)
                h = float(first_step(start, rate, self.scale, tolerance)) or math.nan
                h = min(h, times[-1] - time)
            while time < stop:
                progress.check(time, h := min(h, longest))
                step = stop - time if time + 1.01 * h >= stop else h
                end = stop if step == stop - time else time + step
                z[0], z[1] = time, step
                result = self._step(z, drive, times[asked] < end)
                excess = result.item(0) / tolerance**2
                factor = step_factor(excess)
                if not excess <= 1:
                    h = step * min(factor, 0.9)
                    continue
                if times[asked] <= end:
                    steps.append((time, end, z[known].copy(), result.copy()))
                    asked = min(bisect_right(times, end, asked), len(times) - 1)
                z[known], time = result[ends], end
                if progress.steps % 8 == 0 and np.abs(z[2 : 2 + size] / self.scale).max() > bound:
                    raise GaveUpError("diverged", time)
                h = step * factor if step >= h or factor < 1 else max(h, step * factor)

    def _step(self, z: np.ndarray, drive: Pieces | Law, dense: bool) -> np.ndarray:
        if not isinstance(drive, Pieces):
            (time, h), (y, rate, scale) = z[:2].tolist(), z[2:].reshape(3, -1)

            def rates_at(node: float, state: np.ndarray) -> np.ndarray:
                return self.field(state, drive(min(time + node * h, self.times[-1]), state))

            parts = _attempt(np, rates_at, h, y, rate, scale, dense)
            return np.concatenate([np.ravel(part, "F") for part in parts])
        if (call := self._calls.get(dense)) is None:
            call = self._calls[dense] = Call(_compiled_step(self.compiled, self.held, dense))
        call.argument[:] = z
        call.run()
        return call.result

    def _interpolate(self, steps: list[Any], states: np.ndarray) -> None:
        """Each step's polynomial, at the times within it."""
        begins, ends, known, results = zip(*steps, strict=True)
        size, sizes = states.shape[1], np.subtract(ends, begins)
        parts = np.zeros((len(steps), 8, size))  # both ends and their rates, and the rest
        parts[:, :2] = np.array(known).reshape(-1, 2, size)
        for row, result in zip(parts.reshape(len(steps), -1), results, strict=True):
            row[2 * size : 2 * size + len(result) - 1] = result[1:]
        parts[:, 2] -= parts[:, 0]
        parts[:, 1:4:2] *= sizes[:, None, None]
        t = self.t[1 : bisect_right(self.times, ends[-1])]
        own = np.searchsorted(ends, t)
        powers = np.empty((8, len(t)))
        powers[0], powers[1] = 1, (t - np.array(begins)[own]) / sizes[own]
        for k in range(2, 8):
            np.multiply(powers[k - 1], powers[1], out=powers[k])
        np.matmul(
            (powers.T @ SHAPES)[:, None], parts.take(own, 0), out=states[1 : 1 + len(t), None]
        )
        states[1 + len(t) :] = np.nan
