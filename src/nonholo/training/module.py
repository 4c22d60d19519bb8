"""The LightningModule around a model's networks and loss."""

import time

import torch
from lightning import LightningModule
from torch import Tensor

from nonholo.data.samples import Samples
from nonholo.networks.learning.learner import Learner
from nonholo.networks.learning.progress import Record
from nonholo.networks.learning.ranks import Ranks
from nonholo.networks.models.layers import copy_weights
from nonholo.storage.checkpoint import Checkpoint
from nonholo.training import signals


class NonholoModule(LightningModule):
    """Carries training on from `start`, which for a new run is step zero.

    Optimisation is manual: gradients come from a tape, and are summed over the ranks in one piece.
    """

    learner: Learner

    def __init__(self, start: Checkpoint, train: Samples, validation: Samples) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.start, self.model = start, start.networks()
        self.tables = [self.model.scaling.table(samples) for samples in (train, validation)]
        self.record: Record = {}  # of the latest validation
        self.stop_signal = 0  # what the ranks have agreed on
        self._validation_sums: list[Tensor] = []
        self._clock_zero = 0.0

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        """None yet: each stage brings its own."""
        return []

    def on_fit_start(self) -> None:
        start = self.start
        assert start.progress is not None
        self._clock_zero = time.monotonic() - start.progress.seconds
        ranks = Ranks(self.global_rank, self.trainer.world_size)
        for tensor in self.model.state_dict().values():
            ranks.broadcast(tensor)  # an eigenvector's sign may differ from rank to rank
        train, validation = (table.to(self.device) for table in self.tables)
        self.learner = Learner(
            start.settings, self.model, start.progress, start.optimizer, train, validation, ranks
        )

    def training_step(self, block: Tensor) -> None:
        learner = self.learner
        learner.train(block)
        self.trainer.optimizers = [] if learner.stepper is None else [learner.stepper.optimizer]
        shared = self.tables[0].new_tensor(
            [time.monotonic() - self._clock_zero, max([0, *signals.received])]
        )
        seconds, signal = learner.ranks.largest(shared.to(self.device)).tolist()
        self.stop_signal = int(signal)
        if not learner.finished:  # a finished run that is resumed only writes its results again
            learner.progress.seconds = seconds
        if learner.spent >= 1:
            self.trainer.should_stop = True  # Lightning validates once more

    def validation_step(self, columns: Tensor) -> None:
        self._validation_sums.append(self.learner.validation.sums(self.learner.loss, columns))

    def on_validation_epoch_end(self) -> None:
        terms = self.learner.validation.means(self._validation_sums)
        self._validation_sums = []
        if not self.learner.finished:
            self.record = self.learner.record_validation(terms)
        if self.learner.finished:
            self.trainer.should_stop = True

    def last_checkpoint(self) -> Checkpoint:
        learner, start = self.learner, self.start
        progress = learner.progress
        optimizer = None if learner.stepper is None else learner.stepper.optimizer.state_dict()
        weights = copy_weights(self.model)
        return Checkpoint(
            start.settings,
            start.layout,
            weights,
            progress.step,
            None,
            progress,
            optimizer,
            estimate=start.estimate,
        )
