"""Motion as a user recorded it, in seconds, radians and the file's own lengths."""

from collections.abc import Collection
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Self

import numpy as np

QUANTITIES = ("q", "qdot", "qddot", "p", "pdot", "u", "readings")
METRES = {"mm": 1e-3, "cm": 1e-2, "dm": 0.1, "in": 0.0254, "inch": 0.0254, "ft": 0.3048}
FEWEST_SAMPLES = 100  # from which anything can be learned
MOST_PRINTED = 8  # files, or warnings; a folder of files would bury the rest


class Note(str):
    """A sentence on how a file was understood. A warning is one that the user should act on."""

    text: str  # the sentence without its source and its full stop
    source: str  # a file's name, never its whole path
    is_warning: bool

    def __new__(cls, text: str, source: str = "", is_warning: bool = False) -> Self:
        parts = ["Warning" if is_warning else "", source, text]
        note = super().__new__(cls, ": ".join(filter(None, parts)) + ".")
        note.text, note.source, note.is_warning = text, source, is_warning
        return note

    def __reduce__(self) -> tuple[type[Self], tuple[str, str, bool]]:
        return type(self), (self.text, self.source, self.is_warning)


class Role(StrEnum):
    """What a column of a file is."""

    TIME = "time"
    RUN = "run"
    COORDINATE = "coordinate"
    INPUT = "input"
    SENSOR = "sensor"
    STATE = "state"  # a rate or a momentum that is read, since every coordinate has one
    RATE = "rate"  # any other velocity, acceleration or momentum
    COMMAND = "command"  # a command or a force that was not named as an input
    QUALITY = "quality"  # of the tracking, or the state of the device
    IGNORED = "ignored"


@dataclass(frozen=True)
class ColumnRole:
    """A column's role, and the reason for it, which continues "This column …"."""

    heading: str
    role: Role
    unit: str
    reason: str
    rate_of: str | None = None  # the name of the column whose rate this is, if that is known

    @property
    def is_used(self) -> bool:
        return self.role not in (Role.RATE, Role.COMMAND, Role.QUALITY, Role.IGNORED)


@dataclass
class Episode:
    """`t` starts at zero, and is None for states without times. The rest is (samples, ·)."""

    t: np.ndarray | None
    q: np.ndarray
    qdot: np.ndarray | None = None
    qddot: np.ndarray | None = None
    p: np.ndarray | None = None
    pdot: np.ndarray | None = None
    u: np.ndarray | None = None
    partial: "Episode | None" = None  # further rows, with NaN for some of their positions
    readings: np.ndarray | None = None  # of the sensors, with NaN where one has no value

    @property
    def usable(self) -> int:
        """The samples that each position has. With sensors, those of the fullest channel."""
        counts = np.isfinite(self.q).sum(0)
        if self.readings is None:
            return int(counts.min())
        fullest = np.r_[counts, np.isfinite(self.readings).sum(0)].max()
        return int(fullest) if (counts >= 2).all() else 0

    def arrays(self) -> dict[str, Any]:
        return {key: value for key in QUANTITIES if (value := getattr(self, key)) is not None}

    def __getitem__(self, rows: slice | np.ndarray) -> "Episode":
        arrays: dict[str, Any] = {key: value[rows] for key, value in self.arrays().items()}
        return Episode(None if self.t is None else self.t[rows], **arrays)


def with_partial_rows(run: Episode) -> Episode:
    """With the rows that lack some cells, which are NaN."""
    if (partial := run.partial) is None:
        return run
    both: dict[str, Any] = {
        key: np.concatenate([x, partial.arrays()[key]]) for key, x in run.arrays().items()
    }
    t, order, places = np.unique(np.r_[run.t, partial.t], return_index=True, return_inverse=True)
    whole = Episode(t, **{key: x[order] for key, x in both.items()})
    if whole.readings is not None:  # a sensor may have a row of its own at the same time
        rows, columns = np.isfinite(both["readings"]).nonzero()
        whole.readings[places[rows], columns] = both["readings"][rows, columns]
    return whole


