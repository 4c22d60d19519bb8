"""What the estimator offers, whether it is given paths or single states."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from nonholo.data.samples import evenly
from nonholo.models.terms import Equations, Term


class States(NamedTuple):
    q: np.ndarray
    qdot: np.ndarray
    qddot: np.ndarray
    u: np.ndarray

    def thinned(self, most: int) -> "States":
        return States(*(evenly(x, most) for x in self))


@dataclass(frozen=True)
class Reduced:
    """With the states eliminated, a change δ of the coefficients adds δᵀ H δ + 2 gᵀ δ to χ².

    `follow(δ)` is the change of the states that goes with it. `scores()` has a row for each
    stretch of the data, with its share of g.
    """

    hessian: np.ndarray
    gradient: np.ndarray
    follow: Callable[[np.ndarray], np.ndarray]
    scores: Callable[[], np.ndarray]


class Fit(ABC):
    """Equations and states, linearised there, under a noise model."""

    equations: Equations
    speed: np.ndarray  # the usual size of each velocity
    scale: np.ndarray  # and of each acceleration, or of each momentum's rate
    frequency: float  # of the motion
    noise: np.ndarray  # of each measured position
    has_momenta = False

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
        """−2 log likelihood, which compares fits with different noise levels."""

    @property
    @abstractmethod
    def slips(self) -> np.ndarray:
        """Of each constraint, beyond the noise, as a share of the usual speed."""

    @property
    @abstractmethod
    def unexplained(self) -> float:
        """The share of the accelerations that neither the equations nor the noise account for."""

    @property
    def correlated(self) -> bool:
        """Whether the residuals follow each other in time, which the noise model does not allow."""
        return False

    def with_priors(self, priors: Mapping[Term, float]) -> Self:
        other = copy(self)
        other.equations = replace(self.equations, priors=priors)
        return other

    @abstractmethod
    def reduced(self, terms: Sequence[Term]) -> Reduced: ...

    @abstractmethod
    def moved(self, equations: Equations, change: np.ndarray | None = None) -> Self:
        """With the same noise model, and the states moved by `change`."""

    @abstractmethod
    def settled(self) -> Self:
        """After a Gauss–Newton step on the states alone."""

    def tightened(self) -> Self:
        """With the equations held more tightly, where little is amiss but something is."""
        return self

    def finer(self) -> Self:
        """With the states described more finely, where that is possible."""
        return self

    @abstractmethod
    def with_likely_noise(self) -> Self:
        """With the noise model that suits the residuals."""
