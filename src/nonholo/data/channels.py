"""One measured quantity, with the times at which it was measured."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nonholo.data.recording import Episode


@dataclass(frozen=True)
class Channel:
    """`measures` is a numbered variable, such as q0 for the first coordinate.

    `times` has a sorted array for each episode, and `values` has them all in a row. Each may be
    the mean of a bin with `counts` samples, whose times have the variance `widths`.
    """

    measures: str
    times: list[np.ndarray]
    values: np.ndarray
    counts: np.ndarray | float = 1.0
    widths: np.ndarray | float = 0.0

    @cached_property
    def spread(self) -> float:
        return float(self.values.std()) or 1.0

    @cached_property
    def step(self) -> float:
        """The usual time between two samples."""
        return float(np.median(np.concatenate([*map(np.diff, self.times)])))

    def binned(self, seconds: float) -> "Channel":
        """With the means over at most so many seconds, where that is two samples or more."""
        if not (length := self.step * np.floor(seconds / self.step + 0.01)) > self.step:
            return self
        # A quarter of a step keeps rounding and jitter from moving a sample across an edge.
        bins = [np.floor((t - t[:1] + self.step / 4) / length) for t in self.times]
        firsts = [np.diff(x, prepend=-1) > 0 for x in bins]
        t, edges = np.concatenate(self.times), np.flatnonzero(np.concatenate(firsts))
        counts = np.diff(edges, append=len(t))
        middles, values = (np.add.reduceat(x, edges) / counts for x in (t, self.values))
        widths = np.add.reduceat((t - middles.repeat(counts)) ** 2, edges) / counts
        times = np.split(middles, np.cumsum([x.sum() for x in firsts])[:-1])
        return Channel(self.measures, times, values, 1.0 * counts, widths)

    def by_episode(self) -> list[np.ndarray]:
        return np.split(self.values, np.cumsum([*map(len, self.times)])[:-1])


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


def sensors_as_positions(episodes: Sequence[Episode]) -> list[Episode]:
    """Whatever smooths positions then smooths the sensors' readings. Empty if there are none."""
    return [Episode(x.t, x.readings) for x in episodes if x.readings is not None]


def times_of(episode: Episode) -> np.ndarray:
    """States that have no times are counted instead."""
    return np.arange(len(episode.q), dtype=float) if episode.t is None else episode.t


def sample_step(episodes: Sequence[Episode]) -> float:
    return float(np.median(np.concatenate([np.diff(times_of(x)) for x in episodes])))


def duration(episodes: Sequence[Episode]) -> float:
    return float(sum(np.ptp(times_of(episode)) for episode in episodes))
