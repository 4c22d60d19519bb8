"""torch.func on a model's methods, against loops and finite differences."""

from functools import cache

import numpy as np
import pytest
import torch
from torch.func import hessian, jacfwd, jacrev, vmap

import nonholo
from nonholo.networks.models.activations import ACTIVATIONS
from tests.support import ROOT, samples_of, shaken, started_model, system_for

STORED = ROOT / "tests" / "stored_runs" / "v1"
FAMILIES = ["three_network", "mechanical", "lagrangian", "lnn"]


@cache
def mechanism(name):
    return nonholo.load(STORED / name) if name in FAMILIES else nonholo.Mechanism(system_for(name))


def states(model):
    size = 2 * len(model.coordinates) + len(model.inputs)
    return torch.from_numpy(np.random.default_rng(0).uniform(0.3, 0.5, (2, size)))


def arguments(model, z):
    n = len(model.coordinates)
    form = model._dynamics.form
    return {"q": z[:n], form: z[n : 2 * n]}, {"u": z[2 * n :]} if model.inputs else {}


def every_method(model, z):
    state, u = arguments(model, z)
    q, motion = state.values()
    results = [*model.constraints(q), model.energy(**state), model.project(**state)]
    results += [model.multipliers(**state, **u), model.constraint_force(**state, **u)]
    results += [model.acceleration(q, motion, **u)]
    if "p" in state:
        results += model.vector_field(q, motion)
    if getattr(model, "family", None) in ("mechanical", "lagrangian"):
        results.append(model.mass_matrix(q))
    return torch.cat([x.flatten() for x in results])


def differences(function, z, step=1e-5):
    nudges = step * torch.eye(len(z), dtype=z.dtype)
    return torch.stack([function(z + h) - function(z - h) for h in nudges], -1) / (2 * step)


def assert_transforms_agree(function, z):
    torch.testing.assert_close(vmap(function)(z), torch.stack([*map(function, z)]))
    expected = differences(function, z[1])
    for jacobian in (jacrev, jacfwd):
        torch.testing.assert_close(vmap(jacobian(function))(z)[1], expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", [*FAMILIES, "disk", "robot"])
def test_every_method(name):
    model = mechanism(name)
    assert_transforms_agree(lambda z: every_method(model, z), states(model))


@pytest.mark.parametrize("activation", sorted(set(ACTIVATIONS) - {"silu"}))
def test_every_activation(activation):
    system, overrides = system_for("particle"), ["model=lnn", "model.energy.width=4"]
    overrides += [f"model.energy.activation={activation}"]
    learned = started_model(system, samples_of(system, form="qdot"), *overrides)
    model = nonholo.Mechanism(shaken(learned).requires_grad_(False))
    assert_transforms_agree(lambda z: model.acceleration(z[:3], z[3:]), states(model))


@pytest.mark.parametrize("second", [hessian, lambda f: jacfwd(jacfwd(f))], ids=["mixed", "forward"])
def test_second_derivatives(second):
    model = mechanism("mechanical")

    def energy(z):
        return model.energy(z[:5], z[5:])

    z = states(model)[0]
    expected = differences(lambda z: torch.autograd.functional.jacobian(energy, z), z)
    torch.testing.assert_close(second(energy)(z), expected, rtol=1e-4, atol=1e-6)


def test_one_argument_alone_beside_lists():
    robot, rest = mechanism("robot"), [0, 0, 0]

    def ahead(u):
        return robot.acceleration(rest, rest, u)[0]

    torques = torch.tensor([[1.0, 1.0], [0.0, 0.5]])
    assert vmap(ahead)(torques).tolist() == pytest.approx([8, 2])
    for jacobian in (jacrev, jacfwd):
        assert jacobian(ahead)(torques[0]).tolist() == pytest.approx([4, 4])


@pytest.mark.parametrize("method", ["dopri5", "rk4"])
def test_a_driven_simulation(method):
    def distance(torque):
        u = torch.stack([0 * torque, torque, 2 * torque])[:, None].expand(3, 2)
        path = mechanism("robot").simulate([0, 1, 2], [0, 0, 0], qdot=[0, 0, 0], u=u, method=method)
        assert path.status == "ok"
        return path.q[-1, 0]

    torques, gain = torch.tensor([0.1, 0.3], dtype=torch.float64), 8 * 2**3 / 6
    torch.testing.assert_close(vmap(distance)(torques), gain * torques)
    for jacobian in (jacrev, jacfwd):
        assert float(jacobian(distance)(torques[0])) == pytest.approx(gain)


def test_an_adaptive_simulation_of_a_learned_model():
    model = mechanism("three_network")

    def end(z):
        return model.simulate([0, 0.04, 0.1], z[:3], z[3:], tolerance=1e-9).q[-1]

    z = states(model)
    torch.testing.assert_close(vmap(end)(z), torch.stack([*map(end, z)]), rtol=0, atol=1e-7)
    expected = torch.autograd.functional.jacobian(end, z[0])
    torch.testing.assert_close(jacrev(end)(z[0]), expected, rtol=0, atol=1e-6)
