import pytest
import torch

from nonholo.data.samples import Samples
from nonholo.evaluation.metrics import learned_deviation
from nonholo.models.layout import Layout
from nonholo.networks.learning.losses import STANDARD_LOSS, Loss
from nonholo.networks.learning.progress import TERMS
from nonholo.networks.models.families import build_model
from tests.support import samples_of, settings_for, shaken, started_model, system_for

DISK = system_for("disk")
SAMPLES = samples_of(DISK, 1500)


def terms(loss, model, samples):
    return dict(zip(TERMS, loss(model, model.scaling.table(samples).T), strict=True))


def test_published_loss_equals_a_value_worked_by_hand():
    """H = 2 tanh(x + p_y), A = [1, 2], b = 3 and λ = 0.5, where x + p_y = 0.

    Then ∂H/∂q = (2, 0), ∂H/∂p = (0, 2) and Aᵀλ = (0.5, 1).
    """
    settings = settings_for("model=published", "loss=published", "model.energy.depth=1")
    model = build_model(Layout(("x", "y"), (), 1), settings.model)
    with torch.no_grad():
        model.energy_network.mlp.hidden[0][0, [0, 3]] = 1
        model.energy_network.mlp.output[0, 0] = 2
        model.constraint_network.mlp.output[:, -1] = torch.tensor([1, 2, 3])
        model.multiplier_network.mlp.output[0, -1] = 0.5
    rows = [[1, 5, 7, -1, 1, 4, -1, 3], [0, 0, 0, 0, 0, 0, 0, 0]]
    found = terms(
        Loss(settings.loss), model, Samples(*torch.tensor(rows).double().split([2, 2, 2, 2, 0], 1))
    )
    assert found["velocity"].item() == pytest.approx(((1 + 4) + (0 + 4)) / 2)
    assert found["force"].item() == pytest.approx(((0.25 + 4) + (2.25 + 1)) / 2)
    assert found["constraint"].item() == pytest.approx((36 + 9) / 2)
    assert found["multiplier"] == 0


def test_both_losses_describe_the_vector_field_that_users_get():
    model = shaken(started_model(DISK, SAMPLES))
    qdot, pdot = model.vector_field(SAMPLES.q, SAMPLES.motion)
    published = terms(Loss(settings_for("loss=published").loss), model, SAMPLES)
    tuned = terms(STANDARD_LOSS, model, SAMPLES)
    for found, miss in [
        (published["velocity"], qdot - SAMPLES.qdot),
        (published["force"], pdot - SAMPLES.motion_rate),
        (tuned["force"] + tuned["multiplier"], (pdot - SAMPLES.motion_rate) / model.scaling.force),
    ]:
        torch.testing.assert_close(found, miss.square().sum(1).mean())


def test_each_tuned_term_trains_only_its_own_network():
    model = shaken(started_model(DISK, SAMPLES))
    residuals = STANDARD_LOSS.residuals(model, model.scaling.batch(model.scaling.table(SAMPLES).T))
    for term, residual in residuals.items():
        model.zero_grad()
        residual.square().sum().backward(retain_graph=True)
        for network in model.networks().values():
            assert (network.mlp.output.grad is not None) == (term in network.terms)


def test_shrinking_the_constraints_does_not_lower_the_tuned_loss():
    model = shaken(started_model(DISK, SAMPLES, "model.shortcuts=false"))
    before = terms(STANDARD_LOSS, model, SAMPLES)["constraint"]
    model.constraint_network.correction.mul_(1e-3)
    torch.testing.assert_close(terms(STANDARD_LOSS, model, SAMPLES)["constraint"], before)


@pytest.mark.parametrize("name", ["particle", "disk", "ball_hollow"])
def test_started_constraints_span_the_true_ones_at_new_states(name):
    system = system_for(name)
    model, new = started_model(system, samples_of(system, 1500)), samples_of(system, 300, seed=1)
    assert learned_deviation(model, new.q, new.qdot).abs().max() < 1e-3
    true, learned = (torch.linalg.qr(d.constraints(new.q)[0].mT).Q for d in (system, model))
    assert torch.linalg.svdvals(true.mT @ learned).min() > 0.9999


@pytest.mark.parametrize("family", ["three_network", "mechanical"])
def test_a_model_does_not_depend_on_the_units(family):
    """Millimetres, grams and milliseconds against SI."""
    length, energy, time = torch.tensor([1e3, 1e3, 1, 1, 1]).double(), 1e3, 1e3
    momentum = energy * time / length
    s = SAMPLES
    other = Samples(
        s.q * length,
        s.motion * momentum,
        s.qdot * length / time,
        s.motion_rate * momentum / time,
        s.u,
    )
    models = [started_model(DISK, samples, f"model={family}") for samples in (s, other)]
    losses = [terms(STANDARD_LOSS, m, x)["force"] for m, x in zip(models, (s, other), strict=True)]
    torch.testing.assert_close(*losses, rtol=1e-4, atol=0)
    torch.testing.assert_close(
        models[0].velocity(s.q, s.motion) * length / time,
        models[1].velocity(other.q, other.motion),
        rtol=1e-4,
        atol=1e-6,
    )


@pytest.mark.parametrize("recipe", ["three_network", "published"])
def test_a_full_turn_of_an_angle_changes_nothing(recipe):
    model = shaken(started_model(DISK, SAMPLES, f"model={recipe}"))
    turned = SAMPLES.q + 2 * torch.pi * torch.tensor([0, 0, 0, 3, -1]).double()
    torch.testing.assert_close(
        model.vector_field(turned, SAMPLES.motion), model.vector_field(SAMPLES.q, SAMPLES.motion)
    )
