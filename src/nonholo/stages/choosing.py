"""Whether model=auto keeps the formula or the networks. The test motion has no say."""

from dataclasses import replace

import torch

from nonholo.data.preparing import Piece
from nonholo.data.samples import Samples
from nonholo.evaluation.conclusions import rate_error
from nonholo.evaluation.forecasts import forecast
from nonholo.models.fitted import FittedModel
from nonholo.storage.checkpoint import Checkpoint

ENOUGH = 2e-3  # of a constant velocity's forecast error: networks do no better on a recording


def verdict_on(formula: Checkpoint, pieces: list[Piece]) -> tuple[bool, str]:
    """Whether networks are needless, and why."""
    assert formula.estimate is not None and formula.estimate.unexplained is not None
    if not (unexplained := formula.estimate.unexplained):
        return (
            True,
            "The formula won: it leaves only noise, and needs no networks.",
        )
    if (
        formula.estimate.on_paths
        and (errors := _forecast_errors(formula.model(), pieces))
        and errors[0] <= ENOUGH * errors[1]
    ):
        return True, (
            f"The formula won: its forecasts miss by {errors[0] / errors[1]:.2%} of what a constant "
            "velocity does, so it needs no networks."
        )
    return (
        False,
        f"The formula leaves {min(unexplained, 1):.2%} of the acceleration unexplained, "
        "so networks are trained too.",
    )


def better_of(
    formula: Checkpoint, networks: Checkpoint, pieces: list[Piece], validation: Samples
) -> Checkpoint:
    """By forecasts of the validation motion, or by its rates where it has no times."""
    assert formula.estimate is not None and networks.estimate is not None
    models = formula.model(), networks.model()
    paths = (
        [_forecast_errors(model, pieces) for model in models]
        if formula.estimate.on_paths
        else [None]
    )
    errors = [x[0] for x in paths if x] or [rate_error(model, validation) for model in models]
    won = errors[0] <= errors[1]
    choice = (
        f"The {'formula' if won else 'networks'} won. On the validation motion, the "
        f"{'median forecast error' if paths[0] else 'error of the rates'} is {errors[0]:.3g} "
        f"with the formula and {errors[1]:.3g} with the "
        f"{networks.settings.model.family} networks."
    )
    if won:
        return replace(formula, progress=None, estimate=replace(formula.estimate, choice=choice))
    left = min(formula.estimate.unexplained or 0, 1)
    choice += (
        f" No short formula is complete: the best leaves {left:.2%}"
        " of the acceleration unexplained."
    )
    return replace(networks, estimate=replace(networks.estimate, choice=choice))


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
