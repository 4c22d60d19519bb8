"""The loss on the validation samples, of which each rank holds a part."""

import torch
from torch import Tensor

from nonholo.networks.learning.losses import Loss
from nonholo.networks.learning.progress import TERMS, Record
from nonholo.networks.learning.ranks import Ranks
from nonholo.networks.models.families import LearnedModel

CHUNK = 1024


class Validation:
    def __init__(self, model: LearnedModel, table: Tensor, ranks: Ranks) -> None:
        self.model, self.ranks, self.count = model, ranks, len(table)
        self.batches = ranks.part(table).T.contiguous().split(CHUNK, 1)

    def sums(self, loss: Loss, columns: Tensor) -> Tensor:
        return loss(self.model, columns).detach() * columns.shape[1]

    def means(self, sums: list[Tensor]) -> Record:
        """The terms over all ranks, from this rank's `sums` of each of its batches."""
        means = self.ranks.add(torch.stack(sums).sum(0)) / self.count
        return dict(zip(TERMS, means.tolist(), strict=True))

    def terms(self, loss: Loss) -> Record:
        return self.means([self.sums(loss, columns) for columns in self.batches])
