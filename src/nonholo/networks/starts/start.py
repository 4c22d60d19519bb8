"""A model's first weights: scales, polynomial constraints and a quadratic H, from the samples."""

from collections.abc import Callable
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from nonholo.arrays import root_mean_square
from nonholo.components.recipe import Recipe
from nonholo.components.terms import constraint_entries
from nonholo.data.samples import Samples, thinned
from nonholo.estimation.quantities import products_at
from nonholo.mechanics.geometry import orthonormalise
from nonholo.networks.learning.losses import STANDARD_LOSS
from nonholo.networks.learning.progress import TERMS
from nonholo.networks.models.families import LearnedModel, MechanicalModel
from nonholo.networks.models.lagrangian_networks import LagrangianNetwork, StructuredLagrangian
from nonholo.networks.models.layers import Features, monomials
from nonholo.networks.models.networks import (
    LEAST_MASS,
    ConstraintNetwork,
    MechanicalEnergy,
    Network,
)
from nonholo.networks.models.scaling import Batch, Scaling
from nonholo.networks.models.waves import ChainConstraints, ChainEnergy
from nonholo.networks.starts import chain_start
from nonholo.networks.starts.polynomial_constraints import successive_constraints

MAX_SAMPLES = 8000
CHUNK = 500
LARGEST_COUPLING = 0.1
LEAST_CORRECTION = 1e-4
SHARPNESS = 3.0  # of the first layer: what a polynomial leaves over is less smooth than it


@torch.no_grad()
def start_model(model: LearnedModel, samples: Samples, seed: int) -> None:
    model.scaling.fit(samples, model.settings.scaled)
    spaced = thinned(samples, MAX_SAMPLES)
    batch = model.scaling.batch(model.scaling.table(spaced).T)
    batch = batch._replace(velocity=model.velocity_in(batch))
    random = torch.Generator().manual_seed(seed)
    for network in model.networks().values():
        network.features.fit(batch.state)
        network.mlp.randomise(random)
        if network.unneeded:
            network.mask(network.unneeded)
    if isinstance(model.energy_network, MechanicalEnergy):
        _set_momentum_units(model, model.energy_network)
    if isinstance(rows := model.constraint_network, ChainConstraints):
        _leave_for_training(rows, chain_start.start_rows(model, rows, samples))
    elif model.settings.shortcuts and rows is not None:
        _start_constraints(model, rows, spaced.q, batch)
    if isinstance(model.energy_network, LagrangianNetwork):
        _start_lagrangian(model.energy_network, model.scaling, random)
        if isinstance(model.energy_network, StructuredLagrangian) and model.layout.mass:
            speed = model.scaling.velocity
            model.energy_network.fix_mass(speed.new_tensor(model.layout.mass) * speed.outer(speed))
    elif isinstance(energy := model.energy_network, ChainEnergy):
        _leave_for_training(energy, chain_start.start_energy(model, energy, samples))
    elif model.settings.shortcuts:
        _start_energy(model, batch)


def couple_constraints_to_forces(model: LearnedModel, table: Tensor) -> None:
    """Closed-form multipliers magnify an error in the constraints, so forces help to aim them.

    They count for as much as they are precise beside the velocities: nothing on exact data.
    """
    if isinstance(model, MechanicalModel) and model.constraint_network is not None:
        losses = STANDARD_LOSS(model, table[:1024].T.double()).detach()
        terms = dict(zip(TERMS, losses, strict=True))
        ratio = (terms["constraint"] / terms["force"]).nan_to_num(0.0).clamp(max=1)
        model.constraint_network.coupling.copy_(LARGEST_COUPLING * ratio)


def _start_lagrangian(
    network: LagrangianNetwork, scaling: Scaling, random: torch.Generator
) -> None:
    """A unit mass, and no forces yet."""
    acceleration_scale = scaling.force / scaling.velocity
    network.acceleration_scale.copy_(acceleration_scale.mean())
    network.depth.copy_(
        (acceleration_scale * scaling.spread[: scaling.n] / scaling.velocity).mean()
    )
    if network.shortcuts:
        network.mlp.output.zero_()
    if network.friction is not None:
        network.friction.fit(scaling.velocity)
    if network.drive is not None:
        network.drive.randomise(random)
        network.drive.output.zero_()


def _leave_for_training(network: Network, misfit: float) -> None:
    network.mlp.output.zero_()
    network.mlp.hidden[0].mul_(SHARPNESS)
    _set_correction(network, misfit)


def _set_correction(network: Network, misfit: float) -> None:
    network.correction.fill_(min(1.0, max(10 * misfit, LEAST_CORRECTION)))


def _start_constraints(
    model: LearnedModel, network: ConstraintNetwork, q: Tensor, batch: Batch
) -> None:
    """As the polynomial nearest to the constraints' formulas, or else to the samples."""
    features = network.features(batch.state[: len(batch.velocity)])[network.chosen]
    if model.layout.recipe is not None:
        entries = constraint_coefficients(model.layout.built_recipe(), q.numpy())
        speed = model.scaling.velocity
        units = torch.cat([speed, (network.pairs @ speed).prod(0), -q.new_ones(1)])
        given = torch.from_numpy(entries) * units
        given = given / given[..., :-1].square().sum(2, keepdim=True).mean(0).sqrt()
        design = monomials(features, network.degree).T
        fitted = torch.linalg.lstsq(design, given.flatten(1), rcond=1e-9, driver="gelsd").solution
        network.start.copy_(fitted.T)
        _leave_for_training(network, 1.0)
        _set_correction(
            network, root_mean_square(network.slip(batch.state[: q.shape[1]], batch.velocity)[2])
        )
        return
    found = successive_constraints(
        features, network.degree, batch.velocity.T, bool(network.affine), network.pairs
    )
    coefficients, slips = zip(*islice(found, network.shape[0]), strict=True)
    network.start.copy_(torch.cat(coefficients))
    _leave_for_training(network, root_mean_square(torch.stack(slips)))


