"""What the network beside a formula has learned."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nonholo.components.recipe import key_from_plain
from nonholo.components.terms import Term, product_expression
from nonholo.data.samples import Samples
from nonholo.equations.evaluator import Evaluator
from nonholo.equations.symbols import column, symbolic, variable_symbol
from nonholo.evaluation.recording import RecordingEvaluation
from nonholo.report.style import COLOURS, literal, panels

POINTS = {1: 300, 2: 60}


def network(results: RecordingEvaluation) -> Figure | None:
    """What the network adds to the formula, over the range of the data, in the units of the
    stated physics. A curve has two standard errors, which for a potential are about its mean."""
    if (recipe := results.recipe) is None or results.estimate is None:
        return None
    spellings, parts = recipe.names.spellings(), dict[str, list[Term]]()
    for term in (x for x in recipe.terms if x.origin == "network"):
        parts.setdefault(term.label(spellings), []).append(term)
    if not parts:
        return None
    roots = {key_from_plain(recipe.names, key): row for key, row in results.estimate.root}
    figure, all_axes = panels(len(parts), columns=2, height=2.5)
    for axes, (title, terms) in zip(all_axes, parts.items(), strict=True):
        weights = np.array([[recipe.values[x], *roots[x]] for x in terms])
        _draw(axes, terms, weights, spellings, _ranges(results, terms[0].factors[0].variables))
        axes.set_title(literal(title), fontsize=9)
    return figure


def _ranges(results: RecordingEvaluation, variables: list[str]) -> np.ndarray:
    """(2, variables)"""
    scales = results.model.scales
    samples = Samples.joined([results.held_out.validation, results.held_out.test])
    seen = {
        "q": scales.centre + np.stack([scales.low, scales.high]),
        "v": samples.qdot,
        "u": samples.u,
    }
    return np.array([np.quantile(seen[x[0]][:, int(x[1:])], [0, 1]) for x in variables]).T


def _draw(
    axes: Axes,
    terms: list[Term],
    weights: np.ndarray,
    spellings: dict[str, str],
    ranges: np.ndarray,
) -> None:
    """`weights` has each unit's value, and then its row of the covariance's root."""
    variables = terms[0].factors[0].variables
    lines = np.linspace(ranges[0], ranges[1], POINTS[len(variables)]).T
    grid = np.meshgrid(*lines)
    units = column(symbolic(product_expression(x.monomials[0].product)) for x in terms)
    total = (
        Evaluator.of([*map(variable_symbol, variables)], units)(*(x.reshape(-1, 1) for x in grid))
        @ weights
    )
    if not (velocities := terms[0].monomials[0].velocities):
        total = np.c_[-total[:, 0], total[:, 1:] - total[:, 1:].mean(0)]
    elif terms[0].is_mass and velocities[0] == velocities[1]:
        total = 2 * total
    labels = [literal(spellings[x]) for x in variables]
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
