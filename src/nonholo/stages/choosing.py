"""Which family model=auto takes: the one that forecasts the validation motion best."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nonholo.data.pieces import Piece, pooled
from nonholo.evaluation.forecasts import forecast
from nonholo.evaluation.states import rates_at
from nonholo.models.fitted import FittedModel
from nonholo.storage.checkpoint import Checkpoint

ENOUGH = 2e-3  # of a constant velocity's forecast error: networks do no better on a recording
DROWNED = 0.1  # of the smoothed rates' noise, from which networks learn
CLEARLY = 0.8  # of the formula's error: a rival that does no better ties with it
NAMES = {"formula": "formula", "vehicle": "vehicle model"}


def miss_of(model: FittedModel, pieces: Sequence[Piece], timed: bool) -> float:
    """The median error of its forecasts, as a share of a constant velocity's.

    It is infinite if any of them is. Without times, it is the median error of its rates, as a
    share of those.
    """
    if timed and (found := forecast(model, pieces)):
        spread = found.recorded.std((0, 1)).clip(1e-150)
        ours, plain = found.final_errors(np.where(model.layout.is_angle, 1.0, spread))
        return ours / (plain or 1.0) if np.isfinite(found.learned).all() else np.inf
    samples = pooled(pieces, 3000)
    misses = np.nan_to_num(rates_at(model, samples).motion_rate - samples.motion_rate, nan=np.inf)
    ours, plain = (
        np.median(np.linalg.norm(x / model.scales.force, axis=1))
        for x in (misses, samples.motion_rate)
    )
    return float(ours / plain)


def with_choice(checkpoint: Checkpoint, reason: str) -> Checkpoint:
    assert checkpoint.estimate is not None
    return replace(checkpoint, estimate=replace(checkpoint.estimate, choice=reason))


def suffices(formula: Checkpoint, pieces: Sequence[Piece]) -> tuple[bool, str]:
    """Whether networks are needless, and why."""
    assert formula.estimate is not None
    if not (unexplained := formula.estimate.unexplained):
        return True, "The formula won: it leaves only noise, and needs no networks."
    if formula.estimate.path_noise and (miss := miss_of(formula.model(), pieces, True)) <= ENOUGH:
        return (
            True,
            f"The formula won: its forecasts miss by {miss:.2%} of what a constant velocity "
            "does, so it needs no networks.",
        )
    if formula.estimate.path_noise and unexplained < DROWNED * miss_of(
        formula.model(), pieces, False
    ):
        return True, "The formula won: it leaves less unexplained than networks could see."
    if formula.estimate.predictable is False:
        return (
            True,
            "The formula won: what it leaves unexplained does not follow from the state in these "
            "data, so no network could learn it.",
        )
    return (
        False,
        f"The formula leaves {min(unexplained, 1):.2%} of the acceleration unexplained, "
        "so networks are trained too.",
    )


def better_of(formula: Checkpoint, rival: Checkpoint, pieces: Sequence[Piece]) -> Checkpoint:
    """The formula wins a tie."""
    assert formula.estimate is not None
    timed = formula.estimate.path_noise is not None
    ours, theirs = (miss_of(x.model(), pieces, timed) for x in (formula, rival))
    winner, family = rival if theirs < CLEARLY * ours else formula, rival.settings.model.family
    measure = (
        "forecast error, over that of a constant velocity,"
        if timed
        else "relative error of the rates"
    )
    reason = (
        f"The {NAMES.get(winner.settings.model.family, 'networks')} won. "
        "On the validation motion, the median "
        f"{measure} is {ours:.3g} for the formula and {theirs:.3g} for the "
        f"{NAMES.get(family, f'{family} networks')}."
    )
    if winner is rival and rival.settings.model.has_networks:
        left = min(formula.estimate.unexplained or 0, 1)
        reason += (
            f" No short formula is complete: the best leaves {left:.2%} of the "
            "acceleration unexplained."
        )
    return with_choice(winner, reason)
