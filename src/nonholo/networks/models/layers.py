"""Building blocks. All take the batch last; every parameter is a matrix with its bias inside."""

import math
from collections.abc import Collection, Sequence
from functools import reduce
from itertools import combinations_with_replacement

import torch
from torch import Tensor, nn

from nonholo.networks.models.activations import ACTIVATIONS
from nonholo.settings import NetworkSettings


def zeros(*shape: int) -> Tensor:
    return torch.zeros(shape, dtype=torch.float64)


def copy_weights(module: nn.Module) -> dict[str, Tensor]:
    return {name: value.to("cpu", copy=True) for name, value in module.state_dict().items()}


def monomials(features: Tensor, degree: int, chosen: Sequence[int] | None = None) -> Tensor:
    """Up to `degree`, of the `chosen` features, whose last is a 1. The default is all of them."""
    chosen = range(len(features)) if chosen is None else chosen
    if degree == 1 and len(chosen) == len(features):
        return features
    select = torch.eye(len(features), dtype=features.dtype, device=features.device)
    factors = zip(*combinations_with_replacement(chosen, degree), strict=True)
    return reduce(torch.mul, (select[list(each)] @ features for each in factors))


class Features(nn.Module):
    """A network's inputs: the plain variables, each angle's sine and cosine − 1, and a final 1.

    A variable that is not `used` is held at the centre of the data, where its features are zero.
    Without `circular`, angles are only wrapped to one turn from `wrap_from`, as in the recipes.
    """

    used: Tensor
    arc: Tensor
    wrap_from = 0.0

    def __init__(self, is_angle: list[bool], circular: bool) -> None:
        super().__init__()
        self.circular = circular
        self.plain = [i for i, angle in enumerate(is_angle) if not angle]
        self.angular = [i for i, angle in enumerate(is_angle) if angle]
        self.sources = self.plain + self.angular * (2 if circular else 1)
        self.size = len(self.sources) + 1
        self.register_buffer("used", torch.ones(len(is_angle), dtype=torch.bool))
        self.register_buffer("arc", zeros(len(self.angular), 1) + 1)

    def fit(self, variables: Tensor) -> None:
        """Stretch angles that cover only a short arc."""
        if self.circular and self.angular:
            angles = variables[self.angular]
            arc = (angles.sin().var(1, keepdim=True) + angles.cos().var(1, keepdim=True)).sqrt()
            self.arc = arc.where(arc > 1e-9, 1.0)

    def made_from(self, variables: Collection[int]) -> list[int]:
        """The indices of these variables' features, and of the final 1."""
        return [*(i for i, source in enumerate(self.sources) if source in variables), self.size - 1]

    def silent(self) -> Tensor:
        """Which features are held at zero."""
        return torch.cat([~self.used[self.sources], torch.zeros_like(self.used[:1])])

    def forward(self, variables: Tensor) -> Tensor:
        # Selecting by a product costs one kernel, forwards and backwards.
        select = torch.diag(self.used.to(variables.dtype))
        parts = [select[self.plain] @ variables]
        if self.angular:
            angles = select[self.angular] @ variables
            if self.circular:
                parts += [angles.sin() / self.arc, (angles.cos() - 1) / self.arc]
            else:
                parts.append((angles - self.wrap_from) % math.tau + self.wrap_from)
        return torch.cat([*parts, torch.ones_like(variables[:1])])


class MLP(nn.Module):
    """On features that end in a 1. With `shortcut` they also feed the output layer."""

    def __init__(
        self, inputs: int, outputs: int, settings: NetworkSettings, shortcut: bool
    ) -> None:
        super().__init__()
        self.activation, self.shortcut = ACTIVATIONS[settings.activation], shortcut
        columns = [inputs] + [settings.width + 1] * (settings.depth - 1)
        self.hidden = nn.ParameterList(zeros(settings.width, size) for size in columns)
        self.output = nn.Parameter(zeros(outputs, settings.width + (inputs if shortcut else 1)))

    @torch.no_grad()
    def randomise(self, random: torch.Generator) -> None:
        """The distribution that `nn.Linear` starts from."""
        for weight in (*self.hidden, self.output):
            bound = (weight.shape[1] - 1) ** -0.5
            weight.uniform_(-bound, bound, generator=random)

    def forget(self, features: Tensor) -> None:
        self.hidden[0][:, features] = 0
        if self.shortcut:
            self.output[:, -len(features) :][:, features] = 0

    def forward(self, features: Tensor) -> Tensor:
        one = torch.ones_like(features[:1])
        hidden = self.activation(self.hidden[0] @ features)
        for weight in list(self.hidden)[1:]:
            hidden = self.activation(weight @ torch.cat([hidden, one]))
        return self.output @ torch.cat([hidden, features if self.shortcut else one])
