"""One body among several, on rows of its own or in columns of its own; or a pose from markers."""

import re

import numpy as np
import pandas as pd

from nonholo.errors import InputError, offer
from nonholo.reading.orientation import AXES
from nonholo.reading.table import Column, Table, folded, words
from nonholo.settings import ReadSettings

RUN_NAMES = ["run", "run_id", "trial"]
MOST_BODIES = 200
SAMPLE_ROWS = 4000
SMOOTHER = 0.3  # what is left of the steps between rows, once each body's rows are taken apart


def choose_body(table: Table, settings: ReadSettings) -> None:
    asked, labels = settings.body, _label_columns(table, settings)
    mixing = [column for column in labels if _separates_motions(table, column)]
    if asked is None:
        if mixing:
            raise table.several_bodies(_labels(mixing[0]).dropna(), f" in '{mixing[0].heading}'")
        if len(table.bodies) == 1 and table.tool:
            _choose_columns(table, table.bodies[0])
        elif (
            len(table.bodies) > 1 and table.tool and not (settings.coordinates or settings.markers)
        ):
            table.notes.append(
                f"warning: all of {', '.join(table.bodies)} are read. For one, say body="
            )
        return
    named = [x for x in labels if x not in mixing and {"id", "body", "name"} & {*words(x.name)}]
    texts = [x for x in labels if x.cells.dtype.kind == "O"]
    for column in [*mixing, *named, *texts]:
        if (rows := _labels(column).str.casefold() == asked.strip().casefold()).any():
            for each in table.columns:
                each.cells = each.cells[rows.to_numpy()]
            column.left_out = "names the body"
            table.notes.append(f"read the {rows.sum():,} rows where '{column.heading}' is {asked}")
            return
    if not _choose_columns(table, asked):
        known = [
            *table.bodies,
            *(x for column in mixing or named for x in _labels(column).dropna().unique()),
        ]
        hint = (
            offer(asked, known)
            if known
            else "Leave out body=, or give a part of its columns' names."
        )
        raise InputError(f"{table.source} has no body '{asked}'. {hint}")
    table.notes.append(f"read the columns of the body {asked}")


def add_pose_of_markers(table: Table, settings: ReadSettings) -> None:
    """x and y are the two markers' middle, and the heading points from the back to the front."""
    if settings.markers is None:
        return
    up = settings.up or table.up
    axes = [axis[-1] for axis in AXES[up][:2]]
    names = settings.markers.front, settings.markers.back
    points = [[_marker_column(table, name, axis) for axis in axes] for name in names]
    if points[0] == points[1]:
        raise InputError(f"markers names '{names[0]}' twice: expected two points of the body.")
    signs = [-1 if axis[0] == "-" else 1 for axis in AXES[up][:2]]
    front, back = (np.stack([table.numbers(x) for x in point], 1) * signs for point in points)
    for column in table.columns:
        if words(column.stem)[-1:] in (["x"], ["y"], ["z"], ["heading"]) or column.rotation:
            column.left_out = "is replaced by the markers' pose"
    middle, along = (front + back) / 2, front - back
    table.add("x", middle[:, 0], points[0][0].unit)
    table.add("y", middle[:, 1], points[0][1].unit)
    table.add("heading", np.arctan2(along[:, 1], along[:, 0]), "rad")
    table.notes.append(
        f"x, y and heading: from the {' and '.join(AXES[up][:2])} of {names[0]} and {names[1]}"
    )


def _marker_column(table: Table, marker: str, axis: str) -> Column:
    rests = {x: words(rest) for x in table.columns if (rest := _without(x.stem, marker))}
    found = [x for x, rest in rests.items() if axis in rest]
    found = [x for x in found if not x.left_out] or found
    found = [x for x in found if len(rests[x]) == min(len(rests[each]) for each in found)]
    if len(found) > 1:
        raise table.several_bodies(x.body.split(":")[0] or x.name for x in found)
    if not found:
        raise InputError(
            f"{table.source} has no {axis} of a marker '{marker}'. "
            f"{offer(f'{marker} {axis}', (x.name for x in table.columns[:60]))}"
        )
    return found[0]


def _without(name: str, word: str) -> str:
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
        names = {x: rest for x in table.columns if (rest := _without(x.name, body))}
        sides = (re.split(_word(body), x.name, maxsplit=1) for x in names)
        alike = "|".join(".+".join(map(re.escape, each)) for each in sides)
        others = [x for x in table.columns if x not in names and re.fullmatch(alike, x.name)]
    for column in others:
        column.left_out = column.left_out or "is another body's"
    table.columns = [x.renamed(names[x]) if x in names else x for x in table.columns]
    return bool(names)


def _labels(column: Column) -> pd.Series:
    places, distinct = pd.factorize(column.cells)
    texts = [re.sub(r"(?<=\d)\.0$", "", str(x).strip()) for x in distinct]
    return pd.Series(np.array([*texts, None], object)[places], column.cells.index, dtype=object)


def _label_columns(table: Table, settings: ReadSettings) -> list[Column]:
    """Those with a few words or whole numbers, and with no other role."""
    roles = [*(settings.coordinates or []), *settings.angles, *settings.inputs]
    roles += [settings.run] if settings.run else RUN_NAMES
    found = []
    for column in (x for x in table.in_use if not any(map(x.answers_to, roles))):
        sample = column.cells.iloc[:SAMPLE_ROWS].dropna()
        few = sample.nunique() <= min(MOST_BODIES, len(sample) / 5)
        if few and not (table.sample(column, SAMPLE_ROWS) % 1 > 0).any():
            found.append(column)
    return found


def _separates_motions(
    table: Table,
    label: Column,
) -> bool:
    """Whether the rows jump to and fro, and each of this column's values has a smooth motion."""
    groups = pd.factorize(label.cells.iloc[:SAMPLE_ROWS])[0]
    if (np.diff(groups) != 0).mean() < 0.02:
        return False
    order, ratios = np.argsort(groups, kind="stable"), []
    same = np.diff(groups[order]) == 0
    for column in (x for x in table.in_use[:60] if x is not label):
        values = table.sample(column, SAMPLE_ROWS)
        mixed, apart = np.abs(np.diff(values)), np.abs(np.diff(values[order]))[same]
        if np.nansum(mixed) > 0 and np.nansum(apart) > 0:
            ratios.append(np.nanmean(apart) / np.nanmean(mixed))
    return sum(ratio < SMOOTHER for ratio in ratios) >= min(2, max(1, len(ratios) - 1))
