"""What a parameter does to the equations, in no particular unit and whatever the data say."""

from collections.abc import Sequence

import casadi as ca
import numpy as np

from nonholo.components.recipe import Recipe
from nonholo.equations.equations import Equations
from nonholo.equations.expressions import Key
from nonholo.equations.symbols import SX, column, parameter_symbol
from nonholo.estimation.gauge import STATES
from nonholo.estimation.objective import Objective
from nonholo.estimation.quantities import At


def _contents(equations: Equations) -> SX:
    """The momenta, the forces, each constraint's normal and value, and each sensor's reading."""
    of_constraints = ca.vec(ca.horzcat(equations.normals, equations.enforced).T)
    return ca.vertcat(equations.momentum, equations.force, of_constraints, equations.readings)


class Effects:
    """The equations' values along the motion, as one long vector.

    The dynamics, each first-order state, each constraint and each sensor are divided
    by their own size in it.
    """

    def __init__(self, fit: Objective, recipe: Recipe | None = None, states: int = STATES) -> None:
        recipe, n = recipe or fit.recipe, fit.recipe.n
        self.recipe, self.states = recipe, fit.states.thinned(states)
        units = np.r_[fit.frequency * fit.speed, fit.speed, np.tile(np.r_[fit.speed, 1], recipe.m)]
        owners = np.r_[np.zeros(2 * n, int), 1 + np.arange(recipe.m).repeat(n + 1)]
        names = recipe.names
        for place in range(names.n_mechanical, n):
            owners[[place, n + place]] = owners.max() + 1
        units = np.r_[units, np.ones(len(names.sensors))]
        owners = np.r_[owners, owners.max() + 1 + np.arange(len(names.sensors))]
        values = At(recipe, self.states).value(_contents) * units
        sizes = np.sqrt(np.bincount(owners, (values**2).sum(0)))
        self._weights = units / np.where(sizes > 0, sizes, np.inf)[owners]
        count = len(self.states.q)
        self._owners = np.tile(owners, count)
        self.of_dynamics = self._owners == 0
        self.of_momenta = np.tile(np.arange(len(owners)) < n, count)
        self.values = self.values_of(recipe)

    def values_of(self, recipe: Recipe) -> np.ndarray:
        return np.asarray(At(recipe, self.states).value(_contents) * self._weights).ravel()

    def shape_of(self, recipe: Recipe) -> np.ndarray:
        """Its values, in which the dynamics and each constraint have the size one."""
        values = self.values_of(recipe)
        return np.asarray(
            values / np.sqrt(np.bincount(self._owners, values**2)).clip(1e-300)[self._owners]
        )

    def is_linear_in(self, keys: Sequence[Key]) -> bool:
        contents = _contents(self.recipe.equations)
        return bool(ca.is_linear(contents, column(map(parameter_symbol, keys))))

    def slopes(self, keys: Sequence[Key]) -> np.ndarray:
        """(values, keys)"""
        slopes = (
            At(self.recipe, self.states).by_parameters(_contents, keys) * self._weights[:, None]
        )
        return np.nan_to_num(slopes.reshape(len(self.values), len(keys)), posinf=0, neginf=0)

    def bends(self, key: Key, step: float, slope: np.ndarray) -> bool:
        """Whether the equations are far from linear in a parameter, within this step of it."""
        for change in (step, -step):
            moved = self.recipe.with_values({key: self.recipe.values[key] + change})
            with np.errstate(all="ignore"):
                miss = np.linalg.norm(self.values_of(moved) - self.values - change * slope)
            if not miss <= step * np.linalg.norm(slope) / 2 + 1e-12:
                return True
        return False

    def sizes(self, keys: Sequence[Key]) -> np.ndarray:
        """The change of each parameter that would alter the equations by their own size."""
        effects = np.linalg.norm(self.slopes(keys), axis=0)
        return np.asarray(1 / np.where(effects > 0, effects, 1.0))

    def rescaling(self, keys: Sequence[Key], with_masses: bool = True) -> np.ndarray | None:
        """The change of these parameters that doubles the dynamics to first order, if any does.

        Unless `with_masses`, the masses follow only as far as they can.
        """
        if not keys:
            return None
        weights = np.where(self.of_momenta & (not with_masses), 1e-6, 1.0)
        sizes = self.sizes(keys)
        growth = weights * self.values * self.of_dynamics
        slopes = weights[:, None] * self.slopes(keys) * sizes
        change = np.linalg.lstsq(slopes, growth)[0]
        left = np.linalg.norm(growth - slopes @ change)
        return change * sizes if left < 1e-5 * np.linalg.norm(growth) else None
