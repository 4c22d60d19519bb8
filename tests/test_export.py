"""The compiled equations, the linearisation and each export, against PyTorch and closed forms."""

import copy
import ctypes
import pickle
import runpy
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import casadi
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp

import nonholo
from nonholo import InputError, Mechanism
from nonholo.components.actuators import Actuators
from nonholo.components.component import Names
from nonholo.components.recipe import Recipe
from nonholo.components.terms import (
    Factor,
    Monomial,
    Term,
    constraint_term,
    function_of,
    lagrangian_term,
)
from nonholo.export.python_source import as_python
from nonholo.export.state_space import as_casadi
from nonholo.models.layout import Layout
from nonholo.models.scales import Scales
from nonholo.networks.models.families import build_model
from nonholo.storage.checkpoint import Checkpoint
from tests.support import ROOT, settings_for, system_for

STORED = ROOT / "tests" / "stored_runs"
NETWORKS = ["v1/lagrangian", "v1/lnn", "v1/mechanical", "v1/three_network", "v1/recording"]
OTHERS = ["v2/formula", "v2/formula_of_a_recording", "v2/stated_physics", "v2/vehicle"]
OTHERS += ["v2/chain", "v2/nonlinear_formula", "v2/nonlinear_networks"]


@cache
def stored(name):
    return nonholo.load(STORED / name)


def states_of(model, count):
    """q, the motion, any actuators, and the commands."""
    scales, random = model._in_velocities.scales, np.random.default_rng(0)
    shape = count, len(scales.centre)
    states = scales.centre + 0.3 * scales.spread * random.normal(size=shape)
    late = len(model.state_names) - shape[1]
    actuators, u = (random.uniform(-0.5, 0.5, (count, k)) for k in (late, len(model.inputs)))
    return np.c_[states, actuators], u


def rates_in_pytorch(own, states, u):
    n, states, u = len(own.coordinates), torch.as_tensor(states), torch.as_tensor(u)
    q, motion, actuators = states[..., :n], states[..., n : 2 * n], states[..., 2 * n :]
    if not own.responses:
        return torch.cat(own.vector_field(q, motion, u), -1)
    following = (own.settled(u) - actuators) / torch.tensor(own.responses, dtype=u.dtype)[:, 1]
    return torch.cat([*own.vector_field(q, motion, actuators), following], -1)


def assert_close(found, expected, tolerance=1e-11):
    expected = expected.detach().numpy() if torch.is_tensor(expected) else expected
    assert_allclose(found, expected, rtol=0, atol=tolerance * np.abs(expected).max(initial=1))


def in_c(model, folder):
    model.export(folder / "my cart.c")
    command = ["cc", "-std=c99", "-shared", "-fPIC", "my cart.c", "-o", "cart.so", "-lm"]
    subprocess.run(command, cwd=folder, check=True)
    return ctypes.CDLL(str(folder / "cart.so"))


@pytest.mark.parametrize("name", NETWORKS + OTHERS)
def test_every_export_is_the_model(name, tmp_path):
    model = stored(name)
    states, u = states_of(model, 20)
    expected, pairs = (
        rates_in_pytorch(model._in_velocities, states, u),
        [*zip(states, u, strict=True)],
    )
    function = model.to_casadi()
    assert_close([function(*pair).full()[:, 0] for pair in pairs], expected)
    model.export(tmp_path / "cart.py")
    module = runpy.run_path(str(tmp_path / "cart.py"))
    assert_close([module["rhs"](0.0, *pair) for pair in pairs], expected)
    assert (module["STATE_NAMES"], module["DELAYS"]) == (
        model.state_names,
        [*model.delays.values()],
    )
    if shutil.which("cc"):
        rhs, rates = in_c(model, tmp_path).my_cart_rhs, np.zeros_like(states)
        for rows in zip(states, u, rates, strict=True):
            rhs(*(row.ctypes.data_as(ctypes.c_void_p) for row in rows))
        assert_close(rates, expected)


