"""The vehicle family's fit to a recording, and its contest with the formula."""

from dataclasses import replace

import numpy as np

from nonholo.data.cutting import Numbered
from nonholo.data.drives import cut, samples_of, spans_of, whole_drives
from nonholo.discovery.pose import find_pose
from nonholo.discovery.vehicle import FoundVehicle
from nonholo.errors import InputError
from nonholo.estimation.vehicle_estimate import estimate_of
from nonholo.evaluation.trials import Trials
from nonholo.evaluation.vehicle import UNLEARNED_ABOVE
from nonholo.learning.family_choice import with_formula_family
from nonholo.learning.progress import Progress
from nonholo.models.layers import copy_weights
from nonholo.models.vehicle import VehicleModel
from nonholo.stages.discovering import Say, Watch, watch_of
from nonholo.stages.problem import Problem, Recorded
from nonholo.storage.checkpoint import Checkpoint


def as_vehicle(problem: Problem, say: Say) -> Problem:
    own = _fitted(problem, watch_of(problem, say))
    return replace(problem, formula=own, settings=own.settings, layout=own.layout)


def may_be_a_vehicle(problem: Problem) -> bool:
    """Whether it is driven, and rolls."""
    recorded, layout = problem.recorded, problem.layout
    if recorded is None or (samples := samples_of(_drives(recorded))) is None:
        return False
    stated = getattr(problem.settings.system, "constraints", None)
    rolls = find_pose(samples, layout.is_angle, samples.u.numpy()) is not None
    return rolls and stated in ("auto", len(layout.coordinates) - 2)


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


def _drives(recorded: Recorded) -> Numbered:
    tested = spans_of(recorded.split.test, recorded.split.whole_runs)
    return cut(whole_drives(recorded.prepared), tested, inside=False)


def _fitted(problem: Problem, watch: Watch) -> Checkpoint:
    recorded, layout = problem.recorded, problem.layout
    assert recorded is not None
    if getattr(problem.settings.system, "constraints", None) not in (
        "auto",
        count := len(layout.coordinates) - 2,
    ):
        raise InputError(
            f"A vehicle with these coordinates has {count} constraints. Leave out constraints=."
        )
    if (samples := samples_of(drives := _drives(recorded))) is None:
        raise InputError(
            "model=vehicle needs positions in time. Leave out accelerations and momenta."
        )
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
    motion = np.c_[np.zeros(2), vehicle.motion_of(np, samples.q.numpy().T, samples.qdot.numpy().T)]
    layout = replace(
        layout,
        n_constraints=vehicle.n - 2,
        equations=None,
        form="qdot",
        vehicle=vehicle.plain(),
        vehicle_range=[motion.min(1).tolist(), motion.max(1).tolist()],
    )
    settings = with_formula_family(recorded.asked, "vehicle")
    model = VehicleModel(layout, settings.model)
    model.scaling.fit(samples, scaled=True)
    calm = cut(drives, found.mishaps, inside=False)
    estimate = estimate_of(fit, found.kind, found.textbook, found.mishaps, calm)
    estimate = replace(estimate, cut_short=watch.expired)
    return Checkpoint(
        settings,
        layout,
        copy_weights(model),
        0,
        progress=Progress(seconds=watch.seconds),
        estimate=estimate,
    )
