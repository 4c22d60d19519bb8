"""Forecasts of many windows at once in fixed steps, and their Jacobians."""

from collections.abc import Callable, Iterable, Sequence

import casadi as ca
import numpy as np

from nonholo.components.recipe import Recipe
from nonholo.components.terms import Term
from nonholo.equations.equations import Equations
from nonholo.equations.evaluator import Evaluator
from nonholo.equations.expressions import Key
from nonholo.equations.motion import motion_of
from nonholo.equations.symbols import SX, column
from nonholo.estimation.linear_algebra import inverses_near_identity
from nonholo.estimation.quantities import At, Quantity, States, imbalance, without_push
from nonholo.estimation.windows import Windows

LEAST_DECAY = 0.02  # in a step. Any rate gives the same order, and this one rounds well


def _first_state(equations: Equations) -> SX:
    """What is integrated: q, and generalised speeds or else an admissible q̇."""
    if equations.speeds:
        return ca.vertcat(equations.q, equations.speeds.of_velocity)
    return ca.vertcat(equations.q, equations.qdot - motion_of(equations).impulse)


def _rates(equations: Equations) -> SX:
    """Of q and of the speeds, for which the first entries of q̇ stand here."""
    if (speeds := equations.speeds) is None:
        return ca.vertcat(*motion_of(equations)[:2])
    rates = ca.vertcat(speeds.velocity, speeds.rates)
    return ca.substitute(rates, speeds.symbols, equations.qdot[: speeds.symbols.numel()])


def _decays(equations: Equations) -> SX:
    """Each rate's slope by its own state, for those that may settle within a step."""
    rates, n = _rates(equations), equations.n
    first = n if equations.speeds else 2 * n - equations.n_states
    state = ca.vertcat(equations.q, equations.qdot)[first : rates.numel()]
    return ca.vertcat(ca.SX(first, 1), ca.diag(ca.jacobian(rates[first:], state)))


def _readings(equations: Equations) -> SX:
    """Of the sensors in use, at the state of `_rates`."""
    readings = column(equations.readings[k] for k in equations.sensed)
    if ca.depends_on(readings, equations.qddot):
        readings = ca.substitute(readings, equations.qddot, motion_of(equations).rate)
    if (speeds := equations.speeds) is None:
        return readings
    readings = ca.substitute(readings, equations.qdot, speeds.velocity)
    return ca.substitute(readings, speeds.symbols, equations.qdot[: speeds.symbols.numel()])


