"""Which columns are no positions. As coordinates, they would give false constraints.

A unit or a name may say so. Failing that, a column may follow from the clock or from another.
"""

import re
from collections.abc import Iterator

import numpy as np

from nonholo.reading.clock import TIME_NAMES
from nonholo.reading.orientation import ANGLE_NAMES
from nonholo.reading.table import Column, Table, folded, words
from nonholo.reading.tools.deeplabcut import LIKELY
from nonholo.reading.units import LENGTHS, OF_INPUTS, OF_RATES, RADIANS, SECONDS, leading_unit

POSITION = ""
COUNTER, CLOCK, RATE = (
    "counts or labels the rows",
    "is another clock",
    "is a velocity or an acceleration",
)
QUALITY, COMMAND = "describes the tracking or the device", "is a command or a force"
DOUBT = "warning: '{}' is left out, as it {}. If it is a position, name it in coordinates=[…]"
NO_NUMBERS = "holds no plain numbers"
# The last word of a name that stands here decides, so "pose/covariance" is no position.
WORDS = {
    POSITION: "pos position pose translation angle",
    RATE: "vel velocity velocities speed spd rate linear angular omega rpm acc accel acceleration "
    "accelerometer gyr gyro gyroscope mps kph kmh",
    QUALITY: "likelihood confidence conf score quality error err residual rmse covariance cov std "
    "rms fps var variance probability prob battery temperature rssi mag magnetometer magnetic",
    COMMAND: "cmd command throttle torque force effort pwm setpoint",
}
# These decide only where the name has no axis, angle or length, as "current_x" and "frame_y" do.
WEAK_WORDS = {
    CLOCK: "time timestamp stamp sec secs nsec nsecs nanosec clock date epoch utc elapsed "
    "latency dt uptime runtime nanos micros millis",
    COUNTER: "frame frames index idx seq sequence id no nr row sample unnamed loop",
    RATE: "ω imu",
    QUALITY: "status valid visible tracked flag temp hdop vbat soc",
    COMMAND: "voltage volts current",
}
MEANINGS, WEAK_MEANINGS = (
    {x: why for why, own in each.items() for x in own.split()} for each in (WORDS, WEAK_WORDS)
)
AXES = {"x", "y", "z", "tx", "ty", "tz", "q", "theta", "θ", "phi", "φ", "psi", "ψ", *ANGLE_NAMES}
SHORT_RATE = r"(.*[\W_])?([vawg]|acc|accel|gyro)([xyz]|theta|th|yaw)|[xyz]d+|.+dot|v[lr]?"
SHORT_RATE += r"|[vaw]_[xyz]|v_([lr]|left|right|lin|ang|fwd|forward)|[va]_(lat|long?)"
CERTAINTY = {"likelihood", "confidence", "conf", "score", "valid", "visible", "tracked"}
SPARSE = 0.5  # of the rows that the fullest column has
FEWEST = 0.1  # the same, for a topic that has rows of its own
LAG = 5  # rows, over which a change stands out of the noise


def leave_out_bookkeeping(
    table: Table, candidates: list[Column], angles: list[Column], t: np.ndarray | None
) -> None:
    """Sets `left_out` of those candidates that are no positions. A declared angle always is one."""
    for column in (x for x in candidates if x not in angles):
        column.left_out = (
            _by_name(table, column) if table.is_numeric(column) else _no_numbers(column)
        )
        stated = leading_unit(column.unit) in {*LENGTHS, *RADIANS} and not by_unit(column)
        if (column.left_out and stated) or (column.left_out == NO_NUMBERS and _is_position(column)):
            table.notes.append(DOUBT.format(column.name, column.left_out))
    kept = [x for x in candidates if not x.left_out]
    plain = {folded(y): x for x in kept if x.stem == x.name for y in (x.name, *x.aliases)}
    for column in (x for x in kept if x not in angles):
        column.left_out = _by_twin(table, column, plain)
    _leave_out_sparse([x for x in kept if not x.left_out], angles)
    kept = [x for x in candidates if not x.left_out]
    for column in (x for x in kept if x not in angles and not _is_position(x)):
        others = [x for x in kept if x is not column and not x.left_out]
        column.left_out = _by_values(table, column, others, t) if others else ""
        if column.left_out:
            table.notes.append(DOUBT.format(column.name, column.left_out))


def doubt_unknown(columns: list[Column], angles: list[Column]) -> list[str]:
    """Beside columns that say they are positions, one that says nothing may well be none."""
    unknown = [f"'{x.name}'" for x in columns if x not in angles and not _is_position(x)]
    warning = f"warning: also read as positions: {', '.join(unknown[:8])}. If that is wrong, name "
    return [warning + "the coordinates=[…]"] * (0 < len(unknown) <= len(columns) - 3)


def poor_rows(
    table: Table, taken: list[Column], least: float | None
) -> Iterator[tuple[Column, np.ndarray]]:
    """By each column that says, from 0 to 1, how sure the tracker was."""
    for column in table.columns:
        if CERTAINTY & {*words(column.stem)} and column not in taken and table.is_numeric(column):
            yield column, table.style.parse(column.cells)[0] < (LIKELY if least is None else least)


def _by_twin(table: Table, column: Column, plain: dict[str, Column]) -> str:
    """As heading_deg is beside heading, and dx beside x."""
    stem = folded(column.stem)
    if (other := plain.get(stem, column)) is not column:
        both = np.array([table.sample(column), table.sample(other)])
        alike = _ratio(*np.diff(both[:, np.isfinite(both).all(0)])) > 0
        return f"repeats '{other.name}'" * alike
    if (other := plain.get(re.sub("^d(elta)?_?", "", stem), column)) is not column:
        steps, own = np.diff(table.sample(other)), table.sample(column)
        alike = any(abs(_ratio(x, steps) - 1) < 0.1 for x in (own[1:], own[:-1]))
        return f"is the step of '{other.name}'" * alike
    return ""


