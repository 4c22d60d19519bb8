"""From the measurements so far to the states behind them, and on into the future."""

import math
import warnings
from dataclasses import dataclass
from numbers import Real
from typing import Any, Generic, TypeVar

import numpy as np

from nonholo.arrays import Array, like, namespace, to_numpy
from nonholo.data.quaternions import with_steady_sign
from nonholo.errors import InputError
from nonholo.estimation.estimate import Estimate
from nonholo.estimation.solver import PENALTY
from nonholo.evaluation.bands import Prediction
from nonholo.models.fitted import FittedModel
from nonholo.simulation.stepping import Stepping
from nonholo.simulation.trajectory import outcome

ArrayT = TypeVar("ArrayT")
MOST_KNOTS = 1_000_000
SUSPECT, MISFIT = 1.5, 20.0  # times the noise, of which the usual miss is 0.67
# How else a quaternion is often written, with what turns that into the model's.
QUATERNIONS = {
    "with w first. Move that column to the end": np.eye(4)[:, [1, 2, 3, 0]],
    "of the inverse rotation. Negate its x, y and z": np.diag([-1, -1, -1, 1]),
}


@dataclass(frozen=True)
class Forecast(Generic[ArrayT]):
    """A row for every time: estimates where there were measurements, and then the forecast.

    A measurement falls between `lower` and `upper` with the probability that was asked for.
    `status` and `left_data_at` are those of the forecast, as in a `Trajectory`.
    `q` has the measured coordinates and then the hidden ones, whose band is that of the true value.
    `states` has the first-order states, and `sensors` the readings.
    """

    t: ArrayT
    q: ArrayT
    qdot: ArrayT
    lower: ArrayT
    upper: ArrayT
    status: Any
    left_data_at: Any
    states: ArrayT
    sensors: ArrayT


def forecast(
    model: FittedModel,
    estimate: Estimate | None,
    t: np.ndarray,
    q: np.ndarray,
    u: Array,
    level: float,
    readings: np.ndarray | None = None,
) -> Forecast[Array]:
    """`q` and `readings` are (past, ..., ·), and `u` (time, ..., k). Results are of u's kind."""
    past, n, batch = len(q), q.shape[-1], q.shape[1:-1] or tuple(u.shape[1:-1])
    _check_inputs(to_numpy(u), len(t), batch)
    _check(len(t), q, model.coordinates[:n], "q")
    if readings is not None:
        _check(len(t), readings, model.layout.sensors, "sensors")
        readings = _for_each(readings, math.prod(batch))
    _check_time_unit(t, past, model, estimate)
    if not (isinstance(level, Real) and 0 < level < 1):
        raise InputError(f"level={level!r}: expected a probability between 0 and 1, such as 0.9.")
    q, u = (_for_each(x, math.prod(batch)) for x in (q, u))  # one past may serve many plans
    q = np.stack([_unwrapped(x, model) for x in q.swapaxes(0, 1)], 1)
    path = Prediction.of(model, estimate, t, q, u, Stepping(), "all", readings)
    if n and estimate and estimate.path_noise:
        _check_misfit(model, estimate, path, t[:past], q, to_numpy(u)[:past], readings)
    reach = like(path.half_width(level, estimate), u)
    count = model.layout.names.n_mechanical
    parts = [x[..., :count] for x in (path.q, path.qdot, path.q - reach, path.q + reach)]
    parts += [path.qdot[..., count:], path.readings]
    *arrays, states, read = (x.reshape(len(t), *batch, x.shape[-1]) for x in parts)
    left = np.r_[t, np.nan][np.searchsorted(t, path.left_data_at.reshape(batch))]
    status, left_data_at = outcome(path.status.reshape(batch), left)
    return Forecast(
        like(t, u), arrays[0], arrays[1], arrays[2], arrays[3], status, left_data_at, states, read
    )


def _for_each(values: Array, count: int) -> Array:
    """(time, count, ·)"""
    rows, *batch, width = values.shape
    return namespace(values).broadcast_to(
        values.reshape(rows, math.prod(batch), width), (rows, count, width)
    )


def _check_inputs(u: np.ndarray, rows: int, batch: tuple[int, ...]) -> None:
    if not (finite := np.isfinite(u).all(tuple(range(1, u.ndim)))).all():
        raise InputError(
            f"u is not finite in row {finite.argmin()}: expected numbers. Hold the last one."
        )
    if len(u) != rows or u.shape[1:-1] not in ((), batch):
        raise InputError(
            f"u has shape {u.shape}: expected finite numbers shaped {(rows, *batch, u.shape[-1])}, "
            "with a row for every time, past and future."
        )


