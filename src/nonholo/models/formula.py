"""A recipe's equations as dynamics: in velocities, or in momenta."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import casadi as ca
import numpy as np

from nonholo.arrays import Array, like, matvec, namespace, to_numpy
from nonholo.components.recipe import Recipe
from nonholo.components.statement import Statement
from nonholo.equations import outputs
from nonholo.equations.equations import Equations
from nonholo.equations.evaluator import Evaluator
from nonholo.equations.field import Field
from nonholo.equations.friction import sliding, sticking
from nonholo.equations.motion import motion_of
from nonholo.equations.symbols import SX
from nonholo.mechanics.dynamics import Form, VectorField
from nonholo.mechanics.singular import least_acceleration, report_singular
from nonholo.models.fitted import FittedModel
from nonholo.models.layout import Layout
from nonholo.models.scales import Scales
from nonholo.settings import ModelSettings

SETTLING = 3e-3  # of the motion's time scale
BEYOND = 0.1  # of the range of a generalised speed or an actuator, which still counts as inside it


class FormulaModel(FittedModel):
    """The equations of `layout.recipe`, and nothing else. `scales` are in `layout.form`."""

    form: Form = "qdot"
    recipe: Recipe

    def __init__(self, layout: Layout, settings: ModelSettings, scales: Scales) -> None:
        super().__init__(layout, settings)
        self.recipe, self._scales = layout.built_recipe(), scales
        self.responses, self._evaluators = self.recipe.responses, dict[Any, Any]()
        self.has_forces = self.recipe.equations.speeds is None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.layout, self.settings, self.scales)

    @property
    def scales(self) -> Scales:
        return self._scales

    @cached_property
    def equations(self) -> Equations:
        equations = sticking(self.recipe.equations, self.settling, self.irregular_speed)
        return equations.with_numbers(self.recipe.theta)

    @property
    def settling(self) -> float:
        """The seconds in which dry friction stops what has nearly come to rest."""
        return float(f"{SETTLING / self.scales.frequency:.1g}")

    @cached_property
    def sliding(self) -> "FormulaModel":
        """The same, where dry friction is a constant force."""
        other = FormulaModel(self.layout, self.settings, self.scales)
        recipe = self.recipe.without_creep()
        other.equations = sliding(recipe.equations).with_numbers(recipe.theta)
        return other

    @property
    def friction_note(self) -> str:
        """For an export: how its dry friction differs from the plain sign."""
        if not self.recipe.equations.dry[0].numel():
            return ""
        return (
            "Dry friction is the sign of its speed, until that speed would reach zero within\n"
            f"{self.settling:g} s. From there it decays to rest with that time constant, and stays "
            "at rest\nwhile friction can hold it. Keep explicit steps shorter than that."
        )

    def for_linearising(self) -> "FormulaModel":
        return self.sliding

    @property
    def irregular_speed(self) -> np.ndarray | None:
        """The usual speed, where the mass is positive only on the admissible velocities."""
        return None if self.layout.regular_mass else self.scales.velocity

    @cached_property
    def field(self) -> Field:
        equations = self.equations
        motion = motion_of(equations, self.irregular_speed)
        return Field(equations.q, equations.qdot, equations.u, motion)

    def compiled(self) -> Field:
        return self.field

    def in_form(self, form: Form) -> FittedModel:
        has_momenta = not (self.equations.speeds or self.equations.n_states)
        return InMomenta(self) if form == "p" and has_momenta else self

    def output(
        self,
        quantity: Callable[..., SX],
        q: Array,
        qdot: Array,
        qddot: Array = None,
        u: Array = None,
    ) -> Array:
        """One of the `outputs`, as a matrix. What is left out is zero."""
        if quantity not in self._evaluators:
            equations = self.equations
            result = quantity(equations, self.irregular_speed)
            inputs = [equations.q, equations.qdot, equations.qddot, equations.u]
            self._evaluators[quantity] = Evaluator.of(inputs, ca.vec(result.T)), result.shape
        evaluator, shape = self._evaluators[quantity]
        qddot = np.zeros(q.shape[-1]) if qddot is None else qddot
        values = evaluator(q, qdot, qddot, self._inputs(u))
        return values.reshape(*values.shape[:-1], *shape)

    def _inputs(self, u: Array | None) -> Array:
        return np.zeros(len(self.inputs)) if u is None else u

    def constraint_residual(self, q: Array, qdot: Array, /) -> Array:
        return self.output(outputs.constraints, q, qdot)[..., 0]

    def constraints_at(self, q: Array, qdot: Array, /) -> tuple[Array, Array]:
        matrix = self.output(outputs.constraint_matrix, q, qdot)
        return matrix[..., :-1], matrix[..., -1]

    def readings(self, q: Array, qdot: Array, u: Array) -> Array:
        if not self.equations.sensed:
            return q[..., :0]
        return self.output(outputs.readings, q, qdot, self._regular_field(q, qdot, u)[1], u)[..., 0]

    def lacking_force(self, q: Array, qdot: Array, qddot: Array, /) -> Array:
        return self.output(outputs.imbalance, q, qdot, qddot)[..., 0]

    def mass_matrix(self, q: Array) -> Array:
        return self.output(outputs.mass_matrix, q, 0 * q)

    def energy(self, q: Array, qdot: Array, /) -> Array:
        return self.output(outputs.energy, q, qdot)[..., 0, 0]

    def velocity(self, q: Array, qdot: Array, /) -> Array:
        """With generalised speeds, q̇ counts only through those, and any slip follows from them."""
        if self.equations.speeds is None:
            return qdot
        return self.output(outputs.velocity, q, qdot)[..., 0]

    def momentum(self, q: Array, qdot: Array, /) -> Array:
        return self.output(outputs.momentum, q, qdot)[..., 0]

    def motion_of(self, q: Array, qdot: Array, /) -> Array:
        return qdot

    def multipliers(self, q: Array, qdot: Array, /, u: Array | None = None) -> Array:
        return self.output(outputs.multipliers, q, qdot, self.vector_field(q, qdot, u)[1], u)[
            ..., 0
        ]

    def constraint_force(self, q: Array, qdot: Array, /, u: Array | None = None) -> Array:
        return matvec(self.constraints_at(q, qdot)[0].mT, self.multipliers(q, qdot, u))

    def vector_field(self, q: Array, qdot: Array, /, u: Array | None = None) -> tuple[Array, Array]:
        (velocity, qddot), n = self._regular_field(q, qdot, u), q.shape[-1]
        xp = namespace(qddot)
        if to_numpy(~xp.isfinite(qddot)).any():
            system = self.output(outputs.linear_system, q, qdot, u=u)
            mass, A, right = system[..., :n, :n], system[..., n:, :n], system[..., n]
            if report_singular(mass, A):
                least = least_acceleration(mass, A, right[..., :n], right[..., n:])
                qddot = xp.where(xp.isfinite(qddot).all(-1)[..., None], qddot, least)
        return velocity, qddot

    def _regular_field(self, q: Array, qdot: Array, u: Array | None) -> tuple[Array, Array]:
        rates, n = self.field.plain(q, qdot, self._inputs(u)), q.shape[-1]
        return rates[..., :n], rates[..., n:]

    def field_near(self, q: Array, motion: Array) -> VectorField:
        return self._regular_field

    def rate_of_other_form(self, q: Array, motion: Array, qdot: Array, rate: Array, /) -> Array:
        return self.output(outputs.momentum_rate, q, motion, rate)[..., 0]

    def project(self, q: Array, qdot: Array, /) -> Array:
        if self.equations.speeds:
            return self.output(outputs.rolling_velocity, q, qdot)[..., 0]
        return self.start_from(q, qdot)

    def start_from(self, q: Array, qdot: Array, /) -> Array:
        return self.field.project(q, like(qdot, q)) if self.n_constraints else qdot

    @property
    def has_friction(self) -> bool | None:
        terms, statement = self.recipe.terms, self.recipe.component(Statement)
        learned = any((x.role, x.origin) == ("force", "network") for x in terms)
        unknown = learned or (statement and statement.physics.forces)
        if unknown or self.recipe.machine or self.equations.speeds or not self.settings.friction:
            return None
        return any(term.is_friction for term in terms)

    def inputs_used(self) -> dict[str, np.ndarray]:
        equations = self.equations
        parts = {
            "rows": equations.constraints,
            "energy": ca.vertcat(equations.lagrangian, equations.forces),
        }
        if equations.speeds:
            parts = {"rows": equations.enforced}
        return {
            key: np.array(ca.which_depends(part, equations.q, 1, False))
            for key, part in parts.items()
            if part.numel()
        }

    def state_scale(self) -> np.ndarray:
        if self.layout.form == "qdot":
            return self.scales.spread
        return np.r_[self.scales.spread[: len(self.coordinates)], self.scales.velocity]

    def outside_data(self, q: np.ndarray, qdot: np.ndarray) -> np.ndarray:
        """A vehicle is the same everywhere on the floor, and at every heading."""
        if self.layout.speed_range is None:
            return super().outside_data(q, self.motion_as(self.layout.form, q, qdot))
        return _is_beyond(self.output(outputs.speeds, q, qdot)[..., 0], self.layout.speed_range)

    def outside_inputs(self, u: np.ndarray) -> np.ndarray:
        if self.layout.input_range is None:
            return super().outside_inputs(u)
        return _is_beyond(u, self.layout.input_range)

    @property
    def longest_step(self) -> float:
        return self.recipe.longest_step


def _is_beyond(values: np.ndarray, limits: list[list[float]]) -> np.ndarray:
    low, high = np.array(limits)[:, : values.shape[-1]]  # a baseline may have fewer
    return np.asarray((np.abs(values - (low + high) / 2) > (0.5 + BEYOND) * (high - low)).any(-1))


class InMomenta(FittedModel):
    """The same equations, with p = ∂L/∂q̇ as the motion."""

    form: Form = "p"

    def __init__(self, formula: FormulaModel) -> None:
        super().__init__(formula.layout, formula.settings)
        self.formula, self.recipe, self.responses = formula, formula.recipe, formula.responses

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.formula,)

    @property
    def scales(self) -> Scales:
        return self.formula.scales

    @property
    def has_friction(self) -> bool | None:
        return self.formula.has_friction

    def in_form(self, form: Form) -> FittedModel:
        return self.formula if form == "qdot" else self

    def inputs_used(self) -> dict[str, np.ndarray]:
        return self.formula.inputs_used()

    def constraint_residual(self, q: Array, qdot: Array, /) -> Array:
        return self.formula.constraint_residual(q, qdot)

    def constraints_at(self, q: Array, qdot: Array, /) -> tuple[Array, Array]:
        return self.formula.constraints_at(q, qdot)

    def mass_matrix(self, q: Array) -> Array:
        return self.formula.mass_matrix(q)

    def velocity(self, q: Array, p: Array, /) -> Array:
        return self.formula.output(outputs.velocity_of_momentum, q, p)[..., 0]

    def momentum(self, q: Array, p: Array, /) -> Array:
        return p

    def motion_of(self, q: Array, qdot: Array, /) -> Array:
        return self.formula.momentum(q, qdot)

    def energy(self, q: Array, p: Array, /) -> Array:
        return self.formula.energy(q, self.velocity(q, p))

    def multipliers(self, q: Array, p: Array, /, u: Array | None = None) -> Array:
        return self.formula.multipliers(q, self.velocity(q, p), u)

    def constraint_force(self, q: Array, p: Array, /, u: Array | None = None) -> Array:
        return self.formula.constraint_force(q, self.velocity(q, p), u)

    def vector_field(self, q: Array, p: Array, /, u: Array | None = None) -> tuple[Array, Array]:
        qdot, qddot = self.formula.vector_field(q, self.velocity(q, p), u)
        return qdot, self.formula.rate_of_other_form(q, qdot, qdot, qddot)

    def rate_of_other_form(self, q: Array, p: Array, qdot: Array, rate: Array, /) -> Array:
        return self.formula.output(outputs.acceleration_of_momentum_rate, q, qdot, rate)[..., 0]

    def project(self, q: Array, p: Array, /) -> Array:
        return self.motion_of(q, self.formula.project(q, self.velocity(q, p)))
