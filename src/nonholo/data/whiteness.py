"""Whether a recording holds any motion, or only noise."""

from collections.abc import Sequence

import numpy as np

from nonholo.data.channels import position_channels, sensors_as_positions
from nonholo.data.recording import Episode, Recording
from nonholo.errors import InputError

PASTS = (1, 2, 3, 4, 8, 16, 32, 64)  # samples, whose sums may foretell the next one
CHANCE = 35.0  # in χ², which white noise exceeds in about 1 of 40,000 series
MOST_SAMPLES = 20_000


def require_motion(recording: Recording, episodes: Sequence[Episode]) -> None:
    names, channels = recording.coordinates + recording.sensors, position_channels(episodes)
    channels += position_channels(sensors_as_positions(episodes)) if recording.sensors else []
    for name, channel in zip(names, channels, strict=True):
        series = channel.by_episode()
        # Unwrapping makes a random walk of an angle's noise, so the angle itself is no test.
        values = [np.exp(1j * x) for x in series] if name in recording.angles else series
        centred = [x - x.mean() for x in values if len(x)]
        if not (_is_white(centred) or _is_white([*map(np.diff, series)])):
            return
    raise InputError(
        f"Nothing in the past of {', '.join(names)} tells where it goes next: it "
        "is noise, or a random walk. Expected smooth motion. Check that these columns are the "
        "positions, that the rows are in order, and that there are several in each swing."
    )


def _is_white(series: Sequence[np.ndarray]) -> bool:
    pasts = []
    for values in series:
        totals, rows = np.r_[0, np.cumsum(values)], np.arange(len(values))[:, None]
        pasts.append(totals[rows] - totals[(rows - PASTS).clip(0)])
    past, now = (np.concatenate(x)[:MOST_SAMPLES] for x in (pasts, series))
    foretold = np.linalg.norm(past @ np.linalg.lstsq(past, now)[0])
    return bool(len(now) * foretold**2 < CHANCE * np.linalg.norm(now) ** 2)
