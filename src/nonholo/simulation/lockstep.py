"""The steps of `dop853` for many starts at once. Each still has its member time and step size.

It finishes only the starts that give no trouble. `Integrator` follows the others alone, and says
what became of them.
"""

import numpy as np

from nonholo.equations.instructions import Program
from nonholo.simulation.dop853 import (
    SHAPES,
    CompiledIntegrator,
    compiled_step,
    divergence_bound,
    first_step,
    step_factor,
)
from nonholo.simulation.stepping import PROGRESS_WINDOW, StepBudget

FEWEST = 32  # starts, below which NumPy's cost for each call outweighs its speed
MOST = 2000  # starts whose numbers still fit the processor's cache


def follow_together(
    alone: CompiledIntegrator, starts: np.ndarray, tables: np.ndarray, states: np.ndarray
) -> np.ndarray:
    """Fills in the `states` (start, time, ·), and says which starts it finished."""
    if len(starts) < 3 * FEWEST or len(alone.t) < 2:
        return np.zeros(len(starts), bool)
    if not (step := compiled_step(alone.field, alone.rates, dense=True)).function.is_a(
        "SXFunction"
    ):
        return np.zeros(len(starts), bool)
    edges = np.linspace(0, len(starts), 2 + len(starts) // MOST).astype(int)
    with np.errstate(all="ignore"):
        groups = map(slice, edges[:-1], edges[1:])
        return np.concatenate(
            [_group(alone, step.program, starts[x], tables[x], states[x]) for x in groups]
        )


def _group(
    alone: CompiledIntegrator,
    step: Program,
    starts: np.ndarray,
    tables: np.ndarray,
    out: np.ndarray,
) -> np.ndarray:
    t = alone.t
    stops = alone.stops
    tolerance = float(alone.stepping.tolerance)
    size = starts.shape[1]
    budget = StepBudget(t[0], t[-1], alone.stepping.max_steps, len(stops))
    bounds, rates = divergence_bound(starts, alone.scale), alone.first_rates(starts, tables)
    out[:, 0], finished, members = starts, np.zeros(len(starts), bool), np.arange(len(starts))
    h = np.minimum(first_step(rates, alone.scale, tolerance), t[-1] - t[0])
    time, known, going = np.full(len(h), t[0]), np.c_[starts, rates].T, np.ones(len(h), bool)
    window_start, width = time, 0
    while going.sum() >= FEWEST and budget.steps < budget.max_steps:
        if not width or going.mean() < 0.8:  # those that ended are carried along until then
            members, time, h, known, window_start, going = (
                x[..., going] for x in (members, time, h, known, window_start, going)
            )
            z, run = step.bound(width := len(members))
            z[2 + 2 * size : 2 + 3 * size] = alone.scale[:, None]
            z[2 + 3 * size : 2 + 4 * size] = starts[members].T
        ahead = np.searchsorted(stops[:-1], time, "right")
        lands = time + 1.01 * h >= stops[ahead]
        z[0], z[1], z[2 : 2 + 2 * size] = time, np.where(lands, stops[ahead] - time, h), known
        z[2 + 4 * size :] = tables[members, ahead].reshape(width, -1).T
        result, end = run(), np.where(lands, stops[ahead], time + h)
        taken = going & (result[0] <= tolerance**2)
        _interpolate(t, time, np.where(taken, end, time), known, result[1:], members, out)
        known, time = np.where(taken, result[1 : 1 + 2 * size], known), np.where(taken, end, time)
        factor = step_factor(result[0] / tolerance**2, np.fmin, np.fmax)
        # A step that was cut short to land on a stop says nothing against a longer one.
        h = np.maximum(z[1] * factor, h * (lands & (factor >= 1)))
        going &= np.abs(known[:size].T / alone.scale).max(1) <= bounds[members]
        finished[members[going & (time == t[-1])]] = True
        going &= (time < t[-1]) & (time + h > time)
        budget.steps += 1
        if budget.steps % PROGRESS_WINDOW == 0:
            going, window_start = going & (time - window_start >= budget.least_advance), time
    return finished


def _interpolate(
    t: np.ndarray,
    begins: np.ndarray,
    ends: np.ndarray,
    known: np.ndarray,
    result: np.ndarray,
    members: np.ndarray,
    out: np.ndarray,
) -> None:
    """Each member's polynomial, at the times within its step."""
    first, last = np.searchsorted(t, [begins, ends], "right")
    parts = np.r_[known, result].reshape(8, -1, len(members))
    parts[2] -= parts[0]
    parts[1:4:2] *= ends - begins
    by_power = np.tensordot(SHAPES, parts, 1)
    member = np.repeat(np.arange(len(members)), last - first)
    asked = np.arange(len(member)) + (last - np.cumsum(last - first))[member]
    share = (t[asked] - begins[member]) / (ends - begins)[member]
    values = by_power[-1].take(member, 1)
    for coefficients in by_power[-2::-1]:
        values *= share
        values += coefficients.take(member, 1)
    out[members[member], asked] = values.T
