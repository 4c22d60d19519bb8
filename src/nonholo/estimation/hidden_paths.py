"""A first path for what no column measures, pieced together from fits of overlapping windows."""

from dataclasses import replace

import numpy as np

from nonholo.components.recipe import Recipe
from nonholo.estimation import quantities
from nonholo.estimation.collocation import Collocation
from nonholo.estimation.hidden_orientation import integrated_orientation, is_orientation_hidden
from nonholo.estimation.linear_algebra import matvec
from nonholo.estimation.quantities import At, States
from nonholo.estimation.rollout import Rollout
from nonholo.estimation.smoothing import Smoothed
from nonholo.estimation.window_fits import Draws, WindowFits
from nonholo.estimation.windows import Windows
from nonholo.watch import affordable

STEPS = 48  # of a window, each as long as the knots are apart
ROUNDS, MOST_PASSES = 2, 10
# Where two hidden paths fit a window about as well, the one that continues the last window wins.
CONTINUITY = 2.0
SPARSE = 4.0  # knots between two positions, beyond which they do not show the motion by themselves


def needs_first_path(smoothed: Smoothed, recipe: Recipe) -> bool:
    measured = smoothed.measured
    is_sparse = any(x.step > SPARSE * measured.spacing for x in measured.channels)
    return measured.n < recipe.n or bool(is_sparse and smoothed.sensed and recipe.has_dynamics)


def windows_of(smoothed: Smoothed, steps: int, cover_all: bool = True) -> Windows:
    """They overlap by half. Short episodes get shorter windows."""
    lengths = [*map(np.ptp, smoothed.measured.times)]
    shortest = float(min(lengths) if cover_all else np.median(lengths))
    step = min(smoothed.measured.spacing, shortest / 8)
    steps = min(steps, int(shortest / step - 1e-6) - 1)
    return Windows.of(smoothed, 0.0, step, steps, steps * step / 2)


def started_like(smoothed: Smoothed, fit: Collocation) -> Collocation:
    """The recipe of `fit` on other measurements."""
    if not needs_first_path(smoothed, fit.recipe):
        return Collocation(smoothed, fit.recipe)
    states = np.c_[fit.states.q, fit.states.qdot]
    return Collocation(
        smoothed, fit.recipe, first_path(smoothed, fit.recipe, states.mean(0), states.std(0))
    )


def first_path(
    smoothed: Smoothed, recipe: Recipe, centre: np.ndarray, spread: np.ndarray
) -> np.ndarray:
    """For states (q, q̇) that usually lie about `spread` from `centre`."""
    if is_orientation_hidden(recipe):
        return integrated_orientation(smoothed, recipe)
    if (rolled := _rolled(smoothed, recipe)) is not None:
        return rolled
    fits = WindowFits(recipe, smoothed, windows_of(smoothed, STEPS))
    draws = fits.started(*(x[None] for x in (recipe.theta, recipe.theta, centre, spread + 1e-100)))
    for _ in range(affordable(ROUNDS)):
        draws = fits.refined(fits.redrawn(draws), 2, with_theta=False)
        for from_a_neighbour in (_from_the_window_before, _from_the_window_after):
            draws = fits.with_best_of(draws, from_a_neighbour(fits, draws), 3)
    for _ in range(affordable(MOST_PASSES)):
        before = draws.starts
        draws = fits.with_best_of(draws, _from_the_window_before(fits, draws), 3, CONTINUITY)
        if (np.abs(draws.starts - before) <= 0.2 * spread)[..., ~fits.is_measured].all():
            break
    return _pieced_together(smoothed, fits, draws)


