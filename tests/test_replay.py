"""A tape must give what running the function again would."""

import numpy as np
import pytest
import torch

from nonholo.learning.losses import Loss
from nonholo.mechanics.replay import Tape
from nonholo.models.activations import ACTIVATIONS, silu
from tests.support import samples_of, settings_for, shaken, started_model, system_for

RECIPES = [("model=mechanical",), ("model=published", "loss=published")]
RECIPES += [(f"model.energy.activation={name}",) for name in ACTIVATIONS]


@pytest.mark.parametrize("overrides", RECIPES, ids=" ".join)
def test_replayed_gradients_equal_autograd_for_new_data_and_weights(overrides):
    disk = system_for("disk")
    samples = samples_of(disk, 300)
    model, loss = started_model(disk, samples, *overrides), Loss(settings_for(*overrides).loss)
    table, weights = model.scaling.table(samples), list(model.parameters())
    columns = table[:32].T.clone()

    def gradients():
        return torch.autograd.grad(loss(model, columns).sum(), weights)

    tape = Tape(gradients, [columns, *weights])
    assert len(tape) > 50
    for first in (32, 64):
        columns.copy_(table[first : first + 32].T)
        shaken(model)
        torch.testing.assert_close(tape(), list(gradients()), rtol=1e-9, atol=1e-11)


def written_in_place(x):
    y = torch.zeros(2, 3)
    y[0] += x
    y[1, 1:] = x[:2].exp()
    return (y * 2).t_().sum(1) + (x + 1).mul_(x)


@pytest.mark.parametrize(
    "function",
    [
        written_in_place,
        lambda x: torch.tensor([0.0, 0.0, 0.0]).add_(x),
        lambda x: x * 2 if x.sum() > 0 else x * 3,
        lambda x: x[x > 0].sum(),
        lambda x: x * float(x[0]),
        lambda x: x.sort().values + x[x.argmax()],
        lambda x: torch.where(x > 0, x, 0.5 * x) + (x > 0) * 0.5 + (x.long() / 2),
        lambda x: torch.full_like(x, 2.0).mul_(x),
    ],
)
def test_awkward_functions_stay_right(function):
    x = torch.tensor([1.0, 2.0, 3.0])
    tape = Tape(lambda: [function(x)], [x])
    for values in ([-4.0, 1.0, 0.5], [2.0, -1.0, 7.0]):
        x.copy_(torch.tensor(values))
        torch.testing.assert_close(tape()[0], function(x))


@pytest.mark.parametrize(
    "function", [lambda x: x * torch.from_numpy(np.sin(x.numpy())), lambda x: x * x.tolist()[0]]
)
def test_a_checked_tape_notices_a_function_that_leaves_torch(function):
    x = torch.ones(3)
    tape = Tape(lambda: [function(x)], [x], check=True)
    for value in range(1, 8):
        torch.testing.assert_close(tape()[0], function(x))
        x.fill_(value + 1)


def test_silu_matches_torch_to_the_fourth_derivative():
    x = torch.linspace(-30, 30, 301, dtype=torch.float64, requires_grad=True)
    ours, theirs = silu(x), x * x.sigmoid()
    for _ in range(5):
        torch.testing.assert_close(ours, theirs)
        ours, theirs = (
            torch.autograd.grad(y.sum(), x, create_graph=True)[0] for y in (ours, theirs)
        )
