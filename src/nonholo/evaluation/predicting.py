"""A forecast at any times, for every family. A vehicle's comes from the rollout that fitted it."""

import numpy as np
from scipy.interpolate import CubicHermiteSpline
from torch import Tensor

from nonholo.data.mending import marked
from nonholo.data.recording import Episode
from nonholo.data.windows import STEP, Windows
from nonholo.estimation.estimate import Estimate
from nonholo.estimation.propagation import interpolated
from nonholo.estimation.rollouts import Rollout
from nonholo.estimation.vehicle_estimate import activity
from nonholo.evaluation.bands import Prediction
from nonholo.mechanics.integration import Solver
from nonholo.models.fitted import FittedModel
from nonholo.models.vehicle import VehicleModel

JUMP = 4.0  # times the fastest recorded motion


def predicted(
    model: FittedModel,
    estimate: Estimate | None,
    t: Tensor,
    q: np.ndarray,
    u: Tensor,
    solver: Solver,
) -> Prediction:
    """`q` is (past, batch, n), with unwrapped angles, and `u` is (time, batch, k)."""
    if not isinstance(model, VehicleModel):
        return Prediction.of(model, estimate, t, q, u, solver)
    assert estimate is not None and estimate.vehicle is not None
    times, commands, vehicle = t.detach().cpu().numpy(), u.detach().cpu().numpy(), model.vehicle
    ahead, n = times - times[len(q) - 1], vehicle.n
    past, steps = (max(1, int(np.ceil(x / STEP - 1e-6))) for x in (-ahead[0], ahead[-1]))
    q = _without_jumps(q, ahead[: len(q)], model, estimate)
    unseen, parts = np.full((len(times) - len(q), n), np.nan), []
    for member in range(q.shape[1]):
        own = marked(Episode(ahead[: len(q)], q[:, member])).q
        episode = Episode(ahead, np.r_[own, unseen], u=commands[:, member])
        parts.append(Windows.at(episode, np.array([-past * STEP]), past, steps))
    rollout = Rollout(vehicle, Windows.joined(parts))
    states, grid = rollout.states.swapaxes(0, 1), STEP * np.arange(-past, steps + 1)
    with np.errstate(all="ignore"):
        rates = np.array(vehicle.velocity_of(np, states[:n], states[n : n + 2]))
        lost = ~(np.isfinite(states).all(0) & np.isfinite(rates).all(0))
        positions, rates = (np.moveaxis(np.where(lost, 0, x), 0, -1) for x in (states[:n], rates))
        gone = interpolated(ahead, grid, lost * 1.0)[..., None] > 0
        path = [
            t.new_tensor(np.where(gone, np.nan, x))
            for x in (
                CubicHermiteSpline(grid, positions, rates)(ahead),
                interpolated(ahead, grid, rates),
            )
        ]
        usual, noise = np.array(estimate.vehicle.misses), np.array(estimate.noise)
        stale = -np.where(np.isfinite(q), ahead[: len(q), None, None], -np.inf).max(0).min(1)
        horizons, known = ahead[:, None] + stale, STEP * np.arange(1, len(usual) + 1)
        later = (horizons / known[-1]).clip(1)[..., None]
        usual = interpolated(horizons.ravel(), known, usual).reshape(*horizons.shape, n) * later
        moved = interpolated(ahead, grid[past + 1 :], activity(rollout))
        # A short past leaves the starting velocity open, by as much as a straight line's slope.
        start = noise * np.sqrt(12 / len(q)) / -ahead[0] * ahead.clip(0, 1)[:, None]
        deviation = np.hypot(np.maximum(usual * moved[..., None], noise), start[:, None])
    outside = (model.outside_data(*path).cpu().numpy()) & (ahead >= 0)[:, None]
    left = np.where(outside.any(0), times[outside.argmax(0)], np.nan)
    status = np.where(lost.any(0), "diverged", "ok")
    return Prediction(ahead, path[0], path[1], np.nan_to_num(deviation, nan=np.inf), status, left)


def _without_jumps(
    q: np.ndarray, t: np.ndarray, model: VehicleModel, estimate: Estimate
) -> np.ndarray:
    """NaN for a value that the vehicle could reach from neither neighbour. It may be the last."""
    kept, (speed, turn) = q.copy(), np.abs(np.array(model.layout.vehicle_range)).max(0)
    fastest = np.maximum(model.scaling.velocity.cpu().numpy(), turn)
    fastest[[*model.vehicle.pose[:2]]] = speed
    for member, index in np.ndindex(*q.shape[1:]):
        rows = np.flatnonzero(np.isfinite(q[:, member, index]))
        reach = JUMP * (fastest[index] * np.diff(t[rows]) + 2 * estimate.noise[index])
        jumps = np.r_[True, np.abs(np.diff(q[rows, member, index])) > reach, True]
        if (~(strays := jumps[1:] & jumps[:-1])).sum() > 1:
            kept[rows[strays], member, index] = np.nan
    return kept
