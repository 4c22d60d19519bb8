"""Functions given as text, evaluated on NumPy's or PyTorch's arrays.

Their variables are numbered: q0 is a coordinate, v0 its velocity, u0 an input and c0 a constant.
NumPy's arrays may be complex, for derivatives by a complex step.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from nonholo.models.terms import Factor

Compiled = Callable[[Any, Mapping[str, Any]], Any]  # of the array module, and q, v, u and c


class Indexed:
    """Variables that have their index first, as `compiled` reads them."""

    def __init__(self, values: Sequence[Any]) -> None:
        self.values = values

    def __getitem__(self, place: tuple[Any, int]) -> Any:
        return self.values[place[1]]


@lru_cache(4096)
def expression_of(text: str) -> Any:
    from nonholo.models.parsing import Parsed  # SymPy is slow to import

    return Parsed(text, "A function").expression


@lru_cache(4096)
def slope_of(text: str, variable: str) -> Any:
    return expression_of(text).diff(expression_of(variable))


@lru_cache(4096)
def compiled(expression: Any) -> Compiled:
    if expression.is_Number:
        number = int(expression) if expression.is_Integer else float(expression)
        return lambda xp, variables: number
    if expression.is_Symbol:
        kind, index = expression.name[0], int(expression.name[1:])
        return lambda xp, variables: variables[kind][..., index]
    parts, name = [*map(compiled, expression.args)], type(expression).__name__
    if join := {"Add": operator.add, "Mul": operator.mul, "Pow": operator.pow}.get(name):
        return lambda xp, variables: reduce(join, [part(xp, variables) for part in parts])

    def call(xp: Any, variables: Mapping[str, Any]) -> Any:
        x = parts[0](xp, variables)
        if isinstance(x, int | float) and len(parts) == 1:
            return float(np.sign(x) * x if name == "abs" else getattr(np, name)(x))
        if name in ("max", "min"):
            gap = parts[1](xp, variables) - x
            return (
                x
                + gap * (1 + (1 if name == "max" else -1) * xp.sign(getattr(gap, "real", gap))) / 2
            )
        if name in ("abs", "sign"):
            return xp.sign(getattr(x, "real", x)) * (x if name == "abs" else 1)
        return getattr(xp, name)(x)

    return call


def grouped(factors: Sequence[Factor]) -> list[tuple[str, list[int], np.ndarray]]:
    """For each text: the places of the factors that have it, and their constants in rows."""
    places: dict[str, list[int]] = {}
    for place, factor in enumerate(factors):
        places.setdefault(factor.text, []).append(place)
    return [(x, own, np.array([factors[k].constants for k in own])) for x, own in places.items()]


def evaluated(expression: Any, xp: Any, constants: Any, **variables: Any) -> Any:
    """(..., rows of `constants`), at variables shaped (..., ·)."""
    own = {kind: values[..., None, :] for kind, values in variables.items()}
    blank = xp.zeros_like(variables["q"][..., :1]) + 0 * constants.sum(-1)
    return compiled(expression)(xp, own | {"c": constants}) + blank


def with_constants(expression: Any, constants: Sequence[float]) -> Any:
    """With numbers for them, and for each function of them alone."""
    import sympy

    own = expression.xreplace(
        {sympy.Symbol(f"c{k}"): sympy.Float(c) for k, c in enumerate(constants)}
    )
    calls = (x for x in own.atoms(sympy.Function) if not x.free_symbols)
    return own.xreplace({x: sympy.Float(compiled(x)(np, {})) for x in calls})