@pytest.mark.parametrize("activation", ["tanh", "gelu", "softplus", "sin"])
@pytest.mark.parametrize("name", ["v1/lnn", "v1/mechanical", "v1/published", "v1/lagrangian"])
def test_any_network_compiles(name, activation):
    own = stored(name)._dynamics
    settings = own.settings.model_copy(
        update={
            "energy": own.settings.energy.model_copy(
                update={"activation": activation, "depth": 3, "width": 5}
            )
        }
    )
    other, random = build_model(own.layout, settings), torch.Generator().manual_seed(0)
    for weight in other.parameters():
        weight.data.uniform_(-0.3, 0.3, generator=random)
    getattr(other, "cross_mass", torch.zeros(())).fill_(10)
    states, u = states_of(stored(name), 3)
    expected, module = rates_in_pytorch(other, states, u), {}
    assert_close(other.compiled().plain(states, u), expected, 1e-9)
    exec(as_python(other), module)
    assert_close(module["rhs"](0, states[0], u[0]), expected[0], 1e-9)
    other.energy_network.mlp.output.data *= 2  # training goes on
    assert_close(other.compiled().plain(states, u), rates_in_pytorch(other, states, u), 1e-9)


def formula(terms, names, inputs=(), responses=(), regular=True):
    recipe = Recipe(Names(names, (), inputs), values=terms)
    if responses:
        values = {
            (kind, k): x[i]
            for k, x in enumerate(responses)
            for i, kind in enumerate(("delay", "lag"))
        }
        recipe = recipe.with_component(Actuators((0.0,) * len(inputs)), values)
    layout = Layout(names, (), recipe.m, inputs, recipe=recipe.plain(), regular_mass=regular)
    n, settings = len(names), settings_for("system=recording", "model=formula")
    scales = Scales(
        np.zeros(2 * n), *map(np.ones, (2 * n, n, n, len(inputs))), *np.zeros((2, 2 * n))
    )
    return nonholo.Model(Checkpoint.of_formula(settings, layout, scales, None, 0), Path())


def spring(name="x", drive="push", responses=()):
    """2 ẍ = −8 x − 0.6 ẋ + 3 push"""
    along = (Monomial((), (0,)),)
    terms = {lagrangian_term((), 0, 0): 1, lagrangian_term((Factor("q", 0),) * 2): -4}
    terms |= {Term("viscous", along): 0.6, Term("input", along): 3}
    return formula(terms, (name,), (drive,), responses)


def test_the_linearisation_of_a_spring_behind_an_actuator():
    A, B = spring().linearize([[0.3], [1]], [0.1], [0.5])
    assert_allclose(
        [A, np.pad(B, [(0, 0), (0, 0), (0, 1)])],
        [[[[0, 1], [-4, -0.3]]] * 2, [[[0, 0], [1.5, 0]]] * 2],
    )
    late = spring(responses=((0.1, 0.25),))
    assert (late.state_names, late.delays) == (["x", "x_dot", "push_actuator"], {"push": 0.1})
    A, B = late.linearize([0.3], [0.1], [0.5])
    assert_allclose(np.c_[A, B], [[0, 1, 0, 0], [-4, -0.3, 1.5, 0], [0, 0, -4, 4]])
    A, B = Mechanism(system_for("particle")).linearize(np.ones(3), np.ones(3))
    assert_allclose(A[:3], np.eye(6)[3:], atol=1e-12)
    assert B.shape == (6, 0)


@pytest.mark.parametrize("name", ["v1/lagrangian", "v1/mechanical", *OTHERS[2:]])
def test_the_linearisation_is_the_exports_jacobian(name):
    model, function = stored(name), stored(name).to_casadi()
    if model.family == "vehicle":  # whose dry friction has a slope in the export alone
        function = as_casadi(model._in_velocities.for_linearising())
    n, (states, u) = len(model.coordinates), states_of(model, 2)
    symbols = function.mx_in()
    slopes = casadi.Function(
        "slopes", symbols, [casadi.jacobian(function(*symbols), x) for x in symbols]
    )
    expected = [
        np.hstack([x.full() for x in slopes(*pair)]) for pair in zip(states, u, strict=True)
    ]
    q, motion = torch.tensor(states[:, :n]), torch.tensor(states[:, n : 2 * n])
    own = model._in_velocities
    qdot = own.velocity(q, motion).detach() if own.form == "p" else motion
    given = {"u": u} if model.inputs else {}
    given |= {"actuators": states[:, 2 * n :]} if states.shape[1] > 2 * n else {}
    assert_close(
        np.concatenate(model.linearize(q.numpy(), qdot.numpy(), **given), -1), expected, 1e-9
    )
    A, B = model.linearize(q.requires_grad_(), qdot, **given)
    assert A.requires_grad
    assert_close(torch.cat([A, B], -1).detach(), expected, 1e-9)


