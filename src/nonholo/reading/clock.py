"""Which of a table's clocks gives its time."""

from contextlib import suppress

import numpy as np

from nonholo.errors import InputError
from nonholo.reading import names
from nonholo.reading.dates import holds_times
from nonholo.reading.seconds import Clock, clock_of, clock_of_frames
from nonholo.reading.synchronising import with_arrivals
from nonholo.reading.table import Column, Table
from nonholo.reading.tools import ros
from nonholo.settings import ReadSettings

SAMPLE = slice(5000)
# The seconds after which a clock starts again: a minute to a week, or an integer's overflow.
PERIODS = [60.0, 3600, 86_400, 604_800]
PERIODS += [2**bits * tick for bits in (15, 16, 24, 31, 32) for tick in (1e-3, 1e-6, 1e-9)]
ROUND_PERIODS = [1, 10, 100, 1000]  # runs have such lengths too, but those begin at zero


def find_clock(table: Table, settings: ReadSettings) -> Clock | None:
    named = settings.named
    taken = [column for column in table.columns if column.answers_to(*named)]
    ros.join_stamps(table)
    stamp = table.require(settings.time) if settings.time else ros.header_stamp(table, named)
    clocks = _other_clocks(table, [*taken, stamp], settings, is_needed=stamp is None)
    if stamp is not None:
        clocks = [*clocks[:1], _read(table, stamp, settings.rate)]
    elif clocks:
        clocks = _first_and_best(table, clocks)
    else:
        return _counted(table, taken, settings.rate or table.rate)
    clock = clocks[-1]
    if clock.doubt:
        table.warn(clock.doubt)
    if len(clocks) == 1:
        return clock
    is_coarse = not settings.time and _is_coarse(table, clock, clocks[0])
    return with_arrivals(clock, clocks[0], is_coarse)


def _other_clocks(
    table: Table, taken: list[Column | None], settings: ReadSettings, is_needed: bool
) -> list[Clock]:
    """The clock with a usual name, if there is one, and then the others that can be read."""
    halves = [column for column in table.columns if column.left_out == ros.HALF]
    empty = [x for x in table.columns if x.answers_to(*names.TIME_NAMES) and not x.cells.count()]
    usual = table.find(*names.TIME_NAMES, taken=[*taken, *halves, *empty])
    columns = [usual] if usual else []
    for column in table.in_use:
        is_clock = names.meaning_of(table, column) == names.CLOCK or holds_times(column)
        if is_clock and column not in (*taken, usual) and column.cells.iloc[SAMPLE].nunique() > 1:
            columns.append(column)
    clocks: list[Clock] = []
    for column in columns:
        is_sole = len(columns) == 1 and not (settings.rate or table.rate)
        if is_needed and (column is usual or is_sole):
            clocks.append(_read(table, column, settings.rate))
        elif clocks or len(columns) == 1 or not settings.rate:
            with suppress(InputError):
                rate, step = (None, _usual_step(clocks[0])) if clocks else (settings.rate, None)
                clock = _read(table, column, rate, step)
                if column is usual or _usual_step(clock) > 0:  # a loop's duration does not rise
                    clocks.append(clock)
    return clocks


def _first_and_best(table: Table, clocks: list[Clock]) -> list[Clock]:
    """A sensor's clock replaces the logger's if it is twice as steady and fits the motion."""
    first, *others = clocks
    best = min(others, key=_unsteadiness, default=first)
    if best is first or 2 * _unsteadiness(best) >= _unsteadiness(first):
        return [first]
    if np.isinf(_unsteadiness(first)):
        return [best]
    is_sparse = 2 * np.isfinite(best.seconds).sum() < np.isfinite(first.seconds).sum()
    keeps_pace = 0.7 < _usual_step(best) / _usual_step(first) < 1.4 or "stamp" in best.description
    fits = _roughness(table, best) <= 1.2 * _roughness(table, first)
    return [first, best] if keeps_pace and fits and not is_sparse else [first]


def _steps(clock: Clock) -> np.ndarray:
    seconds = clock.seconds[SAMPLE]
    return np.diff(seconds[np.isfinite(seconds)])