def _ratio(one: np.ndarray, other: np.ndarray) -> float:
    """Zero unless it is steady."""
    seen = np.isfinite(one + other) & (other != 0)
    usual = np.quantile(one[seen] / other[seen], [0.25, 0.75]) if seen.any() else [0, 0]
    return float(usual[0]) if usual[1] < 1.2 * usual[0] else 0.0


def by_unit(column: Column) -> str:
    unit = leading_unit(column.unit)
    if re.fullmatch(OF_RATES, column.unit.lower()):
        return f"{RATE}, in {column.unit}"
    if unit in OF_INPUTS and column.unit != "nm":
        return f"{COMMAND}, in {column.unit}"
    return CLOCK if unit in SECONDS and not _is_position(column) else POSITION


def _by_name(table: Table, column: Column) -> str:
    unit, own = leading_unit(column.unit), words(column.stem)
    if by_unit(column) or any(map(column.answers_to, TIME_NAMES)):
        return by_unit(column) or CLOCK
    said = [MEANINGS[word] for word in own if word in MEANINGS]
    if said:
        stated = said[-1] == RATE and unit in {*LENGTHS, *RADIANS}
        return COMMAND if COMMAND in said else POSITION if stated else said[-1]
    if _is_short_rate(table, column):
        return RATE
    if own[:1] == ["sigma"] and _is_position(column) and len(own) > 1:
        return QUALITY
    whole = not (table.sample(column) % 1 > 0).any()
    if not own:
        return COUNTER if whole or not column.name else POSITION
    weak = [WEAK_MEANINGS[word] for word in words(column.heading) if word in WEAK_MEANINGS]
    return next((x for x in weak if (whole or x != COUNTER) and not _is_position(column)), POSITION)


def _no_numbers(column: Column) -> str:
    return NO_NUMBERS if column.cells.notna().any() else "is empty"


def _is_position(column: Column) -> bool:
    stated = leading_unit(column.unit) in {*LENGTHS, *RADIANS}
    return stated or bool({*words(column.stem)} & {*AXES, *WORDS[POSITION].split()})


def _is_short_rate(table: Table, column: Column) -> bool:
    """As vx is beside x. But ax beside bx, and v beside u, are points."""
    names = {folded(x.stem) for x in table.columns}
    name = folded(column.stem)
    if not re.fullmatch(SHORT_RATE, name) or leading_unit(column.unit) in {*LENGTHS, *RADIANS}:
        return False
    paired = re.sub(r"a(?=_?[xyz]$)", "b", re.sub("^v$", "u", name)) in names - {name}
    plain = (x for x in table.columns if not re.fullmatch(SHORT_RATE, folded(x.stem)))
    return not paired and (name.endswith("dot") or sum(map(_is_position, plain)) > (name == "v"))


def _leave_out_sparse(columns: list[Column], angles: list[Column]) -> None:
    """Rows need every coordinate, so one with few values would cost the others theirs."""
    filled = {column: column.cells.notna().to_numpy() for column in columns}
    counts = {column: int(rows.sum()) for column, rows in filled.items()}
    if len(set(counts.values())) < 2 and all(rows.all() for rows in filled.values()):
        return
    fullest = max(columns, key=lambda x: (_is_position(x) or x in angles, counts[x]))
    for column in (x for x in columns if x not in angles):
        shared, most = (filled[column] & filled[fullest]).sum(), counts[fullest]
        own_topic = 2 * shared < counts[column] and _is_position(column)
        if counts[column] < FEWEST * most if own_topic else shared < SPARSE * most:
            column.left_out = (
                f"has a value in only {shared:,} of the {most:,} rows of '{fullest.name}'"
            )


def _by_values(table: Table, column: Column, others: list[Column], t: np.ndarray | None) -> str:
    values = table.sample(column)
    seen = np.isfinite(values) if t is None else np.isfinite(values + t[: len(values)])
    values, steps = values[seen], np.diff(values[seen])
    if len(values) < 4 * LAG:
        return ""
    if not (values % 1).any() and steps[0] and (steps == np.median(steps)).mean() > 0.98:
        return COUNTER
    if not (values % 1).any() and (steps == 0).mean() > 0.98 and 1 < column.cells.nunique() < 10:
        return "is a flag or a mode"
    if t is None or np.ptp(t := t[: len(seen)][seen]) == 0:
        return ""
    for per_second in (1, 1e3, 1e6, 1e9):  # a clock differs from ours by jitter, or by a slow drift
        lead = values / per_second - t
        jitter = np.median(np.abs(np.diff(lead))) + 1e-4 * np.ptp(t)
        if np.median(np.abs(lead - np.median(lead))) < min(2 * jitter, 0.01 * np.ptp(t)):
            return CLOCK
    for other in others[:40]:
        own = table.sample(other)[seen]
        # On a circle at about 1 rad/s, each of two coordinates is the other's rate.
        circling = any(_is_rate(k * (np.nanmean(own) - own), values, t) for k in (0.8, 1, 1.25))
        if _is_rate(values, own, t) and (_is_position(other) or not circling):
            return f"is the rate of '{other.name}'"
    return ""


def _is_rate(rates: np.ndarray, values: np.ndarray, t: np.ndarray) -> bool:
    integral = np.r_[0, np.nancumsum(np.diff(t) * (rates[1:] + rates[:-1]) / 2)]
    gained = integral[LAG:] - integral[:-LAG]
    misses = np.abs(values[LAG:] - values[:-LAG] - gained)
    return bool(
        np.isfinite(misses).any() and np.nanmedian(misses) < 0.2 * np.median(np.abs(gained))
    )
