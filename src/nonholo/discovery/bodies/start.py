"""Which kind of body a pose shows, and its first fit."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from nonholo.components.body import Body
from nonholo.components.recipe import Recipe
from nonholo.components.shapes import SHAPES
from nonholo.components.statement import Statement
from nonholo.discovery.bodies.geometry import geometries
from nonholo.discovery.bodies.kinematics import Kinematics
from nonholo.discovery.bodies.masses import flight_of, masses_of
from nonholo.discovery.constraints import MOST_SLIP
from nonholo.discovery.known_values import with_first_values, with_known_values
from nonholo.errors import InputError
from nonholo.estimation.collocation import Collocation
from nonholo.estimation.hidden_orientation import integrated_orientation, is_orientation_hidden
from nonholo.estimation.quantities import States
from nonholo.estimation.smoothing import Smoothed
from nonholo.estimation.solver import PENALTY, OwnTerms, Solver

MOTIONS = ["free", "pivoted", "rolling"]
STATES = 1500
RIVALS = 3 * PENALTY  # in the rough score: a shape within this of the best gets a whole fit too
FALLING = 0.2  # of gravity: the most that a free body's usual acceleration differs from it


class RoughBody:
    """From the smoothed pose alone. `statement` says which kind it is, or leaves that open."""

    def __init__(self, smoothed: Smoothed, statement: Statement) -> None:
        self.smoothed, self.statement, self.physics = smoothed, statement, statement.physics
        self.base = with_first_values(Recipe(statement.names, (statement,)))
        self.path = first_path_of_body(smoothed, self.base)
        self.points = smoothed.measured.for_dynamics
        self.states = self.states_along(self.path)
        self.motion = Kinematics.of(statement.names, self.states)

    def states_along(self, path: np.ndarray) -> States:
        """What a `path` lacks of the coordinates is taken from the first one."""
        path = np.c_[path, self.path[:, path.shape[1] :]]
        q, qdot, qddot = (self.points.derivative(path, order) for order in range(3))
        return States(q, qdot, qddot, np.zeros((len(q), len(self.base.names.inputs))))

    @cached_property
    def _usual(self) -> Body:
        speed, rate = (usual_size(x) for x in (self.motion.velocity, self.motion.omega))
        rest = self.physics.rest == "formula"
        return Body("free", "", float(f"{speed / rate or 1:.2g}"), float(f"{rate:.2g}"), rest)

    @cached_property
    def geometries(self) -> list[Recipe]:
        """The likeliest first."""
        names, asked, states = self.base.names, self.physics.rigid_body, self.states.thinned(STATES)
        motions = MOTIONS if asked == "auto" else [str(asked)]
        free = Recipe(names, (self._usual,))
        if not names.position:
            return self._without_position(motions, states)
        gravity = float(np.linalg.norm(names.gravity))
        flight = flight_of(Kinematics.of(names, states), gravity)
        stated = not any(key[0] == "gravity_change" for key in flight.values)
        if motions == ["free"] or (
            "free" in motions and stated and np.median(flight.misses) < FALLING
        ):
            return [free]
        found = geometries(names, self._usual, states, motions)
        # A pivot that is tracked itself has only noise for a speed.
        speed = max(
            usual_size(self.motion.velocity),
            30 * self.smoothed.noise[[*names.position]].max() * self._usual.rate,
        )
        if "free" in motions and found[0].slip > MOST_SLIP * speed:
            return [free]
        sizes = {*self.physics.known} & {
            key[1] for keys in SHAPES.values() for key in keys if key[0] == "size"
        }
        found = [x for x in found if all(("size", y) in x.recipe.values for y in sizes)] or found
        return [x.recipe for x in found if x.score < found[0].score + RIVALS]

    def _without_position(self, motions: list[str], states: States) -> list[Recipe]:
        names = self.base.names
        shown = MOTIONS[:1] if is_orientation_hidden(self.base) else MOTIONS[:2]
        if not (motions := [x for x in motions if x in shown]):
            lacking = "orientation" if len(shown) == 1 else "position"
            raise InputError(
                f"A {self.physics.rigid_body} body needs its {lacking}, which the recording does "
                "not have: expected x, y, z, qx, qy, qz and qw. Record those too."
            )
        return [Recipe(names, (replace(self._usual, motion=x),)) for x in motions]

    def _with_masses(self, geometry: Recipe) -> Recipe:
        body = geometry.component(Body)
        assert body is not None
        if sizes := [abs(x) for key, x in geometry.values.items() if key[0] in ("size", "stretch")]:
            body = replace(body, size=float(f"{max(sizes):.2g}") or body.size)
        geometry = geometry.with_component(body)
        masses = masses_of(geometry, self.states.thinned(STATES))
        body, values = replace(body, hangs=masses.hangs), {**geometry.values, **masses.values}
        if body.motion == "pivoted":
            body = replace(body, size=float(f"{max(body.size, values['inertia', 0, 0]):.2g}"))
        keys = [*values, *body.offered(geometry.names, 1)]
        by_name = {label: key for key in keys if (label := body.name_of(key, geometry.names))}
        return with_known_values(self.base.with_component(body, values), by_name)

    def fitted(self) -> Collocation:
        """The best of the likely kinds and shapes."""
        solver, fits = Solver(OwnTerms(self.base.n)), []
        for recipe in map(self._with_masses, self.geometries):
            fit = Collocation(self.smoothed, recipe, self.path)
            fits.append(solver.converged(fit, 4, pruning=False, enough=100))
        return min(
            fits,
            key=lambda x: (
                x.deviance + x.temper * PENALTY * len(x.recipe.values) if x.ok else np.inf
            ),
        )


def first_path_of_body(smoothed: Smoothed, recipe: Recipe) -> np.ndarray:
    """Any first-order states start at zero."""
    if is_orientation_hidden(recipe):
        return integrated_orientation(smoothed, recipe)
    return np.pad(smoothed.path, [(0, 0), (0, recipe.n - smoothed.measured.n)])


def usual_size(vectors: np.ndarray) -> float:
    return float(np.quantile(np.linalg.norm(vectors, axis=1), 0.7))
