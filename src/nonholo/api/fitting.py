"""`read` and `fit`: a recording's way to a model, without a command line."""

import datetime
import inspect
import os
import re
import signal
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from omegaconf import OmegaConf

from nonholo.arrays import to_numpy
from nonholo.data.recording import Recording
from nonholo.data.whiteness import require_motion
from nonholo.errors import InputError, StoppedError, offer
from nonholo.reading.files import find_files
from nonholo.reading.formats.arrays import table_of_arrays
from nonholo.reading.reader import read_files, read_frames, read_table
from nonholo.reading.table import Column
from nonholo.report.encoding import spelling_out_signs
from nonholo.settings import CONFIG_DIR, ReadSettings, RecordingSettings, parse
from nonholo.storage.run_folder import RunFolder

if TYPE_CHECKING:
    from nonholo.api.model import Model
    from nonholo.api.physics import Physics

Place = str | os.PathLike[str]
# What arrays given in order are, by how many there are.
IN_ORDER = {2: ["t", "q"], 3: ["q", "qdot", "qddot"], 4: ["q", "p", "qdot", "pdot"]}
ARRAYS = {"t", "q", "p", "qdot", "pdot", "qddot", "u", "run"}


def read(
    path: Place | pd.DataFrame | Sequence[Place] | Sequence[pd.DataFrame],
    coordinates: Sequence[str] | None = None,
    angles: Sequence[str] | None = None,
    rate: float | None = None,
    **options: Any,
) -> Recording:
    """Read a file, a list of files, a folder, a pattern such as "runs/*.csv", or DataFrames.

    `options` are the other reading keys of `system=recording`: inputs, sensors, time, run,
    columns, units, decimal, sheet, input_path, encoding, body, up, topic, markers, likelihood,
    roles, side_by_side, matrix and flips. Print the result to see what was understood.
    """
    for unknown in set(options) - set(ReadSettings.model_fields):
        hint = offer(unknown, ReadSettings.model_fields)
        hint = "Give it to fit." if unknown in RecordingSettings.model_fields else hint
        raise InputError(f"read has no argument {unknown}=. {hint}")
    if (apart := options.get("input_path")) is not None:
        options["input_path"] = _places(apart)
    given = {
        "coordinates": None if coordinates is None else _listed(coordinates),
        "angles": _listed(angles),
        "rate": rate,
        **options,
    }
    if frames := _frames(path):
        return read_frames(frames, _reading(given))
    return read_files(find_files(_places(path)), _reading(given))


