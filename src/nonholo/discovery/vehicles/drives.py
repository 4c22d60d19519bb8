"""A vehicle's drives, smoothed and cut into windows, on the time scale of its own motion."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from nonholo.components.recipe import Recipe
from nonholo.components.sensors import Sensors
from nonholo.components.vehicle import Vehicle
from nonholo.data.channels import duration
from nonholo.data.cutting import Span, Stretch, true_slices
from nonholo.discovery.vehicles.pose import rolling_vehicle
from nonholo.estimation.collocation import Collocation
from nonholo.estimation.fusion import fused
from nonholo.estimation.linear_algebra import column_rms
from nonholo.estimation.measurements import Measurements, excerpts
from nonholo.estimation.rollout import Rollout
from nonholo.estimation.smoothing import TRIAL_KNOTS, Smoothed, spacing_and_bins
from nonholo.estimation.solver import OwnTerms, Solver
from nonholo.estimation.windows import Windows

STEPS = 60  # of a forecast
FIRST_STEPS = 9  # forecasts so short are nearly linear in the coefficients
MOST_WINDOWS, FEWEST_WINDOWS = 1200, 30
MANOEUVRES = 5.0  # the horizon, over the time in which the turn rate changes by much
MOVING = 0.2  # of the usual speed
DISTURBED = 10.0  # times the short forecasts' miss that four in five stay below
LEAST_DISTURBANCE = 0.3  # of the way that is usually covered meanwhile


class Drives:
    """The `stretches` keep their standstills. `start` is None unless they roll.

    `base` has the names, and any sensors. Those are fitted with the path, in `of_sensors`.
    """

    def __init__(self, stretches: Sequence[Stretch], base: Recipe) -> None:
        self.stretches, episodes = stretches, [x.episode for x in stretches]
        self.horizon = _horizon(stretches, base.names.is_angle)
        self.step = self.horizon / STEPS
        self.smoothed = Smoothed.of(Measurements(episodes, 2 * self.step))
        self.commands = np.concatenate([x.u for x in episodes if x.u is not None])
        q, qdot = self.smoothed.derivatives(self.smoothed.measured.times, 2)
        self.start = rolling_vehicle(base.names, q, qdot, self.commands, self.horizon)
        speeds = np.abs(qdot / column_rms(qdot).clip(1e-150)).max(1)
        self.commands_in_motion = self.commands[speeds > MOVING]
        self.of_sensors: Collocation | None = None
        if self.start and (sensors := base.component(Sensors)):
            self._fuse(base, sensors, self.start)

    def _fuse(self, base: Recipe, sensors: Sensors, start: Recipe) -> None:
        vehicle = start.component(Vehicle)
        assert vehicle is not None
        pose, askew = (*vehicle.pose, vehicle.mirror), start.values["misalignment", 0]
        sensors, values, fixed = sensors.mounted(pose, askew)
        base = replace(base.with_component(sensors, values), fixed=frozenset(fixed))
        self.smoothed, fit = fused(self.smoothed, base, Solver(OwnTerms(base.n)))
        self.of_sensors = fit if fit.ok else None

    @cached_property
    def motion(self) -> list[np.ndarray]:
        """q, q̇ and q̈ at each sample."""
        return self.smoothed.derivatives(self.smoothed.measured.times)

    @cached_property
    def windows(self) -> Windows:
        """They are shorter where the drives are."""
        lengths = np.sort([*map(np.ptp, self.smoothed.measured.times)])
        usual = lengths[np.searchsorted(lengths.cumsum(), lengths.sum() / 2)]
        share = min(1, 0.8 * usual / (1.5 * self.horizon))
        every = max(3 * self.step, duration(self.smoothed.measured.episodes) / MOST_WINDOWS)
        steps = max(1, round(share * STEPS))
        return Windows.of(self.smoothed, share * self.horizon / 4, self.step, steps, every)

    @property
    def are_long_enough(self) -> bool:
        return len(self.windows) >= FEWEST_WINDOWS and self.windows.steps >= FIRST_STEPS

    def disturbances(self, recipe: Recipe) -> list[Span]:
        """Where short forecasts fail grossly, as when the vehicle is picked up or hits a wall."""
        vehicle, seconds = recipe.component(Vehicle), FIRST_STEPS * self.step
        assert vehicle is not None
        windows = Windows.of(self.smoothed, self.horizon / 4, self.step, FIRST_STEPS, seconds / 2)
        paths = Rollout(recipe, windows, windows.start, windows.inputs(recipe)).paths
        x, y, heading = (paths[:, -1, : recipe.n] - windows.recorded[:, -1]).T[[*vehicle.pose]]
        shares = np.nan_to_num(np.c_[np.hypot(x, y), np.abs(heading)])
        shares /= seconds * np.array(vehicle.usual[:2])
        gross = np.maximum(DISTURBED * np.quantile(shares, 0.8, axis=0), LEAST_DISTURBANCE)
        failed, spans = (shares > gross).any(1), []
        for number in np.unique(windows.episode[failed]):
            members, run = windows.episode == number, self.stretches[number].run
            began, near = windows.began[members], np.convolve(failed[members], np.ones(5))[2:-2] > 0
            spans += [
                Span(run, float(began[rows][0]), float(began[rows][-1] + seconds))
                for rows in true_slices(near)
            ]
        return spans

    def finer(self, windows: Windows) -> Windows:
        """The same with steps that are half as long, for the last fit."""
        return Windows.at(
            self.smoothed, windows.episode, windows.began, self.step / 2, 2 * windows.steps
        )

    def outside(self, spans: Sequence[Span]) -> Windows:
        windows = self.windows
        runs = np.array([x.run for x in self.stretches])[windows.episode]
        calm, ended = np.ones(len(windows), bool), windows.began + self.step * windows.steps
        for run, first, last in spans:
            calm &= (runs != run) | (windows.began > last) | (ended < first)
        return windows[calm]


def _horizon(stretches: Sequence[Stretch], is_angle: Sequence[bool]) -> float:
    """A round number of seconds that holds a few changes of the turn rate.

    Its steps must resolve the motion, and the recording must hold several such horizons.
    """
    episodes = [x.episode for x in stretches]
    spacing, bins = spacing_and_bins(episodes)
    longest = min(2 * STEPS * spacing, duration(episodes) / 6)
    parts = excerpts(episodes, TRIAL_KNOTS * spacing)
    smoothed = Smoothed.of(
        Measurements([replace(x, readings=None) for x in parts], spacing, bins=bins)
    )
    grids = [np.arange(t[0], t[-1], spacing) for t in smoothed.measured.times]
    turns = smoothed.derivatives(grids, 2)[1][:, is_angle]
    lags = range(1, min(len(turns), 2 * STEPS))
    changed = (
        k for k in lags if (((turns[k:] - turns[:-k]) ** 2).mean(0) > turns.var(0) / 2).any()
    )
    seconds = min(MANOEUVRES * spacing * next(changed, 2 * STEPS), longest)
    round_ones = 10 ** np.floor(np.log10(seconds)) * np.array([1, 2, 5, 10])
    return float(round_ones[np.abs(np.log(round_ones / seconds)).argmin()])
