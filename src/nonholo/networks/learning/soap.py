"""SOAP (Vyas et al., arXiv 2409.11321): Adam in the eigenbasis of the Shampoo factors."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

FACTOR_UPDATES = 5  # of the Shampoo factors, between two refreshes of the bases


class Soap(torch.optim.Optimizer):
    """For matrices, each with its bias as a column.

    Both moments live in the rotated basis, in one flat tensor each, so a step costs four
    products a matrix and a handful of other kernels in all. The rotated update is clamped to
    ±1; without that, a direction that has long been quiet makes the run diverge.
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: float,
        betas: tuple[float, float],
        refresh_every: int,
        broadcast: Callable[[Tensor], object] = lambda bases: None,
    ) -> None:
        super().__init__(params, {"lr": lr})
        self.betas, self.refresh_every, self.steps = betas, refresh_every, 0
        self.broadcast = broadcast  # gives every rank one eigenbasis
        self.weights = [weight for group in self.param_groups for weight in group["params"]]
        like = self.weights[0].detach()
        shapes = [tuple(weight.shape) for weight in self.weights]
        squares = [(size, size) for shape in shapes for size in shape]
        self.flat: dict[str, Tensor] = {}
        self.views: dict[str, list[Tensor]] = {}
        for name in ("mean", "square", "work", "factor", "basis"):
            parts = squares if name in ("factor", "basis") else shapes
            self.flat[name] = like.new_zeros(sum(rows * columns for rows, columns in parts))
            pieces = self.flat[name].split([rows * columns for rows, columns in parts])
            self.views[name] = [x.view(shape) for x, shape in zip(pieces, parts, strict=True)]
        for basis in self.views["basis"]:
            basis.fill_diagonal_(1)
        bases = self.views["basis"]
        self.rotations = [
            (left, left.T, right, right.T, work, torch.empty_like(work))
            for left, right, work in zip(bases[::2], bases[1::2], self.views["work"], strict=True)
        ]

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        if closure is not None:
            with torch.enable_grad():
                closure()
        self.steps += 1
        # The factors change fastest at the start.
        interval = min(self.refresh_every, 1 + self.steps // 8)
        refresh = self.steps % interval == 0
        if refresh or self.steps % max(1, interval // FACTOR_UPDATES) == 0:
            self._update_factors(self.betas[1] ** max(1, interval // FACTOR_UPDATES))
        if refresh:
            self._refresh_bases()
        for weight, (_, left_t, right, _, work, half) in zip(
            self.weights, self.rotations, strict=True
        ):
            torch.mm(torch.mm(left_t, weight.grad, out=half), right, out=work)
        mean, square, work = self.flat["mean"], self.flat["square"], self.flat["work"]
        mean.lerp_(work, 1 - self.betas[0])
        square.lerp_(work.square_(), 1 - self.betas[1])
        torch.sqrt(square, out=work).clamp_min_(torch.finfo(work.dtype).tiny ** 0.5)
        torch.div(mean, work, out=work).clamp_(-1, 1)
        debias = (1 - self.betas[1] ** self.steps) ** 0.5 / (1 - self.betas[0] ** self.steps)
        rotations = iter(self.rotations)
        for group in self.param_groups:
            for weight, (left, _, _, right_t, work, half) in zip(
                group["params"], rotations, strict=False
            ):
                weight.addmm_(torch.mm(left, work, out=half), right_t, alpha=-group["lr"] * debias)

    def _update_factors(self, decay: float) -> None:
        factors = self.views["factor"]
        for weight, left, right in zip(self.weights, factors[::2], factors[1::2], strict=True):
            left.addmm_(weight.grad, weight.grad.T, beta=decay, alpha=1 - decay)
            right.addmm_(weight.grad.T, weight.grad, beta=decay, alpha=1 - decay)

    def _refresh_bases(self) -> None:
        old = [basis.clone() for basis in self.views["basis"]]
        for factor, basis in zip(self.views["factor"], self.views["basis"], strict=True):
            # A diverged run has NaN here. It is reported through its loss, not by LAPACK.
            unit = (factor.double() / factor.trace()).nan_to_num(0.0, 0.0, 0.0)
            basis.copy_(torch.linalg.eigh(unit)[1])
        self.broadcast(self.flat["basis"])
        turns = [new.T @ basis for new, basis in zip(self.views["basis"], old, strict=True)]
        moments = zip(
            self.views["mean"], self.views["square"], turns[::2], turns[1::2], strict=True
        )
        for mean, square, left, right in moments:
            mean.copy_(left @ mean @ right.T)
            square.copy_(left.square() @ square @ right.square().T)

    def state_dict(self) -> dict[str, Any]:
        return {"steps": self.steps} | {k: v for k, v in self.flat.items() if k != "work"}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.steps = state_dict["steps"]
        for name in self.flat.keys() - {"work"}:
            self.flat[name].copy_(state_dict[name])
