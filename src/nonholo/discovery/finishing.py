"""The last fit of a formula that is not exact: to its own forecasts.

Collocation weighs the errors of each instant alike. What spoils a forecast is an error that lasts,
such as that of a little friction, and only forecasts give it its due weight.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nonholo.components.recipe import Recipe
from nonholo.components.terms import Term
from nonholo.data.channels import duration
from nonholo.discovery.library import Library
from nonholo.discovery.moves import improved
from nonholo.discovery.term_moves import other_terms, significances
from nonholo.estimation.collocation import Collocation
from nonholo.estimation.shooting import Shooting
from nonholo.estimation.solver import PENALTY, Solver, is_massive
from nonholo.estimation.windows import Windows
from nonholo.watch import has_time

FEWEST_STEPS, MOST_STEPS = 16, 1024  # of a forecast, each as long as the knots are apart
MOST_STATES = 30_000  # of all the forecasts together
FEWEST_APART = 12  # forecasts that do not overlap: fewer would only be followed in their noise
COVERED = 0.75  # of the recording, which lies in stretches that are as long as a forecast
WORSE = 1.5
USEFUL = 0.3  # of the way that a forecast covers: one that misses by more is no longer linear


def finished_on_forecasts(fit: Collocation, library: Library, solver: Solver) -> Collocation:
    """The constraints stay as they were found. Without room for forecasts, so does all else."""
    held = {x for x in fit.recipe.found if x.role == "constraint"}
    recipe = replace(fit.recipe, fixed=fit.recipe.fixed | held)
    if (shooting := _longest_useful(fit, recipe, solver)) is None:
        return fit

    def offered(recipe: Recipe) -> Sequence[Term]:
        suited = library.suited_to(recipe)
        return [x for x in [*suited.terms(0), *suited.neighbours(recipe)] if x.is_friction]

    shooting = solver.converged(shooting, 6)
    with_more = improved(shooting, [other_terms(solver, offered, rounds=4)], solver)
    for candidate in (x for x in dict.fromkeys([with_more, shooting]) if x.ok):
        finished = fit.moved(replace(candidate.recipe, fixed=fit.recipe.fixed))
        for _ in range(3):
            finished = finished.with_likely_noise().settled()
        # A fit that explains each instant far worse has only followed the noise of few forecasts.
        is_sound = finished.ok and is_massive(finished, library.positions)
        if is_sound and finished.unexplained < WORSE * fit.unexplained:
            added = [x for x in finished.recipe.found if x not in fit.recipe.values]
            if not added or significances(finished, added).min() > PENALTY:
                return finished
    return fit


def _longest_useful(fit: Collocation, recipe: Recipe, solver: Solver) -> Shooting | None:
    """The horizon doubles while nearly all forecasts stay near the recording."""
    measured, useful, steps = fit.measured, None, FEWEST_STEPS
    seconds = duration(measured.episodes)
    while steps <= MOST_STEPS and has_time():
        every = max(steps * measured.spacing / 32, seconds * steps / MOST_STATES)
        windows = Windows.of(fit.start, 0.0, measured.spacing, steps, every)
        long_enough = [measured.episodes[k] for k in np.unique(windows.episode)]
        if (
            seconds < FEWEST_APART * steps * measured.spacing
            or duration(long_enough) < COVERED * seconds
        ):
            break
        shooting = solver.converged(Shooting(windows, recipe, fit.sample_noise), 2, pruning=False)
        covered = np.median((np.ptp(windows.recorded, axis=1) / fit.speed).max(1))
        miss = np.quantile((np.abs(shooting.misses[:, -1]) / fit.speed).max(1), 0.9)
        if not shooting.ok or (useful and miss > USEFUL * covered):
            break
        useful, recipe, steps = shooting, shooting.recipe, 2 * steps
    return useful
