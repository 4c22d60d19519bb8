"""Forecasts of recorded motion, whose misses calibrate the bands and test them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from nonholo.data.preparing import Piece
from nonholo.data.samples import thinned
from nonholo.estimation.estimate import LEVELS, Calibration, Estimate
from nonholo.evaluation.bands import Prediction
from nonholo.evaluation.forecasts import POINTS, SECONDS, resampled
from nonholo.evaluation.predicting import predicted
from nonholo.mechanics.integration import Solver
from nonholo.models.fitted import FittedModel

WINDOWS, HORIZONS, POOLED = 64, 24, 4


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
        solver = Solver("rk4")  # whose time does not depend on how poor the model is
        return cls(
            predicted(model, estimate, t, measured[:past], u, solver),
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
        # The conformal allowance for few misses: one a coordinate in each usual horizon.
        seconds = sum(float(x.t[-1] - x.t[0]) for x in {id(x): x for x in self.pieces}.values())
        count = min(len(self.pieces), seconds / ahead[ahead > 0].mean()) * ratios.shape[-1]
        levels = (np.array(LEVELS) * (1 + 1 / count)).clip(max=0.995)
        fair = np.array([any(x is y for y in held_out) for x in self.pieces])
        quantiles = [
            np.maximum(
                np.quantile(x, levels), np.quantile(x[:, fair | ~fair.any()], levels)
            ).tolist()
            for x in np.split(ratios, edges[1:-1])
        ]
        return Calibration(horizons, quantiles)
