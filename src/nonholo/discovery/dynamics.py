"""L, friction and B(q) u for given constraints, from a library that grows while they fall short."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from nonholo.components.actuators import Actuators
from nonholo.components.marker import levers_of
from nonholo.components.recipe import Recipe
from nonholo.components.statement import Statement
from nonholo.components.terms import lagrangian_term
from nonholo.discovery.convex_start import convex_start, unit_masses
from nonholo.discovery.library import FEW_COORDINATES, PLAIN, Library
from nonholo.discovery.moves import Move, improved
from nonholo.discovery.stated_start import stated_start
from nonholo.discovery.term_moves import HOPELESS, is_noisy, is_overgrown, other_terms
from nonholo.equations.expressions import Key
from nonholo.estimation.collocation import Collocation
from nonholo.estimation.hidden_paths import started_like
from nonholo.estimation.objective import Objective
from nonholo.estimation.single_states import SingleStates
from nonholo.estimation.solver import Solver

START_STATES = 400
SPLINE_ERROR = 0.02  # of the acceleration, at most
FAR_OFF = 0.02  # of the acceleration: a fit that leaves more may have started badly
SIZES = 3  # of the library


@dataclass(frozen=True)
class DynamicsSearch:
    """For the constraints of the fit `constrained`. `mass` is a known, constant mass matrix."""

    constrained: Objective
    library: Library
    solver: Solver
    mass: np.ndarray | None

    @property
    def statement(self) -> Statement | None:
        return self.constrained.recipe.component(Statement)

    @property
    def has_stated_lagrangian(self) -> bool:
        return self.statement is not None and self.statement.has_lagrangian

    def plainest(self) -> Objective:
        """From the statement, and the smallest library."""
        if self.constrained.recipe.has_dynamics:
            fit = improved(self.constrained, [Move(self._with_another_path, 2)], self.solver)
            return self._polished(fit, 0)
        if not self.has_stated_lagrangian:
            fit = self._polished(self.started(self.constrained, 0), 0)
            return improved(fit, [Move(self._with_plain_mass)], self.solver)
        stated = stated_start(self.constrained, self._with_stated_dynamics(self.constrained.recipe))
        return self._polished(self.solver.converged(stated, 30), 0)

    def with_larger_libraries(self, fit: Objective) -> Objective:
        for size in range(1, SIZES):
            hopeless = size > 1 and fit.ok and fit.unexplained > HOPELESS
            if self.constrained.slips.any() or hopeless:  # slip is an error that no term mends
                break
            if not fit.ok:
                fit = (
                    fit
                    if self.has_stated_lagrangian
                    else self._polished(self.started(self.constrained, size), size)
                )
                continue
            if not fit.unexplained or is_overgrown(fit):
                break
            before, fit = fit, improved(fit, [self._terms(size, bold=True)], self.solver)
            if fit is before and isinstance(fit, SingleStates):  # whose noise counts as unexplained
                break
            restarts = [self._restart(size)] if size == 1 else []  # any larger would take long
            fit = improved(fit, [*restarts, Move(self._finer)], self.solver)
        if isinstance(fit, Collocation) and fit.ok and not fit.unexplained and is_noisy(fit):
            fit = improved(fit, [self._terms(0, bold=True)], self.solver)
        return improved(fit, [Move(self._on_an_even_floor)], self.solver)

    def _on_an_even_floor(self, fit: Objective) -> Iterator[Objective]:
        """Terms that make the floor uneven may only patch up friction of the wrong form."""
        floor, found = self.library.suited_to(fit.recipe).floor, fit.recipe.found
        if fit.ok and not fit.unexplained and any(map(floor.is_broken_by, found)):
            even = fit.recipe.without(x for x in found if floor.is_broken_by(x) or x.is_friction)
            if (rival := self.solver.converged(self.constrained.moved(even), 3)).ok:
                yield improved(rival, [self._terms(0, even=True)], self.solver)

    def _polished(self, fit: Objective, size: int) -> Objective:
        moves = [Move(self._finer), self._terms(size), Move(self._finer)]
        return improved(fit, moves, self.solver) if fit.ok else fit

    def _terms(self, size: int, bold: bool = False, even: bool = False) -> Move[Objective]:
        def offered(recipe: Recipe) -> list[Key]:
            library, slips = self.library.suited_to(recipe), self.constrained.slips
            near = (
                x
                for x in library.neighbours(recipe)
                if x.role != "constraint" or not slips[x.number]
            )
            terms = [*library.terms(size), *near]
            terms = [x for x in terms if not even or library.floor.moves_with_a_body(x)]
            return [*terms, *levers_of(recipe.found), *recipe.offered(size)]

        return other_terms(self.solver, offered, bold=bold)

    def _restart(self, size: int) -> Move[Objective]:
        """Terms that help only together are found by the convex start, and by no single step."""

        def rivals(fit: Objective) -> Iterator[Objective]:
            if (
                fit.unexplained
                and self.mass is None
                and not (fit.has_momenta or self.has_stated_lagrangian)
            ):
                rival = self.started(fit, size)
                yield (self._polished(rival, size) if self.solver.gain(fit, rival) > 0 else rival)

        return Move(rivals)

    def _with_plain_mass(self, fit: Objective) -> Iterator[Objective]:
        """Little motion admits many nearly singular masses, which may mislead the convex start."""
        if (
            self.mass is None
            and not fit.has_momenta
            and (not fit.ok or fit.lasting_error > FAR_OFF)
        ):
            rival = self.started(self.constrained, 0, plain_mass=True)
            yield self._polished(rival, 0) if self.solver.gain(fit, rival) > 0 else rival

    def _with_another_path(self, fit: Objective) -> Iterator[Objective]:
        """With better parameters, a hidden state may be found where the first path lost it."""
        if isinstance(fit, Collocation) and fit.ok and fit.unexplained and not fit.recipe.machine:
            yield self.solver.converged(started_like(fit.start, fit), 20)

    def _finer(self, fit: Objective) -> Iterator[Objective]:
        """What little stays unexplained may be the spline's own error, in a brief, fast motion."""
        if 0 < fit.unexplained < SPLINE_ERROR and (finer := fit.finer()) is not fit:
            finer = self.solver.converged(finer, 3)
            if finer.ok and finer.unexplained < fit.unexplained / 2:  # or it only costs time
                yield finer

    def started(self, fit: Objective, size: int, plain_mass: bool = False) -> Objective:
        """From the states of `fit`, and with its inputs as late."""
        late = {
            key: x
            for key, x in fit.recipe.values.items()
            if isinstance(fit.recipe.owner(key), Actuators)
        }
        recipe = self.constrained.recipe.with_values(late)
        if self.mass is not None:
            pairs = zip(*np.triu(self.mass).nonzero(), strict=True)
            known = {
                lagrangian_term((), int(a), int(b)): self.mass[a, b] / (1 + (a == b))
                for a, b in pairs
            }
            recipe = replace(recipe.with_values(known), fixed=recipe.fixed | {*known})
        elif isinstance(fit, SingleStates) and fit.has_momenta:
            recipe = recipe.with_values(unit_masses(np.sqrt(fit.speed / fit.usual_momenta)))
        else:
            library = self.library.suited_to(fit.recipe)
            # Stated forces have no values yet, so the library's stand in for them.
            forces = library.forces or self._states_forces
            terms = replace(library, forces=forces, known_inputs=frozenset()).terms(size)
            terms = [x for x in terms if size or not library.floor.is_broken_by(x)]
            if library.n > FEW_COORDINATES and not (size or recipe.m):  # the others join later
                terms = [x for x in terms if not (x.is_mass and x.factors)]
            if plain_mass:
                others = (x for x in terms if not x.is_mass and library.complexity(x) <= PLAIN)
                terms = [*unit_masses(fit.speed), *others]
            values = convex_start(recipe, terms, fit.states.thinned(START_STATES), fit.speed)
            recipe = recipe.with_values(
                {
                    x: c
                    for x, c in values.items()
                    if x.role == "lagrangian" or not self._states_forces
                }
            )
        start = (
            stated_start(fit, self._with_stated_dynamics(recipe))
            if self._states_forces
            else fit.moved(recipe)
        )
        if plain_mass:  # while the equations are loose, no term of a short recording seems to pay
            start = self.solver.converged(start, 6, pruning=False)
        if not (start := self.solver.converged(start, 3)).ok:
            return start
        listed: Move[Objective] = other_terms(
            self.solver,
            lambda x: [*self.library.suited_to(x).terms(size), *levers_of(x.found)],
            rounds=3,
        )
        return improved(start, [listed], self.solver)

    @property
    def _states_forces(self) -> bool:
        return self.statement is not None and bool(self.statement.physics.forces)

    def _with_stated_dynamics(self, recipe: Recipe) -> Recipe:
        assert self.statement is not None
        return recipe.with_component(replace(self.statement, dynamics=True))
