"""The combinations of undetermined parameters that the data do fix, such as g/l."""

from collections.abc import Iterator
from itertools import permutations
from typing import Any

import numpy as np
import sympy
from scipy.linalg import qr

from nonholo.components.statement import Statement, parsed_texts
from nonholo.equations.as_sympy import as_sympy
from nonholo.equations.expressions import expanded
from nonholo.estimation.uncertainty import PRIOR_SHARE, Uncertainty

MOST_RATIOS = 30  # coefficients, of which each is tried over each other


def determined_combinations(
    statement: Statement, uncertainty: Uncertainty, determined: np.ndarray, unseen: np.ndarray
) -> Iterator[tuple[str, float, float]]:
    """As many as the data fix, the shortest first: each a text, a value and an error."""
    keys, unknowns, open_ = statement.keys, uncertainty.unknowns, np.flatnonzero(~determined)
    sizes = unknowns.sizes[[unknowns.parameters.index(keys[k]) for k in open_]]
    slopes = uncertainty.jacobian(keys)
    root = uncertainty.root(slopes[open_]) / sizes[:, None]
    variances, directions = np.linalg.eigh(root @ root.T)
    sure = directions.T[
        (variances < PRIOR_SHARE) & uncertainty.determined(directions.T / sizes @ slopes[open_])
    ]
    if not len(sure):
        return
    symbols = [sympy.Symbol(statement.name_of(key)) for key in keys]
    values = {sympy.Symbol(name): x for name, x in statement.physics.known.items()}
    values |= {x: uncertainty.recipe.values[key] for x, key in zip(symbols, keys, strict=True)}
    undetermined = [symbols[k] for k in open_]
    dubious = {symbols[k] for k in np.flatnonzero(unseen)}
    candidates = _coefficients(statement, {*values}, undetermined) + _linear(
        sure / sizes, sizes, undetermined
    )
    taken = np.zeros((0, len(open_)))
    for expression in (x for x in candidates if x.free_symbols and not x.free_symbols & dubious):
        gradient = np.array(
            [_number(expression.diff(x), values) if expression.has(x) else 0.0 for x in symbols]
        )
        jacobian, along = gradient[None] @ slopes, gradient[open_] * sizes
        new = along - taken.T @ (taken @ along)
        if (
            np.linalg.norm(new) > 1e-3 * np.linalg.norm(along)
            and uncertainty.determined(jacobian)[0]
        ):
            text = str(
                expression.xreplace({x: sympy.Float(x, 6) for x in expression.atoms(sympy.Float)})
            )
            yield (
                text,
                _number(expression, values),
                float(np.linalg.norm(uncertainty.root(jacobian))),
            )
            if len(taken := np.r_[taken, [new / np.linalg.norm(new)]]) == len(sure):
                return


def _number(expression: Any, values: dict[Any, float]) -> float:
    number = sympy.sympify(
        expression.xreplace({x: sympy.Float(y) for x, y in values.items()})
    ).evalf()
    return float(number) if number.is_real else np.nan


def _coefficients(statement: Statement, constants: set[Any], undetermined: list[Any]) -> list[Any]:
    """Those of the expanded terms and their ratios, without the factors that are sure anyway."""
    sums: dict[Any, Any] = {}
    for target, where, text in parsed_texts(statement.physics):
        for summand in expanded(text.expression):
            term = sympy.nsimplify(as_sympy(summand, {}), rational=True)
            coefficient, rest = term.as_independent(*(term.free_symbols - constants), as_Add=False)
            sums[target, where, rest] = sums.get((target, where, rest), 0) + coefficient

    def bare(expression: Any) -> Any:
        return sympy.factor_terms(expression).as_independent(*undetermined, as_Add=False)[1]

    plain = [*dict.fromkeys(bare(x) for x in sums.values() if x != 0)]
    ratios = [bare(a / b) for a, b in permutations(plain[:MOST_RATIOS], 2) if b != 1]
    return sorted(dict.fromkeys(plain + ratios), key=lambda x: (x.count_ops(), str(x)))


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
