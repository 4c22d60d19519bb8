"""Angles made continuous: over their branch cut, and where a tracker swaps its markers."""

import numpy as np

from nonholo.data.recording import Episode
from nonholo.errors import InputError

NEAR_HALF_TURN = 0.5  # radians
LONGEST_BLINK = 0.5  # seconds: out of sight for longer, even a resting body may turn round
TURN_IN_A_GAP = 1.0  # radians: where the body could turn by more, a half turn may be real


def treat_angle(
    source: str, name: str, unit: str, index: int, episodes: list[Episode], lines: list[np.ndarray]
) -> list[str]:
    """Unwraps a declared angle, and points out one that looks like degrees."""
    jumps, span = _jumps(episodes, index), _span(episodes, index)
    in_degrees = (jumps > 270) & (span < 365)
    if not unit and span > 4 * np.pi:
        whole = np.abs(jumps - np.pi * np.clip(np.round(jumps / np.pi), 1, 2))
        flips = (whole < NEAR_HALF_TURN) & (np.median(jumps) < NEAR_HALF_TURN / 2)
        too_fast = in_degrees | ((jumps > 2) & (np.abs(jumps - 2 * np.pi) > 1) & ~flips)
        if in_degrees.any() or too_fast.mean() > 0.02:
            raise InputError(
                f"{source}, line {_line(lines, too_fast)}: the angle '{name}' moves by "
                f"{jumps[too_fast.argmax()]:.3g} in one step, which looks like degrees. Say which "
                f"with units={{{name}: deg}} or units={{{name}: rad}}."
            )
    notes = []
    jumping = [x for x in episodes if len(x.q) > 1] if jumps.max(initial=0) > np.pi / 2 else []
    if flipped := sum(_unwrap(episode, index) for episode in jumping):
        notes.append(f"turned '{name}' back by 180° in {flipped:,} rows, as where markers swap")
    if not unit and span > 6 * np.pi:
        notes.append(
            f"warning: the angle '{name}' spans {span:.0f}, which is read as radians. "
            f"If it is in degrees, say so with units={{{name}: deg}}"
        )
    return notes


def doubt_length(
    name: str, index: int, episodes: list[Episode], lines: list[np.ndarray]
) -> list[str]:
    """Points out a column that was not declared an angle, but wraps like one."""
    if not 5 < (span := _span(episodes, index)) < 365:
        return []
    jumps = _jumps(episodes, index)
    wraps = jumps > (5 if span < 2.02 * np.pi else 270)
    if not wraps.any() or np.median(jumps) >= span / 20:
        return []
    return [
        f"warning: '{name}' jumps by a full turn at line {_line(lines, wraps)}. "
        f"If it is an angle, say so with angles=[{name}]"
    ]


def _span(episodes: list[Episode], index: int) -> float:
    columns = [episode.q[:, index] for episode in episodes]
    return float(max(x.max() for x in columns) - min(x.min() for x in columns))


def _jumps(episodes: list[Episode], index: int) -> np.ndarray:
    jumps = np.concatenate([np.diff(episode.q[:, index]) for episode in episodes])
    return np.abs(jumps, out=jumps)


def _line(lines: list[np.ndarray], steps: np.ndarray) -> int:
    return int(np.concatenate([own[1:] for own in lines])[steps.argmax()])


def _unwrap(episode: Episode, index: int) -> int:
    """Returns how many rows had flipped. Most rows of each unbroken stretch are taken as right."""
    assert episode.t is not None
    angle, steps = episode.q[:, index], np.diff(episode.t)
    changes = np.diff(angle)
    halves = np.round(changes / np.pi)
    rest = np.abs(changes - np.pi * halves)
    odd = (halves % 2 == 1) & (rest < NEAR_HALF_TURN)
    flipped = np.zeros(len(angle), bool)
    # An angle that is unwrapped already may really turn a long way during a gap.
    unwrapped = np.ptp(angle) > 2.3 * np.pi
    if odd.any() and np.quantile(rest, 0.9) < NEAR_HALF_TURN / 2 and odd.mean() < 0.8:
        sure = np.quantile(rest / steps, 0.9) * steps < TURN_IN_A_GAP
        sure &= steps < max(LONGEST_BLINK, 2.5 * np.median(steps))
        flipped, stretch = np.r_[0, np.cumsum(odd & sure)] % 2 == 1, np.r_[0, np.cumsum(~sure)]
        flipped ^= (2 * np.bincount(stretch, flipped) > np.bincount(stretch))[stretch]
        angle -= np.pi * flipped * np.sign(angle[0] or 1)
    turns = np.round(np.diff(angle) / (2 * np.pi))
    if unwrapped:
        turns *= (steps < 2.5 * np.median(steps)) | (flipped[1:] != flipped[:-1])
    angle[1:] -= 2 * np.pi * np.cumsum(turns)
    return int(flipped.sum())
