"""One file or many, as a recording. `_recording_of` lists the steps."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest
from os.path import commonpath
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from nonholo.data.recording import ColumnRole, Note, Recording
from nonholo.errors import InputError
from nonholo.reading import table as limits
from nonholo.reading.clock import find_clock
from nonholo.reading.commands import add_inputs
from nonholo.reading.episodes import episodes_of
from nonholo.reading.files import find_files, tables_of_file
from nonholo.reading.formats.frames import table_of_frame
from nonholo.reading.names import RUN_NAMES
from nonholo.reading.ordering import split_runs
from nonholo.reading.quantities import gather
from nonholo.reading.roles import assign_roles
from nonholo.reading.shaping import shape
from nonholo.reading.side_by_side import split_side_by_side
from nonholo.reading.stillness import drop_still_columns
from nonholo.reading.table import Table, listed
from nonholo.reading.tools.bags import is_bag
from nonholo.reading.velocities import keep_independent_velocities
from nonholo.settings import ReadSettings

Source: TypeAlias = Path | pd.DataFrame | Table


def read_files(files: Sequence[Path], settings: ReadSettings) -> Recording:
    commands = find_files(settings.input_path or [])
    with ThreadPoolExecutor(1) as beside:
        digest = beside.submit(_digest, [*files, *commands])
        recording = _read_all(files, settings)
    recording.origin = settings.model_dump(include=set(ReadSettings.model_fields))
    for key, paths in (("path", files), ("input_path", commands)):
        recording.origin[key] = [str(path.resolve()) for path in paths] or None
    recording.origin["file_sha256"] = digest.result()
    return recording


def read_frames(frames: Sequence[pd.DataFrame], settings: ReadSettings) -> Recording:
    return _read_all(frames, settings)


def read_table(table: Table, settings: ReadSettings) -> Recording:
    return _read_all([table], settings)


def _read_all(sources: Sequence[Source], settings: ReadSettings) -> Recording:
    """The first table decides the coordinates. The others are read for the same columns."""
    whole, following = None, settings
    for name, table in _tables(sources, settings):
        try:
            part = _recording_of(table, following)
        except InputError as error:
            if table.has_header or "columns=" in str(error):
                raise
            raise InputError(f"{error} It has no header: name its columns=[…].") from None
        part.notes = [Note(note.text, name, note.is_warning) for note in dict.fromkeys(table.notes)]
        if whole is None:
            whole, following = part, settings.model_copy(update={"coordinates": part.coordinates})
            continue
        for what in ("angles", "quantities", "kept_units"):
            if getattr(part, what) != getattr(whole, what):
                raise InputError(
                    f"{table.source} has the {what.removeprefix('kept_')} {getattr(part, what)}, "
                    f"but the first file has {getattr(whole, what)}. Export them all alike."
                )
        differing = {*whole.sensors} ^ {*part.sensors}  # such as an x_dot that only some files have
        for each in (whole, part):
            each.drop_sensors(differing)
        whole.runs += part.runs
        whole.notes += part.notes
    if whole is None:
        raise InputError("No file was given: expected one or more.")
    drop_still_columns(whole, were_named=bool(settings.coordinates))
    keep_independent_velocities(whole, settings.sensor_names)
    if not settings.names_coordinates:
        whole.notes += _notes_on(whole.left_out, whole.notes[0].source)
    return whole


def _tables(sources: Sequence[Source], settings: ReadSettings) -> Iterator[tuple[str, Table]]:
    """Each table, with a name for its notes. Those are stored, so it is no absolute path."""
    logs = find_files(settings.input_path or [])
    if logs and len(logs) != len(sources):
        raise InputError(
            f"input_path has {len(logs)} files, but there are {len(sources)} of positions: "
            "expected one for each, in the same order."
        )
    folders = [source.absolute().parent for source in sources if isinstance(source, Path)]
    for number, (source, log) in enumerate(zip_longest(sources, logs), 1):
        if isinstance(source, Path):
            is_unique = sum(getattr(other, "name", "") == source.name for other in sources) == 1
            path = source.absolute()
            name = path.name if is_unique else path.relative_to(commonpath(folders)).as_posix()
            tables = tables_of_file(source, settings)
        elif isinstance(source, Table):
            name, tables = source.source, [source]
        else:
            name = f"DataFrame {number}"
            tables = [table_of_frame(name, source, settings)]
        tables = [run for table in tables for run in split_side_by_side(table, settings)]
        if log and len(tables) > 1:
            raise InputError(f"{name} holds several runs. With input_path, give each its own file.")
        if log:
            tables[0].commands = tables_of_file(log, settings)[:1]
        while tables:  # a table that has been read is freed at once
            yield name, tables.pop(0)


def _recording_of(table: Table, settings: ReadSettings) -> Recording:
    shape(table, settings)
    clock = find_clock(table, settings)
    t = clock.seconds if clock else None
    description = clock.description if clock else "none"
    table.note(f"time: {description}")
    for commands in table.commands:
        add_inputs(table, clock, commands, settings)
    if clock and clock.latency_doubt and settings.inputs:
        table.warn(f"poses {clock.latency_doubt}")

    named = [table.require(name) for name in settings.named]
    run = table.require(settings.run) if settings.run else table.find(*RUN_NAMES, taken=named)
    runs = split_runs(np.arange(len(table.lines)) if t is None else t, run.cells if run else None)
    if run is None and len(runs) > 1:
        table.note(f"time starts again {len(runs) - 1} times: each begins a new run")

    roles = assign_roles(table, settings, clock, run, runs)
    quantities = gather(table, roles, settings)
    states = ({"qdot", "p", "pdot"}, {"qdot", "qddot"})
    if t is None and not any(state <= quantities.arrays.keys() for state in states):
        raise InputError(
            f"{table.source} has no time: expected a column such as 't'. Name it with time=NAME, "
            "or give the rows a second with rate=HZ."
        )
    episodes = episodes_of(table, quantities, t, runs, settings)

    units = {name: x.unit for name, x in (quantities.coordinates | quantities.inputs).items()}
    coordinates = list(quantities.coordinates)
    recording = Recording(episodes, coordinates, quantities.angles, settings.inputs, units)
    recording.clock, recording.sensors = description, list(quantities.sensors)
    if t is not None and not {"p", "qddot"} & quantities.arrays.keys():
        recording.position, recording.quaternion = quantities.position, quantities.quaternion
    recording.up, recording.efforts = settings.up or table.up, table.efforts
    recording.named_sensors = settings.sensors or []
    recording.sensor_formulas = {name: x for name, x in quantities.sensors.items() if x}
    for place, (column, (role, reason, rate_of)) in enumerate(roles.items(), 1):
        heading, owner = column.heading or f"column {place}", rate_of.name if rate_of else None
        recording.columns.append(ColumnRole(heading, role, column.unit, reason, owner))
    return recording


def _notes_on(left_out: dict[str, str], source: str) -> Iterator[Note]:
    for reason in dict.fromkeys(left_out.values()):
        names = [f"'{name}'" for name in left_out if left_out[name] == reason]
        which = "each of which" if len(names) > 1 else "which"
        yield Note(f"ignored {listed(names, 8)}, {which} {reason}", source)


def _digest(places: Iterable[Path]) -> str:
    digests = []
    for place in places:
        paths = sorted(x for x in place.iterdir() if x.is_file()) if place.is_dir() else [place]
        for path in paths:
            if path.stat().st_size <= limits.MAX_BYTES or is_bag(place):  # or it will be refused
                with path.open("rb") as file:
                    digests.append(hashlib.file_digest(file, "sha256").digest())
    return hashlib.sha256(b"".join(digests)).hexdigest()
