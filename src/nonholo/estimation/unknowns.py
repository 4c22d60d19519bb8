"""All that a step may change: stated parameters, a network's weights, and terms' coefficients."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse

from nonholo.estimation.columns import Columns
from nonholo.estimation.fit import Fit, Reduced
from nonholo.estimation.gauge import STATES, Gauge
from nonholo.models.functions import slope_of
from nonholo.models.terms import Equations, Term, function_of

RESPONSE_BOUNDS = (0.0, 1.0), (0.001, 1.0)  # of a delay and of a lag, in seconds
ROUNDING = 1e-11  # of the Hessian: a weaker prior would be lost in it


def gross_sizes(fit: Fit, terms: Sequence[Term], m: int) -> np.ndarray:
    """Of each term with a coefficient of one: a power, or a constraint's value. Nothing cancels."""
    q, qdot, _, u = fit.states.thinned(STATES)
    at = Columns(terms, m, q)
    forces = np.hypot(fit.frequency * at.momentum(qdot), at.force(qdot, u)) * fit.speed[:, None]
    return np.asarray(
        np.sqrt((np.concatenate([forces, at.constraint(qdot)], 1) ** 2).sum(1).mean(0))
    )


def owners(terms: Sequence[Term]) -> np.ndarray:
    """Zero for the dynamics, and from one up for the constraints. Each has a scale of its own."""
    return np.array([1 + x.number if x.role == "constraint" else 0 for x in terms], int)


def _response_tangent(equations: Equations) -> tuple[list[Term], np.ndarray]:
    """The terms that a longer delay, and then a longer lag, of each input adds."""
    count, rows = len(equations.responses), dict[Term, np.ndarray]()
    for term, value in equations.values().items() if count else ():
        for column in range(2 * count):
            number, slope = column % count, None
            if (term.role, term.number) == ("input", number):
                slope = term._replace(number=count + column)
            elif term.role == "force" and ("u", number) in (own := term.factors[0]).variables:
                text = f"({slope_of(own.text, f'u{number}')})*u{count + column}"
                slope = term._replace(
                    monomials=(
                        term.monomials[0]._replace(product=function_of(text, *own.constants)),
                    )
                )
            if slope is not None:
                rows.setdefault(slope, np.zeros(2 * count))[column] += value
    return [*rows], np.array([*rows.values()]).reshape(len(rows), 2 * count)


