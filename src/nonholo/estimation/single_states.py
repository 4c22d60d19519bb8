"""Parameters fitted to single states and their rates, with errors in all the variables.

Each column's noise has an absolute and a relative part, which the residuals decide.
"""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import Self

import casadi as ca
import numpy as np

from nonholo.components.recipe import Recipe
from nonholo.data.samples import Samples, evenly
from nonholo.equations.equations import Equations
from nonholo.equations.expressions import Key
from nonholo.equations.symbols import SX
from nonholo.estimation.linear_algebra import column_rms, inverses, matvec, whitening_of
from nonholo.estimation.objective import Objective, Reduced
from nonholo.estimation.quantities import At, States, multipliers_of
from nonholo.estimation.residuals import Slip, saddle_matrix
from nonholo.estimation.smoothing import RESOLUTION

NOISE_STATES = 3000  # which choose the noise model
LEAST_ABSOLUTE = 0.03  # of the relative noise: a value near zero is not exact
NOISE_LIKE = 0.05  # single states cannot tell a smaller slip from noise


def _balance(equations: Equations) -> SX:
    """The equations that q̈ and −λ make zero."""
    reaction = equations.normals.T @ multipliers_of(equations)
    return ca.vertcat(equations.imbalance + reaction, equations.rate_of(equations.enforced))


def _balance_and_momenta(equations: Equations) -> SX:
    return ca.vertcat(_balance(equations), equations.momentum, equations.momentum_rate)


