import subprocess
import sys

import numpy as np
import pytest
import torch

import nonholo


@pytest.fixture(params=["particle_run", "disk_run"])
def model(request):
    run = request.getfixturevalue(request.param)
    return nonholo.load(run[0] if isinstance(run, tuple) else run)


def states(model, *batch):
    return np.random.default_rng(0).uniform(0.3, 0.5, (2, *batch, len(model.coordinates)))


@pytest.mark.parametrize("batch", [(), (0,), (4,), (2, 3)])
def test_numpy_in_gives_float64_numpy_of_the_same_batch_shape(model, batch):
    q, p = states(model, *batch).astype(np.float32)
    m, n = model.n_constraints, len(model.coordinates)
    results = [*model.constraints(q), model.energy(q, p), model.constraint_force(q, p)]
    results += [*model.vector_field(q, p), model.multipliers(q, p), model.project(q, p)]
    shapes = [(m, n), (m,), (), (n,), (n,), (n,), (m,), (n,)]
    assert [x.shape for x in results] == [batch + shape for shape in shapes]
    assert all(isinstance(x, np.ndarray) and x.dtype == np.float64 for x in results)
    path = model.simulate([0, 0.01, 0.02], q=q, p=p)
    assert path.q.shape == path.p.shape == path.qdot.shape == (3, *batch, n)
    assert np.shape(path.status) == batch and np.all(path.status == "ok")


def test_the_methods_obey_hamiltons_equations(model):
    q, p = (torch.tensor(x, requires_grad=True) for x in states(model, 5))
    dH_dq, dH_dp = torch.autograd.grad(model.energy(q, p).sum(), (q, p))
    force = (model.constraints(q)[0] * model.multipliers(q, p)[..., None]).sum(-2)
    torch.testing.assert_close(model.constraint_force(q, p), force)
    torch.testing.assert_close(model.vector_field(q, p), (dH_dp, force - dH_dq))


def test_tensors_in_give_right_gradients_through_a_simulation(model):
    q, p = (torch.tensor(x, requires_grad=True) for x in states(model))
    t = torch.tensor([0, 0.02])

    def end(q, p):
        return model.simulate(t, q=q, p=p, method="rk4").p[-1]

    assert torch.autograd.gradcheck(end, (q, p), fast_mode=True)
    assert torch.autograd.gradcheck(model.constraint_force, (q, p), fast_mode=True)
    assert model.simulate(t, q=q, p=p).q.requires_grad


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_methods_work_with_gradients_off(model, mode):
    q, p = states(model, 3)
    expected = model.vector_field(q, p)[1], model.simulate([0, 0.01], q, p).p
    with mode():
        q, p = torch.tensor(q), torch.tensor(p)
        np.testing.assert_allclose(model.vector_field(q, p)[1], expected[0])
        np.testing.assert_allclose(model.simulate([0, 0.01], q, p).p, expected[1])


def test_a_saved_model_loads_without_hydra_or_lightning(particle_run, tmp_path):
    model = nonholo.load(particle_run[0])
    model.save(tmp_path / "model.ckpt")
    script = (
        "import sys, nonholo; model = nonholo.load(sys.argv[1]);"
        "print(repr(float(model.energy([1, 2, 3], [1, 0, 2]))), model.coordinates,"
        "[name for name in ('hydra', 'lightning', 'pytorch_lightning') if name in sys.modules])"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "model.ckpt"])
    energy = float(model.energy([1, 2, 3], [1, 0, 2]))
    assert printed.decode().strip() == f"{energy!r} ['x', 'y', 'z'] []"
