"""Where a run is broken: at gaps, at jumps, and where it rests."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter, minimum_filter1d

from nonholo.data.channels import times_of
from nonholo.data.noise_level import noise_levels
from nonholo.data.recording import Episode
from nonholo.data.time_scale import shortest_swing

GAP = 4.5  # usual steps; a few lost frames are bridged
LONGEST_GAP = 15  # usual steps that one path bridges, unless it has inputs, which a gap hides too
FROZEN = 5  # equal rows in a row: a standstill, or a tracker that repeats its last fix
SEVERAL_COUNTS = 2.5  # times the smallest change of a column: no step of an encoder at a crawl
IDLE, IDLE_BAND = 50, 8.0  # thinned samples that stay within this many deviations of the noise
JUMP = 8.0  # times the speed of the steps nearby, and that which most steps keep below
SHORTEST = 20  # samples in a stretch that can be smoothed


class Stretch(NamedTuple):
    """A part of the run with this number."""

    run: int
    episode: Episode


class Span(NamedTuple):
    run: int
    first: float
    last: float


def sample_count(stretches: Sequence[Stretch]) -> int:
    return sum(len(x.episode.q) for x in stretches)


def without_gaps(run: Episode, gap: float = LONGEST_GAP) -> list[Episode]:
    """A gap in any one coordinate counts too."""
    if run.t is None or len(run.t) < 2:
        return [run]
    joined = np.ones(len(run.t) - 1, bool)
    for seen in np.isfinite(run.q if run.q.size or run.readings is None else run.readings).T:
        if len(times := run.t[seen]) < 2:
            return []
        steps = np.r_[np.inf, np.diff(times), np.inf]
        joined &= steps[np.searchsorted(times, run.t[:-1], "right")] < gap * np.median(steps[1:-1])
    return _linked(run, joined)


def moving(stretches: Sequence[Stretch]) -> list[Stretch]:
    """Without rests and jumps. At rest every direction looks forbidden."""
    parts = (Stretch(run, part) for run, episode in stretches for part in _moving(episode))
    return [x for x in parts if x.episode.usable >= SHORTEST]


def _moving(episode: Episode) -> list[Episode]:
    t, seen = times_of(episode), np.isfinite(episode.q).T
    if episode.usable < SHORTEST:
        return []
    q = np.array(
        [np.interp(t, t[rows], x[rows]) for x, rows in zip(episode.q.T, seen, strict=True)]
    ).T
    steps, changes = np.diff(t), np.abs(np.diff(q, axis=0))
    joined = steps < (LONGEST_GAP if episode.u is None else GAP) * np.median(steps)
    for speed in changes.T / steps:
        if speed.any():
            usual = np.quantile(speed[speed > 0], 0.8)
            joined &= speed <= JUMP * np.maximum(usual, median_filter(speed, 21))
    swing = shortest_swing(q.T)
    for rest in _idle(Episode(t, q), swing):
        joined[rest] = False
    counts = np.where(changes > 0, changes, np.inf).min(0)
    for repeats in true_slices((changes == 0).all(1)):
        # An encoder repeats itself in any slow motion too, but then goes on by a single count.
        is_lost = (changes[repeats.stop : repeats.stop + 1] > SEVERAL_COUNTS * counts).any()
        if repeats.stop - repeats.start >= max(FROZEN, 0 if is_lost else swing / 4):
            joined[repeats.start : repeats.stop + 1] = False  # and the jump that ends it
    return _linked(episode, joined)


def _idle(episode: Episode, swing: float) -> list[slice]:
    """Long stretches of nothing but noise, which would otherwise set every later scale."""
    # A fast log is thinned, or a mere turning point would stay within the noise for as long.
    stride = max(1, int(swing / (2 * IDLE)))
    if len(q := episode.q[::stride]) < 2 * IDLE:
        return []
    band = IDLE_BAND * np.nan_to_num(noise_levels([episode[::stride]]))
    spans = maximum_filter1d(q, IDLE, axis=0) - minimum_filter1d(q, IDLE, axis=0)
    quiet = (rows for rows in true_slices((spans <= band).all(1)) if rows.stop - rows.start >= IDLE)
    rests = (rows for rows in quiet if (np.ptp(q[rows], axis=0) <= 1.5 * band).all())
    return [slice(stride * rows.start, stride * rows.stop) for rows in rests]


def _linked(episode: Episode, joined: np.ndarray) -> list[Episode]:
    return [episode[links.start : links.stop + 1] for links in true_slices(joined)]


def cut(stretches: Sequence[Stretch], spans: Sequence[Span], inside: bool) -> list[Stretch]:
    """What lies within the spans, or else what lies outside them."""
    of_run, parts = dict[int, list[Span]](), list[Stretch]()
    for span in spans:
        of_run.setdefault(span.run, []).append(span)
    for run, episode in stretches:
        t = times_of(episode)
        within = np.zeros(len(t), bool)
        for _, first, last in of_run.get(run, []):
            within |= (t >= first) & (t <= last)
        parts += [Stretch(run, episode[rows]) for rows in true_slices(within == inside)]
    return parts


def merged(spans: Sequence[Span]) -> list[Span]:
    """In order, and with those that overlap as one."""
    found: list[Span] = []
    for span in sorted(spans):
        if found and found[-1].run == span.run and span.first <= found[-1].last:
            found[-1] = found[-1]._replace(last=max(span.last, found[-1].last))
        else:
            found.append(span)
    return found


def true_slices(mask: np.ndarray) -> Iterator[slice]:
    edges = np.flatnonzero(np.diff(np.r_[False, mask, False]))
    return map(slice, edges[::2], edges[1::2])
