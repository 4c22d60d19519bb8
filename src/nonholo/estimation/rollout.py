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
from nonholo.equations.symbols import SX
from nonholo.estimation.linear_algebra import inverses
from nonholo.estimation.quantities import At, States, imbalance, without_push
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


class Rollout:
    """From the `starts` (windows, 2n), under `inputs` (windows, steps, k).

    `paths` (windows, steps + 1, ·) has q and the speeds, at the start and after each step.
    """

    def __init__(
        self, recipe: Recipe, windows: Windows, starts: np.ndarray, inputs: np.ndarray
    ) -> None:
        self.recipe, self.windows, self.inputs = recipe, windows, inputs
        q, qdot = np.split(starts, 2, 1)
        self.first = States(q, qdot, 0 * q, inputs[:, 0])
        with np.errstate(all="ignore"):
            states, means = [At(recipe, self.first).value(_first_state).T], []
            field, decay = (self._bound(len(states[0]), x) for x in (False, True))
            for u in inputs.transpose(1, 2, 0):
                exponents = np.fmin(windows.step * decay(states[-1], u), -LEAST_DECAY)
                after, mean = _exponential_step(field, u, states[-1], exponents, windows.step)
                states.append(after)
                means.append(mean)
        self.paths, self._means = (np.array(x).transpose(2, 0, 1) for x in (states, means))

    def _bound(self, size: int, decay: bool) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """The rates, or with `decay` the slope of each by its own state, for columns of states."""
        equations = At(self.recipe, self.first, settling=self.windows.step).equations_of(
            self.recipe
        )
        if (Rollout, decay) not in equations.compiled:
            state, rates = ca.vertcat(equations.q, equations.qdot)[:size], _rates(equations)
            if decay:  # only generalised speeds settle within a step
                rates = ca.diag(ca.jacobian(rates, state)) if equations.speeds else 0 * rates
            rates = ca.cse(without_push(rates, equations))
            evaluator = Evaluator.of([state, equations.u, equations.theta], rates)
            equations.compiled[Rollout, decay] = evaluator.program
        argument, run = equations.compiled[Rollout, decay].bound(len(self.windows))
        of_state, of_inputs, of_theta = np.split(argument, [size, size + equations.k])
        of_theta[:] = self.recipe.theta[:, None]

        def call(state: np.ndarray, u: np.ndarray) -> np.ndarray:
            of_state[:], of_inputs[:] = state, u
            return np.array(run())

        return call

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
        by_state = at.by_states(_rates, "qv")[..., :size].reshape(count, steps, size, size)
        implicit = inverses(np.eye(size) - windows.step / 2 * np.nan_to_num(by_state))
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
            of_row = values[:, rows == row].reshape(count, steps, -1)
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
