"""From the measurements so far to the states behind them, and on into the future."""

import math
import warnings
from dataclasses import dataclass
from numbers import Real
from typing import Any, Generic, TypeVar

import numpy as np
from torch import Tensor

from nonholo.errors import InputError
from nonholo.estimation.estimate import Estimate
from nonholo.evaluation.predicting import predicted
from nonholo.mechanics.integration import Solver
from nonholo.models.fitted import FittedModel

ArrayT = TypeVar("ArrayT")
MOST_KNOTS = 1_000_000
MISFIT = 20.0  # times the noise


@dataclass(frozen=True)
class Forecast(Generic[ArrayT]):
    """A row for every time: estimates where there were measurements, and then the forecast.

    A measurement falls between `lower` and `upper` with the probability that was asked for.
    `status` and `left_data_at` are those of the forecast, as in a `Trajectory`.
    """

    t: ArrayT
    q: ArrayT
    qdot: ArrayT
    lower: ArrayT
    upper: ArrayT
    status: Any
    left_data_at: Any


def forecast(
    model: FittedModel, estimate: Estimate | None, t: Tensor, q: Tensor, u: Tensor, level: float
) -> Forecast[Tensor]:
    """`q` is (past, ..., n), and `u` (time, ..., k)."""
    past, batch = len(q), q.shape[1:-1]
    times, measured = t[:past].detach().cpu().numpy(), q.detach().cpu().numpy()
    _check(times, len(t), measured, model.coordinates)
    _check_time_unit(t.detach().cpu().numpy(), past, model, estimate)
    if not (isinstance(level, Real) and 0 < level < 1):
        raise InputError(f"level={level!r}: expected a probability between 0 and 1, such as 0.9.")
    count, n = math.prod(batch), q.shape[-1]
    measured = np.stack(
        [_unwrapped(x, model) for x in measured.reshape(past, count, n).swapaxes(0, 1)], 1
    )
    u = u.expand(len(t), *batch, -1).reshape(len(t), count, len(model.inputs))
    own = predicted(model, estimate, t, measured, u, Solver())
    _warn_of_misfit(
        (own.q[:past].detach().cpu().numpy() - measured).reshape(-1, n), estimate, model.coordinates
    )
    reach = t.new_tensor(own.half_width(level, estimate))
    arrays = [x.reshape(len(t), *batch, n) for x in (own.q, own.qdot, own.q - reach, own.q + reach)]
    times = t.detach().cpu().numpy()
    status, left = own.status.reshape(batch), own.left_data_at.reshape(batch)
    left = np.r_[times, np.nan][np.searchsorted(times, left)]
    if not batch:
        status, left = status.item(), None if np.isnan(left) else float(left)
    return Forecast(t, arrays[0], arrays[1], arrays[2], arrays[3], status, left)


def _check(times: np.ndarray, rows: int, q: np.ndarray, names: tuple[str, ...]) -> None:
    if not 2 <= len(q) <= rows:
        raise InputError(
            f"q has {len(q)} rows and t has {rows}: expected measurements at the first two or more "
            "of the times, with time as the first axis. To start from a known state, use simulate."
        )
    if not q.size:
        raise InputError(f"q has shape {q.shape}: expected one or more sets of measurements.")
    seen = np.isfinite(q).sum(0).reshape(-1, len(names)).min(0)
    if seen.min() < 2:
        raise InputError(
            f"q has {seen.min()} finite values of {names[seen.argmin()]}: expected two or more. "
            "Give a longer past, with time as the first axis."
        )


def _check_time_unit(
    t: np.ndarray, past: int, model: FittedModel, estimate: Estimate | None
) -> None:
    """Times in another unit would ask for more knots and steps than any memory holds."""
    n = len(model.coordinates)
    frequency = float((model.scaling.force / model.scaling.spread[n:]).median())
    spacing = estimate.path_noise.spacing if estimate and estimate.path_noise else 0.1 / frequency
    step = float(np.median(np.diff(t[:past])))
    if step * frequency > 2 * math.pi or np.ptp(t) > MOST_KNOTS * spacing:
        raise InputError(
            f"t spans {np.ptp(t):.3g} in steps of {step:.3g}, but this model's motion changes "
            f"within about {1 / frequency:.2g} s: expected seconds, with several measurements in "
            f"that time and a span of at most {MOST_KNOTS * spacing:.3g}. Convert t to seconds."
        )


def _warn_of_misfit(misses: np.ndarray, estimate: Estimate | None, names: tuple[str, ...]) -> None:
    if estimate is None or not (estimate.path_noise or estimate.vehicle):
        return
    usual = np.nanmedian(np.abs(misses), 0)
    noise = np.maximum(estimate.noise, estimate.vehicle.misses[0] if estimate.vehicle else 0)
    if (ratios := usual / noise).max() > MISFIT:
        index = ratios.argmax()
        warnings.warn(
            f"The model misses the measurements of {names[index]} by {usual[index]:.2g}: expected "
            f"about its noise, {noise[index]:.2g}. Check that q is in the order of "
            "model.coordinates, with angles in radians and lengths as in "
            "the recording, and likewise u.",
            stacklevel=2,
        )


def _unwrapped(q: np.ndarray, model: FittedModel) -> np.ndarray:
    """The last measurement keeps its turn, so that the forecast carries on from it."""
    q = np.where(np.isfinite(q), q, np.nan)
    for column, is_angle in zip(q.T, model.layout.is_angle, strict=True):
        seen = np.isfinite(column)
        if is_angle:
            column[seen] = np.unwrap(column[seen][::-1])[::-1]
    return q
