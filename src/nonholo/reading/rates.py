"""Whether one column is another's rate, judged by their values.

Over windows of several lengths, the change of the position x is fitted to the candidate v:

    Δx = gain · (∫v dt + lag · Δv)

The gain allows for another unit and for smoothing, and the lag for a filter's delay.
"""

import numpy as np
import pandas as pd

WINDOWS = (1, 4, 16, 64)  # rows; the longer ones rise above the noise of the positions
PLACES = 400  # at which a window is tried
UNIT_FACTORS = (1, 100, 1000, 1 / 100, 1 / 1000, np.pi / 180, 180 / np.pi)


class Rates:
    """`values` has a column for each candidate and each position, and rows in order of time."""

    def __init__(self, t: np.ndarray, values: np.ndarray) -> None:
        values = pd.DataFrame(values).interpolate(limit_direction="both").fillna(0).to_numpy()
        waits, steps = np.diff(t), np.diff(values, axis=0)
        # A new run, a gap, an angle's wrap and a stray value are no motion.
        waits[(waits <= 0) | (waits > 5 * np.quantile(waits, 0.9))] = 0
        longest = np.minimum(10 * np.quantile(np.abs(steps), 0.99, axis=0), 0.7 * np.ptp(values, 0))
        steps[(np.abs(steps) > longest) | (waits == 0)[:, None]] = 0
        areas = waits[:, None] * (values[1:] + values[:-1]) / 2
        totals = np.cumsum([np.broadcast_to(waits[:, None], areas.shape), steps, areas], axis=1)
        self.values, self.waits = values, waits
        self.windows = []  # for each length: the durations, and each column's changes and integrals
        for length in WINDOWS:
            if (count := len(areas) - length) >= 15 * length:
                starts = np.linspace(0, count - 1, min(count, PLACES)).astype(int)
                self.windows.append(totals[:, starts + length] - totals[:, starts])

    def swings(self, column: int) -> bool:
        """Whether the column goes to and fro several times. A short arc fits almost anything."""
        centred = self.values[:, column] - self.values[:, column].mean()
        sides = np.sign(centred[np.abs(centred) > centred.std() / 2])
        return bool(np.count_nonzero(np.diff(sides)) >= 3)

    def gains(self, candidate: int, with_offset: bool = False) -> np.ndarray:
        """The gain with which `candidate` is the rate of each column, or NaN where it is not."""
        most_misfit, most_lag = (0.1, 1.5) if self.swings(candidate) else (0.02, 0.3)
        gains = np.full(self.values.shape[1], np.nan)
        for durations, changes, integrals in reversed(self.windows):
            terms = np.c_[integrals[:, candidate], changes[:, candidate], durations[:, 0]]
            terms = terms if with_offset else terms[:, :2]
            weights = np.linalg.pinv(terms) @ changes
            misfits = np.square(changes - terms @ weights).mean(0)
            main, lagged = np.abs(weights[:2]) * terms[:, :2].std(0)[:, None]
            fits = (misfits < most_misfit * changes.var(0)) & (lagged < most_lag * main)
            gains[fits] = weights[0, fits]
        gains[candidate] = np.nan
        return gains

    def is_rate(self, candidate: int, position: int, gain: float, trusted: bool) -> bool | None:
        """None if the values cannot settle it. `trusted` says that `position` surely is one."""
        swings, is_exact = self.swings(candidate), _is_near(gain, 1.18)
        factors = [*UNIT_FACTORS, 1 / np.median(self.waits[self.waits > 0])]  # or a row's step
        is_in_a_unit = any(_is_near(gain / factor, 1.5 if swings else 1.1) for factor in factors)
        unsettled = None if swings else False
        reverse = self.gains(position, with_offset=True)[candidate]
        if np.isnan(reverse):
            return is_in_a_unit or unsettled
        # Each of two sinusoids is the other's rate, times some factor. On a circle the two
        # factors are equal, and at 1 rad/s nothing tells a circle from a swing and its rate.
        is_circle = _is_near(-reverse / gain, 1.18)
        if not is_in_a_unit or (is_circle and not is_exact):
            return False
        return trusted or (is_exact and not is_circle) or unsettled


def _is_near(ratio: float, factor: float) -> bool:
    return bool(1 / factor < ratio < factor)
