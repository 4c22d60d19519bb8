"""From a table's rows to episodes: complete, in order, without lost rows, and unwrapped."""

from typing import Any

import numpy as np

from nonholo.data.recording import Episode
from nonholo.errors import InputError
from nonholo.reading.angles import with_continuous_angles
from nonholo.reading.commands import interpolated, last_sent
from nonholo.reading.losses import lost_rows
from nonholo.reading.names import CERTAINTY_WORDS
from nonholo.reading.ordering import at, in_order
from nonholo.reading.poses import make_steady
from nonholo.reading.quantities import Quantities
from nonholo.reading.table import Table, words
from nonholo.reading.tools.deeplabcut import LIKELY
from nonholo.settings import ReadSettings


def episodes_of(
    table: Table,
    quantities: Quantities,
    t: np.ndarray | None,
    runs: list[np.ndarray],
    settings: ReadSettings,
) -> list[Episode]:
    """`runs` has the rows of each run. States without times are only checked for empty cells."""
    arrays, q = quantities.arrays, quantities.arrays["q"]
    is_spare = np.zeros(len(q), bool) if t is None else _join_topics(table, quantities, t, runs)
    is_complete = np.ones(len(q), bool) if t is None else np.isfinite(t)
    for key, array in arrays.items():
        if key != "readings":  # each sensor has times of its own
            is_complete &= np.isfinite(array).all(1)
    if "readings" in arrays:
        is_sensed = np.isfinite(arrays["readings"]).any(1)
        is_spare |= is_sensed & np.isnan(q).all(1) if q.size else ~is_sensed
        is_complete &= is_sensed | bool(q.size)
        _require_readings(table, quantities)
    _report_empty_cells(table, quantities, ~is_spare, is_complete)
    kept = runs
    if not is_complete.all():
        runs = [run for run in runs if is_complete[run].any()]
        kept = [run[is_complete[run]] for run in runs]
    if t is None:
        return [Episode(None, **_rows_of(arrays, rows)) for rows in kept]
    least = LIKELY if settings.likelihood is None else settings.likelihood
    if q.size:
        kept = _tracked(table, quantities, t, [in_order(table, rows, t, q) for rows in kept], least)
    else:  # rows that repeat a time are merged, since they may be of different sensors
        kept = [_merged(arrays["readings"], rows, t) for rows in kept]
        kept = [in_order(table, rows, t, np.nan_to_num(arrays["readings"])) for rows in kept]
    episodes = [Episode(at(t, rows) - t[rows[0]], **_rows_of(arrays, rows)) for rows in kept]
    episodes = with_continuous_angles(table, quantities, episodes, settings.flips)
    places = [list(quantities.coordinates).index(name) for name in quantities.quaternion]
    for episode, run, rows in zip(episodes, runs, kept, strict=True):
        if places:
            make_steady(episode, places)
        if len(run) > len(rows) and len(others := run[~is_complete[run]]):
            incomplete = Episode(t[others] - t[rows[0]], **_rows_of(arrays, others))
            incomplete.q[:, places] = np.nan  # whose sign is not known
            episode.partial = _partial(episode, incomplete, quantities.is_angle)
    return episodes


def _require_readings(table: Table, quantities: Quantities) -> None:
    counts = np.isfinite(quantities.arrays["readings"]).sum(0)
    for (name, formula), count in zip(quantities.sensors.items(), counts, strict=True):
        if count < 2 and not (formula and formula.endswith("_dot")):
            raise InputError(
                f"{table.source}: the sensor '{name}' has {count} values. Fill it, or leave it out."
            )


def _merged(readings: np.ndarray, rows: np.ndarray, t: np.ndarray) -> np.ndarray:
    """Moves a reading up to the row before, if that has the same time and lacks it."""
    is_spent = np.zeros(len(rows), bool)
    for place in np.flatnonzero(np.diff(t[rows]) == 0)[::-1]:
        earlier, later = readings[rows[place]], readings[rows[place + 1]]
        if not (np.isfinite(earlier) & np.isfinite(later)).any():
            readings[rows[place]], is_spent[place + 1] = np.fmax(earlier, later), True
    return np.asarray(rows[~is_spent])


def _rows_of(arrays: dict[str, np.ndarray], rows: np.ndarray) -> dict[str, Any]:
    return {key: at(array, rows) for key, array in arrays.items()}


