"""One body among several, on rows of its own or in columns of its own."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from nonholo.errors import InputError, offer
from nonholo.reading.names import BODY_WORDS, RUN_NAMES
from nonholo.reading.table import Column, Table, folded, listed, words
from nonholo.settings import ReadSettings

MOST_BODIES = 200
SAMPLE_ROWS = 4000
SMOOTHER = 0.5  # what is left of the steps between rows, once each body's rows are taken apart


class Labels(NamedTuple):
    """`places` has each row's place among the `names`, or −1 where it has none."""

    column: Column
    places: np.ndarray
    names: list[str]


def choose_body(table: Table, settings: ReadSettings) -> None:
    asked, labels = settings.body, _label_columns(table, settings)
    mixing = [x for x in labels if _separates_motions(table, x)]
    naming = mixing + [x for x in labels if BODY_WORDS & {*words(x.column.name)}]
    if asked is None:
        if mixing:
            raise table.several_bodies(mixing[0].names, f" in '{mixing[0].column.heading}'")
        bodies = table.bodies if table.tool else []
        if len(bodies) == 1:
            _choose_columns(table, bodies[0])
        merged = [] if settings.coordinates or settings.markers else bodies
        if len(merged := naming[0].names if naming else merged) > 1:
            table.warn(f"all of {listed(merged, 20)} are read. For one, say body=")
        return
    for column, places, names in naming + [x for x in labels if x.column.cells.dtype.kind == "O"]:
        if matches := [place for place, name in enumerate(names) if _plain(name) == _plain(asked)]:
            table.keep_rows(rows := np.isin(places, matches))
            column.left_out = "names the body"
            table.note(f"read the {rows.sum():,} rows where '{column.heading}' is {asked}")
            return
    headings = [column.heading for column in table.columns]
    if asked.isdigit() and (twins := [x for x in headings if f"{x}.1" in headings]):
        raise InputError(
            f"{table.source}: pandas calls the second '{twins[0]}' '{twins[0]}.1', so "
            f"body={asked} may mean either of two. Name the coordinates=[…] instead."
        )
    if not _choose_columns(table, asked) and folded(asked) != folded(table.run_label):
        known = {*table.bodies, *(name for x in naming for name in x.names[:MOST_BODIES])}
        hint = offer(asked, known) if known else "Leave out body=, or give a part of its names."
        raise InputError(f"{table.source} has no body '{asked}'. {hint}")
    table.note(f"read the columns of {asked}")


def without(name: str, word: str) -> str:
    """What is left of a name without a whole word, or nothing if the word is not in it."""
    pattern = _whole_word(word)
    rest, count = re.subn(rf"^[\W_]*{pattern}[\W_]*|[\W_]*{pattern}", "", name, count=1)
    return rest if count else ""


def _whole_word(word: str) -> str:
    before, after = (r"\d" if end.isdigit() else r"[^\W\d_]" for end in (word[:1], word[-1:]))
    hump = "(?<=[a-z])(?=[A-Z])"
    return rf"(?:(?<!{before})|{hump})(?i:{re.escape(word)})(?:(?!{after})|{hump})"


def _choose_columns(table: Table, body: str) -> bool:
    """The body's columns lose its name. The others' stay, for whoever names them in full."""
    stated, parts = [x for x in table.columns if x.body], {*folded(body).split(":")}
    chosen = [column for column in stated if folded(column.body) == folded(body)]
    chosen = chosen or [x for x in stated if parts <= {*folded(x.body).split(":")}]
    is_one_body = len({column.body for column in chosen}) == 1  # or a subject with its markers
    names = {column: column.part if is_one_body else column.heading for column in chosen}
    others = [column for column in stated if column not in chosen]
    if not chosen:
        names, others = _by_part_of_name(table, body)
    for column in others:
        column.left_out = column.left_out or "is another body's"
    table.columns = [x.renamed(names[x]) if x in names else x for x in table.columns]
    return bool(names)


def _by_part_of_name(table: Table, body: str) -> tuple[dict[Column, str], list[Column]]:
    """The columns with the body in their name, each with the rest of it; and the like of others."""
    found = {column: rest for column in table.columns if (rest := without(column.name, body))}
    rests = [words(rest) for rest in found.values()]

    def is_longer(rest: list[str]) -> bool:
        """Beside robot_x, neither robot2_x nor robot_trailer_x is the robot's."""
        return rest[1:] in rests or ("".join(rest[-1:]).isdigit() and rest[:-1] in rests)

    names = {column: rest for column, rest in found.items() if not is_longer(words(rest))}
    sides = (re.split(_whole_word(body), column.name, maxsplit=1) for column in names)
    alike = "|".join(".+".join(map(re.escape, pair)) for pair in sides)
    others = [x for x in table.columns if re.fullmatch(alike, x.name) or words(x.name) in rests]
    return names, [column for column in (*others, *found) if column not in names]


def _plain(label: str) -> str:
    return re.sub(r"^0*(\d+)(\.0)?$", r"\1", label.strip().casefold())


def _label_columns(table: Table, settings: ReadSettings) -> list[Labels]:
    """The columns with a few words or whole numbers, and with no other role."""
    named = settings.named
    named += [settings.run] if settings.run else RUN_NAMES
    found = []
    for column in table.in_use:
        sample = column.cells.iloc[:SAMPLE_ROWS].dropna()
        has_few = sample.nunique() <= min(MOST_BODIES, len(sample) / 5)
        if not has_few or column.answers_to(*named):
            continue
        if not (table.style.parse(sample.drop_duplicates())[0] % 1 > 0).any():
            places, distinct = pd.factorize(column.cells)
            names = [re.sub(r"(?<=\d)\.0$", "", str(label).strip()) for label in distinct]
            found.append(Labels(column, places, names))
    return found


def _separates_motions(table: Table, labels: Labels) -> bool:
    """Whether a label that comes back carries on its own motion, and not that of the last row."""
    left_off, returns = dict[int, int](), []  # the row at which each label was last seen
    for row in np.flatnonzero(np.diff(labels.places))[:SAMPLE_ROWS] + 1:
        left_off[labels.places[row - 1]] = row - 1
        if labels.places[row] in left_off:
            returns.append((row, row - 1, left_off[labels.places[row]]))
    if len(returns) < 4:
        return False
    votes = []
    for column in table.in_use[:60]:
        now, previous, earlier = (table.sample(column, rows) for rows in np.transpose(returns))
        mixed, apart = np.abs(now - previous), np.abs(now - earlier)
        if (seen := np.isfinite(mixed + apart)).any() and (apart[seen] > 0).mean() > 0.6:
            votes.append(np.median(apart[seen]) < SMOOTHER * np.median(mixed[seen]))
    return sum(votes) >= min(2, max(1, len(votes) - 1))
