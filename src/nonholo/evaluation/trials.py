"""Forecasts from raw measurements, whose misses calibrate the bands and test them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from nonholo.data.channels import duration, sample_step, times_of
from nonholo.data.cutting import SHORTEST, Stretch
from nonholo.data.recording import Episode
from nonholo.data.samples import thinned
from nonholo.estimation.estimate import LEVELS, Calibration, Estimate
from nonholo.estimation.measurements import excerpts
from nonholo.estimation.tracking import tracked
from nonholo.evaluation.bands import Prediction
from nonholo.evaluation.forecasts import POINTS, SECONDS
from nonholo.models.fitted import FittedModel
from nonholo.simulation.stepping import Stepping

WINDOWS, HORIZONS, POOLED = 64, 24, 4
SCORED_KNOTS = 2000


def errors_beyond_noise(
    model: FittedModel, estimate: Estimate | None, episodes: Sequence[Episode]
) -> list[float] | None:
    """Each constraint's slip and the unexplained acceleration that this motion shows, as shares.

    For a formula of paths alone. Unlike a comparison with smoothed rates, they hold no noise.
    """
    episodes = [x for x in episodes if np.isfinite(x.q).sum(0).min() >= SHORTEST]
    if not (model.recipe and estimate and estimate.path_noise and episodes):
        return None
    fit = tracked(
        excerpts(episodes, SCORED_KNOTS * estimate.path_noise.spacing), model, estimate, refit=True
    )
    if fit.defect is None:
        return None
    return [*fit.looseness[:-1].tolist(), float(fit.looseness[-1] * fit.lasting_share)]


@dataclass(frozen=True)
class Trials:
    """Forecasts of windows, each of which `began` to look ahead at a time of its stretch."""

    prediction: Prediction
    measured: np.ndarray
    stretches: list[Stretch]
    began: np.ndarray

    @classmethod
    def of(
        cls,
        model: FittedModel,
        estimate: Estimate | None,
        stretches: Sequence[Stretch],
        seconds: tuple[float, float] | None = None,
        most: int = WINDOWS,
        banded: bool = True,
    ) -> Self | None:
        """With so many `seconds` of past and of future, or else from the first fifth of a window.

        None where no stretch is long enough.
        """
        if not (stretches := [x for x in stretches if len(x.episode.q) >= HORIZONS]):
            return None
        step = sample_step([x.episode for x in stretches])
        usual = float(np.quantile([duration([x.episode]) for x in stretches], 0.75))
        rows = int(min(2.5 * max(SECONDS / step, POINTS / 2), 0.7 * usual / step))
        past = max(5, rows // 5)
        if seconds:
            past, rows = (
                round(seconds[0] / step) + 1,
                round(seconds[0] / step) + round(seconds[1] / step) + 1,
            )
        t = step * np.arange(rows)
        starts = [
            (x, start)
            for x, times in ((x, times_of(x.episode)) for x in stretches)
            for start in times[times + t[-1] <= times[-1]][:: max(1, rows // 24)]
        ]
        if not starts or rows < HORIZONS:
            return None
        starts = thinned(starts, most)
        windows = [_resampled(x.episode, start + t) for x, start in starts]
        measured, u = (np.stack(x, 1) for x in zip(*windows, strict=True))
        stepping = Stepping("rk4")  # whose time does not depend on how poor the model is
        prediction = Prediction.of(
            model, estimate, t, measured[:past], u, stepping, "future" if banded else "none"
        )
        return cls(
            prediction,
            measured,
            [x for x, _ in starts],
            np.array([x for _, x in starts]) + t[past - 1],
        )

    @property
    def misses(self) -> np.ndarray:
        return np.asarray(self.measured - self.prediction.q)

    def calibration(self, held_out: Sequence[Stretch]) -> Calibration:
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
        seconds = duration([*{id(x): x.episode for x in self.stretches}.values()])
        count = min(len(self.stretches), seconds / ahead[ahead > 0].mean()) * ratios.shape[-1]
        levels = (np.array(LEVELS) * (1 + 1 / count)).clip(max=0.995)
        fair = np.array([any(x is y for y in held_out) for x in self.stretches])
        quantiles = [
            np.maximum(
                np.quantile(x, levels), np.quantile(x[:, fair | ~fair.any()], levels)
            ).tolist()
            for x in np.split(ratios, edges[1:-1])
        ]
        return Calibration(horizons, quantiles)


def _resampled(episode: Episode, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions and the inputs."""
    t, both = times_of(episode), episode.q if episode.u is None else np.c_[episode.q, episode.u]
    columns = [
        np.interp(times, t[seen], x[seen])
        for x, seen in zip(both.T, np.isfinite(both).T, strict=True)
    ]
    q, u = np.split(np.stack(columns, 1), [episode.q.shape[1]], 1)
    return q, u
