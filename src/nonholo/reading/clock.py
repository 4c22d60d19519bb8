"""Seconds, from whatever a table has for time."""

import re
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from nonholo.errors import InputError, offer
from nonholo.reading.dates import holds_times, seconds_of
from nonholo.reading.table import Column, Table, folded
from nonholo.reading.tools import ros
from nonholo.reading.units import SECONDS
from nonholo.settings import ReadSettings

TIME_NAMES = ["t", "time", "timestamp", "time stamp", "time_stamp", "stamp", "__time", "times"]
TIME_NAMES += ["datetime", "elapsed", "elapsed time", "seconds", "zeit", "temps", "date"]
FRAME_NAMES = ["frame", "frames", "frame number", "frame_number", "frame#", "sample", "index"]
FRAME_NAMES += ["frame_idx", "frame_index", "frame_no", "frame_nr", "frame_num"]
SPEAKS_OF_TIME = r"(.*[\W_])?(time|epoch|utc|datenum)|.*stamp"
USUAL_UNITS = ["s", "ms", "us", "ns", "min", "h", "days"]
EPOCH_SECONDS = (9.4e8, 4.2e9)  # from 2000 to 2100; a smaller stamp may count from a device's boot
# A spreadsheet's time of day, days since 1970 or Excel's, MATLAB's, and Julian dates: each one's
# range, and the step below which they would be too fine to be seconds.
DAY_NUMBERS = [(1e-3, 1, 2e-6), (1.8e4, 8e4, 6e-5), (7e5, 7.7e5, 6e-5), (2.4e6, 2.5e6, 6e-5)]


class Clock(NamedTuple):
    """`seconds` count from `zero`, which is a time on the file's own clock."""

    seconds: np.ndarray
    zero: float
    description: str
    column: Column | None = None


def find_clock(table: Table, settings: ReadSettings, taken: Collection[Column]) -> Clock | None:
    def read(column: Column) -> Clock:
        stated = (unit for name, unit in settings.units.items() if column.answers_to(name))
        return _clock_of(table, column, next(stated, ""), settings.rate)

    if settings.time:
        return read(table.require(settings.time))
    ros.join_stamps(table)
    empty = [x for x in table.columns if any(map(x.answers_to, TIME_NAMES)) and not x.cells.count()]
    halves = [x for x in table.columns if x.left_out == ros.HALF]
    usual = table.find(*TIME_NAMES, taken=[*taken, *empty, *halves])
    stamp = ros.header_stamp(table, [*(settings.coordinates or []), *settings.angles])
    others = [x for x in table.in_use if x not in (*taken, usual, stamp) and _speaks_of_time(x)]
    if usual:  # only a stamp in two halves, as ROS writes it, may be the better clock
        others = [x for x in others if x.unit == "ns" and " + " in x.heading]
    rivals = [read(usual)] if usual else []
    if len(others) == 1 and not (usual or stamp):
        rivals.append(read(others[0]))
    elif usual or not settings.rate:
        for column in others:
            with suppress(InputError):
                rivals.append(read(column))
    # A later one must be twice as steady as the first.
    scores = [_unsteadiness(x) * (2 if i else 1) for i, x in enumerate(rivals)]
    clock = rivals[int(np.argmin(scores))] if rivals else None
    if stamp:
        return _beside_arrivals(table, read(stamp), clock, settings) if clock else read(stamp)
    rate = settings.rate or table.rate
    if clock is None and (frames := table.find(*FRAME_NAMES, taken=taken)):
        return _from_frames(table, frames, rate)
    if clock is None and rate and _is_index(table, first := table.columns[0]):
        table.notes.append(
            "warning: the index has gaps, which are taken for lost frames. If the rows are evenly "
            "spaced, drop the index"
        )
        return _from_frames(table, first, rate)._replace(description=f"the index, at {rate:g} Hz")
    if clock is None and rate:
        return Clock(np.arange(len(table.lines)) / rate, 0.0, f"the rows, at {rate:g} Hz")
    return clock


def _is_index(table: Table, column: Column) -> bool:
    """pandas' own, with gaps where rows were taken out."""
    if column.heading not in ("", "Unnamed: 0") or column.cells.dtype.kind != "i":
        return False
    steps = np.diff(table.numbers(column))
    return bool(steps.min() == np.median(steps) == 1 < steps.max())


def _speaks_of_time(column: Column) -> bool:
    name = folded(column.stem)
    named = re.fullmatch(SPEAKS_OF_TIME, name) or (len(name) > 2 and name in SECONDS)
    return bool(named and column.cells.iloc[:10_000].nunique() > 1) or holds_times(column)


def _unsteadiness(clock: Clock) -> float:
    steps = np.diff(clock.seconds[:5000][np.isfinite(clock.seconds[:5000])])
    usual = np.median(steps) if len(steps) else 0.0
    return float(np.quantile(np.abs(steps / usual - 1), 0.75) + 1e-3) if usual > 0 else np.inf


