"""Smoothing again, with a rough model of the motion as a guide.

A spline fine enough for the motion lets much noise through. What the guide's accelerations leave
unexplained is small and slow, so a far coarser spline follows it, and keeps what the guide missed.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.interpolate import BSpline, make_interp_spline
from torch import Tensor

from nonholo.data.preparing import Piece
from nonholo.data.samples import Samples
from nonholo.data.smoothing import smoothed
from nonholo.data.splitting import Split

Guide = Callable[[Tensor, Tensor, Tensor], Tensor]  # q̈ of q, q̇ and u
COARSER = (4, 3, 2)  # the factors on the first smoothing's spacings, in order of preference
DEGREE = 3  # a higher one swings at the ends
MOST_LEFT = 1.3  # of what the first smoothing removed; more would be motion, and not noise
MOST_EVALUATIONS = 300_000  # beyond this, a recording is long enough to average its noise out
SHORTEST = 8  # samples; a shorter piece stays as it is
CHUNK = 4096


def is_affordable(split: Split, spacings: Sequence[int]) -> bool:
    return sum(map(len, split.train + split.validation)) <= MOST_EVALUATIONS * _stride(spacings)


def resmoothed(split: Split, guide: Guide, spacings: Sequence[int]) -> Split | None:
    """With the test pieces as they were. None where the guide cannot account for the motion of the
    validation pieces, which it has not seen."""
    noise = _removed(split.validation)
    for factor in COARSER:
        validation = _guided(split.validation, guide, spacings, factor)
        if (_removed(validation) <= MOST_LEFT * noise).all():
            train = _guided(split.train, guide, spacings, factor)
            return split._replace(train=train, validation=validation)
    return None


def _removed(pieces: list[Piece]) -> Tensor:
    return torch.cat([piece.measured - piece.samples.q for piece in pieces]).abs().mean(0)


def _stride(spacings: Sequence[int]) -> int:
    return max(1, min(spacings) // 4)


def _guided(pieces: list[Piece], guide: Guide, spacings: Sequence[int], factor: int) -> list[Piece]:
    short, long = ([x for x in pieces if (len(x) < SHORTEST) == side] for side in (True, False))
    coarse = [factor * spacing for spacing in spacings]
    for _ in range(2 if long else 0):  # the second time, the guide reads states with less noise
        paths = _paths(long, guide, _stride(spacings))
        long = [_along(piece, path, coarse) for piece, path in zip(long, paths, strict=True)]
    return long + short


def _paths(pieces: list[Piece], guide: Guide, stride: int) -> list[BSpline]:
    """For each piece, a path that has the guide's accelerations."""
    picked = [
        np.linspace(0, len(x) - 1, max(SHORTEST, len(x) // stride)).round().astype(int)
        for x in pieces
    ]
    states = Samples.joined(
        [x.samples[torch.from_numpy(rows)] for x, rows in zip(pieces, picked, strict=True)]
    )
    chunks = zip(*(x.split(CHUNK) for x in (states.q, states.qdot, states.u)), strict=True)
    qddot = torch.cat([guide(*chunk).detach() for chunk in chunks])
    parts = qddot.where(qddot.isfinite(), states.motion_rate).split(list(map(len, picked)))
    return [
        make_interp_spline(x.t.numpy()[rows], part.numpy()).antiderivative(2)
        for x, rows, part in zip(pieces, picked, parts, strict=True)
    ]


def _along(piece: Piece, path: BSpline, spacings: list[int]) -> Piece:
    t = piece.t.numpy()
    rest = smoothed(t, piece.measured.numpy() - path(t), spacings, 2, DEGREE)
    q, qdot, qddot = (torch.from_numpy(path(t, order) + x) for order, x in enumerate(rest))
    return replace(piece, samples=Samples(q, qdot, qdot, qddot, piece.samples.u))
