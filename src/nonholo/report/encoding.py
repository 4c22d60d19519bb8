"""Printing to a stream whose encoding lacks some signs, such as cp1252 or ASCII."""

import codecs
import io
import sys
import unicodedata
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

HANDLER = "nonholo.spell"
SPELLINGS = {
    "−": "-",
    "–": "-",
    "—": "-",
    "·": "*",
    "×": "x",
    "±": "+/-",
    "≈": "~",
    "→": "->",
    "∂": "d",
    "°": "deg",
    "²": "^2",
    "⁻": "^-",
    "ᵀ": "^T",
    "½": "1/2",
    "’": "'",
    "λ": "lambda",  # which Unicode names "lamda"
    "\N{COMBINING DOT ABOVE}": "_dot",
    "\N{COMBINING DIAERESIS}": "_ddot",
}


def _spelled(sign: str) -> str:
    if sign in SPELLINGS:
        return SPELLINGS[sign]
    if unicodedata.name(sign, "").startswith("GREEK SMALL LETTER"):
        return unicodedata.name(sign).split()[-1].lower()
    if sign in "ṗẋẏż…¹µ":  # not every sign that decomposes: ö in a name is no second derivative
        return "".join(map(_spelled, unicodedata.normalize("NFKD", sign)))
    return sign.encode("ascii", "backslashreplace").decode()


def _spell(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return "".join(map(_spelled, error.object[error.start : error.end])), error.end


codecs.register_error(HANDLER, _spell)


@contextmanager
def spelling_out_signs() -> Iterator[None]:
    """A question mark in their place would cost a formula its minus signs."""
    with ExitStack() as stack:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):  # a notebook's stream encodes nothing
                stack.callback(stream.reconfigure, errors=stream.errors)
                stream.reconfigure(errors=HANDLER)
        yield
