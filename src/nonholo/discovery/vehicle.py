"""From raw drives to a vehicle: the textbook's model, mishaps, further terms, and a network."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from nonholo.data.cutting import Numbered, stretches
from nonholo.data.drives import PAST, Span, cut
from nonholo.data.windows import STEP, Windows
from nonholo.discovery.vehicle_search import (
    FIRST_AHEAD,
    Progress,
    fit_textbook,
    searched,
    with_network,
)
from nonholo.errors import InputError
from nonholo.estimation.forecast_fit import FOLDS, ForecastFit
from nonholo.estimation.rollouts import Rollout
from nonholo.models.vehicle_equations import SPEED, TURN, VehicleEquations

AHEAD = 2.0  # seconds
SEARCH_WINDOWS, MOST_WINDOWS = 320, 1200
MISHAP = 10.0  # times the short forecasts' miss that four in five stay below
LEAST_MISHAP = 0.3  # of the way that is usually covered meanwhile


def windows_of(drives: Numbered, ahead: float = AHEAD, most: int = MOST_WINDOWS) -> Windows | None:
    """With a past of 1 s and this much ahead, or less of both where the drives are short."""
    lengths = np.sort([np.ptp(x.t) for _, x in drives if x.t is not None])
    if not len(lengths):
        return None
    usual = lengths[np.searchsorted(lengths.cumsum(), lengths.sum() / 2)]
    share = min(1, 0.8 * usual / (PAST + ahead))
    past, steps = (round(share * x / STEP) for x in (PAST, ahead))
    every = max(3 * STEP, lengths.sum() / most)
    return Windows.of([x for _, x in drives], past, steps, every) if past > 3 and steps else None


@dataclass(frozen=True)
class FoundVehicle:
    """`textbook` is the better `kind` of the textbook's models, fitted in the same way."""

    fit: ForecastFit
    textbook: VehicleEquations
    kind: str
    mishaps: list[Span]

    @classmethod
    def of(
        cls, start: VehicleEquations, is_angle: Sequence[bool], drives: Numbered, progress: Progress
    ) -> Self:
        windows, mishaps = _required(drives), list[Span]()
        kind, textbook = fit_textbook(start, is_angle, windows.thinned(SEARCH_WINDOWS))
        fit = textbook
        for look in range(2):  # a better model tells a milder mishap, and clears a false one
            before, mishaps = mishaps, _mishaps(fit.vehicle, drives)
            if mishaps != before:
                windows = _required(cut(drives, mishaps, inside=False))
                fit = fit.reweighted(windows.thinned(SEARCH_WINDOWS)).converged(3)
            if not look or len(mishaps) > len(before):
                fit = searched(fit, is_angle, progress)
        fit = with_network(fit) if progress(fit) else fit
        fit, textbook = (x.reweighted(windows).converged(2) for x in (fit, textbook))
        return cls(fit, textbook.vehicle, kind, sorted(mishaps))


def _required(drives: Numbered) -> Windows:
    windows = windows_of(drives)
    if windows is None or len(windows) < 5 * FOLDS or windows.ahead < FIRST_AHEAD:
        raise InputError(
            "The recording is too short for model=vehicle: expected 15 s of driving or more, in "
            "unbroken stretches of over a second. Record for longer."
        )
    return windows


def _mishaps(vehicle: VehicleEquations, drives: Numbered) -> list[Span]:
    """Where short forecasts fail grossly, as when the vehicle is picked up or hits a wall."""
    past, every = round(PAST / STEP), FIRST_AHEAD * STEP / 2
    if (windows := Windows.of([x for _, x in drives], past, FIRST_AHEAD, every)) is None:
        return []
    vehicle = vehicle.without(
        [("adapting", SPEED), ("adapting", TURN)]
    )  # or a wall would be a bias
    parts = (windows[first : first + 4000] for first in range(0, len(windows), 4000))
    misses = np.concatenate([(Rollout(vehicle, x).forecast - x.recorded)[:, -1] for x in parts], 1)
    x, y, heading, _ = vehicle.pose
    shares = np.nan_to_num([np.hypot(misses[x], misses[y]), np.abs(misses[heading])], nan=0.0)
    shares /= FIRST_AHEAD * STEP * np.array(vehicle.usual[:2])[:, None]
    limits = np.maximum(MISHAP * np.quantile(shares, 0.8, axis=1), LEAST_MISHAP)
    failed, spans = (shares > limits[:, None]).any(0), []
    for number in np.unique(windows.episode[failed]):
        now, own = (
            windows.began[windows.episode == number] + PAST,
            failed[windows.episode == number],
        )
        near = np.convolve(own, np.ones(5))[2:-2] > 0
        spans += [
            (drives[number][0], float(now[x][0]), float(now[x][-1] + 2 * every))
            for x in stretches(near)
        ]
    return spans
