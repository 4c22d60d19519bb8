"""L, friction and B(q) u for given constraints, from a library that grows while they fall short."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from nonholo.discovery.convex_start import convex_start, unit_masses
from nonholo.discovery.library import Library
from nonholo.discovery.stated_start import stated_start
from nonholo.discovery.term_search import HOPELESS, F, TermSearch, is_overgrown
from nonholo.estimation.state_fit import StateFit
from nonholo.models.terms import Equations, Term, lagrangian_term

START_STATES = 400
SPLINE_ERROR = 0.02  # of the acceleration, at most
SIZES = 3


def find_dynamics(
    fit: F, search: TermSearch, mass: np.ndarray | None = None, sizes: int = SIZES
) -> F:
    """`fit` has the constraints alone. `mass` is a known, constant mass matrix."""
    best, from_scratch = None, mass is None and not fit.has_momenta
    if (stated := fit.equations.stated) and stated.statement.has_lagrangian:
        first = fit.moved(stated_start(fit, fit.equations, dynamics=True))
        best, from_scratch = _resolved(search.converged(first, 30), search), False
        if not (search.library.lagrangian or best.equations.free):
            return best
    for size in range(1 if fit.slips.any() else sizes):  # slip is an error that no term mends

        def listed(library: Library, equations: Equations, size: int = size) -> list[Term]:
            return library.terms(size)

        def grown(library: Library, equations: Equations, size: int = size) -> list[Term]:
            near = library.neighbours(equations)
            own = (x for x in near if x.role != "constraint" or not fit.slips[x.number])
            return [*library.terms(size), *own]

        if best is not None:
            before, best = best, search.searched(best, grown)
            if not best.unexplained or (isinstance(fit, StateFit) and best is before):
                break
        if best is None or from_scratch:
            with suppress(np.linalg.LinAlgError):
                terms = search.library.suited_to((best or fit).equations).terms(size)
                other = search.converged(_start(fit.equations, best or fit, terms, mass), 3)
                other = replace(search, rounds=3).searched(other, listed)
                if best is None or search.cost(other) < search.cost(best):
                    best = search.searched(_resolved(other, search), grown)
        if best is not None:
            best = _resolved(best, search)
            if (
                not best.unexplained
                or (size and best.unexplained > HOPELESS)
                or is_overgrown(best)
                or not search.progress(best)
            ):
                break
    if best is None:
        raise np.linalg.LinAlgError
    return best


def _resolved(fit: F, search: TermSearch) -> F:
    """What little stays unexplained may be the spline's own error, in a brief, fast motion."""
    with suppress(np.linalg.LinAlgError):
        if 0 < fit.unexplained < SPLINE_ERROR and (finer := fit.finer()) is not fit:
            finer = search.converged(finer, 3)
            if finer.unexplained < fit.unexplained / 2:
                return finer
    return fit


def _start(constraints: Equations, fit: F, terms: list[Term], mass: np.ndarray | None) -> F:
    if mass is not None:
        pairs = zip(*np.triu(mass).nonzero(), strict=True)
        known = {lagrangian_term((), int(a), int(b)): mass[a, b] / (1 + (a == b)) for a, b in pairs}
        return fit.moved(
            replace(constraints.with_values(known), fixed=constraints.fixed | {*known})
        )
    stated = constraints.stated
    forces = []
    if stated is not None:  # their coefficients are free at first
        own = stated.statement.tangent(stated.values, dynamics=True)[0]
        forces = [x for x in own if x.role == "force"]
    if isinstance(fit, StateFit) and fit.has_momenta:
        first = unit_masses(constraints, np.sqrt(fit.speed / fit.usual_momenta))
    else:
        first = convex_start(
            constraints, terms + forces, fit.states.thinned(START_STATES), fit.speed
        )
    return fit.moved(stated_start(fit, first, dynamics=True) if forces else first)
