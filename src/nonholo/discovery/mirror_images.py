"""Solutions that no measurement tells apart: a hidden coordinate reversed, or turned by half.

In each, some of the stated constants change their signs.
"""

from collections.abc import Iterator
from itertools import chain, combinations, islice
from typing import NamedTuple

import numpy as np

from nonholo.components.recipe import Recipe
from nonholo.components.statement import Statement
from nonholo.equations.expressions import Key
from nonholo.estimation import quantities
from nonholo.estimation.collocation import Collocation
from nonholo.estimation.quantities import At, States
from nonholo.estimation.residuals import Defect

STATES = 12
MOST_TRIES = 300  # sets of constants, the smallest first


class Image(NamedTuple):
    """The coordinate in this `place` is multiplied by `sign`, and then `turned`."""

    place: int
    sign: float
    turned: float
    flipped: tuple[Key, ...] = ()

    def of(self, values: np.ndarray, is_position: bool = True) -> np.ndarray:
        values = values.copy()
        values[:, self.place] = self.sign * values[:, self.place] + is_position * self.turned
        return values

    def of_recipe(self, recipe: Recipe) -> Recipe:
        return recipe.with_values({key: -recipe.values[key] for key in self.flipped})


def mirror_images(fit: Collocation) -> Iterator[Image]:
    recipe, statement = fit.recipe, fit.recipe.component(Statement)
    if statement is None:
        return
    keys = [
        x
        for x in statement.keys
        if np.clip(-recipe.values[x], *recipe.bounds(x)) == -recipe.values[x]
    ]
    states = fit.states.thinned(STATES)
    misses = _misses(recipe, states, fit)
    for place in range(recipe.names.n_measured, recipe.n):
        changes = [(-1.0, 0.0), (1.0, np.pi), (-1.0, np.pi)]
        for sign, turned in changes if recipe.names.is_angle[place] else changes[:1]:
            plain = Image(place, sign, turned)
            q, qdot, qddot = (plain.of(x, x is states.q) for x in states[:3])
            sets = chain.from_iterable(combinations(keys, size) for size in range(len(keys) + 1))
            for image in (plain._replace(flipped=x) for x in islice(sets, MOST_TRIES)):
                with np.errstate(all="ignore"):
                    other = _misses(image.of_recipe(recipe), States(q, qdot, qddot, states.u), fit)
                if np.allclose(other, misses, 1e-6, 1e-8):
                    yield image
                    break


def with_likely_signs(fit: Collocation) -> Collocation:
    """The image with the signs of the guesses, and otherwise with the most positive constants."""
    statement = fit.recipe.component(Statement)
    guesses = statement.physics.guess if statement else {}
    for image in [*mirror_images(fit)]:
        values = fit.recipe.values
        signs = [(np.sign(values[key]), guesses.get(key[1])) for key in image.flipped]
        if sum(x if guess is None else 100 * x * np.sign(guess) for x, guess in signs) < 0:
            turned = fit.moved(image.of_recipe(fit.recipe), image.of(fit.path) - fit.path)
            fit = turned if turned.ok else fit
    return fit


def _misses(recipe: Recipe, states: States, fit: Collocation) -> np.ndarray:
    defect, read = Defect(recipe, states, fit.speed, fit.scale), At(recipe, states)
    return np.c_[np.abs(defect.values), np.abs(defect.slip.values), read.value(quantities.readings)]
