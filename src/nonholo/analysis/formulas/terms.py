"""Formulas as plain data: sums of products of a few kinds of factor."""

from collections.abc import Sequence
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


def position_factors(q: np.ndarray, is_angle: Sequence[bool], used: Sequence[bool]) -> list[Factor]:
    factors: list[Factor] = []
    for index in map(int, np.flatnonzero(used)):
        values = q[:, index]
        kinds = ["sin", "cos"] if is_angle[index] else ["q"]
        if not is_angle[index] and 0.1 < np.abs(values).max() < np.pi and np.ptp(values) < 1.5:
            kinds += ["sin", "cos"]  # perhaps an angle that never turns far, such as a lean
        if not is_angle[index] and 0 < values.min() < 0.7 * values.max():
            kinds.append("inverse")
        factors += [(kind, index) for kind in kinds]
    return factors


def monomials(factors: Sequence[Factor], degree: int) -> list[Product]:
    """The plainest first."""
    products = (x for k in range(degree + 1) for x in combinations_with_replacement(factors, k))
    return [x for x in products if not any(kind == "q" and ("inverse", i) in x for kind, i in x)]
