"""The known systems against textbook results and a symbolic derivation."""

import math

import numpy as np
import pytest
import torch

from nonholo import Mechanism, matrix, vector
from nonholo.systems.particle import Particle
from tests import symbolic
from tests.support import samples_of, system_for

BALL = {"mass": 1.3, "radius": 0.7, "inertia": 0.3, "table_rate": 1.5}
TRAIN = {"trailers": 2, "mass": 1.3, "inertia": 0.3, "length": 0.7, "stiffness": 2.0}
CASES = [
    ("particle", symbolic.particle, {"mass": 2.0, "gravity": 3.7}),
    ("disk", symbolic.disk, {"mass": 1.3, "radius": 0.7, "inertia": 0.3, "gravity": 3.7}),
    ("ball_solid", symbolic.ball, BALL | {"unit_quaternion": True}),
    ("ball_hollow", symbolic.ball, BALL | {"unit_quaternion": False}),
    ("trailers", symbolic.trailers, TRAIN),
]


def own_path(system, horizon, points=201):
    q, p, _ = (x.numpy() for x in system.test_start())
    return Mechanism(system).simulate(np.linspace(0, horizon, points), q=q, p=p, tolerance=1e-11)


@pytest.mark.parametrize(("name", "derive", "constants"), CASES)
def test_agrees_with_lagrange_dalembert(name, derive, constants):
    system = system_for(name, *(f"system.{key}={value}" for key, value in constants.items()))
    samples, derivation = samples_of(system, 10), derive(**constants)
    force = system.constraint_force(samples.q, samples.motion).detach()
    energy = system.energy(samples.q, samples.motion)
    for i in range(len(samples)):
        expected = derivation.at(samples.q[i].numpy(), samples.qdot[i].numpy())
        ours = {"p": samples.motion, "pdot": samples.motion_rate, "force": force, "energy": energy}
        for key, values in ours.items():
            np.testing.assert_allclose(values[i], expected[key], atol=1e-10, err_msg=key)
        np.testing.assert_allclose(expected["slip"], 0, atol=1e-12)


def test_disk_holds_its_circle_and_its_energy():
    disk = system_for("disk")
    path = own_path(disk, 10)
    np.testing.assert_allclose(np.hypot(path.q[:, 0], path.q[:, 1]), 2, atol=1e-8)
    np.testing.assert_allclose(Mechanism(disk).energy(path.q, path.p), 13.141162669721, atol=1e-8)
    assert path.q[-1, 3] == pytest.approx(10 * 2.2913913392494862 / 2)


@pytest.mark.parametrize(("name", "share"), [("ball_solid", 2 / 7), ("ball_hollow", 2 / 5)])
def test_real_ball_orbits_at_its_share_of_the_table_rate(name, share):
    path = own_path(system_for(name), 10)
    bearing = np.unwrap(np.arctan2(path.qdot[:, 1], path.qdot[:, 0]))
    np.testing.assert_allclose(bearing - bearing[0], share * 2 * path.t, atol=1e-7)
    np.testing.assert_allclose(np.linalg.norm(path.q[:, 2:], axis=1), 1, atol=1e-8)


def test_printed_ball_loses_its_unit_quaternion():
    ball = system_for("ball_solid", "system.unit_quaternion=false")
    assert (ball.n_constraints, ball.horizon) == (2, 3)
    assert np.linalg.norm(own_path(ball, 10).q[-1, 2:]) == pytest.approx(6.7, abs=0.05)


@pytest.mark.parametrize("name", ["particle", "disk", "trailers"])
def test_energy_is_conserved_where_b_is_zero(name):
    system = system_for(name)
    starts, mechanism = samples_of(system, 5), Mechanism(system)
    path = mechanism.simulate(np.linspace(0, 1, 5), q=starts.q.numpy(), p=starts.motion.numpy())
    assert np.ptp(mechanism.energy(path.q, path.p), axis=0).max() < 1e-6


def test_spinning_table_does_work_on_the_ball():
    ball = system_for("ball_solid")
    path = own_path(ball, 5)
    assert np.ptp(Mechanism(ball).energy(path.q, path.p)) > 0.1


def test_disk_samples_fill_their_box():
    samples = samples_of(system_for("disk"), 3000)
    low, high = samples.q[:, 2].aminmax()
    assert (low, high) == pytest.approx((0.6 * math.pi / 8, 1.4 * math.pi / 8), abs=1e-3)
    assert 3 < torch.max(samples.motion[:, :2].abs()) < 3.6


def test_a_forbidden_momentum_is_exactly_zero():
    class Flat(Particle):
        def constraints(self, q):
            return matrix([[0, 0, 0.7]], q), vector([0], q)

    names = ["x", "y", "z", "p_x", "p_y", "p_z"]
    box, start = dict.fromkeys(names, (-1, 1)), dict.fromkeys(names, 0)
    assert (
        not samples_of(Flat(mass=3, gravity=1, box=box, start=start, horizon=1)).motion[:, 2].any()
    )
