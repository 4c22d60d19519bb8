"""What the data say of stated parameters beyond a value and an error."""

from collections.abc import Iterator
from itertools import permutations
from typing import Any

import numpy as np
import sympy
from scipy.linalg import qr

from nonholo.discovery.term_search import PRICE
from nonholo.estimation.estimate import Parameters
from nonholo.estimation.fit import Fit
from nonholo.estimation.uncertainty import PRIOR_SHARE, Uncertainty
from nonholo.models.terms import Stated

MOST_RATIOS = 30  # coefficients, of which each is tried over each other


def parameters_of(fit: Fit, uncertainty: Uncertainty) -> tuple[Parameters, np.ndarray]:
    """With which of them are determined."""
    stated, slopes = fit.equations.stated, uncertainty.of_parameters
    assert stated is not None
    statement, values, near = stated.statement, stated.values, uncertainty.determined(slopes)
    errors, (low, high), names = (
        np.linalg.norm(uncertainty.root(slopes), axis=1),
        statement.bounds,
        statement.names,
    )
    unfelt = _of_absent_terms(fit, stated) | (near & _bent(stated, errors))
    determined = (
        near & ~unfelt & (np.abs(uncertainty.of_scale) <= PRIOR_SHARE**0.5 * np.abs(values))
    )
    rivals = _rivals(stated, errors, determined)
    even = [
        name
        for k, name in enumerate(names)
        if determined[k]
        and name not in statement.physics.guess
        and low[k] < -values[k] < 0
        and statement.is_even_in(k)
    ]
    determined[[*map(names.index, rivals)]] = False
    parameters = Parameters(
        dict(zip(names, values.tolist(), strict=True)),
        [*_combinations(stated, uncertainty, near, unfelt)],
        [names[k] for k in np.flatnonzero((values == low) | (values == high))],
        even,
        rivals,
        [names[k] for k in np.flatnonzero(unfelt)],
    )
    return parameters, determined


def _of_absent_terms(fit: Fit, stated: Stated) -> np.ndarray:
    """Those that only shape terms which would not pay a term's price."""
    shapes, values = [*stated.statement.shapes(stated.values, True)], fit.equations.values()
    absent = np.zeros(len(stated.values), bool)
    if shapes:
        own = Uncertainty(fit, [], hold_scale=True)
        felt = {
            k
            for k, x, _ in shapes
            if values.get(x, 0) ** 2 > PRICE * (own.root(own.of_terms[x]) ** 2).sum()
        }
        coefficients = [x.coefficient for x in stated.statement.parts]
        outer = np.abs(stated.statement.with_slopes(coefficients, stated.values)[1]).sum(0)
        absent[[k for k, *_ in shapes if k not in felt and not outer[k]]] = True
    return absent


def _bent(stated: Stated, errors: np.ndarray) -> np.ndarray:
    """Those within two of whose errors the coefficients are far from linear, as 1/τ can be."""
    expressions, with_slopes = (
        [x.coefficient for x in stated.statement.parts],
        stated.statement.with_slopes,
    )
    now, slopes = with_slopes(expressions, stated.values)
    bent = np.zeros(len(errors), bool)
    with np.errstate(all="ignore"):
        for k, step in enumerate(2 * np.diag(errors)):
            ends = [with_slopes(expressions, stated.values + x)[0] - now for x in (step, -step)]
            linear = slopes @ step
            misses = np.abs([ends[0] - linear, ends[1] + linear])
            bent[k] = not (misses <= np.abs(linear) / 2 + 1e-12 * np.abs(now)).all()
    return bent


def _rivals(stated: Stated, errors: np.ndarray, determined: np.ndarray) -> dict[str, float]:
    """Other solutions' values, unless the guesses are clearly further from them.

    Signs, and half turns of a phase, are conventions.
    """
    statement, rivals = stated.statement, dict[str, float]()
    guess = np.array([statement.physics.guess.get(name, np.nan) for name in statement.names])
    inner = np.isin(range(len(guess)), [k for x in statement.parts for k in x.inner])
    for other in stated.solutions[1:]:
        own = stated.solutions[0]
        least = np.maximum(10 * errors, 0.05 * np.abs(own))
        turns = np.round((other - own) / np.pi) * inner
        differs = determined & (np.abs(np.abs(other) - np.abs(own)) > least)
        differs &= np.abs(other - own - np.pi * turns) > least
        if not (differs & (np.abs(other - guess) > 2 * np.abs(own - guess))).any():
            rivals |= {statement.names[k]: float(other[k]) for k in np.flatnonzero(differs)}
    return rivals


def _combinations(
    stated: Stated, uncertainty: Uncertainty, determined: np.ndarray, unfelt: np.ndarray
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
    dubious = {sympy.Symbol(f"c{k}") for k in np.flatnonzero(unfelt)}
    candidates = [x for x in candidates if not x.free_symbols & dubious]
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
