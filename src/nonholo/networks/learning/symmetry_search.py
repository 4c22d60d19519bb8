"""Carries out the trials of the symmetry search on a model."""

import math
from collections.abc import Callable
from contextlib import suppress

from nonholo.networks.learning.symmetry_state import Search
from nonholo.networks.learning.symmetry_trials import (
    EXACT,
    Searched,
    Trial,
    replayed,
)
from nonholo.networks.models.families import LearnedModel
from nonholo.networks.models.layers import copy_weights
from nonholo.settings import DecaySchedule, Settings

TRIAL_STEPS = 250
LEAST_TRIAL_STEPS = 100
TRIALS_IN_A_BUDGET = 50  # a smaller budget shortens the trials
LARGEST_SHARE = 0.6  # of the budget; the main stage keeps the rest
TRIAL_SCHEDULE = DecaySchedule(name="tuned", warmup=20, floor=1e-2)


def plan_search(model: LearnedModel, settings: Settings, noisy: bool) -> Search:
    budget = settings.step_budget
    steps = TRIAL_STEPS if budget is None else min(TRIAL_STEPS, budget // TRIALS_IN_A_BUDGET)
    if not settings.model.symmetries or steps < LEAST_TRIAL_STEPS:
        return Search(outcome="skipped")
    networks = {
        name: Searched(frozenset(network.droppable), network.unneeded)
        for name, network in model.networks().items()
    }
    if noisy and (constraints := networks.get("rows")):
        # A network can tell a few trajectories apart by where they are, and short refits do not
        # undo that. What the constraints do without, such as a vehicle's place, so may the energy.
        likely_unused = constraints.dropped & networks["energy"].candidates
        networks["rows"] = constraints._replace(may_rest=True)
        networks["energy"] = networks["energy"]._replace(likely_unused=likely_unused)
    return Search(steps, noisy, networks)


class SymmetrySearch:
    """`trial` is the one to train next, or None. `measure` gives a network's validation loss.

    Stored trials stand. If today's rules would not have chosen them, the one in hand is finished
    as it was planned, and the search starts anew from the inputs that its network then has.
    """

    def __init__(self, model: LearnedModel, state: Search, measure: Callable[[str], float]) -> None:
        self.model, self.state, self.measure = model, state, measure
        if state.outcome == "running":
            self._replay()

    @property
    def trial(self) -> Trial | None:
        return self.state.trials[-1] if self.state.outcome == "running" else None

    @property
    def begun(self) -> bool:
        return bool(self.state.incumbent)

    def begin(self) -> None:
        assert self.trial is not None
        network = self.model.networks()[self.trial.network]
        self.state.incumbent = copy_weights(network)
        network.mask(self.trial.dropped)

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
            self._choose_next()
        if self.trial is not None and spent >= LARGEST_SHARE:
            self.cut_short()

    def cut_short(self) -> None:
        assert self.trial is not None
        self._conclude(keep=self.trial.at_most == math.inf)
        self._end("cut short")

    def _replay(self) -> None:
        state = self.state
        losses = state.losses[state.first :]
        trials, planner = replayed(state.networks, state.trial_steps, state.noisy, losses)
        if len(state.trials) == state.first:
            state.trials += trials
        self._planner = planner if trials == state.trials[state.first :] else None

    def _choose_next(self) -> None:
        state = self.state
        if self._planner is None:
            state.networks, state.first = self._still_to_search(), len(state.trials)
            self._replay()
        else:
            with suppress(StopIteration):
                state.trials.append(self._planner.send(state.losses[-1]))
        if len(state.trials) == len(state.losses):
            self._end("done")

    def _still_to_search(self) -> dict[str, Searched]:
        state, present = self.state, self.state.trials[-1].network
        names, networks = list(state.networks), dict(state.networks)
        for trial in state.kept():
            own = networks[trial.network]
            untrained = own.may_rest and trial.steps == 0
            networks[trial.network] = own._replace(dropped=trial.dropped, may_rest=untrained)
        return {x: networks[x] for x in names[names.index(present) :] if x not in state.resting}

    def _conclude(self, keep: bool) -> None:
        if self.trial is not None and self.begun and not keep:
            self.model.networks()[self.trial.network].load_state_dict(self.state.incumbent)
        self.state.incumbent = {}

    def _end(self, outcome: str) -> None:
        self.state.outcome = outcome
        self.state.exact = [name for name in self.model.networks() if self.measure(name) <= EXACT]
