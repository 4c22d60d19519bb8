"""A real six-joint arm from its URDF, beside least squares and MuJoCo's toolbox.

python -m benchmarks.real_arm FOLDER

FOLDER holds tx40.urdf, and tx40.csv with the columns t, q1 to q6 and tau1 to tau6 at the joints.
Both are of a Stäubli TX40, from staubli_TX40/ of github.com/thanhndv212/figaroh-examples.
All methods are fitted before 5.6 s. They are scored from there to 7.4 s, by the RMS error of the
torques below 20 Hz, and by the RMS miss of forecasts of 250 ms.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import nonholo
from benchmarks.arm_baselines import (
    FITTED,
    STEP,
    Log,
    Torques,
    least_squares,
    low_passed,
    mujoco_sysid,
)
from benchmarks.common import print_markdown, write_results

JOINTS, TORQUES = ([f"{name}{k}" for k in range(1, 7)] for name in ("q", "tau"))
TESTED = 7.4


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
    seconds = {"nonholo": time.monotonic() - began}
    methods: dict[str, Torques] = {"nonholo": model.inverse_dynamics}
    for name, method in (("least squares", least_squares), ("MuJoCo's sysid", mujoco_sysid)):
        began, methods[name] = time.monotonic(), method(folder / "tx40.urdf", log)
        seconds[name] = time.monotonic() - began
    rows = [[x, f"{torque_error(methods[x], log):.2f}", f"{seconds[x]:.1f}"] for x in methods]
    print_markdown(["Method", "Torque error, %", "Fit, s"], rows)
    least = np.linalg.eigvalsh(model.mass_matrix(log.q)).min()
    print(f"Forecasts miss by {forecast_miss(model, log):.2f}°. The least mass is {least:.2g}.")
    write_results("real_arm", {"runs": rows})


if __name__ == "__main__":
    main()
