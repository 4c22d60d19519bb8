from dataclasses import dataclass

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from nonholo import InputError, Mechanism
from nonholo.mechanics.constraints import normalised, violation
from nonholo.mechanics.hamiltonian import HamiltonianDynamics
from nonholo.simulation.integration import integrate
from nonholo.simulation.stepping import Stepping
from tests.support import samples_of, system_for

BALL = system_for("ball_solid")
STATES = samples_of(BALL, 20)


@dataclass
class Mixed(HamiltonianDynamics):
    """The ball, with its rows mixed by a matrix that varies with q."""

    seed: int
    coordinates, n_constraints = BALL.coordinates, 3

    def energy(self, q, p):
        return BALL.energy(q, p)

    def constraints(self, q):
        weights = torch.from_numpy(np.random.default_rng(self.seed).normal(size=(6, 9)))
        mixing = 4 * torch.eye(3) + (q @ weights).sin().unflatten(-1, (3, 3))
        A, b = BALL.constraints(q)
        return mixing @ A, (mixing @ b[..., None])[..., 0]


@given(st.integers(0, 10**6))
def test_forces_and_distances_ignore_a_mixing_of_the_rows(seed):
    q, p, mixed = STATES.q, STATES.motion, Mixed(seed)
    torch.testing.assert_close(mixed.constraint_force(q, p), BALL.constraint_force(q, p))
    distances = [violation(*normalised(*d.constraints(q)), p).norm(dim=-1) for d in (mixed, BALL)]
    torch.testing.assert_close(*distances)


def test_projection_is_an_impulse_along_the_rows():
    q, kicked = STATES.q, STATES.motion + 1
    p = BALL.project(q, kicked)
    A, b = BALL.constraints(q)
    assert violation(A, b, BALL.velocity(q, p)).abs().max() < 1e-12
    along = A.mT @ torch.linalg.lstsq(A.mT, (p - kicked)[..., None]).solution
    torch.testing.assert_close(along[..., 0], p - kicked)


def test_partial_derivatives_stay_partial_when_p_depends_on_q():
    disk = system_for("disk")
    q = samples_of(disk, 3).q.requires_grad_()
    for linked, apart in zip(
        disk.vector_field(q, 2 * q), disk.vector_field(q.detach(), 2 * q.detach()), strict=True
    ):
        torch.testing.assert_close(linked, apart)


def tensor(values):
    return torch.tensor(values, dtype=torch.float64)


def test_rk4_converges_at_fourth_order():
    def error(step):
        states, _ = integrate(
            lambda t, z, _: -(z**2),
            tensor([[1.0]]),
            np.array([0, 0.8, 2]),
            Stepping("rk4", step=step),
        )
        return abs(states[-1].item() - 1 / 3)

    assert np.log2(error(0.02) / error(0.01)) == pytest.approx(4, abs=0.15)


@pytest.mark.parametrize("solver", [Stepping(), Stepping("rk4", step=0.01)], ids=["dopri5", "rk4"])
def test_one_blow_up_spares_the_rest_of_its_batch(solver):
    t = np.array([0, 0.5, 0.9, 1.5, 2])
    states, statuses = integrate(lambda t, z, _: z**2, tensor([[-1.0], [1.0], [0.1]]), t, solver)
    assert statuses[0] == statuses[2] == "ok" and statuses[1] in ("diverged", "stalled")
    np.testing.assert_allclose(states[:, 0, 0], -1 / (1 + t), rtol=1e-7)
    np.testing.assert_allclose(states[:3, 1, 0], 1 / (1 - t[:3]), rtol=1e-4)
    assert states[3:, 1].isnan().all()


@pytest.mark.parametrize("start", [1.0, -1.0])
def test_nan_in_the_field_gives_a_status(start):
    field = lambda t, z, _: z.sqrt() * 0 - 1  # noqa: E731
    states, statuses = integrate(field, tensor([[start]]), np.array([0, 0.5, 2]), Stepping())
    assert statuses[0] in ("diverged", "stalled") and states[-1].isnan().all()
    assert states[0] == start


def test_a_fast_transient_is_no_stall():
    def field(t, z, *_):
        return np.exp(-20 * t) * np.cos(1000 * t) + 0 * z

    assert integrate(field, tensor([[0.0]]), np.array([0.0, 300]), Stepping())[1] == ["ok"]


def test_a_stiff_field_stalls_after_few_evaluations_however_many_outputs():
    calls = []

    def field(t, z, _):
        calls.append(t)
        return -1e9 * (z - np.cos(t))

    t = np.linspace(0, 10, 5000)
    assert integrate(field, tensor([[0.0]]), t, Stepping())[1] == ["stalled"]
    assert len(calls) < 3000


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ({"t": [0, 1, 1]}, "strictly increasing"),
        ({"t": 3.0}, "strictly increasing"),
        ({"q": [np.nan, 0, 0]}, "finite q and p"),
        ({"q": [0, 0]}, r"expected \(..., 3\)"),
        ({"q": "abc"}, "not an array of numbers"),
        ({"q": np.ones((2, 3)), "p": np.ones((5, 3))}, "one batch shape"),
        ({"method": "rk5"}, "Did you mean 'rk4'"),
        ({"tolerance": 0}, "positive"),
        ({"method": "rk4", "step": 1e-12}, "max_steps"),
    ],
)
def test_simulate_explains_bad_input(arguments, phrase):
    good = {"t": [0, 1], "q": [1, 1, 1], "p": [1, 1, 1]}
    with pytest.raises(InputError, match=phrase):
        Mechanism(system_for("particle")).simulate(**good | arguments)
