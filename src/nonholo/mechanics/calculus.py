"""Partial derivatives that work in any grad mode, and stay differentiable."""

from collections.abc import Callable, Iterator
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


def rate_of_gradient(
    function: Callable[[Tensor, Tensor], Tensor], q: Tensor, x: Tensor, qdot: Tensor, xdot: Tensor
) -> Tensor:
    """d/dt of ∂function/∂x, where (q, x) moves at the given rates."""
    with independent(q, x) as (q, x):
        by_q, by_x = gradient(function(q, x), q, x)
        return gradient(by_q * qdot.clone() + by_x * xdot.clone(), x)[0]


def detached_unless_tracked(result: Tensor, *sources: Tensor) -> Tensor:
    """Taking a derivative leaves a graph behind, even where nobody asked for one."""
    tracked = torch.is_grad_enabled() and any(source.requires_grad for source in sources)
    return result if tracked else result.detach()


def copies(values: Tensor, count: int) -> Tensor:
    """(..., n) as (..., count, n)."""
    return values.unsqueeze(-2).expand(*values.shape[:-1], count, values.shape[-1])


def diagonal(matrix: Tensor) -> Tensor:
    return (matrix * torch.eye(matrix.shape[-1]).to(matrix)).sum(-1)


def matvec(matrix: Tensor, vector: Tensor) -> Tensor:
    return (matrix * vector.unsqueeze(-2)).sum(-1)


def solve(matrix: Tensor, vector: Tensor) -> Tensor:
    """A singular matrix spoils its own sample with NaN or inf, and no other."""
    return torch.linalg.solve_ex(matrix, vector.unsqueeze(-1))[0].squeeze(-1)
