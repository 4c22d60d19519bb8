"""What a fitted model says about its system, and how wide its bands must be."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nonholo.components.recipe import Recipe
from nonholo.data.cutting import Stretch
from nonholo.data.samples import Samples, thinned
from nonholo.discovery.sources import Rates
from nonholo.evaluation.conclusions import Conclusions
from nonholo.evaluation.recording import RecordingEvaluation
from nonholo.evaluation.results import Results
from nonholo.evaluation.trials import Trials, beyond_noise
from nonholo.models.fitted import FittedModel
from nonholo.stages import searching
from nonholo.stages.plan import Plan
from nonholo.storage.checkpoint import Checkpoint
from nonholo.watch import unhurried

DESCRIBING_SAMPLES = 3000  # for formulas that only describe networks


def with_conclusions(best: Checkpoint, plan: Plan, results: Results) -> Checkpoint:
    """Short formulas, with their errors on the test motion, and whether they are holonomic."""
    if not best.settings.conclusions:
        return best
    model, reference = results.model, plan.reference
    validation, test = (plan.training or reference).validation.in_numpy(), reference.test.in_numpy()
    constraints, formula = (model.recipe, model) if model.recipe else _describing(model, plan)
    in_speeds = (
        constraints is not None and constraints.equations.speeds is not None
    )  # so L is nominal
    found = Conclusions.of(model, constraints, None if in_speeds else formula, validation, test)
    if formula is model and isinstance(results, RecordingEvaluation) and not in_speeds:
        errors = beyond_noise(results.tracked)
        if errors is not None and found.formulas:
            of_slips = iter(np.resize(errors[:-1], len(found.formulas)).tolist())
            formulas = [
                replace(x, error=next(of_slips) if x.kind == "constraint" else errors[-1])
                for x in found.formulas
            ]
            found = replace(found, formulas=formulas)
    return replace(best, conclusions=found.plain())


@unhurried()
def _describing(networks: FittedModel, plan: Plan) -> tuple[Recipe | None, FittedModel | None]:
    """The constraints that have short formulas, and a formula model if they all do."""
    from nonholo.networks.starts.chains import FORMULA_DEPTH  # which imports torch

    if plan.formula is not None:
        formula, evidence = plan.formula.model(), getattr(plan.reference, "evidence", [])
        short = next((k for k, x in enumerate(evidence) if x.verdict == "fails"), len(evidence))
        return formula.recipe and formula.recipe.constraints_alone(short), formula
    assert plan.training is not None
    layout = replace(plan.layout, form=networks.form)
    samples: Samples = thinned(plan.training.train, DESCRIBING_SAMPLES).in_numpy()
    count = layout.n_constraints - sum(len(row) > FORMULA_DEPTH for row in layout.chain)
    search = searching.search_for(
        Rates(samples, layout.form == "p"),
        plan.settings,
        layout,
        constraints=count,
        only_short=True,
    )
    if len(search.constraints.fits) <= layout.n_constraints:
        return searching.constraints_found_by(search).constraints, None
    found = searching.found_by(search, plan.settings, layout, required=False)
    return found.constraints, found.formula.model() if found.formula else None


def with_calibrated_bands(
    best: Checkpoint, model: FittedModel, train: Sequence[Stretch], validation: Sequence[Stretch]
) -> Checkpoint:
    """As wide as the misses on the recording show, where the noise model falls short."""
    estimate, networks = best.estimate, best.settings.model.has_networks
    if estimate is None or (not networks and estimate.path_noise and estimate.widening is None):
        return best
    trials = Trials.of(model, estimate, [*train, *validation])
    usable = trials is not None and trials.measured.size
    calibration = trials.calibration(validation if networks else []) if trials and usable else None
    return replace(best, estimate=replace(estimate, calibration=calibration))
