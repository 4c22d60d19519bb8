"""Forecasts from raw measurements, whose misses calibrate the bands and test them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from nonholo.data.channels import duration, position_channels, sample_step, times_of
from nonholo.data.cutting import SHORTEST, Stretch
from nonholo.data.recording import Episode
from nonholo.data.samples import thinned
from nonholo.estimation.collocation import Collocation
from nonholo.estimation.estimate import LEVELS, Calibration, Estimate
from nonholo.estimation.measurements import excerpts
from nonholo.estimation.tracking import tracked
from nonholo.evaluation.bands import Prediction
from nonholo.evaluation.forecasts import POINTS, SECONDS
from nonholo.models.fitted import FittedModel
from nonholo.simulation.stepping import Stepping
from nonholo.watch import affordable

WINDOWS, HORIZONS, POOLED = 64, 24, 4
SCORED_KNOTS = 2000
HIDDEN_PAST = 64  # knots, over which a hidden state shows


def tracked_test(
    model: FittedModel, estimate: Estimate | None, episodes: Sequence[Episode]
) -> Collocation | None:
    """The states of this motion, where the equations hold as tightly as it allows."""
    episodes = [x for x in episodes if x.usable >= SHORTEST]
    if not (model.recipe and estimate and estimate.path_noise and episodes):
        return None
    return tracked(
        excerpts(episodes, affordable(SCORED_KNOTS) * estimate.path_noise.spacing),
        model,
        estimate,
        refit=True,
    )


def beyond_noise(fit: Collocation | None) -> list[float] | None:
    """Each constraint's slip and the unexplained acceleration of a `tracked_test`, as shares.

    For a formula of paths alone. Unlike a comparison with smoothed rates, they hold no noise.
    """
    if fit is None or fit.defect is None:
        return None
    return [*fit.looseness[:-1].tolist(), float(fit.looseness[-1] * fit.lasting_share)]


@dataclass(frozen=True)
class Trials:
    """Forecasts of windows, each of which `began` to look ahead at a time of its stretch."""

    prediction: Prediction
    measured: np.ndarray
    stretches: list[Stretch]
    began: np.ndarray
    readings: np.ndarray | None = None

    @classmethod
    def of(
        cls,
        model: FittedModel,
        estimate: Estimate | None,
        stretches: Sequence[Stretch],
        seconds: tuple[float, float] | None = None,
        most: int = WINDOWS,
        banded: Literal["all", "future", "none"] = "future",
    ) -> Self | None:
        """With so many `seconds` of past and of future, or else from the first fifth of a window.

        None where no stretch is long enough.
        """
        if not (stretches := [x for x in stretches if len(x.episode.q) >= HORIZONS]):
            return None
        step = sample_step([x.episode for x in stretches])
        usual = float(np.quantile([duration([x.episode]) for x in stretches], 0.75))
        rows = int(min(2.5 * max(SECONDS / step, POINTS / 2), 0.7 * usual / step))
        rows = min(rows, max(affordable(rows), POINTS))  # each takes a step of the integrator
        past = max(5, rows // 5)
        if (
            seconds is None
            and estimate
            and estimate.path_noise
            and _is_partly_seen(model, stretches)
        ):
            slowest = max((x.step for x in position_channels([stretches[0].episode])), default=0.0)
            seconds = (
                min(max(HIDDEN_PAST * estimate.path_noise.spacing, 3 * slowest), 0.4 * usual),
            ) * 2
        if seconds:
            past = round(seconds[0] / step) + 1
            rows = round(seconds[0] / step) + round(seconds[1] / step) + 1
        t = step * np.arange(rows)
        starts = [
            (x, start)
            for x, times in ((x, times_of(x.episode)) for x in stretches)
            for start in times[times + t[-1] <= times[-1]][:: max(1, rows // 24)]
        ]
        if not starts or rows < HORIZONS:
            return None
        starts = thinned(starts, affordable(most))
        windows = [_resampled(x.episode, start + t) for x, start in starts]
        measured, u, readings = (np.stack(x, 1) for x in zip(*windows, strict=True))
        if not (usable := (np.isfinite(measured[:past]).sum(0) >= 2).all(1)).any():
            return None
        measured, u, readings = (x[:, usable] for x in (measured, u, readings))
        starts = [x for x, kept in zip(starts, usable, strict=True) if kept]
        stepping = Stepping("rk4")  # whose time does not depend on how poor the model is
        prediction = Prediction.of(
            model,
            estimate,
            t,
            measured[:past],
            u,
            stepping,
            banded,
            readings[:past] if readings.size else None,
        )
        return cls(
            prediction,
            measured,
            [x for x, _ in starts],
            np.array([x for _, x in starts]) + t[past - 1],
            readings if readings.size else None,
        )

    @property
    def misses(self) -> np.ndarray:
        """Of the measured coordinates. NaN is for a missing value, and inf for a lost path."""
        forecast = self.prediction.q[..., : self.measured.shape[-1]]
        return np.asarray(self.measured - np.nan_to_num(forecast, nan=np.inf, posinf=np.inf))

    def calibration(self, held_out: Sequence[Stretch]) -> Calibration:
        """For groups of neighbouring horizons: the wider of all trials and of those `held_out`.

        Those are the fairer test, but may be too few to have every kind of motion.
        """
        ahead = self.prediction.ahead
        deviation = self.prediction.deviation[..., : self.measured.shape[-1]]
        ratios = (np.abs(self.misses).clip(max=1e100) / deviation).clip(max=1e9)[ahead > 0]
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
                np.nanquantile(x, levels), np.nanquantile(x[:, fair | ~fair.any()], levels)
            ).tolist()
            for x in np.split(ratios, edges[1:-1])
        ]
        return Calibration(horizons, quantiles)


def _is_partly_seen(model: FittedModel, stretches: Sequence[Stretch]) -> bool:
    episode = stretches[0].episode
    return episode.q.shape[1] < len(model.coordinates) or (
        episode.readings is not None and np.isfinite(episode.q).mean() < 0.5
    )


def _resampled(episode: Episode, times: np.ndarray) -> list[np.ndarray]:
    """The positions, the inputs and the readings. A slow channel keeps only its own rows."""
    t, arrays = times_of(episode), []
    for array in (episode.q, episode.u, episode.readings):
        columns = np.full((len(times), 0 if array is None else array.shape[1]), np.nan)
        for column, values in zip(columns.T, [] if array is None else array.T, strict=True):
            if not (seen := np.isfinite(values)).any():
                continue
            column[:] = np.interp(times, t[seen], values[seen])
            if episode.readings is not None and seen.mean() < 0.5:
                reach = (times[1] - times[0]) / 2
                first, last = np.searchsorted(t[seen], [times - reach, times + reach])
                column[first == last] = np.nan
        arrays.append(columns)
    return arrays