def test_a_mass_that_is_regular_only_along_the_constraints():
    """ẏ = x ẋ, where y has no mass."""
    terms = {lagrangian_term((), 0, 0): 0.5, lagrangian_term((Factor("q", 1),)): -2}
    terms |= {constraint_term(0, (), 1): 1, constraint_term(0, (Factor("q", 0),), 0): -1}
    model, t = formula(terms, ("x", "y"), regular=False), np.linspace(0, 3, 40)
    assert_allclose(model.acceleration([1.0, 0], [2.0, 2]), [-2, 2])
    for start in ({"qdot": [0, 0]}, {"p": [0, 0]}):
        assert_allclose(model.simulate(t, [1, 0], **start).q[:, 0], np.cos(2**0.5 * t), atol=1e-7)


@pytest.mark.parametrize("responses", [(), ((0.13, 0.07),)])
@pytest.mark.parametrize("u", ["constant", "signal", "function", "feedback"])
def test_numpy_follows_pytorch_under_every_input(u, responses):
    model, t = spring(responses=responses), np.linspace(0.2, 0.7, 11)
    u = {
        "constant": [0.5],
        "signal": np.sin(9 * t),
        "function": lambda t: np.sin(9 * t),
        "feedback": lambda t, q, qdot: -q - qdot,
    }[u]
    start = {"actuators": [0.2]} if responses else {}
    q = torch.tensor([[1.0], [-2.0]], dtype=torch.float64, requires_grad=True)
    expected = model.simulate(t, q, qdot=[0.5], u=u, **start).q
    assert expected.requires_grad
    assert_close(model.simulate(t, q.detach().numpy(), qdot=[0.5], u=u, **start).q, expected, 2e-7)
    assert_close(model.simulate(t, [1], qdot=[0.5], u=u, **start).q, expected[:, 0], 2e-7)


@pytest.mark.parametrize("name", ["v1/mechanical", "v1/three_network", "v2/formula"])
def test_a_simulation_is_as_accurate_as_its_tolerance(name):
    model, t = stored(name), np.linspace(0, 0.5, 77)
    n, own, (state,) = len(model.coordinates), model._in_velocities, states_of(model, 1)[0]
    path = model.simulate(t, state[:n], **{own.form: state[n:]})
    start, none = np.r_[path.q[0], path.motion[0]], np.zeros(0)
    assert_close(start[n:], own.project(*torch.tensor(state).chunk(2)))
    exact = solve_ivp(
        lambda t, z: own.compiled().held(z, none),
        t[[0, -1]],
        start,
        t_eval=t,
        rtol=1e-12,
        atol=1e-12,
    )
    assert_close(np.c_[path.q, path.motion], exact.y.T, 3e-8)


def test_each_start_has_its_own_end():
    """ẍ = 2 x³ takes x = 1 / (1 − t) to infinity."""
    model = formula(
        {lagrangian_term((), 0, 0): 0.5, lagrangian_term((Factor("q", 0),) * 4): 0.5}, ("x",)
    )
    t = np.linspace(0, 2, 20)
    path = model.simulate(t, [[1], [0.1]], qdot=[[1], [0.01]])
    assert list(path.status) == ["diverged", "ok"]
    assert_allclose(
        path.q[..., 0], np.c_[np.where(t < 1, 1 / (1 - t), np.nan), 1 / (10 - t)], rtol=1e-6
    )
    assert model.simulate([0, 0.999], [1], qdot=[1], max_steps=5).status == "stalled"
    assert_allclose(model.simulate(t, [0], qdot=[0]).q, 0)


