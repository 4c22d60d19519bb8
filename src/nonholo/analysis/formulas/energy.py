"""A formula for H or L. The equations of motion are linear in its coefficients."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations_with_replacement

import numpy as np
import torch

from nonholo.analysis.formulas import sparse
from nonholo.analysis.formulas.terms import (
    OF_MOTION,
    Formula,
    Product,
    evaluate,
    monomials,
    position_factors,
    slope,
)
from nonholo.analysis.metrics import relative_error
from nonholo.data.samples import Samples
from nonholo.mechanics.geometry import normalised
from nonholo.mechanics.lagrangian import solve_constrained
from nonholo.models.families import LagrangianModel, LearnedModel

MOST_TERMS = 14
MOST_COLUMNS = 700
SEARCH_ROWS = 4000
REFIT_SAMPLES = 4000
SCORED_SAMPLES = 1000
WORST_ERROR = 0.25


def energy_formula(
    model: LearnedModel, train: Samples, validation: Samples, test: Samples
) -> Formula | None:
    """Fitted on `train`, accepted on `validation`, and scored on `test`."""
    train = train[:: -(-len(train) // REFIT_SAMPLES)]
    validation, test = (x[:: -(-len(x) // SCORED_SAMPLES)] for x in (validation, test))
    if isinstance(model, LagrangianModel):
        candidates, error = _from_accelerations(model, train), partial(_acceleration_error, model)
    else:  # the inverse of a plain mass matrix is seldom plain, so L may be short where H is not
        candidates, error = _from_momenta(model, train), partial(_first_order_error, model)
    own = error(None, validation)
    for formula in candidates if own < 2 * WORST_ERROR else ():
        if error(formula, validation) <= _allowed(own):
            return replace(formula, error=error(formula, test))
    return None


def _allowed(own: float) -> float:
    """How far a formula may miss, where the model misses by `own`."""
    return min(max(3 * own, 1e-4), 1.1 * own + 0.01, WORST_ERROR)


def _library(model: LearnedModel, samples: Samples, kind: str) -> list[Product]:
    """Potential terms, and kinetic ones that are quadratic in the motion."""
    n = len(model.coordinates)
    used = model.energy_network.features.used[:n].tolist()
    factors = position_factors(samples.q.numpy(), model.layout.is_angle, used)
    pairs = list(combinations_with_replacement([(kind, index) for index in range(n)], 2))
    degree = next(d for d in (2, 1, 0) if len(monomials(factors, d)) * len(pairs) <= MOST_COLUMNS)
    potential = monomials(factors, 4 if len(factors) <= 4 else 2)[1:]
    return potential + [part + pair for part in monomials(factors, degree) for pair in pairs]


def _ladder(library: list[Product], mixed: bool = True) -> list[list[int]]:
    """Ever larger parts of the library. On a narrow range a polynomial can mimic a cosine, so the
    plainest terms get their chance first. Without `mixed`, no two different motions meet."""

    def fits(product: Product, kinetic: int, potential: int) -> bool:
        if product[-1][0] not in OF_MOTION:
            return len(product) <= potential
        return len(product) - 2 <= kinetic and (mixed or product[-1] == product[-2])

    degrees = [(0, 1), (0, 2), (2, 1), (2, 2), (2, 4)]
    rungs = (tuple(k for k, x in enumerate(library) if fits(x, *each)) for each in degrees)
    return [list(rung) for rung in dict.fromkeys(rungs)]


def _across_rows(model: LearnedModel, q: torch.Tensor, unit: torch.Tensor) -> np.ndarray:
    """(samples, n, n): measures a force in `unit`, and removes what a constraint could supply."""
    A, b = model.constraints(q)
    normals, _ = normalised(A / unit, b)
    return ((torch.eye(len(unit)) - normals.mT @ normals) / unit).numpy()


def _gradient(
    products: Sequence[Product], q: np.ndarray, x: np.ndarray, of_motion: bool
) -> np.ndarray:
    """(samples, n, products)"""
    steps = [(0, step) if of_motion else (step, 0) for step in np.eye(q.shape[1])]
    return np.stack([slope(products, q, x, *step) for step in steps], 1)


def _first_order_equations(
    model: LearnedModel, subject: str, products: Sequence[Product], samples: Samples
) -> tuple[np.ndarray, np.ndarray]:
    """q̇ = ∂H/∂p and ṗ = −∂H/∂q, or p = ∂L/∂q̇ and ṗ = ∂L/∂q, across the rows and scaled."""
    scaling, q = model.scaling, samples.q.numpy()
    motion, image, unit, sign = samples.motion, samples.qdot, scaling.velocity, -1
    if subject == "L":
        motion, image, unit, sign = image, motion, scaling.spread[scaling.n :], 1
    across = _across_rows(model, samples.q, scaling.force)
    by_motion, by_q = (_gradient(products, q, motion.numpy(), x) for x in (True, False))
    design = np.concatenate([by_motion / unit.numpy()[:, None], sign * across @ by_q], 1)
    forces = (across @ samples.motion_rate.numpy()[..., None])[..., 0]
    return design.reshape(-1, len(products)), np.c_[(image / unit).numpy(), forces].ravel()


def _least_squares(design: np.ndarray, target: np.ndarray) -> np.ndarray:
    lengths = np.maximum(np.linalg.norm(design, axis=0), 1e-300)
    return np.linalg.lstsq(design / lengths, target)[0] / lengths


def _few(samples: Samples, rows_each: int) -> Samples:
    return samples[:: -(-len(samples) * rows_each // SEARCH_ROWS)]


def _from_momenta(model: LearnedModel, train: Samples) -> Iterator[Formula]:
    for subject, kind in (("H", "p"), ("L", "qdot")):
        equations, library = (
            partial(_first_order_equations, model, subject),
            _library(model, train, kind),
        )
        small = sparse.compress(np.c_[equations(library, _few(train, 2 * len(model.coordinates)))])
        for rung in _ladder(library):
            chosen, _ = sparse.select(small[:, rung], small[:, -1], MOST_TERMS, WORST_ERROR)
            if 0 < len(chosen) <= MOST_TERMS:
                products = tuple(library[rung[index]] for index in chosen)
                coefficients = tuple(_least_squares(*equations(products, train)).tolist())
                yield Formula(subject, None, (), products, coefficients, np.nan)


def _first_order_error(model: LearnedModel, formula: Formula | None, samples: Samples) -> float:
    """Of the formula, or else of the model itself."""
    if formula is not None:
        design, target = _first_order_equations(model, formula.subject, formula.products, samples)
        return float(
            np.linalg.norm(design @ formula.coefficients - target) / np.linalg.norm(target)
        )
    unit = torch.cat([model.scaling.velocity, model.scaling.force])
    rates = torch.cat(model.vector_field(samples.q, samples.motion), 1).detach()
    return relative_error(rates / unit, torch.cat([samples.qdot, samples.motion_rate], 1) / unit)


def _acceleration_error(model: LagrangianModel, formula: Formula | None, samples: Samples) -> float:
    """Of the formula with the model's rows, friction and inputs, or else of the model itself."""
    if formula is None:
        miss = (
            model.vector_field(samples.q, samples.qdot, samples.u)[1].detach() - samples.motion_rate
        )
    else:
        products, weights = formula.products, np.array(formula.coefficients)
        terms = _euler_lagrange(
            products, _conservative(model, samples), model.scaling.velocity.numpy()
        )
        A, b = model.constraints(samples.q)
        mass = torch.tensor(_mass(products, weights, samples))
        miss, _ = solve_constrained(mass, A, torch.tensor(terms @ weights), 0 * b)
    return float(
        (miss / model.scaling.force).norm() / (samples.motion_rate / model.scaling.force).norm()
    )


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
    return np.stack(rates, 1) - _gradient(products, q, qdot, False)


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
    effect, _ = solve_constrained(whole.mass, whole.A, applied, torch.zeros_like(whole.demand))
    return replace(samples, motion_rate=samples.motion_rate - effect.detach())


