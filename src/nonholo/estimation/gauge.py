"""What no motion can show: the scale of each constraint, and often that of L."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse.csgraph import connected_components

from nonholo.components.recipe import Recipe
from nonholo.components.statement import Statement
from nonholo.components.terms import Term
from nonholo.equations.expressions import Key
from nonholo.estimation import quantities
from nonholo.estimation.linear_algebra import whitening_of
from nonholo.estimation.objective import Objective
from nonholo.estimation.quantities import At, States
from nonholo.estimation.residuals import admissible_velocities, may_be_of

STATES, MOST_ENTRIES = 200, 10_000  # at which the mass is judged, and of all those masses
STIFF = 1e7  # in χ², against a change of scale by its own size
# How much a change of the mass counts on the velocities that constraints forbid. Left free, it
# would grow until it turned the rate of a mere slip into a force.
OFF_CONSTRAINTS = 1e-4


def has_free_scale(fit: Objective) -> bool:
    """Positions never show the scale of L. Momenta or a known mass do."""
    known = any(isinstance(key, Term) and key.is_mass for key in fit.recipe.fixed)
    return fit.recipe.has_dynamics and not (fit.has_momenta or known or fit.recipe.equations.speeds)


def is_stated(recipe: Recipe, constraints: bool) -> bool:
    """Whether a text or a machine sets the scale of the `constraints`, or else of the dynamics."""
    if recipe.machine:
        return True
    statement = recipe.component(Statement)
    parts = statement.parts() if statement else []
    return any((part.target == "constraint") == constraints for part in parts)


def free_parts(recipe: Recipe, offered: Sequence[Key] = ()) -> list[list[Term]]:
    """The terms of each part that exerts no force on the others, and so has a scale of its own.

    Any constraint ties parts together. What a machine or a statement's dynamics touch is not free.
    """
    if recipe.machine:
        return []
    keys = dict.fromkeys([*recipe.terms, *offered])
    terms = [x for x in keys if isinstance(x, Term) and x.role != "constraint"]
    links = np.zeros((recipe.n + recipe.m + 1,) * 2)  # of coordinates, constraints and a statement
    constraints, velocities = recipe.equations.normals.sparsity().get_triplet()
    links[recipe.n + np.array(constraints, int), velocities] = 1
    if statement := recipe.component(Statement):
        links[-1, statement.moved()] = 1
    involved = [term.velocities + term.coordinates for term in terms]
    for each in involved:
        links[each[0], each] = 1
    labels, parts = connected_components(links, directed=False)[1], dict[int, list[Term]]()
    for term, each in zip(terms, involved, strict=True):
        parts.setdefault(labels[each[0]], []).append(term)
    return [parts[label] for label in sorted(parts) if label != labels[-1]]


def has_positive_mass(recipe: Recipe, states: States, speed: np.ndarray) -> bool:
    """On the admissible velocities."""
    basis = admissible_velocities(recipe, states, speed)
    mass = At(recipe, states).matrix(quantities.mass)
    return bool(np.isfinite(whitening_of(basis.mT @ mass @ basis)).all())


def mass_shares(at: At, keys: Sequence[Key], basis: np.ndarray) -> np.ndarray:
    """(states, r, r, keys): the derivatives of Dᵀ M D, for the velocities D (states, n, r)."""
    count, n, r = basis.shape
    shares = at.by_parameters(quantities.mass, keys).reshape(count, n, -1)
    return np.asarray(basis.mT[:, None] @ (basis.mT @ shares).reshape(count, r, n, len(keys)))


def relative_masses(fit: Objective, keys: Sequence[Key]) -> np.ndarray:
    """`mass_shares` in a basis of the admissible velocities in which the whole mass is one."""
    states = fit.states.thinned(min(STATES, MOST_ENTRIES // fit.recipe.n**2))
    at, basis = At(fit.recipe, states), admissible_velocities(fit.recipe, states, fit.speed)
    whitening = whitening_of(basis.mT @ at.matrix(quantities.mass) @ basis)
    return mass_shares(at, keys, basis @ whitening.mT)


def _square_sizes(fit: Objective, keys: Sequence[Key]) -> np.ndarray:
    """Of each term's mass on all velocities, against the whole mass on the admissible ones."""
    states = fit.states.thinned(STATES // 10)
    at, basis = At(fit.recipe, states), admissible_velocities(fit.recipe, states, fit.speed)
    usual = np.einsum("saa->sa", basis.mT @ at.matrix(quantities.mass) @ basis).mean()
    shares = at.by_parameters(quantities.mass, keys) * np.outer(*[fit.speed] * 2).reshape(-1, 1)
    return np.asarray(((shares / usual) ** 2).sum(1).mean(0) * [isinstance(x, Term) for x in keys])


def share_of_the_rest(fit: Objective) -> float:
    """The RMS share by which a network, or the terms of an incomplete search, change the mass."""
    origins = ("network", "") if fit.unexplained else ("network",)
    masses = {x: c for x, c in fit.recipe.terms.items() if x.is_mass and x.origin in origins}
    if not masses:
        return 0.0
    relative = relative_masses(fit, [*masses]) @ np.array([*masses.values()])
    return float(np.sqrt(np.mean(np.diagonal(relative, 0, 1, 2) ** 2, 0)).max())


@dataclass(frozen=True)
class Gauge:
    """Quadratic forms in a change of the parameters.

    `scales` holds the scales as they are, unless a user's text sets them. `changes` is the mean
    square of the relative change of the mass and the constraints, which the data may leave open in
    further ways.
    """

    scales: np.ndarray
    changes: np.ndarray

    @classmethod
    def of(cls, fit: Objective, keys: Sequence[Key], hold_stated: bool) -> Self:
        recipe, gauge = fit.recipe, cls(*np.zeros((2, len(keys), len(keys))))
        if has_free_scale(fit) and (places := may_be_of("mass", keys)):
            masses = [keys[place] for place in places]
            relative = relative_masses(fit, masses)
            growth = np.einsum("saak->k", relative) / len(relative)
            held: list[set[Key]] = [*map(set, free_parts(recipe, keys))]
            stated = {*masses}.difference(*held)
            # A network must not cancel a known mass.
            held.append({x for x in stated if isinstance(x, Term) and x.origin == "network"})
            held += [stated] if hold_stated else []
            gauge._add(places, relative, [growth * [x in part for x in masses] for part in held])
            if recipe.m:
                gauge.changes[places, places] += OFF_CONSTRAINTS * _square_sizes(fit, masses)
        if recipe.m and not recipe.equations.speeds and (places := may_be_of("constraint", keys)):
            at = At(recipe, fit.states.thinned(STATES))
            normals = at.matrix(quantities.normals) * fit.speed
            sizes = np.linalg.norm(normals, axis=2, keepdims=True).clip(1e-300)
            shares = at.by_parameters(quantities.normals, [keys[place] for place in places])
            shares = shares.reshape(*normals.shape, -1) * (fit.speed / sizes)[..., None]
            is_free = not is_stated(recipe, constraints=True)
            for normal, relative in zip(
                (normals / sizes).swapaxes(0, 1), shares.swapaxes(0, 1), strict=True
            ):
                growth = np.einsum("sa,sak->k", normal, relative) / len(relative)
                gauge._add(places, relative, [growth] if is_free else [])
        return gauge

    def _add(self, places: list[int], relative: np.ndarray, held: list[np.ndarray]) -> None:
        flat, block = relative.reshape(-1, len(places)), np.ix_(places, places)
        self.changes[block] += flat.T @ flat / len(relative)
        for growth in held:
            self.scales[block] += STIFF * np.outer(growth, growth)
