"""Constraints that are quadratic in the velocities, and how they differ from an energy.

They are sought only in the velocities that the linear ones allow, where a square or a multiple of
one of those has no size. And they count only if they hold to within the noise in every run.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from nonholo.data.samples import evenly
from nonholo.discovery.constraint_search import ConstraintSearch
from nonholo.discovery.constraints import (
    ENOUGH_RUNS,
    MOST_SLIP,
    Constraints,
    Evidence,
    exact_count,
    memorises,
    with_constraint,
)
from nonholo.discovery.dynamics import find_dynamics
from nonholo.discovery.increments import Increments
from nonholo.discovery.library import MOST_TERMS, Library
from nonholo.discovery.scales import mass_scales
from nonholo.discovery.term_search import TermSearch
from nonholo.estimation.columns import Columns, Functions
from nonholo.estimation.fit import Fit
from nonholo.estimation.residuals import Slip
from nonholo.models.terms import constraint_entries

STATES = 600
SAME_ENERGY = 2e-3  # as a slip: what the estimates of equal energies may differ by


def with_quadratic(
    linear: Constraints[Fit], search: TermSearch, most: int
) -> Constraints[Fit] | None:
    """After the linear ones that are exact, since one that slips may only stand in for these."""
    for count in dict.fromkeys([exact_count(linear.evidence), linear.count]):
        found = Constraints(linear.evidence[:count], linear.fits[: count + 1])
        while len(found.evidence) < most and _extended(found, search):
            pass
        if len(found.evidence) > count:
            return found
    return None


def _extended(found: Constraints[Fit], search: TermSearch) -> bool:
    fit, library = found.fits[-1], search.library
    states, n = fit.states.thinned(STATES), fit.equations.n
    most = MOST_TERMS // 2 // len(constraint_entries(n, nonlinear=True))
    products = library.constraint_functions()[:most] or [()]
    with suppress(np.linalg.LinAlgError):
        increments = Increments.quadratic(states, evenly(fit.episode, STATES), products)
        candidates = ConstraintSearch(increments, products, library)
        speed = candidates.speed[:n]
        for normal in Slip(fit.equations, states.q, states.qdot, speed).normals.swapaxes(0, 1):
            candidates.accept(normal * speed)
        best = candidates.candidate(library.affine)
        if (
            best.score < 0
            and best.held_out <= MOST_SLIP
            and not memorises(best)
            and any(x.is_nonlinear for x in best.values)
        ):
            longer = with_constraint(fit, best, search, loose=False)
            if not longer.slips[-1] and longer.equations.nonlinear:
                found.evidence.append(Evidence(best.slip, best.held_out, "holds"))
                found.fits.append(longer)
                return True
    return False


@dataclass(frozen=True)
class Quadratic:
    """Constraints of which the last is quadratic, found in so many independent `runs`."""

    constraints: Constraints[Fit]
    search: TermSearch
    runs: float

    @property
    def may_be_conserved(self) -> bool:
        """An energy's level is a term without velocities."""
        return self.runs < ENOUGH_RUNS or any(self._levels.values())

    @property
    def _levels(self) -> dict[int, bool]:
        """Whether each quadratic one has any."""
        own = [x for x in self.constraints.fits[-1].equations.terms if x.role == "constraint"]
        curved = sorted({x.number for x in own if x.is_nonlinear})
        return {k: any(x.number == k and not x.velocities for x in own) for k in curved}

    @property
    def shorter(self) -> "Quadratic | None":
        """Without the last, if that may be conserved by the motion along the others."""
        *others, last = self._levels.values()
        own = Constraints(self.constraints.evidence[:-1], self.constraints.fits[:-1])
        return replace(self, constraints=own) if others and last else None

    @property
    def doubt(self) -> Evidence:
        return replace(self.constraints.evidence[-1], verdict="energy")

    def with_dynamics(self, mass: np.ndarray | None) -> tuple[Fit, list[Evidence]]:
        own = self.constraints
        return find_dynamics(own.fits[-1], self.search, mass), list(own.evidence)

    def if_better_than(
        self, plain: Fit, mass: np.ndarray | None
    ) -> tuple[Fit, list[Evidence]] | None:
        """Holding an energy takes no force, so it would explain nothing more."""
        shorter = self.shorter
        fewer = shorter.if_better_than(plain, mass) if shorter else None
        if fewer:
            plain, evidence = fewer
            evidence.append(replace(self.doubt, verdict="explained"))
        with suppress(np.linalg.LinAlgError):
            if self.runs >= ENOUGH_RUNS and (plain.unexplained or not fewer):
                fit, evidence = self.with_dynamics(mass)
                if fit.unexplained <= plain.unexplained / 2 or not self.may_be_conserved:
                    return fit, evidence
        return fewer


def shared_energy(fit: Fit, library: Library) -> Evidence | None:
    """Where all the motion has one energy, a constraint that only held it there would not show.

    Parts that exert no force on each other have a scale each, so any positive sum may be it.
    """
    equations, (q, qdot, *_) = fit.equations, fit.states.thinned(STATES)
    conservative = all(x.role in ("lagrangian", "constraint") for x in equations.terms)
    if equations.m > equations.n - 2 or not conservative:
        return None
    energies, slopes, values = [], [], equations.values()
    for part in mass_scales(equations, library):
        own = [x.monomials[0] for x in part.terms]
        sizes = Functions([x.product for x in own], equations.n).values(q)
        terms = [g * qdot[:, list(x.velocities)].prod(1) for x, g in zip(own, sizes, strict=True)]
        weights = np.array([values[x] for x in part.terms])
        energies.append(weights * [len(x.velocities) - 1 for x in own] @ np.array(terms))
        momentum = Columns(part.terms, 0, q).momentum(qdot) @ weights
        slopes.append(np.sqrt(((momentum * fit.speed) ** 2).sum(1).mean()))
    scaled = np.array(energies) / np.array(slopes)[:, None]
    variances, sums = np.linalg.eigh(np.atleast_2d(np.cov(scaled)))
    slip, positive = float(np.sqrt(abs(variances[0]))), abs(np.sign(sums[:, 0]).sum()) == len(sums)
    return Evidence(slip, slip, "energy") if positive and slip < SAME_ENERGY else None
