"""What code needs to run under `torch.func`'s vmap, jacrev and jacfwd too."""

from typing import Any

import numpy as np
import torch
from torch import Tensor


def transformed() -> bool:
    """Whether a transform is at work. Its one public sign is that it forbids new leaves."""
    try:
        torch.empty(0).requires_grad_()
    except RuntimeError:
        return True
    return False


class _Read(torch.autograd.Function):
    @staticmethod
    def forward(values: Tensor) -> np.ndarray:
        return values.cpu().numpy()

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        pass

    @staticmethod
    def vmap(info: Any, in_dims: tuple[int], values: Tensor) -> tuple[np.ndarray, None]:
        return _Read.apply(values.amax(in_dims[0])), None


def read(values: Tensor) -> np.ndarray:
    """Values that Python can branch on. Under vmap, each is the largest among the members."""
    return _Read.apply(values.detach()) if transformed() else values.detach().cpu().numpy()


def tracked(*sources: Tensor) -> bool:
    """Whether the caller may differentiate what follows from these."""
    return transformed() or (torch.is_grad_enabled() and any(x.requires_grad for x in sources))
