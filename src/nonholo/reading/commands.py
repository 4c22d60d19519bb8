"""Quantities that are logged at other times than the positions, on other rows or in another log.

A command holds from one message to the next. A position is interpolated.
"""

from pathlib import Path

import numpy as np

from nonholo.errors import InputError
from nonholo.reading.clock import find_clock
from nonholo.reading.ordering import split_runs
from nonholo.reading.seconds import Clock
from nonholo.reading.synchronising import common_times
from nonholo.reading.table import Table
from nonholo.settings import ReadSettings

LEAST_OVERLAP = 0.5  # of the shorter log
SAME_TIME = 1e-6  # seconds
LOST = 5.0  # intervals of a regular log: a longer silence is a loss of messages


def last_sent(sent: np.ndarray, values: np.ndarray, t: np.ndarray) -> np.ndarray:
    """The values at the times `t`: NaN before the first, and where the log has fallen silent."""
    seen = np.flatnonzero(np.isfinite(sent + values))
    seen = seen[np.argsort(sent[seen], kind="stable")]
    last = np.searchsorted(sent[seen], t + SAME_TIME, "right")
    waits, longest = np.diff(np.unique(sent[seen])), np.inf
    if len(waits):  # a log of changes alone is irregular, and may be silent for long
        usual, high = np.quantile(waits, [0.5, 0.9])
        longest = LOST * usual if high < 1.5 * usual else LOST * waits.max()
    is_fresh = t - np.r_[np.nan, sent[seen]][last] <= longest
    return np.where(is_fresh, np.r_[np.nan, values[seen]][last], np.nan)


def interpolated(t: np.ndarray, values: np.ndarray, at: np.ndarray, is_angle: bool) -> np.ndarray:
    """The values at the times `at`, with NaN in the gaps of their log."""
    seen = np.flatnonzero(np.isfinite(values))
    if len(seen) < 2:
        return np.full(len(at), np.nan)
    seen = seen[np.argsort(t[seen], kind="stable")]
    t, values = t[seen], np.unwrap(values[seen]) if is_angle else values[seen]
    gaps = np.diff(np.r_[-np.inf, t, np.inf])[np.searchsorted(t, at)]
    is_near = np.isin(at, t) | (gaps <= LOST * np.median(np.diff(t)))
    return np.where(is_near, np.interp(at, t, values), np.nan)


def add_inputs(table: Table, clock: Clock | None, commands: Table, settings: ReadSettings) -> None:
    """Gives each row of `table` the last commands before it."""
    if not settings.inputs:
        raise InputError(f"{commands.source} is the input_path, but no inputs=[…] are named.")
    time = settings.time if settings.time and commands.find(settings.time) else None
    sender = find_clock(commands, settings.model_copy(update={"time": time}))
    if not (clock and clock.column and sender and sender.column):
        raise InputError(
            f"{(commands if clock and clock.column else table).source} has no time: with "
            "input_path, expected a column such as 't' in both files. Name it with time=NAME."
        )
    t, sent = (clock.times, sender.times) if time else common_times(clock, sender)
    if sender.latency_doubt:
        table.warn(f"commands {sender.latency_doubt}")
    if settings.input_path:  # the topics of one bag share a clock anyway
        _require_one_clock(table, t, commands, sent)
    for name in settings.inputs:
        if commands.find(name) or (settings.input_path and not table.find(name)):
            column = commands.require(name)
            values = last_sent(sent, commands.numbers(column).astype(float), t)
            if (lacking := np.isnan(values).mean()) > 0.1:
                table.warn(f"no '{name}' was sent for {lacking:.0%} of the rows")
            table.columns = [x for x in table.columns if not x.answers_to(name)]
            table.add(name, values, column.unit)
    origin = Path(commands.source).name if settings.input_path else commands.source
    table.note(f"inputs from {origin}, each held until the next")


def _require_one_clock(table: Table, t: np.ndarray, commands: Table, sent: np.ndarray) -> None:
    start, end, first, last = np.nanmin(t), np.nanmax(t), np.nanmin(sent), np.nanmax(sent)
    if min(end, last) - max(start, first) < LEAST_OVERLAP * min(end - start, last - first):
        raise InputError(
            f"{table.source} runs from {start:.10g} to {end:.10g} s, but {commands.source} from "
            f"{first:.10g} to {last:.10g} s: expected one clock. Shift or convert one file's times."
        )
    for log, times in ((table, t), (commands, sent)):
        if len(split_runs(times, None)) > 1:
            raise InputError(
                f"{log.source}: time starts again. With input_path, give each run its own pair of "
                "files."
            )
