"""Formulas as small trees of plain data, from which both CasADi's and printed forms follow.

Variables are numbered: q0 is a coordinate, v0 its velocity, p0 its momentum, and u0 an input.
"""

import math
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

Key = Any  # of a parameter: a library term, or a pair such as ("delay", 0)

# Each function that a user may write, on plain numbers.
FUNCTIONS: dict[str, Callable[..., float]] = {
    **{name: getattr(math, name) for name in ("sin", "cos", "tan", "asin", "acos", "atan")},
    **{name: getattr(math, name) for name in ("sinh", "cosh", "tanh", "exp", "log", "sqrt")},
    "abs": abs,
    "sign": lambda x: (x > 0) - (x < 0),
    "dry": lambda x: (x > 0) - (x < 0),  # the sign of a speed that slides; at rest it sticks
    "min": min,
    "max": max,
}
LEAVES = ("number", "name", "parameter")


class Expression:
    """An operation on other expressions, or one of the `LEAVES` with its value.

    The operations are "add", "multiply", "power", "reciprocal" and the `FUNCTIONS`.
    """

    __slots__ = ("_hash", "arguments", "operation")

    def __init__(self, operation: str, *arguments: Any) -> None:
        self.operation, self.arguments = operation, arguments
        self._hash = hash((operation, arguments))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Expression)
            and (self.operation, self.arguments) == (other.operation, other.arguments)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Expression, (self.operation, *self.arguments)  # hashes differ between processes

    def __repr__(self) -> str:
        return f"{self.operation}{self.arguments}"

    @property
    def value(self) -> Any:
        """Of a leaf."""
        return self.arguments[0]

    @property
    def is_number(self) -> bool:
        return self.operation == "number"

    @property
    def shorthand(self) -> str:
        """The name under which it is printed, if it has one."""
        return self.operation[1:] if self.operation[0] == "=" else ""

    def __add__(self, other: "Operand") -> "Expression":
        return add(self, other)

    def __radd__(self, other: float) -> "Expression":
        return add(other, self)

    def __sub__(self, other: "Operand") -> "Expression":
        return add(self, multiply(-1, other))

    def __rsub__(self, other: float) -> "Expression":
        return add(other, -self)

    def __neg__(self) -> "Expression":
        return multiply(-1, self)

    def __mul__(self, other: "Operand") -> "Expression":
        return multiply(self, other)

    def __rmul__(self, other: float) -> "Expression":
        return multiply(other, self)

    def __truediv__(self, other: "Operand") -> "Expression":
        return multiply(self, power(other, -1))

    def __pow__(self, other: "Operand") -> "Expression":
        return power(self, other)

    def walk(self) -> Iterator["Expression"]:
        """Itself and all that it is made of."""
        pending = [self]
        while pending:
            yield (expression := pending.pop())
            if expression.operation not in LEAVES:
                pending += reversed(expression.arguments)

    def leaves(self, kind: str) -> list[Any]:
        """The distinct names or parameters, in the order in which they appear."""
        return [*dict.fromkeys(x.value for x in self.walk() if x.operation == kind)]

    def replaced(self, kind: str, replacement: Callable[[Any], "Operand"]) -> "Expression":
        """With each leaf of this kind replaced, and any arithmetic on numbers carried out."""
        if self.operation in LEAVES:
            return as_expression(replacement(self.value)) if self.operation == kind else self
        return apply(self.operation, *(x.replaced(kind, replacement) for x in self.arguments))

    def summands(self) -> tuple["Expression", ...]:
        return self.arguments if self.operation == "add" else (self,) * (self != ZERO)

    def factors(self) -> tuple["Expression", ...]:
        return self.arguments if self.operation == "multiply" else (self,)


Operand = Expression | float
ZERO, ONE = Expression("number", 0.0), Expression("number", 1.0)


def as_expression(value: Operand) -> Expression:
    return value if isinstance(value, Expression) else Expression("number", float(value))


def name(text: str) -> Expression:
    return Expression("name", text)


def parameter(key: Key) -> Expression:
    return Expression("parameter", key)


def shorthand(label: str, value: Operand) -> Expression:
    """The same value, which is printed as this `label`."""
    return Expression(f"={label}", as_expression(value))


def add(*operands: Operand) -> Expression:
    """Flat, with one number at most, which comes last."""
    summands = [x for operand in operands for x in as_expression(operand).summands()]
    others = [x for x in summands if not x.is_number]
    if (number := sum(x.value for x in summands if x.is_number)) or not others:
        others.append(as_expression(number))
    return others[0] if len(others) == 1 else Expression("add", *others)


def multiply(*operands: Operand) -> Expression:
    """Flat, with one number at most, which comes first. Sums are never multiplied out."""
    factors = [x for operand in operands for x in as_expression(operand).factors()]
    others = [x for x in factors if not x.is_number]
    number = math.prod(x.value for x in factors if x.is_number)
    if number == 0 or not others:
        return as_expression(number)
    if number != 1:
        others.insert(0, as_expression(number))
    return others[0] if len(others) == 1 else Expression("multiply", *others)


def power(base: Operand, exponent: Operand) -> Expression:
    base, exponent = as_expression(base), as_expression(exponent)
    if base.is_number and exponent.is_number:
        return _calculated(math.pow, base.value, exponent.value)
    return base if exponent == ONE else Expression("power", base, exponent)


def apply(operation: str, *operands: Operand) -> Expression:
    """Any operation, by its name."""
    if operation in ARITHMETIC:
        return ARITHMETIC[operation](*operands)
    arguments = [*map(as_expression, operands)]
    if operation in FUNCTIONS and all(x.is_number for x in arguments):
        return _calculated(FUNCTIONS[operation], *(x.value for x in arguments))
    return Expression(operation, *arguments)


def expanded(expression: Expression, most: int = 2000) -> list[Expression]:
    """Its summands, with products of sums multiplied out as far as they give at `most` so many."""
    operation, arguments = expression.operation, expression.arguments
    if operation == "add":
        return [x for summand in arguments for x in expanded(summand, most // len(arguments) + 8)]
    if operation == "power" and arguments[1].is_number and arguments[1].value in range(2, 13):
        arguments = arguments[:1] * int(arguments[1].value)
    elif operation != "multiply":
        return [expression] if expression != ZERO else []
    factors = [expanded(x, most) for x in arguments]
    if not 1 < math.prod(map(len, factors)) <= most:
        return [expression]
    return [multiply(*chosen) for chosen in product(*factors)]


def _calculated(function: Callable[..., float], *numbers: float) -> Expression:
    try:
        return as_expression(function(*numbers))
    except (ValueError, OverflowError):  # outside the function's domain
        return as_expression(math.nan)


ARITHMETIC: dict[str, Callable[..., Expression]] = {
    "add": add,
    "multiply": multiply,
    "power": power,
}


def clipped(value: Expression, size: Expression) -> Expression:
    """To within this size on either side of zero."""
    return apply("min", apply("max", value, -size), size)
