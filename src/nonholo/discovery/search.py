"""From measurements to equations: the constraints, then the dynamics, then all of it together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nonholo.components.actuators import Actuators
from nonholo.components.component import Names
from nonholo.components.recipe import Recipe
from nonholo.components.statement import Statement
from nonholo.data.cutting import Span, Stretch
from nonholo.discovery.constraint_search import ConstraintSearch
from nonholo.discovery.constraints import (
    DOUBTS,
    ENOUGH_RUNS,
    Constraints,
    Evidence,
    as_fitted,
    as_stated,
    judge,
)
from nonholo.discovery.disturbances import disturbances
from nonholo.discovery.doubts import Doubts, doubts_about
from nonholo.discovery.dynamics import FAR_OFF, DynamicsSearch
from nonholo.discovery.finishing import finished_on_forecasts
from nonholo.discovery.increments import Increments
from nonholo.discovery.library import Library
from nonholo.discovery.moves import Move, improved
from nonholo.discovery.network import network_move
from nonholo.discovery.quadratic_constraints import may_be_an_energy, shared_energy, with_quadratic
from nonholo.discovery.sources import SEARCH_UNKNOWNS, Rates, Source
from nonholo.discovery.term_moves import (
    HOPELESS,
    TERMS_FOR_A_COORDINATE,
    most_terms,
    supported,
    with_positive_mass,
)
from nonholo.estimation.collocation import Collocation
from nonholo.estimation.objective import Objective
from nonholo.estimation.solver import Solver
from nonholo.watch import doing, has_time

NEARLY_RIGHT = 0.1  # of the acceleration, which stays unexplained
FIRST_RESPONSE = 0.03  # seconds, of a delay and of a lag
NEARLY_CONSERVED = 0.01  # what varies by less between runs, noise may pass off as a constraint
WINDOW = 2.0  # the deviation of a window of increments, in the motion's time scales


@dataclass(frozen=True)
class Question:
    """What the user states. `runs` is infinite for states that lie on no paths.

    With `only_short`, a stated constraint without a short formula ends the search, and the library
    stays small. With `network`, one learns what the formula leaves unexplained.
    """

    names: Names
    base: Recipe | None = None  # with any sensors that the statement does not have
    runs: float = np.inf
    constraints: int | None = None
    friction: bool = True
    affine: bool = True
    mass: np.ndarray | None = None
    only_short: bool = False
    statement: Statement | None = None
    network: bool = False


class Search:
    def __init__(self, source: Source, question: Question) -> None:
        self.source, self.question, statement = source, question, question.statement
        self._doubts_energy = False  # whether all other moves have left something amiss
        self._plainest_fits: dict[Objective, Objective] = {}
        self.unconstrained = fit = source.for_search(question.base or Recipe(question.names))
        searches_rest = statement is None or statement.physics.rest == "formula"
        searches_rest &= not question.names.quaternion  # a body offers terms of its own
        self.library = Library(
            question.names.is_angle,
            fit.states,
            fit.states.q if fit.recipe.has_dynamics else source.positions(),
            question.friction,
            question.affine,
            known_mass=question.mass is not None or fit.recipe.machine is not None,
            lagrangian=searches_rest or not (statement and statement.has_lagrangian),
            forces=searches_rest,
            known_terms=statement.constant_masses() if statement else frozenset(),
            n_states=question.names.n_states,
            known_inputs=statement.driven() if statement else frozenset(),
        )
        self.solver = Solver(self.library, most_terms(fit.recipe.n) + len(fit.recipe.offered(0)))

    @cached_property
    def candidates(self) -> ConstraintSearch:
        fit, products = self.unconstrained, self.library.constraint_functions()
        if isinstance(fit, Collocation):
            width = WINDOW * float(np.median(fit.start.time_scales()))
            return ConstraintSearch(
                Increments.of_paths(fit.start, products, width), products, self.library
            )
        return ConstraintSearch(Increments.of_states(fit.states, products), products, self.library)

    @cached_property
    def constraints(self) -> Constraints:
        """As the motion shows them, before any dynamics are known."""
        doing("Looking for constraints")
        fit = self.unconstrained
        question = self.question
        library = self.library
        count = self.question.constraints
        if fit.recipe.has_dynamics:  # which the first path needed
            return as_fitted(self.solver.converged(fit))
        if statement := question.statement:
            recipe = fit.recipe.with_component(replace(statement, dynamics=False))
            if statement.has_constraints and count:
                return as_stated(fit, recipe, self.solver, count)
            fit = fit.moved(recipe)
            if statement.has_constraints:
                return Constraints([], [fit])
        found = judge(
            fit, self.candidates, library, self.solver, question.runs, count, question.only_short
        )
        if count and any(x.verdict != "holds" for x in found.evidence[:count]):
            curved = with_quadratic(found, library, self.solver, count)
            return curved if curved and curved.count == count else found
        return found

    @property
    def count(self) -> int:
        stated = self.question.constraints
        return self.constraints.count if stated is None else stated

    @property
    def constrained(self) -> Objective:
        return self.constraints.fits[min(self.count, len(self.constraints.fits) - 1)]

    @cached_property
    def quadratic(self) -> Constraints | None:
        """The constraints with quadratic ones among them, if there are such."""
        if self.question.constraints is not None:
            return None
        return with_quadratic(
            self.constraints, self.library, self.solver, self.unconstrained.recipe.n - 1
        )

    def without_dynamics(self) -> tuple[Objective, list[Evidence]]:
        if (curved := self.quadratic) is None:
            return self.constrained, self.constraints.evidence
        if self._may_be_conserved(curved.fits[-1]):
            return self.constrained, [
                *self.constraints.evidence,
                replace(curved.evidence[-1], verdict="energy"),
            ]
        return curved.fits[-1], curved.evidence

    @property
    def plainest(self) -> Objective:
        """With the smallest library."""
        return self._plainest_with(self.constrained)

    def has_plain_dynamics(self) -> bool:
        """Whether a constant mass and a few plain forces nearly explain the motion."""
        fit = self._dynamics(self.constrained).started(self.constrained, 0, plain_mass=True)
        is_short = len(fit.recipe.terms) < TERMS_FOR_A_COORDINATE * fit.recipe.n
        return fit.ok and is_short and fit.lasting_error < FAR_OFF

    def disturbances(self, motion: Sequence[Stretch]) -> list[Span]:
        """Where the `motion` is not free, as the plainest dynamics have it."""
        fit = self.plainest
        if isinstance(fit, Collocation) and fit.ok and has_time():
            doing("Looking for disturbances")
            return disturbances(fit, self.solver, motion)
        return []

    @cached_property
    def chosen(self) -> Objective:
        """With its final terms, on the part of the data that the search uses."""
        moves = [
            self._late_inputs,
            self._plainly_exact,
            self._larger_libraries,
            self._prompt_inputs,
            self._other_counts,
            self._curved,
        ]
        fit = improved(self.plainest, map(Move, moves), self.solver)
        if fit.ok and not (self.question.statement and self.question.statement.has_lagrangian):
            fit = with_positive_mass(fit, self.solver, self.library.beyond_the_data(fit.recipe.m))
        return self._with_rest(fit) if fit.ok else fit

    def doubts(self, fit: Objective) -> Doubts | None:
        """About the final `fit`. The whole library is too much for a long recording."""
        if not has_time():
            return None
        if isinstance(fit, Collocation) and fit.path.size > 4 * SEARCH_UNKNOWNS:
            fit = self.chosen
        if isinstance(fit, Collocation) and fit.lasting_error < HOPELESS and not fit.recipe.machine:
            return doubts_about(fit, self.library)
        return None

    def with_dynamics(self) -> tuple[Objective, list[Evidence]]:
        """The fit has failed if no dynamics with a positive mass were found."""
        if not (fit := self.chosen).ok:
            return fit, self.constraints.evidence
        steps = 2 if isinstance(self.source, Rates) and not self.question.statement else 8
        doing("Fitting the coefficients")
        whole = self.solver.converged(
            self.source.whole(fit) if has_time() else fit, steps, pruning=False, enough=0.5
        )
        fit = whole if whole.ok else fit  # the equations may be too wrong for the rest of the data
        inexact = 0 < fit.lasting_error < HOPELESS and not fit.recipe.priors
        if isinstance(fit, Collocation) and inexact and self.source.starts_freely:
            fit = finished_on_forecasts(fit, self.library, self.solver)
        return fit, self._evidence_for(fit)

    def _with_rest(self, fit: Objective) -> Objective:
        """With a small network, or with only those terms that a statement clearly lacks."""
        statement, network = self.question.statement, self.question.network
        if statement and not network:
            searched = statement.physics.rest == "formula" or fit.recipe.machine
            return supported(fit, self.solver) if searched else fit
        # Unasked, a network is for what no search can mend: neither noise nor a slip.
        amiss = isinstance(fit, Collocation) and fit.unexplained and not fit.slips.any()
        if not (network and (statement or amiss)):
            return supported(fit, self.solver) if amiss else fit
        helped = improved(fit, [network_move(self.library, self.solver)], self.solver)
        # One that explains little more would only blur the constants that are printed.
        if statement or helped.unexplained < fit.unexplained / 2:
            return helped
        return supported(fit, self.solver)

    def _dynamics(self, constrained: Objective) -> DynamicsSearch:
        doing("Finding the dynamics")
        return DynamicsSearch(constrained, self.library, self.solver, self.question.mass)

    def _plainest_with(self, constrained: Objective) -> Objective:
        if constrained not in self._plainest_fits:
            self._plainest_fits[constrained] = self._dynamics(constrained).plainest()
        return self._plainest_fits[constrained]

    def _plainly_exact(self, fit: Objective) -> Iterator[Objective]:
        """Other constraints, with which the smallest library leaves only noise.

        Trying those is far quicker than searching larger libraries under wrong constraints.
        """
        is_open = self.question.constraints is None and isinstance(fit, Collocation)
        if not is_open or fit.recipe.responses or (fit.ok and not fit.unexplained):
            return

        def others() -> Iterator[Objective]:
            if (curved := self.quadratic) and not self._may_be_conserved(curved.fits[-1]):
                yield curved.fits[-1]
            if self.count:
                yield self.constraints.fits[self.count - 1]

        rivals = map(self._plainest_with, others())
        yield from (x for x in rivals if x.ok and not (x.unexplained or x.slips.any()))

    def _larger_libraries(self, fit: Objective) -> Iterator[Objective]:
        if not (self.question.only_short or self._has_other_constraints(fit)):
            constrained = self._late(self.constrained) if fit.recipe.responses else self.constrained
            yield self._dynamics(constrained).with_larger_libraries(fit)

    def _late(self, fit: Objective, first: float = FIRST_RESPONSE) -> Objective:
        inputs = range(len(self.question.names.inputs))
        values = {(kind, k): first for kind in ("delay", "lag") for k in inputs}
        return fit.moved(fit.recipe.with_component(Actuators((0.0,) * len(inputs)), values))

    def _late_inputs(self, fit: Objective) -> Iterator[Objective]:
        """With a delay and a lag for each input."""
        if not (
            self.question.names.inputs
            and self.source.starts_freely  # or else the user states any lag as a state
            and isinstance(fit, Collocation)
            and fit.ok
            and not fit.slips.any()
        ):
            return
        rivals = []
        if fit.lasting_error >= NEARLY_RIGHT:  # the terms may only stand in for a delay
            rivals.append(self._dynamics(self._late(self.constrained)).plainest())
        elif fit.unexplained:
            rivals.append(self.solver.converged(self._late(fit), 5))
        # A command that is held until the next is half a sample late, and its steps pass for noise.
        # In a fast log, that is less than a lag can be.
        first, shortest = fit.measured.step / 4, Actuators(()).bounds(("lag", 0))[0]
        if fit.has_noisy_inputs and first > shortest:
            rivals.append(self.solver.converged(self._late(fit, first), 5))
        yield from sorted(rivals, key=lambda x: -self.solver.gain(fit, x))

    def _prompt_inputs(self, fit: Objective) -> Iterator[Objective]:
        """A lag may only have stood in for terms that have since been found."""
        if (actuators := fit.recipe.component(Actuators)) is not None:
            yield self.solver.converged(fit.moved(fit.recipe.without_component(actuators)), 4)

    def _other_counts(self, fit: Objective) -> Iterator[Objective]:
        """The dynamics have the last word on a constraint that the increments leave open."""
        if (
            self.question.constraints is not None
            or not isinstance(fit, Collocation)
            or fit.recipe.responses
            or self._has_other_constraints(fit)
        ):
            return
        fits, count, amiss = self.constraints.fits, self.count, not fit.ok or fit.unexplained
        if count and (amiss or self.constraints.evidence[count - 1].held_out > NEARLY_CONSERVED):
            yield from self._if_it_explains(
                fits[count - 1], fit, partly=not fit.ok or bool(fit.slips[-1])
            )
        if amiss and count + 1 < len(fits) and not fits[count + 1].slips.any():
            yield from self._if_it_explains(fits[count + 1], fit, partly=False)

    def _if_it_explains(
        self, constrained: Objective, fit: Objective, partly: bool
    ) -> Iterator[Objective]:
        """Between two wrong models, the likelihood says nothing of which constraints are true."""
        search, half = self._dynamics(constrained), fit.unexplained / 2 if fit.ok else np.inf
        if (rival := self._plainest_with(constrained)).ok and 0 < rival.unexplained < half:
            rival = search.with_larger_libraries(rival)
        if rival.ok and (not rival.unexplained or (partly and rival.unexplained < half)):
            yield rival

    def _curved(self, fit: Objective) -> Iterator[Objective]:
        """Holding an energy takes no force, so as a constraint it would explain nothing more."""
        if fit.ok and not (fit.unexplained or fit.slips.any()):
            return
        self._doubts_energy = True
        if (curved := self.quadratic) is None or self.question.runs < ENOUGH_RUNS:
            return
        starts = [x for x in curved.fits if x.recipe.equations.nonlinear]
        if not may_be_an_energy(starts[-1].recipe, starts[-1].recipe.m - 1):
            starts = starts[-1:]
        best = fit
        for constrained in starts[-2:]:
            search = self._dynamics(constrained)
            if (rival := search.with_larger_libraries(self._plainest_with(constrained))).ok:
                explains = not best.ok or rival.unexplained <= best.unexplained / 2
                best = rival if explains or not self._may_be_conserved(constrained) else best
            if best is not fit and not best.unexplained:
                break
        yield best

    def _has_other_constraints(self, fit: Objective) -> bool:
        first, now = self.constrained.recipe, fit.recipe
        return (first.m, first.equations.nonlinear) != (now.m, now.equations.nonlinear)

    def _may_be_conserved(self, fit: Objective) -> bool:
        energies = (may_be_an_energy(fit.recipe, number) for number in range(fit.recipe.m))
        return self.question.runs < ENOUGH_RUNS or any(energies)

    def _evidence_for(self, fit: Objective) -> list[Evidence]:
        """What the candidates are, now that the dynamics have spoken."""
        m, curved = fit.recipe.m, vars(self).get("quadratic")
        uses_curved = curved is not None and fit.recipe.equations.nonlinear
        evidence = list(curved.evidence if curved and uses_curved else self.constraints.evidence)
        if uses_curved or m < self.count:
            evidence[m:] = [replace(x, verdict="explained") for x in evidence[m : m + 1]]
        elif m > self.count:
            evidence[m - 1 :] = [replace(evidence[m - 1], verdict="holds")]
        if curved is not None and self._doubts_energy and not uses_curved:
            evidence.append(replace(curved.evidence[-1], verdict="energy"))
        if not isinstance(fit, Collocation) or fit.unexplained:
            return evidence
        for number in np.flatnonzero(fit.slips == 0):
            if evidence[number].verdict == "slips":
                evidence[number] = replace(evidence[number], verdict="holds")
        if self.question.constraints is not None:
            return evidence
        if self.question.runs >= ENOUGH_RUNS:
            evidence = [
                replace(x, verdict="explained") if x.verdict in DOUBTS else x for x in evidence
            ]
        return [*evidence, *filter(None, [shared_energy(fit, self.library)])]
