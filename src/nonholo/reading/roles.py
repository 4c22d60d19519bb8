"""The role of each column, from one list of rules. A false coordinate gives false constraints.

The first rule that has a verdict on a column decides. What no rule claims is a coordinate.
"""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nonholo.data.recording import Role
from nonholo.errors import InputError
from nonholo.reading import names
from nonholo.reading.names import Verdict, has_position_unit, is_position
from nonholo.reading.rates import Rates
from nonholo.reading.seconds import Clock
from nonholo.reading.table import Column, Table, folded, listed, words
from nonholo.settings import ReadSettings

SAMPLE_ROWS = 20_000
MOST_COMPARED = 100  # columns, among which rates are looked for
SPARSE = 0.5  # of the rows that the fullest column has
FEWEST = 0.1  # the same, for a topic that has rows of its own
NO_NUMBERS = Verdict(Role.IGNORED, "holds no plain numbers")


@dataclass
class Evidence:
    """What the rules may look at. `rows` are a sample in order of time, and `t` their times."""

    table: Table
    settings: ReadSettings
    rows: np.ndarray
    t: np.ndarray  # NaN where the table has no time
    verdicts: dict[Column, Verdict]

    def values(self, column: Column) -> np.ndarray:
        return self.table.sample(column, self.rows)

    def may_be(self, column: Column, *roles: Role) -> bool:
        return self.verdicts.get(column, names.POSITION).role in roles

    @property
    def candidates(self) -> list[Column]:
        """The columns that are coordinates so far."""
        return [column for column in self.table.columns if self.may_be(column, Role.COORDINATE)]

    @cached_property
    def derivatives(self) -> dict[str, Column]:
        """Each name that a column's rate or momentum could have, such as x_dot."""
        return {
            folded(form.format(x.stem)): x for x in self.candidates for form in names.DERIVATIVES
        }

    @cached_property
    def compared(self) -> list[Column]:
        moving = [x for x in self.table.columns if self.may_be(x, Role.COORDINATE, Role.RATE)]
        return moving[:MOST_COMPARED] if np.isfinite(self.t).sum() > 20 else []

    @cached_property
    def rates(self) -> Rates:
        return Rates(self.t, np.transpose([self.values(column) for column in self.compared]))

    def fitting(self, column: Column) -> list[tuple[Column, float]]:
        """The columns of which this one may be the rate, each with its gain."""
        if column not in self.compared:
            return []
        gains = self.rates.gains(self.compared.index(column))
        return [pair for pair in zip(self.compared, gains, strict=True) if np.isfinite(pair[1])]


def _by_layout(column: Column, evidence: Evidence) -> Verdict | None:
    if column.left_out:
        return Verdict(Role.IGNORED, column.left_out)
    if not evidence.table.is_numeric(column):
        return NO_NUMBERS if column.cells.count() else Verdict(Role.IGNORED, "is empty")
    return None


def _by_name(column: Column, evidence: Evidence) -> Verdict | None:
    other = evidence.derivatives.get(folded(re.sub(r"[{}$\\]", "", column.stem)))
    if other and evidence.may_be(other, Role.COORDINATE):
        return Verdict(Role.RATE, f"is a rate or a momentum of '{other.name}'", other)
    return names.meaning_of(evidence.table, column)


def _unless_asked_for(column: Column, evidence: Evidence) -> Verdict | None:
    named = evidence.settings.names_coordinates
    return Verdict(Role.IGNORED, "was not asked for") if named else None


def _as_a_twin(column: Column, evidence: Evidence) -> Verdict | None:
    """Finds x_ref beside x, and heading_deg beside heading if their steps keep one ratio."""
    *name, last = words(column.name) or [""]
    is_suffixed = last in names.REFERENCE_WORDS or column.stem != column.name
    for other in evidence.candidates if is_suffixed else []:
        if last in names.REFERENCE_WORDS and name == words(other.name):
            return Verdict(Role.COMMAND, f"is the reference for '{other.name}'")
        if column.stem != column.name and folded(other.name) == folded(column.stem):
            steps, others = (np.diff(evidence.values(x)) for x in (column, other))
            moves = np.isfinite(steps + others) & (others != 0)
            ratios = steps[moves] / others[moves]
            if moves.any() and np.quantile(ratios, 0.75) < 1.2 * np.quantile(ratios, 0.25):
                return Verdict(Role.IGNORED, f"repeats '{other.name}'")
    return None


def _as_sparse(column: Column, evidence: Evidence) -> Verdict | None:
    """A row needs every coordinate, so one with few values would cost the others theirs."""
    if not column.cells.hasnans:
        return None
    fullest = max(evidence.candidates[:60], key=lambda x: (is_position(x), x.cells.count()))
    count, most = column.cells.count(), fullest.cells.count()
    shared = (column.cells.notna() & fullest.cells.notna()).sum()
    has_rows_of_its_own = 2 * shared < count and is_position(column)
    if count >= FEWEST * most if has_rows_of_its_own else shared >= SPARSE * most:
        return None
    reason = f"has a value in only {shared:,} of the {most:,} rows of '{fullest.name}'"
    return Verdict(Role.IGNORED, reason)


