"""The activation functions that a network may use."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from nonholo.torch_transforms import transformed


class _Silu(torch.autograd.Function):
    """SiLU with its slope and sigmoid as outputs, so derivatives of any order reuse them.

    Differentiating torch's own SiLU twice takes five exponentials. This takes one.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        sigmoid = x.sigmoid()
        value = x * sigmoid
        slope = torch.lerp(value, x.new_ones(()).expand_as(x), sigmoid)
        ctx.save_for_backward(slope, sigmoid)
        ctx.set_materialize_grads(False)
        return value, slope, sigmoid

    @staticmethod
    def backward(ctx: Any, *by: Tensor | None) -> Tensor | None:
        by_value, by_slope, by_sigmoid = by
        slope, sigmoid = ctx.saved_tensors
        pairs = [] if by_value is None else [(by_value, slope)]
        if by_slope is not None:
            pairs.append((by_slope, torch.addcmul(slope + sigmoid, slope, sigmoid, value=-2)))
        if by_sigmoid is not None:
            pairs.append((by_sigmoid, sigmoid * (1 - sigmoid)))
        total = None
        for incoming, local in pairs:
            total = incoming * local if total is None else total.addcmul(incoming, local)
        return total


def silu(x: Tensor) -> Tensor:
    return x * x.sigmoid() if transformed() else _Silu.apply(x)[0]


ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "silu": silu,
    "tanh": torch.tanh,
    "gelu": functional.gelu,
    "softplus": functional.softplus,
    "sin": torch.sin,
}
