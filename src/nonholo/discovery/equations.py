"""From measurements to equations: the constraints, then the dynamics, then all of it together."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from nonholo.data.recording import Episode
from nonholo.data.samples import Samples, thinned
from nonholo.discovery.constraint_search import ConstraintSearch
from nonholo.discovery.constraints import (
    DOUBTS,
    ENOUGH_RUNS,
    Constraints,
    Evidence,
    as_stated,
    judge,
)
from nonholo.discovery.dynamics import SIZES, find_dynamics
from nonholo.discovery.increments import Increments
from nonholo.discovery.library import Library
from nonholo.discovery.network import with_network
from nonholo.discovery.quadratic_constraints import (
    Quadratic,
    shared_energy,
    with_quadratic,
)
from nonholo.discovery.term_search import PRICE, F, Progress, TermSearch
from nonholo.estimation.fit import Fit
from nonholo.estimation.path_fit import PathFit
from nonholo.estimation.smoothing import Measurements, excerpts, knot_spacing, smooth
from nonholo.estimation.state_fit import StateFit
from nonholo.models.terms import Equations, Stated

if TYPE_CHECKING:
    from nonholo.models.statement import Statement

SEARCH_UNKNOWNS = 8000  # of the paths on which terms are chosen: knots times coordinates
MOST_UNKNOWNS = 200_000  # of those on which the coefficients are fitted
SEARCH_STATES, MOST_STATES = 1000, 50_000
LEAD, FIRST_RESPONSE = 0.5, (0.03, 0.03)  # seconds
NEARLY_CONSERVED = 0.01
WINDOW = 2.0  # the deviation of a window of increments, in the motion's time scales


@dataclass(frozen=True)
class Question:
    """What the user states. `runs` is infinite for states that lie on no paths.

    With `only_short`, a stated constraint without a short formula ends the search, and the library
    stays small. With `network`, one learns what the formula leaves unexplained. A `brief`
    search offers only the plainest terms.
    """

    is_angle: Sequence[bool]
    runs: float
    constraints: int | None = None
    friction: bool = True
    affine: bool = True
    mass: np.ndarray | None = None
    only_short: bool = False
    statement: "Statement | None" = None
    network: bool = False
    brief: bool = False


class Paths:
    """Raw positions in time."""

    def __init__(self, episodes: Sequence[Episode]) -> None:
        self.episodes, self.spacing = episodes, knot_spacing(episodes)

    def positions(self) -> np.ndarray:
        q = np.concatenate([x.q for x in self.episodes])
        q = q[:: -(-len(q) // SEARCH_STATES)]
        return np.asarray(q[np.isfinite(q).all(1)])

    def fit(self, equations: Equations, whole: bool, like: Fit | None = None) -> PathFit:
        spacing = like.measured.spacing if isinstance(like, PathFit) else self.spacing
        seconds = spacing * (MOST_UNKNOWNS if whole else SEARCH_UNKNOWNS) / equations.n
        parts = excerpts(self.episodes, seconds)
        lead = LEAD * bool(equations.responses)
        if (
            isinstance(like, PathFit)
            and parts is like.measured.given
            and lead == like.measured.lead
        ):
            return like
        measured = Measurements(parts, spacing, lead)
        return PathFit(measured, smooth(measured), equations)


@dataclass(frozen=True)
class SingleStates:
    """Single states with their rates, which are ṗ if there are `momenta`."""

    samples: Samples
    momenta: bool

    def positions(self) -> np.ndarray:
        return thinned(self.samples, SEARCH_STATES).q.numpy()

    def fit(self, equations: Equations, whole: bool, like: Fit | None = None) -> StateFit:
        own = thinned(self.samples, MOST_STATES if whole else SEARCH_STATES)
        rates = np.c_[own.motion, own.motion_rate] if self.momenta else own.motion_rate.numpy()
        return StateFit(own.q.numpy(), own.qdot.numpy(), own.u.numpy(), rates, equations, like)


@dataclass(frozen=True)
class Discovery:
    """The search in `data`, which has found the `constraints`."""

    data: Paths | SingleStates
    question: Question
    search: TermSearch
    constraints: Constraints[Fit]

    @classmethod
    def of(cls, data: Paths | SingleStates, question: Question, progress: Progress) -> "Discovery":
        own = question.statement
        stated = Stated(own, np.ones(len(own.names))) if own else None
        fit = data.fit(
            Equations(len(question.is_angle), (), np.zeros(0), stated=stated), whole=False
        )
        searches_rest = own is None or own.physics.rest == "formula"
        library = Library(
            question.is_angle,
            fit.states,
            data.positions(),
            question.friction,
            question.affine,
            known_mass=question.mass is not None,
            lagrangian=searches_rest or not (own and own.has_lagrangian),
            forces=searches_rest,
            known_terms=own.constant_masses if own else frozenset(),
        )
        search = TermSearch(library, progress)
        if own and own.has_constraints:
            return cls(data, question, search, as_stated(fit, search, question.constraints or 0))
        products = library.constraint_functions()
        if isinstance(fit, PathFit):
            width = WINDOW * float(np.median(fit.start.time_scales(fit.measured)))
            increments = Increments.of_paths(fit.measured, fit.start, products, width)
        else:
            increments = Increments.of_states(fit.states, products)
        candidates = ConstraintSearch(increments, products, library)
        count = question.constraints
        found: Constraints[Fit] = judge(
            fit, candidates, search, question.runs, count, question.only_short
        )
        if (
            count
            and any(x.verdict != "holds" for x in found.evidence[:count])
            and not question.brief
        ):
            curved = with_quadratic(found, search, count)
            found = curved if curved and curved.count == count else found
        return cls(data, question, search, found)

    @property
    def count(self) -> int:
        stated = self.question.constraints
        return self.constraints.count if stated is None else stated

    def without_dynamics(self) -> tuple[Fit, list[Evidence]]:
        own, count = self.constraints, self.count
        if (curved := self._quadratic()) and curved.may_be_conserved:
            own = replace(own, evidence=[*own.evidence, curved.doubt])
        elif curved:
            own, count = curved.constraints, curved.constraints.count
        return own.fits[min(count, len(own.fits) - 1)], own.evidence

    def with_dynamics(self) -> tuple[Fit, list[Evidence]]:
        """A quadratic constraint is sought only where the linear ones leave something amiss."""
        try:
            best, evidence = self._with_linear()
        except np.linalg.LinAlgError:
            if (curved := self._quadratic()) is None or curved.may_be_conserved:
                raise
            best, evidence = curved.with_dynamics(self.question.mass)
        else:
            if (best.unexplained or best.slips.any()) and (curved := self._quadratic()):
                better = curved.if_better_than(best, self.question.mass)
                best, evidence = better or (best, [*evidence, curved.doubt])
        if self.question.brief:
            return best if best.unexplained else self.on_all_data(best), evidence
        best = self.on_all_data(self._with_rest(best))
        if not isinstance(best, PathFit) or best.unexplained:
            return best, evidence
        evidence = list(evidence)
        for number in np.flatnonzero(best.slips == 0):
            if evidence[number].verdict == "slips":
                evidence[number] = replace(evidence[number], verdict="holds")
        if self.question.constraints is not None:
            return best, evidence
        if self.question.runs >= ENOUGH_RUNS:
            evidence = [
                replace(x, verdict="explained") if x.verdict in DOUBTS else x for x in evidence
            ]
        return best, [*evidence, *filter(None, [shared_energy(best, self.search.library)])]

    def _quadratic(self) -> Quadratic | None:
        if self.question.constraints is not None or self.question.brief:
            return None
        found = with_quadratic(self.constraints, self.search, len(self.question.is_angle) - 1)
        return Quadratic(found, self.search, self.question.runs) if found else None

    def _with_linear(self) -> tuple[Fit, list[Evidence]]:
        """The dynamics have the last word on a constraint that the increments leave open."""
        fits, evidence = self.constraints.fits, list(self.constraints.evidence)
        count, mass = min(self.count, len(fits) - 1), self.question.mass
        best = find_dynamics(
            fits[count],
            self.search,
            mass,
            1 if self.question.only_short or self.question.brief else SIZES,
        )
        if self.question.brief:
            return best, evidence
        best = self._with_late_inputs(best, fits[count])
        if (
            self.question.constraints is not None
            or not isinstance(best, PathFit)
            or best.equations.responses
        ):
            return best, evidence
        # What varies by less than this between runs, noise may pass off as a constraint.
        loose = count and (best.unexplained or evidence[count - 1].held_out > NEARLY_CONSERVED)
        in_doubt = best.unexplained and count + 1 < len(fits) and not fits[count + 1].slips.any()
        for other in [count - 1] * bool(loose) + [count + 1] * bool(in_doubt):
            try:
                fit = find_dynamics(fits[other], self.search, mass, sizes=1)
                if 0 < fit.unexplained < best.unexplained / 2:  # promising enough for all terms
                    fit = find_dynamics(fits[other], self.search, mass)
            except np.linalg.LinAlgError:
                continue
            assert isinstance(fit, PathFit)
            exact = not fit.unexplained and (best.unexplained or self._cost(fit) < self._cost(best))
            needless = other < count and best.slips[-1] and fit.unexplained < best.unexplained / 2
            if exact or needless:
                best, last = fit, min(count, other)
                evidence[last:] = [
                    replace(evidence[last], verdict="holds" if other > count else "explained")
                ]
                break
        return best, evidence

    def _with_late_inputs(self, best: Fit, constrained: Fit) -> Fit:
        """With a delay and a lag for each input, if that mends much of what is amiss."""
        count = self.search.library.states.u.shape[1]
        if not (count and isinstance(best, PathFit) and best.unexplained) or best.slips.any():
            return best
        with suppress(np.linalg.LinAlgError):
            late = replace(constrained.equations, responses=(FIRST_RESPONSE,) * count)
            start = self.search.converged(self.data.fit(late, whole=False), 1, pruning=False)
            other = find_dynamics(start, self.search, self.question.mass, sizes=1)
            if 0 < other.unexplained < best.unexplained / 2:  # promising enough for all terms
                other = find_dynamics(
                    start.moved(replace(start.equations, responses=other.equations.responses)),
                    self.search,
                    self.question.mass,
                )
            if other.unexplained < best.unexplained / 2:
                return other
        return best

    def _with_rest(self, fit: F) -> F:
        """Unasked, a network is for what no search can mend: neither noise nor a slip."""
        asked, amiss = self.question.statement, fit.unexplained and not fit.slips.any()
        if self.question.network and (asked or (amiss and isinstance(fit, PathFit))):
            return with_network(fit, self.search)
        return self.search.supported(fit) if asked and asked.physics.rest == "formula" else fit

    def _cost(self, fit: PathFit) -> float:
        """Of exact equations. Each constraint spares one number in each episode's start."""
        own, spared = fit.equations, fit.equations.m * len(fit.measured.episodes)
        return fit.misfit + float(self.search.prices(own.free, own).sum()) - PRICE / 3 * spared

    def on_all_data(self, fit: Fit) -> Fit:
        with suppress(np.linalg.LinAlgError):  # from equations too wrong for the rest of the data
            whole = self.data.fit(fit.equations, whole=True, like=fit)
            return self.search.converged(
                whole,
                2
                if (whole is fit or isinstance(whole, StateFit)) and not fit.equations.stated
                else 8,
                pruning=False,
                enough=0.5,
            )
        return fit