def _as_bookkeeping(column: Column, evidence: Evidence) -> Verdict | None:
    """Finds counters, flags and clocks whose names say nothing."""
    if is_position(column) or len(evidence.candidates) < 2:
        return None
    seen = np.isfinite(values := evidence.values(column))
    values, steps = values[seen], np.diff(values[seen])
    if len(values) < 20:
        return None
    if not (values % 1).any():
        if steps[0] and (steps == np.median(steps)).mean() > 0.98:
            return names.COUNTER
        if (steps == 0).mean() > 0.98 and 1 < column.cells.nunique() < 10:
            return Verdict(Role.IGNORED, "is a flag or a mode")
    span = np.ptp(evidence.t)
    for per_second in (1, 1e3, 1e6, 1e9):  # a clock differs from ours by jitter, or by a slow drift
        lead = values / per_second - evidence.t[seen]
        jitter = np.median(np.abs(np.diff(lead))) + 1e-4 * span
        if np.median(np.abs(lead - np.median(lead))) < min(2 * jitter, 0.01 * span):
            return names.CLOCK
    return None


def _as_a_rate(column: Column, evidence: Evidence) -> Verdict | None:
    """A name with an axis is only compared with names of that axis, as x2 is with x1."""
    name = set(words(column.stem))
    axes = name & names.POSITION_WORDS
    rivals = [x for x in evidence.compared if x is not column and axes <= {*words(x.stem)}]
    if has_position_unit(column) or not rivals:
        return None
    doubts = []
    for other, gain in evidence.fitting(column):
        if other not in rivals or evidence.verdicts.get(other, names.RATE).rate_of is column:
            continue
        says_less = not axes or name > {*words(other.stem)}
        trusted = says_less and (other in evidence.verdicts or is_position(other))
        places = evidence.compared.index(column), evidence.compared.index(other)
        is_rate = evidence.rates.is_rate(*places, gain, trusted)
        if is_rate and (says_less or abs(gain - 1) < 0.1):
            return Verdict(Role.RATE, f"is the rate of '{other.name}'", other)
        if is_rate is None and says_less and evidence.may_be(other, Role.COORDINATE):
            doubts.append(other)
    if doubts:
        raise InputError(
            f"{evidence.table.source}: '{column.name}' moves as the rate of '{doubts[0].name}' "
            f"would, but may be a position. Say roles={{{column.name}: rate}} or "
            f"roles={{{column.name}: coordinate}}, or name it in inputs=[…]."
        )
    return None


BY_VALUES = [_as_bookkeeping, _as_a_rate]  # the user is told of what only these leave out
RULES = [_by_layout, _by_name, _unless_asked_for, _as_a_twin, _as_sparse, *BY_VALUES]


def assign_roles(
    table: Table,
    settings: ReadSettings,
    clock: Clock | None,
    run: Column | None,
    runs: list[np.ndarray],
) -> dict[Column, Verdict]:
    """`run` is the column of labels, and `runs` has the rows of each run, in order of time."""
    rows = np.concatenate([rows[:SAMPLE_ROWS] for rows in runs])[:SAMPLE_ROWS]
    t = clock.seconds[rows] if clock else np.full(len(rows), np.nan)
    verdicts = _stated(table, settings, clock.column if clock else None, run)
    evidence = Evidence(table, settings, rows, t, verdicts)
    for rule in RULES:
        for column in table.columns:
            if column not in verdicts and (verdict := rule(column, evidence)):
                verdicts[column] = verdict
                if not settings.names_coordinates:
                    _warn_if_surprising(table, column, verdict, rule in BY_VALUES)
    unknown = [f"'{x.name}'" for x in table.columns if x not in verdicts and not is_position(x)]
    if 0 < len(unknown) <= len(evidence.candidates) - 3:  # beside a pose, they may well be none
        table.warn(f"also read as positions: {listed(unknown, 8)}. If not, give coordinates=[…]")
    for column, verdict in verdicts.items():
        if verdict.role is Role.RATE and not verdict.rate_of:
            owners = (other for other, gain in evidence.fitting(column) if gain > 0)
            verdicts[column] = verdict._replace(rate_of=next(owners, None))
    return {column: verdicts.get(column, names.POSITION) for column in table.columns}


def _stated(
    table: Table, settings: ReadSettings, time: Column | None, run: Column | None
) -> dict[Column, Verdict]:
    """The roles that are settled before any rule: the user's, the time's and the runs'."""
    named = [(name, Role.COORDINATE) for name in settings.coordinates or settings.angles]
    named += [(name, Role.INPUT) for name in settings.inputs]
    named += [(name, Role.SENSOR) for name in settings.sensor_names]
    roles = [(table.require(name), role) for name, role in named]
    roles += [(column, role) for column, role in ((time, Role.TIME), (run, Role.RUN)) if column]
    if len(dict(roles)) < len(roles):
        raise InputError(
            f"{table.source}: a column is named twice among the coordinates, inputs, sensors, time "
            "and run. Give each one role."
        )
    roles[:0] = [(table.require(name), Role(role)) for name, role in (settings.roles or {}).items()]
    return {column: Verdict(role, f"has the role '{role}'") for column, role in roles}


def _warn_if_surprising(table: Table, column: Column, verdict: Verdict, is_by_values: bool) -> None:
    name, reason = column.name, verdict.reason
    has_unit = has_position_unit(column) and not names.meaning_of_unit(column)
    is_unreadable = is_position(column) and verdict == NO_NUMBERS
    if verdict.role is Role.COMMAND:
        table.warn(f"'{name}' {reason}. If it drives the system, say inputs=[{name}]")
    elif is_by_values or is_unreadable or (has_unit and not column.left_out):
        table.warn(f"'{name}' {reason}. If it is a position, say roles={{{name}: coordinate}}")
