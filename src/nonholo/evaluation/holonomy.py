"""How many combinations of the learned constraints are integrable, by Lie brackets."""

from collections.abc import Callable

import numpy as np

from nonholo.arrays import matvec
from nonholo.mechanics.constraints import normalised
from nonholo.models.fitted import FittedModel

POINTS = 12
DEEPEST = 4  # each level triples the cost, and magnifies the constraints' error
STEP = 0.001  # of the finite differences, in units of the data's spread
GAP = 10.0  # brackets that end fall by more than this; along a chain they only fade
Field = Callable[[np.ndarray], np.ndarray]


def integrable_constraints(
    model: FittedModel, q: np.ndarray, slip: float, with_time: bool
) -> int | None:
    """The directions that brackets of ker A, or of ker [A, −b] in (q, t), never reach.

    `slip` is the constraints' scaled error. None if brackets fade out of sight, or still spread.
    """
    scales, n = model.scales, len(model.coordinates)
    duration = np.exp(np.log(scales.spread[:n] / scales.velocity).mean())
    size = n + with_time
    random = np.random.default_rng(0)

    def normals(x: np.ndarray) -> np.ndarray:
        A, b = model.call(model.constraints, x[..., :n] * scales.spread[:n])
        scaled = np.concatenate([A * scales.spread[:n], -duration * b[..., None]], -1)[..., :size]
        return normalised(scaled, b)[0]

    def admissible() -> Field:
        direction = random.normal(size=(3 * size, size))
        return lambda x: direction - matvec((A := normals(x)).mT, matvec(A, direction))

    def bracket(first: Field, second: Field) -> Field:
        def along(field: Field, x: np.ndarray, direction: np.ndarray) -> np.ndarray:
            ahead, behind = field(np.stack([x + STEP * direction, x - STEP * direction]))
            return (ahead - behind) / (2 * STEP)

        return lambda x: along(second, x, first(x)) - along(first, x, second(x))

    points = q[:: max(1, len(q) // POINTS)][:POINTS] / scales.spread[:n]
    points = np.concatenate([points, np.zeros_like(points[:, :1])], 1)[:, None, :size]
    points = points.repeat(3 * size, 1)
    unreached, field, count = normals(points[:, 0]), admissible(), model.n_constraints
    weakest = np.inf
    for depth in range(1, DEEPEST + 1):
        field = bracket(admissible(), field)
        _, sizes, directions = np.linalg.svd(np.nan_to_num(field(points) @ unreached.mT))
        sizes = np.median(sizes, 0) / (3 * size) ** 0.5
        reached = int((sizes > min(max(10 * slip, 2e-3) * 2**depth, 0.3) * 0.25).sum())
        if reached == 0:
            return count if sizes[0] < weakest / GAP else None
        unreached, count = directions[:, reached:] @ unreached, count - reached
        weakest = float(sizes[reached - 1])
        if count == 0:
            return 0
    return None
