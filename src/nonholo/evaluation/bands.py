"""Forecasts from raw measurements, with bands in which the next ones will fall."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor

from nonholo.data.mending import marked
from nonholo.data.preparing import Piece
from nonholo.data.recording import Episode
from nonholo.data.samples import thinned
from nonholo.estimation.estimate import Calibration, Estimate
from nonholo.estimation.fit import States
from nonholo.estimation.propagation import Propagation, interpolated
from nonholo.estimation.tracking import tracked
from nonholo.evaluation.following import as_tracked
from nonholo.evaluation.forecasts import POINTS, SECONDS, resampled
from nonholo.mechanics.inputs import signal
from nonholo.mechanics.integration import Solver
from nonholo.mechanics.simulation import Trajectory, simulate
from nonholo.models.fitted import FittedModel

MOST_STEPS = 20_000  # of the errors' propagation
WINDOWS, HORIZONS, POOLED = 64, 24, 4
LEVELS = np.array([0.5, 0.8, 0.9, 0.95])


@dataclass(frozen=True)
class Prediction:
    """Arrays (time, batch, n), `ahead` seconds after the last measurement.

    `deviation` is a measurement's under the noise model, and `path` the simulated part.
    """

    ahead: np.ndarray
    q: Tensor
    qdot: Tensor
    deviation: np.ndarray
    path: Trajectory[Tensor]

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
        drive = signal(t[past - 1 :], u[past - 1 :]) if model.inputs else None
        motion = model.motion_of(*now).detach()
        path = simulate(model, t.new_tensor(fine), now[0], motion, solver, True, drive)
        along = [x.detach().cpu().numpy()[grid] for x in (path.q, path.qdot)]
        lost = ~np.isfinite(along[0] + along[1]).all(-1, keepdims=True)
        along = [np.where(lost, x[-1].cpu().numpy(), y) for x, y in zip(so_far, along, strict=True)]
        driven = interpolated(fine[grid], future, inputs[past - 1 :])
        errors = Propagation(fit, own, estimate, since)
        with np.errstate(over="ignore", invalid="ignore"):
            try:
                variance = errors.future(fine[grid], States(along[0], along[1], along[1], driven))
            except np.linalg.LinAlgError:  # the model is singular on the way
                variance = np.full(along[0].shape, np.inf)
            variance = np.r_[errors.past(), interpolated(future[1:], fine[grid], variance)]
        deviation = np.sqrt(np.nan_to_num(variance, nan=np.inf, posinf=np.inf) + fit.noise**2)
        whole = [
            torch.cat([x[:-1], y[asked]]) for x, y in zip(so_far, (path.q, path.qdot), strict=True)
        ]
        return cls(times - future[0], whole[0], whole[1], deviation, path)

    def half_width(self, level: float, estimate: Estimate | None) -> np.ndarray:
        normal = ndtri((1 + level) / 2)
        if estimate is None or (own := estimate.calibration) is None:
            return np.asarray(normal * self.deviation)
        normals = np.r_[0, ndtri((1 + LEVELS) / 2)]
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


@dataclass(frozen=True)
class Trials:
    """Forecasts of recorded motion, each from the first fifth of a window."""

    prediction: Prediction
    measured: np.ndarray
    pieces: list[Piece]  # of each window

    @classmethod
    @torch.no_grad()
    def of(
        cls, model: FittedModel, estimate: Estimate | None, pieces: Sequence[Piece]
    ) -> Self | None:
        """None where no piece is long enough."""
        if not (pieces := [x for x in pieces if len(x) >= 2 * HORIZONS]):
            return None
        step = float(torch.cat([x.t.diff() for x in pieces]).median())
        usual = float(np.quantile([float(x.t[-1] - x.t[0]) for x in pieces], 0.75))
        rows = int(min(2.5 * max(SECONDS / step, POINTS / 2), 0.7 * usual / step))
        t, past = step * torch.arange(rows, dtype=torch.float64), max(5, rows // 5)
        starts = [
            (x, start)
            for x in pieces
            for start in x.t[x.t + t[-1] <= x.t[-1]][:: max(1, rows // 12)]
        ]
        if not starts or rows < HORIZONS:
            return None
        starts = thinned(starts, WINDOWS)
        measured = torch.stack([resampled(x, x.measured, at + t) for x, at in starts], 1).numpy()
        u = torch.stack([resampled(x, x.samples.u, at + t) for x, at in starts], 1)
        solver = Solver(tolerance=1e-6)
        return cls(
            Prediction.of(model, estimate, t, measured[:past], u, solver),
            measured,
            [x for x, _ in starts],
        )

    @property
    def misses(self) -> np.ndarray:
        return np.asarray(self.measured - self.prediction.q.numpy())

    def calibration(self, held_out: Sequence[Piece]) -> Calibration:
        """For groups of neighbouring horizons: the wider of all trials and of those `held_out`.

        Those are the fairer test, but may be too few to have every kind of motion.
        """
        ahead = self.prediction.ahead
        ratios = np.nan_to_num(np.abs(self.misses) / self.prediction.deviation, nan=1e9)[ahead > 0]
        edges = np.unique(
            (np.linspace(0, 1, HORIZONS // POOLED + 1) ** 2 * len(ratios)).astype(int)
        )
        horizons = [float(x.mean()) for x in np.split(ahead[ahead > 0], edges[1:-1])]
        fair = np.array([any(x is y for y in held_out) for x in self.pieces])
        quantiles = [
            np.maximum(
                np.quantile(x, LEVELS), np.quantile(x[:, fair | ~fair.any()], LEVELS)
            ).tolist()
            for x in np.split(ratios, edges[1:-1])
        ]
        return Calibration(horizons, quantiles)
