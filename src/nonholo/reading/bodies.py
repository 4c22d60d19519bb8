"""One body among several, on rows of its own or in columns of its own."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from nonholo.errors import InputError, offer
from nonholo.reading.table import Column, Table, folded, words
from nonholo.settings import ReadSettings

RUN_NAMES = ["run", "run_id", "trial"]
LABEL_WORDS = {"id", "body", "name", "particle", "track", "object"}
MOST_BODIES = 200
SAMPLE_ROWS = 4000
SMOOTHER = 0.5  # what is left of the steps between rows, once each body's rows are taken apart


class Labels(NamedTuple):
    """Each row's place among the `names`, or −1 where it has none."""

    column: Column
    places: np.ndarray
    names: list[str]


def choose_body(table: Table, settings: ReadSettings) -> None:
    asked, labels = settings.body, _label_columns(table, settings)
    mixing = [x for x in labels if _separates_motions(table, x)]
    naming = mixing + [x for x in labels if LABEL_WORDS & {*words(x.column.name)}]
    if asked is None:
        if mixing:
            raise table.several_bodies(mixing[0].names, f" in '{mixing[0].column.heading}'")
        if len(table.bodies) == 1 and table.tool:
            _choose_columns(table, table.bodies[0])
        elif table.tool and not (settings.coordinates or settings.markers):
            _warn_of_several(table, table.bodies)
        if naming:
            _warn_of_several(table, [*dict.fromkeys(naming[0].names)])
        return
    for column, places, names in [
        *naming,
        *(x for x in labels if x.column.cells.dtype.kind == "O"),
    ]:
        if own := [k for k, x in enumerate(names) if _plain(x) == _plain(asked)]:
            rows = np.isin(places, own)
            for each in table.columns:
                each.cells = each.cells[rows]
            column.left_out = "names the body"
            table.notes.append(f"read the {rows.sum():,} rows where '{column.heading}' is {asked}")
            return
    for column in (x for x in table.columns if x.heading.endswith(".1") and asked.isdigit()):
        if table.find(first := column.heading.removesuffix(".1")):
            raise InputError(
                f"{table.source}: pandas calls the second '{first}' '{column.heading}', so "
                f"body={asked} may mean either of two. Name the coordinates=[…] instead."
            )
    if not _choose_columns(table, asked):
        hint = "Leave out body=, or give a part of its columns' names."
        known = {*table.bodies, *(name for x in naming for name in x.names[:MOST_BODIES])}
        hint = offer(asked, known) if known else hint
        raise InputError(f"{table.source} has no body '{asked}'. {hint}")
    table.notes.append(f"read the columns of the body {asked}")


def _warn_of_several(table: Table, bodies: list[str]) -> None:
    if len(bodies) > 1:
        table.notes.append(f"warning: all of {', '.join(bodies[:20])} are read. For one, say body=")


def without(name: str, word: str) -> str:
    """What is left of a name without a whole word, or nothing if the word is not in it."""
    pattern = _word(word)
    rest, count = re.subn(rf"^[\W_]*{pattern}[\W_]*|[\W_]*{pattern}", "", name, count=1)
    return rest * count


def _word(word: str) -> str:
    before, after = (r"\d" if x.isdigit() else r"[^\W\d_]" for x in (word[:1], word[-1:]))
    hump = "(?<=[a-z])(?=[A-Z])"
    return rf"(?:(?<!{before})|{hump})(?i:{re.escape(word)})(?:(?!{after})|{hump})"


def _choose_columns(table: Table, body: str) -> bool:
    """The body's columns lose its name. The others' stay, for whoever names them in full."""
    stated = [x for x in table.columns if x.body]
    own = [x for x in stated if folded(x.body) == folded(body)] or [
        x for x in stated if {folded(y) for y in body.split(":")} <= {*folded(x.body).split(":")}
    ]
    names = {x: x.part if len({y.body for y in own}) == 1 else x.heading for x in own}
    others = [x for x in stated if x not in own]
    if not own:
        names = {x: rest for x in table.columns if (rest := without(x.name, body))}
        rests = {(*words(rest),) for rest in names.values()}
        # Beside robot_x, neither robot2_x nor robot_trailer_x is the robot's.
        longer = [x for x, rest in names.items() if _is_longer(words(rest), rests)]
        names = {x: rest for x, rest in names.items() if x not in longer}
        sides = (re.split(_word(body), x.name, maxsplit=1) for x in names)
        alike = "|".join(".+".join(map(re.escape, each)) for each in sides)
        others = [
            x for x in table.columns if re.fullmatch(alike, x.name) or (*words(x.name),) in rests
        ]
        others = [x for x in others if x not in names] + longer
    for column in others:
        column.left_out = column.left_out or "is another body's"
    table.columns = [x.renamed(names[x]) if x in names else x for x in table.columns]
    return bool(names)


def _is_longer(rest: list[str], rests: set[tuple[str, ...]]) -> bool:
    return (*rest[1:],) in rests or ("".join(rest[-1:]).isdigit() and (*rest[:-1],) in rests)


def _labels(column: Column) -> Labels:
    places, distinct = pd.factorize(column.cells)
    return Labels(column, places, [re.sub(r"(?<=\d)\.0$", "", str(x).strip()) for x in distinct])


def _plain(label: str) -> str:
    return re.sub(r"^0*(\d+)(\.0)?$", r"\1", label.strip().casefold())


def _label_columns(table: Table, settings: ReadSettings) -> list[Labels]:
    """Those with a few words or whole numbers, and with no other role."""
    roles = [*(settings.coordinates or []), *settings.angles, *settings.inputs]
    roles += [settings.run] if settings.run else RUN_NAMES
    found = []
    for column in (x for x in table.in_use if not any(map(x.answers_to, roles))):
        sample = column.cells.iloc[:SAMPLE_ROWS].dropna()
        few = sample.nunique() <= min(MOST_BODIES, len(sample) / 5)
        if few and not (table.style.parse(sample.drop_duplicates())[0] % 1 > 0).any():
            found.append(_labels(column))
    return found


def _separates_motions(table: Table, labels: Labels) -> bool:
    """Whether each value, when it comes back, carries on its own motion and not the last row's."""
    groups = labels.places
    changes = np.flatnonzero(np.diff(groups))[:SAMPLE_ROWS] + 1
    # For each return of a value, the row at which it left off.
    left_off, pairs = dict[int, int](), []
    for row in changes:
        left_off[groups[row - 1]] = row - 1
        pairs += [(row, left_off[groups[row]])] if groups[row] in left_off else []
    if len(pairs) < 4:
        return False
    (rows, before), votes = np.transpose(pairs), []
    for column in (x for x in table.in_use[:60] if x is not labels.column):
        now, last, own = (
            table.style.parse(column.cells.iloc[x])[0] for x in (rows, rows - 1, before)
        )
        mixed, apart = np.abs(now - last.astype(float)), np.abs(now - own.astype(float))
        if (seen := np.isfinite(mixed + apart)).any() and (apart[seen] > 0).mean() > 0.6:
            votes.append(np.median(apart[seen]) < SMOOTHER * np.median(mixed[seen]))
    return sum(votes) >= min(2, max(1, len(votes) - 1))
