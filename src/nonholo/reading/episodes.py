"""From a table's rows to episodes: in order, without repeats or lost rows, and unwrapped."""

from typing import Any

import numpy as np

from nonholo.data.recording import Episode
from nonholo.errors import InputError
from nonholo.reading.angles import doubt_length, treat_angle
from nonholo.reading.columns import Meaning
from nonholo.reading.losses import tracked_rows
from nonholo.reading.ordering import in_order, is_reversed, restarts, strays


def split_episodes(source: str, meaning: Meaning) -> tuple[list[Episode], list[str]]:
    """The episodes, and notes on what was done to them."""
    time, q = meaning.time, meaning.arrays["q"]
    complete = np.ones(len(q), bool) if time is None else np.isfinite(time)
    for column in (x for array in meaning.arrays.values() for x in array.T):
        complete &= np.isfinite(column)
    rows = np.flatnonzero(complete)
    notes = _losses(source, meaning, len(q) - len(rows))
    if time is not None:
        rows = tracked_rows(meaning, rows, _at(q, rows), notes)
    if len(rows) < 2:
        raise InputError(
            f"{source} has {len(rows)} complete rows: expected a recording of motion. "
            + "".join(f"It {note}. " for note in notes[:1])
            + "Name the columns to read with coordinates=[…]."
        )
    groups = [rows]
    if meaning.episode is not None:
        rows = rows[np.argsort(meaning.episode[rows], kind="stable")]
        groups = np.split(rows, np.flatnonzero(np.diff(meaning.episode[rows])) + 1)
    if time is not None:
        groups = _runs_in_order(source, meaning, time, groups, notes)
    episodes = []
    for group in groups:
        arrays: dict[str, Any] = {key: _at(array, group) for key, array in meaning.arrays.items()}
        episodes.append(
            Episode(None if time is None else _at(time, group) - time[group[0]], **arrays)
        )
    if time is None:
        return episodes, notes
    lines = [_at(meaning.lines, group) for group in groups]
    for index, name in enumerate(meaning.coordinates):
        if name in meaning.angles:
            notes += treat_angle(source, name, meaning.units[name], index, episodes, lines)
        else:
            notes += doubt_length(name, index, episodes, lines)
    if (incomplete := np.flatnonzero(~complete)).size:
        for episode, group in zip(episodes, groups, strict=True):
            episode.partial = _partial_rows(meaning, episode, group, incomplete)
        kept = sum(len(x.partial.q) for x in episodes if x.partial is not None)
        notes[0] += f", but the other positions in {kept:,} of them still count" * bool(kept)
    return episodes, notes


def _at(array: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Without a copy where the rows are all of them, as in a long, clean file."""
    return array if len(rows) == len(array) and (rows[1:] > rows[:-1]).all() else array[rows]


def _losses(source: str, meaning: Meaning, lost: int) -> list[str]:
    """Names the column that costs the most rows."""
    if not lost:
        return []
    gaps = np.isnan(np.c_[meaning.arrays["q"], meaning.arrays.get("u", meaning.arrays["q"][:, :0])])
    counts = dict(zip(meaning.coordinates + meaning.inputs, gaps.sum(0), strict=True))
    worst = max(counts, key=lambda name: counts[name])
    if counts[worst] == len(gaps):
        raise InputError(f"{source}: the column '{worst}' is empty. Fill it, or leave it out.")
    fewest = min(counts[name] for name in meaning.coordinates)
    alone = counts[worst] > fewest
    notes = [f"dropped {lost:,} rows with missing values" + f", most in '{worst}'" * bool(alone)]
    if 2 * (len(gaps) - counts[worst]) < len(gaps) - fewest:
        notes.append(
            f"warning: '{worst}' has a value in only {len(gaps) - counts[worst]:,} of "
            f"{len(gaps):,} rows, and the others are incomplete. Leave it out if you can"
        )
    return notes


def _runs_in_order(
    source: str, meaning: Meaning, time: np.ndarray, groups: list[np.ndarray], notes: list[str]
) -> list[np.ndarray]:
    q, angular = meaning.arrays["q"], np.isin(meaning.coordinates, meaning.angles)
    runs, done = [], []
    for group in groups:
        group = group[::-1] if is_reversed(_at(time, group)) else group  # newest first
        runs += np.split(group, restarts(_at(time, group)))
    if len(runs) > len(groups):
        notes.append(f"time starts again {len(runs) - len(groups)} times: each begins a new run")
    for rows in runs:
        if ((t := _at(time, rows))[1:] <= t[:-1]).any():
            own = q[rows]
            smooth = np.c_[own[:, ~angular], np.cos(own[:, angular]), np.sin(own[:, angular])]
            rows = rows[in_order(source, t, smooth, meaning.lines[rows], notes)]
        if (far := strays(_at(time, rows))).size:
            notes.append(
                f"warning: dropped {len(far)} rows whose times lie far from all others, from "
                f"line {meaning.lines[rows[far[0]]]}"
            )
            rows = np.delete(rows, far)
        done.append(rows)
    return done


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
        partial.q[:, index] += np.pi * np.round(away / np.pi)
    partial.q[np.isinf(partial.q)] = np.nan
    return partial if usable.any() else None
