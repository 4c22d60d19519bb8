"""The vehicle family's fit to a recording, and its contest with the formula."""

from dataclasses import replace

import numpy as np

from nonholo.data.cutting import jitter_of
from nonholo.data.drives import cut, spans_of, whole_drives
from nonholo.data.samples import Samples
from nonholo.data.windows import STEP
from nonholo.discovery.pose import find_pose
from nonholo.discovery.vehicle import FoundVehicle
from nonholo.errors import InputError
from nonholo.estimation.estimate import Estimate, VehicleEstimate
from nonholo.estimation.forecast_fit import ForecastFit
from nonholo.estimation.vehicle_estimate import covariance_of, usual_misses
from nonholo.evaluation.trials import Trials
from nonholo.evaluation.vehicle import UNLEARNED_ABOVE, slip_limit
from nonholo.learning.family_choice import with_formula_family
from nonholo.learning.progress import Progress
from nonholo.models.layers import copy_weights
from nonholo.models.vehicle import VehicleModel
from nonholo.models.vehicle_equations import SPEED, TURN, Key
from nonholo.stages.discovering import Say, Watch, watch_of
from nonholo.stages.problem import Problem
from nonholo.storage.checkpoint import Checkpoint


def as_vehicle(problem: Problem, say: Say) -> Problem:
    own = _fitted(problem, watch_of(problem, say))
    return replace(problem, formula=own, settings=own.settings, layout=own.layout)


def may_be_a_vehicle(problem: Problem) -> bool:
    """Whether it is driven, and rolls."""
    recorded, layout = problem.recorded, problem.layout
    counts = "auto", len(layout.coordinates) - 2
    if not (recorded and recorded.raw and layout.inputs):
        return False
    stated = getattr(problem.settings.system, "constraints", None)
    return (
        stated in counts
        and find_pose(problem.train, layout.is_angle, problem.train.u.numpy()) is not None
    )


def with_vehicle_if_better(problem: Problem, say: Say) -> Problem:
    """Than the formula, unless that is enough."""
    if not problem.needs_networks:
        return problem
    try:
        own = _fitted(problem, watch_of(problem, say))
    except InputError:  # too short for one
        return problem
    assert own.estimate is not None and own.estimate.vehicle is not None
    errors = [_forecast_error(x, problem) for x in (own, problem.formula)]
    if errors[0] > errors[1] or own.estimate.vehicle.share_missed >= UNLEARNED_ABOVE:
        return problem
    choice = "The vehicle model won" + (
        f": its median forecast error on the validation motion is {errors[0]:.3g}, "
        f"and the formula's {errors[1]:.3g}."
        if np.isfinite(errors[1])
        else ", since no formula forecasts this motion."
    )
    progress = own.progress and replace(
        own.progress, seconds=own.progress.seconds + _seconds(problem.formula)
    )
    own = replace(own, estimate=replace(own.estimate, choice=choice), progress=progress)
    return replace(problem, formula=own, settings=own.settings, layout=own.layout)


def _seconds(checkpoint: Checkpoint | None) -> float:
    return checkpoint.progress.seconds if checkpoint and checkpoint.progress else 0.0


def _forecast_error(checkpoint: Checkpoint | None, problem: Problem) -> float:
    """With each coordinate in the way that it usually covers in a second."""
    if checkpoint is None or problem.recorded is None:
        return np.inf
    model = checkpoint.model().requires_grad_(False)
    if (trials := Trials.of(model, checkpoint.estimate, problem.recorded.split.validation)) is None:
        return np.inf
    misses = trials.misses[-1] / model.scaling.velocity.numpy()
    return float(np.median(np.nan_to_num(np.sqrt((misses**2).mean(1)), nan=np.inf)))


