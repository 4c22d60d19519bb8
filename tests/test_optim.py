import pytest
import torch

from nonholo.networks.learning.progress import HISTORY_LENGTH, Progress
from nonholo.networks.learning.schedules import Plateau, rate_factor, spent
from nonholo.networks.learning.soap import Soap
from tests.support import settings_for


@pytest.mark.parametrize(
    ("name", "share", "expected"),
    [
        ("constant", 0.9, 1.0),
        ("cosine", 0.5, 0.5),
        ("cosine", 1.0, 0.0),
        ("step", 0.49, 1.0),
        ("step", 0.8, 0.01),
        ("tuned", 0.5, 0.003**0.25 * (255 / 256) ** 3),
        ("tuned", 1.0, 0.0),
    ],
)
def test_schedules(name, share, expected):
    schedule = settings_for(f"scheduler={name}").scheduler
    assert rate_factor(schedule, 5000, 0, share) == pytest.approx(expected)


def test_warm_up_starts_with_its_stage():
    assert rate_factor(settings_for().scheduler, 1009, 1000, 0.0) == pytest.approx(0.1)


def test_plateau_drops_after_its_patience():
    schedule, plateau, factors = settings_for("scheduler=plateau").scheduler, Plateau(), []
    for loss in [3, 2, 2, 2.5, 2, 1]:
        plateau.observe(loss, schedule)
        factors.append(rate_factor(schedule, 5000, 0, 0.5, plateau.drops))
    assert factors == [1, 1, 1, 1, 0.3, 0.3]


def test_a_time_limit_steers_the_schedule_only_when_the_steps_would_not_fit():
    both = settings_for("trainer.max_steps=100", "trainer.max_time=00:01:40")
    assert spent(both, 10, 40) == 0.1
    assert spent(both, 10, 100) == 1
    assert spent(settings_for("trainer.max_steps=null", "trainer.max_time=100"), 10, 40) == 0.4


def test_soap_solves_a_badly_conditioned_problem_that_adam_cannot():
    random = torch.Generator().manual_seed(0)
    rotation = torch.linalg.qr(torch.randn(12, 12, generator=random)).Q
    inputs = rotation * torch.logspace(0, -3, 12) @ torch.randn(12, 200, generator=random)
    solution = torch.randn(4, 12, generator=random) / 3

    def miss_after_training(make):
        weight = torch.zeros(4, 12, requires_grad=True)
        optimizer = make([weight])
        for step in range(600):
            optimizer.param_groups[0]["lr"] = 0.03 * (1 - step / 600)
            optimizer.zero_grad()
            ((weight - solution) @ inputs).square().mean().backward()
            optimizer.step()
        return (weight - solution).abs().max()

    assert miss_after_training(lambda weights: Soap(weights, 0.03, (0.95, 0.99), 20)) < 0.02
    assert miss_after_training(torch.optim.Adam) > 0.1


def test_a_long_history_stays_bounded_and_evenly_spread():
    progress = Progress()
    for step in range(20_000):
        progress.remember({"step": step})
    steps = torch.tensor([entry["step"] for entry in progress.history])
    assert len(steps) <= HISTORY_LENGTH
    assert (steps[0], steps[-1]) == (0, 19_999) and steps.diff().max() < 60
