import math

import pytest
import torch

from nonholo.data.sampling import Points
from nonholo.evaluation import metrics
from nonholo.evaluation.states import States, field_error
from tests.support import samples_of, system_for


def tensor(values):
    return torch.tensor(values, dtype=torch.float64)


def test_force_error_is_a_ratio_of_means_without_the_undetermined_part():
    true, learned = tensor([[3, 4, 0], [0, 1, 0]]), tensor([[3, 4.6, 0], [0, 1, 9]])
    assert metrics.force_error(learned, true, torch.zeros(2, 0, 3)) == pytest.approx(9.6 / 6)
    along_z = tensor([[[0, 0, 5]]] * 2)
    assert metrics.force_error(learned, true, along_z) == pytest.approx(0.6 / 6)


def test_energy_error_ignores_a_constant():
    true = tensor([1, -3])
    assert metrics.energy_error_percent(true + tensor([7.1, 6.9]), true) == pytest.approx(5)


def test_growth_exponent_ignores_the_start_and_the_size():
    t = torch.linspace(0, 10, 401, dtype=torch.float64)
    distance = (1e-7 * (0.4 * t).exp()).where(t >= 3, 5.0)
    assert metrics.fit_growth(t, distance) == pytest.approx((0.4, math.log(1e-7)))
    assert metrics.fit_growth(t, 1e-9 * t).exponent == pytest.approx(0.164, abs=1e-3)


def test_field_error_is_zero_for_the_truth_alone():
    true = samples_of(system_for("particle"))
    points = Points(true.q, true.motion, true.u)
    same, other = (
        States.of(system_for("particle", f"system.gravity={g}"), points) for g in (9.81, 9)
    )
    assert field_error(same, true) < 1e-14 and field_error(other, true) > 0.01
