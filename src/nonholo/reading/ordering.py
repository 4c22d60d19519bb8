"""Rows in order of time: runs that start again, rows that came late, and wrong stamps."""

import numpy as np

from nonholo.errors import InputError

MOST_SHARED_TIMES = 0.1  # of the rows; more means that the times were rounded too coarsely
MOST_WRONG_TIMES = 0.05  # of the rows; more means that two runs overlap
OFF_THE_PATH = 4.0  # times what nine rows in ten stay within
SETTLED = 3  # rows on each side of a new start: fewer have only a wrong stamp


def restarts(t: np.ndarray) -> np.ndarray:
    """The rows at which time goes back to its beginning, or to before it, and stays there."""
    back = np.flatnonzero(t[1:] < t[:-1]) + 1
    back = back[(back >= SETTLED) & (back <= len(t) - SETTLED)]
    if not len(back) or not ((steps := np.diff(t)) > 0).any():
        return back[:0]
    usual, around = np.median(steps[steps > 0]), np.arange(SETTLED)
    before, after = t[back[:, None] - 1 - around].min(1), t[back[:, None] + around].max(1)
    far = t[back - 1] - t[back] >= 5 * usual
    beginning = np.median(t[:SETTLED]) + 1.5 * usual
    return np.asarray(back[far & (before > after) & (t[back] <= beginning)])


def strays(t: np.ndarray) -> np.ndarray:
    """Of rising times: the few first and last that are far from the rest."""
    if len(t) < 10 * SETTLED:
        return np.zeros(0, int)
    first, last, ends = t[SETTLED], t[-1 - SETTLED], np.r_[:SETTLED, len(t) - SETTLED : len(t)]
    return np.asarray(ends[np.maximum(first - t[ends], t[ends] - last) > 10 * (last - first)])


def is_reversed(t: np.ndarray) -> bool:
    return bool((t[1:] < t[:-1]).sum() > 4 * (t[1:] > t[:-1]).sum())


def in_order(
    source: str, t: np.ndarray, q: np.ndarray, lines: np.ndarray, notes: list[str]
) -> np.ndarray:
    """The places of one run's rows, sorted by time, with one row for each time."""
    rows = np.arange(len(t))
    if (descents := np.flatnonzero(t[1:] < t[:-1]) + 1).size:
        rows = np.argsort(t, kind="stable")
        wrong = _wrongly_stamped(t, q, rows, descents)
        if wrong.sum() > max(MOST_WRONG_TIMES * len(t), 2):
            worst = descents[np.argmax(t[descents - 1] - t[descents])]
            raise InputError(
                f"{source}, line {lines[worst]}: time runs backwards, by "
                f"{t[worst - 1] - t[worst]:.6g} s, and sorting gives no smooth motion. Add a "
                "column 'run' if another run begins there, or name the right clock with time=NAME."
            )
        note = f"sorted the rows at {len(descents):,} steps back in time, from line "
        note += str(lines[descents[0]])
        notes.append(
            "warning: " * bool(wrong.any())
            + note
            + f", and dropped {wrong.sum():,} whose times do not fit the motion" * bool(wrong.any())
        )
        rows = rows[~wrong]
        t, q = t[rows], q[rows]
    if not (repeats := np.flatnonzero(t[1:] == t[:-1]) + 1).size:
        return rows
    shared = repeats[(q[repeats] != q[repeats - 1]).any(1)]
    if len(shared) > MOST_SHARED_TIMES * len(t):
        raise InputError(
            f"{source}, line {lines[rows[shared[0]]]}: {len(shared):,} rows share their time with "
            "a different row. Export the times with more digits, or name a finer clock with "
            "time=NAME. If the rows belong to several bodies or runs, choose with body=, or name "
            "their column with run=NAME."
        )
    notes.append(f"dropped {len(repeats):,} rows that repeat a time")
    return np.delete(rows, repeats)


def _wrongly_stamped(
    t: np.ndarray, q: np.ndarray, order: np.ndarray, descents: np.ndarray
) -> np.ndarray:
    """Which sorted rows were out of place, and now stand off the path or far from the rest."""
    moved = _displaced(t)
    suspect = moved.copy()
    suspect[descents] = suspect[descents - 1] = True
    calm = ~(suspect[:-2] | suspect[1:-1] | suspect[2:])
    usual = np.quantile(_off_path(t, q)[calm], 0.9, axis=0) if calm.any() else 0.0
    off = _off_path(t[order], q[order]) > OFF_THE_PATH * usual + 1e-9 * np.ptp(q, axis=0)
    reach, placed = 20 * np.median(np.diff(t[order])), t[~moved] if not moved.all() else t
    far = (t < placed.min() - reach) | (t > placed.max() + reach)
    return np.asarray(far[order] | (suspect[order] & np.r_[False, off.any(1), False]))


def _displaced(t: np.ndarray) -> np.ndarray:
    """In each stretch of disorder, the rows that are too early or those too late: the fewer."""
    latest, earliest = np.maximum.accumulate(t), np.minimum.accumulate(t[::-1])[::-1]
    behind, ahead = t < latest, t > earliest
    stretch = np.r_[0, np.cumsum(latest[:-1] <= earliest[1:])]
    lead = (np.bincount(stretch, ahead) - np.bincount(stretch, behind))[stretch]
    return np.asarray((behind & (lead >= 0)) | (ahead & (lead <= 0)))


def _off_path(t: np.ndarray, q: np.ndarray) -> np.ndarray:
    """How far each inner row is from the line between its neighbours."""
    spans = t[2:] - t[:-2]
    share = np.divide(t[1:-1] - t[:-2], spans, out=np.zeros(len(spans)), where=spans != 0)
    return np.asarray(np.abs(q[1:-1] - q[:-2] - share[:, None] * (q[2:] - q[:-2])))
