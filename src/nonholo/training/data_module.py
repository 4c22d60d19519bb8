"""Clean and noisy samples for Lightning.

Samples stay on the device, so a training batch is a block of sample indices, one row a step.
Blocks spread Lightning's overhead over many steps; their size does not affect the result.
An epoch is the stretch between two validations.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import torch
from lightning import LightningDataModule
from torch import Tensor

from nonholo.data.samples import Samples
from nonholo.networks.learning.learner import Learner
from nonholo.networks.learning.order import BatchOrder
from nonholo.settings import Settings

if TYPE_CHECKING:
    from lightning import Trainer

LONGEST_BLOCK = 50
BLOCK_WORK = 1e9  # weights × samples: under a second, so that signals are answered soon


class _Blocks:
    def __init__(self, order: BatchOrder, steps: range, size: int) -> None:
        self.order = order
        self.blocks = [steps[first : first + size] for first in range(0, len(steps) or 1, size)]

    def __len__(self) -> int:
        return len(self.blocks)

    def __iter__(self) -> Iterator[Tensor]:
        for block in self.blocks:
            yield torch.stack([self.order[step] for step in block]) if block else torch.empty(0)


class _Batches:
    """Lightning would take a plain list for several loaders."""

    def __init__(self, batches: tuple[Tensor, ...]) -> None:
        self.batches = batches

    def __len__(self) -> int:
        return len(self.batches)

    def __iter__(self) -> Iterator[Tensor]:
        return iter(self.batches)


class SamplesDataModule(LightningDataModule):
    trainer: "Trainer"

    def __init__(self, train: Samples, validation: Samples, settings: Settings) -> None:
        super().__init__()
        self.train, self.validation = train, validation
        self.order = BatchOrder(len(train), settings.trainer.batch_size, settings.seed)

    def train_dataloader(self) -> _Blocks:
        learner = self._learner()
        work = self.order.batch_size * sum(weight.numel() for weight in learner.model.parameters())
        size = max(1, min(LONGEST_BLOCK, int(BLOCK_WORK / work)))
        return _Blocks(self.order, learner.steps_to_validation(), size)

    def val_dataloader(self) -> _Batches:
        return _Batches(self._learner().validation.batches)

    def _learner(self) -> Learner:
        learner = self.trainer.lightning_module.learner
        assert isinstance(learner, Learner)
        return learner
