"""Training in this process, for benchmarks that look inside a run."""

import torch

from nonholo.cli.hydra_setup import compose_settings
from nonholo.optim.learner import Learner
from nonholo.optim.ranks import Ranks
from nonholo.pipeline import first_checkpoint
from nonholo.sources.source import open_source


class Bench:
    """A system, its data, and a learner that has been started but not trained."""

    def __init__(self, *overrides: str, learner: type[Learner] = Learner) -> None:
        settings = self.settings = compose_settings(*overrides)
        torch.set_num_threads(settings.trainer.threads or torch.get_num_threads())
        source = open_source(settings)
        assert source.system is not None
        self.system, self.data = source.system, source.data({})
        start = first_checkpoint(settings, source.layout, self.data.train)
        model = start.model()
        train, validation = (
            model.scaling.table(x) for x in (self.data.train, self.data.validation)
        )
        assert start.progress is not None
        self.learner = learner(settings, model, start.progress, None, train, validation, Ranks())

    def train(self, steps: range) -> None:
        batches = [self.data.order[step] for step in steps]
        self.learner.train(torch.stack(batches) if batches else torch.empty(0))