def _join_topics(
    table: Table, quantities: Quantities, t: np.ndarray, runs: list[np.ndarray]
) -> np.ndarray:
    """Brings topics with rows of their own to the same rows. Returns the rows left over."""
    q, u = quantities.arrays["q"], quantities.arrays.get("u")
    is_topic = np.zeros(len(t), bool)
    if u is not None and np.isnan(u).any():
        is_topic |= np.isfinite(u).any(1)
        if not table.commands:  # those have been held already, on their own clock
            table.note("each input is held over its empty cells, unless its log falls silent")
            for rows in runs:
                for column in u.T:
                    held = last_sent(t[rows], column[rows], t[rows])
                    column[rows] = np.where(np.isnan(column[rows]), held, column[rows])
    if not np.isnan(q).any():
        return np.zeros(len(t), bool)
    seen = np.isfinite(q)
    slowest, together = seen.sum(0).argmin(), seen.all(1)
    if 2 * together.sum() < seen[:, slowest].sum() and together.mean() < 0.1:
        name = list(quantities.coordinates)[slowest]
        table.note(f"the positions are interpolated to the times of '{name}'")
        is_topic |= seen.any(1)
        for rows in runs:
            wanted = rows[seen[rows, slowest]]
            for column, is_angle in zip(q.T, quantities.is_angle, strict=True):
                values = interpolated(t[rows], column[rows], t[wanted], is_angle)
                column[rows], column[wanted] = np.nan, values
    return np.asarray(is_topic & np.isnan(q).all(1))


def _report_empty_cells(
    table: Table, quantities: Quantities, is_expected: np.ndarray, is_complete: np.ndarray
) -> None:
    """Names the column that costs the most rows."""
    lost = (is_expected & ~is_complete).sum()
    if not lost and is_complete.sum() >= 2:
        return
    arrays = [quantities.arrays[key][is_expected] for key in ("q", "u") if key in quantities.arrays]
    if not len(counts := np.isfinite(np.hstack(arrays)).sum(0)):
        return
    name = [*quantities.coordinates, *quantities.inputs][counts.argmin()]
    if counts.min() == 0:
        raise InputError(f"{table.source}: the column '{name}' is empty. Fill it, or leave it out.")
    if is_complete.sum() < 2:
        raise InputError(
            f"{table.source} has {is_complete.sum()} complete rows, and '{name}' has the fewest "
            "values: expected a recording of motion. Name the columns to read with coordinates=[…]."
        )
    table.note(f"dropped {lost:,} rows with missing values, most in '{name}'")
    if 2 * counts.min() < counts[: len(quantities.coordinates)].max(initial=0):
        table.warn(
            f"'{name}' has a value in only {counts.min():,} of {is_expected.sum():,} rows, and the "
            "others are incomplete. Leave it out if you can"
        )


def _tracked(
    table: Table, quantities: Quantities, t: np.ndarray, runs: list[np.ndarray], least: float
) -> list[np.ndarray]:
    """The runs without the rows in which tracking was lost. A certainty below `least` is poor."""
    q, poor = quantities.arrays["q"], np.zeros(len(t), bool)
    for column in {*table.columns} - {*(quantities.coordinates | quantities.inputs).values()}:
        if CERTAINTY_WORDS & {*words(column.stem)}:
            poor |= table.sample(column, slice(None)) < least
    lost = [lost_rows(at(t, x), at(q, x), quantities.is_angle, at(poor, x)) for x in runs]
    if not (count := sum(is_lost.sum() for is_lost in lost)):
        return runs
    say = table.warn if count > 0.1 * len(t) else table.note
    say(
        f"dropped {count:,} rows that jump to a number such as 0, or off the path: tracking is lost"
    )
    return [rows[~is_lost] for rows, is_lost in zip(runs, lost, strict=True)]


def _partial(episode: Episode, rows: Episode, is_angle: np.ndarray) -> Episode | None:
    """Those of the incomplete `rows` that lie within the episode, and lack only some positions."""
    assert episode.t is not None and rows.t is not None
    measured = rows.q if rows.readings is None else np.c_[rows.q, rows.readings]
    usable = (rows.t > 0) & (rows.t < episode.t[-1]) & np.isfinite(measured).any(1)
    for key, values in rows.arrays().items():
        usable &= key in ("q", "readings") or np.isfinite(values).all(1)
    partial = rows[usable]
    for place in np.flatnonzero(is_angle):
        away = np.interp(rows.t[usable], episode.t, episode.q[:, place]) - partial.q[:, place]
        partial.q[:, place] += np.pi * np.round(away / np.pi)
    return partial if usable.any() else None
