"""How many combinations of the learned constraints are integrable, by Lie brackets."""

from collections.abc import Callable

import torch
from torch import Tensor

from nonholo.mechanics.calculus import matvec
from nonholo.mechanics.geometry import normalised
from nonholo.models.fitted import FittedModel

POINTS = 12
DEEPEST = 4  # each level triples the cost, and magnifies the constraints' error
STEP = 0.004  # of the finite differences, in units of the data's spread
GAP = 10.0  # brackets that end fall by more than this; along a chain they only fade
Field = Callable[[Tensor], Tensor]


def integrable_constraints(
    model: FittedModel, q: Tensor, slip: float, with_time: bool
) -> int | None:
    """The directions that brackets of ker A, or of ker [A, −b] in (q, t), never reach.

    `slip` is the constraints' scaled error. None if brackets fade out of sight, or still spread.
    """
    scaling, n = model.scaling, len(model.coordinates)
    duration = (scaling.spread[:n] / scaling.velocity).log().mean().exp()
    size = n + with_time
    random = torch.Generator().manual_seed(0)

    def normals(x: Tensor) -> Tensor:
        A, b = model.constraints(x[..., :n] * scaling.spread[:n])
        scaled = torch.cat([A * scaling.spread[:n], -duration * b[..., None]], -1)[..., :size]
        return normalised(scaled, b)[0]

    def admissible() -> Field:
        direction = torch.randn(3 * size, size, generator=random, dtype=torch.float64)
        return lambda x: direction - matvec((A := normals(x)).mT, matvec(A, direction))

    def bracket(first: Field, second: Field) -> Field:
        def along(field: Field, x: Tensor, direction: Tensor) -> Tensor:
            ahead, behind = field(torch.stack([x + STEP * direction, x - STEP * direction]))
            return (ahead - behind) / (2 * STEP)

        return lambda x: along(second, x, first(x)) - along(first, x, second(x))

    points = q[:: max(1, len(q) // POINTS)][:POINTS] / scaling.spread[:n]
    points = torch.cat([points, torch.zeros_like(points[:, :1])], 1)[:, None, :size]
    points = points.expand(-1, 3 * size, -1)
    unreached, field, count = normals(points[:, 0]), admissible(), model.n_constraints
    weakest = torch.inf
    for depth in range(1, DEEPEST + 1):
        field = bracket(admissible(), field)
        _, sizes, directions = torch.linalg.svd((field(points) @ unreached.mT).nan_to_num())
        sizes = sizes.median(0).values / (3 * size) ** 0.5
        reached = int((sizes > min(max(10 * slip, 2e-3) * 2**depth, 0.3) * 0.25).sum())
        if reached == 0:
            return count if sizes[0] < weakest / GAP else None
        unreached, count = directions[:, reached:] @ unreached, count - reached
        weakest = float(sizes[reached - 1])
        if count == 0:
            return 0
    return None
