"""A finished search, in the shape in which it is stored."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse.csgraph import connected_components

from nonholo.data.samples import Layout
from nonholo.discovery.constraints import Evidence
from nonholo.discovery.equations import Discovery
from nonholo.discovery.library import Library
from nonholo.estimation.columns import Columns
from nonholo.estimation.estimate import Estimate, PathNoise
from nonholo.estimation.fit import Fit
from nonholo.estimation.gauge import has_free_scale
from nonholo.estimation.path_fit import PathFit
from nonholo.estimation.residuals import summed
from nonholo.estimation.uncertainty import normalised
from nonholo.models.terms import ROLES, Equations, Term

REGULAR = 1e-6  # the least eigenvalue of a mass matrix with a unit diagonal


@dataclass(frozen=True)
class Found:
    """`equations` may be the constraints alone. `count` of them hold, or were stated."""

    equations: Equations
    estimate: Estimate
    evidence: list[Evidence]
    count: int
    fit: Fit
    one_path: bool

    @classmethod
    def of(cls, discovery: Discovery, with_dynamics: bool) -> Self:
        if with_dynamics:
            fit, evidence = discovery.with_dynamics()
        else:
            fits, evidence = discovery.constraints.fits, discovery.constraints.evidence
            fit = fits[min(discovery.count, len(fits) - 1)]
        if has_free_scale(fit):
            fit = fit.moved(_with_parts_alike(fit.equations, discovery.search.library))
        equations, covariance, determined = normalised(fit, _units(fit, discovery))
        terms, complexity = equations.terms, discovery.search.library.complexity
        order = sorted(range(len(terms)), key=lambda k: _place(terms[k], complexity(terms[k])))
        equations = replace(
            equations,
            terms=tuple(terms[k] for k in order),
            coefficients=equations.coefficients[order],
        )
        estimate = Estimate(
            fit.noise.tolist(),
            covariance[np.ix_(order, order)].tolist(),
            determined[order].tolist(),
            float(fit.unexplained) if with_dynamics else None,
            _path_noise(fit) if isinstance(fit, PathFit) else None,
        )
        stated = discovery.question.constraints
        return cls(
            equations,
            estimate,
            evidence,
            equations.m if stated is None else stated,
            fit,
            discovery.constraints.one_path,
        )

    def formula_layout(self, layout: Layout) -> Layout:
        mass = summed(self.equations, self.fit.states.thinned(500).q).mass
        size = np.sqrt(np.abs(np.diagonal(mass, 0, 1, 2))).clip(1e-150)
        regular = np.linalg.eigvalsh(mass / size[:, None] / size[..., None]).min() > REGULAR
        own = self.equations
        return replace(
            layout, n_constraints=own.m, equations=own.plain(), regular_mass=bool(regular)
        )

    def network_layout(self, layout: Layout) -> Layout:
        """The networks' constraints start as these, in as few coordinates."""
        own, layout = self.equations.constraints_alone(), replace(layout, n_constraints=self.count)
        if (
            not own.m
            or own.m < self.count
            or any(x.verdict == "fails" for x in self.evidence[: own.m])
        ):
            return layout

        def degree(term: Term) -> int:
            plain = [
                (x.kind in ("sin", "cos")) == layout.is_angle[x.index] and x.kind != "inverse"
                for x in term.factors
            ]
            return sum(
                len(x.coordinates) if own else 3 for x, own in zip(term.factors, plain, strict=True)
            )

        used = {index for term in own.terms for x in term.factors for index in x.coordinates}
        return replace(
            layout,
            constraint_degree=min(max(1, *map(degree, own.terms)), 8 if len(used) == 1 else 4),
            constraint_inputs=tuple(sorted(used)),
            constraint_affine=any(not term.monomials[0].velocities for term in own.terms),
            equations=own.plain(),
        )


def _path_noise(fit: PathFit) -> PathNoise:
    levels = np.r_[fit.slip_levels, fit.defect_level].tolist()
    return PathNoise(float(fit.measured.spacing), fit.speed.tolist(), fit.scale.tolist(), levels)


def _place(term: Term, complexity: float) -> tuple[object, ...]:
    """L first, and its kinetic energy before the potential."""
    velocities = term.monomials[0].velocities
    return ROLES.index(term.role), term.number, -len(velocities), complexity, velocities, term


def _first_mass(values: dict[Term, float], library: Library) -> dict[Term, float]:
    """The plainest term of the kinetic energy, and the ½ that it is scaled to."""
    masses = [term for term in values if term.is_mass]
    first = min(
        masses, key=lambda x: (values[x] < 0, library.complexity(x), x.monomials[0].velocities)
    )
    return {first: float(np.copysign(0.5, values[first]))}


def _with_parts_alike(equations: Equations, library: Library) -> Equations:
    """Parts that exert no force on each other have a scale each, so each gets a unit mass."""
    links, values = np.zeros((equations.n + equations.m,) * 2), equations.values()
    places = {}
    for term in values:
        own = [index for x in term.monomials for index in x.velocities]
        if term.role == "constraint":
            links[equations.n + term.number, own] = 1
        else:
            places[term] = own = own + [index for x in term.factors for index in x.coordinates]
            links[own[0], own] = 1
    part = connected_components(links, directed=False)[1]
    for label in {part[own[0]] for term, own in places.items() if term.is_mass}:
        block = {term: values[term] for term, own in places.items() if part[own[0]] == label}
        ((first, unit),) = _first_mass(block, library).items()
        equations = equations.with_values({x: c * unit / block[first] for x, c in block.items()})
    return equations


def _units(fit: Fit, discovery: Discovery) -> dict[Term, float]:
    """The terms that set the scales: one of each constraint is 1, and the first mass is ½.

    A constraint is printed as solved for that term, so it had best be alone with its velocity.
    """
    equations, complexity = fit.equations, discovery.search.library.complexity
    q, qdot, *_ = fit.states.thinned(500)
    shares = Columns(equations.terms, equations.m, q).constraint(qdot) * equations.coefficients
    sizes = dict(zip(equations.terms, np.sqrt((shares**2).sum(1).mean(0)), strict=True))
    units: dict[Term, float] = {}
    for number in range(equations.m):
        own = [x for x in equations.terms if (x.role, x.number) == ("constraint", number)]
        velocities = [x.monomials[0].velocities for x in own]
        taken, largest = [x.monomials[0].velocities for x in units], max(sizes[x] for x in own)
        ranks = [
            (
                not v,
                velocities.count(v) > 1,
                v in taken,
                sizes[x] < 0.05 * largest,
                complexity(x),
                v,
            )
            for x, v in zip(own, velocities, strict=True)
        ]
        units[own[ranks.index(min(ranks))]] = 1.0
    if has_free_scale(fit):
        units |= _first_mass(equations.values(), discovery.search.library)
    return units