@dataclass(repr=False)
class Recording:
    """`units` are as the file states them. `notes` say how each file was understood.

    `origin` has the keys of `system=recording` that would read the same files again.
    `clock` says where the times came from, and `columns` what each column of the first file is.
    """

    runs: list[Episode]
    coordinates: list[str]
    angles: list[str]
    inputs: list[str] = field(default_factory=list)
    units: dict[str, str] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    origin: dict[str, Any] = field(default_factory=dict)
    clock: str = ""
    columns: list[ColumnRole] = field(default_factory=list)
    sensors: list[str] = field(default_factory=list)
    sensor_formulas: dict[str, str] = field(default_factory=dict)  # those that reading gave
    named_sensors: list[str] | dict[str, str] = field(default_factory=list)  # as the user gave them
    # The coordinates of a pose in space: x, y, z, and the quaternion's x, y, z, w.
    position: list[str] = field(default_factory=list)
    quaternion: list[str] = field(default_factory=list)
    up: str = "z"
    efforts: dict[str, str] = field(
        default_factory=dict
    )  # each joint's input in a bag, read or not
    still: dict[str, float] = field(default_factory=dict)  # columns that were dropped as constant

    @property
    def quantities(self) -> list[str]:
        first = self.runs[0]
        arrays = [key for key in first.arrays() if key != "readings"]
        return arrays if first.t is None else ["t", *arrays]

    @property
    def positions_alone(self) -> bool:
        """Whether the paths in time are what is fitted, and not recorded rates."""
        return "t" in self.quantities and {"qddot", "p"}.isdisjoint(self.quantities)

    @property
    def kept_units(self) -> dict[str, str]:
        """The units of the lengths and inputs, which are not converted."""
        names = [name for name in self.coordinates if name not in self.angles] + self.inputs
        return {name: self.units.get(name, "") for name in names}

    @property
    def gravity(self) -> tuple[float, ...]:
        """On Earth, in the recording's axes and in its unit of length, or else in metres."""
        unit = self.units.get(self.position[0], "") if self.position else ""
        size = 9.81 / METRES.get(unit.lower(), 1.0) * (1 if self.up[0] == "-" else -1)
        return tuple(size if axis == self.up[-1] else 0.0 for axis in "xyz")

    @property
    def left_out(self) -> dict[str, str]:
        """The reason why each unused column is no coordinate."""
        return {column.heading: column.reason for column in self.columns if not column.is_used}

    @property
    def warnings(self) -> list[Note]:
        return [note for note in self.notes if note.is_warning]

    def drop_sensors(self, names: Collection[str]) -> None:
        kept = [place for place, name in enumerate(self.sensors) if name not in names]
        for episode in [*self.runs, *(run.partial for run in self.runs if run.partial)]:
            if episode.readings is not None:
                episode.readings = episode.readings[:, kept] if kept else None
        self.sensors = [self.sensors[place] for place in kept]
        self.sensor_formulas = {k: x for k, x in self.sensor_formulas.items() if k not in names}

    def notes_by_source(self) -> list[Note]:
        """The notes that are no warnings, joined into one for each file."""
        texts: dict[str, list[str]] = {}
        for note in self.notes:
            if not note.is_warning:
                texts.setdefault(note.source, []).append(note.text)
        return [Note("; ".join(parts), source) for source, parts in texts.items()]

    def __repr__(self) -> str:
        def described(name: str) -> str:
            unit = self.units.get(name, "")
            if name in self.angles:
                return f"{name} (an angle, read as {unit or 'rad'})"
            return f"{name} ({unit})" if unit else name

        runs = "1 run" if len(self.runs) == 1 else f"{len(self.runs)} runs"
        size = f"{sum(len(run.q) for run in self.runs):,} samples in {runs}"
        if times := [run.t for run in self.runs if run.t is not None and len(run.t) > 1]:
            step = np.median(np.concatenate([np.diff(t) for t in times]))
            size += f", {sum(t[-1] for t in times):.4g} s at {1 / step:.4g} Hz"
        lines: list[str] = [*self.notes_by_source()[:MOST_PRINTED], *self.warnings[:MOST_PRINTED]]
        lines.append(f"Read {size}, with {', '.join(self.quantities)}.")
        lines.append(f"Coordinates: {', '.join(map(described, self.coordinates)) or 'none'}.")
        if self.sensors:
            lines.append(f"Sensors: {', '.join(self.sensors)}.")
        if self.inputs:
            lines.append(f"Inputs: {', '.join(self.inputs)}.")
        return "\n".join(lines)
