"""How sure a fitted vehicle's coefficients and forecasts are."""

import numpy as np

from nonholo.data.cutting import Numbered, jitter_of
from nonholo.data.drives import Span, samples_of
from nonholo.data.samples import Samples
from nonholo.data.windows import STEP
from nonholo.estimation.estimate import LEVELS, Calibration, Estimate, VehicleEstimate
from nonholo.estimation.forecast_fit import FOLDS, ForecastFit
from nonholo.estimation.rollouts import Rollout
from nonholo.models.vehicle_equations import SIDE, Key, VehicleEquations

SLIP_ANGLE = 0.02  # radians: within this, the no-slip constraint holds
LEAST_EFFECT = 0.02  # of the usual motion, for an input to have a response time
RESOLUTION = 1e-3  # seconds: what the steps of a rollout may add to a response time
AT_REST = 0.1  # of the usual motion: even then a forecast may miss


def covariance_of(fit: ForecastFit) -> tuple[list[Key], np.ndarray, float]:
    """By the jackknife over the folds, since windows overlap and their misses are correlated.

    Also the factor by which held-out misses exceed the fitted ones.
    """
    model = fit.quadratic([*fit.vehicle.values])
    every = range(len(model.keys))
    changes = model.step(every, held_out=True)
    changes -= changes.mean(0)
    # Few folds understate the spread: the second factor is the variance of Student's t.
    covariance = changes.T @ changes * (FOLDS - 1) / FOLDS * (FOLDS - 1) / (FOLDS - 3)
    return model.keys, covariance, max(1, model.held_out_cost(every) / model.cost) ** 0.5


def activity(rollout: Rollout) -> np.ndarray:
    """(ahead, windows): how much the vehicle has moved since the forecast began, on average."""
    vehicle = rollout.vehicle
    motion = (
        rollout.means[rollout.windows.past :, vehicle.n :] / np.array(vehicle.usual[:2])[:, None]
    )
    sizes = np.sqrt((motion**2).mean(1))
    return np.asarray(AT_REST + sizes.cumsum(0) / np.arange(1, len(sizes) + 1)[:, None])


def usual_misses(fit: ForecastFit, optimism: float) -> tuple[np.ndarray, Calibration]:
    """(ahead, n) for an activity of one, and how the misses are spread about that."""
    misses = np.abs(fit.rollout.forecast - fit.windows.recorded) / activity(fit.rollout)
    misses, plane = np.nan_to_num(misses, nan=np.inf), [*fit.vehicle.pose[:2]]
    usual = np.quantile(misses, 0.68, axis=2, method="higher")
    usual[plane] = np.sqrt((usual[plane] ** 2).mean(0))
    ratios = (misses / usual[..., None].clip(1e-300))[:, fit.horizons - 1]
    quantiles = np.quantile(ratios, LEVELS, axis=(0, 2), method="higher").T.clip(max=1e6)
    return optimism * usual.T, Calibration((fit.horizons * STEP).tolist(), quantiles.tolist())


def estimate_of(
    fit: ForecastFit, kind: str, textbook: VehicleEquations, mishaps: list[Span], drives: Numbered
) -> Estimate:
    """`drives` are without the mishaps."""
    noise, samples = jitter_of([x.q for _, x in drives if len(x.q) > 4]), samples_of(drives, 10**7)
    assert samples is not None
    keys, covariance, optimism = covariance_of(fit)
    misses, calibration = usual_misses(fit, optimism)
    responses = []
    for number in range(len(fit.vehicle.neutral)):
        effects = _effects(fit, number)
        driven = int(effects.argmax())
        parts: list[Key] = [("delay", number), ("lag", number), ("settling", driven)]
        own = [*map(keys.index, parts)]
        weights = np.array([1, 1, _slowing(fit, driven)])
        total = (
            weights @ [fit.vehicle[x] for x in parts] if effects.max() > LEAST_EFFECT else np.nan
        )
        error = np.sqrt(weights @ covariance[np.ix_(own, own)] @ weights + RESOLUTION**2)
        responses.append([driven, float(total), float(error)])
    facts = VehicleEstimate(
        kind,
        textbook.plain(),
        responses,
        [[*x] for x in mishaps],
        *_slip_limit(fit.vehicle, samples),
        misses.tolist(),
        _share_missed(fit) * optimism,
        _stray_slip(fit.vehicle, samples),
    )
    listed = [*map(keys.index, fit.vehicle.listed)]
    signs = np.array([-1 if x[0] == "cut" else 1 for x in fit.vehicle.listed])  # shown as a limit
    own_covariance = (covariance[np.ix_(listed, listed)] * np.outer(signs, signs)).tolist()
    return Estimate(
        noise.tolist(), own_covariance, [True] * len(listed), calibration=calibration, vehicle=facts
    )


