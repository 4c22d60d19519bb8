"""Inputs that are logged apart from the positions. Each holds from one message to the next."""

import numpy as np
import pandas as pd

from nonholo.errors import InputError
from nonholo.reading.clock import find_clock, first_second, seconds
from nonholo.reading.table import Column, Table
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
    """With the empty cells filled within each run. Time that starts again begins a new one."""
    steps = np.diff(pd.Series(t).ffill().bfill().to_numpy())
    onward = steps * np.sign(np.sign(steps).sum() or 1)  # the newest row may come first
    again = np.r_[0, np.cumsum(onward < -LOST * np.quantile(np.abs(steps), 0.9))]
    filled = values.copy()
    for rows in pd.Series(t).groupby(again if runs is None else runs).indices.values():
        for own, column in zip(filled.T, values.T, strict=True):
            own[rows] = np.where(
                np.isnan(column[rows]), last_sent(t[rows], column[rows], t[rows]), column[rows]
            )
    return filled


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
        if (back := np.diff(times[np.isfinite(times)])).min(initial=0) < -0.5 * np.ptp(
            times[np.isfinite(times)]
        ) and back.max() > 0:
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
        cells = pd.Series(values, table.columns[0].cells.index)
        table.columns = [x for x in table.columns if not x.answers_to(name)]
        table.columns.append(Column(column.heading, cells, column.stated_unit))
    table.notes.append(f"inputs from {commands.source}, each held until the next")


def _times(table: Table, settings: ReadSettings) -> np.ndarray:
    """In seconds, from the clock's own zero."""
    clock = (settings.time and table.find(settings.time)) or find_clock(table, [])
    if clock is None:
        raise InputError(
            f"{table.source} has no time: with input_path, expected a column "
            "such as 't' in both files. "
            "Name it with time=NAME."
        )
    unit = next((x for name, x in settings.units.items() if clock.answers_to(name)), "")
    elapsed = seconds(table, clock, unit, settings.rate, [])[0]
    assert elapsed is not None
    return elapsed - elapsed[np.isfinite(elapsed)][0] + first_second(table, clock, elapsed)
