"""A user's arrays, labelled tables and times as float64 arrays. Tensors stay tensors."""

import datetime
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from nonholo.arrays import Array, is_tensor
from nonholo.errors import InputError

DURATIONS = (np.timedelta64, datetime.timedelta)


def as_array(name: str, array: Any) -> Array:
    if is_tensor(array):
        # A tensor made in inference mode cannot enter the graph of a derivative.
        return array.double().clone() if array.is_inference() else array.double()
    try:
        if (kind := np.asarray(array).dtype).kind in "mMc":
            raise TypeError(f"it holds {kind}, and real numbers were expected.")
        return np.array(array, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not an array of numbers: {error}") from None


def first_tensor(*given: Any) -> Any:
    """What results are to be `like`: a tensor if any of these is one."""
    return next(filter(is_tensor, given), None)


def in_seconds(times: Any) -> Any:
    """Durations as seconds, and dates as seconds after the first. Numbers stay as they are."""
    if isinstance(times, DURATIONS):
        return (
            times / np.timedelta64(1, "s")
            if isinstance(times, np.generic)
            else times.total_seconds()
        )
    if (
        times is None
        or is_tensor(times)
        or (type(times) is np.ndarray and times.dtype.kind in "iuf")
    ):
        return times
    import pandas as pd  # slow to import

    try:
        index = pd.Index(times).infer_objects()
    except (TypeError, ValueError):
        return times  # not one-dimensional, which the caller explains
    if isinstance(index, pd.DatetimeIndex):
        index = index - index.min()
    if isinstance(index, pd.TimedeltaIndex):
        return (index / pd.Timedelta(seconds=1)).to_numpy()
    return times


def by_label(name: str, array: Any, *spellings: Sequence[str]) -> Any:
    """The entries of a Series, or the columns of a DataFrame, that the first whole spelling names.

    Anything without labels in words goes by position.
    """
    if (pd := sys.modules.get("pandas")) is None or not isinstance(array, pd.Series | pd.DataFrame):
        return array
    labels = list(array.axes[-1])
    if not any(isinstance(label, str) for label in labels):
        return array
    for names in spellings:
        if all(labels.count(label) == 1 for label in names):
            return array[list(names)]
    message = (
        f"{name} is labelled {', '.join(map(str, labels))}: expected {', '.join(spellings[0])}."
    )
    if len(labels) != len(spellings[0]) or any(
        label in names and label != expected
        for names in spellings
        for label, expected in zip(labels, names, strict=True)
    ):
        raise InputError(f"{message} Rename the labels, or give .to_numpy() to go by position.")
    warnings.warn(f"{message} It is taken by position; .to_numpy() says so.", stacklevel=2)
    return array
