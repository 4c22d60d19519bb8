"""The figures of a run on a known system. Each function's docstring is its caption."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from nonholo.evaluation.known_system import Evaluation
from nonholo.evaluation.metrics import GROWTH_FIT_FROM, determined_part
from nonholo.report import lagrangian_figures
from nonholo.report.style import (
    COLOURS,
    LEARNED,
    TIME,
    TRUE,
    panels,
    show_at_least,
    symbol,
)


def path(evaluation: Evaluation) -> Figure | None:
    """The path from the test start (dot), true and as the model integrates it."""
    names = evaluation.model.coordinates
    if len(names) < 2:
        return None
    planar = {"x", "y"} <= set(names)
    across, up = (names.index("x"), names.index("y")) if planar else (0, 1)
    figure, (axes,) = panels(1, height=3.3)
    for rollout, style in ((evaluation.reference.rollout, TRUE), (evaluation.rollout, LEARNED)):
        axes.plot(rollout.states.q[:, across], rollout.states.q[:, up], **style)
    if evaluation.held is not None:
        axes.plot(*evaluation.held.q[:, [across, up]].T, ":", color=COLOURS[1], label="held")
    axes.plot(*evaluation.rollout.states.q[0, [across, up]], "o", color="black", markersize=4)
    axes.set(xlabel=symbol(names[across]), ylabel=symbol(names[up]))
    if planar:
        axes.set_aspect("equal", adjustable="datalim")
    figure.legend(loc="outside upper center", ncols=3)
    return figure


def _against_time(
    evaluation: Evaluation, true: np.ndarray, learned: np.ndarray, label: str
) -> Figure:
    names, t = evaluation.model.coordinates, evaluation.rollout.t
    figure, all_axes = panels(len(names))
    for index, (axes, name) in enumerate(zip(all_axes, names, strict=True)):
        axes.plot(t, true[:, index], **TRUE)
        axes.plot(t, learned[:, index], **LEARNED)
        axes.set(xlabel=TIME, ylabel=label.format(symbol(name)))
        show_at_least(axes, 0.02 * np.nanmax(np.abs(true[:, index])))
    figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


def coordinates(evaluation: Evaluation) -> Figure:
    """Each coordinate along the true trajectory and the model's."""
    true, learned = evaluation.reference.rollout.states, evaluation.rollout.states
    return _against_time(evaluation, true.q.numpy(), learned.q.numpy(), "{}")


def forces(evaluation: Evaluation) -> Figure | None:
    """The constraint force Aᵀλ on each coordinate, along the true trajectory and the model's."""
    if not evaluation.model.n_constraints:
        return None
    both, system = [], evaluation.system
    for states in (evaluation.reference.rollout.states, evaluation.rollout.states):
        force = states.force
        if system is not None:
            force = determined_part(force, system.undetermined_forces(states.q))
        both.append(force.numpy())
    figure = _against_time(evaluation, both[0], both[1], "force on {}")
    for axes in figure.axes:
        show_at_least(axes, 0.02 * np.nanmax(np.abs(both[0])))
    return figure


def deviations(evaluation: Evaluation) -> Figure | None:
    """How far the model's own trajectory slips from each true constraint, and from each learned
    one after those are made orthonormal. Dashed lines, if any, are the trajectory that simulate
    gives, which is held on the learned constraints."""
    if not evaluation.deviations:
        return None
    labels = {"true": r"$A\dot q - b$", "learned": r"$\hat A\dot q - \hat b$"}
    if evaluation.model.nonlinear_constraints:
        labels = {"true": r"$\varphi$", "learned": r"$\hat\varphi$"}
    figure, all_axes = panels(len(evaluation.deviations), height=2.4)
    for axes, (name, values) in zip(all_axes, evaluation.deviations.items(), strict=True):
        for index, series in enumerate(values.T):
            (line,) = axes.plot(evaluation.rollout.t, series, label=f"constraint {index + 1}")
            if name in evaluation.held_deviations:
                held = evaluation.held_deviations[name][:, index]
                axes.plot(evaluation.rollout.t, held, "--", color=line.get_color())
        axes.set(xlabel=TIME, ylabel=labels[name], title=f"{name} constraints")
    figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


def energy(evaluation: Evaluation) -> Figure:
    """Left: energy along the true trajectory and the model's. Right: its error on the test
    samples. Data fix H only up to a constant, so the two test means are shifted together."""
    true, learned = evaluation.reference.test.energy, evaluation.test.energy
    shift, t = (true - learned).mean(), evaluation.rollout.t
    figure, (along, scatter) = panels(2, height=2.4)
    along.plot(t, evaluation.reference.rollout.states.energy, **TRUE)
    along.plot(t, evaluation.rollout.states.energy + shift, **LEARNED)
    along.set(xlabel=TIME, ylabel="$H$")
    show_at_least(along, 0.02 * float(true.std()))
    scatter.plot(true, learned + shift - true, ".", markersize=1.5, alpha=0.5, rasterized=True)
    scatter.set(xlabel="$H$", ylabel=r"$\hat H - H$")
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def error_growth(evaluation: Evaluation) -> Figure | None:
    """The phase-space distance between the two trajectories, and an exponential fitted to its last
    70 %. The exponent says how fast the error grows, not how large it is."""
    t, (exponent, intercept) = evaluation.rollout.t.numpy(), evaluation.growth
    if not (evaluation.distance[1:] > 0).any():
        return None
    figure, (axes,) = panels(1, height=2.6)
    axes.semilogy(t[1:], evaluation.distance[1:], label="distance")
    if np.isfinite(exponent):
        late = t[t >= GROWTH_FIT_FROM * t[-1]]
        label = f"fit, exponent {exponent:.3g} / s"
        axes.semilogy(late, np.exp(intercept + exponent * late), "--", label=label)
    axes.set(xlabel=TIME, ylabel="distance")
    figure.legend(loc="outside upper center", ncols=2)
    return figure


FIGURES: dict[str, list[Callable[[Any], Figure | None]]] = {
    "p": [path, coordinates, forces, deviations, energy, error_growth],
    "qdot": [
        path,
        coordinates,
        lagrangian_figures.accelerations,
        lagrangian_figures.forecasts,
        deviations,
        lagrangian_figures.energy,
        error_growth,
    ],
}
