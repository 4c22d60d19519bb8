"""What a column's unit and name say that it is. Every name that the reader knows is here."""

import re
from typing import NamedTuple

from nonholo.data.recording import Role
from nonholo.reading.table import Column, Table, folded, words
from nonholo.reading.units import LENGTHS, OF_INPUTS, OF_RATES, RADIANS, SECONDS, leading_unit


class Verdict(NamedTuple):
    """The `reason` continues "This column …"."""

    role: Role
    reason: str
    rate_of: Column | None = None


POSITION = Verdict(Role.COORDINATE, "is a position")
RATE = Verdict(Role.RATE, "is a velocity or an acceleration")
COMMAND = Verdict(Role.COMMAND, "is a command or a force")
QUALITY = Verdict(Role.QUALITY, "describes the tracking or the device")
CLOCK = Verdict(Role.IGNORED, "is another clock")
COUNTER = Verdict(Role.IGNORED, "counts or labels the rows")

# The last word of a name that stands here decides, so "pose/covariance" is no position.
STRONG_WORDS = {
    POSITION: "pos position pose translation angle",
    RATE: "vel velocity velocities speed spd rate linear angular omega rpm acc accel acceleration "
    "accelerometer gyr gyro gyroscope mps kph kmh",
    QUALITY: "likelihood confidence conf score quality error err residual rmse covariance cov std "
    "rms fps var variance probability prob battery temperature rssi mag magnetometer magnetic",
    COMMAND: "cmd command throttle torque force effort pwm setpoint",
}
# These decide only where the name has no axis, angle or length, as "current_x" and "frame_y" do.
WEAK_WORDS = {
    CLOCK: "time timestamp stamp sec secs nsec nsecs nanosec clock date datenum epoch utc elapsed "
    "uptime runtime nanos micros millis milliseconds microseconds nanoseconds",
    COUNTER: "frame frames index idx seq sequence id no nr row sample unnamed loop",
    RATE: "ω imu",
    QUALITY: "status valid visible tracked flag temp hdop vbat soc latency dt",
    COMMAND: "voltage volts current tau brake steer steering",
}
STRONG = {word: verdict for verdict, text in STRONG_WORDS.items() for word in text.split()}
WEAK = {word: verdict for verdict, text in WEAK_WORDS.items() for word in text.split()}

TIME_NAMES = ["t", "time", "timestamp", "time stamp", "time_stamp", "stamp", "__time", "times"]
TIME_NAMES += ["datetime", "elapsed", "elapsed time", "seconds", "zeit", "temps", "date"]
FRAME_NAMES = ["frame", "frames", "frame number", "frame_number", "frame#", "sample", "index"]
FRAME_NAMES += ["frame_idx", "frame_index", "frame_no", "frame_nr", "frame_num"]
RUN_NAMES = ["run", "run_id", "trial"]
RUN_WORDS = (  # with a number, they label a run in a heading
    "run|trial|take|test|data ?set|series?|série|measurement|experiment|lauf|durchlauf|durchgang|"
    "versuch|messung|messreihe|datensatz|essai|exécution|mesure|ensayo|prueba|prova|meting"
)
BODY_WORDS = {"id", "body", "name", "particle", "track", "object"}
CERTAINTY_WORDS = {"likelihood", "confidence", "conf", "score", "valid", "visible", "tracked"}
REFERENCE_WORDS = {"ref", "reference", "des", "desired", "target", "goal"}
EULER_ANGLES = ["yaw", "pitch", "roll"]
ANGLE_WORDS = {*EULER_ANGLES, "heading", "angle", "bearing", "theta"}
AXIS_WORDS = {"x", "y", "z", "tx", "ty", "tz", "q", "θ", "phi", "φ", "psi", "ψ", "east", "north"}
AXIS_WORDS |= {"qx", "qy", "qz", "qw"}
POSITION_WORDS = {*AXIS_WORDS, *ANGLE_WORDS, *STRONG_WORDS[POSITION].split()}
# The heading of each quantity of a coordinate, and other ways to write its derivatives.
HEADINGS = {"q": "{}", "qdot": "{}_dot", "qddot": "{}_ddot", "p": "p_{}", "pdot": "p_{}_dot"}
DERIVATIVES = [*list(HEADINGS.values())[1:], "{}'", "{}''", "{}\u0307", "{}\u0308", "d{}/dt"]
SHORT_RATE = (  # among a name's words, joined by "_": both "v_{x}" and "vX" are "v_x"
    r"(.*_)?([vawg]|acc|accel|gyro)([xyz]|theta|th|yaw)(_\d+)?|(.*_)?v(_\d+)?_[xyz](_.*)?|"
    r"[aw]_[xyz](_\d+)?|(θ|theta)_v|[xyz]d+|.+dot(_\d+)?|a|v[lr]?|[va]_(lat|long?)|"
    r"v_(\d+|[lr]|left|right|lin|ang|fwd|forward)"
)


