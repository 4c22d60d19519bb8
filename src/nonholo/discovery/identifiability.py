"""What the data say of stated parameters beyond a value and an error."""

import numpy as np

from nonholo.components.statement import Statement
from nonholo.discovery.mirror_images import mirror_images
from nonholo.equations.expressions import Key, expanded, parameter
from nonholo.estimation.collocation import Collocation
from nonholo.estimation.effects import Effects
from nonholo.estimation.estimate import Parameters
from nonholo.estimation.objective import Objective
from nonholo.estimation.solver import PENALTY
from nonholo.estimation.uncertainty import PRIOR_SHARE, Uncertainty


def parameters_of(
    fit: Objective, uncertainty: Uncertainty, statement: Statement
) -> tuple[Parameters, np.ndarray]:
    """With which of them are determined."""
    keys, recipe, effects = statement.keys, fit.recipe, Effects(fit)
    names = np.array([statement.name_of(key) for key in keys], str)
    values = np.array([recipe.values[x] for x in keys])
    near, errors = uncertainty.determined(uncertainty.jacobian(keys)), uncertainty.errors(keys)
    low, high = np.array([*map(statement.bounds, keys)]).reshape(-1, 2).T
    # Within two errors, the equations may be far from linear in 1/τ, or in the width of a bump.
    bent = np.array(
        [effects.bends(*x) for x in zip(keys, 2 * errors, effects.slopes(keys).T, strict=True)],
        bool,
    )
    shaping = statement.shaping
    unseen = np.where(
        [key in shaping for key in keys],
        bent | _of_absent_terms(fit, statement, shaping),
        near & bent,
    ).astype(bool)
    of_scale = dict(zip(uncertainty.unknowns.stated, np.abs(uncertainty.of_scale), strict=True))
    determined = (
        near & ~unseen & ([of_scale[key] for key in keys] <= PRIOR_SHARE**0.5 * np.abs(values))
    )
    rivals = _rivals(fit, statement, errors, determined)

    def is_even(key: Key) -> bool:
        return np.allclose(
            effects.values_of(recipe.with_values({key: -recipe.values[key]})),
            effects.values,
            1e-9,
            1e-12,
        )

    signless = (
        determined & (low < -values) & (values > 0) & ~np.isin(names, [*statement.physics.guess])
    )
    even = [str(names[k]) for k in np.flatnonzero(signless) if is_even(keys[k])]
    images = mirror_images(fit) if isinstance(fit, Collocation) else []
    flipped = {statement.name_of(key) for image in images for key in image.flipped}
    mirrored = sorted(flipped & {*names[determined].tolist()} - {*even, *statement.physics.guess})
    combinations = []
    if not near.all():
        from nonholo.discovery.combinations import (
            determined_combinations,  # SymPy is slow to import
        )

        combinations = [*determined_combinations(statement, uncertainty, near, unseen)]
    at_bounds = names[(values == low) | (values == high)].tolist()
    by_name = dict(zip(names.tolist(), values.tolist(), strict=True))
    parameters = Parameters(
        by_name, combinations, at_bounds, even, rivals, names[unseen].tolist(), mirrored
    )
    return parameters, determined & ~np.isin(names, [*rivals])


def _of_absent_terms(fit: Objective, statement: Statement, shaping: set[Key]) -> np.ndarray:
    """Those that only shape summands whose factor would not pay a term's penalty."""
    keys = statement.keys
    if not shaping:
        return np.zeros(len(keys), bool)
    errors = dict(zip(keys, Uncertainty(fit, hold_scale=True).errors(keys), strict=True))
    doubtful = {
        x for x in keys if x not in shaping and fit.recipe.values[x] ** 2 < PENALTY * errors[x] ** 2
    }
    summands = (y for x in statement.parts() for y in expanded(x.expression))
    shown = [x for x in summands if not any(parameter(key) in x.factors() for key in doubtful)]
    seen = {key for x in shown for key in x.leaves("parameter")}
    return np.array([key not in seen for key in keys])


def _rivals(
    fit: Objective, statement: Statement, errors: np.ndarray, determined: np.ndarray
) -> dict[str, float]:
    """Other solutions' values, unless the guesses are clearly further from them.

    Signs, and half turns of a phase, are conventions.
    """
    keys, rivals, shaping = statement.keys, dict[str, float](), statement.shaping
    guess = np.array([statement.physics.guess.get(statement.name_of(key), np.nan) for key in keys])
    solutions = [np.array([solution[key] for key in keys]) for solution in fit.recipe.solutions]
    for other in solutions[1:]:
        first = solutions[0]
        least = np.maximum(10 * errors, 0.05 * np.abs(first))
        turns = np.round((other - first) / np.pi) * [key in shaping for key in keys]
        differs = determined & (np.abs(np.abs(other) - np.abs(first)) > least)
        differs &= np.abs(other - first - np.pi * turns) > least
        if not (differs & (np.abs(other - guess) > 2 * np.abs(first - guess))).any():
            rivals |= {statement.name_of(keys[k]): float(other[k]) for k in np.flatnonzero(differs)}
    return rivals