def _usual_step(clock: Clock) -> float:
    steps = _steps(clock)
    return float(np.median(steps)) if len(steps) else 0.0


def _unsteadiness(clock: Clock) -> float:
    usual = _usual_step(clock)
    return np.quantile(np.abs(_steps(clock) / usual - 1), 0.75) + 1e-3 if usual > 0 else np.inf


def _positions(table: Table, rows: slice | np.ndarray) -> np.ndarray:
    """An array (columns, rows) of those that show the motion."""
    columns = [table.sample(column, rows) for column in names.likely_positions(table)]
    return np.array(columns).reshape(len(columns), len(table.lines[rows]))


def _roughness(table: Table, clock: Clock) -> float:
    """How far the positions lie from the line between their neighbours, under this clock."""
    t, distances = clock.seconds[SAMPLE], []
    for values in _positions(table, SAMPLE):
        seen = np.isfinite(values + t)
        waits, steps = np.diff(t[seen]), np.diff(values[seen])
        if (apart := (waits[1:] > 0) & (waits[:-1] > 0)).any() and steps.any():
            bends = (steps[1:] * waits[:-1] - steps[:-1] * waits[1:])[apart]
            distance = np.quantile(np.abs(bends) / (waits[1:] + waits[:-1])[apart], 0.75)
            distances.append(distance / np.abs(steps).mean())
    return float(np.sum(distances))


def _is_coarse(table: Table, stamps: Clock, arrivals: Clock) -> bool:
    """Whether the stamps' clock ticks too seldom for the rows, as a simulator's /clock may."""
    rows = np.flatnonzero(np.isfinite(stamps.seconds[SAMPLE]))
    if (repeats := _steps(stamps) == 0).mean() > 0.1:
        positions = np.nan_to_num(_positions(table, rows))
        return bool(np.diff(positions)[:, repeats].any() or not len(positions))  # not sent twice
    is_uneven = _unsteadiness(stamps) > 2 * _unsteadiness(arrivals)
    return is_uneven and _roughness(table, stamps) > 2 * _roughness(table, arrivals)


def _read(table: Table, column: Column, rate: float | None, step: float | None = None) -> Clock:
    """Where time falls back by a whole period and the motion carries on, the clock has wrapped."""
    clock = clock_of(table, column, rate, step)
    t, step = clock.seconds, _usual_step(clock)
    falls = np.flatnonzero(t[1:] < t[:-1])
    periods = np.array(PERIODS + ROUND_PERIODS if clock.zero > 5 * step else PERIODS)
    if len(falls) > len(t) / 10:  # the rows are out of order
        return clock
    skips = periods - (t[falls] - t[falls + 1])[:, None]  # the step, if that period is right
    places, matches = np.nonzero((skips > step / 10) & (skips < 5 * step) & (periods > 20 * step))
    if not len(places):
        return clock
    moves = np.abs(np.diff(np.nan_to_num(_positions(table, slice(None)))))
    carries_on = (moves[:, falls[places]] <= 5 * np.quantile(moves, 0.95, 1)[:, None]).all(0)
    if carries_on.any():
        added = np.zeros(len(t))
        added[falls[places[carries_on]] + 1] = periods[matches[carries_on]]
        clock.seconds = t + np.cumsum(added)
        clock.description += f", unwrapped where it starts again after {added.max():g} s"
    return clock


def _counted(table: Table, taken: list[Column], rate: float | None) -> Clock | None:
    """The time from a frame number, from pandas' index where that has gaps, or from the rows."""
    if frames := table.find(*names.FRAME_NAMES, taken=taken):
        return clock_of_frames(table, frames, rate)
    if not rate:
        return None
    first = table.columns[0]
    if first.heading in ("", "Unnamed: 0") and first.cells.dtype.kind == "i":
        steps = np.diff(table.numbers(first))
        if steps.min() == np.median(steps) == 1 < steps.max():
            table.warn("the gaps of the index are taken for lost frames. If not, drop the index")
            return clock_of_frames(table, first, rate)
    return Clock(np.arange(len(table.lines)) / rate, 0.0, f"the rows, at {rate:g} Hz")
