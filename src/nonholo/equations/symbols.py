"""Expressions in CasADi.

A variable or a parameter always has the same symbol. So each expression is converted once, and a
search that tries many sets of terms only has to add them up.
"""

from collections.abc import Callable, Iterable
from functools import cache, lru_cache, reduce
from operator import mul
from typing import Any

import casadi as ca

from nonholo.equations.expressions import FUNCTIONS, Expression, Key

SX = Any  # a matrix of CasADi's scalar expressions
RENAMED = {"abs": "fabs", "min": "fmin", "max": "fmax"}
OPERATIONS: dict[str, Callable[..., SX]] = {
    **{function: getattr(ca, RENAMED.get(function, function)) for function in FUNCTIONS},
    "add": lambda *summands: ca.sum1(ca.vertcat(*summands)),
    "multiply": lambda *factors: reduce(mul, factors),
    "power": ca.power,
    "reciprocal": lambda x: 1 / x,
}


@cache
def variable_symbol(name: str) -> SX:
    return ca.SX.sym(name)


@cache
def parameter_symbol(key: Key) -> SX:
    return ca.SX.sym("theta")


@cache
def variables(letter: str, count: int) -> SX:
    """The column q0, q1, … for the letter q."""
    return column(variable_symbol(f"{letter}{index}") for index in range(count))


def column(entries: Iterable[Any]) -> SX:
    """Also of no entries."""
    return ca.vertcat(ca.SX(0, 1), *entries)


@lru_cache(100_000)
def symbolic(expression: Expression) -> SX:
    match expression.operation:
        case "number":
            return ca.SX(expression.value)
        case "name":
            return variable_symbol(expression.value)
        case "parameter":
            return parameter_symbol(expression.value)
    return OPERATIONS[expression.operation](*map(symbolic, expression.arguments))


def rate_along(values: SX, variables: SX, rates: SX) -> SX:
    """d/dt of `values`, where only the `variables` change, at these `rates`."""
    if not (values.numel() and variables.numel()):
        return ca.SX(*values.shape)
    return ca.jtimes(values, variables, rates)
