"""Seconds, from whatever a table has for time."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from nonholo.errors import InputError, offer
from nonholo.reading.table import Column, Table, folded
from nonholo.reading.units import SECONDS, split_unit

TIME_NAMES = ["t", "time", "timestamp", "time stamp", "time_stamp", "stamp", "field.header.stamp"]
TIME_NAMES += ["times", "datetime", "elapsed", "elapsed time", "seconds", "zeit", "temps", "date"]
FRAME_NAMES = ["frame", "frames", "frame number", "frame_number", "frame#", "sample", "index"]
EPOCH_SECONDS = (9.4e8, 4.2e9)  # from 2000 to 2100; a smaller stamp may count from a device's boot


def find_clock(table: Table, taken: Collection[Column]) -> Column | None:
    """By a usual name; or else the one column whose name or cells speak of time."""
    if usual := table.find(*TIME_NAMES, taken=taken):
        return usual
    _join_seconds_and_nanoseconds(table)
    pattern = r"(.*[\W_])?(time|(time)?stamp|epoch|utc)"
    found = [
        column
        for column in table.columns
        if column not in taken
        and (
            re.fullmatch(pattern, folded(split_unit(column.heading)[2]))
            or (len(column.name) > 2 and folded(column.name) in SECONDS)
            or _is_time_of_day(column)
        )
    ]
    return found[0] if len(found) == 1 else None


def _join_seconds_and_nanoseconds(table: Table) -> None:
    """ROS 2 writes a stamp as two columns."""
    for column in table.columns:
        parts = re.fullmatch(r"(.*?)(?:nano|n)(secs?)", folded(column.name))
        if parts and (whole := table.find(parts[1] + parts[2])):
            second, fraction = (table.numbers(x) for x in (whole, column))
            elapsed = pd.Series(second - np.nanmin(second) + 1e-9 * fraction, column.cells.index)
            others = [x for x in table.columns if x not in (whole, column)]
            table.columns = [
                Column(
                    f"{whole.name} + {column.name} stamp", elapsed, "s", float(np.nanmin(second))
                ),
                *others,
            ]
            return


def _is_time_of_day(column: Column) -> bool:
    sample = column.cells.dropna().iloc[:50]
    return bool(len(sample) and sample.astype(str).str.contains(r"\d:\d\d").all())


def seconds(
    table: Table, column: Column | None, unit: str, rate: float | None, taken: Collection[Column]
) -> tuple[np.ndarray | None, str]:
    """The time of each row from the first, and how it was understood. None if there is no time."""
    given, rate = rate, rate or table.rate
    if column is None:
        frames = table.find(*FRAME_NAMES, taken=taken)
        if frames is not None:
            return _from_frames(table, frames, rate)
        if rate is None:
            return None, "none"
        return np.arange(len(table.columns[0].cells)) / rate, f"the rows, at {rate:g} Hz"
    if column.cells.dtype.kind == "M" or _is_time_of_day(column):
        return _from_clock(table, column), f"'{column.heading}', as times of day"
    unit = unit or column.unit or (column.name if folded(column.name) in SECONDS else "")
    values, unit = table.numbers(column), unit.lower().strip("-")
    known = values[np.isfinite(values)]
    if len(known) < 2:
        raise InputError(
            f"{table.source}: '{column.heading}' holds {len(known)} times: expected many."
        )
    low, high = EPOCH_SECONDS
    epoch = next((x for x in ("s", "ms", "us", "ns") if low < known[0] * SECONDS[x] < high), "")
    step = float(np.median(np.abs(np.diff(known[:1000].astype(float)))))
    if epoch and step * SECONDS[epoch] > 60:
        epoch = ""  # no motion is recorded that slowly
    counts = not (unit or epoch) and (known == np.round(known)).all()
    if counts and rate and not given and step != 1:  # the file's rate may tell the unit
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
    doubt = (
        f", with steps as long as {step:.3g} s (if they are not, set units=)"
        if not (unit or epoch) and step > 1
        else ""
    )
    unit = unit or epoch or "s"
    if unit not in SECONDS:
        raise InputError(
            f"{table.source}: the unit '{unit}' of '{column.heading}' is no time. Set it with "
            f"units={{{column.name}: s}}. {offer(unit, ['s', 'ms', 'us', 'ns', 'min', 'h'])}"
        )
    elapsed = (
        values.astype(np.int64) - int(known[0]) if values.dtype.kind in "iu" else values - known[0]
    ) * SECONDS[unit]
    if epoch and values.dtype.kind == "f":
        elapsed = elapsed.round(6)  # finer digits of such a stamp are rounding error
    return elapsed, f"'{column.heading}', in {unit}" + (" since 1970" if epoch else doubt)


def first_second(table: Table, column: Column, elapsed: np.ndarray) -> float:
    """The first time of a clock from its own zero, given what `seconds` made of it."""
    if column.cells.dtype.kind == "M" or _is_time_of_day(column):
        text = str(column.cells.dropna().iloc[0]).strip().replace(",", ".")
        if re.match(r"\d{4}-", text):
            return float(pd.to_datetime(text, format="ISO8601", utc=True).timestamp())
        parts = reversed(re.split("[ T]", text)[-1].split(":"))
        return sum(float(part) * 60**k for k, part in enumerate(parts))
    values = table.numbers(column)[np.isfinite(elapsed)].astype(float)
    per_count = np.ptp(elapsed[np.isfinite(elapsed)]) / (np.ptp(values) or 1)
    unit = min(SECONDS.values(), key=lambda x: abs(x / (per_count or 1) - 1))
    return float(
        values[0] * (unit if abs(unit - per_count) < 1e-3 * unit else per_count) + column.zero
    )


def _from_frames(table: Table, column: Column, rate: float | None) -> tuple[np.ndarray, str]:
    if rate is None:
        raise InputError(
            f"{table.source} counts frames in '{column.heading}', but has no times. "
            "Give the frames a second with rate=HZ."
        )
    return table.numbers(column) / rate, f"'{column.heading}', as frames at {rate:g} Hz"


def _from_clock(table: Table, column: Column) -> np.ndarray:
    """ISO dates, or a time of day under one date of any form, since 01/02 could be either."""
    text = column.cells.astype(str).str.strip().str.replace(",", ".").where(column.cells.notna())
    if text.dropna().str.match(r"\d{4}-").all():
        stamps = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
    else:
        parts = text.str.extract(r"^(?:(\S+)[ T])?((?:\d+:)?\d+:\d\d(?:\.\d+)?)$")
        clock = parts[1].where(parts[1].str.count(":") == 2, "0:" + parts[1])
        one_day = parts[0].fillna("") == parts[0].fillna("").iloc[0]
        stamps = pd.to_timedelta(clock.where(one_day), errors="coerce")
        midnights = (stamps.ffill().diff() < pd.Timedelta(hours=-23)) & (clock == parts[1])
        stamps += pd.to_timedelta(midnights.cumsum(), unit="D")
    if (unreadable := stamps.isna() & text.notna()).any():
        line = unreadable.idxmax()
        raise InputError(
            f"{table.source}, line {line}: '{column.heading}' holds {column.cells[line]!r}: "
            "expected a time such as 2026-01-31T09:15:00.02. Write the times in that form."
        )
    return (stamps - stamps.dropna().iloc[0]).dt.total_seconds().to_numpy()
