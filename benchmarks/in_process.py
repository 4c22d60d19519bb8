"""Training in this process, for benchmarks that look inside a run."""

import torch

from nonholo.cli.hydra_setup import compose_settings
from nonholo.networks.learning.learner import Learner
from nonholo.networks.learning.ranks import Ranks
from nonholo.pipeline import prepare
from nonholo.stages.system_task import SystemTask
from nonholo.training.data_module import SamplesDataModule
from nonholo.training.fitting import first_checkpoint


class Bench:
    """A system, its data, and a learner that has been started but not trained."""

    def __init__(self, *overrides: str, learner: type[Learner] = Learner) -> None:
        settings = self.settings = compose_settings(*overrides)
        torch.set_num_threads(settings.trainer.threads or torch.get_num_threads())
        problem = prepare(settings)
        assert isinstance(problem, SystemTask)
        self.system = problem.system
        self.data = SamplesDataModule(problem.train, problem.validation, settings)
        start = first_checkpoint(settings, problem.layout, self.data.train)
        model = start.networks()
        train, validation = (
            model.scaling.table(x) for x in (self.data.train, self.data.validation)
        )
        assert start.progress is not None
        self.learner = learner(settings, model, start.progress, None, train, validation, Ranks())

    def train(self, steps: range) -> None:
        batches = [self.data.order[step] for step in steps]
        self.learner.train(torch.stack(batches) if batches else torch.empty(0))
