"""Expressions in CasADi.

A variable or a parameter always has the same symbol. So each expression is converted once, and a
search that tries many sets of terms only has to add them up.
"""

from collections.abc import Callable, Iterable
from functools import cache, lru_cache, reduce
from operator import mul
from typing import Any

import casadi as ca
import numpy as np

from nonholo.equations.expressions import FUNCTIONS, Expression, Key

SX = Any  # a matrix of CasADi's scalar expressions
RENAMED = {"abs": "fabs", "min": "fmin", "max": "fmax"}
OPERATIONS: dict[str, Callable[..., SX]] = {
    **{
        function: getattr(ca, RENAMED.get(function, function))
        for function in FUNCTIONS.keys() - {"dry"}
    },
    "add": lambda *summands: ca.sum1(ca.vertcat(*summands)),
    "multiply": lambda *factors: reduce(mul, factors),
    "power": ca.power,
    "reciprocal": lambda x: 1 / x,
}

# dry(s) is a symbol, since its value at rest follows from all the other forces. This has each s.
SLIDING_SPEEDS: dict[int, tuple[SX, Expression]] = {}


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
    if expression.shorthand:
        return symbolic(expression.arguments[0])
    match expression.operation:
        case "number":
            return ca.SX(expression.value)
        case "name":
            return variable_symbol(expression.value)
        case "parameter":
            return parameter_symbol(expression.value)
        case "dry":
            return _sign_symbol(expression.arguments[0])
    return OPERATIONS[expression.operation](*map(symbolic, expression.arguments))


@cache
def _sign_symbol(speed: Expression) -> SX:
    sign = ca.SX.sym("dry")
    SLIDING_SPEEDS[sign.element_hash()] = sign, speed
    return sign


def dry_frictions(values: SX) -> tuple[SX, SX]:
    """The symbol of each dry(s) in these values, and its s."""
    symbols = ca.symvar(values) if SLIDING_SPEEDS else []
    found = [*filter(None, (SLIDING_SPEEDS.get(x.element_hash()) for x in symbols))]
    return column(sign for sign, _ in found), column(symbolic(speed) for _, speed in found)


def with_plain_signs(values: SX) -> SX:
    """With the sign of s for each dry(s)."""
    signs, speeds = dry_frictions(values)
    return ca.substitute(values, signs, ca.sign(speeds))


def rate_along(values: SX, variables: SX, rates: SX) -> SX:
    """d/dt of `values`, where only the `variables` change, at these `rates`."""
    if not (values.numel() and variables.numel()):
        return ca.SX(*values.shape)
    return ca.jtimes(values, variables, rates)


def at_random(matrix: SX) -> np.ndarray:
    """Where each symbol has a value between 0.1 and 0.4. That shows the matrix's usual rank."""
    symbols = column(ca.symvar(matrix))
    values = np.random.default_rng(0).uniform(0.1, 0.4, symbols.numel())
    return np.nan_to_num(np.array(ca.Function("f", [symbols], [matrix])(values)))
