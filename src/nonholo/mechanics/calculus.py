"""Partial derivatives that work in any grad mode, and stay differentiable."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from nonholo.arrays import matvec
from nonholo.torch_transforms import tracked, transformed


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


def partials(
    function: Callable[..., Tensor | tuple[Tensor, ...]], *values: Tensor
) -> tuple[Tensor, ...]:
    """Each sample's gradients of `function`'s first result, followed by its other results."""

    def total(*variables: Tensor) -> tuple[Tensor, list[Tensor]]:
        results = function(*variables)
        first, *others = results if isinstance(results, tuple) else (results,)
        return first.sum(), others

    # torch.func only where it must be: it forbids NumPy, which a user's system may call.
    if transformed():
        slopes, others = torch.func.grad(total, tuple(range(len(values))), has_aux=True)(*values)
        return *slopes, *others
    with independent(*values) as variables:
        summed, others = total(*variables)
        return *gradient(summed, *variables), *others


def rate_of_gradient(
    function: Callable[[Tensor, Tensor], Tensor], q: Tensor, x: Tensor, qdot: Tensor, xdot: Tensor
) -> Tensor:
    """d/dt of ∂function/∂x, where (q, x) moves at the given rates."""

    def rate(x: Tensor) -> Tensor:
        by_q, by_x = partials(function, q, x)
        return by_q * qdot.clone() + by_x * xdot.clone()

    return partials(rate, x)[0]


def detached_unless_tracked(result: Tensor, *sources: Tensor) -> Tensor:
    """Taking a derivative leaves a graph behind, even where nobody asked for one."""
    return result if tracked(*sources) else result.detach()


def copies(values: Tensor, count: int) -> Tensor:
    """(..., n) as (..., count, n)."""
    return values.unsqueeze(-2).expand(*values.shape[:-1], count, values.shape[-1])


def diagonal(matrix: Tensor) -> Tensor:
    return (matrix * torch.eye(matrix.shape[-1]).to(matrix)).sum(-1)


def solve(matrix: Tensor, vector: Tensor) -> Tensor:
    """A singular matrix spoils its own sample with NaN or inf, and no other."""
    if transformed():  # torch's solve has silently wrong forward derivatives in nested transforms
        return matvec(torch.linalg.inv_ex(matrix)[0], vector)
    return torch.linalg.solve_ex(matrix, vector.unsqueeze(-1))[0].squeeze(-1)
