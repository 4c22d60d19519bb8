"""Angles made continuous: over their branch cut, and where a tracker swaps its markers."""

import numpy as np

from nonholo.data.recording import Episode
from nonholo.errors import InputError
from nonholo.reading.quantities import Quantities
from nonholo.reading.table import Table, words

NEAR_HALF_TURN = 0.5  # radians
LONGEST_BLINK = 0.5  # seconds: out of sight for longer, even a resting body may turn round
TURN_IN_A_GAP = 1.0  # radians: where the body could turn by more, a half turn may be real
MOST_FLIPPED = 0.25  # of the rows; with more, the others may be the flipped ones
MOST_FLIPPED_FIRST = 0.02  # the same, if they include the first, on which a tracker is set up


def with_continuous_angles(
    table: Table, quantities: Quantities, episodes: list[Episode], flips: str | None
) -> list[Episode]:
    """See the setting `flips`. The yaw and roll of a tumbling body really leap by half turns."""
    if table.tumbles or {"pitch", "roll"} <= {*words(" ".join(quantities.angles))}:
        flips = flips or "keep"
    for place, (name, column) in enumerate(quantities.coordinates.items()):
        paths = [episode.q[:, place] for episode in episodes]
        if name in quantities.angles:
            if not column.unit:
                _check_radians(table, name, paths)
            for episode, path in zip(episodes, paths, strict=True):
                _unwrap(table, name, np.asarray(episode.t), path, flips)
        elif _wraps_like_an_angle(paths):
            table.warn(f"'{name}' jumps by a full turn. If it is an angle, say angles=[{name}]")
    return [x[np.isfinite(x.q).all(1)] if np.isnan(x.q).any() else x for x in episodes]


def _check_radians(table: Table, name: str, runs: list[np.ndarray]) -> None:
    """Refuses an angle without a unit that moves like degrees, and points out one that may."""
    jumps, span = _jumps(runs), _span(runs)
    if span <= 4 * np.pi:
        return
    wraps_at_360 = (jumps > 270) & (span < 365)
    off_a_flip = np.abs(jumps - np.pi * np.clip(np.round(jumps / np.pi), 1, 2))
    is_flip = (off_a_flip < NEAR_HALF_TURN) & (np.median(jumps) < NEAR_HALF_TURN / 2)
    too_fast = (jumps > 2) & (np.abs(jumps - 2 * np.pi) > 1) & ~is_flip
    if wraps_at_360.any() or too_fast.mean() > 0.02:
        raise InputError(
            f"{table.source}: the angle '{name}' moves by {jumps[too_fast].max():.3g} in one step, "
            f"which looks like degrees. Say which with units={{{name}: deg}} or "
            f"units={{{name}: rad}}."
        )
    if span > 6 * np.pi:
        table.warn(
            f"the angle '{name}' spans {span:.0f}, which is read as radians. "
            f"If it is in degrees, say so with units={{{name}: deg}}"
        )


def _wraps_like_an_angle(runs: list[np.ndarray]) -> bool:
    if not 5 < (span := _span(runs)) < 365:
        return False
    jumps = _jumps(runs)
    full_turn = 5 if span < 2.02 * np.pi else 270  # in radians or in degrees, less a step
    return bool((jumps > full_turn).any() and np.median(jumps) < span / 20)


def _span(runs: list[np.ndarray]) -> float:
    return float(max(run.max() for run in runs) - min(run.min() for run in runs))


def _jumps(runs: list[np.ndarray]) -> np.ndarray:
    jumps = np.concatenate([np.diff(run) for run in runs])
    return np.abs(jumps, out=jumps)


def _unwrap(table: Table, name: str, t: np.ndarray, angle: np.ndarray, flips: str | None) -> None:
    """Changes `angle` in place. A row in the middle of a flip becomes NaN."""
    changes = np.abs(np.diff(angle))
    if not len(leaps := changes[changes > NEAR_HALF_TURN]):
        return
    is_unwrapped = np.ptp(angle) > 2.3 * np.pi
    flipped = midway = np.zeros(len(t), bool)
    if flips != "keep" and (np.abs(leaps - 2 * np.pi) > NEAR_HALF_TURN).any():
        flipped, midway = _flipped_rows(t, angle, trust_first=flips == "first")
    if flipped.any():
        if not flips and flipped.mean() > (MOST_FLIPPED_FIRST if flipped[0] else MOST_FLIPPED):
            raise InputError(
                f"{table.source}: the angle '{name}' flips by half a turn, first after "
                f"{t[np.diff(flipped).argmax()] - t[0]:.4g} s, and either side may be right. Say "
                "flips=first if the first row is right, flips=most if most rows are, or "
                "flips=keep if the half turns are real."
            )
        table.note(f"turned '{name}' back by 180° in {flipped.sum():,} rows, as where markers swap")
        angle -= np.pi * flipped * np.sign(angle[0] or 1)
        for row in np.flatnonzero(midway):  # so that no full turn is counted there
            angle[row] = angle[row - 1]
    turns = np.round(np.diff(angle) / (2 * np.pi))
    if is_unwrapped:  # such an angle may really turn a long way during a gap
        turns *= (np.diff(t) < 2.5 * np.median(np.diff(t))) | np.diff(flipped)
    angle[1:] -= 2 * np.pi * np.cumsum(turns)
    angle[midway] = np.nan


def _flipped_rows(t: np.ndarray, angle: np.ndarray, trust_first: bool) -> tuple[np.ndarray, ...]:
    """The rows that are half a turn off, and those that a tracker's filter left on the way."""
    off_half_turns = np.abs(np.diff(angle) - np.pi * np.round(np.diff(angle) / np.pi))
    flipped, midway = np.zeros((2, len(t)), bool)
    if np.quantile(off_half_turns, 0.9) > NEAR_HALF_TURN / 2:
        return flipped, midway  # it moves too fast for a flip to show
    is_leap = off_half_turns > NEAR_HALF_TURN
    steady = np.flatnonzero(np.r_[True, ~(is_leap[1:] & is_leap[:-1]), True])
    changes, waits = np.diff(angle[steady]), np.diff(t[steady])
    is_flip = np.cos(changes) < -np.cos(NEAR_HALF_TURN)
    if not 0 < is_flip.mean() < 0.8:
        return flipped, midway
    is_watched = np.quantile(off_half_turns / np.diff(t), 0.9) * waits < TURN_IN_A_GAP
    is_watched &= waits < max(LONGEST_BLINK, 2.5 * np.median(waits))
    # Each stretch between two gaps is judged by itself: by its first row, or by most of its rows.
    stretch = np.r_[0, np.cumsum(~is_watched)]
    is_odd = np.r_[0, np.cumsum(is_flip & is_watched)] % 2 == 1
    odd_is_right = 2 * np.bincount(stretch, is_odd) > np.bincount(stretch)
    if trust_first:
        odd_is_right = is_odd[np.r_[True, ~is_watched]]
    last_steady = np.searchsorted(steady, np.arange(len(t)), "right") - 1
    midway = np.r_[is_flip & is_watched, False][last_steady]
    midway[steady] = False
    return (is_odd != odd_is_right[stretch])[last_steady], midway
