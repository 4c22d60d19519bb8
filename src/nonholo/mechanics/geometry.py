"""Orthonormal bases of the constraints, with the batch last, as the networks have it.

On a few rows and many samples, that order is several times faster.
"""

import torch
from torch import Tensor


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
