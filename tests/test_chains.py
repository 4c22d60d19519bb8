"""Constraints that nest, found without being told of their structure."""

import runpy
from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch

import nonholo
from nonholo import pipeline
from nonholo.arrays import relative_error
from nonholo.data.samples import Samples
from nonholo.networks.starts.chaining import Chaining
from nonholo.systems.trailers import Trailers
from tests.support import (
    SMALL,
    assert_refused,
    metrics_of,
    samples_of,
    settings_for,
    system_for,
    train,
)


def problem_of(*overrides):
    return pipeline.prepare(settings_for("model=mechanical", *SMALL, *overrides))


def force_error(model, system, to_model=lambda x: x):
    true = samples_of(system, 100, seed=5)
    force = system.constraint_force(true.q, true.motion)
    own = to_model(replace(true, motion_rate=force))
    return relative_error(model.constraint_force(own.q, own.motion), own.motion_rate.detach())


def test_a_long_chain_is_exact_from_its_start_and_is_not_called_holonomic(tmp_path):
    chain = "system=trailers", "system.trailers=5"
    outcome = train(tmp_path, *chain, "model=mechanical", *SMALL[:-1], figures=False)
    assert outcome.status == 0, outcome.err
    assert "chain along heading, bend1, bend2, bend3, bend4, bend5:" in outcome.out
    metrics, model = metrics_of(tmp_path), nonholo.load(tmp_path)
    assert (metrics["steps"], metrics["constraint_kind"]) == (0, "undecided")
    system = system_for("trailers", chain[1])
    assert force_error(model, system) < 1e-6
    true = samples_of(system, 1, seed=6)
    model.export(tmp_path / "chain.py")
    rate = runpy.run_path(str(tmp_path / "chain.py"))["rhs"](0, np.r_[true.q[0], true.motion[0]])
    np.testing.assert_allclose(rate, np.r_[true.qdot[0], true.motion_rate[0]], atol=1e-6)


def test_the_count_comes_from_the_data_in_any_order_sign_and_kind_of_angle():
    system = system_for("trailers", "system.trailers=4", "system.length=0.6")
    # Each body's own heading in place of the bends, one of them clockwise, in shuffled columns.
    change = torch.eye(7, dtype=torch.float64)
    change[2:] = change[2:].cumsum(0)
    change[4] *= -1
    change = change[[5, 0, 3, 6, 2, 1, 4]]

    def changed(x):
        back = torch.linalg.inv(change)
        return Samples(
            x.q @ change.T, x.motion @ back, x.qdot @ change.T, x.motion_rate @ back, x.u
        )

    own = changed(samples_of(system, 3000))
    arrays = own.q, own.motion, own.qdot, own.motion_rate
    options = {"settings": {"conclusions": False}, "verbose": False}
    model = nonholo.fit(*arrays, model="mechanical", **options)
    assert model.n_constraints == 5 and force_error(model, system, changed) < 1e-5


@dataclass(kw_only=True)
class Uneven(Trailers):
    """Its springs are not quadratic."""

    def energy(self, q, p):
        return super().energy(q, p) - q[..., 3:].cumsum(-1).cos().sum(-1) + q[..., 0]


def test_the_potential_may_have_waves_too():
    given = system_for("trailers")
    system = Uneven(**{name: getattr(given, name) for name in given.__dataclass_fields__})
    own = samples_of(system, 2000)
    options = {"angles": [2], "settings": {"conclusions": False}, "verbose": False}
    model = nonholo.fit(own.q, own.motion, own.qdot, own.motion_rate, model="mechanical", **options)
    true = samples_of(system, 100, seed=5)
    assert relative_error(model.vector_field(true.q, true.motion)[1], true.motion_rate) < 1e-5


def test_a_formula_of_a_long_chain_is_refused(tmp_path):
    outcome = train(tmp_path, "system=trailers", "system.trailers=5", "model=formula", *SMALL[:-1])
    assert_refused(outcome, "nest 6 deep")


def test_noise_does_not_hide_the_chain():
    problem = problem_of("system=trailers", "system.trailers=4", "noise=on")
    assert [*map(len, problem.planned().layout.chain)] == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("noise", ["off", "on"])
@pytest.mark.parametrize("name", ["disk", "ball_hollow"])
def test_other_systems_have_no_chain(name, noise):
    assert not problem_of(f"system={name}", f"noise={noise}").planned().layout.chain


def beside_the_trailers(rate):
    """Three more coordinates, of which the last has a constrained `rate`."""
    problem = problem_of("system=trailers", "system.trailers=3")
    random = torch.Generator().manual_seed(0)

    def widened(x):
        q, qdot = 2 * torch.rand(2, len(x), 3, generator=random, dtype=torch.float64) - 1
        qdot[:, 2] = rate(torch.cat([x.q, q], 1).T, torch.cat([x.qdot, qdot], 1).T)
        extra = q, qdot, qdot, q
        own = (x.q, x.motion, x.qdot, x.motion_rate)
        return Samples(*(torch.cat(pair, 1) for pair in zip(own, extra, strict=True)), x.u)

    layout = replace(problem.layout, coordinates=(*problem.layout.coordinates, *"abc"))
    sets = widened(problem.train), widened(problem.validation)
    return Chaining(problem.settings.model, layout, *sets).chain(None, 2)


def test_a_chain_gives_no_count_if_another_constraint_stands_beside_it():
    assert beside_the_trailers(lambda q, v: q[6] * v[7]) is None
    assert beside_the_trailers(lambda q, v: 1 + q[6] * v[7] - q[7] * v[6]) is None


def test_a_trailers_wheel_may_also_roll():
    def ahead(q, v):  # the speed of the first trailer's axle
        return (v[0] * q[2].cos() + v[1] * q[2].sin()) * q[3].cos()

    chain = beside_the_trailers(ahead)
    assert len(chain.rows) == 5 and max(chain.slips) < 1e-6
