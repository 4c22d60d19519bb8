"""One file or many, as a recording."""

import glob
import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nonholo.data.recording import Recording
from nonholo.errors import InputError
from nonholo.reading import binary
from nonholo.reading.columns import interpret
from nonholo.reading.commands import add_inputs
from nonholo.reading.episodes import split_episodes
from nonholo.reading.table import Table
from nonholo.reading.text import read_text
from nonholo.settings import ReadSettings

SUFFIXES = {".csv", ".tsv", ".txt", ".dat", ".xlsx", ".npz", ".mat"}


def find_files(places: Sequence[str]) -> list[Path]:
    """Each place is a file, a folder of recordings, or a pattern such as runs/*.csv."""
    files = []
    for place in places:
        path = Path(place).expanduser()
        if path.is_dir():
            inside = (x for x in path.iterdir() if x.suffix.lower() in SUFFIXES)
            found = [x for x in inside if not x.name.startswith((".", "~$"))]
        else:
            found = [path] if path.exists() else [*map(Path, glob.glob(str(path)))]  # noqa: PTH207
        if not found or not all(file.is_file() for file in found):
            raise InputError(
                f"No recording is at {path}: expected a file, a folder with files that end in "
                f"{', '.join(sorted(SUFFIXES))}, or a pattern such as 'runs/*.csv'."
            )
        files += sorted(found)
    return list(dict.fromkeys(files))


def read_files(files: Sequence[Path], settings: ReadSettings) -> Recording:
    if not files:
        raise InputError("No file was given: expected one or more.")
    commands = find_files(settings.input_path or [])
    if commands and len(commands) != len(files):
        raise InputError(
            f"input_path has {len(commands)} files, but there are {len(files)} of positions: "
            "expected one for each, in the same order."
        )

    def table_of(number: int) -> Table:
        table = _table(files[number], settings)
        if commands:
            add_inputs(table, _table(commands[number], settings), settings)
        return table

    first = _recording_of(table_of(0), settings)
    # The others are read for the same columns, wherever those stand.
    same = settings.model_copy(update={"coordinates": first.coordinates})
    for number, file in enumerate(files[1:], 1):
        other = _recording_of(table_of(number), same)
        for what in ("angles", "quantities", "kept_units"):
            if getattr(other, what) != getattr(first, what):
                raise InputError(
                    f"{file} has the {what.removeprefix('kept_')} {getattr(other, what)}, but "
                    f"{files[0]} has {getattr(first, what)}. Export them all alike."
                )
        first.runs += other.runs
        first.notes += other.notes
    first.origin = settings.model_dump(include=set(ReadSettings.model_fields))
    for key, own in (("path", files), ("input_path", commands)):
        first.origin[key] = [str(file.resolve()) for file in own] or None
    first.origin["file_sha256"] = _digest([*files, *commands])
    return _without_constants(first, settings)


def _digest(files: Sequence[Path]) -> str:
    digests = []
    for path in files:
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").digest())
    return hashlib.sha256(b"".join(digests)).hexdigest()


def read_table(table: Table, settings: ReadSettings) -> Recording:
    return _without_constants(_recording_of(table, settings), settings)


def _without_constants(recording: Recording, settings: ReadSettings) -> Recording:
    """A coordinate may rest in one file and move in the next, so this comes last."""
    moves = np.any([np.ptp(episode.q, axis=0) > 0 for episode in recording.runs], axis=0)
    names = np.array(recording.coordinates, object)
    if not moves.all() and (settings.coordinates is not None or not moves.any()):
        raise InputError(
            f"The column '{names[~moves][0]}' never changes. Leave it out of the coordinates."
        )
    jitters = _only_jitter(recording)
    if settings.coordinates is not None:
        warning = "Warning: '{}' only jitters. Leave it out of the coordinates."
        recording.notes += map(warning.format, names[jitters])
        return recording
    recording.notes[:0] = [
        *(f"Ignored '{name}', which never changes." for name in names[~moves]),
        *(f"Ignored '{name}', which only jitters." for name in names[jitters]),
    ]
    moves &= ~jitters
    still = names[~moves].tolist()
    for episode in recording.runs:
        for key in episode.arrays().keys() - {"u"}:
            setattr(episode, key, getattr(episode, key)[:, moves])
    recording.coordinates = [name for name in recording.coordinates if name not in still]
    recording.angles = [name for name in recording.angles if name not in still]
    recording.units = {name: unit for name, unit in recording.units.items() if name not in still}
    return recording


def _only_jitter(recording: Recording) -> np.ndarray:
    """Which columns change as much in one step as they ever do, while others move smoothly."""
    if "qdot" in recording.quantities:
        return np.zeros(len(recording.coordinates), bool)
    steps = sum(np.square(np.diff(episode.q, axis=0)).sum(0) for episode in recording.runs)
    spread = sum(np.square(episode.q - episode.q.mean(0)).sum(0) for episode in recording.runs)
    return np.asarray((steps > spread) & np.any(steps < 0.1 * spread))


def _recording_of(table: Table, settings: ReadSettings) -> Recording:
    meaning = interpret(table, settings)
    episodes, notes = split_episodes(table.source, meaning)
    notes = meaning.notes + notes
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
    needed = ({"qdot", "p", "pdot"}, {"qdot", "qddot"})
    if meaning.time is None and not any(each <= {*meaning.arrays} for each in needed):
        raise InputError(
            f"{table.source} has no time: expected a column such as 't'. Name it with time=NAME, "
            "or give the rows a second with rate=HZ."
        )
    return recording


def _table(file: Path, settings: ReadSettings) -> Table:
    try:
        match file.suffix.lower():
            case ".xlsx" | ".xlsm":
                return binary.read_workbook(file, settings.decimal, settings.sheet)
            case ".npz":
                return binary.read_npz(file)
            case ".mat":
                return binary.read_mat(file)
        return read_text(file, settings.decimal)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None
