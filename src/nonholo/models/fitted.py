"""What the models of every family have in common."""

from abc import abstractmethod

import numpy as np

from nonholo.arrays import Array
from nonholo.components.recipe import Recipe
from nonholo.mechanics.constraints import normalised, violation
from nonholo.mechanics.dynamics import Dynamics, Form
from nonholo.models.layout import Layout
from nonholo.models.scales import Scales
from nonholo.settings import ModelSettings


class FittedModel(Dynamics):
    """Dynamics, with the `scales` of their data. Networks have no `recipe`."""

    recipe: Recipe | None = None

    def __init__(self, layout: Layout, settings: ModelSettings) -> None:
        self.layout, self.settings = layout, settings
        self.coordinates, self.angles = tuple(layout.coordinates), tuple(layout.angles)
        self.n_constraints, self.inputs = layout.n_constraints, tuple(layout.inputs)
        self.nonlinear_constraints = layout.nonlinear and layout.n_constraints > 0

    @property
    @abstractmethod
    def scales(self) -> Scales: ...

    @abstractmethod
    def inputs_used(self) -> dict[str, np.ndarray]:
        """For each part, by its key in the configuration: which of q, or of the state, it reads."""

    @property
    @abstractmethod
    def has_friction(self) -> bool | None:
        """None where it was not looked for."""

    @property
    def friction_note(self) -> str:
        return ""

    @property
    def state_names(self) -> list[str]:
        """A first-order state is the velocity of a coordinate that is no part of the state."""
        names, n, first = super().state_names, len(self.coordinates), self.layout.names.n_mechanical
        return [*names[:first], *names[n : n + first], *self.coordinates[first:], *names[2 * n :]]

    @property
    def spellings(self) -> dict[str, str]:
        """Of the numbered variables in its formulas."""
        return self.recipe.spellings if self.recipe else self.layout.names.spellings()

    def in_form(self, form: Form) -> "FittedModel":
        return self

    def readings(self, q: Array, qdot: Array, u: Array) -> Array:
        """What each sensor would read. Networks have none."""
        return q[..., :0]

    def slips(self, q: np.ndarray, qdot: np.ndarray) -> np.ndarray:
        """(m, samples): the distance from each constraint, in the spread of the velocities."""
        (A, b), unit = self.call(self.constraints_at, q, qdot), self.scales.velocity
        return np.asarray(violation(*normalised(A * unit, b), qdot / unit).T)

    def state_scale(self) -> np.ndarray:
        return self.scales.spread

    def outside_data(self, q: np.ndarray, motion: np.ndarray) -> np.ndarray:
        """A coordinate that no part reads may go anywhere."""
        n = len(self.coordinates)
        used = np.any([each[:n] for each in self.inputs_used().values()], 0)
        outside = self.scales.outside(np.concatenate([q, motion], -1), self.layout.is_angle)
        return np.asarray((outside & np.r_[used, np.ones(n, bool)]).any(-1))
