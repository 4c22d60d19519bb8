"""The fewest columns that explain a target: forward selection, then exchanges and pruning."""

import numpy as np

EXACT = 1e-7  # a relative residual below this cannot be improved on
WORTHWHILE = 1.03  # a column must lower the squared residual by this factor


def compress(design: np.ndarray) -> np.ndarray:
    """A square matrix whose columns have the same lengths and angles."""
    return np.asarray(np.linalg.qr(design, mode="r")) if len(design) > design.shape[1] else design


def least_squares(design: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Whatever the columns' units."""
    lengths = np.maximum(np.linalg.norm(design, axis=0), 1e-300)
    return np.asarray(np.linalg.lstsq(design / lengths, target)[0] / lengths)


def select(
    design: np.ndarray, target: np.ndarray, most: int, hopeless: float, noise: float = 0.0
) -> tuple[list[int], float]:
    """The chosen columns and the relative residual.

    More than `most` columns, or a residual above `hopeless`, means that there is no short fit.
    `noise` adds to every residual's length, which keeps out columns that would gain far less.
    """
    if noise:
        design, target = np.pad(design, [(0, 1), (0, 0)]), np.r_[target, noise]
    lengths = np.linalg.norm(design, axis=0)
    design = design / np.where(lengths > 1e-9 * np.median(lengths), lengths, np.inf)
    target = target / (np.linalg.norm(target) or 1.0)

    def leftover(chosen: list[int]) -> tuple[np.ndarray, np.ndarray]:
        basis = np.linalg.qr(design[:, chosen])[0]
        return basis, target - basis @ (basis.T @ target)

    def misfit(chosen: list[int]) -> float:
        return max(float(np.square(leftover(chosen)[1]).sum()), EXACT**2)

    def best_addition(chosen: list[int]) -> int:
        basis, residual = leftover(chosen)
        novelty = 1 - np.square(basis.T @ design).sum(0)
        gains = np.where(novelty > 1e-11, (residual @ design) ** 2 / np.maximum(novelty, 1e-11), 0)
        return int(np.argmax(gains >= (1 - 1e-9) * gains.max()))  # of equals, the plainest

    def pruned(chosen: list[int]) -> list[int]:
        while len(chosen) > 1:
            inverse = np.linalg.pinv(design[:, chosen])
            weakest = int(np.argmin((inverse @ target) ** 2 / np.square(inverse).sum(1)))
            fewer = chosen[:weakest] + chosen[weakest + 1 :]
            if misfit(fewer) > WORTHWHILE * misfit(chosen):
                break
            chosen = fewer
        return chosen

    chosen: list[int] = []
    misfits = [1.0]
    while len(chosen) < min(2 * most + 4, design.shape[1]) and misfits[-1] > EXACT**2:
        addition = best_addition(chosen)
        if addition in chosen or (len(misfits) > 3 and misfits[-4] < WORTHWHILE**2 * misfits[-1]):
            break
        chosen.append(addition)
        misfits.append(misfit(chosen))
    if misfits[-1] > hopeless**2:
        return chosen, misfits[-1] ** 0.5
    for _ in range(4):
        before = chosen = pruned(chosen)
        for column in before:
            others = [each for each in chosen if each != column]
            exchanged = [*others, best_addition(others)]
            if len(set(exchanged)) == len(chosen) and misfit(exchanged) < 0.99 * misfit(chosen):
                chosen = exchanged
        if chosen is before:
            break
    return sorted(chosen), misfit(chosen) ** 0.5
