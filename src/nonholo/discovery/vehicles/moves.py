"""Changes of a vehicle that no small step would find, so that each is tried from a fresh start."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nonholo.components.recipe import Belief, Recipe
from nonholo.components.tyres import AXLES, CONSTANTS
from nonholo.components.vehicle import SIDE, SPEED, TURN, Vehicle
from nonholo.discovery.moves import Move, improved
from nonholo.discovery.term_moves import other_terms
from nonholo.discovery.vehicles.pose import SLIP_ANGLE, side_velocities
from nonholo.discovery.vehicles.terms import Effect, VehicleTerms, term
from nonholo.equations.expressions import Key
from nonholo.estimation.shooting import Shooting
from nonholo.estimation.solver import Solver

FULL_LOCK = 0.35  # radians: a first guess of the widest steering angle, which sets the wheelbase
SMALL_SLIP = 0.1  # radians: and of the slip angle in the hardest turn
# Of the logarithms of the tyres' constants. A model that is not exact would otherwise push those
# that the driving hardly shows to values that no car has.
DEVIATIONS = {"wheelbase": 0.12, "stiffness": 0.5, "grip": 0.4}


def main_effects(textbook: Recipe, terms: VehicleTerms) -> tuple[list[Effect], Recipe]:
    """Of each command, and the recipe in which they can no longer change their signs."""
    strongest = dict[int, tuple[float, Key, str]]()
    for key, value in textbook.values.items():
        if key[0] == "vehicle term" and (
            command := re.fullmatch(r"u(\d+)(\*.+\))?(\*w0)?", key[2])
        ):
            size = abs(value) / terms.vehicle.usual[key[1]]
            size *= terms.vehicle.usual[SPEED] if command[3] else 1
            found = size, key, command[2] or command[3] or ""
            strongest[int(command[1])] = max(strongest.get(int(command[1]), found), found)
    effects, recipe = [], textbook
    for _, (_, key, along) in sorted(strongest.items()):
        effects.append(Effect(key[1], 1 if textbook.values[key] > 0 else -1, along))
        signed = {term(key[1], key[2], effects[-1].sign): textbook.values[key]}
        recipe = recipe.without([key]).with_values(signed)
    return effects, recipe


@dataclass(frozen=True)
class VehicleMoves:
    """`commands` (samples, k) are as recorded. A first fit is to forecasts of `first_steps`."""

    terms: VehicleTerms
    solver: Solver
    commands: np.ndarray
    first_steps: int

    def refinements(self) -> list[Move[Shooting]]:
        inputs = range(len(self.terms.inputs))
        terms: Move[Shooting] = other_terms(self.solver, self.terms.offered, 10)
        shapes = [f"{axle} {x}" for axle in AXLES for x in ("shape", "curvature")]
        return [
            Move(lambda fit: [self.solver.converged(fit)]),  # or any rival would win by its steps
            *map(self.limit, inputs),
            *map(self.quicker, inputs),
            Move(self._with_limited_wheels),
            other_terms(self.solver, self.terms.offered, 2),
            self.freed(shapes),
            self.freed(["balance", "dynamic index"]),
            *map(self.unlimited, inputs),
            terms,
        ]

    def _tried(self, fit: Shooting, recipe: Recipe, steps: int) -> Shooting:
        return self.solver.converged(fit.moved(recipe), steps, pruning=False)

    def _reach(self, recipe: Recipe, k: int) -> float:
        return float(np.abs(self.commands[:, k] - recipe.responses[k].neutral).max())

    def unlimited(self, k: int) -> Move[Shooting]:
        """A limit may only have stood in for a bend, which goes on rising beyond the data."""

        def rivals(fit: Shooting) -> Iterator[Shooting]:
            if ("limit", k) in fit.recipe.values:
                free = self._tried(fit, fit.recipe.without([("limit", k)]), 2)
                yield improved(free, [other_terms(self.solver, self.terms.offered, 1)], self.solver)

        return Move(rivals)

    def brake(self, k: int) -> Move[Shooting]:
        """A command that only ever slows the vehicle does not push it backwards from rest."""

        def rivals(fit: Shooting) -> Iterator[Shooting]:
            plain, braking = (term(SPEED, f"u{k}{x}") for x in ("", f"*{self.terms.dry(SPEED)}"))
            if (gain := fit.recipe.values.get(plain, 0.0)) < 0 <= self.commands[:, k].min():
                yield self._tried(fit, fit.recipe.without([plain]).with_values({braking: gain}), 4)

        return Move(rivals)

    def limit(self, k: int) -> Move[Shooting]:
        """A limit that no command reaches has no slope, so each is tried from well within."""

        def rivals(fit: Shooting) -> Iterator[Shooting]:
            if ("limit", k) not in fit.recipe.values:
                limit = {("limit", k): 0.75 * self._reach(fit.recipe, k)}
                yield self._tried(fit, fit.recipe.with_values(limit), 3)

        return Move(rivals)

    def quicker(self, k: int) -> Move[Shooting]:
        """A lag and a settling time can trade places, which no small step undoes."""
        lag, settling = ("lag", k), ("settling", self.terms.effects[k].total)

        def rivals(fit: Shooting) -> Iterator[Shooting]:
            values = fit.recipe.values
            if values[lag] > values.get(settling, 0.0) > fit.windows.step:
                traded = {lag: values[settling], settling: values[lag]}
                yield self._tried(fit, fit.recipe.with_values(traded), 5)

        return Move(rivals)

    def _with_limited_wheels(self, fit: Shooting) -> Iterator[Shooting]:
        """For a vehicle that turns by driving its two sides apart."""
        if self._steering is None and ("wheels", 0) not in fit.recipe.values:
            speeds = fit.rollout.paths[..., fit.recipe.n :]
            changes = np.abs(np.diff(speeds, axis=1)) / fit.windows.step
            ahead, about = np.quantile(changes, 0.95, (0, 1))
            limited = {("wheels", 0): ahead / (about or 1.0), ("wheels", 1): ahead}
            yield self._tried(fit, fit.recipe.with_values(limited), 8)

    @property
    def _steering(self) -> int | None:
        steers = (
            k for k, x in enumerate(self.terms.effects) if (x.total, x.along) == (TURN, "*w0")
        )
        return next(steers, None)

    def freed(self, constants: Sequence[str]) -> Move[Shooting]:
        """These constants of the tyres may leave their usual values."""

        def rivals(fit: Shooting) -> Iterator[Shooting]:
            values = {("tyres", x): CONSTANTS[x].usual for x in constants}
            if ("tyres", "wheelbase") in fit.recipe.values and values.keys() - fit.recipe.values:
                yield self._tried(fit, fit.recipe.with_values(values), 6)

        return Move(rivals)

    def on_tyres(self, bicycle: Shooting) -> Shooting:
        """A textbook's bicycle on tyres. It has failed unless it steers, and slips."""
        if (k := self._steering) is None or not _slips(bicycle):
            return bicycle.failed("no start")
        recipe, sign = bicycle.recipe, self.terms.effects[k].sign
        vehicle, gain = recipe.component(Vehicle), recipe.values[term(TURN, f"u{k}*w0", sign)]
        assert vehicle is not None
        wheelbase = FULL_LOCK / (abs(gain) * self._reach(recipe, k) or 1.0)
        speed, turn = bicycle.rollout.paths[:, 0, recipe.n :].T
        hardest = float(np.quantile(np.abs(speed * turn), 0.98))
        values: dict[Key, float] = {("tyres", "wheelbase"): wheelbase}
        values[term(TURN, f"u{k}", sign)] = gain * wheelbase
        values[term(TURN, "1")] = recipe.values.get(term(TURN, "w0"), 0.0) * wheelbase
        for axle, margin in zip(AXLES, (1.0, 1.2), strict=True):  # so that it starts out stable
            values["tyres", f"{axle} stiffness"] = margin * hardest / SMALL_SLIP
            values["tyres", f"{axle} grip"] = margin * 2 * hardest
        kinematic = [x for x in recipe.values if x[0] == "vehicle term" and x[1] in (TURN, SIDE)]
        recipe = recipe.without([*kinematic, ("settling", TURN)])
        recipe = recipe.with_component(replace(vehicle, tyres=True), values)
        beliefs = {
            ("tyres", k): Belief(x.usual, x.deviation) for k, x in CONSTANTS.items() if x.deviation
        }
        for key in (key for key in values if key[0] == "tyres"):
            beliefs[key] = Belief(values[key], DEVIATIONS[key[1].split()[-1]], relative=True)
        recipe = replace(recipe, beliefs=beliefs)
        # A drift is unstable, so only short forecasts are safe from a rough start.
        fit, windows = bicycle.moved(recipe), bicycle.windows
        for steps in (self.first_steps, windows.steps // 2, windows.steps):
            fit = self.solver.converged(
                fit.on(windows.shortened(steps)), 6, pruning=False, enough=10
            )
        return fit


def _slips(fit: Shooting) -> bool:
    speed, _, side, _ = side_velocities(fit.recipe, fit.states.q, fit.states.qdot)
    angles = np.abs(side) / np.maximum(np.abs(speed), np.abs(speed).mean())
    return bool(np.quantile(angles, 0.9) > SLIP_ANGLE)
