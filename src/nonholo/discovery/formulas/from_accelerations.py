"""Candidates for L from accelerations alone, which fix it only up to a scale, and often less.

The terms are chosen on the model's accelerations. Recorded ones are noisy on both sides of the
equations, where a wrong term can pay by cancelling noise.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch

from nonholo.data.samples import Samples, thinned
from nonholo.discovery.formulas import sparse
from nonholo.discovery.formulas.energy_terms import (
    MOST_TERMS,
    SEARCH_ROWS,
    WORST_ERROR,
    across_constraints,
    energy_terms,
    gradient,
    nested_libraries,
)
from nonholo.discovery.formulas.terms import Factor, Formula, Product, evaluate, slope
from nonholo.mechanics.geometry import relative_error
from nonholo.mechanics.lagrangian import solve_constrained
from nonholo.models.families import LagrangianModel

FAINT = 0.1  # of the model's own error
LEAST_MASS = 1e-3  # of the largest, for a direction to have any


def candidates(
    model: LagrangianModel, factors: Sequence[Factor], train: Samples
) -> Iterator[Formula]:
    """Each direction in turn gets a mean mass of one, and the terms that balance it. Solutions add
    up, and are gathered until every admissible direction has a mass."""
    n, speed = len(model.coordinates), model.scaling.velocity.numpy()
    library = energy_terms(factors, "qdot", n)
    recorded, modelled = _conservative(model, train), _as_modelled(model, train)
    few = thinned(modelled, SEARCH_ROWS // n)
    design = sparse.compress(_equations(model, library, few))
    if model.layout.mass is not None:
        yield from _with_given_mass(model, library, design, recorded)
        return
    free = (
        across_constraints(model, few.q, 1 / model.scaling.velocity) / speed
    )  # for scaled velocities
    own_error = error(model, None, train)
    noise = own_error * speed * model.scaling.force.numpy() * len(few) ** 0.5
    kinetic = np.array([product[-1][0] == "qdot" for product in library])
    # Unlike one coefficient, a mean mass cannot be cancelled by sin² + cos², or a constraint.
    masses = [
        kinetic * evaluate(library, few.q.numpy(), speed * x).mean(0) for x in free.swapaxes(0, 1)
    ]
    leads = [library.index((("qdot", index),) * 2) for index in range(n)]

    def rank(weights: np.ndarray) -> int:
        reduced = free @ (_mass(library, weights, few) * speed * speed[:, None]) @ free
        sizes = np.linalg.eigvalsh(reduced)
        least = LEAST_MASS * np.abs(sizes).max(1, keepdims=True)
        return int(np.median((sizes > least).sum(1) * (sizes >= -least).all(1)))

    for subset in nested_libraries(library, mixed=False) + nested_libraries(library):
        (total, unitless), reached = np.zeros((2, len(library))), 0
        for index, (lead, mass) in enumerate(zip(leads, masses, strict=True)):
            if reached == n - model.n_constraints or mass[lead] < 1e-4 * speed[index] ** 2:
                continue
            share = mass / mass[lead]
            if own := _balance(
                design, share, lead, subset, noise[index] * mass[lead] ** 0.5 / speed[index]
            ):
                weights = np.zeros(len(library))
                products = tuple(library[k] for k in own)
                both = (_equations(model, products, x) for x in (recorded, modelled))
                weights[own] = _pruned(share[own], FAINT * own_error, *both)
                part = weights / speed[index] ** 2
                if (higher := rank(unitless + part)) > reached:
                    main = lead if weights[lead] > 0 else int(np.argmax(weights * share))
                    total, unitless = total + weights / abs(2 * weights[main]), unitless + part
                    reached = higher
        if reached == n - model.n_constraints and np.count_nonzero(total) <= MOST_TERMS:
            products = tuple(library[k] for k in np.flatnonzero(total))
            yield Formula("L", None, (), products, tuple(total[total != 0].tolist()), np.nan)


def _with_given_mass(
    model: LagrangianModel, library: list[Product], design: np.ndarray, recorded: Samples
) -> Iterator[Formula]:
    """Only the potential is sought, so L comes out in real units."""
    mass = np.array(model.layout.mass)
    entries = np.triu(mass) - np.diag(mass.diagonal()) / 2
    kinetic = [(("qdot", int(i)), ("qdot", int(j))) for i, j in np.argwhere(entries)]
    known = entries[entries != 0]
    target = design[:, [library.index(product) for product in kinetic]] @ known
    inertia = _equations(model, kinetic, recorded) @ known
    noise = float(np.linalg.norm(inertia)) * error(model, None, recorded)
    yield Formula("L", None, (), tuple(kinetic), tuple(known.tolist()), np.nan)
    potentials = (
        tuple(k for k in x if library[k][-1][0] != "qdot") for x in nested_libraries(library)
    )
    for subset in filter(None, dict.fromkeys(potentials)):
        chosen, _ = sparse.select(design[:, subset], target, MOST_TERMS, 1.0, noise)
        if 0 < len(chosen) <= MOST_TERMS - len(kinetic):
            products = [library[subset[k]] for k in chosen]
            forces = _equations(model, products, recorded)
            weights = np.r_[sparse.least_squares(forces, -inertia), known]
            yield Formula("L", None, (), (*products, *kinetic), tuple(weights.tolist()), np.nan)


def _balance(
    design: np.ndarray, share: np.ndarray, lead: int, subset: list[int], noise: float
) -> list[int]:
    """The fewest terms that cancel to within the `noise`, if any, with a mass like the lead's."""
    target, others = design[:, lead], [k for k in subset if k != lead]
    if np.linalg.norm(target) <= noise:
        return [lead]
    massless = design[:, others] - np.outer(target, share[others])
    chosen, miss = sparse.select(massless, target, MOST_TERMS, WORST_ERROR, noise)
    if len(chosen) >= MOST_TERMS or miss > WORST_ERROR:
        return []
    columns = [others[k] for k in chosen]
    left = 1 + sparse.least_squares(massless[:, chosen], target) @ share[columns]
    return [lead] * bool(abs(left) > 3 * miss) + columns


