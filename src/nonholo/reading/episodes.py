"""From a table's rows to episodes: in order, without repeats or lost rows, and unwrapped."""

from typing import Any

import numpy as np

from nonholo.data.cutting import stretches
from nonholo.data.recording import Episode
from nonholo.errors import InputError
from nonholo.reading.columns import Meaning

MOST_SHARED_TIMES = 0.1  # of the rows; more means that the times were rounded too coarsely


def split_episodes(source: str, meaning: Meaning) -> tuple[list[Episode], list[str]]:
    """The episodes, and notes on what was done to them."""
    time, notes = meaning.time, []
    values = np.concatenate(
        [*meaning.arrays.values(), *([] if time is None else [time[:, None]])], 1
    )
    rows = np.flatnonzero(np.isfinite(values).all(1))
    if lost := len(values) - len(rows):
        notes.append(f"dropped {lost:,} rows with missing values")
    if time is not None and (zeros := _lost_as_zeros(meaning.arrays["q"][rows])).any():
        notes.append(f"dropped {zeros.sum():,} rows that jump to zero, as where tracking is lost")
        rows = rows[~zeros]
    for name, column in zip(meaning.coordinates, meaning.arrays["q"].T, strict=True):
        if np.isnan(column).all():
            raise InputError(f"{source}: the column '{name}' is empty. Fill it, or leave it out.")
    if len(rows) < 2:
        raise InputError(f"{source} has {len(rows)} complete rows: expected a recording of motion.")
    groups = [rows]
    if meaning.episode is not None:
        rows = rows[np.argsort(meaning.episode[rows], kind="stable")]
        groups = np.split(rows, np.flatnonzero(np.diff(meaning.episode[rows])) + 1)
    if time is not None:
        count = len(groups)
        groups = [
            part for group in groups for part in _in_order(source, meaning, time, values, group)
        ]
        if len(groups) > count:
            notes.append(f"time starts again {len(groups) - count} times: each begins a new run")
        if repeats := len(rows) - sum(map(len, groups)):
            notes.append(f"dropped {repeats:,} rows that repeat a time")
    episodes = []
    for group in groups:
        arrays: dict[str, Any] = {key: array[group] for key, array in meaning.arrays.items()}
        episodes.append(Episode(None if time is None else time[group] - time[group[0]], **arrays))
    for index in range(len(meaning.coordinates)) if time is not None else ():
        notes += _treat_angle(source, meaning, index, episodes, groups)
    if time is not None and lost:
        incomplete = np.flatnonzero(~np.isfinite(values).all(1))
        for episode, group in zip(episodes, groups, strict=True):
            episode.partial = _partial_rows(meaning, episode, group, incomplete)
        kept = sum(len(x.partial.q) for x in episodes if x.partial is not None)
        notes[0] += f", but the other positions in {kept:,} of them still count" * bool(kept)
    return episodes, notes


def _partial_rows(
    meaning: Meaning, episode: Episode, group: np.ndarray, incomplete: np.ndarray
) -> Episode | None:
    """The rows amid an episode's own that lack only some of their positions."""
    assert meaning.time is not None and episode.t is not None
    rows = incomplete[slice(*np.searchsorted(incomplete, [group.min(), group.max()]))]
    t, arrays = (
        meaning.time[rows] - meaning.time[group[0]],
        {k: x[rows] for k, x in meaning.arrays.items()},
    )
    usable = (t > 0) & (t < episode.t[-1]) & np.isfinite(arrays["q"]).any(1)
    if meaning.episode is not None:
        usable &= meaning.episode[rows] == meaning.episode[group[0]]
    for key, values in arrays.items():
        usable &= key == "q" or np.isfinite(values).all(1)
    partial = Episode(t, **arrays)[usable]
    for index in (i for i, name in enumerate(meaning.coordinates) if name in meaning.angles):
        away = np.interp(t[usable], episode.t, episode.q[:, index]) - partial.q[:, index]
        partial.q[:, index] += 2 * np.pi * np.round(away / (2 * np.pi))
    partial.q[np.isinf(partial.q)] = np.nan
    return partial if usable.any() else None


def _lost_as_zeros(q: np.ndarray) -> np.ndarray:
    """Rows of nothing but zeros that the motion neither leads to nor sets out from."""
    zeros = np.asarray(~q.any(1))
    if q.shape[1] < 2 or not zeros.any() or (~zeros).sum() < 2:
        return np.zeros(len(q), bool)
    usual = np.quantile(np.abs(np.diff(q[~zeros], axis=0)), 0.9, axis=0)
    near_zero = np.r_[False, (np.abs(q) <= 5 * usual).all(1), False]
    for rows in stretches(zeros.copy()):
        zeros[rows] = not (near_zero[rows.start] or near_zero[rows.stop + 1])
    return zeros


