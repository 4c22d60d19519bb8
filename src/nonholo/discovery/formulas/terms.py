"""Formulas as plain data: sums of products of a few kinds of factor."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any, Self

import numpy as np

Factor = tuple[str, int]  # a kind, and the index of a coordinate
Product = tuple[Factor, ...]
OF_POSITION: dict[str, Any] = {
    "q": lambda x: x,
    "sin": np.sin,
    "cos": np.cos,
    "inverse": np.reciprocal,
}
OF_MOTION = ("qdot", "p")
EXACT = 1e-6  # formulas with a smaller error are equally good
MOST_TERMS_WITH_LEAN = 10  # more would fit anything, as a series does
MOST_LEANS = 3  # each costs a whole search


@dataclass(frozen=True)
class Formula:
    """`subject` = Σ coefficient · product / `divisor`, with its relative error on held-out data.

    The subject is the velocity of the coordinate `solved`, or else "H" or "L".
    """

    subject: str
    solved: int | None
    divisor: Product
    products: tuple[Product, ...]
    coefficients: tuple[float, ...]
    error: float

    @classmethod
    def from_plain(cls, values: dict[str, Any]) -> Self:
        formula = cls(**values)
        for kind, _ in (
            factor for product in (formula.divisor, *formula.products) for factor in product
        ):
            if kind not in (*OF_POSITION, *OF_MOTION):
                raise TypeError(f"a formula has the unknown factor {kind!r}")
        return formula


def evaluate(products: Sequence[Product], q: np.ndarray, motion: np.ndarray) -> np.ndarray:
    """(samples, products). Complex states are welcome, for exact derivatives."""
    factors = {
        (kind, index): motion[:, index] if kind in OF_MOTION else OF_POSITION[kind](q[:, index])
        for kind, index in {factor for product in products for factor in product}
    }
    values = np.ones((len(products), len(q)), np.result_type(q, motion))
    for row, product in zip(values, products, strict=True):
        for factor in product:
            row *= factors[factor]
    return values.T


def slope(
    products: Sequence[Product], q: np.ndarray, motion: np.ndarray, dq: Any, dmotion: Any
) -> np.ndarray:
    """The derivative along (dq, dmotion), by a complex step."""
    return evaluate(products, q + 1e-30j * dq, motion + 1e-30j * dmotion).imag * 1e30


def with_best_factors(
    search: Callable[[list[Factor]], list[Formula]],
    wanted: int,
    q: np.ndarray,
    is_angle: Sequence[bool],
    used: Sequence[bool],
) -> list[Formula]:
    """The formulas that `search` finds from the factors of the `used` coordinates.

    A coordinate such as a lean may be an angle without being declared one. It gets a sine only
    where that is a clear gain, because the sine of a length would depend on its unit.
    """
    indices, leans = list(map(int, np.flatnonzero(used))), set[int]()

    def found_with(leans: set[int]) -> list[Formula]:
        return search(
            [(kind, i) for i in indices for kind in _kinds(q[:, i], is_angle[i], i in leans)]
        )

    best = found_with(leans)
    possible = [i for i in indices if not is_angle[i] and 0.1 < np.abs(q[:, i]).max() < 2 * np.pi]
    for index in sorted(possible, key=lambda i: np.ptp(q[:, i]))[:MOST_LEANS]:
        like_a_series = any(x.count(("q", index)) > 1 for each in best for x in each.products)
        if len(best) < wanted or like_a_series:
            other = found_with(leans | {index})
            if _is_clear_gain(other, best):
                best, leans = other, leans | {index}
    return best


def _kinds(values: np.ndarray, is_angle: bool, is_lean: bool) -> list[str]:
    if is_angle:
        return ["sin", "cos"]
    one_sign = values.min() * values.max() > 0
    away_from_zero = one_sign and np.abs(values).min() < 0.7 * np.abs(values).max()
    return ["q"] + ["sin", "cos"] * is_lean + ["inverse"] * bool(away_from_zero)


def _is_clear_gain(new: list[Formula], old: list[Formula]) -> bool:
    if len(new) != len(old) or not new:
        return len(new) > len(old) and all(len(x.products) <= MOST_TERMS_WITH_LEAN for x in new)
    (new_terms, new_error), (old_terms, old_error) = (
        (sum(len(x.products) for x in each), max(EXACT, *(x.error for x in each)))
        for each in (new, old)
    )
    return new_error < old_error / 3 or (new_terms < old_terms and new_error < 1.1 * old_error)


def monomials(factors: Sequence[Factor], degree: int) -> list[Product]:
    """The plainest first."""
    products = (x for k in range(degree + 1) for x in combinations_with_replacement(factors, k))
    return [x for x in products if not any(kind == "q" and ("inverse", i) in x for kind, i in x)]
