"""The figures of a run on a recording. Each function's docstring is its caption."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from nonholo.data.channels import times_of
from nonholo.discovery.constraints import MOST_SLIP
from nonholo.evaluation.recording import RecordingEvaluation
from nonholo.evaluation.robot import before_the_fit
from nonholo.evaluation.trials import Trials
from nonholo.models.formula import FormulaModel
from nonholo.report.style import COLOURS, LEARNED, TIME, TRUE, panels, symbol

DOTS: dict[str, Any] = {"marker": ".", "linestyle": "none", "markersize": 2, "rasterized": True}
RECORDED: dict[str, Any] = TRUE | {"label": "recorded"}
BASELINE: dict[str, Any] = {"color": COLOURS[1], "linestyle": ":", "label": "constant velocity"}


def smoothing(results: RecordingEvaluation) -> Figure:
    """A stretch of the recording, with angles unwrapped and in radians. Left: as measured and as
    smoothed. Middle: what the smoothing removed, which should look like noise.
    Right: the rate that is learned."""
    piece, names = results.held_out.excerpt, results.model.coordinates
    figure, all_axes = panels(3 * len(names), height=1.45)
    for index, name in enumerate(names):
        whole, removed, rate = all_axes[3 * index : 3 * index + 3]
        whole.plot(piece.t, piece.measured[:, index], color="0.6", **DOTS)
        whole.plot(piece.t, piece.samples.q[:, index], linewidth=0.8)
        removed.plot(piece.t, (piece.measured - piece.samples.q)[:, index], color="0.6", **DOTS)
        rate.plot(piece.t, piece.samples.motion_rate[:, index], linewidth=0.8)
        whole.set_ylabel(symbol(name))
    titles = (
        "position",
        "removed",
        "acceleration" if results.is_lagrangian else "rate of the momentum",
    )
    for top, bottom, title in zip(all_axes[:3], all_axes[-3:], titles, strict=True):
        top.set_title(title)
        bottom.set_xlabel(TIME if results.held_out.timed else "row")
    return figure


def disturbances(results: RecordingEvaluation) -> Figure | None:
    """Stretches of the recording in which the motion was not free. What is shaded was left out."""
    held_out, names = results.held_out, results.model.coordinates
    if not held_out.disturbed:
        return None
    figure, all_axes = panels(len(held_out.disturbed), columns=2)
    for axes, (run, episode) in zip(all_axes, held_out.disturbed, strict=True):
        t = times_of(episode)
        shown = episode.q if episode.q.size or episode.readings is None else episode.readings
        for values, name in zip(
            shown.T, names if episode.q.size else results.model.layout.sensors, strict=False
        ):
            axes.plot(
                t[np.isfinite(values)],
                values[np.isfinite(values)],
                linewidth=0.8,
                label=symbol(name),
            )
        for span in (x for x in held_out.disturbances if x.run == run):
            axes.axvspan(span.first, span.last, color="0.88", zorder=0)
        axes.set(title=f"run {run}", xlabel=TIME, xlim=(t[0], t[-1]))
    figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=6)
    return figure


def inputs(results: RecordingEvaluation) -> Figure | None:
    """On held-out motion: each input as it was recorded and smoothed, and as the model needs it for
    the smoothed motion. On the right is their difference. Both are in the input's own unit. A robot
    also has what its URDF needed before the fit. The held-out stretches follow each other."""
    if results.needed_inputs is None:
        return None
    recorded, needed = results.needed_inputs
    first = before_the_fit(results.model) if isinstance(results.model, FormulaModel) else None
    before = first and results.inputs_needed_by(first)
    figure, all_axes = panels(2 * len(results.model.inputs), columns=2, height=1.6)
    for index, name in enumerate(results.model.inputs):
        both, difference = all_axes[2 * index : 2 * index + 2]
        both.plot(recorded[:, index], color="0.6", label="recorded, smoothed", **DOTS)
        both.plot(needed[:, index], linewidth=0.8, label="needed")
        if before:
            both.plot(before[1][:, index], linewidth=0.8, color=COLOURS[1], label="before the fit")
        difference.plot((recorded - needed)[:, index], color="0.3", **DOTS)
        both.set_ylabel(symbol(name))
        difference.set_ylabel("difference")
    for axes in all_axes[-2:]:
        axes.set_xlabel("held-out sample")
    figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def evidence(results: RecordingEvaluation) -> Figure | None:
    """How far the velocities slip from each successive candidate for a constraint, as a share of
    the usual speed: on motion left out of its fit (dots), and on the rest (crosses). None above the
    grey line counts."""
    if not (candidates := results.held_out.evidence):
        return None
    figure, (axes,) = panels(1, height=2.6)
    numbers = np.arange(1, len(candidates) + 1)
    axes.semilogy(numbers, [max(x.held_out, 1e-16) for x in candidates], "o", label="held out")
    axes.semilogy(
        numbers, [max(x.fitted, 1e-16) for x in candidates], "x", color=COLOURS[1], label="fitted"
    )
    axes.axhline(MOST_SLIP, color="0.7", linewidth=0.6)
    axes.axvspan(0.5, results.model.n_constraints + 0.5, color="0.93", zorder=0)
    axes.set(
        xlabel="candidate (shaded: taken as constraints)",
        ylabel="slip",
        xlim=(0.5, len(candidates) + 0.5),
    )
    axes.set_xticks(numbers, [f"{k}: {x.verdict}" for k, x in enumerate(candidates, 1)])
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def residuals(results: RecordingEvaluation) -> Figure:
    """On held-out motion: the model's rates against the recorded ones, and the velocities'
    distance from each learned constraint, as a share of their spread."""
    names, recorded = results.model.coordinates, results.held_out.test.motion_rate
    figure, all_axes = panels(len(names) + bool(len(results.slips)), height=2.1)
    for index, (axes, name) in enumerate(zip(all_axes, names, strict=False)):
        axes.plot(recorded[:, index], results.test.motion_rate[:, index], **DOTS)
        axes.axline((0, 0), slope=1, color="0.5", linewidth=0.6)
        what = "acceleration of" if results.is_lagrangian else "force on"
        axes.set(title=f"{what} {symbol(name)}", xlabel="recorded", ylabel="learned")
    for number, slip in enumerate(results.slips, 1):
        all_axes[-1].plot(slip, label=f"constraint {number}", **DOTS)
        all_axes[-1].set(xlabel="held-out sample", ylabel="constraint residual")
    if len(results.slips) > 1:
        figure.legend(loc="outside lower center", ncols=4, markerscale=3)
    return figure


def forecast(results: RecordingEvaluation) -> Figure | None:
    """The held-out forecast whose error is the median, beside a constant-velocity baseline.
    Angles are in radians."""
    if (forecasts := results.forecasts) is None:
        return None
    typical = forecasts.errors(forecasts.learned, results.coordinate_units)[-1].argsort()[
        (len(forecasts.run) - 1) // 2
    ]
    figure, all_axes = panels(len(results.model.coordinates))
    for index, (axes, name) in enumerate(zip(all_axes, results.model.coordinates, strict=True)):
        axes.plot(forecasts.t, forecasts.recorded[:, typical, index], **RECORDED)
        axes.plot(forecasts.t, forecasts.learned[:, typical, index], **LEARNED)
        limits = axes.get_ylim()  # the baseline may run far beyond them
        axes.plot(forecasts.t, forecasts.baseline[:, typical, index], **BASELINE)
        axes.set(xlabel=TIME, ylabel=symbol(name), ylim=limits)
    figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def bands(results: RecordingEvaluation) -> Figure | None:
    """How far held-out measurements fall from many forecasts, in half widths of each one's 90 %
    band, which is shaded. Each forecast starts from the measurements before zero. A title has the
    share of its panel's dots that lie within the band, and the band's median half width at the end.
    A miss beyond three half widths is drawn at the edge."""
    held_out, count = results.held_out, results.model.layout.names.n_measured
    names, trials = results.model.coordinates[:count], None
    if held_out.partly_seen:
        trials = results.sensor_trials
    elif held_out.timed:
        trials = Trials.of(results.model, results.estimate, held_out.stretches)
    if trials is None or not count:
        return None
    t, misses = trials.prediction.ahead, trials.misses
    reach = trials.prediction.half_width(0.9, results.estimate)[..., :count]
    shares = (misses.clip(-1e100, 1e100) / reach).clip(-3, 3)[t > 0]
    figure, all_axes = panels(len(names), height=2.1)
    for index, (axes, name) in enumerate(zip(all_axes, names, strict=True)):
        dots, width = shares[..., index], np.median(reach[-1, :, index])
        axes.axhspan(-1, 1, color=COLOURS[0], alpha=0.2, linewidth=0)
        axes.plot(t[t > 0].repeat(dots.shape[1]), dots.ravel(), color="0.3", alpha=0.3, **DOTS)
        axes.set(
            xlabel="horizon (s)", ylabel=f"miss in {symbol(name)}, in half widths", ylim=(-3.1, 3.1)
        )
        within = (np.abs(dots[np.isfinite(dots)]) <= 1).mean()
        axes.set_title(f"{within:.0%} within; ±{width:.2g}", fontsize=9)
    return figure


def forecast_errors(results: RecordingEvaluation) -> Figure | None:
    """The error of forecasts from many held-out starts: the median, and a band from the 10th to the
    90th percentile. Angles count in radians, and other coordinates in their spread."""
    if (forecasts := results.forecasts) is None:
        return None
    figure, (axes,) = panels(1, height=2.6)
    for each, style in ((forecasts.learned, LEARNED), (forecasts.baseline, BASELINE)):
        errors = forecasts.errors(each, results.coordinate_units)[1:]
        low, middle, high = np.quantile(errors, [0.1, 0.5, 0.9], axis=1, method="nearest")
        axes.semilogy(forecasts.t[1:], middle, **style)
        axes.fill_between(forecasts.t[1:], low, high, color=style["color"], alpha=0.15, linewidth=0)
    axes.set(xlabel="horizon (s)", ylabel="forecast error")
    figure.legend(loc="outside upper center", ncols=2)
    return figure
