"""What no motion can show: the scale of each constraint, and often that of L."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from nonholo.estimation.columns import Columns
from nonholo.estimation.fit import Fit
from nonholo.estimation.residuals import admissible_velocities, summed
from nonholo.models.terms import Equations, Term

STATES = 200
STIFF = 1e7  # in χ², against a change of scale by its own size


def has_free_scale(fit: Fit) -> bool:
    """Positions never show the scale of L. Momenta or a known mass do."""
    known = any(term.is_mass for term in fit.equations.fixed)
    return fit.equations.has_dynamics and not (fit.has_momenta or known)


def require_positive_mass(
    equations: Equations, q: np.ndarray, qdot: np.ndarray, speed: np.ndarray
) -> None:
    """On the admissible velocities. Raises LinAlgError.

    `q` may have further rows, which count where the constraints need no velocity.
    """
    q = q[: len(qdot)] if equations.nonlinear else q
    basis = admissible_velocities(equations, q, qdot, speed)
    np.linalg.cholesky(basis.mT @ summed(equations, q).mass @ basis)


def share_of_the_rest(fit: Fit) -> float:
    """The RMS share by which a network, or the terms of an incomplete search, change the mass."""
    equations, (q, qdot, *_) = fit.equations, fit.states.thinned(STATES)
    masses = {x: c for x, c in equations.values().items() if x.is_mass}
    rest = ("network", "") if fit.unexplained else ("network",)
    if not (own := np.array([c * (x.origin in rest) for x, c in masses.items()])).any():
        return 0.0
    shares = Columns([*masses], 0, q).mass_on(admissible_velocities(equations, q, qdot, fit.speed))
    relative = relative_masses(shares, np.array([*masses.values()])) @ own
    return float(np.sqrt(np.mean(np.diagonal(relative, 0, 1, 2) ** 2, 0)).max())


def relative_masses(shares: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """Each term's share (states, r, r, terms) of the mass, in a basis in which the whole is one.

    Raises LinAlgError where the mass is not positive.
    """
    root = np.linalg.inv(np.linalg.cholesky(shares @ coefficients))
    count, r = root.shape[:2]
    both = np.einsum("sab,scd->sacbd", root, root).reshape(count, r * r, r * r)
    return np.asarray(both @ shares.reshape(count, r * r, -1)).reshape(shares.shape)


@dataclass(frozen=True)
class Gauge:
    """Quadratic forms in a change of the coefficients.

    `scales` holds the scales as they are, unless a user's terms set them. `changes` is the mean
    square of the relative change of the mass and the constraints, which the data may leave open in
    further ways.
    """

    scales: np.ndarray
    changes: np.ndarray

    @classmethod
    def of(cls, fit: Fit, terms: Sequence[Term], hold_mass: bool) -> Self:
        equations, (q, qdot, *_) = fit.equations, fit.states.thinned(STATES)
        gauge = cls(*np.zeros((2, len(terms), len(terms))))
        if has_free_scale(fit):
            own = [index for index, term in enumerate(terms) if term.is_mass]
            masses, values = [terms[index] for index in own], equations.values()
            shares = Columns(masses, 0, q).mass_on(
                admissible_velocities(equations, q, qdot, fit.speed)
            )
            relative = relative_masses(shares, np.array([values.get(x, 0.0) for x in masses]))
            growth = np.einsum("saak->k", relative)
            gauge._add(own, relative, growth * hold_mass)
            if equations.states("lagrangian"):  # or a network could cancel a known mass
                growth = growth * [x.origin == "network" for x in masses] / len(q)
                gauge.scales[np.ix_(own, own)] += STIFF * np.outer(growth, growth)
        for number, normal in enumerate(
            (summed(equations, q).normals(qdot) * fit.speed).transpose(1, 0, 2)
        ):
            own = [i for i, x in enumerate(terms) if (x.role, x.number) == ("constraint", number)]
            size = np.linalg.norm(normal, axis=1, keepdims=True).clip(1e-300)
            shares = Columns([terms[i] for i in own], equations.m, q).reaction(
                qdot, 1 / size.repeat(equations.m, 1)
            )
            relative = shares * fit.speed[:, None]
            growth = np.einsum("sa,sak->k", normal / size, relative)
            gauge._add(own, relative, growth * (not equations.states("constraint")))
        return gauge

    def _add(self, own: list[int], relative: np.ndarray, growth: np.ndarray) -> None:
        flat, count = relative.reshape(-1, len(own)), len(relative)
        self.changes[np.ix_(own, own)] = flat.T @ flat / count
        self.scales[np.ix_(own, own)] = STIFF * np.outer(growth, growth) / count**2
