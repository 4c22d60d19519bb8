"""A pivot or a shape, from the constraints alone: the point that touches must not move."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy  # whose parts are slow to import, and load on first use

from nonholo.components.body import SURROUNDINGS, Body
from nonholo.components.component import Names
from nonholo.components.recipe import Recipe
from nonholo.components.shapes import SHAPES
from nonholo.estimation import quantities
from nonholo.estimation.quantities import At, States
from nonholo.estimation.solver import PENALTY
from nonholo.watch import has_time

STATES = 300
STARTS = 5  # of a shape that may be turned
FLOOR = {x: count for x, count in SURROUNDINGS.items() if x != "gravity_change"}


class Geometry(NamedTuple):
    """A `recipe` with only constraints, and its usual `slip` as a speed."""

    recipe: Recipe
    slip: float

    @property
    def score(self) -> float:
        """As −2 log likelihood, with the penalties."""
        return float(6 * STATES * np.log(self.slip) + PENALTY * len(self.recipe.values))


def slips_of(recipe: Recipe, states: States) -> np.ndarray:
    """(states, 3)"""
    return At(recipe, states).value(quantities.constraints)[:, :3]


def geometries(names: Names, like: Body, states: States, motions: list[str]) -> list[Geometry]:
    """The best of each kind and shape, with the best of all first."""
    states, found = states.thinned(STATES), list[Geometry]()
    if "pivoted" in motions:
        body = replace(like, motion="pivoted")
        found.append(
            _fitted(Recipe(names, (body,), dict.fromkeys(body.geometry(names), 0.0)), states)
        )
    if "rolling" in motions:
        found += _shapes(names, like, states)
    return sorted(found, key=lambda x: x.score)


def _shapes(names: Names, like: Body, states: States) -> Iterator[Geometry]:
    random = np.random.default_rng(0)
    shared: dict[Any, float] = {(x, k): 0.0 for x, count in FLOOR.items() for k in range(count)}
    best: dict[str, Geometry] = {}
    for shape in SHAPES:
        body, starts = replace(like, motion="rolling", shape=shape), []
        for _ in range(1 if shape == "ball" or not has_time() else STARTS):
            values = dict.fromkeys(body.geometry(names), 0.0) | shared
            for key in values:
                if key[0] == "size" or (key[0] == "stretch" and key[1] == key[2]):
                    values[key] = like.size * np.exp(random.normal(0, 0.7))
                elif key[0] == "shape turn":
                    values[key] = random.uniform(-0.7, 0.7)
            starts.append(values)
        if shape == "torus":
            starts[0] = {**best["disk"].recipe.values, ("size", "tube_radius"): 0.1 * like.size}
        fits = [_fitted(Recipe(names, (body,), x), states, 12) for x in starts]
        best[shape] = _fitted(min(fits, key=lambda x: x.slip).recipe, states)
        if shape == "ball":  # whose floor and centre serve the others too
            shared = {k: x for k, x in best[shape].recipe.values.items() if k[0] != "size"}
    least = min(x.score for x in best.values())
    return (_on_a_plainer_floor(x, states) for x in best.values() if x.score < least + STATES)


def _on_a_plainer_floor(geometry: Geometry, states: States) -> Geometry:
    for kinds in (
        ["floor_velocity", "table_rate", "slope"],
        ["slope", "floor_velocity"],
        ["floor_velocity", "table_rate"],
        ["slope"],
        ["floor_velocity"],
    ):
        if (keys := [key for key in geometry.recipe.values if key[0] in kinds]) and has_time():
            plainer = _fitted(geometry.recipe.without(keys), states)
            geometry = min(geometry, plainer, key=lambda x: x.score)
    return geometry


def _fitted(recipe: Recipe, states: States, steps: int = 40) -> Geometry:
    """A stretch that slips counts for little, since each round weighs by the last one's misses."""
    keys, weights = [*recipe.values], np.ones((len(states.q), 1))
    low = np.array([recipe.bounds(key)[0] for key in keys])

    def at(x: np.ndarray) -> Recipe:
        return recipe.with_values(dict(zip(keys, x.tolist(), strict=True)))

    def misses(x: np.ndarray) -> np.ndarray:
        return np.nan_to_num(weights * slips_of(at(x), states), nan=1e9).ravel()

    def jacobian(x: np.ndarray) -> np.ndarray:
        slopes = At(at(x), states).by_parameters(quantities.constraints, keys)[:, :3]
        return np.nan_to_num(weights[..., None] * slopes).reshape(-1, len(keys))

    x = np.array([*recipe.values.values()])
    for _ in range(3):
        sizes = np.linalg.norm(
            np.nan_to_num(slips_of(at(x), states), nan=1e9), axis=1, keepdims=True
        )
        weights = (1 + (sizes / (3 * np.median(sizes) + 1e-100)) ** 2) ** -1
        x = scipy.optimize.least_squares(
            misses, x, jacobian, (low, np.inf), x_scale="jac", ftol=1e-3, max_nfev=steps
        ).x
    sizes = np.linalg.norm(np.nan_to_num(slips_of(at(x), states), nan=1e9), axis=1)
    usual = np.sqrt(np.mean(sizes.clip(max=3 * np.median(sizes)) ** 2))
    return Geometry(at(x), float(usual) + 1e-100)
