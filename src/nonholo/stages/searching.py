"""The search for a formula or a vehicle, from the settings to a checkpoint."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nonholo.components.recipe import Recipe
from nonholo.components.vehicle import Vehicle
from nonholo.data.mass import with_momenta
from nonholo.data.samples import Samples
from nonholo.discovery.constraints import Evidence
from nonholo.discovery.doubts import Doubts
from nonholo.discovery.result import formula_estimated
from nonholo.discovery.search import Question, Search
from nonholo.discovery.sources import Rates, Source
from nonholo.discovery.vehicles.drives import Drives
from nonholo.discovery.vehicles.result import ranges_of, vehicle_estimated
from nonholo.discovery.vehicles.search import find_vehicle
from nonholo.errors import InputError
from nonholo.estimation import quantities
from nonholo.estimation.estimate import Estimate
from nonholo.estimation.objective import Objective
from nonholo.estimation.quantities import At
from nonholo.models.layout import Layout
from nonholo.models.scales import Scales
from nonholo.settings import Settings
from nonholo.stages.family_choice import with_formula_family
from nonholo.storage.checkpoint import Checkpoint
from nonholo.watch import elapsed, was_cut_short

REGULAR = 1e-6  # the least eigenvalue of a mass matrix with a unit diagonal


@dataclass(frozen=True)
class Found:
    """`count` constraints hold or were stated, and `constraints` has those with short formulas."""

    formula: Checkpoint | None
    constraints: Recipe
    count: int
    evidence: list[Evidence]
    noise: Estimate


def search_for(source: Source, settings: Settings, layout: Layout, **asked: Any) -> Search:
    """`asked` are further fields of the `Question`."""
    has_momenta = isinstance(source, Rates) and source.momenta
    mass = None if layout.mass is None or has_momenta else np.array(layout.mass)
    question = Question(
        layout.names,
        friction=bool(settings.model.friction),
        affine=settings.model.affine,
        mass=mass,
        **asked,
    )
    return Search(source, question)


def found_by(search: Search, settings: Settings, layout: Layout, required: bool) -> Found:
    """With a formula, unless there is none and it is not `required`."""
    (fit, evidence), stated = search.with_dynamics(), search.question.constraints
    if fit.ok and stated in (None, fit.recipe.m):
        formula = formula_checkpoint(fit, search, settings, layout, search.doubts(fit))
        return _found(formula, formula.layout.built_recipe(), search, evidence, formula.estimate)
    if (statement := search.question.statement) and statement.has_lagrangian:
        raise InputError(
            "No values were found at which the stated lagrangian is finite and has a positive mass "
            "all over this motion. Check that each coordinate has kinetic energy, check the signs, "
            "the known values and the bounds, or give guesses."
        )
    if required:
        raise InputError(
            f"No formula with {search.count} constraints and a positive mass fits this motion. "
            "Check the columns, the angles and constraints=, or use model=lagrangian."
        )
    return constraints_found_by(search)


def constraints_found_by(search: Search) -> Found:
    fit, evidence = search.without_dynamics()
    recipe, estimate = formula_estimated(fit, search.library)
    return _found(None, recipe, search, evidence, estimate)


def _found(
    formula: Checkpoint | None,
    recipe: Recipe,
    search: Search,
    evidence: list[Evidence],
    estimate: Estimate | None,
) -> Found:
    assert estimate is not None
    noise = Estimate(estimate.noise, [], [], path_noise=estimate.path_noise)
    stated = search.question.constraints
    return Found(
        formula, recipe.constraints_alone(), recipe.m if stated is None else stated, evidence, noise
    )


def formula_checkpoint(
    fit: Objective,
    search: Search,
    settings: Settings,
    layout: Layout,
    doubts: Doubts | None = None,
) -> Checkpoint:
    recipe, estimate = formula_estimated(fit, search.library, doubts)
    mass = At(recipe, fit.states.thinned(500)).matrix(quantities.mass)
    size = np.sqrt(np.abs(np.diagonal(mass, 0, 1, 2))).clip(1e-150)
    regular = np.linalg.eigvalsh(mass / size[:, None] / size[..., None]).min() > REGULAR
    layout = replace(
        layout,
        n_constraints=recipe.m,
        recipe=recipe.plain(),
        regular_mass=bool(regular),
        nonlinear=recipe.equations.nonlinear,
    )
    q, qdot, qddot, u = fit.states
    samples = Samples(q, qdot, qdot, qddot, u)
    if isinstance(search.source, Rates):
        samples = search.source.samples
    elif layout.form == "p":
        samples = with_momenta(samples, np.array(layout.mass))
    estimate = _marked_if_cut_short(estimate)
    scales = Scales.of(samples, layout.is_angle).for_any_heading(layout.names)
    return Checkpoint.of_formula(with_formula_family(settings), layout, scales, estimate, elapsed())


def vehicle_checkpoint(drives: Drives, settings: Settings, layout: Layout) -> Checkpoint:
    found = find_vehicle(drives)
    recipe, estimate = vehicle_estimated(found, drives)
    if layout.mass is not None and (vehicle := recipe.component(Vehicle)):
        recipe = recipe.with_component(replace(vehicle, mass=tuple(map(tuple, layout.mass))))
    speed_range, input_range = ranges_of(found.fit)
    layout = replace(
        layout,
        n_constraints=recipe.n - 2,
        recipe=recipe.plain(),
        form="qdot",
        speed_range=speed_range,
        input_range=input_range,
    )
    q, qdot, qddot = drives.motion
    scales = Scales.of(Samples(q, qdot, qdot, qddot, drives.commands), layout.is_angle)
    estimate = _marked_if_cut_short(estimate)
    return Checkpoint.of_formula(
        with_formula_family(settings, "vehicle"), layout, scales, estimate, elapsed()
    )


def _marked_if_cut_short(estimate: Estimate) -> Estimate:
    """No rival has then been looked for."""
    if not was_cut_short():
        return estimate
    undetermined = [False] * len(estimate.determined)
    return replace(estimate, cut_short=True, determined=undetermined)
