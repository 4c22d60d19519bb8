"""Whether model=auto keeps the formula or the networks. The test motion has no say."""

from collections.abc import Callable
from dataclasses import replace

import torch

from nonholo.data.preparing import Piece
from nonholo.data.samples import Samples
from nonholo.data.sampling import Points
from nonholo.evaluation.forecasts import forecast
from nonholo.evaluation.reference import States
from nonholo.models.fitted import FittedModel
from nonholo.stages.problem import Problem
from nonholo.storage.checkpoint import Checkpoint

NOISE_MARGIN = 1.1  # smoothed rates are mostly noise, which networks can learn and a formula cannot
ENOUGH = 2e-3  # of a constant velocity's forecast error: networks do no better on a recording


def with_family(problem: Problem) -> Problem:
    """model=auto is the formula if that is enough. Else the formula is kept as a rival."""
    formula, recorded = problem.formula, problem.recorded
    if not (formula and formula.estimate and recorded):
        return problem
    enough, reason = _verdict_on(formula, recorded.split.validation)
    formula = replace(formula, estimate=replace(formula.estimate, choice=reason))
    if enough:
        return replace(problem, formula=formula, settings=formula.settings, layout=formula.layout)
    return replace(problem, formula=formula)


def announce(problem: Problem, say: Callable[[str], None]) -> None:
    if problem.formula and problem.formula.estimate:
        say(problem.formula.estimate.choice)


def _verdict_on(formula: Checkpoint, pieces: list[Piece]) -> tuple[bool, str]:
    """Whether networks are needless, and why."""
    assert formula.estimate is not None and formula.estimate.unexplained is not None
    if not (unexplained := formula.estimate.unexplained):
        return (
            True,
            "The formula won: it leaves only noise, and needs no networks.",
        )
    if (
        formula.estimate.path_noise
        and (errors := _forecast_errors(formula.model(), pieces))
        and errors[0] <= ENOUGH * errors[1]
    ):
        return True, (
            f"The formula won: its forecasts miss by {errors[0] / errors[1]:.2%} of what a "
            "constant velocity does, so it needs no networks."
        )
    return (
        False,
        f"The formula leaves {min(unexplained, 1):.2%} of the acceleration unexplained, "
        "so networks are trained too.",
    )


def better_of(
    formula: Checkpoint, networks: Checkpoint, pieces: list[Piece], validation: Samples
) -> Checkpoint:
    """The formula has to do as well in the rates and, where there are times, in its forecasts."""
    assert formula.estimate is not None and networks.estimate is not None
    models = formula.model(), networks.model()
    rates = [_median_rate_error(model, validation) for model in models]
    # The formula has seen this motion, so it is not credited with less than it leaves unexplained.
    left = min(formula.estimate.unexplained or 0, 1)
    rates[0] = max(rates[0], left if formula.estimate.path_noise else 0)
    won, scores = rates[0] <= NOISE_MARGIN * rates[1], {"the rates": rates}
    if formula.estimate.path_noise and all(paths := [_forecast_errors(x, pieces) for x in models]):
        scores["forecasts"] = errors = [x[0] for x in paths if x]
        won &= errors[0] <= errors[1]
    each = " and ".join(f"{a:.3g} against {b:.3g} in {name}" for name, (a, b) in scores.items())
    choice = (
        f"The {'formula' if won else 'networks'} won. On the validation motion, the median error "
        f"of the formula and of the {networks.settings.model.family} networks is {each}."
    )
    if won:
        return replace(formula, progress=None, estimate=replace(formula.estimate, choice=choice))
    choice += (
        f" No short formula is complete: the best leaves {left:.2%}"
        " of the acceleration unexplained."
    )
    return replace(networks, estimate=replace(networks.estimate, choice=choice))


def _median_rate_error(model: FittedModel, samples: Samples) -> float:
    rates = States.of(model, Points(samples.q, samples.motion, samples.u)).motion_rate
    both = (rates - samples.motion_rate).nan_to_num(torch.inf), samples.motion_rate
    miss, size = ((x / model.scaling.force).norm(dim=1).median() for x in both)
    return float(miss / size)


def _forecast_errors(model: FittedModel, pieces: list[Piece]) -> tuple[float, float] | None:
    """The median at the horizon: the model's, and a constant velocity's."""
    if (found := forecast(model.requires_grad_(False), pieces)) is None:
        return None
    unit = (
        found.recorded.flatten(0, 1)
        .std(0)
        .clamp_min(1e-300)
        .masked_fill(torch.tensor(model.layout.is_angle), 1.0)
    )
    own, baseline = (
        float(found.errors(x, unit)[-1].median()) for x in (found.learned, found.baseline)
    )
    return own, baseline
