"""What a fitted model says about its system: friction, short formulas, and holonomy."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from nonholo.data.samples import thinned
from nonholo.discovery.chains import FORMULA_DEPTH
from nonholo.discovery.equations import SingleStates
from nonholo.discovery.result import Found
from nonholo.evaluation.conclusions import Conclusions
from nonholo.evaluation.following import errors_beyond_noise
from nonholo.evaluation.held_out import HeldOut
from nonholo.learning.friction_choice import without_needless_friction
from nonholo.models.fitted import FittedModel
from nonholo.models.formula import equations_of
from nonholo.models.layers import copy_weights
from nonholo.models.terms import Equations
from nonholo.models.vehicle import VehicleModel, no_slip_constraints
from nonholo.stages.discovering import Watch, formula_of, search
from nonholo.stages.problem import Problem
from nonholo.storage.checkpoint import Checkpoint

DESCRIBING_SAMPLES = 3000  # for formulas that only describe networks


def with_friction_decided(problem: Problem, best: Checkpoint) -> Checkpoint:
    if best.settings.model.friction != "auto":
        return best
    model = best.networks().requires_grad_(False)
    model = without_needless_friction(
        model, problem.train, problem.validation, best.settings, best.step
    )
    return replace(best, weights=copy_weights(model))


def with_conclusions(problem: Problem, best: Checkpoint) -> Checkpoint:
    model = best.model().requires_grad_(False)
    if not best.settings.conclusions:
        return best
    if isinstance(model, VehicleModel) and isinstance(problem.reference, HeldOut):
        own_constraints = no_slip_constraints(model.vehicle)
        found = Conclusions.of(
            model, own_constraints, None, problem.validation, problem.reference.driven
        )
        return replace(best, conclusions=found.plain())
    if equations := equations_of(model):
        formula: FittedModel | None = model
    else:
        equations, formula = _describing(
            replace(problem, layout=replace(problem.layout, form=model.form))
        )
    found = Conclusions.of(model, equations, formula, problem.validation, problem.reference.test)
    if formula is model and isinstance(problem.reference, HeldOut):
        errors = errors_beyond_noise(model, best.estimate, problem.reference.pieces)
        if errors is not None:
            own = zip(found.formulas, errors, strict=True)
            found = replace(found, formulas=[replace(x, error=error) for x, error in own])
    return replace(best, conclusions=found.plain())


def _describing(problem: Problem) -> tuple[Equations | None, FittedModel | None]:
    """The constraints that have short formulas, and a formula model if they all do."""
    if problem.formula is not None:
        formula, evidence = problem.formula.model(), getattr(problem.reference, "evidence", [])
        short = next((k for k, x in enumerate(evidence) if x.verdict == "fails"), len(evidence))
        equations = equations_of(formula)
        return equations and equations.constraints_alone(short), formula
    count, watch = problem.layout.n_constraints, Watch(lambda _: None, None)
    data = SingleStates(thinned(problem.train, DESCRIBING_SAMPLES), problem.layout.form == "p")
    long = sum(len(row) > FORMULA_DEPTH for row in problem.layout.chain)
    discovery = search(problem, data, count - long, watch, only_short=True)
    whole = len(discovery.constraints.fits) > count
    if whole:
        with suppress(np.linalg.LinAlgError):
            found = Found.of(discovery, with_dynamics=True)
            return found.equations, formula_of(problem, found, 0.0).model()
    return Found.of(discovery, with_dynamics=False).equations, None
