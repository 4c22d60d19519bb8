"""Carries out the trials of the symmetry search on a model."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from torch import Tensor

from nonholo.discovery.symmetry_trials import (
    EXACT,
    Searched,
    Trial,
    limit_for,
    limit_under_noise,
    search,
)
from nonholo.models.families import LearnedModel
from nonholo.models.layers import copy_weights
from nonholo.settings import DecaySchedule, Settings

TRIAL_STEPS = 250
LEAST_TRIAL_STEPS = 100
TRIALS_IN_A_BUDGET = 50  # a smaller budget shortens the trials
LARGEST_SHARE = 0.6  # of the budget; the main stage keeps the rest
TRIAL_SCHEDULE = DecaySchedule(name="tuned", warmup=20, floor=1e-2)


@dataclass
class Search:
    """The symmetry search. Its decisions are a function of `losses`, so they need no saving."""

    trial_steps: int = 0  # zero: there is no search
    noisy: bool = False  # whether the validation samples are
    losses: list[float] = field(default_factory=list)  # of the trials so far
    incumbent: dict[str, Tensor] = field(default_factory=dict)  # to go back to after this trial
    outcome: str = "running"  # or "done", "cut short", "skipped"
    exact: list[str] = field(default_factory=list)  # networks with nothing left to learn
    resting: list[str] = field(default_factory=list)  # those with nothing left but noise


def plan_search(settings: Settings, noisy: bool) -> Search:
    budget = settings.step_budget
    steps = TRIAL_STEPS if budget is None else min(TRIAL_STEPS, budget // TRIALS_IN_A_BUDGET)
    if not settings.model.symmetries or steps < LEAST_TRIAL_STEPS:
        return Search(outcome="skipped")
    return Search(steps, noisy)


def searched_networks(model: LearnedModel, noisy: bool) -> dict[str, Searched]:
    networks = {name: Searched(x.switches, x.unneeded) for name, x in model.networks().items()}
    if noisy and (rows := networks.get("rows")):
        # A network can tell a few runs apart by where they are, and short refits do not undo that.
        # What the rows do without, such as a vehicle's place, the energy often does too.
        hunch = rows.off & {*model.energy_network.switches}
        networks["rows"] = rows._replace(may_rest=True)
        networks["energy"] = networks["energy"]._replace(hunch=hunch)
    return networks


class SymmetrySearch:
    """`trial` is the one to train next, or None. `measure` gives a network's validation loss."""

    def __init__(self, model: LearnedModel, state: Search, measure: Callable[[str], float]) -> None:
        self.model, self.state, self.measure = model, state, measure
        self.trial: Trial | None = None
        if state.outcome == "running":
            networks = searched_networks(model, state.noisy)
            self._trials = search(
                networks, state.trial_steps, limit_under_noise if state.noisy else limit_for
            )
            self.trial = next(self._trials)
            for loss in state.losses:
                self.trial = self._trials.send(loss)

    @property
    def begun(self) -> bool:
        return bool(self.state.incumbent)

    def begin(self) -> None:
        assert self.trial is not None
        network = self.model.networks()[self.trial.network]
        self.state.incumbent = copy_weights(network)
        network.mask(self.trial.off)

    def advance(self, spent: float) -> None:
        """Judge the trial that was trained, if any, and every next one that needs no training."""
        while self.trial is not None and (self.begun or self.trial.steps == 0):
            if not self.begun:
                self.begin()
            loss = self.measure(self.trial.network)
            self._conclude(keep=loss <= self.trial.at_most)
            if self.trial.last_chance and not loss <= self.trial.at_most:
                self.state.resting.append(self.trial.network)
            self.state.losses.append(loss)
            try:
                self.trial = self._trials.send(loss)
            except StopIteration:
                self._end("done")
        if self.trial is not None and spent >= LARGEST_SHARE:
            self.cut_short()

    def cut_short(self) -> None:
        assert self.trial is not None
        self._conclude(keep=self.trial.at_most == math.inf)
        self._end("cut short")

    def _conclude(self, keep: bool) -> None:
        if self.trial is not None and self.begun and not keep:
            self.model.networks()[self.trial.network].load_state_dict(self.state.incumbent)
        self.state.incumbent = {}

    def _end(self, outcome: str) -> None:
        self.trial, self.state.outcome = None, outcome
        self.state.exact = [name for name in self.model.networks() if self.measure(name) <= EXACT]
