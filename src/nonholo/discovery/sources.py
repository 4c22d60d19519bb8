"""The kinds of data that a formula is found from, each with its objective."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from nonholo.components.recipe import Recipe
from nonholo.components.statement import Statement
from nonholo.data.recording import Episode
from nonholo.data.samples import Samples, thinned
from nonholo.discovery.hidden_start import hidden_start
from nonholo.estimation.collocation import Collocation
from nonholo.estimation.force_balance import ForceBalance
from nonholo.estimation.hidden_paths import started_like
from nonholo.estimation.measurements import Measurements, excerpts
from nonholo.estimation.objective import Objective
from nonholo.estimation.single_states import SingleStates
from nonholo.estimation.smoothing import Smoothed, spacing_and_bins

SEARCH_UNKNOWNS = 8000  # of the paths on which terms are chosen: knots times coordinates
MOST_UNKNOWNS = 200_000  # of those on which the coefficients are fitted
NARROW = 5  # coordinates. With more, each unknown takes more memory, so there are fewer
FEWEST_KNOTS = 1000  # for a machine's search, however many its coordinates
SEARCH_STATES, MOST_STATES = 1000, 50_000
LEAD = 0.5  # seconds of each episode that only fill the delays and lags of its inputs


class Paths:
    """Raw positions in time."""

    starts_freely = True  # whether its first fit has no equations yet

    def __init__(self, episodes: Sequence[Episode], is_angle: Sequence[bool] = ()) -> None:
        self.episodes = episodes
        self.spacing, self.bins = spacing_and_bins(episodes, is_angle)

    def most_unknowns(self, n: int) -> float:
        return MOST_UNKNOWNS * min(1, NARROW / n)

    def positions(self) -> np.ndarray:
        q = np.concatenate([x.q for x in self.episodes])
        q = q[:: -(-len(q) // SEARCH_STATES)]
        return np.asarray(q[np.isfinite(q).all(1)])

    def for_search(self, recipe: Recipe) -> Objective:
        """Any input may turn out to act late, and rivals must be scored on the same data."""
        parts = excerpts(self.episodes, self.spacing * SEARCH_UNKNOWNS / recipe.n)
        lead = LEAD if recipe.names.inputs else 0.0
        return Collocation(Smoothed.of(Measurements(parts, self.spacing, lead, self.bins)), recipe)

    def whole(self, fit: Objective) -> Objective:
        assert isinstance(fit, Collocation)
        spacing, lead = fit.measured.spacing, LEAD if fit.recipe.responses else 0.0
        unknowns = self.most_unknowns(fit.recipe.n)
        parts = excerpts(self.episodes, spacing * unknowns / fit.recipe.n)
        if parts is fit.measured.given and lead == fit.measured.lead:
            return fit
        return started_like(Smoothed.of(Measurements(parts, spacing, lead, self.bins)), fit)


class PartlySeen(Paths):
    """The same with sensors, where the `statement` is needed even for a first path."""

    starts_freely = False

    def __init__(self, episodes: Sequence[Episode], statement: Statement) -> None:
        super().__init__(episodes, statement.names.is_angle[: statement.names.n_measured])
        self.statement = statement

    def for_search(self, recipe: Recipe) -> Objective:
        parts = excerpts(self.episodes, self.spacing * 2 * SEARCH_UNKNOWNS / recipe.n)
        smoothed = Smoothed.of(Measurements(parts, self.spacing, bins=self.bins))
        return hidden_start(smoothed, recipe.with_component(self.statement))


class OfMachine(Paths):
    """The same for a body or a robot, whose first fit comes from a `start` of its own."""

    starts_freely = False

    def __init__(self, episodes: Sequence[Episode], start: Callable[[Smoothed], Objective]) -> None:
        super().__init__(episodes)
        self.start = start

    def most_unknowns(self, n: int) -> float:
        return MOST_UNKNOWNS / 4  # since it has many parameters

    def for_search(self, recipe: Recipe) -> Objective:
        parts = excerpts(
            self.episodes, self.spacing * max(FEWEST_KNOTS, 2 * SEARCH_UNKNOWNS / recipe.n)
        )
        return self.start(Smoothed.of(Measurements(parts, self.spacing, bins=self.bins)))

    def whole(self, fit: Objective) -> Objective:
        if not isinstance(fit, ForceBalance):
            return super().whole(fit)
        free = super().whole(fit.free)
        assert isinstance(free, Collocation)
        return (
            fit
            if free is fit.free
            else ForceBalance(free, fit.recipe).with_likely_noise().with_likely_memories()
        )


@dataclass(frozen=True)
class Rates:
    """Single states with their rates, in NumPy. Those are ṗ if there are `momenta`."""

    samples: Samples
    momenta: bool
    starts_freely = True

    def positions(self) -> np.ndarray:
        return np.asarray(thinned(self.samples, SEARCH_STATES).q)

    def for_search(self, recipe: Recipe) -> Objective:
        return SingleStates(thinned(self.samples, SEARCH_STATES), self.momenta, recipe)

    def whole(self, fit: Objective) -> Objective:
        return SingleStates(thinned(self.samples, MOST_STATES), self.momenta, fit.recipe, fit)


Source = Paths | Rates
