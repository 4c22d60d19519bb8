"""Dates, times of day and durations, as seconds."""

import re
import warnings

import numpy as np
import pandas as pd

from nonholo.errors import InputError
from nonholo.reading.numbers import CLOCK, DURATION
from nonholo.reading.table import Column, first_filled

DAY = 86400.0
# As in file names: 2026-01-31_09-15-00.02 or 20260131T091500_020.
RUN_TOGETHER = r"(\d{4})\D?(\d\d)\D?(\d\d)[T_ -](\d\d)[_.-]?(\d\d)[_.-]?(\d\d)(?=\D|$)"
FRACTION = r"(?<=\d:\d\d:\d\d)[:_-](?=(?:\d{3})+$)"  # two digits would be a video's frames


def holds_times(column: Column) -> bool:
    if column.cells.dtype.kind != "O":
        return column.cells.dtype.kind in "Mm"
    sample = first_filled(column.cells, 50).astype(str)
    return bool(len(sample) and _usual(sample).str.contains(rf"\d:\d\d|^{DURATION}$").all())


def _usual(text: pd.Series) -> pd.Series:
    """The times with colons and a decimal point, and with nothing around them."""
    text = text.astype(object).str.strip().str.strip("[]")
    text = text.str.replace(f"^{RUN_TOGETHER}", r"\1-\2-\3T\4:\5:\6", regex=True)
    return text.str.replace(rf"{FRACTION}|(?<=\d),(?=\d)", ".", regex=True)


def seconds_of(source: str, column: Column) -> tuple[np.ndarray, float]:
    """The seconds since the first time, and that first time since 1970 or since midnight."""
    times = column.cells
    if times.dtype.kind == "O":
        text = times.astype(str).where(times.notna())
        times = _parsed(text)
        if (unreadable := times.isna() & text.notna()).any():
            line = unreadable.idxmax()
            raise InputError(
                f"{source}, line {line}: '{column.heading}' holds {text[line]!r}: expected a time "
                "such as 2026-01-31T09:15:00.02. Write the times in that form."
            )
    if times.isna().all():
        raise InputError(f"{source}: '{column.heading}' is empty: expected times.")
    first = times[times.first_valid_index()]
    zero = first.total_seconds() if isinstance(first, pd.Timedelta) else first.timestamp()
    return (times - first).dt.total_seconds().to_numpy(), zero


def _parsed(text: pd.Series) -> pd.Series:
    sample = first_filled(text, 50)
    if _usual(sample).tolist() != sample.tolist():
        text = _usual(text)
    first = first_filled(text, 1).iloc[0]
    if re.fullmatch(DURATION, first):
        parts = text.str.extract(r"(\S+) (\w+)")
        units = parts[1].map({"sec": 1.0, "min": 60.0, "hr": 3600.0})
        amounts = pd.to_numeric(parts[0], errors="coerce")
        return pd.to_timedelta(amounts * units, unit="s")
    if re.match(r"-?\d+ days? ", first):
        return pd.to_timedelta(text, errors="coerce")
    stamps = pd.to_datetime(text.iloc[:50], format="ISO8601", utc=True, errors="coerce")
    if stamps.count() == text.iloc[:50].count() > 0:
        return pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
    date, clock, half, zone = text.astype(object).str.extract(rf"^\s*{CLOCK}\s*$").to_numpy().T
    clock, half = pd.Series(clock, text.index, object), pd.Series(half, text.index, object)
    # With one colon, a time is hours and minutes after a date, and otherwise minutes and seconds.
    completed = (clock + ":0").where(pd.notna(date), "0:" + clock)
    padded = clock.where(clock.str.count(":") == 2, completed)
    times = pd.to_timedelta(padded, errors="coerce")
    hours = pd.Timedelta(hours=12)
    times = times.where(half.isna(), times % hours + hours * half.isin(["PM", "pm"]).astype(int))
    times += pd.to_timedelta(_days(date) * DAY - _offsets(zone), unit="s")
    midnights = (times.ffill().diff() < pd.Timedelta(hours=-23)) & pd.isna(date)
    return times + pd.to_timedelta(midnights.cumsum(), unit="D")


def _days(dates: np.ndarray) -> np.ndarray:
    """The days since 1970. 01/02/03 is read in the order that keeps the dates close together."""
    places, distinct = pd.factorize(dates)

    def day(date: str, order: str) -> float:
        if counted := re.fullmatch(r"(-?\d+) days?", date):
            return float(counted[1])
        year_first = bool(re.match(r"\d{4}", date))
        with warnings.catch_warnings(action="ignore"):  # where only one reading is a date
            first = {"dayfirst": order == "day" and not year_first, "yearfirst": order == "year"}
            stamp = pd.to_datetime(date, **first, errors="coerce")
        if pd.isna(stamp):  # under one date, even a month in another language does no harm
            return np.nan if len(distinct) > 1 else 0.0
        return float(stamp.timestamp() / DAY)

    if len(distinct) > 1000:  # no motion is recorded for years
        return np.full(len(dates), np.nan)
    readings = [np.array([day(x, order) for x in distinct]) for order in ("day", "month", "year")]
    days = min(readings, key=lambda x: np.nansum(np.abs(np.diff(x))))
    return np.r_[days, np.nan if len(days) else 0.0][places]


def _offsets(zones: np.ndarray) -> np.ndarray:
    """The seconds by which each time zone is ahead of UTC."""
    places, distinct = pd.factorize(zones)
    found = [re.search(r"([+-])(\d\d):?(\d*)", zone) for zone in distinct]
    seconds = [int(f"{x[1]}60") * (60 * int(x[2]) + int(x[3] or 0)) if x else 0 for x in found]
    return np.r_[seconds, 0.0][places]
