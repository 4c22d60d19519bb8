"""Forecast bands as wide as the misses on the recording show, where the noise model falls short."""

from dataclasses import replace

from nonholo.evaluation.trials import Trials
from nonholo.stages.problem import Problem
from nonholo.storage.checkpoint import Checkpoint


def with_calibrated_bands(problem: Problem, best: Checkpoint) -> Checkpoint:
    recorded, estimate = problem.recorded, best.estimate
    if (
        not (recorded and estimate and getattr(problem.reference, "timed", False))
        or estimate.vehicle
    ):
        return best
    formula, (train, validation, *_) = best.settings.model.family == "formula", recorded.split
    if formula and estimate.path_noise and estimate.widening is None:
        return best
    trials = Trials.of(best.model().requires_grad_(False), estimate, train + validation)
    calibration = trials.calibration([] if formula else validation) if trials else None
    return replace(best, estimate=replace(estimate, calibration=calibration))
