"""What the data leave open about the terms that a formula does not have.

Each plain term is set free in turn, and the fitted ones adapt to it. The data then allow it some
size. It is a rival if that would matter in motion that the recording lacks: where its positions,
velocities and inputs meet in other combinations.
"""

from dataclasses import dataclass, field

import numpy as np

from nonholo.components.terms import Term
from nonholo.discovery.library import Library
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
    unknowns = Unknowns(fit, [*recipe.found, *absent])
    (hessian, gradient), used = unknowns.quadratic(1.0), len(unknowns.keys) - len(absent)
    covariance = solved(hessian[:used, :used], np.eye(used))
    adapting = -covariance @ hessian[:used, used:]
    gross = np.diag(hessian)[used:]
    curvatures = np.maximum(gross + (hessian[:used, used:] * adapting).sum(0), 1e-12 * gross)
    likeliest = np.abs(gradient[used:] + gradient[:used] @ adapting) / curvatures.clip(1e-300)
    allowed = likeliest + ERRORS * np.sqrt(fit.temper / curvatures.clip(1e-300))

    def effects(states: States) -> tuple[np.ndarray, np.ndarray, float]:
        """Of one unit of each term, alone and with the others adapting; and of their errors."""
        columns = Defect(recipe, states, fit.speed, fit.scale).columns(unknowns.keys)
        ours, theirs = np.split(np.nan_to_num(columns), [used], 2)
        own_error = np.sqrt(np.median((ours @ covariance * ours).sum(2).mean(1)).clip(0))
        return _usual(theirs), _usual(theirs + ours @ adapting), float(own_error)

    seen, random = fit.states.thinned(STATES), np.random.default_rng(0)
    alone = effects(seen)[0]
    # The constraints take up the whole force of some terms, which no data then limit.
    at = At(recipe, seen)
    forces = _usual(at.by_parameters(quantities.imbalance, absent) * fit.speed[:, None])
    usual_force = _usual((at.matrix(quantities.mass) @ fit.scale * fit.speed)[..., None])
    allowed = np.minimum(allowed, LARGEST * usual_force / forces.clip(1e-150))
    _, elsewhere, own_error = effects(_shuffled(seen, library, recipe.m, random))
    least = max(MATTERS, BEYOND_OWN_ERROR * own_error * fit.temper**0.5)
    plainest = np.flatnonzero(allowed * elsewhere > least)[:MOST_RIVALS]
    other_inputs = effects(seen._replace(u=random.permutation(seen.u)))[1]
    bounds = dict[str | int, float]()
    for term, share in zip(absent, allowed * alone, strict=True):
        if (term.is_friction or term.role == "input") and not term.factors:
            kind = "friction" if term.is_friction else term.number
            bounds[kind] = max(bounds.get(kind, 0.0), float(share))
    if library.may_hide_dry_friction(recipe):
        bounds["friction"] = 1.0
    return Doubts(
        {absent[k]: float((elsewhere[k] / WIDEST) ** 2) for k in plainest},
        bool(len(plainest) and (other_inputs > elsewhere / 2)[plainest].any()),
        bounds,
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
