"""A formula's text as an expression. Python's `ast` parses it, and nothing in it is ever run."""

import ast
import math
import re
from functools import lru_cache
from typing import NamedTuple, NoReturn

from nonholo.equations.expressions import FUNCTIONS, Expression, add, apply, as_expression, name
from nonholo.errors import InputError, offer

LONGEST = 1_000_000  # characters; a seven-joint arm written out in full has about 300,000
DEEPEST, HIGHEST_POWER = 40, 12
LONGEST_PRODUCT = 500  # factors
GROUP = 300  # summands in one bracket: Python's parser recurses once for each
NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
TOKEN = re.compile(rf"{NUMBER}|[^\W\d]\w*|\*\*|\S")
SPELLINGS = {"^": "**", "−": "-", "·": "*", "×": "*"}
SYNONYMS = {"Abs": "abs", "Max": "max", "Min": "min", "ln": "log"}
SYNONYMS |= {f"arc{function}": f"a{function}" for function in ("sin", "cos", "tan")}
REMEDIES = {
    "=": " Write one side alone; a constraint is what equals zero.",
    ",": " Decimals take a point.",
    "'": " The velocity of x is x_dot.",
    ".": " Write a function without its module, as in sin(x).",
}
EXCERPT = 30  # characters on each side of a fault


class Token(NamedTuple):
    text: str
    place: int

    @property
    def is_operand(self) -> bool:
        return self.text.isidentifier() or bool(re.fullmatch(NUMBER, self.text))


