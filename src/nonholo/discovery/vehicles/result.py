"""A fitted vehicle, with its noise model and what an engineer would ask of it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import casadi as ca
import numpy as np
from scipy.linalg import block_diag

from nonholo.components.recipe import Recipe
from nonholo.components.sensors import Sensors
from nonholo.components.vehicle import SIDE, SPEED, Vehicle
from nonholo.data.cutting import SHORTEST, Span, cut
from nonholo.discovery.result import estimated
from nonholo.discovery.vehicles.drives import MOVING, Drives
from nonholo.discovery.vehicles.pose import SLIP_ANGLE, side_velocities
from nonholo.discovery.vehicles.search import FoundVehicle
from nonholo.equations.equations import Equations
from nonholo.equations.expressions import Key
from nonholo.equations.symbols import SX
from nonholo.estimation.collocation import Collocation
from nonholo.estimation.estimate import Estimate, VehicleEstimate
from nonholo.estimation.measurements import Measurements, excerpts
from nonholo.estimation.quantities import At, States
from nonholo.estimation.shooting import Shooting
from nonholo.estimation.smoothing import Smoothed, spacing_and_bins
from nonholo.watch import affordable

LEAST_EFFECT = 0.02  # of the usual motion, for an input to have a response time
RESOLUTION = 0.03  # of a step: what a rollout may add to a response time
NOISE_KNOTS = 2000
ABSENT = 0.2  # the prior of an absent term: its RMS change of the rates, over their own
ORDER = ["limit", "dead zone", "delay", "lag", "misalignment", "offset", "tyres", "wheels"]
ORDER += ["restraint", "settling", "vehicle term"]


def vehicle_estimated(found: FoundVehicle, drives: Drives) -> tuple[Recipe, Estimate]:
    fit = found.fit
    keys: list[Any] = [*fit.recipe.values]
    keys.sort(key=lambda x: (ORDER.index(x[0]), x[1]))
    recipe, estimate = estimated(fit, keys)
    # The terms that the data could not rule out widen the bands wherever they would matter.
    estimate = replace(estimate, root=estimated(fit, keys, (), _priors(fit, found.absent))[1].root)
    covariance, textbook = np.array(estimate.covariance), found.textbook
    responses = [_response(fit, recipe, covariance, k) for k in range(len(recipe.responses))]
    if (of_sensors := drives.of_sensors) and (sensors := of_sensors.recipe.component(Sensors)):
        values = of_sensors.recipe.values
        own = estimated(of_sensors, [*of_sensors.recipe.values])[1]
        recipe, textbook = (x.with_component(sensors, values) for x in (recipe, textbook))
        if values:
            covariance = block_diag(covariance, own.covariance)
            determined = estimate.determined + own.determined
            estimate = replace(estimate, covariance=covariance.tolist(), determined=determined)
    path, of_textbook = _followed(drives, found.disturbances, recipe, textbook)
    facts = VehicleEstimate(
        found.kind,
        textbook.plain(),
        responses,
        *_slip_limit(recipe, fit),
        _stray_slip(recipe, fit),
        of_textbook.looseness.tolist(),
    )
    return recipe, replace(
        estimate,
        noise=path.sample_noise.tolist(),
        path_noise=path.path_noise(),
        disturbances=[list(x) for x in sorted(found.disturbances)],
        vehicle=facts,
    )


def ranges_of(fit: Shooting) -> tuple[list[list[float]], list[list[float]]]:
    """The least and the greatest speeds, and the same of the actuators while it moved."""
    speeds = fit.rollout.paths[:, :, fit.recipe.n :]
    moving = np.abs(speeds[:, 1:, SPEED]) > MOVING * np.abs(speeds[:, 0, SPEED]).mean()
    seen = speeds[:, :2].reshape(-1, speeds.shape[2]), fit.rollout.inputs[moving]
    first, second = ([x.min(0, initial=0).tolist(), x.max(0, initial=0).tolist()] for x in seen)
    return first, second


def _followed(drives: Drives, spans: Sequence[Span], *recipes: Recipe) -> list[Collocation]:
    """The undisturbed motion, with the noise model that each recipe needs."""
    parts = cut(drives.stretches, spans, inside=False)
    calm = [x.episode for x in parts if x.episode.usable >= SHORTEST]
    spacing = spacing_and_bins(calm)[0]
    smoothed = Smoothed.of(Measurements(excerpts(calm, affordable(NOISE_KNOTS) * spacing), spacing))
    paths = []
    for path in (Collocation(smoothed, recipe) for recipe in recipes):
        for _ in range(6):
            path = following if (following := path.with_likely_noise().settled()).ok else path
        paths.append(path)
    return paths


def _speed_rates(equations: Equations) -> SX:
    """Of the speed and the turn rate. The first entries of q̇ stand for the speeds."""
    speeds = equations.speeds
    assert speeds is not None
    placed = equations.qdot[: speeds.symbols.numel()]
    return ca.substitute(speeds.rates[:SIDE], speeds.symbols, placed)


def _in_speeds(fit: Shooting) -> States:
    speeds = fit.rollout.paths[:, 0, fit.recipe.n :]
    return fit.states._replace(qdot=np.pad(speeds, [(0, 0), (0, fit.recipe.n - speeds.shape[1])]))


def _priors(fit: Shooting, keys: Sequence[Key]) -> dict[Any, float]:
    """The precision of each, with which its term would be small amid the recorded driving."""
    keys = [key for key in keys if key[0] == "vehicle term" and key[1] < SIDE]
    at = At(fit.recipe, _in_speeds(fit))
    usual = np.sqrt((at.value(_speed_rates) ** 2).mean(0)).clip(1e-150)
    squares = ((at.by_parameters(_speed_rates, keys) / usual[:, None]) ** 2).mean(0).sum(0)
    return {key: x / ABSENT**2 for key, x in zip(keys, squares, strict=True) if x > 0}


def _response(fit: Shooting, recipe: Recipe, covariance: np.ndarray, k: int) -> list[float]:
    """The speed that an input moves most, its total response time, and the error of that.

    A speed that takes longer than a forecast to settle is not what the input sets: that is an
    acceleration, which responds once the actuator has.
    """
    vehicle, states, listed = recipe.component(Vehicle), _in_speeds(fit), [*recipe.values]
    assert vehicle is not None
    free = recipe.without(key for key in listed if key[0] in ("restraint", "wheels"))
    usual = np.array(vehicle.usual[:SIDE])

    def rates(**changes: np.ndarray) -> np.ndarray:
        return At(free, states._replace(**changes)).value(_speed_rates) / usual

    # How quickly each returns to its goal, which may itself depend on it.
    nudges = 0.1 * usual[:, None] * np.eye(SIDE, recipe.n)
    returns = [rates(qdot=states.qdot - x) - rates(qdot=states.qdot + x) for x in nudges]
    settling = 0.2 / np.diagonal(np.median(returns, 1)).clip(1e-9)
    other = states.u.copy()
    other[:, k] = np.roll(other[:, k], len(other) // 3)
    effects = np.abs(rates() - rates(u=other)).mean(0) * settling.clip(max=vehicle.horizon)
    weights: dict[Key, float] = {("delay", k): 1.0, ("lag", k): 1.0}
    total, driven = recipe.responses[k].delay + recipe.responses[k].lag, int(effects.argmax())
    if settling[driven] < vehicle.horizon:
        total += settling[driven]
        if (own := ("settling", driven)) in listed:
            weights[own] = settling[driven] / recipe.values[own]
    places, slopes = [*map(listed.index, weights)], np.array([*weights.values()])
    variance = slopes @ covariance[np.ix_(places, places)] @ slopes
    error = np.sqrt(variance + (RESOLUTION * fit.windows.step) ** 2)
    share = np.mean(states.u[:, k] != other[:, k])  # a brake is seldom used
    return [driven, float(total) if effects.max() > LEAST_EFFECT * share else np.nan, float(error)]


def _slip_limit(recipe: Recipe, fit: Shooting) -> tuple[list[float], list[float]]:
    """The least speed and side acceleration at which it slips; and the greatest that were seen."""
    speed, turn, _, learned = side_velocities(recipe, fit.states.q, fit.states.qdot)
    if (speeds := fit.rollout.paths[:, fit.windows.steps // 4, recipe.n :]).shape[1] > SIDE:
        speed, turn, learned = np.nan_to_num(speeds.T)  # a start's side velocity has its noise
    sizes = np.abs([speed, speed * turn])
    slips = np.abs(learned) > SLIP_ANGLE * sizes[0]
    slips &= sizes[0] > MOVING * np.sqrt(np.mean(speed**2))
    return (sizes[:, slips].min(1) if slips.any() else sizes.max(1)).tolist(), sizes.max(1).tolist()


def _stray_slip(recipe: Recipe, fit: Shooting) -> float:
    """Noise does not last from one window to the next but one, but a real slip does."""
    speed, _, recorded, learned = side_velocities(recipe, fit.states.q, fit.states.qdot)
    left = recorded - learned
    return float(np.sqrt(max(np.mean(left[2:] * left[:-2]), 0) / np.mean(speed**2)))
