"""How many samples a swing of the motion takes, whatever the noise, hum or encoder counts."""

from collections.abc import Iterable

import numpy as np

MOST_ROWS = 5000  # at which differences are taken
SMOOTH = 0.7  # the change of a step from one lag to the next, as a share of the step


def samples_in_a_swing(values: np.ndarray) -> float:
    """2π times the speed over the acceleration. Zero where the values look smooth at no lag.

    At short lags the differences show the noise, and at long ones the motion has turned round. The
    last lag before that counts.
    """
    swing, lag = 0.0, 1
    while len(values) > 4 * lag:
        rows = np.arange(lag, len(values) - lag, 1 + len(values) // MOST_ROWS)
        steps = values[rows + lag] - values[rows]
        size, change = steps.std(), (steps - values[rows] + values[rows - lag]).std()
        if 0 < change < SMOOTH * size:
            swing = 2 * np.pi * lag * size / change
        elif swing:
            break
        lag *= 2
    return float(swing)


def shortest_swing(columns: Iterable[np.ndarray]) -> float:
    return min(filter(None, map(samples_in_a_swing, columns)), default=0.0)