def _rolled(smoothed: Smoothed, recipe: Recipe) -> np.ndarray | None:
    """Where the constraints alone give the hidden velocities, as those of wheels, and nothing
    depends on their positions."""
    measured, n = smoothed.measured, smoothed.measured.n
    if not (0 < recipe.n - n <= recipe.m and recipe.equations.cyclic[n:].all()):
        return None
    times = [
        np.linspace(t[0], t[-1], 2 * k + 1)
        for t, k in zip(measured.times, measured.space.intervals, strict=True)
    ]
    q, qdot = (np.pad(x, [(0, 0), (0, recipe.n - n)]) for x in smoothed.derivatives(times, 2))
    at = At(recipe, States(q, qdot, 0 * q, np.zeros((len(q), len(recipe.names.inputs)))))
    normals = at.matrix(quantities.normals)[..., n:]
    if recipe.equations.nonlinear or np.linalg.matrix_rank(normals).min() < recipe.n - n:
        return None
    rates = -matvec(np.linalg.pinv(normals), at.value(quantities.constraints))
    episodes = zip(times, np.split(rates, np.cumsum([*map(len, times)])[:-1]), strict=True)
    q[:, n:] = np.concatenate([(t[1] - t[0]) * (x.cumsum(0) - (x + x[0]) / 2) for t, x in episodes])
    return measured.through(times, q)


def _paths(fits: WindowFits, draws: Draws) -> np.ndarray:
    return fits.rollout(draws.starts[0], draws.theta, np.arange(len(fits.windows))).paths


def _from_the_window_before(fits: WindowFits, draws: Draws) -> np.ndarray:
    windows, starts = fits.windows, draws.starts[0].copy()
    later = np.flatnonzero(np.diff(windows.episode) == 0) + 1
    steps = np.rint((windows.began[later] - windows.began[later - 1]) / windows.step).astype(int)
    starts[later] = np.nan_to_num(_paths(fits, draws)[later - 1, steps.clip(max=windows.steps)])
    return starts[None, :, None]


def _from_the_window_after(fits: WindowFits, draws: Draws) -> np.ndarray:
    """Backward in time, which mends a first window as no window before it can."""
    windows, starts = fits.windows, draws.starts[0].copy()
    if len(earlier := np.flatnonzero(np.diff(windows.episode) == 0)):
        steps = np.rint((windows.began[earlier + 1] - windows.began[earlier]) / windows.step)
        steps = steps.astype(int).clip(1, windows.steps)
        inputs = fits.inputs[
            earlier[:, None], (steps[:, None] - 1 - np.arange(steps.max())).clip(0)
        ]
        backward = replace(windows, step=-windows.step)
        paths = Rollout(fits.recipe, backward, starts[earlier + 1], inputs, draws.theta).paths
        starts[earlier] = np.nan_to_num(paths[np.arange(len(earlier)), steps])
    return starts[None, :, None]


def _pieced_together(smoothed: Smoothed, fits: WindowFits, draws: Draws) -> np.ndarray:
    """Overlapping windows fade into each other, and one that fits better counts for more."""
    windows, equations, n = fits.windows, fits.recipe.equations, fits.recipe.n
    paths, fading = np.nan_to_num(_paths(fits, draws)), np.bartlett(windows.steps + 3)[1:-1, None]
    # Where only a coordinate's velocity matters, each window has its own origin for it.
    is_cyclic = equations.cyclic & ~fits.is_measured[:n]
    times, values = [], []
    for number in range(len(smoothed.measured.times)):
        (members,) = np.nonzero(windows.episode == number)
        began = windows.began[members]
        firsts = np.rint((began - began[0]) / windows.step).astype(int)
        total, weights = (np.zeros((firsts[-1] + windows.steps + 1, size)) for size in (2 * n, 1))
        for member, first in zip(members, firsts, strict=True):
            path, rows = paths[member], slice(first, first + windows.steps + 1)
            if (overlap := weights[rows, 0] > 0).any():
                apart = np.median(total[rows][overlap] / weights[rows][overlap] - path[overlap], 0)
                path = path + 2 * np.pi * np.round(apart / (2 * np.pi)) * fits.is_angle
            weight = fading / (draws.costs[0, member] + np.median(draws.costs)) ** 2
            total[rows], weights[rows] = total[rows] + weight * path, weights[rows] + weight
        q, qdot = np.split(total / weights, 2, 1)
        covered = windows.step * (qdot.cumsum(0) - (qdot + qdot[0]) / 2)
        times.append(began[0] + windows.step * np.arange(len(q)))
        values.append(np.where(is_cyclic, covered, q))
    return smoothed.measured.through(times, np.concatenate(values))
