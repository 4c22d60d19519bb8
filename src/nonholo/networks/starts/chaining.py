"""Whether the networks' constraints start as a chain."""

import math
from dataclasses import dataclass, replace
from itertools import islice

from nonholo.data.samples import Samples, thinned
from nonholo.discovery.constraint_search import EXACT
from nonholo.discovery.library import FEW_COORDINATES
from nonholo.errors import InputError
from nonholo.models.layout import Layout
from nonholo.networks.models.layers import Features, monomials
from nonholo.networks.models.scaling import Scaling
from nonholo.networks.starts.chains import FORMULA_DEPTH, Allowed, Chain, ScaledMotion, find_chain
from nonholo.networks.starts.polynomial_constraints import (
    successive_constraints,
    with_affordable_degree,
)
from nonholo.settings import ModelSettings

MOST_SAMPLES, JUDGING_SAMPLES = 12_000, 500


@dataclass(frozen=True)
class Chaining:
    model: ModelSettings
    layout: Layout
    train: Samples
    validation: Samples

    def chain(self, count: int | None, least_depth: int) -> Chain | None:
        """None unless it has all the constraints, and holds better than as many polynomials."""
        model, layout = self.model, self.layout
        most = len(layout.coordinates) - 1 if count is None else count
        if not (model.shortcuts and model.scaled) or layout.nonlinear or most < least_depth:
            return None
        scaling = Scaling(layout.is_angle, len(layout.inputs))
        scaling.fit(self.train, scaled=True)

        def motion(samples: Samples) -> ScaledMotion:
            return ScaledMotion(
                scaling.state(samples.q),
                (samples.qdot / scaling.velocity).T,
                scaling.spread[: scaling.n],
            )

        sets = (
            motion(thinned(self.train, MOST_SAMPLES)),
            motion(thinned(self.validation, JUDGING_SAMPLES)),
        )
        chain = find_chain(*sets, most)
        if chain.depth < least_depth or count not in (None, len(chain.rows)) or not chain.is_whole:
            return None
        if chain.depth > layout.constraint_degree + 1 and max(chain.slips) <= EXACT:
            return chain
        rival = _polynomial_slip(
            with_affordable_degree(layout), *sets, len(chain.rows), model.affine
        )
        return chain if max(math.hypot(*chain.slips), EXACT) < rival else None

    def require_no_long_chain(self, count: int | None) -> None:
        """The search for a formula would take minutes to fail."""
        large = len(self.layout.coordinates) > FEW_COORDINATES
        if large and (chain := self.chain(count, 2 * FORMULA_DEPTH + 1)):
            raise InputError(
                f"These constraints nest {chain.depth} deep, as in a chain of bodies, but "
                "model=formula expects short ones. Use model=mechanical or model=lagrangian."
            )

    def layout_of(self, chain: Chain) -> Layout:
        return replace(
            self.layout, n_constraints=len(chain.rows), chain=chain.rows, constraint_degree=1
        )


def _polynomial_slip(
    layout: Layout, train: ScaledMotion, held_out: ScaledMotion, count: int, affine: bool
) -> float:
    features, degree = Features(layout.is_angle, circular=True), layout.constraint_degree
    features.fit(train.q)
    no_pairs = train.q.new_zeros(2, 0, len(train.q))
    found = successive_constraints(features(train.q), degree, train.velocity.T, affine, no_pairs)
    judged, slips = Allowed(held_out), []
    for coefficients, _ in islice(found, count):
        entries = coefficients @ monomials(features(held_out.q), degree)
        slips.append(judged.slip(entries[:-1], entries[-1]))
        judged.accept(entries[:-1])
    return math.hypot(*slips)