def _pruned(
    share: np.ndarray, faint: float, recorded: np.ndarray, modelled: np.ndarray
) -> np.ndarray:
    """The refitted weights, with zero for a term that the recorded motion hardly needs."""
    weights = _refitted(share, recorded, modelled)
    forces = np.abs(weights) * np.linalg.norm(modelled, axis=0)
    kept = (forces >= faint * forces.max()) | (np.abs(weights * share) > 0.05)
    weights[~kept], weights[kept] = 0, _refitted(share[kept], recorded[:, kept], modelled[:, kept])
    return weights


def _refitted(share: np.ndarray, recorded: np.ndarray, modelled: np.ndarray) -> np.ndarray:
    """On the recorded accelerations. The model's are instruments, so that noise gives no bias."""
    lead = int(np.abs(share).argmax())
    lengths = np.maximum(np.linalg.norm(modelled, axis=0), 1e-300)
    instruments = np.linalg.qr(np.delete(modelled / lengths, lead, 1))[0].T
    others = sparse.least_squares(
        instruments @ np.delete(recorded, lead, 1), -instruments @ recorded[:, lead]
    )
    weights = np.insert(others, lead, 1.0)
    return np.asarray(0.5 * weights / (weights @ share))


def error(model: LagrangianModel, formula: Formula | None, samples: Samples) -> float:
    """Of the formula with the model's rows, friction and inputs, or else of the model itself."""
    unit = model.scaling.force
    predicted = model.vector_field(samples.q, samples.qdot, samples.u)[1].detach()
    if formula is not None:
        products, weights = formula.products, np.array(formula.coefficients)
        modelled = _conservative(model, replace(samples, motion_rate=predicted))
        terms = _euler_lagrange(products, modelled, model.scaling.velocity.numpy())
        A, b = model.constraints(samples.q)
        mass = torch.tensor(_mass(products, weights, samples))
        predicted = predicted - solve_constrained(mass, A, torch.tensor(terms @ weights), 0 * b)[0]
    return relative_error(predicted / unit, samples.motion_rate / unit)


def _equations(model: LagrangianModel, products: Sequence[Product], samples: Samples) -> np.ndarray:
    across = across_constraints(model, samples.q, 1 / model.scaling.velocity)
    terms = _euler_lagrange(products, samples, model.scaling.velocity.numpy())
    return np.asarray(across @ terms).reshape(-1, len(products))


def _as_modelled(model: LagrangianModel, samples: Samples) -> Samples:
    """On the model's constraints, with its accelerations before friction and inputs."""
    qdot = model.project(samples.q, samples.qdot)
    qddot = model.vector_field(samples.q, qdot, samples.u)[1].detach()
    return _conservative(model, replace(samples, motion=qdot, qdot=qdot, motion_rate=qddot))


def _euler_lagrange(products: Sequence[Product], samples: Samples, speed: np.ndarray) -> np.ndarray:
    """d/dt ∂/∂q̇ − ∂/∂q of each product: (samples, n, products)."""
    q, qdot, qddot = (x.numpy() for x in (samples.q, samples.qdot, samples.motion_rate))
    rates = [  # a central difference is exact for a quadratic
        (
            slope(products, q, qdot + step, qdot, qddot)
            - slope(products, q, qdot - step, qdot, qddot)
        )
        / (2 * step.sum())
        for step in np.diag(speed)
    ]
    return np.stack(rates, 1) - gradient(products, q, qdot, False)


def _mass(products: Sequence[Product], weights: np.ndarray, samples: Samples) -> np.ndarray:
    q = samples.q.numpy()
    mass = np.zeros((*q.shape, q.shape[1]))
    for product, weight in zip(products, weights, strict=True):
        if product[-1][0] == "qdot":
            i, j = (index for _, index in product[-2:])
            mass[:, i, j] += weight * evaluate([product[:-2]], q, q)[:, 0]
    return mass + mass.transpose(0, 2, 1)


def _conservative(model: LagrangianModel, samples: Samples) -> Samples:
    """With what the model puts down to friction and inputs taken out of the accelerations."""
    whole = model.euler_lagrange(samples.q, samples.qdot, samples.u)
    applied = model.applied_force(samples.q, samples.qdot, samples.u)
    effect, _ = solve_constrained(whole.mass, whole.A, applied, torch.zeros_like(whole.rhs))
    return replace(samples, motion_rate=samples.motion_rate - effect.detach())
