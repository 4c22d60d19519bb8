"""Which samples each step trains on."""

import torch
from torch import Tensor

from nonholo.data.streams import Stream


class BatchOrder:
    """A reshuffle every epoch that follows from the seed and the step, so it needs no saving."""

    def __init__(self, count: int, batch_size: int, seed: int) -> None:
        self.count, self.seed = count, seed
        self.batch_size = min(batch_size, count)
        self.per_epoch = count // self.batch_size
        self._epoch, self._shuffled = -1, torch.empty(0)

    def __getitem__(self, step: int) -> Tensor:
        epoch, index = divmod(step, self.per_epoch)
        if epoch != self._epoch:
            permutation = Stream.ORDER.generator(self.seed, epoch).permutation(self.count)
            self._epoch, self._shuffled = epoch, torch.from_numpy(permutation)
        return self._shuffled[index * self.batch_size : (index + 1) * self.batch_size]
