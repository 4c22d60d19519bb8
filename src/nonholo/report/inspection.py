"""What was understood of a recording, in words."""

from collections.abc import Sequence

import numpy as np
from rich.cells import cell_len

from nonholo.data.cutting import GAP
from nonholo.data.noise_level import noise_levels
from nonholo.data.recording import Note, Recording, Role
from nonholo.data.spelling import spelled
from nonholo.reading.units import split_unit

EVEN = 0.01  # of the usual step
LISTED = 8  # runs or notes; a folder of files would bury the rest


def describe(recording: Recording) -> str:
    sections: dict[str, Sequence[str]] = {
        "Clock": _clock(recording),
        "Runs": _runs(recording),
        "Coordinates": _coordinates(recording),
        "Inputs": _inputs(recording),
        "Sensors": _aligned([(x, recording.sensor_formulas.get(x, "")) for x in recording.sensors]),
        "Left out": _aligned(list(recording.left_out.items())),
        "Could be sensors": _possible_sensors(recording),
        "Notes": _first_of(list(recording.notes_by_source())),
        "Warnings": [Note(warning.text, warning.source) for warning in recording.warnings],
    }
    return "\n".join("\n  ".join([title, *lines]) for title, lines in sections.items() if lines)


def _clock(recording: Recording) -> list[str]:
    times = [run.t for run in recording.runs if run.t is not None]
    steps = np.concatenate([[], *map(np.diff, times)])
    lines = [recording.clock] if recording.clock else []
    if not len(steps):
        return lines or ["none: each row is a state of its own"]
    usual = np.median(steps)
    is_gap = steps >= GAP * usual
    low, high = steps[~is_gap].min(), steps[~is_gap].max()
    if high - low <= 2 * EVEN * usual:
        spacing = f"even steps of {_time(usual)}"
    else:
        share = np.mean(np.abs(steps[~is_gap] - usual) <= EVEN * usual)
        spacing = (
            f"uneven steps of {_time(low)} to {_time(high)} "
            f"({np.floor(100 * share):.0f} % are {_time(usual)})"
        )
    lines.append(f"{_number(1 / usual)} Hz for {_time(steps.sum())}, in {spacing}")
    if not is_gap.any():
        return [*lines, "no gaps"]
    run = int(np.argmax([np.diff(t).max(initial=0) for t in times]))
    start = times[run][np.diff(times[run]).argmax()]
    return [
        *lines,
        f"{_counted(is_gap.sum(), 'gap')}, {_time(steps[is_gap].sum())} in all; "
        f"the longest is {_time(steps.max())}, at {_number(start)} s of run {run}",
    ]


def _runs(recording: Recording) -> list[str]:
    runs = recording.runs
    total = f"{_counted(len(runs), 'run')}, {_counted(sum(len(x.q) for x in runs), 'sample')}"
    if given := [key for key in recording.quantities if key not in ("t", "q", "u")]:
        total += f", with {', '.join(given)}"
    each = [
        (f"run {index}", _counted(len(run.q), "sample"), "" if run.t is None else _time(run.t[-1]))
        for index, run in enumerate(runs)
    ]
    return [total, *(_first_of(_aligned(each)) if len(runs) > 1 else [])]


def _coordinates(recording: Recording) -> list[str]:
    if not recording.coordinates:
        return ["none"]
    rows = [("name", "unit", "angle", "from", "to", "noise")]
    spans, noises = _spans([run.q for run in recording.runs]), noise_levels(recording.runs)
    for name, span, noise in zip(recording.coordinates, spans, noises, strict=True):
        unit, angle = recording.units.get(name, ""), "no"
        if name in recording.angles:
            unit, angle = "rad", f"yes, read as {unit or 'rad'}"
        level = f"{noise:.2g}" if np.isfinite(noise) else "unknown"
        rows.append((name, unit or "not stated", angle, *span, level))
    return _aligned(rows)


def _inputs(recording: Recording) -> list[str]:
    if not recording.inputs:
        return []
    spans = _spans([run.u for run in recording.runs if run.u is not None])
    rows = [
        (name, recording.units.get(name) or "not stated", *span)
        for name, span in zip(recording.inputs, spans, strict=True)
    ]
    return _aligned([("name", "unit", "from", "to"), *rows])


def _possible_sensors(recording: Recording) -> list[str]:
    if not (columns := [x for x in recording.columns if x.role is Role.RATE][:LISTED]):
        return []
    names = [split_unit(x.heading)[0] for x in columns]
    pairs = (
        f"{name}: {spelled(x.rate_of)}_dot"
        for name, x in zip(names, columns, strict=True)
        if x.rate_of in recording.coordinates
    )
    return [
        ", ".join(names),
        f"Say what each reads, as in 'sensors={{{next(pairs, f'{names[0]}: FORMULA')}}}'. See "
        "docs/sensors.md.",
    ]


def _spans(arrays: Sequence[np.ndarray]) -> list[tuple[str, str]]:
    """With enough digits to tell the ends apart, as map coordinates need."""
    lows, highs = np.min([x.min(0) for x in arrays], 0), np.max([x.max(0) for x in arrays], 0)
    spans = []
    for low, high in zip(lows, highs, strict=True):
        shared = np.log10(max(abs(low), abs(high)) / (high - low)) if high > low else 0
        digits = 4 + max(int(shared), 0)
        spans.append((_number(low + 0.0, digits), _number(high + 0.0, digits)))  # not -0
    return spans


def _number(value: float, digits: int = 4) -> str:
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e9 and digits <= 4 else f"{value:.{digits}g}"


def _time(seconds: float) -> str:
    return f"{1e3 * seconds:.3g} ms" if 0 < seconds < 0.9995 else f"{_number(seconds)} s"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _first_of(lines: list[str]) -> list[str]:
    more = len(lines) - LISTED
    return [*lines[:LISTED], f"and {more:,} more"] if more > 1 else lines


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(x + " " * (n - cell_len(x)) for x, n in zip(row, widths, strict=True)).rstrip()
        for row in rows
    ]
