"""The actuators' states along recorded episodes, and their derivatives by delays and lags."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nonholo.components.recipe import Recipe
from nonholo.data.channels import times_of
from nonholo.data.recording import Episode
from nonholo.equations.inputs import Response

FINER = 4  # than the samples: straight lines between those would weaken a smooth input
NUDGE = 1e-5  # of a parameter's usual size


def input_means(episode: Episode, edges: np.ndarray) -> np.ndarray:
    """(cells, k) for inputs that act at once. `edges` (2, ·) are the cells' ends."""
    if episode.u is None:
        return np.zeros((edges.shape[1], 0))
    from scipy.interpolate import make_interp_spline  # slow to import

    first, last = make_interp_spline(times_of(episode), episode.u, k=1).antiderivative()(edges)
    return np.asarray((last - first) / (edges[1] - edges[0])[:, None])


def actuator_means(
    recipe: Recipe, episodes: Sequence[Episode], cells: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """(cells, k) for each episode, whose `cells` (2, ·) have their first and last times."""
    return [
        np.stack([_means(x, episode, k, edges) for k, x in enumerate(recipe.responses)], 1)
        for episode, edges in zip(episodes, cells, strict=True)
    ]


def actuator_slopes(
    recipe: Recipe, key: Any, episodes: Sequence[Episode], cells: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """The derivatives of the same by one parameter."""
    k, count = key[1], len(recipe.responses)
    sizes = (
        np.abs(x.u[:, k] - recipe.responses[k].neutral).max() for x in episodes if x.u is not None
    )
    nudge = NUDGE * (recipe.owner(key).usual_change(key) or 10 * max(sizes) or 1.0)
    nudged = recipe.with_values({key: recipe.values.get(key, 0.0) + nudge})
    slopes = []
    for episode, edges in zip(episodes, cells, strict=True):
        after, before = (_means(x.responses[k], episode, k, edges) for x in (nudged, recipe))
        slopes.append(np.outer((after - before) / nudge, np.eye(count)[k]))
    return slopes


def _means(response: Response, episode: Episode, k: int, edges: np.ndarray) -> np.ndarray:
    assert episode.u is not None
    t, commands = times_of(episode), episode.u[:, [k]]
    if not response.held and len(t) > 1:
        from scipy.interpolate import CubicSpline  # slow to import

        fine = np.interp(np.arange(FINER * (len(t) - 1) + 1) / FINER, np.arange(len(t)), t)
        t, commands = fine, CubicSpline(t, commands)(fine)
    state = response.followed(t, commands, min(t[0], edges.min(initial=t[0])))
    first, last = state.area(edges.ravel()).reshape(2, -1)
    return np.asarray((last - first) / (edges[1] - edges[0]))
