"""Rows in order of time: runs that start again, and rows that are out of place."""

import numpy as np
import pandas as pd

from nonholo.errors import InputError
from nonholo.reading.table import Table

MOST_SHARED_TIMES = 0.1  # of the rows; more means that the times were rounded too coarsely
MOST_WRONG_TIMES = 0.05  # of the rows; more means that two runs overlap
SETTLED = 3  # rows on each side of a new start: fewer have only a wrong stamp


def split_runs(t: np.ndarray, labels: pd.Series | None) -> list[np.ndarray]:
    """The rows of each run that have a time. Reversed or shuffled rows are put in order."""
    rows = np.flatnonzero(np.isfinite(t))
    groups = [rows]
    if labels is not None:
        numbers = pd.factorize(labels.ffill().astype(str).str.strip())[0][rows]
        groups = [rows[places] for places in pd.Series(rows).groupby(numbers).indices.values()]
    runs, is_shuffled = list[np.ndarray](), False
    for group in groups:
        steps = np.diff(at(t, group))
        falls, rises = (steps < 0).sum(), (steps > 0).sum()
        if falls > 4 * rises:  # the newest row comes first
            group = group[::-1]
        elif falls > max(rises / 2, 10):
            group, is_shuffled = group[np.argsort(t[group], kind="stable")], True
        pieces = np.split(group, _restarts(at(t, group))) if falls else [group]
        # Pieces under one label that do not overlap in time are one run in the wrong order.
        if labels is not None and sum(np.ptp(t[x]) for x in pieces) <= np.ptp(t[group]):
            pieces = [group]
        runs += pieces
    if is_shuffled and labels is not None:  # the order in which the labels appear means nothing
        runs.sort(key=lambda run: str(labels.iloc[run[0]]).zfill(20))
    return runs


def at(array: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`array[rows]`, without a copy where those are all the rows, as in a long, clean file."""
    return array if len(rows) == len(array) and (rows[1:] > rows[:-1]).all() else array[rows]


def _restarts(t: np.ndarray) -> np.ndarray:
    """The rows at which time goes back to its beginning, or to before it, and stays there."""
    back = np.flatnonzero(t[1:] < t[:-1]) + 1
    back = back[(back >= SETTLED) & (back <= len(t) - SETTLED)]
    if not len(back) or not ((steps := np.diff(t)) > 0).any():
        return back[:0]
    usual, around = np.median(steps[steps > 0]), np.arange(SETTLED)
    before, after = t[back[:, None] - 1 - around].min(1), t[back[:, None] + around].max(1)
    is_far = t[back - 1] - t[back] >= 5 * usual
    beginning = np.median(t[:SETTLED]) + 1.5 * usual
    return np.asarray(back[is_far & (before > after) & (t[back] <= beginning)])


def in_order(table: Table, rows: np.ndarray, time: np.ndarray, q: np.ndarray) -> np.ndarray:
    """One run's `rows`, sorted, with one row for each time. `time` and `q` are the table's."""
    t = at(time, rows)
    if (t[1:] < t[:-1]).any():
        rows = _sorted(table, rows, t, q[rows])
        t = time[rows]
    if (repeats := np.flatnonzero(t[1:] == t[:-1]) + 1).size:
        differing = rows[repeats[(q[rows[repeats]] != q[rows[repeats - 1]]).any(1)]]
        if len(differing) > MOST_SHARED_TIMES * len(t):
            raise InputError(
                f"{table.source}, line {table.lines[differing[0]]}: {len(differing):,} rows share "
                "their time with a different row. Export the times with more digits, or name a "
                "finer clock with time=NAME. If the rows belong to several bodies or runs, choose "
                "with body=, or name their column with run=NAME."
            )
        table.note(f"dropped {len(repeats):,} rows that repeat a time")
        rows, t = np.delete(rows, repeats), np.delete(t, repeats)
    if len(t) >= 10 * SETTLED:  # a wild first or last stamp would set the run's zero or its length
        first, last = t[SETTLED], t[-1 - SETTLED]
        reach = 10 * (last - first)
        start, stop = np.searchsorted(t, [first - reach, last + reach])
        if far := len(t) - (stop - start):
            table.warn(f"dropped {far} rows whose times lie far from all others")
        rows = rows[start:stop]
    return rows


def _sorted(table: Table, rows: np.ndarray, t: np.ndarray, q: np.ndarray) -> np.ndarray:
    """Sorting shortens the path if rows came late, and lengthens it if their stamps are wrong."""
    order, displaced = np.argsort(t, kind="stable"), _displaced(t)
    before, after = (np.abs(np.diff(x, axis=0)).sum(0) for x in (q, q[order]))
    growth = np.mean(after[before > 0] / before[before > 0]) if before.any() else 1.0
    line = table.lines[rows[np.diff(t).argmin() + 1]]
    table.note(f"sorted rows that step back in time, as on line {line}")
    if displaced.sum() <= max(MOST_WRONG_TIMES * len(t), 2) and growth > 1 + 1e-9:
        table.warn(f"dropped {displaced.sum():,} rows whose times do not fit the motion")
        return np.asarray(rows[order[~displaced[order]]])
    if growth > 1.5:
        raise InputError(
            f"{table.source}, line {line}: time runs backwards, by {-np.diff(t).min():.6g} s, and "
            "sorting gives no smooth motion. If another run begins there, label it in a column, "
            "named with run=NAME. Or name the right clock with time=NAME."
        )
    return np.asarray(rows[order])


def _displaced(t: np.ndarray) -> np.ndarray:
    """In each stretch of disorder, the rows that are too early or those too late: the fewer."""
    latest, earliest = np.maximum.accumulate(t), np.minimum.accumulate(t[::-1])[::-1]
    behind, ahead = t < latest, t > earliest
    stretch = np.r_[0, np.cumsum(latest[:-1] <= earliest[1:])]
    excess = (np.bincount(stretch, ahead) - np.bincount(stretch, behind))[stretch]
    return np.asarray((behind & (excess >= 0)) | (ahead & (excess <= 0)))
