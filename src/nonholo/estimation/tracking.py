"""The states behind a few measurements, estimated with a model whose coefficients are known."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from nonholo.data.recording import Episode
from nonholo.estimation.estimate import Estimate
from nonholo.estimation.fit import States
from nonholo.estimation.path_fit import PathFit
from nonholo.estimation.residuals import Defect, Slip
from nonholo.estimation.smoothing import RESOLUTION, Measurements, sample_step, smooth
from nonholo.models.terms import Equations

Acceleration = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]  # of q, q̇ and u
MOST_STEPS = 12


def slopes_of(
    function: Acceleration, states: States, speed: np.ndarray, spacing: float
) -> tuple[np.ndarray, np.ndarray]:
    """A network's acceleration, and its Jacobian by q and q̇ from central differences."""
    q, qdot, _, u = states
    (count, n), steps = q.shape, 1e-5 * np.r_[speed * spacing, speed]
    shifts = np.r_[np.zeros((1, 2 * n)), np.diag(steps), -np.diag(steps)]
    shifted = (np.c_[q, qdot] + shifts[:, None]).reshape(-1, 2 * n)
    values = function(shifted[:, :n], shifted[:, n:], np.tile(u, (len(shifts), 1)))
    if not np.isfinite(values).all():
        raise np.linalg.LinAlgError
    middle, ahead, behind = np.split(values.reshape(-1, count, n), [1, 1 + 2 * n])
    return middle[0], ((ahead - behind) / (2 * steps[:, None, None])).transpose(1, 2, 0)


class _DefectOfFunction(Defect):
    def __init__(self, function: Acceleration, fit: PathFit) -> None:
        states, scale = fit.states, fit.scale
        values, by_state = slopes_of(function, states, fit.speed, fit.measured.spacing)
        count, n = values.shape
        slopes = np.concatenate([-by_state, np.tile(np.eye(n), (count, 1, 1))], 2)
        self.rank, self.values = n, (states.qddot - values) / scale
        self._slopes = (slopes / scale[:, None]).reshape(count, n, 3, n)

    def slopes(self) -> np.ndarray:
        return np.asarray(self._slopes)


class _FitOfFunction(PathFit):
    function: Acceleration | None = None

    def _residuals(self, q: np.ndarray, qdot: np.ndarray) -> tuple[Slip, Defect | None]:
        slip = super()._residuals(q, qdot)[0]
        return slip, self.function and _DefectOfFunction(self.function, self)


def tracked(
    episodes: Sequence[Episode],
    model: Equations | Acceleration,
    estimate: Estimate | None,
    free_levels: bool = False,
) -> PathFit:
    """With the noise model of `estimate`. What that lacks comes from these measurements.

    With `free_levels`, so does how tightly the equations hold.
    """
    known = estimate and estimate.path_noise
    levels = known.levels if known and isinstance(model, Equations) and not free_levels else None
    measured = Measurements(episodes, known.spacing if known else sample_step(episodes))
    # The noise of single states says nothing of a tracker's.
    noise = np.maximum(estimate.noise, RESOLUTION * measured.spread) if estimate and known else None
    start, none = smooth(measured, noise), Equations(measured.n, (), np.zeros(0))
    fit = (PathFit if isinstance(model, Equations) else _FitOfFunction)(measured, start, none)
    if known:
        fit.speed, fit.scale = np.array(known.speed), np.array(known.scale)
    if isinstance(fit, _FitOfFunction) and not isinstance(model, Equations):
        fit.function = model
    with suppress(np.linalg.LinAlgError):  # where the model is singular, the last path stands
        fit = fit.moved(model if isinstance(model, Equations) else none)
        for step in range(MOST_STEPS):
            before = fit.path
            if levels:  # tightened by steps, so that the first guess need not be close
                own = np.maximum(levels, 0.1 ** (step + 1))
                fit.slip_levels, fit.defect_level = own[:-1], own[-1]
            fit = fit.settled() if levels else fit.with_likely_noise(measurements=False).settled()
            fit = fit.with_outliers_weighed()
            if step > (3 if levels else 1) and np.abs((fit.path - before) / fit.noise).max() < 0.05:
                break
    return fit