def _in_order(
    source: str, meaning: Meaning, time: np.ndarray, values: np.ndarray, rows: np.ndarray
) -> list[np.ndarray]:
    steps = np.diff(time[rows])
    if (steps < 0).any() and (steps <= 0).all():
        rows = rows[::-1]  # newest first
    if (np.diff(time[rows]) < 0).any():  # rows that were written twice need not be neighbours
        rows = (
            rows[np.sort(np.unique(values[rows], axis=0, return_index=True)[1])]
            if _has_copies(time[rows], values[rows])
            else rows
        )
    t = time[rows]
    steps = np.diff(t)
    usual = np.median(steps[steps > 0]) if (steps > 0).any() else 0.0
    starts = np.flatnonzero(steps < 0) + 1
    for before, start in zip([0, *starts], starts, strict=False):
        if t[start] > t[0] + 2 * usual or start - before < 3 or t[start - 1] - t[start] < 5 * usual:
            raise InputError(
                f"{source}, line {meaning.lines[rows[start]]}: time runs backwards, by "
                f"{t[start - 1] - t[start]:.6g} s. Sort the rows, or add a column 'run' if "
                "another run begins there."
            )
    shared = (steps == 0) & (np.diff(values[rows], axis=0) != 0).any(1)
    if shared.sum() > MOST_SHARED_TIMES * len(rows):
        raise InputError(
            f"{source}, line {meaning.lines[rows[shared.argmax() + 1]]}: {shared.sum():,} rows "
            "share their time with a different row. Export the times with more digits, or, if the "
            "rows belong to several bodies or runs, name their column with run=NAME."
        )
    return [part[np.r_[True, np.diff(time[part]) > 0]] for part in np.split(rows, starts)]


def _has_copies(time: np.ndarray, values: np.ndarray) -> bool:
    """Whether every row that goes back in time only repeats an earlier one, as a resend does."""
    behind = np.flatnonzero(time[1:] < np.maximum.accumulate(time)[:-1]) + 1
    if 2 * len(behind) > len(time) - 4:
        return False  # a whole episode again, not a few rows
    earlier = {row.tobytes() for row in np.delete(values, behind, 0)} if len(behind) < 1000 else ()
    return all(values[index].tobytes() in earlier for index in behind)


def _unwrap(episode: Episode, index: int) -> None:
    """An angle that is unwrapped already may really turn a long way during a gap."""
    assert episode.t is not None
    angle, steps = episode.q[:, index], np.diff(episode.t)
    turns = np.round(np.diff(angle) / (2 * np.pi))
    if np.ptp(angle) > 2.3 * np.pi:
        turns *= steps < 2.5 * np.median(steps)
    angle[1:] -= 2 * np.pi * np.cumsum(turns)


def _treat_angle(
    source: str, meaning: Meaning, index: int, episodes: list[Episode], groups: list[np.ndarray]
) -> list[str]:
    """Unwraps a declared angle, and points out a column that looks like one, or like degrees."""
    name, unit = meaning.coordinates[index], meaning.units[meaning.coordinates[index]]
    jumps = np.concatenate([np.abs(np.diff(episode.q[:, index])) for episode in episodes])
    ends = np.concatenate([group[1:] for group in groups])
    if not len(jumps):
        return []
    span = np.ptp(np.concatenate([episode.q[:, index] for episode in episodes]))
    in_degrees = (jumps > 270) & (span < 365)
    if name not in meaning.angles:
        wraps = in_degrees | ((jumps > 5) & (span < 2.02 * np.pi))
        if wraps.any() and np.median(jumps) < span / 20:
            line = meaning.lines[ends[wraps.argmax()]]
            return [
                f"warning: '{name}' jumps by a full turn at line {line}. "
                f"If it is an angle, say so with angles=[{name}]"
            ]
        return []
    too_fast = in_degrees | ((jumps > 2) & (np.abs(jumps - 2 * np.pi) > 1) & (span > 4 * np.pi))
    if not unit and (in_degrees.any() or too_fast.mean() > 0.02):
        raise InputError(
            f"{source}, line {meaning.lines[ends[too_fast.argmax()]]}: the angle '{name}' moves by "
            f"{jumps[too_fast.argmax()]:.3g} in one step, which looks like degrees. Say which "
            f"with units={{{name}: deg}} or units={{{name}: rad}}."
        )
    for episode in episodes:
        _unwrap(episode, index)
    if not unit and span > 6 * np.pi:
        return [
            f"warning: the angle '{name}' spans {span:.0f}, which is read as radians. "
            f"If it is in degrees, say so with units={{{name}: deg}}"
        ]
    return []
