"""Recorded channels on a spline space, and the inputs as the equations read them there."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from nonholo.components.recipe import Recipe
from nonholo.data.channels import duration, position_channels, times_of
from nonholo.data.recording import Episode
from nonholo.equations.expressions import Key
from nonholo.estimation.banded import Group, Solution
from nonholo.estimation.late_inputs import actuator_means, actuator_slopes
from nonholo.estimation.splines import DEGREE, Points, SplineSpace

ROUGHNESS_ORDER = 4
EXCERPTS = 10


class Measurements:
    """The positions of `episodes`, which have NaN for a missing cell, with knots `spacing` apart.

    The first `lead` seconds of each serve only for their inputs, which act later.
    """

    def __init__(self, episodes: Sequence[Episode], spacing: float, lead: float = 0.0) -> None:
        self.given, self.spacing, self.lead = episodes, spacing, lead
        self.episodes = [_after(episode, lead) for episode in episodes] if lead else episodes
        self.times = [*map(times_of, self.episodes)]
        self.space = SplineSpace([(t[0], t[-1]) for t in self.times], spacing)
        self.samples, self.channels = self.space.at(self.times, 1), position_channels(self.episodes)
        self.points = [
            self.samples if len(x.values) == len(self.samples) else self.space.at(x.times, 1)
            for x in self.channels
        ]
        self.n, self.spread = len(self.channels), np.array([x.spread for x in self.channels])
        self._groups = dict[tuple[int, int], tuple[np.ndarray, Group]]()
        self.for_constraints, self.for_dynamics = map(self.space.collocation, (1, 2))

    def misses(self, path: np.ndarray) -> list[np.ndarray]:
        """Of each channel."""
        each = zip(self.points, path.T, self.channels, strict=True)
        return [points.derivative(column, 0) - channel.values for points, column, channel in each]

    def group(self, index: int, misses: np.ndarray, weights: np.ndarray, columns: int = 1) -> Group:
        """A channel's residuals, in a path of so many `columns`."""
        points, only = self.points[index], index if columns > 1 else 0
        known = self._groups.get((index, columns))
        if known is None or not np.array_equal(known[0], weights):
            local = weights[:, None, None] * points.basis[0][:, None]
            known = weights, Group(points, misses, local, weights @ weights, columns, only)
            self._groups[index, columns] = known  # its Jacobian depends on the weights alone
        return known[1].with_values(weights * misses)

    def roughness(self, values: np.ndarray, columns: int = 1, only: int = 0) -> Group:
        """A high derivative of one column of a path, which has the coefficients `values`."""
        points = self._for_roughness
        order = min(ROUGHNESS_ORDER, self._fewest)
        weights = np.sqrt(points.share) * self.spacing**order
        local = weights[:, None, None] * points.basis[order][:, None]
        return Group(
            points, weights * points.derivative(values, order), local, len(points), columns, only
        )

    @cached_property
    def _fewest(self) -> int:
        return min(len(t) for channel in self.channels for t in channel.times)

    @cached_property
    def _for_roughness(self) -> Points:
        """Too few samples fix no cubic, so then a lower derivative is penalised."""
        return self.space.collocation(min(ROUGHNESS_ORDER, self._fewest))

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
        return self._projection.solve(self.samples.matrices[0].T @ np.concatenate(values))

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
        parts += [x for x in stretches if np.isfinite(x.q).sum(0).min() > DEGREE]
    count = max(1, round(len(parts) * seconds / total))
    return [parts[int((index + 0.5) * len(parts) / count)] for index in range(count)]
