"""A user's arrays, labelled tables and times as float64 tensors, and back."""

import datetime
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from nonholo.errors import InputError

Array = ArrayLike | Tensor
DURATIONS = (np.timedelta64, datetime.timedelta)


def as_tensor(name: str, array: Any, device: torch.device) -> Tensor:
    if isinstance(array, Tensor):
        # A tensor made in inference mode cannot enter the graph of a derivative.
        return array.to(device, torch.float64, copy=array.is_inference())
    try:
        if (kind := np.asarray(array).dtype).kind in "mMc":
            raise TypeError(f"it holds {kind}, and real numbers were expected.")
        return torch.from_numpy(np.array(array, dtype=np.float64, order="C")).to(device)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not an array of numbers: {error}") from None


def like(result: Tensor, *given: Any) -> Any:
    """A tensor if any of `given` is one, and otherwise NumPy."""
    tensor = next((array for array in given if isinstance(array, Tensor)), None)
    return result.detach().cpu().numpy() if tensor is None else result.to(tensor.device)


def in_seconds(times: Any) -> Any:
    """Durations as seconds, and dates as seconds after the first. Numbers stay as they are."""
    if isinstance(times, DURATIONS):
        return (
            times / np.timedelta64(1, "s")
            if isinstance(times, np.generic)
            else times.total_seconds()
        )
    if isinstance(times, Tensor):
        return times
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
    if not isinstance(array, pd.Series | pd.DataFrame):
        return array
    labels = list(array.axes[-1])
    if not any(isinstance(label, str) for label in labels):
        return array
    for names in spellings:
        if all(labels.count(own) == 1 for own in names):
            return array[list(names)]
    message = (
        f"{name} is labelled {', '.join(map(str, labels))}: expected {', '.join(spellings[0])}."
    )
    if len(labels) != len(spellings[0]) or any(
        label in names and label != own
        for names in spellings
        for label, own in zip(labels, names, strict=True)
    ):
        raise InputError(f"{message} Rename the labels, or give .to_numpy() to go by position.")
    warnings.warn(f"{message} It is taken by position; .to_numpy() says so.", stacklevel=2)
    return array
