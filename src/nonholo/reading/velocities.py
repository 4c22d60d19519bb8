"""Whether a logged velocity is a measurement of its own, or was computed from the position."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nonholo.data.noise_level import noise_levels
from nonholo.data.recording import Episode, Note, Recording, Role
from nonholo.data.spelling import spelled

REACH, MOST_ROWS = 12, 5000  # rows: of a filter to each side, and of those that are compared


def keep_independent_velocities(recording: Recording, named: Collection[str]) -> None:
    """A computed one holds the position's noise again, and nothing new. The `named` ones stay."""
    rates = [f"{spelled(name)}_dot" for name in recording.coordinates]
    run, computed = max(recording.runs, key=lambda x: len(x.q))[:MOST_ROWS], []
    for place, name in enumerate(recording.sensors):
        if name not in named and run.readings is not None:
            position = run.q[:, rates.index(recording.sensor_formulas[name])]
            if run.t is None or not _is_independent(run.t, position, run.readings[:, place]):
                computed.append(name)
    if computed and run.t is not None:
        text = f"{', '.join(computed)} may be computed from the positions, so a formula ignores it"
        recording.notes.append(Note(text, recording.notes[0].source))
    recording.drop_sensors(computed)
    for place, column in enumerate(recording.columns):
        if column.role is Role.RATE and column.heading.startswith(tuple(recording.sensors)):
            recording.columns[place] = replace(column, role=Role.SENSOR, reason="is a sensor")


def _is_independent(t: np.ndarray, position: np.ndarray, velocity: np.ndarray) -> bool:
    """No filter of the position, even one with a memory, foretells a sensor's own noise."""
    width, seen = 2 * REACH + 1, np.isfinite(velocity)
    if seen.sum() < 6 * width:
        return False
    t, position, velocity = t[seen], position[seen], velocity[seen]
    steps = sliding_window_view(np.diff(position) / np.diff(t), width - 1)
    before = sliding_window_view(velocity, width)
    terms, now = np.c_[steps, before[:, REACH - 4 : REACH]], before[:, REACH]
    misses = now - terms @ np.linalg.lstsq(terms, now)[0]
    own_noise = noise_levels([Episode(t, velocity[:, None])])[0]
    return bool(misses.std() > 0.7 * own_noise > 1e-5 * velocity.std())
