"""One file or many, as a recording."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import zip_longest
from pathlib import Path

import pandas as pd

from nonholo.data.recording import Recording
from nonholo.errors import InputError
from nonholo.reading import table as limits
from nonholo.reading.columns import interpret
from nonholo.reading.commands import add_inputs
from nonholo.reading.episodes import split_episodes
from nonholo.reading.files import find_files, table_of_file
from nonholo.reading.frames import table_of_frame
from nonholo.reading.lists import split_lists
from nonholo.reading.shaping import shape
from nonholo.reading.stillness import without_still_columns
from nonholo.reading.table import Table
from nonholo.reading.tools.bags import is_bag
from nonholo.reading.tools.ros import name_fields
from nonholo.settings import ReadSettings

MOST_NAMED = 8  # columns that a note lists for one reason


def read_files(files: Sequence[Path], settings: ReadSettings) -> Recording:
    commands = find_files(settings.input_path or [])
    with ThreadPoolExecutor(1) as beside:
        # pandas parses on every core, but what follows leaves one free.
        digest = cache(lambda: beside.submit(_digest, [*files, *commands]))
        recording = _read_all(files, settings, once_parsed=digest)
    recording.origin = settings.model_dump(include=set(ReadSettings.model_fields))
    for key, own in (("path", files), ("input_path", commands)):
        recording.origin[key] = [str(file.resolve()) for file in own] or None
    recording.origin["file_sha256"] = digest().result()
    return recording


def read_frames(frames: Sequence[pd.DataFrame], settings: ReadSettings) -> Recording:
    return _read_all(frames, settings)


def read_table(table: Table, settings: ReadSettings) -> Recording:
    return without_still_columns(_recording_of(table, None, settings), settings)


def _read_all(
    sources: Sequence[Path | pd.DataFrame],
    settings: ReadSettings,
    once_parsed: Callable[[], object] = lambda: None,
) -> Recording:
    if not sources:
        raise InputError("No file was given: expected one or more.")
    commands = find_files(settings.input_path or [])
    if commands and len(commands) != len(sources):
        raise InputError(
            f"input_path has {len(commands)} files, but there are {len(sources)} of positions: "
            "expected one for each, in the same order."
        )
    recordings: dict[str, Recording] = {}
    own = settings
    for number, (source, apart) in enumerate(zip_longest(sources, commands), 1):
        name = str(source) if isinstance(source, Path) else f"DataFrame {number}"
        table = (
            table_of_file(source, own)
            if isinstance(source, Path)
            else table_of_frame(name, source, own)
        )
        once_parsed()
        recordings[name] = _recording_of(table, apart, own)
        del table
        # The others are read for the same columns, wherever those stand.
        own = own.model_copy(update={"coordinates": recordings[name].coordinates})
    (first_name, first), *others = recordings.items()
    for name, other in others:
        for what in ("angles", "quantities", "kept_units"):
            if getattr(other, what) != getattr(first, what):
                raise InputError(
                    f"{name} has the {what.removeprefix('kept_')} {getattr(other, what)}, but "
                    f"{first_name} has {getattr(first, what)}. Export them all alike."
                )
        first.runs += other.runs
        first.notes += other.notes
    return without_still_columns(first, settings)


def _digest(places: Iterable[Path]) -> str:
    digests = []
    for place in places:
        for path in (
            sorted(x for x in place.iterdir() if x.is_file()) if place.is_dir() else [place]
        ):
            if path.stat().st_size > limits.MAX_BYTES and not is_bag(place):
                continue  # it is refused, and at once
            with path.open("rb") as file:
                digests.append(hashlib.file_digest(file, "sha256").digest())
    return hashlib.sha256(b"".join(digests)).hexdigest()


def _recording_of(table: Table, commands: Path | None, settings: ReadSettings) -> Recording:
    shape(table, settings)
    if commands:
        sent = table_of_file(commands, settings)
        split_lists(sent)
        name_fields(sent)
        add_inputs(table, sent, settings)
    meaning = interpret(table, settings)
    episodes, notes = split_episodes(table.source, meaning)
    notes = meaning.notes + _ignored(meaning.left_out) * (not settings.coordinates) + notes
    warnings = [
        x.replace("warning:", f"Warning: {table.source}:")
        for x in notes
        if x.startswith("warning:")
    ]
    described = "; ".join(note for note in notes if not note.startswith("warning:"))
    lines = [f"{line}." for line in (f"{table.source}: {described}", *warnings)]
    recording = Recording(
        episodes, meaning.coordinates, meaning.angles, meaning.inputs, meaning.units, lines
    )
    recording.clock, recording.left_out = meaning.clock, meaning.left_out
    needed = ({"qdot", "p", "pdot"}, {"qdot", "qddot"})
    if meaning.time is None and not any(each <= {*meaning.arrays} for each in needed):
        raise InputError(
            f"{table.source} has no time: expected a column such as 't'. Name it with time=NAME, "
            "or give the rows a second with rate=HZ."
        )
    return recording


def _ignored(left_out: dict[str, str]) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for name, reason in left_out.items():
        by_reason.setdefault(reason, []).append(f"'{name}'")
    return [
        f"ignored {', '.join(names[:MOST_NAMED])}{' and more' * (len(names) > MOST_NAMED)}, "
        f"{'each of ' * (len(names) > 1)}which {reason}"
        for reason, names in by_reason.items()
    ]
