"""One training step: the loss and its gradient from a tape, then the optimiser."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from nonholo.networks.learning.losses import Loss
from nonholo.networks.learning.progress import TERMS
from nonholo.networks.learning.ranks import Ranks
from nonholo.networks.learning.replay import Tape
from nonholo.networks.learning.soap import Soap
from nonholo.networks.models.families import LearnedModel
from nonholo.settings import OptimizerSettings


class Stepper:
    """Trains the named networks on rows of `table`. No step copies anything to the host."""

    def __init__(
        self,
        model: LearnedModel,
        names: Sequence[str],
        loss: Loss,
        settings: OptimizerSettings,
        table: Tensor,
        ranks: Ranks,
    ) -> None:
        self.model, self.loss, self.table, self.ranks = model, loss, table, ranks
        networks = {name: model.networks()[name] for name in names}
        self.own_terms = {term for network in networks.values() for term in network.terms}
        groups = [
            {"name": name, "params": list(net.parameters())} for name, net in networks.items()
        ]
        self.optimizer: torch.optim.Optimizer
        if settings.refresh_every is None:
            self.optimizer = torch.optim.Adam(groups, settings.lr, settings.betas, fused=True)
        else:
            self.optimizer = Soap(
                groups, settings.lr, settings.betas, settings.refresh_every, ranks.broadcast
            )
        self.weights = [weight for net in networks.values() for weight in net.parameters()]
        # The loss terms travel with the gradient, so one reduction serves both.
        sizes = [len(TERMS), *(weight.numel() for weight in self.weights)]
        self.flat = table.new_zeros(sum(sizes))
        self.terms, *gradients = self.flat.split(sizes)
        for weight, gradient in zip(self.weights, gradients, strict=True):
            weight.grad = gradient.view_as(weight)
        self.indices = torch.empty(0)
        self.part_of_batch = 1.0
        self.tape: Tape | None = None

    def terms_and_gradient(self) -> list[Tensor]:
        with torch.enable_grad():
            columns = self.table.index_select(0, self.indices).T.contiguous()
            terms = self.loss(self.model, columns, self.own_terms) * self.part_of_batch
            gradients = torch.autograd.grad(terms.sum(), self.weights, materialize_grads=True)
        return [terms, *gradients]

    def step(self, batch: Tensor, rates: Mapping[str, float]) -> Tensor:
        """Train on this rank's part of `batch`, and give the whole batch's loss terms.

        The next step overwrites them.
        """
        indices = self.ranks.part(batch)
        if self.tape is None:
            self.indices, self.part_of_batch = indices.clone(), len(indices) / len(batch)
            self.tape = Tape(self.terms_and_gradient, [self.indices, *self.weights])
        self.indices.copy_(indices)
        torch.cat([part.reshape(-1) for part in self.tape()], out=self.flat)
        self.ranks.add(self.flat)
        for group in self.optimizer.param_groups:
            group["lr"] = rates[group["name"]]
        self.optimizer.step()
        return self.terms
