"""A real six-joint arm from its URDF, beside least squares and MuJoCo's toolbox.

python -m benchmarks.real_arm FOLDER

FOLDER holds tx40.urdf, and tx40.csv with the columns t, q1 to q6 and tau1 to tau6 at the joints.
Both are of a Stäubli TX40, from staubli_TX40/ of github.com/thanhndv212/figaroh-examples.
All methods are fitted before 5.6 s. They are scored from there to 7.4 s, by the RMS error of the
torques below 20 Hz, and by the RMS miss of forecasts of 250 ms.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import butter, filtfilt

import nonholo

JOINTS, TORQUES = ([f"{name}{k}" for k in range(1, 7)] for name in ("q", "tau"))
STEP, FITTED, TESTED = 0.001, 5.6, 7.4
Torques = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


class Log(NamedTuple):
    t: np.ndarray
    q: np.ndarray
    qdot: np.ndarray
    qddot: np.ndarray
    torques: np.ndarray


def low_passed(values: np.ndarray, hertz: float) -> np.ndarray:
    return np.asarray(filtfilt(*butter(4, 2 * hertz * STEP), values, axis=0))


def log_of(table: pd.DataFrame) -> Log:
    q = low_passed(table[JOINTS].to_numpy(), 50)
    qdot = np.gradient(q, STEP, axis=0)
    return Log(
        table.t.to_numpy(), q, qdot, np.gradient(qdot, STEP, axis=0), table[TORQUES].to_numpy()
    )


def torque_error(torques: Torques, log: Log) -> float:
    """In per cent."""
    tested = (log.t >= FITTED) & (log.t < TESTED)
    misses, recorded = (
        low_passed(x, 20)[tested] for x in (torques(*log[1:4]) - log.torques, log.torques)
    )
    return float(100 * np.linalg.norm(misses) / np.linalg.norm(recorded))


def forecast_miss(model: nonholo.Model, log: Log) -> float:
    """In degrees, from a start every 50 ms."""
    rows = (
        np.arange(251)[:, None] + np.flatnonzero((log.t >= FITTED) & (log.t < TESTED - 0.25))[::50]
    )
    first, t = rows[0], STEP * np.arange(len(rows))
    path = model.simulate(
        t, log.q[first], qdot=log.qdot[first], u=log.torques[rows], tolerance=1e-6
    )
    return float(np.degrees(np.sqrt(np.mean((path.q[-1] - log.q[rows[-1]]) ** 2))))


def with_nonholo(folder: Path, table: pd.DataFrame, **options: Any) -> nonholo.Model:
    physics = nonholo.Physics(
        urdf=folder / "tx40.urdf",
        joints={name: f"joint_{name[1]}" for name in JOINTS},
        forces=dict(zip(JOINTS, TORQUES, strict=True)),
    )
    recording = nonholo.read(table[table.t < FITTED], JOINTS, JOINTS, inputs=TORQUES)
    return nonholo.fit(recording, physics=physics, **options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    log, began = log_of(table := pd.read_csv(folder / "tx40.csv")), time.monotonic()
    model = with_nonholo(folder, table)
    print(
        time.monotonic() - began,
        torque_error(model.inverse_dynamics, log),
        forecast_miss(model, log),
    )


if __name__ == "__main__":
    main()
