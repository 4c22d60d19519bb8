"""Code that serves NumPy's arrays and torch's tensors alike, without importing torch.

A tensor can only exist once its owner has imported torch, so it is found in `sys.modules`.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

Array = Any  # a NumPy array or a torch tensor
NEWTON_STEPS = 20
FOUND = 1e-6  # the last of those steps, against the size of the root


def is_tensor(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def namespace(*arrays: Any) -> Any:
    """torch if any of them is a tensor, and otherwise NumPy."""
    return sys.modules["torch"] if any(map(is_tensor, arrays)) else np


def to_numpy(values: Array) -> np.ndarray:
    """Values that Python can branch on. Under torch's vmap, each is the largest of its batch."""
    if not is_tensor(values):
        return np.asarray(values)
    from nonholo.torch_transforms import read

    return read(values)


def like(values: Any, example: Array) -> Array:
    """`values` as the same kind of array as `example`, and on its device."""
    if not is_tensor(example):
        return to_numpy(values)
    if is_tensor(values):
        return values.to(example.device)
    return sys.modules["torch"].from_numpy(np.array(values, order="C")).to(example.device)


def is_differentiated(*arrays: Any) -> bool:
    """Whether the caller may take derivatives of what follows from these."""
    if not (tensors := [x for x in arrays if is_tensor(x)]):
        return False
    from nonholo.torch_transforms import tracked

    return tracked(*tensors)


def under_transform() -> bool:
    """Whether torch's vmap, jacrev or jacfwd is at work."""
    if "torch" not in sys.modules:
        return False
    from nonholo.torch_transforms import transformed

    return transformed()


@contextmanager
def gradients(enabled: bool | None = None) -> Iterator[None]:
    """Leaves torch's inference mode, which forbids the derivatives in the equations of motion."""
    if (torch := sys.modules.get("torch")) is None:
        yield
        return
    enabled = torch.is_grad_enabled() if enabled is None else enabled
    with torch.inference_mode(False), torch.set_grad_enabled(enabled):
        yield


def detached(values: Array) -> Array:
    return values.detach() if is_tensor(values) else values


def matvec(matrix: Array, vector: Array) -> Array:
    return (matrix * vector[..., None, :]).sum(-1)


def root_mean_square(values: Array) -> float:
    return float((values**2).mean() ** 0.5)


def relative_error(learned: Array, true: Array) -> float:
    size = root_mean_square(true)
    return root_mean_square(learned - true) / size if size else np.nan


def newton(change: Callable[[Array], Array], x: Array) -> Array:
    """Subtracts `change(x)` from x until that is rounding error. NaN where it finds no root."""
    xp = namespace(x)
    first = xp.amax(abs(detached(x)), -1)[..., None]
    for _ in range(NEWTON_STEPS):
        step = change(x)
        x = x - step
        size = xp.amax(abs(detached(x)), -1)[..., None]
        if not to_numpy(abs(step) > 1e-12 * size).any():
            break
    found = (abs(step) <= FOUND * xp.maximum(size, first)) & xp.isfinite(x)
    return xp.where(found.all(-1)[..., None], x, np.nan)
