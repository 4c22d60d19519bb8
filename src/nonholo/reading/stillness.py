"""Coordinates that do not move. One may rest in a file and move in the next, so this comes last."""

from dataclasses import replace

import numpy as np

from nonholo.data.recording import Note, Recording, Role
from nonholo.data.spelling import spelled
from nonholo.errors import InputError
from nonholo.reading.table import folded
from nonholo.reading.units import split_unit

SMOOTH = 0.1  # a roughness that no white noise has
SAME_PLACE = 1e-3  # rad or m: a joint that is parked again comes as near


def drop_still_columns(recording: Recording, were_named: bool) -> None:
    def warn(text: str) -> None:
        recording.notes.append(Note(text, is_warning=True))

    if not recording.coordinates:
        return
    names = np.array(recording.coordinates, object)
    columns = [list(x) for x in zip(*(run.q.T for run in recording.runs), strict=True)]
    moves = np.array([any(np.ptp(run) > 0 for run in runs) for runs in columns])
    of_pose = np.isin(names, recording.position + recording.quaternion)  # which stays whole
    moves |= of_pose & moves.any()
    if not moves.all() and (were_named or not moves.any()):
        lines = [f"The column '{names[~moves][0]}' never changes. Leave it out of the coordinates."]
        raise InputError("\n".join([*lines, *recording.warnings]))
    still = dict.fromkeys(names[~moves], "never changes")
    if "qdot" not in recording.quantities:  # states need not lie on a path
        roughness = np.array([_roughness(runs) for runs in columns])
        if (roughness[moves] > 1).all() or any(map(_zigzags, columns)):
            warn("the motion zigzags from row to row. Are the rows of one body, and in order")
        if (roughness[moves] < SMOOTH).any():
            still |= dict.fromkeys(names[(roughness > 1) & ~of_pose], "only jitters")
    for name, reason in still.items():
        if were_named:
            warn(f"'{name}' {reason}. Leave it out of the coordinates")
        else:
            _drop(recording, name, reason)


def _drop(recording: Recording, name: str, reason: str) -> None:
    place = recording.coordinates.index(name)
    values = [run.q[:, place] for run in recording.runs]
    medians = [np.median(x) for x in values]
    is_one_place = np.ptp(medians) <= max(SAME_PLACE, *map(np.ptp, values))
    recording.still[name] = float(np.median(medians)) if is_one_place else np.nan
    for episode in [*recording.runs, *(run.partial for run in recording.runs if run.partial)]:
        for key in episode.arrays().keys() - {"u", "readings"}:
            setattr(episode, key, np.delete(getattr(episode, key), place, axis=1))
    rate = f"{spelled(name)}_dot"
    recording.drop_sensors(
        [x for x, formula in recording.sensor_formulas.items() if formula == rate]
    )
    del recording.coordinates[place], recording.units[name]
    recording.angles = [angle for angle in recording.angles if angle != name]
    for place, column in enumerate(recording.columns):
        if column.role is Role.COORDINATE and folded(split_unit(column.heading)[0]) == folded(name):
            recording.columns[place] = replace(column, role=Role.IGNORED, reason=reason)


def _roughness(runs: list[np.ndarray], clip: bool = False) -> float:
    """Above one for a column that changes as much in one step as it ever does."""
    if clip:
        runs = [run.clip(*np.quantile(run, [0.02, 0.98])) for run in runs]
    spread = sum(len(run) * run.var() for run in runs)
    roughness = sum((steps := np.diff(run)) @ steps for run in runs) / spread if spread else 0.0
    # A few wild values must not make a smooth column look like noise.
    return _roughness(runs, clip=True) if roughness > 1 and not clip else float(roughness)


def _zigzags(runs: list[np.ndarray]) -> bool:
    """Whether each row is far nearer to the one before the last than to the last."""
    path = max(runs, key=len)[:4000]
    if len(path) < 50:
        return False
    one, two = (np.median(np.abs(path[lag:] - path[:-lag])) for lag in (1, 2))
    return bool(two < one / 2)
