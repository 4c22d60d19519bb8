"""A first path for an orientation that only a gyroscope shows."""

import numpy as np
import scipy  # whose parts are slow to import, and load on first use

from nonholo.components.recipe import Recipe
from nonholo.data.quaternions import with_steady_sign
from nonholo.errors import InputError
from nonholo.estimation import quantities
from nonholo.estimation.quantities import At, States
from nonholo.estimation.smoothing import Smoothed

FINER = 4  # steps between two knots


def is_orientation_hidden(recipe: Recipe) -> bool:
    return min(recipe.names.quaternion, default=-1) >= recipe.names.n_measured


def integrated_orientation(smoothed: Smoothed, recipe: Recipe) -> np.ndarray:
    """Each episode starts with the body's axes along the world's. Other hidden parts are zero."""
    measured, places = smoothed.measured, list(recipe.names.quaternion)
    unmix, at_rest = _gyroscope(recipe)
    assert smoothed.sensed is not None
    times = [
        np.linspace(t[0], t[-1], FINER * count + 1)
        for t, count in zip(measured.times, measured.space.intervals, strict=True)
    ]
    middles = [(t[1:] + t[:-1]) / 2 for t in times]
    omega = (smoothed.sensed.derivatives(middles, 1)[0] - at_rest) @ unmix.T
    steps = np.concatenate([*map(np.diff, times)])[:, None]
    turns = scipy.spatial.transform.Rotation.from_rotvec(omega * steps).as_quat()
    episodes = np.split(turns, np.cumsum([*map(len, middles)])[:-1])
    values = np.zeros((sum(map(len, times)), recipe.n))
    values[:, : measured.n] = smoothed.derivatives(times, 1)[0]
    values[:, places] = np.concatenate([*map(_accumulated, episodes)])
    return measured.through(times, values)


def _gyroscope(recipe: Recipe) -> tuple[np.ndarray, np.ndarray]:
    """The matrix that gives the angular velocity from the readings, and those at rest."""
    n, places = recipe.n, list(recipe.names.quaternion)
    rest = np.zeros((1, n))
    u = np.zeros((1, len(recipe.names.inputs)))
    at = At(recipe, States(np.eye(n)[places[3:]], rest, rest, u))
    by_rates, by_accelerations = np.split(at.by_states(quantities.readings, "va")[0], 2, 1)
    mixing = by_rates[:, places[:3]] / 2 * ~by_accelerations.any(1, keepdims=True)
    if not mixing.size or np.linalg.matrix_rank(mixing) < 3:
        raise InputError(
            "The recording has no orientation, and its sensors do not give one: expected a "
            "gyroscope's three axes, as in sensors={gx: omega_x, gy: omega_y, gz: omega_z}."
        )
    return np.linalg.pinv(mixing), at.value(quantities.readings)[0]


def _accumulated(turns: np.ndarray) -> np.ndarray:
    """The products of the first so many quaternions, from none on. Each pass doubles the reach."""
    products, reach = np.r_[np.eye(4)[3:], turns], 1
    while reach < len(products):
        turns = scipy.spatial.transform.Rotation.from_quat(products)
        earlier, later = turns[:-reach], turns[reach:]
        products[reach:], reach = (earlier * later).as_quat(), 2 * reach
    return with_steady_sign(products)