def fit(
    *data: Any,
    coordinates: Sequence[str] | None = None,
    angles: Sequence[str | int] | None = None,
    inputs: Sequence[str] | None = None,
    constraints: int | str | None = None,
    model: str | None = None,
    friction: bool | str | None = None,
    mass: Any = None,
    physics: "Physics | Mapping[str, Any] | Place | None" = None,
    resmooth: bool | None = None,
    seed: int | None = None,
    max_steps: int | None = None,
    max_time: float | None = None,
    settings: Mapping[str, Any] | None = None,
    folder: Place | None = None,
    verbose: bool = True,
    **arrays: Any,
) -> "Model":
    """Learn a model from a recording, or from (t, q), (q, qdot, qddot) or (q, p, qdot, pdot).

    A DataFrame is a recording too, and takes the arguments of `read`. `t` may be the time step.
    Arrays may also be named, with `u=` for inputs and `run=` for each sample's run. `angles` are
    names or column numbers. `mass` is a diagonal, a matrix, or a torch function of q.
    `physics` is what you know of the equations: a `Physics`, or a YAML file of its arguments.
    `settings` takes any other key of train.py. With a `folder`, the run and its report are kept.
    Whatever is left at None is chosen as train.py would.
    """
    if len(data) == 1 and isinstance(data[0], pd.DataFrame):
        own: Any = angles
        data, arrays = (read(data[0], coordinates, own, inputs=_listed(inputs), **arrays),), {}
        coordinates = angles = inputs = None
    for unknown in set(arrays) - ARRAYS:
        known = {*inspect.getfullargspec(fit).kwonlyargs, *ARRAYS}
        hint = offer(unknown, known)
        hint = "Give the time step as t=, in seconds." if unknown in ("dt", "rate") else hint
        raise InputError(f"fit has no argument {unknown}=. {hint}")
    require_motion(recording := _as_recording(data, arrays, coordinates, angles, inputs))

    from nonholo import pipeline  # neither reading nor a refusal of the data needs these
    from nonholo.api.loading import load
    from nonholo.api.physics import Physics
    from nonholo.cli.composing import settings_with
    from nonholo.report.terminal import print_results

    plain_mass = None if mass is None or callable(mass) else _array(mass).tolist()
    names = {
        "coordinates": recording.coordinates,
        "angles": recording.angles,
        "inputs": recording.inputs,
        "sensors": recording.named_sensors or None,
    }
    changes = {
        "model": model,
        "model.friction": friction,
        "seed": seed,
        "trainer.max_steps": max_steps,
        "trainer.max_time": max_time,
        "callbacks": None if verbose else "quiet",
    }
    choices = {"constraints": constraints, "mass": plain_mass, "resmooth": resmooth}
    choices["physics"] = physics.settings() if isinstance(physics, Physics) else physics
    origin = recording.origin | ({"path": None} if callable(mass) else {})
    checksum = origin.pop("file_sha256", None)
    own = {f"system.{key}": value for key, value in (origin | names | choices).items()}
    chosen = settings_with(_given({"system": "recording"} | own | changes | dict(settings or {})))
    system = chosen.system.model_copy(update={"file_sha256": checksum})
    chosen = chosen.model_copy(update={"system": system})
    with spelling_out_signs(), ExitStack() as stack:
        run = RunFolder(
            Path(folder or stack.enter_context(tempfile.TemporaryDirectory()))
            .expanduser()
            .resolve()
        )
        run.require_empty()
        say = partial(print, flush=True) if verbose else lambda text: None
        stack.enter_context(pipeline.watched(chosen, say))
        task = pipeline.prepare(chosen, recording, mass if callable(mass) else None)
        plan = pipeline.discover(task, _given(changes | dict(settings or {})), say)
        stack.enter_context(run.locked())
        run.require_empty()
        run.write_settings(plan.settings)
        try:
            results = pipeline.run(task, plan, run, with_report=bool(folder))
        except StoppedError as stop:
            if folder:
                raise
            if stop.signal_number == signal.SIGINT:
                raise KeyboardInterrupt from None
            raise StoppedError("Stopped. Give folder= to keep a run.", stop.signal_number) from None
        if verbose:
            print_results(results, run if folder else None)
        return load(run.root)


def _places(path: Any) -> list[str]:
    places = [path] if isinstance(path, str) or not isinstance(path, Iterable) else list(path)
    for place in (x for x in places if not isinstance(x, str | os.PathLike)):
        raise InputError(
            f"Got a {type(place).__name__}: expected paths or DataFrames. Give arrays to fit."
        )
    return [os.fspath(place) for place in places]


def _frames(data: Any) -> list[pd.DataFrame]:
    data = pd.DataFrame(data) if isinstance(data, Mapping) else data
    frames = list(data) if isinstance(data, list | tuple) else [data]
    return frames if all(isinstance(each, pd.DataFrame) for each in frames) else []


def _given(values: Mapping[str, Any]) -> dict[str, Any]:
    """Without those left at None, and as plain Python."""
    return {
        key: x.tolist() if isinstance(x, np.generic | np.ndarray) else x
        for key, x in values.items()
        if x is not None
    }


def _reading(values: Mapping[str, Any]) -> RecordingSettings:
    defaults: Any = OmegaConf.to_container(OmegaConf.load(CONFIG_DIR / "system/recording.yaml"))
    if not (values.get("sensors") or values.get("coordinates")):  # no list is as an empty one
        values = {**values, "coordinates": None}
    return parse(RecordingSettings, defaults | _given(values))


def _array(values: Any) -> np.ndarray:
    try:
        return to_numpy(values)
    except ValueError:
        raise InputError(
            "Got arrays of unequal lengths. Join the runs, and label them with run=."
        ) from None


