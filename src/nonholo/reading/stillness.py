"""Coordinates that do not move: constants, mere jitter, and two motions in one."""

import numpy as np
from scipy.ndimage import median_filter

from nonholo.data.recording import Recording
from nonholo.errors import InputError
from nonholo.settings import ReadSettings

SMOOTH = 0.1  # a roughness that no white noise has, even after a median of five


def without_still_columns(recording: Recording, settings: ReadSettings) -> Recording:
    """A coordinate may rest in one file and move in the next, so this comes last."""
    moves = np.any([[np.ptp(x) > 0 for x in episode.q.T] for episode in recording.runs], axis=0)
    names = np.array(recording.coordinates, object)
    if not moves.all() and (settings.coordinates is not None or not moves.any()):
        raise InputError(
            f"The column '{names[~moves][0]}' never changes. Leave it out of the coordinates."
            + "".join(f"\n{note}" for note in recording.notes if note.startswith("Warning"))
        )
    roughness = _roughness(recording)
    jitters = (roughness > 1) & (roughness < SMOOTH).any()
    doubt = "Warning: {}. Are the rows of one body, and in order?"
    if (roughness[moves] > 1).all():
        recording.notes.append(doubt.format("no column moves smoothly"))
    elif (zigzags := _zigzags(recording)).any():
        recording.notes.append(doubt.format(f"'{names[zigzags][0]}' zigzags from row to row"))
    if settings.coordinates is not None:
        warning = "Warning: '{}' only jitters. Leave it out of the coordinates."
        recording.notes += map(warning.format, names[jitters])
        return recording
    still = dict.fromkeys(names[~moves], "never changes") | dict.fromkeys(
        names[jitters], "only jitters"
    )
    recording.notes[:0] = [f"Ignored '{name}', which {reason}." for name, reason in still.items()]
    recording.left_out |= still
    moves &= ~jitters
    for episode in (
        [*recording.runs, *(x.partial for x in recording.runs if x.partial)] if still else []
    ):
        for key in episode.arrays().keys() - {"u"}:
            setattr(episode, key, getattr(episode, key)[:, moves])
    recording.coordinates = [name for name in recording.coordinates if name not in still]
    recording.angles = [name for name in recording.angles if name not in still]
    recording.units = {name: unit for name, unit in recording.units.items() if name not in still}
    return recording


def _roughness(recording: Recording) -> np.ndarray:
    """Above one for a column that changes as much in one step as it ever does."""
    if "qdot" in recording.quantities:
        return np.zeros(len(recording.coordinates))

    def of(runs: list[np.ndarray]) -> float:
        spread = sum(len(x) * x.var() for x in runs)
        return float(sum((change := np.diff(x)) @ change for x in runs) / spread) if spread else 0.5

    def despite_outliers(runs: list[np.ndarray]) -> float:
        if (plain := of(runs)) <= 1:
            return plain
        return calm if (calm := of([median_filter(x, 5) for x in runs])) < SMOOTH else plain

    columns = zip(*(episode.q.T for episode in recording.runs), strict=True)
    return np.array([despite_outliers(list(runs)) for runs in columns])


def _zigzags(recording: Recording) -> np.ndarray:
    """Which columns are far nearer to the row before the last than to the last."""
    q = max((x.q for x in recording.runs), key=len)[:4000]
    if len(q) < 50 or "qdot" in recording.quantities:
        return np.zeros(q.shape[1], bool)
    one, two = (np.median(np.abs(q[lag:] - q[:-lag]), axis=0) for lag in (1, 2))
    return np.asarray(two < one / 2)
