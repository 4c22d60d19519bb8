"""Coefficients fitted to single states and their rates, with errors in all the variables.

Each column's noise has an absolute and a relative part, which the residuals decide.
"""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np

from nonholo.data.samples import evenly
from nonholo.estimation.columns import Columns, jacobian
from nonholo.estimation.fit import Fit, Reduced, States
from nonholo.estimation.residuals import Slip, matvec, saddle_matrix, summed
from nonholo.estimation.smoothing import RESOLUTION
from nonholo.models.terms import Equations, Term

NOISE_STATES = 3000  # which choose the noise model
LEAST_ABSOLUTE = 0.03  # of the relative noise: a value near zero is not exact
NOISE_LIKE = 0.05  # single states cannot tell a smaller slip from noise


class StateFit(Fit):
    """`rates` are q̈, or p beside ṗ. The noise model starts as that of `like`."""

    def __init__(
        self,
        q: np.ndarray,
        qdot: np.ndarray,
        u: np.ndarray,
        rates: np.ndarray,
        equations: Equations,
        like: Fit | None = None,
    ) -> None:
        self.measured, self.latent = np.c_[q, qdot, u, rates], np.c_[q, qdot, u]
        self.has_momenta = rates.shape[1] > equations.n
        size = np.sqrt((self.measured**2).mean(0))
        self.size = np.where(size > 0, size, 1.0)
        # A rate that is always zero takes its scale from the others, through a frequency.
        n, own = equations.n, self.size[-equations.n :]
        base = self.size[-2 * n : -n] if self.has_momenta else self.size[n : 2 * n]
        self.frequency = float(np.median(own / base))
        self.scale = self.size[-n:] = np.maximum(size[-n:], 0.03 * self.frequency * base)
        self.speed, self.usual_momenta = self.size[n : 2 * n], base
        self.variances: np.ndarray = np.full(
            (2, len(size)), 1e-4
        )  # absolute, in units of `size`, and relative
        if isinstance(like, StateFit):
            self.variances = like.variances
        self._linearise(equations)

    @property
    def states(self) -> States:
        q, qdot, u = self._split(self.latent)
        return States(q, qdot, self.measured[:, -q.shape[1] :], u)

    def thinned_momenta(self, most: int) -> np.ndarray:
        """At the states that `states.thinned` keeps."""
        n = self.equations.n
        return evenly(self.measured[:, -2 * n : -n], most)

    @property
    def chi_square(self) -> float:
        return float((self.residuals**2).sum())

    @property
    def deviance(self) -> float:
        return self.chi_square - 2 * float(np.log(np.diagonal(self.whitening, 0, 1, 2)).sum())

    @property
    def slips(self) -> np.ndarray:
        slips = np.sqrt((self.misses[:, : self.equations.m] ** 2).mean(0))
        return np.asarray(slips * (slips > NOISE_LIKE))

    @property
    def unexplained(self) -> float:
        """Single states cannot tell it from noise, so it includes that."""
        if not self.equations.has_dynamics:
            return 0.0
        m, n = self.equations.m, self.equations.n
        share = float(np.sqrt(np.mean((self.misses[:, m:][:, -n:] / self.size[-n:]) ** 2)))
        return share if share > 30 * RESOLUTION else 0.0

    def moved(self, equations: Equations, change: np.ndarray | None = None) -> Self:
        other = copy(self)
        if change is not None:
            other.latent = self.latent + change
        other._linearise(equations)
        return other

    def settled(self) -> Self:
        return self.moved(self.equations, self._toward(self.residuals))

    def with_likely_noise(self) -> Self:
        """MacKay's fixed point: each variance grows by what it meets over what it expects."""
        other, rows = copy(self), slice(None, None, -(-len(self.measured) // NOISE_STATES))
        slopes, misses, shapes = self.slopes[rows], self.misses[rows], self._shapes[:, rows]
        for _ in range(8):
            whitening = _whitening(slopes, (shapes * other.variances[:, None]).sum(0))
            whitened = whitening @ slopes
            met = matvec(whitened.mT, matvec(whitening, misses)) ** 2
            expected = (shapes * (whitened**2).sum(1)).sum(1)
            ratio = np.where(expected > 0, (shapes * met).sum(1) / expected.clip(1e-300), 1.0)
            absolute, relative = other.variances * ratio
            least = np.maximum(RESOLUTION**2, LEAST_ABSOLUTE**2 * relative)
            other.variances = np.array([np.maximum(absolute, least), relative.clip(RESOLUTION**3)])
        other._whiten()
        return other

    def columns(self, terms: Sequence[Term]) -> np.ndarray:
        """(states, rows, terms): each term's share in the slips, and then in the rates."""
        columns = self.slip.columns(terms)
        if not self.equations.has_dynamics:
            return columns
        q, qdot, u = self._split(self.latent)
        parts = self._parts(Columns(terms, self.equations.m, q), qdot, u, self.solved)
        return np.concatenate([columns, self.response @ parts], 1)

    def reduced(self, terms: Sequence[Term]) -> Reduced:
        columns = self.whitening @ self.columns(terms)
        flat = columns.reshape(-1, len(terms))

        def follow(change: np.ndarray) -> np.ndarray:
            return self._toward(self.residuals + columns @ change)

        gradient = flat.T @ self.residuals.ravel()
        return Reduced(flat.T @ flat, gradient, follow, lambda: matvec(columns.mT, self.residuals))

    @cached_property
    def _shapes(self) -> np.ndarray:
        return np.stack(np.broadcast_arrays(self.size**2, self.measured**2))

    def _split(self, latent: np.ndarray) -> list[np.ndarray]:
        return np.split(latent, [self.equations.n, 2 * self.equations.n], 1)

    def _toward(self, residuals: np.ndarray) -> np.ndarray:
        """The step to the likeliest states that leave no residual."""
        pull = matvec(self.slopes.mT, matvec(self.whitening.mT, residuals))
        return np.asarray(
            (self.measured - self._variance * pull)[:, : self.latent.shape[1]] - self.latent
        )

    def _parts(
        self, at: Columns, qdot: np.ndarray, u: np.ndarray, solved: np.ndarray
    ) -> np.ndarray:
        """The equations that `solved` = (q̈, −λ) makes zero, and then p and ṗ."""
        qddot, reaction = solved[:, : at.n], at.reaction(qdot, solved[:, at.n :])
        rate = at.momentum_rate(qdot, qddot)
        parts = [rate - at.force(qdot, u) + reaction, at.constraint_rate(qdot, qddot)]
        return np.concatenate(parts + ([at.momentum(qdot), rate] if self.has_momenta else []), 1)

    def _linearise(self, equations: Equations) -> None:
        self.equations, n, m = equations, equations.n, equations.m
        (q, qdot, u), (count, width) = self._split(self.latent), self.latent.shape
        self.slip = Slip(equations, q, qdot, self.speed)
        values, slopes = self.slip.values, np.zeros((count, m, self.measured.shape[1]))
        slopes[..., : 2 * n] = self.slip.slopes().reshape(count, m, 2 * n)
        if equations.has_dynamics:
            at = summed(equations, q)
            inverse = -np.linalg.inv(saddle_matrix(at, qdot))
            self.solved = matvec(
                inverse, self._parts(at, qdot, u, np.zeros((count, n + m)))[:, : n + m]
            )
            rates, self.response = self.solved[:, :n], inverse[:, :n]
            if self.has_momenta:
                rates = self._parts(at, qdot, u, self.solved)[:, n + m :]
                through = np.concatenate([0 * self.response, at.mass @ self.response], 1)
                self.response = np.concatenate([through, np.tile(np.eye(2 * n), (count, 1, 1))], 2)

            def parts(latent: np.ndarray, solved: np.ndarray) -> np.ndarray:
                q, qdot, u = self._split(latent)
                return self._parts(summed(equations, q), qdot, u, solved)

            by_states = self.response @ jacobian(parts, self.latent, self.solved)
            by_rates = np.tile(-np.eye(rates.shape[1]), (count, 1, 1))
            slopes = np.concatenate([slopes, np.concatenate([by_states, by_rates], 2)], 1)
            values = np.c_[values, rates - self.measured[:, width:]]
        self.slopes = slopes
        self.misses = values + matvec(slopes[..., :width], self.measured[:, :width] - self.latent)
        self._whiten()

    def _whiten(self) -> None:
        self._variance = (self._shapes * self.variances[:, None]).sum(0)
        self.noise = np.sqrt(self._variance[:, : self.equations.n].mean(0))
        self.whitening = _whitening(self.slopes, self._variance)
        self.residuals = matvec(self.whitening, self.misses)


def _whitening(slopes: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The inverse of each covariance's Cholesky factor, a row at a time: far quicker than inv."""
    root = np.linalg.cholesky(slopes * variance[:, None] @ slopes.mT)
    inverse = np.tile(np.eye(root.shape[1]), (len(root), 1, 1))
    for row in range(root.shape[1]):
        inverse[:, row] -= (root[:, row, None, :row] @ inverse[:, :row])[:, 0]
        inverse[:, row] /= root[:, row, row, None]
    return inverse