def _set_momentum_units(model: LearnedModel, network: MechanicalEnergy) -> None:
    scaling, n = model.scaling, network.n
    momentum = scaling.spread[n:]
    network.momentum_centre.copy_((scaling.centre[n:] / momentum)[:, None])
    network.weight.copy_((momentum * scaling.velocity / scaling.energy).sqrt()[:, None])


def _start_energy(model: LearnedModel, batch: Batch) -> None:
    network = model.energy_network
    if isinstance(network, MechanicalEnergy):
        misfit = _start_mechanical(model, network, network.own_form(batch))
    else:
        assert network.quadratic is not None
        size = network.features.size
        pairs = torch.ones(size, size, dtype=torch.bool)
        form, misfit = _fit_quadratic(model, batch, network.features, pairs)
        network.quadratic.start.copy_(form)
    _leave_for_training(network, misfit)


def _start_mechanical(model: LearnedModel, network: MechanicalEnergy, batch: Batch) -> float:
    """A constant M and a quadratic V."""
    n, size = network.n, network.features.size

    def features(state: Tensor) -> Tensor:
        return torch.cat([network.features(state[:n]), network.weight * state[n:]])

    pairs = torch.block_diag(torch.ones(size, size), torch.ones(n, n)).bool()
    prior = torch.block_diag(torch.zeros(size, size), torch.eye(n) / 2).double()
    form, misfit = _fit_quadratic(model, batch, features, pairs, prior)
    network.quadratic.start.copy_(form[:size, :size])
    values, vectors = torch.linalg.eigh(2 * form[size:, size:])
    # A poor fit may be indefinite, and a factor that starts near zero would hardly move.
    allowed = values.clamp_min(max(min(misfit, 0.1), 2 * LEAST_MASS))
    network.root.copy_(vectors * (allowed - LEAST_MASS).sqrt() @ vectors.T)
    return misfit + float((allowed - values).max())


def _fit_quadratic(
    model: LearnedModel,
    batch: Batch,
    features: Features | Callable[[Tensor], Tensor],
    pairs: Tensor,
    prior: Tensor | None = None,
) -> tuple[Tensor, float]:
    """The symmetric Q, zero outside `pairs`, whose H = zᵀQz has the least tuned loss.

    Also gives the RMS residual. What the data leave open stays at `prior`.
    """
    first, second = pairs.triu().nonzero().T
    normal = batch.state.new_zeros(len(first) + 1, len(first) + 1)
    for columns in torch.cat(list(batch)).split(CHUNK, 1):
        z, response, target = _linear_response(model, model.scaling.batch(columns), features)
        design = (
            response[..., first] * z[:, None, second] + response[..., second] * z[:, None, first]
        )
        design = torch.cat([design, target[..., None]], -1).flatten(0, 1)
        normal += design.T @ design / batch.state.numel()
    gram, moment, total = normal[:-1, :-1], normal[:-1, -1], normal[-1, -1]
    form = torch.zeros_like(pairs, dtype=normal.dtype) if prior is None else prior
    expected = (form * (2 - torch.eye(len(form))))[first, second]
    square_misfit = 0.0
    for _ in range(2):  # the second ridge matches the misfit, so noise cannot fill open directions
        ridge = 1e-2 * square_misfit / len(batch.state) + 1e-13 * gram.diagonal().max()
        regular = gram + ridge * torch.eye(len(gram))
        solution = torch.linalg.solve(regular, moment + ridge * expected)
        solution = torch.linalg.solve(regular, moment + ridge * solution)  # removes its bias
        square_misfit = max(0.0, float(total - 2 * solution @ moment + solution @ gram @ solution))
    form = torch.zeros_like(form).index_put((first, second), solution / 2)
    return form + form.T, square_misfit**0.5


def _linear_response(
    model: LearnedModel, batch: Batch, features: Callable[[Tensor], Tensor]
) -> tuple[Tensor, Tensor, Tensor]:
    """Features z (samples, k), the map (samples, 2n, k) from ∂H/∂z to the rates, and the rates."""
    n = len(batch.velocity)
    z = features(batch.state)
    with torch.enable_grad():
        state = batch.state.clone().requires_grad_()
        slopes = [
            torch.autograd.grad(row.sum(), state, retain_graph=True)[0] for row in features(state)
        ]
    response = (torch.stack(slopes, -1) * model.scaling.gains()[..., None]).movedim(1, 0)
    both = torch.cat([response, torch.cat([-batch.force, batch.velocity]).T[..., None]], -1)
    if model.constraint_network is not None:
        directions = (
            model.constraint_network.at(batch.state[:n], batch.velocity)[:, :n]
            * model.scaling.constraint_to_force()
        )
        basis = orthonormalise(directions, n).movedim(-1, 0)
        both[:, :n] -= basis.mT @ (basis @ both[:, :n])
    return z.T, both[..., :-1], both[..., -1]


def constraint_coefficients(recipe: Recipe, q: np.ndarray) -> np.ndarray:
    """(samples, m, entries): what multiplies each velocity, any pairs of them, and one."""
    columns, terms = constraint_entries(recipe.n, recipe.equations.nonlinear), recipe.terms
    functions = products_at([term.monomials[0].product for term in terms], q)
    coefficients = np.zeros((len(q), recipe.m, len(columns)))
    for (term, value), function in zip(terms.items(), functions.T, strict=True):
        coefficients[:, term.number, columns.index(term.monomials[0].velocities)] += (
            value * function
        )
    return coefficients