def _beside_arrivals(table: Table, stamp: Clock, arrival: Clock, settings: ReadSettings) -> Clock:
    """Messages without a header have only their time of arrival, so the two need one zero."""
    delays = (arrival.seconds - stamp.seconds)[:100_000] + (arrival.zero - stamp.zero)
    delay = float(np.nanmedian(delays)) if np.isfinite(delays).any() else 0.0
    zero = stamp.zero + delay * (not ros.is_latency(delay))
    if settings.inputs:
        table.notes += [x for x in ros.doubt_latency(delay) if x not in table.notes]
    seconds = np.where(
        np.isnan(stamp.seconds), arrival.seconds + (arrival.zero - zero), stamp.seconds
    )
    description = f"{stamp.description}, which is when it was measured, not when it arrived"
    return Clock(seconds, zero, description, stamp.column)


def _clock_of(table: Table, column: Column, unit: str, given_rate: float | None) -> Clock:
    if holds_times(column):
        return Clock(
            *seconds_of(table.source, column), f"'{column.heading}', as times of day", column
        )
    unit = unit or column.unit or (column.name if folded(column.name) in SECONDS else "")
    unit, rate = {"d": "days"}.get(unit, unit.lower().strip("-")), given_rate or table.rate
    values = table.numbers(column)
    known = values if (seen := np.isfinite(values)).all() else values[seen]
    if len(known) < 2:
        raise InputError(
            f"{table.source}: '{column.heading}' holds {len(known)} times: expected many."
        )
    steps = np.abs(np.diff(known[:1000].astype(float)))
    step, usual = (
        float(np.median(steps[steps > 0])) if steps.any() else 0.0,
        np.median(known[:1000]),
    )
    low, high = EPOCH_SECONDS
    epoch = next((x for x in ("s", "ms", "us", "ns") if low < usual * SECONDS[x] < high), "")
    if epoch and step * SECONDS[epoch] > (1 if step % 1 == 0 and epoch == "s" else 60):
        epoch = ""  # no motion is recorded that slowly
    if not unit and _skips_to_the_minute(known, step):
        raise InputError(
            f"{table.source}: '{column.heading}' holds {known[0]:.2f} and so on, which look like "
            "digits hhmmss. Write them with colons, or say that they are seconds with units=."
        )
    if not unit and any(a < known[0] < b and 0 < step < c for a, b, c in DAY_NUMBERS):
        unit = "days"
    counts = not (unit or epoch) and not (steps % 1).any() and (known == np.round(known)).all()
    if counts and rate and not given_rate and step != 1:  # the file's rate may tell the unit
        fitting = (x for x in ("ms", "us", "ns") if 0.9 < step * SECONDS[x] * rate < 1.1)
        unit, rate = next(fitting, ""), None
        counts = not unit
    if counts and rate is None:
        raise InputError(
            f"{table.source}, line {column.cells.index[0]}: '{column.heading}' counts "
            f"{known[0]:g}, {known[1]:g}, … which may be seconds, milliseconds or frames. "
            f"Say which with units={{{column.name}: ms}} or s, or give the frames' rate=HZ."
        )
    if counts or unit in ("frame", "frames"):
        return _from_frames(table, column, rate)
    if not (unit or epoch) and not 1e-4 < step <= 1:
        table.notes.append(
            f"warning: '{column.heading}' is read as seconds, in steps of {step:.3g}. If not, "
            f"say so, as in units={{{column.name}: {'ms' if step > 1 else 'days'}}}"
        )
    unit = unit or epoch or "s"
    if unit not in SECONDS:
        raise InputError(
            f"{table.source}: the unit '{unit}' of '{column.heading}' is no time. Set it with "
            f"units={{{column.name}: s}}. {offer(unit, USUAL_UNITS)}"
        )
    whole = values.dtype.kind in "iu"
    elapsed = values.astype(np.int64) - int(known[0]) if whole else values - known[0]
    elapsed = elapsed * SECONDS[unit] if whole or SECONDS[unit] != 1 else elapsed
    if not whole and (epoch or unit == "days"):
        elapsed = elapsed.round(6)  # finer digits of such a stamp are rounding error
    zero = float(known[0]) * SECONDS[unit]
    return Clock(
        elapsed, zero, f"'{column.heading}', in {unit}{' since 1970' * bool(epoch)}", column
    )


def _skips_to_the_minute(times: np.ndarray, step: float) -> bool:
    """Whether 59.99 is followed by 100.00, and nothing lies between."""
    seconds = times[:20_000] % 100
    return bool(
        step < 2
        and seconds.max() < 60
        and (np.diff(seconds) < -60 + 3 * step).any()
        and times[0] > 100
    )


def _from_frames(table: Table, column: Column, rate: float | None) -> Clock:
    if rate is None:
        raise InputError(
            f"{table.source} counts frames in '{column.heading}', but has no times. "
            "Give the frames a second with rate=HZ."
        )
    description = f"'{column.heading}', as frames at {rate:g} Hz"
    return Clock(table.numbers(column) / rate, 0.0, description, column)
