"""Partial derivatives that work in any grad mode, and stay differentiable."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor


@contextmanager
def independent(*values: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """Fresh variables, so that ∂/∂q is partial even where the caller computed p from q."""
    with torch.inference_mode(False), torch.enable_grad():
        yield tuple(
            value.view_as(value) if value.requires_grad else _leaf(value) for value in values
        )


def _leaf(value: Tensor) -> Tensor:
    return (value.clone() if value.is_inference() else value.detach()).requires_grad_()


def gradient(values: Tensor, *variables: Tensor) -> tuple[Tensor, ...]:
    """Each sample's gradient, for `values` whose samples do not depend on one another."""
    if not values.requires_grad:
        return tuple(torch.zeros_like(variable) for variable in variables)
    return torch.autograd.grad(values.sum(), variables, create_graph=True, materialize_grads=True)


def matvec(matrix: Tensor, vector: Tensor) -> Tensor:
    return (matrix * vector.unsqueeze(-2)).sum(-1)


def solve(matrix: Tensor, vector: Tensor) -> Tensor:
    """A singular matrix spoils its own sample with NaN or inf, and no other."""
    return torch.linalg.solve_ex(matrix, vector.unsqueeze(-1))[0].squeeze(-1)
