"""A vehicle's raw recording in stretches. Unlike smoothed pieces, they keep its standstills."""

from collections.abc import Sequence

import numpy as np
import torch

from nonholo.data.cutting import GAP, Numbered, stretches, unbroken
from nonholo.data.preparing import Piece, Prepared
from nonholo.data.samples import Samples, thinned
from nonholo.data.windows import LONGEST_GAP, averaged

CHORD = 0.2  # seconds, over which a rate is taken
PAST = 1.0  # seconds that a forecast sees
Span = tuple[int, float, float]  # of a run


def whole_drives(prepared: Prepared) -> Numbered:
    return [
        (run, part)
        for run, (_, whole) in enumerate(prepared.raw)
        if whole.t is not None and whole.u is not None and len(whole.t) > 1
        for part in unbroken(whole, False, max(GAP, LONGEST_GAP / np.median(np.diff(whole.t))))
    ]


def spans_of(pieces: Sequence[Piece], whole_runs: bool) -> list[Span]:
    """Neighbours are joined."""
    spans: list[Span] = []
    for run, first, last in sorted((x.run, float(x.t[0]), float(x.t[-1])) for x in pieces):
        if spans and spans[-1][0] == run and first - spans[-1][2] < PAST:
            first = spans.pop()[1]
        spans.append((run, -np.inf, np.inf) if whole_runs else (run, first, last))
    return spans


def cut(drives: Numbered, spans: Sequence[Span], inside: bool) -> Numbered:
    """What lies outside the spans; or inside, with the past that a forecast of it may see."""
    parts = []
    for run, drive in drives:
        assert drive.t is not None
        within = np.zeros(len(drive.t), bool)
        for _, first, last in (x for x in spans if x[0] == run):
            within |= (drive.t >= first - PAST * inside) & (drive.t <= last)
        parts += [
            (run, drive[rows]) for rows in stretches(within == inside) if rows.stop - rows.start > 1
        ]
    return parts


def samples_of(drives: Numbered, most: int = 5000) -> Samples | None:
    """Rates from differences of mean positions, which no choice of a smoothing can spoil."""
    parts = []
    for _, drive in drives:
        assert drive.t is not None and drive.u is not None
        if len(edges := np.arange(drive.t[0], drive.t[-1], CHORD / 2)) > 3:
            q, u = (averaged(drive.t, x, edges, held=False).T for x in (drive.q, drive.u))
            qdot, qddot = (q[2:] - q[:-2]) / CHORD, np.diff(q, 2, axis=0) / (CHORD / 2) ** 2
            middle = (q[2:] + 4 * q[1:-1] + q[:-2]) / 6
            parts.append(Samples(*map(torch.tensor, (middle, qdot, qdot, qddot, u[1:-1]))))
    return thinned(Samples.joined(parts), most) if parts else None