def meaning_of(table: Table, column: Column) -> Verdict | None:
    """What the unit or the name says, unless that is a position or nothing."""
    if verdict := meaning_of_unit(column):
        return verdict
    if column.answers_to(*TIME_NAMES):
        return CLOCK
    name = words(column.stem)
    if strong := [STRONG[word] for word in name if word in STRONG]:
        if COMMAND in strong:
            return COMMAND
        is_placed = strong[-1] == POSITION or (strong[-1] == RATE and has_position_unit(column))
        return None if is_placed else strong[-1]
    if _is_short_rate(table, column):
        return RATE
    if is_position(column):
        return QUALITY if name[:1] == ["sigma"] and len(name) > 1 else None
    is_whole = not (table.sample(column) % 1 > 0).any()
    if not name:
        return COUNTER if is_whole or not column.name else None
    weak = [WEAK[word] for word in words(column.heading) if word in WEAK]
    if folded(column.stem).endswith(("stamp", "time")):  # as in "walltime"
        weak.append(CLOCK)
    return next((verdict for verdict in weak if is_whole or verdict != COUNTER), None)


def meaning_of_unit(column: Column) -> Verdict | None:
    unit = leading_unit(column.unit)
    if re.fullmatch(OF_RATES, column.unit.lower()):
        return Verdict(Role.RATE, f"{RATE.reason}, in {column.unit}")
    if unit in OF_INPUTS and column.unit != "nm":
        return Verdict(Role.COMMAND, f"{COMMAND.reason}, in {column.unit}")
    return CLOCK if unit in SECONDS and not is_position(column) else None


def has_position_unit(column: Column) -> bool:
    return leading_unit(column.unit) in {*LENGTHS, *RADIANS}


def is_position(column: Column) -> bool:
    """Whether the column has a length or an angle for its unit, or an axis in its name."""
    return has_position_unit(column) or bool(POSITION_WORDS & {*words(column.stem)})


def likely_positions(table: Table) -> list[Column]:
    """The columns that show the motion, for the choices that precede those of the roles."""
    columns = [x for x in table.in_use[:60] if table.is_numeric(x) and not meaning_of(table, x)]
    return [column for column in columns if is_position(column)] or columns


def _is_short_rate(table: Table, column: Column) -> bool:
    """Whether the name is such as vx beside x. But ax beside bx, and v beside u, are points."""
    name = _joined_words(column)
    if not re.fullmatch(SHORT_RATE, name):
        return False
    if has_position_unit(column):
        return name.startswith(("θ_", "theta_"))  # Tracker's direction of the velocity
    names = {_joined_words(other): other for other in table.columns}
    partners = {re.sub(r"a(?=_?[xyz]|$)", "b", name), re.sub(r"v(?![^_])", "u", name)} - {name}
    if partners & names.keys() or (name == "a" and "v" not in names):
        return False
    plain = (other for text, other in names.items() if not re.fullmatch(SHORT_RATE, text))
    return "dot" in name or any(map(is_position, plain))


def _joined_words(column: Column) -> str:
    return "_".join(words(column.stem))
