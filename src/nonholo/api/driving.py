"""What a user gives `simulate` as `u`, as a `Drive`."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nonholo.api.arrays import Array, as_tensor, by_label, like
from nonholo.errors import InputError
from nonholo.mechanics.inputs import Drive, constant, signal

PLAIN = (float, np.float64, list, tuple, np.ndarray)  # answers that have no labels
Law = Callable[[float], Array] | Callable[[float, Any, Any], Array]


def as_drive(
    u: Any, names: Sequence[str], t: Tensor, batch: torch.Size, given: Sequence[Any]
) -> Drive:
    """A law gets tensors if any of `given` is one, and otherwise NumPy."""

    def converted(values: Any) -> Tensor:
        return as_tensor("u", by_label("u", values, names), t.device)

    def checked(values: Tensor, time_axis: tuple[int, ...] = ()) -> Tensor:
        shapes = [(*time_axis, *own, len(names)) for own in ((), batch)]
        if values.shape in shapes:
            return values
        if len(names) == 1 and (*values.shape, 1) in shapes:
            return values[..., None]
        raise InputError(
            f"u has shape {tuple(values.shape)}: expected "
            f"{' or '.join(map(str, dict.fromkeys(shapes)))}, with one entry for each of "
            f"{', '.join(names)} on the last axis."
        )

    if callable(u):
        feedback = _takes_the_state(u)

        def law(time: Tensor, q: Tensor, qdot: Tensor) -> Tensor:
            state = [like(x.clone(), *given) for x in (q, qdot)] if feedback else []
            return checked(converted(u(float(time.detach()), *state)))

        def of_arrays(time: float, q: np.ndarray, qdot: np.ndarray) -> np.ndarray:
            values = u(time, q.copy(), qdot.copy()) if feedback else u(time)
            if (
                type(values) in PLAIN
                and (own := np.array(values, ndmin=1)).shape == (len(names),)
                and own.dtype.kind == "f"
            ):
                return own
            return checked(converted(values)).detach().cpu().numpy()

        wants_arrays = not any(isinstance(x, Tensor) for x in given)
        return Drive(law, feedback=feedback, of_arrays=of_arrays if wants_arrays else None)
    values = converted(u)
    if values.ndim == 0 or (values.ndim == 1 and (len(names) > 1 or len(values) == 1)):
        return constant(checked(values))
    return signal(t, checked(values, (len(t),)))


def _takes_the_state(law: Callable[..., Any]) -> bool:
    """Whether it is u(t, q, qdot), and not u(t)."""
    try:
        signature = inspect.signature(law.forward if isinstance(law, torch.nn.Module) else law)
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