def _fitted(problem: Problem, watch: Watch) -> Checkpoint:
    recorded, layout = problem.recorded, problem.layout
    assert recorded is not None
    if not (
        drives := cut(
            whole_drives(recorded.prepared),
            spans_of(recorded.split.test, recorded.split.whole_runs),
            False,
        )
    ):
        raise InputError(
            "model=vehicle needs positions in time. Leave out accelerations and momenta."
        )
    samples = Samples.joined([problem.train, problem.validation])
    commands = np.concatenate([x.u for _, x in drives if x.u is not None])
    if (start := find_pose(samples, layout.is_angle, commands)) is None:
        raise InputError(
            "No two lengths and an angle among "
            f"{', '.join(layout.coordinates)} roll like a vehicle. "
            "Name the heading with angles=[…], check that x and y share a "
            "unit, or use model=formula."
        )
    found = FoundVehicle.of(
        start,
        layout.is_angle,
        drives,
        lambda fit: watch.tells(f"vehicle, {len(fit.vehicle.terms)} terms"),
    )
    fit, vehicle = found.fit, found.fit.vehicle
    motion = fit.rollout.means[: fit.windows.past, vehicle.n :][fit.windows.past // 2 :]
    layout = replace(
        layout,
        n_constraints=vehicle.n - 2,
        equations=None,
        form="qdot",
        vehicle=vehicle.plain(),
        vehicle_range=[np.nanmin(motion, (0, 2)).tolist(), np.nanmax(motion, (0, 2)).tolist()],
    )
    settings = with_formula_family(recorded.asked, "vehicle")
    model = VehicleModel(layout, settings.model)
    model.scaling.fit(samples, scaled=True)
    noise = jitter_of([x.q for _, x in drives if len(x.q) > 4])
    estimate = _estimate(found, noise)
    return Checkpoint(
        settings,
        layout,
        copy_weights(model),
        0,
        progress=Progress(seconds=watch.seconds),
        estimate=estimate,
    )


def _estimate(found: FoundVehicle, noise: np.ndarray) -> Estimate:
    fit = found.fit
    keys, covariance, optimism = covariance_of(fit)
    misses, calibration = usual_misses(fit, optimism)
    responses = []
    for number in range(len(fit.vehicle.neutral)):
        parts: list[Key] = [
            ("delay", number),
            ("lag", number),
            ("settling", driven := _driven_by(fit, number)),
        ]
        own = [*map(keys.index, parts)]
        total = sum(fit.vehicle[x] for x in parts)
        responses.append([driven, float(total), float(np.sqrt(covariance[np.ix_(own, own)].sum()))])
    facts = VehicleEstimate(
        found.kind,
        found.textbook.plain(),
        responses,
        [[*x] for x in found.mishaps],
        *slip_limit(fit.rollout),
        misses.tolist(),
        _share_missed(fit) * optimism,
    )
    listed = [*map(keys.index, fit.vehicle.listed)]
    signs = np.array([-1 if x[0] == "cut" else 1 for x in fit.vehicle.listed])  # shown as a limit
    own_covariance = (covariance[np.ix_(listed, listed)] * np.outer(signs, signs)).tolist()
    return Estimate(
        noise.tolist(), own_covariance, [True] * len(listed), calibration=calibration, vehicle=facts
    )


def _driven_by(fit: ForecastFit, number: int) -> int:
    """The goal that this actuator moves most."""
    vehicle, means, actuators = fit.vehicle, fit.rollout.means[0], fit.rollout.actuators[0]
    other = actuators.copy()
    other[number] = np.roll(other[number], len(fit.windows) // 3)
    own, changed = (
        np.array(vehicle.sums(np, means[: vehicle.n], means[vehicle.n :], x))
        for x in (actuators, other)
    )
    return max((SPEED, TURN), key=lambda k: np.nanmean(np.abs(own - changed)[k]) / vehicle.usual[k])


def _share_missed(fit: ForecastFit) -> float:
    """The position's RMS miss at the horizon, over that of a constant velocity."""
    windows, plane = fit.windows, [*fit.vehicle.pose[:2]]
    last, back = windows.seen[plane, -1], min(4, windows.past - 1)
    steady = last + (last - windows.seen[plane, -1 - back]) / back * (windows.ahead + 0.5)
    ends = fit.rollout.forecast[plane, -1], steady
    own, plain = (np.sqrt(np.nanmean((x - windows.recorded[plane, -1]) ** 2)) for x in ends)
    return float(own / (plain or STEP))