def _from_accelerations(model: LagrangianModel, train: Samples) -> Iterator[Formula]:
    """L has no scale, so each ½ q̇ᵢ² in turn is asked to balance the other terms. Solutions add up,
    and are gathered until every admissible direction has a mass."""
    n, speed = len(model.coordinates), model.scaling.velocity.numpy()
    few = _conservative(model, _few(train, n))
    across = _across_rows(model, few.q, 1 / model.scaling.velocity)
    free = across / speed  # projects on the admissible scaled velocities

    def rank(library: list[Product], weights: np.ndarray) -> int:
        reduced = free @ (_mass(library, weights, few) * speed * speed[:, None]) @ free
        sizes = np.linalg.eigvalsh(reduced)
        return int(np.median((sizes > 1e-3 * np.abs(sizes).max(1, keepdims=True)).sum(1)))

    library = _library(model, train, "qdot")
    design = sparse.compress(
        (across @ _euler_lagrange(library, few, speed)).reshape(-1, len(library))
    )
    # The square of a constraint balances by itself, and needs mixed terms. So those come last.
    for rung in _ladder(library, mixed=False) + _ladder(library):
        total, reached = np.zeros(len(library)), 0
        for index in range(n):
            lead = library.index((("qdot", index),) * 2)
            others = [k for k in rung if k != lead]
            weights = np.zeros(len(library))
            weights[lead] = 0.5
            usual = speed[index] * float(model.scaling.force[index]) * len(few) ** 0.5
            if np.linalg.norm(design[:, lead]) > 1e-4 * usual:  # or else it balances by itself
                chosen, error = sparse.select(
                    design[:, others], design[:, lead], MOST_TERMS, WORST_ERROR
                )
                if len(chosen) >= MOST_TERMS or error > WORST_ERROR:
                    continue
                columns = [others[k] for k in chosen]
                weights[columns] = _least_squares(design[:, columns], -0.5 * design[:, lead])
            if (higher := rank(library, total + weights)) > reached:
                total, reached = total + weights, higher
        if reached >= n - model.n_constraints and np.count_nonzero(total) <= MOST_TERMS:
            products = tuple(library[k] for k in np.flatnonzero(total))
            yield Formula("L", None, (), products, tuple(total[total != 0].tolist()), np.nan)