class Rollout:
    """From the `starts` (windows, 2n), under `inputs` (windows, steps, k).

    `paths` (windows, steps + 1, ·) has q and the speeds, at the start and after each step. Each
    window may have a `theta` of its own.
    """

    def __init__(
        self,
        recipe: Recipe,
        windows: Windows,
        starts: np.ndarray,
        inputs: np.ndarray,
        theta: np.ndarray | None = None,
    ) -> None:
        self.recipe, self.windows, self.inputs = recipe, windows, inputs
        self._theta = recipe.theta[None] if theta is None else theta
        (q, qdot), equations = np.split(starts, 2, 1), recipe.equations
        self.first = States(q, qdot, 0 * q, inputs[:, 0])
        with np.errstate(all="ignore"):
            states, means = [self._bound(_first_state)(starts.T, inputs[:, 0].T)], []
            field, exponents = self._bound(_rates), np.array(-LEAST_DECAY)
            decays = self._bound(_decays) if equations.speeds or equations.n_states else None
            for u in np.ascontiguousarray(inputs.transpose(1, 2, 0)):
                if decays:
                    exponents = np.fmin(windows.step * decays(states[-1], u), -LEAST_DECAY)
                after, mean = _exponential_step(field, u, states[-1], exponents, windows.step)
                states.append(after)
                means.append(mean)
        self.paths, self._means = (np.array(x).transpose(2, 0, 1) for x in (states, means))

    def _bound(self, quantity: Quantity) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """A function of columns of states and of inputs."""
        at = At(self.recipe, self.first, settling=abs(self.windows.step))
        if (Rollout, quantity) not in (equations := at.equations_of(self.recipe)).compiled:
            values = ca.cse(without_push(quantity(equations), equations))
            symbols = [equations.q, equations.qdot, equations.u, equations.theta]
            equations.compiled[Rollout, quantity] = Evaluator.of(symbols, values).program
        argument, run = equations.compiled[Rollout, quantity].bound(len(self.inputs))
        of_state, of_inputs, of_theta = np.split(
            argument, np.cumsum([2 * equations.n, equations.k])
        )
        of_theta[:] = self._theta.T

        def call(state: np.ndarray, u: np.ndarray) -> np.ndarray:
            of_state[: len(state)], of_inputs[:] = state, u
            return np.array(run())

        return call

    def _inputs_after(self, step: int) -> np.ndarray:
        return np.asarray(self.inputs[:, step - 1 : step + 1].mean(1))

    def readings(self, horizons: np.ndarray) -> np.ndarray:
        """(windows, horizons, ·): of the sensors in use, after so many steps."""
        if not self.recipe.equations.sensed:
            return self.paths[:, horizons, :0]
        with np.errstate(all="ignore"):
            read = self._bound(_readings)
            each = [read(self.paths[:, k].T, self._inputs_after(k).T) for k in horizons]
        return np.array(each).transpose(2, 0, 1)

    def jacobians(self, keys: Sequence[Key], horizons: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(windows, horizons · n, ·): those of q after so many steps, by the keys and by the start.

        They follow from the adjoint equations and the trapezoidal rule, which is always stable.
        """
        recipe, windows, n = self.recipe, self.windows, self.recipe.n
        count, steps, size = self._means.shape
        q, speeds = np.split(np.nan_to_num(self._means).reshape(-1, size), [n], 1)
        speeds = np.pad(speeds, [(0, 0), (0, 2 * n - size)])
        states = States(q, speeds, np.zeros(n), self.inputs.reshape(len(q), self.inputs.shape[2]))
        at = At(
            recipe,
            states,
            input_slopes=lambda key: windows.inputs(recipe, key).reshape(len(q), -1),
            settling=windows.step,
        )
        by_state = np.nan_to_num(at.by_states(_rates, "qv")[..., :size])
        implicit = inverses_near_identity(np.eye(size) - windows.step / 2 * by_state)
        implicit = implicit.reshape(count, steps, size, size)
        adjoint = np.zeros((count, len(horizons), n, size))
        flat = adjoint.reshape(count, -1, size)
        by_rates = np.empty((size, count, flat.shape[1], steps))
        for step in reversed(range(steps)):
            adjoint[:, horizons == step + 1, :, :n] = np.eye(n)
            carried = flat @ implicit[:, step]
            by_rates[..., step] = windows.step * carried.transpose(2, 0, 1)
            flat[:] = 2 * carried - flat
        first, by_keys = At(recipe, self.first), np.zeros((*flat.shape[:2], len(keys)))
        is_new = np.array([isinstance(x, Term) and x not in recipe.values for x in keys], bool)
        old, new = ([keys[k] for k in np.flatnonzero(x).tolist()] for x in (~is_new, is_new))
        by_keys[..., ~is_new] = flat @ first.by_parameters(_first_state, old)
        by_keys[..., ~is_new] += _summed(by_rates, at.nonzero_slopes(_rates, old), len(old))
        if new:  # a term that is not yet in the equations acts as a force from outside
            by_push = np.nan_to_num(at.by_states(_rates, "f")).reshape(count, steps, size, n)
            by_force = np.einsum("rwhs,wsrk->kwhs", by_rates, by_push)
            slopes = At(recipe, states).nonzero_slopes(imbalance, new)
            by_keys[..., is_new] = -_summed(by_force, slopes, len(new))
        return by_keys, flat @ first.by_states(_first_state, "qv")


def _summed(
    adjoints: np.ndarray, slopes: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]], keys: int
) -> np.ndarray:
    """Over the rows and the steps: `adjoints` (rows, windows, ·, steps) times sparse `slopes`."""
    _, count, size, steps = adjoints.shape
    total = np.zeros((count, size, keys))
    for rows, columns, values in slopes:
        for row in np.unique(rows):
            of_row = values.T[rows == row].reshape(-1, count, steps).transpose(1, 2, 0)
            total[..., columns[rows == row]] += adjoints[row] @ of_row
    return total


def _exponential_step(
    field: Callable[[np.ndarray, np.ndarray], np.ndarray],
    u: np.ndarray,
    state: np.ndarray,
    z: np.ndarray,
    step: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The next state and the step's mean one, by the fourth-order rule of Cox and Matthews.

    It is exact for a decay by exp(z), so it stays stable where a state settles within a step.
    """

    def rest(change: np.ndarray) -> np.ndarray:
        return np.asarray(step * field(state + change, u) - z * change)

    half, whole = np.expm1(z / 2) / z, np.expm1(z) / z
    second = (whole - 1) / z
    third = (second - 0.5) / z
    first_rest = step * field(state, u)
    second_rest = rest(early := half * first_rest)
    third_rest = rest(middle := half * second_rest)
    last_rest = rest((1 + z * half) * early + half * (2 * third_rest - first_rest))
    change = (whole - 3 * second + 4 * third) * first_rest + (4 * third - second) * last_rest
    change += (2 * second - 4 * third) * (second_rest + third_rest)
    return state + change, state + (2 * (early + middle) + change) / 6
