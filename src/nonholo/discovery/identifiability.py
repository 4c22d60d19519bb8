"""What the data say of stated parameters beyond a value and an error."""

from collections.abc import Iterator
from itertools import permutations
from typing import Any

import numpy as np
import sympy
from scipy.linalg import qr

from nonholo.estimation.estimate import Parameters
from nonholo.estimation.uncertainty import PRIOR_SHARE, Uncertainty
from nonholo.models.terms import Stated

MOST_RATIOS = 30  # coefficients, of which each is tried over each other


def parameters_of(stated: Stated, uncertainty: Uncertainty, determined: np.ndarray) -> Parameters:
    """`determined` says which are so near their values."""
    statement, values = stated.statement, stated.values
    errors = np.linalg.norm(uncertainty.root(uncertainty.of_parameters), axis=1)
    (low, high), names = statement.bounds, statement.names
    guessed = np.array([name in statement.physics.guess for name in names], bool)
    rivals = {
        names[k]: float(values[k] + rival[k])
        for rival in stated.rivals
        for k in np.flatnonzero(determined & ~guessed)
        if abs(rival[k]) > max(10 * errors[k], 0.05 * abs(values[k]))
    }
    even = [
        name
        for k, name in enumerate(names)
        if determined[k]
        and not guessed[k]
        and low[k] < -values[k] < high[k]
        and statement.is_even_in(k)
    ]
    return Parameters(
        dict(zip(names, values.tolist(), strict=True)),
        [*_combinations(stated, uncertainty, determined)],
        [names[k] for k in np.flatnonzero((values == low) | (values == high))],
        even,
        rivals,
    )


def _combinations(
    stated: Stated, uncertainty: Uncertainty, determined: np.ndarray
) -> Iterator[tuple[str, float, float]]:
    """Of the undetermined parameters: as many as the data fix, the shortest first."""
    statement, open_ = stated.statement, np.flatnonzero(~determined)
    if not len(open_):
        return
    sizes, slopes = uncertainty.sizes[open_], uncertainty.of_parameters
    variances, directions = np.linalg.eigh(
        np.inner(*[uncertainty.root(slopes[open_]) / sizes[:, None]] * 2)
    )
    sure = directions.T[
        (variances < PRIOR_SHARE) & uncertainty.determined(directions.T / sizes @ slopes[open_])
    ]
    if not len(sure):
        return
    symbols = [sympy.Symbol(f"c{k}") for k in open_]
    candidates = _from_coefficients(stated, symbols) + _linear(sure / sizes, sizes, symbols)
    values, gradients = statement.with_slopes(candidates, stated.values)
    names = {
        sympy.Symbol(f"c{k}"): sympy.Symbol(x)
        for k, x in enumerate([*statement.names, *statement.physics.known])
    }
    taken = np.zeros((0, len(open_)))
    for expression, value, gradient in zip(candidates, values, gradients, strict=True):
        own, along = gradient[None] @ slopes, gradient[open_] * sizes
        new = along - taken.T @ (taken @ along)
        if np.linalg.norm(new) > 1e-3 * np.linalg.norm(along) and uncertainty.determined(own)[0]:
            text = str(
                expression.xreplace(names).xreplace(
                    {x: sympy.Float(x, 6) for x in expression.atoms(sympy.Float)}
                )
            )
            yield text, float(value), float(np.linalg.norm(uncertainty.root(own)))
            taken = np.r_[taken, [new / np.linalg.norm(new)]]
            if len(taken) == len(sure):
                return


def _from_coefficients(stated: Stated, symbols: list[Any]) -> list[Any]:
    """The terms' coefficients and their ratios, without the factors that are sure anyway."""

    def bare(expression: Any) -> Any:
        return sympy.factor_terms(expression).as_independent(*symbols, as_Add=False)[1]

    own = [*dict.fromkeys(bare(x.coefficient) for x in stated.statement.parts)]
    ratios = [bare(a / b) for a, b in permutations(own[:MOST_RATIOS], 2) if b != 1]
    return sorted(dict.fromkeys(own + ratios), key=lambda x: (x.count_ops(), str(x)))


def _linear(rows: np.ndarray, sizes: np.ndarray, symbols: list[Any]) -> list[Any]:
    """Each solved for one parameter. They hold at least near the fitted values."""
    pivots = qr(rows * sizes, pivoting=True)[2][: len(rows)]
    solved = np.linalg.solve(rows[:, pivots], rows)
    solved[np.abs(solved * sizes) < 1e-7 * sizes[pivots, None]] = 0
    return [
        sympy.Add(
            *(x if abs(c - 1) < 1e-9 else c * x for c, x in zip(row, symbols, strict=True) if c)
        )
        for row in solved
    ]
