"""The report's formulas say what the model's do."""

from xml.etree import ElementTree

import numpy as np
import pytest

from nonholo.equations.expressions import name
from nonholo.equations.parsing import parsed
from nonholo.evaluation.formulas import Formula
from nonholo.report.mathml import as_mathml

SHAPES = {"mfrac": "(({})/({}))", "msup": "{}**({})", "msqrt": "sqrt({})", "mspace": "*"}


def as_read(element):
    """In Python, as a reader would take it: a row is no bracket."""
    parts = [as_read(x) for x in element]
    if element.tag in SHAPES:
        return SHAPES[element.tag].format(*parts)
    if parts[:1] == ["|"]:
        return f"abs({parts[1]})"
    return (element.text or "".join(parts)).replace("−", "-").replace("×", "*")


@pytest.mark.parametrize(
    "text",
    [
        "-a + 2*b - 3",
        "-(a + b)",
        "a - (b - 2)*(a + b)",
        "-2*a/(b*(a + 1)) + 1/b**2",
        "(a*b)**3 + (a - b)**2 + (a**2)**b + (-a)**2",
        "a**(-b) - sqrt(a + b)*abs(a - b)",
        "sin(-a)**2*max(a, -b) + 2.5e-7*exp(-(a - b)**2/2)",
        "0",
    ],
)
def test_a_formula_reads_as_it_computes(text):
    pieces = as_mathml(Formula("force", name("Q"), parsed(text), 0.0), {})
    read = "".join(as_read(ElementTree.fromstring(x)) for x in pieces).removeprefix("Q=")
    words = {"a": 0.7, "b": 1.9, "sin": np.sin, "exp": np.exp, "sqrt": np.sqrt}
    assert eval(read, words) == pytest.approx(eval(text, words), rel=1e-12)


def test_a_name_stays_text():
    formula = Formula("force", name("Q_<b>"), name("v0") * name("q0"), 0.0)
    pieces = as_mathml(formula, {"q0": "a&b", "v0": "<i>_dot"})
    texts = [x.text for piece in pieces for x in ElementTree.fromstring(piece).iter("mi")]
    assert texts == ["Q", "<b>", "<i>", "a&b"]
