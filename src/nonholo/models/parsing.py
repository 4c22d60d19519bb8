"""A formula's text as a SymPy expression. The text is data: nothing in it is ever run."""

import math
import re
from collections.abc import Callable
from typing import Any, NoReturn

import sympy

from nonholo.errors import InputError, offer

LONGEST, DEEPEST, HIGHEST_POWER = 10_000, 30, 12
NAME = r"[^\W\d]\w*"
TOKEN = re.compile(rf"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|{NAME}|\*\*|\S")
SPELLINGS = {"^": "**", "−": "-", "·": "*", "×": "*"}
EXCERPT = 30  # characters on each side of a fault

# Each function's derivatives by its arguments. SymPy's own functions would take them for complex,
# and simplify without limit.
SLOPES: dict[str, Callable[..., list[Any]]] = {
    "sin": lambda x: [FUNCTIONS["cos"](x)],
    "cos": lambda x: [-FUNCTIONS["sin"](x)],
    "tan": lambda x: [1 + FUNCTIONS["tan"](x) ** 2],
    "asin": lambda x: [1 / sympy.sqrt(1 - x**2)],
    "acos": lambda x: [-1 / sympy.sqrt(1 - x**2)],
    "atan": lambda x: [1 / (1 + x**2)],
    "sinh": lambda x: [FUNCTIONS["cosh"](x)],
    "cosh": lambda x: [FUNCTIONS["sinh"](x)],
    "tanh": lambda x: [1 - FUNCTIONS["tanh"](x) ** 2],
    "exp": lambda x: [FUNCTIONS["exp"](x)],
    "log": lambda x: [1 / x],
    "abs": lambda x: [FUNCTIONS["sign"](x)],
    "sign": lambda x: [sympy.S.Zero],
    "max": lambda a, b: [(1 + k * FUNCTIONS["sign"](a - b)) / 2 for k in (1, -1)],
    "min": lambda a, b: [(1 - k * FUNCTIONS["sign"](a - b)) / 2 for k in (1, -1)],
}


class _Inert(sympy.Function):
    def fdiff(self, argindex: int = 1) -> Any:
        return SLOPES[type(self).__name__](*self.args)[argindex - 1]


