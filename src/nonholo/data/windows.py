"""Stretches of a drive on one grid in time: a past that is seen, and a future to forecast."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nonholo.data.recording import Episode
from nonholo.data.samples import evenly

STEP = 1 / 30  # seconds
SUBSTEPS = 4  # of the commands
LONGEST_GAP = 0.3  # seconds without a pose that a line may bridge
FIRST_SLOPE = 0.15  # seconds, over which the first velocity is measured


def averaged(t: np.ndarray, values: np.ndarray, edges: np.ndarray, held: bool) -> np.ndarray:
    """The means between `edges` (cells + 1, ...), as (columns, cells, ...). NaN is skipped.

    Values are joined by lines, or `held` until the next. They stay level beyond the ends.
    """
    means = []
    for column in values.T:
        seen = np.isfinite(column)
        times, own = t[seen], column[seen] - column[seen][0]
        slopes = np.r_[np.diff(own) / np.diff(times) * (not held), 0]
        steps = np.diff(times)
        areas = np.r_[0, np.cumsum(steps * (own[:-1] + slopes[:-1] * steps / 2))]
        place = (np.searchsorted(times, edges, "right") - 1).clip(0)
        since = (edges - times[place]).clip(0)
        total = areas[place] + since * (own[place] + slopes[place] * since / 2)
        means.append(np.diff(total, axis=0) / np.diff(edges, axis=0) + column[seen][0])
    return np.array(means).reshape(values.shape[1], len(edges) - 1, *edges.shape[1:])


@dataclass(frozen=True)
class Windows:
    """Arrays have the window last.

    `seen` (n, past, ·) has each past step's mean positions or NaN, and `start` (2, n, ·) the
    first positions and their rates. `recorded` (n, ahead, ·) is at the end of each later step.
    `commands` (k, substeps, ·) span both. A window `began` at a time of its `episode`.
    """

    start: np.ndarray
    seen: np.ndarray
    recorded: np.ndarray
    commands: np.ndarray
    began: np.ndarray
    episode: np.ndarray

    @property
    def past(self) -> int:
        return int(self.seen.shape[1])

    @property
    def ahead(self) -> int:
        return int(self.recorded.shape[1])

    def __len__(self) -> int:
        return len(self.began)

    def __getitem__(self, which: slice | np.ndarray) -> Self:
        return type(self)(*(x[..., which] for x in vars(self).values()))

    def thinned(self, most: int) -> Self:
        return evenly(self, most)

    def shortened(self, ahead: int) -> Self:
        commands = self.commands[:, : (self.past + ahead) * SUBSTEPS]
        return replace(self, recorded=self.recorded[:, :ahead], commands=commands)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        arrays = zip(*(vars(x).values() for x in parts), strict=True)
        return cls(*(np.concatenate(x, -1) for x in arrays))

    @classmethod
    def at(
        cls, episode: Episode, began: np.ndarray, past: int, ahead: int, number: int = 0
    ) -> Self:
        t, q, u = episode.t, episode.q, episode.u
        assert t is not None and u is not None
        edges = began + STEP * np.arange(past + ahead + 1)[:, None]
        fine = began + STEP / SUBSTEPS * np.arange((past + ahead) * SUBSTEPS + 1)[:, None]
        first = np.maximum(began, t[0])
        ends = np.array([first, np.minimum(first + FIRST_SLOPE, edges[past])])
        early, late = np.array(
            [np.interp(ends, t[np.isfinite(x)], x[np.isfinite(x)]) for x in q.T]
        ).swapaxes(0, 1)
        rate = (late - early) / np.diff(ends, axis=0)
        seen = averaged(t, q, edges[: past + 1], held=False)
        lead = first - began  # before the first measurement, the motion is taken to be steady
        seen[:, 0] -= rate * lead**2 / (2 * STEP)
        for own, column in zip(seen, q.T, strict=True):
            times = np.r_[-np.inf, t[np.isfinite(column)], np.inf]
            after = np.searchsorted(times, edges[1 : past + 1] - 1e-6)
            own[times[after] - times[after - 1] > LONGEST_GAP] = np.nan
        recorded = averaged(t, q, edges[past:] + STEP / 2, held=False)
        start = np.array([early - rate * lead, rate])
        return cls(
            start,
            seen,
            recorded,
            averaged(t, u, fine, held=True),
            began,
            np.full(len(began), number),
        )

    @classmethod
    def of(cls, episodes: Sequence[Episode], past: int, ahead: int, every: float) -> Self | None:
        """One `every` so many seconds. None where no episode is long enough."""
        parts = []
        for number, episode in enumerate(episodes):
            assert episode.t is not None
            began = np.arange(episode.t[0], episode.t[-1] - STEP * (past + ahead + 0.5), every)
            parts += [cls.at(episode, began, past, ahead, number)] if len(began) else []
        return cls.joined(parts) if parts else None
