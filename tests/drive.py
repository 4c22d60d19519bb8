"""One known drive, for the tests that write it as other tools do."""

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

T = np.arange(200) / 50
X, Y, HEADING = 1 + np.sin(T), 2 - 0.3 * T**2, 0.3 + 2 * T + 0.2 * np.sin(3 * T)
WRAPPED = (HEADING + np.pi) % (2 * np.pi) - np.pi
POSE = {"x": X, "y": Y, "heading": WRAPPED}
OTHER = {"x": 5 - T, "y": 4 + np.cos(T), "heading": -0.5 * T}
PLAIN = pd.DataFrame({"t": T} | POSE)
ROWS, ZEROS = np.arange(200), 0 * T
JITTER = np.random.default_rng(0).uniform(0.002, 0.012, 200)
STAMPS = 1_700_000_000 * 10**9 + 20_000_000 * ROWS
TILTED = Rotation.from_euler("ZYX", np.c_[HEADING, 0.2 + ZEROS, 0.5 + ZEROS])
ANGLE = {"angles": ["heading"]}


def lines(*columns, separator=","):
    return [separator.join(map(str, row)) for row in zip(*columns, strict=True)]


def assert_the_motion(recording, rows=slice(None), time_error=2e-6, error=1e-6):
    (run,) = recording.runs
    assert recording.angles == recording.coordinates[2:]
    np.testing.assert_allclose(run.t, T[rows] - T[rows][0], atol=time_error)
    np.testing.assert_allclose(run.q, np.c_[X, Y, HEADING][rows], atol=error)
