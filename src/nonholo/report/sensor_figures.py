"""The figures of sensors and of hidden states. Each function's docstring is its caption."""

import numpy as np
from matplotlib.figure import Figure

from nonholo.evaluation.recording import RecordingEvaluation
from nonholo.evaluation.trials import Trials
from nonholo.report.recording_figures import DOTS
from nonholo.report.style import COLOURS, panels, symbol

HORIZON = "time after the last measurement (s)"


def _typical(trials: Trials) -> int:
    """The forecast whose miss is the median."""
    misses = trials.misses
    if trials.readings is not None:
        misses = np.concatenate([misses, trials.readings - trials.prediction.readings], 2)
    with np.errstate(all="ignore"):
        shares = np.nanmean(misses**2, 0) / np.nanmedian(misses**2, (0, 1))
    return int(np.nansum(shares, 1).argsort()[(len(shares) - 1) // 2])


def sensors(results: RecordingEvaluation) -> Figure | None:
    """Each sensor on held-out motion (dots), against what the model says that it reads. Up to zero
    the state is estimated from the measurements, and from there on it is a forecast. Of many such
    forecasts, this one has the median miss."""
    if (trials := results.sensor_trials) is None or trials.readings is None:
        return None
    t, k, names = trials.prediction.ahead, _typical(trials), results.model.layout.sensors
    figure, all_axes = panels(len(names), columns=2)
    for index, (axes, name) in enumerate(zip(all_axes, names, strict=True)):
        axes.plot(t, trials.readings[:, k, index], color="0.6", **DOTS)
        axes.plot(t, trials.prediction.readings[:, k, index])
        axes.axvline(0, color="0.5", linewidth=0.6)
        axes.set(xlabel=HORIZON, ylabel=symbol(name))
    return figure


def hidden_states(results: RecordingEvaluation) -> Figure | None:
    """Each hidden coordinate and first-order state along the same forecast. Left: its estimate,
    with two standard deviations to each side. Right: one standard deviation."""
    names = results.model.layout.names
    if (trials := results.sensor_trials) is None or names.n_measured == len(names.coordinates):
        return None
    path, k = trials.prediction, _typical(trials)
    unmeasured = range(names.n_measured, len(names.coordinates))
    figure, all_axes = panels(2 * len(unmeasured), columns=2)
    for index, left, right in zip(unmeasured, all_axes[::2], all_axes[1::2], strict=True):
        is_state = index >= names.n_mechanical
        both = (path.qdot, path.rate_deviation) if is_state else (path.q, path.deviation)
        values, errors = (x[:, k, index] for x in both)
        left.fill_between(
            path.ahead,
            values - 2 * errors,
            values + 2 * errors,
            color=COLOURS[0],
            alpha=0.2,
            linewidth=0,
        )
        left.plot(path.ahead, values)
        right.plot(path.ahead, errors)
        left.set(xlabel=HORIZON, ylabel=symbol(names.coordinates[index]))
        right.set(xlabel=HORIZON, ylabel="error", ylim=(0, None))
    return figure
