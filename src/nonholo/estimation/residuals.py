"""How far states are from obeying equations, in ways that no rescaling of these can change."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from nonholo.estimation.columns import Columns, jacobian
from nonholo.estimation.fit import States
from nonholo.models.terms import Equations, Term


def summed(equations: Equations, q: np.ndarray) -> Columns:
    return Columns(equations.terms, equations.m, q, equations.coefficients)


def matvec(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    return np.asarray((matrix @ vector[..., None])[..., 0])


def saddle_matrix(at: Columns, qdot: np.ndarray) -> np.ndarray:
    """[[M, Aᵀ], [A, 0]]"""
    A = at.normals(qdot)
    return np.block([[at.mass, A.mT], [A, np.zeros((len(A), at.m, at.m))]])


def admissible_velocities(
    equations: Equations, q: np.ndarray, qdot: np.ndarray, speed: np.ndarray
) -> np.ndarray:
    """A basis (states, n, n − m) of ker A, orthonormal in units of `speed`."""
    A = summed(equations, q).normals(qdot) * speed
    return np.asarray(speed[:, None] * np.linalg.qr(A.mT, "complete").Q[..., equations.m :])


class Slip:
    """The velocity's distance from each constraint, within those before it, in units of `speed`."""

    def __init__(
        self, equations: Equations, q: np.ndarray, qdot: np.ndarray, speed: np.ndarray
    ) -> None:
        self.equations, self.q = equations, q
        at = summed(equations, q)
        gram = (A := at.normals(qdot)) * speed**2 @ A.mT
        self.whitening = np.linalg.inv(
            np.linalg.cholesky(gram + 1e-12 * gram.mean(0) * np.eye(at.m))
        )
        self.normals = self.whitening @ A
        self.values = matvec(self.whitening, at.constraint(qdot))
        # At the nearest admissible velocity, a multiple of a constraint has no effect.
        self.nearest = qdot - speed**2 * matvec(self.normals.mT, self.values)

    def slopes(self) -> np.ndarray:
        """(states, m, 2, n), by q and q̇."""
        by_q = jacobian(lambda q, v: summed(self.equations, q).constraint(v), self.q, self.nearest)
        return np.stack([self.whitening @ by_q, self.normals], 2)

    def columns(self, terms: Sequence[Term]) -> np.ndarray:
        return self.whitening @ Columns(terms, self.equations.m, self.q).constraint(self.nearest)


class Defect:
    """The admissible acceleration that the equations do not explain, in units of `scale`.

    It is taken at the nearest admissible velocity, or a term could turn slip into force.
    """

    def __init__(
        self,
        equations: Equations,
        states: States,
        speed: np.ndarray,
        scale: np.ndarray,
    ) -> None:
        self.equations, (self.q, qdot, qddot, self.u), self.speed = equations, states, speed
        self.slip = Slip(equations, self.q, qdot, speed)
        self.qdot, u = self.slip.nearest, self.u
        self.at, n = summed(equations, self.q), equations.n
        self.rank = n - equations.m
        inverse = np.linalg.inv(saddle_matrix(self.at, self.qdot))
        solved = matvec(inverse[..., :n], self.at.euler_lagrange(self.qdot, qddot, u))
        self.excess, self.multipliers = solved[:, :n], solved[:, n:]
        self.explained = qddot - self.excess
        self.response = inverse[:, :n] / scale[:, None]
        self.values = self.excess / scale

    @cached_property
    def _held(self) -> tuple[np.ndarray, ...]:
        return self.explained, self.u, self.multipliers, self.excess

    @staticmethod
    def _imbalance(at: Columns, qdot: np.ndarray, *held: np.ndarray) -> np.ndarray:
        qddot, u, multipliers, excess = held
        force = at.euler_lagrange(qdot, qddot, u)
        if not at.m:
            return force
        return np.concatenate([force - at.reaction(qdot, multipliers), -at.across(qdot, excess)], 1)

    @cached_property
    def _by_state(self) -> np.ndarray:
        """By q and by the nearest admissible velocity."""
        n = self.equations.n

        def imbalance(x: np.ndarray, *held: np.ndarray) -> np.ndarray:
            return self._imbalance(summed(self.equations, x[:, :n]), x[:, n:], *held)

        return np.asarray(
            self.response @ jacobian(imbalance, np.c_[self.q, self.qdot], *self._held)
        )

    @cached_property
    def _by_slip(self) -> np.ndarray:
        """More slip moves the nearest admissible velocity back."""
        moves = self.speed[:, None] ** 2 * self.slip.normals.mT
        return np.asarray(-self._by_state[..., self.equations.n :] @ moves)

    def slopes(self) -> np.ndarray:
        """(states, n, 3, n), by q, q̇ and q̈."""
        n, by_state = self.equations.n, self._by_state
        if m := self.equations.m:
            by_state = by_state + self._by_slip @ self.slip.slopes().reshape(-1, m, 2 * n)
        by_qddot = self.response[..., :n] @ self.at.mass
        return np.concatenate([by_state, by_qddot], 2).reshape(-1, n, 3, n)

    def columns(self, terms: Sequence[Term]) -> np.ndarray:
        at = Columns(terms, self.equations.m, self.q)
        columns = np.asarray(self.response @ self._imbalance(at, self.qdot, *self._held))
        if own := [index for index, term in enumerate(terms) if term.role == "constraint"]:
            columns[..., own] += self._by_slip @ self.slip.columns([terms[index] for index in own])
        return columns
