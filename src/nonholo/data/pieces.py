"""Unbroken motion with its rates, as a smoothing or the recording itself gives them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nonholo.data.recording import Episode
from nonholo.data.samples import Samples, evenly


@dataclass(frozen=True)
class Piece:
    """`measured` are the positions, with NaN for a missing one. Without times, `t` counts rows."""

    run: int
    t: np.ndarray
    measured: np.ndarray
    samples: Samples

    def __len__(self) -> int:
        return len(self.t)

    def __getitem__(self, rows: slice) -> "Piece":
        return Piece(self.run, self.t[rows], self.measured[rows], self.samples[rows])

    @property
    def episode(self) -> Episode:
        return Episode(self.t, self.measured, u=self.samples.u if self.samples.u.shape[1] else None)


def pooled(pieces: Sequence[Piece], most: int) -> Samples:
    return evenly(Samples.joined([piece.samples for piece in pieces]), most)
