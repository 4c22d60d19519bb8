"""Quantities that are logged at other times than the positions, on other rows or in another file.

A command holds from one message to the next. A position is interpolated.
"""

import numpy as np
import pandas as pd

from nonholo.errors import InputError
from nonholo.reading.clock import find_clock
from nonholo.reading.ordering import is_reversed, restarts
from nonholo.reading.table import Table
from nonholo.settings import ReadSettings

LEAST_OVERLAP = 0.5  # of the shorter log
SAME_TIME = 1e-6  # seconds
LOST = 5.0  # intervals of a regular log: a longer silence is a loss of messages


def last_sent(sent: np.ndarray, values: np.ndarray, t: np.ndarray) -> np.ndarray:
    """At the times `t`. NaN before the first message, and where the log has fallen silent."""
    seen = np.flatnonzero(np.isfinite(sent + values))
    seen = seen[np.argsort(sent[seen], kind="stable")]
    last = np.searchsorted(sent[seen], t + SAME_TIME, "right")
    waits, longest = np.diff(np.unique(sent[seen])), np.inf
    if len(waits):  # a log of changes alone is irregular, and may be silent for long
        usual, high = np.quantile(waits, [0.5, 0.9])
        longest = LOST * usual if high < 1.5 * usual else LOST * waits.max()
    fresh = t - np.r_[np.nan, sent[seen]][last] <= longest
    return np.where(fresh, np.r_[np.nan, values[seen]][last], np.nan)


def held(values: np.ndarray, t: np.ndarray, runs: np.ndarray | None) -> np.ndarray:
    """With the empty cells filled within each run."""
    filled = values.copy()
    for rows in _rows_of_runs(t, runs):
        for own, column in zip(filled.T, values.T, strict=True):
            own[rows] = np.where(
                np.isnan(column[rows]), last_sent(t[rows], column[rows], t[rows]), column[rows]
            )
    return filled


def on_common_rows(
    q: np.ndarray, angular: np.ndarray, t: np.ndarray, runs: np.ndarray | None
) -> int | None:
    """Where positions have rows of their own, all are put at the times of the slowest.

    Returns that one's place, or None if they share their rows already.
    """
    seen = np.isfinite(q) & np.isfinite(t)[:, None]
    slowest = int(seen.sum(0).argmin())
    if (
        2 * seen.all(1).sum() >= seen[:, slowest].sum()
        or not (seen.sum(1) < q.shape[1]).mean() > 0.9
    ):
        return None
    for rows in _rows_of_runs(t, runs):
        at = rows[seen[rows, slowest]]
        for column, known, is_angle in zip(q.T, seen.T, angular, strict=True):
            own = rows[known[rows]]
            own = own[np.argsort(t[own], kind="stable")]
            values, column[rows] = np.unwrap(column[own]) if is_angle else column[own], np.nan
            if len(own) > 1:
                gaps = np.diff(np.r_[-np.inf, t[own], np.inf])[np.searchsorted(t[own], t[at])]
                near = np.isin(at, own) | (gaps <= LOST * np.median(np.diff(t[own])))
                column[at[near]] = np.interp(t[at[near]], t[own], values)
    return slowest


def _rows_of_runs(t: np.ndarray, runs: np.ndarray | None) -> list[np.ndarray]:
    """Without labels, time that starts again begins a new run."""
    if runs is not None:
        return list(pd.Series(t).groupby(runs).indices.values())
    rows = np.flatnonzero(np.isfinite(t))
    rows = rows[::-1] if is_reversed(t[rows]) else rows
    return np.split(rows, restarts(t[rows]))


def add_inputs(table: Table, commands: Table, settings: ReadSettings) -> None:
    """Gives each row of `table` the last commands before it. The two files must share a clock."""
    if not settings.inputs:
        raise InputError(
            f"{commands.source} is given as input_path, but no inputs=[…] name its columns."
        )
    t, sent = (_times(x, settings) for x in (table, commands))
    spans = [(np.nanmin(x), np.nanmax(x)) for x in (t, sent)]
    overlap = min(x[1] for x in spans) - max(x[0] for x in spans)
    if overlap < LEAST_OVERLAP * min(last - first for first, last in spans):
        raise InputError(
            f"{table.source} runs from {spans[0][0]:.10g} to {spans[0][1]:.10g} "
            f"s, but {commands.source} from "
            f"{spans[1][0]:.10g} to {spans[1][1]:.10g} s: expected one clock. "
            "Shift or convert one file's times."
        )
    for own, times in ((table, t), (commands, sent)):
        if len(_rows_of_runs(times, None)) > 1:
            raise InputError(
                f"{own.source}: time starts again. With input_path, give each "
                "run its own pair of files."
            )
    for name in (x for x in settings.inputs if commands.find(x) or not table.find(x)):
        column = commands.require(name)
        values = last_sent(sent, commands.numbers(column).astype(float), t)
        if (lacking := np.isnan(values).mean()) > 0.1:
            table.notes.append(
                f"warning: {commands.source} has no '{name}' for {lacking:.0%} of the rows"
            )
        table.columns = [x for x in table.columns if not x.answers_to(name)]
        table.add(name, values, column.unit)
    table.notes.append(f"inputs from {commands.source}, each held until the next")


def _times(table: Table, settings: ReadSettings) -> np.ndarray:
    """In seconds, from the clock's own zero."""
    named = settings.time if settings.time and table.find(settings.time) else None
    clock = find_clock(table, settings.model_copy(update={"time": named}), [])
    if clock is None or clock.column is None:
        raise InputError(
            f"{table.source} has no time: with input_path, expected a column "
            "such as 't' in both files. "
            "Name it with time=NAME."
        )
    return clock.seconds + clock.zero
