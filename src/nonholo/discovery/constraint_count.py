"""How many constraints the samples obey, from the misfit of successive polynomial rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from math import comb

import torch
from torch import Tensor

from nonholo.data.samples import Layout, Samples, thinned
from nonholo.discovery.polynomial_constraints import affordable, successive_constraints, term_count
from nonholo.mechanics.geometry import orthonormalise
from nonholo.models.layers import Features, monomials
from nonholo.models.scaling import Scaling

HOLDS = 0.05  # the largest misfit of a constraint, as a share of the velocities' spread
HOLDS_IF_CURVED = 0.02  # for rows of a degree above one
STRICT = 0.003  # for rows that a conserved quantity or a path could mimic, unless noise is larger
HOLDS_IF_OVERFIT = 0.015  # and only on other runs: the rest of a path is too like its start
SURELY_HOLDS = 3e-4  # on held-out data, however much better the fitted ones do
JUMP = 5.0  # the least ratio of the first row that fails to the last one that holds
CLEAR_JUMP = 10.0
OVERFIT = 5.0  # a row that misses held-out data by this much more may only trace the paths
PARSIMONY = 0.5  # twice the unknowns must lower the misfit by 2 to this power
MOST_SUBSETS = 28  # of one size
MOST_NARROW_TERMS = 36
ROWS_SHOWN = 6  # of those in all coordinates, even if they fail
NARROW_SAMPLES = 1500


@dataclass(frozen=True)
class Evidence:
    """The median misfit of successive rows of one degree, in the coordinates `inputs` or in all.

    The held-out samples are `independent` if they share no path with the fitted ones.
    """

    degree: int
    inputs: tuple[int, ...]
    affine: bool
    unknowns: int
    independent: bool
    limit: float
    fitted: list[float]
    held_out: list[float]

    def overfits(self, index: int) -> bool:
        return self.held_out[index] > max(OVERFIT * self.fitted[index], SURELY_HOLDS)

    def holds(self, index: int) -> bool:
        limit = HOLDS_IF_OVERFIT * self.independent if self.overfits(index) else HOLDS
        return max(self.fitted[index], self.held_out[index]) <= min(limit, self.limit)

    def worst(self, count: int) -> float:
        return max(self.held_out[:count], default=0.0)

    @property
    def count(self) -> int:
        count = 0
        for index, following in enumerate(self.held_out[1:]):
            if not self.holds(index):
                break
            if following >= JUMP * max(self.worst(index + 1), 1e-6):
                count = index + 1
        return count


def gather_evidence(
    layout: Layout, train: Samples, held_out: Samples, independent: bool, noise: Tensor | None
) -> list[Evidence]:
    """Rows of degree 1 and 2 in all the coordinates, and the best rows in only a few of them.

    A few runs fill so little of the space that rows in all coordinates cannot be pinned down.
    Rows in a few can, and they can afford the degree to follow a curved rail.
    `noise` is that of each velocity, where it is known.
    """
    n = len(layout.coordinates)
    scaling = Scaling(layout.is_angle, len(layout.inputs))
    features = Features(layout.is_angle, circular=True)
    scaling.fit(train, scaled=True)
    features.fit(scaling.state(train.q))
    scaled_noise = HOLDS if noise is None else float((noise / scaling.velocity).max())

    def tried(degree: int, inputs: tuple[int, ...], affine: bool = True) -> Evidence:
        chosen = features.made_from(inputs or range(n))
        sets = [thinned(x, NARROW_SAMPLES) if inputs else x for x in (train, held_out)]
        values = [features(scaling.state(x.q))[chosen] for x in sets]
        terms = [monomials(x, degree) for x in values]
        velocities = [x.qdot / scaling.velocity for x in sets]
        unknowns = len(terms[0]) * (n + affine)
        limit = _limit(degree, affine, independent, scaled_noise)
        evidence, rows = Evidence(degree, inputs, affine, unknowns, independent, limit, [], []), []
        for row, _ in successive_constraints(values[0], degree, velocities[0], affine):
            rows.append(row)
            for misfits, *each in zip(
                (evidence.fitted, evidence.held_out), terms, velocities, strict=True
            ):
                misfits.append(_last_misfit(torch.stack(rows), *each))
            shown = len(rows) >= ROWS_SHOWN and min(evidence.fitted[-2:]) > HOLDS
            if shown or ((inputs or not affine) and not evidence.holds(-1)):
                break
        return evidence

    whole = [tried(degree, ()) for degree in (1, 2) if affordable(features.size, degree, n)]
    families = list(_narrow_families(features, n, independent))
    found = whole + [tried(degree, inputs, affine=degree <= 2) for degree, inputs in families]
    found += [
        tried(x.degree, x.inputs, affine=False) for x in found if x.affine and x.fitted[0] <= HOLDS
    ]
    best = decisive(found)
    return whole + [best] * (best not in whole)


def _limit(degree: int, affine: bool, independent: bool, noise: float) -> float:
    """Real wheels slip a little. But like orbits share a momentum as nearly, which looks like b."""
    if not affine and degree == 1:
        return HOLDS
    least = HOLDS_IF_CURVED if independent and not affine else STRICT
    return min(max(least, 2 * noise), HOLDS)


def _narrow_families(
    features: Features, n: int, independent: bool
) -> Iterator[tuple[int, tuple[int, ...]]]:
    for size in (size for size in (1, 2, 3) if size <= n and comb(n, size) <= MOST_SUBSETS):
        for inputs in combinations(range(n), size):
            # Along one path, a high degree can trace any motion.
            for degree in [1, 2] * (size < n) + [4, 8] * independent:
                if term_count(len(features.made_from(inputs)), degree) <= MOST_NARROW_TERMS:
                    yield degree, inputs


def _last_misfit(rows: Tensor, terms: Tensor, velocity: Tensor) -> float:
    n = velocity.shape[1]
    A, b = (rows @ terms).split([n, 1], 1)
    slip = (A * velocity.T).sum(1, keepdim=True) - b
    distance = orthonormalise(torch.cat([A, slip], 1), n)[-1, n]
    return float(distance.abs().nan_to_num(1e3).median())


def decisive(evidence: Sequence[Evidence]) -> Evidence:
    """Of those that find the most rows, the one that serves them best."""
    count = max(each.count for each in evidence)
    return serving([each for each in evidence if each.count == count], count)


def is_clear(evidence: Sequence[Evidence]) -> bool:
    """Whether the misfit jumps clearly, in runs that are too varied for one more row to trace."""
    best = decisive(evidence)
    jumps = best.held_out[best.count] >= max(CLEAR_JUMP * best.worst(best.count), HOLDS)
    one_more = evidence[0].fitted[: best.count + 1][-1]
    return jumps and (not best.independent or one_more > HOLDS / 10)


def serving(evidence: Sequence[Evidence], count: int) -> Evidence:
    """A low misfit from few unknowns. More of them mix in rows that trace a path."""
    enough = [each for each in evidence if len(each.held_out) > count]
    if count == 0 or not enough:
        return evidence[0]
    least = max(min(each.worst(count) for each in enough), 1e-9)
    return min(enough, key=lambda x: max(x.worst(count), least) * x.unknowns**PARSIMONY)


def with_constraints(layout: Layout, evidence: Sequence[Evidence], count: int | None) -> Layout:
    """With `count` constraints, or as many as the evidence shows, and the start that suits them."""
    best = decisive(evidence)
    if count is not None and count != best.count:
        best = serving(evidence, count)
    count = best.count if count is None else count
    return replace(
        layout,
        n_constraints=count,
        constraint_degree=best.degree,
        constraint_inputs=best.inputs,
        constraint_affine=best.affine,
    )