FUNCTIONS: dict[str, Any] = {name: type(name, (_Inert,), {}) for name in SLOPES} | {
    "sqrt": sympy.sqrt
}
SYNONYMS = {"Abs": "abs", "Max": "max", "Min": "min", "ln": "log"}
SYNONYMS |= {f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan")}


def with_sympy_functions(expression: Any) -> Any:
    def own(call: Any) -> Any:
        name = type(call).__name__
        function = getattr(sympy, name.title() if name.title() in SYNONYMS else name)
        return function(*call.args, evaluate=not call.free_symbols)

    return expression.replace(lambda x: isinstance(x, _Inert), own)


class Parsed:
    """`expression` is what `text` says, and `places` has where each name first stands.

    A message calls the text `label`.
    """

    def __init__(self, text: str, label: str) -> None:
        if len(text) > LONGEST:
            raise InputError(
                f"{label} has {len(text):,} characters: expected at most {LONGEST:,}. Shorten it."
            )
        self.text, self.label, self.places = text, label, dict[str, int]()
        self.of_time: set[str] = set()  # the names that are written as in x(t)
        found = [(SPELLINGS.get(x[0], x[0]), x.start()) for x in TOKEN.finditer(text)]
        self._left = [("", len(text)), *reversed(found)]
        self.expression = self._sum(0)
        if self._next:
            self._unexpected("an operator such as *")

    def refuse(self, place: int, problem: str) -> NoReturn:
        first = max(0, place - EXCERPT)
        shown = "".join(x if x.isprintable() else " " for x in self.text[first : place + EXCERPT])
        pointer = " " * (place - first) + "^"
        raise InputError(
            f"{self.label}, character {place + 1}: {problem}\n    {shown}\n    {pointer}"
        )

    @property
    def _next(self) -> str:
        return self._left[-1][0]

    def _unexpected(self, expected: str) -> NoReturn:
        token, place = self._left[-1]
        remedy = {
            "=": " Write one side alone; a constraint is what equals zero.",
            ",": " Decimals take a point.",
            "'": " The velocity of x is x_dot.",
            ".": " Write a function without its module, as in sin(x).",
        }.get(token, "")
        self.refuse(
            place, f"got {repr(token) if token else 'the end'}, expected {expected}.{remedy}"
        )

    def _sum(self, depth: int) -> Any:
        parts, place = [self._product(depth)], self._left[-1][1]
        while self._next in ("+", "-"):
            parts.append(self._product(depth))
        return self._checked(sympy.Add(*parts), place)

    def _product(self, depth: int) -> Any:
        place, parts = self._left[-1][1], [self._power(depth)]
        while self._next in ("*", "/"):
            divides = self._left.pop()[0] == "/"
            parts.append(self._power(depth) ** (-1 if divides else 1))
        return self._checked(sympy.Mul(*parts), place)

    def _power(self, depth: int) -> Any:
        if depth > DEEPEST:
            self.refuse(self._left[-1][1], f"nested over {DEEPEST} deep. Write it more flatly.")
        if self._next in ("+", "-"):
            return (-1 if self._left.pop()[0] == "-" else 1) * self._power(depth + 1)
        base = self._atom(depth)
        if self._next != "**":
            return base
        place, exponent = self._left.pop()[1], self._power(depth + 1)
        if exponent.is_number and abs(exponent) > HIGHEST_POWER:
            self.refuse(
                place,
                f"got the power {float(exponent):g}, expected at most {HIGHEST_POWER} in size. "
                "Write a large or small number as in 1e-15.",
            )
        return self._checked(base**exponent, place)

    def _atom(self, depth: int) -> Any:
        token, place = self._left[-1]
        if token == "(":
            return self._arguments(depth, 1)[0]
        if re.match(r"\.?[0-9]", token):
            self._left.pop()
            return self._number(float(token), place)
        if not token.isidentifier():
            self._unexpected("a number, a name or (")
        self._left.pop()
        name = SYNONYMS.get(token, token)
        if name not in FUNCTIONS and [x for x, _ in self._left[-3:]] == [")", "t", "("]:
            del self._left[-3:]
            self.of_time.add(token)
        if self._next == "(":
            if name not in FUNCTIONS:
                self.refuse(
                    place, f"'{token}' is no function, or lacks a *. {offer(token, FUNCTIONS)}"
                )
            arguments = self._arguments(depth, 1 + (name in ("max", "min")))
            return self._checked(FUNCTIONS[name](*arguments), place)
        if name in FUNCTIONS:
            self._unexpected(f"( after the function {token}")
        if token in ("pi", "π"):
            return sympy.Float(math.pi)
        self.places.setdefault(token, place)
        return sympy.Symbol(token)

    def _arguments(self, depth: int, count: int) -> list[Any]:
        found = []
        for closing in [","] * (count - 1) + [")"]:
            self._left.pop()
            found.append(self._sum(depth + 1))
            if self._next != closing:
                self._unexpected(f"'{closing}', or an operator such as *")
        self._left.pop()
        return found

    def _number(self, value: complex, place: int) -> Any:
        if value.imag or not math.isfinite(value.real):
            self.refuse(place, "this is no finite, real number. Look for a division by zero.")
        whole = value.real.is_integer() and abs(value) < 1e6
        return sympy.Integer(int(value.real)) if whole else sympy.Float(value.real)

    def _checked(self, expression: Any, place: int) -> Any:
        """At each step, so that no tower of powers can grow."""
        if not expression.free_symbols and not expression.is_Rational:
            finite = not expression.has(sympy.zoo, sympy.nan)
            value = complex(with_sympy_functions(expression)) if finite else math.nan
            return self._number(value, place)
        for number in expression.atoms() - expression.free_symbols:
            self._number(complex(number) if number.is_finite else math.nan, place)
            if number.is_Rational and number.q > 1e15:
                expression = expression.xreplace({number: sympy.Float(number)})
        if any(
            x.exp.is_number and abs(x.exp) > HIGHEST_POWER + 1 for x in expression.atoms(sympy.Pow)
        ):
            self.refuse(place, f"the powers here come to more than {HIGHEST_POWER}. Lower them.")
        return expression
