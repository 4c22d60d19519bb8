"""Which figures a run gets, and that of its losses. Each function's docstring is its caption."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nonholo.cores import in_processes
from nonholo.evaluation.partly_seen import PartlySeenEvaluation
from nonholo.evaluation.recording import RecordingEvaluation
from nonholo.evaluation.results import Results
from nonholo.evaluation.vehicle import VehicleEvaluation
from nonholo.networks.learning.progress import TERMS
from nonholo.report import (
    body_figures,
    network_figure,
    recording_figures,
    sensor_figures,
    vehicle_figures,
)
from nonholo.report.style import (
    COLOURS,
    Picture,
    panels,
    paper_style,
    picture,
)


def losses(evaluation: Results) -> Figure | None:
    """Left: the loss on the training and the validation data, and the kept checkpoint. Right: the
    terms of the validation loss. The symmetry search trains one network at a time, and its own
    checkpoints are not kept. On noisy data, later steps may only fit the noise."""
    if not evaluation.history or not evaluation.settings.model.has_networks:
        return None
    figure, (total, terms) = panels(2, height=2.6)

    def draw(axes: Axes, key: str, label: str, colour: str) -> None:
        points = [(entry["step"], entry[key]) for entry in evaluation.history if entry.get(key)]
        if points:
            axes.semilogy(*zip(*points, strict=True), label=label, color=colour)

    draw(total, "train/loss", "training", "0.6")
    draw(total, "val/loss", "validation", "black")
    best = np.array([evaluation.training[key] for key in ("best_step", "val_loss")], float)
    total.plot(best[0], best[1], "ko", markersize=4, label="kept")
    if evaluation.progress is not None and evaluation.progress.stage_step:
        for axes, label in ((total, "symmetry search"), (terms, None)):
            axes.axvspan(0, evaluation.progress.stage_step, color="0.93", zorder=0, label=label)
    for term, colour in zip(TERMS, COLOURS, strict=False):
        draw(terms, f"val/{term}", term, colour)
    total.set(xlabel="step", ylabel="loss")
    terms.set(xlabel="step", ylabel="validation term")
    figure.legend(loc="outside upper center", ncols=4, columnspacing=1.2)
    return figure


def _figures_of(results: Results) -> list[Callable[[Any], Figure | None]]:
    forecasts = [
        recording_figures.forecast,
        recording_figures.bands,
        recording_figures.forecast_errors,
    ]
    of_sensors = [sensor_figures.sensors, sensor_figures.hidden_states]
    if isinstance(results, PartlySeenEvaluation):
        return [
            body_figures.body,
            *of_sensors,
            recording_figures.disturbances,
            recording_figures.bands,
        ]
    forecasts += of_sensors
    if isinstance(results, VehicleEvaluation):
        return [
            vehicle_figures.paths,
            *forecasts,
            vehicle_figures.side_slip,
            recording_figures.disturbances,
        ]
    if isinstance(results, RecordingEvaluation):
        fit = [
            recording_figures.smoothing,
            recording_figures.disturbances,
            recording_figures.evidence,
            recording_figures.residuals,
            recording_figures.inputs,
        ]
        return [body_figures.body, network_figure.network, *fit, *forecasts, losses]
    from nonholo.report.system_figures import FIGURES  # which imports torch

    return [*FIGURES[results.model.form], losses]


def draw_figures(results: Results) -> list[Picture]:
    with paper_style():
        drawn = [(draw, figure) for draw in _figures_of(results) if (figure := draw(results))]
        drawn_as = [(x.__name__, inspect.getdoc(x) or "", figure) for x, figure in drawn]
        return in_processes(lambda parts: picture(*parts), drawn_as)
