"""A fitted vehicle, with its noise model and what an engineer would ask of it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import casadi as ca
import numpy as np

from nonholo.components.recipe import Recipe
from nonholo.components.vehicle import SIDE, Vehicle
from nonholo.data.cutting import SHORTEST, Span, Stretch, cut
from nonholo.discovery.result import estimated
from nonholo.equations.equations import Equations
from nonholo.equations.symbols import SX
from nonholo.estimation.collocation import Collocation
from nonholo.estimation.estimate import Estimate, VehicleEstimate
from nonholo.estimation.measurements import Measurements, excerpts
from nonholo.estimation.quantities import At, States
from nonholo.estimation.shooting import Shooting
from nonholo.estimation.smoothing import Smoothed, spacing_and_bins

SLIP_ANGLE = 0.02  # radians: within this, the no-slip constraint holds
LEAST_EFFECT = 0.02  # of the usual motion, for an input to have a response time
RESOLUTION = 1e-3  # seconds: what the steps of a rollout may add to a response time
NOISE_KNOTS = 2000
ORDER = [
    "limit",
    "dead zone",
    "delay",
    "lag",
    "misalignment",
    "offset",
    "restraint",
    "settling",
    "vehicle term",
    "vehicle unit",
]


def vehicle_estimated(
    fit: Shooting,
    textbook: Recipe,
    kind: str,
    drives: Sequence[Stretch],
    disturbances: Sequence[Span],
) -> tuple[Recipe, Estimate]:
    keys: list[Any] = [*fit.recipe.values]
    recipe, estimate = estimated(fit, sorted(keys, key=lambda x: (ORDER.index(x[0]), x[1])))
    calm = [
        x.episode
        for x in cut(drives, disturbances, inside=False)
        if np.isfinite(x.episode.q).sum(0).min() >= SHORTEST
    ]
    spacing = spacing_and_bins(calm)[0]
    path = Collocation(
        Smoothed.of(Measurements(excerpts(calm, NOISE_KNOTS * spacing), spacing)), recipe
    )
    for _ in range(4):
        path = following if (following := path.with_likely_noise().settled()).ok else path
    responses = [
        _response(fit, recipe, np.array(estimate.covariance), k)
        for k in range(len(recipe.responses))
    ]
    facts = VehicleEstimate(
        kind,
        textbook.plain(),
        responses,
        *_slip_limit(recipe, fit.states),
        _stray_slip(recipe, fit),
    )
    spans = [list(x) for x in sorted(disturbances)]
    return recipe, replace(
        estimate,
        noise=path.sample_noise.tolist(),
        path_noise=path.path_noise(),
        disturbances=spans,
        vehicle=facts,
    )


def _sideways(equations: Equations) -> SX:
    assert equations.speeds is not None
    ideal = equations.constraints[0]
    return ca.vertcat(equations.speeds.of_velocity, ideal, ideal - equations.enforced[0])


def side_velocities(recipe: Recipe, q: np.ndarray, qdot: np.ndarray) -> np.ndarray:
    """(4, states): the speed, the turn rate, and the side slip as given and as modelled."""
    states = States(q, qdot, 0 * q, np.zeros(len(recipe.names.inputs)))
    return At(recipe, states).value(_sideways).T


def _speed_rates(equations: Equations) -> SX:
    """For which the first entries of q̇ stand for the speeds."""
    assert equations.speeds is not None
    return ca.substitute(equations.speeds.rates, equations.speeds.symbols, equations.qdot[:SIDE])


def _response(fit: Shooting, recipe: Recipe, covariance: np.ndarray, k: int) -> list[float]:
    """The goal that an input moves most, its total response time, and the error of that."""
    vehicle, states, listed = recipe.component(Vehicle), fit.states, [*recipe.values]
    assert vehicle is not None
    free = recipe.without(("restraint", number) for number in range(SIDE))
    settling, usual = (
        np.array([recipe.values["settling", x] for x in range(SIDE)]),
        np.array(vehicle.usual[:SIDE]),
    )

    def goals(nudge: np.ndarray, u: np.ndarray) -> np.ndarray:
        speeds = np.pad(fit.rollout.paths[:, 0, recipe.n :] + nudge, [(0, 0), (0, recipe.n - SIDE)])
        return np.asarray(
            At(free, states._replace(qdot=speeds, u=u)).value(_speed_rates) * settling
        )

    other = states.u.copy()
    other[:, k] = np.roll(other[:, k], len(other) // 3)
    effects = np.abs(goals(0 * usual, states.u) - goals(0 * usual, other)).mean(0) / usual
    nudge = 0.1 * usual * np.eye(SIDE)[driven := int(effects.argmax())]
    # A goal that itself depends on what settles makes that slower or quicker.
    restoring = np.median((goals(-nudge, states.u) - goals(nudge, states.u))[:, driven]) / (
        2 * nudge.sum()
    )
    keys, weights = (
        [("delay", k), ("lag", k), ("settling", driven)],
        np.array([1, 1, 1 / max(0.1, restoring)]),
    )
    places = [*map(listed.index, keys)]
    total = (
        weights @ [recipe.values[key] for key in keys] if effects.max() > LEAST_EFFECT else np.nan
    )
    return [
        driven,
        float(total),
        float(np.sqrt(weights @ covariance[np.ix_(places, places)] @ weights + RESOLUTION**2)),
    ]


def _slip_limit(recipe: Recipe, states: States) -> tuple[list[float], list[float]]:
    """The least speed and side acceleration at which it slips; and the greatest that were seen."""
    speed, turn, _, learned = side_velocities(recipe, states.q, states.qdot)
    sizes = np.abs([speed, speed * turn])
    slips = np.abs(learned) > SLIP_ANGLE * np.maximum(sizes[0], 0.2 * np.sqrt(np.mean(speed**2)))
    return (sizes[:, slips].min(1) if slips.any() else sizes.max(1)).tolist(), sizes.max(1).tolist()


def _stray_slip(recipe: Recipe, fit: Shooting) -> float:
    """Noise does not last from one window to the next but one, but a real slip does."""
    speed, _, recorded, learned = side_velocities(recipe, fit.states.q, fit.states.qdot)
    left = recorded - learned
    return float(np.sqrt(max(np.mean(left[2:] * left[:-2]), 0) / np.mean(speed**2)))
