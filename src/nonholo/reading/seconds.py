"""One column of times, as seconds."""

from dataclasses import dataclass

import numpy as np

from nonholo.errors import InputError, offer
from nonholo.reading.dates import holds_times, seconds_of
from nonholo.reading.table import Column, Table, folded
from nonholo.reading.units import SECONDS

USUAL_UNITS = ["s", "ms", "us", "ns", "min", "h", "days"]
EPOCH_SECONDS = (9.4e8, 4.2e9)  # from 2000 to 2100; a smaller stamp may count from a device's boot
# A spreadsheet's time of day, days since 1970 or Excel's, MATLAB's, and Julian dates: each one's
# range, and the step below which they would be too fine to be seconds.
DAY_NUMBERS = [(1e-3, 1, 2e-6), (1.8e4, 8e4, 6e-5), (7e5, 7.7e5, 6e-5), (2.4e6, 2.5e6, 6e-5)]


@dataclass
class Clock:
    """`seconds` count from `zero`, which is a time on the file's own clock."""

    seconds: np.ndarray
    zero: float
    description: str
    column: Column | None = None
    doubt: str = ""  # a warning, for the case that this clock is the one to be used
    latency_doubt: str = ""  # another, for the case that it is matched with inputs
    arrivals: np.ndarray | None = None  # when the recorder got each row, if that is another column
    lead: np.ndarray | None = None  # of the recorder's clock at each row, if it is another clock

    @property
    def times(self) -> np.ndarray:
        return self.seconds + self.zero


def clock_of(table: Table, column: Column, rate: float | None, step: float | None = None) -> Clock:
    """`rate` is the user's, for frames. A `step` in seconds that is known may tell the unit."""
    if holds_times(column):
        description = f"'{column.heading}', as times of day"
        return Clock(*seconds_of(table.source, column), description, column)
    values = table.numbers(column)
    known = values if (seen := np.isfinite(values)).all() else values[seen]
    if len(known) < 2:
        raise InputError(f"{table.source}: '{column.heading}' has no two times: expected many.")
    changes = np.abs(np.diff(known[:1000].astype(float)))
    change = float(np.median(changes[changes > 0])) if changes.any() else 0.0
    epoch = _unit_since_1970(float(np.median(known[:1000])), change)
    unit = column.unit.lower() or (folded(column.name) if folded(column.name) in SECONDS else "")
    if not unit and _skips_to_the_minute(known[:20_000], change):
        raise InputError(
            f"{table.source}: '{column.heading}' holds {known[0]:.2f} and so on, which look like "
            "digits hhmmss. Write them with colons, or say that they are seconds with units=."
        )
    is_in_days = any(low < known[0] < high and 0 < change < top for low, high, top in DAY_NUMBERS)
    if unit == "d" or (is_in_days and not unit):
        unit = "days"
    if table.rate and not (step or rate) and change > 1:
        step = 1 / table.rate
    fitting = [x for x in USUAL_UNITS[:4] if step and 0.7 < change * SECONDS[x] / step < 1.4]
    unit = unit or epoch or "".join(fitting)
    counts = not unit and not (changes % 1).any() and (known == np.round(known)).all()
    if counts and not (rate or (table.rate and change == 1)):
        raise InputError(
            f"{table.source}, line {column.cells.index[0]}: '{column.heading}' counts "
            f"{known[0]:g}, {known[1]:g}, … which may be seconds, milliseconds or frames. "
            f"Say which with units={{{column.name}: ms}} or s, or give the frames' rate=HZ."
        )
    if counts or unit in ("frame", "frames"):
        return clock_of_frames(table, column, rate or table.rate)
    if unit and unit not in SECONDS:
        raise InputError(
            f"{table.source}: the unit '{unit}' of '{column.heading}' is no time. Set it with "
            f"units={{{column.name}: s}}. {offer(unit, USUAL_UNITS)}"
        )
    factor = SECONDS[unit or "s"]
    seconds = (values - known[0]) * factor  # integers are subtracted first, and lose no digit
    if values.dtype.kind == "f" and (epoch or unit == "days"):
        seconds = seconds.round(6)  # finer digits of such a stamp are rounding error
    description = f"'{column.heading}', in {unit or 's'}{' since 1970' if epoch else ''}"
    clock = Clock(seconds, float(known[0]) * factor, description, column)
    if not unit and not 1e-4 < change <= 1:
        clock.doubt = (
            f"'{column.heading}' is read as seconds, in steps of {change:.3g}. If not, say so, as "
            f"in units={{{column.name}: {'ms' if change > 1 else 'days'}}}"
        )
    return clock


def clock_of_frames(table: Table, column: Column, rate: float | None) -> Clock:
    if rate is None:
        raise InputError(
            f"{table.source} counts frames in '{column.heading}', but has no times. "
            "Give the frames a second with rate=HZ."
        )
    description = f"'{column.heading or 'the index'}', as frames at {rate:g} Hz"
    return Clock(table.numbers(column) / rate, 0.0, description, column)


def _unit_since_1970(usual: float, change: float) -> str:
    for unit in USUAL_UNITS[:4]:
        if EPOCH_SECONDS[0] < usual * SECONDS[unit] < EPOCH_SECONDS[1]:
            slowest = 1 if unit == "s" and change % 1 == 0 else 60  # seconds between two rows
            return unit if change * SECONDS[unit] <= slowest else ""
    return ""


def _skips_to_the_minute(times: np.ndarray, change: float) -> bool:
    """Whether 59.99 is followed by 100.00, and nothing lies between."""
    seconds = times % 100
    skips = seconds.max() < 60 and (np.diff(seconds) < -60 + 3 * change).any()
    return bool(skips and change < 2 and times[0] > 100)
