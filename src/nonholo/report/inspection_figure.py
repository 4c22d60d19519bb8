"""A recording as it was read: its path from above, and each column against time."""

import io
import re
import warnings
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nonholo.data.cutting import GAP
from nonholo.data.recording import Episode, Recording, with_partial_rows
from nonholo.report.style import COLOURS, PAGE_WIDTH, TIME, paper_style
from nonholo.storage.files import require_replaceable, require_writable, write_atomically

POINTS = 20_000  # in a panel; far more than it has pixels across
SOFTWARE = "nonholo-inspect"  # in the picture's header, so that only our own is replaced
PANELS = 20
ARROWS = 14
HEADING = r"yaw|heading|theta|θ|psi|ψ|rz\b"


def write_figure(recording: Recording, file: Path) -> None:
    require_replaceable(file, _is_ours, "a figure")
    require_writable(file.parent)
    with paper_style(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the text has the name in full
        overview(recording).savefig(png := io.BytesIO(), dpi=150, metadata={"Software": SOFTWARE})
    write_atomically(file, png.getvalue())


def _is_ours(file: Path) -> bool:
    with file.open("rb") as stream:
        return SOFTWARE.encode() in stream.read(200)


def overview(recording: Recording) -> Figure:
    names = [*recording.coordinates, *recording.inputs, *recording.sensors]
    count, plane = min(len(names), PANELS), _plane(recording)
    size = PAGE_WIDTH * (1.5 if plane else 1), max(1.1 * count + 0.5, 4.2 if plane else 2.5)
    figure = Figure(figsize=size, layout="constrained")
    grid = figure.add_gridspec(count, 2 if plane else 1)
    stride = 1 + sum(len(run.q) for run in recording.runs) // POINTS
    if plane:
        _from_above(figure.add_subplot(grid[:, 0]), recording, plane, stride)
    for index in range(count):
        axes = figure.add_subplot(grid[index, -1])
        _against_time(axes, recording, index, stride)
        axes.set_title(_label(recording, names[index]), loc="left", size=10, parse_math=False)
        axes.tick_params(labelbottom=index == count - 1)
    axes.set_xlabel("sample" if recording.runs[0].t is None else TIME)
    if count < len(names):
        figure.suptitle(f"The first {count} of {len(names)} columns")
    return figure


def _label(recording: Recording, name: str) -> str:
    unit = "rad" if name in recording.angles else recording.units.get(name)
    return f"{name} ({unit})" if unit else name


def _plane(recording: Recording) -> list[int]:
    """The two lengths that vary most, because on a floor the height varies least."""
    lengths = [i for i, name in enumerate(recording.coordinates) if name not in recording.angles]
    spread = np.max([np.ptp(run.q, axis=0) for run in recording.runs], axis=0)
    return sorted(sorted(lengths, key=lambda i: -spread[i])[:2]) if len(lengths) > 1 else []


def _from_above(axes: Axes, recording: Recording, plane: list[int], stride: int) -> None:
    paths = [
        _thinned(run, run.q[:, plane[0]], run.q[:, plane[1]], stride) for run in recording.runs
    ]
    _draw(axes, recording, paths)
    starts = np.array([run.q[0, plane] for run in recording.runs])
    axes.plot(*starts.T, "o", color="black", markerfacecolor="white", markersize=5)
    across, up = (recording.coordinates[i] for i in plane)
    title = "From above; a circle marks each start"
    headings = [name for name in recording.angles if re.search(HEADING, name, re.IGNORECASE)]
    if len(headings := headings or recording.angles) == 1:
        columns = [*plane, recording.coordinates.index(headings[0])]
        poses = np.concatenate([run.q[::stride, columns] for run in recording.runs])
        x, y, angle = poses[np.linspace(0, len(poses) - 1, ARROWS).astype(int)].T
        axes.quiver(x, y, np.cos(angle), np.sin(angle), scale=14, width=0.004, zorder=3)
        title += f"\nArrows: {headings[0]}, anticlockwise from the horizontal"
    axes.set_aspect("equal", adjustable="datalim")
    axes.margins(0.1)  # room for the arrows
    axes.set_title(title, loc="left", size=10, parse_math=False)
    axes.set_xlabel(_label(recording, across), parse_math=False)
    axes.set_ylabel(_label(recording, up), parse_math=False)


def _against_time(axes: Axes, recording: Recording, index: int, stride: int) -> None:
    lines = []
    for run in map(with_partial_rows, recording.runs) if recording.sensors else recording.runs:
        values = [y for x in (run.q, run.u, run.readings) if x is not None for y in x.T][index]
        if not (seen := np.isfinite(values)).all():
            run, values = run[seen], values[seen]
        if not len(values):
            continue
        lines.append(
            _thinned(run, np.arange(len(values)) if run.t is None else run.t, values, stride)
        )
    _draw(axes, recording, lines)


def _thinned(run: Episode, x: np.ndarray, y: np.ndarray, stride: int) -> np.ndarray:
    """Points with NaN at gaps. The extremes of every stretch stay, so a stray value still shows."""
    kept = np.full(len(x), stride == 1)
    kept[[0, -1]] = True
    starts = np.arange(0, len(x), 2 * stride)
    for values in (x, y):
        stretches = np.pad(values, (0, -len(x) % (2 * stride)), "edge").reshape(len(starts), -1)
        kept[starts + stretches.argmin(1)] = kept[starts + stretches.argmax(1)] = True
    gaps = np.empty(0, int)
    if run.t is not None and len(steps := np.diff(run.t)):
        gaps = np.flatnonzero(steps >= GAP * np.median(steps))
    rows = np.flatnonzero(kept)
    breaks = np.unique(np.r_[np.searchsorted(rows, gaps, "right"), len(rows)])
    return np.insert(np.c_[x[rows], y[rows]].astype(float), breaks, np.nan, axis=0)


def _draw(axes: Axes, recording: Recording, lines: list[np.ndarray]) -> None:
    """One artist for each colour, however many runs there are."""
    style = "." if recording.runs[0].t is None else "-"  # states without times form no path
    for index, colour in enumerate(COLOURS[: len(lines)]):
        points = np.concatenate(lines[index :: len(COLOURS)])
        axes.plot(*points.T, style, color=colour, linewidth=0.9, markersize=2)
