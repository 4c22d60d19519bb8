"""How far states are from obeying equations, in ways that no rescaling of these can change."""

from collections.abc import Callable, Sequence
from functools import cached_property

import casadi as ca
import numpy as np

from nonholo.components.recipe import Recipe
from nonholo.components.terms import Term
from nonholo.equations.equations import Equations
from nonholo.equations.expressions import Key
from nonholo.equations.symbols import SX
from nonholo.estimation import quantities
from nonholo.estimation.linear_algebra import inverses, matvec, whitening_of
from nonholo.estimation.quantities import At, States, excess_of, multipliers_of


def saddle_matrix(equations: Equations) -> SX:
    """[[M, Aᵀ], [A, 0]]"""
    A = equations.normals
    return ca.blockcat([[equations.mass, A.T], [A, ca.SX(equations.m, equations.m)]])


def _balance(equations: Equations) -> SX:
    """What is zero where q̈ obeys the equations, and the excess over it is admissible."""
    A = equations.normals
    return ca.vertcat(
        equations.imbalance - A.T @ multipliers_of(equations), -A @ excess_of(equations)
    )


def admissible_velocities(recipe: Recipe, states: States, speed: np.ndarray) -> np.ndarray:
    """A basis (states, n, n − m) of ker A, orthonormal in units of `speed`."""
    if not recipe.m:
        return np.tile(np.diag(speed), (len(states.q), 1, 1))
    A = At(recipe, states).matrix(quantities.normals) * speed
    return np.asarray(speed[:, None] * np.linalg.qr(A.mT, "complete").Q[..., recipe.m :])


def may_be_of(role: str, keys: Sequence[Key]) -> list[int]:
    """The places of the keys that may change a "constraint", or else the "mass"."""

    def may(term: Term) -> bool:
        return term.is_mass if role == "mass" else term.role == role

    return [place for place, key in enumerate(keys) if not isinstance(key, Term) or may(key)]


class Slip:
    """The velocity's distance from each constraint, within those before it, in units of `speed`."""

    def __init__(self, recipe: Recipe, states: States, speed: np.ndarray) -> None:
        self.m, (count, n) = recipe.m, states.q.shape
        self.normals, self.values = np.zeros((count, 0, n)), np.zeros((count, 0))
        self.nearest = states
        if self.m:
            at = At(recipe, states)
            gram = (A := at.matrix(quantities.normals)) * speed**2 @ A.mT
            self._whitening = whitening_of(gram + 1e-12 * gram.mean(0) * np.eye(self.m))
            self.normals = self._whitening @ A
            self.values = matvec(self._whitening, at.value(quantities.constraints))
            # At the nearest admissible velocity, a multiple of a constraint has no effect.
            qdot = states.qdot - speed**2 * matvec(self.normals.mT, self.values)
            self.nearest = states._replace(qdot=qdot)
            self._at = At(recipe, self.nearest)

    @cached_property
    def slopes(self) -> np.ndarray:
        """(states, m, 2, n), by q and q̇."""
        if not self.m:
            return np.stack([self.normals] * 2, 2)
        by_q = self._at.by_states(quantities.constraints, "q")
        return np.stack([self._whitening @ by_q, self.normals], 2)

    def columns(self, keys: Sequence[Key]) -> np.ndarray:
        """(states, m, keys)"""
        columns = np.zeros((*self.values.shape, len(keys)))
        if self.m and (places := may_be_of("constraint", keys)):
            shares = self._at.by_parameters(quantities.constraints, [keys[x] for x in places])
            columns[..., places] = self._whitening @ shares
        return columns


class Defect:
    """The admissible acceleration that the equations do not explain, in units of `scale`.

    It is taken at the nearest admissible velocity, or a term could turn slip into force.
    """

    def __init__(
        self,
        recipe: Recipe,
        states: States,
        speed: np.ndarray,
        scale: np.ndarray,
        input_slopes: Callable[[Key], np.ndarray] | None = None,
        blur: np.ndarray | None = None,
    ) -> None:
        self.speed, self.scale, self.n, self.rank = speed, scale, recipe.n, recipe.n - recipe.m
        self.slip = Slip(recipe, states, speed)
        at, n = At(recipe, self.slip.nearest, blur=blur), self.n
        saddle = at.matrix(saddle_matrix)
        inverse = inverses(saddle)
        solution = matvec(inverse[..., :n], at.value(quantities.imbalance))
        excess, multipliers = solution[:, :n], solution[:, n:]
        self.values = excess / scale
        self._response, self._mass = inverse[:, :n] / scale[:, None], saddle[:, :n, :n]
        explained = self.slip.nearest._replace(qddot=states.qddot - excess)
        self._at = At(recipe, explained, multipliers, excess, input_slopes, blur)
        self.clearance = at.value(quantities.clearance)

    def basis(self) -> np.ndarray:
        """(states, n, rank): orthonormal directions in which its values lie."""
        velocities = admissible_velocities(self._at.recipe, self.slip.nearest, self.scale)
        return np.asarray(velocities / self.scale[:, None])

    def by(self, letter: str) -> np.ndarray:
        """(states, n, ·): its Jacobian by the inputs "u", or by the signs "d" of dry friction."""
        return np.asarray(self._response @ self._at.by_states(_balance, letter))

    @cached_property
    def _by_state(self) -> np.ndarray:
        """By q and by the nearest admissible velocity."""
        return np.asarray(self._response @ self._at.by_states(_balance, "qv"))

    @cached_property
    def _by_slip(self) -> np.ndarray:
        """More slip moves the nearest admissible velocity back."""
        moves = self.speed[:, None] ** 2 * self.slip.normals.mT
        return np.asarray(-self._by_state[..., self.n :] @ moves)

    @cached_property
    def slopes(self) -> np.ndarray:
        """(states, n, 3, n), by q, q̇ and q̈."""
        n, by_state = self.n, self._by_state
        if m := self.slip.m:
            by_state = by_state + self._by_slip @ self.slip.slopes.reshape(-1, m, 2 * n)
        by_qddot = self._response[..., :n] @ self._mass
        return np.concatenate([by_state, by_qddot], 2).reshape(-1, n, 3, n)

    def columns(self, keys: Sequence[Key]) -> np.ndarray:
        """(states, n, keys)"""
        columns = np.asarray(self._response @ self._at.by_parameters(_balance, keys))
        if self.slip.m and (places := may_be_of("constraint", keys)):
            columns[..., places] += self._by_slip @ self.slip.columns([keys[x] for x in places])
        return columns
