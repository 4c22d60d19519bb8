"""Motion as a user recorded it, in seconds, radians and the file's own lengths."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

QUANTITIES = ("q", "qdot", "qddot", "p", "pdot", "u")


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

    def arrays(self) -> dict[str, Any]:
        return {key: value for key in QUANTITIES if (value := getattr(self, key)) is not None}

    def __getitem__(self, rows: slice | np.ndarray) -> "Episode":
        arrays: dict[str, Any] = {key: value[rows] for key, value in self.arrays().items()}
        return Episode(None if self.t is None else self.t[rows], **arrays)


@dataclass(repr=False)
class Recording:
    """`units` are as the file states them. `notes` say how each file was understood.

    `origin` has the keys of `system=recording` that would read the same files again.
    `clock` says where the times came from, and `left_out` why each unused column is no coordinate.
    """

    runs: list[Episode]
    coordinates: list[str]
    angles: list[str]
    inputs: list[str] = field(default_factory=list)
    units: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    origin: dict[str, Any] = field(default_factory=dict)
    clock: str = ""
    left_out: dict[str, str] = field(default_factory=dict)

    @property
    def quantities(self) -> list[str]:
        return ["t"] * (self.runs[0].t is not None) + list(self.runs[0].arrays())

    @property
    def kept_units(self) -> dict[str, str]:
        """Of the lengths and inputs, which are not converted."""
        names = [name for name in self.coordinates if name not in self.angles] + self.inputs
        return {name: self.units.get(name, "") for name in names}

    def __repr__(self) -> str:
        def described(name: str) -> str:
            unit = self.units.get(name, "")
            if name in self.angles:
                return f"{name} (an angle, read as {unit or 'rad'})"
            return f"{name} ({unit})" if unit else name

        count = len(self.runs)
        size = f"{sum(len(run.q) for run in self.runs):,} samples in {count} run{'s' * (count > 1)}"
        if times := [run.t for run in self.runs if run.t is not None and len(run.t) > 1]:
            step = np.median(np.concatenate([np.diff(t) for t in times]))
            size += f", {sum(t[-1] for t in times):.4g} s at {1 / step:.4g} Hz"
        warnings = [note for note in self.notes if note.startswith("Warning")]
        notes = [note for note in self.notes if note not in warnings][:8] + warnings[:8]
        lines = [*notes, f"Read {size}, with {', '.join(self.quantities)}."]
        lines.append(f"Coordinates: {', '.join(map(described, self.coordinates))}.")
        return "\n".join(lines + [f"Inputs: {', '.join(self.inputs)}."] * bool(self.inputs))
