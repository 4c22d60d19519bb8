"""Forecasts from raw measurements, with bands in which the next ones will fall."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor

from nonholo.data.lagging import felt
from nonholo.data.mending import marked
from nonholo.data.recording import Episode
from nonholo.estimation.estimate import LEVELS, Estimate
from nonholo.estimation.fit import States
from nonholo.estimation.propagation import Propagation, interpolated
from nonholo.estimation.tracking import tracked
from nonholo.evaluation.following import as_tracked
from nonholo.mechanics.actuators import of_signal
from nonholo.mechanics.inputs import Drive, signal
from nonholo.mechanics.integration import Solver
from nonholo.mechanics.simulation import simulate
from nonholo.models.fitted import FittedModel

MOST_STEPS = 20_000  # of the errors' propagation


@dataclass(frozen=True)
class Prediction:
    """Arrays (time, batch, n), `ahead` seconds after the last measurement.

    `deviation` is a measurement's under the noise model, and the rest is as in a `Trajectory`.
    """

    ahead: np.ndarray
    q: Tensor
    qdot: Tensor
    deviation: np.ndarray
    status: np.ndarray
    left_data_at: np.ndarray

    @classmethod
    def of(
        cls,
        model: FittedModel,
        estimate: Estimate | None,
        t: Tensor,
        q: np.ndarray,
        u: Tensor,
        solver: Solver,
    ) -> Self:
        """`q` is (past, batch, n), with unwrapped angles, and `u` is (time, batch, k)."""
        past, times, inputs = len(q), t.detach().cpu().numpy(), u.detach().cpu().numpy()
        since, own = times[:past] - times[0], as_tracked(model)
        episodes = [
            marked(Episode(since, q[:, k], u=inputs[:past, k] if model.inputs else None))
            for k in range(q.shape[1])
        ]
        fit = tracked(episodes, own, estimate)
        states = fit.states_at([since] * len(episodes))
        so_far = [t.new_tensor(x).unflatten(0, (-1, past)).movedim(1, 0) for x in states[:2]]
        now, future = [x[-1] for x in so_far], times[past - 1 :]
        step = max(fit.measured.spacing / 2, np.ptp(future) / MOST_STEPS)
        fine, asked, grid = _subdivided(future, step)
        if model.responses:
            drive: Drive | None = of_signal(model, times, u, held=False).drive(True, future[0])
            driven = felt(times, inputs, fine[grid], model.responses)
        else:
            drive = signal(t[past - 1 :], u[past - 1 :]) if model.inputs else None
            driven = interpolated(fine[grid], future, inputs[past - 1 :])
        motion = model.motion_of(*now).detach()
        path = simulate(model, t.new_tensor(fine), now[0], motion, solver, True, drive)
        along = [x.detach().cpu().numpy()[grid] for x in (path.q, path.qdot)]
        lost = ~np.isfinite(along[0] + along[1]).all(-1, keepdims=True)
        along = [np.where(lost, x[-1].cpu().numpy(), y) for x, y in zip(so_far, along, strict=True)]
        errors = Propagation(fit, own, estimate, since)
        with np.errstate(over="ignore", invalid="ignore"):
            try:
                variance = errors.future(
                    fine[grid], States(along[0], along[1], 0 * along[1], driven)
                )
            except np.linalg.LinAlgError:  # the model is singular on the way
                variance = np.full(along[0].shape, np.inf)
            variance = np.r_[errors.past(), interpolated(future[1:], fine[grid], variance)]
        deviation = np.sqrt(np.nan_to_num(variance, nan=np.inf, posinf=np.inf) + fit.noise**2)
        whole = [
            torch.cat([x[:-1], y[asked]]) for x, y in zip(so_far, (path.q, path.qdot), strict=True)
        ]
        return cls(times - future[0], whole[0], whole[1], deviation, path.status, path.left_data_at)

    def half_width(self, level: float, estimate: Estimate | None) -> np.ndarray:
        normal = ndtri((1 + level) / 2)
        if estimate is None or (own := estimate.calibration) is None:
            return np.asarray(normal * self.deviation)
        normals = np.r_[0, ndtri((1 + np.array(LEVELS)) / 2)]
        beyond = max(1, normal / normals[-1]) ** 2  # real errors have exponential tails
        quantiles = [np.interp(normal, normals, [0, *row]) * beyond for row in own.quantiles]
        # A lasting error of the model outgrows the white one that the noise model has.
        later = np.sqrt((self.ahead / own.horizons[-1]).clip(1))
        factor = np.interp(self.ahead, own.horizons, quantiles) * later
        return np.asarray(factor[:, None, None] * self.deviation)


def _subdivided(t: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Times at most `step` apart, the places of `t` in them, and places about `step` apart."""
    asked = np.r_[0, np.ceil(np.diff(t) / step - 1e-6).clip(1).cumsum()].astype(int)
    fine = np.interp(np.arange(asked[-1] + 1), asked, t)
    grid = np.searchsorted(fine, np.arange(t[0], t[-1], step))
    return fine, asked, np.unique(np.r_[grid.clip(0, asked[-1]), asked[-1]])
