"""Runs that lie side by side in one table, as the software of school laboratories saves them."""

import re
from dataclasses import replace

import numpy as np

from nonholo.errors import InputError
from nonholo.reading.names import CLOCK, RUN_WORDS, meaning_of
from nonholo.reading.table import Column, Table, folded, listed
from nonholo.settings import ReadSettings

NUMBERED = r"[\s_#.]*(?:n[or°º]\W*)?(?:\d+|(?<=\s)[a-z]\b)"
RUN_LABEL = rf"(?i)(?<![^\W\d_])((?:{RUN_WORDS}){NUMBERED}|latest\b)"
# The ways to find a label in a heading. That software puts it before a colon or after the unit.
SET_OFF = (r"^([^:]+):(?=.*[^\W\d])", r"(?<=[)\]]) +([^(\[]+)$", RUN_LABEL)
LAST_NUMBER = (r"[ _.]?(\d+)(?=$| ?[(\[].*[)\]]$)",)
FIRST_WORD, LAST_WORD, ROW_ABOVE = (r"^(\S+) (?=[^(\[])",), (r" (\w+)(?=$| ?[(\[])",), ()
Groups = dict[str, list[Column]]


def split_side_by_side(table: Table, settings: ReadSettings) -> list[Table]:
    """A table for each run, or else the table itself."""
    if table.tool or not table.has_header or settings.columns or settings.side_by_side is False:
        return [table]
    named = {*map(folded, settings.named)}
    for patterns in (ROW_ABOVE, SET_OFF, LAST_NUMBER, FIRST_WORD, LAST_WORD):
        groups, shared = _grouped(table, patterns)
        renamed = [x for group in groups.values() for x in group if x.aliases[0] != x.heading]
        if named & {folded(old) for column in renamed for old in column.aliases[:2]}:
            continue  # the user names columns with their labels, and so wants them together
        names = [{x.name for x in group if not _is_clock(table, x)} for group in groups.values()]
        are_alike = len(groups) > 1 and bool(set.intersection(*names))
        are_timed = all(any(_is_clock(table, x) for x in group) for group in groups.values())
        say_run = any(re.search(RUN_LABEL, label) for label in groups)
        if patterns in (FIRST_WORD, LAST_WORD) and not are_timed:
            continue  # without a time for each, any word could be the label
        are_runs = say_run or settings.side_by_side or (are_timed and patterns == SET_OFF)
        if (are_alike and are_runs) or (say_run and are_timed):  # the last may be a single run
            return _runs(table, groups, shared, settings.body)
        if are_alike and are_timed and not settings.body:
            raise InputError(
                f"{table.source} has a time and the same columns for each of {listed(groups)}. Say "
                "side_by_side=true if those are runs, or side_by_side=false if they move together."
            )
    return [table]


def _grouped(table: Table, patterns: tuple[str, ...]) -> tuple[Groups, list[Column]]:
    """The columns of each label, renamed without it, and the columns that have no label."""
    groups: Groups = {}
    shared, headings = [], {column.heading for column in table.columns}
    for column in table.columns:
        label, name = ("", column.heading) if patterns else (column.body, column.part)
        for pattern in patterns:
            if not label and (found := re.search(pattern, name)):
                label, name = found[1], name[: found.start()] + name[found.end() :]
        if patterns == LAST_NUMBER and f"{name}.1" in headings:
            label = label or "0"  # pandas numbers a repeated name from its second column on
        name = re.sub(r"\(\)|\[\]|^[\s:_,.-]+|[\s:_,.-]+(?=$| [(\[])", "", name).strip()
        if re.fullmatch(r"([(\[].*)?", name):  # "Trial 2 (m)" has no name beside its label
            name = f"x {name}".strip() if re.match(r"(?i)run|trial", label) else ""
        if label and name:
            renamed = replace(column.renamed(name), body="", stated_unit=column.stated_unit)
            groups.setdefault(label.strip(), []).append(renamed)
        else:
            shared.append(column)
    return groups, shared


def _is_clock(table: Table, column: Column) -> bool:
    return meaning_of(table, column) == CLOCK


def _runs(table: Table, groups: Groups, shared: list[Column], chosen: str | None) -> list[Table]:
    """A run without a time of its own takes the one before it. Its rows end with its values."""
    labels = [label for label in groups if folded(label) == folded(chosen or "")] or list(groups)
    table.note(f"its runs lie side by side: {listed(labels, 8)}")
    tables, clocks = [], list[Column]()
    for label, group in groups.items():
        clocks = [column for column in group if _is_clock(table, column)] or clocks
        measured = [column for column in group if column not in clocks]
        rows = np.any([column.cells.notna() for column in measured], axis=0)
        if label in labels and rows.sum() > 1:
            columns = [replace(x, cells=x.cells[rows]) for x in (*clocks, *shared, *measured)]
            run = replace(table, columns=columns, notes=list(table.notes), run_label=label)
            tables.append(replace(run, source=f"{table.source} ({label})"))
    return tables or [table]
