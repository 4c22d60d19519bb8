"""The look of every figure, and the files that one becomes."""

import io
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

# Okabe and Ito's colours, which survive colour blindness and grey print.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
TRUE: dict[str, Any] = {"color": "0.72", "linewidth": 3.2, "label": "true"}
LEARNED: dict[str, Any] = {"color": COLOURS[0], "linestyle": "--", "label": "learned"}
TIME = "$t$ (s)"
DPI = 170
PAGE_WIDTH = 7.0  # inches: two columns of a journal

_GREEK = "alpha beta gamma delta epsilon eta theta kappa mu nu xi rho sigma tau phi chi psi omega"
_STYLE: dict[Any, Any] = {
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "mathtext.fontset": "stix",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.formatter.limits": (-3, 5),
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "pdf.fonttype": 42,
}


class Picture(NamedTuple):
    name: str
    caption: str
    png: bytes
    pdf: bytes


@contextmanager
def paper_style() -> Iterator[None]:
    logging.getLogger("fontTools").setLevel(logging.WARNING)  # it narrates every PDF
    with mpl.rc_context(_STYLE):
        yield


def panels(count: int, columns: int = 3, height: float = 1.9) -> tuple[Figure, list[Axes]]:
    columns = min(count, columns)
    rows = -(-count // columns)
    width = PAGE_WIDTH if columns > 1 else 0.65 * PAGE_WIDTH
    figure = Figure(figsize=(width, height * rows + 0.3), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def show_at_least(axes: Axes, span: float) -> None:
    """Or a constant would be magnified until its last digits fill the panel."""
    low, high = axes.get_ylim()
    if high - low < span:
        axes.set_ylim((low + high - span) / 2, (low + high + span) / 2)


def literal(text: str) -> str:
    """A user's text, which Matplotlib must not read as a formula."""
    return text.replace("$", r"\$")


def symbol(name: str) -> str:
    """A coordinate's name, typeset where it is a letter with an optional number."""
    match = re.fullmatch(rf"([A-Za-z]|{_GREEK.replace(' ', '|')})(\d*)", name)
    if match is None:
        return literal(name)
    letter = match[1] if len(match[1]) == 1 else f"\\{match[1]}"
    return f"${letter}_{{{match[2]}}}$" if match[2] else f"${letter}$"


def lay_out(figure: Figure) -> None:
    """Once and for all. Left to `savefig`, it would cost one more drawing for each file."""
    FigureCanvasAgg(figure)
    figure.set_dpi(DPI)
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)


def picture(name: str, caption: str, figure: Figure) -> Picture:
    png, pdf = io.BytesIO(), io.BytesIO()
    lay_out(figure)
    figure.savefig(png, format="png", dpi=DPI)
    figure.savefig(pdf, format="pdf", dpi=100, metadata={"CreationDate": None})
    return Picture(name, caption, png.getvalue(), pdf.getvalue())
