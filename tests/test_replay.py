"""A tape must give what running the function again would."""

import sys

import pytest
import torch

from nonholo.networks.learning.losses import Loss
from nonholo.networks.learning.replay import Tape
from nonholo.networks.models.activations import ACTIVATIONS, silu
from tests.support import samples_of, settings_for, shaken, started_model, system_for

RECIPES = [("disk", "model=mechanical"), ("disk", "model=published", "loss=published")]
RECIPES += [("disk", "model=three_network", f"loss={name}") for name in ("tuned", "published")]
RECIPES += [("particle", "model=published", "loss=tuned")]
RECIPES += [("particle", f"model.energy.activation={name}") for name in ACTIVATIONS]
RECIPES += [
    ("robot", f"model={family}", f"loss={loss}", "model.friction=true")
    for family in ("lagrangian", "lnn")
    for loss in ("tuned", "derivative", "next_step")
]
RECIPES += [("double_pendulum", f"model={family}") for family in ("lagrangian", "mechanical")]


@pytest.mark.parametrize("recipe", RECIPES, ids=" ".join)
def test_replayed_losses_and_fields_equal_autograd_for_new_data_and_weights(recipe):
    system, overrides = system_for(recipe[0]), (*recipe[1:], "model.energy.width=8")
    settings = settings_for(*overrides)
    samples = samples_of(
        system, 60 if recipe[0] == "double_pendulum" else 300, form=settings.model.form
    )
    model, loss = started_model(system, samples, *overrides), Loss(settings.loss)
    table, weights = model.scaling.table(samples), list(model.parameters())
    columns = table[:16].T.clone()
    state = [x[:16].clone() for x in (samples.q, samples.motion, samples.u)]
    field = model.field_near(*state[:2])

    def results():
        terms = loss(model, columns)
        gradients = torch.autograd.grad(terms.sum(), weights, materialize_grads=True)
        return [terms, *gradients, *field(*state)]

    tape = Tape(results, [columns, *state, *weights])
    assert len(tape) > 50
    for first in (16, 32):
        columns.copy_(table[first : first + 16].T)
        for slot, values in zip(state, (samples.q, samples.motion, samples.u), strict=True):
            slot.copy_(values[first : first + 16])
        shaken(model)
        torch.testing.assert_close(tape(), results(), rtol=1e-9, atol=1e-11)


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


def test_silu_matches_torch_to_the_fourth_derivative():
    x = torch.linspace(-30, 30, 301, dtype=torch.float64, requires_grad=True)
    ours, theirs = silu(x), x * x.sigmoid()
    for _ in range(5):
        torch.testing.assert_close(ours, theirs)
        ours, theirs = (
            torch.autograd.grad(y.sum(), x, create_graph=True)[0] for y in (ours, theirs)
        )


def test_without_torchs_private_api_autograd_takes_over(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch.utils._python_dispatch", None)
    x = torch.ones(3)
    tape = Tape(lambda: [x.square().sum()], [x])
    x *= 2
    assert tape()[0] == 12 and not len(tape)
