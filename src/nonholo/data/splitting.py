"""Which motion trains a model, which chooses, and which tests."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nonholo.data.cutting import GAP, Numbered, stretches, unbroken
from nonholo.data.preparing import SHORTEST_PIECE, Piece, Prepared, pooled
from nonholo.data.samples import Samples

MOST_TRAINING_SAMPLES = 200_000
MOST_VALIDATION_SAMPLES = 3000
LONGEST_GAP = 15  # usual steps that one path bridges, unless it has inputs, which a gap hides too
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


def raw_episodes(prepared: Prepared, split: Split) -> Numbered:
    """The measurements outside the test motion, cut only at long gaps, jumps and standstills."""
    tested: dict[int, list[float]] = {}
    for piece in split.test:
        tested.setdefault(piece.run, []).extend(piece.t[[0, -1]].tolist())
    episodes = []
    for run, (raw, whole) in enumerate(prepared.raw):
        if split.whole_runs and run in tested:
            continue
        assert raw.t is not None
        edges = np.sort(tested.get(run, []))
        free = np.searchsorted(edges, raw.t) % 2 + np.searchsorted(edges, raw.t, "right") % 2 == 0
        for part in unbroken(whole, to_smooth=True, gap=LONGEST_GAP if raw.u is None else GAP):
            assert part.t is not None
            rows = slice(*np.searchsorted(raw.t, [part.t[0], np.nextafter(part.t[-1], np.inf)]))
            own = (raw[rows][each] for each in stretches(free[rows]))
            episodes += [(run, x) for x in own if np.isfinite(x.q).sum(0).min() >= SHORTEST_PIECE]
    return episodes


def _dealt(units: list[tuple[int, Piece]], whole_runs: bool) -> Split:
    """Of every seven units, the second validates and the fourth tests."""
    train = [piece for index, piece in units if index % 7 not in (1, 3)]
    validation, test = ([piece for index, piece in units if index % 7 == x] for x in (1, 3))
    return Split(train, validation, test, whole_runs)


def _blocks(piece: Piece, size: float, guard: int) -> list[Piece]:
    edges = np.linspace(0, len(piece), max(1, round(len(piece) / size)) + 1).astype(int)
    return [piece[first + guard * (first > 0) : last] for first, last in pairwise(edges)]
