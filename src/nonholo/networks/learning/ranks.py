"""The processes of a data parallel run. With one process, every method does nothing."""

from dataclasses import dataclass

import torch.distributed as dist
from torch import Tensor


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    size: int = 1

    def part(self, rows: Tensor) -> Tensor:
        return rows if self.size == 1 else rows[self.rank :: self.size]

    def add(self, values: Tensor) -> Tensor:
        """Sum over the ranks, in place."""
        if self.size > 1:
            dist.all_reduce(values)
        return values

    def largest(self, values: Tensor) -> Tensor:
        if self.size > 1:
            dist.all_reduce(values, dist.ReduceOp.MAX)
        return values

    def broadcast(self, values: Tensor) -> Tensor:
        """Overwrite with the first rank's values."""
        if self.size > 1:
            dist.broadcast(values, 0)
        return values
