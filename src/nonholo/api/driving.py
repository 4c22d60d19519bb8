"""What a user gives `simulate` as `u`, as a `Drive`."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nonholo.api.arrays import as_array, by_label
from nonholo.arrays import Array, like, to_numpy
from nonholo.equations.inputs import Drive, Law, Signal
from nonholo.errors import InputError

PLAIN = (float, np.float64, list, tuple, np.ndarray)  # answers that have no labels
Shape = tuple[int, ...]


def as_drive(u: Any, names: Sequence[str], t: np.ndarray, start: Array) -> Drive:
    """A law gets the same kind of arrays as `start`, which has the positions."""
    batch = tuple(start.shape[:-1])
    if not callable(u):
        return _of_values(like(as_array("u", by_label("u", u, names)), start), names, t, batch)
    feedback = takes_the_state(u)

    def law(time: float, q: Array, qdot: Array) -> Array:
        values = (
            u(float(time), like(q, start) + 0, like(qdot, start) + 0)
            if feedback
            else u(float(time))
        )
        if (
            type(values) in PLAIN
            and (plain := np.array(values, ndmin=1)).shape == (len(names),)
            and plain.dtype.kind == "f"
        ):
            return like(plain, start)
        values = like(as_array("u", by_label("u", values, names)), start)
        if not (readings := _readings(values, batch, len(names))):
            raise _wrong_shape(values, [(len(names),), (*batch, len(names))], names)
        return readings[0]

    return Law(law, feedback)


def _of_values(values: Array, names: Sequence[str], t: np.ndarray, batch: Shape) -> Signal:
    """A constant or a signal, for all starts or for each. Its shape must allow only one meaning."""
    k, steps = len(names), len(t)
    meanings = [x[None] for x in _readings(values, batch, k)]
    if values.shape == (1, *batch, k) and batch:
        meanings.append(values)
    if values.ndim and len(values) == steps:
        meanings += _readings(values, batch, k, (steps,))
    if not meanings:
        shapes = [(*time, *starts, k) for time in ((), (steps,)) for starts in ((), batch)]
        raise _wrong_shape(values, shapes, names)
    aligned = [x.reshape(len(x), *[1] * (len(batch) + 2 - x.ndim), *x.shape[1:]) for x in meanings]
    if any(to_numpy(x != aligned[0]).any() for x in aligned[1:] if x.shape != aligned[0].shape):
        raise InputError(
            f"u has shape {tuple(values.shape)}, and there are as many starts as times: it may be "
            f"a constant for each start, or one signal for all. Give it as {(1, *batch, k)} for "
            f"the first, or as {(steps, *[1] * len(batch), k)} for the second."
        )
    return (
        Signal.constant(meanings[0][0]) if len(meanings[0]) == 1 else Signal.sampled(t, meanings[0])
    )


def _readings(values: Array, batch: Shape, k: int, time_axis: tuple[int, ...] = ()) -> list[Array]:
    """`values` as (*time_axis, ..., k), in each way that they fit. One input needs no last axis."""
    readings = []
    for reading in (values, values[..., None]) if k == 1 else (values,):
        starts = reading.shape[len(time_axis) : -1]
        if reading.shape == (*time_axis, *starts, k) and starts in ((), batch):
            readings.append(reading)
        elif time_axis and reading.shape == (*time_axis, *[1] * len(batch), k):
            readings.append(reading.reshape(*time_axis, k))
    return readings


def _wrong_shape(values: Array, shapes: list[tuple[int, ...]], names: Sequence[str]) -> InputError:
    return InputError(
        f"u has shape {tuple(values.shape)}: expected "
        f"{' or '.join(map(str, dict.fromkeys(shapes)))}, with one entry for each of "
        f"{', '.join(names)} on the last axis."
    )


def takes_the_state(law: Callable[..., Any]) -> bool:
    """Whether it is u(t, q, qdot), and not u(t)."""
    try:
        signature = inspect.signature(getattr(law, "forward", law))
    except ValueError:  # compiled, as np.sin is
        return False

    def accepts(count: int) -> bool:
        try:
            signature.bind(*range(count))
        except TypeError:
            return False
        return True

    if accepts(1) and accepts(3):
        # Further arguments with values of their own are options, as a spline's `nu=0` is.
        second = list(signature.parameters.values())[:2][-1]
        return second.name == "q" or second.default is None or second.default is second.empty
    if not (accepts(1) or accepts(3)):
        raise InputError(f"u is a function of {signature}: expected u(t) or u(t, q, qdot).")
    return accepts(3)