class Parsed:
    """`expression` is what `text` says, and `places` has where each name first stands.

    `of_time` are the names that are written as in x(t). A message calls the text `label`.
    """

    def __init__(self, text: str, label: str) -> None:
        if len(text) > LONGEST:
            raise InputError(
                f"{label} has {len(text):,} characters: expected at most {LONGEST:,}. Shorten it."
            )
        self.text, self.label = text, label
        self.places: dict[str, int] = {}
        self.of_time: set[str] = set()
        tokens = [Token(SPELLINGS.get(x[0], x[0]), x.start()) for x in TOKEN.finditer(text)]
        self._tokens = [*tokens, Token("", len(text))]
        try:
            self.expression = self._converted(ast.parse(self._as_python(), mode="eval").body)
        except (RecursionError, MemoryError):  # Python's parser has limits of its own
            self.refuse(0, "long sums are nested too deeply. Write it more flatly.")

    def refuse(self, place: int, problem: str) -> NoReturn:
        first = max(0, place - EXCERPT)
        shown = "".join(x if x.isprintable() else " " for x in self.text[first : place + EXCERPT])
        pointer = " " * (place - first) + "^"
        raise InputError(
            f"{self.label}, character {place + 1}: {problem}\n    {shown}\n    {pointer}"
        )

    def _unexpected(self, token: Token, expected: str) -> NoReturn:
        got = repr(token.text) if token.text else "the end"
        self.refuse(token.place, f"got {got}, expected {expected}.{REMEDIES.get(token.text, '')}")

    def _as_python(self) -> str:
        """The whitelist: operands, five operators, brackets and commas, in an order that parses.

        Each operand becomes `_` and its token's number, so that `lambda` is a name like any other.
        """
        pieces, brackets, after_operand = ["(("], [_Bracket(commas=0)], False
        for number, token in enumerate(self._tokens):
            text, bracket, before = token.text, brackets[-1], self._tokens[number - 1]
            if not after_operand and token.is_operand:
                text, after_operand = f"_{number}", True
            elif text == "(" and (not after_operand or before.text.isidentifier()):
                commas = self._commas_of_call(number) if after_operand else 0
                brackets.append(_Bracket(commas, bracket.depth + 1))
                text, after_operand = "((", False
            elif not after_operand:
                if text not in ("+", "-"):
                    self._unexpected(token, "a number, a name or (")
                bracket.depth += 1
            elif text in ("+", "-", "*", "/", "**"):
                text, after_operand = bracket.operator(text), False
            elif text == ("," if bracket.commas else ")" if len(brackets) > 1 else ""):
                after_operand = text != ","
                text = "))" if after_operand else "),("
                bracket.commas -= 1
                brackets = brackets[:-1] if after_operand else brackets
            elif len(brackets) > 1:
                self._unexpected(token, f"'{',' if bracket.commas else ')'}', or an operator")
            else:
                self._unexpected(token, "an operator such as *")
            if bracket.depth > DEEPEST or bracket.factors > LONGEST_PRODUCT:
                self.refuse(token.place, f"nested over {DEEPEST} deep. Write it more flatly.")
            pieces.append(text)
        return "".join(pieces)

    def _commas_of_call(self, opening: int) -> int:
        called = self._tokens[opening - 1]
        function = SYNONYMS.get(called.text, called.text)
        of_time = [x.text for x in self._tokens[opening + 1 : opening + 3]] == ["t", ")"]
        if function not in FUNCTIONS and not of_time:
            problem = f"'{called.text}' is no function, or lacks a *."
            self.refuse(called.place, f"{problem} {offer(called.text, FUNCTIONS)}")
        return int(function in ("max", "min"))

    def _converted(self, node: ast.expr) -> Expression:
        match node:
            case ast.Name():
                return self._operand(self._token(node))
            case ast.UnaryOp(op=sign, operand=operand):
                return self._converted(operand) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.Call(func=called, args=arguments):
                token = self._token(called)
                if (function := SYNONYMS.get(token.text, token.text)) not in FUNCTIONS:
                    self.of_time.add(token.text)
                    return self._operand(token)
                return self._finite(apply(function, *map(self._converted, arguments)), node)
            case ast.BinOp(op=ast.Pow(), left=base, right=exponent):
                return self._power(self._converted(base), self._converted(exponent), node)
        return self._chain(node)

    def _chain(self, node: ast.expr) -> Expression:
        """A sum or a product. Python nests them to the left, so a loop spares the recursion."""
        assert isinstance(node, ast.BinOp)
        is_sum = isinstance(node.op, ast.Add | ast.Sub)
        kinds, links = (ast.Add, ast.Sub) if is_sum else (ast.Mult, ast.Div), []
        first: ast.expr = node
        while isinstance(first, ast.BinOp) and isinstance(first.op, kinds):
            links.append((first.op, first.right))
            first = first.left
        operands = [self._converted(first)]
        for operator, right in reversed(links):
            operand = self._converted(right)
            if isinstance(operator, ast.Sub | ast.Div):
                operand = -operand if is_sum else operand**-1
            operands.append(operand)
        return self._finite(add(*operands) if is_sum else apply("multiply", *operands), node)

    def _power(self, base: Expression, exponent: Expression, node: ast.BinOp) -> Expression:
        if exponent.is_number and abs(exponent.value) > HIGHEST_POWER:
            self.refuse(
                self._token(node.right).place,
                f"got the power {exponent.value:g}, expected at most {HIGHEST_POWER} in size. "
                "Write a large or small number as in 1e-15.",
            )
        return self._finite(base**exponent, node)

    def _operand(self, token: Token) -> Expression:
        if not token.text.isidentifier():
            if not math.isfinite(value := float(token.text)):
                self.refuse(token.place, "this is no finite, real number.")
            return as_expression(value)
        if SYNONYMS.get(token.text, token.text) in FUNCTIONS:
            self.refuse(token.place, f"expected ( after the function {token.text}.")
        if token.text in ("pi", "π"):
            return as_expression(math.pi)
        self.places.setdefault(token.text, token.place)
        return name(token.text)

    def _finite(self, expression: Expression, node: ast.expr) -> Expression:
        numbers = (x for x in (*expression.factors(), *expression.summands()) if x.is_number)
        if not all(math.isfinite(x.value) for x in numbers):
            problem = "this is no finite, real number. Look for a division by zero."
            self.refuse(self._token(node).place, problem)
        return expression

    def _token(self, node: ast.expr) -> Token:
        """The first operand within `node`."""
        names = (x.id for x in ast.walk(node) if isinstance(x, ast.Name))
        return self._tokens[min(int(x[1:]) for x in names)]


class _Bracket:
    """What is known of an open bracket: the commas that it still needs, and how deep it nests."""

    def __init__(self, commas: int, depth: int = 0) -> None:
        self.commas, self.depth, self.opening_depth = commas, depth, depth
        self.summands = self.factors = 0

    def operator(self, sign: str) -> str:
        """Counts a binary operator, and gives its Python. A long sum is bracketed in groups."""
        self.depth = self.depth + 1 if sign == "**" else self.opening_depth
        if sign not in ("+", "-"):
            self.factors += 1
            return sign
        self.summands, self.factors = self.summands + 1, 0
        return sign if self.summands % GROUP else f")+({sign}"


@lru_cache(4096)
def parsed(text: str) -> Expression:
    """Of a formula that nonholo itself wrote or stored."""
    return Parsed(text, "A stored formula").expression