class SingleStates(Objective):
    """The measured rates are q̈, or with `momenta` p and ṗ. The noise starts as that of `like`.

    `variances` has each column's absolute part, in units of its size, and then its relative part.
    """

    def __init__(
        self, samples: Samples, momenta: bool, recipe: Recipe, like: Objective | None = None
    ) -> None:
        rates = np.c_[samples.motion, samples.motion_rate] if momenta else samples.motion_rate
        self.latent = np.c_[samples.q, samples.qdot, samples.u]
        self.measured, self.has_momenta = np.c_[self.latent, rates], momenta
        self._quantity = _balance_and_momenta if momenta else _balance
        size, n = column_rms(self.measured), recipe.n
        self.size = np.where(size > 0, size, 1.0)
        self.speed = self.size[n : 2 * n]
        self.usual_momenta = self.size[-2 * n : -n] if momenta else self.speed
        # A rate that is always zero takes its scale from the others, through a frequency.
        self.frequency = float(np.median(self.size[-n:] / self.usual_momenta))
        self.scale = self.size[-n:] = np.maximum(
            size[-n:], 0.03 * self.frequency * self.usual_momenta
        )
        self.variances: np.ndarray = np.full((2, len(size)), 1e-4)
        if isinstance(like, SingleStates):
            self.variances = like.variances
        self._linearise(recipe)

    @property
    def states(self) -> States:
        n = self.recipe.n
        q, qdot, u = np.split(self.latent, [n, 2 * n], 1)
        return States(q, qdot, self.measured[:, -n:], u)

    def thinned_momenta(self, most: int) -> np.ndarray:
        """At the states that `states.thinned` keeps."""
        n = self.recipe.n
        return evenly(self.measured[:, -2 * n : -n], most)

    @property
    def chi_square(self) -> float:
        return float((self.residuals**2).sum())

    @property
    def deviance(self) -> float:
        return self.chi_square - 2 * float(np.log(np.diagonal(self.whitening, 0, 1, 2)).sum())

    @property
    def slips(self) -> np.ndarray:
        slips = column_rms(self.misses[:, : self.recipe.m])
        return np.where(slips > NOISE_LIKE, slips, 0.0)

    @property
    def unexplained(self) -> float:
        """Single states cannot tell it from noise, so it includes that."""
        if not self.recipe.has_dynamics:
            return 0.0
        share = float(np.sqrt(np.mean((self.misses[:, -self.recipe.n :] / self.scale) ** 2)))
        return share if share > 30 * RESOLUTION else 0.0

    def moved(self, recipe: Recipe, change: np.ndarray | None = None) -> Self:
        other = copy(self)
        if change is not None:
            other.latent = self.latent + change
        other._linearise(recipe)
        return other

    def settled(self) -> Self:
        return self.moved(self.recipe, self._toward(self.residuals)) if self.ok else self

    def with_likely_noise(self) -> Self:
        """MacKay's fixed point: each variance grows by what it meets over what it expects."""
        if not self.ok:
            return self
        other, rows = copy(self), slice(None, None, -(-len(self.measured) // NOISE_STATES))
        slopes, misses, shapes = self.slopes[rows], self.misses[rows], self._shapes[:, rows]
        for _ in range(8):
            variance = (shapes * other.variances[:, None]).sum(0)
            whitening = whitening_of(slopes * variance[:, None] @ slopes.mT)
            whitened = whitening @ slopes
            met = matvec(whitened.mT, matvec(whitening, misses)) ** 2
            expected = (shapes * (whitened**2).sum(1)).sum(1)
            ratio = np.where(expected > 0, (shapes * met).sum(1) / expected.clip(1e-300), 1.0)
            absolute, relative = other.variances * ratio
            least = np.maximum(RESOLUTION**2, LEAST_ABSOLUTE**2 * relative)
            other.variances = np.array([np.maximum(absolute, least), relative.clip(RESOLUTION**3)])
        other._whiten()
        return other if other.ok else self

    def columns(self, keys: Sequence[Key]) -> np.ndarray:
        """(states, rows, keys): the Jacobian of the slips, and then of the rates."""
        if not self.recipe.has_dynamics:
            return self.slip.columns(keys)
        of_rates = self._response @ self._at.by_parameters(self._quantity, keys)
        return np.concatenate([self.slip.columns(keys), of_rates], 1)

    def reduced(self, keys: Sequence[Key]) -> Reduced:
        columns = self.whitening @ self.columns(keys)
        flat = columns.reshape(-1, len(keys))

        def follow(change: np.ndarray) -> np.ndarray:
            return self._toward(self.residuals + columns @ change)

        gradient = flat.T @ self.residuals.ravel()
        return Reduced(flat.T @ flat, gradient, follow, lambda: matvec(columns.mT, self.residuals))

    @cached_property
    def _shapes(self) -> np.ndarray:
        """What each of the `variances` is a share of."""
        return np.stack(np.broadcast_arrays(self.size**2, self.measured**2))

    def _toward(self, residuals: np.ndarray) -> np.ndarray:
        """The step to the likeliest states that leave no residual."""
        pull = matvec(self.slopes.mT, matvec(self.whitening.mT, residuals))
        likeliest = self.measured - self._variance * pull
        return np.asarray(likeliest[:, : self.latent.shape[1]] - self.latent)

    def _linearise(self, recipe: Recipe) -> None:
        self.recipe, n, m, (count, width) = recipe, recipe.n, recipe.m, self.latent.shape
        with np.errstate(all="ignore"):
            self.slip = Slip(recipe, self.states, self.speed)
            values, slopes = self.slip.values, np.zeros((count, m, self.measured.shape[1]))
            slopes[..., : 2 * n] = self.slip.slopes.reshape(count, m, 2 * n)
            if recipe.has_dynamics:
                rates = self._predicted_rates()
                by_states = self._response @ self._at.by_states(self._quantity, "qvu")
                by_rates = np.tile(-np.eye(rates.shape[1]), (count, 1, 1))
                slopes = np.concatenate([slopes, np.concatenate([by_states, by_rates], 2)], 1)
                values = np.c_[values, rates - self.measured[:, width:]]
            self.slopes = slopes
            self.misses = values + matvec(
                slopes[..., :width], self.measured[:, :width] - self.latent
            )
            self._whiten()

    def _predicted_rates(self) -> np.ndarray:
        """Also keeps the equations there, and how these rates respond to a change of them."""
        recipe, states, n = self.recipe, self.states, self.recipe.n
        coasting = At(recipe, states._replace(qddot=0 * states.qddot))
        saddle = coasting.matrix(saddle_matrix)
        inverse = -inverses(saddle)
        qddot, multipliers = np.split(matvec(inverse, coasting.value(_balance)), [n], 1)
        self._at = At(recipe, states._replace(qddot=qddot), multipliers)
        self._response = inverse[:, :n]
        if not self.has_momenta:
            return qddot
        through = np.concatenate([0 * self._response, saddle[:, :n, :n] @ self._response], 1)
        self._response = np.concatenate([through, np.tile(np.eye(2 * n), (len(qddot), 1, 1))], 2)
        return self._at.value(self._quantity)[:, -2 * n :]

    def _whiten(self) -> None:
        self._variance = (self._shapes * self.variances[:, None]).sum(0)
        self.noise = np.sqrt(self._variance[:, : self.recipe.n].mean(0))
        self.whitening = whitening_of(self.slopes * self._variance[:, None] @ self.slopes.mT)
        self.residuals = matvec(self.whitening, self.misses)
        self.status = "ok" if np.isfinite(self.residuals).all() else "singular"
