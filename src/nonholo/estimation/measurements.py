"""Recorded channels on a spline space, and the inputs as the equations read them there."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from nonholo.components.recipe import Recipe
from nonholo.data.channels import (
    duration,
    position_channels,
    sample_step,
    sensors_as_positions,
    times_of,
)
from nonholo.data.noise_level import noise_levels
from nonholo.data.recording import Episode
from nonholo.equations.expressions import Key
from nonholo.estimation.banded import Group, Solution
from nonholo.estimation.input_jumps import doubt_at_jumps
from nonholo.estimation.late_inputs import actuator_means, actuator_slopes
from nonholo.estimation.noise import Readings
from nonholo.estimation.splines import DEGREE, Points, SplineSpace

ROUGHNESS_ORDER = 4
EXCERPTS, FEWEST_BINS = 10, 8


class Measurements:
    """The positions of `episodes`, which have NaN for a missing cell, with knots `spacing` apart.

    The samples are averaged over `bins` of so many seconds, which by default is half the spacing.
    The first `lead` seconds of each episode serve only for their inputs, which act later.
    """

    def __init__(
        self,
        episodes: Sequence[Episode],
        spacing: float,
        lead: float = 0.0,
        bins: float | None = None,
    ) -> None:
        self.given = episodes
        self.spacing = spacing
        self.lead = lead
        self.bins = bins or spacing / 2
        self.episodes = [_after(episode, lead) for episode in episodes] if lead else episodes
        self.times = [*map(times_of, self.episodes)]
        self.space = SplineSpace([(t[0], t[-1]) for t in self.times], spacing)
        self.channels = position_channels(self.episodes)
        # A short past, as before a forecast, keeps enough bins to show a velocity.
        bins = min(self.bins, float(np.median([*map(np.ptp, self.times)])) / FEWEST_BINS)
        self.readings = [Readings(x.binned(bins), self.space) for x in self.channels]
        self.n, self.spread = len(self.channels), np.array([x.spread for x in self.channels])

    @cached_property
    def for_constraints(self) -> Points:
        return self.space.collocation(1)

    @cached_property
    def for_dynamics(self) -> Points:
        return self.space.collocation(2)

    @cached_property
    def sensed(self) -> "Measurements | None":
        """The sensors' readings on the same knots, as if they were positions."""
        episodes = sensors_as_positions(self.given)
        return Measurements(episodes, self.spacing, self.lead, self.bins) if episodes else None

    @cached_property
    def step(self) -> float:
        """The usual time between two rows."""
        return sample_step(self.episodes)

    @cached_property
    def samples(self) -> Points:
        return self.space.at(self.times, 1)

    def raw_misses(self, path: np.ndarray) -> np.ndarray:
        """(samples, n), with NaN for a missing cell."""
        return self.samples.derivative(path, 0) - np.concatenate([x.q for x in self.episodes])

    @cached_property
    def input_noise(self) -> np.ndarray:
        """Of each input's mean between two knots, as it is just above the motion's band."""
        inputs, noises = [Episode(times_of(x), x.u) for x in self.episodes if x.u is not None], []
        for bins in (x.binned(self.bins) for x in (position_channels(inputs) if inputs else ())):
            series = [
                Episode(t, x[:, None]) for t, x in zip(bins.times, bins.by_episode(), strict=True)
            ]
            noises.append(noise_levels(series)[0] * np.sqrt(min(1, bins.step / self.spacing)))
        return np.nan_to_num(np.array(noises))

    @cached_property
    def input_jumps(self) -> np.ndarray:
        """At each point of the dynamics, the deviation that a jump nearby gives each input."""
        return doubt_at_jumps(self.episodes, self.for_dynamics, self.spacing)

    def roughness(self, values: np.ndarray, columns: int = 1, only: int = 0) -> Group:
        """A high derivative of one column of a path, which has the coefficients `values`."""
        points = self._for_roughness
        weights = np.sqrt(points.share)
        local = weights[:, None, None] * points.basis[0][:, None]
        return Group(
            points, weights * points.derivative(values, 0), local, len(points), columns, only
        )

    @cached_property
    def _for_roughness(self) -> Points:
        """Their only basis is that derivative. Too few samples for a cubic get a lower one."""
        order = min([ROUGHNESS_ORDER, *(len(t) for x in self.readings for t in x.channel.times)])
        points = self.space.collocation(order)
        return replace(points, basis=self.spacing**order * points.basis[order : order + 1])

    def through(self, times: Sequence[np.ndarray], values: np.ndarray) -> np.ndarray:
        """The path with these `values` (·, columns) at each episode's `times`."""
        points, centre = self.space.at(times, 1), values.mean(0)
        group = Group(points, np.zeros(len(points)), points.basis[0][:, None], len(points))
        solution = Solution([group, self.roughness(np.zeros(self.space.size))], np.array([1, 1e3]))
        return np.asarray(centre + solution.solve(group.jacobian.T @ (values - centre)))

    def inputs(self, recipe: Recipe) -> np.ndarray:
        """A path: what the spline can follow of the inputs or actuators. The rest would alias."""
        if not recipe.names.inputs:
            return np.zeros((self.space.size, 0))
        if recipe.responses:
            return self._followed(actuator_means(recipe, self.given, self._cells(recipe)))
        return self._followed([x.u for x in self.episodes if x.u is not None])

    def input_slopes(self, recipe: Recipe, key: Key) -> np.ndarray:
        """The derivative of `inputs` by a parameter of the actuators."""
        return self._followed(actuator_slopes(recipe, key, self.given, self._cells(recipe)))

    def _cells(self, recipe: Recipe) -> list[np.ndarray]:
        """Around each sample. A held command jumps, so its whole interval must count."""
        share = 0.5 if recipe.responses[0].held else 0.01
        return [t + share * np.gradient(t) * np.array([[-1], [1]]) for t in self.times]

    def _followed(self, values: Sequence[np.ndarray]) -> np.ndarray:
        return self._projection.solve(self.samples.matrix(0).T @ np.concatenate(values))

    @cached_property
    def _projection(self) -> Solution:
        samples, between = self.samples, self.for_constraints  # slopes draw lines across gaps
        pairs = (samples, samples.basis[0]), (between, between.basis[1] * self.spacing)
        groups = [Group(x, np.zeros(len(x)), basis[:, None], len(x)) for x, basis in pairs]
        return Solution(groups, np.array([1, 100.0]))


def _after(episode: Episode, lead: float) -> Episode:
    t = times_of(episode)
    return episode[min(int(np.searchsorted(t, t[0] + lead)), len(t) // 3) :]


def excerpts(episodes: Sequence[Episode], seconds: float) -> Sequence[Episode]:
    """Stretches from all along the episodes, which together last about this long."""
    if (total := duration(episodes)) <= seconds:
        return episodes
    parts = []
    for episode in episodes:
        t = times_of(episode)
        count = int(np.ceil((t[-1] - t[0]) / seconds * EXCERPTS))
        edges = np.r_[np.searchsorted(t, np.linspace(t[0], t[-1], count + 1)[:-1]), len(t)]
        stretches = (episode[first:last] for first, last in pairwise(edges))
        parts += [x for x in stretches if x.usable > DEGREE]
    count = max(1, round(len(parts) * seconds / total))
    return [parts[int((index + 0.5) * len(parts) / count)] for index in range(count)]