def _effects(fit: ForecastFit, number: int) -> np.ndarray:
    """How much this actuator moves each goal, as a share of the usual motion."""
    vehicle, means, actuators = fit.vehicle, fit.rollout.means[0], fit.rollout.actuators[0]
    other = actuators.copy()
    other[number] = np.roll(other[number], len(fit.windows) // 3)
    own, changed = (
        np.array(vehicle.sums(np, means[: vehicle.n], means[vehicle.n :], x))
        for x in (actuators, other)
    )
    return np.asarray(np.nanmean(np.abs(own - changed)[:SIDE], 1) / vehicle.usual[:SIDE])


def _slowing(fit: ForecastFit, k: int) -> float:
    """The usual factor on a settling time, from a goal that itself depends on what settles."""
    vehicle, step = fit.vehicle, fit.windows.past - 1
    q, motion = np.split(fit.rollout.means[step], [vehicle.n])
    nudge = 0.1 * vehicle.usual[k] * np.eye(2)[k, :, None]
    ahead, behind = (
        vehicle.sums(np, q, motion + x, fit.rollout.actuators[step])[k] for x in (nudge, -nudge)
    )
    return float(1 / max(0.1, 1 - np.nanmedian(ahead - behind) / (2 * nudge.sum())))


def _share_missed(fit: ForecastFit) -> float:
    """The position's RMS miss at the horizon, over that of a constant velocity."""
    windows, plane = fit.windows, [*fit.vehicle.pose[:2]]
    last, back = windows.seen[plane, -1], min(4, windows.past - 1)
    steady = last + (last - windows.seen[plane, -1 - back]) / back * (windows.ahead + 0.5)
    ends = fit.rollout.forecast[plane, -1], steady
    own, plain = (np.sqrt(np.nanmean((x - windows.recorded[plane, -1]) ** 2)) for x in ends)
    return float(own / (plain or STEP))


def side_velocities(vehicle: VehicleEquations, samples: Samples) -> list[np.ndarray]:
    """The speed and the turn rate, and the side slip as recorded and as the model has it."""
    q, qdot, (x, y, _, mirror) = samples.q.numpy().T, samples.qdot.numpy().T, vehicle.pose
    (speed, turn), (cos, sin) = vehicle.motion_of(np, q, qdot), vehicle.direction(np, q)
    recorded = mirror * qdot[y] * cos - qdot[x] * sin - vehicle["offset", 0] * turn
    return [speed, turn, recorded, vehicle.sums(np, q, [speed, turn], None)[SIDE]]


def _slip_limit(vehicle: VehicleEquations, samples: Samples) -> tuple[list[float], list[float]]:
    """The least speed and side acceleration at which it slips; and the greatest that were seen."""
    speed, turn, _, learned = side_velocities(vehicle, samples)
    sizes = np.abs([speed, speed * turn])
    slips = np.abs(learned) > SLIP_ANGLE * np.maximum(sizes[0], 0.2 * vehicle.usual[0])
    return (sizes[:, slips].min(1) if slips.any() else sizes.max(1)).tolist(), sizes.max(1).tolist()


def _stray_slip(vehicle: VehicleEquations, samples: Samples) -> float:
    """Noise does not last from one sample to the third after it, but a real slip does."""
    speed, _, recorded, learned = side_velocities(vehicle, samples)
    left = recorded - learned
    return float(np.sqrt(max(np.mean(left[3:] * left[:-3]), 0) / np.mean(speed**2)))
