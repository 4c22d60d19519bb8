"""Whether the networks' constraints start as a chain."""

import math
from dataclasses import replace
from itertools import islice

from nonholo.data.samples import Layout, Samples, thinned
from nonholo.discovery.chains import FORMULA_DEPTH, Allowed, Chain, ScaledMotion, find_chain
from nonholo.discovery.constraint_search import EXACT
from nonholo.discovery.polynomial_constraints import successive_constraints, with_affordable_degree
from nonholo.errors import InputError
from nonholo.models.layers import Features, monomials
from nonholo.models.scaling import Scaling
from nonholo.stages.problem import Problem

MOST_SAMPLES, JUDGING_SAMPLES = 12_000, 500
FORMULA_COORDINATES = 7  # up to which the search is quick enough to be tried


def chain_of(problem: Problem, count: int | None, least_depth: int) -> Chain | None:
    """None unless it has all the constraints, and holds better than as many polynomials."""
    model, layout = problem.settings.model, problem.layout
    most = len(layout.coordinates) - 1 if count is None else count
    if not (model.shortcuts and model.scaled) or layout.nonlinear or most < least_depth:
        return None
    scaling = Scaling(layout.is_angle, len(layout.inputs))
    scaling.fit(problem.train, scaled=True)

    def motion(samples: Samples, most: int) -> ScaledMotion:
        own, spread = thinned(samples, most), scaling.spread[: scaling.n]
        return ScaledMotion(scaling.state(own.q), (own.qdot / scaling.velocity).T, spread)

    sets = motion(problem.train, MOST_SAMPLES), motion(problem.validation, JUDGING_SAMPLES)
    chain = find_chain(*sets, most)
    if chain.depth < least_depth or count not in (None, len(chain.rows)) or not chain.is_whole:
        return None
    if chain.depth > layout.constraint_degree + 1 and max(chain.slips) <= EXACT:
        return chain
    rival = _polynomial_slip(with_affordable_degree(layout), *sets, len(chain.rows), model.affine)
    return chain if max(math.hypot(*chain.slips), EXACT) < rival else None


def require_no_long_chain(problem: Problem, count: int | None) -> None:
    """The search for a formula would take minutes to fail."""
    large = len(problem.layout.coordinates) > FORMULA_COORDINATES
    if large and (chain := chain_of(problem, count, 2 * FORMULA_DEPTH + 1)):
        raise InputError(
            f"These constraints nest {chain.depth} deep, as in a chain of bodies, but "
            "model=formula expects short ones. Use model=mechanical or model=lagrangian."
        )


def with_chain(layout: Layout, chain: Chain) -> Layout:
    return replace(layout, n_constraints=len(chain.rows), chain=chain.rows, constraint_degree=1)


def for_system(problem: Problem) -> Problem:
    chain = problem.needs_networks and chain_of(problem, problem.layout.n_constraints, 2)
    return replace(problem, layout=with_chain(problem.layout, chain)) if chain else problem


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