def _in_seconds(t: np.ndarray) -> np.ndarray:
    if t.ndim == 0 and isinstance(t.item(), datetime.timedelta):
        return np.asarray(pd.Timedelta(t.item()) / pd.Timedelta(seconds=1))
    return np.asarray(t / np.timedelta64(1, "s")) if t.dtype.kind == "m" else t


def _rate_of(step: np.ndarray) -> float:
    """A number above one is more likely a rate or a duration than a step."""
    if step.dtype.kind not in "iuf" or not 0 < step.item() <= 1:
        raise InputError(
            f"t={step.item()!r}: expected each sample's time, or a time step above 0 and up to "
            "1 s. Give t=1/rate for a rate, and t=step * np.arange(samples) for a longer step."
        )
    return 1 / step.item()


def _listed(values: Any) -> list[Any]:
    if values is None or isinstance(values, str | int):
        return [] if values is None else [values]
    return [x.item() if isinstance(x, np.generic) else x for x in values]


def _as_recording(
    data: tuple[Any, ...],
    named: dict[str, Any],
    coordinates: Sequence[str] | None,
    angles: Sequence[str | int] | None,
    inputs: Sequence[str] | None,
) -> Recording:
    if len(data) == 1 and isinstance(data[0], Recording):
        if named or any(map(_listed, (coordinates, angles, inputs))):
            raise InputError("A recording already has its columns and angles. Give them to read().")
        return data[0]
    if len(data) == 1 and isinstance(data[0], tuple | list):
        data = tuple(data[0])
    if (data and len(data) not in IN_ORDER) or not (data or "q" in named):
        got = ", ".join([*(type(each).__name__ for each in data), *(f"{key}=" for key in named)])
        raise InputError(
            f"fit got {got or 'no data'}: expected a recording from read(), or the arrays (t, q), "
            "(q, qdot, qddot) or (q, p, qdot, pdot)."
        )
    given = dict(zip(IN_ORDER.get(len(data), []), data, strict=True)) | named
    arrays = {key: _array(value) for key, value in given.items() if value is not None}
    q, rate = arrays["q"], None
    if q.ndim == 0:
        raise InputError(
            f"q={q.item()!r}: expected positions (samples, n). The time comes first: fit(t, q)."
        )
    if "t" in arrays:
        arrays["t"] = _in_seconds(arrays["t"])
        rate = _rate_of(arrays.pop("t")) if arrays["t"].size == 1 else None
    if (
        len(data) == 3
        and q.ndim == 1
        and len(q) > 2
        and np.ptp(np.diff(q)) < 1e-6 * abs(q[1] - q[0])
    ):
        raise InputError(
            "Three arrays are (q, qdot, qddot), but the first looks like times. "
            "Name each: t=, q=, qdot=."
        )
    n = 1 if q.ndim < 2 else min(q.shape) if q.ndim == 2 else q.shape[-1]
    names = _listed(coordinates) or [f"q{index + 1}" for index in range(n)]
    if "u" in arrays and arrays["u"].ndim < max(2, q.ndim):
        arrays["u"] = arrays["u"][..., None]
    table = table_of_arrays("The arrays", arrays | {"names": names})
    driving = [
        x for x in table.columns if x.heading not in names and re.fullmatch(r"u\d+", x.heading)
    ]
    inputs = _listed(inputs) or [column.heading for column in driving]
    if len(inputs) != len(driving):
        raise InputError(f"u has {len(driving)} columns, but inputs= names {len(inputs)}.")
    renamed = {
        column: Column(name, column.cells) for column, name in zip(driving, inputs, strict=True)
    }
    table.columns = [renamed.get(column, column) for column in table.columns]
    listed = _listed(angles)
    if any(not isinstance(x, str) and not -n <= x < n for x in listed):
        raise InputError(f"angles={listed}: expected names, or column numbers below {n}.")
    angular = [x if isinstance(x, str) else names[x] for x in listed]
    units = dict.fromkeys(angular, "rad") | ({"t": "s"} if "t" in arrays else {})
    reading = {"coordinates": names, "angles": angular, "inputs": inputs, "units": units}
    return read_table(table, _reading(reading | {"rate": rate}))
