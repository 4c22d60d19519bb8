"""What the mechanical family promises by its structure, however well it was trained."""

import numpy as np
import pytest
import torch

import nonholo
from nonholo import Mechanism
from nonholo.mechanics.constraints import violation
from tests.support import metrics_of, quick_train, samples_of, shaken, started_model, system_for

DISK = system_for("disk")
SAMPLES = samples_of(DISK, 1000)


def poor_model(*overrides):
    model = started_model(DISK, SAMPLES, "model=mechanical", *overrides)
    model.constraint_network.correction.fill_(0.1)
    return shaken(model, 0.01).requires_grad_(False)


@pytest.mark.parametrize("affine", [True, False])
def test_trajectories_keep_the_learned_constraints_and_the_energy_if_b_is_zero(affine):
    model = Mechanism(poor_model(f"model.affine={affine}"))
    path = model.simulate(np.linspace(0, 1, 11), q=SAMPLES.q[0], p=SAMPLES.motion[0])
    assert violation(*model.constraints(path.q), path.qdot).abs().max() < 1e-7
    drift = np.ptp(model.energy(path.q, path.p).numpy())
    assert drift > 1e-5 if affine else drift < 1e-7


@pytest.mark.parametrize("cross_mass", [0.0, 10.0])
def test_the_mass_matrix_is_positive_definite_and_maps_velocities_to_momenta(cross_mass):
    model = shaken(poor_model(), 0.05)
    model.cross_mass.fill_(cross_mass)
    q, p = 3 * SAMPLES.q[:50], SAMPLES.motion[:50]
    mass = model.mass_matrix(q)
    assert torch.linalg.eigvalsh(mass).min() > 0
    torch.testing.assert_close((mass @ model.velocity(q, p)[..., None])[..., 0], p)


def test_a_polynomial_system_is_exact_before_the_first_step(tmp_path):
    quick_train(tmp_path, "system=ball_hollow", "model=mechanical", "system.mass=3")
    metrics, model = metrics_of(tmp_path), nonholo.load(tmp_path)
    assert metrics["steps"] == 0 and metrics["force_error"] < 1e-6
    mass = model.mass_matrix([0.1, 0.2, 1, 0, 0, 0])
    np.testing.assert_allclose(mass, np.diag([3, 3, *[8 / 3] * 4]), atol=1e-6)


def test_forces_stay_tame_where_data_leave_part_of_the_mass_open(tmp_path):
    quick_train(tmp_path, "system=trailers", "model=mechanical", "trainer.max_steps=1200")
    assert metrics_of(tmp_path)["force_error"] < 0.2


def test_a_three_network_model_says_that_it_has_no_mass_matrix(particle_run):
    with pytest.raises(nonholo.InputError, match="model=mechanical"):
        nonholo.load(particle_run[0]).mass_matrix([0, 0, 0])
