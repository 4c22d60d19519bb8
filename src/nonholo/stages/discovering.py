"""The constraints and the formula, and what follows from them for the networks."""

import math
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nonholo.data.samples import Samples
from nonholo.discovery.equations import Discovery, Paths, Question, SingleStates
from nonholo.discovery.polynomial_constraints import with_affordable_degree
from nonholo.discovery.result import Found
from nonholo.errors import InputError
from nonholo.estimation.fit import Fit
from nonholo.evaluation.constraint_evidence import count_sentences
from nonholo.evaluation.held_out import HeldOut
from nonholo.learning.family_choice import with_formula_family
from nonholo.learning.progress import Progress
from nonholo.models.formula import FormulaInMomenta, FormulaModel
from nonholo.models.layers import copy_weights
from nonholo.settings import RecordingSettings
from nonholo.stages.choosing import verdict_on
from nonholo.stages.problem import Problem
from nonholo.stages.resmoothing import resmoothed
from nonholo.storage.checkpoint import Checkpoint

Say = Callable[[str], None]
LINE_SECONDS = 3.0
# With a smaller budget than this, networks get no second smoothing.
LEAST_STEPS, LEAST_SECONDS = 3000, 30


class Watch:
    """Says now and then how far the search is, and ends it at the time limit."""

    def __init__(self, say: Say, limit: float | None) -> None:
        self.say, self.limit = say, limit or math.inf
        self.began = self.said = time.monotonic()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.began

    def __call__(self, fit: Fit) -> bool:
        if time.monotonic() - self.said >= LINE_SECONDS:
            self.said, own = time.monotonic(), fit.equations
            state = (
                f"{min(fit.unexplained, 1):.2%} unexplained"
                if own.has_dynamics
                else f"constraint {own.m}"
            )
            self.say(f"{self.seconds:4.0f} s  {len(own.terms)} terms, {state}")
        return self.seconds < self.limit


def search(
    problem: Problem,
    data: Paths | SingleStates,
    count: int | None,
    watch: Watch,
    only_short: bool = False,
) -> Discovery:
    layout, recorded = problem.layout, problem.recorded
    model = (recorded.asked if recorded else problem.settings).model
    known = layout.mass is not None and not (isinstance(data, SingleStates) and data.momenta)
    runs, mass = recorded.runs if recorded else math.inf, np.array(layout.mass) if known else None
    question = Question(
        layout.is_angle, runs, count, bool(model.friction), model.affine, mass, only_short
    )
    return Discovery.of(data, question, watch)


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
    watch, count = Watch(say, problem.settings.trainer.max_time), problem.layout.n_constraints
    found = Found.of(
        search(problem, SingleStates(problem.train, problem.layout.form == "p"), count, watch), True
    )
    _require_constraints(found)
    formula = formula_of(problem, found, watch.seconds)
    return replace(problem, layout=formula.layout, formula=formula)


def for_recording(problem: Problem, formula_first: bool, say: Say) -> Problem:
    settings, recorded, held_out = problem.settings, problem.recorded, problem.reference
    own, watch = (
        settings.system,
        Watch(
            say if settings.callbacks.progress_bar else lambda _: None, settings.trainer.max_time
        ),
    )
    assert isinstance(own, RecordingSettings) and isinstance(held_out, HeldOut) and recorded
    data: Paths | SingleStates = SingleStates(
        Samples.joined([problem.train, problem.validation]), problem.layout.form == "p"
    )
    if recorded.raw and (recorded.mass is None or problem.layout.mass is not None):
        data = Paths([episode for _, episode in recorded.raw])
    budget = settings.step_budget or math.inf, settings.trainer.max_time or math.inf
    resmooth = own.resmooth and budget[0] >= LEAST_STEPS and budget[1] >= LEAST_SECONDS
    dynamics = formula_first or not problem.needs_networks or settings.conclusions
    stated = None if own.constraints == "auto" else own.constraints
    found = Found.of(search(problem, data, stated, watch), dynamics)
    say(
        "\n".join(
            count_sentences(found.evidence, found.count, stated is not None, held_out.few_paths)
        )
    )
    formula = formula_of(problem, found, watch.seconds) if dynamics else None
    problem = replace(
        problem,
        reference=replace(held_out, evidence=found.evidence, one_path=found.one_path),
        formula=formula,
    )
    if not problem.needs_networks:
        _require_constraints(found)
    elif formula is not None and formula_first and found.equations.m == found.count:
        enough, reason = verdict_on(formula, recorded.split.validation)
        problem = replace(
            problem,
            formula=(formula := replace(formula, estimate=replace(found.estimate, choice=reason))),
        )
        problem = replace(problem, settings=formula.settings) if enough else problem
        say(reason)
    if formula is not None and not problem.needs_networks:
        return replace(problem, layout=formula.layout)
    layout = with_affordable_degree(found.network_layout(problem.layout))
    noise = replace(found.estimate, covariance=[], determined=[], unexplained=None)
    problem = replace(problem, layout=layout, estimate=noise)
    return resmoothed(problem) if resmooth and isinstance(data, Paths) else problem


def _require_constraints(found: Found) -> None:
    if found.equations.m < found.count:
        raise InputError(
            f"Only {found.equations.m} independent constraints have a formula: expected "
            f"{found.count}. Give fewer, or use model=lagrangian or mechanical."
        )
