"""Parameters fitted to the torques, where an input drives every coordinate.

Encoders show a motion far better than any model gives its torques. So the smoothed path is taken as
it is, and each coordinate's forces must balance. That is linear in a robot's parameters.
"""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from nonholo.components.recipe import Recipe
from nonholo.components.statement import Statement
from nonholo.components.terms import Term
from nonholo.equations.expressions import Key
from nonholo.estimation.collocation import LEAST_SPEED, Collocation
from nonholo.estimation.elimination import STRETCHES
from nonholo.estimation.estimate import PathNoise
from nonholo.estimation.linear_algebra import column_rms
from nonholo.estimation.objective import Objective, Reduced
from nonholo.estimation.quantities import At, States, imbalance
from nonholo.estimation.smoothing import RESOLUTION
from nonholo.watch import has_time

FILTER = 1.0  # knots: the deviation of the filter that all forces pass alike
FAR = 4.0  # standard deviations, beyond which a miss counts ever less


class ForceBalance(Objective):
    """Along the path of `free`, which has no equations. The recipe is a machine with a statement.

    Each miss counts as a share of its coordinate's driving force, or an unknown gain could shrink
    them all. `deviations` are their usual sizes, and `memories` how many knots each lasts.
    """

    def __init__(self, free: Collocation, recipe: Recipe) -> None:
        self.free, self._states, measured = free, free.states, free.measured
        self.speed = free.speed
        self.scale = free.scale
        self.frequency = free.frequency
        self.noise = free.noise
        errors = free.noise * np.sqrt(measured.step / measured.spacing**3)
        self._blur = np.r_[measured.spacing / 2, 2 * errors + LEAST_SPEED * free.speed]
        self._edges = np.flatnonzero(np.diff(free.episode)) + 1
        machine = recipe.machine
        assert machine is not None
        keys = [*dict.fromkeys([*filter(machine.owns, recipe.values), *recipe.offered(1)])]
        at = self._at(Recipe(recipe.names, (machine,), dict.fromkeys(keys, 0.0)))
        self._of_known_links = self._filtered(at.value(imbalance))
        self._columns = dict(
            zip(
                keys,
                self._filtered(at.by_parameters(imbalance, keys)).transpose(2, 0, 1).copy(),
                strict=True,
            )
        )
        self.deviations, self.memories = np.ones((2, recipe.n))
        self._follow(recipe)

    @property
    def states(self) -> States:
        return self._states

    @property
    def episode(self) -> np.ndarray:
        return self.free.episode

    @property
    def chi_square(self) -> float:
        robust = 2 * FAR**2 * (np.sqrt(1 + (self.misses / self.deviations / FAR) ** 2) - 1)
        return float((robust / self.memories).sum())

    @property
    def deviance(self) -> float:
        return self.chi_square + 2 * len(self.misses) * float(
            (np.log(self.deviations) / self.memories).sum()
        )

    @property
    def unexplained(self) -> float:
        """Of the forces."""
        return float(
            np.linalg.norm(self.misses * self._driving)
            / np.linalg.norm(self._driving)
            / len(self.misses) ** 0.5
        )

    @property
    def lasting_error(self) -> float:
        """Of the worst joint, which the larger torques of the others would hide."""
        width = 0.5 / (self.frequency * self.free.measured.spacing)
        lasting = column_rms(gaussian_filter1d(self.misses, width, 0))
        return max(self.unexplained, float(lasting.max()))

    @property
    def correlated(self) -> bool:
        return True

    @cached_property
    def followed(self) -> Collocation:
        """The path under these equations."""
        fit = self.free.moved(self.recipe)
        for _ in range(3):
            fit = fit.with_likely_noise().settled()
            if not has_time():
                break
        return fit

    @property
    def sample_noise(self) -> np.ndarray:
        return self.followed.sample_noise

    def path_noise(self) -> PathNoise:
        return self.followed.path_noise()

    def moved(self, recipe: Recipe, change: np.ndarray | None = None) -> Self:
        other = copy(self)
        vars(other).pop("followed", None)
        other._follow(recipe)
        return other

    def with_likely_noise(self) -> Self:
        other = copy(self)
        other.deviations = column_rms(self.misses).clip(RESOLUTION)
        for _ in range(3):
            other.deviations = column_rms(other._weights * self.misses).clip(RESOLUTION)
        return other

    def with_likely_memories(self) -> Self:
        """From the autocorrelation of the misses, summed up to its first zero."""
        misses = self._weights * self.misses
        spectrum = np.abs(np.fft.rfft(misses, 2 * len(misses), 0)) ** 2
        lagged = np.fft.irfft(spectrum, axis=0)[: len(misses) // STRETCHES]
        other = copy(self)
        other.memories = (
            2 * (lagged * np.cumprod(lagged > 0, 0)).sum(0) / lagged[0].clip(1e-300) - 1
        ).clip(1)
        return other

    def reduced(self, keys: Sequence[Key]) -> Reduced:
        stated = [key for key in keys if key in self._stated.values]
        columns = self._linear_columns([key for key in keys if key not in stated])
        if stated:
            slopes = self._filtered(self._at(self._stated).by_parameters(imbalance, stated))
            driven = slopes - self._filtered(
                self._at(self._stated, 0.0).by_parameters(imbalance, stated)
            )
            growth = (
                np.einsum("sn,snk->nk", self._driven, driven) / len(driven) / self._driving[:, None]
            )
            columns |= zip(
                stated, (slopes - self.misses[..., None] * growth).transpose(2, 0, 1), strict=True
            )
        weights = self._weights / self.deviations / np.sqrt(self.memories)
        flat = (np.array([columns[key] for key in keys]) * (weights / self._driving)).reshape(
            len(keys), -1
        )
        residuals = (weights * self.misses).ravel()

        def scores() -> np.ndarray:
            edges = np.arange(STRETCHES) * len(residuals) // STRETCHES
            return np.asarray(np.add.reduceat(flat * residuals, edges, 1).T)

        return Reduced(flat @ flat.T, flat @ residuals, lambda change: np.zeros(0), scores)

    @property
    def _weights(self) -> np.ndarray:
        return np.asarray((1 + (self.misses / self.deviations / FAR) ** 2) ** -0.25)

    def _at(self, recipe: Recipe, inputs: float = 1.0) -> At:
        return At(recipe, self.states._replace(u=inputs * self.states.u), blur=self._blur)

    def _filtered(self, values: np.ndarray) -> np.ndarray:
        return np.concatenate(
            [gaussian_filter1d(x, FILTER, 0) for x in np.split(values, self._edges)]
        )

    def _linear_columns(self, keys: Sequence[Key]) -> dict[Key, np.ndarray]:
        if terms := [key for key in keys if isinstance(key, Term) and key not in self._columns]:
            slopes = self._filtered(self._at(self._stated).by_parameters(imbalance, terms))
            self._columns |= zip(terms, slopes.transpose(2, 0, 1).copy(), strict=True)
        return {key: self._columns[key] for key in keys}

    def _follow(self, recipe: Recipe) -> None:
        statement = recipe.component(Statement)
        assert statement is not None
        stated = {key: recipe.values[key] for key in statement.keys}
        self.recipe, self._stated = recipe, Recipe(recipe.names, (statement,), stated)
        forces, idle = (
            self._filtered(self._at(self._stated, x).value(imbalance)) for x in (1.0, 0.0)
        )
        self._driven = forces - idle
        self._driving = column_rms(self._driven).clip(1e-150)
        columns = self._linear_columns([key for key in recipe.values if key not in stated])
        forces += self._of_known_links + sum(recipe.values[key] * x for key, x in columns.items())
        self.misses = forces / self._driving
        self.status = "ok" if np.isfinite(self.misses).all() else "singular"
