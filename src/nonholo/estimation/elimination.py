"""χ² as a quadratic in the parameters alone, with a path that follows every change of them."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse

from nonholo.cores import in_threads
from nonholo.estimation.banded import Solution
from nonholo.estimation.objective import Reduced

STRETCHES = 10  # of the paths, long enough for their residuals to be independent
BATCH = 128  # parameters that one core takes at a time


def without_path(solution: Solution, slopes: Mapping[int, np.ndarray]) -> Reduced:
    """`slopes` has the Jacobian by the parameters for each group of residuals that they enter."""
    entered, deviations = list(slopes), solution.deviations
    others = [k for k in range(len(solution.groups)) if k not in slopes]
    of_path, of_equations = (
        sparse.vstack([solution.groups[k].jacobian / deviations[k] for k in groups], "csr")
        for groups in (others, entered)
    )
    remaining = np.concatenate([solution.remaining[k] for k in entered])
    pull = of_path.T @ np.concatenate([solution.remaining[k] for k in others])
    count, stiffness = slopes[entered[0]].shape[1], of_path.T @ of_path
    columns, follow = np.empty((len(remaining), count)), np.empty((len(pull), count))
    hessian, solve = np.zeros((count, count)), solution.solver_for(count)
    edges = np.linspace(0, count, -(-count // BATCH) + 1).astype(int)
    batches = [*map(slice, edges[:-1], edges[1:])][::-1]  # the longest job first

    def let_the_path_follow(batch: slice) -> None:
        alone = np.concatenate([x[:, batch] / deviations[k] for k, x in slopes.items()])
        follow[:, batch] = change = -solve(of_equations.T @ alone)
        np.add(alone, of_equations @ change, out=columns[:, batch])

    def fill_lower_hessian(batch: slice) -> None:
        # As sums of squares, in which the rounding of `follow` counts only to second order.
        before, resisting = slice(batch.stop), stiffness @ follow[:, batch]
        hessian[batch, before] = columns[:, batch].T @ columns[:, before]
        hessian[batch, before] += resisting.T @ follow[:, before]

    def scores() -> np.ndarray:
        stretch = np.arange(len(follow)) * STRETCHES // len(follow)
        within, starts = stretch == np.arange(STRETCHES)[:, None], of_equations.indptr
        middles = of_equations.indices[(starts[:-1] + starts[1:]) // 2]
        return np.asarray(within[:, middles] * remaining @ columns + within * pull @ follow)

    in_threads(let_the_path_follow, batches)
    in_threads(fill_lower_hessian, batches)
    return Reduced(
        np.tril(hessian) + np.tril(hessian, -1).T,
        columns.T @ remaining + follow.T @ pull,
        lambda change: solution.step + follow @ change,
        scores,
    )