@pytest.mark.parametrize("name", ['x"""\nimport os # */ ??/', "np", "lambda", "θ", "push", "1"])
def test_a_name_stays_data(name, tmp_path):
    model = spring(name)
    model.export(tmp_path / "cart.py")
    module = runpy.run_path(str(tmp_path / "cart.py"))
    assert module["STATE_NAMES"][0] == name and "os" not in module
    assert_allclose(module["rhs"](0, [1, 2], [3]), [2, -0.1])
    if shutil.which("cc"):
        assert (
            ctypes.c_char_p.in_dll(in_c(model, tmp_path), "my_cart_state_names").value.decode()
            == name
        )


def test_a_formula_is_exported_in_its_own_words(tmp_path):
    spring().export(tmp_path / "cart.py")
    exec(text := (tmp_path / "cart.py").read_text(), module := {})
    assert "3.0 * push" in text and module["applied_force"]([0], [2], [1]) == pytest.approx([1.8])
    assert module["lagrangian"]([1], [3]) == 5 and module["mass_matrix"]([1]) == [[2]]
    with pytest.raises(InputError, match=r"ends in \.c or \.py"):
        spring().export(tmp_path / "cart.m")


def test_a_model_that_has_run_still_copies_and_serves_threads():
    model = stored("v2/formula_of_a_recording")
    states = states_of(model, 200)[0].reshape(200, 2, -1)
    expected = [model.acceleration(*x) for x in states]
    for other in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert_allclose(other.acceleration(*states[0]), expected[0])
    with ThreadPoolExecutor(4) as pool:
        assert_allclose([*pool.map(lambda x: model.acceleration(*x), states)], expected)


@pytest.mark.parametrize("began, length", [(1.2, 1), (0.1, 0.2), (7.513, 0.03)])
def test_a_pulse_from_rest_is_not_stepped_over(began, length):
    t, pitch = np.linspace(0, 10, 501), np.sqrt(4 - 0.15**2)

    def after_a_step(since):
        s = since.clip(0)
        return (
            3 / 8 * (1 - np.exp(-0.15 * s) * (np.cos(pitch * s) + 0.15 / pitch * np.sin(pitch * s)))
        )

    path = spring().simulate(t, [0], qdot=[0], u=lambda now: 1.0 * (began < now < began + length))
    assert_allclose(
        path.q[:, 0], after_a_step(t - began) - after_a_step(t - began - length), atol=1e-5
    )


def test_a_feedback_law_gets_velocities_also_from_a_start_in_momenta():
    starts = {"qdot": [1]}, {"p": [2]}
    paths = [spring().simulate([0, 1], [0], u=lambda t, q, v: -v, **x).q for x in starts]
    assert_allclose(*paths, atol=1e-7)


def test_a_function_with_a_kink_is_exported():
    wall = Term("lagrangian", (Monomial(function_of("max(1/q0 - 1, 0)**2"), ()),))
    model, module = formula({lagrangian_term((), 0, 0): 0.5, wall: -1}, ("x",)), {}
    exec(as_python(model._dynamics), module)
    assert_allclose([module["rhs"](0, [x, 0])[1] for x in (0.5, 2)], [8, 0])


@pytest.mark.parametrize("name", ["v2/formula", "v2/formula_of_a_recording"])
def test_too_fast_a_start_is_told_in_either_form(name):
    model, t = stored(name), [0, 1e-3]
    q, qdot = np.split(states_of(model, 1)[0][0], 2)
    qdot = model.project(q, qdot=qdot) * np.array([[0.5], [100]])
    p = model._forms["qdot"].momentum(torch.tensor(q).expand(2, -1), torch.tensor(qdot)).detach()
    for start in ({"qdot": qdot}, {"p": p.numpy()}):
        np.testing.assert_array_equal(model.simulate(t, q, **start).left_data_at, [np.nan, 0])
