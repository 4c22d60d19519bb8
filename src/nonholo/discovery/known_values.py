"""What a user states of a machine's parameters, and of those in the formulas beside it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from nonholo.components.recipe import Recipe
from nonholo.components.statement import Statement, parsed_texts
from nonholo.equations.expressions import Key
from nonholo.errors import InputError, offer

SLIGHT = 1e-6  # a factor of zero would hide the parameters beside it


def with_first_values(recipe: Recipe) -> Recipe:
    """Without a guess, a gain or a shape starts at one, and a bias or a further force at none."""
    statement = recipe.component(Statement)
    assert statement is not None
    ones = set(statement.shaping)
    for target, _, expression in statement.parts():
        for summand in expression.summands():
            driven = any(word[0] == "u" for word in summand.leaves("name"))
            if driven or target == "rate" or (target == "sensor" and summand.leaves("name")):
                ones.update(summand.leaves("parameter"))
            ones.update(
                key
                for x in summand.walk()
                if x.operation == "power"
                for key in x.leaves("parameter")
            )
    values = {
        key: statement.physics.guess.get(key[1], 1.0 if key in ones else SLIGHT)
        for key in statement.keys
    }
    return recipe.with_values(
        {key: float(np.clip(x, *statement.bounds(key))) for key, x in values.items()}
    )


def with_known_values(recipe: Recipe, keys: Mapping[str, Key]) -> Recipe:
    """With those parameters fixed that are `known` by one of these names."""
    statement = recipe.component(Statement)
    assert statement is not None
    known = statement.physics.known
    written = {word for *_, text in parsed_texts(statement.physics) for word in text.places}
    for word in known.keys() - written - keys.keys():
        raise InputError(
            f"known has '{word}', which is neither in a formula nor a constant that can be given. "
            + offer(word, keys)
        )
    values = {keys[word]: x for word, x in known.items() if word in keys and word not in written}
    return replace(recipe.with_values(values), fixed=recipe.fixed | {*values})
