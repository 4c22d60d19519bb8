"""How sure a fitted vehicle's coefficients and forecasts are."""

import numpy as np

from nonholo.data.windows import STEP
from nonholo.estimation.estimate import LEVELS, Calibration
from nonholo.estimation.forecast_fit import FOLDS, ForecastFit
from nonholo.estimation.rollouts import Rollout
from nonholo.models.vehicle_equations import Key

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
