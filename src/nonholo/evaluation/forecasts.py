"""Forecasts of recorded motion from many starts, beside a constant-velocity baseline."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from nonholo.data.lagging import felt
from nonholo.data.preparing import Piece
from nonholo.data.samples import thinned
from nonholo.mechanics.inputs import Drive, signal
from nonholo.mechanics.integration import Solver
from nonholo.mechanics.simulation import simulate
from nonholo.models.fitted import FittedModel

MOST_STARTS = 64
POINTS = 100
SECONDS = 1.0  # or 100 samples where that is longer, but at most 60 % of a usual piece


@dataclass(frozen=True)
class Forecasts:
    """Coordinates (time, starts, n) at `t` seconds after each start, which `began` in `run`."""

    t: Tensor
    run: list[int]
    began: Tensor
    recorded: Tensor
    learned: Tensor
    baseline: Tensor

    def errors(self, forecast: Tensor, unit: Tensor) -> Tensor:
        """The RMS over the coordinates, each in its `unit`: (time, starts)."""
        return ((forecast - self.recorded) / unit).square().mean(-1).sqrt().nan_to_num(math.inf)


def resampled(piece: Piece, values: Tensor, times: Tensor) -> Tensor:
    after = torch.searchsorted(piece.t.contiguous(), times).clamp(1, len(piece) - 1)
    share = (times - piece.t[after - 1]) / (piece.t[after] - piece.t[after - 1])
    return torch.lerp(values[after - 1], values[after], share[:, None])


def as_felt(model: FittedModel, pieces: list[Piece]) -> list[Piece]:
    """With the actuators' states for inputs, where the model has any."""

    def of(piece: Piece) -> Piece:
        t, u = piece.t.numpy(), piece.samples.u
        own = torch.from_numpy(felt(t, u.numpy(), t, model.responses)[:, : u.shape[1]])
        return replace(piece, samples=replace(piece.samples, u=own))

    return [*map(of, pieces)] if model.responses else pieces


@torch.no_grad()
def forecast(
    model: FittedModel, pieces: list[Piece], horizon: float | None = None
) -> Forecasts | None:
    """None where no piece is long enough."""
    pieces = [piece for piece in as_felt(model, pieces) if len(piece) > 4]
    if not pieces:
        return None
    step = float(torch.cat([piece.t.diff() for piece in pieces]).median())
    usual = float(torch.stack([piece.t[-1] - piece.t[0] for piece in pieces]).quantile(0.75))
    horizon = horizon or min(max(SECONDS, POINTS * step), 0.6 * usual)
    # Whole sample steps, so that evenly recorded motion needs no interpolating.
    stride = max(1, math.ceil(horizon / step / POINTS - 1e-6))
    t = (
        stride
        * step
        * torch.arange(max(1, round(horizon / step / stride)) + 1, dtype=torch.float64)
    )
    every = max(1, int(t[-1] / step) // 8)
    starts = [
        (piece, index)
        for piece in pieces
        for index in range(0, int((piece.t + t[-1] <= piece.t[-1] + step / 100).sum()), every)
    ]
    if not starts:
        return None
    starts = thinned(starts, MOST_STARTS)
    q, motion, qdot = (
        torch.stack([getattr(piece.samples, name)[index] for piece, index in starts])
        for name in ("q", "motion", "qdot")
    )
    recorded, inputs = (
        torch.stack([resampled(x, getattr(x.samples, name), x.t[i] + t) for x, i in starts], 1)
        for name in ("q", "u")
    )
    drive: Drive = signal(t, inputs)
    path = simulate(
        model, t, q, motion, Solver("rk4", step=min(float(t[1]), 2 * step)), drive=drive
    )
    began = torch.stack([piece.t[index] for piece, index in starts])
    baseline = q + t[:, None, None] * qdot
    return Forecasts(t, [piece.run for piece, _ in starts], began, recorded, path.q, baseline)
