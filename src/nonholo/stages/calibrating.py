"""Forecast bands as wide as the misses on the recording show, where the noise model falls short."""

from dataclasses import replace

from nonholo.evaluation.bands import Trials
from nonholo.stages.problem import Problem
from nonholo.storage.checkpoint import Checkpoint


def with_calibrated_bands(problem: Problem, best: Checkpoint) -> Checkpoint:
    """Networks are tried on their validation motion. A formula memorises none of its own."""
    recorded, estimate = problem.recorded, best.estimate
    if not (recorded and estimate and getattr(problem.reference, "timed", False)):
        return best
    pieces = recorded.split.validation
    if best.settings.model.family == "formula":
        if estimate.path_noise and estimate.widening is None:
            return best
        pieces = recorded.split.train + pieces
    trials = Trials.of(best.model().requires_grad_(False), estimate, pieces)
    return replace(best, estimate=replace(estimate, calibration=trials and trials.calibration()))
