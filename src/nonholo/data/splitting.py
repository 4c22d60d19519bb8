"""Which motion trains a model, which chooses, and which tests."""

from collections import Counter
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from nonholo.data.preparing import Piece, Prepared, pooled
from nonholo.data.samples import Samples

MOST_TRAINING_SAMPLES = 200_000
MOST_VALIDATION_SAMPLES = 3000
LEAST_SHARE = 0.04  # of the samples, in each set


class Split(NamedTuple):
    train: list[Piece]
    validation: list[Piece]
    test: list[Piece]
    whole_runs: bool

    def pooled(self) -> tuple[Samples, Samples]:
        """The samples that train the networks, and those that validate them."""
        train = pooled(self.train, MOST_TRAINING_SAMPLES)
        return train, pooled(self.validation, MOST_VALIDATION_SAMPLES)


def hold_out(prepared: Prepared) -> Split:
    """Whole runs where there are enough, or else blocks: neighbouring samples are near copies."""
    pieces, total = prepared.pieces, sum(map(len, prepared.pieces))
    place = {run: index for index, run in enumerate(sorted({piece.run for piece in pieces}))}
    split = _dealt([(place[piece.run], piece) for piece in pieces], whole_runs=True)
    if all(sum(map(len, each)) >= LEAST_SHARE * total for each in split[:3]):
        return split
    size = total / (7 * min(4, 2 + total // 10_000))
    guard = int(min(6 * max(prepared.spacings, default=0), size / 3))  # a spline's reach
    blocks = [block for piece in pieces for block in _blocks(piece, size, guard)]
    # A model can bridge a block in the middle by having memorised the path, but not the end.
    split = _dealt(list(enumerate(blocks[:-2])), whole_runs=False)
    return split._replace(test=split.test + blocks[-2:])


def far_apart(split: Split, paths: bool) -> tuple[list[Piece], list[Piece], bool]:
    """Motion to fit and motion to check, without the test's; and whether they share no path.

    Anything that has traced a path can bridge a block of it, but not reach another run or the end.
    """
    if split.whole_runs or not paths:
        return split.train, split.validation, True
    pieces = sorted(split.train + split.validation, key=lambda x: (x.run, float(x.t[0])))
    sizes, total = Counter[int](), sum(map(len, pieces))
    for piece in pieces:
        sizes[piece.run] += len(piece)
    if fair := [run for run, size in sizes.items() if 0.15 * total <= size <= 0.65 * total]:
        run = min(fair, key=sizes.__getitem__)
        return [x for x in pieces if x.run != run], [x for x in pieces if x.run == run], True
    cut = max(1, sum(end <= 0.8 * total for end in accumulate(map(len, pieces))))
    return pieces[:cut], pieces[cut:], False


def _dealt(units: list[tuple[int, Piece]], whole_runs: bool) -> Split:
    """Of every seven units, the second validates and the fourth tests."""
    train = [piece for index, piece in units if index % 7 not in (1, 3)]
    validation, test = ([piece for index, piece in units if index % 7 == x] for x in (1, 3))
    return Split(train, validation, test, whole_runs)


def _blocks(piece: Piece, size: float, guard: int) -> list[Piece]:
    edges = np.linspace(0, len(piece), max(1, round(len(piece) / size)) + 1).astype(int)
    return [piece[first + guard * (first > 0) : last] for first, last in pairwise(edges)]
