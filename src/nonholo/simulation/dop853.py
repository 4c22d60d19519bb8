"""Dormand and Prince's pair of order eight, for one start.

SciPy's DOP853 supplies the coefficients. It calls Python twelve times a step; here a whole step is
one call into CasADi, unless the input or the field is itself a function in Python.
"""

import math
from bisect import bisect_right
from collections.abc import Callable
from typing import Any

import casadi as ca
import numpy as np
from scipy.integrate import DOP853

from nonholo.equations.evaluator import BoundCall, Evaluator
from nonholo.equations.field import Field
from nonholo.equations.inputs import piece_value
from nonholo.simulation.runge_kutta import Rates
from nonholo.simulation.stepping import DIVERGED_BEYOND, GaveUpError, Status, StepBudget, Stepping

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
MOST_INLINED = 2000  # instructions of a field that is spelled out at each stage


def _attempt(
    xp: Any, rates_at: Callable[[float, Any], Any], parts: list[Any], dense: bool
) -> list[Any]:
    """The squared error, the next state and its rate, and the interpolant's rest.

    `parts` are the step, the state, its rate, its scale, and the trajectory's start. Errors count
    against the way from there, so that the accuracy does not depend on where the origin is.
    """
    h, y, rate, scale, start = parts
    join = (lambda x: ca.horzcat(*x)) if xp is ca else (lambda x: np.array(x).T)
    rates, states = [rate], [y]
    for stage in range(1, 16 if dense else STAGES + 1):
        (used,) = WEIGHTS[stage].nonzero()
        states.append(y + h * (join([rates[k] for k in used]) @ WEIGHTS[stage, used]))
        rates.append(rates_at(NODES[stage], states[-1]))
    size = scale + xp.fmax(xp.fabs(y - start), xp.fabs(states[STAGES] - start))
    fifth, third = (h * (join(rates[:13]) @ x) / size for x in (DOP853.E5, DOP853.E3))
    fifth, third = xp.dot(fifth, fifth), xp.dot(third, third)
    error = fifth**2 / (fifth + 0.01 * third + 1e-300)
    rest = [h * (join(rates) @ DOP853.D.T)] if dense else []
    return [error, states[STAGES], rates[STAGES], *rest]


def compiled_step(field: Field, rates: Evaluator, dense: bool) -> Evaluator:
    """`_attempt` as a function of the time, its `parts`, and a row of the input's table."""
    if (rates, dense) not in field.steps:
        function, k = rates.function, field.u.numel()
        size = function.nnz_out(0)
        short = function.is_a("SXFunction") and function.n_instructions() < MOST_INLINED
        argument = (ca.SX if short else ca.MX).sym("z", 2 + 4 * size + 5 * k)
        time, *parts = ca.vertsplit(argument, np.cumsum([0, 1, 1, *[size] * 4, *[k] * 5]).tolist())

        def rates_at(node: float, state: Any) -> Any:
            return function(
                ca.vertcat(state, piece_value(ca, time + node * parts[0], *parts[5:]))
                if k
                else state
            )

        results = ca.veccat(*_attempt(ca, rates_at, parts[:5], dense))
        field.steps[rates, dense] = Evaluator(ca.Function("step", [argument], [results]))
    return field.steps[rates, dense]


def first_step(rate: np.ndarray, scale: np.ndarray, tolerance: float) -> Any:
    return 0.2 * tolerance**0.125 / np.abs(rate / scale).max(-1)


def step_factor(excess: Any, smaller: Any = min, larger: Any = max) -> Any:
    """Of the next step to the last, whose squared error was `excess` times what is allowed."""
    return smaller(10.0, larger(0.2, 0.9 * (excess + 1e-300) ** -0.0625))


def divergence_bound(start: np.ndarray, scale: np.ndarray) -> Any:
    return DIVERGED_BEYOND * (np.abs(start / scale).max(-1) + 1)


