"""Dynamics from a Lagrangian, against closed forms and against the Hamiltonian form."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from nonholo import InputError, Mechanism, SingularMassWarning, matrix, vector
from nonholo.data.sampling import draw_set
from nonholo.data.streams import Stream
from nonholo.mechanics.lagrangian import LagrangianDynamics
from nonholo.simulation.runge_kutta import rk4_rates
from tests.support import samples_of, settings_for, shaken, started_model, system_for

UNEVEN = "system.masses=[1.3,0.6]", "system.lengths=[0.8,1.7]", "system.gravity=3.7"
PENDULUM, ROBOT = system_for("double_pendulum", *UNEVEN), system_for("robot")


def textbook_accelerations(q, qdot, m1=1.3, m2=0.6, l1=0.8, l2=1.7, g=3.7):
    (a, b), (w1, w2) = q, qdot
    below = 2 * m1 + m2 - m2 * np.cos(2 * (a - b))
    first = -g * (2 * m1 + m2) * np.sin(a) - m2 * g * np.sin(a - 2 * b)
    first -= 2 * np.sin(a - b) * m2 * (w2**2 * l2 + w1**2 * l1 * np.cos(a - b))
    second = (m1 + m2) * (w1**2 * l1 + g * np.cos(a)) + w2**2 * l2 * m2 * np.cos(a - b)
    return first / (l1 * below), 2 * np.sin(a - b) * second / (l2 * below)


@given(st.lists(st.floats(-7, 7), min_size=4, max_size=4))
def test_pendulum_accelerations_equal_the_closed_form(state):
    expected = textbook_accelerations(state[:2], state[2:])
    found = Mechanism(PENDULUM).acceleration(state[:2], state[2:])
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-10)
    np.testing.assert_allclose(PENDULUM.scalar_field(0, np.array(state))[2:], expected, atol=1e-10)


def test_the_tutorials_sets_are_consecutive_seconds_of_one_trajectory():
    counts = "system.samples.train=16", "system.samples.test=3", "system.samples.validation=2"
    settings, system = (
        settings_for("system=double_pendulum", *counts),
        system_for("double_pendulum"),
    )
    train, test, validation = (
        draw_set(system, settings, stream)
        for stream in (Stream.TRAIN, Stream.TEST, Stream.VALIDATION)
    )
    assert train.q[0].tolist() == pytest.approx([3 * np.pi / 7, 3 * np.pi / 4])
    assert train.q.abs().max() <= np.pi and system.energy_scale() == pytest.approx(29.4)
    for before, after in ((train, test), (test, validation)):
        path = Mechanism(system).simulate([0, 1], before.q[-1], qdot=before.motion[-1])
        torch.testing.assert_close(path.qdot[-1], after.motion[0], rtol=0, atol=1e-5)


def test_both_rk4_forms_converge_at_fourth_order():
    q, qdot = torch.tensor([[1.0, 2.0], [0.5, -1.0]]).double()
    exact = Mechanism(PENDULUM).simulate([0, 0.4], q, qdot=qdot, tolerance=1e-13).q[-1]

    def simulated(steps):
        return (
            Mechanism(PENDULUM)
            .simulate([0, 0.4], q, qdot=qdot, method="rk4", step=0.4 / steps)
            .q[-1]
        )

    def stepped(steps):
        state, h = torch.stack([q, qdot]), 0.4 / steps
        for _ in range(steps):
            state = state + h * torch.stack(rk4_rates(PENDULUM.vector_field, *state, h)).detach()
        return state[0]

    for end in (simulated, stepped):
        ratio = (end(16) - exact).norm() / (end(32) - exact).norm()
        assert ratio.log2() == pytest.approx(4, abs=0.3)


def disk_lagrangian(q, v):
    sin, cos = q[..., 2].sin(), q[..., 2].cos()
    x, y, lean, heading, roll = v.unbind(-1)
    spin = (roll - heading * sin) ** 2 / 4 + (lean**2 + (heading * cos) ** 2) / 8
    return (x**2 + y**2 + (lean * sin) ** 2) / 2 + spin - 9.81 * cos


def ball_lagrangian(inertia):
    return lambda q, v: v[..., :2].square().sum(-1) / 2 + 2 * inertia * v[..., 2:].square().sum(-1)


@dataclass
class Given(LagrangianDynamics):
    function: object
    rows: object
    coordinates: tuple
    n_constraints: int

    def lagrangian(self, q, qdot):
        return self.function(q, qdot)

    def constraints(self, q):
        return self.rows(q) if self.n_constraints else super().constraints(q)


@pytest.mark.parametrize(
    ("arguments", "lagrangian"),
    [
        (["particle"], lambda q, v: v.square().sum(-1) / 2 - 9.81 * q[..., 2]),
        (["disk"], disk_lagrangian),
        (["ball_solid"], ball_lagrangian(2 / 5)),
        (["ball_hollow", "system.unit_quaternion=false"], ball_lagrangian(2 / 3)),
    ],
    ids=["particle", "disk", "real ball", "printed ball"],
)
def test_lagrangian_and_hamiltonian_forms_give_one_trajectory(arguments, lagrangian):
    system = system_for(*arguments)
    by_h = Mechanism(system)
    by_l = Mechanism(
        Given(lagrangian, system.constraints, system.coordinates, system.n_constraints)
    )
    start, t = samples_of(system, 3), np.linspace(0, 1, 4)
    q, p, qdot = start.q, start.motion, start.qdot
    paths = by_h.simulate(t, q, p), by_l.simulate(t, q, qdot=qdot)
    torch.testing.assert_close(paths[0].q, paths[1].q, rtol=0, atol=1e-6)
    torch.testing.assert_close(paths[0].qdot, paths[1].qdot, rtol=0, atol=1e-6)
    torch.testing.assert_close(by_h.constraint_force(q, p), by_l.constraint_force(q, qdot=qdot))
    torch.testing.assert_close(by_h.energy(q, p), by_l.energy(q, qdot=qdot))
    torch.testing.assert_close(by_h.acceleration(q, qdot), by_l.acceleration(q, qdot))


def test_a_massless_coordinate_that_a_constraint_drives_is_no_problem(recwarn):
    """ẏ = 2ẋ with no mass on y. A pseudo-inverse of M alone would leave ÿ at zero."""
    geared = Given(
        lambda q, v: v[..., 0] ** 2 / 2 - 3 * q[..., 1],
        lambda q: (matrix([[2, -1]], q), vector([0], q)),
        ("x", "y"),
        1,
    )
    np.testing.assert_allclose(Mechanism(geared).acceleration([0, 0], [1, 2]), [-6, -12])
    assert not recwarn


def test_a_mass_that_is_singular_on_admissible_velocities_is_reported():
    system = Mechanism(Given(lambda q, v: v[..., 0] ** 2 - q[..., 0] ** 2, None, ("x", "y"), 0))
    with pytest.warns(SingularMassWarning, match="1 of 1 states"):
        np.testing.assert_allclose(system.acceleration([2, 5], [0, 1]), [-2, 0])
    with pytest.warns(SingularMassWarning):
        path = system.simulate([0, 1], [2, 5], qdot=[0, 1])
    np.testing.assert_allclose(path.q[-1], [2 * np.cos(1), 6], atol=1e-7)


ROBOT_SAMPLES = samples_of(ROBOT, 300, form="qdot")


@pytest.mark.parametrize("family", ["lagrangian", "lnn"])
@given(size=st.floats(0.01, 0.3), speed=st.floats(1e-3, 10))
def test_friction_never_adds_energy_whatever_its_weights(family, size, speed):
    overrides = f"model={family}", "model.friction=true", "model.affine=false"
    model = shaken(started_model(ROBOT, ROBOT_SAMPLES, *overrides), size / 10)
    shaken(model.energy_network.friction, 10 * size)
    q, u = ROBOT_SAMPLES.q.clone().requires_grad_(), 0 * ROBOT_SAMPLES.u
    qdot = model.project(q, speed * ROBOT_SAMPLES.qdot).detach().requires_grad_()
    by_q, by_qdot = torch.autograd.grad(model.energy(q, qdot).sum(), (q, qdot))
    change = (by_q * qdot + by_qdot * model.vector_field(q, qdot, u)[1]).sum(-1)
    assert change.max() < 0


def test_equal_torques_drive_the_robot_straight_by_every_kind_of_input():
    robot, t, rest = Mechanism(ROBOT), np.linspace(0, 2, 5), {"q": [0, 0, 0], "qdot": [0, 0, 0]}
    gain = 2 / 0.05 / 5  # two wheels, over their radius and the mass
    constant = robot.simulate(t, **rest, u=[0.1, 0.1])
    np.testing.assert_allclose(constant.q[:, 0], 0.1 * gain * t**2 / 2, atol=1e-8)
    ramp = robot.simulate(t, **rest, u=np.c_[t, t])
    np.testing.assert_allclose(ramp.q[:, 0], gain * t**3 / 6, atol=1e-8)
    spring = robot.simulate(t, **rest, u=lambda t, q, qdot: np.full(2, (1 - q[0]) / gain))
    np.testing.assert_allclose(spring.q[:, 0], 1 - np.cos(t), atol=1e-7)
    assert constant.p is None and np.abs(spring.q[:, 1:]).max() < 1e-12


def test_each_start_keeps_its_own_inputs_when_another_fails():
    u = np.zeros((2, 3, 2))
    u[:, 0], u[:, 1], u[:, 2] = 0.1, np.nan, 0.3
    path = Mechanism(ROBOT).simulate([0, 1], np.zeros((3, 3)), qdot=[0, 0, 0], u=u)
    assert list(path.status) == ["ok", "diverged", "ok"]
    np.testing.assert_allclose(path.q[-1, [0, 2], 0], [0.4, 1.2], atol=1e-8)


def test_a_simulation_is_differentiable_in_its_inputs():
    u = torch.zeros(2, dtype=torch.float64, requires_grad=True)
    Mechanism(ROBOT).simulate([0, 1], [0, 0, 0], qdot=[0, 0, 0], u=u).q[-1, 0].backward()
    assert u.grad.tolist() == pytest.approx([2, 2])


@pytest.mark.parametrize(
    ("call", "phrase"),
    [
        (lambda m: m.energy([0, 0, 0], p=[0, 0, 0]), "Got p, but this model is Lagrangian"),
        (lambda m: m.vector_field([0, 0, 0], [0, 0, 0]), "Use acceleration"),
        (lambda m: m.acceleration([0, 0, 0], [0, 0, 0]), "expected u=, with torque_left"),
        (lambda m: m.acceleration([0, 0, 0], [0, 0, 0], [1]), r"expected \(..., 2\)"),
        (lambda m: m.simulate([0, 1], [0, 0, 0], qdot=[0, 0, 0], u=np.ones((3, 2))), r"\(2, 2\)"),
    ],
)
def test_wrong_arguments_are_explained(call, phrase):
    with pytest.raises(InputError, match=phrase):
        call(Mechanism(ROBOT))
