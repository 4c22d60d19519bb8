"""A finished search, in the shape in which it is stored."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nonholo.data.samples import Layout
from nonholo.discovery.constraints import Evidence
from nonholo.discovery.equations import Discovery
from nonholo.discovery.library import Library
from nonholo.discovery.scales import scales_of
from nonholo.discovery.term_search import HOPELESS
from nonholo.estimation.estimate import Estimate, PathNoise
from nonholo.estimation.fit import Fit
from nonholo.estimation.path_fit import PathFit
from nonholo.estimation.residuals import summed
from nonholo.estimation.uncertainty import Uncertainty
from nonholo.models.terms import ORIGINS, ROLES, Equations, Term, as_plain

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
        fit, evidence = discovery.with_dynamics() if with_dynamics else discovery.without_dynamics()
        equations, estimate = estimated(fit, discovery.search.library)
        estimate = replace(estimate, unexplained=float(fit.unexplained) if with_dynamics else None)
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
            layout,
            n_constraints=own.m,
            equations=own.plain(),
            regular_mass=bool(regular),
            nonlinear=own.nonlinear,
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
            nonlinear=own.nonlinear,
        )


def estimated(fit: Fit, library: Library) -> tuple[Equations, Estimate]:
    """With the terms in the order in which they are printed."""
    scales = scales_of(fit, library)
    uncertainty = Uncertainty(fit, scales)
    values, stated = uncertainty.equations.values(), fit.equations.stated
    terms = sorted(values, key=lambda x: _place(x, library.complexity(x)))
    found, own = [x for x in terms if not x.origin], uncertainty.of_parameters
    slopes = np.vstack([own, *(uncertainty.of_terms[x] for x in found), uncertainty.of_responses])
    root, determined = uncertainty.root(slopes), uncertainty.determined(slopes)
    root = np.c_[root, np.r_[uncertainty.of_scale, np.zeros(len(slopes) - len(own))]]
    for scale in (x for x in scales if not x.determined):
        determined[len(own) + found.index(scale.unit)] = False
    parameters = None
    if stated is not None:
        from nonholo.discovery.identifiability import parameters_of  # SymPy is slow to import

        parameters, determined[: len(own)] = parameters_of(fit, uncertainty)
        determined &= fit.unexplained <= HOPELESS
    estimate = Estimate(
        fit.noise.tolist(),
        (root @ root.T).tolist(),
        determined.tolist(),
        float(fit.unexplained),
        _path_noise(fit) if isinstance(fit, PathFit) else None,
        parameters=parameters,
        root=[
            (as_plain(x), uncertainty.root(row).tolist())
            for x, row in uncertainty.of_terms.items()
            if row.any()
        ],
        widening=uncertainty.widening(slopes[determined]) if uncertainty.correlated else None,
    )
    coefficients = np.array([values[x] for x in terms])
    return replace(uncertainty.equations, terms=(*terms,), coefficients=coefficients), estimate


def _path_noise(fit: PathFit) -> PathNoise:
    levels = np.r_[fit.slip_levels, fit.defect_level].tolist()
    return PathNoise(float(fit.measured.spacing), fit.speed.tolist(), fit.scale.tolist(), levels)


def _place(term: Term, complexity: float) -> tuple[object, ...]:
    """L first, and its kinetic energy before the potential."""
    velocities = term.monomials[0].velocities
    kind = ROLES.index(term.role), term.number, ORIGINS.index(term.origin)
    return *kind, -len(velocities), complexity, velocities, term