class Integrator:
    """For the times `t`, with the `rates` of a function in Python.

    No step crosses one of the `stops`, which end with the last time. A function of time shows a
    pulse only where it is asked, so with `probing` the steps are no longer than the outputs need.
    """

    def __init__(
        self,
        t: np.ndarray,
        stepping: Stepping,
        scale: np.ndarray,
        stops: np.ndarray,
        probing: bool = False,
    ) -> None:
        self.t, self.times, self.stepping, self.scale = t, t.tolist(), stepping, scale
        self.stops, self.longest = stops, math.inf
        if probing and len(t) > 1:
            self.longest = min(float(np.median(np.diff(t))) / WIDEST_GAP, np.ptp(t) / FEWEST_STEPS)

    def follow(
        self, start: np.ndarray, rates: Rates, states: np.ndarray, table: np.ndarray | None = None
    ) -> Status:
        """Fills in the `states` (time, ·), with NaN from where it failed."""
        steps: list[tuple[float, float, np.ndarray, np.ndarray]] = []
        status: Status = "ok"
        try:
            with np.errstate(all="ignore"):
                self._advance(
                    start, rates, np.zeros((len(self.stops), 0)) if table is None else table, steps
                )
        except GaveUpError as failure:
            # On the way to infinity, the steps shrink as they do in a stiff field.
            far = np.abs(self._state / self.scale).max() > divergence_bound(start, self.scale) / 1e4
            status = "diverged" if far else failure.status
        states[0], states[1:] = start, np.nan
        if steps:
            self._interpolate(steps, states)
        return status

    def _advance(
        self, start: np.ndarray, rates: Rates, table: np.ndarray, steps: list[Any]
    ) -> None:
        """Keeps the `steps` that reach a time of `t`: their start, end, first state and result."""
        times, size, tolerance = self.times, len(start), float(self.stepping.tolerance)
        time, asked, longest = times[0], 1, self.longest
        forced = len(self.stops) + int((times[-1] - time) / longest)
        budget = StepBudget(time, times[-1], self.stepping.max_steps, forced)
        bound, rate = float(divergence_bound(start, self.scale)), rates(time, start)
        z = np.concatenate([[0.0, 0.0], start, rate, self.scale, start, table[0].ravel()])
        known = z[2 : 2 + 2 * size]  # the state and its rate
        self._state = known[:size]
        h = min(float(first_step(rate, self.scale, tolerance)) or math.nan, times[-1] - time)
        for stop, piece in zip(self.stops.tolist(), table.reshape(len(table), -1), strict=True):
            z[2 + 4 * size :] = piece
            while time < stop:
                budget.check(time, h := min(h, longest))
                step = stop - time if time + 1.01 * h >= stop else h
                end = stop if step == stop - time else time + step
                z[0], z[1] = time, step
                result = self._step(z, rates, times[asked] < end)
                excess = result.item(0) / tolerance**2
                factor = step_factor(excess)
                if not excess <= 1:
                    h = step * min(factor, 0.9)
                    continue
                if times[asked] <= end:
                    steps.append((time, end, known.copy(), result.copy()))
                    asked = min(bisect_right(times, end, asked), len(times) - 1)
                known[:], time = result[1 : 1 + 2 * size], end
                if budget.steps % 8 == 0 and np.abs(known[:size] / self.scale).max() > bound:
                    raise GaveUpError("diverged", time)
                h = step * factor if step >= h or factor < 1 else max(h, step * factor)

    def _step(self, z: np.ndarray, rates: Rates, dense: bool) -> np.ndarray:
        time, h = z[:2].tolist()

        def rates_at(node: float, state: np.ndarray) -> np.ndarray:
            return np.asarray(rates(min(time + node * h, self.times[-1]), state))

        parts = _attempt(np, rates_at, [h, *z[2:].reshape(4, -1)], dense)
        return np.concatenate([np.ravel(part, "F") for part in parts])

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
        within = np.searchsorted(ends, t)
        powers = np.empty((8, len(t)))
        powers[0], powers[1] = 1, (t - np.array(begins)[within]) / sizes[within]
        for k in range(2, 8):
            np.multiply(powers[k - 1], powers[1], out=powers[k])
        np.matmul(
            (powers.T @ SHAPES)[:, None], parts.take(within, 0), out=states[1 : 1 + len(t), None]
        )


class CompiledIntegrator(Integrator):
    """With one of the `field`'s evaluators, and an input that `follow` is given as a table."""

    def __init__(
        self,
        field: Field,
        rates: Evaluator,
        t: np.ndarray,
        stepping: Stepping,
        scale: np.ndarray,
        stops: np.ndarray,
    ) -> None:
        super().__init__(t, stepping, scale, stops)
        self.field, self.rates, self._calls = field, rates, dict[bool, BoundCall]()

    def first_rates(self, starts: np.ndarray, tables: np.ndarray) -> np.ndarray:
        return np.asarray(self.rates(starts, tables[..., 0, 1, :] + tables[..., 0, 3, :]))

    def follow_table(self, start: np.ndarray, table: np.ndarray, states: np.ndarray) -> Status:
        return self.follow(start, lambda time, state: self.first_rates(state, table), states, table)

    def _step(self, z: np.ndarray, rates: Rates, dense: bool) -> np.ndarray:
        if (call := self._calls.get(dense)) is None:
            call = self._calls[dense] = BoundCall(
                compiled_step(self.field, self.rates, dense).function
            )
        call.argument[:] = z
        call.run()
        return call.result
