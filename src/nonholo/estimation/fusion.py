"""One path through the positions and the sensors together, before any dynamics are known."""

from dataclasses import replace

from nonholo.components.recipe import Recipe
from nonholo.estimation.collocation import Collocation
from nonholo.estimation.smoothing import Smoothed
from nonholo.estimation.solver import Solver

ROUNDS = 3


def fused(smoothed: Smoothed, sensors: Recipe, solver: Solver) -> tuple[Smoothed, Collocation]:
    """With the fit of the sensors' own unknowns. Where that fails, the path stays as it was."""
    fit = Collocation(smoothed, sensors)
    for _ in range(ROUNDS):
        if not (fit := solver.converged(fit, 3, pruning=False)).ok:
            return smoothed, fit
        # Sensors show quicker motion than the positions did, so the path may be rougher.
        solution, n = fit.solution, smoothed.measured.n
        for place, roughness in enumerate(fit.start.roughness, len(solution.groups) - n):
            solution = solution.most_likely(place, roughness, 1e3 * roughness)
        fit.start = replace(fit.start, roughness=solution.deviations[-n:])
        fit = fit.moved(fit.recipe).settled()
    return replace(fit.start, path=fit.path, is_fused=True), fit
