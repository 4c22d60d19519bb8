"""The states behind a few measurements, estimated with a model whose coefficients are known."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from nonholo.components.recipe import Recipe
from nonholo.data.channels import sample_step
from nonholo.data.recording import Episode
from nonholo.estimation.collocation import Collocation
from nonholo.estimation.estimate import Estimate, PathNoise
from nonholo.estimation.hidden_paths import first_path, needs_first_path
from nonholo.estimation.measurements import Measurements
from nonholo.estimation.quantities import States
from nonholo.estimation.residuals import Defect
from nonholo.estimation.sensing import SensorNoise
from nonholo.estimation.smoothing import RESOLUTION, Smoothed
from nonholo.models.fitted import FittedModel

MOST_STEPS = 12


def acceleration_and_jacobian(
    model: FittedModel, states: States, fit: Collocation
) -> tuple[np.ndarray, np.ndarray]:
    """A network's, by q and q̇, from central differences."""
    q, qdot, _, u = states
    (count, n), steps = q.shape, 1e-5 * np.r_[fit.speed * fit.measured.spacing, fit.speed]
    shifts = np.r_[np.zeros((1, 2 * n)), np.diag(steps), -np.diag(steps)]
    shifted = (np.c_[q, qdot] + shifts[:, None]).reshape(-1, 2 * n)
    values = model.call(
        model.acceleration, shifted[:, :n], shifted[:, n:], np.tile(u, (len(shifts), 1))
    )
    middle, ahead, behind = np.split(values.reshape(-1, count, n), [1, 1 + 2 * n])
    return middle[0], ((ahead - behind) / (2 * steps[:, None, None])).transpose(1, 2, 0)


class _NetworkDefect(Defect):
    def __init__(self, model: FittedModel, fit: Collocation) -> None:
        values, self._jacobian = acceleration_and_jacobian(model, fit.states, fit)
        self.rank = fit.recipe.n
        self.values = (fit.states.qddot - values) / fit.scale
        self._scale = fit.scale

    clearance = np.zeros(0)

    @cached_property
    def slopes(self) -> np.ndarray:
        count, n = self.values.shape
        slopes = np.concatenate([-self._jacobian, np.tile(np.eye(n), (count, 1, 1))], 2)
        return np.asarray(slopes / self._scale[:, None]).reshape(count, n, 3, n)


class _Tracking(Collocation):
    network: FittedModel | None = None

    def _defect(self, states: States) -> Defect | None:
        return (
            super()._defect(states) if self.network is None else _NetworkDefect(self.network, self)
        )


def tracked(
    episodes: Sequence[Episode], model: FittedModel, estimate: Estimate | None, refit: bool = False
) -> Collocation:
    """With the noise model of `estimate`. What that lacks comes from these measurements.

    With `refit`, so does how tightly the equations hold. Where the model is singular, the result is
    a plain smoothing.
    """
    known, none = estimate and estimate.path_noise, Recipe(model.layout.names)
    if not (model.recipe and model.recipe.equations.sensed):
        episodes = [replace(x, readings=None) for x in episodes]
    step, noise = sample_step(episodes), None
    spacing, bins = (known.spacing, known.bins or step) if known else (step, step)
    measured = Measurements(episodes, spacing, bins=bins)
    if estimate and known and measured.n:  # the noise of single states says nothing of a tracker's
        noise = np.maximum(_deviations(estimate, known, step), RESOLUTION * measured.spread)
    smoothed, scales = Smoothed.of(measured, noise), model.scales
    if model.recipe and needs_first_path(smoothed, model.recipe):
        spread = np.where(np.isfinite(scales.high), (scales.high - scales.low) / 4, scales.spread)
        path = first_path(smoothed, model.recipe, scales.centre, spread)
        fit = _Tracking(smoothed, model.recipe, path)
    else:
        fit = _Tracking(smoothed, none)
    fit.input_noise = np.array(known.input_noise if known and model.recipe else [])
    if known:
        fit.speed, fit.scale = np.array(known.speed), np.array(known.scale)
        fit.memory = np.array(known.memory[: measured.n] or fit.memory)
        fit.noise = np.r_[smoothed.noise, known.deviations[measured.n :]]
        fit.sensor_noise = dict(
            enumerate(map(SensorNoise, known.sensor_noise, known.sensor_memory))
        )
    # The commands from before the first row are unknown, which a sensor of a rate shows at once.
    for response in model.responses if measured.sensed else ():
        points = measured.for_dynamics
        since = (points.t - measured.space.begin[points.episode] - response.delay).clip(0)
        fit.disturbed = np.maximum(fit.disturbed, np.exp(-2 * since / response.lag))
    fit.network = None if model.recipe else model
    looseness = known.looseness if known and model.recipe and not refit else None
    following = fit.moved(model.recipe or none)
    for number in range(MOST_STEPS):
        if looseness:  # tightened by steps, so that the first guess need not be close
            following = following.held_to(np.maximum(looseness, 0.1 ** (number + 1)))
        else:
            following = following.with_likely_looseness()
        if not (following := following.settled().with_outliers_weighed()).ok:
            break
        change, fit = np.abs((following.path - fit.path) / fit.noise).max(), following
        if number > (3 if looseness else 1) and change < 0.05:
            break
    return fit


def _deviations(estimate: Estimate, known: PathNoise, step: float) -> np.ndarray:
    """Samples further apart than the recording's share less of their noise."""
    share = min(1, known.step / step) ** 0.5
    if not known.deviations:
        return np.array(estimate.noise)
    deviations = np.array(known.deviations[: len(estimate.noise)])
    return np.maximum(share * deviations, np.minimum(deviations, estimate.noise))
