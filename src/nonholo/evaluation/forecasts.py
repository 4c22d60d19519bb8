"""Forecasts of recorded motion from many starts, beside a constant-velocity baseline."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nonholo.data.pieces import Piece
from nonholo.data.samples import thinned
from nonholo.data.time_scale import shortest_swing
from nonholo.equations.inputs import Signal, actuator_signal
from nonholo.estimation.propagation import interpolated
from nonholo.models.fitted import FittedModel
from nonholo.simulation.simulation import simulate
from nonholo.simulation.stepping import Stepping
from nonholo.watch import affordable

MOST_STARTS = 64
POINTS = 100
STEPS_IN_A_SWING = 200  # more than enough, where a fast log has even more samples
SECONDS = 1.0  # or 100 samples where that is longer, but at most 60 % of a usual piece


@dataclass(frozen=True)
class Forecasts:
    """Coordinates (time, starts, n) at `t` seconds after each start, which `began` in `run`."""

    t: np.ndarray
    run: list[int]
    began: np.ndarray
    recorded: np.ndarray
    learned: np.ndarray
    baseline: np.ndarray

    def errors(self, forecast: np.ndarray, unit: np.ndarray) -> np.ndarray:
        """The RMS over the coordinates, each in its `unit`: (time, starts)."""
        squares = (((forecast - self.recorded) / unit) ** 2).mean(-1)
        return np.asarray(np.sqrt(np.nan_to_num(squares, nan=np.inf, posinf=np.inf)))

    def final_errors(self, unit: np.ndarray) -> tuple[float, float]:
        """The medians at the horizon: the model's, and a constant velocity's."""
        ours, plain = (
            np.quantile(self.errors(x, unit)[-1], 0.5, method="lower")
            for x in (self.learned, self.baseline)
        )
        return float(ours), float(plain)


def with_actuators(model: FittedModel, pieces: Sequence[Piece]) -> list[Piece]:
    """With the actuators' states for inputs, where the model has any."""

    def of(piece: Piece) -> Piece:
        states = actuator_signal(model.responses, piece.t, piece.samples.u, piece.t[0]).at(piece.t)
        return replace(piece, samples=replace(piece.samples, u=states))

    return [*map(of, pieces)] if model.responses else [*pieces]


def forecast(
    model: FittedModel, pieces: Sequence[Piece], horizon: float | None = None
) -> Forecasts | None:
    """From smoothed states. None where no piece is long enough."""
    if not (pieces := [piece for piece in with_actuators(model, pieces) if len(piece) > 4]):
        return None
    step = float(np.median(np.concatenate([np.diff(piece.t) for piece in pieces])))
    usual = float(np.quantile([np.ptp(piece.t) for piece in pieces], 0.75))
    horizon = horizon or min(max(SECONDS, POINTS * step), 0.6 * usual)
    # Whole sample steps, so that evenly recorded motion needs no interpolating.
    stride = max(1, math.ceil(horizon / step / POINTS - 1e-6))
    t = stride * step * np.arange(max(1, round(horizon / step / stride)) + 1)
    every = max(1, int(t[-1] / step) // 8)
    starts = [
        (piece, index)
        for piece in pieces
        for index in range(0, int((piece.t + t[-1] <= piece.t[-1] + step / 100).sum()), every)
    ]
    if not starts:
        return None
    starts = thinned(starts, affordable(MOST_STARTS))
    q, qdot = (np.stack([getattr(x.samples, name)[i] for x, i in starts]) for name in ("q", "qdot"))
    motion = qdot if model.form == "qdot" else np.stack([x.samples.motion[i] for x, i in starts])
    recorded, inputs = (
        np.stack([interpolated(x.t[i] + t, x.t, getattr(x.samples, name)) for x, i in starts], 1)
        for name in ("q", "u")
    )
    swing = shortest_swing(max(pieces, key=len).samples.qdot.T)
    stepping = Stepping("rk4", step=min(float(t[1]), step * max(2, swing / STEPS_IN_A_SWING)))
    path = simulate(model, t, q, motion, stepping, drive=Signal.sampled(t, inputs))
    began = np.array([piece.t[index] for piece, index in starts])
    baseline = q + t[:, None, None] * qdot
    return Forecasts(t, [piece.run for piece, _ in starts], began, recorded, path.q, baseline)
