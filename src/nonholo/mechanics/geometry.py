"""What the constraints [A, b] mean, however they are mixed.

The first two functions take the batch last, as the networks do: on a few rows and many
samples, that order is several times faster.
"""

import torch
from torch import Tensor

from nonholo.mechanics.calculus import matvec


def orthonormalise(rows: Tensor, n: int) -> Tensor:
    """Gram-Schmidt on `rows` (m, k, ...) by their first n entries; the rest are carried."""
    done: list[Tensor] = []
    while len(rows):
        first, rows = rows.split([1, len(rows) - 1])
        head = first[:, :n]
        unit = first * (head * head).sum(1, keepdim=True).rsqrt()
        done.append(unit)
        if len(rows):
            rows = rows - unit * (rows[:, :n] * unit[:, :n]).sum(1, keepdim=True)
    return torch.cat(done) if done else rows


def part_along(basis: Tensor, vectors: Tensor) -> Tensor:
    """The part of `vectors` (n, ...) in the span of the orthonormal `basis` (m, n, ...)."""
    return (basis * (basis * vectors).sum(1, keepdim=True)).sum(0)


def normalised(A: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """The same constraints with A orthonormal, so that |A q̇ − b| is a distance."""
    rows = torch.cat([A, b.unsqueeze(-1)], -1).movedim((-2, -1), (0, 1))
    rows = orthonormalise(rows, A.shape[-1]).movedim((0, 1), (-2, -1))
    return rows[..., :-1], rows[..., -1]


def violation(A: Tensor, b: Tensor, qdot: Tensor) -> Tensor:
    """A q̇ − b, shaped (..., m)."""
    return matvec(A, qdot) - b


def root_mean_square(values: Tensor) -> float:
    return float(values.square().mean().sqrt())


def relative_error(learned: Tensor, true: Tensor) -> float:
    return float((learned - true).norm() / true.norm())
