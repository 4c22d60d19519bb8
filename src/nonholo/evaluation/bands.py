"""Forecasts from raw measurements, with bands in which the next ones will fall."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from scipy.special import ndtri

from nonholo.arrays import Array, like, namespace, to_numpy
from nonholo.data.recording import Episode
from nonholo.equations.expressions import Key
from nonholo.equations.inputs import Signal, actuator_signal
from nonholo.estimation.estimate import LEVELS, Estimate
from nonholo.estimation.outliers import without_strays
from nonholo.estimation.propagation import Propagation, interpolated
from nonholo.estimation.quantities import States
from nonholo.estimation.tracking import tracked
from nonholo.models.fitted import FittedModel
from nonholo.simulation.simulation import simulate
from nonholo.simulation.stepping import Stepping

NUDGE = 1e-6
MOST_STEPS = 20_000  # of the errors' propagation


@dataclass(frozen=True)
class Prediction:
    """Arrays (time, batch, n), `ahead` seconds after the last measurement.

    `deviation` is a measurement's under the noise model, and the rest is as in a `Trajectory`.
    """

    ahead: np.ndarray
    q: Array
    qdot: Array
    deviation: np.ndarray
    status: np.ndarray
    left_data_at: np.ndarray
    readings: Array  # of the sensors
    rate_deviation: np.ndarray  # of `qdot`

    @classmethod
    def of(
        cls,
        model: FittedModel,
        estimate: Estimate | None,
        t: np.ndarray,
        q: np.ndarray,
        u: Array,
        stepping: Stepping,
        banded: Literal["all", "future", "none"] = "all",
        readings: np.ndarray | None = None,
    ) -> Self:
        """`q` is (past, batch, ·), with unwrapped angles, and `u` is (time, batch, k).

        `q` has the measured coordinates or none, and `readings` has the same rows.

        Where `u` is a tensor, so is the path, and it can be differentiated by u. It is
        quicker if the deviation is right only for the rows that are `banded`.
        """
        (past, batch, _), n, inputs = q.shape, len(model.coordinates), to_numpy(u)
        since, future = t[:past] - t[0], t[past - 1 :]
        episodes = [
            Episode(
                since,
                q[:, k],
                u=inputs[:past, k] if model.inputs else None,
                readings=None if readings is None else readings[:, k],
            )
            for k in range(batch)
        ]
        fit = tracked([*map(without_strays, episodes)], model, estimate)
        so_far = [
            x.reshape(batch, past, n).swapaxes(0, 1) for x in fit.states_at([since] * batch)[:2]
        ]
        step = max(fit.measured.spacing / 2, np.ptp(future) / MOST_STEPS)
        fine, asked, grid = _subdivided(future, step)
        drive = (
            actuator_signal(model.responses, t, u, future[0])
            if model.responses
            else Signal.sampled(future, u[past - 1 :])
        )
        if stepping.method == "rk4" and model.longest_step < step:
            stepping = replace(stepping, step=model.longest_step)
        start = so_far[0][-1], model.call(model.motion_of, so_far[0][-1], so_far[1][-1])
        path = simulate(model, fine, like(start[0], u), like(start[1], u), stepping, True, drive)
        along = [to_numpy(x)[grid] for x in (path.q, path.qdot)]
        lost = ~np.isfinite(along[0] + along[1]).all(-1, keepdims=True)
        along = [np.where(lost, x[-1], y) for x, y in zip(so_far, along, strict=True)]
        driven, variance = to_numpy(drive.at(fine[grid])), np.zeros((len(t), batch, 2 * n))

        def input_slopes(key: Key) -> np.ndarray:
            recipe = fit.recipe
            nudged = recipe.with_values({key: recipe.values[key] + NUDGE}).responses
            return (
                np.asarray(actuator_signal(nudged, t, inputs, future[0]).at(fine[grid]) - driven)
                / NUDGE
            )

        if banded != "none":
            errors = Propagation(fit, model, estimate, since)
            states = States(along[0], along[1], 0 * along[1], driven)
            with np.errstate(all="ignore"):
                ahead = errors.future(fine[grid], states, input_slopes)
                variance[past:] = interpolated(future[1:], fine[grid], ahead)
                variance[:past] = errors.past() if banded == "all" else ahead[0]
        noise = np.array(estimate.noise) if estimate and estimate.path_noise else fit.noise
        variance = np.nan_to_num(variance, nan=np.inf, posinf=np.inf).clip(0)
        deviation = np.sqrt(variance + np.pad(noise, (0, 2 * n - len(noise))) ** 2)
        whole = [
            namespace(u).concatenate([like(x[:-1], u), y[asked]])
            for x, y in zip(so_far, (path.q, path.qdot), strict=True)
        ]
        acting = actuator_signal(model.responses, t, u, t[0]).at(t) if model.responses else u
        read, ahead = model.readings(whole[0], whole[1], acting), t - future[0]
        ending = path.status, path.left_data_at
        return cls(ahead, whole[0], whole[1], deviation[..., :n], *ending, read, deviation[..., n:])

    def half_width(self, level: float, estimate: Estimate | None) -> np.ndarray:
        normal = ndtri((1 + level) / 2)
        if estimate is None or (calibration := estimate.calibration) is None:
            return np.asarray(normal * self.deviation)
        normals = np.r_[0, ndtri((1 + np.array(LEVELS)) / 2)]
        beyond = max(1, normal / normals[-1]) ** 2  # real errors have exponential tails
        quantiles = [
            np.interp(normal, normals, [0, *row]) * beyond for row in calibration.quantiles
        ]
        # A lasting error of the model outgrows the white one that the noise model has.
        later = np.sqrt((self.ahead / calibration.horizons[-1]).clip(1))
        factor = np.interp(self.ahead, calibration.horizons, quantiles) * later
        return np.asarray(factor[:, None, None] * self.deviation)


def _subdivided(t: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Times at most `step` apart, the places of `t` in them, and places about `step` apart."""
    asked = np.r_[0, np.ceil(np.diff(t) / step - 1e-6).clip(1).cumsum()].astype(int)
    fine = np.interp(np.arange(asked[-1] + 1), asked, t)
    grid = np.searchsorted(fine, np.arange(t[0], t[-1], step))
    return fine, asked, np.unique(np.r_[grid.clip(0, asked[-1]), asked[-1]])
