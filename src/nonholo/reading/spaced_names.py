"""Names that hold spaces, in a header that spaces also separate."""

import re
from collections import Counter

from nonholo.reading.header import uncommented
from nonholo.reading.numbers import is_value
from nonholo.reading.table import folded
from nonholo.reading.text import Row, Text
from nonholo.reading.units import KNOWN, split_unit
from nonholo.settings import ReadSettings

AXES = {"x", "y", "z", "w"}
LAST_WORDS = {"angle", "stamp", "id", "number", "index", "rate", *KNOWN}


def with_whole_names(text: Text, settings: ReadSettings) -> list[Row]:
    """The rows, with the words of each line of names joined until there is a name to a column."""
    later = [len(row) for row in text.rows[len(text.rows) // 2 :] if any(map(is_value, row))]
    width = Counter(later).most_common(1)[0][0] if later else 0
    asked = [*(settings.coordinates or []), *settings.angles, *settings.inputs, settings.time or ""]
    rows = []
    for line, row in zip(text.head, text.rows, strict=False):
        if 2 * sum(map(is_value, row)) < len(row):
            names = uncommented(row)
            mark = ["#"] * (names != row)
            names = _joined(names, _units(names))
            wide = uncommented(re.split(r"\s{2,}|\t", line.strip()))
            stated = _joined(names, _stated(names, asked))
            listed = re.split(", ?", " ".join(names))  # as np.savetxt's header may be
            readings = listed, names, wide, stated, _joined(stated, _usual(stated))
            row = mark + next((each for each in readings if len(each) == width), names)
        rows.append(row)
    return rows


def _joined(words: Row, attached: set[int]) -> Row:
    """`attached` are the places of the words that go on from the one before."""
    names: Row = []
    for place, word in enumerate(words):
        names[-1:] = [f"{names[-1]} {word}"] if names and place in attached else [*names[-1:], word]
    return names


def _units(words: Row) -> set[int]:
    bracketed = {i for i, word in enumerate(words) if re.fullmatch(r"[(\[][^()\[\]]+[)\]]", word)}
    return {place for place in bracketed if place - 1 not in bracketed}


def _stated(words: Row, names: list[str]) -> set[int]:
    plain = [folded(split_unit(word)[0]) for word in words]
    return {
        place
        for name in (folded(split_unit(name)[0]).split() for name in names)
        for first in range(len(words))
        if plain[first : first + len(name)] == name
        for place in range(first + 1, first + len(name))
    }


def _usual(words: Row) -> set[int]:
    """A word that repeats beside each axis, as in "pos x pos y", and words that end a name."""
    plain = ["", *(folded(split_unit(word)[0]) for word in words), ""]
    attached = {place for place, word in enumerate(plain[1:]) if word in LAST_WORDS}
    for word in set(plain) - AXES - {""}:
        places = [place for place, each in enumerate(plain) if each == word]
        if len(places) > 1 and all(plain[place + 1] in AXES for place in places):
            attached.update(places)
        elif len(places) > 1 and all(plain[place - 1] in AXES for place in places):
            attached.update(place - 1 for place in places)
    return attached
