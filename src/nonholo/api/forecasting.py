"""From the measurements so far to the states behind them, and on into the future."""

import warnings
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from nonholo.data.mending import marked
from nonholo.data.recording import Episode
from nonholo.errors import InputError
from nonholo.estimation.estimate import Estimate
from nonholo.evaluation.following import states_along
from nonholo.mechanics.inputs import signal
from nonholo.mechanics.integration import Solver
from nonholo.mechanics.simulation import simulate
from nonholo.models.fitted import FittedModel

ArrayT = TypeVar("ArrayT")
MISFIT = 20.0  # times the noise


@dataclass(frozen=True)
class Forecast(Generic[ArrayT]):
    """A row for every time: estimates where there were measurements, and then the forecast.

    `status` and `left_data_at` are those of the forecast, as in a `Trajectory`.
    """

    t: ArrayT
    q: ArrayT
    qdot: ArrayT
    status: Any
    left_data_at: Any


def forecast(
    model: FittedModel, estimate: Estimate | None, t: Tensor, q: Tensor, u: Tensor
) -> Forecast[Tensor]:
    """`q` is (past, ..., n), and `u` (time, ..., k)."""
    past, batch = len(q), q.shape[1:-1]
    times, measured = t[:past].detach().cpu().numpy(), q.detach().cpu().numpy()
    _check(times, len(t), measured, model.coordinates)
    inputs = u[:past].detach().cpu().expand(past, *batch, -1).numpy()
    episodes = [
        marked(
            Episode(
                times - times[0],
                _unwrapped(measured[:, *at], model),
                u=inputs[:, *at] if model.inputs else None,
            )
        )
        for at in np.ndindex(*batch)
    ]
    states = states_along(model, estimate, episodes)
    _warn_of_misfit(states.q - np.concatenate([x.q for x in episodes]), estimate, model.coordinates)
    so_far = [
        t.new_tensor(x).unflatten(0, (-1, past)).movedim(1, 0).reshape(q.shape) for x in states[:2]
    ]
    now, future = [x[-1] for x in so_far], t[past - 1 :]
    drive = signal(future, u[past - 1 :]) if model.inputs else None
    path = simulate(model, future, now[0], model.motion_of(*now).detach(), Solver(), True, drive)
    whole = (torch.cat([x[:-1], y]) for x, y in zip(so_far, (path.q, path.qdot), strict=True))
    return Forecast(t, next(whole), next(whole), path.status, path.left_data_at)


def _check(times: np.ndarray, rows: int, q: np.ndarray, names: tuple[str, ...]) -> None:
    if not 2 <= len(q) <= rows:
        raise InputError(
            f"q has {len(q)} rows and t has {rows}: expected measurements at the first two or more "
            "of the times, with time as the first axis. To start from a known state, use simulate."
        )
    seen = np.isfinite(q).sum(0).reshape(-1, len(names)).min(0)
    if seen.min() < 2:
        raise InputError(
            f"q has {seen.min()} finite values of {names[seen.argmin()]}: expected two or more. "
            "Give a longer past."
        )


def _warn_of_misfit(misses: np.ndarray, estimate: Estimate | None, names: tuple[str, ...]) -> None:
    if estimate is None or estimate.path_noise is None:
        return
    usual = np.nanmedian(np.abs(misses), 0)
    if (ratios := usual / estimate.noise).max() > MISFIT:
        index = ratios.argmax()
        warnings.warn(
            f"The model misses the measurements of {names[index]} by {usual[index]:.2g}: expected "
            f"about its noise, {estimate.noise[index]:.2g}. Check that q is in the order of "
            "model.coordinates, with angles in radians and lengths as in the recording.",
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
