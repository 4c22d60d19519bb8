"""A formula for the report. SymPy's printer would take longer to import than a fit takes."""

from collections.abc import Mapping
from html import escape

from nonholo.equations.expressions import Expression, multiply
from nonholo.evaluation.formulas import Formula

MOST_SUMMANDS = 200  # that are shown
TIMES, THEN = '<mspace width="0.2em"/>', "<mo>,</mo>"


def as_mathml(formula: Formula, spellings: Mapping[str, str]) -> list[str]:
    """In pieces, between which a line may break."""
    summands = formula.short_right.summands()
    pieces = [_printed(formula.left, spellings) + "<mo>=</mo>"]
    pieces += _signed(summands[:MOST_SUMMANDS], spellings) or ["<mn>0</mn>"]
    if len(summands) > MOST_SUMMANDS:
        pieces.append("<mo>+</mo><mo>…</mo>")
    return [f'<math displaystyle="true">{piece}</math>' for piece in pieces]


def _signed(summands: tuple[Expression, ...], spellings: Mapping[str, str]) -> list[str]:
    pieces: list[str] = []
    for summand in summands:
        if _is_negative(summand):
            pieces.append('<mo form="infix">−</mo>' + _factor(-summand, spellings))
        else:
            sign = '<mo form="infix">+</mo>' if pieces else ""
            pieces.append(sign + _printed(summand, spellings))
    return pieces


def _printed(expression: Expression, spellings: Mapping[str, str]) -> str:
    """One element."""
    operation, arguments = expression.operation, expression.arguments
    if operation == "add" or _is_negative(expression):
        return _row(*_signed(expression.summands(), spellings))
    if expression.is_number:
        digits, _, exponent = f"{expression.value:.5g}".partition("e")
        if not exponent:
            return f"<mn>{digits}</mn>"
        power = f"<msup><mn>10</mn><mn>{int(exponent)}</mn></msup>".replace("-", "−")
        return _bracketed(f"<mn>{digits}</mn><mo>×</mo>{power}")
    if operation == "name" or expression.shorthand:
        return _symbol(expression.shorthand or spellings.get(expression.value, expression.value))
    if below := [x for factor in expression.factors() if (x := _divisor(factor))]:
        above = [x for x in expression.factors() if not _divisor(x)]
        both = (_printed(multiply(*x), spellings) for x in (above, below))
        return f"<mfrac>{''.join(both)}</mfrac>"
    if operation == "multiply":
        return _row(TIMES.join(_factor(x, spellings) for x in arguments))
    parts = [_printed(x, spellings) for x in arguments]
    match operation:
        case "power":
            is_compound = arguments[0].operation in ("add", "multiply", "power", "reciprocal")
            bracket = is_compound or _is_negative(arguments[0])
            return f"<msup>{_bracketed(parts[0]) if bracket else parts[0]}{parts[1]}</msup>"
        case "sqrt":
            return f"<msqrt>{parts[0]}</msqrt>"
        case "abs":
            return _row("<mo>|</mo>", parts[0], "<mo>|</mo>")
        case "signal":  # an input, at some time
            return _row(parts[0], _bracketed(parts[1]))
    return _row(f"<mi>{operation}</mi>", _bracketed(THEN.join(parts)))


def _factor(expression: Expression, spellings: Mapping[str, str]) -> str:
    printed = _printed(expression, spellings)
    return _bracketed(printed) if expression.operation == "add" else printed


def _divisor(factor: Expression) -> Expression | None:
    if factor.operation == "power" and _is_negative(factor.arguments[1]):
        return factor.arguments[0] ** -factor.arguments[1]
    return factor.arguments[0] if factor.operation == "reciprocal" else None


def _is_negative(expression: Expression) -> bool:
    first = expression.factors()[0]
    return first.is_number and first.value < 0


def _symbol(name: str) -> str:
    """A user's name stays text."""
    if name.endswith("_dot"):  # an accent would vanish without a font for mathematics
        return f"<mover><mi>{escape(name[:-4])}</mi><mo>•</mo></mover>"
    if name[:2] in ("p_", "Q_"):
        return f"<msub><mi>{name[0]}</mi><mi>{escape(name[2:])}</mi></msub>"
    return f"<mi>{escape(name)}</mi>"


def _bracketed(text: str) -> str:
    return _row("<mo>(</mo>", text, "<mo>)</mo>")


def _row(*parts: str) -> str:
    return f"<mrow>{''.join(parts)}</mrow>"
