"""Symmetric band matrices, worked on in square blocks, which is many times quicker than by rows.

A `band` (size, width) has each column of its matrix from the diagonal down. With blocks that are
as wide as the band, only those on the diagonal and next to it have entries.
"""

import numpy as np
from numpy.lib.stride_tricks import as_strided
from scipy.linalg import lapack

from nonholo.estimation.splines import WIDTH, Points

CHUNK_ENTRIES = 100_000  # of the blocks that are formed at once, so that they fit the cache
SMALLEST_BLOCK = 32  # smaller ones would spend their time in Python


def normal_band(points: Points, local: np.ndarray) -> np.ndarray:
    """Of JᵀJ, where `local` (points, rows, width) has J's entries from each point's `first` on."""
    (_, rows, width), (block, offset) = local.shape, np.divmod(points.first, WIDTH)
    count = -(-points.size // WIDTH)
    edges = np.searchsorted(block, np.arange(count + 1))
    slot, band = np.arange(len(block)) - edges[block], np.zeros((count + 1, width, width))
    chunk = max(1, CHUNK_ENTRIES // (2 * width * max(width, rows * (slot.max(initial=0) + 1))))
    for first in range(0, count, chunk):
        size = min(chunk, count - first)
        own = slice(edges[first], edges[first + size])
        # The rows that start in one block reach into the next, and no further.
        tiles = np.zeros((size, slot[own].max(initial=0) + 1, rows, 2 * width))
        by_block, by_slot, by_row, across = tiles.strides
        shifted = as_strided(
            tiles,
            (*tiles.shape[:2], WIDTH, rows, width),
            (by_block, by_slot, across * width // WIDTH, by_row, across),
        )
        shifted[block[own] - first, slot[own], offset[own]] = local[own]
        tiles = tiles.reshape(size, -1, 2 * width)
        transposed, pairs = np.ascontiguousarray(tiles.mT), np.zeros((size + 1, width, 2 * width))
        np.matmul(transposed[:, :width], tiles, out=pairs[:-1])
        pairs[1:, :, :width] += transposed[:, width:] @ tiles[..., width:]
        band[first : first + size + 1] += _band_of(pairs, width)
    return band.reshape(-1, width)[: points.size * width // WIDTH]


class BlockFactor:
    """A Cholesky factor L, given by its `band`, that solves L Lᵀ x = b for many b at once."""

    def __init__(self, band: np.ndarray) -> None:
        size, width = band.shape
        self.step = step = max(width, SMALLEST_BLOCK)
        padded = np.zeros((-(-size // step) * step, width))
        padded[:size], padded[size:, 0] = band, 1
        pairs = np.zeros((len(padded) // step, step, 2 * step))  # the blocks of Lᵀ
        _band_of(pairs, width)[:] = padded.reshape(len(pairs), step, width)
        self.inverses = np.array([lapack.dtrtri(x[:, :step])[0] for x in pairs])
        self.beside = pairs[..., step:]

    def solve(self, right: np.ndarray) -> np.ndarray:
        blocks = np.zeros((len(self.inverses), self.step, right.shape[1]))
        (solution := blocks.reshape(-1, right.shape[1])[: len(right)])[:] = right
        for k, (block, inverse) in enumerate(zip(blocks, self.inverses, strict=True)):
            block[:] = inverse.T @ (block - self.beside[k - 1].T @ blocks[k - 1] if k else block)
        after = np.zeros(blocks.shape[1:])
        for k in reversed(range(len(blocks))):
            blocks[k] = after = self.inverses[k] @ (blocks[k] - self.beside[k] @ after)
        return solution


def _band_of(pairs: np.ndarray, width: int) -> np.ndarray:
    """A view of each block on the diagonal and the one to its right, from the diagonal on."""
    between, down, across = pairs.strides
    return as_strided(pairs, (*pairs.shape[:2], width), (between, down + across, across))
