"""Many starts at once end as each does alone, and as closed forms say."""

import casadi as ca
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from nonholo.components.terms import Factor, lagrangian_term
from nonholo.equations.instructions import Program, operation_table
from nonholo.export.straight_line import PYTHON
from nonholo.simulation import lockstep
from nonholo.simulation.dop853 import Integrator
from tests.test_export import formula, spring, states_of, stored

MANY = 300


@pytest.fixture
def followed_alone(monkeypatch):
    starts, follow = [], Integrator.follow
    monkeypatch.setattr(Integrator, "follow", lambda *x: starts.append(x[1]) or follow(*x))
    return starts


def test_every_operation_that_is_exported_is_vectorised():
    assert operation_table(np).keys() == PYTHON.keys()
    x, y = ca.vertsplit(z := ca.SX.sym("z", 2))
    results = [
        (ca.SX.binary(op, x, y) if "{1}" in form or "fm" in form else ca.SX.unary(op, x))
        for op, form in PYTHON.items()
    ]
    function = ca.Function("f", [z], [ca.vertcat(*results, y, 2.5, (x < y) * x**2.5)])
    argument, run = Program(function).bound(50)
    argument[:] = np.random.default_rng(0).uniform(-1, 1, (2, 50)).round(1)
    with np.errstate(all="ignore"):
        assert_allclose(run(), expected := function.map(50)(argument).full(), rtol=1e-13)
    assert_allclose(Program(function)(torch.tensor(argument.T)).T, expected, rtol=1e-13)


@pytest.mark.parametrize("responses", [(), ((0.13, 0.07),)])
@pytest.mark.parametrize("u", ["constant", "signal", "own signal"])
def test_a_crowd_under_inputs(u, responses, followed_alone):
    model, random = spring(responses=responses), np.random.default_rng(0)
    t, q = np.cumsum(random.uniform(0, 0.3, 20)), random.normal(size=(MANY, 1))
    shape = (len(t),) * ("signal" in u) + (MANY,) * ("own" in u)
    given = random.normal(size=(*shape, 1))
    path = model.simulate(t, q, qdot=[0.5], u=given)
    assert len(followed_alone) < lockstep.FEWEST and (path.status == "ok").all()
    for k in range(0, MANY, 37):
        own = given[..., k, :] if "own" in u else given
        assert_allclose(path.q[:, k], model.simulate(t, q[k], qdot=[0.5], u=own).q, atol=1e-10)


@pytest.mark.parametrize("name", ["v2/formula", "v2/stated_physics", "v2/vehicle"])
def test_a_crowd_of_a_stored_model(name, monkeypatch):
    monkeypatch.setattr(lockstep, "MOST", 140)
    model, t = stored(name), np.linspace(0, 0.5, 40)
    (states, u), n = states_of(model, MANY), len(model.coordinates)
    q, qdot, driven = states[:, :n], states[:, n : 2 * n], {"u": u[0]} if model.inputs else {}
    path = model.simulate(t, q, qdot=qdot, **driven)
    assert_allclose(
        path.qdot[:, ::29], model.simulate(t, q[::29], qdot=qdot[::29], **driven).qdot, atol=1e-8
    )


def test_each_of_a_crowd_has_its_own_end(followed_alone):
    """ẍ = 2 x³ takes x = 1 / (end − t) to infinity."""
    terms = {lagrangian_term((), 0, 0): 0.5, lagrangian_term((Factor("q", 0),) * 4): 0.5}
    model, t = formula(terms, ("x",)), np.linspace(0, 2, 21)
    ends = np.r_[0.55, 1.05, 1.95, np.linspace(2.1, 9, MANY)][:, None]
    path = model.simulate(t, 1 / ends, qdot=1 / ends**2)
    assert list(path.status) == ["diverged"] * 3 + ["ok"] * MANY
    assert len(followed_alone) < 3 + lockstep.FEWEST
    assert_allclose(path.q[..., 0], np.where(t < ends, 1 / (ends - t), np.nan).T, rtol=1e-6)
    hurried = model.simulate(t, 1 / ends, qdot=1 / ends**2, max_steps=5).status
    assert hurried[3] == "stalled" and hurried[-1] == "ok"
    assert_allclose(model.simulate(t, 0 * ends, qdot=0 * ends).q, 0)
