"""Which motion trains a model, which chooses, and which tests."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nonholo.data.channels import times_of
from nonholo.data.cutting import Span, Stretch, sample_count

LEAST_SHARE = 0.04  # of the samples, in each set


class Split(NamedTuple):
    """Each set as spans of time. A formula is fitted to all that lies outside the test set."""

    train: list[Span]
    validation: list[Span]
    test: list[Span]
    whole_runs: bool


def hold_out(motion: Sequence[Stretch], may_memorise: bool = True) -> Split:
    """Whole runs where there are enough, or else blocks: neighbouring samples are near copies.

    A model whose form is given cannot memorise a path, and needs less to test it.
    """
    total, sizes = sample_count(motion), dict[int, int]()
    for run, episode in motion:
        sizes[run] = sizes.get(run, 0) + len(episode.q)
    sets = _dealt([Span(run, -np.inf, np.inf) for run in sorted(sizes)])
    if all(sum(sizes[x.run] for x in each) >= LEAST_SHARE * total for each in sets):
        return Split(*sets, whole_runs=True)
    size = total / (7 * min(4, 2 + total // 10_000))
    blocks = [block for stretch in motion for block in _blocks(stretch, size)]
    if not may_memorise:
        return Split(*_dealt(blocks), whole_runs=False)
    # A model can bridge a block in the middle by having memorised the path, but not the end.
    train, validation, test = _dealt(blocks[:-2])
    return Split(train, validation, test + blocks[-2:], whole_runs=False)


def _dealt(units: list[Span]) -> tuple[list[Span], list[Span], list[Span]]:
    """Of every seven units, the second validates and the fourth tests."""
    return [x for index, x in enumerate(units) if index % 7 not in (1, 3)], units[1::7], units[3::7]


def _blocks(stretch: Stretch, size: float) -> list[Span]:
    t = times_of(stretch.episode)
    edges = np.linspace(0, len(t), max(1, round(len(t) / size)) + 1).astype(int)
    return [
        Span(stretch.run, float(t[first]), float(t[last - 1])) for first, last in pairwise(edges)
    ]
