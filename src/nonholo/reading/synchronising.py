"""The one mapping between a sender's stamps and the recorder's clock, for bags and tables alike.

A message arrives soon after its stamp if both are of one clock. Otherwise the recorder's clock
has a lead over the sender's, which drifts if the sender is a simulation.
"""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nonholo.reading.seconds import Clock

LEAST_LATENCY, USUAL_LATENCY, MOST_LATENCY = -0.02, 0.1, 1.0  # seconds
DRIFT = 0.1  # seconds over a recording: more than a change of latency
SMOOTHING = 21  # messages, over which the jitter of the arrivals is taken out
MOST_TICKS = 20_000


def with_arrivals(stamps: Clock, arrivals: Clock, is_coarse: bool) -> Clock:
    """The stamps, with arrivals mapped to their clock wherever they are missing or too coarse."""
    arrived, seconds = arrivals.times, stamps.seconds
    ticks = np.flatnonzero(np.isfinite(arrived + seconds))
    if is_coarse:  # only the first message after each tick has the right stamp
        ticks = ticks[1:][np.diff(seconds[ticks]) != 0]
    if len(ticks) < 3:
        return stamps
    ticks = ticks[:: 1 + len(ticks) // MOST_TICKS]
    ticks = ticks[np.argsort(arrived[ticks], kind="stable")]
    lags = arrived[ticks] - stamps.zero - seconds[ticks]
    early, _, late = (np.median(third) for third in np.array_split(lags, 3))
    latency = np.median(lags)
    is_one_clock = abs(late - early) < DRIFT and LEAST_LATENCY <= latency <= MOST_LATENCY
    clock = replace(stamps, arrivals=arrived)
    mapped = arrived - stamps.zero
    if not is_one_clock:
        clock.lead = _smoothed(arrived, arrived[ticks], lags)
        mapped -= clock.lead
    elif latency > USUAL_LATENCY:  # nothing in a file tells that from a clock that is behind
        clock.latency_doubt = (
            f"arrive {latency:.2f} s after their stamps. If that is a difference of clocks, the "
            "inputs' delay will be off by as much"
        )
    clock.seconds = mapped if is_coarse else np.where(np.isnan(seconds), mapped, seconds)
    clock.description += f", {'refined by' if is_coarse else 'rather than'} {arrivals.description}"
    return clock


def common_times(poses: Clock, commands: Clock) -> tuple[np.ndarray, np.ndarray]:
    """The times of the poses and of the commands, on the sender's clock or on the recorder's."""
    assert poses.column and commands.column
    if poses.arrivals is None or commands.arrivals is None:
        if poses.column.name == commands.column.name:
            return poses.times, commands.times
    elif poses.lead is not None and commands.lead is not None:
        seen = np.isfinite(poses.lead)
        leads = np.interp(commands.arrivals, poses.arrivals[seen], poses.lead[seen])
        is_same_sender = abs(np.nanmedian(leads - commands.lead)) < MOST_LATENCY
        if is_same_sender and np.nanmin(np.diff(poses.seconds)) > -MOST_LATENCY:  # never reset
            return poses.times, commands.times
    recorded = poses.times if poses.lead is None else poses.times + poses.lead
    if commands.arrivals is None or commands.lead is None:
        return recorded, commands.times
    return recorded, commands.arrivals


def _smoothed(times: np.ndarray, arrivals: np.ndarray, lags: np.ndarray) -> np.ndarray:
    """The lag at `times`: a steady drift, and a running median of the rest, which keeps pauses."""
    apart = max(len(lags) // 10, 1)
    spans = np.maximum(arrivals[apart:] - arrivals[:-apart], 1e-9)
    drift = np.median((lags[apart:] - lags[:-apart]) / spans)
    rest = np.pad(lags - drift * (arrivals - arrivals[0]), SMOOTHING // 2, "edge")
    smooth = np.median(sliding_window_view(rest, SMOOTHING), axis=1)
    return np.asarray(drift * (times - arrivals[0]) + np.interp(times, arrivals, smooth))
