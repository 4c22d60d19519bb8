"""What the data leave open about the terms that a formula does not have.

Each term is set free in turn, and the plainest ones also in pairs, while the fitted ones adapt. The
data then allow it some size. It is a rival if that would matter in motion that the recording lacks:
where its positions, velocities and inputs meet in other combinations.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from nonholo.components.terms import Term
from nonholo.discovery.library import PLAIN, Library
from nonholo.estimation import quantities
from nonholo.estimation.linear_algebra import solved
from nonholo.estimation.objective import Objective
from nonholo.estimation.quantities import At, States
from nonholo.estimation.residuals import Defect
from nonholo.estimation.unknowns import Unknowns

STATES = 200
ERRORS = 3.0  # standard deviations beyond its likeliest size, up to which a term is allowed
MATTERS = 0.1  # of the usual acceleration
BEYOND_OWN_ERROR = 10.0  # times what the errors of the fitted terms do to the same motion
LARGEST = 5.0  # times the usual force: the most that an absent term is taken to exert
WIDEST = 3.0  # times the usual acceleration: the standard deviation of a rival's prior
MOST_RIVALS = 8


@dataclass(frozen=True)
class Doubts:
    """The precision of each rival's prior, and whether other inputs would rule any of them out.

    `bounds` has, for "friction" and for each input's number, the largest share of the acceleration
    that one of its absent terms may have.
    """

    rivals: dict[Term, float] = field(default_factory=dict)
    of_inputs: bool = False
    bounds: dict[str | int, float] = field(default_factory=dict)


def doubts_about(fit: Objective, library: Library) -> Doubts:
    recipe, library = fit.recipe, library.suited_to(fit.recipe)
    absent = [x for x in library.terms(0) if x not in recipe.values]
    if not (absent := [x for x in absent if not library.floor.is_broken_by(x)]):
        return Doubts()
    freed, random = _Freed(fit, absent), np.random.default_rng(0)
    seen = freed.states
    shuffled = freed.effects(_shuffled(seen, library, recipe.m, random))
    other_inputs = freed.effects(seen._replace(u=random.permutation(seen.u)))
    least = max(MATTERS, BEYOND_OWN_ERROR * shuffled.own_error * fit.temper**0.5)
    plainest = [k for k, x in enumerate(absent) if not x.is_mass and library.complexity(x) <= PLAIN]
    shares = freed.allowed(np.eye(len(absent))) * freed.alone
    rivals, of_inputs = dict[Term, float](), False
    for changes in (freed.in_pairs(plainest, shuffled.adapted), np.eye(len(absent))):
        allowed, elsewhere = freed.allowed(changes), _usual(shuffled.adapted @ changes)
        by_inputs = _usual(other_inputs.adapted @ changes)
        for k in np.flatnonzero(allowed * elsewhere > least):
            if len(rivals) < MOST_RIVALS:
                of_inputs |= bool(by_inputs[k] > elsewhere[k] / 2)
                for member in np.flatnonzero(changes[:, k]):
                    size = max(freed.alone[member], LARGEST / 100 / freed.largest[member])
                    rivals[absent[member]] = float((size / WIDEST) ** 2)
            shares = np.maximum(shares, allowed[k] * np.abs(changes[:, k]) * freed.alone)
    bounds = dict[str | int, float]()
    for term, share in zip(absent, shares, strict=True):
        if (term.is_friction or term.role == "input") and not term.factors:
            kind = "friction" if term.is_friction else term.number
            bounds[kind] = max(bounds.get(kind, 0.0), float(share))
    if library.may_hide_dry_friction(recipe):
        bounds["friction"] = 1.0
    return Doubts(rivals, of_inputs, bounds)


class _Effects(NamedTuple):
    """On the acceleration at some states: of each absent term alone, and with the fitted ones
    adapting to it; and of the errors of those."""

    alone: np.ndarray
    adapted: np.ndarray
    own_error: float


class _Freed:
    """χ² as a quadratic in the coefficients of the `absent` terms, while the fitted ones adapt."""

    def __init__(self, fit: Objective, absent: list[Term]) -> None:
        self.fit, self.states = fit, fit.states.thinned(STATES)
        unknowns = Unknowns(fit, [*fit.recipe.found, *absent])
        (hessian, gradient), used = unknowns.quadratic(1.0), len(unknowns.keys) - len(absent)
        self.keys, self.covariance = unknowns.keys, solved(hessian[:used, :used], np.eye(used))
        self.adapting = -self.covariance @ hessian[:used, used:]
        self.hessian = hessian[used:, used:] + hessian[used:, :used] @ self.adapting
        self.hessian += np.diag(1e-10 * np.diag(hessian)[used:] + 1e-100)  # above its rounding
        self.gradient = gradient[used:] + gradient[:used] @ self.adapting
        self.alone = _usual(self.effects(self.states).alone)
        # The constraints take up the whole force of some terms, which no data then limit.
        at = At(fit.recipe, self.states)
        forces = _usual(at.by_parameters(quantities.imbalance, absent) * fit.speed[:, None])
        usual_force = _usual((at.matrix(quantities.mass) @ fit.scale * fit.speed)[..., None])
        self.largest = LARGEST * usual_force / forces.clip(1e-50)

    def effects(self, states: States) -> _Effects:
        fit = self.fit
        columns = Defect(fit.recipe, states, fit.speed, fit.scale).columns(self.keys)
        fitted, absent = np.split(np.nan_to_num(columns), [len(self.covariance)], 2)
        variance = np.median((fitted @ self.covariance * fitted).sum(2).mean(1))
        return _Effects(absent, absent + fitted @ self.adapting, float(np.sqrt(variance.clip(0))))

    def in_pairs(self, places: list[int], effects: np.ndarray) -> np.ndarray:
        """For each of these terms, a change by one unit to which another of them adapts too.

        In one settled sine, for example, an input and friction can only cancel each other. The
        partner is the one with which the data allow the largest of the `effects`.
        """
        changes = np.zeros_like(self.hessian)
        flat = effects[..., places].reshape(effects[..., 0].size, len(places))
        hessian, squares = self.hessian[np.ix_(places, places)], flat.T @ flat
        hessian = hessian + np.diag(self.largest[places] ** -2.0)
        shares = -hessian / np.diag(hessian)[:, None]  # of each partner, in a row
        np.fill_diagonal(shares, 0)
        curvatures = np.diag(hessian) + shares * hessian
        effect = np.diag(squares) + 2 * shares * squares + shares**2 * np.diag(squares)[:, None]
        for column, partner in enumerate(
            (effect / curvatures.clip(1e-100)).argmax(0) if places else []
        ):
            changes[places[partner], places[column]] = shares[partner, column]
            changes[places[column], places[column]] = 1
        return changes

    def allowed(self, changes: np.ndarray) -> np.ndarray:
        """How much of each of the `changes`, which are columns, the data allow."""
        curvatures = (changes * (self.hessian @ changes)).sum(0).clip(1e-100)
        likeliest = np.abs(self.gradient @ changes) / curvatures
        return np.asarray(
            np.minimum(likeliest + ERRORS * np.sqrt(self.fit.temper / curvatures), self.largest)
        )


def _usual(columns: np.ndarray) -> np.ndarray:
    """The size of each column (states, n, ·) that a quarter of the states exceed."""
    return np.asarray(np.sqrt(np.quantile((columns**2).mean(1), 0.75, axis=0)))


def _shuffled(states: States, library: Library, m: int, random: np.random.Generator) -> States:
    """Constraints may tie the positions to each other, so those then stay together."""
    q, qdot, qddot, u = states
    if not m or library.floor.lengths:
        q, qdot = (random.permuted(x, axis=0) for x in (q, qdot))
    return States(q, random.permutation(qdot), qddot, random.permuted(u, axis=0))
