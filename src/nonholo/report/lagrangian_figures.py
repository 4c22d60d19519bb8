"""The figures of a Lagrangian model, whose energy and forces cannot be set against the truth."""

import numpy as np
from matplotlib.figure import Figure

from nonholo.evaluation.known_system import Evaluation
from nonholo.report.style import LEARNED, TIME, TRUE, panels, show_at_least, symbol


def accelerations(evaluation: Evaluation) -> Figure:
    """The error of each acceleration on the test samples, against its true value."""
    true, learned = evaluation.reference.test.acceleration, evaluation.test.acceleration
    figure, all_axes = panels(true.shape[1])
    for index, (axes, name) in enumerate(zip(all_axes, evaluation.model.coordinates, strict=True)):
        miss = learned[:, index] - true[:, index]
        axes.plot(true[:, index], miss, ".", markersize=1.5, alpha=0.5, rasterized=True)
        axes.set(xlabel=f"acceleration of {symbol(name)}", ylabel="error")
    return figure


def forecasts(evaluation: Evaluation) -> Figure | None:
    """The RMS error of the coordinates against the length of a forecast, from many test samples:
    the median, and a band from the 10th to the 90th percentile."""
    if evaluation.forecast_errors is None or evaluation.reference.forecast_t is None:
        return None
    t, errors = evaluation.reference.forecast_t[1:], evaluation.forecast_errors[1:]
    low, middle, high = np.quantile(errors.numpy(), [0.1, 0.5, 0.9], axis=1, method="nearest")
    figure, (axes,) = panels(1, height=2.6)
    axes.semilogy(t, middle)
    axes.fill_between(t, low, high, alpha=0.2, linewidth=0)
    axes.set(xlabel="horizon (s)", ylabel="forecast error")
    return figure


def energy(evaluation: Evaluation) -> Figure | None:
    """Left: the true system's energy along the true trajectory and along the model's.
    Right: their difference."""
    if evaluation.true_energy_along_rollout is None:
        return None
    t, true = evaluation.rollout.t, evaluation.reference.rollout.states.energy
    figure, (along, apart) = panels(2, height=2.4)
    along.plot(t, true, **TRUE)
    along.plot(t, evaluation.true_energy_along_rollout, **LEARNED)
    along.set(xlabel=TIME, ylabel="true energy")
    show_at_least(along, 0.02 * evaluation.energy_scale)
    apart.plot(t, evaluation.true_energy_along_rollout - true)
    apart.set(xlabel=TIME, ylabel="difference")
    figure.legend(loc="outside upper center", ncols=2)
    return figure
