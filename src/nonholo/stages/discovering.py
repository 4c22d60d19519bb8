"""The search for the constraints and the formula."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from nonholo.data.samples import Samples
from nonholo.discovery.chains import FORMULA_DEPTH
from nonholo.discovery.constraints import ENOUGH_RUNS
from nonholo.discovery.equations import Discovery, Paths, Question, SingleStates
from nonholo.discovery.polynomial_constraints import with_affordable_degree
from nonholo.discovery.result import Found
from nonholo.errors import InputError
from nonholo.estimation.estimate import Estimate
from nonholo.estimation.fit import Fit
from nonholo.evaluation.constraint_evidence import count_sentences
from nonholo.evaluation.held_out import HeldOut
from nonholo.learning.family_choice import with_formula_family
from nonholo.learning.progress import Progress
from nonholo.models.formula import FormulaInMomenta, FormulaModel
from nonholo.models.layers import copy_weights
from nonholo.settings import RecordingSettings
from nonholo.stages import chaining
from nonholo.stages.problem import Problem
from nonholo.storage.checkpoint import Checkpoint

Say = Callable[[str], None]
LINE_SECONDS = 3.0
SHARE_OF_TIME = 1 / 3  # of trainer.max_time, where networks may follow


class Watch:
    """Says now and then how far the search is, and ends it at the time limit."""

    def __init__(self, say: Say, limit: float | None) -> None:
        self.say, self.limit = say, limit or math.inf
        self.began = self.said = time.monotonic()
        self.expired = False  # whether the search was told to stop

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.began

    def __call__(self, fit: Fit) -> bool:
        own = fit.equations
        if time.monotonic() - self.said < LINE_SECONDS:  # spares the cost of `unexplained`
            return self._has_time()
        state = (
            f"{min(fit.unexplained, 1):.2%} unexplained"
            if own.has_dynamics
            else f"constraint {own.m}"
        )
        return self.tells(f"{len(own.terms)} terms, {state}")

    def tells(self, state: str) -> bool:
        """Whether there is time to search on."""
        if time.monotonic() - self.said >= LINE_SECONDS:
            self.said = time.monotonic()
            self.say(f"{self.seconds:4.0f} s  {state}")
        return self._has_time()

    def _has_time(self) -> bool:
        self.expired = self.seconds >= self.limit
        return not self.expired


def search(
    problem: Problem,
    data: Paths | SingleStates,
    count: int | None,
    watch: Watch,
    only_short: bool = False,
    network: bool = False,
    brief: bool = False,
) -> Discovery:
    layout, recorded = problem.layout, problem.recorded
    model = (recorded.asked if recorded else problem.settings).model
    known = layout.mass is not None and not (isinstance(data, SingleStates) and data.momenta)
    runs, mass = recorded.runs if recorded else math.inf, np.array(layout.mass) if known else None
    statement = recorded.statement if recorded else None
    network = statement.physics.rest == "network" if statement else network
    kinds = bool(model.friction), model.affine
    question = Question(
        layout.is_angle, runs, count, *kinds, mass, only_short, statement, network, brief
    )
    try:
        return Discovery.of(data, question, watch)
    except np.linalg.LinAlgError:
        if statement is None:
            raise
        raise InputError(
            "No values were found at which the stated constraints are finite and independent all "
            "over this motion. Check them for one that follows from the others, or give guesses."
        ) from None


def formula_of(problem: Problem, found: Found, seconds: float) -> Checkpoint:
    settings = with_formula_family(problem.recorded.asked if problem.recorded else problem.settings)
    layout = found.formula_layout(problem.layout)
    model = (FormulaInMomenta if layout.form == "p" else FormulaModel)(layout, settings.model)
    model.scaling.fit(Samples.joined([problem.train, problem.validation]), scaled=True)
    progress = Progress(seconds=seconds)
    return Checkpoint(
        settings, layout, copy_weights(model), 0, progress=progress, estimate=found.estimate
    )


def for_system(problem: Problem, say: Say) -> Problem:
    """The networks of a known system need no search."""
    if problem.needs_networks:
        return problem
    chaining.require_no_long_chain(problem, problem.layout.n_constraints)
    watch, data = watch_of(problem, say), SingleStates(problem.train, problem.layout.form == "p")
    discovery = search(problem, data, problem.layout.n_constraints, watch)
    return _with_formula(problem, discovery, watch)[0]


def for_recording(problem: Problem, formula_first: bool, say: Say, brief: bool = False) -> Problem:
    """With the layout of the family that the settings have so far."""
    own, recorded, held_out = problem.settings.system, problem.recorded, problem.reference
    assert isinstance(own, RecordingSettings) and isinstance(held_out, HeldOut) and recorded
    samples = Samples.joined([problem.train, problem.validation])
    data: Paths | SingleStates = SingleStates(samples, problem.layout.form == "p")
    if recorded.raw and (recorded.mass is None or problem.layout.mass is not None):
        data = Paths([episode for _, episode in recorded.raw])
    watch, stated = watch_of(problem, say), None if own.constraints == "auto" else own.constraints
    if own.physics and own.physics.constraints is not None:
        stated = len(own.physics.constraints)
    if not (problem.needs_networks or own.physics) and recorded.runs >= ENOUGH_RUNS:
        chaining.require_no_long_chain(problem, stated)
    searched = partial(search, problem, data, stated, watch, network=formula_first, brief=brief)
    networks = problem.needs_networks and not brief and recorded.runs >= ENOUGH_RUNS
    if chain := networks and chaining.chain_of(problem, stated, FORMULA_DEPTH + 1):
        found = Found.of(search(problem, data, 0, watch, only_short=True), with_dynamics=False)
        found = replace(found, evidence=chain.evidence(), count=len(chain.rows))
        problem = replace(problem, layout=chaining.with_chain(problem.layout, chain))
    elif formula_first or not problem.needs_networks or problem.settings.conclusions:
        problem, found = _with_formula(problem, searched(), watch)
    else:
        found = Found.of(searched(), with_dynamics=False)
    lines = count_sentences(found.evidence, found.count, own, held_out.few_paths)
    say("\n".join(lines))
    held_out = replace(held_out, evidence=found.evidence, one_path=found.one_path)
    if not problem.needs_networks:
        return replace(problem, reference=held_out)
    layout = with_affordable_degree(found.network_layout(problem.layout))
    noise = Estimate(
        found.estimate.noise, [], [], path_noise=found.estimate.path_noise, cut_short=watch.expired
    )
    return replace(problem, reference=held_out, layout=layout, estimate=noise)


def watch_of(problem: Problem, say: Say) -> Watch:
    """Ranks must find the same, so no clock may stop them."""
    trainer, share = problem.settings.trainer, SHARE_OF_TIME if problem.needs_networks else 1
    limit = share * trainer.max_time if trainer.max_time and trainer.world_size == 1 else None
    return Watch(say if problem.settings.callbacks.progress_bar else lambda _: None, limit)


def _with_formula(problem: Problem, discovery: Discovery, watch: Watch) -> tuple[Problem, Found]:
    """Networks can do without one."""
    with suppress(np.linalg.LinAlgError):
        found = Found.of(discovery, with_dynamics=True)
        if found.equations.m == found.count:
            estimate = replace(found.estimate, cut_short=watch.expired)
            formula = formula_of(problem, replace(found, estimate=estimate), watch.seconds)
            layout = problem.layout if problem.needs_networks else formula.layout
            return replace(problem, formula=formula, layout=layout), found
    if (statement := discovery.question.statement) and statement.has_lagrangian:
        raise InputError(
            "No values were found at which the stated lagrangian is finite and has a positive mass "
            "all over this motion. Check that each coordinate has kinetic energy, check the signs, "
            "the known values and the bounds, or give guesses."
        )
    if not problem.needs_networks:
        raise InputError(
            f"No formula with {discovery.count} constraints and a positive mass fits this motion. "
            "Check the columns, the angles and constraints=, or use model=lagrangian."
        )
    return problem, Found.of(discovery, with_dynamics=False)