class Unknowns:
    """In order: the changes of parameters, delays and lags, a network's weights, and `searched`.

    The first `kept` are never dropped. A change of the unknowns adds `jacobian` times it to the
    coefficients of `terms`. With `hold_scale`, a scale of L that the statement leaves free stays
    as it is: else a step could drop any term by shrinking them all.
    """

    def __init__(self, fit: Fit, searched: Sequence[Term], hold_scale: bool = True) -> None:
        self.hold_scale = hold_scale
        self.fit, equations = fit, fit.equations
        self.own, values = [*equations.priors, *searched], equations.values()
        self.stated, self.slopes = list[Term](), np.zeros((0, 0))
        if (stated := equations.stated) is not None:
            self.stated, self.slopes = stated.statement.tangent(
                stated.values, equations.has_dynamics
            )
        late, by_response = _response_tangent(equations)
        self.parameters, self.terms = self.slopes.shape[1], self.stated + late + self.own
        self.changes = self.parameters + by_response.shape[1]
        self.kept = self.changes + len(equations.priors)
        self.now = np.r_[np.zeros(self.changes), [values.get(x, 0.0) for x in self.own]]
        parts = *map(sparse.csr_array, (self.slopes, by_response)), sparse.eye_array(len(self.own))
        self.jacobian = sparse.block_diag(parts, "csr")
        responses = np.array(equations.responses).T.ravel()
        self.values = np.r_[stated.values if stated else [], responses]
        limits = np.array(RESPONSE_BOUNDS).T.repeat(len(equations.responses), 1)
        self.bounds = np.c_[stated.statement.bounds if stated else np.zeros((2, 0)), limits]

    @cached_property
    def of_data(self) -> Reduced:
        reduced = self.fit.reduced(self.terms)
        return Reduced(
            self._carried(reduced.hessian),
            self.jacobian.T @ reduced.gradient,
            lambda change: reduced.follow(self.jacobian @ change),
            lambda: reduced.scores() @ self.jacobian,
        )

    @cached_property
    def gauge(self) -> Gauge:
        stated = self.fit.equations.states("lagrangian")
        own = Gauge.of(
            self.fit, self.terms, not stated or (self.hold_scale and self.rescaling() is not None)
        )
        return Gauge(self._carried(own.scales), self._carried(own.changes))

    @cached_property
    def sizes(self) -> np.ndarray:
        """The change of each parameter that would alter the equations by their own size.

        Within a function, it is at most the change that would so alter that function.
        """
        if not (self.parameters and (stated := self.fit.equations.stated)):
            return np.zeros(0)
        values = self.fit.equations.values()
        terms = [*dict.fromkeys([*self.stated, *values])]
        gross, owner = gross_sizes(self.fit, terms, self.fit.equations.m), owners(terms)
        totals = np.bincount(owner, gross * np.abs([values.get(x, 0.0) for x in terms]))
        effect = (gross / totals[owner])[: len(self.stated)] @ np.abs(self.slopes)
        size = dict(zip(terms, gross, strict=True))
        for k, term, slope in stated.statement.shapes(
            stated.values, self.fit.equations.has_dynamics
        ):
            effect[k] = max(effect[k], size[slope] / (size[term] or np.inf))
        return np.asarray(1 / np.where(effect > 0, effect, 1.0))

    @cached_property
    def weak_prior(self) -> np.ndarray:
        """The precision with which parameters that the data leave open stay as they are."""
        strongest = (np.diag(self.of_data.hessian)[: self.parameters] * self.sizes**2).max(
            initial=0
        )
        responses = np.full(self.changes - self.parameters, RESPONSE_BOUNDS[0][1] ** -2.0)
        return np.r_[
            max(1, ROUNDING * strongest) / self.sizes**2, responses, np.zeros(len(self.own))
        ]

    @cached_property
    def precisions(self) -> np.ndarray:
        """Of all the priors, which are centred on zero."""
        own = self.weak_prior.copy()
        own[self.changes : self.kept] = [*self.fit.equations.priors.values()]
        return own

    def quadratic(self, caution: float) -> tuple[np.ndarray, np.ndarray]:
        """The Hessian and the gradient. A parameter that presses against its bound is held."""
        hessian = self.of_data.hessian + caution * self.gauge.changes + self.gauge.scales
        hessian[np.diag_indices_from(hessian)] += self.precisions
        gradient = self.of_data.gradient + self.precisions * self.now
        (at_low, at_high), slope = self.values == self.bounds, gradient[: self.changes]
        held = np.flatnonzero((at_low & (slope > 0)) | (at_high & (slope < 0)))
        hessian[held], hessian[:, held], gradient[held] = 0, 0, 0
        hessian[held, held] = 1
        return hessian, gradient

    def within_bounds(self, change: np.ndarray) -> np.ndarray:
        """Shortened, so that it ends on the first bound that it meets."""
        own, (low, high) = change[: self.changes], self.bounds - self.values
        room = np.abs(np.where(own < 0, low, high))
        meets = (room > 0) & (np.abs(own) > room)
        return np.asarray(change * (room[meets] / np.abs(own[meets]) * (1 + 1e-9)).min(initial=1))

    def after(self, change: np.ndarray) -> Equations:
        own = (self.now + change)[self.changes :].tolist()
        equations = self.fit.equations.with_values(dict(zip(self.own, own, strict=True)))
        values, responses = np.split(
            (self.values + change[: self.changes]).clip(*self.bounds), [self.parameters]
        )
        equations = replace(
            equations, responses=tuple(zip(*responses.reshape(2, -1).tolist(), strict=True))
        )
        if (stated := equations.stated) is None:
            return equations
        return stated.statement.within(equations, values, equations.has_dynamics)

    def rescaling(self, with_masses: bool = True) -> np.ndarray | None:
        """The parameters' change that doubles the stated dynamics to first order, if any does.

        Unless `with_masses`, the masses follow only as far as they can.
        """
        values, rows = self.fit.equations.values(), owners(self.stated) == 0
        gross = gross_sizes(self.fit, self.stated, self.fit.equations.m)
        gross *= [1 if with_masses or not x.is_mass else 1e-6 for x in self.stated]
        growth = gross * [values.get(x, 0.0) for x in self.stated] * rows
        slopes = gross[:, None] * self.slopes * self.sizes
        change = np.linalg.lstsq(slopes, growth)[0]
        left = np.linalg.norm(growth - slopes @ change)
        return change * self.sizes if left < 1e-5 * np.linalg.norm(growth) else None

    def _carried(self, form: np.ndarray) -> np.ndarray:
        if not (self.stated or self.changes):
            return form
        return np.asarray(self.jacobian.T @ form @ self.jacobian)
