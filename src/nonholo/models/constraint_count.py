"""How many constraints the samples obey, from the misfit of successive polynomial rows."""

from dataclasses import dataclass

import torch
from torch import Tensor

from nonholo.data.samples import Layout, Samples
from nonholo.mechanics.geometry import orthonormalise
from nonholo.models.layers import Features, monomials
from nonholo.models.networks import MAX_ROW_UNKNOWNS
from nonholo.models.row_start import polynomial_rows
from nonholo.models.scaling import Scaling

HOLDS = 0.05  # the largest misfit of a constraint, as a share of the velocities' spread
SURELY_HOLDS = 3e-4  # on held-out data, however much better the fitted ones do
JUMP = 5.0  # the least ratio of the first row that fails to the last one that holds
CLEAR_JUMP = 10.0
OVERFIT = 5.0  # a row that misses held-out data by this much more has only traced the paths


@dataclass(frozen=True)
class Evidence:
    """The median misfit of each of n successive rows of one degree."""

    degree: int
    fitted: list[float]
    held_out: list[float]

    @property
    def count(self) -> int:
        count = 0
        for index, (fitted, held_out) in enumerate(
            zip(self.fitted[:-1], self.held_out, strict=False)
        ):
            if not held_out <= min(HOLDS, max(OVERFIT * fitted, SURELY_HOLDS)):
                break
            if self.held_out[index + 1] >= JUMP * max(*self.held_out[: index + 1], 1e-6):
                count = index + 1
        return count

    @property
    def is_clear(self) -> bool:
        held = max(self.held_out[: self.count], default=0.0)
        return self.held_out[self.count] >= max(CLEAR_JUMP * held, HOLDS)


def gather_evidence(layout: Layout, train: Samples, held_out: Samples) -> list[Evidence]:
    n = len(layout.coordinates)
    scaling, features = (
        Scaling(layout.is_angle, len(layout.inputs)),
        Features(layout.is_angle, True),
    )
    scaling.fit(train, scaled=True)
    features.fit(scaling.state(train.q))

    def terms(samples: Samples, degree: int) -> Tensor:
        return monomials(features(scaling.state(samples.q)), degree)

    def misfits(rows: Tensor, samples: Samples, degree: int) -> list[float]:
        A, b = (rows @ terms(samples, degree)).split([n, 1], 1)
        slip = (A * (samples.qdot / scaling.velocity).T).sum(1, keepdim=True) - b
        distances = orthonormalise(torch.cat([A, slip], 1), n)[:, n]
        return distances.abs().nan_to_num(1e3).median(1).values.tolist()

    evidence = []
    for degree in (1, 2):
        if len(terms(train[:1], degree)) * (n + 1) <= MAX_ROW_UNKNOWNS:
            velocity = train.qdot / scaling.velocity
            rows, _ = polynomial_rows(features(scaling.state(train.q)), degree, velocity, n, True)
            evidence.append(
                Evidence(degree, misfits(rows, train, degree), misfits(rows, held_out, degree))
            )
    return evidence


def decisive(evidence: list[Evidence]) -> Evidence:
    """The lowest degree that finds the most rows."""
    return max(evidence, key=lambda each: each.count)


def serving_degree(evidence: list[Evidence], count: int) -> int:
    """The lowest that does about as well as any. A higher one mixes in rows that trace a path."""
    worst = [max(each.held_out[:count], default=0.0) for each in evidence]
    return next(x.degree for x, own in zip(evidence, worst, strict=True) if own <= 1.2 * min(worst))
