"""Whether a recording holds any motion, or only noise."""

from collections.abc import Sequence

import numpy as np

from nonholo.data.channels import position_channels, sensors_as_positions
from nonholo.data.recording import FEWEST_SAMPLES, Recording, with_partial_rows
from nonholo.errors import InputError

PASTS = (1, 2, 3, 4, 8, 16, 32, 64)  # samples, whose sums may foretell the next one
CHANCE = 35.0  # in χ², which white noise exceeds in about 1 of 40,000 series
MOST_SAMPLES = 20_000


def require_motion(recording: Recording) -> None:
    """It needs NumPy alone, so that the refusal comes before the estimator is imported."""
    if not recording.positions_alone:
        return
    runs = [*map(with_partial_rows, recording.runs)]
    if sum(len(x.q) for x in runs) < FEWEST_SAMPLES:
        return
    names, channels = recording.coordinates + recording.sensors, position_channels(runs)
    channels += position_channels(sensors_as_positions(runs)) if recording.sensors else []
    for name, channel in zip(names, channels, strict=True):
        series = [x for x in channel.by_episode() if len(x)]
        # Unwrapping makes a random walk of an angle's noise, so the angle itself is no test.
        views = (np.cos, np.sin) if name in recording.angles else (np.asarray,)
        if series and not (all(_is_noise([*map(x, series)]) for x in views) or _wanders(series)):
            return
    raise InputError(
        f"Nothing in the past of {', '.join(names)} tells where it goes next: it "
        "is noise, or a random walk. Expected smooth motion. Check that these columns are the "
        "positions, that the rows are in order, and that there are several in each swing."
    )


def _is_noise(series: Sequence[np.ndarray]) -> bool:
    """One wild sample may hide all motion in the values, and a long rest may in their signs."""
    signs = [np.sign(x - np.median(x)) for x in series]
    return all(_is_white([x - x.mean() for x in each]) for each in (series, signs))


def _wanders(series: Sequence[np.ndarray]) -> bool:
    steps = [x[x != 0] for x in map(np.diff, series)]  # an encoder may count only now and then
    return _is_white(steps) and _is_white([*map(np.sign, steps)])


def _is_white(series: Sequence[np.ndarray]) -> bool:
    stride, pasts = -(-sum(map(len, series)) // MOST_SAMPLES) or 1, []
    for values in series:
        totals, rows = np.r_[0, np.cumsum(values)], np.arange(0, len(values), stride)[:, None]
        pasts.append(totals[rows] - totals[(rows - PASTS).clip(0)])
    past, now = np.concatenate(pasts), np.concatenate([x[::stride] for x in series])
    foretold = np.linalg.norm(past @ np.linalg.lstsq(past, now)[0])
    return bool(len(now) * foretold**2 < CHANCE * np.linalg.norm(now) ** 2)
