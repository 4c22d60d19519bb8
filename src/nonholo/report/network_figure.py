"""What the network beside a formula has learned."""

from typing import Any

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nonholo.data.samples import Samples
from nonholo.evaluation.recording import RecordingEvaluation
from nonholo.models.functions import evaluated, expression_of, grouped
from nonholo.models.notation import TEXT, Notation
from nonholo.models.terms import Term, term_from_plain
from nonholo.report.style import COLOURS, literal, panels

POINTS = {1: 300, 2: 60}


def network(results: RecordingEvaluation) -> Figure | None:
    """What the network adds to the formula, over the range of the data, in the units of the
    stated physics. A curve has two standard errors, which for a potential are about its mean."""
    if (equations := results.equations) is None or results.estimate is None:
        return None
    notation, parts = (
        Notation(TEXT, results.model.coordinates, results.model.inputs),
        dict[str, list[Term]](),
    )
    for term in (x for x in equations.terms if x.origin == "network"):
        parts.setdefault(notation.term(term), []).append(term)
    if not parts:
        return None
    roots = {term_from_plain(equations.n, *term): row for term, row in results.estimate.root}
    values, (figure, all_axes) = equations.values(), panels(len(parts), columns=2, height=2.5)
    for axes, (title, terms) in zip(all_axes, parts.items(), strict=True):
        weights = np.array([[values[x], *roots[x]] for x in terms])
        _draw(axes, terms, weights, notation, _ranges(results, terms))
        axes.set_title(literal(title), fontsize=9)
    return figure


def _ranges(results: RecordingEvaluation, terms: list[Term]) -> np.ndarray:
    """(2, variables)"""
    scaling, own = (
        results.model.scaling,
        Samples.joined([results.held_out.validation, results.held_out.test]),
    )
    seen = {"q": torch.stack([scaling.low, scaling.high]), "v": own.qdot, "u": own.u}
    return np.array(
        [seen[kind][:, index].aminmax() for kind, index in terms[0].factors[0].variables]
    ).T


def _draw(
    axes: Axes, terms: list[Term], weights: np.ndarray, notation: Notation, ranges: np.ndarray
) -> None:
    """`weights` has each unit's value, and then its row of the covariance's root."""
    factors = [x.factors[0] for x in terms]
    variables = factors[0].variables
    lines = np.linspace(ranges[0], ranges[1], POINTS[len(variables)]).T
    grid = np.meshgrid(*lines)
    at = {
        kind: np.zeros((grid[0].size, len(notation.coordinates) + len(notation.inputs)))
        for kind in "qvu"
    }
    for (kind, index), own in zip(variables, grid, strict=True):
        at[kind][:, index] = own.ravel()
    total: Any = sum(
        evaluated(expression_of(text), np, own, **at) @ weights[rows]
        for text, rows, own in grouped(factors)
    )
    if not (velocities := terms[0].monomials[0].velocities):
        total = np.c_[-total[:, 0], total[:, 1:] - total[:, 1:].mean(0)]
    elif terms[0].is_mass and velocities[0] == velocities[1]:
        total = 2 * total
    labels = [literal(notation.variable(*x)) for x in variables]
    if len(variables) == 2:
        size = np.abs(total[:, 0]).max()
        mesh = axes.pcolormesh(
            *grid,
            total[:, 0].reshape(grid[0].shape),
            cmap="RdBu_r",
            vmin=-size,
            vmax=size,
            rasterized=True,
        )
        axes.figure.colorbar(mesh, ax=axes)
        axes.set(xlabel=labels[0], ylabel=labels[1])
        return
    middle, reach = total[:, 0], 2 * np.linalg.norm(total[:, 1:], axis=1)
    axes.fill_between(
        lines[0], middle - reach, middle + reach, color=COLOURS[0], alpha=0.2, linewidth=0
    )
    axes.plot(lines[0], middle, color=COLOURS[0])
    axes.set(xlabel=labels[0], ylabel="added")
