"""Whether what a model leaves unexplained follows from the state, so that a better one could."""

import numpy as np
import scipy  # whose parts are slow to import, and load on first use
from scipy.ndimage import gaussian_filter1d

from nonholo.estimation.collocation import Collocation

MOST_STATES, FOLDS = 1000, 10
GROSS = 0.2  # of the acceleration: a defect this large may be too intricate for the regression
WIDTH_OF_ONE, RIDGE = 0.15, 0.3  # of a kernel in one variable, in its spread; and of the regression


def predicted_defect(fit: Collocation, values: np.ndarray) -> np.ndarray:
    """`values` (states, ·) as a kernel regression on the other stretches of the motion has them.

    Its kernel has a part in the whole state, and a narrow one in each single variable.
    """
    q, qdot, _, u = fit.states
    is_angle = np.array(fit.recipe.names.is_angle)
    features = np.c_[q[:, ~is_angle], np.sin(q[:, is_angle]), np.cos(q[:, is_angle]), qdot, u]
    features = (features - features.mean(0)) / features.std(0).clip(1e-150)
    stride, fold = -(-len(q) // MOST_STATES), np.arange(len(q)) * FOLDS // len(q)
    known, predicted = features[::stride], np.zeros(values.shape)
    among_known = _kernel(known, known) + RIDGE * np.eye(len(known))
    for number in range(FOLDS):
        others = fold[::stride] != number
        weights = np.linalg.solve(among_known[np.ix_(others, others)], values[::stride][others])
        predicted[fold == number] = _kernel(features[fold == number], known[others]) @ weights
    return predicted


def is_predictable(fit: Collocation) -> bool:
    """Whether that holds for enough to halve the defect, or for a tenth of a gross one's square."""
    values = gaussian_filter1d(fit.defect_values(), 1.0, 0)
    left = ((values - predicted_defect(fit, values)) ** 2).sum() / (values**2).sum()
    return bool(left < (0.9 if fit.unexplained > GROSS else 0.25))


def _kernel(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    count = first.shape[1]
    kernel = np.exp(-2 / count * scipy.spatial.distance.cdist(first, second, "sqeuclidean"))
    for a, b in zip(first.T, second.T, strict=True):
        kernel += np.exp(-(((a[:, None] - b) / WIDTH_OF_ONE) ** 2).clip(max=60) / 2) / count
    return np.asarray(kernel)