def _check(rows: int, q: np.ndarray, names: tuple[str, ...], label: str) -> None:
    if not 2 <= len(q) <= rows:
        raise InputError(
            f"{label} has {len(q)} rows and t has {rows}: expected measurements at the first two "
            "or more of the times, with time as the first axis. To start from a known state, use "
            "simulate."
        )
    if not names:
        return
    if not q.size:
        raise InputError(f"{label} has shape {q.shape}: expected one or more sets of measurements.")
    seen = np.isfinite(q).sum(0).reshape(-1, len(names)).min(0)
    if seen.min() < 2:
        raise InputError(
            f"{label} has {seen.min()} finite values of {names[seen.argmin()]}: expected two or "
            "more. Give a longer past, with time as the first axis."
        )


def _check_time_unit(
    t: np.ndarray, past: int, model: FittedModel, estimate: Estimate | None
) -> None:
    """Times in another unit would ask for more knots and steps than any memory holds."""
    frequency = model.scales.frequency
    spacing = estimate.path_noise.spacing if estimate and estimate.path_noise else 0.1 / frequency
    step = float(np.median(np.diff(t[:past])))
    if step * frequency > 2 * math.pi or np.ptp(t) > MOST_KNOTS * spacing:
        raise InputError(
            f"t spans {np.ptp(t):.3g} in steps of {step:.3g}, but this model's motion changes "
            f"within about {1 / frequency:.2g} s: expected seconds, with several measurements in "
            f"that time and a span of at most {MOST_KNOTS * spacing:.3g}. Convert t to seconds."
        )


def _check_misfit(
    model: FittedModel,
    estimate: Estimate,
    path: Prediction,
    t: np.ndarray,
    q: np.ndarray,
    u: np.ndarray,
    readings: np.ndarray | None,
) -> None:
    """A past that disagrees with the dynamics is refused if they suit another reading of it."""
    noise, places = np.array(estimate.noise), list(model.layout.quaternion)

    def misfit(path: Prediction, q: np.ndarray) -> np.ndarray:
        misses = to_numpy(path.q)[: len(q), :, : q.shape[-1]] - q
        return np.asarray(np.nanmedian(np.abs(misses), (0, 1)) / noise)

    ratios = misfit(path, q)
    if ratios.max() > SUSPECT and places and max(places) < q.shape[-1]:
        rivals = {}
        for remedy, conversion in QUATERNIONS.items():
            other = q.copy()
            other[..., places] = q[..., places] @ conversion
            rival = Prediction.of(model, estimate, t, other, u, Stepping(), "none", readings)
            rivals[remedy] = misfit(rival, other).max()
        # In a few rows, chance alone may halve a miss. This is the factor that gains the penalty.
        clearly = max(2.0, math.exp(PENALTY / 2 / len(t)))
        if clearly * rivals[best := min(rivals, key=rivals.__getitem__)] < ratios.max():
            expected = ", ".join(model.coordinates[k] for k in places)
            raise InputError(
                f"The model misses q by {ratios.max():.3g} times its noise: expected the body's "
                f"orientation as {expected}. It fits far better as a quaternion {best}."
            )
    if ratios[index := ratios.argmax()] > MISFIT:
        warnings.warn(
            f"The model misses the measurements of {model.coordinates[index]} by "
            f"{ratios[index] * noise[index]:.2g}: expected about its noise, {noise[index]:.2g}. "
            "Check that q is in the order of model.coordinates, with angles in radians and "
            "lengths as in the recording, and likewise u.",
            stacklevel=2,
        )


def _unwrapped(q: np.ndarray, model: FittedModel) -> np.ndarray:
    """The last measurement keeps its turn, so that the forecast carries on from it."""
    q = np.where(np.isfinite(q), q, np.nan)
    for column, is_angle in zip(q.T, model.layout.is_angle, strict=False):
        seen = np.isfinite(column)
        if is_angle:
            column[seen] = np.unwrap(column[seen][::-1])[::-1]
    if (places := list(model.layout.quaternion)) and max(places) < q.shape[1]:
        q[:, places] = with_steady_sign(q[:, places])
    return q
