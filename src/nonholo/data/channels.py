"""One measured quantity, with the times at which it was measured."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nonholo.data.recording import Episode


@dataclass(frozen=True)
class Channel:
    """`measures` is a numbered variable, such as q0 for the first coordinate.

    `times` has a sorted array for each episode, and `values` has them all in a row.
    """

    measures: str
    times: list[np.ndarray]
    values: np.ndarray

    @property
    def spread(self) -> float:
        return float(self.values.std()) or 1.0


def position_channels(episodes: Sequence[Episode]) -> list[Channel]:
    """One for each coordinate, without its empty cells."""
    channels = []
    for index in range(episodes[0].q.shape[1]):
        seen = [np.isfinite(episode.q[:, index]) for episode in episodes]
        pairs = [
            (times_of(x)[rows], x.q[rows, index]) for x, rows in zip(episodes, seen, strict=True)
        ]
        times, values = zip(*pairs, strict=True)
        channels.append(Channel(f"q{index}", list(times), np.concatenate(values)))
    return channels


def times_of(episode: Episode) -> np.ndarray:
    """States that have no times are counted instead."""
    return np.arange(len(episode.q), dtype=float) if episode.t is None else episode.t


def sample_step(episodes: Sequence[Episode]) -> float:
    return float(np.median(np.concatenate([np.diff(times_of(x)) for x in episodes])))


def duration(episodes: Sequence[Episode]) -> float:
    return float(sum(np.ptp(times_of(episode)) for episode in episodes))
