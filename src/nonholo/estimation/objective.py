"""What the solver needs of an objective, whether that sees paths, forecasts or single states."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from nonholo.components.recipe import Recipe
from nonholo.equations.expressions import Key
from nonholo.estimation.estimate import PathNoise
from nonholo.estimation.quantities import States

Status = Literal["ok", "singular", "mass not positive", "no step", "no start"]


@dataclass(frozen=True)
class Reduced:
    """With the states eliminated, a change δ of the parameters adds δᵀ H δ + 2 gᵀ δ to χ².

    `follow(δ)` is the change of the states that goes with it. `scores()` has a row for each
    stretch of the data, with its share of g.
    """

    hessian: np.ndarray
    gradient: np.ndarray
    follow: Callable[[np.ndarray], np.ndarray]
    scores: Callable[[], np.ndarray]


class Objective(ABC):
    """A recipe and states, linearised there, under a noise model. No method changes one in place.

    One whose `status` is not "ok" has failed: it loses every comparison, and stays as it is.
    """

    recipe: Recipe
    speed: np.ndarray  # the usual size of each velocity
    scale: np.ndarray  # and of each acceleration, or of each momentum's rate
    frequency: float  # of the motion
    noise: np.ndarray  # of each position, as the standard deviation that weighs its misses
    status: Status = "ok"
    has_momenta = False
    # If so, a step that fails is shortened, and χ² may rise a little until the states have
    # settled. Otherwise the step is damped, as by Levenberg and Marquardt.
    nearly_linear = True

    @property
    def ok(self) -> bool:
        return self.status == "ok"

    def failed(self, status: Status) -> Self:
        other = copy(self)
        other.status = status
        return other

    @property
    @abstractmethod
    def states(self) -> States: ...

    @property
    def episode(self) -> np.ndarray:
        """That of each of the `states`."""
        return np.arange(len(self.states.q))

    @property
    @abstractmethod
    def chi_square(self) -> float:
        """Once the states have settled."""

    @property
    @abstractmethod
    def deviance(self) -> float:
        """−2 log likelihood, which compares fits to the same data under different noise."""

    @property
    def slips(self) -> np.ndarray:
        """Of each constraint, beyond the noise, as a share of the usual speed."""
        return np.zeros(self.recipe.m)

    @property
    @abstractmethod
    def unexplained(self) -> float:
        """The share of the accelerations that neither the equations nor the noise account for."""

    @property
    def lasting_error(self) -> float:
        """That part of it which lasts as long as the motion takes to change."""
        return self.unexplained

    @property
    def correlated(self) -> bool:
        """Whether the residuals follow each other in time, so that χ² overstates the evidence."""
        return False

    @property
    def temper(self) -> float:
        """The factor on all penalties. It exceeds one where the model is far from exact."""
        return 1.0

    @property
    def sample_noise(self) -> np.ndarray:
        """The standard deviation of one measurement of each position."""
        return self.noise

    def summary(self) -> str:
        state = f"constraint {self.recipe.m}"
        if self.recipe.has_dynamics:
            state = f"{min(self.unexplained, 1):.2%} unexplained"
        return f"{len(self.recipe.values)} terms, {state}"

    def path_noise(self) -> PathNoise | None:
        """The noise model that forecasts need, where there are paths."""
        return None

    def with_priors(self, priors: Mapping[Key, float], occam: float = 0.0) -> Self:
        other = copy(self)
        other.recipe = replace(self.recipe, priors=priors, occam=occam)
        return other

    @abstractmethod
    def reduced(self, keys: Sequence[Key]) -> Reduced: ...

    @abstractmethod
    def moved(self, recipe: Recipe, change: np.ndarray | None = None) -> Self:
        """With the same noise model, and the states moved by `change`."""

    def settled(self) -> Self:
        """After a Gauss–Newton step on the states alone."""
        return self

    def tightened(self) -> Self:
        """With the equations held more tightly, where little is amiss but something is."""
        return self

    def finer(self) -> Self:
        """With the states described more finely, where that is possible."""
        return self

    @abstractmethod
    def with_likely_noise(self) -> Self:
        """With the noise model that suits the residuals."""
