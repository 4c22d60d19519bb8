"""The first weights of networks whose constraints form a chain, by least squares."""

import math

import torch
from torch import Tensor

from nonholo.arrays import root_mean_square
from nonholo.data.samples import Samples, thinned
from nonholo.mechanics.calculus import gradient, independent
from nonholo.mechanics.geometry import orthonormalise, part_along
from nonholo.networks.models.families import LearnedModel
from nonholo.networks.models.scaling import Batch
from nonholo.networks.models.waves import ChainConstraints, ChainEnergy, phases_of, waves_at
from nonholo.networks.starts.chains import ScaledMotion, fitted_rows
from nonholo.networks.starts.wave_fit import WaveFit

MOST_SAMPLES = 24_000
CHUNK = 1000
EXACT_STEPS = 10
SMOOTHNESS = 0.02  # the ridge on B, in squared misfits, so that noise puts no ripples into it
MARGIN = 4.0  # of the mass across the constraints, over the least that is positive on the samples
GAIN = 2.0  # by which the waves must lower the misfit of a quadratic V


def start_rows(model: LearnedModel, network: ChainConstraints, samples: Samples) -> float:
    """Gives the slip."""
    batch = _batch(model, samples)
    n = len(batch.velocity)
    motion = ScaledMotion(batch.state[:n], batch.velocity, model.scaling.spread[:n])
    network.waves.phases.copy_(phases_of(network.waves.frequencies, motion.spread))
    network.waves.weights.view(*network.shape, -1)[:, :n] = fitted_rows(model.layout.chain, motion)
    network.mlp.output.zero_()
    return root_mean_square(network.slip(motion.q[:, :CHUNK], motion.velocity[:, :CHUNK])[2])


def start_energy(model: LearnedModel, network: ChainEnergy, samples: Samples) -> float:
    """Once the rows are there. Gives the misfit."""
    batch = network.own_form(_batch(model, samples))
    constraints, n, waves = model.constraint_network, network.n, network.waves
    assert isinstance(constraints, ChainConstraints)
    rows, response, _ = waves.weights.split(network.sizes)
    waves.phases.copy_(constraints.waves.phases)
    given = constraints.waves.weights.view(*constraints.shape, -1)[:, :n]
    rows.copy_((given / network.weight).flatten(0, 1))
    network.mlp.output.zero_()

    q, velocity = batch.state.chunk(2)
    # Noise across the constraints would teach M to vanish there.
    velocity = torch.cat(
        [
            v - part_along(orthonormalise(constraints(x)[:, :n], n), v)
            for x, v in zip(q.split(CHUNK, 1), velocity.split(CHUNK, 1), strict=True)
        ],
        1,
    )
    fitted, misfit = _response(
        waves_at(waves.phases, q), network.weight * velocity, network.weight * batch.velocity
    )
    response.copy_(fitted)
    network.across.fill_(MARGIN * _least_across(*network.parts(q[:, :CHUNK])[:2]))
    return misfit + _start_potential(model, network, torch.cat([q, velocity]), batch.force)


def _batch(model: LearnedModel, samples: Samples) -> Batch:
    batch = model.scaling.batch(model.scaling.table(thinned(samples, MOST_SAMPLES)).T.contiguous())
    return batch._replace(velocity=model.velocity_in(batch))


def _response(waves: Tensor, velocity: Tensor, momentum: Tensor) -> tuple[Tensor, float]:
    """The weights of B in momentum = B velocity. All its rows share one Gram matrix."""
    fit = WaveFit(velocity, waves)
    weights = fit.fitted(momentum, steps=2)
    ridge = SMOOTHNESS * root_mean_square(momentum - fit.predicted(weights)) ** 2
    if noisy := ridge > fit.ridge:
        fit.raise_ridge(ridge)
    weights = fit.fitted(momentum, steps=2 if noisy else EXACT_STEPS)
    return weights.flatten(0, 1), root_mean_square(momentum - fit.predicted(weights))


def _least_across(normals: Tensor, response: Tensor) -> float:
    """By the Schur complement of M₀, and at least the size of the mass along the constraints."""
    normals, response = normals.movedim(-1, 0), response.movedim(-1, 0)
    allowed = torch.linalg.svd(normals).Vh[:, normals.shape[1] :].mT
    along, mixed = allowed.mT @ response @ allowed, normals @ response @ allowed
    needed = mixed @ torch.linalg.pinv(along + along.mT, hermitian=True) @ mixed.mT * 2
    return max(float(torch.linalg.matrix_norm(x, 2).max()) for x in (needed, along))


def _start_potential(
    model: LearnedModel, network: ChainEnergy, state: Tensor, force: Tensor
) -> float:
    """A quadratic V, with the waves if they are needed, from the forces along the motion."""
    n, size, phases = network.n, network.features.size, network.waves.phases
    first, second = torch.triu_indices(size, size)[:, :-1]
    gains, designs = model.scaling.gains()[:n], []
    for columns, own in zip(state.split(CHUNK, 1), force.split(CHUNK, 1), strict=True):
        q = columns[:n]
        rows = network.parts(q)[0] * network.weight * model.scaling.constraint_to_force()
        allowed = torch.linalg.qr(rows.permute(2, 1, 0), mode="complete").Q[..., len(rows) :].mT
        with independent(columns, q) as (x, at):
            target = -own - gains * gradient(network(x), x)[0][:n]
            slopes = torch.stack([gradient(z, at)[0] for z in network.features(at)], -1)
        z, slopes = network.features(q).T[:, None], allowed @ (gains * slopes.movedim(1, 0))
        turning = (phases[:, :-1] @ q + phases[:, -1:]).cos().T[:, None]
        parts = (
            slopes[..., first] * z[..., second] + slopes[..., second] * z[..., first],
            allowed @ (gains * phases[:, :-1].T) * turning,
            allowed @ target.T[..., None],
        )
        designs.append(torch.cat(parts, -1).detach().flatten(0, 1))
    design = torch.cat(designs)
    plain, whole = (_solution(design[:, :k], design[:, -1]) for k in (len(first), -1))
    solution, misfit = whole if GAIN * whole[1] < plain[1] > 1e-7 else plain
    form = network.quadratic.start.index_put((first, second), solution[: len(first)] / 2)
    network.quadratic.start.copy_(form + form.T)
    network.waves.weights[-1, : len(solution) - len(first)] = solution[len(first) :]
    return misfit


def _solution(design: Tensor, target: Tensor) -> tuple[Tensor, float]:
    """The second ridge matches the misfit, so that noise cannot fill what the data leave open."""
    left, sizes, right = torch.linalg.svd(design, full_matrices=False)
    misfit = 1e-9
    for _ in range(2):
        solution = right.T @ (sizes / (sizes**2 + misfit**2) * (left.T @ target))
        misfit = math.hypot(1e-9, root_mean_square(design @ solution - target))
    return solution, misfit
