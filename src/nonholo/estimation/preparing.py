"""A recording made ready: without strays, cut where it is broken, and smoothed on request."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from nonholo.data.channels import sample_step, times_of
from nonholo.data.cutting import (
    SHORTEST,
    Span,
    Stretch,
    cut,
    moving,
    sample_count,
    true_slices,
    without_gaps,
)
from nonholo.data.mass import Mass, with_momenta
from nonholo.data.pieces import Piece
from nonholo.data.recording import FEWEST_SAMPLES, Episode, Recording, with_partial_rows
from nonholo.data.samples import Samples
from nonholo.data.time_scale import shortest_swing
from nonholo.errors import InputError
from nonholo.estimation.measurements import Measurements
from nonholo.estimation.outliers import jolts, without_repeats, without_strays
from nonholo.estimation.smoothing import Smoothed, spacing_and_bins
from nonholo.mechanics.dynamics import Form

STILL = 0.02  # of the usual speed
LOOSE_END = 3.0  # of a smoothing, in its time scales


class Prepared:
    """`stretches` are unbroken, and `motion` is the same without rests and jumps.

    Its samples are in this `form`, for which momenta are recorded or follow from the `mass`.
    Where the state is only `partly_seen`, what seems to rest may not, so nothing is cut.
    """

    def __init__(
        self, recording: Recording, form: Form, mass: Mass | None = None, partly_seen: bool = False
    ) -> None:
        given, self.partly_seen = set(recording.quantities), partly_seen
        if form == "p" and "p" not in given and mass is None:
            raise InputError(
                "A Hamiltonian model needs momenta, and the recording has none. Add columns p_x, "
                "give the mass matrix, or use model=lagrangian."
            )
        self.recorded_momenta = form == "p" and "p" in given
        self.mass = mass if form == "p" and not self.recorded_momenta else None
        chains = (
            [["q", "qdot"], ["p", "pdot"]] if self.recorded_momenta else [["q", "qdot", "qddot"]]
        )
        # Each starts with the highest quantity that was measured, and goes on with its derivatives.
        self.missing = [x[x[1] in given :] for x in chains if not given.issuperset(x[1:])]
        self.timed = "t" in given
        if self.missing and not self.timed:
            raise InputError(
                f"The recording has neither times nor {self.missing[0][-1]}. Give rate=HZ."
            )
        self.positions_alone = recording.positions_alone
        if partly_seen and not self.positions_alone:
            raise InputError(
                "Hidden coordinates, states and sensors need a recording in time. Give its times, "
                "and name any column of accelerations as a sensor."
            )
        runs, self.strays = recording.runs, 0
        if self.positions_alone:
            whole = [without_repeats(with_partial_rows(x)) for x in runs]
            runs = [*map(without_strays, whole)]
            self.strays = sum(
                int(np.isnan(x.q).sum() - np.isnan(y.q).sum())
                for x, y in zip(runs, whole, strict=True)
            )
        runs = [replace(run, t=times_of(run)) for run in runs]
        self.stretches = [
            Stretch(k, part) for k, run in enumerate(runs) for part in without_gaps(run)
        ]
        self.motion = moving(self.stretches) if self.missing and not partly_seen else self.stretches
        if partly_seen:
            self.motion = [x for x in self.stretches if x.episode.usable >= SHORTEST]
        require_enough(sample_count(self.motion))

    @cached_property
    def are_paths(self) -> bool:
        """Whether the rows step along their velocities. A column of times does not settle it."""
        if self.missing:
            return True
        q, qdot = (
            np.concatenate([getattr(x, key) for _, x in self.motion])[:5000]
            for key in ("q", "qdot")
        )
        unit = qdot.std(0).clip(1e-100)
        steps, velocities = np.diff(q, axis=0) / unit, qdot[1:] / unit
        sizes = np.linalg.norm(steps, axis=1) * np.linalg.norm(velocities, axis=1)
        return bool(np.quantile((steps * velocities).sum(1) / sizes.clip(1e-100), 0.25) > 0.9)

    def without(self, spans: Sequence[Span]) -> "Prepared":
        """With these spans cut out of the `motion`."""
        other, parts = copy(self), cut(self.motion, spans, inside=False)
        other.motion = [x for x in parts if x.episode.usable >= SHORTEST]
        return other

    def within(self, spans: Sequence[Span], inside: bool = True) -> list[Stretch]:
        """The motion, in stretches that are long enough to use."""
        shortest, parts = SHORTEST // 2 if self.missing else 1, cut(self.motion, spans, inside)
        return [x for x in parts if x.episode.usable >= shortest]

    def pieces(self, stretches: Sequence[Stretch], in_velocities: bool = False) -> list[Piece]:
        """Without loose ends, jolts and standstills, where they had to be smoothed."""
        episodes = [x.episode for x in stretches]
        usable = [np.ones(len(x.episode.q), bool) for x in stretches]
        for chain in self.missing:
            episodes, reliable = _differentiated(episodes, chain)
            usable = [x & y for x, y in zip(usable, reliable, strict=True)]
        pieces = [
            Piece(run, times_of(raw), raw.q, self._samples(episode, in_velocities))
            for (run, raw), episode in zip(stretches, episodes, strict=True)
        ]
        if not self.missing:
            return pieces
        usual = np.quantile(np.abs(np.concatenate([x.samples.qdot for x in pieces])), 0.99, axis=0)
        for piece, keep in zip(pieces, usable, strict=True):
            turning = max(SHORTEST, shortest_swing(piece.samples.q.T) / 4)
            for rest in true_slices((np.abs(piece.samples.qdot) <= STILL * usual).all(1)):
                keep[rest] &= rest.stop - rest.start < turning  # a mere turning point stays
        kept = [
            x[rows] for x, keep in zip(pieces, usable, strict=True) for rows in true_slices(keep)
        ]
        return [x for x in kept if len(x) > 4] or pieces

    def _samples(self, episode: Episode, in_velocities: bool) -> Samples:
        q, qdot = episode.q, episode.qdot
        u = q[:, :0] if episode.u is None else episode.u
        if self.recorded_momenta:
            return Samples(q, episode.p, qdot, episode.pdot, u)
        samples = Samples(q, qdot, qdot, episode.qddot, u)
        return samples if self.mass is None or in_velocities else with_momenta(samples, self.mass)


def require_enough(count: int) -> None:
    if count < FEWEST_SAMPLES:
        raise InputError(
            f"The recording has {count} usable samples of motion: expected at least "
            f"{FEWEST_SAMPLES}, in unbroken stretches of {SHORTEST} or more. Record for longer."
        )


def _differentiated(
    episodes: list[Episode], chain: list[str]
) -> tuple[list[Episode], list[np.ndarray]]:
    """With the `chain` from a smoothing of its first quantity, and the rows where that is good."""
    series = [Episode(x.t, getattr(x, chain[0])) for x in episodes]
    spacing, bins = spacing_and_bins(series)
    smoothed = Smoothed.of(Measurements(series, spacing, bins=bins))
    times = [*map(times_of, series)]
    derivatives, edges = smoothed.derivatives(times, len(chain)), np.cumsum([*map(len, times)])[:-1]
    misses = (np.concatenate([x.q for x in series]) - derivatives[0]) / smoothed.noise
    # A very wide smoothing, as for a steady speed, has little noise even at its ends.
    reaches, usual = LOOSE_END * smoothed.time_scales(), np.quantile([*map(np.ptp, times)], 0.75)
    margin = min(max(reaches.min(), sample_step(series), min(reaches.max(), usual / 10)), usual / 4)
    done, reliable = [], []
    for episode, t, miss, *parts in zip(
        episodes, times, *(np.split(x, edges) for x in (misses, *derivatives)), strict=True
    ):
        changes: dict[str, Any] = dict(zip(chain, parts, strict=True))
        done.append(replace(episode, **changes))
        ends = np.r_[t[0], t[jolts(miss)], t[-1]]
        after = np.searchsorted(ends, t).clip(1)
        reliable.append(np.minimum(ends[after] - t, t - ends[after - 1]) >= margin)
    return done, reliable
