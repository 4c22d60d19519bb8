"""Which frequencies of a channel are motion, and which are noise, whatever the noise's colour.

Above its main frequencies, a body's acceleration has ever less power. That of noise has ever more,
until a filter cuts it off. So the noise begins in the valley between the two.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nonholo.data.channels import Channel

LONGEST, MOST_SEGMENTS = 4096, 200  # samples of a segment, and segments
REPEATING = 0.2  # the share of an encoder's samples that equal the one before
COUNTS = 4  # of an encoder, over which its rounding is as good as white
RESOLVED, SLOWER = 6, 8  # frequencies below the motion's highest; and the factor on the step if not
BANDS = 3  # in an octave
BURSTS = 3.0  # of a band's mean power over its median: noise is always there
RISE = 2.5  # of the acceleration's power beyond the valley, that chance does not explain
LINE = 5.0  # times the power at a lower frequency: a vibration, which is no noise
FADED = 0.01  # of the noise's power beside the valley
FILTERED = 0.03  # of the motion's size: the most that filtered noise is taken to have
CONTENT = 0.99  # of the velocity's power


class Bandwidth(NamedTuple):
    """In rad/s: the motion lies below `content`, and all above `valley` is noise.

    A filter has cut that noise off at `cutoff`.
    """

    content: float
    valley: float = np.inf
    cutoff: float = np.inf


def bandwidth(channel: Channel) -> Bandwidth:
    changes = np.flatnonzero(np.diff(channel.values))
    if 1 < len(changes) < (1 - REPEATING) * len(channel.values):  # its steps would look like motion
        channel = channel.binned(COUNTS * np.median(np.diff(changes)) * channel.step)
    return _bandwidth(channel)


def _bandwidth(channel: Channel) -> Bandwidth:
    frequencies, powers = _velocity_spectra(channel, channel.step)
    if not powers.any():
        return Bandwidth(np.pi / channel.step)
    valley, cutoff = _noise_band(frequencies, powers, channel.step)
    shares = np.cumsum(powers.mean(0) * (frequencies <= valley))
    content = float(frequencies[np.searchsorted(shares, CONTENT * shares[-1])])
    if len(frequencies) == LONGEST // 2 and content < frequencies[RESOLVED]:
        return _bandwidth(channel.binned(SLOWER * channel.step))  # a segment held too little motion
    return Bandwidth(content, valley, cutoff)


def _noise_band(frequencies: np.ndarray, powers: np.ndarray, step: float) -> tuple[float, float]:
    # A band has at least three frequencies, since the window blurs as many.
    octaves = np.arange(0, np.log2(len(frequencies) / 3), 1 / BANDS)
    edges = np.r_[0, 3 * np.unique((2**octaves).astype(int))]
    counts = np.diff(edges, append=len(frequencies))
    middles = np.add.reduceat(frequencies, edges) / counts
    powers = np.add.reduceat(powers, edges, 1) / counts
    steady = powers.mean(0) < BURSTS * np.median(powers, 0)
    of_position = powers.mean(0) / np.sin(middles * step / 2) ** 2
    of_acceleration = powers.mean(0) * middles**2
    # It is sought from above, since motion may have several humps.
    found = np.inf, np.inf
    for band in reversed(range(len(middles) - 1)):
        beyond, near = of_position[band:], slice(band + 1, band + 1 + BANDS)
        rises, floor = of_acceleration[near] / of_acceleration[band], np.median(of_position[near])
        has_lines = (beyond > LINE * np.minimum.accumulate(beyond)).any()
        faded = middles[band:][beyond < FADED * floor]
        # Much power that fades at higher frequencies is a chaotic motion's, and no filtered noise.
        is_chaos = len(faded) and beyond @ counts[band:] > FILTERED**2 * (of_position @ counts)
        if rises.min() > 1 and rises.max() >= RISE and not (has_lines or is_chaos):
            # A brief, fast motion reaches further up than the valley, to where the power is steady.
            calm = (k for k in range(band, len(middles) - 1) if steady[k + 1 : k + 1 + BANDS].all())
            if (first := next(calm, None)) is not None:
                found = float(middles[first]), float(faded.min(initial=np.inf))
        elif found[0] < np.inf and of_position[band] > LINE * floor:  # or it is a dip by chance
            break
    return found


def _velocity_spectra(channel: Channel, step: float) -> tuple[np.ndarray, np.ndarray]:
    """The frequencies in rad/s, and the steps' periodogram in each of Welch's segments."""
    series = [
        np.diff(np.interp(np.arange(t[0], t[-1] + step / 2, step), t, values))
        for t, values in zip(channel.times, channel.by_episode(), strict=True)
        if len(t)
    ]
    lengths = np.sort([*map(len, series)])
    usual = lengths[np.searchsorted(lengths.cumsum(), lengths.sum() / 4)]
    if (length := int(min(LONGEST, usual, max(64, lengths.sum() // 4)))) < 16:
        return np.zeros(0), np.zeros(0)
    stride = max(length // 4, lengths.sum() // MOST_SEGMENTS)
    segments = [sliding_window_view(x, length)[::stride] for x in series if len(x) >= length]
    steps, window = np.concatenate(segments), np.kaiser(length, 10)
    steps = steps - (steps @ window / window.sum())[:, None]
    power = np.abs(np.fft.rfft(steps * window)) ** 2
    return 2 * np.pi * np.fft.rfftfreq(length, step)[1:], power[:, 1:]
