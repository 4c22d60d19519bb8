"""Names that hold spaces, in a header that spaces also separate."""

import re
from collections import Counter

from nonholo.reading.formats.header import uncommented
from nonholo.reading.formats.text import Row, Text, split
from nonholo.reading.numbers import is_value
from nonholo.reading.table import folded
from nonholo.reading.units import KNOWN, split_unit
from nonholo.settings import ReadSettings

AXES = {"x", "y", "z", "w"}
LAST_WORDS = {"angle", "stamp", "id", "number", "index", "rate", *KNOWN}
HEADER_SIGNS = r"(?i)[(\[]|\b(t|time|timestamp)\b"


def with_whole_names(text: Text, settings: ReadSettings) -> list[Row]:
    """The rows, with the words of each line of names grouped into one name for each column."""
    later = [row for row in text.rows[len(text.rows) // 2 :] if any(map(is_value, row))]
    if not later:
        return text.rows
    ((width, _),) = Counter(sum(map(bool, row)) for row in later).most_common(1)
    asked = [*settings.named, settings.time or ""]
    rows = list(text.rows)
    for place, line in enumerate(text.head[: len(rows) // 2 + 1]):
        # Above data with tabs, a line without them is a title, unless it reads like a header.
        if text.separator == "\t" and ("\t" in line or not re.search(HEADER_SIGNS, line)):
            continue
        words = split(line, " ")
        if 2 * sum(map(is_value, words)) < len(words):
            readings = _readings(line, uncommented(words), asked)
            unmatched = readings[1] if text.separator == " " else rows[place]
            names = next((names for names in readings if len(names) == width), unmatched)
            rows[place] = names if words == uncommented(words) else ["#", *uncommented(names)]
    return rows


def _readings(line: str, words: Row, asked: list[str]) -> list[Row]:
    """The ways to group the words into names, with the surest first."""
    bracketed = {i for i, word in enumerate(words) if re.fullmatch(r"[(\[][^()\[\]]+[)\]]", word)}
    with_units = _joined(words, {place for place in bracketed if place - 1 not in bracketed})
    with_asked = _joined(with_units, _within_names(with_units, asked))
    return [
        re.split(", ?", " ".join(words)),  # as np.savetxt's header may be
        with_units,
        uncommented(re.split(r"\s{2,}|\t", line.strip())),
        with_asked,
        re.split(r"(?<=[)\]]) ?(?=[^\W\d])", " ".join(words)),  # each name ends with its unit
        _joined(with_asked, _usual_continuations(with_asked)),
    ]


def _joined(words: Row, continuing: set[int]) -> Row:
    """`continuing` has the places of the words that belong to the word before."""
    names: Row = []
    for place, word in enumerate(words):
        if names and place in continuing:
            names[-1] += f" {word}"
        else:
            names.append(word)
    return names


def _within_names(words: Row, names: list[str]) -> set[int]:
    plain = [folded(split_unit(word)[0]) for word in words]
    continuing: set[int] = set()
    for name in names:
        parts = folded(split_unit(name)[0]).split()
        for first in range(len(words)):
            if plain[first : first + len(parts)] == parts:
                continuing.update(range(first + 1, first + len(parts)))
    return continuing


def _usual_continuations(words: Row) -> set[int]:
    """Words that end a name, and words that repeat beside each axis, as in "pos x pos y"."""
    plain = ["", *(folded(split_unit(word)[0]) for word in words), ""]
    continuing = {place for place, word in enumerate(plain[1:]) if word in LAST_WORDS}
    for word in set(plain) - AXES - {""}:
        places = [place for place, other in enumerate(plain) if other == word]
        if len(places) > 1 and all(plain[place + 1] in AXES for place in places):
            continuing.update(places)
        elif len(places) > 1 and all(plain[place - 1] in AXES for place in places):
            continuing.update(place - 1 for place in places)
    return continuing
