"""Expressions in SymPy, for users and for its printers. SymPy is slow to import."""

from collections.abc import Mapping
from typing import Any

import sympy

from nonholo.equations.expressions import Expression

RENAMED = {"abs": "Abs", "min": "Min", "max": "Max"}


def as_sympy(expression: Expression, names: Mapping[str, str]) -> Any:
    """`names` has the spelling of each numbered variable."""
    operation = expression.operation
    if operation == "number":
        whole = expression.value % 1 == 0 and abs(expression.value) < 1e9
        return sympy.Integer(int(expression.value)) if whole else sympy.Float(expression.value)
    if operation == "name":
        return sympy.Symbol(names.get(expression.value, expression.value))
    if expression.shorthand:
        return sympy.Symbol(expression.shorthand)
    arguments = [as_sympy(x, names) for x in expression.arguments]
    match operation:
        case "add":
            return sympy.Add(*arguments)
        case "multiply":
            return sympy.Mul(*arguments)
        case "power":
            return sympy.Pow(*arguments)
        case "reciprocal":
            return 1 / arguments[0]
        case "signal":  # an input, at some time
            return sympy.Function(arguments[0].name)(arguments[1])
        case "network" | "dry":
            return sympy.Function(operation)(*arguments)
    # Evaluating would take the arguments for complex numbers, and may simplify without limit.
    return getattr(sympy, RENAMED.get(operation, operation))(*arguments, evaluate=False)
